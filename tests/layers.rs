//! Imports point down only. This reads the sources under `src`, since the compiler cannot tell.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// From the top down. A module may use those in later rows, and no other in its own row.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["lib"],
    &["cli", "fuzzing"],
    &["embed"],
    &["server", "http"],
    &["api", "inspect"],
    &["broker"],
    &["txn"],
    &["group", "auth"],
    &["catalog"],
    &["store"],
    &["search", "repair"],
    &["cleaner"],
    &["log"],
    &["batch", "fs", "format"],
    &["config", "clock", "metrics"],
];

/// A crate, and the highest module that may not use it. Nor may any below.
const KEPT_OUT: &[(&str, &str)] = &[("kafka_protocol", "broker"), ("tokio", "search")];

struct Source {
    /// Relative to `src`.
    path: PathBuf,
    /// Without comments.
    code: String,
}

impl Source {
    fn new(path: impl Into<PathBuf>, text: &str) -> Source {
        let code: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        Source {
            path: path.into(),
            code: code.join("\n"),
        }
    }

    /// The top-level module that the file belongs to.
    fn module(&self) -> &str {
        self.path
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs")
    }

    /// How many `super`s lead from the file to the crate's root.
    fn depth(&self) -> usize {
        self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"))
    }

    /// The first name of each path from the root, also inside `crate::{a::{b, c}, d}`.
    fn imports(&self) -> Vec<String> {
        let pattern = format!(r"\b(crate::|(super::){{{}}})", self.depth());
        let starts = Regex::new(&pattern).unwrap();
        starts
            .find_iter(&self.code)
            .flat_map(|start| first_names(&self.code[start.end()..]))
            .collect()
    }

    fn faults(&self) -> Vec<String> {
        let path = self.path.display();
        let Some(own_row) = row(self.module()) else {
            return vec![format!("{path} is in no layer")];
        };
        let modules = self
            .imports()
            .into_iter()
            .filter(|name| name != self.module());
        let too_high = modules.filter(|name| row(name).is_some_and(|other| other <= own_row));
        let kept_out = KEPT_OUT
            .iter()
            .filter(|(name, from)| {
                Some(own_row) >= row(from) && self.code.contains(&format!("{name}::"))
            })
            .map(|(name, _)| name.to_string());
        too_high
            .chain(kept_out)
            .map(|name| format!("{path} uses {name}"))
            .collect()
    }
}

fn row(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

fn first_names(tree: &str) -> Vec<String> {
    let name = |path: &str| {
        path.trim_start()
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    let mut names = Vec::new();
    let mut depth = 0;
    if !tree.starts_with('{') {
        return vec![name(tree)];
    }
    for (index, character) in tree.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (0, _) => break,
            (1, '{' | ',') => names.push(name(&tree[index + 1..])),
            _ => {}
        }
    }
    names
}

fn sources(root: &Path, folder: &Path) -> Vec<Source> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(sources(root, &path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            found.push(Source::new(path.strip_prefix(root).unwrap(), &text));
        }
    }
    found
}

#[test]
fn imports_point_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let sources = sources(&root, &root);
    for module in LAYERS.concat() {
        assert!(
            sources.iter().any(|source| source.module() == module),
            "there is no {module}"
        );
    }
    let faults: Vec<String> = sources.iter().flat_map(Source::faults).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_way_to_break_the_order_is_noticed() {
    let faults = |path, text| Source::new(path, text).faults();
    assert_eq!(
        faults("log/a.rs", "use crate::store::Store;"),
        ["log/a.rs uses store"]
    );
    assert_eq!(
        faults("fs/mod.rs", "use super::batch;"),
        ["fs/mod.rs uses batch"]
    );
    assert_eq!(
        faults("log/a.rs", "use crate::{fs::{api, b}, txn};"),
        ["log/a.rs uses txn"]
    );
    assert_eq!(
        faults("log/a.rs", "tokio::spawn(f)"),
        ["log/a.rs uses tokio"]
    );
    assert_eq!(faults("extra.rs", ""), ["extra.rs is in no layer"]);
    assert!(
        faults(
            "log/a.rs",
            "// crate::store\nuse crate::fs; use super::txn;"
        )
        .is_empty()
    );
}

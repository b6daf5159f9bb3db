//! Imports point down only. This reads the sources under `src`, since the compiler cannot tell.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// From the top down. A module may use those in later rows, and no other in its own row.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["lib"],
    &["cli", "fuzzing", "simulation"],
    &["embed"],
    &["server", "http", "import"],
    &["api", "inspect", "client"],
    &["wire"],
    &["broker"],
    &["tls"],
    &["txn"],
    &["group", "auth", "receipt"],
    &["catalog"],
    &["store"],
    &["bucket"],
    &["search", "repair"],
    &["cleaner"],
    &["log", "selector"],
    &["batch", "fs", "format"],
    &["config", "clock", "metrics", "pattern"],
];

/// A crate, and the highest module that may not use it. Nor may any below.
const KEPT_OUT: &[(&str, &str)] = &[("kafka_protocol", "broker"), ("tokio", "search")];

/// Inside these, files import each other in one direction only, and a type's methods are in its file.
const ACYCLIC: &[&str] = &["store", "bucket", "search", "repair", "cleaner", "log"];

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

/// What breaks the rule of [`ACYCLIC`] among the files of one module.
fn tangles(module: &str, sources: &[&Source]) -> Vec<String> {
    let stem = |source: &Source| {
        source
            .path
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    };
    let files = Vec::from_iter(sources.iter().map(|source| stem(source)));
    let starts = Regex::new(&format!(r"\b(super|crate::{module})::")).unwrap();
    let dirs = sources
        .iter()
        .filter_map(|it| it.path.parent()?.strip_prefix(module).ok()?.to_str());
    let dirs = Vec::from_iter(dirs.filter(|it| !it.is_empty()).chain(["-"]));
    let nested = Regex::new(&format!(r"\b({})::", dirs.join("|"))).unwrap();
    let inherent = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    let (mut imports, mut faults) = (BTreeMap::new(), Vec::new());
    for source in sources {
        let code = source
            .code
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap();
        // The files of a subdirectory count as the module's own.
        let code = &nested.replace_all(code, "");
        // A name that is no file's comes through `mod.rs`, which declares every file.
        let used = starts
            .find_iter(code)
            .flat_map(|start| first_names(&code[start.end()..]));
        let used = used.filter(|name| !name.is_empty());
        let mut used = Vec::from_iter(used.map(|name| {
            if files.contains(&name) {
                name
            } else {
                "mod".into()
            }
        }));
        if stem(source) == "mod" {
            used = Vec::from_iter(files.iter().filter(|file| *file != "mod").cloned());
        }
        imports.insert(stem(source), used);
        for (_, [name]) in inherent.captures_iter(code).map(|found| found.extract()) {
            if !Regex::new(&format!(r"\b(struct|enum) {name}\b"))
                .unwrap()
                .is_match(code)
            {
                faults.push(format!("{} adds methods to {name}", source.path.display()));
            }
        }
    }
    // Files are peeled off from the bottom and from the top, and what is left lies on a circle.
    let is_loose = |imports: &BTreeMap<String, Vec<String>>, file: &String| {
        imports[file].iter().all(|used| !imports.contains_key(used))
            || imports.values().flatten().all(|it| it != file)
    };
    while let Some(file) = imports
        .keys()
        .find(|file| is_loose(&imports, file))
        .cloned()
    {
        imports.remove(&file);
    }
    if !imports.is_empty() {
        faults.push(format!("{module} has a circle among {:?}", imports.keys()));
    }
    faults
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
fn handlers_reach_topics_only_through_their_permissions() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lookup =
        Regex::new(r"(catalog\s*\.(topic|topics|topic_by_id|create_topics?)|unchecked_by_\w+)\(")
            .unwrap();
    let mut sources = sources(&root, &root.join("api"));
    sources.retain(|source| lookup.is_match(&source.code));
    let mut paths = Vec::from_iter(sources.iter().map(|it| it.path.to_str().unwrap()));
    paths.sort_unstable();
    assert_eq!(paths, ["api/admin/permissions.rs", "api/topics.rs"]);
}

#[test]
fn the_files_of_the_storage_core_form_no_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let sources = sources(&root, &root);
    for module in ACYCLIC {
        let is_test = |it: &Source| it.path.iter().any(|part| part == "tests");
        let own =
            Vec::from_iter((sources.iter()).filter(|it| it.module() == *module && !is_test(it)));
        assert!(own.len() > 2);
        assert_eq!(tangles(module, &own), [""; 0]);
    }
}

#[test]
fn each_way_to_tangle_files_is_noticed() {
    let tangles = |a: &str, b: &str| {
        let files = [("log/mod.rs", ""), ("log/a.rs", a), ("log/b.rs", b)];
        let sources = files.map(|(path, text)| Source::new(path, text));
        tangles("log", &sources.each_ref())
    };
    assert_eq!(tangles("use super::b::B;", "struct B;\nimpl B {"), [""; 0]);
    assert_eq!(
        tangles("use super::b::B;", "use crate::log::a;"),
        [r#"log has a circle among ["a", "b"]"#]
    );
    assert_eq!(
        tangles("use super::{b, Log};", ""),
        [r#"log has a circle among ["a", "mod"]"#]
    );
    assert_eq!(
        tangles("use super::b::B;\nimpl B {", ""),
        ["log/a.rs adds methods to B"]
    );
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

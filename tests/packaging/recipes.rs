//! The code of docs/testing.md, as it is written there, under the tests in `recipes/`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, iter};

use tempfile::TempDir;

use crate::support::kafka::{CURRENT, jvm_turn};
use crate::support::toolchain::get;
use crate::support::{Kafka, Process, repository};

const JUNIT_CONSOLE: &str = "1.13.4";
/// Compilers may start with an empty cache, on a machine that is busy with another build.
const LIMIT: Duration = Duration::from_secs(900);

/// The manual's one block of code in this language.
pub fn recipe(language: &str) -> String {
    let page = fs::read_to_string(repository("docs/testing.md")).unwrap();
    let blocks = Vec::from_iter(page.split(&format!("```{language}\n")).skip(1));
    assert_eq!(blocks.len(), 1, "blocks in {language}");
    blocks[0].split_once("```").unwrap().0.to_owned()
}

/// A folder outside the checkout with `text` in the file `name`, and with copies of these files.
fn project(name: &str, text: &str, copies: &[&str]) -> TempDir {
    let project = TempDir::new().unwrap();
    fs::write(project.path().join(name), text).unwrap();
    for path in copies.iter().map(|path| repository(path)) {
        fs::copy(&path, project.path().join(path.file_name().unwrap())).unwrap();
    }
    project
}

/// Runs a project's tests with `lastword` on the PATH, and checks that their broker is gone.
#[track_caller]
fn output_of(command: &mut Command, project: &TempDir) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_lastword")).parent().unwrap();
    let inherited = env::var_os("PATH").unwrap();
    let path = iter::once(binaries.to_owned()).chain(env::split_paths(&inherited));
    let temporary = TempDir::new().unwrap();
    command.env("PATH", env::join_paths(path).unwrap());
    command.env("TMPDIR", temporary.path()).current_dir(project);
    let output = Process::spawn(command).wait_within(LIMIT).success();
    for entry in fs::read_dir(&temporary).unwrap() {
        let name = entry.unwrap().file_name();
        assert!(
            !name.to_string_lossy().starts_with("lastword"),
            "{name:?} is left"
        );
    }
    output
}

#[test]
#[ignore = "needs Node"]
fn node() {
    let story = "tests/packaging/recipes/story.mjs";
    let project = project("recipe.mjs", &recipe("js"), &[story]);
    let modules = get("scripts/get-clients", "node").join("node_modules");
    let mut node = Command::new("node");
    node.args(["--test", "story.mjs"]).env("NODE_PATH", modules);
    let output = output_of(&mut node, &project);
    assert!(output.contains(" pass 1"), "{output}");
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let imports = r#"import ("cmp"; "encoding/json"; "os"; "os/exec"; "testing")"#;
    let source = format!("package recipes\n{imports}\n{}", recipe("go"));
    let story = "tests/packaging/recipes/story_test.go";
    let project = project(
        "recipe_test.go",
        &source,
        &[story, "tests/go.mod", "tests/go.sum"],
    );
    let mut go = Command::new(get("scripts/get-clients", "go").join("bin/go"));
    let output = output_of(go.args(["test", "-v"]), &project);
    assert!(output.contains("--- PASS: TestALateReader"), "{output}");
}

#[test]
#[ignore = "needs Java and Maven"]
fn junit() {
    let _turn = jvm_turn();
    let story = "tests/packaging/recipes/StoryTest.java";
    let project = project("Lastword.java", &recipe("java"), &[story]);
    let (junit, kafka) = (
        get("scripts/get-junit", JUNIT_CONSOLE),
        Kafka::version(CURRENT),
    );
    let class_path = format!("{}/*:{}/libs/*:.", junit.display(), kafka.home().display());
    let mut javac = Command::new("javac");
    javac.args([
        "-proc:none",
        "-cp",
        &class_path,
        "Lastword.java",
        "StoryTest.java",
    ]);
    output_of(&mut javac, &project);
    let mut java = Command::new("java");
    java.args([
        "-cp",
        &class_path,
        "org.junit.platform.console.ConsoleLauncher",
    ]);
    let output = output_of(
        java.args(["execute", "--select-class", "StoryTest"]),
        &project,
    );
    assert!(output.contains(" 1 tests successful"), "{output}");
}

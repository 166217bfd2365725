//! A source is compiled once, and again whenever anything that its code depends on has changed.

use crate::support::{Scratch, nodes::tool};
use std::fs::{self, File};

const MAIN: &str = "import './Base.sol'; contract Main is Base { uint256 own; }";

/// With a compiler, `spy`, that counts its runs, and whose version is in the file `version`.
fn with_spy(after_compiling: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write_all(&[
        ("src/Main.sol", MAIN),
        ("src/Base.sol", "contract Base { uint256 aaa; }"),
        ("version", &scratch.tool_output("solc", &["--version"])),
        ("runs", ""),
    ]);
    let lines = format!(
        "cd '{}'; [ \"$1\" = --version ] && exec cat version\n\
         echo >> runs; '{}' \"$@\"; {after_compiling}",
        scratch.path("").display(),
        tool("solc").display()
    );
    scratch.write_script("spy", &lines);
    scratch
}

/// The first variable, and how often the compiler has run so far.
#[track_caller]
fn compile(scratch: &Scratch) -> (String, usize) {
    let first = scratch.variables(&["src/Main.sol", "--solc", "./spy"]).remove(0);
    (first, fs::read(scratch.path("runs")).unwrap().len())
}

/// As a checkout may leave it: of the same size and time.
fn edit_base_unseen(scratch: &Scratch) {
    let path = scratch.path("src/Base.sol");
    let time = path.metadata().unwrap().modified().unwrap();
    fs::write(&path, "contract Base { uint256 bbb; }").unwrap();
    File::open(path).unwrap().set_modified(time).unwrap();
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn the_cache_follows_imports_and_the_compiler_and_outlives_damage() {
    let scratch = with_spy("");
    assert_eq!(compile(&scratch), ("aaa".into(), 1));
    assert_eq!(compile(&scratch), ("aaa".into(), 1));
    edit_base_unseen(&scratch);
    assert_eq!(compile(&scratch), ("bbb".into(), 2));
    scratch.write("version", "another");
    assert_eq!(compile(&scratch), ("bbb".into(), 3));

    for entry in fs::read_dir(scratch.path("home/.cache/substate/compiled")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        while let Some(at) = bytes.windows(5).position(|window| window == b"\"bbb\"") {
            bytes[at + 1] = b'x';
        }
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(compile(&scratch), ("bbb".into(), 4));
    assert_eq!(compile(&scratch), ("bbb".into(), 4));
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn an_import_that_is_saved_while_solc_runs_is_not_missed() {
    let scratch = with_spy("echo 'contract Base { uint256 bbb; }' > src/Base.sol");
    assert_eq!(compile(&scratch), ("aaa".into(), 1));
    assert_eq!(compile(&scratch), ("bbb".into(), 2));
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn the_cache_follows_a_foundry_projects_settings() {
    let scratch = with_spy("");
    scratch.write("foundry.toml", "[profile.default]");
    assert_eq!(compile(&scratch), ("aaa".into(), 1));
    assert_eq!(compile(&scratch), ("aaa".into(), 1));
    edit_base_unseen(&scratch);
    assert_eq!(compile(&scratch), ("bbb".into(), 2));
    scratch.write("foundry.toml", "[profile.default]\noptimizer = true");
    assert_eq!(compile(&scratch), ("bbb".into(), 3));
}

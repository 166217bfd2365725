//! The commands in the docs, run as they are written.
//!
//! Each page starts in a folder that has the demo's chain recorded, with the repository's examples
//! and settings. Only the places of the node, the server and the bucket are replaced.
//! A `text` block straight after an `sh` block shows lines that those commands print, in order.

use crate::support::{Scratch, nodes::tool, repository, shared, signal};
use std::{
    fs, io, os::unix::fs::symlink, path::Path, process::Stdio, thread::sleep, time::Duration,
};
use substate_tests::{Bucket, GethHistory, Temporal};

/// These build, install or test the project itself, or need what CI lacks.
const NOT_RUN: [&str; 4] = ["make", "cargo", "docker", "git"];

/// An `sh` block, and the output that the page shows for it.
struct Example {
    commands: Vec<String>,
    shown: String,
}

fn examples(page: &str) -> Vec<Example> {
    let text = fs::read_to_string(repository(page)).unwrap().replace("\\\n", "");
    let is_run = |line: &&str| {
        let program = line.split(' ').find(|word| !word.contains('=')).unwrap_or_default();
        !line.is_empty() && !line.starts_with('#') && !NOT_RUN.contains(&program)
    };
    let example = |rest: &str| {
        let (commands, after) = rest.split_once("```").unwrap();
        let output = after.strip_prefix("\n\n```text\n").and_then(|rest| rest.split_once("```"));
        Example {
            commands: commands.lines().filter(is_run).map(String::from).collect(),
            shown: output.unwrap_or_default().0.to_owned(),
        }
    };
    text.split("```sh\n").skip(1).map(example).collect()
}

fn commands(page: &str) -> Vec<String> {
    examples(page).into_iter().flat_map(|example| example.commands).collect()
}

/// One `…` in a line stands for what is left out, and the width of a column does not count.
fn assert_shown(shown: &str, printed: &str, page: &str) {
    let squeeze = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let mut lines = printed.lines().map(squeeze);
    for expected in shown.lines().map(squeeze).filter(|line| !["", "…"].contains(&&**line)) {
        let is_match = |line: String| match expected.split_once('…') {
            Some((start, end)) => line.starts_with(start) && line.ends_with(end),
            None => line == expected,
        };
        assert!(lines.any(is_match), "{page}: {expected}\n{printed:.6000}");
    }
}

/// A file that a page shows whole, with its name in a comment on its first line.
fn shown_files(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let files =
        blocks.filter(|(kind, _)| ["toml", "yaml"].contains(kind)).filter_map(|(kind, content)| {
            let name =
                content.lines().next()?.strip_prefix("# ").filter(|name| name.ends_with(kind))?;
            Some((name.to_owned(), content.to_owned()))
        });
    files.collect()
}

fn run_page(page: &str, demo: &Scratch, node: &str) {
    let scratch = Scratch::new().with_cluster();
    let lines = commands(page);
    let mentions = |word: &str| lines.iter().any(|line| line.contains(word));
    for name in ["config", "crates", "examples"] {
        symlink(repository(name), scratch.path(name)).unwrap();
    }
    fs::create_dir_all(scratch.path("bin")).unwrap();
    symlink(scratch.command(&[]).get_program(), scratch.path("bin/substate")).unwrap();
    if !mentions("substate demo") {
        symlink(demo.path("substate-demo"), scratch.path("substate-demo")).unwrap();
    }
    // An archive with only its genesis knows the node's chain, as it would know mainnet.
    let copy = scratch.path("substate-data");
    let blocks = if mentions("substate record") { "0" } else { "0-" };
    demo.json(&[
        "copy",
        copy.to_str().unwrap(),
        "--blocks",
        blocks,
        "--archive",
        "substate-demo/archive",
    ]);
    symlink(shared("mainnet"), scratch.path("bundles")).unwrap();
    fs::create_dir(scratch.path("fixtures")).unwrap();
    let fixtures = fs::read_dir(shared("consensus")).unwrap().map(|entry| entry.unwrap().path());
    let fixtures = fixtures.filter(|path| path.extension().is_some_and(|own| own == "zst"));
    symlink(
        fixtures.min_by_key(|path| path.metadata().unwrap().len()).unwrap(),
        scratch.path("fixtures/tests.tar.zst"),
    )
    .unwrap();
    let bucket =
        mentions("s3://").then(|| Bucket::start(&tool("weed"), &scratch.path("")).unwrap());
    let temporal = mentions("substate worker")
        .then(|| Temporal::start(&tool("temporal"), &scratch.path("")).unwrap());
    let address = temporal
        .as_ref()
        .map(|own| own.settings().split('\'').nth(1).unwrap().to_owned())
        .unwrap_or_default();
    let localize = |text: &str| {
        text.replace("http://localhost:8545", node)
            .replace("s3://bucket/mainnet", Bucket::URL)
            .replace("temporal.internal:7233", &address)
    };
    shown_files(page)
        .into_iter()
        .for_each(|(name, content)| scratch.write(&name, localize(&content)));

    let mut server = None;
    let mut exports = String::new();
    let mut run = |line: String| {
        let shell = |line: &str| {
            let mut shell = std::process::Command::new("bash");
            let path = format!(
                "{}:{}:{}",
                scratch.path("bin").display(),
                tool("").display(),
                std::env::var("PATH").unwrap()
            );
            shell
                .args(["-eo", "pipefail", "-c", &format!("{exports}{line}")])
                .current_dir(scratch.path(""));
            shell
                .env_clear()
                .env("PATH", path)
                .env("HOME", scratch.path(""))
                .env("SUBSTATE_LISTEN", "127.0.0.1:0");
            bucket.iter().for_each(|bucket| _ = bucket.admit(&mut shell));
            shell
        };
        if line.starts_with("export ") {
            exports += &format!("{line}\n");
        } else if line.starts_with("substate serve") {
            drop(server.take());
            let started = substate_tests::LocalNode::start(
                &mut shell(&format!("exec {line}")),
                &scratch.path(""),
                |line| line.strip_prefix("Listening on "),
            );
            server = Some(started.unwrap());
        } else {
            let own = server.as_ref().map_or(line.clone(), |server| {
                line.replace("localhost:8640", &server.url[7..])
                    .replace("curl ", "curl --fail-with-body ")
            });
            return run_line(&mut shell(&own), &own, page).unwrap();
        }
        String::new()
    };
    for Example { commands, shown } in examples(page) {
        let printed = String::from_iter(commands.iter().map(|line| run(localize(line)) + "\n"));
        assert_shown(&shown, &printed, page);
    }
}

/// Returns what the line prints.
fn run_line(shell: &mut std::process::Command, line: &str, page: &str) -> io::Result<String> {
    let is_endless = line.contains("--follow") || line.starts_with("substate worker");
    let mut child = shell
        .stdout(if is_endless { Stdio::null() } else { Stdio::piped() })
        .stderr(Stdio::piped())
        .spawn()?;
    if is_endless {
        sleep(Duration::from_secs(3));
        assert!(child.try_wait()?.is_none(), "{page}: {line}");
        signal(&child, "TERM");
    }
    let output = child.wait_with_output()?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(
        output.status.code(),
        Some(i32::from(line.contains("exits with 1"))),
        "{page}: {line}\n{stdout:.3000}\n{stderr}"
    );
    // A job that is watched or read must have done its work.
    assert!(!stdout.contains(r#""status":"failed""#), "{page}: {line}\n{stdout:.3000}");
    Ok(stdout.into_owned())
}

#[test]
#[cfg_attr(
    not(all(geth, jq, cast, solc, chromedriver, temporal, weed, shared_data)),
    ignore = "needs ../shared and all tools: make tools"
)]
fn every_command_in_the_docs_works() {
    let demo = Scratch::new();
    demo.json(&["demo"]);
    let files = ["genesis.json", "chain.rlp"].map(|name| demo.path("substate-demo").join(name));
    let node = substate_tests::LocalNode::geth(
        &tool("geth"),
        &demo.path(""),
        [&files[0], &files[1]],
        GethHistory::Archive,
    )
    .unwrap();
    let pages = fs::read_dir(repository("docs"))
        .unwrap()
        .map(|entry| Path::new("docs").join(entry.unwrap().file_name()));
    let pages = pages
        .filter(|page| page.extension().is_some_and(|own| own == "md"))
        .chain(["README.md".into()]);
    let pages = Vec::from_iter(pages.filter(|page| !commands(page.to_str().unwrap()).is_empty()));
    assert!(pages.len() > 10);
    std::thread::scope(|scope| {
        for half in pages.chunks(pages.len().div_ceil(2)) {
            scope.spawn(|| {
                half.iter().for_each(|page| run_page(page.to_str().unwrap(), &demo, &node.url));
            });
        }
    });
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let script = Scratch::new().text(&["completions", "bash"], 0);
    let ask = format!(
        "{script}\nCOMP_WORDS=(substate scenario --ju); COMP_CWORD=2; _substate substate --ju scenario; echo ${{COMPREPLY[*]}}"
    );
    let mut bash = std::process::Command::new("bash")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    io::Write::write_all(&mut bash.stdin.take().unwrap(), ask.as_bytes()).unwrap();
    assert_eq!(bash.wait_with_output().unwrap().stdout, b"--junit\n");
}

#[test]
fn the_manual_has_a_page_for_each_command_with_its_flags() {
    let scratch = Scratch::new();
    scratch.json(&["manual", "man1"]);
    let page = |name: &str| fs::read_to_string(scratch.path("man1").join(name)).unwrap();
    assert!(page("substate.1").contains(r"substate\-record(1)"));
    assert!(page("substate-fork.1").contains(r"\-\-fail\-on"));
}

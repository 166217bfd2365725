//! What the terminal shows. After a change of layout, run with `INSTA_UPDATE=always` and read the diff.

use crate::support::{Scratch, repository};
use serde_json::json;
use substate_sample::{POOL, TOKEN};

/// Each line up to the time that something took.
fn untimed(text: &str) -> String {
    let cut = |line: &str| match line.split_once(" in ") {
        Some((start, rest)) if rest.split([' ', ':']).nth(1) == Some("s") => {
            format!("{start} in …")
        }
        _ => line.to_owned(),
    };
    Vec::from_iter(text.lines().map(cut)).join("\n")
}

#[test]
fn each_report_keeps_its_layout() {
    let scratch = Scratch::with_sample(300);
    let pool = POOL.to_string();
    let token = TOKEN.to_string();
    let scenario = repository("examples/scenarios/buy.yaml");
    let show = |name: &str, args: &[&str], status| {
        insta::assert_snapshot!(name, untimed(&scratch.text(args, status)));
    };
    show("fork", &["fork", "--to", "berlin"], 0);
    show("deadcode", &["deadcode"], 0);
    show("profile", &["profile"], 0);
    show("model", &["model", &token], 0);
    show("fuzz", &["fuzz", &pool, "--with", &token, "--executions", "60000", "--seed", "5"], 1);
    std::fs::copy(scenario, scratch.path("buy.yaml")).unwrap();
    std::os::unix::fs::symlink(
        repository("examples/scenarios/contracts"),
        scratch.path("contracts"),
    )
    .unwrap();
    show("scenario", &["scenario", "buy.yaml"], 0);
    scratch.alter(5, |block| block.transactions[0].output.gas_used += 1);
    show("replay", &["replay", "--blocks", "1-1000", "--allow-gaps"], 1);
}

#[test]
fn a_replay_names_one_engine() {
    let report = Scratch::with_sample(50).json(&["replay"]);
    assert_eq!(json!([report["engine"], report["versions"]["engine"]]), json!(["fast", "fast"]));
}

//! Baselines and JUnit output.

use crate::support::Scratch;

/// The name and the text of each case in `replay.xml` that has this outcome.
pub(crate) fn cases(scratch: &Scratch, outcome: &str) -> Vec<(String, String)> {
    let xml = std::fs::read_to_string(scratch.path("replay.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let outcomes = document.descendants().filter(|node| node.has_tag_name(outcome));
    let case = |node: roxmltree::Node<'_, '_>| {
        let text = node.text().or(node.attribute("message")).unwrap_or_default();
        (node.parent().unwrap().attribute("name").unwrap().to_owned(), text.to_owned())
    };
    outcomes.map(case).collect()
}

#[test]
fn only_what_the_baseline_lacks_fails() {
    let scratch = Scratch::with_sample(400);
    let check = ["replay", "--baseline", "accepted.json", "--junit", "replay.xml"];
    let failing = || {
        scratch.report(&check, 1);
        cases(&scratch, "failure").iter().map(|(name, _)| name[..4].to_owned()).collect::<Vec<_>>()
    };
    scratch.alter(20, |block| block.transactions[0].output.gas_used = 1);
    scratch.write("accepted.json", scratch.text(&["replay", "--json"], 1).replace('\n', "\r\n"));
    let report = scratch.json(&check);
    assert_eq!((&report["mismatched"], &report["known"]), (&1.into(), &1.into()));
    assert_eq!((cases(&scratch, "failure").len(), cases(&scratch, "skipped").len()), (0, 1));

    // A passing report is a baseline too.
    scratch.write("accepted.json", report.to_string());
    scratch.json(&check);

    scratch.alter(21, |block| block.transactions[0].output.gas_used = 1);
    assert_eq!(failing(), ["21:0"], "another transaction");
    scratch.alter(20, |block| block.transactions[0].output.gas_used = 2);
    assert_eq!(failing(), ["20:0", "21:0"], "another value");
    scratch.alter(20, |block| {
        let output = &mut block.transactions[0].output;
        (output.gas_used, output.return_data) = (1, [9].into());
    });
    assert_eq!(failing(), ["20:0", "21:0"], "another field");
}

#[test]
fn a_replay_that_cannot_run_leaves_no_passing_file() {
    let scratch = Scratch::with_sample(100);
    scratch.json(&["replay", "--junit", "replay.xml"]);
    scratch.write("other.json", scratch.json(&["info"]).to_string());
    scratch.refuses(
        &["replay", "--junit", "replay.xml", "--baseline", "other.json"],
        &["other.json", "mismatches"],
    );
    assert!(cases(&scratch, "error")[0].1.contains("other.json"));
}

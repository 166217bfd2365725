use crate::support::{Scratch, contents};

#[test]
fn the_demo_records_replays_and_suggests_commands_that_work() {
    let scratch = Scratch::new();
    let text = scratch.text(&["demo", "--transactions", "700"], 0);
    assert!(text.contains("700 transactions, 700 matched, 0 mismatched"), "{text}");
    assert!(!scratch.path("substate-data").exists());

    let suggestions: Vec<_> =
        text.lines().filter_map(|line| line.strip_prefix("  substate ")).collect();
    assert!(suggestions.len() >= 3);
    let archive = text.lines().find_map(|line| line.strip_prefix("  export SUBSTATE_ARCHIVE="));
    for suggestion in suggestions.into_iter().filter(|suggestion| *suggestion != "serve") {
        let words: Vec<_> = suggestion.split(' ').collect();
        let output = scratch.command(&words).env("SUBSTATE_ARCHIVE", archive.unwrap()).output();
        // The fuzzer has something to find.
        assert_eq!(
            output.unwrap().status.code(),
            Some(i32::from(words[0] == "fuzz")),
            "{suggestion}"
        );
    }
    let forks = &scratch.json(&["info", "--archive", "substate-demo/archive"])["forks"];
    assert_eq!((&forks[0]["fork"], &forks[8]["fork"]), (&"petersburg".into(), &"osaka".into()));
}

#[test]
fn the_demo_runs_again_at_any_length() {
    let scratch = Scratch::new();
    for (length, newly_recorded) in [("300", 300), ("300", 0), ("400", 400)] {
        let report = scratch.json(&["demo", "--transactions", length]);
        assert_eq!(report["record"]["transactions"], newly_recorded);
        assert_eq!(report["replay"]["matched"].to_string(), length);
    }
}

#[test]
fn the_demo_leaves_a_folder_that_is_not_its_own() {
    let scratch = Scratch::new();
    scratch.write("genesis.json", "mine");
    let before = contents(&scratch.path(""));
    scratch.refuses(&["demo", "--folder", "."], &["other files"]);
    assert_eq!(contents(&scratch.path("")), before);
}

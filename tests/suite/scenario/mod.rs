//! Scenario files, and names for slots, calls and events.

mod artifacts;
mod front_ends;
mod history;
mod language;
mod layouts;

use crate::support::{Scratch, nodes::tool, repository};
use serde_json::Value;
use std::{fs, process::Command};

impl Scratch {
    /// With the example's artifact as `Shop.json`.
    pub(crate) fn with_shop() -> Self {
        let scratch = Self::new();
        fs::copy(repository("examples/scenarios/contracts/Shop.json"), scratch.path("Shop.json"))
            .unwrap();
        scratch
    }

    /// The program, where it finds solc and the browser.
    fn equipped(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("SUBSTATE_SOLC", tool("solc"));
        command
    }

    /// The report of a command that may use those, and must have this exit status.
    #[track_caller]
    pub(crate) fn equipped_report(&self, args: &[&str], status: i32) -> Value {
        let output = self.equipped(args).arg("--json").output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{args:?}\n{}",
            failures(&report).join("\n") + &report["error"].to_string()
        );
        report
    }

    /// How a scenario goes.
    #[track_caller]
    fn scenario(&self, text: impl ToString, status: i32) -> Value {
        self.write("test.yaml", text.to_string());
        let mut report = self.equipped_report(&["scenario", "test.yaml"], status);
        if status == 2 { report["error"]["message"].take() } else { report["scenarios"][0].take() }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The checks that failed, in a report or in one scenario of it.
fn failures(report: &Value) -> Vec<String> {
    let steps =
        items(&report["scenarios"]).chain([report]).flat_map(|outcome| items(&outcome["steps"]));
    let failed =
        steps.flat_map(|step| items(&step["checks"])).filter(|check| check["passed"] == false);
    failed
        .map(|check| {
            ["subject", "expected", "found"].map(|key| check[key].as_str().unwrap()).join(" | ")
        })
        .collect()
}

/// Each as `NAME: BEFORE -> AFTER`.
fn changes(list: &Value) -> Vec<String> {
    let text = |change: &Value, key: &str| change[key].as_str().unwrap().to_owned();
    items(list)
        .map(|change| {
            format!(
                "{}: {} -> {}",
                text(change, "name"),
                text(change, "before"),
                text(change, "after")
            )
        })
        .collect()
}

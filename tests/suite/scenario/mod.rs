//! Scenario files, and names for slots, calls and events.

mod anonymous_events;
mod artifacts;
mod compile_cache;
mod foundry;
pub(crate) mod front_ends;
mod history;
mod language;
mod layouts;
mod shapes;
mod vyper;

use crate::support::{Scratch, nodes::tool, repository};
use serde_json::Value;
use std::{env, fs, os::unix::fs::PermissionsExt, process::Command};

impl Scratch {
    /// With the example's artifact as `Shop.json`.
    pub(crate) fn with_shop() -> Self {
        let scratch = Self::new();
        fs::copy(repository("examples/scenarios/contracts/Shop.json"), scratch.path("Shop.json"))
            .unwrap();
        scratch
    }

    /// Writes files, with the folders above them.
    fn write_all(&self, files: &[(&str, &str)]) {
        for (name, content) in files {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            self.write(name, content);
        }
    }

    pub(crate) fn write_script(&self, name: &str, lines: &str) {
        self.write_all(&[(name, &format!("#!/bin/sh\n{lines}\n"))]);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Puts the tools on a command's `PATH`, and gives it a home, and so a cache, of its own.
    pub(crate) fn equip<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let inherited = env::var_os("PATH").unwrap();
        let folders = [tool("")].into_iter().chain(env::split_paths(&inherited));
        command.env_clear().current_dir(self.path("")).env("HOME", self.path("home"));
        command.env("PATH", env::join_paths(folders).unwrap())
    }

    /// What one of the tools prints.
    #[track_caller]
    pub(crate) fn tool_output(&self, name: &str, args: &[&str]) -> String {
        let output = self.equip(&mut Command::new(tool(name))).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The paths of the variables that a command lists.
    #[track_caller]
    fn variables(&self, args: &[&str]) -> Vec<String> {
        let report = self.equipped_report(&[&["variables"], args].concat(), 0);
        items(&report["variables"]).map(|own| own["path"].as_str().unwrap().into()).collect()
    }

    /// The program, where it finds the compilers and the browser.
    pub(crate) fn equipped(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        self.equip(&mut command);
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

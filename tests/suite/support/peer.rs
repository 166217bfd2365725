//! The Go program under `tests/peer`, which runs substates on go-ethereum.

use super::{Scratch, json_lines, nodes::tool};
use serde_json::Value;
use std::{fs::File, process::Command};
use substate_model::Fork;

impl Scratch {
    /// Runs it in this folder, on any cases written before, and returns the lines that it prints.
    #[track_caller]
    pub(crate) fn peer(&self, args: &[&str]) -> Vec<Value> {
        let mut peer = Command::new(tool("peer"));
        if let Ok(cases) = File::open(self.path("cases.jsonl")) {
            peer.stdin(cases);
        }
        let output = peer.args(args).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        json_lines(&String::from_utf8(output.stdout).unwrap())
    }

    /// Writes every transaction as a case, to be run under the fork that its own is moved to.
    pub(crate) fn write_cases(&self, moved: impl Fn(Fork) -> Fork, eips: &[u32]) {
        self.write("cases.jsonl", substate_tests::peer_cases(&self.archive(), moved, eips));
    }
}

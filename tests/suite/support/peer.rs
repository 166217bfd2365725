//! The Go program under `tests/peer`, which runs substates on go-ethereum.

use super::{Scratch, json_lines, nodes::tool};
use alloy_primitives::map::B256Set;
use serde_json::{Map, Value, json};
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
        let (archive, mut given, mut lines) = (self.archive(), B256Set::default(), String::new());
        for block in self.records() {
            for tx in &block.transactions {
                let new = tx.contracts().filter(|(_, hash)| given.insert(*hash));
                let code: Map<_, _> = new
                    .filter_map(|(_, hash)| {
                        Some((hash.to_string(), json!(archive.code(hash).ok()?)))
                    })
                    .collect();
                let (env, fork) = (&block.env, moved(block.env.fork));
                lines += &json!({ "fork": fork, "eips": eips, "code": code, "env": env, "message": tx.message, "input": tx.input }).to_string();
                lines.push('\n');
            }
        }
        self.write("cases.jsonl", lines);
    }
}

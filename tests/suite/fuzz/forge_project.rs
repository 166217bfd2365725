//! Findings as tests for the real forge, each as it is saved and with its repair.

use crate::support::{Scratch, nodes::tool};
use alloy_primitives::{Address, hex};
use itertools::Itertools;
use serde_json::Value;
use std::{collections::BTreeMap, fs, process::Command};
use substate_archive::Archive;

pub(super) struct ForgeProject {
    scratch: Scratch,
    /// For each file, whether its test should pass.
    expected: BTreeMap<String, bool>,
}

impl ForgeProject {
    pub(super) fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("foundry.toml", "[profile.default]\noffline = true");
        fs::create_dir(scratch.path("test")).unwrap();
        Self { scratch, expected: BTreeMap::new() }
    }

    /// `repaired` has the same history, with repaired contracts at the same addresses.
    pub(super) fn add(&mut self, name: &str, finding: &Value, repaired: &Archive) {
        let blocks = repaired
            .ranges()
            .unwrap()
            .numbers()
            .map(|it| repaired.block(it).unwrap())
            .collect_vec();
        let contracts =
            blocks.iter().flat_map(|block| &block.transactions).flat_map(|tx| tx.contracts());
        let is_read = |address: &Address| {
            finding["reproducer"]["state"].get(format!("{address:#x}")).is_some()
        };
        let repairs =
            contracts.filter(|(address, _)| is_read(address)).unique().map(|(address, hash)| {
                format!("vm.etch({address}, hex\"{}\");", hex::encode(repaired.code(hash).unwrap()))
            });
        let test = finding["forge_test"].as_str().unwrap();
        let hook = "// vm.etch(TARGET, address(new Repaired()).code);";
        let with_repair = test.replace(hook, &repairs.format("\n").to_string());
        for (suffix, text, passes) in [("", test, false), ("-repaired", &with_repair, true)] {
            let file = format!("test/{name}{suffix}.t.sol");
            self.scratch.write(&file, text);
            self.expected.insert(file, passes);
        }
    }

    /// The files whose tests do not end as they should.
    pub(super) fn surprises(self) -> Vec<String> {
        let mut forge = Command::new(tool("forge"));
        let output = self
            .scratch
            .equip(&mut forge)
            .args(["test", "--json", "--use"])
            .arg(tool("solc"))
            .output()
            .unwrap();
        let suites: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let is_surprise = |(file, passes): &(String, bool)| {
            let result =
                &suites[format!("{file}:FindingTest")]["test_results"]["test_fault_is_gone()"];
            // It must fail with the finding's summary, which is a sentence.
            let has_found_it =
                result["reason"].as_str().is_some_and(|reason| reason.ends_with('.'));
            if *passes { result["status"] != "Success" } else { !has_found_it }
        };
        self.expected.into_iter().filter(is_surprise).map(|(file, _)| file).collect()
    }
}

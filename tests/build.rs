//! Sets a `cfg` for each outside input that is present, so that tests without theirs show as ignored.

use std::{env, path::Path};

const INPUTS: [(&str, &str); 6] = [
    ("shared_data", "../../shared/data"),
    ("geth", "../.tools/bin/geth"),
    ("anvil", "../.tools/bin/anvil"),
    ("prometheus", "../.tools/bin/prometheus"),
    ("chromedriver", "../.tools/bin/chromedriver"),
    ("schemathesis", "../.tools/bin/schemathesis"),
];

fn main() {
    println!("cargo::rerun-if-env-changed=SUBSTATE_REQUIRE_ALL_TESTS");
    let is_required = env::var_os("SUBSTATE_REQUIRE_ALL_TESTS").is_some();
    for (name, path) in INPUTS {
        println!("cargo::rustc-check-cfg=cfg({name})");
        println!("cargo::rerun-if-changed={path}");
        if is_required || Path::new(path).exists() {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

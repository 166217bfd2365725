//! Sets a `cfg` for each outside input that is present, so that tests without theirs show as ignored.

use std::{env, path::Path, process::Command};

const TOOLS: &[&str] = &[
    "geth",
    "peer",
    "evm",
    "duckdb",
    "anvil",
    "cast",
    "forge",
    "solc",
    "vyper",
    "libraries",
    "openzeppelin",
    "hardhat",
    "prometheus",
    "chromedriver",
    "schemathesis",
    "temporal",
    "weed",
    "jq",
    "compose",
    "systemd",
    "openssl",
];

fn main() {
    println!("cargo::rerun-if-env-changed=SUBSTATE_REQUIRE_ALL_TESTS");
    let is_required = env::var_os("SUBSTATE_REQUIRE_ALL_TESTS").is_some();
    let declare = |name, is_present| {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_required || is_present {
            println!("cargo::rustc-cfg={name}");
        }
    };
    let tools = TOOLS.iter().map(|name| (*name, format!("../.tools/bin/{name}")));
    for (name, path) in tools.chain([("shared_data", "../../shared/data".into())]) {
        println!("cargo::rerun-if-changed={path}");
        let is_built = name != "temporal" || cfg!(feature = "temporal");
        declare(name, is_built && Path::new(&path).exists());
    }
    let unshared = Command::new("unshare").args(["--map-root-user", "--mount", "true"]).output();
    declare("private_mounts", unshared.is_ok_and(|output| output.status.success()));
}

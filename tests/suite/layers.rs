//! The imports that docs/architecture.md rules out.

use crate::support::repository;
use serde_json::Value;
use std::process::Command;

#[test]
fn no_crate_imports_across_its_layer() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version", "1"]);
    let output = cargo.current_dir(repository("")).output().unwrap();
    let workspace: Value = serde_json::from_slice(&output.stdout).unwrap();
    let imports = |user: &str, used: &str| {
        let packages = workspace["packages"].as_array().unwrap();
        let package = packages.iter().find(|own| own["name"] == format!("substate-{user}"));
        let dependencies = package.unwrap()["dependencies"].as_array().unwrap();
        dependencies.iter().any(|dependency| dependency["name"] == format!("substate-{used}"))
    };
    assert!(imports("fuzz", "sequence") && imports("scenario", "sequence"));
    for (user, forbidden) in [
        ("sequence", &["fuzz", "scenario", "analysis", "recorder"][..]),
        ("scenario", &["fuzz", "analysis", "recorder"]),
        ("fuzz", &["scenario", "analysis", "recorder"]),
        ("server", &["fuzz", "interop"]),
        ("jobs", &["interop"]),
    ] {
        for used in forbidden {
            assert!(!imports(user, used), "{user} imports {used}");
        }
    }
}

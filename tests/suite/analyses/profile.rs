use crate::support::{
    Scratch,
    lab::{Lab, Source},
    tx::call,
};
use alloy_primitives::Address;
use serde_json::{Value, json};
use substate_model::Fork;

#[test]
fn gas_goes_to_the_opcode_the_precompile_and_the_frame_that_used_it() {
    let caller = Address::repeat_byte(0xc0);
    let callee = Address::with_last_byte(0xca);
    let mut lab = Lab::at(Fork::Cancun);
    // The caller calls the callee, which sets a slot, and then SHA-256 on no bytes.
    lab.code(caller, "5f5f5f5f5f60ca5af15f5f5f5f60025afa")
        .code(callee, "60015f55")
        .block([call(caller)])
        .record(Source::File);
    let report = lab.scratch.json(&["profile", "--flame-graph", "gas.svg"]);
    assert_eq!(report["opcodes"][0], json!({ "name": "SSTORE", "count": 1, "gas": 22_100 }));
    assert_eq!(report["opcodes"][1], json!({ "name": "CALL", "count": 1, "gas": 2600 }));
    assert_eq!(report["precompiles"], json!([{ "name": "sha256", "count": 1, "gas": 60 }]));
    let own = 9 * 2 + 2 * 3 + 2 * 2 + 2600 + 100;
    let costs = |row: &Value| json!([row["contract"], row["gas"], row["total_gas"]]);
    assert_eq!(costs(&report["contracts"][0]), json!([callee, 22_105, 22_105]));
    assert_eq!(costs(&report["contracts"][1]), json!([caller, own, own + 22_105 + 60]));
    assert_eq!(report["stacks"][0], format!("{caller:#x};{callee:#x} 22105"));
    assert_eq!(
        json!([report["storage"]["slots_created"], report["code"]["largest"]]),
        json!([1, 17])
    );

    let svg = std::fs::read_to_string(lab.scratch.path("gas.svg")).unwrap();
    let svg = roxmltree::Document::parse(&svg).unwrap();
    assert_eq!(svg.descendants().filter(|node| node.has_tag_name("rect")).count(), 4);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn the_mainnet_profile_adds_up_to_the_receipts() {
    let report = Scratch::with_mainnet().json(&["profile"]);
    let opcodes: u64 =
        report["opcodes"].as_array().unwrap().iter().map(|row| row["gas"].as_u64().unwrap()).sum();
    let other = |name: &str| report["other_gas"][name].as_u64().unwrap();
    let rest: u64 =
        ["intrinsic", "precompiles", "code_deposit", "burnt", "floor"].map(other).iter().sum();
    assert_eq!(opcodes + rest - other("refund"), report["gas"]);
}

use crate::support::{
    Scratch,
    lab::{Lab, Source},
    tx::call,
};
use alloy_primitives::Address;
use serde_json::Value;
use std::fs;
use substate_model::Fork;

const CONTRACT: Address = Address::repeat_byte(0xc0);
const CALLEE: Address = Address::with_last_byte(0xca);

/// The first letter of each executed instruction's class, read from the drawing; `.` for dead.
fn classes(lab: &mut Lab) -> String {
    lab.block([call(CONTRACT)]).record(Source::File);
    lab.scratch.json(&["deadcode", "--tx", "1:0", "--graph", "graph.svg", "--graph", "graph.dot"]);
    let [svg, dot] =
        ["graph.svg", "graph.dot"].map(|name| fs::read_to_string(lab.scratch.path(name)).unwrap());
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let names: Vec<_> = svg.descendants().filter_map(|node| node.attribute("class")).collect();
    let in_dot = dot.split("class=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    assert_eq!(in_dot.collect::<Vec<_>>(), names);
    let letter = |name: &&str| match *name {
        "dead" => '.',
        "redundant_store" => 's',
        name => name.chars().next().unwrap(),
    };
    names.iter().map(letter).collect()
}

#[test]
fn the_papers_example() {
    let mut lab = Lab::at(Fork::Petersburg);
    lab.code(
        CONTRACT,
        "608060405260006001553480156015576000 80fd005b50613797806025600039 6000f3"
            .replace(' ', "")
            .as_str(),
    );
    lab.slot(CONTRACT, 1, 5);
    // Its 23 instructions less the three that the jump passes over.
    assert_eq!(classes(&mut lab), ["...", "ddd", "ccccc", "c", ".", "ddddddd"].concat());
}

#[test]
fn values_are_followed_through_the_deep_stack_opcodes() {
    let zeros = "5f".repeat(16);
    // Each stores SLOTNUM, from under sixteen values or two that nothing needs. STOP gives the status.
    for (code, expected) in [
        (format!("4b{zeros}e6805f55"), format!("d{}dddd", ".".repeat(16))),
        (format!("4b{zeros}5fe7805f55"), format!("d{}dddd", ".".repeat(17))),
        ("4b5f5fe88e55".into(), "d.dddd".into()),
    ] {
        assert_eq!(classes(Lab::at(Fork::Amsterdam).code(CONTRACT, &code)), expected, "{code}");
    }
}

#[test]
fn values_are_followed_through_memory_storage_and_calls() {
    let calling = |rest: &str| format!("60205f60205f5f60ca5af1{rest}");
    for (name, code, callee, expected) in [
        ("an overwritten store", "60015f5560025f55", "", "sssddd."),
        ("an overwritten store that was read", "60015f555f54600101 5f55", "", "ddddddddd."),
        ("a store of the old value", "5f5f55", "", "sss."),
        ("a transient store that is read", "60015f5d5f5c5f55", "", "ddddddd."),
        ("one that is not", "60015f5d", "", "...."),
        ("both words of a hash", "60015f52600260205260405f205f55", "", "ddddddddddd."),
        ("an overwritten byte", "60015f5360025f5360015fa0", "", "...dddddd."),
        ("a revert", "60015f555f5ffd", "", "rrrddd"),
        // The callee returns its argument, and the caller stores it.
        (
            "call data and return data",
            &format!("60075f52{}", calling("505f515f55")),
            "5f355f5260205ff3",
            "ddd dddddddd ddddddd .dddd.",
        ),
        (
            "a result that nobody reads",
            &format!("60075f52{}", calling("50")),
            "5f355f5260205ff3",
            "... ........ ....... ..",
        ),
    ] {
        let mut lab = Lab::at(Fork::Cancun);
        lab.code(CONTRACT, &code.replace(' ', "")).code(CALLEE, callee);
        // The last STOP gives the outermost status.
        let expected = expected.replace(' ', "");
        let found = classes(&mut lab);
        assert_eq!(found[..found.len() - 1], expected[..expected.len() - 1], "{name}");
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn gas_adds_up_to_every_mainnet_receipt() {
    let (report, rows) = Scratch::with_mainnet().rows(&["deadcode"]);
    let sum = |counts: &Value, names: &[&str]| {
        names.iter().map(|name| counts[name].as_u64().unwrap()).sum::<u64>()
    };
    let classes = ["data", "control", "rolled_back", "redundant_store", "dead"];
    assert_eq!(rows.len(), 14_707);
    for row in rows.iter().chain([&report]) {
        let other =
            sum(&row["other_gas"], &["intrinsic", "precompiles", "code_deposit", "burnt", "floor"]);
        assert_eq!(
            sum(&row["gas_by_class"], &classes) + other - sum(&row["other_gas"], &["refund"]),
            row["gas"],
            "{row}"
        );
        assert_eq!(sum(&row["instructions"], &classes), row["instructions"]["total"]);
    }
}

#[test]
fn a_contracts_own_instructions_are_not_crowded_out_by_its_callers() {
    let scratch = Scratch::with_sample(1000);
    let token = serde_json::json!(substate_sample::TOKEN);
    let is_all_its_own = |flags: &[&str]| {
        let report = scratch.json(&[&["deadcode"], flags].concat());
        report["sites"].as_array().unwrap().iter().map(|site| site["contract"] == token).min()
    };
    assert_eq!(is_all_its_own(&[]), Some(false));
    assert_eq!(is_all_its_own(&["--address", token.as_str().unwrap()]), Some(true));
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn clones_are_not_charged_to_one_of_them() {
    let scratch = Scratch::with_mainnet();
    let pair = "0xa478c2975ab1ea89e8196811f51a7b7ade33eb11";
    let range = ["deadcode", "--blocks", "10M-13M", "--allow-gaps"];
    let row = |flags: &[&str], table: &str| {
        let report = scratch.json(&[&range[..], flags].concat());
        report[table].as_array().unwrap().iter().find(|row| row["contract"] == pair).cloned()
    };
    let wasted = |row: &Value| {
        let classes = ["rolled_back", "redundant_store", "dead"];
        classes.iter().map(|class| row["gas_by_class"][class].as_u64().unwrap()).sum::<u64>()
    };
    // The transactions that reach the pair reach five of its clones too.
    let near = row(&["--address", pair], "contracts").unwrap();
    assert_eq!((wasted(&near) / 100, near["instances"].as_u64()), (486, Some(6)));
    let own = row(&["--address", pair], "addresses").unwrap();
    assert!(wasted(&own) < wasted(&near));
    assert_eq!(row(&[], "addresses"), Some(own));

    let code = row(&[], "contracts").unwrap();
    assert!(wasted(&code) > 1_000_000 && code["instances"].as_u64() > Some(1), "{code}");
    let text = scratch.text(&range, 0);
    assert!(text.contains(&format!("{} contracts, code", code["instances"])), "{text}");
    assert!(!text.lines().any(|line| line.contains(pair) && line.contains("1,178,")), "{text}");
}

//! Vyper's layouts, both ways, against the getters and setters that Vyper has compiled.

use super::changes;
use crate::support::Scratch;
use serde_json::{Value, json};

const MODULE: &str = "owner: address\nlevel: uint8\n";
const CONTRACT: &str = r#"
import base
initializes: base

struct Pair:
    low: int16
    marks: bytes2[2]
struct Hidden:
    a: uint256
    b: uint256
interface Peer:
    def ping(): view

small: public(int8)
tag: public(bytes4)
open: public(bool)
title: public(String[70])
allowed: public(HashMap[address, HashMap[int128, uint64]])
by_name: public(HashMap[String[10], Bytes[40]])
by_peer: public(HashMap[Peer, DynArray[Pair, 3]])
grid: public(uint8[3][2])
queue: public(DynArray[address, 4])
hidden: Hidden

@external
@view
def private() -> (uint8, uint256):
    return base.level, self.hidden.b

@external
def fill():
    base.level = 3
    self.small = -5
    self.tag = 0x01020304
    self.open = True
    self.title = "a title that is longer than one word of storage"
    self.allowed[msg.sender][-1] = 9
    name: String[10] = concat("b", "ob")
    self.by_name[name] = b"\x0a\x0b"
    self.by_peer[Peer(msg.sender)].append(Pair(low=-2, marks=[0x0000, 0xabcd]))
    self.grid[1][2] = 7
    self.queue.append(msg.sender)
    self.hidden.b = 4
"#;

const TITLE: &str = "a title that is longer than one word of storage";

/// What `fill` leaves: each path, its value, and the call that reads it.
const FILLED: [[&str; 3]; 13] = [
    ["base.level", "3", ""],
    ["small", "-5", "small()"],
    ["tag", "0x01020304", "tag()"],
    ["open", "true", "open()"],
    ["title", TITLE, "title()"],
    ["allowed[alice][-1]", "9", "allowed(alice, -1)"],
    ["by_name[\"bob\"]", "0x0a0b", "by_name(bob)"],
    ["by_peer[alice].length", "1", ""],
    ["by_peer[alice][0].low", "-2", ""],
    ["by_peer[alice][0].marks[1]", "0xabcd", ""],
    ["grid[1][2]", "7", "grid(1, 2)"],
    ["queue.length", "1", ""],
    ["queue[0]", "alice", "queue(0)"],
];

fn with_sources() -> Scratch {
    let scratch = Scratch::new();
    scratch.write_all(&[("src/base.vy", MODULE), ("src/it.vy", CONTRACT)]);
    scratch
}

fn run(scratch: &Scratch, contract: &Value, steps: Value, status: i32) -> Value {
    let scenario =
        json!({ "accounts": { "alice": 0 }, "contracts": { "it": contract }, "steps": steps });
    scratch.scenario(scenario, status)
}

fn agrees_with_the_compiler(scratch: &Scratch, contract: &Value) {
    let mut values = Value::from_iter(FILLED.map(|[path, value, _]| (format!("it.{path}"), value)));
    values["it.hidden[1]"] = "4".into();

    let filled = run(
        scratch,
        contract,
        json!([{ "call": "it.fill()", "expect": { "variables": values } }]),
        0,
    );
    let changed = changes(&filled["steps"][0]["changes"]);
    let mut named = Vec::from_iter(changed.iter().map(|line| line.split_once(": ").unwrap().0));
    let mut expected = Vec::from_iter(values.as_object().unwrap().keys());
    named.sort();
    expected.sort();
    assert_eq!(named, expected);

    let mut steps = vec![
        json!({ "set": values }),
        json!({ "call": "it.private()", "expect": { "returns": [3, 4] } }),
        json!({ "call": "it.by_peer(alice, 0)", "expect": { "returns": [-2, ["0x0000", "0xabcd"]] } }),
    ];
    for [_, value, getter] in FILLED.into_iter().filter(|[.., getter]| !getter.is_empty()) {
        steps.push(json!({ "call": format!("it.{getter}"), "expect": { "returns": value } }));
    }
    run(scratch, contract, steps.into(), 0);
}

#[test]
#[cfg_attr(not(vyper), ignore = "needs vyper: make tools")]
fn variables_are_where_vyper_keeps_them() {
    let scratch = with_sources();
    let output = scratch.tool_output("vyper", &["-f", "combined_json", "-p", "src", "src/it.vy"]);
    scratch.write("combined.json", output);
    let contract = json!({ "artifact": "combined.json" });
    agrees_with_the_compiler(&scratch, &contract);

    for (path, value) in [("it.queue.length", "5".into()), ("it.title", "x".repeat(71))] {
        let refusal = run(&scratch, &contract, json!([{ "set": { path: value } }]), 2);
        assert!(refusal.as_str().unwrap().contains("holds at most"), "{refusal}");
    }
}

#[test]
#[cfg_attr(not(all(vyper, forge, solc)), ignore = "needs vyper, forge and solc: make tools")]
fn a_vyper_source_is_compiled_with_its_modules_in_a_foundry_project() {
    let scratch = with_sources();
    scratch.write("foundry.toml", "");
    agrees_with_the_compiler(&scratch, &json!({ "source": "src/it.vy" }));
}

#[test]
#[cfg_attr(not(vyper), ignore = "needs vyper: make tools")]
fn a_module_borrows_no_names_from_another_and_an_interface_is_an_address() {
    let scratch = Scratch::new();
    let main = "from ethereum.ercs import IERC20\nimport a\nimport b\ninitializes: a\ninitializes: b\n\
                exports: a.held\nallowed: HashMap[IERC20, uint256]\n\
                @external\n@view\ndef of(token: IERC20) -> uint256:\n    return self.allowed[token]\n";
    scratch.write_all(&[
        ("a.vy", "struct A:\n    debt: uint256\n    pledge: uint256\nheld: public(A)\n"),
        ("b.vy", "struct B:\n    pledge: uint256\n    debt: uint256\nheld: B\n"),
        ("it.vy", main),
    ]);
    scratch.write("it.json", scratch.tool_output("vyper", &["-f", "combined_json", "it.vy"]));
    let contract = json!({ "artifact": "it.json" });
    run(&scratch, &contract, json!([{ "set": { "it.b.held.debt": 7 } }]), 2);
    let steps = json!([{ "set": { "it.allowed[alice]": 3 } }, { "call": "it.of(alice)", "expect": { "returns": 3 } }]);
    run(&scratch, &contract, steps, 0);
}

/// Each variable is written by the contract and found by us, and then the other way round.
fn agrees_on_far_variables(scratch: &Scratch, contract: &Value, getters: &[(&str, &str)]) {
    let steps = json!([{ "call": "it.fill()" }]);
    let changed = changes(&run(scratch, contract, steps, 0)["steps"][0]["changes"]);
    for (path, getter) in getters {
        let start = format!("it.{path}: ");
        assert!(changed.iter().any(|line| line.starts_with(&start)), "{path}: {changed:?}");
        let steps = json!([
            { "set": { format!("it.{path}"): 9 } },
            { "call": format!("it.{getter}"), "expect": { "returns": 9 } },
        ]);
        run(scratch, contract, steps, 0);
    }
}

#[test]
#[cfg_attr(not(vyper), ignore = "needs vyper: make tools")]
fn overridden_slots_keep_all_256_bits() {
    let scratch = Scratch::new();
    let main = "import m\ninitializes: m\nexports: (m.low, m.high)\n\
                held: public(HashMap[uint256, uint256])\n\
                @external\ndef fill():\n    m.low = 1\n    m.high = 2\n    self.held[7] = 3\n";
    // 2^64 + 1, 2^256 - 2 and 2^64.
    let overrides = r#"{
        "m": {
            "low": { "type": "uint256", "n_slots": 1, "slot": 18446744073709551617 },
            "high": { "type": "uint256", "n_slots": 1, "slot":
                115792089237316195423570985008687907853269984665640564039457584007913129639934 }
        },
        "held": { "type": "HashMap[uint256, uint256]", "n_slots": 1, "slot": 18446744073709551616 }
    }"#;
    scratch.write_all(&[
        ("m.vy", "low: public(uint256)\nhigh: public(uint256)\n"),
        ("it.vy", main),
        ("overrides.json", overrides),
    ]);
    let compile = ["it.vy", "-f", "combined_json", "--storage-layout-file", "overrides.json"];
    scratch.write("it.json", scratch.tool_output("vyper", &compile));
    let getters = [("m.low", "low()"), ("m.high", "high()"), ("held[7]", "held(7)")];
    agrees_on_far_variables(&scratch, &json!({ "artifact": "it.json" }), &getters);

    let inline = &scratch.json(&["variables", "it.json"])["artifact"];
    agrees_on_far_variables(&scratch, &json!({ "artifact": inline }), &getters);
    assert_eq!(scratch.variables(&["overrides.json"]), ["held[uint256]", "m.low", "m.high"]);
}

#[test]
#[cfg_attr(not(vyper), ignore = "needs vyper: make tools")]
fn a_variable_is_found_after_an_array_of_more_than_2_to_the_64_elements() {
    let scratch = Scratch::new();
    let source = "history: public(uint256[10**29])\nlast: public(uint256)\n\
                  @external\ndef fill():\n    at: uint256 = 10**20\n    self.history[at] = 1\n    self.last = 2\n";
    scratch.write("it.vy", source);
    let getters =
        [("history[100000000000000000000]", "history(100000000000000000000)"), ("last", "last()")];
    agrees_on_far_variables(&scratch, &json!({ "source": "it.vy" }), &getters);
}

#[test]
fn the_layouts_of_earlier_versions_are_read() {
    let scratch = Scratch::new();
    let of_0_3_10 = json!({ "code_layout": {}, "storage_layout": {
        "nonreentrant.lock": { "type": "nonreentrant lock", "slot": 0 },
        "odd": { "type": "P declaration object[2]", "slot": 2 },
        "held": { "type": "HashMap[address, uint256]", "slot": 1 },
    } });
    let of_0_2_16 = json!({
        "nonreentrant.lock": { "type": "nonreentrant lock", "location": "storage", "slot": 0 },
        "held": { "type": "HashMap[address, uint256][address, uint256]", "location": "storage", "slot": 1 },
    });
    for layout in [of_0_3_10, of_0_2_16] {
        scratch.write("layout.json", layout.to_string());
        assert_eq!(scratch.variables(&["layout.json"]), ["nonreentrant_lock", "held[address]"]);
    }
}

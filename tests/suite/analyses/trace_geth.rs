//! Every tracer and option against a running geth.

use super::trace::difference;
use crate::support::{
    Scratch,
    lab::{Lab, Source},
    tx::{Key, Tx, call},
};
use alloy_primitives::{Address, B256, U64};
use serde_json::{Value, json};
use std::{collections::BTreeSet, thread};
use substate_model::{BlockRecord, Fork, Substate};
use substate_tests::{GethHistory, LocalNode, Service, post};

fn tracer(name: &str, config: Value) -> Value {
    json!({ "tracer": name, "tracerConfig": config })
}

/// Between them, these show all that can be shown.
fn main_tracers() -> Vec<Value> {
    vec![
        json!({}),
        tracer("callTracer", json!({ "withLog": true })),
        tracer("prestateTracer", json!({})),
        tracer("prestateTracer", json!({ "diffMode": true })),
        tracer("erc7562Tracer", json!({ "withLog": true })),
        tracer("muxTracer", json!({ "flatCallTracer": {}, "4byteTracer": null, "noopTracer": {} })),
    ]
}

fn other_options() -> Vec<Value> {
    vec![
        json!({ "enableMemory": true, "enableReturnData": true, "limit": 20_000 }),
        json!({ "DisableStack": true, "disablestorage": true, "timeout": "1m0.5s" }),
        json!({ "limit": 700, "disableMemory": false, "tracer": null }),
        json!({ "limit": -1 }),
        tracer("callTracer", json!({ "withLog": true, "OnlyTopCall": true })),
        tracer("flatCallTracer", json!({ "convertParityErrors": true })),
        tracer("flatCallTracer", json!({ "includePrecompiles": true, "onlyTopCall": true })),
        tracer("prestateTracer", json!({ "includeEmpty": true, "disableCode": true })),
        tracer("prestateTracer", json!({ "diffMode": true, "disableStorage": true })),
        tracer("prestateTracer", json!({ "diffMode": true, "disableCode": true })),
        tracer("erc7562Tracer", json!({ "ignoredOpcodes": ["0x55"], "stackTopItemsSize": 1 })),
        tracer("muxTracer", json!({ "callTracer": {}, "prestateTracer": {} })),
        json!({ "tracer": "4byteTracer" }),
        json!({ "tracer": "noopTracer" }),
    ]
}

/// Both programs on one chain.
struct Pair {
    server: Service,
    geth: LocalNode,
}

#[derive(Default)]
struct Tally {
    equal: usize,
    /// For state that the archive does not settle.
    refused: usize,
    differences: Vec<String>,
    /// Those in the traces that are equal.
    errors: BTreeSet<String>,
}

impl Pair {
    fn of(scratch: &Scratch) -> Self {
        Self { server: scratch.serve(""), geth: scratch.geth(GethHistory::Archive) }
    }

    /// Our reply, and geth's.
    fn ask(&self, method: &str, params: Value) -> [Value; 2] {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        [&format!("{}/rpc", self.server.0.url), &self.geth.url]
            .map(|url| post(url, &request).unwrap())
    }

    fn compare(&self, block: &BlockRecord, options: &Value, tally: &mut Tally) {
        // geth's usual five seconds can run out on a busy machine.
        let mut patient = options.clone();
        patient["timeout"] = "5m".into();
        let [ours, theirs] = self.ask("debug_traceBlockByHash", json!([block.hash, patient]));
        for (index, substate) in block.transactions.iter().enumerate() {
            let place = format!("{} {}:{index} {options}", block.env.fork, block.env.number);
            if theirs["error"].is_null() {
                tally.add(&place, substate, &ours["result"][index], &theirs["result"][index]);
            } else {
                // One transaction that crashes its tracer fails the whole block in geth.
                let params = json!([substate.hash, patient]);
                let [ours, theirs] = self.ask("debug_traceTransaction", params);
                tally.add(&place, substate, &ours, &theirs);
            }
        }
    }
}

impl Tally {
    fn add(&mut self, place: &str, substate: &Substate, ours: &Value, theirs: &Value) {
        let refusal = ours["error"].to_string();
        if !ours["error"].is_null() && !theirs["error"].is_null() {
            return;
        }
        if refusal.contains("the archive does not settle") {
            let mut read = substate.input.accounts.iter();
            assert!(!read.any(|read| refusal.contains(&format!("account {:#x}", read.address))));
            self.refused += 1;
        } else if let Some(found) = difference(ours, theirs) {
            self.differences.push(format!("{place} {found} {}", ours["error"]));
        } else {
            self.equal += 1;
            self.collect_errors(&ours["result"]);
        }
    }

    fn collect_errors(&mut self, outermost: &Value) {
        let mut frames = vec![outermost];
        while let Some(frame) = frames.pop() {
            self.errors.extend(frame["error"].as_str().map(String::from));
            frames.extend(frame["calls"].as_array().into_iter().flatten());
        }
    }

    /// Requires equal traces, which between them have all these errors.
    #[track_caller]
    fn assert_equal_with(&self, errors: &[&str]) {
        let Self { equal, refused, differences, .. } = self;
        println!("{equal} equal, {refused} refused, {} different", differences.len());
        assert!(differences.is_empty(), "{:#?}", &differences[..differences.len().min(20)]);
        assert!(*equal > 50 * refused, "{refused} refused, and {equal} equal");
        for error in errors {
            assert!(
                self.errors.iter().any(|seen| seen.starts_with(error)),
                "no trace has `{error}`"
            );
        }
    }

    /// Gives every block the main tracers, and the other options in turn.
    fn compare_chain(&mut self, scratch: &Scratch, blocks: &[BlockRecord]) {
        let pair = Pair::of(scratch);
        let others = other_options();
        for (block, other) in blocks.iter().zip(others.iter().cycle()) {
            for options in main_tracers().iter().chain([other]) {
                pair.compare(block, options, self);
            }
        }
    }

    fn compare_lab(&mut self, lab: &Lab) {
        self.compare_chain(&lab.scratch, &lab.record(Source::File));
    }
}

/// `SUBSTATE_TEST_SEED` tries other programs.
fn seeds() -> std::ops::RangeFrom<u64> {
    std::env::var("SUBSTATE_TEST_SEED").map_or(0, |seed| seed.parse().unwrap())..
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn the_sample_chain() {
    let scratch = Scratch::with_sample(300);
    let mut tally = Tally::default();
    tally.compare_chain(&scratch, &scratch.records()[1..22]);
    tally.assert_equal_with(&[]);
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn geths_own_amsterdam_chain() {
    let scratch = Scratch::with_shared_chain("amsterdam/chain");
    let mut tally = Tally::default();
    tally.compare_chain(&scratch, &scratch.records()[30..120]);
    tally.assert_equal_with(&[]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn random_programs() {
    use Fork::*;
    let mut tally = Tally::default();
    let forks = [Frontier, TangerineWhistle, Petersburg, London, Cancun, Osaka, Amsterdam];
    for (seed, fork) in seeds().zip(forks) {
        tally.compare_lab(&Lab::with_random_programs(fork, seed));
    }
    tally.assert_equal_with(&[
        "execution reverted",
        "out of gas: write protection",
        "gas uint64 overflow",
        "insufficient balance",
        "contract address collision",
        "contract creation code storage out of gas",
        "invalid code: must not begin",
        "invalid jump destination",
        "invalid opcode",
        "stack underflow",
    ]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn instructions_with_just_too_little_gas() {
    use Fork::*;
    let mut tally = Tally::default();
    for (seed, fork) in seeds().zip([Homestead, Istanbul, Berlin, Prague, Amsterdam]) {
        tally.compare_lab(&Lab::with_gas_thresholds(fork, seed));
    }
    tally.assert_equal_with(&[
        "out of gas: out of gas",
        "out of gas: not enough gas for reentrancy sentry",
        "write protection",
        "return data out of bounds",
    ]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn precompiles_that_refuse_their_input() {
    let mut tally = Tally::default();
    for (seed, fork) in seeds().zip([Fork::Petersburg, Fork::Prague, Fork::Osaka]) {
        let lab = Lab::with_precompile_faults(fork, seed);
        let blocks = lab.record(Source::File);
        let pair = Pair::of(&lab.scratch);
        for block in &blocks {
            pair.compare(block, &json!({ "tracer": "callTracer" }), &mut tally);
        }
    }
    tally.assert_equal_with(&[
        "one or more of base/exponent/modulus",
        "invalid fp.Element encoding",
        "point is not on curve",
        "point is not in correct subgroup",
        "bad elliptic curve pairing size",
        "invalid final flag",
        "invalid field element top bytes",
        "invalid point: not on curve",
        "g1 point is not on correct subgroup",
        "g2 point is not on correct subgroup",
        "mismatched versioned hash",
        "error verifying kzg proof: can't verify",
        "error verifying kzg proof: invalid point: subgroup",
        "error verifying kzg proof: invalid compressed coordinate",
    ]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn corner_cases() {
    let compare = || {
        let mut tally = Tally::default();
        for fork in [Fork::Frontier, Fork::Cancun, Fork::Amsterdam] {
            tally.compare_lab(&Lab::with_corner_cases(fork));
        }
        tally.assert_equal_with(&[
            "max call depth",
            "stack limit reached",
            "nonce uint64 overflow",
        ]);
    };
    // The JSON of 1,025 calls, one inside the other, is read by recursion.
    thread::Builder::new().stack_size(64 << 20).spawn(compare).unwrap().join().unwrap();
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_node_gives_what_only_the_tracer_reads() {
    let [old_delegate, new_delegate] = [0xd0, 0xd1].map(Address::repeat_byte);
    let authority = Key(7);
    let mut lab = Lab::at(Fork::Prague);
    let designation = format!("ef0100{old_delegate:x}");
    lab.code(old_delegate, "5b").code(authority.address(), &designation);
    lab.block([Tx { delegation: Some((authority, 0, new_delegate)), ..call(authority.address()) }]);
    let hash = lab.record(Source::File)[0].transactions[0].hash;
    let geth = lab.scratch.geth(GethHistory::Archive);

    let trace = ["trace", "1:0", "--tracer", "prestate"];
    lab.scratch.refuses(&trace, &["the archive does not settle"]);
    assert_eq!(
        lab.scratch.json(&[&trace[..], &["--rpc", &geth.url]].concat()),
        geth.call("debug_traceTransaction", json!([hash, { "tracer": "prestateTracer" }]))
    );
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn each_method_answers_and_refuses_as_geth_does() {
    let mut lab = Lab::with_random_programs(Fork::Cancun, 0);
    // Enough blocks to search for a hash in more than one step.
    (0..1100).for_each(|_| _ = lab.block([]));
    let blocks = lab.record(Source::File);
    let pair = Pair::of(&lab.scratch);
    let options = json!({ "tracer": "flatCallTracer" });
    let summary = |number| lab.scratch.archive().held_summary(number).unwrap();
    let tx = blocks[2].transactions[3].hash;
    for (method, target) in [
        ("debug_traceTransaction", json!(tx)),
        ("debug_traceTransaction", json!(B256::repeat_byte(1))),
        ("debug_traceBlockByNumber", json!(U64::from(3))),
        ("debug_traceBlockByNumber", json!("latest")),
        ("debug_traceBlockByNumber", json!("0xffff")),
        ("debug_traceBlockByHash", json!(summary(0).hash)),
        ("debug_traceBlockByHash", json!(summary(3).hash)),
        ("debug_traceBlockByHash", json!(summary(116).hash)),
        ("debug_traceBlockByHash", json!(summary(117).hash)),
        ("debug_traceBlockByHash", json!(summary(1140).hash)),
        ("debug_traceBlockByHash", json!(B256::ZERO)),
    ] {
        let [ours, theirs] = pair.ask(method, json!([target, options]));
        assert_eq!(ours, theirs, "{method} {target}");
    }

    for wrong in [
        json!({ "tracer": "" }),
        json!({ "timeout": "10" }),
        json!({ "limit": "0x10" }),
        json!({ "tracer": "callTracer", "disableStack": 1 }),
        tracer("callTracer", json!([])),
        tracer("callTracer", json!({ "withLog": "true" })),
        tracer("prestateTracer", json!({ "diffMode": true, "includeEmpty": true })),
        tracer("muxTracer", json!({ "callTracer": { "withLog": 1 } })),
    ] {
        for reply in pair.ask("debug_traceTransaction", json!([tx, wrong])) {
            assert!(reply["error"].is_object(), "{wrong}: {reply}");
        }
    }
    for name in ["keccak256PreimageTracer", "unigramTracer"] {
        let [ours, _] = pair.ask("debug_traceTransaction", json!([tx, { "tracer": name }]));
        assert!(ours["error"].to_string().contains("is not among the tracers"), "{ours}");
    }
}

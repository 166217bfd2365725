//! The real cast, forge and anvil, on an archive with gaps and no node behind it.

use super::{error, gaps::whole_and_part, request, result, rpc_url};
use crate::support::{Scratch, nodes::tool};
use alloy_primitives::{B256, U256, hex};
use serde_json::{Value, json};
use substate_model::{Status, Substate};
use substate_sample::POOL;
use substate_tests::GethHistory;

const WETH: &str = "0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2";

#[track_caller]
fn assert_cast_runs(scratch: &Scratch, transaction: &Substate, url: &str) {
    let hash = transaction.hash.to_string();
    let trace = scratch.tool_output("cast", &["run", &hash, "--rpc-url", url, "--disable-labels"]);
    assert!(trace.contains(&format!("Gas used: {}\n", transaction.output.gas_used)), "{trace}");
}

#[test]
#[cfg_attr(not(cast), ignore = "needs cast: make tools")]
fn cast_runs_a_whole_block_up_to_its_last_transaction() {
    let (_, part) = whole_and_part("17-18");
    let block = part.archive().block(18).unwrap();
    assert_cast_runs(&part, block.transactions.last().unwrap(), &rpc_url(&part.serve("")));
}

#[test]
#[cfg_attr(not(all(cast, shared_data)), ignore = "needs cast and ../shared")]
fn cast_runs_a_mainnet_transaction_with_the_gas_of_its_receipt() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    let block = scratch.archive().block(19_932_703).unwrap();
    let calls = block.transactions.iter().filter(|tx| tx.output.gas_used > 100_000);
    let last = calls.last().unwrap();
    assert_cast_runs(&scratch, last, &format!("{}/{}", rpc_url(&server), last.hash));

    let cast = |args: &[&str]| {
        let url = rpc_url(&server);
        scratch.tool_output("cast", &[args, &["--rpc-url", &url, "--block", "19932703"]].concat())
    };
    let balance = cast(&["balance", WETH]);
    assert!(cast(&["call", WETH, "totalSupply()(uint256)"]).starts_with(balance.trim()));
    let writes = block.transactions.iter().filter_map(|tx| tx.output.write(WETH.parse().unwrap()));
    let slot = writes.flat_map(|write| &write.storage).last().unwrap();
    let [key, value] = [slot.key, slot.value].map(|word| B256::from(word).to_string());
    assert_eq!(cast(&["storage", WETH, &key]).trim(), value);
}

#[track_caller]
fn assert_forge_passes(project: &Scratch, flags: &[&str]) {
    let solc = tool("solc");
    let output =
        project.tool_output("forge", &[&["test", "--use", solc.to_str().unwrap()], flags].concat());
    assert!(output.contains("1 passed") && !output.contains("ERROR"), "{output}");
}

/// Foundry caches no chain with the id of a development node, so this takes mainnet.
#[test]
#[cfg_attr(not(all(forge, solc, shared_data)), ignore = "needs forge, solc and ../shared")]
fn forges_cache_keeps_the_states_of_one_block_apart() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    scratch.write("foundry.toml", "[profile.default]\noffline = true");
    std::fs::create_dir(scratch.path("test")).unwrap();
    let block = scratch.archive().block(19_932_703).unwrap();
    let weth = WETH.parse().unwrap();
    let readers = block
        .transactions
        .iter()
        .filter_map(|tx| Some((tx.hash, tx.input.get(weth)?.account?.balance)));
    let states = [readers.clone().next(), readers.clone().next_back()].map(Option::unwrap);
    assert_ne!(states[0].1, states[1].1);
    for (hash, balance) in states {
        let source = format!(
            "contract T {{ function test_it() external view {{ require({WETH}.balance == {balance}); }} }}"
        );
        scratch.write("test/T.t.sol", source);
        let url = format!("{}/{hash}", rpc_url(&server));
        assert_forge_passes(&scratch, &["--fork-url", &url]);
        assert_forge_passes(&scratch, &["--fork-url", &url, "--fork-block-number", "19932703"]);
    }
    assert!(scratch.path("home/.foundry/cache/rpc/mainnet/19932703").exists());
}

#[test]
fn foundry_gets_another_gas_limit_for_each_state_of_a_block_and_no_earlier_transaction() {
    let scratch = Scratch::with_sample(600);
    let server = scratch.serve("");
    let ask = |path: &str, method: &str, params: Value| -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let client = substate_tests::HTTP.post(rpc_url(&server) + path);
        let client = client.header("User-Agent", "foundry/1.7.1").content_type("application/json");
        serde_json::from_reader(client.send(request.to_string()).unwrap().into_body().into_reader())
            .unwrap()
    };
    let limit = |path| {
        ask(path, "eth_getBlockByNumber", json!(["0x12", false]))["result"]["gasLimit"].take()
    };
    let block = scratch.archive().block(18).unwrap();
    assert_eq!(limit(""), format!("{:#x}", block.env.gas_limit));
    assert_eq!(limit("/25:1"), limit(""));
    let states = ["", "?unknown=zero", "/18:0", "/18:1", "/18:1?unknown=zero", "/19:0", "/19:1"];
    assert!(itertools::Itertools::all_unique(&mut states.map(limit).iter()));

    let lookup = |index: usize| {
        ask("/18:1", "eth_getTransactionByHash", json!([block.transactions[index].hash]))
    };
    assert!(lookup(0)["error"]["message"].as_str().unwrap().contains("use /rpc/18:0"));
    assert_eq!(lookup(1)["result"]["transactionIndex"], "0x1");
}

/// A test that the pool's first slot is as given, and that a recorded call then goes as it went.
fn incident(slot: &Value, sender: &str, to: &str, data: &str) -> String {
    format!(
        r#"interface Vm {{ function prank(address) external; function load(address, bytes32) external returns (bytes32); }}
        contract Helper {{}}
        contract Incident {{
            Vm constant vm = Vm(address(uint160(uint(keccak256("hevm cheat code")))));
            function test_again() external {{
                require(vm.load({POOL}, 0) == {}, "another state");
                new Helper();
                vm.prank({sender});
                (bool ok,) = {to}.call(hex"{data}");
                require(ok, "the call failed");
            }}
        }}"#,
        slot.as_str().unwrap()
    )
}

#[test]
#[cfg_attr(not(all(forge, solc, geth)), ignore = "needs forge, solc and geth: make tools")]
fn forge_reproduces_transactions_from_the_middle_of_one_block() {
    let (whole, part) = whole_and_part("3");
    let geth = whole.geth(GethHistory::Archive);
    let server = part.serve("");
    part.write("foundry.toml", "[profile.default]\noffline = true");
    std::fs::create_dir(part.path("test")).unwrap();
    let block = part.archive().block(3).unwrap();
    let swaps = block.transactions.iter().filter(|tx| {
        tx.message.to == Some(POOL)
            && tx.message.value.is_zero()
            && tx.output.status == Status::Success
    });
    let mut slots = Vec::new();
    for swap in [swaps.clone().next(), swaps.last()].map(Option::unwrap) {
        let before =
            geth.call("debug_traceTransaction", json!([swap.hash, { "tracer": "prestateTracer" }]));
        let slot = before[format!("{POOL:#x}")]["storage"][B256::ZERO.to_string()].clone();
        let source = incident(
            &slot,
            &swap.message.from.to_string(),
            &POOL.to_string(),
            &hex::encode(&swap.message.data),
        );
        part.write("test/Incident.t.sol", source);
        let url = format!("{}/{}", rpc_url(&server), swap.hash);
        assert_forge_passes(&part, &["--fork-url", &url]);
        slots.push(slot);
    }
    assert_ne!(slots[0], slots[1]);
}

#[test]
#[cfg_attr(not(all(anvil, cast, geth)), ignore = "needs anvil, cast and geth: make tools")]
fn anvil_forks_a_block_and_is_told_nothing_that_is_not_known() {
    let (whole, part) = whole_and_part("17-18");
    let geth = whole.geth(GethHistory::Archive);
    let server = part.serve("");
    let anvil = part.anvil(&["--fork-url", &rpc_url(&server)]);
    assert_eq!(anvil.call("eth_blockNumber", json!([])), "0x12");
    let slot = anvil.call("eth_getStorageAt", json!([POOL, "0x0", "latest"]));
    assert_eq!(slot, geth.call("eth_getStorageAt", json!([POOL, "0x0", "0x12"])));
    let unknown = json!([POOL, U256::MAX, "latest"]);
    assert!(error(&anvil.url, "eth_getStorageAt", unknown).contains(&format!("{:#x}", U256::MAX)));

    let accounts = result(&anvil.url, "eth_accounts", json!([]));
    let [from, to] = [0, 1].map(|index| accounts[index].as_str().unwrap());
    // A new block writes to the system contracts' slots, which anvil reads first.
    let miner = whole.anvil(&["--fork-url", &format!("{}?unknown=zero", rpc_url(&server))]);
    let send = ["send", "--unlocked", "--from", from, to, "--value", "1", "--rpc-url", &miner.url];
    assert!(part.tool_output("cast", &send).contains("(success)"));

    // Only a fork that is being filled is told that Foundry's accounts are absent.
    let headers = [("content-type", "application/json"), ("user-agent", "foundry/1.7.1")];
    let nonce = request("eth_getTransactionCount", json!([from])).to_string();
    let answer = server.send("POST /rpc", &headers, &nonce).into_body();
    assert!(answer.contains(&format!("does not know account {from}")), "{answer}");
}

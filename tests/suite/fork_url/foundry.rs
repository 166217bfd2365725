//! The real cast, forge and anvil, on an archive with gaps and no node behind it.

use super::{error, gaps::whole_and_part, result, rpc_url};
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
    // Foundry caches only chains that it knows by name, unless it is told otherwise.
    let settings = "[profile.default]\noffline = true\nrpc_storage_caching = { chains = 'all', endpoints = 'all' }";
    part.write("foundry.toml", settings);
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
        let solc = tool("solc");
        let test = ["test", "--use", solc.to_str().unwrap(), "--fork-url", &url];
        for pin in [&[][..], &["--fork-block-number", "3"]] {
            assert!(part.tool_output("forge", &[&test, pin].concat()).contains("1 passed"));
        }
        slots.push(slot);
    }
    assert_ne!(slots[0], slots[1]);
}

#[test]
#[cfg_attr(not(all(anvil, geth)), ignore = "needs anvil and geth: make tools")]
fn anvil_forks_a_block_and_is_told_nothing_that_is_not_known() {
    let (whole, part) = whole_and_part("2-3");
    let geth = whole.geth(GethHistory::Archive);
    let server = part.serve("");
    let anvil = part.anvil(&["--fork-url", &rpc_url(&server)]);
    assert_eq!(anvil.call("eth_blockNumber", json!([])), "0x3");
    let slot = anvil.call("eth_getStorageAt", json!([POOL, "0x0", "latest"]));
    assert_eq!(slot, geth.call("eth_getStorageAt", json!([POOL, "0x0", "0x3"])));
    let unknown = json!([POOL, U256::MAX, "latest"]);
    assert!(error(&anvil.url, "eth_getStorageAt", unknown).contains(&format!("{:#x}", U256::MAX)));

    // Other clients are not told that Foundry's accounts are absent.
    let account = result(&anvil.url, "eth_accounts", json!([]))[0].take();
    let message = error(&rpc_url(&server), "eth_getTransactionCount", json!([account]));
    assert!(message.contains(account.as_str().unwrap()), "{message}");
}

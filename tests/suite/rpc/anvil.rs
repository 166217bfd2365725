//! A development node, whose chain grows and reorganises.

use crate::support::{
    Scratch,
    nodes::{MEANS, send, wait_for},
    signal,
};
use alloy_primitives::{Address, B256, U256};
use serde_json::{Value, json};
use std::{
    process::{Child, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};
use substate_archive::Archive;
use substate_tests::{LocalNode, Proxy, Reply};

/// Deploys code that adds one to slot 0, and logs with the hash of the block before last as topic.
const COUNTER_INIT_CODE: &str = "0x72600160005401600055600243034060006000a16000526013600df3";

fn record<'a>(url: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["record", "--json", "--rpc", url], flags].concat()
}

/// Deploys a counter and calls it, a block for each. Returns its address and the last receipt.
fn count(anvil: &LocalNode, calls: usize) -> (String, Value) {
    let deployed = send(anvil, json!({ "data": COUNTER_INIT_CODE, "gas": "0x30000" }));
    let counter = deployed["contractAddress"].as_str().unwrap();
    let mut receipts: Vec<_> =
        (0..calls).map(|_| send(anvil, json!({ "to": counter, "gas": "0x30000" }))).collect();
    (counter.into(), receipts.pop().unwrap())
}

/// `record --follow`, which ends with the test even if that fails.
struct Follower(Option<Child>);

impl Follower {
    fn start(client: &Scratch, url: &str, flags: &[&str]) -> Self {
        let mut command = client.command(&record(url, &[&["--follow"], flags].concat()));
        Self(Some(command.stdout(Stdio::piped()).spawn().unwrap()))
    }

    /// Presses Ctrl-C, and returns what it prints.
    #[track_caller]
    fn stop(mut self, status: i32) -> Value {
        let child = self.0.take().unwrap();
        signal(&child, "INT");
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.0.take().map(|mut child| child.kill().and_then(|()| child.wait()));
    }
}

/// The hashes of the blocks that a reader sees now.
fn hashes(client: &Scratch) -> Vec<B256> {
    let Ok(archive) = Archive::open(&client.path("substate-data")) else { return Vec::new() };
    let held = archive.ranges().unwrap();
    held.numbers().map(|number| archive.block(number).unwrap().hash).collect()
}

fn wait_for_block(client: &Scratch, receipt: &Value) {
    wait_for("the block", || (json!(hashes(client).last()) == receipt["blockHash"]).then_some(()));
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn every_means_of_anvil_agrees_with_its_receipts() {
    let home = Scratch::new();
    let anvil = home.anvil(&[]);
    let (counter, receipt) = count(&anvil, 3);
    let counter: Address = counter.parse().unwrap();

    for flags in MEANS[1..].iter().map(|means| vec!["--means", means]).chain([vec![]]) {
        let client = Scratch::new();
        client.run(&record(&anvil.url, &[&["--blocks", "0-"], &flags[..]].concat()), 0);
        assert_eq!(client.json(&["replay"])["matched"], 4);
        let last = &client.records()[4].transactions[0];
        assert_eq!(receipt["gasUsed"], json!(U256::from(last.output.gas_used)));
        assert_eq!(receipt["logs"][0]["topics"][0], json!(last.input.block_hash(2)));
        assert_eq!(last.input.get(counter).unwrap().slot(U256::ZERO), Some(U256::from(2)));
    }
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn the_last_week_is_found_by_the_blocks_own_times() {
    let client = Scratch::new();
    let anvil = client.anvil(&["--hardfork", "shanghai"]);
    anvil.call("anvil_mine", json!([30, 86_400]));
    for (last, held) in [("0s", "30"), ("7days", "23-30"), ("1year", "1-30")] {
        client.run(&record(&anvil.url, &["--last", last]), 0);
        assert_eq!(client.archive().ranges().unwrap().to_string(), held);
    }
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn anvil_is_recorded_under_the_fork_that_it_names() {
    for fork in ["homestead", "byzantium", "berlin", "london", "shanghai", "cancun", "prague"] {
        let client = Scratch::new();
        let anvil = client.anvil(&["--hardfork", fork]);
        count(&anvil, 1);
        client.run(&record(&anvil.url, &["--blocks", "1-2"]), 0);
        assert_eq!(client.records()[1].env.fork.to_string(), fork);
    }
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn anvil_proves_recent_state_and_says_when_it_has_pruned() {
    let client = Scratch::new();
    let pruned = Scratch::new();
    let anvil = client.anvil(&[]);
    count(&anvil, 2);
    client.refuses(&record(&anvil.url, &["--blocks", "2", "--fork", "london"]), &["is at london"]);
    client.run(&record(&anvil.url, &["--blocks", "2-3", "--fork", "osaka", "--verify-state"]), 0);
    assert_eq!(client.json(&["info"])["verification"], json!({ "state_proofs": 2 }));

    let anvil = pruned.anvil(&["--prune-history"]);
    count(&anvil, 2);
    pruned.refuses(&record(&anvil.url, &["--blocks", "2"]), &["block 2: the node has pruned"]);
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn following_replaces_a_reorganised_branch_at_once_with_its_indexes() {
    let client = Arc::new(Scratch::new());
    let anvil = client.anvil(&[]);
    let is_frozen = Arc::new(AtomicBool::new(false));
    let views = Arc::new(Mutex::new(Vec::new()));
    let frozen = is_frozen.clone();
    let seen = views.clone();
    let reader = client.clone();
    // While the node changes branch it is out of reach, so that the new one appears whole.
    let proxy = Proxy::start(&anvil.url, move |request| {
        seen.lock().unwrap().push(hashes(&reader));
        if frozen.load(SeqCst) { Reply::Drop } else { request.forward() }
    })
    .unwrap();
    let (_, trunk) = count(&anvil, 1);
    let follower = Follower::start(&client, &proxy.url(), &["--blocks", "1-", "--retries", "0"]);
    wait_for_block(&client, &trunk);

    let snapshot = anvil.call("evm_snapshot", json!([]));
    let (lost_counter, lost) = count(&anvil, 4);
    wait_for_block(&client, &lost);
    let old_branch = hashes(&client);

    is_frozen.store(true, SeqCst);
    let requests = || views.lock().unwrap().len();
    let earlier = requests();
    wait_for("the follower to outlast its retries", || (requests() > earlier + 2).then_some(()));
    views.lock().unwrap().clear();
    anvil.call("evm_revert", json!([snapshot]));
    send(&anvil, json!({ "to": Address::repeat_byte(7), "value": "0x1" }));
    let (counter, kept) = count(&anvil, 3);
    is_frozen.store(false, SeqCst);
    let new_branch = wait_for("a change", || Some(hashes(&client)).filter(|h| *h != old_branch));
    assert_eq!((new_branch.len(), json!(new_branch[6])), (7, kept["blockHash"].clone()));
    assert!((0..7).all(|n| (new_branch[n] == old_branch[n]) == (n < 2)));

    let report = follower.stop(0);
    let views = views.lock().unwrap();
    assert!(views.len() > 10 && views.iter().all(|v| [&old_branch, &new_branch].contains(&v)));
    assert_eq!([&report["blocks"], &report["replaced"]], [12, 5]);
    assert_eq!((&report["head"], &report["verdict"]), (&kept["blockHash"], &json!("pass")));
    let archive = client.archive();
    let lost_hash = serde_json::from_value(lost["transactionHash"].clone()).unwrap();
    assert_eq!(archive.blocks_near_hash(lost_hash).count(), 0);
    assert_eq!(archive.blocks_near_contract(lost_counter.parse().unwrap(), 0).count(), 0);
    assert_eq!(client.json(&["replay", "--address", &counter])["matched"], 4);
    let kept_hash = kept["transactionHash"].as_str().unwrap();
    assert_eq!(client.json(&["replay", "--tx", kept_hash])["matched"], 1);
    assert_eq!(client.json(&["verify"])["fault_count"], 0);
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn following_starts_at_the_tip_and_resumes_on_a_shorter_branch() {
    let client = Scratch::new();
    let anvil = client.anvil(&[]);
    let (_, tip) = count(&anvil, 1);
    let follower = Follower::start(&client, &anvil.url, &[]);
    wait_for_block(&client, &tip);
    let snapshot = anvil.call("evm_snapshot", json!([]));
    wait_for_block(&client, &count(&anvil, 3).1);
    follower.stop(0);
    assert_eq!(client.archive().ranges().unwrap().to_string(), "2-6");

    anvil.call("evm_revert", json!([snapshot]));
    let shorter = send(&anvil, json!({ "to": Address::repeat_byte(7) }));
    client.refuses(&record(&anvil.url, &["--blocks", "2-"]), &["conflicts with"]);
    let follower = Follower::start(&client, &anvil.url, &[]);
    wait_for_block(&client, &shorter);
    wait_for_block(&client, &send(&anvil, json!({ "to": Address::repeat_byte(8) })));
    assert_eq!(follower.stop(0)["replaced"], 4);
    assert_eq!(client.archive().ranges().unwrap().to_string(), "2-4");
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn following_a_closed_range_passes_only_once_it_is_whole() {
    let client = Scratch::new();
    let anvil = client.anvil(&[]);
    let (_, tip) = count(&anvil, 1);
    let follower = Follower::start(&client, &anvil.url, &["--blocks", "1-3"]);
    wait_for_block(&client, &tip);
    assert!(follower.stop(2)["error"]["message"].as_str().unwrap().contains("interrupted"));

    let polls = AtomicUsize::new(0);
    // The third block appears only once the follower has had to wait for it.
    let proxy = Proxy::start(&anvil.url, move |request| {
        request.rewrite(|call, response| {
            if call["method"] == "eth_blockNumber" && polls.fetch_add(1, SeqCst) < 2 {
                response["result"] = json!("0x2");
            }
        })
    })
    .unwrap();
    count(&anvil, 1);
    client.run(&record(&proxy.url(), &["--blocks", "1-3", "--follow"]), 0);
    assert_eq!(client.archive().ranges().unwrap().to_string(), "1-3");
}

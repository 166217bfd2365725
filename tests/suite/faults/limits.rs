//! Each limit of `docs/limits.md`, just past its edge, with a gigabyte of memory at most.

use super::{CAPPED, MIB, list, zstd};
use crate::support::{
    Scratch,
    lab::{ETHER, Lab, Source},
    nodes::send,
    read_chain,
    tx::{SENDER, Tx, call},
};
use alloy_primitives::Address;
use serde_json::{Value, json};
use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    time::Duration,
};
use substate_model::Fork;
use substate_sample::TOKEN;
use substate_tests::{Proxy, Reply, Service};

impl Scratch {
    #[track_caller]
    fn passes_within_a_gigabyte(&self, args: &[&str]) -> Value {
        let output = self.script(&[], CAPPED, &[args, &["--json"]].concat()).output().unwrap();
        assert!(
            output.status.success(),
            "{args:?}: {:.2000}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

#[test]
fn of_input_files() {
    let scratch = Scratch::with_chain_files(10);
    let bundle = &["record", "input"][..];
    let genesis = &["record", "--genesis", "input", "chain.rlp"][..];
    let values = |count: usize| format!("{{\"x\":[{}0]}}", "0,".repeat(count - 2));
    for (text, args, phrase) in [
        ("{".to_owned() + &" ".repeat(256 * MIB), bundle, "over the limit of 256 MiB"),
        (values(1_000_001), bundle, "limit of 1000000 JSON values"),
        (values(4_000_001), genesis, "limit of 4000000 JSON values"),
        (
            format!("{{\"x\":\"{}\"}}", "a".repeat(24 * MIB + 1)),
            bundle,
            "a string is over the limit of 24 MiB",
        ),
        (
            format!(
                "{{\"prestate\":{{}},\"block\":{{\"x\":{}{}}}}}",
                "[".repeat(128),
                "]".repeat(128)
            ),
            bundle,
            "recursion limit",
        ),
    ] {
        scratch.write("input", zstd(text.as_bytes()));
        scratch.refuses_within_a_gigabyte(args, &[phrase]);
    }

    let header = alloy_rlp::encode(&read_chain(&scratch.path("chain.rlp"))[0].header);
    let crowded = list(&[&header[..], &list(&[0xc0; 200_001]), &[0xc0]].concat());
    for (block, phrase) in
        [(list(&vec![0; 16 * MIB + 1]), "limit of 16 MiB"), (crowded, "over 200,000 transactions")]
    {
        scratch.write("input", block);
        scratch.refuses_within_a_gigabyte(
            &["record", "--genesis", "genesis.json", "input"],
            &[phrase],
        );
    }

    let node = Proxy::start("", |_| Reply::Status(200, " ".repeat(256 * MIB + 1))).unwrap();
    scratch.refuses_within_a_gigabyte(
        &["record", "--blocks", "1", "--rpc", &node.url()],
        &["answer is over the limit"],
    );

    std::fs::File::create(scratch.path("substate_1_0.bin"))
        .unwrap()
        .set_len(256 * MIB as u64 + 1)
        .unwrap();
    let output = scratch
        .script(&[], CAPPED, &["import", "substate_1_0.bin", "--archive", "other"])
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stdout).contains("over 256 MiB")
    );
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn of_reorganisations() {
    let client = Scratch::new();
    let anvil = client.anvil(&["--hardfork", "shanghai"]);
    let snapshot = anvil.call("evm_snapshot", json!([]));
    anvil.call("anvil_mine", json!([257]));
    client.run(&["record", "--rpc", &anvil.url, "--blocks", "1-"], 0);
    let held = client.records();

    anvil.call("evm_revert", json!([snapshot]));
    send(&anvil, json!({ "to": Address::repeat_byte(7) }));
    client.refuses_within_a_gigabyte(
        &["record", "--rpc", &anvil.url, "--follow"],
        &["more than 256 blocks back"],
    );
    assert_eq!(client.records(), held);
}

#[test]
fn of_flags() {
    let scratch = Scratch::with_sample(100);
    let token = TOKEN.to_string();
    scratch.passes_within_a_gigabyte(&["replay", "--sample", "10000000"]);
    let mut far = scratch.records().pop().unwrap();
    (far.env.number, far.transactions) = (100_000, Vec::new());
    scratch.alter(0, |block| *block = far);
    for (args, phrase) in [
        (&["replay", "--sample", "10000001"][..], "to 10000000 transactions"),
        (&["replay", "--repeat", "10001"], "from 1 to 10000"),
        (&["deadcode", "--range-blocks", "1"], "at most 100000 ranges"),
        (&["fuzz", "--top", "10001"], "from 1 to 10,000"),
        (&["model", &token, "--scenarios", "out", "--sequences", "1001"], "from 1 to 1,000"),
    ] {
        scratch.refuses_within_a_gigabyte(args, &[phrase]);
    }

    scratch.refuses(&["fuzz", &token, "--invariant", &"1".repeat(16_385)], &["at most 16,384"]);

    let env = scratch.records()[1].env.clone();
    for (steps, gas, phrase) in [(1001, 1, "1,000 steps"), (1, 30_000_001, "over 30,000,000")] {
        let finding = json!({ "oracle": "assertion", "contracts": [token], "env": env, "gas_limit": gas, "state": {}, "steps": vec![json!({}); steps] });
        scratch.write("finding.json", finding.to_string());
        scratch.refuses_within_a_gigabyte(&["fuzz", "--reproduce", "finding.json"], &[phrase]);
    }
}

#[test]
fn of_one_transactions_analysis() {
    let contract = Address::repeat_byte(0xc0);
    // A loop of three instructions, and twelve gas, that ends when the gas does.
    let turns = |count: u64| Tx { gas: 21_000 + 12 * count, ..call(contract) };
    let mut lab = Lab::at(Fork::Cancun);
    lab.genesis["gasLimit"] = json!(format!("{:#x}", 200_000_000));
    lab.fund(SENDER.address(), 10 * ETHER).code(contract, "5b600056").block([
        turns(16_666),
        turns(16_667),
        turns(11_000_001),
        // Each turn is over 200 bytes of struct logs.
        turns(1_400_000),
    ]);
    lab.record(Source::File);
    let scratch = &lab.scratch;
    scratch.passes_within_a_gigabyte(&["deadcode", "--tx", "1:0", "--graph", "graph.dot"]);
    scratch.refuses_within_a_gigabyte(
        &["deadcode", "--tx", "1:1", "--graph", "graph.dot"],
        &["50,000"],
    );
    assert_eq!(scratch.passes_within_a_gigabyte(&["deadcode", "--tx", "1:2"])["too_large"], 1);
    scratch
        .refuses_within_a_gigabyte(&["trace", "1:3", "--tracer", "struct-logs"], &["over 256 MiB"]);
}

#[test]
fn of_scenarios() {
    let scratch = Scratch::with_shop();
    let shop = "contracts: {shop: {artifact: Shop.json, args: [0]}}\n";
    let title = |length: usize| {
        format!("{shop}steps: [set: {{'shop.products[0].title': {}}}]", "x".repeat(length))
    };
    let waits = |count: usize| format!("steps: [{}]", "wait: 1,".repeat(count));
    for text in [waits(10_000), title(MIB)] {
        scratch.write("test.yaml", text);
        scratch.passes_within_a_gigabyte(&["scenario", "test.yaml"]);
    }
    let echoes = format!(
        "{}\n{}",
        title(MIB / 4).replace("steps: [", "").trim_end_matches(']'),
        format_args!("steps: [{}]", "call: shop.products(0),".repeat(256))
    );
    for (text, phrase) in [
        (" ".repeat(16 * MIB + 1), "at most 16 MiB"),
        (waits(10_001), "at most 10,000 steps"),
        (format!("name: {}{}", "[".repeat(64), "]".repeat(64)), "depth"),
        (format!("name: [{}]", "0,".repeat(1_000_000)), "limit"),
        (format!("{shop}steps: [{{call: shop, gas: 100000001}}]"), "at most 100,000,000 gas"),
        (title(MIB + 1), "at most 1 MiB"),
        (
            format!("{shop}steps: [set: {{shop.orders.length: 25001}}, set: {{shop.orders: []}}]"),
            "over 100,000 values",
        ),
        ("browser: {timeout: 301}\nsteps: [open: index.html]".into(), "at most 300 seconds"),
        (echoes, "outgrown 64 MiB"),
    ] {
        scratch.write("test.yaml", text);
        scratch.refuses_within_a_gigabyte(&["scenario", "test.yaml"], &[phrase]);
    }
}

#[test]
fn of_requests() {
    let scratch = Scratch::with_sample(100);
    let server =
        Service::start(&mut scratch.script(&[], CAPPED, &["serve"]), &scratch.path("")).unwrap();
    let post = |path: &str, body: String| {
        server.send(&format!("POST {path}"), &[("Content-Type", "application/json")], &body)
    };
    let padded = |length: usize| format!("{{\"type\":\"verify\"}}{}", " ".repeat(length - 17));
    assert_eq!(
        [16_000_000, 16_000_001].map(|length| post("/v1/jobs", padded(length)).status().as_u16()),
        [202, 413]
    );
    assert_eq!(
        [10_000, 10_001].map(|limit| server.ask(&format!("GET /v1/jobs?limit={limit}"), None).0),
        [200, 400]
    );

    let batch = |count| {
        json!(vec![json!({ "jsonrpc": "2.0", "id": 1, "method": "eth_chainId" }); count])
            .to_string()
    };
    assert_eq!(
        [1000, 1001].map(|count| post("/rpc", batch(count)).body().contains("from 1 to 1000")),
        [false, true]
    );
    let job = |count| {
        json!({ "type": "scenario", "scenario": vec!["steps: [wait: 1]"; count] }).to_string()
    };
    assert_eq!(
        [1000, 1001].map(|count| post("/v1/jobs", job(count)).status().as_u16()),
        [202, 400]
    );
    assert_eq!(server.finished(2)["result"]["passed"], 1000);

    for (item, limit) in [("[]", 200_000), ("0", 1_000_001)] {
        let status = |count| post("/rpc", format!("[{}]", vec![item; count].join(","))).status();
        assert_eq!([status(limit - 1), status(limit + 1)], [200, 413]);
    }
    let schedule = json!({ "type": "fork", "schedule": "#".repeat(1_000_001) });
    assert!(post("/v1/jobs", schedule.to_string()).body().contains("1 MB"));
}

#[test]
fn of_clients() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("");
    let connect = |request: &str| {
        let mut stream = TcpStream::connect(server.0.url.trim_start_matches("http://")).unwrap();
        // The server may close it before it has read everything.
        let _ = stream.write_all(request.as_bytes());
        stream
    };
    let answer = |mut stream: TcpStream| {
        let mut text = Vec::new();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let ending = stream.read_to_end(&mut text).map_err(|error| error.kind());
        assert_ne!(ending, Err(ErrorKind::WouldBlock), "the connection stays open");
        String::from_utf8(text).unwrap()
    };
    let head = "POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";
    let silent = connect("");
    let half_sent = connect(&format!("{head}Content-Length: 100\r\n\r\n{{"));
    let long_head = connect(&format!("{head}X: {}\r\n\r\n", "x".repeat(128 << 10)));
    assert!(answer(long_head).starts_with("HTTP/1.1 431"));
    assert!(answer(half_sent).contains("the rest of the body did not come"));
    answer(silent);
}

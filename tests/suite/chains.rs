//! Imports from genesis.

use crate::support::{IMPORT, Scratch, export, read_chain, shared};
use alloy_primitives::{B256, U256};
use serde_json::{Value, json};
use std::{fs, io::Write};
use substate_model::{Account, Fork};
use substate_recorder::{Block, Network, read_genesis};

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn every_chain_reaches_its_published_head() {
    for (genesis, files, transactions, head) in [
        (
            "besu-frontier/testGenesis.json",
            "besu-frontier",
            32,
            "71d59849ddd98543bdfbe8548f5eed559b07b8aaf196369f39134500eab68e53",
        ),
        (
            "besu-tracing/genesis.json",
            "besu-tracing",
            56,
            "767faa256232c7b42ca3c9ccb7d0edb763c6c648198e7628b713a778fe213732",
        ),
        (
            "hive-forks/genesis.json",
            "hive-forks",
            402,
            "36a166f0dcd160fc5e5c61c9a7c2d7f236d9175bf27f43aaa2150e291f092ef7",
        ),
        (
            "hive-prague/genesis.json",
            "hive-prague",
            603,
            "44e3809c9a3cda717f00aea3a9da336d149612c8d5657fbc0028176ef8d94d2a",
        ),
        (
            "hive-rpc/genesis.json",
            "hive-rpc",
            249,
            "d226371d0b1551adb03fb52b71f08e3e11247fe9b1af994768af8cdaa8e7dcd7",
        ),
        (
            "hive-sync/genesis.json",
            "hive-sync",
            546,
            "d4a8090b9de16baae99540d32b02b4d970428fb1d07b4ea200bc6bb7894034a0",
        ),
        (
            "mainnet/genesis.json",
            "mainnet/1000.blocks",
            0,
            "c31b362e591aa07faa977dbc492ae43cd47eef291920435153bbbf3acaf2fc2f",
        ),
        (
            "mainnet/genesis.json",
            "mainnet",
            0,
            "05c64fc4842734317f8f1dfe29a7e16f676575ad82a7dae37cef1379cf8500b5",
        ),
        (
            "sepolia/genesis.json",
            "sepolia/sepolia-00000-643a00f7.era1",
            0,
            "8e3e7dc9ef199c05683417b4aa572f0b7a8bcfafca7edb6045baabc01aa4fb0c",
        ),
    ] {
        let scratch = Scratch::new();
        let [genesis, files] = [genesis, files].map(|path| shared(&format!("chains/{path}")));
        let report = scratch.json(&["record", "--genesis", &genesis, &files]);
        assert_eq!(
            (&report["head"], &report["transactions"]),
            (&json!(format!("0x{head}")), &transactions.into())
        );
        assert_eq!(scratch.json(&["verify"])["fault_count"], 0);
        if transactions > 0 {
            assert_eq!(scratch.json(&["replay"])["matched"], transactions);
        }
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn each_recorded_read_follows_from_the_recorded_writes_before_it() {
    let scratch = Scratch::new();
    let genesis = shared("chains/hive-prague/genesis.json");
    scratch.json(&["record", "--genesis", &genesis, &shared("chains/hive-prague")]);
    let mut state = std::collections::BTreeMap::<_, Option<Account>>::new();
    for block in scratch.records() {
        for (input, writes) in block.transitions() {
            for read in &input.accounts {
                assert_eq!(*state.entry(read.address).or_insert(read.account), read.account);
            }
            state.extend(writes.iter().map(|write| (write.address, write.account)));
        }
    }
    let dump: Value =
        serde_json::from_slice(&fs::read(shared("chains/hive-prague/headstate.json")).unwrap())
            .unwrap();
    let existing: Vec<_> =
        state.into_iter().filter_map(|(address, account)| Some((address, account?))).collect();
    assert!(existing.len() > 100);
    for (address, account) in existing {
        assert_eq!(
            dump["accounts"][address.to_string()]["balance"],
            account.balance.to_string(),
            "{address}"
        );
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_public_genesis_gets_the_whole_built_in_schedule() {
    for (network, osaka, bpo2, amsterdam) in [
        (Network::Mainnet, 1_764_798_551, 1_767_747_671, 1_800_974_423),
        (Network::Sepolia, 1_760_427_360, 1_761_607_008, 1_791_294_816),
        (Network::Hoodi, 1_761_677_592, 1_762_955_544, 1_797_361_944),
    ] {
        let chain =
            read_genesis(shared(&format!("chains/{network}/genesis.json")).as_ref()).unwrap().chain;
        assert_eq!(chain, network.chain());
        assert_eq!(
            [osaka - 1, osaka, amsterdam - 1, amsterdam].map(|time| chain.rules.fork_at(
                1 << 30,
                time,
                true
            )),
            [Fork::Prague, Fork::Osaka, Fork::Osaka, Fork::Amsterdam]
        );
        let most_blobs = |time| chain.rules.blob_params(Fork::Osaka, time).unwrap().max_blob_count;
        assert_eq!([osaka, bpo2 - 1, bpo2, amsterdam].map(most_blobs), [9, 15, 21, 21]);
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_gap_between_era1_files_ends_the_import_there() {
    let scratch = Scratch::new();
    let args =
        ["record", "--genesis", &shared("chains/sepolia/genesis.json"), &shared("chains/sepolia")];
    scratch.refuses(&args, &["sepolia-00021", "go on at block 172032, but block 8192 comes next"]);
    assert_eq!(scratch.json(&["info"])["ranges"], json!([{ "first": 0, "last": 8191 }]));
}

#[test]
fn an_import_resumes_from_any_pieces_in_any_packing() {
    let whole = Scratch::with_sample(1500);
    let pieces = Scratch::with_chain_files(1500);
    let blocks = read_chain(&pieces.path("chain.rlp"));
    pieces.write("first.rlp", export(&blocks[..7]));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&export(&blocks[5..15])).unwrap();
    pieces.write("z.gz", gzip.finish().unwrap());
    pieces.write("a.rlp", export(&blocks[15..]));

    let record = |files: &[&str]| pieces.json(&[&IMPORT[..3], files].concat());
    assert_eq!(record(&["first.rlp"])["blocks"], 7);
    pieces.refuses(&[&IMPORT[..3], &["a.rlp"]].concat(), &["block 8 comes next"]);
    let rest = record(&["a.rlp", "z.gz"]);
    assert_eq!([&rest["blocks"], &rest["skipped"]], [blocks.len() - 7, 2]);
    assert_eq!(record(&["chain.rlp"])["blocks"], 0);
    assert_eq!(pieces.records(), whole.records());
}

#[test]
fn a_faulty_block_stores_nothing_and_the_right_one_follows() {
    let scratch = Scratch::with_chain_files(600);
    let blocks = read_chain(&scratch.path("chain.rlp"));
    let real = &blocks[11].header;
    let zero = B256::ZERO;
    let wrong = |field, real: &dyn std::fmt::Display| {
        format!("{field} is given as {zero}, but comes to {real}")
    };

    type Change = fn(&mut Block);
    let cases: [(Change, String); 7] = [
        (|b| b.header.state_root = B256::ZERO, wrong("stateRoot", &real.state_root)),
        (|b| b.header.receipts_root = B256::ZERO, wrong("receiptsRoot", &real.receipts_root)),
        (|b| b.header.parent_hash = B256::ZERO, wrong("parentHash", &real.parent_hash)),
        (
            |b| b.header.base_fee_per_gas = Some(1),
            format!("given as 1, but comes to {}", real.base_fee_per_gas.unwrap()),
        ),
        (|b| b.header.timestamp = 0, "the header has withdrawalsRoot".into()),
        (|b| b.header.gas_limit *= 2, "too far from the parent's".into()),
        (|b| b.header.difficulty = U256::ONE, "is at london here".into()),
    ];
    for (change, expected) in cases {
        let mut altered = blocks.clone();
        change(&mut altered[11]);
        scratch.write("altered.rlp", export(&altered));
        scratch.refuses(
            &[&IMPORT[..3], &["altered.rlp"]].concat(),
            &["altered.rlp: block 12: ", &expected],
        );
        assert_eq!(scratch.archive().ranges().unwrap().last(), Some(11));
    }
    assert_eq!(scratch.json(IMPORT)["head"], json!(blocks.last().unwrap().hash_slow()));

    let mut rival = blocks;
    rival[3].header.extra_data = [1].into();
    scratch.write("rival.rlp", export(&rival));
    scratch.refuses(
        &[&IMPORT[..3], &["rival.rlp"]].concat(),
        &["block 4: the archive's block 4 has hash"],
    );
}

#[test]
fn a_pinned_head_stops_the_import_and_keeps_a_forged_chain_out() {
    let scratch = Scratch::with_chain_files(300);
    let blocks = read_chain(&scratch.path("chain.rlp"));
    let head = blocks[9].hash_slow().to_string();
    let mut forged = blocks;
    forged[0].header.extra_data = [1].into();
    scratch.write("forged.rlp", export(&forged));

    scratch.refuses(
        &[&IMPORT[..3], &["forged.rlp", "--head", &head]].concat(),
        &["do not lead to block"],
    );
    assert_eq!(scratch.json(&["info"])["blocks"], 0);
    let report = scratch.json(&[IMPORT, &["--head", &head]].concat());
    assert_eq!((&report["head"], &report["blocks"]), (&json!(head), &10.into()));
}

#[test]
fn a_genesis_file_is_read_as_geth_reads_it() {
    let scratch = Scratch::with_sample(200);
    let text = fs::read_to_string(scratch.path("genesis.json")).unwrap();
    let real: Value = serde_json::from_str(&text).unwrap();
    let saved_by_hand = format!("\u{feff}\r\n{real:#}\r\n")
        .replace("gasLimit", "gaslimit")
        .replace("\"alloc", "\"Alloc");
    scratch.write("genesis.json", saved_by_hand);
    assert_eq!(scratch.json(IMPORT)["blocks"], 0);

    type Change = fn(&mut Value);
    let cases: [(Change, &str); 5] = [
        (|g| g["config"]["berlinBlock"] = json!("soon"), "genesis.json: config"),
        (
            |g| g["config"]["berlinBlock"] = json!(1),
            "genesis.json: config: Berlin at 1 comes before",
        ),
        (|g| drop(g.as_object_mut().unwrap().remove("config")), "it has no `config`"),
        (|g| g["config"]["chainId"] = json!(5), "these blocks are of chain 5"),
        (
            |g| g["config"]["amsterdamTime"] = json!(u32::MAX),
            "recorded under amsterdam, and the rules given would make it osaka",
        ),
    ];
    for (change, expected) in cases {
        let mut altered = real.clone();
        change(&mut altered);
        scratch.write("genesis.json", altered.to_string());
        scratch.refuses(IMPORT, &[expected]);
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn an_ere_file_is_its_chain_unless_it_is_cut() {
    let scratch = Scratch::with_shared_chain("chains/hive-rpc");
    let ere = fs::read(shared("chains/hive-rpc/unknown-00000-d226371d-noproofs.ere")).unwrap();
    let import = ["record", "--genesis", "genesis.json", "history"];
    for length in
        [ere.len(), 8 + 8 + usize::from(u16::from_le_bytes([ere[10], ere[11]])), ere.len() - 1]
    {
        let client = scratch.with_same_genesis();
        fs::create_dir(client.path("history")).unwrap();
        client.write("history/0.ere", &ere[..length]);
        if length < ere.len() {
            client.refuses(&import, &["0.ere", "cut short"]);
        } else {
            client.json(&import);
            assert_eq!(client.records(), scratch.records());
        }
    }
}

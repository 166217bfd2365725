use crate::support::{IMPORT, Scratch, contents, export, read_chain};
use rocksdb::{DB, Options};
use serde_json::json;
use std::fs;
use substate_model::BlockRange;

#[test]
fn show_and_info_agree_with_the_chain_file() {
    let scratch = Scratch::with_sample(500);
    let blocks = read_chain(&scratch.path("chain.rlp"));
    let block = &blocks[blocks.len() - 2];
    let head = &blocks[blocks.len() - 1];
    let tx = &block.body.transactions[1];

    let shown = scratch.json(&["show", &tx.hash().to_string()]);
    assert_eq!(shown, scratch.json(&["show", &format!("{}:1", block.number)]));
    assert_eq!((&shown["block"], &shown["index"]), (&block.number.into(), &1.into()));
    assert_eq!(shown["block_hash"], json!(block.hash_slow()));
    assert_eq!(shown["message"]["data"], json!(alloy_consensus::Transaction::input(tx)));
    let text = scratch.text(&["show", &tx.hash().to_string()], 0);
    let sender = shown["message"]["from"].as_str().unwrap();
    let nonce = alloy_consensus::Transaction::nonce(tx);
    assert!(
        text.contains(&format!("Account {sender}\n  nonce    {nonce} -> {}", nonce + 1)),
        "{text}"
    );

    let info = scratch.json(&["info"]);
    assert_eq!(info["ranges"], json!([{ "first": 0, "last": head.number }]));
    // From Amsterdam on, a header counts other gas than its receipts do.
    let osaka =
        info["forks"].as_array().unwrap().iter().find(|fork| fork["fork"] == "osaka").unwrap();
    let numbers = osaka["first_block"].as_u64()..=osaka["last_block"].as_u64();
    let in_osaka = blocks.iter().filter(|block| numbers.contains(&Some(block.number)));
    assert_eq!(osaka["gas"], in_osaka.map(|block| block.gas_used).sum::<u64>());
    assert_eq!(
        (&info["transactions"], &info["verification"]["state_root"]),
        (&500.into(), &info["blocks"])
    );
    let size = |part: &str| info["bytes"][part].as_u64().unwrap();
    let on_disk: usize = contents(&scratch.path("substate-data/db")).values().map(Vec::len).sum();
    assert_eq!(size("total"), on_disk as u64);
    assert!(
        ["substates", "code", "indexes"]
            .iter()
            .all(|part| (1..size("total")).contains(&size(part)))
    );
}

#[test]
fn folders_that_cannot_be_used_are_left_as_they_were() {
    let scratch = Scratch::with_sample(100);
    fs::create_dir(scratch.path("photos")).unwrap();
    scratch.write("photos/cat.jpg", "meow");
    fs::create_dir(scratch.path("future")).unwrap();
    scratch.write("future/FORMAT", "substate archive 99\n");
    let _lock = scratch.writer();
    let before = contents(&scratch.path(""));

    for (folder, phrase) in [
        ("photos", "photos is not a substate archive"),
        ("chain.rlp", "chain.rlp is not a substate archive"),
        ("future", "future has archive format 99, and this program reads formats 1 to 2"),
    ] {
        for command in [IMPORT, &["replay"], &["info"], &["verify"]] {
            scratch.refuses(&[command, &["--archive", folder]].concat(), &[phrase]);
        }
    }
    scratch.refuses(&["replay", "--archive", "nowhere"], &["there is no archive at nowhere"]);
    scratch.refuses(IMPORT, &["substate-data is locked"]);
    assert_eq!(scratch.json(&["replay"])["matched"], 100);
    assert_eq!(contents(&scratch.path("")), before);
}

#[test]
fn a_reader_sees_whole_blocks_while_a_writer_adds_them() {
    let scratch = Scratch::with_chain_files(12_000);
    let blocks = read_chain(&scratch.path("chain.rlp"));
    scratch.write("start.rlp", export(&blocks[..3]));
    scratch.json(&["record", "--genesis", "genesis.json", "start.rlp"]);
    let early = scratch.archive();

    let mut writer = scratch.command(IMPORT).stdout(std::process::Stdio::null()).spawn().unwrap();
    let whole: Vec<_> = (blocks.iter())
        .scan(0, |sum, block| {
            Some(*sum + block.body.transactions.len() as u64).inspect(|next| *sum = *next)
        })
        .collect();
    while writer.try_wait().unwrap().is_none() {
        assert!(whole.contains(&scratch.json(&["replay"])["matched"].as_u64().unwrap()));
    }
    assert!(writer.wait().unwrap().success());

    assert_eq!(early.ranges().unwrap(), BlockRange { first: 0, last: blocks[2].number }.into());
    early.catch_up().unwrap();
    assert_eq!(early.ranges().unwrap().last(), Some(blocks.last().unwrap().number));
}

/// Changes a table behind the archive's back, so that RocksDB's own checksums stay valid.
fn tamper(scratch: &Scratch, table: &str, change: impl FnOnce(&mut Vec<(Vec<u8>, Vec<u8>)>)) {
    let path = scratch.path("substate-data/db");
    let mut options = Options::default();
    options.set_compression_type(rocksdb::DBCompressionType::None);
    let tables =
        DB::list_cf(&options, &path).unwrap().into_iter().map(|name| (name, options.clone()));
    let db = DB::open_cf_with_opts(&options, &path, tables).unwrap();
    let family = db.cf_handle(table).unwrap();
    let rows = db.iterator_cf(family, rocksdb::IteratorMode::Start).map(Result::unwrap);
    let mut rows: Vec<_> = rows.map(|(key, value)| (key.into_vec(), value.into_vec())).collect();
    rows.iter().for_each(|(key, _)| db.delete_cf(family, key).unwrap());
    change(&mut rows);
    rows.iter().for_each(|(key, value)| db.put_cf(family, key, value).unwrap());
}

#[test]
fn damage_is_an_error_that_names_the_block() {
    type Rows = Vec<(Vec<u8>, Vec<u8>)>;
    type Case = (&'static str, fn(&mut Rows), Option<&'static str>, &'static str);
    let cases: [Case; 9] = [
        ("blocks", |rows| rows[5].1[40] ^= 1, Some("block 5 is corrupt"), "block 5 is corrupt"),
        ("blocks", |rows| rows[5].1.truncate(2), Some("block 5 is corrupt"), "block 5 is corrupt"),
        (
            "blocks",
            |rows| rows[5].1 = rows[6].1.clone(),
            Some("block 5 is corrupt"),
            "block 5 is corrupt",
        ),
        ("blocks", |rows| drop(rows.remove(5)), Some("block 5 is missing"), "block 5 is missing"),
        (
            "summaries",
            |rows| drop(rows.remove(5)),
            Some("block 5 is missing"),
            "block 5 has no summary",
        ),
        (
            "code",
            |rows| rows.iter_mut().for_each(|row| row.1[9] ^= 1),
            Some("of block 1: code 0x"),
            "block 1 needs code",
        ),
        ("transactions", |rows| drop(rows.pop()), None, "lacks an entry in the transactions index"),
        ("contracts", |rows| rows.push((vec![1; 16], vec![])), None, "which is not held"),
        ("state", |rows| rows[0].1[0] ^= 1, None, "a row of the state table is corrupt"),
    ];
    for (table, change, replay_error, fault) in cases {
        let scratch = Scratch::with_sample(200);
        assert_eq!(scratch.json(&["verify"])["fault_count"], 0);
        tamper(&scratch, table, change);
        let found = scratch.text(&["verify"], 1);
        assert!(found.contains(fault), "{fault}: {found}");
        if let Some(error) = replay_error {
            scratch.refuses(&["replay"], &[error]);
        }
    }
}

#[test]
fn a_flipped_bit_in_any_file_never_gives_a_wrong_record() {
    let scratch = Scratch::with_sample(200);
    let expected = scratch.records();
    let mut named_blocks = 0;
    for (path, intact) in contents(&scratch.path("substate-data")) {
        for position in (0..intact.len()).step_by(intact.len() / 5 + 1) {
            let mut damaged = intact.clone();
            damaged[position] ^= 0x10;
            fs::write(&path, damaged).unwrap();
            if let Ok(archive) = substate_archive::Archive::open(&scratch.path("substate-data")) {
                for block in &expected {
                    match archive.block(block.env.number) {
                        Ok(read) => assert_eq!(read, *block),
                        Err(error) => {
                            assert!(
                                error.to_string().contains(&format!("block {}", block.env.number))
                            );
                            named_blocks += 1;
                        }
                    }
                }
            }
            fs::write(&path, &intact).unwrap();
        }
    }
    assert!(named_blocks > 0);
}

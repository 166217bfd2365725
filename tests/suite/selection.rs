use crate::support::{Scratch, json_lines, nodes::tool};
use serde_json::json;
use std::{fs, process::Command};
use substate_model::{Substate, TxKind};
use substate_sample::{CHECKOUT, POOL, WALLET};

#[test]
fn selections_take_exactly_the_transactions_that_meet_them() {
    let scratch = Scratch::with_sample(2000);
    let blocks = scratch.records();
    let count = |admits: &dyn Fn(u64, &Substate) -> bool| {
        let each = blocks.iter().map(|block| {
            block.transactions.iter().filter(|tx| admits(block.env.number, tx)).count()
        });
        each.sum::<usize>()
    };
    let first = &blocks[5].transactions[0];
    let wallet = WALLET.to_string();
    let both = format!("{WALLET},{POOL}");
    let named = format!("{},5:0,6:1", first.hash);

    let cases: [(&[&str], usize); 9] = [
        (&[], 2000),
        (&["--blocks", "3-5,9"], count(&|n, _| matches!(n, 3..=5 | 9))),
        (&["--blocks", "17-"], count(&|n, _| n >= 17)),
        (&["--kind", "create"], count(&|_, tx| tx.message.to.is_none())),
        (&["--kind", "CALL,transfer"], count(&|_, tx| tx.kind() != TxKind::Create)),
        (&["--address", &wallet], count(&|_, tx| tx.input.get(WALLET).is_some())),
        (
            &["--address", &both, "--blocks", "2-20"],
            count(&|n, tx| {
                (2..=20).contains(&n) && [WALLET, POOL].iter().any(|at| tx.input.get(*at).is_some())
            }),
        ),
        (&["--tx", &named], 2),
        (&["--sample", "25", "--kind", "call"], 25),
    ];
    for (flags, expected) in cases {
        assert_eq!(scratch.json(&[&["replay"], flags].concat())["matched"], expected, "{flags:?}");
    }
    let internal =
        count(&|_, tx| tx.message.to == Some(CHECKOUT) && tx.input.get(WALLET).is_some());
    assert!(internal > 0, "the wallet should also be reached by internal calls");
}

#[test]
fn results_do_not_depend_on_the_workers() {
    let scratch = Scratch::with_sample(3000);
    for number in [2, 18, 22] {
        scratch.alter(number, |block| {
            block.transactions.iter_mut().for_each(|tx| tx.output.gas_used += 1);
        });
    }
    let run = |workers, seed| {
        let mut report = scratch
            .report(&["replay", "--workers", workers, "--sample", "2000", "--seed", seed], 1);
        (report["seconds"], report["passes"]) = Default::default();
        report
    };
    assert_eq!(run("1", "1"), run("8", "1"));
    assert_ne!(run("1", "1"), run("1", "2"));
}

#[test]
fn a_check_does_not_pass_on_work_not_done() {
    let scratch = Scratch::with_sample(300);
    let last = scratch.records().len() - 1;
    scratch.refuses(
        &["replay", "--blocks", "1-1000"],
        &[&format!("lacks blocks {}-1000", last + 1), "--allow-gaps"],
    );
    scratch.refuses(&["replay", "--blocks", "0"], &["holds no transaction"]);
    scratch.refuses(&["replay", "--blocks", "1M-"], &["holds no transaction"]);
    scratch.refuses(&["replay", "--tx", "1:0,1:999"], &["1:999 is not in the archive"]);
    scratch.refuses(&["replay", "--tx", &format!("0x{:064}", 1)], &["is not in the archive"]);
    scratch.refuses(&["replay", "--repeat", "0"], &["repeat must be"]);

    let report = scratch.json(&["replay", "--blocks", "1-1000", "--allow-gaps", "--repeat", "3"]);
    assert_eq!(report["missing_ranges"], json!([{ "first": last + 1, "last": 1000 }]));
    assert_eq!(
        (&report["transactions"], report["passes"].as_array().unwrap().len()),
        (&300.into(), 3)
    );
}

#[test]
fn a_list_is_read_as_a_spreadsheet_saves_it() {
    let scratch = Scratch::with_sample(300);
    let hash = scratch.records()[2].transactions[0].hash;
    let text = format!("\u{feff}Transaction\r\n{hash}\r\n\r\n3\t1\r\n");
    scratch.write("list.txt", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(scratch.json(&["replay", "--tx-list", "list.txt"])["matched"], 2);

    scratch.write("list.txt", "3:1\n0x12\n");
    scratch.refuses(&["replay", "--tx-list", "list.txt"], &["list.txt: line 2: `0x12` is neither"]);
}

#[test]
fn a_tables_header_picks_the_transactions() {
    let scratch = Scratch::with_sample(300);
    let records = scratch.records();
    let hash = records[10].transactions[1].hash;
    let (_, expected) = scratch.rows(&["profile", "--tx", "10:1"]);
    for table in [
        "transaction_index,block_number\n1,10\n".into(),
        "note,time,block,index\n\"#4, again\",2:11,10,1\n".into(),
        // A transaction has a row for each of its transfers.
        format!(
            "note,block_hash,hash\n#4,{0},{hash}\n#5,{0},{hash}\n",
            records[2].transactions[0].hash
        ),
    ] {
        scratch.write("table.csv", &table);
        assert_eq!(scratch.rows(&["profile", "--tx-list", "table.csv"]).1, expected, "{table}");
    }
    scratch.write("table.csv", "10,1,2:11\n");
    scratch.refuses(
        &["replay", "--tx-list", "table.csv"],
        &["table.csv: line 1 can mean 2:11 or 10:1"],
    );

    scratch.json(&["profile", "--tx", "10:1", "--rows", "own.csv"]);
    assert_eq!(scratch.rows(&["profile", "--tx-list", "own.csv"]).1, expected);
}

/// Has DuckDB write the result of a query to `table.parquet`.
fn write_parquet(scratch: &Scratch, query: &str, compression: &str) {
    let copy = format!("copy ({query}) to 'table.parquet' (compression {compression})");
    let mut duckdb = Command::new(tool("duckdb"));
    let output = duckdb.args(["-c", &copy]).current_dir(scratch.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn a_table_is_read_from_parquet() {
    let scratch = Scratch::with_sample(300);
    let records = scratch.records();
    let hash = records[10].transactions[1].hash;
    let other = records[2].transactions[0].hash;
    let (_, expected) = scratch.rows(&["profile", "--tx", "10:1"]);
    let selected = || scratch.rows(&["profile", "--tx-list", "table.parquet"]).1;

    // cryo's traces, with a block's reward, in each compression that it can write.
    let traces = format!(
        "from (values ('call', '0_1', unhex('{hash:x}'), 10::uinteger, unhex('{other:x}')), \
                      ('reward', '', null, 10::uinteger, unhex('{other:x}'))) \
         as traces(action_type, trace_address, transaction_hash, block_number, block_hash)"
    );
    for compression in ["lz4_raw", "uncompressed", "snappy", "gzip", "brotli", "zstd"] {
        write_parquet(&scratch, &traces, compression);
        assert_eq!(selected(), expected, "{compression}");
    }
    for query in [
        format!("select '{other}' as block_hash, '{hash}' as transaction_hash"),
        "select 1::ubigint as transaction_index, 10::uinteger as block_number".into(),
        "select [1, 2] as topics, {'gas': 1} as action, interval 1 day as age, \
         'infinity'::timestamp as time, 10::decimal(38, 9) as block, 1::decimal(9, 0) as tx_index"
            .into(),
    ] {
        write_parquet(&scratch, &query, "snappy");
        assert_eq!(selected(), expected, "{query}");
    }
    scratch.json(&["profile", "--tx", "10:1", "--rows", "table.parquet"]);
    assert_eq!(selected(), expected);
}

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn parquet_that_names_no_transactions_is_refused() {
    let scratch = Scratch::with_sample(300);
    let replay = ["replay", "--tx-list", "table.parquet"];
    for (query, expected) in [
        ("select 10 as nonce, 1 as gas", "line 1: the header does not say"),
        ("select unhex('12') as tx_hash", "line 1: `tx_hash` is \"0x12\""),
        ("select 10.5 as block, 1 as tx_index", "line 1: `block` is \"10.5\""),
        ("select '' as tx_hash limit 0", "it names no transaction"),
    ] {
        write_parquet(&scratch, query, "lz4_raw");
        scratch.refuses(&replay, &["table.parquet: ", expected]);
    }
    let whole = fs::read(scratch.path("table.parquet")).unwrap();
    scratch.write("table.parquet", &whole[..whole.len() / 2]);
    scratch.refuses(&replay, &["table.parquet: ", "Invalid Parquet file"]);
}

#[test]
fn a_gap_in_a_closed_range_is_refused_or_listed() {
    let scratch = Scratch::with_sample(300);
    scratch.json(&["delete", "--blocks", "7-8"]);
    let pool = POOL.to_string();
    let gap = json!([{ "first": 7, "last": 8 }]);
    let range = ["--blocks", "1-12"];
    for command in [&["model", &pool][..], &["export", "--format", "parquet", "tables"]] {
        scratch.refuses(&[command, &range].concat(), &["lacks blocks 7-8"]);
        let report = scratch.json(&[command, &range, &["--allow-gaps"]].concat());
        assert_eq!(report["missing_ranges"], gap, "{command:?}");
    }
    let copy = [&["copy", "copied"][..], &range].concat();
    assert_eq!(scratch.json(&copy)["missing_ranges"], gap);
    assert!(scratch.text(&copy, 0).contains("Not in the archive: blocks 7-8"));
}

#[test]
fn a_line_of_a_list_means_the_same_by_command_and_by_http() {
    let scratch = Scratch::with_sample(300);
    let server = scratch.serve("");
    for line in ["10_1", "10:1", "10,1", "10\t1"] {
        scratch.write("list.txt", line);
        let (_, rows) = scratch.rows(&["profile", "--tx-list", "list.txt"]);
        assert_eq!(json!([rows.len(), rows[0]["block"], rows[0]["index"]]), json!([1, 10, 1]));
        let id = server.submit(&json!({ "type": "profile", "tx_list": [line] }));
        server.finished(id);
        assert_eq!(json_lines(&server.text(&format!("/v1/jobs/{id}/rows.jsonl"))), rows, "{line}");
    }
}

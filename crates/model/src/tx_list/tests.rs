use super::*;

/// Mainnet's first transaction, 46147:0.
const HASH: &str = "0x5c504ed432cb51138bcf09aa5e8a410dd4a1e204ef84bfed1be16dfba1b22060";
const BLOCK_HASH: &str = "0x4e3a3754410177e6937ef1f84bba68ea139e8d1a2258c5f85db9f1cd715a1bdd";

/// In these texts, `$H` stands for the transaction's hash, and `$B` for its block's.
fn read(text: &str) -> Result<String, String> {
    let list = parse_tx_list(&text.replace("$H", HASH).replace("$B", BLOCK_HASH));
    let list = list.map_err(|error| describe(&error).replace(HASH, "$H"))?;
    Ok(Vec::from_iter(list.iter().map(ToString::to_string)).join(" ").replace(HASH, "$H"))
}

#[track_caller]
fn gives(expected: &str, texts: &[&str]) {
    for text in texts {
        assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
    }
}

#[track_caller]
fn refuses(text: &str, expected: &str) {
    let found = read(text);
    assert!(found.as_ref().is_err_and(|error| error.starts_with(expected)), "{text}: {found:?}");
}

#[test]
fn reads_lists_as_people_save_them() {
    gives(
        "$H 46147:0",
        &[
            "$H\n46147:0",
            "$H\r46147_0\r",
            "#REF!,$H\n46147:0,#N/A",
            "$H # or, 5:1\n46147,0 # first, of 2",
            &format!("# mine\r\n\r\n{}\r\n 46147:0 # first\r\n", HASH.to_uppercase()),
            "Transactions\n\"$H\";a transfer, the first\n;;\n46147;0\n",
            "\u{feff}$H,note\n46147\t0",
            "# $B\n#5:1,left out\n=\"$H\"\n'46147:0",
            "[\"$H\", \"46147:0\"]",
            &format!("\\x{}\n46147:0", &HASH[2..]),
        ],
    );
    gives("5 6:1 7:2", &["5\n6_1\n7,2", "block,tx\n5\n6_1\n7,2", "# tx, or block\n5\n6_1\n7,2"]);
}

#[test]
fn reads_the_exports_of_other_tools() {
    gives(
        "$H",
        &[
            // Etherscan: an address's transactions, now and earlier, and its internal ones.
            "\"Transaction Hash\",\"Blockno\",\"UnixTimestamp\",\"DateTime (UTC)\",\"Quantity\"\n\
             \"$H\",\"46147\",\"1438918233\",\"2015-08-07 03:30:33\",\"1,000\",\"\"",
            "\"Txhash\",\"Blockno\",\"Method\"\n\"$H\",\"46147\",\"Transfer\"",
            "\"Parent Transaction Hash\",\"Status\",\"Blockno\"\n\"$H\",\"Success\",\"46147\"",
            r#"{"status":"1","result":[{"blockNumber":"46147","blockHash":"$B","hash":"$H"}]}"#,
            r#"{"result":[{"blockNumber":"0","hash":"GENESIS_00aa"},{"hash":"$H"}]}"#,
            // Dune: transactions, logs and decoded events.
            "block_time,block_number,index,block_hash,hash\n2015-08-07 03:30,46147,0,$B,$H",
            "block_number,block_hash,topic0,tx_hash,index,tx_index\n46147,$B,$B,$H,7,0",
            "contract_address,evt_tx_hash,evt_index,evt_block_number,id\n0x00,$H,7,46147,$B",
            r#"{"query_id":1,"result":{"rows":[{"block_hash":"$B","tx_hash":"$H"}]}}"#,
            // ethereum-etl and BigQuery: transactions, logs, and traces with a block's reward.
            "hash,nonce,block_hash,block_number,transaction_index\n$H,0,$B,46147,0",
            "log_index,transaction_hash,transaction_index,block_hash,topics\n7,$H,0,$B,\"$B,$B\"",
            "block_number,transaction_hash,transaction_index,trace_type\n46147,$H,0,call\n46147,,,reward",
            "{\"hash\":\"$H\",\"block_hash\":\"$B\",\"block_number\":\"46147\"}\n",
            // BigQuery's goog_blockchain, whose JSON has no key for a null.
            "block_hash,block_number,transaction_hash,transaction_index\n$B,46147,$H,0",
            r#"{"block_number":"46147","transaction_hash":"$H","trace_type":"call","action":{}}
               {"block_number":"46147","trace_type":"reward","action":{"author":"0x00"}}"#,
            // cryo: transactions, and native transfers with a block's reward.
            &format!(
                "block_number,transaction_index,transfer_index,transaction_hash,from_address\n\
                 46147,0,0,$H,0x{:040x}\n46147,,1,,0x{:040x}",
                1, 0
            ),
            "block_number,transaction_index,transaction_hash,nonce,chain_id\n46147,0,$H,0,1",
            r#"[{"block_number":46147,"transaction_index":0,"transaction_hash":"$H"}]"#,
        ],
    );
    gives(
        "46147",
        &[
            "number,hash,parent_hash,nonce\n46147,$B,$B,0x00",
            "block_hash,author,block_number,gas_used,extra_data\n$B,0x00,46147,21000,0x",
            "block,note\n46147,the first",
            // Etherscan's `Txn` is a count.
            "Block,Slot,Txn,Fee Recipient,Gas Used,Reward\n46147,9,1,0x00,21000,5 ETH",
        ],
    );
}

#[test]
fn the_header_picks_the_columns() {
    gives(
        "46147:3 46148:0",
        &[
            "transaction_index,block_number\n3,46147\n0,46148",
            "# transaction_index,block_number\n3,46147\n0,46148",
            "sep=;\nExported;2026-01-01\n\nTx Index;Block No.\n3;46.147\n;\n0;46 148",
            "time\tblock\tindex\n12:30\t46147.0\t3.0\n12:31\t0xb444\t0x0",
            "note,block,index\n#1 bug,\"46,147\",3\n# a comment\n\"two\n5,6 \"\"lines\"\"\",46148,0",
            "block,index,note\n46147,3,a, b # c\n#5,1,left out\nblock,index,note\n46148,0 # d",
            "```\n| tx_index | block |\n|---|---|\n| 3 | 46147 |\n| 0 | 46148 |\n```",
            "{\"transaction_index\":3,\"block_number\":46147}\n{\"block\":46148,\"index\":0}",
        ],
    );
    gives("$H $H", &["note,hash\nissue #12,$H\n#13,$H", "issue #12,$H\n\"#13\",$H"]);
}

#[test]
fn refuses_what_it_would_have_to_guess() {
    for (text, expected) in [
        (&HASH[..60], "line 1: `0x5c50"),
        ("$H\n\nnope", "line 3: `nope` is neither"),
        ("#N/A\n$H", "line 1: `#N/A` is neither"),
        ("1_000", "line 1: `1_000` is neither"),
        ("1,000", "line 1: `1,000` is neither"),
        ("5,1\n,2", "line 2: `,2` is neither"),
        ("09:05,lunch", "line 1: `09:05,lunch` is neither"),
        ("Blockno,From\n5,0x00aa", "line 2: the header does not say"),
        ("$H\n1", "line 2 is a bare number"),
        ("$H,$B", "line 1 can mean $H or 0x4e3a"),
        ("first,$H\n#2,$H", "line 2 can mean a comment or $H"),
        ("in_tx_hash,out_tx_hash\n$H,$B", "line 2 can mean $H or 0x4e3a"),
        ("nonce,gas\n5,1", "line 2: the header does not say"),
        ("block_number,log_index\n5,1", "line 2: the header does not say"),
        ("block_number,index,validator_index,amount\n5,1,9,32", "line 2: the header does not say"),
        ("transaction_index\n5", "line 2: the header does not say"),
        ("hash,note\n$H,\"open\n$H,\"again\n", "line 2 opens a quote"),
        ("block,index\n19,426,587,3", "line 2 has more cells"),
        ("block,index\n1.94E+07,3", "line 2: `block` is \"1.94E+07\""),
        ("block;index\n5.000;3", "line 2: `block` is \"5.000\""),
        ("hash,note\n\n$H,\"a\nb\"\n,reward", "line 5: `hash` is \"\""),
        ("note,hash\n#1,0x12", "line 2: `hash` is \"0x12\""),
        ("[\n{\"hash\":\"$H\"},\n{\"hash\":7}]", "line 3: `hash` is \"7\""),
        ("PAR1\u{15}\u{4}", "it is Parquet"),
        ("hash\n", "it names no transaction"),
    ] {
        refuses(text, expected);
    }
}

#[test]
fn a_time_of_day_is_not_taken_for_a_position() {
    gives("$H", &["09:05,$H", "12:30:05,$H", "time,hash\n12:30,$H"]);
    for (text, expected) in [
        ("$H,12:30", "line 1 can mean $H or 12:30"),
        ("12:30,#4 fixed,$H", "line 1 can mean 12:30 or $H"),
        ("12:30,46147:0", "line 1 can mean 12:30 or 46147:0"),
        ("46147,0,12:30", "line 1 can mean 12:30 or 46147:0"),
        ("when,what\n12:30,lunch", "line 2 can mean 12:30 or a time of day"),
        ("09:05,$H\n12:30,pending", "line 2 can mean 12:30 or a time of day"),
    ] {
        refuses(text, expected);
    }
    for beside in [
        "46147",
        "\"46,147\"",
        "46147.0,0.0",
        "0xb443,0x0",
        "46147/0",
        "block 46147 tx 0",
        "0x5c504e…2060",
        "https://etherscan.io/tx/$H",
    ] {
        refuses(&format!("12:30,{beside}"), "line 1 can mean 12:30 or a time of day");
    }
}

#[test]
fn a_position_that_nothing_rivals_is_read_though_it_looks_like_a_time() {
    gives(
        "12:30",
        &["12:30", "12:30 # 2 calls", "tx\n12:30", "12:30,an ERC20 call", "time,tx\n9:15,12:30"],
    );
}

//! Each input would take far more than the gigabyte that the program is allowed here.

use super::{CAPPED, MIB, list, zstd};
use crate::support::{IMPORT, Scratch};
use std::io::Write;
use substate_tests::{Proxy, Reply};

/// The bundle, the genesis file and the consensus test, each named `input`.
const JSON_READERS: [&[&str]; 3] = [
    &["record", "input"],
    &["record", "--genesis", "input", "chain.rlp"],
    &["conformance", "input"],
];
const CHAIN_READER: &[&str] = &["record", "--genesis", "genesis.json", "input"];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

/// Unpacks to `start` and 4 GiB of `filler`. Both formats allow frame after frame.
fn bomb(pack: fn(&[u8]) -> Vec<u8>, start: &[u8], filler: u8) -> Vec<u8> {
    [pack(start), pack(&vec![filler; MIB]).repeat(4096)].concat()
}

fn era1_record(kind: [u8; 2], data: &[u8]) -> Vec<u8> {
    [&kind[..], &(data.len() as u64).to_le_bytes()[..6], data].concat()
}

#[test]
fn json_that_is_too_long_too_deep_or_too_dense_is_refused() {
    let scratch = Scratch::with_chain_files(10);
    for pack in [zstd, gzip] {
        scratch.write("input", bomb(pack, b"{", b' '));
        for args in JSON_READERS {
            scratch.refuses_within_a_gigabyte(args, &["input: ", "over the limit of 256 MiB"]);
        }
    }

    // Each reader keeps what it finds at one of these places as general JSON.
    let around = |value: String| {
        let places = [r#"{"prestate":{},"block":{"x":V}}"#, r#"{"alloc":{},"config":{"x":V}}"#];
        let places = places.into_iter().chain([r#"{"case":{"genesisBlockHeader":{"x":V}}}"#]);
        places.map(move |place| place.replace('V', &value)).zip(JSON_READERS)
    };
    let objects = |count| format!("[{}0]", r#"{"":0},"#.repeat(count));
    for (value, phrase) in [
        ("[".repeat(500_000) + &"]".repeat(500_000), "recursion limit"),
        (objects(1_900_000), "JSON values"),
        (objects(10_000_000), "JSON values"),
    ] {
        for (text, args) in around(value) {
            scratch.write("input", zstd(text.as_bytes()));
            // A genesis file's unknown values are passed over, however deep they are.
            if !(phrase == "recursion limit" && text.contains("alloc")) {
                scratch.refuses_within_a_gigabyte(args, &["input: ", phrase]);
            }
        }
    }

    // An error would quote this string, at six bytes for each of its own.
    for (mib, phrase) in [(23, "input: block: "), (250, "a string is over the limit")] {
        let piece = zstd(format!(r#"\"{}"#, "\x7f".repeat(MIB)).as_bytes());
        scratch.write(
            "input",
            [zstd(br#"{"prestate":{},"block":""#), piece.repeat(mib), zstd(br#""}"#)].concat(),
        );
        scratch.refuses_within_a_gigabyte(JSON_READERS[0], &[phrase]);
    }
}

#[test]
fn chain_files_that_claim_or_unpack_to_too_much_are_refused() {
    let scratch = Scratch::with_chain_files(10);
    let header =
        alloy_rlp::encode(&crate::support::read_chain(&scratch.path("chain.rlp"))[0].header);
    let block = |transactions: &[u8]| list(&[&header[..], &list(transactions), &[0xc0]].concat());
    // Each list holds the next, and all have lengths of three bytes.
    let nested = (0..1_000_000u32).rev().flat_map(|depth| {
        let [_, length @ ..] = (4 * depth + 65_536).to_be_bytes();
        [0xfa].into_iter().chain(length)
    });
    let nested: Vec<_> = nested.chain([0; 65_536]).collect();
    let mut snappy = snap::write::FrameEncoder::new(Vec::new());
    snappy.write_all(&[0; 65_536]).unwrap();
    let snappy = snappy.into_inner().unwrap().repeat(4000);
    let version = era1_record(*b"e2", &[]);

    for (file, phrase) in [
        (bomb(zstd, &[0xfb, 0xff, 0xff, 0xff, 0xff], 0), "over the limit of 16 MiB"),
        (bomb(gzip, &[0xfd; 7], 0), "over the limit of 16 MiB"),
        (bomb(zstd, &[], 0), "not the start of a block"),
        (block(&nested), "not a block's RLP"),
        (block(&vec![0xc0; 15 * MIB]), "over 200,000 transactions"),
        (bomb(zstd, &version, 0), "holds no block"),
        ([&version[..], &[3, 0], &[0xff; 6]].concat(), "over the limit of 16 MiB"),
        ([version.clone(), era1_record([3, 0], &snappy)].concat(), "over the limit of 16 MiB"),
    ] {
        scratch.write("input", file);
        scratch.refuses_within_a_gigabyte(CHAIN_READER, &["input: at byte ", phrase]);
    }
    let mut import = scratch.script(&[], CAPPED, IMPORT);
    assert!(import.output().unwrap().status.success(), "the cap must leave room for real work");
}

#[test]
fn a_tar_archive_with_an_endless_name_is_refused() {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::GNULongName);
    header.set_size(4096 * MIB as u64);
    header.set_cksum();
    let scratch = Scratch::new();
    scratch.write("input.tar.zst", bomb(zstd, header.as_bytes(), b'a'));
    scratch.refuses_within_a_gigabyte(
        &["conformance", "input.tar.zst"],
        &["input.tar.zst: ", "limit"],
    );
}

#[test]
fn a_node_that_answers_too_much_is_refused() {
    let dense = format!(r#"{{"id":[{}0]}}"#, r#"{"":0},"#.repeat(5_000_000));
    for body in [dense, " ".repeat(300 * MIB)] {
        let node = Proxy::start("", move |_| Reply::Status(200, body.clone())).unwrap();
        let args = ["record", "--blocks", "1", "--rpc", &node.url()];
        Scratch::new().refuses_within_a_gigabyte(&args, &["answer is over the limit"]);
    }
}

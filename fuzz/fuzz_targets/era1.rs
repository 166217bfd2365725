//! Any bytes give blocks or an error, and a block reads the same from era1 as from an export.

#![no_main]

use alloy_rlp::Header;
use std::io::Write;
use substate_recorder::decode_blocks;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let blocks: Vec<_> = decode_blocks(file).collect();
    // Few mutations survive snappy's checksums, so an exported block is also wrapped afresh.
    if let Some(era1) = first_block_as_era1(file) {
        let wrapped: Vec<_> = decode_blocks(&era1[..]).collect();
        assert_eq!(wrapped.len(), 1);
        assert_eq!(wrapped[0].as_ref().ok(), blocks[0].as_ref().ok());
    }
});

fn first_block_as_era1(mut export: &[u8]) -> Option<Vec<u8>> {
    let mut parts = Header::decode_bytes(&mut export, true).ok()?;
    let header = parts.split_off(..Header::decode(&mut { parts }).ok()?.length_with_payload())?;
    let mut body = Vec::new();
    Header { list: true, payload_length: parts.len() }.encode(&mut body);
    body.extend(parts);

    let records =
        [(b"e2", vec![]), (b"\x03\0", frame(header)), (b"\x04\0", frame(&body)), (b"f2", vec![])];
    let record = |(kind, data): (&[u8; 2], Vec<u8>)| {
        [&kind[..], &(data.len() as u64).to_le_bytes()[..6], &data].concat()
    };
    Some(records.map(record).concat())
}

fn frame(bytes: &[u8]) -> Vec<u8> {
    let mut snappy = snap::write::FrameEncoder::new(Vec::new());
    snappy.write_all(bytes).unwrap();
    snappy.into_inner().unwrap()
}

//! Any bytes give a record or an error, and whatever decodes can be stored again unchanged.
//!
//! If `SUBSTATE_ARCHIVE` names an archive, its blocks serve as further starting points.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::{env, sync::LazyLock};
use substate_archive::{Archive, EncodedBlock, decode_block};
use substate_model::BlockRecord;
use zstd::bulk::{Compressor, Decompressor};

const MAX_STREAM_BYTES: usize = 1 << 16;

static STARTS: LazyLock<Vec<EncodedBlock>> = LazyLock::new(|| {
    let mut records = vec![BlockRecord::default()];
    if let Some(path) = env::var_os("SUBSTATE_ARCHIVE") {
        let archive = Archive::open(path.as_ref()).unwrap();
        let held = archive.ranges().unwrap();
        records.extend(held.numbers().take(1000).map(|number| archive.block(number).unwrap()));
    }
    records.iter().map(|record| EncodedBlock::new(record).unwrap()).collect()
});

fuzz_target!(|row: &[u8]| {
    if let Ok(record) = decode_block(row) {
        // This compares the record with what its new bytes decode to.
        EncodedBlock::new(&record).unwrap();
    }
});

// Few mutations survive zstd, so most are made to the streams inside a row.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let choice = seed as usize % 16;
    let seed = seed as usize / 16;
    let start = STARTS[seed % STARTS.len()].bytes();
    let streams = unpack(if choice == 0 { start } else { &data[..size] }).filter(|_| choice != 1);
    let row = streams.map(|mut streams| {
        let stream = &mut streams[seed % 3];
        let length = stream.len();
        stream.resize(length + 64, 0);
        let length = fuzzer_mutate(stream, length, length + 64);
        stream.truncate(length);
        pack(&streams)
    });
    match row.filter(|row| row.len() <= max_size) {
        Some(row) => {
            data[..row.len()].copy_from_slice(&row);
            row.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

/// The control, names and data streams, laid out as `docs/archive-format.md` says.
fn unpack(mut row: &[u8]) -> Option<[Vec<u8>; 3]> {
    let mut length = || leb128::read::unsigned(&mut row).ok().map(|length| length as usize);
    let control_length = length()?;
    let names_length = length()?;
    let control = row.split_off(..control_length)?;
    let context = row.split_off(..names_length.checked_add(1)?)?;
    let unzip = |frame, context| {
        Decompressor::with_dictionary(context).ok()?.decompress(frame, MAX_STREAM_BYTES).ok()
    };
    Some([unzip(control, &[])?, context[1..].to_vec(), unzip(row, context)?])
}

fn pack([control, names, data]: &[Vec<u8>; 3]) -> Vec<u8> {
    let mut zstd = Compressor::new(1).unwrap();
    let [control, data] = [control, data].map(|stream| zstd.compress(stream).unwrap());
    let mut lengths = Vec::new();
    for length in [control.len(), names.len()] {
        leb128::write::unsigned(&mut lengths, length as u64).unwrap();
    }
    [&lengths[..], &control, &[0], names, &data].concat()
}

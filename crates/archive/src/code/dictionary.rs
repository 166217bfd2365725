//! The pieces of code that many unrelated contracts have, kept once for the whole archive.

use super::CodeReader;
use crate::{
    ArchiveError, Item,
    compression::{compress, decompress},
    store::{Batch, Store, Table},
};
use alloy_primitives::{B256, Bytes};

/// It sorts last, so that the small rows of its table come before it.
const KEY: &[u8] = b"zstd-dictionary";
const BYTES: usize = 512 << 10;
const LEVEL: i32 = 19;
/// With less code than this, a dictionary costs about what it saves.
const LEAST_SAMPLE_BYTES: usize = 4 << 20;
const MOST_SAMPLE_BYTES: usize = 32 << 20;
/// A contract that packs better than this is a near copy of its base.
const REDUNDANT_RATIO: usize = 20;

/// The dictionary that the store must have.
pub(super) fn of(store: &Store) -> Result<Bytes, ArchiveError> {
    let missing = || ArchiveError::Missing(Item::Dictionary);
    let rocks = store.rocks().ok_or_else(missing)?;
    if let Some(dictionary) = rocks.dictionary.get() {
        return Ok(dictionary.clone());
    }
    let stored = load(store)?.ok_or_else(missing)?;
    Ok(rocks.dictionary.get_or_init(|| stored).clone())
}

fn load(store: &Store) -> Result<Option<Bytes>, ArchiveError> {
    store.get(Table::Meta, KEY, |row| decompress(row, &[]).map(Bytes::from))
}

/// The archive's dictionary, trained and stored now if it has none. `None` if it has little code.
///
/// It is never replaced, since rows depend on it.
pub(crate) fn load_or_train(
    store: &Store,
    reader: &CodeReader,
) -> Result<Option<Bytes>, ArchiveError> {
    if let Some(dictionary) = load(store)? {
        return Ok(Some(dictionary));
    }
    let mut samples = Vec::new();
    let mut lengths = Vec::new();
    // The order of hashes is as good as a random one.
    for row in store.scan(Table::Code, Vec::new(), Vec::new()) {
        let (key, row) = row?;
        let hash = B256::try_from(&key[..]).unwrap_or_default();
        let form = reader.read(store, hash)?.form;
        // Near copies would crowd out what unrelated contracts share.
        if row.len() * REDUNDANT_RATIO >= form.len() {
            samples.extend_from_slice(&form);
            lengths.push(form.len());
        }
        if samples.len() >= MOST_SAMPLE_BYTES {
            break;
        }
    }
    if samples.len() < LEAST_SAMPLE_BYTES {
        return Ok(None);
    }
    // Training fails on samples that have nothing in common, which need no dictionary.
    let Ok(mut dictionary) = zstd::dict::from_continuous(&samples, &lengths, BYTES) else {
        return Ok(None);
    };
    // Without its magic number it is plain text to zstd, which then builds no tables for each frame.
    dictionary[0] = 0;
    let mut batch = Batch::default();
    let mut row = Vec::new();
    compress(&dictionary, &[], LEVEL, &mut row);
    batch.put(Table::Meta, KEY, &row);
    store.write(batch).map(|()| Some(dictionary.into()))
}

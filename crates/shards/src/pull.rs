use crate::{
    Manifest, Shard, ShardError, Store, Transfer, checksum,
    shard::{Entry, entries},
};
use alloy_primitives::keccak256;
use std::{fmt::Display, ops::ControlFlow, path::Path};
use substate_archive::{ArchiveError, EncodedBlock, Item, Writer};
use substate_model::BlockRanges;

/// How much of a shard goes into one write.
const WRITE_BYTES: usize = 8 << 20;

/// Adds to the archive in `path` those of the `wanted` blocks that it lacks.
///
/// Nothing is taken from a shard whose checksum is wrong. `observe` gets what has been done, and
/// which share of the work that is, after each block.
pub fn pull(
    store: &Store,
    path: &Path,
    wanted: &BlockRanges,
    mut observe: impl FnMut(&Transfer, f64) -> ControlFlow<()>,
) -> Result<Transfer, ShardError> {
    let manifest = Manifest::load(store)?;
    let published = manifest.ranges();
    let (lacking, selected) =
        (wanted.closed().without(&published), wanted.intersection(&published));
    if !lacking.is_empty() {
        return Err(ShardError::Unpublished(lacking));
    }
    if selected.is_empty() {
        return Err(ShardError::NothingSelected);
    }
    let mut writer = Writer::open(path, manifest.chain)?;
    let new = selected.without(&writer.archive().ranges()?);

    let (mut moved, total) = (Transfer::default(), new.count());
    let mut observe = |moved: &Transfer| observe(moved, moved.blocks as f64 / total as f64);
    let mut needed =
        manifest.shards.iter().filter(|shard| !new.intersection(&shard.blocks.into()).is_empty());
    let ending = needed
        .try_for_each(|shard| unpack(store, shard, &new, &mut writer, &mut moved, &mut observe));
    let flushed = writer.flush();
    ending?;
    flushed?;
    Ok(moved)
}

fn unpack(
    store: &Store,
    shard: &Shard,
    new: &BlockRanges,
    writer: &mut Writer,
    moved: &mut Transfer,
    observe: &mut impl FnMut(&Transfer) -> ControlFlow<()>,
) -> Result<(), ShardError> {
    let corrupt = |problem: &dyn Display| ShardError::Corrupt {
        blocks: shard.blocks,
        place: store.place(&shard.name()),
        problem: problem.to_string(),
    };
    let bytes = store.get(&shard.name())?.ok_or_else(|| corrupt(&"its file is missing"))?;
    if checksum(&bytes) != shard.sha256 {
        return Err(corrupt(&"its checksum does not match"));
    }

    let (mut numbers, mut write, mut unwritten) = (shard.blocks.numbers(), writer.begin()?, 0);
    for entry in entries(&bytes).map_err(|error| corrupt(&error))? {
        match entry.map_err(|error| corrupt(&error))? {
            Entry::Code(code) => {
                unwritten += code.len();
                write.put_code(keccak256(&code), || Some(code.into()))?;
            }
            Entry::Block(block) => {
                let number = numbers.next().ok_or_else(|| corrupt(&"it has too many blocks"))?;
                if !new.contains(number) {
                    continue;
                }
                unwritten += block.len();
                let block = EncodedBlock::from_bytes(block)
                    .map_err(|error| corrupt(&format_args!("block {number}: {error}")))?;
                if block.record().env.number != number {
                    return Err(corrupt(&format_args!("block {number} is not in its place")));
                }
                write.put_block(&block, |_| None).map_err(|error| match error {
                    ArchiveError::Missing(Item::Code(hash)) => {
                        corrupt(&format_args!("it lacks the code {hash}"))
                    }
                    error => error.into(),
                })?;
                moved.add_block(block.record());
                if observe(moved).is_break() {
                    write.commit()?;
                    return Err(ShardError::Interrupted);
                }
            }
        }
        if unwritten >= WRITE_BYTES {
            write.commit()?;
            (write, unwritten) = (writer.begin()?, 0);
        }
    }
    if let Some(number) = numbers.next() {
        return Err(corrupt(&format_args!("it ends before block {number}")));
    }
    write.commit()?;
    moved.shards += 1;
    moved.bytes += bytes.len() as u64;
    Ok(())
}

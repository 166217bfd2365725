use crate::{
    Manifest, Shard, ShardError, Store, Transfer, checksum,
    shard::{Entry, entries},
};
use alloy_primitives::keccak256;
use std::{fmt::Display, ops::ControlFlow, path::Path};
use substate_archive::{ArchiveError, EncodedBlock, Item, Writer, decode_header};
use substate_model::BlockRanges;

/// How much of a shard goes into one write.
const WRITE_BYTES: usize = 8 << 20;

/// What an archive lacks of the blocks that are asked for.
struct Lacking {
    blocks: BlockRanges,
    /// Blocks that it has, but without their header.
    headers: BlockRanges,
}

impl Lacking {
    fn is_helped_by(&self, shard: &Shard) -> bool {
        let overlaps = |wanted: &BlockRanges| !wanted.intersection(&shard.blocks.into()).is_empty();
        overlaps(&self.blocks) || shard.headers > 0 && overlaps(&self.headers)
    }
}

/// Adds to the archive in `path` those of the `wanted` blocks that it lacks, and the headers that
/// it lacks of the others.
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
    let lacking = wanted.closed().without(&published);
    let selected = wanted.intersection(&published);
    if !lacking.is_empty() {
        return Err(ShardError::Unpublished(lacking));
    }
    if selected.is_empty() {
        return Err(ShardError::NothingSelected);
    }
    let mut writer = Writer::open_to_merge(path, manifest.chain)?;
    let lacking = Lacking {
        blocks: selected.without(&writer.archive().ranges()?),
        headers: writer.archive().awaiting_header(&selected)?,
    };

    let mut moved = Transfer::default();
    let total = lacking.blocks.count().max(1);
    let mut observe = |moved: &Transfer| observe(moved, moved.blocks as f64 / total as f64);
    let mut needed = manifest.shards.iter().filter(|shard| lacking.is_helped_by(shard));
    let ending = needed.try_for_each(|shard| {
        unpack(store, shard, &lacking, &mut writer, &mut moved, &mut observe)
    });
    let flushed = writer.flush();
    ending?;
    flushed?;
    Ok(moved)
}

fn unpack(
    store: &Store,
    shard: &Shard,
    lacking: &Lacking,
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

    let mut numbers = shard.blocks.numbers();
    let mut write = writer.begin()?;
    let mut unwritten = 0;
    let mut last_number = None;
    for entry in entries(&bytes).map_err(|error| corrupt(&error))? {
        let entry = entry.map_err(|error| corrupt(&error))?;
        // A write ends only after a block's header, so that no block is left without.
        if !matches!(entry, Entry::Header(_)) {
            if observe(moved).is_break() {
                write.commit()?;
                return Err(ShardError::Interrupted);
            }
            if unwritten >= WRITE_BYTES {
                write.commit()?;
                (write, unwritten) = (writer.begin()?, 0);
            }
        }
        match entry {
            Entry::Code(code) => {
                unwritten += code.len();
                write.put_code(keccak256(&code), || Some(code.into()))?;
            }
            Entry::Block(block) => {
                let number = numbers.next().ok_or_else(|| corrupt(&"it has too many blocks"))?;
                last_number = Some(number);
                if !lacking.blocks.contains(number) {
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
                write.mark_pulled(number)?;
                moved.add_block(block.record());
            }
            Entry::Header(header) => {
                let number = last_number.take().ok_or_else(|| corrupt(&"a header has no block"))?;
                let is_added = lacking.headers.contains(number);
                if !is_added && !lacking.blocks.contains(number) {
                    continue;
                }
                unwritten += header.len();
                let header = decode_header(&header).map_err(|error| {
                    corrupt(&format_args!("the header of block {number}: {error}"))
                })?;
                if header.header.number != number {
                    return Err(corrupt(&format_args!("block {number} has another's header")));
                }
                write.put_header(&header).map_err(|error| match error {
                    ArchiveError::ForeignHeader(_) => corrupt(&error),
                    error => error.into(),
                })?;
                moved.headers_added += u64::from(is_added);
            }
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

use crate::{
    Manifest, Shard, ShardError, Store, Transfer, checksum,
    shard::{Entry, entries},
};
use alloy_primitives::{B256, Bytes, keccak256};
use rayon::ThreadPool;
use std::{fmt::Display, io, num::NonZeroUsize, ops::ControlFlow, path::Path};
use substate_archive::{ArchiveError, EncodedBlock, Item, Write, Writer, decode_header};
use substate_model::BlockRanges;
use substate_replayer::{map_in_order, thread_pool};

/// For each thread: enough to keep it busy while a write is committed.
const ENTRIES_AHEAD: usize = 16;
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
    workers: NonZeroUsize,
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

    let pool = thread_pool("unpack", workers.get())?;
    let mut moved = Transfer::default();
    let total = lacking.blocks.count().max(1);
    let mut observe = |moved: &Transfer| observe(moved, moved.blocks as f64 / total as f64);
    let mut needed = manifest.shards.iter().filter(|shard| lacking.is_helped_by(shard));
    let ending = needed.try_for_each(|shard| {
        Unpacking { store, shard, lacking: &lacking, pool: &pool }.run(
            &mut writer,
            &mut moved,
            &mut observe,
        )
    });
    let flushed = writer.flush();
    ending?;
    flushed?;
    Ok(moved)
}

/// An entry, with the work done on it that needs no archive.
enum Prepared {
    Code {
        hash: B256,
        code: Bytes,
    },
    /// `None` for one that is not wanted.
    Block(Option<Box<EncodedBlock>>),
    Header(Vec<u8>),
}

/// Stores one shard. Its entries are hashed and decoded on a pool, ahead of the one writer.
struct Unpacking<'a> {
    store: &'a Store,
    shard: &'a Shard,
    lacking: &'a Lacking,
    pool: &'a ThreadPool,
}

impl Unpacking<'_> {
    fn corrupt(&self, problem: impl Display) -> ShardError {
        let place = self.store.place(&self.shard.name());
        ShardError::Corrupt { blocks: self.shard.blocks, place, problem: problem.to_string() }
    }

    fn run(
        &self,
        writer: &mut Writer,
        moved: &mut Transfer,
        observe: &mut impl FnMut(&Transfer) -> ControlFlow<()>,
    ) -> Result<(), ShardError> {
        let bytes = self.store.get(&self.shard.name())?;
        let bytes = bytes.ok_or_else(|| self.corrupt("its file is missing"))?;
        if checksum(&bytes) != self.shard.sha256 {
            return Err(self.corrupt("its checksum does not match"));
        }
        let mut next_block = self.shard.blocks.first;
        let numbered = entries(&bytes).map_err(|error| self.corrupt(error))?.map(|entry| {
            let number = next_block;
            next_block += u64::from(matches!(entry, Ok(Entry::Block(_))));
            (entry, number)
        });
        let prepare = |(entry, number): (io::Result<Entry>, u64)| {
            self.prepare(entry.map_err(|error| self.corrupt(error))?, number)
        };
        map_in_order(self.pool, ENTRIES_AHEAD, numbered, prepare, |entries| {
            self.write(entries, writer, moved, observe)
        })?;
        moved.shards += 1;
        moved.bytes += bytes.len() as u64;
        Ok(())
    }

    /// `number` is that of the block that the shard has next.
    fn prepare(&self, entry: Entry, number: u64) -> Result<Prepared, ShardError> {
        match entry {
            Entry::Code(code) => Ok(Prepared::Code { hash: keccak256(&code), code: code.into() }),
            Entry::Header(header) => Ok(Prepared::Header(header)),
            Entry::Block(_) if number > self.shard.blocks.last => {
                Err(self.corrupt("it has too many blocks"))
            }
            Entry::Block(_) if !self.lacking.blocks.contains(number) => Ok(Prepared::Block(None)),
            Entry::Block(bytes) => {
                let block = EncodedBlock::from_bytes(bytes)
                    .map_err(|error| self.corrupt(format_args!("block {number}: {error}")))?;
                if block.record().env.number != number {
                    return Err(self.corrupt(format_args!("block {number} is not in its place")));
                }
                Ok(Prepared::Block(Some(Box::new(block))))
            }
        }
    }

    fn write(
        &self,
        entries: impl Iterator<Item = Result<Prepared, ShardError>>,
        writer: &mut Writer,
        moved: &mut Transfer,
        observe: &mut impl FnMut(&Transfer) -> ControlFlow<()>,
    ) -> Result<(), ShardError> {
        let mut numbers = self.shard.blocks.numbers();
        let mut write = writer.begin()?;
        let mut unwritten = 0;
        let mut last_number = None;
        for entry in entries {
            let entry = entry?;
            // A write ends only after a block's header, so that no block is left without.
            if !matches!(entry, Prepared::Header(_)) {
                if observe(moved).is_break() {
                    write.commit()?;
                    return Err(ShardError::Interrupted);
                }
                if unwritten >= WRITE_BYTES {
                    write.pack_code(self.pool);
                    write.commit()?;
                    write = writer.begin()?;
                    unwritten = 0;
                }
            }
            match entry {
                Prepared::Code { hash, code } => {
                    unwritten += code.len();
                    write.put_code(hash, || Some(code))?;
                }
                Prepared::Block(block) => {
                    last_number = numbers.next();
                    if let Some(block) = block {
                        unwritten += block.bytes().len();
                        self.put_block(&block, &mut write)?;
                        moved.add_block(block.record());
                    }
                }
                Prepared::Header(header) => {
                    let number = last_number.take();
                    let number = number.ok_or_else(|| self.corrupt("a header has no block"))?;
                    let is_added = self.lacking.headers.contains(number);
                    if is_added || self.lacking.blocks.contains(number) {
                        unwritten += header.len();
                        self.put_header(number, &header, &mut write)?;
                        moved.headers_added += u64::from(is_added);
                    }
                }
            }
        }
        if let Some(number) = numbers.next() {
            return Err(self.corrupt(format_args!("it ends before block {number}")));
        }
        write.pack_code(self.pool);
        Ok(write.commit()?)
    }

    fn put_block(&self, block: &EncodedBlock, write: &mut Write<'_>) -> Result<(), ShardError> {
        write.put_block(block, |_| None).map_err(|error| match error {
            ArchiveError::Missing(Item::Code(hash)) => {
                self.corrupt(format_args!("it lacks the code {hash}"))
            }
            error => error.into(),
        })?;
        Ok(write.mark_pulled(block.record().env.number)?)
    }

    fn put_header(
        &self,
        number: u64,
        bytes: &[u8],
        write: &mut Write<'_>,
    ) -> Result<(), ShardError> {
        let header = decode_header(bytes)
            .map_err(|error| self.corrupt(format_args!("the header of block {number}: {error}")))?;
        if header.header.number != number {
            return Err(self.corrupt(format_args!("block {number} has another's header")));
        }
        write.put_header(&header).map_err(|error| match error {
            ArchiveError::ForeignHeader(_) => self.corrupt(error),
            error => error.into(),
        })
    }
}

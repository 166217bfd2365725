//! Importing a chain from its genesis, with the whole world state and every state root.

mod importer;
mod stored_state;

pub(crate) use importer::Importer;
pub use stored_state::stored_world;

use crate::{
    BlockFault, GenesisFile, InputError, RecordError, Recorder, SealedHeader,
    block::Prepared,
    recorder::lacks_header,
    source::{RawBlock, read_blocks},
};
use alloy_primitives::B256;
use std::path::{Path, PathBuf};
use substate_archive::Archive;
use substate_files::open;
use substate_model::{ChainRules, HeaderRecord};
use substate_replayer::{map_in_order, thread_pool};

/// How many blocks each worker may have decoded ahead of execution.
const BLOCKS_AHEAD: usize = 8;

enum Decoded {
    /// The import had passed this height when it began, so only the hash matters.
    Old(Box<SealedHeader>),
    /// The same, for a block that is held without its header.
    OldWithoutHeader(Box<Prepared>),
    New(Box<Prepared>),
}

impl Recorder<'_> {
    /// Imports `geth export` or era1 files, going on from where an earlier import stopped.
    ///
    /// With `head`, nothing is recorded unless the files lead to that block, and nothing after it.
    pub fn import_chain(
        &mut self,
        genesis: &GenesisFile,
        files: &[PathBuf],
        head: Option<B256>,
    ) -> Result<(), RecordError> {
        let files = in_chain_order(files)?;
        let last = head.map(|head| self.height_of(head, genesis, &files)).transpose()?;
        let mut importer = Importer::open(self.writer, genesis)?;
        self.add_header(&HeaderRecord::of_empty_block(genesis.header.clone()))?;
        let result = self.import_files(&mut importer, &files, last);
        let saved = importer.save(self.writer);
        result.and(saved)
    }

    fn import_files(
        &mut self,
        importer: &mut Importer,
        files: &[&Path],
        last: Option<u64>,
    ) -> Result<(), RecordError> {
        let rules = self.writer.chain().rules.clone();
        let archive = self.writer.archive().clone();
        let pool = thread_pool("decode", self.workers.get())?;
        let known = importer.head().number;
        let sizes: Vec<_> =
            files.iter().map(|path| path.metadata().map_or(0, |file| file.len())).collect();
        let total = sizes.iter().sum::<u64>().max(1);

        let decode = |(file, raw): (usize, Result<RawBlock, InputError>)| {
            // Offsets count unpacked bytes, so a packed file's share fills up early.
            let done = sizes[..file].iter().sum::<u64>()
                + raw.as_ref().map_or(0, |raw| raw.offset.min(sizes[file]));
            (
                file,
                done,
                raw.map_err(Into::into).and_then(|raw| decode(&raw, &rules, known, &archive)),
            )
        };
        map_in_order(&pool, BLOCKS_AHEAD, all_blocks(files), decode, |blocks| {
            while last.is_none_or(|last| self.summary.head_number.unwrap_or(0) < last)
                && let Some((file, done, block)) = blocks.next()
            {
                self.check_cancel()?;
                self.summary.fraction = Some(done as f64 / total as f64);
                (block.and_then(|block| self.import_block(importer, block)))
                    .map_err(RecordError::in_file(files[file]))?;
            }
            Ok(())
        })
    }

    fn import_block(&mut self, importer: &mut Importer, block: Decoded) -> Result<(), RecordError> {
        let expected = importer.head().number + 1;
        let header = match &block {
            Decoded::New(block) if block.header.number == expected => {
                let checked = importer.import(self.writer, block)?;
                self.count(&checked);
                return Ok(());
            }
            Decoded::New(block) | Decoded::OldWithoutHeader(block) => &block.header,
            Decoded::Old(header) => header,
        };
        let number = header.number;
        let offered = header.hash();
        if number >= expected {
            return Err(RecordError::Gap { expected, found: number });
        }
        self.require_held(number, offered)?;
        if let Decoded::OldWithoutHeader(block) = &block {
            self.add_header(&block.header_record())?;
        }
        match number {
            0 => self.reach(number, offered),
            _ => self.skip(number, offered),
        }
        Ok(())
    }

    /// Follows the parent hashes up to `head`. Seals are not checked, so this is what tells the
    /// real chain from a forged one, and it must come before anything is stored.
    fn height_of(
        &self,
        head: B256,
        genesis: &GenesisFile,
        files: &[&Path],
    ) -> Result<u64, RecordError> {
        let mut number = 0;
        let mut hash = genesis.chain.genesis_hash;
        let mut blocks = all_blocks(files);
        while hash != head {
            self.check_cancel()?;
            let (file, raw) = blocks.next().ok_or(RecordError::HeadNotReached(head))?;
            let header =
                raw.and_then(|raw| raw.header()).map_err(RecordError::in_file(files[file]))?;
            let parent = match header.number.checked_sub(1) {
                Some(parent) if parent == number => Some(hash),
                Some(parent) if parent > number => {
                    self.writer.archive().summary(parent)?.map(|held| held.hash)
                }
                _ => continue,
            };
            if parent != Some(header.parent_hash) {
                return Err(RecordError::HeadNotReached(head));
            }
            (number, hash) = (header.number, header.hash());
        }
        Ok(number)
    }
}

fn decode(
    raw: &RawBlock,
    rules: &ChainRules,
    known: u64,
    archive: &Archive,
) -> Result<Decoded, RecordError> {
    let header = raw.header()?;
    let is_old = header.number <= known;
    if is_old && !lacks_header(archive, header.number)? {
        return Ok(Decoded::Old(header.into()));
    }
    let block =
        Prepared::new(rules, raw.block()?, true).map_err(BlockFault::in_block(header.number))?;
    Ok(if is_old { Decoded::OldWithoutHeader(block.into()) } else { Decoded::New(block.into()) })
}

/// The blocks of all files, each with the position of its file.
fn all_blocks<'a>(
    files: &'a [&Path],
) -> impl Iterator<Item = (usize, Result<RawBlock, InputError>)> + 'a {
    files.iter().enumerate().flat_map(|(file, path)| {
        let (blocks, error) = open(path)
            .map_or_else(|e| (None, Some(Err(e))), |bytes| (Some(read_blocks(bytes)), None));
        blocks.into_iter().flatten().chain(error).map(move |block| (file, block))
    })
}

/// Sorts files by their first block, whatever their names.
fn in_chain_order(files: &[PathBuf]) -> Result<Vec<&Path>, RecordError> {
    let mut numbered = Vec::new();
    for path in files {
        let first = all_blocks(&[path]).next().map(|(_, raw)| raw?.header()).transpose();
        numbered.push((
            first.map_err(RecordError::in_file(path))?.map(|header| header.number),
            path.as_path(),
        ));
    }
    numbered.sort_by_key(|(first, _)| *first);
    Ok(numbered.into_iter().map(|(_, path)| path).collect())
}

use crate::{
    Archive, ArchiveError, BlockSummary, EncodedBlock, Item,
    catalog::{self, CHAIN_KEY, Catalog, REMOVAL_PREFIX},
    code::{CodePacker, Draft, Unpacked},
    contents::Contents,
    encode_header, folder, index,
    store::{Batch, Store, Table},
};
use alloy_primitives::{B256, Bytes, map::B256Map};
use rayon::{ThreadPool, prelude::*};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::{Duration, Instant},
};
use substate_database::Marker;
use substate_model::{BlockRange, Chain, Fork, HeaderRecord, hashes_agree};

/// How often a busy writer notes what the archive holds.
const NOTE_INTERVAL: Duration = Duration::from_secs(1);

/// The one handle that can change an archive. It syncs when it is dropped.
#[derive(Debug)]
pub struct Writer {
    archive: Archive,
    chain: Chain,
    is_chain_stored: bool,
    /// Absent during a write, and after one that did not commit.
    catalog: Option<Catalog>,
    packer: CodePacker,
    noted_at: Instant,
    /// Declared last, so that the database is closed before another writer may open it.
    _lock: Option<Marker>,
}

impl Writer {
    /// Opens the archive in `path` for blocks of `chain`, creating it if the folder is new or empty.
    pub fn open(path: &Path, chain: Chain) -> Result<Self, ArchiveError> {
        let (store, lock) = folder::open_for_writing(path)?;
        Self::over(Archive::in_folder(store, path), chain, Some(lock)).accept_chain()
    }

    /// Like [`Writer::open`], for blocks that another archive recorded under `chain`. That one may
    /// be the older, so forks that only this archive has scheduled stay.
    pub fn open_to_merge(path: &Path, chain: Chain) -> Result<Self, ArchiveError> {
        let (store, lock) = folder::open_for_writing(path)?;
        let archive = Archive::in_folder(store, path);
        let chain = match archive.chain()? {
            Some(stored) if stored.is_extension_of(&chain) => stored,
            Some(stored)
                if stored.identity() == chain.identity() && !chain.is_extension_of(&stored) =>
            {
                return Err(ArchiveError::OtherSchedule);
            }
            _ => chain,
        };
        Self::over(archive, chain, Some(lock)).accept_chain()
    }

    fn accept_chain(mut self) -> Result<Self, ArchiveError> {
        if let Some(stored) = self.archive.chain()? {
            self.check_chain(&stored)?;
            self.is_chain_stored = stored == self.chain;
        }
        Ok(self)
    }

    /// A new archive that has the same encoding and indexes, and no folder.
    pub fn in_memory(chain: Chain) -> Self {
        Self::over(Archive::over(Store::in_memory()), chain, None)
    }

    fn over(archive: Archive, chain: Chain, lock: Option<Marker>) -> Self {
        Self {
            archive,
            chain,
            is_chain_stored: false,
            catalog: None,
            packer: CodePacker::default(),
            noted_at: Instant::now(),
            _lock: lock,
        }
    }

    /// A chain may schedule further forks, but not change the fork of a block that is recorded.
    fn check_chain(&self, stored: &Chain) -> Result<(), ArchiveError> {
        if stored.identity() != self.chain.identity() {
            let stored = stored.to_string();
            let offered = self.chain.to_string();
            return Err(ArchiveError::OtherChain { stored, offered });
        }
        if stored.rules == self.chain.rules {
            return Ok(());
        }
        let mut edges: BTreeSet<_> = self.archive.ranges()?.last().into_iter().collect();
        for fork in Fork::ALL {
            let first = self.archive.first_block_from(*fork)?.map(|block| block.number);
            edges.extend(first.into_iter().flat_map(|first| [first.saturating_sub(1), first]));
        }
        for number in edges {
            if self.archive.summary(number)?.is_some() {
                let env = self.archive.block(number)?.env;
                let offered =
                    self.chain.rules.fork_at(number, env.timestamp, env.difficulty.is_zero());
                if offered != env.fork {
                    return Err(ArchiveError::OtherRules { number, stored: env.fork, offered });
                }
            }
        }
        Ok(())
    }

    /// Read access that sees every commit at once.
    pub const fn archive(&self) -> &Archive {
        &self.archive
    }

    /// The chain that it accepts blocks of.
    pub const fn chain(&self) -> &Chain {
        &self.chain
    }

    /// Starts a set of changes that take effect together, or not at all.
    pub fn begin(&mut self) -> Result<Write<'_>, ArchiveError> {
        let catalog = self.catalog.take().map_or_else(|| Catalog::load(&self.archive.store), Ok)?;
        Ok(Write {
            writer: self,
            catalog,
            batch: Batch::default(),
            summaries: BTreeMap::new(),
            rewritten: BTreeSet::new(),
            code: B256Map::default(),
            drafts: Vec::new(),
            lowest_removed: None,
        })
    }

    /// Makes all commits durable against a power cut, and the archive quick to open.
    pub fn flush(&self) -> Result<(), ArchiveError> {
        if let Some(rocks) = self.archive.store.rocks() {
            rocks.flush().map_err(ArchiveError::Write)?;
        }
        self.sync()
    }

    /// Makes all commits durable against a power cut.
    pub fn sync(&self) -> Result<(), ArchiveError> {
        let Archive { store, folder, .. } = &self.archive;
        let (Some(rocks), Some(folder)) = (store.rocks(), folder) else { return Ok(()) };
        rocks.writer().sync().map_err(ArchiveError::Write)?;
        Contents::save(&self.archive, folder)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Err(error) = self.sync() {
            tracing::warn!("{}", substate_model::describe(&error));
        }
    }
}

/// Changes that have not been committed. Dropping it discards them.
#[derive(Debug)]
pub struct Write<'a> {
    writer: &'a mut Writer,
    catalog: Catalog,
    batch: Batch,
    /// The summaries that this write sets or removes.
    summaries: BTreeMap<u64, Option<BlockSummary>>,
    /// The blocks whose records it adds or removes.
    rewritten: BTreeSet<u64>,
    /// The code that this write adds.
    code: B256Map<Unpacked>,
    /// The added code that is not yet compressed into the batch.
    drafts: Vec<(B256, Draft)>,
    lowest_removed: Option<u64>,
}

impl Write<'_> {
    /// Adds a block with its index entries, and whatever code of it is new.
    ///
    /// It must agree with the blocks held at, before and after its height. It replaces an earlier
    /// record of the same block, and keeps its header.
    pub fn put_block(
        &mut self,
        block: &EncodedBlock,
        code: impl Fn(B256) -> Option<Bytes>,
    ) -> Result<(), ArchiveError> {
        let record = block.record();
        let number = record.env.number;
        self.check_links(number, record.hash, record.parent_hash)?;
        let mut has_header = false;
        if let Some(earlier) = self.summary(number)? {
            has_header = earlier.has_header && earlier.hash == record.hash;
            self.take_out(number, has_header)?;
        }

        // In order of first use, so that the same blocks always give the same bytes.
        let mut seen = alloy_primitives::map::B256Set::default();
        for hash in record.code_hashes().filter(|hash| seen.insert(*hash)) {
            self.put_code(hash, || code(hash))?;
        }
        self.batch.put(Table::Blocks, number.to_be_bytes(), block.bytes());
        for (table, key) in index::keys(record) {
            self.batch.put(table, key, &[]);
        }
        let summary = BlockSummary::new(record, block.bytes().len(), has_header);
        self.catalog.add(&summary, &mut self.batch);
        self.summaries.insert(number, Some(summary));
        self.rewritten.insert(number);
        Ok(())
    }

    /// Adds the header and signatures of a block that is held, or that this write adds.
    pub fn put_header(&mut self, record: &HeaderRecord) -> Result<(), ArchiveError> {
        let number = record.header.number;
        let before = self.held_summary(number)?;
        if !before.fits(record) {
            return Err(ArchiveError::ForeignHeader(number));
        }
        self.batch.put(Table::Headers, number.to_be_bytes(), &encode_header(record));
        self.update_summary(&before, BlockSummary { has_header: true, ..before });
        Ok(())
    }

    /// Notes that a block which this write adds was recorded by someone else.
    pub fn mark_pulled(&mut self, number: u64) -> Result<(), ArchiveError> {
        let before = self.held_summary(number)?;
        self.update_summary(&before, BlockSummary { is_pulled: true, ..before });
        Ok(())
    }

    fn update_summary(&mut self, before: &BlockSummary, after: BlockSummary) {
        self.catalog.update(before, &after, &mut self.batch);
        self.summaries.insert(after.number, Some(after));
    }

    /// Refuses a block that is not on the branch that the archive holds around its height.
    pub(crate) fn check_links(
        &self,
        number: u64,
        hash: B256,
        parent_hash: B256,
    ) -> Result<(), ArchiveError> {
        let require = |height, field, stored, offered| match hashes_agree(stored, offered) {
            true => Ok(()),
            false => Err(ArchiveError::Conflict { number, height, field, stored, offered }),
        };
        if let Some(same) = self.summary(number)? {
            require(number, "hash", same.hash, hash)?;
        }
        if let Some(height) = number.checked_sub(1)
            && let Some(parent) = self.summary(height)?
        {
            require(height, "hash", parent.hash, parent_hash)?;
        }
        if let Some(height) = number.checked_add(1).filter(|n| !self.rewritten.contains(n))
            && self.summary(height)?.is_some()
        {
            require(height, "parent hash", self.writer.archive.block(height)?.parent_hash, hash)?;
        }
        Ok(())
    }

    /// Takes out a committed block and its index entries. Its code stays, as others may use it.
    pub fn remove_block(&mut self, number: u64) -> Result<(), ArchiveError> {
        self.lowest_removed = Some(self.lowest_removed.map_or(number, |lowest| lowest.min(number)));
        self.take_out(number, false)
    }

    fn take_out(&mut self, number: u64, keeps_header: bool) -> Result<(), ArchiveError> {
        let record = self.writer.archive.block(number)?;
        let summary = self.held_summary(number)?;
        if summary.has_header && !keeps_header {
            self.batch.delete(Table::Headers, number.to_be_bytes());
        }
        self.batch.delete(Table::Blocks, number.to_be_bytes());
        for (table, key) in index::keys(&record) {
            self.batch.delete(table, key);
        }
        self.catalog.remove(&summary, &mut self.batch);
        self.summaries.insert(number, None);
        self.rewritten.insert(number);
        Ok(())
    }

    /// Adds code unless it is there. `code` is asked only if it is not.
    pub fn put_code(
        &mut self,
        hash: B256,
        code: impl FnOnce() -> Option<Bytes>,
    ) -> Result<(), ArchiveError> {
        let Writer { archive, packer, .. } = &mut *self.writer;
        if self.code.contains_key(&hash) || archive.code.contains(&archive.store, hash)? {
            return Ok(());
        }
        let code = code().ok_or(ArchiveError::Missing(Item::Code(hash)))?;
        let draft = packer.draft(hash, &code, |base| {
            self.code.get(&base).cloned().or_else(|| archive.code.read(&archive.store, base).ok())
        });
        self.code.insert(hash, draft.unpacked.clone());
        self.drafts.push((hash, draft));
        Ok(())
    }

    /// Compresses the code added so far on a pool, which `commit` would do on its own thread.
    pub fn pack_code(&mut self, pool: &ThreadPool) {
        let drafts = std::mem::take(&mut self.drafts).into_par_iter();
        let rows: Vec<_> = pool.install(|| drafts.map(|(hash, it)| (hash, it.row())).collect());
        for (hash, row) in rows {
            self.batch.put(Table::Code, hash.to_vec(), &row);
        }
    }

    /// Sets a row of the world state, or with `None` deletes it.
    pub fn put_state(&mut self, key: Vec<u8>, value: Option<&[u8]>) {
        match value {
            Some(value) => self.batch.put(Table::State, key, value),
            None => self.batch.delete(Table::State, key),
        }
    }

    /// Deletes the whole world state.
    pub fn clear_state(&mut self) {
        self.batch.clear(Table::State);
    }

    /// Applies everything in one write, which survives the death of the process.
    pub fn commit(mut self) -> Result<(), ArchiveError> {
        let writer = self.writer;
        for (hash, draft) in self.drafts {
            self.batch.put(Table::Code, hash.to_vec(), &draft.row());
        }
        if !writer.is_chain_stored {
            catalog::put_json(&mut self.batch, CHAIN_KEY, &writer.chain);
        }
        if let Some(lowest) = self.lowest_removed {
            let count = writer.archive.removals(0)?.len() as u64;
            let key = catalog::numbered_key(REMOVAL_PREFIX, count);
            self.batch.put(Table::Meta, key, &lowest.to_be_bytes());
        }
        let changed = self.rewritten.iter().copied().map(BlockRange::single);
        self.catalog.unmark_compacted(&changed.collect(), &mut self.batch);
        writer.archive.store.write(self.batch)?;
        writer.archive.code.remember(self.code);
        writer.catalog = Some(self.catalog);
        if !writer.is_chain_stored || writer.noted_at.elapsed() >= NOTE_INTERVAL {
            writer.sync()?;
            writer.noted_at = Instant::now();
        }
        writer.is_chain_stored = true;
        Ok(())
    }

    fn held_summary(&self, number: u64) -> Result<BlockSummary, ArchiveError> {
        self.summary(number)?.ok_or(ArchiveError::Missing(Item::Block(number)))
    }

    pub(crate) fn summary(&self, number: u64) -> Result<Option<BlockSummary>, ArchiveError> {
        self.summaries
            .get(&number)
            .map_or_else(|| self.writer.archive.summary(number), |own| Ok(*own))
    }
}

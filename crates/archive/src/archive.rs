use crate::{
    ArchiveError, BlockSummary, DecodeError, EncodedBlock, FORMAT_VERSION, Item, Totals,
    catalog::{self, CHAIN_KEY, REMOVAL_PREFIX},
    code::CodeReader,
    decode_block, decode_header, folder, index,
    store::{Access, Store, Table},
};
use alloy_primitives::{Address, B256, Bytes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{path::Path, sync::Arc};
use strum::VariantArray;
use substate_model::{
    BlockRange, BlockRanges, BlockRecord, Chain, Fork, HeaderRecord, Substate, TxPosition, TxRef,
};

/// Read access to an archive, as it was when opened or at the last [`Archive::catch_up`].
#[derive(Clone, Debug)]
pub struct Archive {
    pub(crate) store: Arc<Store>,
    pub(crate) code: Arc<CodeReader>,
    /// `None` if it is in memory.
    pub(crate) folder: Option<Arc<Path>>,
}

/// Bytes on disk. What a writer has not yet flushed counts only in `total`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sizes {
    /// The blocks' records.
    pub substates: u64,
    /// The blocks' headers and the transactions' signatures. Replay does not need them.
    pub headers: u64,
    /// Contract code.
    pub code: u64,
    /// The indexes and the block summaries.
    pub indexes: u64,
    /// The world state of an import from genesis. Replay does not need it.
    pub state: u64,
    /// Every file of the database.
    pub total: u64,
}

impl Archive {
    /// Opens the archive in `path`, whether or not a writer has it, and changes nothing there.
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        let store = folder::open_for_reading(path)?
            .map_or_else(Store::in_memory, |reader| Store::on_disk(Access::Reader(reader)));
        Ok(Self::in_folder(store, path))
    }

    /// The same, but where the folder is new or empty, it first creates an archive with no blocks.
    pub fn open_or_create(path: &Path) -> Result<Self, ArchiveError> {
        folder::create_if_missing(path).and_then(|()| Self::open(path))
    }

    pub(crate) fn over(store: Store) -> Self {
        Self { store: Arc::new(store), code: Arc::new(CodeReader::new()), folder: None }
    }

    pub(crate) fn in_folder(store: Store, path: &Path) -> Self {
        Self { folder: Some(path.into()), ..Self::over(store) }
    }

    /// Takes in whatever has become of the folder since: later commits, or another archive.
    pub fn catch_up(&self) -> Result<(), ArchiveError> {
        let (Some(path), Some(rocks)) = (&self.folder, self.store.rocks()) else { return Ok(()) };
        if let Access::Reader(reader) = &rocks.access
            && !reader.catch_up()
        {
            let reader = folder::open_for_reading(path)?;
            let reader = reader.ok_or_else(|| ArchiveError::NotFound(path.to_path_buf()))?;
            self.store.replace(Access::Reader(reader));
            self.code.forget_all();
        }
        Ok(())
    }

    /// Whether a quick look shows that there is nothing to [catch up](Self::catch_up) with.
    pub fn is_current(&self) -> bool {
        self.store.rocks().is_none_or(|rocks| match &rocks.access {
            Access::Reader(reader) => reader.is_current(),
            Access::Writer(_) | Access::Salvaged(_) => true,
        })
    }

    /// Stays equal for as long as nothing is written. `None` for an archive in memory.
    pub fn revision(&self) -> Option<Revision> {
        let rocks = self.store.rocks()?;
        let database: &rocksdb::DB = match &rocks.access {
            Access::Reader(reader) => reader,
            Access::Writer(writer) => writer,
            Access::Salvaged(database) => database,
        };
        Some(Revision {
            sequence: database.latest_sequence_number(),
            database: Arc::downgrade(&rocks),
        })
    }

    /// Tells this archive from one that takes its place. Format 1 has none.
    pub fn identity(&self) -> Option<u64> {
        match &self.store.rocks()?.access {
            Access::Reader(reader) => reader.identity(),
            Access::Writer(writer) => Some(writer.identity()),
            Access::Salvaged(_) => None,
        }
    }

    /// Says so if writes after the last sync are gone, and no writer has gone on since.
    pub fn lost_tail(&self) -> Option<String> {
        let rocks = self.store.rocks()?;
        match &rocks.access {
            Access::Reader(reader) if reader.has_lost_tail() => {
                self.folder.as_deref().map(folder::lost_tail)
            }
            _ => None,
        }
    }

    /// The version of its format. The first writer brings it to [`FORMAT_VERSION`].
    pub fn format(&self) -> Result<u32, ArchiveError> {
        self.folder.as_deref().map_or(Ok(FORMAT_VERSION), folder::require_archive)
    }

    /// The chain that it records; `None` until something is stored.
    pub fn chain(&self) -> Result<Option<Chain>, ArchiveError> {
        catalog::read_json(&self.store, CHAIN_KEY)
    }

    /// The blocks that it holds, empty ones included.
    pub fn ranges(&self) -> Result<BlockRanges, ArchiveError> {
        catalog::read_ranges(&self.store)
    }

    /// Sums by fork and verification level, oldest fork first.
    pub fn totals(&self) -> Result<Vec<Totals>, ArchiveError> {
        catalog::read_totals(&self.store)
    }

    /// The lowest block taken out by each write that removed any, from write `since` on.
    ///
    /// Work that spans a reorganisation can tell from this whether its blocks were affected.
    pub fn removals(&self, since: u64) -> Result<Vec<u64>, ArchiveError> {
        let rows = catalog::numbered_rows(&self.store, REMOVAL_PREFIX, since);
        rows.map(|row| row.map(|(_, lowest)| lowest)).collect()
    }

    /// The summary of a block, if it is held.
    pub fn summary(&self, number: u64) -> Result<Option<BlockSummary>, ArchiveError> {
        let key = number.to_be_bytes();
        self.store.get(Table::Summaries, &key, |row| BlockSummary::decode(&key, row))
    }

    /// The summary of a block that must be held.
    pub fn held_summary(&self, number: u64) -> Result<BlockSummary, ArchiveError> {
        self.summary(number)?.ok_or(ArchiveError::Missing(Item::Block(number)))
    }

    /// The summaries of a range that must be held whole, so that a lost block is never passed over.
    pub fn all_summaries(
        &self,
        range: BlockRange,
    ) -> impl Iterator<Item = Result<BlockSummary, ArchiveError>> + '_ {
        let mut stored = self.summaries(range);
        range.numbers().map(move |number| {
            let summary = stored.next().transpose()?.filter(|summary| summary.number == number);
            summary.ok_or(ArchiveError::Missing(Item::Block(number)))
        })
    }

    /// Whether it has a transaction at this place.
    pub fn holds(&self, position: TxPosition) -> Result<bool, ArchiveError> {
        Ok(self
            .summary(position.block)?
            .is_some_and(|b| u64::from(position.index) < b.transactions))
    }

    /// The summaries of the blocks held in `range`, ascending.
    pub fn summaries(
        &self,
        range: BlockRange,
    ) -> impl Iterator<Item = Result<BlockSummary, ArchiveError>> + Send + '_ {
        (self.store.scan(Table::Summaries, Vec::new(), range.first.to_be_bytes().to_vec()))
            .map(|row| {
                let (key, row) = row?;
                BlockSummary::decode(&key, &row).map_err(Table::Summaries.item(&key).corrupt())
            })
            .take_while(move |summary| !summary.as_ref().is_ok_and(|s| s.number > range.last))
    }

    /// The first held block of `fork` or a later one.
    pub fn first_block_from(&self, fork: Fork) -> Result<Option<BlockSummary>, ArchiveError> {
        let mut low = 0;
        let mut high = self.ranges()?.last().map_or(0, |last| last.saturating_add(1));
        let next_held = |from| self.summaries(BlockRange::starting_at(from)).next().transpose();
        while low < high {
            let middle = low + (high - low) / 2;
            match next_held(middle)? {
                Some(block) if block.fork < fork => low = block.number + 1,
                _ => high = middle,
            }
        }
        next_held(low)
    }

    /// Reads and decodes a block that is held.
    pub fn block(&self, number: u64) -> Result<BlockRecord, ArchiveError> {
        self.sized_block(number).map(|(block, _)| block)
    }

    /// A block that is held, with its bytes as they are stored.
    pub fn encoded_block(&self, number: u64) -> Result<EncodedBlock, ArchiveError> {
        let block = self.store.get(Table::Blocks, &number.to_be_bytes(), |row| {
            let block = EncodedBlock::from_bytes(row.to_vec())?;
            require_number(block.record(), number).map(|()| block)
        })?;
        block.ok_or(ArchiveError::Missing(Item::Block(number)))
    }

    pub(crate) fn sized_block(&self, number: u64) -> Result<(BlockRecord, usize), ArchiveError> {
        let block = self.store.get(Table::Blocks, &number.to_be_bytes(), |row| {
            let block = decode_block(row)?;
            require_number(&block, number).map(|()| (block, row.len()))
        })?;
        block.ok_or(ArchiveError::Missing(Item::Block(number)))
    }

    /// The header and signatures of a block that is held. A block has none if it was recorded in
    /// format 1, or came from another tool.
    pub fn header(&self, number: u64) -> Result<Option<HeaderRecord>, ArchiveError> {
        if !self.held_summary(number)?.has_header {
            return Ok(None);
        }
        let header = self.store.get(Table::Headers, &number.to_be_bytes(), decode_header)?;
        header.ok_or(ArchiveError::Missing(Item::Header(number))).map(Some)
    }

    /// The blocks among `blocks` that the archive holds and whose summary passes `is_wanted`.
    pub fn blocks_where(
        &self,
        blocks: &BlockRanges,
        is_wanted: impl Fn(&BlockSummary) -> bool,
    ) -> Result<BlockRanges, ArchiveError> {
        let held = self.ranges()?.intersection(blocks);
        let mut wanted = Vec::<BlockRange>::new();
        for block in held.as_slice().iter().flat_map(|range| self.all_summaries(*range)) {
            let block = block?;
            match wanted.last_mut() {
                _ if !is_wanted(&block) => {}
                Some(range) if range.last + 1 == block.number => range.last = block.number,
                _ => wanted.push(BlockRange::single(block.number)),
            }
        }
        Ok(wanted.into_iter().collect())
    }

    /// Those of `blocks` that are held without their header.
    pub fn without_header(&self, blocks: &BlockRanges) -> Result<BlockRanges, ArchiveError> {
        if self.totals()?.iter().all(|totals| totals.headers == totals.blocks) {
            return Ok(BlockRanges::default());
        }
        self.blocks_where(blocks, |block| !block.has_header)
    }

    /// Those of `blocks` that are held without their header, and have a hash to vouch for one. A
    /// block from another tool has none.
    pub fn awaiting_header(&self, blocks: &BlockRanges) -> Result<BlockRanges, ArchiveError> {
        self.blocks_where(&self.without_header(blocks)?, BlockSummary::awaits_header)
    }

    /// A contract's code, in a buffer that nothing else holds and that has room for 33 more bytes,
    /// so that the EVM can pad it in place.
    pub fn code(&self, hash: B256) -> Result<Bytes, ArchiveError> {
        self.code.code(&self.store, hash)
    }

    /// The block that holds a transaction, and the transaction's place in it.
    pub fn find(&self, tx: TxRef) -> Result<Option<(BlockRecord, TxPosition)>, ArchiveError> {
        for number in self.blocks_near(tx)? {
            let block = self.block(number)?;
            let mut transactions = (0..).zip(&block.transactions);
            if let Some((index, _)) =
                transactions.find(|(index, found)| is_named_by(tx, *index, found))
            {
                return Ok(Some((block, TxPosition { block: number, index })));
            }
        }
        Ok(None)
    }

    /// The number of the block with this hash. There is no index of those, and callers mostly want a
    /// recent one, so the search starts there.
    pub fn find_block(&self, hash: B256) -> Result<Option<u64>, ArchiveError> {
        const WINDOW_BLOCKS: u64 = 1024;
        // Zero is no hash: it marks a block from another tool.
        if hash.is_zero() {
            return Ok(None);
        }
        for range in self.ranges()?.as_slice().iter().rev() {
            for last in range.numbers().rev().step_by(WINDOW_BLOCKS as usize) {
                let first = last.saturating_sub(WINDOW_BLOCKS - 1).max(range.first);
                for summary in self.all_summaries(BlockRange { first, last }) {
                    let summary = summary?;
                    if summary.hash == hash {
                        return Ok(Some(summary.number));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The blocks that may hold a transaction.
    pub(crate) fn blocks_near(&self, tx: TxRef) -> Result<Vec<u64>, ArchiveError> {
        match tx {
            TxRef::Position(position) if self.holds(position)? => Ok(vec![position.block]),
            TxRef::Position(_) => Ok(Vec::new()),
            TxRef::Hash(hash) => self.blocks_near_hash(hash).collect(),
        }
    }

    /// The blocks that may hold a transaction with this hash: nearly always one, or none.
    pub fn blocks_near_hash(
        &self,
        hash: B256,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> + '_ {
        self.indexed(Table::Transactions, index::transaction_prefix(hash), Vec::new())
    }

    /// The blocks from `first` on in which a transaction may have reached a contract, ascending.
    pub fn blocks_near_contract(
        &self,
        address: Address,
        first: u64,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> + Send + '_ {
        self.indexed(
            Table::Contracts,
            index::contract_prefix(address),
            index::contract_key(address, first),
        )
    }

    fn indexed(
        &self,
        table: Table,
        prefix: Vec<u8>,
        start: Vec<u8>,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> + Send + '_ {
        let rows = self.store.scan(table, prefix, start);
        rows.map(move |row| row.map(|(key, _)| index::block_of(table, &key)))
    }

    /// A row of the world state that an import from genesis keeps.
    pub fn state_row(&self, key: &[u8]) -> Result<Option<Vec<u8>>, ArchiveError> {
        self.store.get(Table::State, key, |row| Ok(row.to_vec()))
    }

    /// Whether an import from genesis has its world state here.
    pub fn has_state(&self) -> Result<bool, ArchiveError> {
        Ok(self.state_rows(Vec::new()).next().transpose()?.is_some())
    }

    /// The rows of that world state whose keys begin with `prefix`, in order.
    pub fn state_rows(
        &self,
        prefix: Vec<u8>,
    ) -> impl Iterator<Item = Result<(Vec<u8>, Vec<u8>), ArchiveError>> + '_ {
        self.store.scan(Table::State, prefix, Vec::new())
    }

    /// One of RocksDB's numeric properties, such as `rocksdb.estimate-num-keys`, for each table.
    pub fn properties<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = (&'static str, u64)> + 'a {
        let of =
            move |table: &Table| Some((table.name(), self.store.rocks()?.property(*table, name)));
        Table::VARIANTS.iter().filter_map(of)
    }

    /// What it takes on disk.
    pub fn sizes(&self) -> Sizes {
        let Some(rocks) = self.store.rocks() else { return Sizes::default() };
        let bytes = |table| rocks.property(table, "rocksdb.live-sst-files-size");
        Sizes {
            substates: bytes(Table::Blocks),
            headers: bytes(Table::Headers),
            code: bytes(Table::Code),
            indexes: [Table::Summaries, Table::Transactions, Table::Contracts]
                .map(bytes)
                .iter()
                .sum(),
            state: bytes(Table::State),
            total: rocks.folder_bytes(),
        }
    }
}

/// A row that is filed under another block's number is damage.
pub(crate) const fn require_number(block: &BlockRecord, number: u64) -> Result<(), DecodeError> {
    if block.env.number == number { Ok(()) } else { Err(DecodeError::Invalid("block number")) }
}

/// Whether `tx` names this transaction of one of its [near blocks](Archive::blocks_near).
pub(crate) fn is_named_by(tx: TxRef, index: u32, substate: &Substate) -> bool {
    match tx {
        TxRef::Position(position) => position.index == index,
        TxRef::Hash(hash) => substate.hash == hash,
    }
}

/// One state of an archive's contents.
#[derive(Clone, Debug)]
pub struct Revision {
    database: std::sync::Weak<crate::store::Rocks>,
    sequence: u64,
}

impl PartialEq for Revision {
    fn eq(&self, other: &Self) -> bool {
        self.database.ptr_eq(&other.database) && self.sequence == other.sequence
    }
}

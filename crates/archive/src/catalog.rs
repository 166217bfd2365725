//! What the archive holds, known without decoding a block: a summary of each, the ranges, totals.

use crate::{
    ArchiveError, DecodeError,
    codec::{Cursor, put_varint},
    store::{Batch, Store, Table},
};
use alloy_primitives::B256;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use substate_model::{BlockRange, BlockRanges, BlockRecord, Fork, HeaderRecord, Verification};

pub(crate) const CHAIN_KEY: &[u8] = b"chain";
const TOTALS_KEY: &[u8] = b"totals";
const COMPACTED_KEY: &[u8] = b"compacted";
const RANGE_PREFIX: &[u8] = b"range/";
pub(crate) const REMOVAL_PREFIX: &[u8] = b"removal/";
/// Bits of the last byte of a summary, which is left out if it is zero.
const HAS_HEADER: u8 = 1;
const IS_PULLED: u8 = 1 << 1;

/// The few facts about a block that planning and linking need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct BlockSummary {
    /// Its height.
    pub number: u64,
    /// Its hash.
    pub hash: B256,
    /// Its rules.
    pub fork: Fork,
    /// How much the recording proved.
    pub verification: Verification,
    /// How many transactions it has.
    pub transactions: u64,
    /// The gas that they used.
    pub gas: u64,
    /// Its encoded size, without code and header.
    pub bytes: u64,
    /// Whether its header and signatures are stored.
    pub has_header: bool,
    /// Whether it came from shards, so that `verification` is only their publisher's word.
    pub is_pulled: bool,
}

impl BlockSummary {
    pub(crate) fn new(record: &BlockRecord, bytes: usize, has_header: bool) -> Self {
        Self {
            number: record.env.number,
            hash: record.hash,
            fork: record.env.fork,
            verification: record.verification,
            transactions: record.transactions.len() as u64,
            gas: record.gas_used(),
            bytes: bytes as u64,
            has_header,
            is_pulled: false,
        }
    }

    /// How much the recording proved, as far as that needs no trust in a publisher.
    pub const fn own_verification(&self) -> Verification {
        if self.is_pulled { Verification::Imported } else { self.verification }
    }

    /// Whether it lacks its header, and has a hash to vouch for one.
    pub fn awaits_header(&self) -> bool {
        !self.has_header && !self.hash.is_zero()
    }

    /// Whether a header is this block's, and has a signature for each of its transactions.
    pub(crate) fn fits(&self, record: &HeaderRecord) -> bool {
        record.header.hash_slow() == self.hash
            && record.signatures.len() as u64 == self.transactions
    }

    fn encode(&self) -> Vec<u8> {
        let mut row = [&self.hash[..], &[self.fork as u8, self.verification as u8]].concat();
        for number in [self.transactions, self.gas, self.bytes] {
            put_varint(&mut row, number);
        }
        let flags =
            (u8::from(self.has_header) * HAS_HEADER) | (u8::from(self.is_pulled) * IS_PULLED);
        row.extend((flags != 0).then_some(flags));
        row
    }

    pub(crate) fn decode(key: &[u8], row: &[u8]) -> Result<Self, DecodeError> {
        let mut row = Cursor(row);
        Ok(Self {
            number: big_endian(key)?,
            hash: row.fixed()?,
            fork: Fork::from_repr(row.byte()?).ok_or(DecodeError::Invalid("fork"))?,
            verification: Verification::from_repr(row.byte()?)
                .ok_or(DecodeError::Invalid("verification level"))?,
            transactions: row.varint()?,
            gas: row.varint()?,
            bytes: row.varint()?,
            has_header: row.0.first().is_some_and(|flags| flags & HAS_HEADER != 0),
            is_pulled: row.0.first().is_some_and(|flags| flags & IS_PULLED != 0),
        })
    }
}

/// Sums over the blocks of one fork at one verification level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The blocks' rules.
    pub fork: Fork,
    /// How much their recording proved.
    pub verification: Verification,
    /// How many they are.
    pub blocks: u64,
    /// Their transactions.
    pub transactions: u64,
    /// The gas that those used.
    pub gas: u64,
    /// Their encoded size, without code and headers.
    pub bytes: u64,
    /// How many of them have their header.
    #[serde(default)]
    pub headers: u64,
}

/// Adds a block to a list of totals, or with `sign` at -1 takes it out.
pub(crate) fn tally(totals: &mut Vec<Totals>, block: &BlockSummary, sign: i64) {
    let &BlockSummary { fork, verification, .. } = block;
    let found = totals.binary_search_by_key(&(fork, verification), |t| (t.fork, t.verification));
    let position = found.unwrap_or_else(|position| {
        totals.insert(position, Totals { fork, verification, ..Totals::default() });
        position
    });
    let sums = &mut totals[position];
    for (sum, amount) in [
        (&mut sums.blocks, 1),
        (&mut sums.transactions, block.transactions),
        (&mut sums.gas, block.gas),
        (&mut sums.bytes, block.bytes),
        (&mut sums.headers, block.has_header.into()),
    ] {
        *sum = sum.wrapping_add(amount.wrapping_mul(sign as u64));
    }
    totals.retain(|totals| totals.blocks > 0);
}

/// The writer's copy of the ranges and totals. Each change goes into the batch of its block.
#[derive(Debug)]
pub(crate) struct Catalog {
    /// From the first block of each range to its last.
    ranges: BTreeMap<u64, u64>,
    totals: Vec<Totals>,
    /// The blocks that have been compacted since they were last written.
    pub(crate) compacted: BlockRanges,
}

impl Catalog {
    pub(crate) fn load(store: &Store) -> Result<Self, ArchiveError> {
        let ranges = read_ranges(store)?.as_slice().iter().map(|r| (r.first, r.last)).collect();
        let compacted: Vec<BlockRange> = read_json(store, COMPACTED_KEY)?.unwrap_or_default();
        let compacted = compacted.into_iter().collect();
        Ok(Self { ranges, totals: read_totals(store)?, compacted })
    }

    pub(crate) fn add(&mut self, block: &BlockSummary, batch: &mut Batch) {
        let number = block.number;
        let first =
            number.checked_sub(1).and_then(|n| self.range_of(n)).map_or(number, |r| r.first);
        let last = number.checked_add(1).and_then(|n| self.take_range(n, batch)).unwrap_or(number);
        self.put_range(first, last, batch);
        batch.put(Table::Summaries, number.to_be_bytes(), &block.encode());
        self.tally(block, 1, batch);
    }

    pub(crate) fn remove(&mut self, block: &BlockSummary, batch: &mut Batch) {
        let number = block.number;
        if let Some(BlockRange { first, last }) = self.range_of(number) {
            self.take_range(first, batch);
            if first < number {
                self.put_range(first, number - 1, batch);
            }
            if number < last {
                self.put_range(number + 1, last, batch);
            }
        }
        batch.delete(Table::Summaries, number.to_be_bytes());
        self.tally(block, -1, batch);
    }

    /// Replaces the summary of a block that stays.
    pub(crate) fn update(
        &mut self,
        before: &BlockSummary,
        after: &BlockSummary,
        batch: &mut Batch,
    ) {
        batch.put(Table::Summaries, after.number.to_be_bytes(), &after.encode());
        tally(&mut self.totals, after, 1);
        self.tally(before, -1, batch);
    }

    /// Notes that these blocks are compacted, each to the given number of bytes.
    pub(crate) fn mark_compacted(&mut self, blocks: &[(BlockSummary, u64)], batch: &mut Batch) {
        let mut compacted = self.compacted.as_slice().to_vec();
        for &(before, bytes) in blocks {
            self.update(&before, &BlockSummary { bytes, ..before }, batch);
            compacted.push(BlockRange::single(before.number));
        }
        self.compacted = compacted.into_iter().collect();
        put_json(batch, COMPACTED_KEY, &self.compacted.as_slice());
    }

    pub(crate) fn unmark_compacted(&mut self, changed: &BlockRanges, batch: &mut Batch) {
        if changed.numbers().any(|number| self.compacted.contains(number)) {
            self.compacted = self.compacted.without(changed);
            put_json(batch, COMPACTED_KEY, &self.compacted.as_slice());
        }
    }

    fn range_of(&self, number: u64) -> Option<BlockRange> {
        let (&first, &last) = self.ranges.range(..=number).next_back()?;
        (number <= last).then_some(BlockRange { first, last })
    }

    fn put_range(&mut self, first: u64, last: u64, batch: &mut Batch) {
        self.ranges.insert(first, last);
        batch.put(Table::Meta, numbered_key(RANGE_PREFIX, first), &last.to_be_bytes());
    }

    fn take_range(&mut self, first: u64, batch: &mut Batch) -> Option<u64> {
        let last = self.ranges.remove(&first)?;
        batch.delete(Table::Meta, numbered_key(RANGE_PREFIX, first));
        Some(last)
    }

    fn tally(&mut self, block: &BlockSummary, sign: i64, batch: &mut Batch) {
        tally(&mut self.totals, block, sign);
        put_json(batch, TOTALS_KEY, &self.totals);
    }
}

pub(crate) fn read_ranges(store: &Store) -> Result<BlockRanges, ArchiveError> {
    let rows = numbered_rows(store, RANGE_PREFIX, 0);
    rows.map(|row| row.map(|(first, last)| BlockRange { first, last: last.max(first) })).collect()
}

pub(crate) fn read_totals(store: &Store) -> Result<Vec<Totals>, ArchiveError> {
    Ok(read_json(store, TOTALS_KEY)?.unwrap_or_default())
}

pub(crate) fn numbered_key(prefix: &[u8], number: u64) -> Vec<u8> {
    [prefix, &number.to_be_bytes()].concat()
}

/// The rows from number to number under a prefix, from `start` on.
pub(crate) fn numbered_rows<'a>(
    store: &'a Store,
    prefix: &'a [u8],
    start: u64,
) -> impl Iterator<Item = Result<(u64, u64), ArchiveError>> + 'a {
    store.scan(Table::Meta, prefix.to_vec(), numbered_key(prefix, start)).map(|row| {
        let (key, value) = row?;
        (big_endian(&key[prefix.len()..]).and_then(|number| Ok((number, big_endian(&value)?))))
            .map_err(Table::Meta.any_row().corrupt())
    })
}

fn big_endian(bytes: &[u8]) -> Result<u64, DecodeError> {
    bytes.try_into().map(u64::from_be_bytes).map_err(|_| DecodeError::Invalid("number"))
}

pub(crate) fn read_json<T: DeserializeOwned>(
    store: &Store,
    key: &[u8],
) -> Result<Option<T>, ArchiveError> {
    store.get(Table::Meta, key, |row| {
        serde_json::from_slice(row).map_err(|_| DecodeError::Invalid("JSON value"))
    })
}

pub(crate) fn put_json(batch: &mut Batch, key: &[u8], value: &impl Serialize) {
    batch.put(Table::Meta, key, &serde_json::to_vec(value).expect("plain data serialises"));
}

//! What a span of blocks says of each account and slot, in a form that is searched without decoding.

use crate::evidence::{AccountState, Evidence, Step, Steps, Touch};
use alloy_primitives::{Address, KECCAK256_EMPTY, U256, map::HashMap};
use itertools::Itertools;
use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
};
use substate_archive::{Archive, ArchiveError};
use substate_model::{Account, BlockRange, BlockRecord};

/// What a block can be listed under.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Topic {
    Account(Address),
    Slot(Address, U256),
    /// The block bears on every slot of this account.
    Storage(Address),
    /// The block may have changed any account, as an unknown reward may.
    AnyAccount,
    /// The block may have changed any slot: it is from another tool.
    AnySlot,
}

/// The blocks of a span by topic, with their evidence.
#[derive(Debug)]
pub(crate) struct Digest {
    first: u64,
    /// In the order of fingerprint and block.
    entries: Vec<Entry>,
    values: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// A keyed hash of the topic. A search meets a false match about once in 10^12 times.
    fingerprint: u64,
    /// Counted from the span's first.
    block: u32,
    /// Where its evidence starts in `values`.
    start: u32,
}

/// The start of an entry whose evidence is only in the block itself.
const NO_VALUE: u32 = u32::MAX;

/// A block that may bear on a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lead<T> {
    pub(crate) block: u64,
    /// What the block as a whole says, if that is known without reading it.
    pub(crate) evidence: Option<Evidence<T>>,
}

impl Digest {
    pub(crate) fn of(
        archive: &Archive,
        span: BlockRange,
        hasher: &RandomState,
    ) -> Result<Self, ArchiveError> {
        let mut digest = Self { first: span.first, entries: Vec::new(), values: Vec::new() };
        let mut notes = Notes::default();
        for (number, offset) in span.numbers().zip(0..) {
            let block = archive.block(number)?;
            notes.take_in(&block, &Steps::of(&block, archive)?, |topic| hasher.hash_one(topic));
            digest.add_all(offset, notes.accounts.drain());
            digest.add_all(offset, notes.slots.drain());
            let mark = |fingerprint| Entry { fingerprint, block: offset, start: NO_VALUE };
            digest.entries.extend(notes.marks.drain(..).map(mark));
        }
        digest.entries.sort_unstable();
        // A block that has both a value and a mark under one topic has to be read.
        digest.entries.dedup_by(|later, earlier| {
            let is_same = (later.fingerprint, later.block) == (earlier.fingerprint, earlier.block);
            if is_same {
                earlier.start = NO_VALUE;
            }
            is_same
        });
        digest.entries.shrink_to_fit();
        digest.values.shrink_to_fit();
        Ok(digest)
    }

    pub(crate) fn bytes(&self) -> u64 {
        (size_of::<Self>() + size_of_val(&self.entries[..]) + self.values.len()) as u64
    }

    /// The first or the last of `blocks` that is listed under any of these fingerprints.
    pub(crate) fn nearest<T: Packed>(
        &self,
        fingerprints: &[u64],
        blocks: &Range<u64>,
        is_backwards: bool,
    ) -> Option<Lead<T>> {
        let number = |entry: &Entry| self.first + u64::from(entry.block);
        let edge = if is_backwards { blocks.end } else { blocks.start };
        let nearest_under = |&fingerprint: &u64| {
            let split = self
                .entries
                .partition_point(|it| (it.fingerprint, number(it)) < (fingerprint, edge));
            let entry =
                self.entries.get(if is_backwards { split.checked_sub(1)? } else { split })?;
            (entry.fingerprint == fingerprint && blocks.contains(&number(entry))).then_some(entry)
        };
        let entries = fingerprints.iter().filter_map(nearest_under);
        let entries = entries.min_set_by_key(|entry| number(entry).abs_diff(edge));
        Some(Lead {
            block: number(entries.first()?),
            evidence: match entries[..] {
                [only] if only.start != NO_VALUE => Some(self.evidence_at(only.start)),
                _ => None,
            },
        })
    }

    fn add_all<T: Packed>(&mut self, block: u32, notes: impl Iterator<Item = (u64, Evidence<T>)>) {
        for (fingerprint, Evidence { before, after }) in notes {
            let mut start = NO_VALUE;
            if let (Some(before), Some(after)) = (before, after) {
                start = u32::try_from(self.values.len()).unwrap_or(NO_VALUE);
                self.values.push(u8::from(before != after));
                after.put(&mut self.values);
                if before != after {
                    before.put(&mut self.values);
                }
            }
            self.entries.push(Entry { fingerprint, block, start });
        }
    }

    fn evidence_at<T: Packed>(&self, start: u32) -> Evidence<T> {
        let has_changed = self.values[start as usize] != 0;
        let mut bytes = &self.values[start as usize + 1..];
        let after = T::take(&mut bytes);
        let before = if has_changed { T::take(&mut bytes) } else { after };
        Evidence { before: Some(before), after: Some(after) }
    }
}

/// The evidence of one block, by fingerprint.
#[derive(Default)]
struct Notes {
    accounts: HashMap<u64, Evidence<AccountState>>,
    slots: HashMap<u64, Evidence<U256>>,
    marks: Vec<u64>,
}

impl Notes {
    fn take_in(
        &mut self,
        block: &BlockRecord,
        steps: &Steps<'_>,
        fingerprint: impl Fn(Topic) -> u64,
    ) {
        if block.is_from_peer() {
            self.marks.extend([Topic::AnyAccount, Topic::AnySlot].map(fingerprint));
            return;
        }
        for step in steps.iter() {
            let (input, writes) = match step {
                Step::Known(input, writes) => (input, writes),
                Step::UnknownCall(called) => {
                    let topics = [Topic::Account(called), Topic::Storage(called)];
                    self.marks.extend(topics.map(&fingerprint));
                    continue;
                }
                Step::UnknownPayments(Some(payees)) => {
                    self.marks.extend(payees.iter().map(|it| fingerprint(Topic::Account(*it))));
                    continue;
                }
                Step::UnknownPayments(None) => {
                    self.marks.push(fingerprint(Topic::AnyAccount));
                    continue;
                }
            };
            for read in &input.accounts {
                let address = read.address;
                let touch = Touch::new(block, read, writes);
                note(&mut self.accounts, fingerprint(Topic::Account(address)), touch.account());
                for key in touch.keys() {
                    note(&mut self.slots, fingerprint(Topic::Slot(address, key)), touch.slot(key));
                }
                if touch.bears_on_all_slots() {
                    self.marks.push(fingerprint(Topic::Storage(address)));
                }
            }
        }
    }
}

fn note<T: Copy>(
    notes: &mut HashMap<u64, Evidence<T>>,
    fingerprint: u64,
    new: Option<Evidence<T>>,
) {
    if let Some(new) = new {
        notes.entry(fingerprint).or_insert(new).after = new.after;
    }
}

/// A value as words without their leading zeros.
pub(crate) trait Packed: Copy + PartialEq {
    fn put(&self, bytes: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Self;
}

impl Packed for U256 {
    fn put(&self, bytes: &mut Vec<u8>) {
        let length = self.byte_len();
        bytes.push(length as u8);
        bytes.extend_from_slice(&self.to_le_bytes::<32>()[..length]);
    }

    fn take(bytes: &mut &[u8]) -> Self {
        let (word, rest) = bytes[1..].split_at(bytes[0].into());
        *bytes = rest;
        Self::from_le_slice(word)
    }
}

const EXISTS: u8 = 1;
const HAS_STORAGE: u8 = 1 << 1;

impl Packed for AccountState {
    fn put(&self, bytes: &mut Vec<u8>) {
        let account = self.account.unwrap_or_default();
        bytes.push(
            u8::from(self.account.is_some()) * EXISTS + u8::from(self.has_storage) * HAS_STORAGE,
        );
        U256::from(account.nonce).put(bytes);
        account.balance.put(bytes);
        // An account without code then takes no room for its hash.
        U256::from_be_bytes((account.code_hash ^ KECCAK256_EMPTY).0).put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Self {
        let flags = bytes[0];
        *bytes = &bytes[1..];
        let account = Account {
            nonce: U256::take(bytes).to(),
            balance: U256::take(bytes),
            code_hash: KECCAK256_EMPTY ^ alloy_primitives::B256::from(U256::take(bytes)),
        };
        Self {
            account: (flags & EXISTS != 0).then_some(account),
            has_storage: flags & HAS_STORAGE != 0,
        }
    }
}

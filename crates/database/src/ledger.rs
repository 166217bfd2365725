//! How far a database has committed, kept where its recovery cannot change it.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

/// A read can fall into the middle of a write.
const READ_ATTEMPTS: usize = 5;

/// Progress counts in RocksDB's sequence numbers. It is noted after the fact, so it is never ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ledger {
    /// Tells this database from one that takes its place.
    pub(crate) identity: u64,
    /// What survives a power cut.
    pub(crate) synced: u64,
    /// What survives the death of the process.
    pub(crate) written: u64,
}

pub(crate) fn path_in(folder: &Path) -> PathBuf {
    folder.join("COMMITTED")
}

impl Ledger {
    pub(crate) fn new_identity() -> u64 {
        RandomState::new().hash_one(0)
    }

    /// `None` if there is no sound one, as in a folder from release 0.1.0.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        for _ in 0..READ_ATTEMPTS {
            let ledger = Self::parse(&fs::read_to_string(path_in(folder)).ok()?);
            if ledger.is_some() {
                return ledger;
            }
        }
        None
    }

    /// Every line is as long as the last, and within one sector, so a power cut cannot tear it.
    pub(crate) fn write(&self, file: &File) -> io::Result<()> {
        file.write_all_at(self.line().as_bytes(), 0)
    }

    fn line(&self) -> String {
        let Self { identity, synced, written } = self;
        let numbers = format!("{identity:020} {synced:020} {written:020}");
        format!("{numbers} {:08x}\n", crc32fast::hash(numbers.as_bytes()))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(str::parse);
        let mut next = || numbers.next()?.ok();
        let ledger = Self { identity: next()?, synced: next()?, written: next()? };
        text.starts_with(ledger.line().trim_end()).then_some(ledger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flipped_bit_gives_another_ledger() {
        let ledger = Ledger { identity: u64::MAX, synced: 120, written: 4_567 };
        let line = ledger.line().into_bytes();
        assert_eq!(Ledger::parse(str::from_utf8(&line).unwrap()), Some(ledger));
        for bit in 0..(line.len() - 1) * 8 {
            let mut flipped = line.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Ledger::parse(&String::from_utf8_lossy(&flipped)), None, "bit {bit}");
        }
    }
}

//! The one flaw in a log or a manifest that RocksDB must never be shown.
//!
//! Its reader spins for ever on a record whose type says that the file is recycled, in a file that
//! is not. One flipped bit gives that.

use crate::listing;
use std::{fs, path::Path, path::PathBuf};

const BLOCK_BYTES: usize = 32 << 10;
/// A checksum, a length of two bytes, and a type.
const HEADER_BYTES: usize = 7;
const WHOLE_RECORD: u8 = 1;

/// The log or manifest of a database that has this flaw, if any has.
pub(crate) fn find_trap(database: &Path) -> Option<PathBuf> {
    let has_trap = |path: &PathBuf| fs::read(path).is_ok_and(|mut journal| disarm(&mut journal));
    listing::journals(database).into_iter().find(has_trap)
}

/// Makes each such record an ordinary one, for its checksum to judge. `false` if there is none.
pub(crate) fn disarm(journal: &mut [u8]) -> bool {
    let mut has_trap = false;
    for block in journal.chunks_mut(BLOCK_BYTES) {
        let mut start = 0;
        while let Some([_, _, _, _, low, high, kind]) = block.get_mut(start..start + HEADER_BYTES) {
            if matches!(kind, 5..=8 | 11 | 131) {
                *kind = WHOLE_RECORD;
                has_trap = true;
            }
            start += HEADER_BYTES + usize::from(u16::from_le_bytes([*low, *high]));
        }
    }
    has_trap
}

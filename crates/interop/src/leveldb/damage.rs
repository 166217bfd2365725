//! Noticing damage. The LevelDB library passes over what fails its checksum, and says nothing.

use crc::{CRC_32_ISCSI, Crc, Table};
use rusty_leveldb::{
    PosixDiskEnv, Result,
    env::{Env, FileLock, Logger, RandomAccess},
};
use std::{
    cell::OnceCell,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    rc::Rc,
};

const CHECKSUM: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);
const TABLE_MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
/// What follows a table's block: the kind of compression, and the checksum.
const TRAILER_BYTES: usize = 5;
const LOG_BLOCK_BYTES: usize = 32 << 10;

fn is_intact(bytes: &[u8], stored: [u8; 4]) -> bool {
    CHECKSUM.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes() == stored
}

fn damaged(path: &Path, offset: usize) -> String {
    format!("{} is damaged at byte {offset}", path.file_name().unwrap_or_default().display())
}

/// Checks a log or a manifest. A last record that is cut short was never committed.
pub(super) fn check_log(path: &Path, log: &[u8]) -> io::Result<()> {
    for (block, start) in log.chunks(LOG_BLOCK_BYTES).zip((0..).step_by(LOG_BLOCK_BYTES)) {
        let mut at = 0;
        while let Some(&[a, b, c, d, low, high, _]) = block[at..].first_chunk()
            && block[at..].iter().any(|byte| *byte != 0)
        {
            let end = at + 7 + usize::from(u16::from_le_bytes([low, high]));
            match block.get(at + 6..end) {
                Some(record) if is_intact(record, [a, b, c, d]) => at = end,
                None if end <= LOG_BLOCK_BYTES => break,
                _ => return Err(io::Error::other(damaged(path, start + at))),
            }
        }
    }
    Ok(())
}

/// The first damage that a read of a table has met.
#[derive(Clone, Default)]
pub(crate) struct Damage(Rc<OnceCell<String>>);

impl Damage {
    pub(crate) fn check(&self) -> io::Result<()> {
        self.0.get().map_or(Ok(()), |problem| Err(io::Error::other(problem.clone())))
    }

    fn note(&self, problem: String) {
        self.0.get_or_init(|| problem);
    }
}

struct CheckedTable {
    file: Box<dyn RandomAccess>,
    path: PathBuf,
    damage: Damage,
}

impl RandomAccess for CheckedTable {
    /// The library reads a footer, a block with its trailer, or a filter without it.
    fn read_at(&self, offset: usize, bytes: &mut [u8]) -> Result<usize> {
        let is_block = |bytes: &[u8]| {
            bytes.split_last_chunk().is_some_and(|(block, stored)| is_intact(block, *stored))
        };
        let is_filter = |length: usize| {
            let mut whole = vec![0; length + TRAILER_BYTES];
            self.file.read_at(offset, &mut whole).is_ok() && is_block(&whole)
        };
        let read = self.file.read_at(offset, bytes);
        if !(bytes.ends_with(&TABLE_MAGIC) || is_block(bytes) || is_filter(bytes.len())) {
            self.damage.note(damaged(&self.path, offset));
            // The library would panic on a footer that is none.
            return Err(io::Error::from(io::ErrorKind::InvalidData).into());
        }
        read
    }
}

/// The disk, with every read of a table checked.
pub(super) struct CheckedDisk(pub(super) PosixDiskEnv, pub(super) Damage);

macro_rules! delegate {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)+) => {$(
        fn $method(&self, $($argument: $kind),*) -> $result {
            self.0.$method($($argument),*)
        }
    )+};
}

impl Env for CheckedDisk {
    fn open_random_access_file(&self, path: &Path) -> Result<Box<dyn RandomAccess>> {
        let file = self.0.open_random_access_file(path);
        let file = file.inspect_err(|error| self.1.note(error.to_string()))?;
        Ok(Box::new(CheckedTable { file, path: path.to_owned(), damage: self.1.clone() }))
    }

    fn size_of(&self, path: &Path) -> Result<usize> {
        let size = self.0.size_of(path);
        let is_table = path.extension().is_some_and(|extension| extension == "ldb");
        if is_table && !size.as_ref().is_ok_and(|size| *size >= 48) {
            self.1.note(damaged(path, 0));
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        size
    }

    delegate! {
        open_sequential_file(path: &Path) -> Result<Box<dyn Read>>;
        open_writable_file(path: &Path) -> Result<Box<dyn Write>>;
        open_appendable_file(path: &Path) -> Result<Box<dyn Write>>;
        exists(path: &Path) -> Result<bool>;
        children(path: &Path) -> Result<Vec<PathBuf>>;
        delete(path: &Path) -> Result<()>;
        mkdir(path: &Path) -> Result<()>;
        rmdir(path: &Path) -> Result<()>;
        rename(from: &Path, to: &Path) -> Result<()>;
        lock(path: &Path) -> Result<FileLock>;
        unlock(lock: FileLock) -> Result<()>;
        new_logger(path: &Path) -> Result<Logger>;
        micros() -> u64;
        sleep_for(micros: u32) -> ();
    }
}

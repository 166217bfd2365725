//! The peers' LevelDB databases.

mod damage;

pub(crate) use damage::Damage;

use damage::{CheckedDisk, check_log};
use rusty_leveldb::{
    CompressorId, DB, DBIterator, LdbIterator, Options, PosixDiskEnv, compressor::SnappyCompressor,
};
use std::{fs, io, path::Path, rc::Rc};
use substate_model::TxPosition;
use tempfile::TempDir;

pub(crate) const SUBSTATE_PREFIX: &[u8] = b"1s";
pub(crate) const CODE_PREFIX: &[u8] = b"1c";

pub(crate) fn substate_key(TxPosition { block, index }: TxPosition) -> Vec<u8> {
    [SUBSTATE_PREFIX, &block.to_be_bytes(), &u64::from(index).to_be_bytes()].concat()
}

pub(crate) fn create(path: &Path) -> io::Result<DB> {
    DB::open(
        path,
        Options {
            compressor: SnappyCompressor::ID,
            write_buffer_size: 64 << 20,
            ..Options::default()
        },
    )
    .map_err(io::Error::other)
}

pub(crate) fn is_database(path: &Path) -> bool {
    path.join("CURRENT").is_file()
}

/// Someone else's database. Opening one writes to it, so this is a stand-in: links to its tables,
/// which are never changed in place, and copies of its few other files.
pub(crate) struct Borrowed {
    cursor: DBIterator,
    database: DB,
    _folder: TempDir,
}

impl Borrowed {
    pub(crate) fn open(path: &Path, damage: &Damage) -> io::Result<Self> {
        let folder = TempDir::new()?;
        for entry in fs::read_dir(std::path::absolute(path)?)? {
            let (original, name) = entry
                .map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
            if let Some(number) = name.strip_suffix(".ldb").or(name.strip_suffix(".sst")) {
                std::os::unix::fs::symlink(original, folder.path().join(format!("{number}.ldb")))?;
            } else if name == "CURRENT" || name.starts_with("MANIFEST-") || name.ends_with(".log") {
                let bytes = fs::read(&original)?;
                if name != "CURRENT" {
                    check_log(&original, &bytes)?;
                }
                fs::write(folder.path().join(name), bytes)?;
            }
        }
        let options = Options {
            create_if_missing: false,
            paranoid_checks: true,
            env: Rc::new(Box::new(CheckedDisk(PosixDiskEnv::new(), damage.clone()))),
            ..Options::default()
        };
        let mut database = DB::open(folder.path(), options).map_err(io::Error::other)?;
        Ok(Self {
            cursor: database.new_iter().map_err(io::Error::other)?,
            database,
            _folder: folder,
        })
    }

    /// Through a cursor: a plain lookup can start a compaction, which takes files from under other cursors.
    pub(crate) fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        self.cursor.seek(key);
        self.cursor.current().filter(|(found, _)| found == key).map(|(_, value)| value.into())
    }

    /// The rows from `start` on.
    pub(crate) fn rows(
        &mut self,
        start: &[u8],
    ) -> io::Result<impl Iterator<Item = (Vec<u8>, Vec<u8>)> + use<>> {
        let mut cursor = self.database.new_iter().map_err(io::Error::other)?;
        cursor.seek(start);
        Ok(std::iter::from_fn(move || {
            let (key, value) = cursor.current().filter(|_| cursor.valid())?;
            cursor.advance();
            Some((key.into(), value.into()))
        }))
    }
}

//! A note beside the database of what it held at its last sync, to name what damage has taken.

use crate::{Archive, ArchiveError, folder::io_error};
use serde::{Deserialize, Serialize};
use std::{fs, io::Write, path::Path};
use substate_model::{BlockRange, BlockRanges, Chain};

const NAME: &str = "CONTENTS";

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub(crate) chain: Chain,
    ranges: Vec<BlockRange>,
}

impl Contents {
    /// `None` if there is no sound note. Only messages and repairs need one.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let text = fs::read_to_string(folder.join(NAME)).ok()?;
        let (json, stored) = text.trim_end().rsplit_once('\n')?;
        (stored == checksum(json)).then(|| serde_json::from_str(json).ok())?
    }

    /// Brings the note in `folder` up to date with an archive that has been synced.
    pub(crate) fn save(archive: &Archive, folder: &Path) -> Result<(), ArchiveError> {
        let Some(chain) = archive.chain()? else { return Ok(()) };
        let contents = Self { chain, ranges: archive.ranges()?.as_slice().to_vec() };
        if Self::read(folder).as_ref() == Some(&contents) {
            return Ok(());
        }
        let json = serde_json::to_string(&contents).expect("plain data serialises");
        let path = folder.join(NAME);
        let write = || {
            let mut file = atomic_write_file::AtomicWriteFile::open(&path)?;
            writeln!(file, "{json}\n{}", checksum(&json))?;
            file.commit()
        };
        write().map_err(io_error(&path))
    }

    pub(crate) fn ranges(&self) -> BlockRanges {
        self.ranges.iter().copied().collect()
    }
}

fn checksum(json: &str) -> String {
    format!("{:08x}", crc32fast::hash(json.as_bytes()))
}

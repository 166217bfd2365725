//! The `FORMAT` file, which says what a folder holds, and is also its writer's lock.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Read},
    os::unix::fs::FileExt,
    path::Path,
};

const NAME: &str = "FORMAT";
const MAX_BYTES: u64 = 64;

/// A kind of store, and the version of it that this program writes.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The words before the version in the file, such as `substate archive`.
    pub kind: &'static str,
    /// Every version from 1 to this one can be read.
    pub version: u32,
}

/// What a folder holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Occupant {
    /// It is missing or empty, so a store may be made there.
    Nothing,
    /// A store of the kind asked for, in this version.
    Store(u32),
    /// A store of the kind asked for, in a version that this program cannot read.
    UnknownVersion(String),
    /// Files that belong to someone else.
    Foreign,
}

/// The lock on a store's folder.
#[derive(Debug)]
pub struct Marker {
    file: File,
    format: Format,
}

impl Format {
    /// Looks at a folder without changing it.
    pub fn inspect(self, folder: &Path) -> io::Result<Occupant> {
        let names = match fs::read_dir(folder) {
            Ok(entries) => entries.flatten().map(|entry| entry.file_name()),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Occupant::Nothing),
            Err(error) if error.kind() == ErrorKind::NotADirectory => return Ok(Occupant::Foreign),
            Err(error) => return Err(error),
        };
        // The root of a fresh volume holds `lost+found`.
        let is_bare = names.take(3).all(|name| name == NAME || name == "lost+found");

        let mut bytes = Vec::new();
        let file = File::open(folder.join(NAME));
        match file.and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            Err(_) if is_bare => Ok(Occupant::Nothing),
            // Its first writer has made the file, and has yet to fill it.
            Ok(0) if is_bare => Ok(Occupant::Store(self.version)),
            _ => Ok(self.occupant_named(String::from_utf8_lossy(&bytes).trim())),
        }
    }

    /// Whether a folder is a store of this kind, sound or not.
    pub fn is_in(self, folder: &Path) -> bool {
        folder.join(NAME).is_file() && matches!(self.inspect(folder), Ok(Occupant::Store(_)))
    }

    /// Takes the lock on a folder, which it creates if need be. A new store is stamped at once.
    pub fn lock(self, folder: &Path) -> Result<Marker, TryLockError> {
        let open = || {
            fs::create_dir_all(folder)?;
            File::options().write(true).create(true).truncate(false).open(folder.join(NAME))
        };
        let marker = Marker { file: open().map_err(TryLockError::Error)?, format: self };
        marker.file.try_lock()?;
        if marker.file.metadata().map_err(TryLockError::Error)?.len() == 0 {
            marker.stamp().map_err(TryLockError::Error)?;
        }
        Ok(marker)
    }

    fn occupant_named(self, line: &str) -> Occupant {
        let Some(version) = line.strip_prefix(self.kind).and_then(|rest| rest.strip_prefix(' '))
        else {
            return Occupant::Foreign;
        };
        match version.parse() {
            Ok(known) if (1..=self.version).contains(&known) => Occupant::Store(known),
            _ => Occupant::UnknownVersion(version.to_owned()),
        }
    }
}

impl Marker {
    /// Writes the current version in place, since the file is also the lock.
    pub fn stamp(&self) -> io::Result<()> {
        let line = format!("{} {}\n", self.format.kind, self.format.version);
        self.file.write_all_at(line.as_bytes(), 0)?;
        self.file.set_len(line.len() as u64)?;
        self.file.sync_all()
    }
}

//! Finding the fixture files in folders and tar archives.

use crate::{InputError, RecordError, source::files_in};
use std::{
    cell::Cell,
    io::{self, Read},
    path::{Path, PathBuf},
};
use substate_files::{MAX_TEXT_BYTES, open, text_of};

/// The tar reader keeps an entry's name and attributes in memory, however long they claim to be.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;

/// Gives `send` the name and text of each fixture file at or under `path`.
pub(super) fn read_fixtures(
    path: &Path,
    send: &impl Fn((PathBuf, String)) -> Result<(), RecordError>,
) -> Result<(), RecordError> {
    let in_file = RecordError::in_file::<InputError>(path);
    if path.is_dir() {
        let files = files_in(path, &[".json", ".tar"]).map_err(in_file)?;
        return files.iter().try_for_each(|file| read_fixtures(file, send));
    }
    let bytes = open(path).map_err(&in_file)?;
    if !path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains(".tar"))
    {
        return send((path.to_owned(), text_of(bytes).map_err(in_file)?));
    }

    let io = |error: io::Error| in_file(error.into());
    let ration = Cell::new(MAX_TAR_HEADER_BYTES);
    for entry in tar::Archive::new(Rationed { bytes, left: &ration }).entries().map_err(io)? {
        let mut entry = entry.map_err(io)?;
        let name = entry.path().map_err(io)?.into_owned();
        let is_hidden =
            name.iter().any(|part| part != "." && part.as_encoded_bytes().starts_with(b"."));
        ration.set(u64::MAX);
        if name.extension().is_some_and(|ending| ending == "json") && !is_hidden {
            let name = path.join(name.strip_prefix("/").unwrap_or(&name));
            let text = text_of(entry).map_err(RecordError::in_file(&name))?;
            send((name, text))?;
        } else {
            io::copy(&mut entry.by_ref().take(MAX_TEXT_BYTES), &mut io::sink()).map_err(io)?;
        }
        ration.set(MAX_TAR_HEADER_BYTES);
    }
    Ok(())
}

/// A reader with a limit that can be renewed while it is lent out.
struct Rationed<'a, R> {
    bytes: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        let left = self.left.get().checked_sub(length as u64).ok_or_else(|| {
            io::Error::other("an entry is over the limit of 256 MiB, or its name over 1 MiB")
        })?;
        self.left.set(left);
        Ok(length)
    }
}

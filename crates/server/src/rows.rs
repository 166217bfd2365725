//! A job's rows: a file of JSON Lines, of which a checkpoint vouches for a prefix.

use crate::job::RowCounts;
use serde::{Deserialize, Serialize};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

/// Reaching any row takes reading fewer than this many.
const ROWS_PER_MARK: u64 = 4096;
const BUFFER_BYTES: usize = 256 << 10;

/// Which prefix of the file counts, and where its rows are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowIndex {
    pub(crate) counts: RowCounts,
    /// The offset of every [`ROWS_PER_MARK`]th row.
    marks: Vec<u64>,
}

impl RowIndex {
    /// The lines from row `first` on.
    pub(crate) fn read(&self, path: &Path, first: u64) -> io::Result<Box<dyn BufRead + Send>> {
        if first >= self.counts.stored {
            return Ok(Box::new(io::empty()));
        }
        let (mut file, offset) = (File::open(path)?, self.marks[(first / ROWS_PER_MARK) as usize]);
        file.seek(SeekFrom::Start(offset))?;
        let mut lines =
            BufReader::with_capacity(BUFFER_BYTES, file.take(self.counts.bytes - offset));
        for _ in 0..first % ROWS_PER_MARK {
            lines.skip_until(b'\n')?;
        }
        Ok(Box::new(lines))
    }
}

pub(crate) struct RowWriter {
    pub(crate) index: RowIndex,
    path: PathBuf,
    limit_bytes: u64,
    /// Opened at the first row, as many jobs have none.
    file: Option<BufWriter<File>>,
}

impl RowWriter {
    /// Goes on after the rows of `index`. Whatever the file has beyond them is overwritten.
    pub(crate) const fn new(path: PathBuf, index: RowIndex, limit_bytes: u64) -> Self {
        Self { index, path, limit_bytes, file: None }
    }

    /// Whether there is room for a row; if not, it is counted. The last quarter is for findings.
    pub(crate) fn admits(&mut self, is_finding: bool) -> bool {
        let room = if is_finding { self.limit_bytes } else { self.limit_bytes / 4 * 3 };
        let has_room = self.index.counts.bytes < room;
        self.index.counts.dropped += u64::from(!has_room);
        has_room
    }

    pub(crate) fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let RowIndex { counts, marks } = &mut self.index;
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let file = File::options().append(true).create(true).open(&self.path)?;
                if file.metadata()?.len() < counts.bytes {
                    return Err(io::Error::other("the file of rows has lost its end"));
                }
                file.set_len(counts.bytes)?;
                self.file.insert(BufWriter::with_capacity(BUFFER_BYTES, file))
            }
        };
        file.write_all(line)?;
        if counts.stored.is_multiple_of(ROWS_PER_MARK) {
            marks.push(counts.bytes);
        }
        counts.stored += 1;
        counts.bytes += line.len() as u64;
        Ok(())
    }

    /// Empties the buffer. The returned step, which is slow, makes the rows so far durable.
    pub(crate) fn flush(&mut self) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
        let file = self
            .file
            .as_mut()
            .map(|file| file.flush().and_then(|()| file.get_ref().try_clone()))
            .transpose()?;
        Ok(move || file.map_or(Ok(()), |file| file.sync_data()))
    }
}

//! A job's rows: a file of JSON Lines in zstd frames, of which a checkpoint vouches for a prefix.

use crate::job::RowCounts;
use serde::{Deserialize, Serialize};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

/// Reaching any row takes reading fewer than this many, or about this many bytes.
pub(crate) const ROWS_PER_MARK: u64 = 4096;
const BYTES_PER_MARK: u64 = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const COMPRESSION_LEVEL: i32 = 1;

/// Which prefix of the file counts, and where its rows are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowIndex {
    pub(crate) counts: RowCounts,
    /// In format 1, whose files are not compressed: the offset of every [`ROWS_PER_MARK`]th row.
    #[serde(default, rename = "marks", skip_serializing_if = "Vec::is_empty")]
    plain_offsets: Vec<u64>,
    /// Some of the places where a frame begins, the first among them.
    #[serde(default)]
    frames: Vec<Mark>,
    /// The size of the longest row.
    #[serde(default)]
    pub(crate) longest_bytes: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Mark {
    row: u64,
    offset: u64,
    /// The size of the rows before it.
    text_bytes: u64,
}

/// The files that a job's rows may be in.
pub(crate) struct RowPaths {
    pub(crate) compressed: PathBuf,
    /// In format 1.
    pub(crate) plain: PathBuf,
}

impl RowIndex {
    /// Whether its rows are of format 1, and so lack columns that reports refer to.
    pub(crate) const fn is_of_format_1(&self) -> bool {
        !self.plain_offsets.is_empty()
    }

    /// The first row after `row` that can be reached without reading that one.
    pub(crate) fn stretch_end(&self, row: u64) -> u64 {
        let end = match self.frames.iter().find(|mark| mark.row > row) {
            Some(mark) => mark.row,
            None if self.is_of_format_1() => (row + 1).next_multiple_of(ROWS_PER_MARK),
            None => u64::MAX,
        };
        end.min(self.counts.stored)
    }

    /// The row after the last that a page from `first` on can have.
    pub(crate) fn page_end(&self, first: u64, rows: u64, bytes: u64) -> u64 {
        let mut later = self.frames.iter().skip_while(|mark| mark.row <= first).peekable();
        let start_bytes = later.peek().map_or(0, |mark| mark.text_bytes);
        let full = later.find(|mark| mark.text_bytes - start_bytes >= bytes);
        first.saturating_add(rows).min(full.map_or(self.counts.stored, |mark| mark.row))
    }

    /// The lines from row `first` on, up to `last` at least.
    ///
    /// A frame's checksum is at its end, so only a reader that reads all is sure of what it has read.
    pub(crate) fn read(
        &self,
        paths: &RowPaths,
        first: u64,
        last: u64,
    ) -> io::Result<Box<dyn BufRead + Send>> {
        if first >= self.counts.stored {
            return Ok(Box::new(io::empty()));
        }
        let (skipped, text): (u64, Box<dyn Read + Send>) = if self.frames.is_empty() {
            let start = self.plain_offsets[(first / ROWS_PER_MARK) as usize];
            let end = self.plain_offsets.get((last / ROWS_PER_MARK + 1) as usize);
            let part = open_part(&paths.plain, start, end.copied(), self.counts.bytes)?;
            (first % ROWS_PER_MARK, Box::new(part))
        } else {
            let start = self.frames[self.frames.partition_point(|mark| mark.row <= first) - 1];
            let end = self.frames.iter().find(|mark| mark.row > last).map(|mark| mark.offset);
            let part = open_part(&paths.compressed, start.offset, end, self.counts.file_bytes)?;
            (first - start.row, Box::new(zstd::Decoder::new(part)?))
        };
        let mut lines = BufReader::with_capacity(BUFFER_BYTES, text);
        for _ in 0..skipped {
            lines.skip_until(b'\n')?;
        }
        Ok(Box::new(lines))
    }
}

/// A part of a file that must be at least `whole_bytes` long.
fn open_part(
    path: &Path,
    start: u64,
    end: Option<u64>,
    whole_bytes: u64,
) -> io::Result<impl Read + use<>> {
    let mut file = File::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other("the file of rows is gone; run the job again"),
        _ => error,
    })?;
    require_length(&file, whole_bytes)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file.take(end.unwrap_or(whole_bytes) - start))
}

fn require_length(file: &File, bytes: u64) -> io::Result<()> {
    if file.metadata()?.len() < bytes {
        return Err(io::Error::other("the file of rows has lost its end"));
    }
    Ok(())
}

pub(crate) struct RowWriter {
    /// It covers whole frames only after a flush.
    pub(crate) index: RowIndex,
    path: PathBuf,
    limit_bytes: u64,
    /// Opened at the first row, as many jobs have none.
    file: Option<File>,
    frame: Option<BufWriter<zstd::Encoder<'static, File>>>,
    /// The size of the rows in the open frame, before compression.
    frame_bytes: u64,
}

impl RowWriter {
    /// Goes on after the rows of `index`. Whatever the file has beyond them is overwritten.
    pub(crate) const fn new(path: PathBuf, index: RowIndex, limit_bytes: u64) -> Self {
        Self { index, path, limit_bytes, file: None, frame: None, frame_bytes: 0 }
    }

    /// Adds a row, or counts it as dropped. The last quarter of the room is for findings.
    pub(crate) fn append(&mut self, line: &mut dyn BufRead, is_finding: bool) -> io::Result<()> {
        let room = if is_finding { self.limit_bytes } else { self.limit_bytes / 4 * 3 };
        let counts = self.index.counts;
        let is_mark_due = self.index.frames.last().is_none_or(|mark| {
            counts.stored - mark.row >= ROWS_PER_MARK
                || counts.bytes - mark.text_bytes >= BYTES_PER_MARK
        });
        // Only the end of a frame tells how much room it takes.
        if is_mark_due || counts.file_bytes + self.frame_bytes >= room && counts.file_bytes < room {
            self.end_frame()?;
        }
        let offset = self.index.counts.file_bytes;
        if offset >= room {
            self.index.counts.dropped += 1;
            return Ok(());
        }
        if is_mark_due {
            self.index.frames.push(Mark { row: counts.stored, offset, text_bytes: counts.bytes });
        }

        let frame = self.open_frame()?;
        let mut bytes = 0;
        while let part @ [_, ..] = line.fill_buf()? {
            frame.write_all(part)?;
            let length = part.len();
            line.consume(length);
            bytes += length as u64;
        }
        self.frame_bytes += bytes;
        self.index.longest_bytes = self.index.longest_bytes.max(bytes);
        self.index.counts.stored += 1;
        self.index.counts.bytes += bytes;
        Ok(())
    }

    fn open_frame(&mut self) -> io::Result<&mut (impl Write + use<>)> {
        let frame = match self.frame.take() {
            Some(frame) => frame,
            None => {
                let mut encoder =
                    zstd::Encoder::new(self.open_file()?.try_clone()?, COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                BufWriter::with_capacity(BUFFER_BYTES, encoder)
            }
        };
        Ok(self.frame.insert(frame))
    }

    fn open_file(&mut self) -> io::Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                let file = File::options().append(true).create(true).open(&self.path)?;
                require_length(&file, self.index.counts.file_bytes)?;
                file.set_len(self.index.counts.file_bytes)?;
                file
            }
        };
        Ok(self.file.insert(file))
    }

    fn end_frame(&mut self) -> io::Result<()> {
        if let Some(frame) = self.frame.take() {
            let file = frame.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
            self.index.counts.file_bytes = file.metadata()?.len();
            self.frame_bytes = 0;
        }
        Ok(())
    }

    /// Ends the frame. The returned step, which is slow, makes the rows so far durable.
    pub(crate) fn flush(&mut self) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
        self.end_frame()?;
        let file = self.file.as_ref().map(File::try_clone).transpose()?;
        Ok(move || file.map_or(Ok(()), |file| file.sync_data()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_row_is_found_whatever_the_checkpoints() {
        let folder = tempfile::tempdir().unwrap();
        let paths = RowPaths { compressed: folder.path().join("rows"), plain: PathBuf::new() };
        let mut index = RowIndex::default();
        for numbers in [0..1, 1..4096, 4096..4097, 4097..10_000] {
            let mut writer = RowWriter::new(paths.compressed.clone(), index, u64::MAX);
            for number in numbers {
                writer.append(&mut format!("{number}\n").as_bytes(), false).unwrap();
            }
            writer.flush().unwrap()().unwrap();
            index = writer.index.clone();
            // No checkpoint vouches for this one.
            writer.append(&mut &b"lost\n"[..], false).unwrap();
            writer.flush().unwrap()().unwrap();
        }
        for first in [0, 1, 4095, 4096, 4097, 8191, 8192, 9998] {
            let lines = index.read(&paths, first, first + 1).unwrap().lines().take(2);
            let expected = [first, first + 1].map(|number| number.to_string());
            assert_eq!(Vec::from_iter(lines.map(Result::unwrap)), expected);
        }
        assert_eq!(index.read(&paths, 0, u64::MAX).unwrap().lines().count(), 10_000);
    }
}

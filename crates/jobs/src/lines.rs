//! Rows as lines of JSON, on their way from a worker to whoever keeps them.

use crate::Monitor;
use serde::Serialize;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use tempfile::SpooledTempFile;

/// More than this goes to a temporary file: the traces of one block can take gigabytes.
const MEMORY_BYTES: usize = 1 << 20;

/// The rows of one chunk of blocks.
#[derive(Default)]
pub(crate) struct Lines {
    text: Option<BufWriter<Counted>>,
    rows: Vec<Line>,
}

struct Line {
    bytes: u64,
    is_finding: bool,
}

/// Counts what has left the buffer. JSON comes in many small writes, which must be plain copies.
struct Counted {
    file: SpooledTempFile,
    bytes: u64,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|written| self.bytes += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Lines {
    pub(crate) fn push(&mut self, row: &impl Serialize, is_finding: bool) -> io::Result<()> {
        let text = self.text.get_or_insert_with(|| {
            BufWriter::new(Counted { file: SpooledTempFile::new(MEMORY_BYTES), bytes: 0 })
        });
        let length = |text: &BufWriter<Counted>| text.get_ref().bytes + text.buffer().len() as u64;
        let start = length(text);
        serde_json::to_writer(&mut *text, row)?;
        text.write_all(b"\n")?;
        self.rows.push(Line { bytes: length(text) - start, is_finding });
        Ok(())
    }

    pub(crate) fn pass_to(self, monitor: &mut dyn Monitor) -> io::Result<()> {
        let Some(text) = self.text else { return Ok(()) };
        let mut text = text.into_inner().map_err(io::IntoInnerError::into_error)?.file;
        text.rewind()?;
        let mut text = BufReader::new(text);
        for Line { bytes, is_finding } in self.rows {
            let mut line = text.by_ref().take(bytes);
            monitor.row(&mut line, is_finding)?;
            io::copy(&mut line, &mut io::sink())?;
        }
        Ok(())
    }
}

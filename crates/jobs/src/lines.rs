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
    text: Option<BufWriter<SpooledTempFile>>,
    rows: Vec<Line>,
}

struct Line {
    bytes: u64,
    is_finding: bool,
}

/// Counts what passes through it.
struct Counted<W>(W, u64);

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|written| self.1 += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Lines {
    pub(crate) fn push(&mut self, row: &impl Serialize, is_finding: bool) -> io::Result<()> {
        let text =
            self.text.get_or_insert_with(|| BufWriter::new(SpooledTempFile::new(MEMORY_BYTES)));
        let mut line = Counted(text, 0);
        serde_json::to_writer(&mut line, row)?;
        line.write_all(b"\n")?;
        self.rows.push(Line { bytes: line.1, is_finding });
        Ok(())
    }

    pub(crate) fn pass_to(self, monitor: &mut dyn Monitor) -> io::Result<()> {
        let Some(text) = self.text else { return Ok(()) };
        let mut text = text.into_inner()?;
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

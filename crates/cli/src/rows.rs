//! A job's rows, written to a file that appears only when it is whole.

use crate::{output::Output, progress::Bar};
use eyre::WrapErr;
use std::{
    io::{self, BufRead, BufWriter, Write},
    path::PathBuf,
};
use substate_jobs::{Monitor, Progress};
use substate_rows::{Columns, RowEncoder, RowFormat};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct RowsArgs {
    /// Also write a row for each transaction: .csv, .parquet, or else JSON Lines
    #[arg(long, value_name = "FILE")]
    rows: Option<PathBuf>,
}

pub(crate) struct RowFile {
    path: PathBuf,
    encoder: RowEncoder,
    file: BufWriter<Output>,
    line: Vec<u8>,
    ready: Vec<u8>,
}

/// A progress bar, and the file for the rows if they are asked for.
pub(crate) struct Sink {
    pub(crate) bar: Bar,
    pub(crate) rows: Option<RowFile>,
}

impl RowsArgs {
    pub(crate) fn create(self, columns: Option<Columns>) -> eyre::Result<Option<RowFile>> {
        let Some((path, columns)) = self.rows.zip(columns) else { return Ok(None) };
        let encoder = RowEncoder::new(RowFormat::of(&path), columns)?;
        let file =
            BufWriter::new(Output::create(&path).wrap_err_with(|| path.display().to_string())?);
        Ok(Some(RowFile { path, encoder, file, line: Vec::new(), ready: Vec::new() }))
    }
}

impl RowFile {
    fn push(&mut self, line: &mut dyn BufRead) -> io::Result<()> {
        self.line.clear();
        line.read_to_end(&mut self.line)?;
        self.encoder.push(&self.line, &mut self.ready)?;
        self.file.write_all(self.ready.drain(..).as_slice())
    }

    pub(crate) fn finish(self) -> eyre::Result<()> {
        let Self { path, encoder, mut file, mut ready, .. } = self;
        let commit = || {
            encoder.finish(&mut ready)?;
            file.write_all(&ready)?;
            file.into_inner().map_err(io::IntoInnerError::into_error)?.commit()
        };
        commit().wrap_err_with(|| path.display().to_string())
    }
}

impl Monitor for Sink {
    fn progress(&mut self, progress: Progress) {
        self.bar.progress(progress);
    }

    fn wants_rows(&self) -> bool {
        self.rows.is_some()
    }

    fn row(&mut self, line: &mut dyn BufRead, _: bool) -> io::Result<()> {
        self.rows.as_mut().map_or(Ok(()), |rows| rows.push(line))
    }
}

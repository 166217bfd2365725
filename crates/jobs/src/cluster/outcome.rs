//! The bytes that a task returns: one zstd stream with its rows, and then its checkpoint.

use crate::Monitor;
use serde::{Serialize, de::DeserializeOwned};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

/// The byte in front of each part.
const ROW: u8 = 0;
const FINDING: u8 = 1;
const CHECKPOINT: u8 = 2;
const COMPRESSION_LEVEL: i32 = 1;

pub(super) struct OutcomeWriter(BufWriter<zstd::Encoder<'static, Vec<u8>>>);

impl OutcomeWriter {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::new(zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?)))
    }

    pub(super) fn add_row(&mut self, row: &impl Serialize, is_finding: bool) -> io::Result<()> {
        self.0.write_all(&[if is_finding { FINDING } else { ROW }])?;
        serde_json::to_writer(&mut self.0, row)?;
        self.0.write_all(b"\n")
    }

    pub(super) fn finish(mut self, checkpoint: &impl Serialize) -> io::Result<Vec<u8>> {
        self.0.write_all(&[CHECKPOINT])?;
        bincode::serde::encode_into_std_write(checkpoint, &mut self.0, bincode::config::standard())
            .map_err(io::Error::other)?;
        self.0.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
    }
}

/// Passes the rows to `monitor`, and returns the checkpoint.
pub(super) fn read_outcome<T: DeserializeOwned>(
    bytes: &[u8],
    monitor: &mut dyn Monitor,
) -> io::Result<T> {
    let mut stream = BufReader::new(zstd::Decoder::with_buffer(bytes)?);
    let mut kind = [ROW];
    let mut line = Vec::new();
    loop {
        stream.read_exact(&mut kind)?;
        if kind == [CHECKPOINT] {
            return bincode::serde::decode_from_std_read(&mut stream, bincode::config::standard())
                .map_err(io::Error::other);
        }
        line.clear();
        stream.read_until(b'\n', &mut line)?;
        monitor.row(&mut &line[..], kind == [FINDING])?;
    }
}

//! Bodies that wait for a client on disk, so that a slow client holds little memory.

use crate::error::Problem;
use axum::{
    body::Body,
    http::header::{CONTENT_LENGTH, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use std::{
    io::{self, BufWriter, Read, Seek, Write},
    sync::atomic::{AtomicU64, Ordering},
};
use tempfile::SpooledTempFile;

pub(super) const JSON: &str = "application/json";
/// A body up to this size stays in memory, and a larger one is sent in pieces of this size.
pub(super) const PIECE_BYTES: usize = 128 << 10;
/// What all bodies together may take of the folder for temporary files.
const MAX_SPOOLED_BYTES: u64 = 4 << 30;

static SPOOLED_BYTES: AtomicU64 = AtomicU64::new(0);

/// A body that is being written.
pub(super) type Spool = BufWriter<Spooled>;

/// A body in memory or in a temporary file.
pub(super) struct Spooled {
    content: SpooledTempFile,
    pub(super) bytes: u64,
}

pub(super) fn new() -> Spool {
    BufWriter::new(Spooled { content: SpooledTempFile::new(PIECE_BYTES), bytes: 0 })
}

/// Makes a body ready to be read from its start.
pub(super) fn finish(spool: Spool) -> io::Result<Spooled> {
    let mut spooled = spool.into_inner().map_err(io::IntoInnerError::into_error)?;
    spooled.content.rewind()?;
    Ok(spooled)
}

pub(super) fn write_json(spool: &mut Spool, value: &impl Serialize) -> io::Result<()> {
    Ok(serde_json::to_writer(spool, value)?)
}

/// An answer of any size.
pub(super) fn json(value: &impl Serialize) -> Result<Response, Problem> {
    let mut spool = new();
    write_json(&mut spool, value)?;
    respond(spool, JSON)
}

/// The same for text.
pub(super) fn text(text: &str, media_type: &'static str) -> Result<Response, Problem> {
    let mut spool = new();
    spool.write_all(text.as_bytes())?;
    respond(spool, media_type)
}

pub(super) fn respond(spool: Spool, media_type: &'static str) -> Result<Response, Problem> {
    let mut spooled = finish(spool)?;
    let length = [(CONTENT_LENGTH, spooled.bytes)];
    if !spooled.content.is_rolled() {
        return Ok(([(CONTENT_TYPE, media_type)], piece_of(&mut spooled)?).into_response());
    }
    Ok((length, stream(media_type, move || piece_of(&mut spooled))).into_response())
}

pub(super) fn piece_of(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut piece = Vec::new();
    source.take(PIECE_BYTES as u64).read_to_end(&mut piece)?;
    Ok(piece)
}

/// Sends pieces until one is empty. A client that reads slowly holds no thread.
///
/// An error breaks the connection off, so that no client takes a part for the whole.
pub(super) fn stream(
    media_type: &'static str,
    next: impl FnMut() -> io::Result<Vec<u8>> + Send + 'static,
) -> Response {
    let pieces = futures_util::stream::try_unfold(next, async |mut next| {
        let (piece, next) = tokio::task::spawn_blocking(|| (next(), next)).await?;
        piece.map(|piece| (!piece.is_empty()).then_some((piece, next)))
    });
    ([(CONTENT_TYPE, media_type)], Body::from_stream(pieces)).into_response()
}

impl Write for Spooled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.content.is_rolled() && SPOOLED_BYTES.load(Ordering::Relaxed) > MAX_SPOOLED_BYTES {
            let problem = "the answers that wait for their clients come to over 4 GiB";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, problem));
        }
        let written = self.content.write(bytes)?;
        self.bytes += written as u64;
        SPOOLED_BYTES.fetch_add(written as u64, Ordering::Relaxed);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.content.flush()
    }
}

impl Read for Spooled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content.read(buffer)
    }
}

impl Drop for Spooled {
    fn drop(&mut self) {
        SPOOLED_BYTES.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

//! zstd, with one context kept for each thread: making one costs more than a small frame.

use crate::DecodeError;
use std::cell::RefCell;
use zstd::zstd_safe::{self, CCtx, DCtx};

/// The most that a block or a contract may unpack to.
pub(crate) const MAX_UNPACKED_BYTES: usize = 128 << 20;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// Appends one frame to `out`. `context` is earlier text that the frame may refer to.
pub(crate) fn compress(data: &[u8], context: &[u8], level: i32, out: &mut Vec<u8>) {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(data.len()));
    COMPRESSOR
        .with_borrow_mut(|zstd| zstd.compress_using_dict(&mut frame, data, context, level))
        .expect("the buffer has room for the worst case");
    out.extend_from_slice(&frame);
}

pub(crate) fn decompress(frame: &[u8], context: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let Ok(Some(size)) = zstd_safe::get_frame_content_size(frame) else {
        return Err(DecodeError::Invalid("zstd frame header"));
    };
    if size > MAX_UNPACKED_BYTES as u64 {
        return Err(DecodeError::TooLarge);
    }
    let mut data = Vec::with_capacity(size as usize);
    DECOMPRESSOR
        .with_borrow_mut(|zstd| zstd.decompress_using_dict(&mut data, frame, context))
        .map_err(|_| DecodeError::Invalid("zstd frame"))?;
    Ok(data)
}

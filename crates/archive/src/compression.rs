//! zstd, with one context kept for each thread: making one costs more than a small frame.

use crate::DecodeError;
use std::cell::RefCell;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, ParamSwitch, Strategy};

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

/// How hard zstd looks for matches. Its levels size their tables for much longer text than code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Search {
    pub(crate) strategy: Strategy,
    /// The base-2 logarithm of the number of entries in the table of earlier positions.
    pub(crate) hash_log: u32,
    /// The base-2 logarithm of how many bytes back a search goes on after its first try.
    pub(crate) chain_log: u32,
    /// The base-2 logarithm of the number of earlier positions that are tried for a match.
    pub(crate) search_log: u32,
    /// The length of the shortest match, in bytes.
    pub(crate) min_match: u32,
}

/// Appends one frame of what follows the first `context_length` bytes of `text`, to which the
/// frame may refer. zstd is quicker when the two are adjacent.
pub(crate) fn compress_end(text: &[u8], context_length: usize, search: Search, out: &mut Vec<u8>) {
    let (context, data) = text.split_at(context_length);
    let parameters = [
        // zstd narrows the window to the text.
        CParameter::WindowLog(21),
        // The context is indexed anew for each frame, which takes far longer in rows than in chains.
        CParameter::UseRowMatchFinder(ParamSwitch::Disable),
        CParameter::Strategy(search.strategy),
        CParameter::HashLog(search.hash_log),
        CParameter::ChainLog(search.chain_log),
        CParameter::SearchLog(search.search_log),
        CParameter::MinMatch(search.min_match),
    ];
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(data.len()));
    COMPRESSOR.with_borrow_mut(|zstd| {
        for parameter in parameters {
            zstd.set_parameter(parameter).expect("it is within zstd's bounds");
        }
        zstd.compress_with_prefix(&mut frame, data, context)
            .expect("the buffer has room for the worst case");
    });
    out.extend_from_slice(&frame);
}

pub(crate) fn decompress(frame: &[u8], context: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let mut data = Vec::with_capacity(unpacked_length(frame)?);
    DECOMPRESSOR
        .with_borrow_mut(|zstd| zstd.decompress_using_dict(&mut data, frame, context))
        .map_err(|_| DecodeError::Invalid("zstd frame"))?;
    Ok(data)
}

/// Appends a frame's content to `text`, of which the part from `context_start` on is its context.
///
/// zstd copies matches from an adjacent context inline, and from any other by calling `memmove`.
pub(crate) fn decompress_onto(
    text: &mut Vec<u8>,
    context_start: usize,
    frame: &[u8],
) -> Result<(), DecodeError> {
    let start = text.len();
    text.resize(start + unpacked_length(frame)?, 0);
    let (earlier, data) = text.split_at_mut(start);
    DECOMPRESSOR
        .with_borrow_mut(|zstd| zstd.decompress_using_dict(data, frame, &earlier[context_start..]))
        .map_err(|_| DecodeError::Invalid("zstd frame"))?;
    Ok(())
}

fn unpacked_length(frame: &[u8]) -> Result<usize, DecodeError> {
    let Ok(Some(length)) = zstd_safe::get_frame_content_size(frame) else {
        return Err(DecodeError::Invalid("zstd frame header"));
    };
    if length > MAX_UNPACKED_BYTES as u64 {
        return Err(DecodeError::TooLarge);
    }
    Ok(length as usize)
}

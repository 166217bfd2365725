use crate::InputError;
use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

/// The most that a text file may hold once unpacked.
pub const MAX_TEXT_BYTES: u64 = 256 << 20;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Opens a file that may be packed with gzip or zstd.
pub fn open(path: &Path) -> Result<Box<dyn BufRead + Send>, InputError> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    Ok(match file.fill_buf()? {
        start if start.starts_with(GZIP_MAGIC) => {
            Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(file)))
        }
        start if start.starts_with(ZSTD_MAGIC) => {
            Box::new(BufReader::new(zstd::Decoder::with_buffer(file)?))
        }
        _ => Box::new(file),
    })
}

/// Reads a text file: plain, gzip or zstd; UTF-8, or UTF-16 with its byte order mark.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    text_of(open(path)?)
}

/// Decodes text from any source, as [`read_text`] does.
pub fn text_of(bytes: impl Read) -> Result<String, InputError> {
    let mut text = Vec::new();
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    if decoded.take(MAX_TEXT_BYTES + 1).read_to_end(&mut text)? as u64 > MAX_TEXT_BYTES {
        return Err(InputError::TooLarge { what: "the text", limit: MAX_TEXT_BYTES });
    }
    // What is not UTF-8 can stand only in a comment or a title; anywhere else it fails to parse.
    Ok(String::from_utf8(text)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

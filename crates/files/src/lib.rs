//! Reading the files that users bring: packed or plain, in any usual encoding, and within bounds.

mod document;
mod json;
mod text;

pub use document::{parse_document, parse_toml};
pub use json::{MAX_VALUES, limit_values, parse_json, parse_long_json, parse_part};
pub use text::{MAX_TEXT_BYTES, open, read_text, text_of};

use std::io;

/// Input that cannot be read, or is not what it should be.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InputError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("at byte {offset}: {problem}")]
    Malformed { offset: u64, problem: String },
    #[error("{what} is over the limit of {} MiB", limit >> 20)]
    TooLarge { what: &'static str, limit: u64 },
    #[error("{0}")]
    Invalid(String),
}

//! Reading the files that users bring.

mod bundle;
mod chain_file;
mod era1;
mod files;
mod json_block;
mod open;

pub(crate) use bundle::{Bundle, BundleState, WitnessJson};
pub use chain_file::decode_blocks;
pub(crate) use chain_file::{RawBlock, read_blocks};
pub use files::Files;
pub(crate) use files::files_in;
pub(crate) use json_block::JsonBlock;
pub use open::read_text;
pub(crate) use open::{
    MAX_TEXT_BYTES, MAX_VALUES, limit_values, open, parse_json, parse_long_json, text_of,
};

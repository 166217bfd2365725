//! Reading the files that users bring.

mod bundle;
mod chain_file;
mod era;
mod files;
mod json_block;

pub(crate) use bundle::{Bundle, BundleState, WitnessJson};
pub use chain_file::decode_blocks;
pub(crate) use chain_file::{RawBlock, read_blocks};
pub use files::Files;
pub(crate) use files::files_in;
pub(crate) use json_block::{JsonBlock, Outline};

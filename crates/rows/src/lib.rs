//! Rows of JSON, as the files that other programs read.
//!
//! The [`Columns`] of a table come from the schema of its row type. So every file of one kind of
//! row has the same columns and types, whatever values it holds, and even if it holds none.

mod columns;
mod encoder;
mod parquet;

pub use columns::Columns;
pub use encoder::{RowEncoder, RowFormat};

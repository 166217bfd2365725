//! Rows of JSON, as the files that other programs read.
//!
//! The [`Columns`] of a table come from the schema of its row type. So every file of one kind of
//! row has the same columns and types, whatever values it holds, and even if it holds none.
//!
//! [`ParquetTable`] goes the other way, and reads what another program has written.

mod column_chunk;
mod column_values;
mod columns;
mod encoder;
mod filter;
mod parquet;
mod parquet_table;

pub use crate::parquet::ParquetWriter;
pub use column_values::ColumnValues;
pub use columns::{Columns, Kind};
pub use encoder::{RowEncoder, RowFormat};
pub use filter::Filter;
pub use parquet_table::ParquetTable;

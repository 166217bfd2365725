//! The values that wait to be encoded into one column of a Parquet file.

use crate::Kind;
use alloy_primitives::{Bytes, hex};
use parquet::{
    column::writer::ColumnWriter,
    data_type::{ByteArray, FixedLenByteArray},
    errors::ParquetError,
};
use std::{fmt::Display, io::Write};

/// The widest decimal that DuckDB, Polars and Spark all sum exactly.
pub(crate) const DECIMAL_DIGITS: u32 = 38;

/// The values of one column in the batch of rows that is being gathered.
#[derive(Debug)]
pub struct ColumnValues {
    kind: Kind,
    /// For each row, whether it has a value.
    levels: Vec<i16>,
    /// Whole numbers, the bits of reals, or where each text ends in `bytes`.
    numbers: Vec<i64>,
    /// Texts or decimals, end to end.
    bytes: Vec<u8>,
}

impl ColumnValues {
    pub(crate) const fn new(kind: Kind) -> Self {
        Self { kind, levels: Vec::new(), numbers: Vec::new(), bytes: Vec::new() }
    }

    /// The type of its values.
    pub const fn kind(&self) -> Kind {
        self.kind
    }

    /// Adds a null.
    #[inline]
    pub fn push_null(&mut self) {
        self.levels.push(0);
    }

    /// Adds a whole number, or a boolean as 0 or 1. An unsigned one keeps its bits.
    #[inline]
    pub fn push_integer(&mut self, value: i64) {
        self.levels.push(1);
        self.numbers.push(value);
    }

    /// Adds a real.
    #[inline]
    pub fn push_real(&mut self, value: f64) {
        self.push_integer(value.to_bits().cast_signed());
    }

    /// Adds a decimal; a null if it has more than 38 digits.
    #[inline]
    pub fn push_decimal(&mut self, value: u128) {
        if value >= 10u128.pow(DECIMAL_DIGITS) {
            return self.push_null();
        }
        self.bytes.extend_from_slice(&value.to_be_bytes());
        self.end_text();
    }

    /// Adds a text.
    #[inline]
    pub fn push_text(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.end_text();
    }

    /// Adds the text of a value.
    pub fn push_display(&mut self, value: impl Display) {
        write!(self.bytes, "{value}").expect("memory takes any write");
        self.end_text();
    }

    /// Adds the text of `0x` and the hex digits of some bytes.
    #[inline]
    pub fn push_hex(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(b"0x");
        let start = self.bytes.len();
        self.bytes.resize(start + 2 * bytes.len(), 0);
        hex::encode_to_slice(bytes, &mut self.bytes[start..]).expect("the room has just been made");
        self.end_text();
    }

    #[inline]
    fn end_text(&mut self) {
        self.push_integer(self.bytes.len() as i64);
    }

    pub(crate) const fn text_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Hands its values to `writer`, and is then empty.
    pub(crate) fn drain_into(&mut self, writer: &mut ColumnWriter<'_>) -> Result<(), ParquetError> {
        let levels = Some(&self.levels[..]);
        let numbers = &self.numbers;
        let bytes = Bytes::copy_from_slice(&self.bytes).0;
        let ends = numbers.iter().map(|end| *end as usize);
        let texts = std::iter::once(0).chain(ends.clone()).zip(ends);
        let texts = texts.map(|(start, end)| ByteArray::from(bytes.slice(start..end)));
        match writer {
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(numbers, levels, None),
            ColumnWriter::DoubleColumnWriter(writer) => {
                let reals = numbers.iter().map(|bits| f64::from_bits(bits.cast_unsigned()));
                writer.write_batch(&Vec::from_iter(reals), levels, None)
            }
            ColumnWriter::BoolColumnWriter(writer) => {
                let flags = numbers.iter().map(|flag| *flag != 0);
                writer.write_batch(&Vec::from_iter(flags), levels, None)
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                writer.write_batch(&Vec::from_iter(texts), levels, None)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                let decimals = texts.map(FixedLenByteArray::from);
                writer.write_batch(&Vec::from_iter(decimals), levels, None)
            }
            _ => unreachable!("no kind is stored as another type"),
        }?;
        self.levels.clear();
        self.numbers.clear();
        self.bytes.clear();
        Ok(())
    }
}

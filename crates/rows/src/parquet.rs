//! Parquet, written a group of rows at a time.

use crate::Kind;
use alloy_primitives::{Bytes, hex};
use parquet::{
    basic::{Compression, ConvertedType, Encoding, Repetition, Type as Physical, ZstdLevel},
    data_type::{
        BoolType, ByteArray, ByteArrayType, DoubleType, FixedLenByteArray, FixedLenByteArrayType,
        Int64Type,
    },
    errors::ParquetError,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::{SerializedColumnWriter, SerializedFileWriter},
    },
    schema::types::{ColumnPath, Type},
};
use std::{
    fmt::Display,
    io::{self, Write},
    sync::Arc,
};

const GROUP_BYTES: usize = 32 << 20;
/// About what a value takes while its group is written, besides its text.
const VALUE_BYTES: usize = 16;
/// The widest decimal that DuckDB, Polars and Spark all sum exactly.
const DECIMAL_DIGITS: u32 = 38;

/// Writes one Parquet file. Each column is optional.
#[expect(missing_debug_implementations, reason = "it holds a writer")]
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<ColumnValues>,
    rows: usize,
}

/// The values of one column in the group that is being gathered.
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
    const fn new(kind: Kind) -> Self {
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

    fn write_to(&mut self, column: &mut SerializedColumnWriter<'_>) -> Result<usize, ParquetError> {
        let Self { kind, levels, numbers, bytes } = std::mem::replace(self, Self::new(self.kind));
        let levels = Some(&levels[..]);
        let bytes = Bytes::from(bytes).0;
        let ends = numbers.iter().map(|end| *end as usize);
        let texts = std::iter::once(0).chain(ends.clone()).zip(ends);
        let texts = texts.map(|(start, end)| ByteArray::from(bytes.slice(start..end)));
        match kind {
            Kind::Unsigned | Kind::Signed => {
                column.typed::<Int64Type>().write_batch(&numbers, levels, None)
            }
            Kind::Real => {
                let reals =
                    Vec::from_iter(numbers.iter().map(|bits| f64::from_bits(bits.cast_unsigned())));
                column.typed::<DoubleType>().write_batch(&reals, levels, None)
            }
            Kind::Boolean => {
                let flags = Vec::from_iter(numbers.iter().map(|flag| *flag != 0));
                column.typed::<BoolType>().write_batch(&flags, levels, None)
            }
            Kind::Text => {
                column.typed::<ByteArrayType>().write_batch(&Vec::from_iter(texts), levels, None)
            }
            Kind::Decimal => {
                let decimals = Vec::from_iter(texts.map(FixedLenByteArray::from));
                column.typed::<FixedLenByteArrayType>().write_batch(&decimals, levels, None)
            }
        }
    }
}

fn field(name: &str, kind: Kind) -> Result<Arc<Type>, ParquetError> {
    let of = |physical| {
        Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL)
    };
    let builder = match kind {
        Kind::Unsigned => of(Physical::INT64).with_converted_type(ConvertedType::UINT_64),
        Kind::Signed => of(Physical::INT64),
        Kind::Real => of(Physical::DOUBLE),
        Kind::Boolean => of(Physical::BOOLEAN),
        Kind::Text => of(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8),
        Kind::Decimal => of(Physical::FIXED_LEN_BYTE_ARRAY)
            .with_converted_type(ConvertedType::DECIMAL)
            .with_length(size_of::<u128>() as i32)
            .with_precision(DECIMAL_DIGITS.cast_signed())
            .with_scale(0),
    };
    builder.build().map(Arc::new)
}

impl<W: Write + Send> ParquetWriter<W> {
    /// Starts a file with columns of these names and kinds.
    pub fn new(columns: &[(String, Kind)], output: W) -> io::Result<Self> {
        let fields =
            columns.iter().map(|(name, kind)| field(name, *kind)).collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("rows").with_fields(fields).build()?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::None)
            .set_dictionary_enabled(false);
        // Readers skip groups by their block numbers. Those and most other counts change little.
        for (name, _) in columns.iter().filter(|(_, kind)| *kind == Kind::Unsigned) {
            let path = ColumnPath::from(name.as_str());
            properties = properties
                .set_column_statistics_enabled(path.clone(), EnabledStatistics::Chunk)
                .set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
        }
        Ok(Self {
            file: SerializedFileWriter::new(output, schema.into(), properties.build().into())?,
            columns: columns.iter().map(|(_, kind)| ColumnValues::new(*kind)).collect(),
            rows: 0,
        })
    }

    /// Adds a row. `fill` must push one value onto each column.
    #[inline]
    pub fn push(
        &mut self,
        fill: impl FnOnce(&mut [ColumnValues]) -> io::Result<()>,
    ) -> io::Result<()> {
        fill(&mut self.columns)?;
        self.rows += 1;
        let text_bytes: usize = self.columns.iter().map(|column| column.bytes.len()).sum();
        if text_bytes + VALUE_BYTES * self.rows * self.columns.len() >= GROUP_BYTES {
            self.write_group()?;
        }
        Ok(())
    }

    /// Where the groups go that are complete.
    pub fn output(&mut self) -> &mut W {
        self.file.inner_mut()
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for values in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            values.write_to(&mut column)?;
            column.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }

    /// Adds the end of the file.
    pub fn finish(mut self) -> io::Result<W> {
        if self.rows > 0 {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?)
    }
}

//! Parquet, written a group of rows at a time.

use crate::{ColumnValues, Kind, column_chunk::ColumnChunk, column_values::DECIMAL_DIGITS};
use parquet::{
    basic::{Compression, ConvertedType, Encoding, Repetition, Type as Physical, ZstdLevel},
    errors::ParquetError,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::{ColumnPath, Type},
};
use std::{
    io::{self, Write},
    sync::Arc,
};

/// A group ends once its values would take this much before they are encoded.
const GROUP_BYTES: usize = 32 << 20;
/// Values are encoded once those that wait take this much.
const BATCH_BYTES: usize = 64 << 10;
/// What a value takes besides its text.
const VALUE_BYTES: usize = 8;
const PAGE_BYTES: usize = 128 << 10;
/// A column of texts that has more distinct ones than this, as one of hashes soon does, goes on plainly.
const DICTIONARY_BYTES: usize = 64 << 10;

/// Writes one Parquet file. Each column is optional.
#[expect(missing_debug_implementations, reason = "it holds a writer")]
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    batch: Vec<ColumnValues>,
    batch_rows: usize,
    /// Empty between two groups.
    group: Vec<ColumnChunk>,
    group_bytes: usize,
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
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_dictionary_enabled(false);
        for (name, kind) in columns {
            let path = ColumnPath::from(name.as_str());
            properties = match kind {
                Kind::Text => properties.set_column_dictionary_enabled(path, true),
                // Readers skip groups by their block numbers. Those and most other counts change little.
                Kind::Unsigned => properties
                    .set_column_statistics_enabled(path.clone(), EnabledStatistics::Chunk)
                    .set_column_encoding(path, Encoding::DELTA_BINARY_PACKED),
                _ => properties,
            };
        }
        Ok(Self {
            file: SerializedFileWriter::new(output, schema.into(), properties.build().into())?,
            batch: columns.iter().map(|(_, kind)| ColumnValues::new(*kind)).collect(),
            batch_rows: 0,
            group: Vec::new(),
            group_bytes: 0,
        })
    }

    /// Adds a row. `fill` must push one value onto each column.
    #[inline]
    pub fn push(
        &mut self,
        fill: impl FnOnce(&mut [ColumnValues]) -> io::Result<()>,
    ) -> io::Result<()> {
        fill(&mut self.batch)?;
        self.batch_rows += 1;
        if self.batch_bytes() >= BATCH_BYTES {
            self.encode_batch()?;
            if self.group_bytes >= GROUP_BYTES {
                self.write_group()?;
            }
        }
        Ok(())
    }

    /// Where the groups go that are complete.
    pub fn output(&mut self) -> &mut W {
        self.file.inner_mut()
    }

    #[inline]
    fn batch_bytes(&self) -> usize {
        let text_bytes: usize = self.batch.iter().map(ColumnValues::text_bytes).sum();
        text_bytes + VALUE_BYTES * self.batch_rows * self.batch.len()
    }

    fn encode_batch(&mut self) -> Result<(), ParquetError> {
        if self.group.is_empty() {
            let properties = self.file.properties();
            let columns = self.file.schema_descr().columns().iter();
            self.group =
                columns.map(|it| ColumnChunk::new(it.clone(), properties.clone())).collect();
        }
        self.group_bytes += self.batch_bytes();
        self.batch_rows = 0;
        let mut columns = self.batch.iter_mut().zip(&mut self.group);
        columns.try_for_each(|(values, chunk)| values.drain_into(&mut chunk.writer))
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for chunk in self.group.drain(..) {
            chunk.append_to(&mut group)?;
        }
        self.group_bytes = 0;
        group.close().map(drop)
    }

    /// Adds the end of the file.
    pub fn finish(mut self) -> io::Result<W> {
        if self.batch_rows > 0 {
            self.encode_batch()?;
        }
        if !self.group.is_empty() {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?)
    }
}

//! Parquet, written a group of rows at a time.

use crate::{
    Columns,
    columns::{Kind, text},
};
use parquet::{
    basic::{Compression, ConvertedType, Repetition, Type as Physical},
    data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};
use std::{io, sync::Arc};

const GROUP_BYTES: usize = 32 << 20;

pub(crate) struct Encoder {
    writer: SerializedFileWriter<Vec<u8>>,
    chunks: Vec<Chunk>,
    bytes: usize,
}

/// The values of one column in the group that is being gathered.
struct Chunk {
    kind: Kind,
    /// For each row, whether it has a value.
    levels: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl Chunk {
    const fn new(kind: Kind) -> Self {
        Self {
            kind,
            levels: Vec::new(),
            integers: Vec::new(),
            reals: Vec::new(),
            flags: Vec::new(),
            texts: Vec::new(),
        }
    }

    fn push(&mut self, json: Option<&str>) -> io::Result<()> {
        self.levels.push(json.is_some().into());
        let Some(json) = json else { return Ok(()) };
        match self.kind {
            Kind::Unsigned => self.integers.push(serde_json::from_str::<u64>(json)?.cast_signed()),
            Kind::Signed => self.integers.push(serde_json::from_str(json)?),
            Kind::Real => self.reals.push(serde_json::from_str(json)?),
            Kind::Boolean => self.flags.push(serde_json::from_str(json)?),
            Kind::Text => self.texts.push(text(json)?.into_owned().into_bytes().into()),
        }
        Ok(())
    }
}

fn field(name: &str, kind: Kind) -> Result<Arc<Type>, ParquetError> {
    let (physical, meaning) = match kind {
        Kind::Unsigned => (Physical::INT64, ConvertedType::UINT_64),
        Kind::Signed => (Physical::INT64, ConvertedType::NONE),
        Kind::Real => (Physical::DOUBLE, ConvertedType::NONE),
        Kind::Boolean => (Physical::BOOLEAN, ConvertedType::NONE),
        Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
    };
    let builder = Type::primitive_type_builder(name, physical).with_converted_type(meaning);
    builder.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

impl Encoder {
    pub(crate) fn new(Columns(columns): &Columns) -> Result<Self, ParquetError> {
        let fields = columns.iter().map(|column| field(&column.name(), column.kind));
        let fields = fields.collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("rows").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self {
            writer: SerializedFileWriter::new(Vec::new(), schema.into(), properties.into())?,
            chunks: columns.iter().map(|column| Chunk::new(column.kind)).collect(),
            bytes: 0,
        })
    }

    pub(crate) fn push(&mut self, cells: &[Option<&str>], output: &mut Vec<u8>) -> io::Result<()> {
        for (chunk, cell) in self.chunks.iter_mut().zip(cells) {
            chunk.push(*cell)?;
            self.bytes += cell.map_or(0, str::len) + size_of::<ByteArray>();
        }
        if self.bytes >= GROUP_BYTES {
            self.write_group()?;
            output.append(self.writer.inner_mut());
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for chunk in &mut self.chunks {
            let Some(mut column) = group.next_column()? else { break };
            let levels = Some(&chunk.levels[..]);
            match chunk.kind {
                Kind::Unsigned | Kind::Signed => {
                    column.typed::<Int64Type>().write_batch(&chunk.integers, levels, None)
                }
                Kind::Real => column.typed::<DoubleType>().write_batch(&chunk.reals, levels, None),
                Kind::Boolean => column.typed::<BoolType>().write_batch(&chunk.flags, levels, None),
                Kind::Text => {
                    column.typed::<ByteArrayType>().write_batch(&chunk.texts, levels, None)
                }
            }?;
            column.close()?;
            *chunk = Chunk::new(chunk.kind);
        }
        group.close()?;
        self.bytes = 0;
        Ok(())
    }

    pub(crate) fn finish(mut self, output: &mut Vec<u8>) -> io::Result<()> {
        if self.bytes > 0 {
            self.write_group()?;
        }
        self.writer.finish()?;
        output.append(self.writer.inner_mut());
        Ok(())
    }
}

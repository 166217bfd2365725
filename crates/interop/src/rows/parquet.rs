//! Parquet, with each column's type taken from the first group of rows.

use super::{Cell, text};
use parquet::{
    basic::{Compression, ConvertedType, Repetition, Type as Physical},
    data_type::{BoolType, ByteArray, ByteArrayType, Int64Type},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};
use std::{io, sync::Arc};

const GROUP_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Encoder {
    columns: Vec<Column>,
    bytes: usize,
    writer: Option<SerializedFileWriter<Vec<u8>>>,
}

#[derive(Default)]
struct Column {
    name: String,
    /// A column that has had only nulls when it is first written is text.
    kind: Option<Physical>,
    /// For each row, whether it has a value.
    levels: Vec<i16>,
    numbers: Vec<i64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl Column {
    fn push(&mut self, json: &str) -> io::Result<()> {
        self.levels.push((json != "null").into());
        match (self.kind, json.parse::<u64>(), json.parse::<bool>()) {
            _ if json == "null" => {}
            (None | Some(Physical::INT64), Ok(number), _) => {
                self.kind = Some(Physical::INT64);
                self.numbers.push(number.cast_signed());
            }
            (None | Some(Physical::BOOLEAN), _, Ok(flag)) => {
                self.kind = Some(Physical::BOOLEAN);
                self.flags.push(flag);
            }
            (None | Some(Physical::BYTE_ARRAY), ..) => {
                self.kind = Some(Physical::BYTE_ARRAY);
                self.texts.push(text(json)?.into_owned().into_bytes().into());
            }
            _ => {
                return Err(io::Error::other(format!(
                    "the column {} has values of two types",
                    self.name
                )));
            }
        }
        Ok(())
    }

    fn field(&mut self) -> parquet::errors::Result<Arc<Type>> {
        let kind = *self.kind.get_or_insert(Physical::BYTE_ARRAY);
        let meaning = match kind {
            Physical::INT64 => ConvertedType::UINT_64,
            Physical::BYTE_ARRAY => ConvertedType::UTF8,
            _ => ConvertedType::NONE,
        };
        Type::primitive_type_builder(&self.name, kind)
            .with_converted_type(meaning)
            .with_repetition(Repetition::OPTIONAL)
            .build()
            .map(Arc::new)
    }
}

impl Encoder {
    pub(super) fn push(&mut self, row: Vec<Cell<'_>>, output: &mut Vec<u8>) -> io::Result<()> {
        if self.columns.is_empty() {
            self.columns =
                row.iter().map(|cell| Column { name: cell.name(), ..Column::default() }).collect();
        }
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.push(cell.json)?;
            self.bytes += cell.json.len() + size_of::<ByteArray>();
        }
        if self.bytes >= GROUP_BYTES {
            output.append(self.write_group()?.inner_mut());
        }
        Ok(())
    }

    fn write_group(&mut self) -> parquet::errors::Result<&mut SerializedFileWriter<Vec<u8>>> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                let fields =
                    self.columns.iter_mut().map(Column::field).collect::<Result<_, _>>()?;
                let schema = Type::group_type_builder("rows").with_fields(fields).build()?;
                SerializedFileWriter::new(
                    Vec::new(),
                    schema.into(),
                    WriterProperties::builder().set_compression(Compression::SNAPPY).build().into(),
                )?
            }
        };
        let writer = self.writer.insert(writer);
        let mut group = writer.next_row_group()?;
        for column in &mut self.columns {
            let (Some(mut chunk), levels) = (group.next_column()?, Some(&column.levels[..])) else {
                break;
            };
            match column.kind {
                Some(Physical::INT64) => {
                    chunk.typed::<Int64Type>().write_batch(&column.numbers, levels, None)
                }
                Some(Physical::BOOLEAN) => {
                    chunk.typed::<BoolType>().write_batch(&column.flags, levels, None)
                }
                _ => chunk.typed::<ByteArrayType>().write_batch(&column.texts, levels, None),
            }?;
            chunk.close()?;
            *column = Column {
                name: std::mem::take(&mut column.name),
                kind: column.kind,
                ..Column::default()
            };
        }
        group.close()?;
        self.bytes = 0;
        Ok(writer)
    }

    pub(super) fn finish(mut self, output: &mut Vec<u8>) -> io::Result<()> {
        // Readers refuse a file that has no column, and every row of ours has this one.
        if self.columns.is_empty() {
            self.columns.push(Column {
                name: "block".into(),
                kind: Some(Physical::INT64),
                ..Column::default()
            });
        }
        let writer = self.write_group()?;
        writer.finish()?;
        output.append(writer.inner_mut());
        Ok(())
    }
}

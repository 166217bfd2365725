//! Another program's Parquet file, read as the cells that its CSV would have.

use alloy_primitives::hex;
use parquet::{
    basic::{ConvertedType, Repetition},
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, Row, reader::RowIter},
    schema::types::Type,
};
use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

const MAGIC: &[u8] = b"PAR1";
/// A few bytes of Parquet can stand for any number of rows.
const MAX_ROWS: usize = 5_000_000;
/// Enough for a hash, which calldata would otherwise dwarf.
const MAX_BINARY_BYTES: usize = 64;

/// The rows of a Parquet file, each with a cell of text for every column.
///
/// A binary value becomes `0x` and the hex digits of its first 64 bytes. A null, a list or a struct
/// becomes an empty cell.
pub struct ParquetTable {
    names: Vec<String>,
    /// The positions, among all columns, of those that `rows` has.
    read_columns: Vec<usize>,
    rows: RowIter<'static>,
    rows_read: usize,
}

impl ParquetTable {
    /// `None` if the file is not Parquet.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        // Parquet is read from its end, which a pipe does not allow. A look would use up its start.
        if !path.is_file() {
            return Ok(None);
        }
        let file = File::open(path)?;
        let mut start = Vec::new();
        (&file).take(MAGIC.len() as u64).read_to_end(&mut start)?;
        if start != MAGIC {
            return Ok(None);
        }
        Self::of(file).map(Some).map_err(unreadable)
    }

    fn of(file: File) -> Result<Self, ParquetError> {
        let reader = SerializedFileReader::new(file)?;
        let schema = reader.metadata().file_metadata().schema();
        let mut names = Vec::new();
        let mut read_columns = Vec::new();
        let mut read_fields = Vec::new();
        for (column, field) in schema.get_fields().iter().enumerate() {
            names.push(field.name().to_owned());
            if is_single_value(field) {
                read_columns.push(column);
                read_fields.push(field.clone());
            }
        }
        let projection =
            Type::group_type_builder(schema.name()).with_fields(read_fields).build()?;
        let rows = RowIter::from_file_into(Box::new(reader)).project(Some(projection))?;
        Ok(Self { names, read_columns, rows, rows_read: 0 })
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    fn cells(&self, row: Row) -> Vec<String> {
        let mut cells = vec![String::new(); self.names.len()];
        for (column, (_, value)) in self.read_columns.iter().zip(row.into_columns()) {
            cells[*column] = text(value);
        }
        cells
    }
}

impl Iterator for ParquetTable {
    type Item = io::Result<Vec<String>>;

    fn next(&mut self) -> Option<Self::Item> {
        let row = self.rows.next()?;
        self.rows_read += 1;
        if self.rows_read > MAX_ROWS {
            return Some(Err(io::Error::other(format!("it is over the limit of {MAX_ROWS} rows"))));
        }
        Some(row.map(|row| self.cells(row)).map_err(unreadable))
    }
}

impl fmt::Debug for ParquetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetTable").field("names", &self.names).finish_non_exhaustive()
    }
}

fn unreadable(error: ParquetError) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{:.300}", error.to_string()))
}

/// An interval does not count, because the library panics on one.
fn is_single_value(field: &Type) -> bool {
    let info = field.get_basic_info();
    field.is_primitive()
        && info.repetition() != Repetition::REPEATED
        && info.converted_type() != ConvertedType::INTERVAL
}

fn text(value: Field) -> String {
    match value {
        Field::Null => String::new(),
        Field::Str(text) => text,
        Field::Bytes(bytes) => {
            hex::encode_prefixed(&bytes.data()[..bytes.len().min(MAX_BINARY_BYTES)])
        }
        // The library panics on showing a date that is out of range, as `infinity` is.
        Field::Date(days) => format!("{days} days"),
        Field::TimestampMillis(time) => format!("{time} ms"),
        Field::TimestampMicros(time) => format!("{time} µs"),
        // Warehouses keep whole numbers as decimals, which are shown as `5.` or `5.000`.
        Field::Decimal(_) => {
            let digits = value.to_string();
            match digits.split_once('.') {
                Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => {
                    whole.into()
                }
                _ => digits,
            }
        }
        other => other.to_string(),
    }
}

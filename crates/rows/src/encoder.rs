use crate::{ColumnValues, Columns, Kind, ParquetWriter, columns::text};
use std::{borrow::Cow, io, path::Path};

/// The forms that rows can be had in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the formats' own")]
pub enum RowFormat {
    JsonLines,
    Csv,
    Parquet,
}

impl RowFormat {
    /// By the end of a file's name; JSON Lines for any other.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Self::Csv,
            Some("parquet") => Self::Parquet,
            _ => Self::JsonLines,
        }
    }
}

/// Turns lines of JSON into a file, piece by piece.
#[expect(missing_debug_implementations, reason = "it holds a writer")]
pub struct RowEncoder {
    columns: Columns,
    encoder: Encoder,
}

enum Encoder {
    JsonLines,
    Csv { has_header: bool },
    Parquet(Box<ParquetWriter<Vec<u8>>>),
}

impl RowEncoder {
    /// Starts a file.
    pub fn new(format: RowFormat, columns: Columns) -> io::Result<Self> {
        let encoder = match format {
            RowFormat::JsonLines => Encoder::JsonLines,
            RowFormat::Csv => Encoder::Csv { has_header: false },
            RowFormat::Parquet => {
                let typed =
                    Vec::from_iter(columns.0.iter().map(|column| (column.name(), column.kind)));
                Encoder::Parquet(ParquetWriter::new(&typed, Vec::new())?.into())
            }
        };
        Ok(Self { columns, encoder })
    }

    /// Takes whole lines, and adds to `output` whatever bytes are ready.
    pub fn push(&mut self, lines: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let rows = lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        match &mut self.encoder {
            Encoder::JsonLines => output.extend_from_slice(lines),
            Encoder::Parquet(writer) => {
                for row in rows {
                    let cells = self.columns.cells(row)?;
                    writer.push(|columns| columns.iter_mut().zip(cells).try_for_each(push_json))?;
                }
                output.append(writer.output());
            }
            Encoder::Csv { has_header } => {
                let mut writer = csv::Writer::from_writer(output);
                if !std::mem::replace(has_header, true) {
                    writer.write_record(self.columns.0.iter().map(|column| column.name()))?;
                }
                for row in rows {
                    for cell in self.columns.cells(row)? {
                        writer
                            .write_field(for_spreadsheet(cell.unwrap_or_default())?.as_bytes())?;
                    }
                    writer.write_record(None::<&[u8]>)?;
                }
                writer.flush()?;
            }
        }
        Ok(())
    }

    /// Adds the end of the file.
    pub fn finish(mut self, output: &mut Vec<u8>) -> io::Result<()> {
        match self.encoder {
            Encoder::Parquet(writer) => writer.finish().map(|rest| output.extend(rest)),
            _ => self.push(&[], output),
        }
    }
}

fn push_json((column, json): (&mut ColumnValues, Option<&str>)) -> io::Result<()> {
    match (json, column.kind()) {
        (None, _) => column.push_null(),
        (Some(json), Kind::Unsigned) => {
            column.push_integer(serde_json::from_str::<u64>(json)?.cast_signed());
        }
        (Some(json), Kind::Signed) => column.push_integer(serde_json::from_str(json)?),
        // serde_json's own parser can miss the last digit.
        (Some(json), Kind::Real) => column.push_real(json.parse().map_err(io::Error::other)?),
        (Some(json), Kind::Decimal) => column.push_decimal(serde_json::from_str(json)?),
        (Some(json), Kind::Boolean) => {
            column.push_integer(serde_json::from_str::<bool>(json)?.into());
        }
        (Some(json), Kind::Text) => column.push_text(&text(json)?),
    }
    Ok(())
}

/// Text that a spreadsheet would run as a formula is marked as text.
fn for_spreadsheet(json: &str) -> io::Result<Cow<'_, str>> {
    let text = text(json)?;
    let is_formula = json.starts_with('"') && text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    Ok(if is_formula { format!("'{text}").into() } else { text })
}

#[cfg(test)]
#[expect(dead_code, reason = "only the schemas of the types are used")]
mod tests {
    use super::*;
    use schemars::JsonSchema;

    #[derive(JsonSchema)]
    struct Row {
        a: String,
        b: Option<String>,
        c: i64,
        d: Option<u64>,
        gas: Gas,
        e: Vec<u8>,
    }

    #[derive(JsonSchema)]
    struct Gas {
        x: u64,
        y: u64,
    }

    fn csv(lines: &str) -> String {
        let mut output = Vec::new();
        let mut encoder = RowEncoder::new(RowFormat::Csv, Columns::of::<Row>()).unwrap();
        encoder.push(lines.as_bytes(), &mut output).unwrap();
        encoder.finish(&mut output).unwrap();
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn counts_get_columns_and_text_never_becomes_a_formula() {
        let row = r#"{"a":"=1+1","b":"\u0040SUM(A1)","c":-5,"d":null,"gas":{"x":1,"y":2},"e":[]}"#;
        assert_eq!(csv(row), "a,b,c,d,gas.x,gas.y,e\n'=1+1,'@SUM(A1),-5,,1,2,[]\n");
    }

    #[test]
    fn the_columns_do_not_depend_on_the_rows() {
        assert_eq!(csv(""), "a,b,c,d,gas.x,gas.y,e\n");
        assert_eq!(csv(r#"{"gas":{"y":2},"a":"old"}"#), "a,b,c,d,gas.x,gas.y,e\nold,,,,,2,\n");
    }
}

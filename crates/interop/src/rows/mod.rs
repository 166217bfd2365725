//! Rows of JSON, as the files that other programs read.

mod parquet;

use serde::Deserialize;
use serde_json::value::RawValue;
use std::{io, path::Path};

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

/// Turns lines of JSON into a file, piece by piece. The first line decides the columns.
#[expect(missing_debug_implementations, reason = "it holds a writer")]
pub struct RowEncoder(Encoder);

enum Encoder {
    JsonLines,
    Csv { has_header: bool },
    Parquet(Box<parquet::Encoder>),
}

impl RowEncoder {
    /// Starts a file.
    pub fn new(format: RowFormat) -> Self {
        Self(match format {
            RowFormat::JsonLines => Encoder::JsonLines,
            RowFormat::Csv => Encoder::Csv { has_header: false },
            RowFormat::Parquet => Encoder::Parquet(Box::default()),
        })
    }

    /// Takes whole lines, and adds to `output` whatever bytes are ready.
    pub fn push(&mut self, lines: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let rows = lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(cells);
        match &mut self.0 {
            Encoder::JsonLines => output.extend_from_slice(lines),
            Encoder::Parquet(encoder) => {
                rows.into_iter().try_for_each(|row| encoder.push(row?, output))?;
            }
            Encoder::Csv { has_header } => {
                let mut writer = csv::Writer::from_writer(output);
                for row in rows {
                    let row = row?;
                    if !std::mem::replace(has_header, true) {
                        writer.write_record(row.iter().map(Cell::name))?;
                    }
                    writer.write_record(
                        row.iter()
                            .map(Cell::for_spreadsheet)
                            .collect::<io::Result<Vec<_>>>()?
                            .iter()
                            .map(|text| text.as_bytes()),
                    )?;
                }
                writer.flush()?;
            }
        }
        Ok(())
    }

    /// Adds the end of the file.
    pub fn finish(self, output: &mut Vec<u8>) -> io::Result<()> {
        if let Encoder::Parquet(encoder) = self.0 { encoder.finish(output) } else { Ok(()) }
    }
}

/// The fields of an object, in their own order.
#[serde_with::serde_as]
#[derive(Deserialize)]
struct Fields<'a>(
    #[serde_as(as = "serde_with::Map<_, _>")]
    #[serde(borrow)]
    Vec<(&'a str, &'a RawValue)>,
);

struct Cell<'a> {
    field: &'a str,
    part: Option<&'a str>,
    json: &'a str,
}

/// An object of counts gets a column for each. Lists and other objects stay JSON.
fn cells(line: &[u8]) -> io::Result<Vec<Cell<'_>>> {
    let mut cells = Vec::new();
    for (field, value) in serde_json::from_slice::<Fields<'_>>(line)?.0 {
        // A trace has no fixed fields, though a four-byte one has only counts.
        let is_object = field != "result" && value.get().starts_with('{');
        let parts =
            is_object.then(|| serde_json::from_str::<Fields<'_>>(value.get())).transpose()?;
        match parts
            .filter(|Fields(parts)| parts.iter().all(|(_, part)| part.get().parse::<u64>().is_ok()))
        {
            Some(Fields(parts)) => cells.extend(parts.into_iter().map(|(part, count)| Cell {
                field,
                part: Some(part),
                json: count.get(),
            })),
            None => cells.push(Cell { field, part: None, json: value.get() }),
        }
    }
    Ok(cells)
}

impl<'a> Cell<'a> {
    fn name(&self) -> String {
        self.part.map_or_else(|| self.field.to_owned(), |part| format!("{}.{part}", self.field))
    }

    /// Text that a spreadsheet would run as a formula is marked as text.
    fn for_spreadsheet(&self) -> io::Result<std::borrow::Cow<'a, str>> {
        let text = if self.json == "null" { "".into() } else { text(self.json)? };
        let is_formula =
            self.json.starts_with('"') && text.starts_with(['=', '+', '-', '@', '\t', '\r']);
        Ok(if is_formula { format!("'{text}").into() } else { text })
    }
}

/// A string's content, or any other JSON as it is.
fn text(json: &str) -> io::Result<std::borrow::Cow<'_, str>> {
    Ok(match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(escaped) if escaped.contains('\\') => serde_json::from_str::<String>(json)?.into(),
        plain => plain.unwrap_or(json).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_get_columns_and_text_never_becomes_a_formula() {
        let (row, mut output) = (
            br#"{"a":"=1+1","b":"\u0040SUM(A1)","c":-5,"d":null,"gas":{"x":1,"y":2},"e":[]}"#,
            Vec::new(),
        );
        RowEncoder::new(RowFormat::Csv).push(row, &mut output).unwrap();
        assert_eq!(
            String::from_utf8(output).unwrap(),
            "a,b,c,d,gas.x,gas.y,e\n'=1+1,'@SUM(A1),-5,,1,2,[]\n"
        );
    }
}

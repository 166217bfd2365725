//! A job's rows as CSV.

use serde::Deserialize;
use serde_json::value::RawValue;
use std::io::{self, Write};

/// Turns lines of JSON into records, under a header from the first.
#[derive(Debug, Default)]
pub struct CsvRows {
    has_header: bool,
}

/// The fields of an object, in their own order.
#[serde_with::serde_as]
#[derive(Deserialize)]
#[serde(bound = "Value: Deserialize<'de>")]
struct Fields<'a, Value>(
    #[serde_as(as = "serde_with::Map<_, _>")]
    #[serde(borrow)]
    Vec<(&'a str, Value)>,
);

impl CsvRows {
    /// An object of counts gets a column for each. Lists and other objects stay JSON.
    pub fn write(&mut self, line: &[u8], output: &mut csv::Writer<impl Write>) -> io::Result<()> {
        let Fields::<&RawValue>(fields) = serde_json::from_slice(line)?;
        let (mut names, mut cells) = (Vec::new(), Vec::new());
        for (name, value) in fields {
            // A trace has no fixed fields, though a four-byte one has only counts.
            let is_object = name != "result" && value.get().starts_with('{');
            match is_object.then(|| serde_json::from_str::<Fields<'_, u64>>(value.get())) {
                Some(Ok(Fields(counts))) => {
                    names.extend(
                        counts
                            .iter()
                            .filter(|_| !self.has_header)
                            .map(|(part, _)| format!("{name}.{part}")),
                    );
                    cells.extend(counts.iter().map(|(_, count)| count.to_string()));
                }
                _ => {
                    names.extend((!self.has_header).then(|| name.to_owned()));
                    cells.push(cell(value)?);
                }
            }
        }
        if !std::mem::replace(&mut self.has_header, true) {
            output.write_record(names)?;
        }
        Ok(output.write_record(cells)?)
    }
}

/// Text that a spreadsheet would run as a formula is marked as text.
fn cell(value: &RawValue) -> serde_json::Result<String> {
    Ok(match value.get() {
        "null" => String::new(),
        json if json.starts_with('"') => match serde_json::from_str::<String>(json)? {
            text if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            text => text,
        },
        json => json.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_get_columns_and_text_never_becomes_a_formula() {
        let mut output = csv::Writer::from_writer(Vec::new());
        let row = br#"{"a":"=1+1","b":"\u0040SUM(A1)","c":-5,"d":null,"gas":{"x":1,"y":2},"e":[]}"#;
        CsvRows::default().write(row, &mut output).unwrap();
        let text = String::from_utf8(output.into_inner().unwrap()).unwrap();
        assert_eq!(text, "a,b,c,d,gas.x,gas.y,e\n'=1+1,'@SUM(A1),-5,,1,2,[]\n");
    }
}

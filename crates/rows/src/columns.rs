use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};
use std::{borrow::Cow, io};

/// The columns of a table, in the order of its row type's fields.
///
/// A field that is an object of counts has a column for each, such as `other_gas.refund`. Lists and
/// other objects stay JSON.
#[derive(Clone, Debug)]
pub struct Columns(pub(crate) Vec<Column>);

#[derive(Clone, Debug)]
pub(crate) struct Column {
    field: String,
    /// The key within the field, if that is an object of counts.
    part: Option<String>,
    pub(crate) kind: Kind,
}

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A whole number of 64 bits that is not negative.
    Unsigned,
    /// A whole number of 64 bits.
    Signed,
    /// A number in floating point.
    Real,
    /// A whole number of up to 38 digits.
    Decimal,
    /// True or false.
    Boolean,
    /// UTF-8.
    Text,
}

/// The fields of an object, each as its JSON.
#[serde_with::serde_as]
#[derive(Default, Deserialize)]
struct Fields<'a>(
    #[serde_as(as = "serde_with::Map<_, _>")]
    #[serde(borrow)]
    Vec<(&'a str, &'a RawValue)>,
);

impl<'a> Fields<'a> {
    fn get(&self, name: &str) -> Option<&'a str> {
        let (_, value) = self.0.iter().find(|(own, _)| *own == name)?;
        (value.get() != "null").then(|| value.get())
    }
}

impl Columns {
    /// The columns of rows of this type, which is a struct.
    pub fn of<Row: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().for_serialize();
        let settings = settings.with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Row>();
        let mut columns = Vec::new();
        for (field, schema) in properties(schema.as_value()).into_iter().flatten() {
            let column = |part: Option<&String>, schema| Column {
                field: field.clone(),
                part: part.cloned(),
                kind: Kind::of(schema),
            };
            match properties(schema) {
                Some(parts) if parts.values().all(|part| Kind::of(part) == Kind::Unsigned) => {
                    columns.extend(parts.iter().map(|(part, schema)| column(Some(part), schema)));
                }
                _ => columns.push(column(None, schema)),
            }
        }
        Self(columns)
    }

    /// The name of each column.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Column::name)
    }

    /// The position of the column with a name, in any letter case.
    pub fn position(&self, name: &str) -> Result<usize, String> {
        self.names().position(|own| own.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Vec::from_iter(self.names()).join(", ");
            format!("there is no column `{name:.40}`; the columns are {names}")
        })
    }

    /// The JSON of each column in a row. `None` is null, or a field that the row lacks.
    pub fn cells<'a>(&self, line: &'a [u8]) -> io::Result<Vec<Option<&'a str>>> {
        let fields: Fields<'a> = serde_json::from_slice(line)?;
        let mut cells = Vec::with_capacity(self.0.len());
        for columns in self.0.chunk_by(|left, right| left.field == right.field) {
            let json = fields.get(&columns[0].field);
            if columns[0].part.is_none() {
                cells.push(json);
                continue;
            }
            let parts: Fields<'a> = json.map(serde_json::from_str).transpose()?.unwrap_or_default();
            cells.extend(columns.iter().map(|column| parts.get(column.part.as_deref()?)));
        }
        Ok(cells)
    }
}

fn properties(schema: &Value) -> Option<&Map<String, Value>> {
    schema.get("properties")?.as_object()
}

impl Column {
    pub(crate) fn name(&self) -> String {
        match &self.part {
            Some(part) => format!("{}.{part}", self.field),
            None => self.field.clone(),
        }
    }
}

impl Kind {
    fn of(schema: &Value) -> Self {
        // The type of an optional value is a list, with `null` last.
        let name = schema["type"].as_str().or_else(|| schema["type"][0].as_str());
        match name {
            Some("integer") if schema["minimum"].as_u64().is_some() => Self::Unsigned,
            Some("integer") => Self::Signed,
            Some("number") => Self::Real,
            Some("boolean") => Self::Boolean,
            _ => Self::Text,
        }
    }
}

/// A string's content, or any other JSON as it is.
pub(crate) fn text(json: &str) -> io::Result<Cow<'_, str>> {
    Ok(match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(escaped) if escaped.contains('\\') => serde_json::from_str::<String>(json)?.into(),
        plain => plain.unwrap_or(json).into(),
    })
}

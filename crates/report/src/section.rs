use crate::{Cell, Tone};
use schemars::JsonSchema;
use serde::Serialize;

/// How many rows of a ranking are shown before the reader asks for more.
const PREVIEW_ROWS: usize = 10;

/// One part of a report.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Section {
    /// The main numbers of a report.
    Figures(Figures),
    /// Rows of values.
    Table(Table),
    /// The parts of one whole.
    Shares {
        /// What the whole is.
        title: String,
        /// The parts, which add up to the whole.
        parts: Vec<Part>,
    },
    /// How some amounts change along an axis, such as blocks or calls.
    Histogram {
        /// What the amounts are.
        title: Cell,
        /// The points of the axis, in order.
        columns: Vec<Column>,
    },
    /// A drawing. A terminal leaves it out.
    Picture {
        /// What it shows.
        title: String,
        /// The drawing, as SVG.
        svg: String,
    },
    /// Lines of text. Spaces at the start of a line indent it.
    Note {
        /// The lines.
        lines: Vec<Cell>,
    },
    /// Files to download. A terminal leaves them out.
    Files {
        /// The files.
        files: Vec<File>,
    },
    /// Sections about one thing, such as a finding.
    Group {
        /// What they are about.
        title: Cell,
        /// The sections.
        sections: Vec<Self>,
    },
}

/// The main numbers of a report, as a sentence. A page shows only the numbers, as tiles.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Figures {
    /// The parts of the sentence.
    pub phrases: Vec<Phrase>,
}

/// A part of a sentence with figures.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Phrase {
    /// Words that only link the figures.
    Words {
        /// The words, with their spaces.
        text: String,
    },
    /// A number.
    Figure {
        /// The number.
        value: Cell,
        /// What it counts; empty if the value has its own unit.
        label: String,
    },
}

/// Rows of values, which may be only the first of more.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Table {
    /// What the rows are; empty for a table inside a group.
    pub title: String,
    /// The name of each column, or of none.
    pub headings: Vec<String>,
    /// The rows that the report has.
    pub rows: Vec<Vec<Cell>>,
    /// How many of those to show at first.
    pub shown_rows: usize,
    /// How many rows there are in all, those that the report leaves out included.
    pub total_rows: u64,
    /// The position of the column that a page also draws as bars.
    pub bar_column: Option<usize>,
}

/// One of the amounts that make up a whole.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Part {
    /// What it is.
    pub label: String,
    /// How much it is.
    pub value: Cell,
    /// How to colour it.
    pub tone: Tone,
}

/// One point of a histogram.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Column {
    /// Where it is on the axis.
    pub label: String,
    /// The amounts there, stacked from the bottom.
    pub parts: Vec<Part>,
}

/// A text file that belongs to a report.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct File {
    /// What it is for.
    pub label: String,
    /// The name to save it under.
    pub name: String,
    /// The text.
    pub content: String,
}

impl Section {
    /// One line of text.
    pub fn note(line: impl Into<Cell>) -> Self {
        Self::Note { lines: vec![line.into()] }
    }

    /// Whether it has nothing to show.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Figures(figures) => figures.phrases.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Shares { parts, .. } => parts.iter().all(|part| part.value.magnitude() == 0.0),
            Self::Histogram { columns, .. } => columns.is_empty(),
            Self::Picture { svg, .. } => svg.is_empty(),
            Self::Note { lines } => lines.is_empty(),
            Self::Files { files } => files.is_empty(),
            Self::Group { .. } => false,
        }
    }
}

impl Figures {
    /// Adds words.
    pub fn words(mut self, text: impl Into<String>) -> Self {
        self.phrases.push(Phrase::Words { text: text.into() });
        self
    }

    /// Adds a number, after a comma if it follows another.
    pub fn figure(mut self, value: impl Into<Cell>, label: &str) -> Self {
        if matches!(self.phrases.last(), Some(Phrase::Figure { .. })) {
            self = self.words(", ");
        }
        self.phrases.push(Phrase::Figure { value: value.into(), label: label.to_owned() });
        self
    }

    /// Adds a number of things, with the noun in the plural where it must be.
    pub fn count(self, count: u64, noun: &str) -> Self {
        self.figure(count, &crate::format::plural(count, noun))
    }

    /// Has the last number lead to these rows.
    pub fn of_rows(mut self, filter: &str) -> Self {
        if let Some(Phrase::Figure { value, .. }) = self.phrases.last_mut() {
            *value = value.clone().of_rows(filter);
        }
        self
    }

    /// Adds a length of time, and the rates that it comes to.
    pub fn speed(self, transactions: u64, gas: u64, seconds: f64) -> Self {
        let rate = |amount: f64| (amount / seconds) as u64;
        self.figure(Cell::Seconds(seconds), "")
            .words(" (")
            .figure(rate(transactions as f64), "tx/s")
            .figure(rate(gas as f64 / 1e6), "Mgas/s")
            .words(")")
    }
}

impl Table {
    /// A table that is shown whole.
    pub fn new<const N: usize>(
        title: impl Into<String>,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Self {
        Self {
            title: title.into(),
            headings: headings.map(String::from).into(),
            ..Self::bare(rows)
        }
    }

    /// A table with neither a title nor headings.
    pub fn bare<const N: usize>(rows: impl IntoIterator<Item = [Cell; N]>) -> Self {
        let rows: Vec<_> = rows.into_iter().map(Vec::from).collect();
        Self {
            title: String::new(),
            headings: Vec::new(),
            shown_rows: rows.len(),
            total_rows: rows.len() as u64,
            bar_column: None,
            rows,
        }
    }

    /// Shows only the first rows. `total_rows` is given if there are more than the report has.
    pub fn ranking(self, total_rows: Option<u64>) -> Self {
        Self {
            shown_rows: self.rows.len().min(PREVIEW_ROWS),
            total_rows: total_rows.unwrap_or(self.total_rows),
            ..self
        }
    }

    /// Has a page draw the column at this position as bars too.
    pub fn with_bars(self, column: usize) -> Self {
        Self { bar_column: Some(column), ..self }
    }
}

impl Part {
    /// An amount, by name.
    pub fn new(label: impl Into<String>, value: impl Into<Cell>, tone: Tone) -> Self {
        Self { label: label.into(), value: value.into(), tone }
    }
}

impl From<Figures> for Section {
    fn from(figures: Figures) -> Self {
        Self::Figures(figures)
    }
}

impl From<Table> for Section {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

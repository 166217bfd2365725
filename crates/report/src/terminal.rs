//! Sections as text.

use crate::{
    Cell, Column, Part, Phrase, Section, Table,
    format::{self, indented, number},
};
use itertools::Itertools;

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Draws a report. A blank line sets its sections apart, but for sentences that follow each other.
pub fn print(sections: &[Section]) -> String {
    let is_sentence =
        |section: &Section| matches!(section, Section::Figures(_) | Section::Note { .. });
    let drawn = sections.iter().filter_map(|section| Some((section, draw(section)?))).collect_vec();
    let paragraphs = drawn.chunk_by(|(one, _), (next, _)| is_sentence(one) && is_sentence(next));
    paragraphs.map(|paragraph| paragraph.iter().map(|(_, text)| text).join("\n")).join("\n\n")
}

fn draw(section: &Section) -> Option<String> {
    Some(match section {
        _ if section.is_empty() => return None,
        Section::Picture { .. } | Section::Files { .. } => return None,
        Section::Figures(figures) => figures.phrases.iter().map(phrase).collect(),
        Section::Note { lines } => lines.iter().join("\n"),
        Section::Table(rows) => table(rows),
        Section::Shares { title, parts } => shares(title, parts),
        Section::Histogram { title, columns } => format!("{title}\n{}", histogram(columns)),
        Section::Group { title, sections } => {
            let inner = sections.iter().filter_map(draw).map(|text| indented(&text));
            [title.to_string()].into_iter().chain(inner).join("\n")
        }
    })
}

fn phrase(phrase: &Phrase) -> String {
    match phrase {
        Phrase::Words { text } => text.clone(),
        Phrase::Figure { value, label } if label.is_empty() => value.to_string(),
        Phrase::Figure { value, label } => format!("{value} {label}"),
    }
}

fn table(Table { title, headings, rows, shown_rows, total_rows, .. }: &Table) -> String {
    let shown = &rows[..*shown_rows];
    let cells = shown.iter().map(|row| row.iter().map(Cell::to_string).collect_vec());
    let headings = (!headings.is_empty()).then(|| headings.clone());
    let is_numeric = |column: usize| shown.iter().any(|row| row[column].is_numeric());
    let mut lines =
        vec![title.clone(), format::columns(headings.into_iter().chain(cells), is_numeric)];
    if *total_rows > shown.len() as u64 {
        let in_json = match rows.len() as u64 {
            listed if listed == *total_rows => "all".to_owned(),
            listed => number(listed),
        };
        let total = number(*total_rows);
        lines.push(format!("(the first {} of {total}; --json has {in_json})", shown.len()));
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

fn shares(title: &str, parts: &[Part]) -> String {
    let whole = parts.iter().map(|part| part.value.magnitude()).sum::<f64>().max(1.0);
    let row = |Part { label, value, .. }: &Part| {
        [label.as_str().into(), value.clone(), Cell::Share(value.magnitude() / whole)]
    };
    table(&Table { title: title.to_owned(), ..Table::bare(parts.iter().map(row)) })
}

/// One character for each column, as high as its parts together.
fn histogram(columns: &[Column]) -> String {
    let height =
        |column: &Column| column.parts.iter().map(|part| part.value.magnitude()).sum::<f64>();
    let tallest = columns.iter().map(height).fold(f64::MIN_POSITIVE, f64::max);
    let level =
        |column| LEVELS[(height(column) / tallest * (LEVELS.len() - 1) as f64).round() as usize];
    let strip: String = columns.iter().map(level).collect();
    format!("{} {strip} {}", columns[0].label, columns[columns.len() - 1].label)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Figures;

    #[test]
    fn a_table_that_is_cut_says_so() {
        let table = || {
            Table::new(
                "Top",
                ["name", "count"],
                (0..12).map(|row: u64| ["x".into(), (row * 500).into()]),
            )
        };
        let last_lines = |table: Table| print(&[table.into()]).lines().rev().take(2).join("|");
        assert_eq!(last_lines(table()), "x     5,500|x     5,000");
        assert_eq!(
            last_lines(table().ranking(None)),
            "(the first 10 of 12; --json has all)|x     4,500"
        );
        assert!(
            last_lines(table().ranking(Some(2000)))
                .starts_with("(the first 10 of 2,000; --json has 12)")
        );
    }

    #[test]
    fn sentences_share_a_paragraph_and_groups_are_indented() {
        let figures = Figures::default().words("Checked ").count(1, "block").count(2000, "slot");
        let group =
            Section::Group { title: "A fault".into(), sections: vec![Section::note("one\ntwo")] };
        assert_eq!(
            print(&[group, figures.into(), Section::note("Done")]),
            "A fault\n  one\n  two\n\nChecked 1 block, 2,000 slots\nDone"
        );
    }
}

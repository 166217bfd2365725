//! The layout of a recording's report.

use crate::Render;
use itertools::Itertools;
use substate_recorder::RecordSummary;
use substate_report::{
    Cell, Figures, Section,
    format::{counted, levels, number},
    line,
};

impl Render for RecordSummary {
    fn sections(&self) -> Vec<Section> {
        let mut lines: Vec<Cell> = Vec::new();
        if self.blocks > 0 {
            lines.push(format!("Checked against: {}", levels(&self.verification, "block")).into());
        }
        if !self.means.is_empty() {
            let used =
                |(means, blocks): (_, &u64)| format!("{means} ({})", counted(*blocks, "block"));
            lines.push(format!("State from: {}", self.means.iter().map(used).join(", ")).into());
        }
        for (label, blocks) in [
            ("Already there", self.skipped),
            ("Given their header", self.headers_added),
            ("Reorganised away", self.replaced),
        ] {
            if blocks > 0 {
                lines.push(format!("{label}: {}", counted(blocks, "block")).into());
            }
        }
        if self.unknown_system_steps > 0 {
            let steps = counted(self.unknown_system_steps, "change");
            let reason = "outside transactions, for which the source lacks the state";
            lines.push(format!("Left out: {steps} {reason}").into());
        }
        if let Some(search) = &self.log_search {
            let searched = counted(search.blocks_searched, "block");
            lines.push(
                format!("With logs of the address: {} of {searched}", number(search.blocks_found))
                    .into(),
            );
            lines.push(search.note.as_str().into());
        }
        if let Some((number, hash)) = self.head_number.zip(self.head) {
            lines.push(line!["Head: block ", Cell::Block(number), ", ", Cell::code(hash)]);
        }
        vec![Section::Note { lines }]
    }

    fn timing(&self, seconds: f64) -> Vec<Section> {
        let figures = Figures::default()
            .words("Recorded ")
            .count(self.blocks, "block")
            .count(self.transactions, "transaction")
            .words(" in ")
            .speed(self.transactions, self.gas, seconds);
        vec![figures.into()]
    }
}

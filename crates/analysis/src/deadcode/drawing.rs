//! One transaction's graph as a picture. Every label is a number, an address or an opcode's name.

use super::{Class, Executed, Graph};
use crate::opcode_name;
use itertools::Itertools;
use std::collections::BTreeMap;
use strum::VariantArray;

const MAX_INSTRUCTIONS: usize = 50_000;
const MAX_EDGES: usize = 500_000;
const COLORS: [&str; 5] = ["#2f9e44", "#4c6ef5", "#f08c00", "#ae3ec9", "#e03131"];
const ROW_HEIGHT: usize = 18;
/// The room for the arcs, to the left of the listing.
const GUTTER: usize = 240;

/// A transaction that no picture could show.
#[derive(Debug, thiserror::Error)]
#[error(
    "the transaction is too large to draw: the limits are 50,000 instructions and 500,000 edges"
)]
pub struct TooLargeToDraw;

/// A graph's instructions and edges, ready to be written out.
#[derive(Debug)]
pub struct Drawing {
    /// Each stretch's title, with its instructions.
    stretches: Vec<(String, Vec<Executed>)>,
    /// From producer to consumer, each counted from one in the order of execution.
    edges: Vec<[usize; 2]>,
}

impl Drawing {
    /// Refuses a graph that is too large, or is not there for that reason.
    pub fn of(graph: Option<&Graph>) -> Result<Self, TooLargeToDraw> {
        let graph = graph.filter(|graph| {
            graph.stretches().flat_map(|(_, all)| all).nth(MAX_INSTRUCTIONS).is_none()
        });
        let graph = graph.ok_or(TooLargeToDraw)?;
        let stretches = graph.stretches().map(|(call, instructions)| {
            let selector = call.selector.map(|selector| format!(" {selector}")).unwrap_or_default();
            (format!("{:#x}{selector}", call.code_address), instructions.collect_vec())
        });
        let stretches =
            stretches.filter(|(_, instructions)| !instructions.is_empty()).collect_vec();
        let numbers: BTreeMap<_, usize> =
            stretches.iter().flat_map(|(_, all)| all).map(|one| one.id).zip(1..).collect();
        let edges = numbers.iter().flat_map(|(id, consumer)| {
            graph.producers(*id).into_iter().map(|from| [numbers[&from], *consumer])
        });
        let edges = edges.take(MAX_EDGES + 1).collect_vec();
        (edges.len() <= MAX_EDGES).then_some(Self { stretches, edges }).ok_or(TooLargeToDraw)
    }

    /// For Graphviz, with a cluster for each stretch of a frame.
    pub fn dot(&self) -> String {
        let mut lines = vec![
            "digraph values {".to_owned(),
            "  node [shape=box, style=filled, fontcolor=white, fontname=monospace]".into(),
        ];
        let mut numbers = 1..;
        for (index, (title, instructions)) in self.stretches.iter().enumerate() {
            lines.push(format!("  subgraph cluster{index} {{\n    label=\"{title}\""));
            lines.extend(instructions.iter().zip(&mut numbers).map(|(&Executed { pc, opcode, class, .. }, number): (_, usize)| {
                let name = opcode_name(opcode);
                let color = COLORS[class as usize];
                format!("    {number} [label=\"{number}: {name}\", class=\"{class}\", tooltip=\"pc {pc}\", fillcolor=\"{color}\"]")
            }));
            lines.push("  }".into());
        }
        lines.extend(self.edges.iter().map(|[from, to]| format!("  {from} -> {to}")));
        lines.join("\n") + "\n}\n"
    }

    /// The listing, with an arc from each value to its use. A layered layout would not be readable
    /// at the thousands of instructions that most transactions have.
    pub fn svg(&self) -> String {
        let mut shapes =
            Vec::from_iter(Class::VARIANTS.iter().zip(COLORS).zip([12, 72, 152, 262, 402]).map(
                |((class, color), x)| {
                    format!(
                        r#"<text x="{x}" y="20" fill="{color}" font-weight="bold">{}</text>"#,
                        class.to_string().replace('_', " ")
                    )
                },
            ));
        let mut y = 30;
        let mut rows = Vec::new();
        for (title, instructions) in &self.stretches {
            y += ROW_HEIGHT + 6;
            shapes.push(format!(
                r##"<text x="{}" y="{}" fill="#495057" font-weight="bold">{title}</text>"##,
                GUTTER + 12,
                y + 4
            ));
            for &Executed { pc, opcode, gas, class, .. } in instructions {
                y += ROW_HEIGHT;
                let color = COLORS[class as usize];
                rows.push((y, color));
                shapes.push(format!(
                    r#"<g class="{class}" fill="{color}"><circle cx="{GUTTER}" cy="{y}" r="4"/><text x="{}" y="{}" xml:space="preserve">{:>5}  {:<15} pc {pc:<6} {gas:>6} gas</text></g>"#,
                    GUTTER + 12,
                    y + 4,
                    rows.len(),
                    opcode_name(opcode),
                ));
            }
        }
        shapes.extend(self.edges.iter().map(|[from, to]| {
            let ((top, _), (bottom, color)) = (rows[from - 1], rows[to - 1]);
            let x = GUTTER.saturating_sub((bottom - top).isqrt() * 6);
            format!(r#"<path d="M{GUTTER} {top}C{x} {top} {x} {bottom} {GUTTER} {bottom}" stroke="{color}" fill="none" opacity=".55"/>"#)
        }));
        let height = y + ROW_HEIGHT;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"680\" height=\"{height}\" font-family=\"monospace\" font-size=\"12\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n",
            shapes.join("\n")
        )
    }
}

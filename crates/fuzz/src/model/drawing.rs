//! State machines as pictures. Every label is made of numbers, addresses and fixed words.

use super::{Machine, Model};
use itertools::Itertools;

const LINE_HEIGHT: usize = 16;
/// The room for the arcs, to the left of the states.
const GUTTER: usize = 200;

impl Model {
    /// For Graphviz, with a cluster for each machine.
    pub fn dot(&self) -> String {
        let clusters = self.machines.iter().enumerate().map(|(number, machine)| {
            let states = machine.states.iter().enumerate().map(|(index, name)| {
                format!("    m{number}s{index} [label=\"{}\"]\n", name.replace(", ", "\\n"))
            });
            let edges = machine.transitions.iter().map(|edge| {
                format!(
                    "    m{number}s{} -> m{number}s{} [label=\"{} ({})\"]\n",
                    edge.from, edge.to, edge.function, edge.calls
                )
            });
            format!(
                "  subgraph cluster{number} {{\n    label=\"{}\"\n{}  }}\n",
                machine.title(),
                states.chain(edges).join("")
            )
        });
        format!("digraph model {{\n  node [shape=box, style=rounded]\n{}}}\n", clusters.format(""))
    }

    /// Each state above the calls that leave it, with an arc from each call to where it leads.
    pub fn svg(&self) -> String {
        let mut shapes = Vec::new();
        let mut y = 0;
        for machine in &self.machines {
            let mut line = |indent: usize, weight: &str, text: &str| {
                y += LINE_HEIGHT + usize::from(indent == 0) * 10;
                shapes.push(format!(
                    r#"<text x="{}" y="{}" font-weight="{weight}">{}</text>"#,
                    GUTTER + 12 + indent,
                    y + 4,
                    text.replace('>', "&gt;")
                ));
                y
            };
            line(0, "normal", &machine.title());
            let mut states = Vec::new();
            let mut arcs = Vec::new();
            for (index, name) in machine.states.iter().enumerate() {
                states.push(line(0, "bold", name));
                let leaving = machine.transitions.iter().filter(|edge| edge.from == index);
                arcs.extend(leaving.map(|edge| {
                    (line(16, "normal", &format!("{} ({})", edge.function, edge.calls)), edge.to)
                }));
            }
            shapes.extend(
                states
                    .iter()
                    .map(|y| format!(r##"<circle cx="{GUTTER}" cy="{y}" r="5" fill="#4c6ef5"/>"##)),
            );
            shapes.extend(arcs.into_iter().map(|(from, to)| {
                let to = states[to];
                let right = GUTTER + 22;
                let x = GUTTER.saturating_sub(from.abs_diff(to).isqrt() * 7);
                format!(r##"<path d="M{right} {from}H{GUTTER}C{x} {from} {x} {to} {GUTTER} {to}" stroke="#4c6ef5" fill="none" opacity=".6"/>"##)
            }));
        }
        let height = y + LINE_HEIGHT;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 1200 {height}\" font-family=\"monospace\" font-size=\"12\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n",
            shapes.join("\n")
        )
    }
}

impl Machine {
    /// Its contracts.
    pub fn title(&self) -> String {
        self.contracts.iter().map(|address| format!("{address:#x}")).join(" and ")
    }
}

//! One block's graph as a picture. Every label is made of numbers, addresses and fixed words.

use super::Graph;
use itertools::Itertools;

const WIDTH: f64 = 1160.0;
const MARGIN: f64 = 20.0;
const LANE_HEIGHT: usize = 18;
const BAR_HEIGHT: usize = 13;
/// Room for the caption and the axis.
const TOP: usize = 52;
const CRITICAL: &str = "#d9480f";
const LINKED: &str = "#4c6ef5";
const ALONE: &str = "#adb5bd";

impl Graph {
    /// For Graphviz. An arrow leads from a transaction to one that waits for it, and names a key.
    pub fn dot(&self, block: u64) -> String {
        let critical = self.critical_path();
        let nodes = (0..).zip(&self.gas).map(|(index, gas)| {
            let colour = if critical.contains(&index) { CRITICAL } else { LINKED };
            format!("  t{index} [label=\"{block}:{index}\\n{gas} gas\", color=\"{colour}\"]\n")
        });
        let pairs = self.conflicts.iter().unique_by(|it| (it.writer, it.reader));
        let edges = pairs
            .map(|it| format!("  t{} -> t{} [tooltip=\"{}\"]\n", it.writer, it.reader, it.key));
        format!(
            "digraph conflicts {{\n  rankdir=LR\n  node [shape=box]\n{}}}\n",
            nodes.chain(edges).join("")
        )
    }

    /// Each transaction as a bar as long as its gas, which starts when those that it waits for have ended.
    ///
    /// Transactions that neither wait nor are waited for are laid end to end, below the others.
    pub fn svg(&self, block: u64) -> String {
        let ends = self.ends();
        let critical = self.critical_path();
        let length = ends.iter().copied().max().unwrap_or(0).max(1);
        let mut is_linked = vec![false; ends.len()];
        for conflict in &self.conflicts {
            is_linked[conflict.reader as usize] = true;
            is_linked[conflict.writer as usize] = true;
        }
        critical.iter().for_each(|index| is_linked[*index as usize] = true);
        let bars = self.lay_out(&ends, &critical, &is_linked, length);

        let x = |gas: u64| MARGIN + gas as f64 / length as f64 * WIDTH;
        let y = |bar: &Bar| TOP + bar.lane * LANE_HEIGHT;
        let mut shapes = Vec::new();
        for (index, earlier) in self.dependencies.iter().enumerate() {
            for from in earlier.iter().map(|writer| &bars[*writer as usize]) {
                let to = &bars[index];
                shapes.push(format!(
                    r#"<path d="M{:.1} {}L{:.1} {}" stroke="{LINKED}" opacity=".35"/>"#,
                    x(from.end),
                    y(from) + BAR_HEIGHT / 2,
                    x(to.start),
                    y(to) + BAR_HEIGHT / 2
                ));
            }
        }
        for (index, bar) in bars.iter().enumerate() {
            let colour = match is_linked[index] {
                true if bar.lane == 0 => CRITICAL,
                true => LINKED,
                false => ALONE,
            };
            let width = (x(bar.end) - x(bar.start) - 0.5).max(0.5);
            shapes.push(format!(
                r#"<rect x="{:.1}" y="{}" width="{width:.1}" height="{BAR_HEIGHT}" fill="{colour}"><title>{block}:{index}, {} gas</title></rect>"#,
                x(bar.start), y(bar), self.gas[index]
            ));
            if width > 7.0 * index.to_string().len() as f64 + 3.0 {
                let left = x(bar.start) + 2.0;
                let baseline = y(bar) + BAR_HEIGHT - 3;
                shapes.push(format!(
                    r#"<text x="{left:.1}" y="{baseline}" fill="white" font-size="10">{index}</text>"#
                ));
            }
        }
        let height = bars.iter().map(y).max().unwrap_or(TOP) + 2 * LANE_HEIGHT;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 1200 {height}\" font-family=\"sans-serif\" font-size=\"13\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <text x=\"{MARGIN}\" y=\"20\" font-weight=\"bold\">Block {block}: each transaction starts when those that it reads from have ended</text>\n\
             <text x=\"{MARGIN}\" y=\"39\">Orange: the critical path, {length} gas. Blue: in some conflict. Grey: in none, and laid end to end.</text>\n\
             {}\n</svg>\n",
            shapes.join("\n")
        )
    }

    /// The critical path has the first lane to itself.
    fn lay_out(&self, ends: &[u64], critical: &[u32], is_linked: &[bool], length: u64) -> Vec<Bar> {
        let mut bars = Vec::from_iter(ends.iter().zip(&self.gas).map(|(end, gas)| Bar {
            lane: 0,
            start: end - gas,
            end: *end,
        }));
        // Where each lane is free from.
        let mut lanes = vec![u64::MAX];
        for index in
            (0..bars.len()).filter(|it| is_linked[*it] && !critical.contains(&(*it as u32)))
        {
            let start = bars[index].start;
            let beside =
                self.dependencies[index].iter().map(|earlier| bars[*earlier as usize].lane);
            let free = beside.chain(0..lanes.len()).find(|lane| lanes[*lane] <= start);
            bars[index].lane = free.unwrap_or(lanes.len());
            lanes.resize(lanes.len().max(bars[index].lane + 1), 0);
            lanes[bars[index].lane] = bars[index].end;
        }
        let mut next = Bar { lane: lanes.len(), start: 0, end: 0 };
        for index in (0..bars.len()).filter(|it| !is_linked[*it]) {
            if next.end.saturating_add(self.gas[index]) > length {
                next = Bar { lane: next.lane + 1, start: 0, end: 0 };
            }
            next = Bar { start: next.end, end: next.end + self.gas[index], ..next };
            bars[index] = next;
        }
        bars
    }
}

/// A transaction's place in the picture. Its ends are in gas.
#[derive(Clone, Copy)]
struct Bar {
    lane: usize,
    start: u64,
    end: u64,
}

//! A flame graph of gas, growing downwards. Every label is an address, a selector or a fixed name.

use super::{Callee, function_name};
use itertools::Itertools;
use std::cmp::Reverse;

const WIDTH: f64 = 1200.0;
const ROW_HEIGHT: usize = 20;
const CHARACTER_WIDTH: f64 = 6.7;

type Stack<'a> = (&'a Vec<Callee>, &'a u64);

struct Picture {
    shapes: Vec<String>,
    total_gas: u64,
    rows: usize,
}

pub(super) fn svg(mut stacks: Vec<Stack<'_>>) -> String {
    stacks.sort_unstable();
    let mut picture = Picture { shapes: Vec::new(), total_gas: gas(&stacks), rows: 1 };
    picture.frame(None, 0.0, 0, picture.total_gas);
    picture.callees(&stacks, 0.0, 0);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {}\" font-family=\"monospace\" font-size=\"11\">\n{}\n</svg>\n",
        picture.rows * ROW_HEIGHT,
        picture.shapes.join("\n")
    )
}

fn gas(stacks: &[Stack<'_>]) -> u64 {
    stacks.iter().fold(0, |sum, (_, gas)| sum.saturating_add(**gas))
}

impl Picture {
    fn width(&self, gas: u64) -> f64 {
        WIDTH * gas as f64 / self.total_gas.max(1) as f64
    }

    /// Draws what sorted stacks that agree above `depth` have there, the widest first.
    fn callees(&mut self, stacks: &[Stack<'_>], mut x: f64, depth: usize) {
        let groups = stacks.chunk_by(|(a, _), (b, _)| a.get(depth) == b.get(depth));
        let groups = groups.filter_map(|group| Some((group[0].0.get(depth)?, gas(group), group)));
        for (callee, gas, group) in groups.sorted_by_key(|(_, gas, _)| Reverse(*gas)) {
            if self.width(gas) < 1.0 {
                break;
            }
            self.frame(Some(callee), x, depth + 1, gas);
            self.callees(group, x, depth + 1);
            x += self.width(gas);
        }
    }

    /// With no callee, it stands for all. `data-rows` says which of a job's rows make such a call.
    fn frame(&mut self, callee: Option<&Callee>, x: f64, row: usize, gas: u64) {
        let name = callee.map_or("all frames".into(), Callee::to_string);
        let (color, filter) = match callee {
            None => ("#ced4da".into(), Some(String::new())),
            Some(&Callee::Function(address, selector)) => (
                format!("hsl({},90%,{}%)", 8 + address[19] % 40, 62 + address[18] % 14),
                Some(format!("functions has {}", function_name(address, selector))),
            ),
            Some(Callee::Creation) => ("#8ce99a".into(), None),
            Some(Callee::Precompile(_)) => {
                ("#91a7ff".into(), Some(format!("precompiles has {name}")))
            }
        };
        let rows = filter.map_or_default(|filter| format!(r#" data-rows="{filter}""#));
        let width = self.width(gas);
        let y = row * ROW_HEIGHT;
        let brief = name.split_once(':').map_or_else(
            || name.clone(),
            |(address, selector)| format!("{}:{selector}", &address[..10]),
        );
        let room = ((width - 6.0) / CHARACTER_WIDTH) as usize;
        let label: String = brief.chars().take(if room < 4 { 0 } else { room }).collect();
        self.rows = self.rows.max(row + 1);
        self.shapes.push(format!(
            r##"<g{rows}><title>{name}: {gas} gas, {:.1}%</title><rect x="{x:.1}" y="{y}" width="{:.1}" height="{}" rx="2" fill="{color}"/><text x="{:.1}" y="{}" fill="#1b2230">{label}</text></g>"##,
            100.0 * width / WIDTH,
            (width - 0.5).max(0.5),
            ROW_HEIGHT - 1,
            x + 3.0,
            y + 14,
        ));
    }
}

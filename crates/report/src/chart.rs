//! A bar chart as a self-contained SVG file.

use crate::{Tone, format::number};
use quick_xml::escape::escape;
use std::fmt::Write;

const WIDTH: f64 = 760.0;
/// Where the bars begin, and how long the axis is.
const LEFT: f64 = 230.0;
const SPAN: f64 = 410.0;
const TOP: f64 = 58.0;
const ROW: f64 = 24.0;

/// Horizontal bars on one axis that starts at zero.
#[derive(Clone, Debug)]
pub struct BarChart {
    /// What it shows.
    pub title: String,
    /// What it is drawn from.
    pub caption: String,
    /// What the bars count.
    pub axis: &'static str,
    /// From the top down.
    pub bars: Vec<Bar>,
}

/// One bar of a [`BarChart`].
#[derive(Clone, Debug)]
pub struct Bar {
    /// What stands before it.
    pub label: String,
    /// Its length.
    pub value: u64,
    /// What stands after it.
    pub text: String,
    /// Its colour.
    pub tone: Tone,
}

impl BarChart {
    /// The text of its file.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("a string takes any text");
        svg
    }

    fn draw(&self, svg: &mut String) -> std::fmt::Result {
        let longest = self.bars.iter().map(|bar| bar.value).max().unwrap_or(0).max(1);
        let tick = tick_for(longest);
        let ticks = longest.div_ceil(tick);
        let x_of = |value: u64| LEFT + value as f64 / (ticks * tick) as f64 * SPAN;
        let bottom = TOP + ROW * self.bars.len().max(1) as f64;
        let height = bottom + 50.0;
        let title = escape(&self.title);
        writeln!(
            svg,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12">"#
        )?;
        writeln!(svg, r#"<title>{title}</title><rect width="100%" height="100%" fill="white"/>"#)?;
        writeln!(svg, r#"<text x="12" y="22" font-size="15" font-weight="bold">{title}</text>"#)?;
        writeln!(svg, r#"<text x="12" y="40" fill="dimgray">{}</text>"#, escape(&self.caption))?;

        for value in (0..=ticks).map(|step| step * tick) {
            let x = x_of(value);
            writeln!(svg, r#"<path d="M{x:.1} {TOP}V{}" stroke="gainsboro"/>"#, bottom + 4.0)?;
            let text = short(value);
            writeln!(
                svg,
                r#"<text x="{x:.1}" y="{}" text-anchor="middle">{text}</text>"#,
                bottom + 18.0
            )?;
        }
        let middle = LEFT + SPAN / 2.0;
        writeln!(
            svg,
            r#"<text x="{middle}" y="{}" text-anchor="middle">{}</text>"#,
            bottom + 38.0,
            self.axis
        )?;

        for (row, Bar { label, value, text, tone }) in (0..).zip(&self.bars) {
            let y = TOP + ROW * f64::from(row);
            let end = x_of(*value);
            let line = y + 16.0;
            writeln!(
                svg,
                r#"<text x="{}" y="{line}" text-anchor="end">{}</text>"#,
                LEFT - 8.0,
                escape(label)
            )?;
            writeln!(
                svg,
                r#"<rect x="{LEFT}" y="{}" width="{:.1}" height="16" fill="{}"/>"#,
                y + 4.0,
                end - LEFT,
                color(*tone)
            )?;
            writeln!(svg, r#"<text x="{:.1}" y="{line}">{}</text>"#, end + 6.0, escape(text))?;
        }
        writeln!(
            svg,
            r#"<path d="M{LEFT} {TOP}V{bottom}h{SPAN}" fill="none" stroke="black"/></svg>"#
        )
    }
}

/// 1, 2 or 5 times a power of ten, of which at most five reach `longest`.
fn tick_for(longest: u64) -> u64 {
    let mut ticks = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    ticks.find(|tick| longest.div_ceil(*tick) <= 5).unwrap_or(longest)
}

fn short(value: u64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M")];
    match units.into_iter().find(|(size, _)| value as f64 >= *size) {
        Some((size, unit)) => format!("{}{unit}", value as f64 / size),
        None => number(value),
    }
}

/// Okabe and Ito's colours, which readers who are colour-blind can tell apart.
const fn color(tone: Tone) -> &'static str {
    match tone {
        Tone::Neutral => "#bbbbbb",
        Tone::Good => "#009e73",
        Tone::Info => "#0072b2",
        Tone::Notice => "#56b4e9",
        Tone::Warning => "#e69f00",
        Tone::Odd => "#cc79a7",
        Tone::Bad | Tone::Severe => "#d55e00",
        Tone::Unknown => "#555555",
    }
}

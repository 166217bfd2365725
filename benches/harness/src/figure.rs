use crate::measurements::Measurements;
use comfy_table::{Table, presets::ASCII_MARKDOWN};
use thousands::Separable;

/// One row of a suite's table.
pub(crate) struct Figure {
    name: String,
    unit: Unit,
    values: Measurements,
    target: Option<Target>,
}

/// How a value is shown. Values themselves are in base units: seconds, bytes and plain ratios.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Ratio,
    Percent,
    Seconds,
    Milliseconds,
    Bytes,
    Megabytes,
    TransactionsPerSecond,
    BlocksPerSecond,
    Count,
}

/// A bound on a figure's median.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Figure {
    pub(crate) fn new(
        name: impl Into<String>,
        unit: Unit,
        values: impl Into<Measurements>,
    ) -> Self {
        Self { name: name.into(), unit, values: values.into(), target: None }
    }

    pub(crate) fn with_target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    fn row(self) -> [String; 5] {
        let show = |value| self.unit.show(value);
        let median = self.values.median();
        let spread =
            self.values.spread().map(|(low, high)| format!("{} to {}", show(low), show(high)));
        let verdict = |met| if met { "yes" } else { "NO" };
        let (target, met) = match self.target {
            Some(Target::AtLeast(bound)) => {
                (format!("at least {}", show(bound)), verdict(median >= bound))
            }
            Some(Target::AtMost(bound)) => {
                (format!("at most {}", show(bound)), verdict(median <= bound))
            }
            None => Default::default(),
        };
        [self.name, show(median), spread.unwrap_or_default(), target, met.into()]
    }
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        let (scale, decimals, suffix) = match self {
            Self::Count => (1.0, 0, ""),
            Self::Ratio => (1.0, 2, "x"),
            Self::Percent => (100.0, 0, "%"),
            Self::Seconds => (1.0, 1, " s"),
            Self::Milliseconds => (1e3, 1, " ms"),
            Self::Bytes => (1.0, 0, " B"),
            Self::Megabytes => (1e-6, 1, " MB"),
            Self::TransactionsPerSecond => (1.0, 0, " tx/s"),
            Self::BlocksPerSecond => (1.0, 1, " blocks/s"),
        };
        format!("{:.decimals$}{suffix}", value * scale).separate_with_commas()
    }
}

/// An empty Markdown table.
pub(crate) fn table(header: impl Into<comfy_table::Row>) -> Table {
    let mut table = Table::new();
    table.load_style(ASCII_MARKDOWN).set_header(header);
    table
}

/// The usual table of a suite: one figure a row.
pub(crate) fn figure_table(figures: impl IntoIterator<Item = Figure>) -> Table {
    let mut table = table(["Figure", "Median", "Range", "Target", "Met"]);
    table.add_rows(figures.into_iter().map(Figure::row));
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_by_the_median() {
        let row = |target| {
            let values = Measurements::from_iter([0.9e9, 1.1e9, 1.2e9]);
            Figure::new("Peak", Unit::Megabytes, values).with_target(target).row()
        };
        assert_eq!(
            row(Target::AtMost(1e9)),
            ["Peak", "1,100.0 MB", "900.0 MB to 1,200.0 MB", "at most 1,000.0 MB", "NO"]
        );
        assert_eq!(row(Target::AtLeast(1e9))[4], "yes");
    }
}

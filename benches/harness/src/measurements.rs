use eyre::Result;
use std::array;

/// Repeated measurements of one quantity, in ascending order. There is at least one.
pub(crate) struct Measurements(Vec<f64>);

impl Measurements {
    /// Runs `round` several times, and gathers each quantity that it returns.
    ///
    /// A round runs every side of a comparison and takes its ratios itself, so that a slow spell of
    /// the machine falls on both sides alike.
    pub(crate) fn gather<const N: usize>(
        rounds: u32,
        mut round: impl FnMut() -> Result<[f64; N]>,
    ) -> Result<[Self; N]> {
        let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
        Ok(array::from_fn(|quantity| rounds.iter().map(|round| round[quantity]).collect()))
    }

    pub(crate) fn median(&self) -> f64 {
        let count = self.0.len();
        self.0[(count - 1) / 2].midpoint(self.0[count / 2])
    }

    /// The least and the greatest, if there are several.
    pub(crate) fn spread(&self) -> Option<(f64, f64)> {
        match self.0[..] {
            [least, .., greatest] => Some((least, greatest)),
            _ => None,
        }
    }
}

impl FromIterator<f64> for Measurements {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        assert!(!values.is_empty(), "nothing was measured");
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl From<f64> for Measurements {
    fn from(value: f64) -> Self {
        Self(vec![value])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_quantity_gets_its_own_median_and_spread() {
        let mut rounds = [[9.0, 1.0], [1.0, 8.0], [2.0, 4.0], [3.0, 6.0]].into_iter();
        let [first, second] = Measurements::gather(4, || Ok(rounds.next().unwrap())).unwrap();
        assert_eq!((first.median(), first.spread()), (2.5, Some((1.0, 9.0))));
        assert_eq!((second.median(), second.spread()), (5.0, Some((1.0, 8.0))));
    }
}

//! Which contexts to try first: those that broke contracts with a like use of resources.

use crate::Recording;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use substate_sequence::Context;

const SAMPLE: usize = 32;
/// The critical value of the two-sample Kolmogorov-Smirnov test at the 5% level.
const CRITICAL: f64 = 1.358;

/// What one contract was like, and what broke it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Experience {
    /// The gas, loads, stores and calls of some of its recorded calls.
    resources: [Vec<u64>; 4],
    pub(crate) broken_by: BTreeSet<String>,
}

impl Experience {
    pub(crate) fn of(recording: &Recording<'_>) -> Self {
        let calls = recording.calls.iter().step_by(recording.calls.len().div_ceil(SAMPLE).max(1));
        Self {
            resources: std::array::from_fn(|metric| {
                calls.clone().map(|call| call.resources()[metric]).collect()
            }),
            broken_by: BTreeSet::new(),
        }
    }

    /// Each metric by which the two are alike votes, and one that varies more says more.
    fn likeness(&self, other: &Self) -> f64 {
        self.resources
            .iter()
            .zip(&other.resources)
            .filter(|(ours, theirs)| are_alike(ours, theirs))
            .map(|(ours, _)| 0.1 + variation(ours))
            .sum()
    }

    /// The contexts by their votes. Those with as many keep their order.
    pub(crate) fn prioritize(&self, contexts: Vec<Context>, others: &[Self]) -> Vec<Context> {
        let likenesses =
            others.iter().map(|other| (self.likeness(other), &other.broken_by)).collect_vec();
        let votes = |kind: String| {
            likenesses
                .iter()
                .filter(|(_, kinds)| kinds.contains(&kind))
                .fold(0.0, |sum, (likeness, _)| sum + likeness)
        };
        let voted = contexts.into_iter().map(|context| (votes(context.kind()), context));
        voted.sorted_by(|(a, _), (b, _)| f64::total_cmp(b, a)).map(|(_, context)| context).collect()
    }
}

fn are_alike(a: &[u64], b: &[u64]) -> bool {
    let share_up_to = |sample: &[u64], bound: &u64| {
        sample.iter().filter(|value| *value <= bound).count() as f64 / sample.len() as f64
    };
    let distance = a
        .iter()
        .chain(b)
        .map(|bound| (share_up_to(a, bound) - share_up_to(b, bound)).abs())
        .fold(0.0, f64::max);
    let n = a.len() as f64;
    let m = b.len() as f64;
    distance <= CRITICAL * ((n + m) / (n * m)).sqrt() && n * m > 0.0
}

/// The standard deviation, as a share of the mean.
fn variation(sample: &[u64]) -> f64 {
    let mean = |of: &dyn Fn(f64) -> f64| {
        sample.iter().map(|value| of(*value as f64)).sum::<f64>() / sample.len() as f64
    };
    let center = mean(&|value| value);
    mean(&|value| (value - center).powi(2)).sqrt() / center.max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn experience(gas: std::ops::Range<u64>, broken_by: &str) -> Experience {
        Experience {
            resources: [gas.collect(), Vec::new(), Vec::new(), Vec::new()],
            broken_by: [broken_by.into()].into(),
        }
    }

    #[test]
    fn what_broke_a_like_contract_goes_first() {
        // For two samples of 20, the critical distance is 0.43: a shift of 8 passes, and one of 9 does not.
        let others = [experience(109..129, "time"), experience(108..128, "fee")];
        let order = experience(100..120, "")
            .prioritize(vec![Context::Blocks(1), Context::Time(1), Context::Fee(1)], &others);
        assert_eq!(order, [Context::Fee(1), Context::Blocks(1), Context::Time(1)]);
    }
}

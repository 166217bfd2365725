//! Asking an oracle about a given sequence.

use crate::{Case, Fault, Invariant, Judge, Key, Node, Oracle, Probe, Runner, Step};
use alloy_primitives::Address;
use substate_evm::{Executor, State, StateError};
use substate_model::BlockEnv;
use substate_symbols::{SymbolError, Symbols};

/// A sequence of calls, and what it runs under.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    /// The contracts under test.
    pub contracts: &'a [Address],
    /// The block that it starts in.
    pub env: &'a BlockEnv,
    /// The gas of each step that names none.
    pub gas_limit: u64,
    /// In order.
    pub steps: &'a [Step],
}

impl Trial<'_> {
    /// What an oracle finds in the last step, when the first starts from `ground`.
    pub fn fault(
        self,
        oracle: Oracle,
        invariant: Option<(&Invariant, &Symbols)>,
        ground: &mut dyn State,
    ) -> Result<Option<Fault>, SymbolError> {
        self.with_runner(ground, |runner| {
            let condition = invariant.map(|(invariant, symbols)| {
                invariant.resolve(symbols, &self.contracts[..1], &Node::start(), runner)
            });
            let condition = condition.transpose()?;
            let judge = Judge {
                boundary: self.contracts,
                oracles: &[oracle],
                invariants: condition.as_slice(),
            };
            Ok(fault_of(self.steps, judge, runner, |_| true)?)
        })
    }

    /// Does work with a runner for its steps.
    pub fn with_runner<T>(
        self,
        ground: &mut dyn State,
        work: impl FnOnce(&mut Runner<'_>) -> T,
    ) -> T {
        Executor::with_local(|executor| {
            let env = &self.env.under(self.env.fork);
            let gas_limit = self.gas_limit;
            work(&mut Runner { executor, ground, env, gas_limit, skips_unknown: false })
        })
    }
}

/// The first fault of the last step that `is_wanted`.
pub fn fault_of(
    steps: &[Step],
    judge: Judge<'_>,
    runner: &mut Runner<'_>,
    is_wanted: impl Fn(Key) -> bool,
) -> Result<Option<Fault>, StateError> {
    let Some((step, earlier)) = steps.split_last() else { return Ok(None) };
    let before = runner.follow(earlier)?;
    let mut probe = Probe::new(judge.boundary);
    let ran = runner.run(&before, step, probe.ready_for(step))?;
    let after = before.after(step.clone(), &ran);
    let case = Case { before: &before, step, ran: &ran, after: Some(&after) };
    judge.check_invariants(case, &mut probe, runner)?;
    let suspicions =
        judge.suspect(case, &probe).into_iter().filter(|suspicion| is_wanted(suspicion.key));
    suspicions
        .map(|suspicion| judge.settle(suspicion, case, runner))
        .find_map(Result::transpose)
        .transpose()
}

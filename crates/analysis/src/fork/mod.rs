//! What a change would break: history under another fork, other prices or other code.

mod carry;
mod diagnosis;
mod divergence;
mod facts;
mod findings;
mod headroom;
mod impact;
mod remedy;
mod row;
mod summary;
mod tally;
mod tree;
mod trial;

pub use carry::{BlockLoad, Carried, CarriedChange, CarryFindings};
pub use diagnosis::{Cause, Site};
pub use divergence::Divergence;
pub use facts::{Changes, Failure, Outcome};
pub use findings::{
    Assessed, BrokenRow, CauseRow, CauseTotal, ContractRow, ForkFindings, Multiplier, ReasonRow,
    Violation,
};
pub use impact::{Impact, Impacts};
pub use row::ForkRow;
pub use summary::ForkSummary;
pub use tally::{Failures, Outcomes, Tally};

use crate::what_if::{Change, GasLimit, Target};
use itertools::Itertools;
use substate_evm::{Engine, Execution, Executor, StateError};
use substate_model::{Fork, TxKind};
use substate_replayer::{Analysis, History, StateAt, Step, Subject};
use substate_symbols::Symbols;
use tree::Tree;
use trial::{Pair, Trial};

/// The assessment as an [`Analysis`].
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Assessment {
    /// What is studied.
    pub change: Change,
    /// The fork of the run that it is compared with. Under its own fork, that is its record.
    pub baseline: Target,
    /// How far a transaction's gas limit may be raised.
    pub gas_limit: GasLimit,
    /// Whether to find the least gas limit, and the cause of each failure.
    pub diagnoses: bool,
    /// Whether to also run each call under every later fork.
    pub tabulates: bool,
    /// Whether to also run each block in sequence.
    pub carries: bool,
    /// The impacts that count as findings.
    pub fail_on: Vec<Impact>,
    /// The names of contracts, functions, slots and events.
    pub symbols: Symbols,
    /// Whether each change of effects is spelt out by those names.
    pub spells_out: bool,
    /// Where the state comes from that a transaction's record lacks.
    pub history: History,
}

impl Assessment {
    /// What is compared with what, in words.
    fn title(&self) -> String {
        let Change { target, schedule, overrides } = &self.change;
        let mut title = target.in_words();
        if let Some(schedule) = schedule {
            for (word, numbers) in [("with", &schedule.eips), ("without", &schedule.without)] {
                if !numbers.is_empty() {
                    title += &format!(" {word} EIP-{}", numbers.iter().join(", EIP-"));
                }
            }
            if schedule.has_prices() {
                title += " and a schedule";
            }
        }
        if overrides.has_changes() {
            title += " and an override";
        }
        match self.baseline {
            Target::Own => format!("{title}, against history"),
            baseline => format!("{title}, against {}", baseline.in_words()),
        }
    }

    fn assess(&self, subject: Subject<'_>, executor: &mut Executor) -> Result<ForkRow, StateError> {
        let own = subject.env.fork;
        let message = &subject.substate.message;
        let old_env = subject.env.under(self.baseline.of(own));
        let new_env = subject.env.under(self.change.target.of(own));
        let pair = Pair {
            before: Execution::new(&old_env, message),
            after: Execution { env: &new_env, message, schedule: self.change.schedule.as_ref() },
            overrides: self.change.overrides_for([subject.substate]),
        };
        let mut state = StateAt::before(subject, &self.history);
        executor.remembering_precompiles(|executor| {
            let baseline = pair.baseline(subject, &mut state, executor)?;
            let mut trial = Trial::new(&pair, baseline.output(), &mut state, executor);
            let mut tree = Tree::default();
            let run = trial.run(message.gas_limit, self.diagnoses.then_some(&mut tree))?;
            let mut row = ForkRow::new(subject, new_env.fork, &baseline, &run);
            row.filled = trial.state.filled();
            if row.impact == Impact::Broken {
                let own_tree = self.diagnoses.then_some(tree);
                row.add(remedy::find(&mut trial, run, own_tree, self.gas_limit)?);
            }
            if self.spells_out && row.diverges() {
                row.divergence = Some(divergence::divergence(&mut trial, &row, &self.symbols)?);
            }
            Ok(row)
        })
    }

    /// Only what a fork does to the transaction at its own limit.
    fn tabulate(
        &self,
        subject: Subject<'_>,
        fork: Fork,
        executor: &mut Executor,
    ) -> Result<ForkRow, StateError> {
        let message = &subject.substate.message;
        let env = subject.env.under(fork);
        let after = Execution::new(&env, message);
        let pair = Pair { before: subject.execution(), after, overrides: Default::default() };
        let mut state = StateAt::before(subject, &self.history);
        let baseline = pair.baseline(subject, &mut state, executor)?;
        let run = Trial::new(&pair, baseline.output(), &mut state, executor)
            .run(message.gas_limit, None)?;
        Ok(ForkRow::new(subject, fork, &baseline, &run))
    }
}

impl Analysis for Assessment {
    type Summary = ForkSummary;
    type Row = ForkRow;

    fn engine(&self) -> Engine {
        Engine::REFERENCE.fast()
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut ForkSummary,
    ) -> Result<Step<ForkRow>, StateError> {
        let row = match self.carries {
            true => summary.carry.row_of(subject, self, executor)?,
            false => self.assess(subject, executor)?,
        };
        summary.add(&row, self.fail_on.contains(&row.impact));
        if self.tabulates && row.kind == TxKind::Call {
            for fork in Fork::ALL.iter().filter(|fork| **fork > subject.env.fork) {
                summary.add_to_table(&self.tabulate(subject, *fork, executor)?);
            }
        }
        Ok(row.into())
    }

    fn findings(summary: &ForkSummary) -> u64 {
        summary.violation_count
    }

    fn affected(summary: &ForkSummary) -> u64 {
        let Impacts { effects_changed, fixable, broken, newly_succeeding, .. } = summary.impacts();
        effects_changed + fixable + broken + newly_succeeding
    }

    fn is_finding(row: &ForkRow) -> bool {
        !matches!(row.impact, Impact::Unchanged | Impact::GasOnly | Impact::AlreadyFailing)
    }
}

//! Whether another gas limit gives a transaction its old effects, and which is the least.

use super::{
    Cause, Impact, Tree,
    diagnosis::{Diagnosis, diagnose, starving_amount},
    trial::{Run, Trial},
};
use crate::what_if::{Attempt, GasLimit};
use substate_evm::{Execution, StateError};

/// How much faster than its last step a search moves away from a wrong estimate.
const STEP_GROWTH: u64 = 16;

/// What other limits do for a transaction that has lost its effects.
pub(super) struct Remedy {
    pub(super) impact: Impact,
    /// The run that decides that: at the least limit if that was sought, or else at the highest.
    pub(super) run: Run,
    pub(super) is_least: bool,
    pub(super) diagnosis: Option<Diagnosis>,
}

/// A run, with its calls.
struct Watched {
    run: Run,
    tree: Tree,
}

impl Watched {
    fn at(gas_limit: u64, trial: &mut Trial<'_, '_>) -> Result<Self, StateError> {
        let mut tree = Tree::default();
        let run = trial.run(gas_limit, Some(&mut tree))?;
        Ok(Self { run, tree })
    }

    /// The least limit at which the same would happen, if no contract looks at its gas.
    fn estimate(&self) -> u64 {
        let floor = self.run.attempt.effects().map_or(0, |effects| effects.gas.floor_gas());
        (self.run.gas_limit - self.tree.headroom.spare_gas).max(floor)
    }

    /// Whether it succeeds, and so does every call of it that did in `old`.
    fn keeps_the_calls_of(&self, old: &Tree) -> bool {
        self.run.succeeds() && self.tree.new_failure(old).is_empty()
    }
}

/// `own` is the run at the transaction's own limit. Only with its tree is there a diagnosis.
pub(super) fn find(
    trial: &mut Trial<'_, '_>,
    own: Run,
    own_tree: Option<Tree>,
    allowed: GasLimit,
) -> Result<Remedy, StateError> {
    let Execution { env, .. } = trial.pair.after;
    let caps = trial.executor.gas_caps(trial.pair.after)?;
    let highest = allowed.of(own.gas_limit).min(env.gas_limit).max(own.gas_limit).min(caps.total);
    let mut too_low = if own.gas_limit < highest { own.gas_limit } else { 0 };
    let lowest = too_low;

    // A reservoir changes which gas pays for what, so limits that have none go first.
    let has_two_kinds = own.gas_limit < caps.execution && caps.execution < highest;
    let mut enough = Watched::at(if has_two_kinds { caps.execution } else { highest }, trial)?;
    if !enough.run.has_same_effects() {
        let old = trial.old_tree()?;
        let mut cure = below_excess(trial, &old, too_low, &enough)?;
        if cure.is_none() && has_two_kinds && !starves_in_silence(&enough, &old) {
            too_low = caps.execution;
            enough = Watched::at(highest, trial)?;
            cure = below_excess(trial, &old, too_low, &enough)?;
        }
        enough = cure.unwrap_or(enough);
        if !enough.run.has_same_effects() {
            let own = own_tree.map(|tree| Watched { run: own, tree });
            return match enough.keeps_the_calls_of(&old) {
                true => with_other_effects(trial, &old, own, lowest, enough),
                false => without_cure(trial, old, enough, own.is_some()),
            };
        }
    }
    let Some(own_tree) = own_tree else {
        let run = enough.run;
        return Ok(Remedy { impact: Impact::Fixable, run, is_least: false, diagnosis: None });
    };

    let least = least_limit(too_low, enough.estimate(), enough.run, |limit| {
        let run = trial.run(limit, None)?;
        Ok(run.has_same_effects().then_some(run))
    })?;
    let cause = match least.gas_limit {
        limit if limit > caps.execution => Cause::Reservoir,
        limit if limit < own.gas_limit => Cause::OverCap,
        _ => Cause::GasLimit,
    };
    let diagnosis = Some(diagnose(trial, &enough.tree, &own_tree, own.gas_limit, Some(cause))?);
    Ok(Remedy { impact: Impact::Fixable, run: least, is_least: true, diagnosis })
}

/// Whether a transaction succeeds while a fixed amount of gas starves one of its calls. A reservoir
/// would hide that, but nothing tells a wallet to ask for one.
fn starves_in_silence(new: &Watched, old: &Tree) -> bool {
    new.run.succeeds() && starving_amount(&new.tree.new_failure(old)).is_some()
}

/// A contract that works for as long as it has gas does too much at a high limit. This looks below
/// such a limit for one that gives the old effects.
fn below_excess(
    trial: &mut Trial<'_, '_>,
    old: &Tree,
    mut too_low: u64,
    high: &Watched,
) -> Result<Option<Watched>, StateError> {
    if high.run.has_same_effects() || high.tree.work <= old.work {
        return Ok(None);
    }
    let mut too_high = high.run.gas_limit;
    while too_high - too_low > 1 {
        let middle = Watched::at(too_low.midpoint(too_high), trial)?;
        if middle.run.has_same_effects() {
            return Ok(Some(middle));
        }
        match middle.tree.work > old.work {
            true => too_high = middle.run.gas_limit,
            false => too_low = middle.run.gas_limit,
        }
    }
    Ok(None)
}

/// No call newly fails in `high`, though its effects differ. One may fail at the transaction's own limit.
fn with_other_effects(
    trial: &mut Trial<'_, '_>,
    old: &Tree,
    own: Option<Watched>,
    too_low: u64,
    high: Watched,
) -> Result<Remedy, StateError> {
    let impact = Impact::EffectsChanged;
    let Some(own) = own.filter(|own| !own.keeps_the_calls_of(old)) else {
        return Ok(Remedy { impact, run: high.run, is_least: false, diagnosis: None });
    };
    let least = least_limit(too_low, high.estimate(), high.run, |limit| {
        let watched = Watched::at(limit, trial)?;
        Ok(watched.keeps_the_calls_of(old).then_some(watched.run))
    })?;
    let cause = Some(Cause::OtherEffects);
    let diagnosis = Some(diagnose(trial, old, &own.tree, own.run.gas_limit, cause)?);
    Ok(Remedy { impact, run: least, is_least: true, diagnosis })
}

fn without_cure(
    trial: &mut Trial<'_, '_>,
    old: Tree,
    Watched { run, tree }: Watched,
    diagnoses: bool,
) -> Result<Remedy, StateError> {
    let (old, cause) = match run.attempt {
        Attempt::Ran(_) => (old, None),
        Attempt::Invalid(_) => (Tree::default(), Some(Cause::Invalid)),
        Attempt::Unknown(_) => (Tree::default(), Some(Cause::Unknown)),
    };
    let mut diagnosis = None;
    if diagnoses {
        diagnosis = Some(diagnose(trial, &old, &tree, run.gas_limit, cause)?);
    }
    let impact = cause.map_or(Impact::Broken, Cause::impact);
    Ok(Remedy { impact, run, is_least: false, diagnosis })
}

/// A good run, at a limit of which one gas less does not give one. `good_run` tries a limit.
///
/// A right estimate takes two runs. A wrong one is left in growing steps, and then bisected.
fn least_limit(
    mut too_low: u64,
    estimate: u64,
    mut enough: Run,
    mut good_run: impl FnMut(u64) -> Result<Option<Run>, StateError>,
) -> Result<Run, StateError> {
    let mut next = estimate;
    let mut step = 1u64;
    while enough.gas_limit - too_low > 1 {
        let limit = next.clamp(too_low + 1, enough.gas_limit - 1);
        if let Some(run) = good_run(limit)? {
            enough = run;
            next = limit.saturating_sub(step).max(too_low.midpoint(limit));
        } else {
            too_low = limit;
            next = limit.saturating_add(step).min(limit.midpoint(enough.gas_limit));
        }
        step = step.saturating_mul(STEP_GROWTH);
    }
    Ok(enough)
}

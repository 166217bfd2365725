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

/// `own` is the run at the transaction's own limit. Only with its tree is there a diagnosis.
pub(super) fn find(
    trial: &mut Trial<'_, '_>,
    own: &Run,
    own_tree: Option<Tree>,
    allowed: GasLimit,
) -> Result<Remedy, StateError> {
    let Execution { env, .. } = trial.pair.after;
    let caps = trial.executor.gas_caps(trial.pair.after)?;
    let highest = allowed.of(own.gas_limit).min(env.gas_limit).max(own.gas_limit).min(caps.total);
    let mut too_low = if own.gas_limit < highest { own.gas_limit } else { 0 };

    // A reservoir changes which gas pays for what, so limits that have none go first.
    let mut tree = Tree::default();
    let has_two_kinds = own.gas_limit < caps.execution && caps.execution < highest;
    let mut run =
        trial.run(if has_two_kinds { caps.execution } else { highest }, Some(&mut tree))?;
    if has_two_kinds && !run.has_same_effects() && !starves_in_silence(trial, &run, &tree)? {
        too_low = caps.execution;
        tree = Tree::default();
        run = trial.run(highest, Some(&mut tree))?;
    }
    if !run.has_same_effects() {
        return without_cure(trial, run, &tree, own_tree.is_some());
    }
    let Some(own_tree) = own_tree else {
        return Ok(Remedy { impact: Impact::Fixable, run, is_least: false, diagnosis: None });
    };

    let floor = run.attempt.effects().map_or(0, |effects| effects.gas.floor_gas());
    let estimate = (run.gas_limit - tree.headroom.spare_gas).max(floor);
    let least = least_limit(trial, too_low, run, estimate)?;
    let cause = match least.gas_limit {
        limit if limit > caps.execution => Cause::Reservoir,
        limit if limit < own.gas_limit => Cause::OverCap,
        _ => Cause::GasLimit,
    };
    let diagnosis = Some(diagnose(trial, &tree, &own_tree, own.gas_limit, Some(cause))?);
    Ok(Remedy { impact: Impact::Fixable, run: least, is_least: true, diagnosis })
}

/// Whether a transaction succeeds while a fixed amount of gas starves one of its calls. A reservoir
/// would hide that, but nothing tells a wallet to ask for one.
fn starves_in_silence(
    trial: &mut Trial<'_, '_>,
    run: &Run,
    tree: &Tree,
) -> Result<bool, StateError> {
    Ok(run.succeeds() && starving_amount(&tree.new_failure(&trial.old_tree()?)).is_some())
}

fn without_cure(
    trial: &mut Trial<'_, '_>,
    run: Run,
    tree: &Tree,
    diagnoses: bool,
) -> Result<Remedy, StateError> {
    let (old, cause) = match run.attempt {
        Attempt::Ran(_) => (trial.old_tree()?, None),
        Attempt::Invalid(_) => (Tree::default(), Some(Cause::Invalid)),
        Attempt::Unknown(_) => (Tree::default(), Some(Cause::Unknown)),
    };
    if run.succeeds() && tree.new_failure(&old).is_empty() {
        return Ok(Remedy {
            impact: Impact::EffectsChanged,
            run,
            is_least: false,
            diagnosis: None,
        });
    }
    let mut diagnosis = None;
    if diagnoses {
        diagnosis = Some(diagnose(trial, &old, tree, run.gas_limit, cause)?);
    }
    let impact = cause.map_or(Impact::Broken, Cause::impact);
    Ok(Remedy { impact, run, is_least: false, diagnosis })
}

/// A run with the old effects, at a limit of which one gas less does not give them.
///
/// A right estimate takes two runs. A wrong one is left in growing steps, and then bisected.
fn least_limit(
    trial: &mut Trial<'_, '_>,
    mut too_low: u64,
    mut enough: Run,
    estimate: u64,
) -> Result<Run, StateError> {
    let mut next = estimate;
    let mut step = 1u64;
    while enough.gas_limit - too_low > 1 {
        let run = trial.run(next.clamp(too_low + 1, enough.gas_limit - 1), None)?;
        if run.has_same_effects() {
            enough = run;
            next = enough.gas_limit.saturating_sub(step).max(too_low.midpoint(enough.gas_limit));
        } else {
            too_low = run.gas_limit;
            next = too_low.saturating_add(step).min(too_low.midpoint(enough.gas_limit));
        }
        step = step.saturating_mul(STEP_GROWTH);
    }
    Ok(enough)
}

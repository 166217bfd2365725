//! The recorded calls under each context, against the same calls under none.

use crate::{
    Context, Function, Recording, Step,
    runner::{Node, Runner},
};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::StateError;

const MAX_FUNCTIONS: usize = 16;
/// A call's gas is an outlier from twice its own, and at least this much more.
const OUTLIER_GAS: u64 = 10_000;

/// What a context does to a call that succeeds without it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ContextEffect {
    /// It fails.
    Fails,
    /// It succeeds though a callee misbehaves or gas runs short, and leaves other state.
    SucceedsOtherwise,
    /// It takes at least twice the gas.
    GasOutlier,
}

/// Something that only a context brings out. It may be as intended, so it is no finding.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sensitivity {
    /// What is called.
    pub function: Function,
    /// Under what.
    pub context: Context,
    /// The same in words.
    pub condition: String,
    /// What comes of it.
    pub effect: ContextEffect,
    /// Its gas without the context, and with it.
    pub gas: [u64; 2],
}

/// Takes the contexts in order, for as long as `budget` lasts. Also returns the calls made and
/// those that succeeded.
pub(crate) fn survey(
    recording: &Recording,
    contexts: &[Context],
    runner: &mut Runner<'_>,
    budget: u64,
) -> Result<(Vec<Sensitivity>, [u64; 2]), StateError> {
    let (start, mut counts, mut found) = (Node::start(), [0; 2], Vec::<Sensitivity>::new());
    let mut run = |step: &Step| -> Result<_, StateError> {
        let ran = (counts[0] < budget).then(|| runner.run(&start, step, &mut ())).transpose()?;
        let is_success = ran.as_ref().is_some_and(|ran| ran.success().is_some());
        counts = [counts[0] + u64::from(ran.is_some()), counts[1] + u64::from(is_success)];
        Ok(ran.and_then(|ran| ran.effects).map(|effects| (is_success, effects.output)))
    };
    let mut plain = Vec::new();
    for call in recording
        .calls
        .iter()
        .rev()
        .filter(|call| call.succeeded)
        .unique_by(|call| call.step.function())
        .take(MAX_FUNCTIONS)
    {
        plain.extend(
            run(&call.step)?
                .filter(|(is_success, _)| *is_success)
                .map(|(_, output)| (&call.step, output)),
        );
    }
    for (&context, (step, usual)) in contexts.iter().cartesian_product(&plain) {
        let Some((is_success, output)) = run(&Step { context: Some(context), ..(*step).clone() })?
        else {
            continue;
        };
        let effect = match context {
            Context::Gas(_) if !is_success => continue,
            _ if !is_success => ContextEffect::Fails,
            Context::Gas(_) | Context::Callee { .. } if output.writes != usual.writes => {
                ContextEffect::SucceedsOtherwise
            }
            _ if output.gas_used >= (usual.gas_used * 2).max(usual.gas_used + OUTLIER_GAS) => {
                ContextEffect::GasOutlier
            }
            _ => continue,
        };
        found.push(Sensitivity {
            function: step.function(),
            context,
            condition: context.to_string(),
            effect,
            gas: [usual.gas_used, output.gas_used],
        });
    }
    Ok((
        found.into_iter().unique_by(|one| (one.function, one.context.kind(), one.effect)).collect(),
        counts,
    ))
}

//! The recorded calls under each context, against the same calls under none.

use crate::Recording;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::StateError;
use substate_sequence::{Context, Function, Node, Runner, Step};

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
    /// The call fails.
    Fails,
    /// The call succeeds though a callee misbehaves or gas runs short, and leaves other state.
    SucceedsOtherwise,
    /// The call takes at least twice the gas.
    GasOutlier,
}

/// Something that only a context brings out. It may be as intended, so it is no finding.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sensitivity {
    /// What is called.
    pub function: Function,
    /// Under what.
    pub context: Context,
    /// The context, in words.
    pub condition: String,
    /// What comes of it.
    pub effect: ContextEffect,
    /// The call's gas without the context, and with it.
    pub gas: [u64; 2],
}

/// What a survey has found, and what it took.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) sensitivities: Vec<Sensitivity>,
    pub(crate) executions: u64,
    pub(crate) successes: u64,
}

/// Takes the contexts in order, for as long as `budget` lasts.
pub(crate) fn survey(
    recording: &Recording<'_>,
    contexts: &[Context],
    is_wanted: impl Fn(Function) -> bool,
    runner: &mut Runner<'_>,
    budget: u64,
) -> Result<Survey, StateError> {
    let start = Node::start();
    let mut survey = Survey::default();
    let mut found = Vec::<Sensitivity>::new();
    let mut run = |step: &Step| -> Result<_, StateError> {
        if survey.executions >= budget {
            return Ok(None);
        }
        let ran = runner.run(&start, step, &mut ())?;
        let is_success = ran.success().is_some();
        survey.executions += 1;
        survey.successes += u64::from(is_success);
        Ok(ran.effects.map(|effects| (is_success, effects.output)))
    };
    let mut plain = Vec::new();
    for call in recording
        .calls
        .iter()
        .rev()
        .filter(|call| call.succeeded && is_wanted(call.step.function()))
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
    let distinct =
        found.into_iter().unique_by(|one| (one.function, one.context.kind(), one.effect));
    Ok(Survey { sensitivities: distinct.collect(), ..survey })
}

//! The invariants of a campaign: those that are written, and the contracts' own functions.

use crate::{FuzzError, Options, Recording};
use itertools::Itertools;
use std::collections::BTreeSet;
use substate_evm::{State, StateError};
use substate_model::StateKey;
use substate_sequence::{Condition, Invariant, Node, Probe, Runner, Step, is_property};
use substate_symbols::SymbolError;

/// Conditions that hold at the start.
pub(crate) struct Invariants {
    pub(crate) conditions: Vec<Condition>,
    /// What they read there, and is only a guess.
    pub(crate) assumed: BTreeSet<StateKey>,
}

impl Invariants {
    /// Also gives the search the certain values of what they read.
    pub(crate) fn of(recording: &mut Recording<'_>, options: &Options) -> Result<Self, FuzzError> {
        let mut all = Self { conditions: Vec::new(), assumed: BTreeSet::new() };
        for invariant in options.invariants.iter().chain(&properties(recording, options)) {
            let refusal =
                |problem: String| FuzzError::Invariant { title: invariant.title().into(), problem };
            let check = |recording: &Recording<'_>, state: &mut dyn State| {
                recording.with_runner(state, |runner| {
                    let owners = if options.has_one_subject {
                        &recording.boundary[..1]
                    } else {
                        &recording.boundary
                    };
                    let condition =
                        invariant.resolve(&options.symbols, owners, &Node::start(), runner)?;
                    let problem = problem_at_start(&condition, options, runner)?;
                    Ok((condition, problem))
                })
            };
            let named = |error| match error {
                SymbolError::Mistake(problem) => refusal(format!("is mistyped: {problem}")),
                SymbolError::State(error) => error.into(),
            };
            let guesses = recording.settle(|recording, state| check(recording, state).map(drop));
            let guesses = guesses.map_err(named)?;
            let (condition, problem) = check(recording, &mut recording.guessed()).map_err(named)?;
            if let Some(problem) = problem {
                let slot = guesses.iter().find(|key| matches!(key, StateKey::Slot(..)));
                let doubt = slot.or(guesses.first());
                let doubt = doubt
                    .map_or_default(|key| format!(", on a guess of {key}; --rpc URL settles that"));
                return Err(refusal(problem + &doubt));
            }
            condition
                .without_names()
                .map_err(|problem| refusal(format!("is too long: {problem}")))?;
            all.assumed.extend(guesses);
            all.conditions.push(condition);
        }
        Ok(all)
    }

    /// Whether all of them hold at the end of a sequence.
    pub(crate) fn hold(&self, node: &Node, runner: &mut Runner<'_>) -> Result<bool, StateError> {
        let readings = self.conditions.iter().map(|condition| condition.read(node, runner));
        readings.process_results(|mut readings| readings.all(|reading| reading.holds()))
    }
}

/// The functions whose names say that they are invariants.
fn properties(recording: &Recording<'_>, options: &Options) -> Vec<Invariant> {
    let symbols = &options.symbols;
    let properties = recording.boundary.iter().flat_map(|&contract| {
        let functions = symbols.functions(contract).filter(|it| {
            let is_verdict = it.outputs.iter().all(|output| output.ty == "bool");
            is_property(&it.name) && it.inputs.is_empty() && is_verdict
        });
        functions.filter_map(move |function| {
            let name = &function.name;
            let title = format!("{}.{name}()", symbols.book.name(contract));
            let is_left_out = options
                .excluded
                .iter()
                .any(|it| [name, &title[..title.len() - 2]].contains(&it.trim_end_matches("()")));
            format!("{contract:#x}.{name}() // {title}").parse().ok().filter(|_| !is_left_out)
        })
    });
    properties.collect()
}

/// Why a condition cannot be tested, if it cannot.
fn problem_at_start(
    condition: &Condition,
    options: &Options,
    runner: &mut Runner<'_>,
) -> Result<Option<String>, StateError> {
    let reading = condition.read(&Node::start(), runner)?;
    if !condition.reads_state() {
        return Ok(Some("reads nothing of the state, so it tests nothing".into()));
    }
    Ok(match reading.failed_call() {
        Some(call) => Some(why_it_fails(call, options, runner)?),
        None if reading.holds() => None,
        None => Some(format!("does not hold at the start: {}", condition.explain(&reading))),
    })
}

fn why_it_fails(
    call: &Step,
    options: &Options,
    runner: &mut Runner<'_>,
) -> Result<String, StateError> {
    let mut probe = Probe::new(&[call.to]);
    let ran = runner.run(&Node::start(), call, probe.ready_for(call))?;
    let selector = call.function().selector.unwrap_or_default();
    let is_dispatched = probe.branches.iter().any(|branch| {
        branch.operands.iter().all(|operand| *operand == u32::from_be_bytes(selector.0))
    });
    let contract = options.symbols.book.name(call.to);
    Ok(match ran.effects {
        _ if probe.wants_cheat_codes => {
            "calls Foundry's cheat codes, which are not supported".into()
        }
        None => format!("calls {contract}, and needs code that the archive lacks"),
        Some(_) if !is_dispatched => format!(
            "is mistyped: {contract} has no function of that name for such arguments (selector {selector})"
        ),
        Some(_) if ran.success().is_some() => "calls a function that returns nothing".into(),
        Some(effects) => format!(
            "does not hold at the start: its call to {contract} reverts with {}",
            options.symbols.describe_revert(&effects.output.return_data)
        ),
    })
}

//! Getting to know some contracts before a campaign's first round.

use crate::{
    Campaign, FuzzError, Knowledge, Model, Options, Recording, Standing,
    assets::Assets,
    contexts,
    dictionary::Dictionary,
    interface::{self, Interface},
    invariants::Invariants,
    moves,
    mutation::Role,
    senders::Senders,
    similarity::Experience,
    stake::{Stake, granted},
    surroundings::Surroundings,
};
use alloy_primitives::{U256, keccak256};
use itertools::Itertools;
use std::collections::BTreeSet;
use strum::VariantArray;
use substate_evm::{State, StateError};
use substate_sequence::{Function, Node, Runner, STRANGER, Step, as_address, code_id};

/// How many functions are called once to learn what they need of a node.
const MAX_PRIMED: usize = 64;

impl<'a> Campaign<'a> {
    /// Starts, or goes on from `standing`.
    pub fn new(
        mut recording: Recording<'a>,
        options: &'a Options,
        knowledge: &Knowledge,
        standing: Option<Standing>,
    ) -> Result<Self, FuzzError> {
        load_from_node(&mut recording)?;
        let invariants = Invariants::of(&mut recording, options)?;
        let mut ground = recording.guessed();
        let (surroundings, assets, senders, dictionary, stakes) =
            recording.with_runner(&mut ground, |runner| {
                let surroundings = Surroundings::of(&recording, runner)?;
                let assets = Assets::around(&recording, &surroundings, runner)?;
                let senders = Senders::of(&recording, &surroundings, runner)?;
                let users = &senders.users;
                let dictionary = Dictionary::of(&recording, &surroundings, &assets, users, runner)?;
                let stakes = Stake::all(&recording, &surroundings, &assets, users, runner)?;
                Ok::<_, StateError>((surroundings, assets, senders, dictionary, stakes))
            })?;
        let senders =
            if options.senders.is_empty() { senders } else { Senders::chosen(&options.senders) };

        // An invariant may well be about what the stranger has.
        let mut stake = Stake::default();
        for more in stakes.iter().filter(|_| senders.has_strangers) {
            let larger = stake.with(more);
            let holds = recording
                .with_runner(&mut granted(&larger.grants, &mut ground)?, |runner| {
                    invariants.hold(&*runner.follow(&larger.transfers)?, runner)
                });
            if holds? {
                stake = larger;
            }
        }
        let (start, purse, gifts) =
            recording.with_runner(&mut granted(&stake.grants, &mut ground)?, |runner| {
                let start = runner.follow(&stake.transfers)?;
                let purse = assets.purse(&start, runner)?;
                let gifts = gifts(&recording, &assets, &start, runner)?;
                Ok::<_, StateError>((start, purse, gifts))
            })?;
        drop(ground);

        let symbols = &options.symbols;
        let interface =
            Interface::of(&recording, &surroundings, &assets, symbols, &options.excluded)?;
        let kinds =
            interface.own.iter().map(|entrance| entrance.kind).unique_by(|kind| *kind as u8);
        let library =
            if options.uses_contexts { contexts::library(&recording)? } else { Vec::new() };
        // Code that has been replaced since has no edges any more.
        let programs = surroundings.programs_of(&recording.boundary);
        let codes = programs.map(|program| code_id(keccak256(program.code.bytes()))).collect_vec();
        let mut recorded_edges = recording.coverage.edges();
        recorded_edges.retain(|(place, _)| codes.contains(&place.code));
        let mut campaign = Self {
            actions: kinds.cartesian_product(Role::VARIANTS.iter().copied()).collect(),
            model: options.uses_model.then(|| Model::of(&recording)),
            contexts: Experience::of(&recording).prioritize(library, &knowledge.experiences),
            corpus: Vec::new(),
            standing: standing.unwrap_or_else(|| Standing {
                table: knowledge.table.clone(),
                heists: knowledge.heists.clone(),
                ..Standing::default()
            }),
            tracks_lines: false,
            grants: stake.grants,
            recording,
            options,
            surroundings,
            interface,
            senders,
            assets,
            dictionary,
            invariants,
            gifts,
            recorded_edges,
            start,
            purse,
        };
        campaign.tracks_lines = !campaign.sources().is_empty();
        campaign.resume()?;
        Ok(campaign)
    }
}

/// A search would flood a node with keys of its own making. So the node is asked only for what one
/// call to each function reads.
fn load_from_node(recording: &mut Recording<'_>) -> Result<(), StateError> {
    if recording.nearby.as_ref().is_none_or(|nearby| nearby.history.node.is_none()) {
        return Ok(());
    }
    let mut ground = recording.guessed();
    let surroundings =
        recording.with_runner(&mut ground, |runner| Surroundings::of(recording, runner))?;
    drop(ground);
    let programs = surroundings.programs_of(&recording.boundary);
    let entrances = programs.flat_map(|it| interface::guessed(it.contract, it.code.bytes()));
    let made_up = entrances.filter_map(|entrance| {
        let Function { contract, selector } = entrance.function;
        Some(Step::call(STRANGER, contract, selector?, &[U256::ONE; 8]))
    });
    let recorded = recording.calls.iter().rev().map(|call| call.step.clone());
    let calls = recorded.chain(made_up).unique_by(Step::function).take(MAX_PRIMED).collect_vec();
    let call_each = |recording: &Recording<'_>, state: &mut dyn State| {
        recording.with_runner(state, |runner| {
            calls.iter().try_for_each(|call| runner.run(&Node::start(), call, &mut ()).map(drop))
        })
    };
    recording.settle(call_each).map(drop)
}

/// The functions that give anyone tokens by design: history has someone call one who was new to
/// the contracts, and the stranger gets something for the same call.
fn gifts(
    recording: &Recording<'_>,
    assets: &Assets,
    start: &std::sync::Arc<Node>,
    runner: &mut Runner<'_>,
) -> Result<BTreeSet<Function>, StateError> {
    let purse = assets.purse(start, runner)?;
    let mut known = recording.founders.clone();
    known.extend(recording.deployer);
    let mut tried = BTreeSet::new();
    let mut gifts = BTreeSet::new();
    for call in &recording.calls {
        let is_new = known.insert(call.step.from);
        known.extend(call.step.words().take(16).filter_map(as_address));
        if is_new && call.succeeded && tried.insert(call.step.function()) {
            let step = moves::by(&call.step, STRANGER);
            let ran = runner.run(start, &step, &mut ())?;
            if assets.purse(&start.after(step, &ran), runner)?.since(&purse).is_pure_gain() {
                gifts.insert(call.step.function());
            }
        }
    }
    Ok(gifts)
}

//! A finding with all that it takes to see it again, and no archive.

use crate::{Fault, Finding, Invariant, Oracle, Step, Trial, Vocabulary};
use alloy_primitives::{Address, Bytes, U64};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Capture, EmptyState, Overlay, State, StateError};
use substate_model::{
    AccountOverride, BlockEnv, Overrides, Precompile, StateKey, TxPosition, schema,
};
use substate_replayer::{OnUnknown, StateAt};
use substate_symbols::{SymbolError, Symbols};

/// The most gas that a step may have.
pub const MAX_STEP_GAS: u64 = 30_000_000;
const MAX_STEPS: usize = 1000;

/// A sequence of calls, the state that it reads, and the fault that it shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reproducer {
    /// The kind of fault.
    pub oracle: Oracle,
    /// The invariant, if that is the kind.
    #[schemars(with = "Option<String>")]
    pub invariant: Option<Invariant>,
    /// The contracts under test.
    #[schemars(with = "Vec<schema::AddressText>", length(min = 1))]
    pub contracts: Vec<Address>,
    /// The block that it starts in.
    pub env: BlockEnv,
    /// The point in history that it starts just before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<TxPosition>,
    /// The gas of each step that names none.
    pub gas_limit: u64,
    /// Accounts and slots. Whatever else these steps read of this code is absent or zero.
    pub state: Overrides,
    /// The values that are only guesses.
    #[serde(default)]
    pub uncertain: Vec<String>,
    /// The calls, of which the last shows the fault.
    pub steps: Vec<Step>,
}

/// What running a finding again has shown.
#[derive(Debug)]
pub enum Reproduction {
    /// The fault is still there.
    Found(Box<Finding>),
    /// The fault is gone.
    Gone,
    /// The fault does not show, but the run reads these values, which are not known.
    Inconclusive(Vec<StateKey>),
}

impl Reproducer {
    /// What keeps it from being run, if anything does.
    pub fn problem(&self) -> Option<&'static str> {
        let faults = [
            (self.contracts.is_empty(), "it names no contract"),
            (!(1..=MAX_STEPS).contains(&self.steps.len()), "it must have from 1 to 1,000 steps"),
            (
                self.steps
                    .iter()
                    .filter_map(|step| step.gas)
                    .chain([self.gas_limit])
                    .any(|gas| gas > MAX_STEP_GAS),
                "its gas limit is over 30,000,000",
            ),
            (
                self.invariant.is_none() && self.oracle == Oracle::Invariant,
                "it lacks its invariant",
            ),
        ];
        faults.into_iter().find_map(|(applies, problem)| applies.then_some(problem))
    }

    /// Runs it with `overrides` laid over its state. Its guesses, and what replaced code reads that
    /// the old code never did, come from `history` where that has them.
    pub fn reproduce(
        &self,
        overrides: &Overrides,
        history: StateAt<'_>,
        symbols: &Symbols,
    ) -> Result<Reproduction, SymbolError> {
        let whole = self.whole_state()?;
        let history = history.with(OnUnknown::Guess(whole.over(EmptyState)));
        let mut state = self.without_guesses(&whole).over(history);
        state.replace(overrides);
        let fault = self.fault(&mut state)?;

        // A precompile has no state, and an account that is given its code is the user's own.
        let is_given = |address: &Address| {
            let has_code = overrides.0.get(address).is_some_and(|account| account.code.is_some());
            has_code || Precompile::at(*address).is_some()
        };
        let (assumed, guesses): (Vec<_>, Vec<_>) = (state.base.guesses().iter().copied())
            .partition(|key| matches!(key, StateKey::Account(address) if is_given(address)));
        let Some(fault) = fault else {
            return Ok(match guesses.is_empty() {
                true => Reproduction::Gone,
                false => Reproduction::Inconclusive(guesses),
            });
        };
        let mut reproducer = self.clone();
        if overrides.0.is_empty() && guesses.len() < self.uncertain.len() {
            // It keeps what has been settled.
            let mut capture = Capture::new(&mut state);
            self.fault(&mut capture)?;
            let mut settled = self.without_guesses(&whole);
            settled.absorb(&state_read(&mut capture)?);
            reproducer.state = Self::listing(&settled);
            reproducer.uncertain = guesses.iter().map(StateKey::to_string).collect();
        }
        let mut finding = Finding::new(reproducer, self.contracts[0], fault);
        let vocabulary = Vocabulary::new(symbols, &|_| None);
        finding.calls = self.steps.iter().map(|step| vocabulary.step(step)).collect();
        finding.executions = self.steps.len() as u64;
        finding.confirmed = guesses.is_empty();
        finding.uncertain = guesses.iter().map(StateKey::to_string).collect();
        finding.assumed = assumed.iter().map(StateKey::to_string).collect();
        Ok(Reproduction::Found(finding.into()))
    }

    pub(crate) fn fault(&self, ground: &mut dyn State) -> Result<Option<Fault>, SymbolError> {
        let no_names = Symbols::default();
        let invariant = self.invariant.as_ref().map(|invariant| (invariant, &no_names));
        self.trial().fault(self.oracle, invariant, ground)
    }

    fn without_guesses(&self, whole: &Overlay<()>) -> Overlay<()> {
        let is_guess = |key: StateKey| self.uncertain.contains(&key.to_string());
        let mut certain = whole.clone();
        for (address, account) in whole.own_accounts() {
            certain.forget(address);
            if !is_guess(StateKey::Account(address)) {
                certain.set_account(address, account);
            }
            for (key, value) in whole.own_slots(address) {
                if !is_guess(StateKey::Slot(address, key)) {
                    certain.set_slot(address, key, value);
                }
            }
        }
        certain
    }

    /// What it lists, and as absent or zero what else its own run reads. Its guesses are among that.
    pub fn whole_state(&self) -> Result<Overlay<()>, SymbolError> {
        let mut listed = Overlay::new(EmptyState);
        listed.replace(&self.state);
        let mut capture = Capture::new(listed);
        self.fault(&mut capture)?;
        for address in self.state.0.keys() {
            capture.account(*address)?;
            for (key, _) in Vec::from_iter(capture.state.own_slots(*address)) {
                capture.slot(*address, key)?;
            }
        }
        Ok(state_read(&mut capture)?)
    }

    /// A state in the form that a reproducer lists it in.
    pub fn listing(state: &Overlay<()>) -> Overrides {
        let existing =
            state.own_accounts().filter_map(|(address, account)| Some((address, account?)));
        let listed = existing.map(|(address, account)| {
            let listing = AccountOverride {
                balance: Some(account.balance),
                nonce: Some(U64::from(account.nonce)),
                code: state.own_code(address).map(|code| Bytes::copy_from_slice(code.bytes())),
                state: Some(state.own_slots(address).collect()),
                state_diff: None,
            };
            (address, listing)
        });
        Overrides(listed.collect())
    }

    /// The steps, with what they run under.
    pub fn trial(&self) -> Trial<'_> {
        Trial {
            contracts: &self.contracts,
            env: &self.env,
            gas_limit: self.gas_limit,
            steps: &self.steps,
        }
    }
}

/// All that has been read through a capture, with the code of those accounts where it is known.
pub fn state_read(capture: &mut Capture<impl State>) -> Result<Overlay<()>, StateError> {
    let input = capture.take_input();
    let mut state = Overlay::default();
    state.remember(&input);
    for hash in input.accounts.iter().filter_map(|read| read.account?.code()) {
        match capture.code(hash) {
            Err(StateError::Unknown(_)) => {}
            code => state.add_code(hash, code?),
        }
    }
    Ok(state)
}

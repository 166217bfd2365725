//! From a sequence that shows a fault to a finding: made short, and checked against what is certain.

use crate::{
    Campaign,
    lines::Visits,
    minimization::{Candidate, Minimizer},
    stake::{Grant, granted},
    surroundings::is_contract,
};
use alloy_primitives::{Address, U256};
use substate_evm::{Capture, EmptyState, Overlay, State, StateError};
use substate_model::{Precompile, StateKey};
use substate_replayer::{OnUnknown, StateAt};
use substate_sequence::{
    Context, Fault, Finding, Key, Oracle, Reproducer, Step, fault_of, state_read,
};

/// A reproducer also has a contract's first slots where they are certain, as a repair may read them.
const SPARE_SLOTS: u64 = 32;
/// The same goes for the other plain variables that history has used. Hashes are far above this.
const PLAIN_SLOTS: u64 = 1024;

/// All that a finding reads: the grants, over a scenario's changes, over what is certain.
type Evidence<'a> = Capture<Overlay<Overlay<StateAt<'a>>>>;

impl Campaign<'_> {
    /// `None` if the fault is gone once guessed values give way to certain ones.
    pub(crate) fn conclude(
        &self,
        key: Key,
        steps: Vec<Step>,
    ) -> Result<Option<Finding>, StateError> {
        let recording = &self.recording;
        let mut guesses = recording.guessed();
        let minimizer = Minimizer {
            best: Candidate { steps, grants: self.grants.clone() },
            shows: |it: &Candidate| {
                self.fault(key, &it.steps, &mut granted(&it.grants, &mut guesses)?)
            },
            has_strangers: self.senders.has_strangers,
        };
        let Candidate { steps, grants } = minimizer.run()?;
        let certain = recording
            .certain_for(|state| self.fault(key, &steps, &mut granted(&grants, state)?))?;
        let mut evidence = Capture::new(granted(&grants, certain)?);
        let Some(fault) = self.fault(key, &steps, &mut evidence)? else { return Ok(None) };
        for step in steps.iter().filter(|step| !step.is_by_stranger() && !self.senders.are_chosen) {
            if recording.with_runner(&mut evidence, |runner| is_contract(runner, step.from))? {
                return Ok(None);
            }
        }
        self.read_plain_variables(&mut evidence)?;
        let state = state_read(&mut evidence)?;

        let guesses = recording.guesses_of(&evidence.state.base.base);
        let (assumed, uncertain): (Vec<StateKey>, Vec<StateKey>) = guesses.iter().partition(|key| {
            matches!(key, StateKey::Account(address) if self.is_given(*address, &steps, &state))
        });
        let invariant = (key.oracle == Oracle::Invariant)
            .then(|| self.invariants.conditions[key.place.pc as usize].without_names())
            .transpose()
            .map_err(StateError::failed)?;
        let calls =
            self.with_vocabulary(|words| steps.iter().map(|step| words.step(step)).collect());
        let contract = match key.oracle {
            Oracle::TokenGain => self.robbed_contract(&steps).unwrap_or(key.contract),
            Oracle::Invariant => {
                let condition = &self.invariants.conditions[key.place.pc as usize];
                condition.subject(&recording.boundary).unwrap_or(key.contract)
            }
            _ => key.contract,
        };
        let line = self.line_of(key, &steps, &mut state.over(EmptyState))?;
        let reproducer = Reproducer {
            oracle: key.oracle,
            invariant,
            contracts: recording.boundary.clone(),
            env: recording.env.clone(),
            start: recording.point(),
            gas_limit: recording.gas_limit,
            state: Reproducer::listing(&state),
            uncertain: uncertain.iter().map(StateKey::to_string).collect(),
            steps,
        };
        let has_place =
            !matches!(key.oracle, Oracle::Invariant | Oracle::FrozenEther | Oracle::TokenGain);
        Ok(Some(Finding {
            pc: has_place.then_some(key.place.pc),
            line: line.filter(|_| has_place),
            calls,
            stake: Grant::describe_all(&grants),
            assumed: assumed.iter().map(StateKey::to_string).collect(),
            executions: self.standing.executions,
            ..Finding::new(reproducer, contract, fault)
        }))
    }

    /// The fault of a sequence that has this key, unless it is a theft of dust.
    fn fault(
        &self,
        key: Key,
        steps: &[Step],
        state: &mut dyn State,
    ) -> Result<Option<Fault>, StateError> {
        // The search keeps thefts of tokens apart by what is stolen, and the judge does not.
        let is_wanted =
            |found: Key| found == key || [found.oracle, key.oracle] == [Oracle::TokenGain; 2];
        let fault = self
            .recording
            .with_runner(state, |runner| fault_of(steps, self.judge(), runner, is_wanted))?;
        Ok(fault.filter(|fault| fault.loss.is_none_or(|loss| !self.assets.is_dust(&loss))))
    }

    fn line_of(
        &self,
        key: Key,
        steps: &[Step],
        state: &mut dyn State,
    ) -> Result<Option<String>, StateError> {
        let Some((last, earlier)) = steps.split_last().filter(|_| self.tracks_lines) else {
            return Ok(None);
        };
        let mut visits = Visits::default();
        self.recording.with_runner(state, |runner| {
            let before = runner.follow(earlier)?;
            runner.run(&before, last, &mut visits)
        })?;
        Ok(self.sources().line_of(key.place, &visits))
    }

    /// Whether a guess of an account cannot matter. A sender is taken to have the ether that it
    /// sends, but only its own transactions show that it is no contract.
    fn is_given(&self, address: Address, steps: &[Step], state: &Overlay<()>) -> bool {
        let has_sent = state.own_accounts().any(|(own, account)| {
            own == address
                && account.is_some_and(|account| account.nonce > 0 && account.code().is_none())
        });
        let is_sender = steps.iter().any(|step| step.from == address);
        let is_made_to_fail = |step: &Step| matches!(step.context, Some(Context::Callee { address: callee, .. }) if callee == address);
        let has_no_code = state.own_code(address).is_none();
        match is_sender {
            true => has_sent || self.senders.are_chosen && has_no_code,
            false => {
                has_no_code
                    && (Precompile::at(address).is_some() || steps.iter().any(is_made_to_fail))
            }
        }
    }

    /// The contract under test that a theft calls most, plain tokens aside.
    fn robbed_contract(&self, steps: &[Step]) -> Option<Address> {
        let calls = |contract: &Address| steps.iter().filter(|step| step.to == *contract).count();
        let contracts = self.recording.boundary.iter().copied().filter(|it| calls(it) > 0);
        contracts.max_by_key(|it| (!self.assets.is_plain_token(*it), calls(it)))
    }

    /// Reads those of the contracts' plain variables that the archive settles.
    fn read_plain_variables(&self, evidence: &mut Evidence<'_>) -> Result<(), StateError> {
        let certain = &mut evidence.state.base.base;
        certain.on_unknown = OnUnknown::Fail;
        certain.asks_node = false;
        for &contract in &self.recording.boundary {
            let used = self.recording.slots_of(contract)?.into_keys();
            let plain = used.take_while(|key| *key < PLAIN_SLOTS);
            for key in (0..SPARE_SLOTS).map(U256::from).chain(plain) {
                if let Err(failure @ StateError::Failed(_)) = evidence.slot(contract, key) {
                    return Err(failure);
                }
            }
        }
        evidence.state.base.base.asks_node = true;
        Ok(())
    }
}

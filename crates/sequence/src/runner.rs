//! Running one step on the state that a sequence has left.

use crate::{AGENT, STRANGER, Source, Step, WEALTH, made_up_block_hash, words};
use alloy_primitives::{Address, B256, U256};
use std::sync::Arc;
use substate_evm::{Code, Effects, ExecutionError, Executor, Observer, Overlay, State, StateError};
use substate_model::{Account, BlockEnv, Status};

/// The end of a sequence. Going on from here takes one call, however long the sequence is.
#[derive(Debug)]
pub struct Node {
    /// The last step, and what came before it.
    pub link: Option<(Arc<Self>, Step)>,
    /// How many steps lead here.
    pub length: usize,
    /// How many steps at its start hand the stranger tokens. Those are its stake, and no privilege.
    pub stake_steps: usize,
    /// How many of the other steps not anyone at all could have taken.
    pub privileged_steps: usize,
    /// Whether any step has run on code or rules that the chain does not have.
    pub has_imagined_step: bool,
    /// Whether the last step succeeded.
    pub has_succeeded: bool,
    /// The keys of the slots that the last step changed.
    pub written: Vec<U256>,
    /// Those of the last step's outputs that later steps are to take.
    pub outputs: Vec<(Source, U256)>,
    /// Values that the last step has given out or stored.
    pub values: Vec<U256>,
    /// What the steps have changed, and the accounts of the stranger and its contract.
    changes: Overlay<()>,
    elapsed: Elapsed,
}

#[derive(Clone, Copy, Debug, Default)]
struct Elapsed {
    seconds: u64,
    blocks: u64,
}

impl Elapsed {
    fn with(self, step: &Step) -> Self {
        let mut env =
            BlockEnv { timestamp: self.seconds, number: self.blocks, ..BlockEnv::default() };
        step.wait(&mut env);
        Self { seconds: env.timestamp, blocks: env.number }
    }
}

impl Node {
    /// The sequence of no steps.
    pub fn start() -> Arc<Self> {
        let mut changes = Overlay::default();
        changes.set_account(STRANGER, Some(Account { balance: WEALTH, ..Account::EMPTY }));
        changes.set_account(AGENT, Some(Account { nonce: 1, ..Account::EMPTY }));
        changes.clear_storage(STRANGER);
        changes.clear_storage(AGENT);
        Arc::new(Self { changes, ..Self::unchanged() })
    }

    /// The state as it is, in which the stranger has been given nothing.
    pub fn unchanged() -> Self {
        Self {
            link: None,
            length: 0,
            stake_steps: 0,
            privileged_steps: 0,
            has_imagined_step: false,
            has_succeeded: true,
            written: Vec::new(),
            outputs: Vec::new(),
            values: Vec::new(),
            changes: Overlay::default(),
            elapsed: Elapsed::default(),
        }
    }

    /// The same moment, with another value in one slot.
    pub fn with_slot(&self, address: Address, key: U256, value: U256) -> Self {
        let mut changes = self.changes.clone();
        changes.set_slot(address, key, value);
        Self { changes, elapsed: self.elapsed, ..Self::unchanged() }
    }

    /// Whether anyone at all could have brought it about.
    pub const fn is_unprivileged(&self) -> bool {
        self.privileged_steps == 0
    }

    /// Whether `step` would add to the stranger's stake.
    pub fn takes_as_stake(&self, step: &Step) -> bool {
        self.length == self.stake_steps && step.is_gift_of_tokens()
    }

    /// The end of the sequence that goes on with `step`, which has come to `ran`.
    pub fn after(self: &Arc<Self>, step: Step, ran: &Ran) -> Self {
        let mut changes = self.changes.clone();
        let mut written = Vec::new();
        if let Some(effects) = ran.success() {
            changes.apply(effects);
            let slots = effects.output.writes.iter().flat_map(|write| &write.storage);
            written.extend(slots.map(|slot| slot.key));
        }
        let is_stake = self.takes_as_stake(&step);
        let is_privileged = !is_stake && !step.is_unprivileged();
        Self {
            length: self.length + 1,
            stake_steps: self.stake_steps + usize::from(is_stake),
            privileged_steps: self.privileged_steps + usize::from(is_privileged),
            has_imagined_step: self.has_imagined_step || step.is_imagined(),
            values: Vec::new(),
            has_succeeded: ran.success().is_some(),
            written,
            outputs: Vec::new(),
            changes,
            elapsed: self.elapsed.with(&step),
            link: Some((Arc::clone(self), step)),
        }
    }

    /// Each step with the node before it, the last first.
    pub fn links(&self) -> impl Iterator<Item = &(Arc<Self>, Step)> {
        std::iter::successors(self.link.as_ref(), |(parent, _)| parent.link.as_ref())
    }

    /// The steps that lead here, in order.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps: Vec<_> = self.links().map(|(_, step)| step.clone()).collect();
        steps.reverse();
        steps
    }

    /// The ether that the stranger and its contract own together.
    pub fn strangers_wealth(&self) -> U256 {
        let balance = |address| self.changes.own_balance(address).unwrap_or_default();
        balance(STRANGER).saturating_add(balance(AGENT))
    }
}

/// What a step came to.
#[derive(Debug)]
pub struct Ran {
    /// `None` if it needs code that is not known.
    pub effects: Option<Effects>,
}

impl Ran {
    /// The step's effects, unless it failed.
    pub fn success(&self) -> Option<&Effects> {
        self.effects.as_ref().filter(|effects| effects.output.status == Status::Success)
    }

    /// Whether the step succeeded, and changed the state.
    pub fn has_written(&self) -> bool {
        self.success().is_some_and(|effects| !effects.output.writes.is_empty())
    }
}

/// Runs steps, each from the end of any sequence.
#[expect(missing_debug_implementations, reason = "its state may be a whole archive")]
pub struct Runner<'a> {
    /// What executes the calls.
    pub executor: &'a mut Executor,
    /// The state before any step.
    pub ground: &'a mut dyn State,
    /// The block that sequences start in.
    pub env: &'a BlockEnv,
    /// The gas of each step.
    pub gas_limit: u64,
    /// Whether a step that reads something unknown merely has no effects, as suits a search.
    pub skips_unknown: bool,
}

impl Runner<'_> {
    /// Runs a step after the sequence that ends at `node`.
    pub fn run(
        &mut self,
        node: &Node,
        step: &Step,
        observer: &mut impl Observer,
    ) -> Result<Ran, StateError> {
        self.run_shifted(node, step, observer, |_| {})
    }

    /// The same, in a block that `shift` has changed.
    pub(crate) fn run_shifted(
        &mut self,
        node: &Node,
        step: &Step,
        observer: &mut impl Observer,
        shift: impl FnOnce(&mut BlockEnv),
    ) -> Result<Ran, StateError> {
        let mut env = self.env_of(node, step);
        shift(&mut env);

        let mut state = node.changes.over(WithMadeUpHashes { state: self.ground, env: &env });
        // What a recorded sender happened to own is no limit to what it could send.
        if !step.value.is_zero()
            && !step.is_by_stranger()
            && state.account(step.from)?.unwrap_or_default().balance < step.value
        {
            state.set_balance(step.from, step.value);
        }
        match step.execute(&env, self.gas_limit, state, self.executor, observer) {
            Ok(effects) => Ok(Ran { effects: Some(effects) }),
            Err(ExecutionError::State(StateError::Unknown(_))) if self.skips_unknown => {
                Ok(Ran { effects: None })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The block that a step runs in.
    pub(crate) fn env_of(&self, node: &Node, step: &Step) -> BlockEnv {
        let mut env = self.env.clone();
        env.advance(node.elapsed.seconds, node.elapsed.blocks);
        step.wait(&mut env);
        step.context.inspect(|context| context.apply(&mut env));
        env
    }

    /// The first word that a call returns; `None` if it fails, or returns less.
    pub fn ask(&mut self, node: &Node, call: &Step) -> Result<Option<U256>, StateError> {
        let ran = self.run(node, call, &mut ())?;
        Ok(ran.success().and_then(|effects| words(&effects.output.return_data).next()))
    }

    /// The end of a sequence, from the start.
    pub fn follow(&mut self, steps: &[Step]) -> Result<Arc<Node>, StateError> {
        steps.iter().try_fold(Node::start(), |node, step| {
            let ran = self.run(&node, step, &mut ())?;
            Ok(Arc::new(node.after(step.clone(), &ran)))
        })
    }

    /// The state that a sequence has left.
    pub fn state_after(&mut self, node: &Node) -> impl State {
        node.changes.over(&mut *self.ground)
    }
}

struct WithMadeUpHashes<'a> {
    state: &'a mut dyn State,
    env: &'a BlockEnv,
}

impl State for WithMadeUpHashes<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        self.state.account(address)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.state.has_storage(address)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.state.slot(address, key)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.state.code(hash)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        Ok(made_up_block_hash(self.env, number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use substate_evm::EmptyState;
    use substate_model::Fork;

    #[test]
    fn a_selfdestruct_takes_the_storage_until_cancun() {
        let contract = Address::repeat_byte(0xc0);
        let stored = U256::from(7);
        let mut ground = Overlay::new(EmptyState);
        // ADDRESS, SELFDESTRUCT
        ground.set_code(contract, [0x30, 0xff].into());
        ground.set_slot(contract, U256::ZERO, stored);
        for (fork, expected) in [(Fork::London, U256::ZERO), (Fork::Cancun, stored)] {
            let mut runner = Runner {
                executor: &mut Executor::default(),
                ground: &mut ground,
                env: &BlockEnv::default().under(fork),
                gas_limit: 100_000,
                skips_unknown: false,
            };
            let step = Step { from: STRANGER, to: contract, ..Step::default() };
            let end = runner.follow(&[step]).unwrap();
            assert!(end.has_succeeded);
            assert_eq!(runner.state_after(&end).slot(contract, U256::ZERO).unwrap(), expected);
        }
    }
}

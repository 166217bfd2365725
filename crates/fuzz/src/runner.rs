//! Running one step on the state that a sequence has left.

use crate::{
    AGENT, Model, STRANGER, Step, WEALTH, made_up_block_hash, model::Source, world::World,
};
use alloy_primitives::{Address, B256, U256};
use std::sync::Arc;
use substate_evm::{Code, Effects, ExecutionError, Executor, Observer, State, StateError};
use substate_model::{Account, BlockEnv, Status};

/// The end of a sequence. Going on from here takes one call, however long the sequence is.
#[derive(Debug)]
pub(crate) struct Node {
    /// The last step, and what came before it.
    pub(crate) link: Option<(Arc<Self>, Step)>,
    pub(crate) changes: Arc<World>,
    pub(crate) length: usize,
    /// Whether anyone at all could have brought it about.
    pub(crate) is_unprivileged: bool,
    /// Whether the last step did.
    pub(crate) has_succeeded: bool,
    /// The keys of the slots that the last step changed.
    pub(crate) written: Vec<U256>,
    /// What the last step returned and logged, where a model asks for it.
    pub(crate) outputs: Vec<(Source, U256)>,
    elapsed: Elapsed,
}

#[derive(Clone, Copy, Debug, Default)]
struct Elapsed {
    seconds: u64,
    blocks: u64,
}

impl Elapsed {
    fn with(self, step: &Step) -> Self {
        let [seconds, blocks] = step.delay();
        Self { seconds: self.seconds + seconds, blocks: self.blocks + blocks }
    }
}

impl Node {
    pub(crate) fn start() -> Arc<Self> {
        let (link, changes, length, written, outputs, elapsed) = Default::default();
        Arc::new(Self {
            link,
            changes,
            length,
            is_unprivileged: true,
            has_succeeded: true,
            written,
            outputs,
            elapsed,
        })
    }

    pub(crate) fn after(self: &Arc<Self>, step: Step, ran: &Ran, model: Option<&Model>) -> Self {
        let mut changes = Arc::clone(&self.changes);
        if let Some(Effects { output, new_code, .. }) =
            ran.success().filter(|effects| !effects.output.writes.is_empty())
        {
            let changes = Arc::make_mut(&mut changes);
            changes.write(&output.writes);
            changes.code.extend(new_code.iter().cloned());
        }
        Self {
            changes,
            length: self.length + 1,
            has_succeeded: ran.success().is_some(),
            written: ran
                .success()
                .iter()
                .flat_map(|effects| &effects.output.writes)
                .flat_map(|write| &write.storage)
                .map(|slot| slot.key)
                .collect(),
            is_unprivileged: self.is_unprivileged && step.is_unprivileged(),
            outputs: model
                .zip(ran.success())
                .map_or_else(Vec::new, |(model, effects)| model.outputs(&step, &effects.output)),
            elapsed: self.elapsed.with(&step),
            link: Some((Arc::clone(self), step)),
        }
    }

    /// Each step with the node before it, the last first.
    pub(crate) fn links(&self) -> impl Iterator<Item = &(Arc<Self>, Step)> {
        std::iter::successors(self.link.as_ref(), |(parent, _)| parent.link.as_ref())
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        let mut steps: Vec<_> = self.links().map(|(_, step)| step.clone()).collect();
        steps.reverse();
        steps
    }

    /// What the stranger and its contract own together.
    pub(crate) fn strangers_wealth(&self) -> U256 {
        let balance = |address| {
            self.changes.accounts.get(&address).map(|account| account.unwrap_or_default().balance)
        };
        balance(STRANGER).unwrap_or(WEALTH).saturating_add(balance(AGENT).unwrap_or_default())
    }
}

/// What a step came to.
#[derive(Debug)]
pub(crate) struct Ran {
    /// `None` if it needs code that the archive lacks.
    pub(crate) effects: Option<Effects>,
}

impl Ran {
    pub(crate) fn success(&self) -> Option<&Effects> {
        self.effects.as_ref().filter(|effects| effects.output.status == Status::Success)
    }

    pub(crate) fn has_written(&self) -> bool {
        self.success().is_some_and(|effects| !effects.output.writes.is_empty())
    }
}

pub(crate) struct Runner<'a> {
    pub(crate) executor: &'a mut Executor,
    /// The state before any step.
    pub(crate) ground: &'a mut dyn State,
    pub(crate) env: &'a BlockEnv,
    pub(crate) gas_limit: u64,
}

impl Runner<'_> {
    pub(crate) fn run(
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
        let Elapsed { seconds, blocks } = node.elapsed.with(step);
        let mut env = self.env.clone();
        env.advance(seconds, blocks);
        step.context.inspect(|context| context.apply(&mut env));
        shift(&mut env);
        let state = Layered { ground: self.ground, changes: &node.changes, step, env: &env };
        match step.execute(&env, self.gas_limit, state, self.executor, observer) {
            Ok(effects) => Ok(Ran { effects: Some(effects) }),
            Err(ExecutionError::State(StateError::Unknown(_))) => Ok(Ran { effects: None }),
            Err(error) => Err(error.into()),
        }
    }

    /// The end of a sequence, from the start.
    pub(crate) fn follow(
        &mut self,
        steps: &[Step],
        model: Option<&Model>,
    ) -> Result<Arc<Node>, StateError> {
        steps.iter().try_fold(Node::start(), |node, step| {
            let ran = self.run(&node, step, &mut ())?;
            Ok(Arc::new(node.after(step.clone(), &ran, model)))
        })
    }

    /// Looks at the state that a sequence has left.
    pub(crate) fn read<T>(&mut self, node: &Node, look: impl FnOnce(&mut dyn State) -> T) -> T {
        look(&mut Layered {
            ground: self.ground,
            changes: &node.changes,
            step: &Step::default(),
            env: self.env,
        })
    }
}

/// What a sequence has changed, over the state before it, with the stranger and its contract.
struct Layered<'a> {
    ground: &'a mut dyn State,
    changes: &'a World,
    step: &'a Step,
    env: &'a BlockEnv,
}

impl State for Layered<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let mut account = match self.changes.accounts.get(&address) {
            Some(changed) => *changed,
            None if address == STRANGER => Some(Account { balance: WEALTH, ..Account::EMPTY }),
            None if address == AGENT => Some(Account { nonce: 1, ..Account::EMPTY }),
            None => self.ground.account(address)?,
        };
        // What a recorded sender happened to own is no limit to what it could send.
        if address == self.step.from && !self.step.is_by_stranger() && !self.step.value.is_zero() {
            let sender = account.get_or_insert_default();
            sender.balance = sender.balance.max(self.step.value);
        }
        Ok(account)
    }

    fn has_storage(&mut self, _: Address) -> Result<bool, StateError> {
        Ok(false)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        match self.changes.slots.get(&(address, key)) {
            Some(changed) => Ok(*changed),
            None if address == AGENT => Ok(U256::ZERO),
            None => self.ground.slot(address, key),
        }
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.changes.code.get(&hash).map_or_else(|| self.ground.code(hash), |code| Ok(code.clone()))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        Ok(made_up_block_hash(self.env, number))
    }
}

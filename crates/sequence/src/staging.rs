//! Running one step, with the stranger's contract and any faulty callee laid over a state.

use crate::{AGENT, Context, STRANGER, Step, agent::agent_code};
use alloy_primitives::{Address, B256, U128, U256, keccak256};
use substate_evm::{
    Code, Effects, Execution, ExecutionError, Executor, Observer, State, StateError,
};
use substate_model::{Account, BlockEnv, Fork, Message};

/// The time between two blocks.
pub const BLOCK_SECONDS: u64 = 12;

/// Steps are in blocks that were never made, so any hashes are as good as others.
pub fn made_up_block_hash(env: &BlockEnv, number: u64) -> B256 {
    let salt = env.prev_randao.unwrap_or_else(|| env.difficulty.into());
    keccak256([salt.as_slice(), &number.to_be_bytes()].concat())
}

impl Step {
    /// Moves a block on by the time and the blocks that pass before the step.
    pub fn wait(&self, env: &mut BlockEnv) {
        let seconds = u64::from(self.wait_seconds);
        env.advance(seconds, seconds.div_ceil(BLOCK_SECONDS));
        match self.context {
            Some(Context::Time(seconds)) => env.advance(seconds.into(), 0),
            Some(Context::Blocks(blocks)) => env.advance(0, blocks.into()),
            _ => {}
        }
    }

    /// Makes it run without waiting, and returns the seconds that it waited.
    pub fn take_wait(&mut self) -> u32 {
        let more = match self.context {
            Some(Context::Time(seconds)) => seconds,
            Some(Context::Blocks(blocks)) => blocks.saturating_mul(BLOCK_SECONDS as u32),
            _ => 0,
        };
        self.context.take_if(|_| more > 0);
        std::mem::take(&mut self.wait_seconds).saturating_add(more)
    }

    /// The transaction that makes it. The stranger gives its contract what that is to send.
    pub(crate) fn message(&self, env: &BlockEnv, usual_gas: u64) -> Message {
        let gas_limit = self.gas.unwrap_or(usual_gas);
        let (gas_limit, fee) = match self.context {
            Some(Context::Gas(gas)) => (gas_limit.min(gas.into()), env.base_fee),
            Some(Context::Fee(fee)) => (gas_limit, Some(fee)),
            _ => (gas_limit, env.base_fee),
        };
        let mut message = Message {
            from: self.from,
            to: Some(self.to),
            value: self.value,
            data: self.data.clone(),
            gas_limit,
            max_fee_per_gas: U128::from(fee.unwrap_or(0)),
            ..Message::default()
        };
        if self.from == AGENT {
            message.from = STRANGER;
            message.to = Some(AGENT);
            let inner_values = self.reaction.calls().into_iter().map(|call| call.value);
            message.value = inner_values.fold(self.value, U256::saturating_add);
        }
        message
    }

    /// Runs it without fees, in a block to which its context has been [applied](Context::apply).
    pub fn execute(
        &self,
        env: &BlockEnv,
        usual_gas: u64,
        state: impl State,
        executor: &mut Executor,
        observer: &mut impl Observer,
    ) -> Result<Effects, ExecutionError> {
        let message = self.message(env, usual_gas);
        let mut staged = Staged { state, step: self, fork: env.fork, replaced: Vec::new() };
        let mut effects = executor.call(Execution::new(env, &message), &mut staged, observer)?;
        // The code that was laid over an account lasts no longer than the step.
        for Replaced { address, own_hash, .. } in staged.replaced {
            let written = effects.output.writes.iter_mut().filter(|write| write.address == address);
            written
                .flat_map(|write| &mut write.account)
                .for_each(|account| account.code_hash = own_hash);
        }
        Ok(effects)
    }
}

struct Replaced {
    address: Address,
    own_hash: B256,
    hash: B256,
    code: Code,
}

struct Staged<'a, S> {
    state: S,
    step: &'a Step,
    fork: Fork,
    replaced: Vec<Replaced>,
}

impl<S: State> State for Staged<'_, S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let mut account = self.state.account(address)?;
        let code = match self.step.context {
            _ if address == AGENT => Some(agent_code(self.step, self.fork)),
            Some(Context::Callee { address: faulty, fault }) if faulty == address => {
                Some(fault.code())
            }
            _ => None,
        };
        if let Some(code) = code {
            let account = account.get_or_insert(Account::EMPTY);
            let hash = keccak256(&code);
            let own_hash = std::mem::replace(&mut account.code_hash, hash);
            self.replaced.push(Replaced { address, own_hash, hash, code: Code::new(code) });
        }
        Ok(account)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.state.has_storage(address)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.state.slot(address, key)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        let own = self.replaced.iter().find(|replaced| replaced.hash == hash);
        own.map_or_else(|| self.state.code(hash), |replaced| Ok(replaced.code.clone()))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.state.block_hash(number)
    }
}

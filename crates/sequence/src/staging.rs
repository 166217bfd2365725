//! Running one step, with the stranger's contract and any faulty callee laid over a state.

use crate::{AGENT, Context, STRANGER, Step, agent::agent_code};
use alloy_primitives::{Address, B256, U128, U256, keccak256};
use substate_evm::{
    Code, Effects, Execution, ExecutionError, Executor, Observer, State, StateError,
};
use substate_model::{Account, BlockEnv, Message};

const BLOCK_SECONDS: u64 = 12;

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

    /// Runs it without fees, in a block to which its context has been [applied](Context::apply).
    pub fn execute(
        &self,
        env: &BlockEnv,
        gas_limit: u64,
        state: impl State,
        executor: &mut Executor,
        observer: &mut impl Observer,
    ) -> Result<Effects, ExecutionError> {
        let (from, to) = if self.from == AGENT { (STRANGER, AGENT) } else { (self.from, self.to) };
        let (gas_limit, fee) = match self.context {
            Some(Context::Gas(gas)) => (gas_limit.min(gas.into()), env.base_fee),
            Some(Context::Fee(fee)) => (gas_limit, Some(fee)),
            _ => (gas_limit, env.base_fee),
        };
        let message = Message {
            from,
            to: Some(to),
            value: self.value,
            data: self.data.clone(),
            gas_limit,
            max_fee_per_gas: U128::from(fee.unwrap_or(0)),
            ..Message::default()
        };
        let mut staged = Staged { state, step: self, replaced: Vec::new() };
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
    replaced: Vec<Replaced>,
}

impl<S: State> State for Staged<'_, S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let mut account = self.state.account(address)?;
        let code = match self.step.context {
            _ if address == AGENT => Some(agent_code(self.step)),
            Some(Context::Callee { address: faulty, fault }) if faulty == address => {
                Some(fault.code())
            }
            _ => None,
        };
        if let Some((code, account)) = code.zip(account.as_mut()) {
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

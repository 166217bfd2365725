//! Going through a block only to learn what it reads.

use super::{Prepared, system};
use crate::world::World;
use substate_evm::{Capture, Effects, Execution, Executor, State, StateError};
use substate_model::{ChainRules, Input, SystemKind};

/// Passes over one block. Each runs only the transactions that would now read other values.
///
/// Nothing is checked, and the fee recipient's balance is not kept right: no result comes from here.
pub(crate) struct Rehearsal<'a> {
    rules: &'a ChainRules,
    block: &'a Prepared,
    /// The latest run of each transaction.
    runs: Vec<Option<Run>>,
}

struct Run {
    input: Input,
    effects: Effects,
}

impl<'a> Rehearsal<'a> {
    pub(crate) fn new(rules: &'a ChainRules, block: &'a Prepared) -> Self {
        Self { rules, block, runs: block.transactions.iter().map(|_| None).collect() }
    }

    pub(crate) fn pass(&mut self, world: &mut dyn World) -> Result<(), StateError> {
        Executor::with_local(|executor| {
            self.system_steps(system::early_steps(self.rules, self.block), world, executor)?;
            for index in 0..self.runs.len() {
                self.transaction(index, world, executor)?;
            }
            self.system_steps(system::late_steps(self.rules, self.block), world, executor)
        })
    }

    fn system_steps(
        &self,
        kinds: impl Iterator<Item = SystemKind>,
        world: &mut dyn World,
        executor: &mut Executor,
    ) -> Result<(), StateError> {
        for kind in kinds {
            if let Ok(Some(effects)) = system::run(kind, self.block, world, executor) {
                world.apply(&effects.output.writes, effects.new_code)?;
            }
        }
        Ok(())
    }

    fn transaction(
        &mut self,
        index: usize,
        world: &mut dyn World,
        executor: &mut Executor,
    ) -> Result<(), StateError> {
        world.enter_transaction(index);
        let still_holds = match &self.runs[index] {
            Some(run) => self.reads_the_same(&run.input, world)?,
            None => false,
        };
        if !still_holds {
            let (_, message) = &self.block.transactions[index];
            let mut state = Capture::new(&mut *world);
            let effects = executor.transact(Execution::new(&self.block.env, message), &mut state);
            self.runs[index] =
                effects.ok().map(|effects| Run { input: state.take_input(), effects });
        }
        match &self.runs[index] {
            Some(Run { effects, .. }) => {
                world.apply(&effects.output.writes, effects.new_code.clone())
            }
            None => Ok(()),
        }
    }

    fn reads_the_same(&self, input: &Input, state: &mut dyn State) -> Result<bool, StateError> {
        for read in &input.accounts {
            // Every change of a fee reaches the fee recipient.
            if read.address != self.block.env.coinbase
                && state.account(read.address)? != read.account
            {
                return Ok(false);
            }
            for slot in &read.storage {
                if state.slot(read.address, slot.key)? != slot.value {
                    return Ok(false);
                }
            }
        }
        for ancestor in &input.block_hashes {
            if state.block_hash(ancestor.number)? != ancestor.hash {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

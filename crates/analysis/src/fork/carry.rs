//! Whole blocks under a change, each transaction on the state that the one before has left.

use super::{Assessment, ForkRow, facts::Side, summary::Earliest};
use crate::what_if::{Attempt, with_gas_limit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use substate_evm::{Effects, Execution, Executor, Overlay, State, StateError};
use substate_model::{BlockEnv, Status, TxPosition};
use substate_replayer::{Merge, StateAt, Subject};

/// How a transaction goes after the earlier ones of its block, compared with how it goes alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Carried {
    /// The transaction has the same effects, or none in both.
    Same,
    /// The transaction ends as it does alone, with other logs, slots or transfers.
    EffectsChanged,
    /// The transaction succeeds alone, and fails in its block.
    Fails,
    /// The transaction fails alone, and succeeds in its block.
    Succeeds,
    /// The transaction is valid alone, and not in its block, as for lack of ether.
    Invalid,
    /// The transaction or an earlier one of its block reads state that is not known.
    Inconclusive,
}

/// What becomes of whole blocks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CarryFindings {
    /// The blocks whose gas stays within their limit.
    pub fitting_blocks: u64,
    /// The blocks whose gas is over their limit.
    pub overfull_blocks: u64,
    /// The blocks that are within their limit up to a transaction that is inconclusive.
    pub inconclusive_blocks: u64,
    /// The first 100 of the overfull blocks.
    pub overfull: Vec<BlockLoad>,
    /// The selected transactions that go otherwise in their block than alone.
    pub changed_transactions: u64,
    /// The selected transactions for which that is not known.
    pub inconclusive_transactions: u64,
    /// The first 100 of the changed transactions.
    pub changed: Vec<CarriedChange>,
}

/// The gas of one block under the change.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct BlockLoad {
    /// The block's number.
    pub block: u64,
    /// The block's gas limit, which from Amsterdam on holds for each kind of gas by itself.
    pub gas_limit: u64,
    /// The gas of execution, as the block counts it.
    pub execution_gas: u64,
    /// The gas for new state.
    pub state_gas: u64,
    /// Whether all transactions are counted. None is from an inconclusive one on.
    pub is_complete: bool,
}

/// A transaction that goes otherwise in its block than alone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CarriedChange {
    /// The transaction's place in history.
    pub position: TxPosition,
    /// How the transaction goes in its block.
    pub carried: Carried,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct CarrySummary {
    fitting_blocks: u64,
    inconclusive_blocks: u64,
    overfull: Earliest<BlockLoad>,
    inconclusive_transactions: u64,
    changed: Earliest<CarriedChange>,
    /// The rows of the block in hand that have yet to be asked for, the last first.
    #[serde(skip)]
    waiting: Vec<ForkRow>,
}

impl Merge for CarrySummary {
    fn merge(&mut self, later: Self) {
        self.fitting_blocks += later.fitting_blocks;
        self.inconclusive_blocks += later.inconclusive_blocks;
        self.overfull.merge(later.overfull);
        self.inconclusive_transactions += later.inconclusive_transactions;
        self.changed.merge(later.changed);
    }
}

impl CarrySummary {
    /// The first selected transaction of a block runs all of them, selected or not.
    pub(super) fn row_of(
        &mut self,
        subject: Subject<'_>,
        assessment: &Assessment,
        executor: &mut Executor,
    ) -> Result<ForkRow, StateError> {
        if self.waiting.last().is_none_or(|row| row.block != subject.env.number) {
            self.run_block(subject, assessment, executor)?;
        }
        self.waiting.truncate(subject.block.transactions.len() - subject.index as usize);
        let row = self.waiting.pop().expect("transactions come in order");
        match row.carried {
            None | Some(Carried::Same) => {}
            Some(Carried::Inconclusive) => self.inconclusive_transactions += 1,
            Some(carried) => self.changed.push(CarriedChange { position: row.position(), carried }),
        }
        Ok(row)
    }

    fn run_block(
        &mut self,
        Subject { block, code, env, .. }: Subject<'_>,
        assessment: &Assessment,
        executor: &mut Executor,
    ) -> Result<(), StateError> {
        let mut sequence = Sequence {
            assessment,
            env: env.under(assessment.change.target.of(env.fork)),
            drift: assessment.change.overrides_for(&block.transactions),
            load: BlockLoad {
                block: env.number,
                gas_limit: env.gas_limit,
                is_complete: true,
                ..BlockLoad::default()
            },
        };
        self.waiting.clear();
        for index in 0..block.transactions.len() as u32 {
            let subject = Subject::of(block, index, code);
            let mut row = assessment.assess(subject, executor)?;
            row.carried = Some(sequence.run(subject, row.counted_limit, executor)?);
            self.waiting.push(row);
        }
        self.waiting.reverse();

        let load = sequence.load;
        if load.execution_gas.max(load.state_gas) > load.gas_limit {
            self.overfull.push(load);
        } else if load.is_complete {
            self.fitting_blocks += 1;
        } else {
            self.inconclusive_blocks += 1;
        }
        Ok(())
    }

    /// `None` if no block was carried.
    pub(super) fn findings(&self) -> Option<CarryFindings> {
        let blocks = self.fitting_blocks + self.inconclusive_blocks + self.overfull.count;
        (blocks > 0).then(|| CarryFindings {
            fitting_blocks: self.fitting_blocks,
            overfull_blocks: self.overfull.count,
            inconclusive_blocks: self.inconclusive_blocks,
            overfull: self.overfull.listed.clone(),
            changed_transactions: self.changed.count,
            inconclusive_transactions: self.inconclusive_transactions,
            changed: self.changed.listed.clone(),
        })
    }
}

/// One block, part of the way through.
struct Sequence<'a> {
    assessment: &'a Assessment,
    env: BlockEnv,
    /// The present value of all that the block has written so far, in history or here.
    drift: Overlay<()>,
    load: BlockLoad,
}

impl Sequence<'_> {
    fn run(
        &mut self,
        subject: Subject<'_>,
        gas_limit: u64,
        executor: &mut Executor,
    ) -> Result<Carried, StateError> {
        if !self.load.is_complete {
            return Ok(Carried::Inconclusive);
        }
        match self.advance(subject, gas_limit, executor) {
            Ok(Carried::Inconclusive) | Err(StateError::Unknown(_)) => {
                self.load.is_complete = false;
                Ok(Carried::Inconclusive)
            }
            carried => carried,
        }
    }

    fn advance(
        &mut self,
        subject: Subject<'_>,
        gas_limit: u64,
        executor: &mut Executor,
    ) -> Result<Carried, StateError> {
        let Assessment { change, history, .. } = self.assessment;
        let recorded = &subject.substate.message;
        let own =
            Execution { env: &self.env, message: recorded, schedule: change.schedule.as_ref() };
        let mut history = StateAt::before(subject, history);
        let mut run = |state: &mut Overlay<&mut StateAt<'_>>| {
            let mut message = Cow::Borrowed(recorded);
            if gas_limit != recorded.gas_limit {
                message = Cow::Owned(with_gas_limit(own, gas_limit, state)?);
            }
            Attempt::of(executor.transact(Execution { message: &message, ..own }, state))
        };

        let mut state = change.overrides_for([subject.substate]).over(&mut history);
        let alone = run(&mut state)?;
        let alone_side =
            alone.effects().map(|run| Side::new(own, &run.output, &mut state)).transpose()?;

        let mut state = self.drift.over(&mut history);
        let mut drift = keep_present_values(subject, &mut state)?;
        let funds = state.account(recorded.from)?.unwrap_or_default().balance;
        let in_block = run(&mut state)?;
        let carried = match (&alone, &in_block) {
            (_, Attempt::Unknown(_)) | (Attempt::Unknown(_), _) => {
                return Ok(Carried::Inconclusive);
            }
            (Attempt::Invalid(_), Attempt::Invalid(_)) => Carried::Same,
            (Attempt::Ran(_), Attempt::Invalid(_)) => Carried::Invalid,
            (_, Attempt::Ran(effects)) => {
                let side = Side::new(own, &effects.output, &mut state)?;
                compare(
                    alone.effects(),
                    effects,
                    alone_side.is_some_and(|alone| alone.changes(&side).are_lasting()),
                )
            }
        };
        if let Some(effects) = in_block.effects() {
            drift.apply(effects);
            // What the sender was given for another limit was only lent.
            let with_loan = state.account(recorded.from)?.unwrap_or_default().balance;
            let left = drift.own_balance(recorded.from).unwrap_or_default();
            drift.set_balance(recorded.from, left.saturating_add(funds).saturating_sub(with_loan));
            self.load.add(effects, own);
        }
        self.drift = drift;
        Ok(carried)
    }
}

/// The next transaction's record includes what this one wrote in history, which must not show through.
fn keep_present_values(
    subject: Subject<'_>,
    state: &mut Overlay<impl State>,
) -> Result<Overlay<()>, StateError> {
    let mut kept = state.over(());
    for write in &subject.substate.output.writes {
        let account = state.account(write.address)?;
        kept.set_account(write.address, account);
        if account.is_some() {
            for slot in &write.storage {
                kept.set_slot(write.address, slot.key, state.slot(write.address, slot.key)?);
            }
        }
    }
    Ok(kept)
}

fn compare(alone: Option<&Effects>, in_block: &Effects, effects_differ: bool) -> Carried {
    let succeeds = |run: &Effects| run.output.status == Status::Success;
    match (alone.is_some_and(succeeds), succeeds(in_block)) {
        (true, false) => Carried::Fails,
        (false, true) => Carried::Succeeds,
        _ if effects_differ => Carried::EffectsChanged,
        _ => Carried::Same,
    }
}

impl BlockLoad {
    fn add(&mut self, Effects { output, gas, .. }: &Effects, execution: Execution<'_>) {
        // From Amsterdam on, a block counts gas before refunds (EIP-7778).
        self.execution_gas += match execution.env.fork >= substate_model::Fork::Amsterdam {
            true => gas.block_regular_gas_used(),
            false => output.gas_used.saturating_sub(gas.block_state_gas_used()),
        };
        self.state_gas += gas.block_state_gas_used();
    }
}

//! The prestate tracer. A substate is its answer already, but for the slots of new contracts.

use super::TraceError;
use alloy_primitives::{Address, B256, Bytes, U256};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{
    Call, Executor, Exit, Instruction, Observer, StateError, revm::bytecode::opcode,
};
use substate_model::{Account, AccountRead, AccountWrite, Slot};
use substate_replayer::Subject;

/// What the prestate tracer answers.
#[derive(Debug, Serialize)]
#[serde(untagged)]
#[expect(missing_docs, reason = "the names are geth's")]
pub enum StateTrace {
    Prestate(Accounts),
    Diff { post: Accounts, pre: Accounts },
}

type Accounts = BTreeMap<Address, AccountState>;

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountState {
    balance: Option<U256>,
    code: Option<Bytes>,
    code_hash: Option<B256>,
    nonce: Option<u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    storage: BTreeMap<B256, B256>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    diff_mode: bool,
    disable_code: bool,
    disable_storage: bool,
    include_empty: bool,
}

struct Tracer<'a> {
    subject: Subject<'a>,
    config: Config,
}

pub(super) fn trace(
    subject: Subject<'_>,
    executor: &mut Executor,
    config: &Value,
) -> Result<StateTrace, TraceError> {
    let config = Option::<Config>::deserialize(config)
        .map_err(|error| TraceError::Options(error.to_string()))?;
    let tracer = Tracer { subject, config: config.unwrap_or_default() };
    let Config { diff_mode, include_empty, .. } = tracer.config;
    if diff_mode && include_empty {
        return Err(TraceError::Options("cannot use diffMode with includeEmpty".into()));
    }
    let (mut pre, mut post, mut fresh) = (Accounts::new(), Accounts::new(), UsedSlots::default());
    for read in &subject.substate.input.accounts {
        let write = subject.substate.output.write(read.address);
        let mut is_shown = include_empty || read.account.unwrap_or_default() != Account::EMPTY;
        let mut slots = read.storage.clone();
        if is_shown && may_be_created(subject, read) {
            slots.extend(fresh.of(subject, executor, read.address)?);
        }
        if let Some(write) = write.filter(|write| diff_mode && write.account.is_some()) {
            slots.retain(|slot| !slot.value.is_zero() && write.slot(slot.key).is_some());
            let changes = tracer.changes(read, write)?;
            is_shown &= changes.is_some();
            post.extend(changes.map(|changes| (read.address, changes)));
        }
        if is_shown && (write.is_some() || !diff_mode) {
            pre.insert(read.address, tracer.before(read.account.unwrap_or_default(), &slots)?);
        }
    }
    Ok(if diff_mode { StateTrace::Diff { post, pre } } else { StateTrace::Prestate(pre) })
}

/// A new contract's slots are zero without being read, so the record does not list them.
fn may_be_created(subject: Subject<'_>, read: &AccountRead) -> bool {
    let after = subject.substate.output.write(read.address).map(|write| write.account);
    read.account.is_none_or(|account| account.is_vacant())
        && after.is_some_and(|after| after.is_none_or(|account| !account.is_vacant()))
        && read.address != subject.substate.message.from
}

#[derive(Default)]
struct UsedSlots {
    frames: Vec<Address>,
    keys: Option<BTreeSet<(Address, U256)>>,
}

impl UsedSlots {
    /// Runs the transaction when it is first asked.
    fn of(
        &mut self,
        subject: Subject<'_>,
        executor: &mut Executor,
        address: Address,
    ) -> Result<Vec<Slot>, StateError> {
        if self.keys.is_none() {
            self.keys = Some(BTreeSet::new());
            executor.observe(subject.execution(), &mut subject.state(), self)?;
        }
        let keys = self
            .keys
            .iter()
            .flat_map(|keys| keys.range((address, U256::ZERO)..=(address, U256::MAX)));
        Ok(keys.map(|&(_, key)| Slot { key, value: U256::ZERO }).collect())
    }
}

impl Observer for UsedSlots {
    fn enter(&mut self, call: &Call) {
        self.frames.push(call.address);
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if matches!(instruction.opcode(), opcode::SLOAD | opcode::SSTORE) {
            let slot = self.frames.last().copied().zip(instruction.stack().last().copied());
            self.keys.get_or_insert_default().extend(slot);
        }
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.frames.pop();
    }
}

impl Tracer<'_> {
    fn before(&self, account: Account, slots: &[Slot]) -> Result<AccountState, StateError> {
        Ok(AccountState {
            balance: Some(account.balance),
            code: account.code().map_or(Ok(None), |_| self.code(account))?,
            code_hash: account.code(),
            nonce: Some(account.nonce).filter(|nonce| *nonce > 0),
            storage: self.storage(slots.iter()),
        })
    }

    fn changes(
        &self,
        read: &AccountRead,
        write: &AccountWrite,
    ) -> Result<Option<AccountState>, StateError> {
        let [old, new] = [read.account, write.account].map(Option::unwrap_or_default);
        if old == new && (write.storage.is_empty() || self.config.disable_storage) {
            return Ok(None);
        }
        let code_hash = Some(new.code_hash).filter(|hash| *hash != old.code_hash);
        Ok(Some(AccountState {
            balance: Some(new.balance).filter(|balance| *balance != old.balance),
            code: code_hash.map_or(Ok(None), |_| self.code(new))?,
            code_hash,
            nonce: Some(new.nonce).filter(|nonce| *nonce != old.nonce),
            storage: self.storage(write.storage.iter().filter(|slot| !slot.value.is_zero())),
        }))
    }

    /// Code that never ran may not have been recorded. Its hash is still given.
    fn code(&self, account: Account) -> Result<Option<Bytes>, StateError> {
        match account.code() {
            _ if self.config.disable_code => Ok(None),
            None => Ok(Some(Bytes::new())),
            Some(hash) => match self.subject.code.code(hash) {
                Err(StateError::Unknown(_)) => Ok(None),
                code => Ok(Some(Bytes::copy_from_slice(code?.bytes()))),
            },
        }
    }

    fn storage<'a>(&self, slots: impl Iterator<Item = &'a Slot>) -> BTreeMap<B256, B256> {
        slots
            .filter(|_| !self.config.disable_storage)
            .map(|slot| (slot.key.into(), slot.value.into()))
            .collect()
    }
}

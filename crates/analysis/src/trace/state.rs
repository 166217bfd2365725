//! geth's `prestateTracer`: what it looks up, with the values that the substate has.

use super::{TraceError, lookups::Lookups};
use alloy_primitives::{Address, B256, Bytes, U256};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use substate_evm::{Executor, StateError};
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
    let lookups = Lookups::of(subject, executor)?;
    let mut pre = Accounts::new();
    let mut post = Accounts::new();
    for (&address, keys) in &lookups.accounts {
        let Some(read) = subject.substate.input.get(address) else { continue };
        let account = read.account.unwrap_or_default();
        // A new contract's slots are zero without being read, so the record does not list them.
        let slot = |&key: &U256| Slot { key, value: read.slot(key).unwrap_or_default() };
        let mut slots: Vec<Slot> = keys.iter().map(slot).collect();
        if diff_mode && !lookups.destroyed.contains(&address) {
            let write = subject.substate.output.write(address);
            let Some(changes) = tracer.changes(read, write)? else { continue };
            post.insert(address, changes);
            let is_changed = |key| write.is_some_and(|write| write.slot(key).is_some());
            slots.retain(|slot| !slot.value.is_zero() && is_changed(slot.key));
        }
        if include_empty || account != Account::EMPTY {
            pre.insert(address, tracer.before(account, &slots)?);
        }
    }
    Ok(if diff_mode { StateTrace::Diff { post, pre } } else { StateTrace::Prestate(pre) })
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
        write: Option<&AccountWrite>,
    ) -> Result<Option<AccountState>, StateError> {
        let old = read.account.unwrap_or_default();
        let written = write.map_or(&[][..], |write| &write.storage);
        let new = write.map_or(old, |write| write.account.unwrap_or_default());
        if old == new && (written.is_empty() || self.config.disable_storage) {
            return Ok(None);
        }
        let code_hash = Some(new.code_hash).filter(|hash| *hash != old.code_hash);
        Ok(Some(AccountState {
            balance: Some(new.balance).filter(|balance| *balance != old.balance),
            code: code_hash.map_or(Ok(None), |_| self.code(new))?,
            code_hash,
            nonce: Some(new.nonce).filter(|nonce| *nonce != old.nonce),
            storage: self.storage(written.iter().filter(|slot| !slot.value.is_zero())),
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

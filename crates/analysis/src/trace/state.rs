//! geth's `prestateTracer`: what it looks up, with the values that the substate has.

use super::{Run, TraceError, lookups::Lookups, options::Settings};
use alloy_primitives::{Address, B256, Bytes, U256};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::StateError;
use substate_model::{Account, Slot};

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

#[derive(Clone, Copy, Debug)]
pub(super) struct Config {
    diff_mode: bool,
    disable_code: bool,
    disable_storage: bool,
    include_empty: bool,
}

impl Config {
    pub(super) fn read(settings: Settings<'_>) -> Result<Self, TraceError> {
        let config = Self {
            diff_mode: settings.flag("diffMode")?,
            disable_code: settings.flag("disableCode")?,
            disable_storage: settings.flag("disableStorage")?,
            include_empty: settings.flag("includeEmpty")?,
        };
        if config.diff_mode && config.include_empty {
            return Err(TraceError::Options("cannot use diffMode with includeEmpty".into()));
        }
        Ok(config)
    }
}

struct Tracer<'a, 'run> {
    run: &'a mut Run<'run>,
    config: Config,
    lookups: &'a Lookups,
    pre: Accounts,
    post: Accounts,
}

pub(super) fn trace(run: &mut Run<'_>, config: Config) -> Result<StateTrace, TraceError> {
    let lookups = &Lookups::of(run)?;
    let mut tracer = Tracer { run, config, lookups, pre: Accounts::new(), post: Accounts::new() };
    for (&address, keys) in &lookups.accounts {
        tracer.add(address, keys).map_err(TraceError::beyond_the_record)?;
    }
    let Tracer { pre, post, .. } = tracer;
    Ok(if config.diff_mode { StateTrace::Diff { post, pre } } else { StateTrace::Prestate(pre) })
}

impl Tracer<'_, '_> {
    fn add(&mut self, address: Address, keys: &BTreeSet<U256>) -> Result<(), StateError> {
        let substate = self.run.subject.substate;
        let read = substate.input.get(address);
        let before = match read {
            Some(read) => read.account,
            None => self.unread_account(address)?,
        };
        let old = before.unwrap_or_default();
        // A new contract's slots are zero without being read, so the record does not list them.
        let value = |key| read.and_then(|read| read.slot(key)).unwrap_or_default();
        let mut slots = Vec::from_iter(keys.iter().map(|&key| Slot { key, value: value(key) }));

        if self.config.diff_mode && !self.lookups.destroyed.contains(&address) {
            let write = substate.output.write(address);
            let after = write.map_or(before, |write| write.account);
            let written = write.map_or(&[][..], |write| &write.storage);
            let Some(changes) = self.changes(old, after, written)? else { return Ok(()) };
            self.post.insert(address, changes);
            let is_changed = |key| write.is_some_and(|write| write.slot(key).is_some());
            slots.retain(|slot| !slot.value.is_zero() && is_changed(slot.key));
        }
        if self.config.include_empty || old != Account::EMPTY {
            let state = self.whole(old, &slots)?;
            self.pre.insert(address, state);
        }
        Ok(())
    }

    /// An account outside the record, such as the old delegate of a recipient that gets a new one.
    fn unread_account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        match self.run.before.account(address) {
            // History rarely has the address of a contract that never came to be.
            Err(StateError::Unknown(_)) if self.lookups.created.contains(&address) => {
                self.run.assumed.insert(address);
                Ok(None)
            }
            account => account,
        }
    }

    fn whole(&mut self, account: Account, slots: &[Slot]) -> Result<AccountState, StateError> {
        Ok(AccountState {
            balance: Some(account.balance),
            code: if account.code().is_some() { self.code(account)? } else { None },
            code_hash: account.code(),
            nonce: (account.nonce > 0).then_some(account.nonce),
            storage: self.storage(slots.iter()),
        })
    }

    fn changes(
        &mut self,
        old: Account,
        after: Option<Account>,
        written: &[Slot],
    ) -> Result<Option<AccountState>, StateError> {
        let new = after.unwrap_or_default();
        // To geth, an absent account has a code hash of zero afterwards, even if it never existed.
        let code_hash = after.map_or(B256::ZERO, |account| account.code_hash);
        if after == Some(old) && (written.is_empty() || self.config.disable_storage) {
            return Ok(None);
        }
        Ok(Some(AccountState {
            balance: (new.balance != old.balance).then_some(new.balance),
            code: if new.code_hash == old.code_hash { None } else { self.code(new)? },
            code_hash: (code_hash != old.code_hash).then_some(code_hash),
            nonce: (new.nonce != old.nonce && new.nonce > 0).then_some(new.nonce),
            storage: self.storage(written.iter().filter(|slot| !slot.value.is_zero())),
        }))
    }

    fn code(&mut self, account: Account) -> Result<Option<Bytes>, StateError> {
        if self.config.disable_code {
            return Ok(None);
        }
        let Some(hash) = account.code() else { return Ok(Some(Bytes::new())) };
        let code = match self.run.subject.code.code(hash) {
            // Code that never ran may not have been recorded.
            Err(StateError::Unknown(_)) => self.run.before.code(hash)?,
            code => code?,
        };
        Ok(Some(Bytes::copy_from_slice(code.bytes())))
    }

    fn storage<'a>(&self, slots: impl Iterator<Item = &'a Slot>) -> BTreeMap<B256, B256> {
        if self.config.disable_storage {
            return BTreeMap::new();
        }
        slots.map(|slot| (slot.key.into(), slot.value.into())).collect()
    }
}

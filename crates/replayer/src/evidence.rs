//! What one step of a block says of an account or of a slot.

use alloy_primitives::{Address, U256};
use substate_archive::{Archive, ArchiveError};
use substate_model::{Account, AccountRead, AccountWrite, BlockRecord, Input, SystemKind};

/// An account with the one fact about its storage that can matter to a creation (EIP-7610).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AccountState {
    pub(crate) account: Option<Account>,
    /// Whether it is [vacant](Account::is_vacant), and has storage all the same.
    pub(crate) has_storage: bool,
}

impl AccountState {
    pub(crate) const fn as_read(read: &AccountRead) -> Self {
        Self { account: read.account, has_storage: read.has_storage }
    }

    /// Whether every slot of it is zero.
    pub(crate) fn is_without_storage(&self) -> bool {
        self.account.is_none_or(|account| account.is_vacant() && !self.has_storage)
    }
}

/// What a step that bears on a value says of it. `None` is a side that its record does not tell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Evidence<T> {
    pub(crate) before: Option<T>,
    pub(crate) after: Option<T>,
}

impl<T> Evidence<T> {
    /// The step may have changed the value, so nothing beyond it counts.
    pub(crate) const OPAQUE: Self = Self { before: None, after: None };
}

/// A transaction or a system step.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    /// What it read and wrote.
    Known(&'a Input, &'a [AccountWrite]),
    /// The source could not vouch for a call to this contract.
    UnknownCall(Address),
    /// Nor for payments to these accounts, or to any if there is no list.
    UnknownPayments(Option<&'a [Address]>),
}

/// The steps of one block.
pub(crate) struct Steps<'a> {
    block: &'a BlockRecord,
    /// Who is paid by withdrawals whose effect is not known, if the stored header tells.
    payees: Option<Vec<Address>>,
}

impl<'a> Steps<'a> {
    pub(crate) fn of(block: &'a BlockRecord, archive: &Archive) -> Result<Self, ArchiveError> {
        let mut system = block.system.iter();
        let is_unknown = system.any(|it| it.kind == SystemKind::Withdrawals && it.effect.is_none());
        let header = if is_unknown { archive.header(block.env.number)? } else { None };
        let payees = header.map(|header| header.withdrawals.iter().map(|it| it.address).collect());
        Ok(Self { block, payees })
    }

    /// In the order of execution.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Step<'_>> {
        self.block.steps().map(|step| match step {
            Ok((input, writes)) => Step::Known(input, writes),
            Err(SystemKind::Withdrawals) => Step::UnknownPayments(self.payees.as_deref()),
            Err(kind) => kind.contract().map_or(Step::UnknownPayments(None), Step::UnknownCall),
        })
    }
}

/// What one step read and wrote at one address.
pub(crate) struct Touch<'a> {
    /// `None` where the recording only assumed that there is no account.
    read: Option<&'a AccountRead>,
    write: Option<&'a AccountWrite>,
}

impl<'a> Touch<'a> {
    pub(crate) fn new(
        block: &BlockRecord,
        read: &'a AccountRead,
        writes: &'a [AccountWrite],
    ) -> Self {
        let written = writes.binary_search_by_key(&read.address, |write| write.address);
        Self { read: proven(block, read), write: written.ok().map(|position| &writes[position]) }
    }

    pub(crate) fn account(&self) -> Option<Evidence<AccountState>> {
        let before = self.read.map(AccountState::as_read);
        let Some(write) = self.write else {
            return before.map(|_| Evidence { before, after: before });
        };
        // Init code that leaves nothing before Spurious Dragon can make such an account.
        let has_storage = write.account.is_some_and(|account| account.is_vacant())
            && (self.read.is_some_and(|read| read.has_storage) || !write.storage.is_empty());
        Some(Evidence { before, after: Some(AccountState { account: write.account, has_storage }) })
    }

    pub(crate) fn slot(&self, key: U256) -> Option<Evidence<U256>> {
        let before = match self.read {
            Some(_) if self.finds_no_storage() => Some(U256::ZERO),
            Some(read) => read.slot(key),
            None => None,
        };
        let written = match self.write {
            Some(_) if self.deletes() => Some(U256::ZERO),
            Some(write) => write.slot(key),
            None => None,
        };
        Some(Evidence { before, after: Some(written.or(before)?) })
    }

    /// Whether it bears on the slots that it does not name, too.
    pub(crate) fn bears_on_all_slots(&self) -> bool {
        self.finds_no_storage() || self.deletes()
    }

    /// The keys of the slots that it names, with repeats.
    pub(crate) fn keys(&self) -> impl Iterator<Item = U256> {
        let read = self.read.into_iter().flat_map(|read| &read.storage);
        let written = self.write.into_iter().flat_map(|write| &write.storage);
        read.chain(written).map(|slot| slot.key)
    }

    fn finds_no_storage(&self) -> bool {
        self.read.is_some_and(|read| AccountState::as_read(read).is_without_storage())
    }

    fn deletes(&self) -> bool {
        self.write.is_some_and(|write| write.account.is_none())
    }
}

/// What a step of `block` says of an account, if anything.
pub(crate) fn of_account(
    block: &BlockRecord,
    step: Step<'_>,
    address: Address,
) -> Option<Evidence<AccountState>> {
    match step {
        Step::Known(input, writes) => Touch::new(block, input.get(address)?, writes).account(),
        Step::UnknownCall(called) => (called == address).then_some(Evidence::OPAQUE),
        Step::UnknownPayments(payees) => {
            payees.is_none_or(|payees| payees.contains(&address)).then_some(Evidence::OPAQUE)
        }
    }
}

/// What a step of `block` says of a slot, if anything.
pub(crate) fn of_slot(
    block: &BlockRecord,
    step: Step<'_>,
    address: Address,
    key: U256,
) -> Option<Evidence<U256>> {
    match step {
        Step::Known(input, writes) => Touch::new(block, input.get(address)?, writes).slot(key),
        Step::UnknownCall(called) => (called == address).then_some(Evidence::OPAQUE),
        Step::UnknownPayments(_) => None,
    }
}

/// A read by a step of `block`, unless the recording only assumed it.
pub(crate) fn proven<'a>(block: &BlockRecord, read: &'a AccountRead) -> Option<&'a AccountRead> {
    let is_assumed = read.account.is_none() && block.assumed_absent.contains(&read.address);
    (!is_assumed).then_some(read)
}

use alloy_primitives::{
    Address, B256, Bytes, U256,
    map::{AddressMap, HashMap},
};
use eyre::{Result, WrapErr, ensure};
use substate_model::{Account, BlockEnv, Message};

/// An EVM, with the forms in which it takes its input.
pub trait BareEvm: Sized {
    type Code: Clone + Default;
    type Account;
    type Message;

    fn code(bytes: Bytes) -> Self::Code;

    /// `None` if the bytes are no delegation (EIP-7702).
    fn delegation(bytes: Bytes) -> Option<Self::Code>;

    fn account(account: Account, code: Self::Code) -> Self::Account;

    fn message(message: &Message) -> Self::Message;

    /// Runs each transaction on its own prestate, on one EVM, and compares nothing but gas.
    fn execute(block: &Block<Self>) -> Result<()>;
}

/// A block in the form that an EVM takes, so that executing it is all that is left to do.
pub struct Block<E: BareEvm> {
    pub env: BlockEnv,
    pub transactions: Vec<Transaction<E>>,
}

pub struct Transaction<E: BareEvm> {
    pub message: E::Message,
    pub prestate: Prestate<E>,
    pub recorded_gas: u64,
}

/// All that one transaction reads. Code is analysed and sits with its account.
pub struct Prestate<E: BareEvm> {
    pub accounts: AddressMap<E::Account>,
    pub storage: HashMap<(Address, U256), U256>,
    pub block_hashes: HashMap<u64, B256>,
}

impl<E: BareEvm> Block<E> {
    /// Requires of each transaction that `run` returns its recorded gas.
    pub fn check_gas<'a>(
        &'a self,
        mut run: impl FnMut(&'a Transaction<E>) -> Result<u64>,
    ) -> Result<()> {
        for (index, transaction) in self.transactions.iter().enumerate() {
            let place = || format!("transaction {}:{index}", self.env.number);
            let gas = run(transaction).wrap_err_with(place)?;
            let recorded = transaction.recorded_gas;
            ensure!(gas == recorded, "{} used {gas} gas, recorded {recorded}", place());
        }
        Ok(())
    }
}

use revm::{
    Database,
    primitives::{Address, AddressMap, B256, HashMap, U256},
    state::{AccountInfo, Bytecode},
};
use std::convert::Infallible;

/// All that one transaction reads. Code is analysed and sits with its account.
#[derive(Default)]
pub struct Prestate {
    pub accounts: AddressMap<AccountInfo>,
    pub storage: HashMap<(Address, U256), U256>,
    pub block_hashes: HashMap<u64, B256>,
}

impl Database for &Prestate {
    type Error = Infallible;

    fn basic(&mut self, address: Address) -> Result<Option<AccountInfo>, Infallible> {
        Ok(self.accounts.get(&address).cloned())
    }

    fn code_by_hash(&mut self, _: B256) -> Result<Bytecode, Infallible> {
        unreachable!("every account comes with its code")
    }

    fn storage(&mut self, address: Address, key: U256) -> Result<U256, Infallible> {
        Ok(self.storage.get(&(address, key)).copied().unwrap_or_default())
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, Infallible> {
        Ok(self.block_hashes.get(&number).copied().unwrap_or_default())
    }
}

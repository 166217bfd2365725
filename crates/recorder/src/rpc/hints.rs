//! What contracts held in other blocks. As a guess, that takes a pass much further than zero does.

use alloy_primitives::{
    Address, U256,
    map::{AddressMap, HashMap},
};
use parking_lot::RwLock;
use substate_evm::Code;
use substate_model::Account;

/// With these, the hints take about 100 MB. Past either, that kind starts anew.
const MAX_CONTRACTS: usize = 5_000;
const MAX_SLOTS: usize = 250_000;

#[derive(Default)]
pub(super) struct Hints {
    contracts: RwLock<AddressMap<(Account, Code)>>,
    slots: RwLock<HashMap<(Address, U256), U256>>,
}

impl Hints {
    pub(super) fn contract(&self, address: Address) -> Option<(Account, Code)> {
        self.contracts.read().get(&address).cloned()
    }

    pub(super) fn slot(&self, address: Address, key: U256) -> Option<U256> {
        self.slots.read().get(&(address, key)).copied()
    }

    pub(super) fn note_contract(&self, address: Address, account: Account, code: Code) {
        let mut contracts = self.contracts.write();
        if contracts.len() == MAX_CONTRACTS {
            contracts.clear();
        }
        contracts.insert(address, (account, code));
    }

    pub(super) fn note_slot(&self, address: Address, key: U256, value: U256) {
        let mut slots = self.slots.write();
        if slots.len() == MAX_SLOTS {
            slots.clear();
        }
        slots.insert((address, key), value);
    }
}

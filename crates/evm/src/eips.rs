//! The EIPs of Amsterdam, one by one.
//!
//! revm has their prices only as one table. Here each is a change to Osaka's, and a test requires
//! that all together give that table.

use crate::ScheduleError;
use revm::{
    bytecode::opcode::{EXTCODECOPY, EXTCODESIZE},
    context::CfgEnv,
    context_interface::cfg::{GasId, GasParams, gas},
    interpreter::instructions::GasTable,
    primitives::{eip170, eip2780, eip7702, eip7954, eip8037, eip8038, hardfork::SpecId},
};
use std::sync::Arc;
use strum::VariantArray;
use substate_model::{Fork, Schedule};

/// The gas of each byte of call data or of an access list, at the floor (EIP-7976).
const FLOOR_BYTE_GAS: u64 = 64;
/// What changing an account cost before EIP-8038: a call's price for its value, less the stipend.
const OLD_ACCOUNT_WRITE: u64 = gas::CALLVALUE - gas::CALL_STIPEND;

/// Those that can be switched. The discriminants are their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray, strum::FromRepr)]
#[repr(u16)]
pub(crate) enum Eip {
    IntrinsicGas = 2780,
    TransferLogs = 7708,
    CodeSize = 7954,
    CalldataFloor = 7976,
    AccessListData = 7981,
    StateGas = 8037,
    StateAccess = 8038,
}

/// Each EIP that rests on another, and how.
const DEPENDENCIES: [(Eip, Eip, &str); 2] = [
    (Eip::IntrinsicGas, Eip::StateGas, "it charges for new accounts in that one's state gas"),
    (Eip::AccessListData, Eip::CalldataFloor, "it prices access lists at that one's floor"),
];

impl Eip {
    fn numbered(number: u16) -> Result<Self, ScheduleError> {
        let reason = match number {
            _ if let Some(eip) = Self::from_repr(number) => return Ok(eip),
            7843 | 8024 | 8246 => "revm has it only together with the whole of Amsterdam",
            7778 | 7928 | 7997 | 8282 => "it changes blocks, and not how a transaction runs",
            _ => {
                "it is not in Amsterdam, whose switches are 2780, 7708, 7954, 7976, 7981, 8037 and \
                 8038; a schedule can restate its prices"
            }
        };
        Err(ScheduleError(format!("EIP-{number} cannot be switched: {reason}")))
    }

    fn bit(self) -> u8 {
        1 << Self::VARIANTS.iter().position(|eip| *eip == self).expect("it is a variant")
    }
}

/// A set of those EIPs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Eips(u8);

impl Eips {
    pub(crate) fn in_fork(fork: Fork) -> Self {
        let all = Eip::VARIANTS.iter().map(|eip| eip.bit()).sum();
        Self(if fork >= Fork::Amsterdam { all } else { 0 })
    }

    /// Those that hold under a fork with a schedule.
    pub(crate) fn of(fork: Fork, schedule: &Schedule) -> Result<Self, ScheduleError> {
        let refuse = |problem: String| Err(ScheduleError(problem));
        let mut eips = Self::in_fork(fork);
        for &number in &schedule.eips {
            let eip = Eip::numbered(number)?;
            if fork < Fork::Osaka {
                return refuse(format!("EIP-{number} is a change to osaka, and not to {fork}"));
            }
            if schedule.without.contains(&number) {
                return refuse(format!("EIP-{number} is both added and taken out"));
            }
            if eip == Eip::TransferLogs && !eips.has(eip) {
                return refuse(format!(
                    "revm can take EIP-{number} out of amsterdam, but not add it"
                ));
            }
            eips.0 |= eip.bit();
        }
        for &number in &schedule.without {
            eips.0 &= !Eip::numbered(number)?.bit();
            if fork < Fork::Amsterdam {
                return refuse(format!("EIP-{number} is in amsterdam, and not in {fork}"));
            }
        }
        for (eip, needed, reason) in DEPENDENCIES {
            if eips.has(eip) && !eips.has(needed) {
                let [eip, needed] = [eip as u16, needed as u16];
                return refuse(format!(
                    "EIP-{eip} cannot stand without EIP-{needed}: {reason}; switch both"
                ));
            }
        }
        Ok(eips)
    }

    pub(crate) fn has(self, eip: Eip) -> bool {
        self.0 & eip.bit() != 0
    }

    /// Gives Osaka's or Amsterdam's settings exactly these.
    pub(crate) fn configure(self, cfg: &mut CfgEnv, gas: &mut GasTable) {
        cfg.gas_params = GasParams::new(Arc::new(self.prices()));
        cfg.enable_amsterdam_eip2780 = self.has(Eip::IntrinsicGas);
        cfg.enable_amsterdam_eip8037 = self.has(Eip::StateGas);
        cfg.amsterdam_eip7708_disabled = !self.has(Eip::TransferLogs);
        cfg.limit_contract_code_size = Some(match self.has(Eip::CodeSize) {
            true => eip7954::MAX_CODE_SIZE,
            false => eip170::MAX_CODE_SIZE,
        });
        // EIP-8038 charges these two for reading the code as well as the account.
        let reads = if self.has(Eip::StateAccess) { 2 } else { 1 };
        for opcode in [EXTCODESIZE, EXTCODECOPY] {
            gas[usize::from(opcode)] = reads * eip8038::WARM_ACCESS as u16;
        }
    }

    fn prices(self) -> [u64; 256] {
        let mut prices = Prices(*GasParams::new_spec(SpecId::OSAKA).table());
        if self.has(Eip::StateAccess) {
            prices.raise_state_access();
        }
        if self.has(Eip::StateGas) {
            prices.separate_state_gas();
        }
        if self.has(Eip::IntrinsicGas) {
            prices.split_intrinsic_gas(self.has(Eip::StateAccess));
        }
        if self.has(Eip::CalldataFloor) {
            let tokens = prices.get(GasId::tx_token_non_zero_byte_multiplier());
            prices.set(GasId::tx_floor_token_zero_byte_multiplier(), tokens);
            prices.set(GasId::tx_floor_cost_per_token(), FLOOR_BYTE_GAS / tokens);
        }
        if self.has(Eip::AccessListData) {
            let tokens = prices.get(GasId::tx_token_non_zero_byte_multiplier());
            prices.set(GasId::tx_access_list_floor_byte_multiplier(), tokens);
            prices.add(&[GasId::tx_access_list_address_cost()], 20 * FLOOR_BYTE_GAS);
            prices.add(&[GasId::tx_access_list_storage_key_cost()], 32 * FLOOR_BYTE_GAS);
        }
        prices.0
    }
}

/// revm's table of prices.
struct Prices([u64; 256]);

const SSTORE_SET: [GasId; 2] = [GasId::sstore_set_without_load_cost(), GasId::sstore_set_refund()];
const SSTORE_RESET: [GasId; 2] =
    [GasId::sstore_reset_without_cold_load_cost(), GasId::sstore_reset_refund()];
const CREATE: [GasId; 2] = [GasId::create(), GasId::tx_create_cost()];

impl Prices {
    const fn get(&self, id: GasId) -> u64 {
        self.0[id.as_usize()]
    }

    const fn set(&mut self, id: GasId, price: u64) {
        self.0[id.as_usize()] = price;
    }

    fn add(&mut self, ids: &[GasId], amount: u64) {
        ids.iter().for_each(|id| self.0[id.as_usize()] += amount);
    }

    fn subtract(&mut self, ids: &[GasId], amount: u64) {
        ids.iter().for_each(|id| self.0[id.as_usize()] -= amount);
    }

    /// EIP-8038. What a price charges for new state stays.
    fn raise_state_access(&mut self) {
        let dearer_write = eip8038::STORAGE_WRITE - self.get(SSTORE_RESET[0]);
        self.add(&SSTORE_SET, dearer_write);
        self.add(&SSTORE_RESET, dearer_write);
        self.add(&CREATE, eip8038::CREATE_ACCESS - (gas::CREATE - gas::NEWACCOUNT));
        self.add(&[GasId::new_account_cost_for_selfdestruct()], eip8038::ACCOUNT_WRITE);
        self.set(GasId::cold_account_additional_cost(), eip8038::COLD_ACCOUNT_ACCESS_ADDITIONAL);
        self.set(GasId::cold_storage_cost(), eip8038::COLD_STORAGE_ACCESS_ADDITIONAL);
        self.set(GasId::transfer_value_cost(), eip8038::CALL_VALUE);
        self.set(GasId::sstore_clearing_slot_refund(), eip8038::STORAGE_CLEAR_REFUND);
        self.set(GasId::tx_access_list_address_cost(), eip8038::ACCESS_LIST_ADDRESS_COST);
        self.set(GasId::tx_access_list_storage_key_cost(), eip8038::ACCESS_LIST_STORAGE_KEY_COST);
    }

    /// EIP-8037. What a price charged for new state gives way to state gas.
    fn separate_state_gas(&mut self) {
        self.subtract(&SSTORE_SET, self.get(SSTORE_SET[0]) - self.get(SSTORE_RESET[0]));
        self.subtract(&CREATE, gas::NEWACCOUNT);
        let new_account = [GasId::new_account_cost(), GasId::new_account_cost_for_selfdestruct()];
        self.subtract(&new_account, gas::NEWACCOUNT);
        self.set(GasId::code_deposit_cost(), 0);
        self.set(GasId::tx_eip7702_regular_gas(), eip7702::PER_AUTH_BASE_COST);
        self.set(GasId::tx_eip7702_regular_refund(), 0);
        for (id, bytes) in STATE_BYTES {
            self.set(id, bytes * eip8037::CPSB_GLAMSTERDAM);
        }
    }

    /// EIP-2780, whose parts are the prices of an access and of a write.
    fn split_intrinsic_gas(&mut self, has_dearer_access: bool) {
        let cheaper_access = eip8038::COLD_ACCOUNT_ACCESS_ADDITIONAL
            - self.get(GasId::cold_account_additional_cost());
        let write = if has_dearer_access { eip8038::ACCOUNT_WRITE } else { OLD_ACCOUNT_WRITE };
        self.set(GasId::tx_floor_cost_base_gas(), eip2780::TX_BASE_COST);
        self.set(GasId::tx_create_access_cost(), self.get(GasId::create()));
        self.set(GasId::tx_account_write_cost(), write);
        let authorization = eip8038::EIP7702_PER_AUTH_BASE_REGULAR - cheaper_access;
        self.set(GasId::tx_eip7702_regular_gas(), authorization);
    }
}

/// Each price in state gas, with the bytes that it pays for (EIP-8037).
pub(crate) const STATE_BYTES: [(GasId, u64); 5] = [
    (GasId::sstore_set_state_gas(), eip8037::SSTORE_SET_BYTES),
    (GasId::new_account_state_gas(), eip8037::NEW_ACCOUNT_BYTES),
    (GasId::create_state_gas(), eip8037::NEW_ACCOUNT_BYTES),
    (GasId::code_deposit_state_gas(), eip8037::CODE_DEPOSIT_PER_BYTE),
    (GasId::tx_eip7702_state_gas_bytecode(), eip8037::AUTH_BASE_BYTES),
];

#[cfg(test)]
mod tests {
    use super::*;
    use revm::{context::Cfg, interpreter::instructions::gas_table_spec};

    #[test]
    fn all_together_turn_one_fork_into_the_other() {
        let forks = [(Fork::Osaka, SpecId::OSAKA), (Fork::Amsterdam, SpecId::AMSTERDAM)];
        for ((fork, spec), (_, other)) in forks.into_iter().zip(forks.into_iter().rev()) {
            let mut cfg = CfgEnv::new_with_spec(other);
            let mut gas = gas_table_spec(other);
            Eips::in_fork(fork).configure(&mut cfg, &mut gas);
            let stock = CfgEnv::new_with_spec(spec);
            assert_eq!(cfg.gas_params.table(), stock.gas_params.table());
            assert_eq!(gas, gas_table_spec(spec));
            assert_eq!(cfg.max_code_size(), stock.max_code_size());
            assert_eq!(cfg.max_initcode_size(), stock.max_initcode_size());
        }
    }
}

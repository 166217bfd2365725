//! What revm derives from a fork, with a schedule laid over it.

use crate::{Engine, handler::CalldataPrices, precompiles::Precompiles, spec_id};
use alloy_eips::eip7594::MAX_BLOBS_PER_TX_FUSAKA;
use revm::{
    bytecode::opcode::{self, OpCode},
    context::{Cfg, CfgEnv},
    context_interface::cfg::{GasId, GasParams},
    interpreter::instructions::{GasTable, gas_table_spec},
};
use std::sync::Arc;
use substate_model::{Fork, Limit, Price, Schedule};

/// From Amsterdam, gas above EIP-7825's cap is kept for the growth of state, up to this (EIP-8037).
pub(crate) const MAX_TOTAL_GAS: u64 = u32::MAX as u64;

/// The opcodes whose constant price is that of a warm access (EIP-2929).
const ACCESSES: [u8; 9] = [
    opcode::SLOAD,
    opcode::BALANCE,
    opcode::EXTCODESIZE,
    opcode::EXTCODECOPY,
    opcode::EXTCODEHASH,
    opcode::CALL,
    opcode::CALLCODE,
    opcode::DELEGATECALL,
    opcode::STATICCALL,
];

#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) fork: Fork,
    pub(crate) schedule: Option<Arc<Schedule>>,
    pub(crate) cfg: CfgEnv,
    pub(crate) gas: GasTable,
    pub(crate) precompiles: Precompiles,
    pub(crate) calldata: Option<CalldataPrices>,
}

/// A schedule that cannot be laid over a fork.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ScheduleError(pub(crate) String);

/// Finds what keeps a schedule from being laid over a fork.
pub fn check_schedule(schedule: &Schedule, fork: Fork) -> Result<(), ScheduleError> {
    Rules::new(fork, 1, Engine::REFERENCE, Some(&Arc::new(schedule.clone()))).map(drop)
}

impl Rules {
    pub(crate) fn new(
        fork: Fork,
        chain_id: u64,
        engine: Engine,
        schedule: Option<&Arc<Schedule>>,
    ) -> Result<Self, ScheduleError> {
        let mut rules = Self {
            fork,
            schedule: schedule.cloned(),
            cfg: CfgEnv::new_with_spec(spec_id(fork)).with_chain_id(chain_id),
            gas: gas_table_spec(spec_id(fork)),
            precompiles: Precompiles::new(fork, schedule.map(|schedule| &schedule.precompiles))?,
            calldata: None,
        };
        rules.cfg.max_blobs_per_tx = (fork >= Fork::Osaka).then_some(MAX_BLOBS_PER_TX_FUSAKA);
        (engine.reprice)(fork, &mut rules.gas);
        if let Some(schedule) = schedule {
            rules.calldata = CalldataPrices::new(&rules.cfg.gas_params, schedule);
            rules.reprice(schedule)?;
            rules.reprice_opcodes(schedule)?;
            rules.limit(schedule);
        }
        Ok(rules)
    }

    /// The highest gas limit that a transaction may have.
    pub(crate) fn gas_cap(&self) -> u64 {
        if self.cfg.enable_amsterdam_eip8037 { MAX_TOTAL_GAS } else { self.cfg.tx_gas_limit_cap() }
    }

    fn limit(&mut self, schedule: &Schedule) {
        let limit = |name| schedule.limits.get(&name).map(|value| *value as usize);
        self.cfg.limit_contract_code_size = limit(Limit::CodeSize);
        self.cfg.limit_contract_initcode_size = limit(Limit::InitcodeSize);
        self.cfg.tx_gas_limit_cap = limit(Limit::TransactionGas).map(|gas| gas as u64);
    }

    fn reprice_opcodes(&mut self, schedule: &Schedule) -> Result<(), ScheduleError> {
        for (name, price) in &schedule.opcodes {
            let refuse = |problem: &str| {
                Err(ScheduleError(format!("opcodes.{}: {problem}", name.escape_debug())))
            };
            let wanted = match name.to_ascii_uppercase().as_str() {
                "SHA3" => "KECCAK256".to_owned(),
                "PREVRANDAO" => "DIFFICULTY".to_owned(),
                other => other.to_owned(),
            };
            match (0..=u8::MAX)
                .filter_map(OpCode::new)
                .find(|known| known.as_str() == wanted)
                .map(OpCode::get)
            {
                None => return refuse("there is no such opcode"),
                Some(opcode::SSTORE) => {
                    return refuse("set prices.sstore_set and prices.sstore_reset");
                }
                Some(opcode::CREATE | opcode::CREATE2) => return refuse("set prices.create"),
                Some(opcode::JUMP | opcode::JUMPI) if *price == 0 => {
                    return refuse("a free jump would let a loop run for ever");
                }
                Some(found) => self.gas[usize::from(found)] = *price,
            }
        }
        Ok(())
    }

    /// revm keeps most prices as what they add to another, so a total moves several entries.
    fn reprice(&mut self, schedule: &Schedule) -> Result<(), ScheduleError> {
        let mut table = self.cfg.gas_params.table().map(i128::from);
        for (&price, &value) in &schedule.prices {
            let Some(Entries { total, rising, falling }) = entries(price, self.fork) else {
                continue;
            };
            let change =
                i128::from(value) - total.iter().map(|id| table[id.as_usize()]).sum::<i128>();
            rising.iter().for_each(|id| table[id.as_usize()] += change);
            falling.iter().for_each(|id| table[id.as_usize()] -= change);
            for access in ACCESSES.into_iter().filter(|_| price == Price::WarmAccess) {
                let gas = &mut self.gas[usize::from(access)];
                *gas = u16::try_from(i128::from(*gas) + change)
                    .map_err(|_| ScheduleError(format!("prices.{price} is over 65,535")))?;
            }
        }
        let get = |id: GasId| table[id.as_usize()];
        let faults = [
            (
                table.iter().any(|entry| *entry < 0),
                "a cold access or a store would cost less than the cheapest one",
            ),
            (get(GasId::max_refund_quotient()) == 0, "prices.refund_quotient must be at least 1"),
            (
                get(GasId::call_stipend()) > get(GasId::transfer_value_cost()),
                "prices.call_stipend is over prices.call_value, so a call would create gas",
            ),
        ];
        if let Some((_, problem)) = faults.iter().find(|(applies, _)| *applies) {
            return Err(ScheduleError(format!("under {}, {problem}", self.fork)));
        }
        self.cfg.gas_params = GasParams::new(Arc::new(table.map(|entry| entry as u64)));
        Ok(())
    }
}

/// The entries of revm's table that sum to a price, and those that move with it and against it.
struct Entries {
    total: Vec<GasId>,
    rising: Vec<GasId>,
    falling: Vec<GasId>,
}

/// `None` for a price that the fork does not have, and for calldata, which the handler prices.
fn entries(price: Price, fork: Fork) -> Option<Entries> {
    let moving = |total: &[GasId], rising: &[GasId], falling: &[GasId]| {
        Some(Entries { total: total.into(), rising: rising.into(), falling: falling.into() })
    };
    let alike = |ids: &[GasId]| moving(&ids[..1], ids, &[]);
    let warm = GasId::warm_storage_read_cost();
    let store = GasId::sstore_static();
    let cold_account = GasId::cold_account_additional_cost();
    let cold_slot = GasId::cold_storage_additional_cost();
    let set = [GasId::sstore_set_without_load_cost(), GasId::sstore_set_refund()];
    let reset = [GasId::sstore_reset_without_cold_load_cost(), GasId::sstore_reset_refund()];
    match price {
        Price::WarmAccess | Price::ColdSload | Price::ColdAccountAccess if fork < Fork::Berlin => {
            None
        }
        Price::WarmAccess => moving(
            &[warm],
            &[warm, store],
            &[&[cold_account, cold_slot], &set[..], &reset].concat(),
        ),
        Price::ColdSload => {
            moving(&[warm, cold_slot], &[cold_slot, GasId::cold_storage_cost()], &[])
        }
        Price::ColdAccountAccess => moving(&[warm, cold_account], &[cold_account], &[]),
        Price::SstoreSet => moving(&[store, set[0]], &set, &[]),
        Price::SstoreReset if fork < Fork::Istanbul => moving(&[store], &[store], &set),
        Price::SstoreReset => moving(&[store, reset[0]], &reset, &[]),
        Price::SstoreClearRefund => alike(&[GasId::sstore_clearing_slot_refund()]),
        Price::SelfdestructRefund => alike(&[GasId::selfdestruct_refund()]),
        Price::RefundQuotient => alike(&[GasId::max_refund_quotient()]),
        Price::AccessListAddress => alike(&[GasId::tx_access_list_address_cost()]),
        Price::AccessListKey => alike(&[GasId::tx_access_list_storage_key_cost()]),
        Price::CallValue => alike(&[GasId::transfer_value_cost()]),
        Price::CallStipend => alike(&[GasId::call_stipend()]),
        Price::NewAccount if fork < Fork::TangerineWhistle => alike(&[GasId::new_account_cost()]),
        Price::NewAccount => {
            alike(&[GasId::new_account_cost(), GasId::new_account_cost_for_selfdestruct()])
        }
        Price::Create if fork < Fork::Homestead => alike(&[GasId::create()]),
        Price::Create => alike(
            &[GasId::create(), GasId::tx_create_cost(), GasId::tx_create_access_cost()]
                [..2 + usize::from(fork >= Fork::Amsterdam)],
        ),
        Price::CodeDepositByte => alike(&[GasId::code_deposit_cost()]),
        Price::CopyWord => {
            alike(&[GasId::copy_per_word(), GasId::extcodecopy_per_word(), GasId::mcopy_per_word()])
        }
        Price::ExpByte => alike(&[GasId::exp_byte_gas()]),
        Price::KeccakWord => alike(&[GasId::keccak256_per_word()]),
        Price::LogByte => alike(&[GasId::logdata()]),
        Price::LogTopic => alike(&[GasId::logtopic()]),
        Price::MemoryWord => alike(&[GasId::memory_linear_cost()]),
        Price::Transaction
        | Price::ZeroByte
        | Price::NonzeroByte
        | Price::FloorZeroByte
        | Price::FloorNonzeroByte => None,
    }
}

//! A schedule's prices, as entries of revm's table.
//!
//! A schedule states totals. revm keeps most prices as what they add to another, so one total moves
//! several entries.

use crate::{
    ScheduleError,
    eips::{Eip, Eips, STATE_BYTES},
    rules::Rules,
};
use revm::{
    bytecode::opcode,
    context_interface::cfg::{GasId, GasParams},
};
use std::sync::Arc;
use substate_model::{Fork, Price, Schedule};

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

/// Each total that includes state gas, with the key for that part, and its entry.
const WITH_STATE_GAS: [(Price, Price, GasId); 4] = [
    (Price::SstoreSet, Price::SstoreSetState, GasId::sstore_set_state_gas()),
    (Price::NewAccount, Price::NewAccountState, GasId::new_account_state_gas()),
    (Price::Create, Price::CreateState, GasId::create_state_gas()),
    (Price::CodeDepositByte, Price::CodeDepositByteState, GasId::code_deposit_state_gas()),
];

/// Whether the rules have such a price.
pub(crate) fn applies(price: Price, fork: Fork, eips: Eips) -> bool {
    use Price::*;
    match price {
        WarmAccess | ColdSload | ColdAccountAccess | AccessListAddress | AccessListKey => {
            fork >= Fork::Berlin
        }
        InitcodeWord => fork >= Fork::Shanghai,
        Authorization => fork >= Fork::Prague,
        AccountWrite | TransactionRecipient | TransactionValue => eips.has(Eip::IntrinsicGas),
        StateByte | SstoreSetState | NewAccountState | CreateState | CodeDepositByteState
        | DelegationState => eips.has(Eip::StateGas),
        _ => true,
    }
}

pub(crate) fn reprice(
    rules: &mut Rules,
    schedule: &Schedule,
    eips: Eips,
) -> Result<(), ScheduleError> {
    let fork = rules.fork;
    let mut table = rules.cfg.gas_params.table().map(i128::from);
    if eips.has(Eip::StateGas)
        && let Some(&byte) = schedule.prices.get(&Price::StateByte)
    {
        for (id, bytes) in STATE_BYTES {
            table[id.as_usize()] = i128::from(bytes) * i128::from(byte);
        }
    }
    for (&price, &value) in &schedule.prices {
        let Some(Entries { total, rising, falling }) = entries(price, fork, eips) else { continue };
        let old: i128 = total.iter().map(|id| table[id.as_usize()]).sum();
        let mut new = i128::from(value);
        if eips.has(Eip::StateGas)
            && let Some((_, part, id)) = WITH_STATE_GAS.iter().find(|(own, ..)| *own == price)
        {
            // Unless the schedule says how much is state gas, that takes up the difference.
            let given = schedule.prices.get(part).copied().map(i128::from);
            table[id.as_usize()] = given.unwrap_or((new - old).max(0));
            new -= table[id.as_usize()];
            if new < 0 {
                return Err(ScheduleError(format!("prices.{part} is over prices.{price}")));
            }
        }
        let change = new - old;
        rising.iter().for_each(|id| table[id.as_usize()] += change);
        falling.iter().for_each(|id| table[id.as_usize()] -= change);
        if price == Price::WarmAccess {
            for access in ACCESSES {
                let gas = &mut rules.gas[usize::from(access)];
                *gas = u16::try_from(i128::from(*gas) + change)
                    .map_err(|_| ScheduleError(format!("prices.{price} is over 65,535")))?;
            }
        }
    }
    if let Some(problem) = fault_in(&table) {
        return Err(ScheduleError(format!("under {fork}, {problem}")));
    }
    rules.cfg.gas_params = GasParams::new(Arc::new(table.map(|entry| entry as u64)));
    Ok(())
}

fn fault_in(table: &[i128; 256]) -> Option<&'static str> {
    let get = |id: GasId| table[id.as_usize()];
    if table.iter().any(|entry| *entry < 0) {
        Some("a cold access or a store would cost less than the cheapest one")
    } else if get(GasId::max_refund_quotient()) == 0 {
        Some("prices.refund_quotient must be at least 1")
    } else if get(GasId::call_stipend()) > get(GasId::transfer_value_cost()) {
        Some("prices.call_stipend is over prices.call_value, so a call would create gas")
    } else {
        None
    }
}

/// The entries of revm's table that sum to a price, and those that move with it and against it.
struct Entries {
    total: Vec<GasId>,
    rising: Vec<GasId>,
    falling: Vec<GasId>,
}

/// `None` for a price that the rules do not have, and for those that are set elsewhere.
fn entries(price: Price, fork: Fork, eips: Eips) -> Option<Entries> {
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
        _ if !applies(price, fork, eips) => None,
        Price::WarmAccess => {
            let mut falling = [&[cold_account, cold_slot], &set[..], &reset].concat();
            // From EIP-8038, a store's cold surcharge too leaves the warm access out.
            if eips.has(Eip::StateAccess) {
                falling.push(GasId::cold_storage_cost());
            }
            moving(&[warm], &[warm, store], &falling)
        }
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
        Price::Create if eips.has(Eip::IntrinsicGas) => {
            alike(&[GasId::create(), GasId::tx_create_access_cost()])
        }
        Price::Create => alike(&[GasId::create(), GasId::tx_create_cost()]),
        Price::CodeDepositByte => alike(&[GasId::code_deposit_cost()]),
        Price::CopyWord => {
            alike(&[GasId::copy_per_word(), GasId::extcodecopy_per_word(), GasId::mcopy_per_word()])
        }
        Price::ExpByte => alike(&[GasId::exp_byte_gas()]),
        Price::KeccakWord => alike(&[GasId::keccak256_per_word()]),
        Price::LogByte => alike(&[GasId::logdata()]),
        Price::LogTopic => alike(&[GasId::logtopic()]),
        Price::MemoryWord => alike(&[GasId::memory_linear_cost()]),
        Price::InitcodeWord => alike(&[GasId::initcode_per_word(), GasId::tx_initcode_cost()]),
        Price::Authorization => alike(&[GasId::tx_eip7702_regular_gas()]),
        Price::AccountWrite if eips.has(Eip::StateAccess) => {
            alike(&[GasId::tx_account_write_cost(), GasId::new_account_cost_for_selfdestruct()])
        }
        Price::AccountWrite => alike(&[GasId::tx_account_write_cost()]),
        Price::SstoreSetState => alike(&[GasId::sstore_set_state_gas()]),
        Price::NewAccountState => alike(&[GasId::new_account_state_gas()]),
        Price::CreateState => alike(&[GasId::create_state_gas()]),
        Price::CodeDepositByteState => alike(&[GasId::code_deposit_state_gas()]),
        Price::DelegationState => alike(&[GasId::tx_eip7702_state_gas_bytecode()]),
        Price::StateByte
        | Price::Transaction
        | Price::TransactionRecipient
        | Price::TransactionValue
        | Price::ZeroByte
        | Price::NonzeroByte
        | Price::FloorZeroByte
        | Price::FloorNonzeroByte => None,
    }
}

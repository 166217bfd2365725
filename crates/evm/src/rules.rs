//! What revm derives from a fork, with a schedule laid over it.

use crate::{
    Engine,
    eips::{Eip, Eips},
    intrinsic::IntrinsicPrices,
    precompiles::Precompiles,
    prices, spec_id,
};
use alloy_eips::eip7594::MAX_BLOBS_PER_TX_FUSAKA;
use revm::{
    bytecode::opcode::{self, OpCode},
    context::{Cfg, CfgEnv},
    interpreter::instructions::{GasTable, gas_table_spec},
};
use std::sync::Arc;
use substate_model::{Fork, Limit, Schedule, Waivers};

/// From Amsterdam, gas above EIP-7825's cap is kept for the growth of state, up to this (EIP-8037).
pub(crate) const MAX_TOTAL_GAS: u64 = u32::MAX as u64;

#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) fork: Fork,
    pub(crate) waivers: Waivers,
    pub(crate) schedule: Option<Arc<Schedule>>,
    pub(crate) cfg: CfgEnv,
    pub(crate) gas: GasTable,
    pub(crate) precompiles: Precompiles,
    pub(crate) intrinsic: Option<IntrinsicPrices>,
    /// revm charges a transaction's own new contract and authorities their state gas only under
    /// EIP-2780. With EIP-8037 alone, those two steps run under these settings.
    pub(crate) cfg_for_new_state: Option<CfgEnv>,
}

/// The highest gas limits that the rules allow a transaction, whatever its block's is.
#[derive(Clone, Copy, Debug)]
pub struct GasCaps {
    /// For execution.
    pub execution: u64,
    /// In all. What is above `execution` is a reservoir for the growth of state (EIP-8037).
    pub total: u64,
}

/// A schedule that cannot be laid over a fork.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ScheduleError(pub(crate) String);

/// Finds what keeps a schedule from being laid over a fork.
pub fn check_schedule(schedule: &Schedule, fork: Fork) -> Result<(), ScheduleError> {
    Rules::new(fork, 1, Engine::REFERENCE, Some(&Arc::new(schedule.clone()))).map(drop)
}

/// The keys of a schedule that change nothing under a fork, such as `prices.state_byte`.
pub fn idle_keys(schedule: &Schedule, fork: Fork) -> Result<Vec<String>, ScheduleError> {
    let eips = Eips::of(fork, schedule)?;
    let mut keys = Vec::new();
    for name in schedule.opcodes.keys() {
        if opcode_named(name).is_some_and(|opcode| fork < first_fork_with(opcode)) {
            keys.push(format!("opcodes.{name}"));
        }
    }
    for price in schedule.prices.keys().filter(|price| !prices::applies(**price, fork, eips)) {
        keys.push(format!("prices.{price}"));
    }
    let precompiles = Precompiles::new(fork, Some(&schedule.precompiles))?;
    for name in schedule.precompiles.keys() {
        if !precompiles.addresses.contains(&name.address()) {
            keys.push(format!("precompiles.{name}"));
        }
    }
    for (limit, name, first_fork) in [
        (Limit::CodeSize, "code_size", Fork::SpuriousDragon),
        (Limit::InitcodeSize, "initcode_size", Fork::Shanghai),
    ] {
        if schedule.limits.contains_key(&limit) && fork < first_fork {
            keys.push(format!("limits.{name}"));
        }
    }
    Ok(keys)
}

fn opcode_named(name: &str) -> Option<u8> {
    let name = name.to_ascii_uppercase();
    let name = match name.as_str() {
        "SHA3" => "KECCAK256",
        "PREVRANDAO" => "DIFFICULTY",
        other => other,
    };
    (0..=u8::MAX).filter_map(OpCode::new).find(|known| known.as_str() == name).map(OpCode::get)
}

/// The fork that brought an opcode; Frontier for one that no fork has.
pub const fn first_fork_with(opcode: u8) -> Fork {
    use opcode::*;
    match opcode {
        DELEGATECALL => Fork::Homestead,
        REVERT | RETURNDATASIZE | RETURNDATACOPY | STATICCALL => Fork::Byzantium,
        SHL | SHR | SAR | CREATE2 | EXTCODEHASH => Fork::Petersburg,
        CHAINID | SELFBALANCE => Fork::Istanbul,
        BASEFEE => Fork::London,
        PUSH0 => Fork::Shanghai,
        TLOAD | TSTORE | MCOPY | BLOBHASH | BLOBBASEFEE => Fork::Cancun,
        CLZ => Fork::Osaka,
        DUPN | SWAPN | EXCHANGE | SLOTNUM => Fork::Amsterdam,
        _ => Fork::Frontier,
    }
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
            waivers: Waivers::default(),
            schedule: schedule.cloned(),
            cfg: CfgEnv::new_with_spec(spec_id(fork)).with_chain_id(chain_id),
            gas: gas_table_spec(spec_id(fork)),
            precompiles: Precompiles::new(fork, schedule.map(|schedule| &schedule.precompiles))?,
            intrinsic: None,
            cfg_for_new_state: None,
        };
        rules.cfg.max_blobs_per_tx = (fork >= Fork::Osaka).then_some(MAX_BLOBS_PER_TX_FUSAKA);
        (engine.reprice)(fork, &mut rules.gas);
        if let Some(schedule) = schedule {
            rules.lay_over(schedule)?;
        }
        Ok(rules)
    }

    /// A limit that a schedule has set stays.
    pub(crate) fn waiving(mut self, waivers: Waivers) -> Self {
        self.waivers = waivers;
        let cfg = &mut self.cfg;
        cfg.disable_eip3607 = waivers.contract_senders;
        cfg.disable_block_gas_limit = waivers.gas_limits;
        // Under EIP-8037 the cap refuses nothing: it is where the reservoir begins.
        if waivers.gas_limits && !cfg.enable_amsterdam_eip8037 {
            cfg.tx_gas_limit_cap.get_or_insert(u64::MAX);
        }
        if waivers.code_size {
            cfg.limit_contract_code_size.get_or_insert(usize::MAX);
            cfg.limit_contract_initcode_size.get_or_insert(usize::MAX);
        }
        self
    }

    fn lay_over(&mut self, schedule: &Schedule) -> Result<(), ScheduleError> {
        let eips = Eips::of(self.fork, schedule)?;
        if eips != Eips::in_fork(self.fork) {
            eips.configure(&mut self.cfg, &mut self.gas);
        }
        prices::reprice(self, schedule, eips)?;
        self.intrinsic = IntrinsicPrices::new(&self.cfg, schedule);
        self.reprice_opcodes(schedule)?;
        self.limit(schedule);
        self.precompiles.moved.clone_from(&schedule.moved_precompiles);
        if eips.has(Eip::StateGas) && !eips.has(Eip::IntrinsicGas) {
            self.cfg_for_new_state = Some(self.cfg.clone().with_enable_amsterdam_eip2780(true));
        }
        Ok(())
    }

    pub(crate) fn gas_caps(&self) -> GasCaps {
        let execution = self.cfg.tx_gas_limit_cap();
        let has_reservoir = self.cfg.enable_amsterdam_eip8037;
        GasCaps { execution, total: if has_reservoir { MAX_TOTAL_GAS } else { execution } }
    }

    fn limit(&mut self, schedule: &Schedule) {
        let cfg = &mut self.cfg;
        let limit = |name| schedule.limits.get(&name).map(|value| *value as usize);
        cfg.limit_contract_code_size = limit(Limit::CodeSize).or(cfg.limit_contract_code_size);
        cfg.limit_contract_initcode_size = limit(Limit::InitcodeSize);
        cfg.tx_gas_limit_cap = limit(Limit::TransactionGas).map(|gas| gas as u64);
    }

    fn reprice_opcodes(&mut self, schedule: &Schedule) -> Result<(), ScheduleError> {
        for (name, price) in &schedule.opcodes {
            let refuse = |problem: &str| {
                Err(ScheduleError(format!("opcodes.{}: {problem}", name.escape_debug())))
            };
            match opcode_named(name) {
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
}

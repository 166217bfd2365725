//! The changes that the protocol makes outside transactions.

use super::Prepared;
use alloy_consensus::{Header, constants::ETH_TO_WEI};
use alloy_eips::{eip7002, eip7251, eip8282};
use alloy_evm::{
    block::calc::{block_reward, ommer_reward},
    eth::dao_fork::{DAO_HARDFORK_ACCOUNTS, DAO_HARDFORK_BENEFICIARY},
};
use alloy_primitives::{Address, Bytes, U256};
use std::collections::BTreeMap;
use substate_evm::{Effects, ExecutionError, Executor, State, StateError};
use substate_model::{Account, AccountWrite, BlockEnv, ChainRules, Fork, Output, SystemKind};

/// The steps that a block takes before its transactions, in order.
pub(super) fn early_steps(
    rules: &ChainRules,
    block: &Prepared,
) -> impl Iterator<Item = SystemKind> + use<> {
    steps(rules, block).filter(|kind| kind.precedes_transactions())
}

/// The steps that a block takes after its transactions, in order.
pub(super) fn late_steps(
    rules: &ChainRules,
    block: &Prepared,
) -> impl Iterator<Item = SystemKind> + use<> {
    steps(rules, block).filter(|kind| !kind.precedes_transactions())
}

/// All steps that a block takes, in order.
pub(super) fn steps(
    rules: &ChainRules,
    block: &Prepared,
) -> impl Iterator<Item = SystemKind> + use<> {
    let fork = block.env.fork;
    let is_bogota = rules.is_bogota(block.env.timestamp);
    let steps = [
        (SystemKind::DaoTransfer, rules.dao_block == Some(block.env.number)),
        (SystemKind::BeaconRoot, fork >= Fork::Cancun),
        (SystemKind::ParentHash, fork >= Fork::Prague),
        (SystemKind::Rewards, fork < Fork::Paris),
        (SystemKind::Withdrawals, !block.withdrawals.is_empty()),
        (SystemKind::WithdrawalRequests, fork >= Fork::Prague),
        (SystemKind::ConsolidationRequests, fork >= Fork::Prague),
        (SystemKind::BuilderDepositRequests, fork >= Fork::Amsterdam),
        (SystemKind::BuilderExitRequests, fork >= Fork::Amsterdam),
        (SystemKind::ValidatorKeyRequests, is_bogota),
        (SystemKind::BuilderKeyRequests, is_bogota),
    ];
    steps.into_iter().filter_map(|(kind, happens)| happens.then_some(kind))
}

/// The EIP-7685 type of the requests that a step returns.
pub(super) const fn request_type(kind: SystemKind) -> Option<u8> {
    match kind {
        SystemKind::WithdrawalRequests => Some(eip7002::WITHDRAWAL_REQUEST_TYPE),
        SystemKind::ConsolidationRequests => Some(eip7251::CONSOLIDATION_REQUEST_TYPE),
        SystemKind::BuilderDepositRequests => Some(eip8282::BUILDER_DEPOSIT_REQUEST_TYPE),
        SystemKind::BuilderExitRequests => Some(eip8282::BUILDER_EXIT_REQUEST_TYPE),
        SystemKind::ValidatorKeyRequests => Some(5),
        SystemKind::BuilderKeyRequests => Some(6),
        _ => None,
    }
}

/// Works out a step on a read-only state. `None` if the source lacks the ommers to be paid.
pub(super) fn run(
    kind: SystemKind,
    block: &Prepared,
    state: &mut dyn State,
    executor: &mut Executor,
) -> Result<Option<Effects>, ExecutionError> {
    let Prepared { header, env, .. } = block;
    if let Some(contract) = kind.contract() {
        let argument = match kind {
            SystemKind::BeaconRoot => header.parent_beacon_block_root,
            SystemKind::ParentHash => Some(header.parent_hash),
            _ => None,
        };
        let data = argument.map(Bytes::from).unwrap_or_default();
        return executor.system_call(env, contract, data, state).map(Some);
    }

    let mut ledger = Ledger { state, accounts: BTreeMap::new() };
    match (kind, &block.ommers) {
        (SystemKind::DaoTransfer, _) => {
            // The emptied accounts stay in the state: this is before Spurious Dragon.
            for address in DAO_HARDFORK_ACCOUNTS {
                let balance = std::mem::take(ledger.balance(address)?);
                ledger.credit(DAO_HARDFORK_BENEFICIARY, balance)?;
            }
        }
        (SystemKind::Rewards, None) => return Ok(None),
        (SystemKind::Rewards, Some(ommers)) => {
            for (miner, reward) in mining_rewards(env, ommers) {
                ledger.credit(miner, reward)?;
            }
        }
        _ => {
            for withdrawal in &block.withdrawals {
                ledger.credit(withdrawal.address, withdrawal.amount_wei())?;
            }
        }
    }
    let output = Output { writes: ledger.into_writes(env.fork), ..Output::default() };
    Ok(Some(Effects { output, ..Effects::default() }))
}

/// What the miner of a block before the Merge is paid, and then the miner of each of its ommers.
pub fn mining_rewards(env: &BlockEnv, ommers: &[Header]) -> Vec<(Address, U256)> {
    let base = ETH_TO_WEI
        * match env.fork {
            fork if fork >= Fork::Petersburg => 2,
            Fork::Byzantium => 3,
            _ => 5,
        };
    let mut rewards = vec![(env.coinbase, U256::from(block_reward(base, ommers.len())))];
    for ommer in ommers {
        // A source without ancestors has not ruled out an ommer of any height.
        let height = ommer.number.clamp(env.number.saturating_sub(8), env.number);
        rewards.push((ommer.beneficiary, U256::from(ommer_reward(base, env.number, height))));
    }
    rewards
}

/// Balances that change with no EVM involved.
struct Ledger<'a> {
    state: &'a mut dyn State,
    /// Each account as it was, and as it is now.
    accounts: BTreeMap<Address, (Option<Account>, Account)>,
}

impl Ledger<'_> {
    fn balance(&mut self, address: Address) -> Result<&mut U256, StateError> {
        let before = self.state.account(address)?;
        Ok(&mut self
            .accounts
            .entry(address)
            .or_insert((before, before.unwrap_or_default()))
            .1
            .balance)
    }

    fn credit(&mut self, address: Address, amount: U256) -> Result<(), StateError> {
        self.balance(address).map(|balance| *balance = balance.saturating_add(amount))
    }

    fn into_writes(self, fork: Fork) -> Vec<AccountWrite> {
        let writes = self.accounts.into_iter().filter_map(|(address, (before, after))| {
            let account =
                Some(after).filter(|after| fork < Fork::SpuriousDragon || *after != Account::EMPTY);
            (account != before).then(|| AccountWrite { address, account, storage: Vec::new() })
        });
        writes.collect()
    }
}

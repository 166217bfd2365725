//! The one block routine.

use super::{
    Prepared, Receipts, access_list_hash, gas::BlockGas, header_rules::foreign_rules, system,
};
use crate::{BlockFault, error::require, world::World};
use alloy_consensus::Header;
use alloy_eips::{
    eip6110::DEPOSIT_REQUEST_TYPE, eip7685::Requests, eip7825::MAX_TX_GAS_LIMIT_OSAKA,
};
use alloy_evm::eth::eip6110::accumulate_deposits_from_logs;
use alloy_primitives::{B256, Bloom, map::B256Map};
use std::time::{Duration, Instant};
use substate_evm::{Capture, Code, Effects, Execution, Executor, State, StateError};
use substate_model::{
    BlockRecord, ChainRules, Fork, Input, Status, Substate, SystemEffect, SystemKind, SystemStep,
    Verification, Waivers,
};

/// A block's record, and what its header should say. `None` stands where the world cannot tell.
#[derive(Debug)]
pub(crate) struct Executed {
    pub(crate) record: BlockRecord,
    /// All the code that the record names.
    pub(crate) code: B256Map<Code>,
    pub(crate) gas_used: u64,
    pub(crate) bloom: Bloom,
    pub(crate) receipts_root: Option<B256>,
    pub(crate) requests_hash: Option<B256>,
    pub(crate) access_list_hash: Option<B256>,
    pub(crate) state_root: Option<B256>,
    /// The root after each transaction, where a receipt holds that and the world could give it.
    pub(crate) receipt_state_roots: Vec<B256>,
    /// The time that state roots took.
    pub(crate) state_root_time: Duration,
    /// The rules of its chain that are not implemented.
    foreign: Vec<String>,
}

/// Executes a block on `world`, which it leaves at the end of the block, or anywhere on an error.
pub(crate) fn execute(
    rules: &ChainRules,
    block: &Prepared,
    world: &mut dyn World,
) -> Result<Executed, BlockFault> {
    Executor::with_local(|executor| {
        let record = BlockRecord {
            env: block.env.clone(),
            hash: block.header.hash(),
            parent_hash: block.header.parent_hash,
            transactions: Vec::with_capacity(block.transactions.len()),
            ..BlockRecord::default()
        };
        let run = Run {
            rules,
            block,
            executor,
            world: Capture::new(world as &mut dyn World),
            record,
            gas: BlockGas::new(&block.env),
            receipts: Receipts::default(),
            requests: None,
            state_root_time: Duration::ZERO,
        };
        run.run().map_err(|fault| fault.blaming(&foreign_rules(rules, &block.header)))
    })
}

struct Run<'a> {
    rules: &'a ChainRules,
    block: &'a Prepared,
    executor: &'a mut Executor,
    world: Capture<&'a mut dyn World>,
    record: BlockRecord,
    gas: BlockGas,
    receipts: Receipts,
    /// `None` before Prague, and once a step that returns requests is unknown.
    requests: Option<Requests>,
    state_root_time: Duration,
}

impl Run<'_> {
    fn run(mut self) -> Result<Executed, BlockFault> {
        system::early_steps(self.rules, self.block).try_for_each(|kind| self.system_step(kind))?;
        (0..self.block.transactions.len()).try_for_each(|index| self.transaction(index))?;
        if self.block.env.fork >= Fork::Prague {
            self.requests = Some(self.deposit_requests()?);
        }
        system::late_steps(self.rules, self.block).try_for_each(|kind| self.system_step(kind))?;

        let state_root = self.state_root()?;
        let code = self.gather_code()?;
        self.record.env.waivers = waivers_in_use(&self.record);
        Ok(Executed {
            foreign: foreign_rules(self.rules, &self.block.header),
            state_root,
            access_list_hash: access_list_hash(&self.record, &code)?,
            code,
            record: self.record,
            gas_used: self.gas.used(),
            bloom: self.receipts.bloom,
            receipts_root: self.receipts.root(),
            receipt_state_roots: self.receipts.state_roots,
            requests_hash: self.requests.map(|requests| requests.requests_hash()),
            state_root_time: self.state_root_time,
        })
    }

    fn transaction(&mut self, index: usize) -> Result<(), BlockFault> {
        let (env, &(hash, ref message)) = (&self.block.env, &self.block.transactions[index]);
        let wanted = message.gas_limit;
        let left = self.gas.available();
        require!(
            wanted <= left || env.waivers.gas_limits,
            "transaction {index} ({hash}) wants {wanted} gas, and {left} is left"
        );

        self.world.state.enter_transaction(index);
        let effects = (self.executor.transact(Execution::new(env, message), &mut self.world))
            .map_err(|source| BlockFault::Transaction { index, hash, source: source.into() })?;
        let input = self.take_input(Some(&effects))?;
        self.gas.add(&effects.gas);
        self.world.state.apply(&effects.output.writes, effects.new_code)?;

        let substate = Substate { hash, message: message.clone(), input, output: effects.output };
        let state_root = if env.fork < Fork::Byzantium { self.state_root()? } else { None };
        self.receipts.push(&substate, env.fork, state_root);
        self.record.transactions.push(substate);
        Ok(())
    }

    fn system_step(&mut self, kind: SystemKind) -> Result<(), BlockFault> {
        let effects = system::run(kind, self.block, &mut self.world, self.executor)
            .map_err(|source| BlockFault::System { kind, source: source.into() })?;
        let input = self.take_input(effects.as_ref())?;
        let world = &mut self.world.state;
        let effects =
            effects.filter(|_| input.accounts.iter().all(|read| world.vouches_for(read.address)));

        match (system::request_type(kind), &effects, &mut self.requests) {
            (Some(request_type), Some(effects), Some(requests)) => {
                let contract = kind.contract().and_then(|at| input.get(at)?.account?.code());
                require!(
                    contract.is_some() || self.rules.has_optional_requests,
                    "the contract for {kind} has no code"
                );
                require!(effects.output.status == Status::Success, "the call for {kind} failed");
                requests.push_request_with_type(request_type, effects.output.return_data.clone());
            }
            (Some(_), None, requests) => *requests = None,
            _ => {}
        }
        let effect = effects.map(|effects| {
            world.apply(&effects.output.writes, effects.new_code)?;
            Ok::<_, StateError>(SystemEffect { input, writes: effects.output.writes })
        });
        self.record.system.push(SystemStep { kind, effect: effect.transpose()? });
        Ok(())
    }

    /// What the last step read. The access list names the slots of new contracts too, so from
    /// Amsterdam on they count as read.
    fn take_input(&mut self, effects: Option<&Effects>) -> Result<Input, StateError> {
        if self.block.env.fork >= Fork::Amsterdam {
            for &(address, key) in effects.iter().flat_map(|effects| &effects.fresh_slots) {
                self.world.slot(address, key)?;
            }
        }
        Ok(self.world.take_input())
    }

    fn deposit_requests(&self) -> Result<Requests, BlockFault> {
        let logs = self.record.transactions.iter().flat_map(|substate| &substate.output.logs);
        let mut deposits = Vec::new();
        let mut requests = Requests::default();
        accumulate_deposits_from_logs(self.rules.deposit_contract, logs, &mut deposits)
            .map_err(|error| BlockFault::Rule(error.to_string()))?;
        requests.push_request_with_type(DEPOSIT_REQUEST_TYPE, deposits);
        Ok(requests)
    }

    fn state_root(&mut self) -> Result<Option<B256>, StateError> {
        let start = Instant::now();
        let root = self.world.state.root();
        self.state_root_time += start.elapsed();
        root
    }

    /// Code that never ran is kept too where the source has it: a what-if run may reach it.
    fn gather_code(&mut self) -> Result<B256Map<Code>, StateError> {
        let mut code = B256Map::default();
        let mut unknown = Vec::new();
        for hash in self.record.code_hashes() {
            if !code.contains_key(&hash) && !unknown.contains(&hash) {
                match self.world.code(hash) {
                    Ok(found) => drop(code.insert(hash, found)),
                    Err(StateError::Unknown(_)) => unknown.push(hash),
                    Err(error) => return Err(error),
                }
            }
        }
        self.record.unknown_code = unknown;
        Ok(code)
    }
}

/// A block that could do without a waiver is recorded as that of any other chain would be.
fn waivers_in_use(BlockRecord { env, transactions, .. }: &BlockRecord) -> Waivers {
    let cap = if env.fork == Fork::Osaka { MAX_TX_GAS_LIMIT_OSAKA } else { u64::MAX };
    let has_coded_sender = |tx: &Substate| {
        tx.input.get(tx.message.from).and_then(|read| read.account?.code()).is_some()
    };
    let meets_storage = |tx: &Substate| tx.input.accounts.iter().any(|read| read.has_storage);
    let allowed = env.waivers;
    Waivers {
        gas_limits: allowed.gas_limits
            && transactions.iter().any(|tx| tx.message.gas_limit > env.gas_limit.min(cap)),
        contract_senders: allowed.contract_senders && transactions.iter().any(has_coded_sender),
        storage_collisions: allowed.storage_collisions && transactions.iter().any(meets_storage),
        ..allowed
    }
}

impl Executed {
    /// Compares all that is known with the header, and notes in the record how much that was.
    pub(crate) fn check(mut self, header: &Header) -> Result<Self, BlockFault> {
        self.compare(header).map_err(|fault| fault.blaming(&self.foreign))?;
        self.record.verification = match (self.state_root, self.receipts_root) {
            (Some(_), _) => Verification::StateRoot,
            (None, Some(_)) if self.record.env.fork >= Fork::Byzantium => {
                Verification::ReceiptsRoot
            }
            _ => Verification::GasAndBloom,
        };
        Ok(self)
    }

    fn compare(&self, header: &Header) -> Result<(), BlockFault> {
        BlockFault::compare("gasUsed", header.gas_used, self.gas_used)?;
        BlockFault::compare("logsBloom", header.logs_bloom, self.bloom)?;
        for (field, stated, computed) in [
            ("receiptsRoot", Some(header.receipts_root), self.receipts_root),
            ("requestsHash", header.requests_hash, self.requests_hash),
            ("stateRoot", Some(header.state_root), self.state_root),
            ("blockAccessListHash", header.block_access_list_hash, self.access_list_hash),
        ] {
            stated.zip(computed).map_or(Ok(()), |(a, b)| BlockFault::compare(field, a, b))?;
        }
        Ok(())
    }
}

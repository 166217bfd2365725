//! evm2, an EVM that shares no interpreter, journal or transaction rules with revm.

use crate::{
    Judgement,
    steps::{self, MAX_STEPS, Step, Trace},
};
use alloy_consensus::{EthereumTypedTransaction as Typed, transaction::Recovered};
use alloy_primitives::{Address, B256, Bytes, U256};
use evm2::{
    AccountInfo, BaseEvmTypes, Evm, EvmFeatures, ExecutionConfig, Inspector, Precompiles, SpecId,
    Version,
    bytecode::Bytecode,
    env::BlockEnv,
    ethereum::{LazyTxEip7702, TxEnvelope, ethereum_tx_registry},
    evm::{AccountChanges, Database, Db},
    interpreter::Interpreter,
};
use quick_cache::sync::Cache;
use std::{cell::RefCell, fmt};
use substate_evm::{Executor, State, StateError, unsigned_transaction};
use substate_model::{
    Account, AccountWrite, Difference, Fork, Message, Output, Slot, StateKey, Status, differences,
};
use substate_replayer::{Subject, TraceComparison};

/// At most 256 MB of code, at the largest size that Amsterdam allows.
const CACHED_CONTRACTS: usize = 4096;

/// evm2, with the code that it has analysed.
#[derive(Debug)]
pub struct Evm2 {
    code: Cache<B256, Bytecode>,
}

impl Default for Evm2 {
    fn default() -> Self {
        Self { code: Cache::new(CACHED_CONTRACTS) }
    }
}

/// Why evm2 has given no output.
enum Failure {
    State(StateError),
    Invalid(String),
}

impl Evm2 {
    /// Runs a transaction on its recorded state, and compares all that it does with the record.
    pub fn judge(&self, subject: Subject<'_>) -> Result<Judgement, StateError> {
        let recorded = subject.substate;
        let found = match self.run(subject, None) {
            Ok(output) => differences(&recorded.input, &recorded.output, &output),
            Err(Failure::Invalid(reason)) => vec![Difference::new("validity", "valid", reason)],
            Err(Failure::State(StateError::Unknown(key))) => match *key {
                StateKey::Code(hash) if subject.block.unknown_code.contains(&hash) => {
                    return Ok(Judgement::Skipped(
                        "evm2 loads code that never runs, and was not recorded",
                    ));
                }
                StateKey::Code(_) => return Err(StateError::Unknown(key)),
                key => vec![Difference::read_outside_record(key)],
            },
            Err(Failure::State(error)) => return Err(error),
        };
        Ok(match missing_rule(subject) {
            Some(reason) if !found.is_empty() => Judgement::Skipped(reason),
            _ => Judgement::Ran(found),
        })
    }

    pub(crate) fn compare_traces(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<TraceComparison, StateError> {
        let mut trace = Trace { steps: Vec::new(), is_cut: false };
        // A run that fails has a trace up to there.
        drop(self.run(subject, Some(&mut trace)));
        steps::compare(subject, executor, &trace)
    }

    fn run(&self, subject: Subject<'_>, trace: Option<&mut Trace>) -> Result<Output, Failure> {
        let env = subject.env;
        let spec = spec_id(env.fork);
        let failure = RefCell::new(None);
        let mut evm = Evm::<BaseEvmTypes>::new_with_execution_config(
            ExecutionConfig::for_spec_and_version(spec, version(spec, env)),
            spec,
            block_env(env),
            ethereum_tx_registry(spec),
            Db::new(Recorded { subject, code: &self.code, failure: &failure }),
            Precompiles::base(spec),
        );
        let message = &subject.substate.message;
        let transaction = Recovered::new_unchecked(envelope(message)?, message.from);
        let executed = match trace {
            Some(trace) => evm.transact_with_inspector(&transaction, trace),
            None => evm.transact(&transaction),
        };
        let executed = executed.map_err(|error| match failure.take() {
            Some(error) => Failure::State(error),
            None => Failure::Invalid(error.to_string()),
        })?;

        let mut writes = Vec::from_iter(executed.account_changes().filter_map(write_of));
        writes.sort_unstable_by_key(|write| write.address);
        let result = executed.discard();
        let (status, has_data) = match result.is_success() {
            true => (Status::Success, message.to.is_some()),
            false if result.is_revert() => (Status::Revert, true),
            false => (Status::Halt, false),
        };
        Ok(Output {
            status,
            gas_used: result.tx_gas_used(),
            return_data: if has_data { result.output } else { Bytes::new() },
            logs: result.logs,
            writes,
        })
    }
}

/// A rule that may bear on the transaction, and that evm2 does not have.
fn missing_rule(subject: Subject<'_>) -> Option<&'static str> {
    if subject.substate.input.accounts.iter().any(|read| read.has_storage) {
        return Some("evm2 cannot be told that an address without code has storage (EIP-7610)");
    }
    subject.env.waivers.pure_ecrecover.then_some("evm2 does not have the fork after Amsterdam")
}

fn write_of(changes: AccountChanges<'_>) -> Option<AccountWrite> {
    let account_of = |info: &AccountInfo| Account {
        nonce: info.nonce,
        balance: info.balance,
        code_hash: info.code_hash,
    };
    let account = changes.current.map(account_of);
    let slots = changes.storage.changed_slots().filter(|_| account.is_some());
    let mut storage =
        Vec::from_iter(slots.map(|(key, value)| Slot { key: *key, value: value.current }));
    storage.sort_unstable_by_key(|slot| slot.key);
    let is_changed = account != changes.original.map(account_of) || !storage.is_empty();
    is_changed.then_some(AccountWrite { address: changes.address, account, storage })
}

/// A substate's input as evm2's database.
struct Recorded<'a> {
    subject: Subject<'a>,
    code: &'a Cache<B256, Bytecode>,
    /// evm2 hands back only a shared copy of a database's error.
    failure: &'a RefCell<Option<StateError>>,
}

impl Recorded<'_> {
    fn noting<T>(&self, read: Result<T, StateError>) -> Result<T, fmt::Error> {
        read.map_err(|error| {
            self.failure.replace(Some(error));
            fmt::Error
        })
    }
}

impl Database for Recorded<'_> {
    type Error = fmt::Error;

    fn get_account(&mut self, address: &Address) -> Result<Option<AccountInfo>, fmt::Error> {
        let account = self.noting(self.subject.state().account(*address))?;
        Ok(account.map(|it| AccountInfo::new(it.balance, it.nonce, it.code_hash, None)))
    }

    fn get_code_by_hash(&mut self, hash: &B256) -> Result<Bytecode, fmt::Error> {
        let code = self.noting(self.code.get_or_insert_with(hash, || {
            let code = self.subject.code.code(*hash)?;
            Ok(Bytecode::new_legacy(Bytes::copy_from_slice(code.bytes())))
        }))?;
        // Before Prague, such bytes are code like any other.
        if self.subject.env.fork >= Fork::Prague
            && code.original_byte_slice().starts_with(&[0xef])
            && let Ok(delegation) = Bytecode::new_eip7702_raw(code.original_bytes())
        {
            return Ok(delegation);
        }
        Ok(code)
    }

    fn get_storage(&mut self, address: &Address, key: &U256) -> Result<U256, fmt::Error> {
        self.noting(self.subject.state().slot(*address, *key))
    }

    fn get_block_hash(&mut self, number: &U256) -> Result<B256, fmt::Error> {
        self.noting(self.subject.state().block_hash(number.saturating_to()))
    }
}

impl Inspector<BaseEvmTypes> for Trace {
    fn step(&mut self, interpreter: &mut Interpreter<'_, '_, BaseEvmTypes>) {
        self.is_cut = self.steps.len() == MAX_STEPS;
        if !self.is_cut {
            self.steps.push(Step {
                pc: interpreter.pc() as u64,
                opcode: interpreter.opcode(),
                gas: interpreter.gas().remaining(),
                depth: interpreter.message().depth + 1,
                stack_size: interpreter.stack().len() as u16,
                top: interpreter.stack().peek(0),
            });
        }
    }
}

fn version(spec: SpecId, env: &substate_model::BlockEnv) -> Version {
    let mut version = Version::new(spec);
    version.chain_id = env.chain_id;
    if env.waivers.gas_limits {
        version.features.remove(EvmFeatures::BLOCK_GAS_LIMIT_CHECK);
        // From Amsterdam on the cap refuses nothing: it is where the reservoir begins.
        if env.fork < Fork::Amsterdam {
            version.tx_gas_limit_cap = u64::MAX;
        }
    }
    if env.waivers.contract_senders {
        version.features.remove(EvmFeatures::EIP3607);
    }
    if env.waivers.code_size {
        version.max_code_size = usize::MAX;
        version.max_initcode_size = usize::MAX;
    }
    version
}

const fn spec_id(fork: Fork) -> SpecId {
    match fork {
        Fork::Frontier => SpecId::FRONTIER,
        Fork::Homestead => SpecId::HOMESTEAD,
        Fork::TangerineWhistle => SpecId::TANGERINE,
        Fork::SpuriousDragon => SpecId::SPURIOUS_DRAGON,
        Fork::Byzantium => SpecId::BYZANTIUM,
        Fork::Petersburg => SpecId::PETERSBURG,
        Fork::Istanbul => SpecId::ISTANBUL,
        Fork::Berlin => SpecId::BERLIN,
        Fork::London => SpecId::LONDON,
        Fork::Paris => SpecId::MERGE,
        Fork::Shanghai => SpecId::SHANGHAI,
        Fork::Cancun => SpecId::CANCUN,
        Fork::Prague => SpecId::PRAGUE,
        Fork::Osaka => SpecId::OSAKA,
        Fork::Amsterdam => SpecId::AMSTERDAM,
    }
}

fn block_env(env: &substate_model::BlockEnv) -> BlockEnv {
    BlockEnv::<BaseEvmTypes> {
        number: U256::from(env.number),
        beneficiary: env.coinbase,
        timestamp: U256::from(env.timestamp),
        gas_limit: U256::from(env.gas_limit),
        basefee: U256::from(env.base_fee.unwrap_or_default()),
        difficulty: env.difficulty,
        prevrandao: env.prev_randao.unwrap_or_default().into(),
        blob_basefee: U256::from(env.blob_base_fee.unwrap_or_default()),
        slot_num: U256::from(env.slot_number.unwrap_or_default()),
        ..Default::default()
    }
}

fn envelope(message: &Message) -> Result<TxEnvelope, Failure> {
    let unknown_type = || Failure::Invalid(format!("no transaction has type {}", message.tx_type));
    Ok(match unsigned_transaction(message).ok_or_else(unknown_type)? {
        Typed::Legacy(transaction) => TxEnvelope::Legacy(transaction),
        Typed::Eip2930(transaction) => TxEnvelope::Eip2930(transaction),
        Typed::Eip1559(transaction) => TxEnvelope::Eip1559(transaction),
        Typed::Eip4844(transaction) => TxEnvelope::Eip4844(transaction.into()),
        Typed::Eip7702(transaction) => {
            // A record from another tool has the authorities, and not their signatures.
            let authorities = message.authorizations.iter().map(|entry| entry.authority).collect();
            LazyTxEip7702::from_cached_recovered_authorizations(transaction, authorities).into()
        }
    })
}

//! The rows of some blocks, with one file for each table.

use super::{
    field::{Amount, Cells, Row, Shown},
    schema::{self, BlockKey, StepKey, TxKey},
    work::Work,
};
use crate::{InteropError, at};
use alloy_primitives::{B256, Selector, U256};
use itertools::Itertools;
use std::{
    fmt::Write,
    fs::File,
    io,
    marker::PhantomData,
    path::{Path, PathBuf},
};
use substate_analysis::{
    opcode_name,
    trace::{CallFrame, Trace, TraceError, TraceOptions, Tracer, trace},
};
use substate_evm::Executor;
use substate_model::{
    AccountRead, AccountWrite, BlockRecord, HeaderRecord, Input, Status, Substate, TxPosition,
};
use substate_replayer::Subject;
use substate_rows::ParquetWriter;

/// The names of the tables.
pub(super) const TABLES: [&str; 11] = [
    "blocks",
    "transactions",
    "accounts",
    "slots",
    "logs",
    "calls",
    "opcodes",
    "code_chunks",
    "system_steps",
    "system_accounts",
    "system_slots",
];

/// One table's file. Each of its rows starts with a `Key`.
struct Table<Key> {
    writer: ParquetWriter<File>,
    key: PhantomData<Key>,
}

impl<Key: Row> Table<Key> {
    fn create<Rest: Row>(path: PathBuf) -> io::Result<Self> {
        let writer = ParquetWriter::new(&<(&Key, Rest)>::columns(), File::create(path)?)?;
        Ok(Self { writer, key: PhantomData })
    }

    #[inline]
    fn push(&mut self, key: &Key, rest: impl Row) -> io::Result<()> {
        self.writer.push(|columns| {
            (key, rest).write(&mut Cells(columns.iter_mut()));
            Ok(())
        })
    }
}

/// The tables of what transactions, or system steps, read and wrote.
struct StateTables<Key> {
    accounts: Table<Key>,
    slots: Table<Key>,
}

/// The open files of one range of blocks.
pub(super) struct Part<'a> {
    folder: &'a Path,
    blocks: Table<BlockKey>,
    transactions: Table<TxKey>,
    state: StateTables<TxKey>,
    logs: Table<TxKey>,
    calls: Table<TxKey>,
    opcodes: Table<TxKey>,
    code_chunks: Table<TxKey>,
    system_steps: Table<StepKey>,
    system_state: StateTables<StepKey>,
    opcode_names: Vec<String>,
    call_tracer: TraceOptions,
    /// The transactions whose calls are over the limit on a trace.
    pub(super) without_calls: Vec<TxPosition>,
}

impl<'a> Part<'a> {
    /// `path_of` gives the file of each table.
    pub(super) fn create(folder: &'a Path, path_of: impl Fn(&str) -> PathBuf) -> io::Result<Self> {
        Ok(Self {
            folder,
            blocks: Table::create::<schema::Block<'_>>(path_of("blocks"))?,
            transactions: Table::create::<schema::Transaction<'_>>(path_of("transactions"))?,
            state: StateTables {
                accounts: Table::create::<schema::Account>(path_of("accounts"))?,
                slots: Table::create::<schema::Slot>(path_of("slots"))?,
            },
            logs: Table::create::<schema::Log<'_>>(path_of("logs"))?,
            calls: Table::create::<schema::Call<'_>>(path_of("calls"))?,
            opcodes: Table::create::<schema::Opcode<'_>>(path_of("opcodes"))?,
            code_chunks: Table::create::<schema::CodeChunk>(path_of("code_chunks"))?,
            system_steps: Table::create::<schema::SystemStep>(path_of("system_steps"))?,
            system_state: StateTables {
                accounts: Table::create::<schema::Account>(path_of("system_accounts"))?,
                slots: Table::create::<schema::Slot>(path_of("system_slots"))?,
            },
            opcode_names: (0..=u8::MAX).map(opcode_name).collect(),
            call_tracer: Tracer::Call.options(Default::default()).expect("it needs no settings"),
            without_calls: Vec::new(),
        })
    }

    /// Ends every file, and puts it on the disk.
    pub(super) fn finish(self) -> io::Result<()> {
        let writers = [
            self.blocks.writer,
            self.transactions.writer,
            self.state.accounts.writer,
            self.state.slots.writer,
            self.logs.writer,
            self.calls.writer,
            self.opcodes.writer,
            self.code_chunks.writer,
            self.system_steps.writer,
            self.system_state.accounts.writer,
            self.system_state.slots.writer,
        ];
        let files: Vec<File> = writers.into_iter().map(ParquetWriter::finish).try_collect()?;
        files.iter().try_for_each(File::sync_data)
    }

    /// Adds a block's own row, and its system steps.
    pub(super) fn add_block(
        &mut self,
        record: &BlockRecord,
        stored: Option<&HeaderRecord>,
    ) -> io::Result<()> {
        let env = &record.env;
        let block = env.number;
        let header = stored.map(|stored| &stored.header);
        let has_hashes = !record.is_from_peer();
        let row = schema::Block {
            block_hash: has_hashes.then_some(record.hash),
            parent_hash: has_hashes.then_some(record.parent_hash),
            timestamp: env.timestamp,
            author: env.coinbase,
            fork: Shown(env.fork),
            gas_limit: env.gas_limit,
            gas_used: header.map_or_else(|| record.gas_used(), |header| header.gas_used),
            base_fee_per_gas: env.base_fee,
            blob_base_fee: env.blob_base_fee,
            transaction_count: record.transactions.len() as u64,
            state_root: header.map(|header| header.state_root),
            extra_data: header.map(|header| &header.extra_data),
            verification: Shown(record.verification),
            chain_id: env.chain_id,
        };
        self.blocks.push(&BlockKey { block, block_number: block }, row)?;

        for (step, system) in (0..).zip(&record.system) {
            let key = StepKey { block, block_number: block, step, kind: Shown(system.kind) };
            let is_before_transactions = system.kind.precedes_transactions();
            let is_known = system.effect.is_some();
            self.system_steps
                .push(&key, schema::SystemStep { is_before_transactions, is_known })?;
            if let Some(effect) = &system.effect {
                self.system_state.add(&key, &effect.input, &effect.writes)?;
            }
        }
        Ok(())
    }

    /// Runs a transaction, and adds its rows. `first_log` is the position in the block of its first log.
    pub(super) fn add_transaction(
        &mut self,
        subject: Subject<'_>,
        first_log: u64,
        executor: &mut Executor,
    ) -> Result<(), InteropError> {
        let block = subject.env.number;
        let index = subject.index.into();
        let key = TxKey { block, index, block_number: block, transaction_index: index };
        let mut work = Work::default();
        subject.observe(executor, &mut work).map_err(|source| subject.failure(source))?;
        let calls = match trace(subject, &mut subject.state(), executor, &self.call_tracer) {
            Ok(calls) => Some(calls),
            Err(TraceError::State(source)) => return Err(subject.failure(source).into()),
            Err(_) => {
                self.without_calls.push(subject.position());
                None
            }
        };

        let Substate { hash, input, output, .. } = subject.substate;
        let written = self.transactions.push(&key, transaction(subject));
        written
            .and_then(|()| self.state.add(&key, input, &output.writes))
            .and_then(|()| self.add_logs(&key, subject.substate, first_log))
            .and_then(|()| match calls.as_ref().map(|held| &held.trace) {
                Some(Trace::Calls(outermost)) => self.add_calls(&key, *hash, outermost),
                _ => Ok(()),
            })
            .and_then(|()| self.add_work(&key, &work))
            .map_err(at(self.folder))
    }

    fn add_logs(&mut self, key: &TxKey, substate: &Substate, first_log: u64) -> io::Result<()> {
        for (log_index, log) in (first_log..).zip(&substate.output.logs) {
            let topic = |position| log.topics().get(position).copied();
            let data = &log.data.data;
            let row = schema::Log {
                transaction_hash: substate.hash,
                log_index,
                address: log.address,
                topic0: topic(0),
                topic1: topic(1),
                topic2: topic(2),
                topic3: topic(3),
                data,
                n_data_bytes: data.len() as u64,
                value: B256::try_from(&data[..]).ok().map(|word| Amount(word.into())),
            };
            self.logs.push(key, row)?;
        }
        Ok(())
    }

    fn add_calls(
        &mut self,
        key: &TxKey,
        transaction_hash: B256,
        outermost: &CallFrame,
    ) -> io::Result<()> {
        /// A call that has not been written, and what it has from its caller.
        struct Waiting<'a> {
            frame: &'a CallFrame,
            position: usize,
            depth: u64,
            callers_address_bytes: usize,
            is_caller_undone: bool,
        }
        let mut waiting = vec![Waiting {
            frame: outermost,
            position: 0,
            depth: 0,
            callers_address_bytes: 0,
            is_caller_undone: false,
        }];
        let mut trace_address = String::new();
        let mut call_index = 0;
        while let Some(Waiting {
            frame,
            position,
            depth,
            callers_address_bytes,
            is_caller_undone,
        }) = waiting.pop()
        {
            trace_address.truncate(callers_address_bytes);
            if depth > 0 {
                let separator = if depth > 1 { "_" } else { "" };
                write!(trace_address, "{separator}{position}").expect("memory takes any write");
            }
            let is_undone = is_caller_undone || frame.error.is_some();
            let is_creation = frame.kind.starts_with("CREATE");
            let row = schema::Call {
                transaction_hash,
                call_index,
                trace_address: &trace_address,
                depth,
                typ: frame.kind,
                from_address: frame.from,
                to_address: frame.to,
                // geth repeats the caller's value there, though no ether moves.
                value: if frame.kind == "DELEGATECALL" { None } else { frame.value.map(Amount) },
                gas: frame.gas.to(),
                gas_used: frame.gas_used.to(),
                selector: if is_creation {
                    None
                } else {
                    frame.input.first_chunk().map(Selector::from)
                },
                input: &frame.input,
                output: frame.output.as_ref(),
                error: frame.error.as_deref(),
                is_undone,
            };
            self.calls.push(key, row)?;
            call_index += 1;
            waiting.extend(frame.calls.iter().enumerate().rev().map(|(position, frame)| Waiting {
                frame,
                position,
                depth: depth + 1,
                callers_address_bytes: trace_address.len(),
                is_caller_undone: is_undone,
            }));
        }
        Ok(())
    }

    fn add_work(&mut self, key: &TxKey, work: &Work) -> io::Result<()> {
        for (opcode, cost) in self.opcode_names.iter().zip(&work.opcodes) {
            if cost.count > 0 {
                self.opcodes
                    .push(key, schema::Opcode { opcode, count: cost.count, gas: cost.gas })?;
            }
        }
        for program in &work.programs {
            for chunk in program.chunks.iter().positions(|has_run| *has_run) {
                let row = schema::CodeChunk {
                    address: program.address,
                    code_hash: program.code_hash,
                    chunk: chunk as u64,
                };
                self.code_chunks.push(key, row)?;
            }
        }
        Ok(())
    }
}

fn transaction(Subject { env, substate, .. }: Subject<'_>) -> schema::Transaction<'_> {
    let Substate { hash, message, output, .. } = substate;
    let gas_price = message.gas_price(env.base_fee.unwrap_or(0));
    let blob_fee =
        U256::from(message.blob_gas()) * U256::from(env.blob_base_fee.unwrap_or_default());
    schema::Transaction {
        transaction_hash: *hash,
        timestamp: env.timestamp,
        fork: Shown(env.fork),
        kind: Shown(substate.kind()),
        transaction_type: message.tx_type.into(),
        from_address: message.from,
        to_address: message.to,
        nonce: message.nonce,
        value: Amount(message.value),
        input: &message.data,
        n_input_bytes: message.data.len() as u64,
        gas_limit: message.gas_limit,
        gas_used: output.gas_used,
        gas_price,
        max_fee_per_gas: message.max_priority_fee_per_gas.map(|_| message.max_fee_per_gas),
        max_priority_fee_per_gas: message.max_priority_fee_per_gas,
        fee: Amount(U256::from(output.gas_used) * U256::from(gas_price) + blob_fee),
        status: Shown(output.status),
        success: output.status == Status::Success,
        output: &output.return_data,
        chain_id: env.chain_id,
    }
}

impl<Key: Row> StateTables<Key> {
    fn add(&mut self, key: &Key, input: &Input, writes: &[AccountWrite]) -> io::Result<()> {
        for read in &input.accounts {
            let written = writes.binary_search_by_key(&read.address, |write| write.address);
            let write = written.ok().map(|position| &writes[position]);
            self.add_account(key, read, write)?;
        }
        Ok(())
    }

    fn add_account(
        &mut self,
        key: &Key,
        read: &AccountRead,
        write: Option<&AccountWrite>,
    ) -> io::Result<()> {
        let address = read.address;
        let before = read.account;
        let after = write.map_or(before, |write| write.account);
        let changed_slots = write.map_or(&[][..], |write| &write.storage);
        let row = schema::Account {
            address,
            is_written: write.is_some(),
            is_account_changed: before != after,
            is_storage_changed: !changed_slots.is_empty(),
            nonce_before: before.map(|account| account.nonce),
            nonce_after: after.map(|account| account.nonce),
            balance_before: before.map(|account| Amount(account.balance)),
            balance_after: after.map(|account| Amount(account.balance)),
            code_hash_before: before.map(|account| account.code_hash),
            code_hash_after: after.map(|account| account.code_hash),
        };
        self.accounts.push(key, row)?;

        let keys = read
            .storage
            .iter()
            .map(|slot| slot.key)
            .merge(changed_slots.iter().map(|slot| slot.key));
        for slot in keys.dedup() {
            // A slot that is written and not read is one of a new contract.
            let from_value = read.slot(slot).unwrap_or_default();
            let to_value = match after {
                Some(_) => write.and_then(|write| write.slot(slot)).unwrap_or(from_value),
                None => U256::ZERO,
            };
            let row = schema::Slot {
                address,
                slot: slot.into(),
                from_value: from_value.into(),
                to_value: to_value.into(),
                is_written: from_value != to_value,
            };
            self.slots.push(key, row)?;
        }
        Ok(())
    }
}

//! geth's `erc7562Tracer`: the tree of calls, with what a bundler must know of each to validate a
//! user operation.

use super::{
    CallFrame, Room, Run, TraceError, calls,
    fault::{OUT_OF_GAS, is_call},
    opcodes::padded_memory,
    options::Settings,
};
use alloy_primitives::{Address, B256, Bytes, U8, U256};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{
    Call, Exit, Instruction, Observer, State, StateError, revm::bytecode::opcode as op,
};
use substate_replayer::Subject;

/// About what one call's empty lists take in JSON, and what an entry in one of them does.
const FRAME_BYTES: usize = 200;
const ENTRY_BYTES: usize = 140;

#[derive(Clone, Debug)]
pub(super) struct Config {
    /// `None` for geth's own list.
    ignored_opcodes: Option<Vec<u8>>,
    with_log: bool,
}

impl Config {
    pub(super) fn read(settings: Settings<'_>) -> Result<Self, TraceError> {
        // geth only ever looks at the top one of these items.
        settings.get::<u32>("stackTopItemsSize")?;
        let ignored = settings.get::<Vec<U8>>("ignoredOpcodes")?;
        let ignored_opcodes = ignored.map(|opcodes| opcodes.iter().map(U8::to).collect());
        Ok(Self { ignored_opcodes, with_log: settings.flag("withLog")? })
    }

    fn ignores(&self, opcode: u8) -> bool {
        match &self.ignored_opcodes {
            Some(ignored) => ignored.contains(&opcode),
            None => matches!(
                opcode,
                op::PUSH0..=op::SWAP16
                    | op::ADD..=op::DIV
                    | op::LT..=op::OR
                    | op::NOT
                    | op::SHL
                    | op::SHR
                    | op::POP
            ),
        }
    }
}

/// What the instructions of one call have used.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Accesses {
    accessed_slots: Slots,
    ext_code_access_info: Vec<Address>,
    used_opcodes: BTreeMap<U8, u64>,
    contract_size: BTreeMap<Address, ContractSize>,
    out_of_gas: bool,
    /// All that the transaction has hashed. Only the outermost call has it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    keccak: BTreeSet<Bytes>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Slots {
    /// The value at the first read, unless the call has written the slot before.
    reads: BTreeMap<B256, [B256; 1]>,
    writes: BTreeMap<B256, u64>,
    transient_reads: BTreeMap<B256, u64>,
    transient_writes: BTreeMap<B256, u64>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ContractSize {
    contract_size: usize,
    /// The first instruction to name the account.
    opcode: u8,
}

/// A call that has not ended.
#[derive(Clone, Copy)]
struct Open {
    /// The call's place among all calls.
    number: usize,
    address: Address,
    has_code: bool,
}

#[derive(Clone, Copy)]
struct Step {
    opcode: u8,
    operand: U256,
}

struct AccessTracer<'a> {
    config: &'a Config,
    subject: Subject<'a>,
    before: &'a mut dyn State,
    room: &'a mut Room,
    /// The accesses of each call, in the order in which the calls began.
    accesses: Vec<Accesses>,
    open: Vec<Open>,
    /// The latest instruction, even if it was another call's.
    previous: Option<Step>,
    preimages: BTreeSet<Bytes>,
    failure: Option<TraceError>,
}

pub(super) fn trace(run: &mut Run<'_>, config: &Config) -> Result<CallFrame, TraceError> {
    let call_config = calls::Config { only_top_call: false, with_log: config.with_log };
    let mut outermost = calls::trace(run, call_config)?;
    let subject = run.subject;
    let mut tracer = AccessTracer {
        config,
        subject,
        before: run.before,
        room: &mut run.room,
        accesses: Vec::new(),
        open: Vec::new(),
        previous: None,
        preimages: BTreeSet::new(),
        failure: None,
    };
    subject.observe(run.executor, &mut tracer)?;
    if let Some(failure) = tracer.failure {
        return Err(failure);
    }

    attach(&mut outermost, tracer.accesses);
    if let Some(accesses) = &mut outermost.accesses {
        // geth says this only of inner calls.
        accesses.out_of_gas = false;
        accesses.keccak = tracer.preimages;
    }
    Ok(outermost)
}

/// Gives each frame its accesses, in place of the state gas that this tracer does not show.
fn attach(outermost: &mut CallFrame, accesses: Vec<Accesses>) {
    let mut in_order = accesses.into_iter();
    let mut waiting = vec![outermost];
    while let Some(frame) = waiting.pop() {
        let mut own = match frame.kind {
            "SELFDESTRUCT" => Accesses::default(),
            _ => in_order.next().unwrap_or_default(),
        };
        own.out_of_gas = frame.has_unpaid_code
            || frame
                .error
                .as_deref()
                .is_some_and(|error| error.starts_with(OUT_OF_GAS) || error.ends_with(OUT_OF_GAS));
        frame.accesses = Some(own.into());
        frame.regular_gas_used = None;
        frame.state_gas_used = None;
        frame.gas_refund = None;
        frame.state_gas_reservoir = None;
        waiting.extend(frame.calls.iter_mut().rev());
    }
}

const fn reads_code(opcode: u8) -> bool {
    matches!(opcode, op::EXTCODESIZE | op::EXTCODECOPY | op::EXTCODEHASH)
}

impl AccessTracer<'_> {
    /// geth notes an instruction before it runs, whether or not it then fails.
    fn note(&mut self, open: Open, instruction: &Instruction<'_, '_>) -> Result<(), TraceError> {
        let opcode = instruction.opcode();
        let operand = instruction.peek(0);
        let operand_count = match opcode {
            op::SLOAD | op::SSTORE | op::TLOAD | op::TSTORE => 1,
            _ if reads_code(opcode) => 1,
            _ if is_call(opcode) || opcode == op::KECCAK256 => 2,
            _ => 0,
        };
        if instruction.stack().len() < operand_count {
            let problem = "geth's erc7562Tracer fails on an instruction that lacks its operands";
            return Err(TraceError::Options(problem.into()));
        }
        self.count(open, Step { opcode, operand });

        if opcode == op::KECCAK256 {
            self.note_preimage(instruction);
        } else if reads_code(opcode) || is_call(opcode) {
            let account = Address::from_word(instruction.peek(operand_count - 1).into());
            self.note_size(open, account, instruction)?;
        } else if operand_count > 0 {
            self.note_slot(open, instruction)?;
        }
        Ok(())
    }

    /// `GAS` before a call is allowed (OP-012), and so is `EXTCODESIZE` before `ISZERO` (OP-051).
    fn count(&mut self, open: Open, step: Step) {
        let accesses = &mut self.accesses[open.number];
        let mut used =
            |opcode: u8| *accesses.used_opcodes.entry(U8::from(opcode)).or_default() += 1;
        if step.opcode != op::GAS && !self.config.ignores(step.opcode) {
            used(step.opcode);
        }
        let previous = self.previous.replace(step);
        let Some(previous) = previous else { return };
        match (previous.opcode, step.opcode) {
            (_, op::RETURN | op::REVERT) | (op::EXTCODESIZE, op::ISZERO) => {}
            (op::GAS, next) if !is_call(next) => used(op::GAS),
            (opcode, _) if reads_code(opcode) && self.room.take(ENTRY_BYTES) => {
                accesses.ext_code_access_info.push(Address::from_word(previous.operand.into()));
            }
            _ => {}
        }
    }

    fn note_preimage(&mut self, instruction: &Instruction<'_, '_>) {
        if let Some(preimage) = padded_memory(instruction, instruction.peek(0), instruction.peek(1))
            && !self.preimages.contains(&preimage)
            && self.room.take(ENTRY_BYTES + 2 * preimage.len())
        {
            self.preimages.insert(preimage);
        }
    }

    fn note_size(
        &mut self,
        open: Open,
        address: Address,
        instruction: &Instruction<'_, '_>,
    ) -> Result<(), TraceError> {
        if self.accesses[open.number].contract_size.contains_key(&address) {
            return Ok(());
        }
        let contract_size =
            self.code_bytes(address, instruction).map_err(TraceError::beyond_the_record)?;
        let size = ContractSize { contract_size, opcode: instruction.opcode() };
        self.room.take(ENTRY_BYTES);
        self.accesses[open.number].contract_size.insert(address, size);
        Ok(())
    }

    fn code_bytes(
        &mut self,
        address: Address,
        instruction: &Instruction<'_, '_>,
    ) -> Result<usize, StateError> {
        if let Some(code) = instruction.loaded(address).and_then(|loaded| loaded.info.code.as_ref())
        {
            return Ok(code.original_byte_slice().len());
        }
        let account = match self.subject.substate.input.get(address) {
            Some(read) => read.account,
            None => self.before.account(address)?,
        };
        match account.and_then(|account| account.code()) {
            Some(hash) => Ok(self.before.code(hash)?.bytes().len()),
            None => Ok(0),
        }
    }

    fn note_slot(
        &mut self,
        open: Open,
        instruction: &Instruction<'_, '_>,
    ) -> Result<(), TraceError> {
        let key = B256::from(instruction.peek(0));
        let slots = &mut self.accesses[open.number].accessed_slots;
        let counts = match instruction.opcode() {
            op::SSTORE => &mut slots.writes,
            op::TLOAD => &mut slots.transient_reads,
            op::TSTORE => &mut slots.transient_writes,
            _ if slots.reads.contains_key(&key) || slots.writes.contains_key(&key) => return Ok(()),
            _ => {
                let value = present_value(open.address, instruction, self.before)
                    .map_err(TraceError::beyond_the_record)?;
                self.room.take(ENTRY_BYTES);
                slots.reads.insert(key, [value.into()]);
                return Ok(());
            }
        };
        let count = counts.entry(key).or_default();
        if *count == 0 {
            self.room.take(ENTRY_BYTES);
        }
        *count += 1;
        Ok(())
    }
}

/// What an `SLOAD` would find, if it had the gas.
fn present_value(
    address: Address,
    instruction: &Instruction<'_, '_>,
    before: &mut dyn State,
) -> Result<U256, StateError> {
    let key = instruction.peek(0);
    match instruction.loaded(address) {
        Some(account) if let Some(slot) = account.storage.get(&key) => Ok(slot.present_value),
        Some(account) if account.is_created() => Ok(U256::ZERO),
        _ => before.slot(address, key),
    }
}

impl Observer for AccessTracer<'_> {
    fn enter(&mut self, call: &Call) {
        let has_code = call.code_bytes > 0;
        self.open.push(Open { number: self.accesses.len(), address: call.address, has_code });
        if self.room.take(FRAME_BYTES) {
            self.accesses.push(Accesses::default());
        }
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if let Some(&open) = self.open.last()
            && open.has_code
            && self.failure.is_none()
            && !self.room.is_exceeded
        {
            self.failure = self.note(open, instruction).err();
        }
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.open.pop();
    }
}

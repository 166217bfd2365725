//! geth's default tracer: a struct log for every instruction.

use super::{
    Room, Run, TraceError,
    ending::unpaid_code,
    fault::{Attempt, is_call},
    opcodes::step_name,
    options::Settings,
};
use alloy_primitives::{Address, B256, Bytes, U256, map::AddressMap};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::{borrow::Cow, collections::BTreeMap};
use substate_evm::{Call, Exit, Instruction, Observer, Start, revm::bytecode::opcode as op};
use substate_model::{Fork, Status};

#[derive(Clone, Copy, Debug)]
pub(super) struct Config {
    enable_memory: bool,
    enable_return_data: bool,
    disable_stack: bool,
    disable_storage: bool,
    /// No step is added once the steps' JSON is longer than this. Zero sets no limit.
    limit_bytes: i64,
}

impl Config {
    pub(super) fn read(settings: Settings<'_>) -> Result<Self, TraceError> {
        Ok(Self {
            enable_memory: settings.flag("enableMemory")?,
            enable_return_data: settings.flag("enableReturnData")?,
            disable_stack: settings.flag("disableStack")?,
            disable_storage: settings.flag("disableStorage")?,
            limit_bytes: settings.get("limit")?.unwrap_or(0),
        })
    }
}

/// What the default tracer answers.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StructLogs {
    gas: u64,
    failed: bool,
    return_value: Bytes,
    /// Each step is kept as its JSON, so that its size is known.
    struct_logs: Vec<Box<RawValue>>,
    regular_gas_used: Option<u64>,
    state_gas_used: Option<u64>,
    gas_refund: Option<u64>,
}

/// One instruction, with the machine as it was before it.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StructLog<'a> {
    pc: usize,
    op: Cow<'static, str>,
    gas: u64,
    gas_cost: u64,
    #[serde(skip_serializing_if = "is_zero")]
    state_gas_cost: i64,
    #[serde(skip_serializing_if = "is_zero")]
    state_gas_reservoir: u64,
    depth: usize,
    error: Option<String>,
    stack: Option<Vec<U256>>,
    return_data: Option<Bytes>,
    memory: Option<Vec<B256>>,
    storage: Option<&'a BTreeMap<B256, B256>>,
    #[serde(skip_serializing_if = "is_zero")]
    refund: i64,
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

struct Frame {
    address: Address,
    has_code: bool,
    is_creation: bool,
    /// The refund counter when it began. revm keeps each frame's own share apart.
    earlier_refund: i64,
}

struct StepTracer<'a> {
    config: Config,
    fork: Fork,
    room: &'a mut Room,
    steps: Vec<Box<RawValue>>,
    /// The length of those steps in Go's JSON.
    logged_bytes: usize,
    frames: Vec<Frame>,
    /// The refund counter at the last step.
    refund: i64,
    /// The slots that each account has loaded or stored so far.
    storage: AddressMap<BTreeMap<B256, B256>>,
    output: Bytes,
    /// Whether the transaction is a Frontier creation that cannot pay for its code.
    has_unpaid_code: bool,
}

pub(super) fn trace(run: &mut Run<'_>, config: Config) -> Result<StructLogs, TraceError> {
    let subject = run.subject;
    let mut tracer = StepTracer {
        config,
        fork: subject.env.fork,
        room: &mut run.room,
        steps: Vec::new(),
        logged_bytes: 0,
        frames: Vec::new(),
        refund: 0,
        storage: AddressMap::default(),
        output: Bytes::new(),
        has_unpaid_code: false,
    };
    let effects = subject.observe(run.executor, &mut tracer)?;
    let status = effects.output.status;
    let two_budgets = subject.execution().has_state_gas().then_some(effects.gas);
    Ok(StructLogs {
        gas: effects.output.gas_used,
        failed: status != Status::Success || tracer.has_unpaid_code,
        return_value: if status == Status::Halt { Bytes::new() } else { tracer.output },
        struct_logs: tracer.steps,
        regular_gas_used: two_budgets.map(|gas| gas.block_regular_gas_used()),
        state_gas_used: two_budgets.map(|gas| gas.block_state_gas_used()),
        gas_refund: two_budgets.map(|gas| gas.inner_refunded()),
    })
}

impl StepTracer<'_> {
    fn is_full(&self) -> bool {
        let limit = self.config.limit_bytes;
        self.room.is_exceeded || limit != 0 && self.logged_bytes as i64 > limit
    }

    /// The step as far as it is known before the instruction runs.
    fn snapshot(&self, instruction: &Instruction<'_, '_>) -> StructLog<'static> {
        let mut step = StructLog {
            pc: instruction.pc(),
            op: step_name(instruction.opcode(), self.fork),
            gas: instruction.gas().remaining(),
            gas_cost: 0,
            state_gas_cost: 0,
            state_gas_reservoir: instruction.gas().reservoir(),
            depth: self.frames.len(),
            error: None,
            stack: (!self.config.disable_stack).then(|| instruction.stack().to_vec()),
            return_data: None,
            memory: None,
            storage: None,
            refund: self.refund,
        };
        if self.config.enable_return_data && !instruction.return_data().is_empty() {
            step.return_data = Some(instruction.return_data().clone());
        }
        if self.config.enable_memory && instruction.memory_bytes() > 0 {
            let memory = instruction.memory(U256::ZERO, U256::from(instruction.memory_bytes()));
            step.memory = Some(memory.as_chunks().0.iter().copied().map(B256::new).collect());
        }
        step
    }

    /// Executes the instruction, and adds its step.
    fn log(&mut self, instruction: &mut Instruction<'_, '_>) {
        let frame = self.frames.last().filter(|frame| frame.has_code && !self.is_full());
        let Some(&Frame { address, earlier_refund, .. }) = frame else {
            instruction.execute();
            return;
        };
        self.refund = earlier_refund + instruction.gas().refunded();
        let mut step = self.snapshot(instruction);
        let attempt = Attempt::of(instruction);
        let opcode = instruction.opcode();
        let key = instruction.peek(0);
        let stored = instruction.peek(1);
        let state_gas_before = instruction.gas().state_gas_spent();

        if let Some(own_gas) = instruction.execute() {
            // geth counts the gas that a call hands on, and not that of a creation.
            let handed_on = if is_call(opcode) { instruction.gas_handed_on() } else { None };
            step.gas_cost = own_gas + handed_on.unwrap_or(0);
            step.state_gas_cost = instruction.gas().state_gas_spent() - state_gas_before;
            if matches!(opcode, op::SLOAD | op::SSTORE) && !self.config.disable_storage {
                let value = if opcode == op::SLOAD { instruction.peek(0) } else { stored };
                let storage = self.storage.entry(address).or_default();
                storage.insert(key.into(), value.into());
                step.storage = Some(storage);
            }
        } else {
            step.error = instruction.stop().map(|result| attempt.message(result, self.fork));
        }
        let json = to_raw_value(&step).expect("a step has only text keys");
        // Go writes `<` and `>` as escapes of six bytes.
        let escapes = step.error.as_ref().map_or(0, |error| error.matches(['<', '>']).count());
        self.logged_bytes += json.get().len() + 5 * escapes;
        if self.room.take(json.get().len()) {
            self.steps.push(json);
        }
    }
}

impl Observer for StepTracer<'_> {
    fn start(&mut self, start: &Start) {
        self.refund = start.refund.cast_signed();
    }

    fn enter(&mut self, call: &Call) {
        self.frames.push(Frame {
            address: call.address,
            has_code: call.code_bytes > 0,
            is_creation: call.is_creation,
            earlier_refund: self.refund,
        });
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let returns_code = instruction.opcode() == op::RETURN
            && matches!(self.frames[..], [Frame { is_creation: true, .. }]);
        let length = instruction.peek(1);
        self.log(instruction);
        self.has_unpaid_code =
            returns_code && unpaid_code(self.fork, length, instruction.gas().remaining());
    }

    fn exit(&mut self, exit: &Exit) {
        self.frames.pop();
        if self.frames.is_empty() {
            self.output = exit.output.clone();
        }
    }
}

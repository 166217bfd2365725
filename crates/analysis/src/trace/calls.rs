//! geth's `callTracer`: the tree of calls.

use super::{
    Room, Run, TraceError,
    ending::{LastStep, error_of, revert_reason, unpaid_code},
    erc7562::Accesses,
    fault::{Attempt, OUT_OF_GAS},
    options::Settings,
};
use alloy_primitives::{Address, B256, Bytes, Log, U64, U256};
use serde::{Serialize, Serializer};
use substate_evm::{
    Call, Effects, Executor, Exit, Instruction, Observer, Start, StateError,
    revm::{
        bytecode::opcode::{self as op, OpCode},
        interpreter::InstructionResult,
    },
};
use substate_replayer::Subject;

/// About what a call takes in JSON besides its data.
const FRAME_BYTES: usize = 300;

/// A call, with the calls that it made.
#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names are geth's")]
pub struct CallFrame {
    pub from: Address,
    pub gas: U64,
    pub gas_used: U64,
    pub to: Option<Address>,
    pub input: Bytes,
    pub output: Option<Bytes>,
    pub error: Option<String>,
    pub revert_reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Self>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<CallLog>,
    pub value: Option<U256>,
    pub regular_gas_used: Option<U64>,
    #[serde(serialize_with = "signed_quantity")]
    pub state_gas_used: Option<i64>,
    pub gas_refund: Option<U64>,
    pub state_gas_reservoir: Option<U64>,
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// What `erc7562Tracer` adds.
    #[serde(flatten)]
    pub(super) accesses: Option<Box<Accesses>>,
    /// Whether it is a Frontier creation that could not pay for its code, and so kept none.
    #[serde(skip)]
    pub(super) has_unpaid_code: bool,
    /// For each log that it made: its place in the transaction, and the calls made before it.
    #[serde(skip)]
    log_places: Vec<(usize, usize)>,
}

/// A log that has lasted.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names are geth's")]
pub struct CallLog {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
    /// Position of the log among all logs of the block.
    pub index: U64,
    /// How many calls its frame had made before it.
    pub position: U64,
}

fn signed_quantity<S: Serializer>(number: &Option<i64>, out: S) -> Result<S::Ok, S::Error> {
    let number = number.unwrap_or_default();
    let sign = if number < 0 { "-" } else { "" };
    out.collect_str(&format_args!("{sign}{:#x}", number.unsigned_abs()))
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Config {
    pub(super) only_top_call: bool,
    pub(super) with_log: bool,
}

impl Config {
    pub(super) fn read(settings: Settings<'_>) -> Result<Self, TraceError> {
        let only_top_call = settings.flag("onlyTopCall")?;
        Ok(Self { only_top_call, with_log: settings.flag("withLog")? })
    }
}

/// A call that has not ended.
struct Open {
    frame: CallFrame,
    call: Call,
    /// The first log of the transaction that neither it nor a callee has been found to own.
    next_log: usize,
}

struct CallTracer<'a> {
    subject: Subject<'a>,
    has_state_gas: bool,
    config: Config,
    room: Room,
    /// Whether to look at each instruction before it runs, which the wording of a fault takes.
    explains_faults: bool,
    has_faults: bool,
    /// Whether an instruction has run since the latest call began.
    has_stepped: bool,
    start: Start,
    open: Vec<Open>,
    last_step: LastStep,
    outermost: Option<CallFrame>,
}

pub(super) fn trace(run: &mut Run<'_>, config: Config) -> Result<CallFrame, TraceError> {
    let mut tracer = CallTracer::new(run.subject, config, run.room);
    let mut effects = tracer.run(run.executor)?;
    if tracer.has_faults {
        tracer =
            CallTracer { explains_faults: true, ..CallTracer::new(run.subject, config, run.room) };
        effects = tracer.run(run.executor)?;
    }
    run.room = tracer.room;
    Ok(tracer.finish(&effects))
}

impl<'a> CallTracer<'a> {
    fn new(subject: Subject<'a>, config: Config, room: Room) -> Self {
        Self {
            subject,
            has_state_gas: subject.execution().has_state_gas(),
            config,
            room,
            explains_faults: false,
            has_faults: false,
            has_stepped: false,
            start: Start::default(),
            open: Vec::new(),
            last_step: LastStep::None,
            outermost: None,
        }
    }

    fn run(&mut self, executor: &mut Executor) -> Result<Effects, StateError> {
        let subject = self.subject;
        subject.observe(executor, self)
    }

    fn finish(mut self, effects: &Effects) -> CallFrame {
        let mut outermost = self.outermost.take().unwrap_or_else(|| self.never_entered());
        outermost.gas = U64::from(self.subject.substate.message.gas_limit);
        outermost.gas_used = U64::from(effects.output.gas_used);
        if self.has_state_gas {
            outermost.regular_gas_used = Some(U64::from(effects.gas.block_regular_gas_used()));
            outermost.state_gas_used = Some(effects.gas.block_state_gas_used().cast_signed());
            outermost.gas_refund = Some(U64::from(effects.gas.inner_refunded()));
        }
        if self.config.with_log {
            let earlier = &self.subject.block.transactions[..self.subject.index as usize];
            let earlier_logs = earlier.iter().map(|tx| tx.output.logs.len()).sum();
            add_logs(&mut outermost, &effects.output.logs, earlier_logs);
        }
        outermost
    }

    /// The one frame of a transaction whose gas ran out before its first call.
    fn never_entered(&self) -> CallFrame {
        let message = &self.subject.substate.message;
        CallFrame {
            kind: name(if message.to.is_some() { op::CALL } else { op::CREATE }),
            from: message.from,
            to: message.to,
            input: message.data.clone(),
            value: Some(message.value),
            error: Some(OUT_OF_GAS.into()),
            state_gas_reservoir: Some(U64::from(self.start.reservoir)),
            ..CallFrame::default()
        }
    }

    /// Whether the innermost open call will be in the answer.
    const fn is_shown(&self) -> bool {
        self.open.len() <= 1 || !self.config.only_top_call
    }

    fn set_input(&mut self, input: &[u8]) {
        if self.is_shown()
            && self.room.take(FRAME_BYTES + 2 * input.len())
            && let Some(open) = self.open.last_mut()
        {
            open.frame.input = Bytes::copy_from_slice(input);
        }
    }

    /// Adds an ended call to the innermost open one.
    fn add_callee(&mut self, callee: CallFrame) {
        match self.open.last_mut() {
            None => self.outermost = Some(callee),
            Some(_) if self.config.only_top_call || self.room.is_exceeded => {}
            Some(caller) => caller.frame.calls.push(callee),
        }
    }

    /// geth shows the payment to the heir as a call.
    #[cold]
    fn self_destruct(&mut self, instruction: &mut Instruction<'_, '_>) -> Option<u64> {
        let heir = Address::from_word(instruction.peek(0).into());
        let balance = instruction.balance();
        let gas = instruction.execute()?;
        let zero = self.has_state_gas.then_some(U64::ZERO);
        let open = self.open.last_mut()?;
        open.claim_logs(instruction.log_count());
        let payment = CallFrame {
            kind: name(op::SELFDESTRUCT),
            from: open.call.address,
            to: Some(heir),
            value: Some(balance),
            regular_gas_used: zero,
            state_gas_used: zero.map(|_| 0),
            state_gas_reservoir: zero,
            ..CallFrame::default()
        };
        self.add_callee(payment);
        Some(gas)
    }

    #[inline]
    fn execute(&mut self, instruction: &mut Instruction<'_, '_>) -> Option<u64> {
        match instruction.opcode() {
            op::SELFDESTRUCT => self.self_destruct(instruction),
            _ => instruction.execute(),
        }
    }

    #[inline]
    fn step(&mut self, instruction: &mut Instruction<'_, '_>) {
        if self.explains_faults {
            self.execute_and_explain(instruction);
        } else {
            self.has_faults |= self.execute(instruction).is_none();
        }
    }

    #[inline(never)]
    fn execute_return(&mut self, instruction: &mut Instruction<'_, '_>) {
        let offset = instruction.peek(0);
        let length = instruction.peek(1);
        self.step(instruction);
        if instruction.stop() != Some(InstructionResult::Return) {
            return;
        }
        let gas_left = instruction.gas().remaining();
        self.last_step = LastStep::Return { gas_left };

        // geth shows that code as the output, and revm drops it.
        let is_shown = self.is_shown();
        if let Some(open) = self.open.last_mut()
            && open.call.is_creation
            && unpaid_code(self.subject.env.fork, length, gas_left)
        {
            let code = instruction.memory(offset, length);
            open.frame.has_unpaid_code = true;
            if is_shown && self.room.take(2 * code.len()) {
                open.frame.output = Some(Bytes::copy_from_slice(&code));
            }
        }
    }

    #[inline(never)]
    fn execute_and_explain(&mut self, instruction: &mut Instruction<'_, '_>) {
        let attempt = Attempt::of(instruction);
        if self.execute(instruction).is_none()
            && let Some(result) = instruction.stop()
        {
            self.last_step = LastStep::Fault(attempt.message(result, self.subject.env.fork));
        }
    }
}

impl Open {
    /// Takes the logs made since its last call for its own.
    fn claim_logs(&mut self, log_count: usize) {
        let calls_before = self.frame.calls.len();
        self.frame.log_places.extend((self.next_log..log_count).map(|log| (log, calls_before)));
        self.next_log = log_count;
    }
}

impl Observer for CallTracer<'_> {
    fn skips_pure_instructions(&self) -> bool {
        !self.explains_faults
    }

    fn start(&mut self, start: &Start) {
        self.start = *start;
    }

    fn enter(&mut self, call: &Call) {
        if let Some(caller) = self.open.last_mut() {
            caller.claim_logs(call.log_count);
        }
        let (from, value) = match (call.opcode, self.open.last()) {
            (op::DELEGATECALL, Some(caller)) => {
                (call.address, Some(caller.frame.value.unwrap_or_default()))
            }
            (op::STATICCALL, _) => (call.caller, None),
            _ => (call.caller, Some(call.value)),
        };
        let frame = CallFrame {
            kind: name(call.opcode),
            from,
            to: Some(call.code_address),
            gas: U64::from(call.gas_limit),
            value,
            state_gas_reservoir: self.has_state_gas.then(|| U64::from(call.reservoir)),
            ..CallFrame::default()
        };
        self.open.push(Open { frame, call: call.clone(), next_log: call.log_count });
        self.last_step = LastStep::None;
        self.has_stepped = false;
    }

    fn call_data(&mut self, data: &[u8]) {
        self.set_input(data);
    }

    fn init_code(&mut self, code: &Bytes) {
        self.set_input(code);
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        self.has_stepped = true;
        if instruction.opcode() == op::RETURN {
            self.execute_return(instruction);
        } else {
            self.step(instruction);
        }
    }

    fn exit(&mut self, exit: &Exit) {
        let keeps_output =
            self.is_shown() && exit.result.is_ok_or_revert() && !exit.output.is_empty();
        let Some(mut open) = self.open.pop() else { return };
        open.claim_logs(exit.log_count);
        let Open { mut frame, call, .. } = open;
        frame.gas_used = U64::from(call.gas_limit.saturating_sub(exit.gas_left));
        if self.has_state_gas {
            frame.regular_gas_used = Some(U64::from(exit.gas_used));
            frame.state_gas_used = Some(exit.state_gas);
        }
        if keeps_output && self.room.take(2 * exit.output.len()) {
            frame.output = Some(exit.output.clone());
            frame.revert_reason = revert_reason(exit);
        }
        let last_step = std::mem::take(&mut self.last_step);
        frame.error = error_of(&call, &frame.input, exit, last_step, self.subject.env.fork);
        // revm lets a creation by an account at the highest nonce succeed, and does nothing for it.
        if call.is_creation && frame.error.is_none() && !self.has_stepped {
            frame.error = Some("nonce uint64 overflow".into());
        }
        if frame.error.is_some() && call.is_creation {
            frame.to = None;
        }
        self.add_callee(frame);
        if let Some(caller) = self.open.last_mut() {
            caller.next_log = exit.log_count;
        }
    }
}

/// Gives each frame the logs that it made, unless it or one of its callers failed.
fn add_logs(outermost: &mut CallFrame, logs: &[Log], earlier_logs: usize) {
    let mut frames = vec![outermost];
    while let Some(frame) = frames.pop() {
        if frame.error.is_some() {
            continue;
        }
        for &(place, calls_before) in &frame.log_places {
            let log = &logs[place];
            frame.logs.push(CallLog {
                address: log.address,
                topics: log.topics().to_vec(),
                data: log.data.data.clone(),
                index: U64::from(earlier_logs + place),
                position: U64::from(calls_before),
            });
        }
        frames.extend(&mut frame.calls);
    }
}

fn name(opcode: u8) -> &'static str {
    OpCode::name_by_op(opcode)
}

//! Call trees: what geth words or numbers in another way than revm-inspectors.

use alloy_primitives::{Address, U256};
use alloy_rpc_types_trace::geth::CallFrame;
use substate_evm::{
    Call, Executor, Exit, Instruction, Observer, StateError,
    revm::{
        bytecode::{OpCode, opcode},
        interpreter::InstructionResult,
        precompile::Precompiles,
    },
};
use substate_model::{Fork, Precompile};
use substate_replayer::Subject;

const SELFDESTRUCT: &str = "SELFDESTRUCT";

pub(super) fn conform(
    outermost: &mut CallFrame,
    subject: Subject<'_>,
    executor: &mut Executor,
) -> Result<(), StateError> {
    let mut lacks_detail = false;
    visit(outermost, &mut |frame| {
        lacks_detail |= is_own_heir(frame)
            || frame.error.as_ref().is_some_and(|error| error != "execution reverted");
    });
    let mut endings = Endings::default();
    if lacks_detail {
        executor.observe(subject.execution(), &mut subject.state(), &mut endings)?;
    }
    let earlier = &subject.block.transactions[..subject.index as usize];
    let earlier_logs: u64 = earlier.iter().map(|tx| tx.output.logs.len() as u64).sum();
    let mut endings = endings.frames.into_iter();
    visit(outermost, &mut |frame| {
        // geth counts the logs of the whole block.
        frame
            .logs
            .iter_mut()
            .flat_map(|log| &mut log.index)
            .for_each(|index| *index += earlier_logs);
        let Some(ending) = (frame.typ != SELFDESTRUCT).then(|| endings.next()).flatten() else {
            return;
        };
        if frame.error.is_some() {
            frame.error = ending.message(frame, subject.env.fork).or(frame.error.take());
        }
        for end in frame.calls.iter_mut().filter(|end| is_own_heir(end)) {
            (end.from, end.to, end.value) =
                (ending.address, Some(ending.address), Some(ending.balance));
        }
    });
    Ok(())
}

/// A contract that names itself as its heir leaves nothing in revm's journal to fill the frame from.
fn is_own_heir(frame: &CallFrame) -> bool {
    frame.typ == SELFDESTRUCT && frame.from.is_zero()
}

/// In the order in which the frames begin.
fn visit(outermost: &mut CallFrame, visit: &mut dyn FnMut(&mut CallFrame)) {
    let mut open = vec![outermost];
    while let Some(frame) = open.pop() {
        visit(frame);
        open.extend(frame.calls.iter_mut().rev());
    }
}

/// The last moment of a frame.
#[derive(Clone, Copy, Default)]
struct Ending {
    result: InstructionResult,
    opcode: u8,
    stack_depth: usize,
    address: Address,
    balance: U256,
}

#[derive(Default)]
struct Endings {
    frames: Vec<Ending>,
    open: Vec<usize>,
    last: Ending,
}

impl Observer for Endings {
    fn enter(&mut self, call: &Call) {
        self.open.push(self.frames.len());
        self.frames.push(Ending { address: call.address, ..Ending::default() });
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        (self.last.opcode, self.last.stack_depth) =
            (instruction.opcode(), instruction.stack().len());
        if self.last.opcode == opcode::SELFDESTRUCT {
            self.last.balance = instruction.balance();
        }
        instruction.execute();
    }

    fn exit(&mut self, exit: &Exit) {
        if let Some(frame) = self.open.pop() {
            self.frames[frame] =
                Ending { result: exit.result, address: self.frames[frame].address, ..self.last };
        }
    }
}

impl Ending {
    /// `None` where the library's words are geth's.
    fn message(self, frame: &CallFrame, fork: Fork) -> Option<String> {
        use InstructionResult::*;
        let Self { result, opcode, stack_depth, .. } = self;
        let known = OpCode::new(opcode);
        let [takes, leaves] =
            known.map_or([0; 2], |known| [known.inputs(), known.outputs()].map(usize::from));
        Some(match (result, known) {
            (OpcodeNotFound | NotActivated | InvalidFEOpcode, Some(known)) => {
                format!("invalid opcode: {}", known.as_str())
            }
            (OpcodeNotFound, None) => format!("invalid opcode: opcode {opcode:#x} not defined"),
            // revm has one result for both faults of DUP and SWAP.
            (StackUnderflow | StackOverflow, _) if stack_depth < takes => {
                format!("stack underflow ({stack_depth} <=> {takes})")
            }
            (StackOverflow, _) => {
                format!("stack limit reached {stack_depth} ({})", 1024 + takes - leaves)
            }
            (MemoryOOG | MemoryLimitOOG, _) => "out of gas".into(),
            (InvalidOperandOOG, _) => "gas uint64 overflow".into(),
            (PrecompileError, _) => precompile_message(frame, fork)?,
            _ => return None,
        })
    }
}

fn precompile_message(frame: &CallFrame, fork: Fork) -> Option<String> {
    let precompile = Precompiles::new(substate_evm::spec_id(fork).into()).get(&frame.to?)?;
    let output = precompile.execute(&frame.input, frame.gas.saturating_to(), 0).ok()?;
    let reason = output.status.halt_reason()?.to_string();
    Some(match Precompile::at(frame.to?)? {
        _ if !reason.contains("length") => reason,
        Precompile::Ecpairing => "bad elliptic curve pairing size".into(),
        _ => "invalid input length".into(),
    })
}

//! Comparing another EVM's trace with the reference engine's, by the fields of EIP-3155 that all share.

use alloy_primitives::U256;
use substate_evm::{
    Call, Executor, Exit, Instruction, Observer, StateError, revm::bytecode::OpCode,
};
use substate_replayer::{Subject, TraceComparison, TraceStep};

/// Traces are compared this far. A transaction at the gas cap can take three times as many.
pub(crate) const MAX_STEPS: usize = 2_000_000;

/// The machine just before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) pc: u64,
    pub(crate) opcode: u8,
    pub(crate) gas: u64,
    /// The outermost call has depth 1.
    pub(crate) depth: u16,
    pub(crate) stack_size: u16,
    pub(crate) top: Option<U256>,
}

impl From<Step> for TraceStep {
    fn from(Step { pc, opcode, gas, depth, stack_size, top }: Step) -> Self {
        let op =
            OpCode::new(opcode).map_or_else(|| format!("{opcode:#04x}"), |op| op.as_str().into());
        Self { pc, op, gas, depth, stack_size, top }
    }
}

/// Another EVM's steps.
pub(crate) struct Trace {
    pub(crate) steps: Vec<Step>,
    /// Whether it ran on after these.
    pub(crate) is_cut: bool,
}

/// Runs a transaction on the reference engine, beside the other's trace.
pub(crate) fn compare(
    subject: Subject<'_>,
    executor: &mut Executor,
    theirs: &Trace,
) -> Result<TraceComparison, StateError> {
    let mut walk = Walk { theirs: &theirs.steps, count: 0, depth: 0, parting: None };
    subject.observe(executor, &mut walk)?;
    let step = walk.parting.map_or(walk.count, |(step, _)| step);
    let reference = walk.parting.map(|(_, ours)| ours.into());
    let tested = theirs.steps.get(step).map(|step| (*step).into());
    Ok(match (reference, tested) {
        (_, None) if theirs.is_cut => TraceComparison::not_made(format!(
            "they agree in the first {step} steps, and the rest is too long"
        )),
        (None, None) => TraceComparison::Agree { steps: step as u64 },
        (reference, tested) => TraceComparison::Differ { step: step as u64, reference, tested },
    })
}

struct Walk<'a> {
    theirs: &'a [Step],
    count: usize,
    depth: u16,
    /// The first of our steps that is not theirs, with its position.
    parting: Option<(usize, Step)>,
}

impl Observer for Walk<'_> {
    fn enter(&mut self, _: &Call) {
        self.depth += 1;
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let ours = Step {
            pc: instruction.pc() as u64,
            opcode: instruction.opcode(),
            gas: instruction.gas().remaining(),
            depth: self.depth,
            stack_size: instruction.stack().len() as u16,
            top: instruction.stack().last().copied(),
        };
        if self.parting.is_none() && self.theirs.get(self.count) != Some(&ours) {
            self.parting = Some((self.count, ours));
        }
        self.count += 1;
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.depth -= 1;
    }
}

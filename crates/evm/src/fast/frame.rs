//! A frame's run: the loop, and revm's step for each instruction at which that stops.
#![cfg_attr(
    target_arch = "x86_64",
    expect(unsafe_code, reason = "AVX2 moves a word in one instruction")
)]

use super::{
    Hashes,
    interpreter::{Rules, run_pure},
};
use crate::machine::{EvmContext, Instructions};
use revm::interpreter::{
    InstructionResult, Interpreter, InterpreterAction, interpreter_types::LoopControl,
};

/// Runs a frame until it ends or calls, as `Interpreter::run_plain` does. Each instruction that is
/// not pure goes to `step`.
pub(crate) fn run<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    instructions: &Instructions<'a>,
    hashes: &mut Hashes,
    step: impl FnMut(&mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
) -> InterpreterAction {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("movbe")
    {
        #[target_feature(enable = "avx2,bmi2,movbe")]
        fn with_wide_moves<'a>(
            interpreter: &mut Interpreter,
            context: &mut EvmContext<'a>,
            instructions: &Instructions<'a>,
            hashes: &mut Hashes,
            step: impl FnMut(&mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
        ) -> InterpreterAction {
            run_frame(interpreter, context, instructions, hashes, step)
        }
        // SAFETY: the processor has just been found to have those features.
        return unsafe { with_wide_moves(interpreter, context, instructions, hashes, step) };
    }
    run_frame(interpreter, context, instructions, hashes, step)
}

#[inline(always)]
fn run_frame<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    instructions: &Instructions<'a>,
    hashes: &mut Hashes,
    mut step: impl FnMut(&mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
) -> InterpreterAction {
    let cfg = context.cfg;
    let rules = Rules {
        gas: instructions.gas,
        pair_gas: cfg.gas_params.keccak256_cost(64),
        spec: cfg.spec,
    };
    let stop = loop {
        if !run_pure(interpreter, &rules, hashes) {
            break InstructionResult::OutOfGas;
        }
        if let Err(stop) = step(interpreter, context) {
            break stop;
        }
    };
    if interpreter.bytecode.action().is_none() {
        interpreter.halt(stop);
    }
    interpreter.take_next_action()
}

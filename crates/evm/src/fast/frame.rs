//! A frame's run: traces, and revm's step for each instruction at which they stop.
#![cfg_attr(
    target_arch = "x86_64",
    expect(unsafe_code, reason = "AVX2 moves a word in one instruction")
)]

use super::{
    Shortcuts, Traces,
    runner::{Step, run_traces},
};
use crate::machine::EvmContext;
use revm::interpreter::{
    InstructionResult, Interpreter, InterpreterAction,
    instructions::GasTable,
    interpreter_types::{Jumps, LoopControl},
};

/// Runs a frame until it ends or calls, as `Interpreter::run_plain` does. Each instruction that a
/// trace does not cover goes to `step`.
pub(crate) fn run<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    prices: &GasTable,
    shortcuts: &mut Shortcuts,
    step: impl FnMut(u8, &mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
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
            prices: &GasTable,
            shortcuts: &mut Shortcuts,
            step: impl Step<'a>,
        ) -> InterpreterAction {
            run_frame(interpreter, context, prices, shortcuts, step)
        }
        // SAFETY: the processor has just been found to have those features.
        return unsafe { with_wide_moves(interpreter, context, prices, shortcuts, step) };
    }
    run_frame(interpreter, context, prices, shortcuts, step)
}

#[inline(always)]
fn run_frame<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    prices: &GasTable,
    shortcuts: &mut Shortcuts,
    mut step: impl Step<'a>,
) -> InterpreterAction {
    let code = &interpreter.bytecode;
    // Init code runs once, and would not repay its translation.
    let has_traces = interpreter.input.bytecode_address.is_some()
        && code.is_legacy()
        && code.len() <= Traces::MAX_CODE_BYTES;
    let stop = loop {
        if has_traces
            && let Err(stop) = run_traces(interpreter, context, prices, shortcuts, &mut step)
        {
            break stop;
        }
        if let Err(stop) = step(interpreter.bytecode.opcode(), interpreter, context) {
            break stop;
        }
    };
    if interpreter.bytecode.action().is_none() {
        interpreter.halt(stop);
    }
    interpreter.take_next_action()
}

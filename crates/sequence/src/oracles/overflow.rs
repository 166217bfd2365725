//! Wrapped arithmetic that reaches storage.

use super::Trail;
use crate::{Case, Fault, Place, Runner, arithmetic::Wrap, probe::code_id};
use alloy_primitives::U256;
use substate_evm::{Call, Exit, Instruction, Observer, StateError, revm::bytecode::opcode as op};

/// The result reaches storage if a slightly different one changes what is stored, and nothing else.
pub(crate) fn settle(
    place: Place,
    wrap: Wrap,
    Case { before, step, .. }: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let mut run = |nudge| {
        let mut nudger = Nudger { place, result: wrap.result, nudge, ..Nudger::default() };
        runner.run(before, step, &mut nudger).map(|_| nudger)
    };
    let plain = run(U256::ZERO)?;
    if plain.is_intended || plain.signed.iter().any(|it| plain.involved.contains(it)) {
        return Ok(None);
    }
    let nudged = run(U256::ONE)?;
    if nudged.path != plain.path || nudged.stored == plain.stored {
        return Ok(None);
    }
    let way = if wrap.is_below_zero { "below zero" } else { "above the largest value of its type" };
    Ok(Some(Fault::new(format!("Arithmetic goes {way}, wraps around, and the result is stored."))))
}

/// Changes the result of the instruction that wraps, and follows what comes of it.
#[derive(Default)]
struct Nudger {
    place: Place,
    result: U256,
    nudge: U256,
    /// The code of each call under way.
    frames: Vec<u32>,
    last_opcode: u8,
    path: Trail,
    stored: Trail,
    /// Whether it is one of the idioms that mean to wrap.
    is_intended: bool,
    /// The operands of the instruction, once it has run.
    operands: Vec<U256>,
    /// The result, and those of the operands that have their top bit set.
    involved: Vec<U256>,
    /// Values with their top bit set that the code takes for signed numbers.
    signed: Vec<U256>,
}

impl Observer for Nudger {
    fn enter(&mut self, call: &Call) {
        self.frames.push(code_id(call.code_hash));
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
        let pc = instruction.pc() as u32;
        let operands = [0, 1].map(|depth| instruction.peek(depth));
        let negatives = operands.into_iter().filter(|operand| operand.bit(255));
        let last_opcode = std::mem::replace(&mut self.last_opcode, opcode);
        self.path.add(pc.into());
        match opcode {
            op::SSTORE => {
                operands[0].into_limbs().into_iter().for_each(|limb| self.path.add(limb));
                operands[1].into_limbs().into_iter().for_each(|limb| self.stored.add(limb));
            }
            op::SDIV | op::SMOD | op::SIGNEXTEND | op::SLT | op::SGT | op::SAR => {
                self.signed.extend(negatives.clone());
            }
            // Checked arithmetic compares its result with an operand.
            op::LT | op::GT => {
                let is_checked =
                    |(result, operand)| result == self.result && self.operands.contains(&operand);
                let [one, other] = operands;
                self.is_intended |= is_checked((one, other)) || is_checked((other, one));
            }
            // Products of 512 bits are put together from wrapped ones.
            op::MULMOD => self.is_intended |= operands[0].checked_mul(operands[1]).is_none(),
            _ => {}
        }
        instruction.execute();

        let is_there = pc == self.place.pc && self.frames.last() == Some(&self.place.code);
        if is_there
            && let Some(top) = instruction.stack_mut().last_mut()
            && *top == self.result
        {
            *top ^= self.nudge;
            self.operands = operands
                .into_iter()
                .filter(|operand| !operand.is_zero() && *operand != self.result)
                .collect();
            self.involved.extend(negatives.chain([self.result]));
            // A negation, or a mask of all bits, subtracts from a zero that was just made.
            let is_made =
                matches!(last_opcode, op::PUSH0 | op::PUSH1 | op::MUL | op::EXP | op::SHL);
            self.is_intended |= opcode == op::SUB && operands[0].is_zero() && is_made;
        }
    }

    fn exit(&mut self, _: &Exit) {
        self.frames.pop();
    }
}

//! How much less gas a run could have had, from watching it once.
//!
//! It follows the EVM's own rules, and knows nothing of what a contract does with `GAS`. So it is an
//! estimate, which a search confirms.

use substate_evm::{Call, Exit, Instruction, revm::bytecode::opcode as op};
use substate_model::STIPEND;

/// A call that asks for all the gas but less than this has subtracted a reserve from `GAS`.
const LARGEST_RESERVE: u64 = 50_000;

#[derive(Default)]
pub(super) struct Headroom {
    open: Vec<Frame>,
    /// The outermost frame's, once that has ended.
    pub(super) spare_gas: u64,
}

struct Frame {
    gas_limit: u64,
    /// The least that it has had to spare so far.
    spare: u64,
    /// The call that it is making.
    handover: Handover,
}

#[derive(Clone, Copy, Default)]
struct Handover {
    /// The caller's gas, once it has paid for the call itself.
    available: u64,
    /// The gas that it asks for, if that falls with its own.
    relative: Option<u64>,
    stipend: u64,
    /// Whether it asks for more than it may give.
    is_capped: bool,
}

impl Headroom {
    /// Whether the frame that begins now has all the gas that its caller could give.
    pub(super) fn is_capped(&self) -> bool {
        self.open.last().is_none_or(|caller| caller.handover.is_capped)
    }

    pub(super) fn enter(&mut self, call: &Call) {
        let gas_limit = call.gas_limit;
        self.open.push(Frame { gas_limit, spare: gas_limit, handover: Handover::default() });
    }

    #[inline]
    pub(super) fn execute(&mut self, instruction: &mut Instruction<'_, '_>) {
        let frame = self.open.last_mut().expect("an instruction runs in a frame");
        let before = instruction.gas().remaining();
        match instruction.opcode() {
            // A store takes more than a stipend, even if it costs less (EIP-2200).
            op::SSTORE => frame.spare = frame.spare.min(before.saturating_sub(STIPEND + 1)),
            opcode @ (op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL) => {
                let pays =
                    matches!(opcode, op::CALL | op::CALLCODE) && !instruction.peek(2).is_zero();
                let stipend = if pays { STIPEND } else { 0 };
                return frame.hand_over(instruction.peek(0).saturating_to(), stipend, instruction);
            }
            op::CREATE | op::CREATE2 => return frame.hand_over(u64::MAX, 0, instruction),
            _ => {}
        }
        instruction.execute();
        frame.spare = frame.spare.min(instruction.gas().remaining());
    }

    pub(super) fn exit(&mut self, exit: &Exit) {
        let Some(frame) = self.open.pop() else { return };
        let spare = frame.spare.min(exit.gas_left);
        let Some(caller) = self.open.last_mut() else {
            self.spare_gas = spare;
            return;
        };
        // A call that halts would do so on any amount.
        if !exit.result.is_ok_or_revert() {
            return;
        }
        let Handover { available, relative, stipend, .. } = caller.handover;
        let needed = (frame.gas_limit - spare).saturating_sub(stipend);
        // The caller keeps a 64th (EIP-150).
        let with_kept_part = needed + needed.saturating_sub(1) / 63;
        caller.spare = caller.spare.min(available.saturating_sub(with_kept_part));
        if let Some(asked) = relative {
            caller.spare = caller.spare.min(asked.saturating_sub(needed));
        }
    }
}

impl Frame {
    fn hand_over(&mut self, asked: u64, stipend: u64, instruction: &mut Instruction<'_, '_>) {
        let reserve = instruction.gas().remaining().checked_sub(asked);
        instruction.execute();
        let given = instruction.gas_handed_on().unwrap_or(0).saturating_sub(stipend);
        let available = instruction.gas().remaining() + given;
        let is_relative = reserve.is_some_and(|reserve| reserve < LARGEST_RESERVE);
        let relative = is_relative.then_some(asked);
        self.spare = self.spare.min(available);
        self.handover = Handover { available, relative, stipend, is_capped: given < asked };
    }
}

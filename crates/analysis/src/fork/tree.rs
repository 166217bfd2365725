//! The calls of a run, and the first of them to fail that succeeded in another run.

use super::headroom::Headroom;
use alloy_primitives::{Address, Selector};
use substate_evm::{Call, Exit, Instruction, Observer, revm::bytecode::opcode as op};

/// How many of its old calls a frame may leave out, and still have its later ones recognised.
const LOOKAHEAD: usize = 64;

#[derive(Default)]
pub(super) struct Tree {
    /// In the order in which they began.
    frames: Vec<Frame>,
    open: Vec<usize>,
    /// Whether it is to know where gas runs out even among pure instructions.
    sees_every_instruction: bool,
    pub(super) headroom: Headroom,
    /// How many calls, stores and logs it has begun, whether or not they last.
    pub(super) work: u64,
}

pub(super) struct Frame {
    /// Whose code runs.
    pub(super) contract: Address,
    pub(super) selector: Option<Selector>,
    pub(super) gas_limit: u64,
    /// Whether that is all the gas that its caller could give.
    pub(super) is_capped: bool,
    pub(super) is_out_of_gas: bool,
    /// The instruction at which it ended, if that was seen.
    pub(super) end: Option<Place>,
    pub(super) has_code: bool,
    /// Whether it has read its gas for another purpose than to hand it on.
    pub(super) measures_gas: bool,
    succeeded: bool,
    /// The position after its last descendant.
    next: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) pc: u32,
    pub(super) opcode: u8,
}

/// One call in two runs.
#[derive(Clone, Copy)]
pub(super) struct Twins<'a> {
    pub(super) old: &'a Frame,
    pub(super) new: &'a Frame,
}

impl Tree {
    pub(super) fn in_full() -> Self {
        Self { sees_every_instruction: true, ..Self::default() }
    }

    /// A call that newly fails, followed by its callers. Empty if there is none.
    pub(super) fn new_failure<'a>(&'a self, old: &'a Self) -> Vec<Twins<'a>> {
        match self.frames.is_empty() || old.frames.is_empty() {
            true => Vec::new(),
            false => self.new_failure_under(0, old, 0),
        }
    }

    fn new_failure_under<'a>(&'a self, own: usize, old: &'a Self, twin: usize) -> Vec<Twins<'a>> {
        let twins = Twins { old: &old.frames[twin], new: &self.frames[own] };
        let mut found = Vec::<Twins<'a>>::new();
        if !twins.old.succeeded {
            return found;
        }
        let mut old_callees = old.callees(twin);
        for callee in self.callees(own) {
            let mut ahead = old_callees.clone().take(LOOKAHEAD);
            let Some(skipped) =
                ahead.position(|other| old.frames[other].is_like(&self.frames[callee]))
            else {
                continue;
            };
            let other = old_callees.nth(skipped).expect("it has just been seen");
            let deeper = self.new_failure_under(callee, old, other);
            let is_likelier = match (found.first(), deeper.first()) {
                (_, None) => false,
                (None, _) => true,
                // The last failure has brought its caller down, unless it only follows from a lack of gas.
                (Some(earlier), Some(later)) => {
                    !twins.new.succeeded && (later.new.is_out_of_gas || !earlier.new.is_out_of_gas)
                }
            };
            if is_likelier {
                found = deeper;
            }
        }
        if !found.is_empty() || !twins.new.succeeded {
            found.push(twins);
        }
        found
    }

    fn callees(&self, caller: usize) -> impl Iterator<Item = usize> + Clone {
        let end = self.frames[caller].next;
        let within = move |position: usize| (position < end).then_some(position);
        std::iter::successors(within(caller + 1), move |callee| within(self.frames[*callee].next))
    }
}

impl Frame {
    /// Whether it reverts after measuring its gas, as ERC-4337's entry point does over a user's bound.
    pub(super) fn refuses_its_gas(&self) -> bool {
        self.measures_gas && self.end.is_some_and(|end| end.opcode == op::REVERT)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.contract == other.contract && self.selector == other.selector
    }
}

impl Observer for Tree {
    fn skips_pure_instructions(&self) -> bool {
        !self.sees_every_instruction
    }

    fn enter(&mut self, call: &Call) {
        let has_code = call.code_bytes > 0;
        self.work += 1;
        self.open.push(self.frames.len());
        self.frames.push(Frame {
            contract: call.code_address,
            selector: if has_code { call.selector } else { None },
            gas_limit: call.gas_limit,
            is_capped: self.headroom.is_capped(),
            is_out_of_gas: false,
            end: None,
            has_code,
            measures_gas: false,
            succeeded: false,
            next: self.frames.len() + 1,
        });
        self.headroom.enter(call);
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let place = Place { pc: instruction.pc() as u32, opcode: instruction.opcode() };
        let frame = &mut self.frames[*self.open.last().expect("an instruction runs in a frame")];
        if place.opcode == op::GAS {
            let next = instruction.immediate();
            frame.measures_gas |=
                !matches!(next, op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL);
        }
        self.work += u64::from(matches!(place.opcode, op::SSTORE | op::LOG0..=op::LOG4));
        self.headroom.execute(instruction);
        if instruction.stop().is_some() && instruction.gas_handed_on().is_none() {
            frame.end = Some(place);
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.headroom.exit(exit);
        let next = self.frames.len();
        if let Some(position) = self.open.pop() {
            let frame = &mut self.frames[position];
            frame.succeeded = exit.result.is_ok();
            frame.is_out_of_gas = exit.is_out_of_gas();
            frame.next = next;
        }
    }
}

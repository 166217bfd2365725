//! What is seen of one step: its branches, and the events that oracles judge.

use crate::{
    AGENT, STRANGER, Step,
    arithmetic::{Wrap, Wraps},
    token, word_of,
};
use alloy_primitives::{Address, B256, Selector, U256, hex};
use serde::{Deserialize, Serialize};
use substate_evm::{
    Call, Exit, Instruction, Observer,
    revm::{bytecode::opcode as op, interpreter::InstructionResult},
};
use substate_model::{CHEAT_CODES, Precompile, STIPEND};

/// `Panic(1)`, which only a failed `assert` raises.
const ASSERTION: [u8; 36] =
    hex!("4e487b710000000000000000000000000000000000000000000000000000000000000001");
/// A comparison this close before a jump is taken to decide it.
const COMPARISON_REACH: u32 = 16;
/// Of more branches than this, the first and the last are kept: a long loop says nothing new.
const MAX_BRANCHES: usize = 4096;
const MAX_LOADS: usize = 32;
const MAX_CALLEES: usize = 4;
/// Stores and wraps are no longer noted once a step has this many sightings.
const MANY_SIGHTINGS: usize = 64;

const IS_WATCHED: [bool; 256] = {
    let mut table = [false; 256];
    let mut opcode = 0;
    while opcode < 256 {
        table[opcode] = matches!(opcode as u8, op::SUB | op::LT..=op::ISZERO | op::XOR | op::ORIGIN | op::CALLER | op::EXTCODESIZE | op::BLOCKHASH..=op::DIFFICULTY | op::SLOTNUM | op::SLOAD | op::SSTORE | op::JUMPI | op::CREATE..)
            || Wraps::watches(opcode as u8);
        opcode += 1;
    }
    table
};

/// An instruction of a contract under test.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Place {
    /// The start of its code's hash.
    pub code: u32,
    /// Its position in that code.
    pub pc: u32,
}

/// A choice between two ways. Stores and payments count too, by whether they are of zero.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// The instruction that chooses.
    pub place: Place,
    /// Whether it jumps, or has a value that is not zero.
    pub is_taken: bool,
    /// What makes the choice.
    pub kind: BranchKind,
    /// Whether it runs inside a call from the stranger's contract.
    pub is_reentered: bool,
    /// Where the comparison that decides it is. Solidity has one jump for all the parts of `a && b`.
    pub compared_at: u32,
    /// The two sides of that comparison.
    pub operands: [U256; 2],
}

/// What makes a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BranchKind {
    /// A conditional jump.
    Jump,
    /// A store or a call.
    Effect,
    /// A comparison in an invariant.
    Bound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Paid {
        to: Address,
        value: U256,
    },
    /// The call that was the step's `ordinal`th to end.
    CallFailed {
        ordinal: u32,
        callee: Address,
        is_starved: bool,
    },
    /// A slot that was checked before a call to the agent, and used inside it, is written after it.
    StaleWrite {
        key: U256,
    },
    Delegated {
        to: Address,
    },
    Stored {
        key: U256,
        /// Whose code has run.
        program: Address,
    },
    Wrapped(Wrap),
    Destroyed,
    Assertion,
    InvalidOpcode,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sighting {
    pub(crate) event: Event,
    pub(crate) contract: Address,
    pub(crate) place: Place,
    /// Whether no failure has undone it.
    pub(crate) lasts: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    address: Address,
    program: Address,
    selector: Option<Selector>,
    is_inside: bool,
    has_stipend: bool,
    is_paid: bool,
    /// Its last call or halting instruction, and its last jump.
    place: Place,
    last_jump: u32,
    first_sighting: usize,
}

/// Reads and writes around a call to the agent.
#[derive(Debug, Default)]
struct Reentry {
    /// Read, and not written since.
    checked: Vec<(Address, U256)>,
    used: Vec<(Address, U256)>,
    has_effect: bool,
    stale: Vec<((Address, U256), Place)>,
    /// How many frames are under the agent's, while it is called.
    depth: Option<usize>,
}

/// Observes one step at a time.
#[derive(Debug, Default)]
pub struct Probe {
    boundary: Vec<Address>,
    /// The choices that the contracts under test made.
    pub branches: Vec<Branch>,
    pub(crate) sightings: Vec<Sighting>,
    /// The numbers of the invariants that do not hold after it.
    pub(crate) broken: Vec<u32>,
    /// Whether they read the time.
    pub reads_time: bool,
    /// Whether they read the block's number, builder, hashes or randomness.
    pub reads_block: bool,
    /// Whether anything called the stranger's contract back.
    pub calls_agent: bool,
    /// The function that the last of those calls asked for.
    pub callback: Option<Selector>,
    /// The first other accounts that they called.
    pub callees: Vec<Address>,
    /// Whether they tried to call Foundry's cheat codes.
    pub wants_cheat_codes: bool,
    /// Whether a call that had more than a stipend ran out of gas.
    pub lacks_gas: bool,
    /// Whether it could matter who made the step.
    pub reads_sender: bool,
    /// The keys of the first slots that it read.
    pub loads: Vec<U256>,
    frame: Frame,
    callers: Vec<Frame>,
    comparison: (u32, [U256; 2]),
    exits: u32,
    /// Whether the call that ended last did so with an assertion, which its caller may only pass on.
    has_asserted: bool,
    reentry: Option<Reentry>,
    wraps: Wraps,
}

/// How a [`Place`] names the code that has this hash.
pub fn code_id(hash: B256) -> u32 {
    u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
}

impl Probe {
    /// For the contracts under test.
    pub fn new(boundary: &[Address]) -> Self {
        Self { boundary: boundary.into(), ..Self::default() }
    }

    /// Forgets the last step.
    pub fn ready_for(&mut self, step: &Step) -> &mut Self {
        self.branches.clear();
        self.sightings.clear();
        self.callers.clear();
        self.loads.clear();
        self.frame = Frame::default();
        self.broken.clear();
        self.callees.clear();
        self.wraps.clear();
        self.callback = None;
        self.wants_cheat_codes = false;
        self.lacks_gas = false;
        self.calls_agent = false;
        self.reads_sender = false;
        self.reads_time = false;
        self.reads_block = false;
        self.exits = 0;
        self.has_asserted = false;
        self.reentry = (!step.reaction.calls().is_empty()).then(Reentry::default);
        self
    }

    /// Whether any ether has left the contracts under test.
    pub fn has_paid(&self) -> bool {
        self.payments().next().is_some()
    }

    /// The ether that has left the contracts under test.
    pub(crate) fn payments(&self) -> impl Iterator<Item = &Sighting> {
        self.sightings.iter().filter(|seen| seen.lasts && matches!(seen.event, Event::Paid { .. }))
    }

    fn see(&mut self, event: Event, place: Place) {
        self.sightings.push(Sighting { event, contract: self.frame.address, place, lasts: true });
    }

    fn see_among_few(&mut self, event: Event, pc: u32) {
        if self.sightings.len() < MANY_SIGHTINGS {
            self.see(event, Place { pc, ..self.frame.place });
        }
    }

    #[inline]
    fn branch(
        &mut self,
        pc: u32,
        is_taken: bool,
        kind: BranchKind,
        (compared_at, operands): (u32, [U256; 2]),
    ) {
        if self.branches.len() == MAX_BRANCHES {
            self.branches.drain(MAX_BRANCHES / 4..MAX_BRANCHES * 3 / 4);
        }
        let is_reentered = self.reentry.as_ref().is_some_and(|reentry| reentry.depth.is_some());
        let place = Place { pc, ..self.frame.place };
        self.branches.push(Branch { place, is_taken, kind, is_reentered, compared_at, operands });
    }

    /// `variant` sets apart the effects of one instruction that are worth reaching each.
    fn effect(&mut self, pc: u32, is_taken: bool, variant: u32) {
        self.branch(pc, is_taken, BranchKind::Effect, (variant, Default::default()));
    }

    fn watch(&mut self, instruction: &Instruction<'_, '_>) {
        let pc = instruction.pc() as u32;
        let top = instruction.peek(0);
        match instruction.opcode() {
            op::JUMPI => {
                let (condition, (at, operands)) = (instruction.peek(1), self.comparison);
                let is_compared = pc.wrapping_sub(at) < COMPARISON_REACH
                    && !(at..pc).contains(&self.frame.last_jump);
                self.branch(
                    pc,
                    !condition.is_zero(),
                    BranchKind::Jump,
                    if is_compared { (at, operands) } else { (0, [condition, U256::ZERO]) },
                );
                self.frame.last_jump = pc;
            }
            op::ISZERO if top <= U256::ONE => {}
            op::ISZERO => self.comparison = (pc, [top, U256::ZERO]),
            op::SUB | op::LT..=op::EQ | op::XOR => {
                self.comparison = (pc, [top, instruction.peek(1)]);
            }
            op::ORIGIN | op::CALLER => self.reads_sender = true,
            op::TIMESTAMP => self.reads_time = true,
            op::BLOCKHASH..=op::DIFFICULTY | op::SLOTNUM => self.reads_block = true,
            op::EXTCODESIZE => self.wants_cheat_codes |= top == word_of(CHEAT_CODES),
            op::SLOAD => self.load(top),
            op::SSTORE => {
                self.effect(pc, !instruction.peek(1).is_zero(), 0);
                self.see_among_few(Event::Stored { key: top, program: self.frame.program }, pc);
                self.store(top);
            }
            opcode @ op::CREATE.. => {
                self.frame.place.pc = pc;
                match opcode {
                    op::CALL => self.effect(pc, !instruction.peek(2).is_zero(), 0),
                    op::SELFDESTRUCT => self.see(Event::Destroyed, self.frame.place),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn watch_and_execute(&mut self, instruction: &mut Instruction<'_, '_>) {
        let pc = instruction.pc() as u32;
        self.watch(instruction);
        if let Some(wrap) = self.wraps.execute(instruction) {
            self.see_among_few(Event::Wrapped(wrap), pc);
        }
    }

    fn note_callee(&mut self, callee: Address) {
        self.wants_cheat_codes |= callee == CHEAT_CODES;
        if callee == AGENT {
            return;
        }
        let is_other = !self.boundary.contains(&callee) && Precompile::at(callee).is_none();
        if is_other && self.callees.len() < MAX_CALLEES && !self.callees.contains(&callee) {
            self.callees.push(callee);
        }
    }

    fn load(&mut self, key: U256) {
        if self.loads.len() < MAX_LOADS {
            self.loads.push(key);
        }
        if let Some(reentry) = &mut self.reentry {
            let reads =
                if reentry.depth.is_some() { &mut reentry.used } else { &mut reentry.checked };
            if reads.len() < MAX_BRANCHES {
                reads.push((self.frame.address, key));
            }
        }
    }

    fn store(&mut self, key: U256) {
        let (slot, Some(reentry)) = ((self.frame.address, key), &mut self.reentry) else { return };
        if reentry.depth.is_some() {
            reentry.has_effect = true;
            return;
        }
        reentry.checked.retain(|checked| *checked != slot);
        if let Some(&(_, place)) = reentry.stale.iter().find(|(stale, _)| *stale == slot) {
            self.see(Event::StaleWrite { key }, place);
        }
    }

    fn follow_reentry(&mut self, exit: &Exit) {
        let Some(reentry) = &mut self.reentry else { return };
        if reentry.depth.is_some_and(|depth| depth + 1 >= self.callers.len())
            && !exit.result.is_ok()
        {
            reentry.used.clear();
        }
        if reentry.depth.take_if(|depth| *depth == self.callers.len()).is_some() {
            let call_out = self
                .callers
                .iter()
                .chain([&self.frame])
                .rfind(|frame| frame.is_inside)
                .map_or_else(Place::default, |frame| frame.place);
            let has_effect = std::mem::take(&mut reentry.has_effect);
            let used =
                reentry.used.drain(..).filter(|slot| has_effect && reentry.checked.contains(slot));
            reentry.stale.extend(used.map(|slot| (slot, call_out)));
        }
    }
}

impl Observer for Probe {
    fn enter(&mut self, call: &Call) {
        let first_sighting = self.sightings.len();
        if call.address == AGENT && call.caller != STRANGER {
            self.calls_agent = true;
            self.callback = call.selector;
            if self.frame.is_inside {
                self.effect(self.frame.place.pc, !call.value.is_zero(), u32::MAX);
            }
        }
        if self.frame.is_inside && !call.is_delegated() && !call.is_creation {
            self.note_callee(call.address);
        }
        // A callee can ask for the origin.
        self.reads_sender |= self.frame.is_inside && !call.is_delegated();
        if self.frame.is_inside && call.is_delegated() {
            self.see(Event::Delegated { to: call.code_address }, self.frame.place);
        } else if self.frame.is_inside && !call.value.is_zero() {
            self.see(Event::Paid { to: call.address, value: call.value }, self.frame.place);
        }
        if let Some(reentry) = &mut self.reentry {
            reentry.has_effect |= reentry.depth.is_some() && !call.value.is_zero();
            if call.address == AGENT && call.caller != STRANGER {
                reentry.depth.get_or_insert(self.callers.len());
            }
        }
        let frame = Frame {
            address: call.address,
            program: call.code_address,
            selector: call.selector,
            is_inside: self.boundary.contains(&call.address) && call.code_address != AGENT,
            has_stipend: call.gas_limit == STIPEND && call.selector.is_none(),
            is_paid: !call.value.is_zero(),
            place: Place { code: code_id(call.code_hash), pc: 0 },
            last_jump: 0,
            first_sighting,
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if IS_WATCHED[usize::from(instruction.opcode())] && self.frame.is_inside {
            self.watch_and_execute(instruction);
        } else {
            instruction.execute();
        }
    }

    fn exit(&mut self, exit: &Exit) {
        // All assertions of a contract end in one piece of code, so the jump before tells them apart.
        let is_assertion = exit.output[..] == ASSERTION;
        let last_jump = Place { pc: self.frame.last_jump, ..self.frame.place };
        if self.frame.is_inside && exit.result.is_revert() && is_assertion && !self.has_asserted {
            self.see(Event::Assertion, last_jump);
        } else if self.frame.is_inside && exit.result == InstructionResult::InvalidFEOpcode {
            self.see(Event::InvalidOpcode, last_jump);
        }
        (self.has_asserted, self.exits) = (is_assertion, self.exits + 1);
        let ended = std::mem::replace(&mut self.frame, self.callers.pop().unwrap_or_default());
        self.follow_reentry(exit);
        self.lacks_gas |= exit.result == InstructionResult::OutOfGas && !ended.has_stipend;
        // Where the caller of a contract chooses a call, each that moves tokens is a new way.
        if let Some(selector) = ended.selector.filter(|it| token::MOVES.contains(it))
            && self.frame.is_inside
            && exit.result.is_ok()
            && !exit.output.is_empty()
        {
            let variant = u32::from_be_bytes(selector.0) ^ ended.place.code;
            self.effect(self.frame.place.pc, true, variant);
        }
        if !exit.result.is_ok() {
            self.sightings[ended.first_sighting..].iter_mut().for_each(|seen| seen.lasts = false);
            if self.frame.is_inside {
                let is_starved = ended.has_stipend && ended.is_paid && exit.is_out_of_gas();
                self.see(
                    Event::CallFailed { ordinal: self.exits, callee: ended.address, is_starved },
                    self.frame.place,
                );
            }
        }
    }
}

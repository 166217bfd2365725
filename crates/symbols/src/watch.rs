//! What naming takes from a run: its calls, and the inputs of its hashes.

use crate::storage::{Language, Preimages};
use alloy_primitives::{Address, Bytes, U256};
use std::cell::{Ref, RefCell, RefMut};
use substate_evm::{Call, Exit, Instruction, Observer, revm::bytecode::opcode as op};

/// A run's later calls are counted, and not listed.
const MAX_FRAMES: usize = 2000;
/// Longer data of an inner call is cut, and so not decoded.
const MAX_DATA_BYTES: usize = 16 << 10;

/// Watches runs through a shared reference, so that the state behind a run can consult it too.
#[derive(Debug, Default)]
pub struct Watch(RefCell<Seen>);

#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub(crate) preimages: Preimages,
    /// Those of the last run, in the order in which they began.
    pub(crate) frames: Vec<Frame>,
    pub(crate) unlisted: u64,
    /// The calls under way, and where each is among the frames.
    open: Vec<(Call, Option<usize>)>,
}

/// A call or a creation that a [`Watch`] has seen.
#[derive(Debug)]
pub struct Frame {
    /// Zero for the outermost.
    pub depth: usize,
    /// How it began.
    pub call: Call,
    /// Its call data.
    pub data: Bytes,
    /// How it ended.
    pub exit: Option<Exit>,
    /// Whether only the start of its data or its output is kept.
    pub is_cut: bool,
}

impl Watch {
    /// Forgets the calls of the last run. Hashes are kept, since a later run may not repeat them.
    pub fn ready(&self) -> &Self {
        let Seen { frames, unlisted, open, .. } = &mut *self.0.borrow_mut();
        (*frames, *unlisted, *open) = Default::default();
        self
    }

    /// The first calls of the last run, in the order in which they began.
    pub fn frames(&self) -> Ref<'_, [Frame]> {
        Ref::map(self.seen(), |seen| &seen.frames[..])
    }

    /// Executes an instruction and watches it. Returns what [`Instruction::execute`] does.
    #[inline]
    pub fn execute(&self, instruction: &mut Instruction<'_, '_>) -> Option<u64> {
        match instruction.opcode() {
            op::KECCAK256 => {
                let offset = instruction.peek(0);
                let length = instruction.peek(1);
                let gas = instruction.execute()?;
                self.preimages().note(instruction.peek(0), &instruction.memory(offset, length));
                Some(gas)
            }
            // The optimiser hashes the slot of an array or a string itself, but must read it.
            op::SLOAD | op::SSTORE => {
                self.preimages().derive(&[], instruction.peek(0));
                instruction.execute()
            }
            _ => instruction.execute(),
        }
    }

    pub(crate) fn seen(&self) -> Ref<'_, Seen> {
        self.0.borrow()
    }

    pub(crate) fn preimages(&self) -> RefMut<'_, Preimages> {
        RefMut::map(self.0.borrow_mut(), |seen| &mut seen.preimages)
    }

    /// Whether one of the mapping keys that lead to a slot is an address that `is_wanted`.
    pub fn is_keyed_by(&self, slot: U256, is_wanted: impl Fn(Address) -> bool) -> bool {
        let preimages = &self.seen().preimages;
        let languages = [Language::Solidity, Language::Vyper].into_iter();
        let origins = languages.flat_map(|language| preimages.origins(slot, language));
        let mut keys = origins.filter_map(|origin| origin.key.strip_prefix(&[0; 12]));
        keys.any(|key| key.try_into().is_ok_and(&is_wanted))
    }

    /// The creator of the contract whose creation is under way at an address.
    pub fn creator_of(&self, address: Address) -> Option<Address> {
        let seen = self.seen();
        let (call, _) =
            seen.open.iter().find(|(call, _)| call.is_creation && call.address == address)?;
        Some(call.caller)
    }
}

impl Frame {
    fn keep(&mut self, data: &[u8]) -> Bytes {
        let length = if self.depth == 0 { data.len() } else { data.len().min(MAX_DATA_BYTES) };
        self.is_cut |= length < data.len();
        Bytes::copy_from_slice(&data[..length])
    }
}

impl Observer for &Watch {
    fn enter(&mut self, call: &Call) {
        let Seen { frames, unlisted, open, .. } = &mut *self.0.borrow_mut();
        let position = Some(frames.len()).filter(|count| *count < MAX_FRAMES);
        match position {
            Some(_) => frames.push(Frame {
                depth: open.len(),
                call: call.clone(),
                data: Bytes::new(),
                exit: None,
                is_cut: false,
            }),
            None => *unlisted += 1,
        }
        open.push((call.clone(), position));
    }

    fn call_data(&mut self, data: &[u8]) {
        let Seen { frames, open, .. } = &mut *self.0.borrow_mut();
        if let Some(&(_, Some(position))) = open.last() {
            frames[position].data = frames[position].keep(data);
        }
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        self.execute(instruction);
    }

    fn exit(&mut self, exit: &Exit) {
        let Seen { frames, open, .. } = &mut *self.0.borrow_mut();
        if let Some((_, Some(position))) = open.pop() {
            let output = frames[position].keep(&exit.output);
            frames[position].exit = Some(Exit { output, ..*exit });
        }
    }
}

//! Building the graph: a shadow of the machine in which each value is the node that made it.

use super::graph::{Class, GIVEN, Graph, Kind, NodeId, Stretch};
use crate::ledger::Ledger;
use alloy_primitives::{Address, U256, map::HashMap};
use std::ops::Range;
use substate_evm::{
    Call, DeepStackMove, Exit, Instruction, Observer, Start,
    revm::bytecode::opcode::{self as op, OpCode},
};
use substate_model::Substate;

/// A transaction of 30 million gas has fewer instructions. It is checked only now and then, and
/// must stay below 2^25, where the list of nodes would double to a gigabyte.
pub(super) const MAX_NODES: usize = 33_000_000;

/// How many values each opcode takes from the stack, and whether it leaves one.
const ARITY: [(u8, bool); 256] = {
    let mut table = [(0, false); 256];
    let mut opcode = 0;
    while opcode < 256 {
        if let Some(known) = OpCode::new(opcode as u8) {
            table[opcode] = (known.inputs(), known.outputs() > 0);
        }
        opcode += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SlotKey {
    address: Address,
    key: U256,
    is_transient: bool,
}

/// What a revert undoes.
#[derive(Clone, Copy, Debug)]
enum Effect {
    /// With the slot's writer before this one.
    Store(SlotKey, NodeId),
    /// A log, a transfer, a creation or a destruction.
    Lasting,
    /// A call to an account without code, which may create it or sweep it away.
    Touch(Address),
}

#[derive(Debug, Default)]
struct Frame {
    call: usize,
    caller: NodeId,
    address: Address,
    is_creation: bool,
    /// Where its part of the shadow stack starts.
    stack_base: usize,
    /// Where its effects start, and the `accounts` before them.
    undo: (usize, NodeId),
    memory: Vec<NodeId>,
    /// The instruction that last grew the memory.
    memory_size: NodeId,
    /// The part of the caller's memory that is its call data.
    input: Range<usize>,
    /// The part of the caller's memory that gets its output.
    output: Range<usize>,
    /// What its last call returned, and the end of that call.
    return_data: Vec<NodeId>,
    return_size: NodeId,
    /// The part of its memory that it returns.
    returned: Range<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Builder {
    pub(super) graph: Graph,
    pub(super) ledger: Ledger,
    pub(super) is_too_large: bool,
    stack: Vec<NodeId>,
    frame: Frame,
    /// The frames under it. The lowest stands for the sender.
    callers: Vec<Frame>,
    slots: HashMap<SlotKey, NodeId>,
    effects: Vec<(NodeId, Effect)>,
    /// All that has changed balances and code so far.
    accounts: NodeId,
    /// The last instruction, and the input and output of the call that it makes.
    last: NodeId,
    pending: [Range<usize>; 2],
    has_jumped: bool,
}

/// An offset and a length that have been paid for.
fn range(offset: U256, length: U256) -> Range<usize> {
    let offset = offset.saturating_to::<usize>();
    let length = length.saturating_to::<usize>();
    if length == 0 { 0..0 } else { offset..offset.saturating_add(length) }
}

/// The part of `source` from `offset` on, as far as it goes.
fn part(source: &[NodeId], offset: U256, length: usize) -> &[NodeId] {
    let rest = source.get(offset.saturating_to()..).unwrap_or_default();
    &rest[..length.min(rest.len())]
}

/// Each byte needs the copy and its own writer. Past the end of the source, only the copy.
fn copy(graph: &mut Graph, by: NodeId, source: &[NodeId], target: &mut [NodeId]) {
    let mut rest = target;
    for run in source.chunk_by(|a, b| a == b) {
        let (bytes, after) = rest.split_at_mut(run.len());
        bytes.fill(graph.join(by, run[0]));
        rest = after;
    }
    rest.fill(by);
}

impl Builder {
    pub(super) fn clear(&mut self) {
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        *self = Self { graph, ..Self::default() };
    }

    /// Marks the effects that last, and carries all needs back.
    pub(super) fn finish(&mut self, Substate { input, output, .. }: &Substate) {
        for &(node, effect) in &self.effects {
            let class = match effect {
                Effect::Store(slot, _) if slot.is_transient => continue,
                Effect::Store(slot, _) => {
                    let has_changed = output
                        .write(slot.address)
                        .is_some_and(|write| write.slot(slot.key).is_some());
                    if has_changed && self.slots.get(&slot) == Some(&node) {
                        Class::Data
                    } else {
                        Class::RedundantStore
                    }
                }
                Effect::Touch(address) => {
                    let existed = input.get(address).is_some_and(|read| read.account.is_some());
                    if output.write(address).is_none_or(|write| write.account.is_some() == existed)
                    {
                        continue;
                    }
                    Class::Data
                }
                Effect::Lasting => Class::Data,
            };
            self.graph.need(node, class);
        }
        self.graph.propagate();
    }

    #[inline]
    fn pop(&mut self) -> NodeId {
        self.stack.pop().unwrap_or(GIVEN)
    }

    /// One node for the top `count` values.
    fn pop_all(&mut self, count: usize) -> NodeId {
        let rest = self.stack.len().saturating_sub(count).max(self.frame.stack_base);
        let all = self.graph.join_all(&self.stack[rest..]);
        self.stack.truncate(rest);
        all
    }

    fn begin_stretch(&mut self) {
        self.graph.stretches.push(Stretch {
            first: self.graph.next_id(),
            call: self.frame.call,
            caller: self.frame.caller,
        });
    }

    fn change_accounts(&mut self, by: NodeId) {
        self.effects.push((by, Effect::Lasting));
        self.accounts = self.graph.join(self.accounts, by);
    }

    /// What an instruction takes from elsewhere than the stack. `operands` has the top first.
    fn sources(&mut self, opcode: u8, operands: &[U256]) -> NodeId {
        let graph = &mut self.graph;
        let frame = &self.frame;
        let memory = |first: usize| &frame.memory[range(operands[first], operands[first + 1])];
        match opcode {
            op::MLOAD => graph.join_all(part(&frame.memory, operands[0], 32)),
            op::KECCAK256 | op::LOG0..=op::LOG4 => graph.join_all(memory(0)),
            op::CREATE | op::CREATE2 => {
                let code = graph.join_all(memory(1));
                graph.join(code, self.accounts)
            }
            op::CALLDATALOAD => graph.join_all(part(
                self.callers.last().map_or(&[], |caller| &caller.memory[frame.input.clone()]),
                operands[0],
                32,
            )),
            op::SLOAD | op::TLOAD => {
                let slot = SlotKey {
                    address: frame.address,
                    key: operands[0],
                    is_transient: opcode == op::TLOAD,
                };
                self.slots.get(&slot).copied().unwrap_or(GIVEN)
            }
            op::RETURNDATASIZE => frame.return_size,
            op::MSIZE => frame.memory_size,
            op::BALANCE
            | op::SELFBALANCE
            | op::EXTCODESIZE
            | op::EXTCODECOPY
            | op::EXTCODEHASH
            | op::SELFDESTRUCT => self.accounts,
            op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL => self.accounts,
            _ => GIVEN,
        }
    }

    /// What it changes elsewhere than on the stack.
    fn apply(&mut self, node: NodeId, opcode: u8, operands: &[U256]) {
        let graph = &mut self.graph;
        let frame = &mut self.frame;
        let bytes = |offset: usize, length: usize| range(operands[offset], operands[length]);
        match opcode {
            op::MSTORE => frame.memory[range(operands[0], U256::from(32))].fill(node),
            op::MSTORE8 => frame.memory[range(operands[0], U256::ONE)].fill(node),
            op::CODECOPY => frame.memory[bytes(0, 2)].fill(node),
            op::EXTCODECOPY => frame.memory[bytes(1, 3)].fill(node),
            op::CALLDATACOPY => {
                let input = self
                    .callers
                    .last()
                    .map_or(&[][..], |caller| &caller.memory[frame.input.clone()]);
                copy(
                    graph,
                    node,
                    part(input, operands[1], bytes(0, 2).len()),
                    &mut frame.memory[bytes(0, 2)],
                );
            }
            op::RETURNDATACOPY => copy(
                graph,
                node,
                part(&frame.return_data, operands[1], bytes(0, 2).len()),
                &mut frame.memory[bytes(0, 2)],
            ),
            op::MCOPY => {
                let source = frame.memory[bytes(1, 2)].to_vec();
                copy(graph, node, &source, &mut frame.memory[bytes(0, 2)]);
            }
            op::SSTORE | op::TSTORE => {
                let slot = SlotKey {
                    address: frame.address,
                    key: operands[0],
                    is_transient: opcode == op::TSTORE,
                };
                self.effects.push((
                    node,
                    Effect::Store(slot, self.slots.insert(slot, node).unwrap_or(GIVEN)),
                ));
            }
            op::LOG0..=op::LOG4 => self.effects.push((node, Effect::Lasting)),
            op::RETURN | op::REVERT => frame.returned = bytes(0, 1),
            op::CALL | op::CALLCODE => self.pending = [bytes(3, 4), bytes(5, 6)],
            op::DELEGATECALL | op::STATICCALL => self.pending = [bytes(2, 3), bytes(4, 5)],
            // Even a creation that fails raises its creator's nonce.
            op::CREATE | op::CREATE2 | op::SELFDESTRUCT => self.change_accounts(node),
            _ => {}
        }
    }

    /// Any instruction that does more than compute on the stack.
    #[inline(never)]
    fn far_reaching(&mut self, instruction: &mut Instruction<'_, '_>, opcode: u8, place: u32) {
        if matches!(opcode, op::DUPN..=op::EXCHANGE) {
            return self.deep_stack_move(instruction, opcode, place);
        }
        let (takes, leaves) = ARITY[usize::from(opcode)];
        let mut operands = [U256::ZERO; 7];
        operands
            .iter_mut()
            .zip(instruction.stack().iter().rev().take(takes.into()))
            .for_each(|(to, value)| *to = *value);
        let Some(gas) = instruction.execute() else { return self.fault(opcode, place) };
        self.ledger.instructions += gas;

        let has_grown = instruction.memory_bytes() > self.frame.memory.len();
        if has_grown {
            self.frame.memory.resize(instruction.memory_bytes(), GIVEN);
        }
        let inputs = [self.pop_all(takes.into()), self.sources(opcode, &operands)];
        self.last = self.graph.add(Kind::Instruction, place, gas, inputs);
        if has_grown {
            self.frame.memory_size = self.last;
        }
        self.apply(self.last, opcode, &operands);
        // A call's result comes when it ends.
        if leaves && opcode < op::CREATE {
            self.stack.push(self.last);
        }
        self.is_too_large = self.graph.nodes.len() > MAX_NODES;
    }

    fn deep_stack_move(&mut self, instruction: &mut Instruction<'_, '_>, opcode: u8, place: u32) {
        let decoded = DeepStackMove::decode(opcode, instruction.immediate());
        let Some((gas, decoded)) = instruction.execute().zip(decoded) else {
            return self.fault(opcode, place);
        };
        self.ledger.instructions += gas;
        match decoded {
            DeepStackMove::Copy(depth) => self.duplicate(depth, place, gas),
            DeepStackMove::Swap(upper, lower) => self.swap([upper, lower], place, gas),
        }
    }

    /// The top of the stack has depth 0.
    #[inline]
    fn duplicate(&mut self, depth: usize, place: u32, gas: u64) {
        let original = self.stack[self.stack.len() - 1 - depth];
        self.stack.push(self.graph.add(Kind::Instruction, place, gas, [original, GIVEN]));
    }

    #[inline]
    fn swap(&mut self, depths: [usize; 2], place: u32, gas: u64) {
        let [upper, lower] = depths.map(|depth| self.stack.len() - 1 - depth);
        self.stack.swap(upper, lower);
        self.graph.add(Kind::Swap, place, gas, [self.stack[upper], self.stack[lower]]);
    }

    /// A fault decides how its frame ends.
    #[cold]
    fn fault(&mut self, opcode: u8, place: u32) {
        let operands = self.pop_all(ARITY[usize::from(opcode)].0.into());
        self.last = self.graph.add(Kind::Instruction, place, 0, [operands, self.frame.return_size]);
        self.graph.need(self.last, Class::Control);
    }

    fn roll_back(&mut self, (effects, accounts): (usize, NodeId)) {
        self.accounts = accounts;
        for (node, effect) in self.effects.drain(effects..).rev() {
            match effect {
                Effect::Store(slot, earlier) => drop(self.slots.insert(slot, earlier)),
                Effect::Lasting => {}
                Effect::Touch(_) => continue,
            }
            self.graph.need(node, Class::RolledBack);
        }
    }
}

impl Observer for Builder {
    fn start(&mut self, start: &Start) {
        self.ledger.start(start);
    }

    fn enter(&mut self, call: &Call) {
        self.ledger.enter(call);
        if self.is_too_large {
            return;
        }
        let [input, output] = std::mem::take(&mut self.pending);
        let frame = Frame {
            call: self.graph.calls.len(),
            caller: self.last,
            address: call.address,
            is_creation: call.is_creation,
            stack_base: self.stack.len(),
            undo: (self.effects.len(), self.accounts),
            input,
            output,
            ..Frame::default()
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.graph.calls.push(call.clone());
        if !call.value.is_zero() {
            self.change_accounts(self.last);
        } else if call.code_bytes == 0 {
            self.effects.push((self.last, Effect::Touch(call.address)));
        }
        self.begin_stretch();
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if self.is_too_large {
            instruction.execute();
            return;
        }
        let opcode = instruction.opcode();
        let pc = instruction.pc();
        let place = (pc as u32) << 8 | u32::from(opcode);
        if !matches!(opcode, op::ADD..=op::CLZ | op::POP | op::JUMP | op::JUMPI | op::JUMPDEST | op::PUSH0..=op::SWAP16)
        {
            return self.far_reaching(instruction, opcode, place);
        }
        let will_jump = opcode == op::JUMP
            || opcode == op::JUMPI
                && instruction
                    .stack()
                    .iter()
                    .nth_back(1)
                    .is_some_and(|condition| !condition.is_zero());
        let Some(gas) = instruction.execute() else { return self.fault(opcode, place) };
        self.ledger.instructions += gas;
        match opcode {
            op::PUSH0..=op::PUSH32 => {
                self.stack.push(self.graph.add(Kind::Instruction, place, gas, [GIVEN; 2]));
            }
            op::DUP1..=op::DUP16 => self.duplicate(usize::from(opcode - op::DUP1), place, gas),
            op::SWAP1..=op::SWAP16 => {
                self.swap([0, usize::from(opcode - op::SWAP1) + 1], place, gas);
            }
            op::JUMPDEST => {
                let node = self.graph.add(Kind::Instruction, place, gas, [GIVEN; 2]);
                if std::mem::take(&mut self.has_jumped) {
                    self.graph.need(node, Class::Control);
                }
                // Every loop passes here.
                self.is_too_large = self.graph.nodes.len() > MAX_NODES;
            }
            _ => {
                let (takes, leaves) = ARITY[usize::from(opcode)];
                let inputs = [
                    self.pop(),
                    if takes == 2 {
                        self.pop()
                    } else if takes == 1 {
                        GIVEN
                    } else {
                        self.pop_all(2)
                    },
                ];
                let node = self.graph.add(Kind::Instruction, place, gas, inputs);
                if leaves {
                    self.stack.push(node);
                } else if opcode != op::POP {
                    self.graph.need(node, Class::Control);
                    self.has_jumped = will_jump;
                }
            }
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.ledger.exit(exit);
        if self.is_too_large {
            return;
        }
        let caller = self.callers.pop().unwrap_or_default();
        let ended = std::mem::replace(&mut self.frame, caller);
        let is_outermost = self.callers.is_empty();
        self.stack.truncate(ended.stack_base);

        // Without instructions of its own, a call ends with the instruction that made it.
        let mut end = self.graph.join(self.last, ended.caller);
        let mut output = vec![GIVEN; exit.output.len()];
        if exit.is_precompile {
            let input = self.graph.join_all(&self.frame.memory[ended.input.clone()]);
            end = self.graph.join(end, input);
        }
        copy(
            &mut self.graph,
            end,
            part(&ended.memory[ended.returned.clone()], U256::ZERO, output.len()),
            &mut output,
        );

        if ended.is_creation || is_outermost {
            let all = self.graph.join_all(&std::mem::take(&mut output));
            // The code decides whether it can be deployed. A failed creation returns its reason.
            end = self.graph.join(end, all);
            output = vec![end; if exit.result.is_ok() { 0 } else { exit.output.len() }];
        }
        if !exit.result.is_ok() {
            self.roll_back(ended.undo);
        } else if ended.is_creation {
            self.change_accounts(end);
        }
        if is_outermost {
            return self.graph.need(end, Class::Data);
        }

        self.begin_stretch();
        let copied = ended.output.len().min(output.len());
        self.frame.memory[ended.output][..copied].copy_from_slice(&output[..copied]);
        // The result is a joint of its own, so that a swap of it is not needed for the call's sake.
        self.stack.push(self.graph.add(Kind::Joint, 0, 0, [end, GIVEN]));
        (self.frame.return_data, self.frame.return_size) = (output, end);
    }
}

//! The value graph of one transaction, and the class that it gives each instruction.
//!
//! Every node has at most two inputs, both earlier than itself, so one backward pass carries each
//! need to all that feeds it. More inputs go through joints, which are no instructions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::Call;

pub(super) type NodeId = u32;

/// Stands for what no instruction made: the transaction's data, old storage, untouched memory.
pub(super) const GIVEN: NodeId = 0;

/// Why an instruction ran. One that has several reasons is in the first of their classes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    /// An instruction that is, or feeds, an effect that lasts.
    Data,
    /// An instruction that is, or feeds, a jump or a fault.
    Control,
    /// An instruction that is, or feeds, an effect that is undone.
    RolledBack,
    /// An instruction that is, or feeds, a store whose value does not last or was there before.
    RedundantStore,
    /// An instruction that feeds no effect, jump or fault.
    Dead,
}

impl Class {
    /// Its bit in a node's needs. Being dead is having none.
    pub(super) const fn need(self) -> u8 {
        1 << self as u8 & 0b1111
    }

    /// Whether nothing that lasts depends on it, even by way of a branch.
    pub(crate) const fn is_wasted(self) -> bool {
        !matches!(self, Self::Data | Self::Control)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Instruction,
    /// It is needed if a value that it moves is needed later, and makes nothing needed.
    Swap,
    Joint,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub(super) inputs: [NodeId; 2],
    /// The position in the code above, the opcode in the low byte.
    pub(super) place: u32,
    /// [`u16::MAX`] if it is in [`Graph::costly`].
    pub(super) gas: u16,
    pub(super) kind: Kind,
    pub(super) needs: u8,
}

/// Consecutive nodes of one frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub(super) first: NodeId,
    /// A position in [`Graph::calls`].
    pub(super) call: usize,
    /// The instruction that made the call. It is needed for whatever its callee is.
    pub(super) caller: NodeId,
}

/// One node for each executed instruction of a transaction, across all its frames.
#[derive(Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) stretches: Vec<Stretch>,
    pub(super) calls: Vec<Call>,
    /// The gas of the few nodes that cost too much for their own field, by ascending node.
    pub(super) costly: Vec<(NodeId, u64)>,
}

/// An executed instruction.
#[derive(Clone, Copy, Debug)]
pub struct Executed {
    pub(super) id: NodeId,
    /// Its position in the code.
    pub pc: u32,
    /// Its opcode.
    pub opcode: u8,
    /// Its own gas.
    pub gas: u64,
    /// Why it ran.
    pub class: Class,
}

impl Graph {
    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.stretches.clear();
        self.calls.clear();
        self.costly.clear();
        self.nodes.push(Node { inputs: [GIVEN; 2], place: 0, gas: 0, kind: Kind::Joint, needs: 0 });
    }

    #[inline]
    pub(super) fn next_id(&self) -> NodeId {
        self.nodes.len() as NodeId
    }

    #[inline]
    pub(super) fn add(&mut self, kind: Kind, place: u32, gas: u64, inputs: [NodeId; 2]) -> NodeId {
        let id = self.next_id();
        if gas >= u16::MAX.into() {
            self.costly.push((id, gas));
        }
        self.nodes.push(Node {
            inputs,
            place,
            gas: gas.min(u16::MAX.into()) as u16,
            kind,
            needs: 0,
        });
        id
    }

    /// A node that needs both.
    #[inline]
    pub(super) fn join(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (a, b) {
            (GIVEN, only) | (only, GIVEN) => only,
            _ if a == b => a,
            _ => self.add(Kind::Joint, 0, 0, [a, b]),
        }
    }

    pub(super) fn join_all(&mut self, ids: &[NodeId]) -> NodeId {
        ids.chunk_by(|a, b| a == b).fold(GIVEN, |all, run| self.join(all, run[0]))
    }

    #[inline]
    pub(super) fn need(&mut self, id: NodeId, class: Class) {
        self.nodes[id as usize].needs |= class.need();
    }

    pub(super) fn propagate(&mut self) {
        let mut end = self.nodes.len();
        for stretch in self.stretches.iter().rev() {
            let mut all_needs = 0;
            for id in (stretch.first as usize..end).rev() {
                let Node { inputs: [a, b], kind, needs, .. } = self.nodes[id];
                let [a, b] = [a as usize, b as usize];
                if kind == Kind::Swap {
                    self.nodes[id].needs = self.nodes[a].needs | self.nodes[b].needs;
                } else {
                    self.nodes[a].needs |= needs;
                    self.nodes[b].needs |= needs;
                    all_needs |= needs;
                }
            }
            self.nodes[stretch.caller as usize].needs |= all_needs;
            end = stretch.first as usize;
        }
    }

    /// The instructions in the order of execution, in stretches that each have one call.
    pub fn stretches(&self) -> impl Iterator<Item = (&Call, impl Iterator<Item = Executed>)> {
        let ends = self.stretches.iter().skip(1).map(|next| next.first).chain([self.next_id()]);
        self.stretches.iter().zip(ends).map(|(stretch, end)| {
            let nodes = (stretch.first..end).zip(&self.nodes[stretch.first as usize..end as usize]);
            let instructions = nodes.filter(|(_, node)| node.kind != Kind::Joint);
            (&self.calls[stretch.call], instructions.map(|(id, node)| self.executed(id, node)))
        })
    }

    #[inline]
    fn executed(&self, id: NodeId, node: &Node) -> Executed {
        let gas = match node.gas {
            u16::MAX => self.costly[self.costly.partition_point(|(other, _)| *other < id)].1,
            gas => gas.into(),
        };
        let class = <Class as strum::VariantArray>::VARIANTS
            [(node.needs | 0b10000).trailing_zeros() as usize];
        Executed { id, pc: node.place >> 8, opcode: node.place as u8, gas, class }
    }

    /// The instructions whose values one takes.
    pub(super) fn producers(&self, id: NodeId) -> Vec<NodeId> {
        let mut open = self.nodes[id as usize].inputs.to_vec();
        let mut found = std::collections::BTreeSet::new();
        while let Some(id) = open.pop() {
            if id != GIVEN && found.insert(id) && self.nodes[id as usize].kind == Kind::Joint {
                open.extend(self.nodes[id as usize].inputs);
            }
        }
        found.into_iter().filter(|id| self.nodes[*id as usize].kind != Kind::Joint).collect()
    }
}

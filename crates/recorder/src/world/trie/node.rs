use super::{Load, Nodes, Usage};
use alloy_rlp::{EMPTY_STRING_CODE, Encodable, Header};
use alloy_trie::{
    Nibbles, TrieMask,
    nodes::{ExtensionNodeRef, LeafNodeRef, RlpNode, TrieNode},
};
use substate_evm::StateError;

const KEY_NIBBLES: usize = 64;

#[derive(Debug)]
pub(super) enum Node {
    Leaf { rest: Nibbles, value: Vec<u8> },
    Extension { shared: Nibbles, child: Link },
    Branch(Branch),
}

/// Only the children that exist take room: near the leaves, most branches have two.
#[derive(Debug, Default)]
pub(super) struct Branch {
    mask: TrieMask,
    children: Vec<Link>,
}

/// A parent's hold on a node. It has the node's reference, the node itself, or both.
#[derive(Debug, Default)]
pub(super) struct Link {
    /// The node's hash, or its RLP if that is shorter. `None` once the node has changed.
    reference: Option<RlpNode>,
    node: Option<Box<Node>>,
    is_unsaved: bool,
}

impl Link {
    pub(super) const fn to_stored(reference: RlpNode) -> Self {
        Self { reference: Some(reference), node: None, is_unsaved: false }
    }

    pub(super) fn to_new(node: Node, usage: &mut Usage) -> Self {
        usage.in_memory += 1;
        usage.unsaved += 1;
        Self { reference: None, node: Some(Box::new(node)), is_unsaved: true }
    }

    pub(super) fn to_leaf(key: &Nibbles, depth: usize, value: Vec<u8>, usage: &mut Usage) -> Self {
        Self::to_new(Node::Leaf { rest: key.slice(depth..), value }, usage)
    }

    /// The node, which stands at the first `depth` nibbles of `key`.
    #[inline]
    pub(super) fn resolve(
        &mut self,
        key: &Nibbles,
        depth: usize,
        nodes: &mut Nodes<'_, impl Load>,
    ) -> Result<&mut Node, StateError> {
        if self.node.is_none() {
            let reference =
                self.reference.as_ref().expect("a link without its node has a reference");
            let node = match reference.as_hash() {
                Some(hash) => Node::decode(&(nodes.load)(&key.slice(..depth), hash)?, depth),
                None => Node::decode(reference, depth),
            };
            self.node = Some(Box::new(node.map_err(StateError::failed)?));
            nodes.usage.in_memory += 1;
        }
        Ok(self.node.as_deref_mut().expect("it has been loaded"))
    }

    /// The node, about to be changed.
    #[inline]
    pub(super) fn edit(
        &mut self,
        key: &Nibbles,
        depth: usize,
        nodes: &mut Nodes<'_, impl Load>,
    ) -> Result<&mut Node, StateError> {
        self.resolve(key, depth, nodes)?;
        self.reference = None;
        nodes.usage.unsaved += usize::from(!std::mem::replace(&mut self.is_unsaved, true));
        self.resolve(key, depth, nodes)
    }

    /// Hashes whatever has changed below, with `rlp` as scratch space.
    #[inline]
    pub(super) fn reference(&mut self, rlp: &mut Vec<u8>) -> &RlpNode {
        self.reference.get_or_insert_with(|| {
            self.node.as_mut().expect("a link without a reference has its node").encode(rlp);
            RlpNode::from_rlp(rlp)
        })
    }

    pub(super) fn save(
        &mut self,
        path: Nibbles,
        rlp: &mut Vec<u8>,
        store: &mut impl FnMut(&Nibbles, Option<&[u8]>),
    ) {
        let is_unsaved = std::mem::take(&mut self.is_unsaved);
        let Some(node) = self.node.as_deref_mut().filter(|_| is_unsaved) else { return };
        node.encode(rlp);
        store(&path, Some(rlp));
        match node {
            Node::Leaf { .. } => {}
            Node::Extension { shared, child } => child.save(path.join(shared), rlp, store),
            Node::Branch(Branch { mask, children }) => {
                for (nibble, child) in
                    mask.iter().zip(children).filter(|(_, child)| child.is_unsaved)
                {
                    child.save(path.join(&Nibbles::from_nibbles([nibble])), rlp, store);
                }
            }
        }
    }
}

impl Default for Node {
    fn default() -> Self {
        Self::Branch(Branch::default())
    }
}

impl Node {
    /// A leaf or an extension, moved to where it has these nibbles of its own.
    pub(super) fn with_nibbles(mut self, nibbles: Nibbles) -> Self {
        if let Self::Leaf { rest: own, .. } | Self::Extension { shared: own, .. } = &mut self {
            *own = nibbles;
        }
        self
    }

    /// Refuses a node that does not fit its depth, so that no walk can run off the end of a key.
    fn decode(rlp: &[u8], depth: usize) -> Result<Self, alloy_rlp::Error> {
        let room = KEY_NIBBLES - depth;
        match alloy_rlp::decode_exact(rlp)? {
            TrieNode::Leaf(leaf) if leaf.key.len() == room => {
                Ok(Self::Leaf { rest: leaf.key, value: leaf.value })
            }
            TrieNode::Extension(extension) if (1..room).contains(&extension.key.len()) => {
                Ok(Self::Extension {
                    shared: extension.key,
                    child: Link::to_stored(extension.child),
                })
            }
            TrieNode::Branch(branch) if room > 0 && branch.stack.len() > 1 => {
                Ok(Self::Branch(Branch {
                    mask: branch.state_mask,
                    children: branch.stack.into_iter().map(Link::to_stored).collect(),
                }))
            }
            _ => Err(alloy_rlp::Error::Custom("a trie node does not fit its place")),
        }
    }

    /// Replaces the contents of `rlp`.
    fn encode(&mut self, rlp: &mut Vec<u8>) {
        match self {
            Self::Leaf { rest, value } => {
                rlp.clear();
                LeafNodeRef::new(rest, value).encode(rlp);
            }
            Self::Extension { shared, child } => {
                let child = child.reference(rlp);
                rlp.clear();
                ExtensionNodeRef::new(shared, child).encode(rlp);
            }
            // alloy's encoder wants the references side by side, which would mean copying them.
            Self::Branch(Branch { mask, children }) => {
                let references: usize =
                    children.iter_mut().map(|child| child.reference(rlp).len()).sum();
                rlp.clear();
                Header { list: true, payload_length: references + 17 - children.len() }.encode(rlp);
                let mut references = children.iter().flat_map(|child| &child.reference);
                for nibble in 0..16 {
                    match mask.is_bit_set(nibble).then(|| references.next()).flatten() {
                        Some(reference) => rlp.extend_from_slice(reference),
                        None => rlp.push(EMPTY_STRING_CODE),
                    }
                }
                rlp.push(EMPTY_STRING_CODE);
            }
        }
    }
}

impl Branch {
    const fn position(&self, nibble: u8) -> usize {
        (self.mask.get() & ((1 << nibble) - 1)).count_ones() as usize
    }

    #[inline]
    pub(super) fn child(&mut self, nibble: u8) -> Option<&mut Link> {
        let position = self.position(nibble);
        self.mask.is_bit_set(nibble).then(|| &mut self.children[position])
    }

    pub(super) fn add(&mut self, nibble: u8, child: Link) {
        self.children.reserve_exact(1);
        self.children.insert(self.position(nibble), child);
        self.mask.set_bit(nibble);
    }

    pub(super) fn remove(&mut self, nibble: u8) {
        self.children.remove(self.position(nibble));
        self.mask.unset_bit(nibble);
    }

    pub(super) fn take_only_child(&mut self) -> Option<(u8, Link)> {
        let nibble = self.mask.first_set_bit_index().filter(|_| self.children.len() == 1)?;
        Some((nibble, self.children.pop()?))
    }
}

//! A Merkle Patricia trie that stays in memory between blocks, and loads nodes when it meets them.
//!
//! alloy-trie encodes the nodes; it has no trie that can be changed. Keys are all 32 bytes long.

mod node;
#[cfg(test)]
mod tests;

use alloy_primitives::{B256, Bytes, keccak256};
use alloy_trie::{EMPTY_ROOT_HASH, Nibbles, nodes::RlpNode};
use node::{Branch, Link, Node};
use substate_evm::StateError;

/// Counts of nodes, by which the owner of some tries knows when to save and when to unload them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) in_memory: usize,
    pub(crate) unsaved: usize,
}

impl Usage {
    /// About what one node takes in memory.
    pub(crate) const NODE_BYTES: usize = 256;
}

/// How one trie gets the RLP of a node from its path and its hash.
pub(super) trait Load: Fn(&Nibbles, B256) -> Result<Bytes, StateError> {}
impl<F: Fn(&Nibbles, B256) -> Result<Bytes, StateError>> Load for F {}

pub(super) struct Nodes<'a, L> {
    pub(super) load: L,
    pub(super) usage: &'a mut Usage,
}

#[derive(Debug, Default)]
pub(super) struct Trie {
    root: Option<Link>,
    /// Paths that have lost their node since the last save.
    vacated: Vec<Nibbles>,
}

impl Trie {
    pub(super) fn new(root: B256) -> Self {
        let root = (root != EMPTY_ROOT_HASH).then(|| Link::to_stored(RlpNode::word_rlp(&root)));
        Self { root, vacated: Vec::new() }
    }

    pub(super) const fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    pub(super) fn get(
        &mut self,
        key: B256,
        nodes: &mut Nodes<'_, impl Load>,
    ) -> Result<Option<&[u8]>, StateError> {
        let key = Nibbles::unpack_array(&key);
        let mut next = self.root.as_mut();
        let mut depth = 0;
        while let Some(link) = next {
            next = match link.resolve(&key, depth, nodes)? {
                Node::Leaf { rest, value } => return Ok(key.ends_with(rest).then_some(value)),
                Node::Extension { shared, child } => {
                    let is_on_path = key.slice(depth..).starts_with(shared);
                    depth += shared.len();
                    is_on_path.then_some(child)
                }
                Node::Branch(branch) => {
                    depth += 1;
                    branch.child(key.get_unchecked(depth - 1))
                }
            };
        }
        Ok(None)
    }

    /// Sets leaves, or with `None` removes them.
    ///
    /// Removals come last. A branch that loses all but one child needs that child's node, and a
    /// witness holds only those that this order needs.
    pub(super) fn update(
        &mut self,
        leaves: impl IntoIterator<Item = (B256, Option<Vec<u8>>)>,
        nodes: &mut Nodes<'_, impl Load>,
    ) -> Result<(), StateError> {
        let mut removals = Vec::new();
        for (hash, value) in leaves {
            let key = Nibbles::unpack_array(&hash);
            match (value, &mut self.root) {
                (Some(value), Some(root)) => insert(root, &key, 0, value, nodes)?,
                (Some(value), root) => {
                    *root = Some(Link::to_new(Node::Leaf { rest: key, value }, nodes.usage));
                }
                (None, _) => removals.push(hash),
            }
        }
        for hash in removals {
            if self.get(hash, nodes)?.is_some()
                && let Some(root) = &mut self.root
                && remove(root, &Nibbles::unpack_array(&hash), 0, nodes, &mut self.vacated)?
            {
                self.root = None;
            }
        }
        Ok(())
    }

    pub(super) fn root(&mut self) -> B256 {
        self.root.as_mut().map_or(EMPTY_ROOT_HASH, |root| {
            let reference = root.reference(&mut Vec::new());
            reference.as_hash().unwrap_or_else(|| keccak256(reference))
        })
    }

    /// Gives `store` each vacated path with `None`, and then each changed node's path and RLP.
    pub(super) fn save(&mut self, mut store: impl FnMut(&Nibbles, Option<&[u8]>)) {
        std::mem::take(&mut self.vacated).iter().for_each(|path| store(path, None));
        if let Some(root) = &mut self.root {
            root.save(Nibbles::new(), &mut Vec::new(), &mut store);
        }
    }
}

fn insert(
    link: &mut Link,
    key: &Nibbles,
    depth: usize,
    value: Vec<u8>,
    nodes: &mut Nodes<'_, impl Load>,
) -> Result<(), StateError> {
    let node = link.edit(key, depth, nodes)?;
    let own = match node {
        Node::Branch(branch) => {
            let nibble = key.get_unchecked(depth);
            match branch.child(nibble) {
                Some(child) => insert(child, key, depth + 1, value, nodes)?,
                None => branch.add(nibble, Link::to_leaf(key, depth + 1, value, nodes.usage)),
            }
            return Ok(());
        }
        Node::Leaf { rest, value: old } if key.ends_with(rest) => {
            *old = value;
            return Ok(());
        }
        Node::Extension { shared, child } if key.slice(depth..).starts_with(shared) => {
            return insert(child, key, depth + shared.len(), value, nodes);
        }
        Node::Leaf { rest: own, .. } | Node::Extension { shared: own, .. } => *own,
    };

    // The key leaves this node's own nibbles part of the way along, so a branch goes there.
    let common = own.common_prefix_length(&key.slice(depth..));
    let tail = own.slice(common + 1..);
    let pushed_down = match std::mem::take(node) {
        Node::Extension { child, .. } if tail.is_empty() => child,
        old => Link::to_new(old.with_nibbles(tail), nodes.usage),
    };
    let mut branch = Branch::default();
    branch.add(own.get_unchecked(common), pushed_down);
    let fork = depth + common;
    branch.add(key.get_unchecked(fork), Link::to_leaf(key, fork + 1, value, nodes.usage));
    *node = match common {
        0 => Node::Branch(branch),
        _ => {
            let child = Link::to_new(Node::Branch(branch), nodes.usage);
            Node::Extension { shared: own.slice(..common), child }
        }
    };
    Ok(())
}

/// Removes a key that is there. Returns whether `link` itself was its leaf, and so must go.
fn remove(
    link: &mut Link,
    key: &Nibbles,
    depth: usize,
    nodes: &mut Nodes<'_, impl Load>,
    vacated: &mut Vec<Nibbles>,
) -> Result<bool, StateError> {
    let node = link.edit(key, depth, nodes)?;
    let (shared, mut child) = match node {
        Node::Leaf { .. } => {
            vacated.push(key.slice(..depth));
            return Ok(true);
        }
        Node::Extension { shared, child } => {
            remove(child, key, depth + shared.len(), nodes, vacated)?;
            (*shared, std::mem::take(child))
        }
        Node::Branch(branch) => {
            let nibble = key.get_unchecked(depth);
            let child = branch.child(nibble).expect("the key is there");
            if remove(child, key, depth + 1, nodes, vacated)? {
                branch.remove(nibble);
            }
            let Some((nibble, only)) = branch.take_only_child() else { return Ok(false) };
            (Nibbles::from_nibbles([nibble]), only)
        }
    };

    // One child is left below. Unless it is a branch, it takes this node's place.
    let path = key.slice(..depth).join(&shared);
    let below = child.resolve(&path, path.len(), nodes)?;
    *node = match below {
        Node::Branch(_) => Node::Extension { shared, child },
        Node::Leaf { rest: own, .. } | Node::Extension { shared: own, .. } => {
            vacated.push(path);
            let joined = shared.join(own);
            std::mem::take(below).with_nibbles(joined)
        }
    };
    Ok(false)
}

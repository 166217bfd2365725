//! A world held in Merkle tries, whose nodes come from the archive or from a witness.

use super::{
    World,
    trie::{Nodes, Trie, Usage},
};
use alloy_primitives::{
    Address, B256, Bytes, U256, keccak256,
    map::{AddressMap, B256Map, Entry, U256Map},
};
use alloy_trie::{EMPTY_ROOT_HASH, Nibbles, TrieAccount};
use substate_evm::{Code, State, StateError};
use substate_model::{Account, AccountWrite};

/// Where a node stands.
#[derive(Clone, Copy)]
pub(crate) struct NodeKey<'a> {
    /// The hashed address whose storage it is in; `None` for the account trie.
    pub(crate) owner: Option<B256>,
    pub(crate) path: &'a Nibbles,
}

/// What a [`MerkleWorld`] does not have in memory.
pub(crate) trait MerkleSource {
    /// The RLP of the node that has this place and this hash.
    fn node(&self, key: NodeKey<'_>, hash: B256) -> Result<Bytes, StateError>;
    fn code(&self, hash: B256) -> Result<Bytes, StateError>;
    fn block_hash(&self, number: u64) -> Result<B256, StateError>;
}

/// Changes are collected, and reach the tries only when a root is asked for.
#[derive(Debug)]
pub(crate) struct MerkleWorld<S> {
    pub(crate) source: S,
    accounts: Trie,
    loaded: AddressMap<Loaded>,
    changed: Vec<Address>,
    /// The owners of the storage tries that were dropped since the last save.
    wiped: Vec<B256>,
    code: B256Map<Code>,
    pub(crate) usage: Usage,
    /// If present, an account that the source has no nodes for is listed here and read as absent.
    pub(crate) assumed_absent: Option<Vec<Address>>,
}

#[derive(Debug)]
struct Loaded {
    hashed_address: B256,
    account: Option<Account>,
    storage: Trie,
    /// Slots written since the last root.
    pending: U256Map<U256>,
    is_changed: bool,
}

fn nodes<'a, S: MerkleSource>(
    source: &'a S,
    owner: Option<B256>,
    usage: &'a mut Usage,
) -> Nodes<'a, impl Fn(&Nibbles, B256) -> Result<Bytes, StateError> + 'a> {
    Nodes { load: move |path: &Nibbles, hash| source.node(NodeKey { owner, path }, hash), usage }
}

fn decode<T: alloy_rlp::Decodable>(leaf: Option<&[u8]>) -> Result<Option<T>, StateError> {
    leaf.map(alloy_rlp::decode_exact).transpose().map_err(StateError::failed)
}

impl<S: MerkleSource> MerkleWorld<S> {
    pub(crate) fn new(source: S, root: B256) -> Self {
        let (loaded, changed, wiped, code, usage) = Default::default();
        Self {
            source,
            accounts: Trie::new(root),
            loaded,
            changed,
            wiped,
            code,
            usage,
            assumed_absent: None,
        }
    }

    fn load(&mut self, address: Address) -> Result<&mut Loaded, StateError> {
        let new = match self.loaded.entry(address) {
            Entry::Occupied(loaded) => return Ok(loaded.into_mut()),
            Entry::Vacant(new) => new,
        };
        let hashed_address = keccak256(address);
        let leaf =
            self.accounts.get(hashed_address, &mut nodes(&self.source, None, &mut self.usage));
        let leaf = match (leaf, &mut self.assumed_absent) {
            (Err(_), Some(assumed)) => {
                assumed.push(address);
                None
            }
            (leaf, _) => decode::<TrieAccount>(leaf?)?,
        };
        self.usage.in_memory += 1;
        Ok(new.insert(Loaded {
            hashed_address,
            account: leaf.map(|a| Account {
                nonce: a.nonce,
                balance: a.balance,
                code_hash: a.code_hash,
            }),
            storage: Trie::new(leaf.map_or(EMPTY_ROOT_HASH, |account| account.storage_root)),
            pending: U256Map::default(),
            is_changed: false,
        }))
    }

    /// Brings the tries up to date, and hashes the nodes that changed.
    pub(crate) fn state_root(&mut self) -> Result<B256, StateError> {
        let mut leaves = Vec::with_capacity(self.changed.len());
        for address in self.changed.drain(..) {
            let own = self.loaded.get_mut(&address).expect("changed accounts are loaded");
            own.is_changed = false;
            let slots = std::mem::take(&mut own.pending).into_iter().map(|(key, value)| {
                (
                    keccak256(key.to_be_bytes::<32>()),
                    (!value.is_zero()).then(|| alloy_rlp::encode(value)),
                )
            });
            own.storage.update(
                slots,
                &mut nodes(&self.source, Some(own.hashed_address), &mut self.usage),
            )?;
            let leaf = own.account.map(|Account { nonce, balance, code_hash }| {
                alloy_rlp::encode(TrieAccount {
                    nonce,
                    balance,
                    storage_root: own.storage.root(),
                    code_hash,
                })
            });
            leaves.push((own.hashed_address, leaf));
        }
        self.accounts.update(leaves, &mut nodes(&self.source, None, &mut self.usage))?;
        Ok(self.accounts.root())
    }

    /// The owners whose stored nodes are all obsolete. They must be deleted before [`Self::save`].
    pub(crate) fn take_wiped(&mut self) -> Vec<B256> {
        std::mem::take(&mut self.wiped)
    }

    /// Hands over the nodes that changed or went away between the last save and the last root.
    pub(crate) fn save(&mut self, mut store: impl FnMut(NodeKey<'_>, Option<&[u8]>)) {
        let storage =
            self.loaded.values_mut().map(|own| (Some(own.hashed_address), &mut own.storage));
        for (owner, trie) in storage.chain([(None, &mut self.accounts)]) {
            trie.save(|path, node| store(NodeKey { owner, path }, node));
        }
        self.usage.unsaved = 0;
    }

    fn keep_code(&mut self, hash: B256, code: Code) {
        self.usage.in_memory += code.bytes().len() / Usage::NODE_BYTES;
        self.code.insert(hash, code);
    }
}

impl<S: MerkleSource> State for MerkleWorld<S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        Ok(self.load(address)?.account)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        // A vacant account writes storage only before Spurious Dragon, with a root after each time.
        Ok(!self.load(address)?.storage.is_empty())
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        if let Some(value) = self.load(address)?.pending.get(&key) {
            return Ok(*value);
        }
        let own = self.loaded.get_mut(&address).expect("it has just been loaded");
        let mut nodes = nodes(&self.source, Some(own.hashed_address), &mut self.usage);
        Ok(decode(own.storage.get(keccak256(key.to_be_bytes::<32>()), &mut nodes)?)?
            .unwrap_or_default())
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        if let Some(code) = self.code.get(&hash) {
            return Ok(code.clone());
        }
        let code = Code::new(self.source.code(hash)?);
        self.keep_code(hash, code.clone());
        Ok(code)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.source.block_hash(number)
    }
}

impl<S: MerkleSource> World for MerkleWorld<S> {
    fn apply(
        &mut self,
        writes: &[AccountWrite],
        code: Vec<(B256, Code)>,
    ) -> Result<(), StateError> {
        code.into_iter().for_each(|(hash, code)| self.keep_code(hash, code));
        for write in writes {
            let own = self.load(write.address)?;
            let was_changed = std::mem::replace(&mut own.is_changed, true);
            own.account = write.account;
            own.pending.extend(write.storage.iter().map(|slot| (slot.key, slot.value)));
            if write.account.is_none() {
                (own.storage, own.pending) = Default::default();
                let owner = own.hashed_address;
                self.wiped.push(owner);
            }
            self.changed.extend((!was_changed).then_some(write.address));
        }
        Ok(())
    }

    fn root(&mut self) -> Result<Option<B256>, StateError> {
        self.state_root().map(Some)
    }
}

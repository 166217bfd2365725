use super::JsonBlock;
use crate::{
    InputError,
    world::{Listing, MerkleWorld, Witness},
};
use alloy_consensus::Header;
use alloy_primitives::{
    B256, Bytes,
    map::{AddressMap, B256Map},
};
use serde::Deserialize;
use std::{collections::BTreeMap, path::Path};
use substate_evm::StateError;
use substate_files::{parse_json, read_text};

/// One block with the state that executing it takes.
pub(crate) struct Bundle {
    pub(crate) block: JsonBlock,
    pub(crate) ommers: Vec<Header>,
    pub(crate) state: BundleState,
    pub(crate) block_hashes: BTreeMap<u64, B256>,
}

pub(crate) enum BundleState {
    Flat(AddressMap<Listing>),
    Witness(WitnessJson),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BundleJson {
    block: JsonBlock,
    ommers: Option<Vec<Header>>,
    prestate: Option<AddressMap<Listing>>,
    witness: Option<WitnessJson>,
    #[serde(default)]
    block_hashes: BTreeMap<u64, B256>,
}

impl Bundle {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let BundleJson { block, ommers, prestate, witness, block_hashes } =
            parse_json(&read_text(path)?)?;
        let state = (witness.map(BundleState::Witness).or(prestate.map(BundleState::Flat)))
            .ok_or_else(|| InputError::Invalid("it has neither `prestate` nor `witness`".into()))?;
        Ok(Self { block, ommers: ommers.unwrap_or_default(), state, block_hashes })
    }
}

/// The answer to `debug_executionWitness`.
#[derive(Debug, Deserialize)]
pub(crate) struct WitnessJson {
    state: Vec<Bytes>,
    codes: Vec<Bytes>,
    headers: Vec<AnyHeader>,
}

/// reth sends headers as RLP, and geth as objects.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum AnyHeader {
    Rlp(Bytes),
    Json(Box<Header>),
}

impl WitnessJson {
    /// The state at the parent of `child`. Only headers that `child` descends from are believed.
    pub(crate) fn into_world(self, child: &Header) -> Result<MerkleWorld<Witness>, StateError> {
        let headers = self.headers.into_iter().filter_map(|header| match header {
            AnyHeader::Rlp(rlp) => alloy_rlp::decode_exact(rlp).ok(),
            AnyHeader::Json(header) => Some(*header),
        });
        let headers: B256Map<Header> =
            headers.map(|header: Header| (header.hash_slow(), header)).collect();
        let parent = (headers.get(&child.parent_hash))
            .ok_or_else(|| StateError::failed("the witness lacks the parent's header"))?;

        let lineage = std::iter::successors(Some(child), |header| headers.get(&header.parent_hash));
        let mut witness: Witness = self.state.into_iter().chain(self.codes).collect();
        witness
            .block_hashes
            .extend((0..child.number).rev().zip(lineage.map(|header| header.parent_hash)));

        Ok(MerkleWorld::new(witness, parent.state_root))
    }
}

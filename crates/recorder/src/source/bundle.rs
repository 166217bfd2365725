use super::{JsonBlock, Outline, RawBlock};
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
use serde_json::value::RawValue;
use std::{collections::BTreeMap, path::Path};
use substate_evm::StateError;
use substate_files::{parse_json, parse_part, read_text};

/// One block with the state that executing it takes.
pub(crate) struct Bundle {
    pub(crate) block: JsonBlock,
    pub(crate) ommers: Vec<Header>,
    pub(crate) state: BundleState,
    pub(crate) block_hashes: BTreeMap<u64, B256>,
}

pub(crate) enum BundleState {
    /// The state before the block.
    Flat(AddressMap<Listing>),
    /// The state before each transaction, as far as that one reads it.
    Traces(Vec<AddressMap<Listing>>),
    Witness(WitnessJson),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parts<'a> {
    #[serde(borrow)]
    block: Option<&'a RawValue>,
    ommers: Option<Vec<&'a RawValue>>,
    prestate: Option<&'a RawValue>,
    witness: Option<&'a RawValue>,
    #[serde(default)]
    block_hashes: BTreeMap<u64, B256>,
}

impl Bundle {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let document = &read_text(path)?;
        let Parts { block, ommers, prestate, witness, block_hashes } = parse_json(document)?;
        let answer = |path: &str, saved| Saved::new(document, path.to_owned(), saved);
        let state = match (witness, prestate) {
            (Some(witness), _) => BundleState::Witness(answer("witness", witness)?.parse()?),
            (None, Some(prestate)) => answer("prestate", prestate)?.state()?,
            (None, None) => {
                return Err(InputError::Invalid("it has neither `prestate` nor `witness`".into()));
            }
        };
        let block =
            answer("block", block.ok_or_else(|| InputError::Invalid("it has no `block`".into()))?)?;
        let ommers = ommers.into_iter().flatten().map(|ommer| answer("ommers", ommer)?.parse());
        let mut ommers: Vec<Header> = ommers.collect::<Result<_, _>>()?;
        let block: JsonBlock = if block.json.starts_with('"') {
            let mut block = block.rlp_block()?;
            ommers = std::mem::take(&mut block.body.ommers);
            block.into()
        } else {
            block.parse().map_err(|error| match Outline::of(block.json).foreign_type() {
                Some(problem) => InputError::Invalid(format!("block: {problem}")),
                None => error,
            })?
        };
        if let BundleState::Traces(traces) = &state
            && traces.len() != block.transactions.len()
        {
            let problem =
                format!("prestate: its {} traces are not one for each transaction", traces.len());
            return Err(InputError::Invalid(problem));
        }
        Ok(Self { block, ommers, state, block_hashes })
    }
}

/// A node's answer within a bundle.
struct Saved<'a> {
    document: &'a str,
    path: String,
    json: &'a str,
}

impl<'a> Saved<'a> {
    /// Takes it out of a JSON-RPC response, or out of the like wrapping of one trace of a block.
    fn new(document: &'a str, path: String, saved: &'a RawValue) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Response<'a> {
            #[serde(borrow)]
            result: Option<&'a RawValue>,
            error: Option<&'a RawValue>,
        }
        let mut answer = Self { document, path, json: saved.get() };
        let first_key = answer.json.strip_prefix('{').and_then(|rest| rest.split('"').nth(1));
        if matches!(first_key, Some("jsonrpc" | "id" | "result" | "error" | "txHash")) {
            let Response { result, error } = answer.parse()?;
            let Some(result) = result else {
                let said: String = error.map_or("null", RawValue::get).chars().take(300).collect();
                let problem = format!(
                    "{}: the node gave no result, but {}",
                    answer.path,
                    said.replace(char::is_control, "")
                );
                return Err(InputError::Invalid(problem));
            };
            answer.json = result.get();
        }
        Ok(answer)
    }

    fn parse<T: Deserialize<'a>>(&self) -> Result<T, InputError> {
        parse_part(self.document, &self.path, self.json)
    }

    fn state(&self) -> Result<BundleState, InputError> {
        if !self.json.starts_with('[') {
            return self.parse().map(BundleState::Flat);
        }
        let trace = |(index, trace)| {
            Self::new(self.document, format!("{}[{index}]", self.path), trace)?.parse()
        };
        let traces = self.parse::<Vec<&RawValue>>()?.into_iter().enumerate().map(trace);
        traces.collect::<Result<_, _>>().map(BundleState::Traces)
    }

    /// The answer to `debug_getRawBlock`.
    fn rlp_block(&self) -> Result<crate::Block, InputError> {
        let raw = RawBlock { offset: 0, rlp: self.parse::<Bytes>()?.into() };
        raw.block().map_err(|error| InputError::Invalid(format!("{}: {error}", self.path)))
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

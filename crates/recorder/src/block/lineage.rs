//! The last few blocks of a chain: all that judging the next one takes.

use super::{
    Prepared,
    header_rules::{Inherited, check_against_parent, check_alone, fork_of},
};
use crate::{BlockFault, SealedHeader, error::require};
use alloy_consensus::Header;
use alloy_primitives::{B256, U256};
use std::collections::VecDeque;
use substate_model::{ChainRules, Fork};

/// A block as its descendants need it.
#[derive(Clone, Debug)]
pub(crate) struct Ancestor {
    pub(crate) header: SealedHeader,
    pub(crate) total_difficulty: U256,
    pub(crate) ommer_hashes: Vec<B256>,
}

/// A chain's head and its nearest ancestors, newest first.
#[derive(Clone, Debug)]
pub(crate) struct Lineage(VecDeque<Ancestor>);

impl Lineage {
    /// An ommer's parent is at most this many generations above the block that includes it.
    pub(crate) const DEPTH: usize = 7;

    pub(crate) fn starting_at(genesis: Header) -> Self {
        let total_difficulty = genesis.difficulty;
        let header = SealedHeader::new(genesis);
        Self([Ancestor { header, total_difficulty, ommer_hashes: Vec::new() }].into())
    }

    /// From ancestors in any order; `None` if there are none.
    pub(crate) fn of(mut ancestors: Vec<Ancestor>) -> Option<Self> {
        ancestors.sort_by_key(|ancestor| std::cmp::Reverse(ancestor.header.number));
        (!ancestors.is_empty()).then(|| Self(ancestors.into()))
    }

    pub(crate) fn head(&self) -> &Ancestor {
        &self.0[0]
    }

    /// A child of the head, as an ancestor in its turn.
    pub(crate) fn child(&self, header: &SealedHeader, ommers: &[Header]) -> Ancestor {
        Ancestor {
            header: header.clone(),
            total_difficulty: self.head().total_difficulty.saturating_add(header.difficulty),
            ommer_hashes: ommers.iter().map(Header::hash_slow).collect(),
        }
    }

    pub(crate) fn push(&mut self, child: Ancestor) {
        self.0.push_front(child);
        self.0.truncate(Self::DEPTH);
    }

    /// The fork of a child of the head at this time, and the header fields that it inherits.
    pub(crate) fn next(&self, rules: &ChainRules, timestamp: u64) -> (Fork, Inherited) {
        let parent = &self.head().header;
        let fork =
            rules.fork_at(parent.number + 1, timestamp, self.has_merged(rules).unwrap_or(false));
        (fork, Inherited::new(rules, parent, fork, timestamp))
    }

    /// `None` where the rules leave it to the block to say.
    fn has_merged(&self, rules: &ChainRules) -> Option<bool> {
        let head = self.head();
        let is_reached =
            rules.terminal_total_difficulty.map(|terminal| head.total_difficulty >= terminal);
        if head.header.difficulty.is_zero() { Some(true) } else { is_reached }
    }

    /// Checks that a block may follow the head. Ethash seals are not checked.
    pub(crate) fn check(&self, rules: &ChainRules, block: &Prepared) -> Result<(), BlockFault> {
        let header = &block.header;
        let parent = &self.head().header;
        BlockFault::compare("parentHash", header.parent_hash, parent.hash())?;
        if let Some(has_merged) = self.has_merged(rules) {
            require!(
                has_merged == header.difficulty.is_zero(),
                "the difficulty is {}, but the terminal total difficulty is {}",
                header.difficulty,
                if has_merged { "reached" } else { "not reached" }
            );
        }
        check_against_parent(rules, header, parent)?;

        let ommers = block.ommers.as_deref().unwrap_or_default();
        require!(ommers.len() <= 2, "it has {} ommers, over 2", ommers.len());
        for (index, ommer) in ommers.iter().enumerate() {
            require!(!ommers[..index].contains(ommer), "it has the same ommer twice");
            (self.check_ommer(rules, ommer))
                .map_err(|fault| BlockFault::Rule(format!("ommer {index}: {fault}")))?;
        }
        Ok(())
    }

    fn check_ommer(&self, rules: &ChainRules, ommer: &Header) -> Result<(), BlockFault> {
        let hash = ommer.hash_slow();
        let is_in_chain =
            |kin: &Ancestor| kin.header.hash() == hash || kin.ommer_hashes.contains(&hash);
        require!(!self.0.iter().any(is_in_chain), "{hash} is already in the chain");
        require!(fork_of(rules, ommer) < Fork::Paris, "it is a proof-of-stake block");
        let Some(parent) = self.0.iter().skip(1).find(|kin| kin.header.hash() == ommer.parent_hash)
        else {
            return Err(BlockFault::Rule(format!(
                "its parent {} is no near ancestor",
                ommer.parent_hash
            )));
        };
        check_alone(rules, ommer)?;
        check_against_parent(rules, ommer, &parent.header)
    }
}

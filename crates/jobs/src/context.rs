//! What an analysis is set up from, besides its own options.

use crate::{JobError, Proposal, RuleOptions, Workspace, source::ChainNode};
use std::sync::{Arc, atomic::AtomicBool};
use substate_analysis::what_if::{Change, MessageChange, Target, WhatIf};
use substate_model::{BlockRanges, Fork, Selection};
use substate_replayer::History;
use substate_symbols::{Names, Symbols};

/// What an analysis is set up from, besides its own options.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// What the job runs on.
    pub workspace: &'a Workspace,
    /// The transactions that it works on.
    pub selection: &'a Selection,
    /// The blocks that it sees.
    pub held: &'a BlockRanges,
    /// The forks of the selected blocks, on a worker, which has only some of those blocks.
    pub(crate) forks: Option<&'a [Fork]>,
    pub(crate) rules: &'a RuleOptions,
    pub(crate) names: Option<&'a Names>,
    /// The source to ask, and the flag that interrupts that. Checking a job asks no node.
    pub(crate) node: Option<(&'a str, &'a Arc<AtomicBool>)>,
}

impl Context<'_> {
    /// All that a [`StateAt`](substate_replayer::StateAt) needs.
    pub fn history(&self) -> Result<History, JobError> {
        ChainNode::history(self.workspace, self.held.clone(), self.node)
    }

    /// The names of slots, calls, events and reverts: those that were given, and common standards'.
    pub fn symbols(&self) -> Symbols {
        self.names.map_or_default(Names::symbols).with_standards()
    }

    /// Whether any names were given.
    pub const fn has_names(&self) -> bool {
        self.names.is_some()
    }

    /// The rules and the state that are asked for, unless those are history's.
    pub fn proposal(&self) -> Result<Option<Proposal>, JobError> {
        if self.rules.first_given().is_none() {
            return Ok(None);
        }
        match self.forks {
            Some(forks) => self.rules.proposal(forks),
            None => {
                self.rules.proposal(&selected_forks(self.workspace, self.selection, self.held)?)
            }
        }
    }

    /// What is to be run in the place of history, if anything is.
    pub fn what_if(&self, message: MessageChange) -> Result<Option<WhatIf>, JobError> {
        let change = match self.proposal()? {
            Some(proposal) => proposal.change,
            None if message == MessageChange::default() => return Ok(None),
            None => Change::to(Target::Own),
        };
        Ok(Some(WhatIf { change, message, history: self.history()? }))
    }
}

/// The forks of the selected blocks.
pub(crate) fn selected_forks(
    workspace: &Workspace,
    selection: &Selection,
    held: &BlockRanges,
) -> Result<Vec<Fork>, JobError> {
    let blocks = match &selection.blocks {
        Some(wanted) => wanted.intersection(held),
        None => held.clone(),
    };
    let (Some(range), Some(last)) = (blocks.as_slice().first(), blocks.last()) else {
        return Ok(Vec::new());
    };
    let archive = workspace.archive()?;
    let span = archive.held_summary(range.first)?.fork..=archive.held_summary(last)?.fork;
    Ok(Fork::ALL.iter().copied().filter(|fork| span.contains(fork)).collect())
}

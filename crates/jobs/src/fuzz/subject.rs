//! What a search is about: contracts in the archive, or those of a scenario.

use super::{FuzzSpec, MAX_CONTRACTS};
use crate::{JobError, Progress, Run};
use alloy_primitives::Address;
use itertools::Itertools;
use substate_fuzz::{CallCounts, FuzzError, Recording};
use substate_model::{BlockRanges, Selection};
use substate_replayer::{History, Plan};
use substate_scenario::{Document, Host};
use substate_sequence::Setup;
use substate_symbols::{Names, Symbols, unknown};

pub(super) enum Subject {
    Recorded {
        plan: Plan,
        history: History,
    },
    Scenario {
        setup: Box<Setup>,
        /// The contracts under test, which one campaign fuzzes together.
        boundary: Vec<Address>,
        archive: Option<(Plan, History)>,
    },
}

impl FuzzSpec {
    pub(super) fn document(&self) -> Result<Option<Document>, JobError> {
        let inline = self.scenario.as_ref().map(|value| Document::of(value, "the scenario".into()));
        Ok(inline.or_else(|| self.scenario_file.as_deref().map(Document::read)).transpose()?)
    }
}

impl Subject {
    pub(super) fn of(spec: &FuzzSpec, run: &Run<'_>) -> Result<Self, JobError> {
        let source = spec.source.as_deref();
        let Some(document) = spec.document()? else {
            let mut selection = spec.selection.clone();
            if !selection.address.is_empty() {
                selection.address.extend(&spec.with);
            }
            return Ok(Self::Recorded {
                plan: run.plan(&selection)?,
                history: run.history(source)?,
            });
        };
        let history = document.needs_archive().then(|| run.history(source)).transpose()?;
        let setup = document.set_up(&Host {
            sources: run.workspace.local_files.as_ref(),
            history: history.as_ref(),
            browser: &run.workspace.browser,
            report_bytes: &Default::default(),
            cancel: run.cancel,
        })?;
        let boundary = boundary(&spec.target, &setup)?;
        let archive =
            history.map(|history| run.plan(&Selection::default()).map(|plan| (plan, history)));
        Ok(Self::Scenario { setup: setup.into(), boundary, archive: archive.transpose()? })
    }

    /// A scenario's own names, and those that are given.
    pub(super) fn symbols(&self, names: Option<&Names>) -> Symbols {
        match self {
            Self::Recorded { .. } => names.map_or_default(Names::symbols),
            Self::Scenario { setup, .. } => {
                let mut symbols = setup.symbols.clone();
                names.into_iter().flat_map(Names::iter).for_each(|(at, it)| symbols.add(at, it));
                symbols
            }
        }
    }

    /// The first contract of each campaign. Unless they are named, the most called comes first.
    pub(super) fn contracts(
        &self,
        spec: &FuzzSpec,
        run: &mut Run<'_>,
    ) -> Result<Vec<Address>, JobError> {
        let plan = match self {
            Self::Scenario { boundary, .. } => return Ok(boundary[..1].into()),
            Self::Recorded { .. } if !spec.selection.address.is_empty() => {
                return Ok(spec.selection.address.clone());
            }
            Self::Recorded { plan, .. } => plan,
        };
        let counts =
            run.workspace.replayer()?.summarize(&CallCounts, plan, run.cancel, |done| {
                run.monitor.progress(Progress { blocks: done.blocks, ..Progress::default() });
            })?;
        let ranked = counts.ranked().take(MAX_CONTRACTS as usize + 1);
        let contracts: Vec<Address> = ranked.map(|(address, _)| *address).collect();
        if contracts.is_empty() {
            return Err(JobError::invalid("address", "the selection calls no contract"));
        }
        if contracts.len() > MAX_CONTRACTS as usize && spec.top.is_none() {
            let problem =
                "the selection calls over 10,000 contracts; --top N takes the most called";
            return Err(JobError::invalid("top", problem));
        }
        Ok(contracts)
    }

    pub(super) fn recording(
        &self,
        contract: Address,
        spec: &FuzzSpec,
    ) -> Result<Recording<'_>, FuzzError> {
        let mut recording = match self {
            Self::Recorded { plan, history } => {
                let boundary = [contract].iter().chain(&spec.with).copied().unique().collect_vec();
                Recording::of(&boundary, spec.at, plan, history)?
            }
            Self::Scenario { setup, boundary, archive } => {
                Recording::of_setup(boundary, setup, archive.as_ref().map(|(plan, it)| (plan, it)))?
            }
        };
        spec.overrides.as_deref().inspect(|overrides| recording.replace(overrides));
        Ok(recording)
    }

    /// Blocks that were asked for, and that the archive lacks.
    pub(super) fn missing(&self) -> BlockRanges {
        match self {
            Self::Recorded { plan, .. } => plan.missing.clone(),
            Self::Scenario { .. } => BlockRanges::default(),
        }
    }
}

/// A scenario deploys its main contract after those that it needs, so the last comes first.
fn boundary(targets: &[String], setup: &Setup) -> Result<Vec<Address>, JobError> {
    let book = &setup.symbols.book;
    if setup.contracts.is_empty() {
        return Err(JobError::invalid("scenario", "the scenario has no `contracts` to fuzz"));
    }
    if targets.is_empty() {
        return Ok(setup.contracts.iter().rev().copied().unique().collect());
    }
    let named = targets.iter().map(|name| {
        let address = book.address(name.trim()).ok().filter(|it| setup.contracts.contains(it));
        let names = setup.contracts.iter().map(|contract| book.name(*contract));
        address.ok_or_else(|| JobError::invalid("target", unknown("contract", name, names)))
    });
    named.process_results(|named| named.unique().collect())
}

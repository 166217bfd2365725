//! The options that put other rules or other state in the place of history's.

use crate::{Document, JobError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use substate_analysis::what_if::{Change, Target};
use substate_evm::{check_schedule, idle_keys};
use substate_model::{Fork, Overrides, Schedule};
use substate_recorder::mainnet_fork_at;

/// Other rules, or other state, than history's.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Rules", about = None)]
#[serde(default)]
pub struct RuleOptions {
    /// The fork to run under: a name, `next`, or `own`. With a schedule or an override, the default
    /// is `own`.
    #[arg(long, value_name = "FORK")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Fork>", example = &"amsterdam")]
    pub to: Option<Target>,
    /// The fork to run under, as record-replay names it: by a mainnet block that was under it.
    #[arg(long, value_name = "BLOCK", value_parser = |text: &str| text.replace('_', "").parse::<u64>())]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard_fork: Option<u64>,
    /// Run under Osaka with these EIPs of Amsterdam, such as 8037.
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_eip)]
    #[serde(deserialize_with = "eip_numbers", skip_serializing_if = "Vec::is_empty")]
    pub eip: Vec<u16>,
    /// Run under Amsterdam without these EIPs, such as 8038.
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_eip)]
    #[serde(deserialize_with = "eip_numbers", skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<u16>,
    /// The prices and limits of a proposal, as TOML or JSON, to lay over the fork.
    #[arg(long, value_name = "FILE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Document<Schedule>>,
    /// Replaced code, balances or slots, in the shape of geth's state overrides.
    #[arg(long = "override", value_name = "FILE")]
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub overrides: Option<Document<Overrides>>,
}

fn parse_eip(text: &str) -> Result<u16, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.strip_prefix("eip").unwrap_or(&text).trim_start_matches('-');
    number.parse().map_err(|_| "an EIP is named by its number, such as 8037")
}

/// A number, a list of them, or a text with commas.
fn eip_numbers<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Vec<u16>, D::Error> {
    let text = serde_json::Value::deserialize(field)?.to_string().replace(['[', ']', '"'], "");
    let items = text.split(',').filter(|item| !item.is_empty());
    items.map(|item| parse_eip(item).map_err(serde::de::Error::custom)).collect()
}

/// A change, with what it is usually compared with.
#[derive(Debug)]
pub struct Proposal {
    /// The change.
    pub change: Change,
    /// A fork is compared with history. What is added to a fork is compared with that fork.
    pub baseline: Target,
}

impl RuleOptions {
    /// The names of its fields in a request.
    pub(crate) const FIELDS: [&str; 6] =
        ["to", "hard_fork", "eip", "without", "schedule", "override"];

    /// The first field that is given.
    pub(crate) fn first_given(&self) -> Option<String> {
        crate::job::fields_of(self).keys().next().cloned()
    }

    /// `None` if none is given. `forks` are those of the transactions that it is for.
    pub(crate) fn proposal(&self, forks: &[Fork]) -> Result<Option<Proposal>, JobError> {
        let schedule = self.whole_schedule()?;
        let Some(target) = self.target(&schedule)? else { return Ok(None) };
        let adds_something =
            schedule.has_prices() || !schedule.eips.is_empty() || self.overrides.is_some();
        let mut change = Change::to(target);
        if schedule != Schedule::default() {
            self.check_fit(&schedule, target, forks)?;
            change.schedule = Some(Arc::new(schedule));
        }
        if let Some(given) = &self.overrides {
            check_overrides(given)?;
            change.overrides.replace(given);
        }
        Ok(Some(Proposal { change, baseline: if adds_something { target } else { Target::Own } }))
    }

    /// The schedule, with the EIPs that are switched beside it.
    fn whole_schedule(&self) -> Result<Schedule, JobError> {
        if self.schedule.as_deref() == Some(&Schedule::default()) {
            return Err(JobError::invalid("schedule", "the schedule sets nothing"));
        }
        let mut schedule = self.schedule.as_deref().cloned().unwrap_or_default();
        schedule.eips.extend(&self.eip);
        schedule.without.extend(&self.without);
        Ok(schedule)
    }

    fn target(&self, schedule: &Schedule) -> Result<Option<Target>, JobError> {
        let target = match (self.to, self.hard_fork) {
            (Some(_), Some(_)) => {
                return Err(JobError::invalid("hard_fork", "give either --to or --hard-fork"));
            }
            (Some(target), None) => target,
            (None, Some(block)) => Target::Fork(mainnet_fork_at(block)),
            _ if !schedule.without.is_empty() => Target::Fork(Fork::Amsterdam),
            _ if !schedule.eips.is_empty() => Target::Fork(Fork::Osaka),
            _ if self.schedule.is_some() || self.overrides.is_some() => Target::Own,
            _ => return Ok(None),
        };
        if let Some(number) = self.eip.first()
            && target == Target::Fork(Fork::Amsterdam)
        {
            let problem = format!(
                "--eip adds to osaka, and --without takes from amsterdam; for EIP-{number} alone, \
                 give only --eip"
            );
            return Err(JobError::invalid("eip", problem));
        }
        Ok(Some(target))
    }

    /// Each key must matter under one of the forks. A fault under only some shows when a run gets there.
    fn check_fit(
        &self,
        schedule: &Schedule,
        target: Target,
        forks: &[Fork],
    ) -> Result<(), JobError> {
        let field = match (&self.schedule, self.eip.is_empty()) {
            (Some(_), _) => "schedule",
            (None, false) => "eip",
            (None, true) => "without",
        };
        let mut targets = Vec::from_iter(forks.iter().map(|own| target.of(*own)));
        if let Target::Fork(fork) = target {
            targets = vec![fork];
        }
        let Some(&latest) = targets.last() else { return Ok(()) };
        let idle_under =
            |fork| check_schedule(schedule, fork).and_then(|()| idle_keys(schedule, fork));
        let fitting = targets.iter().filter_map(|fork| idle_under(*fork).ok());
        let idle = fitting.reduce(|mut idle, also_idle| {
            idle.retain(|key| also_idle.contains(key));
            idle
        });
        let problem = match idle.map_or_else(|| idle_under(latest), Ok) {
            Err(error) => error.to_string(),
            Ok(idle) => {
                let Some(key) = idle.first() else { return Ok(()) };
                format!("{key} has no effect under {latest}; name a later fork with --to")
            }
        };
        Err(JobError::invalid(field, problem))
    }
}

pub(crate) fn check_overrides(Overrides(overrides): &Overrides) -> Result<(), JobError> {
    let problem =
        match overrides.iter().find(|(_, new)| new.state.is_some() && new.state_diff.is_some()) {
            Some((address, _)) => {
                format!("the override of {address:#x} has both `state` and `stateDiff`")
            }
            None if overrides.is_empty() => "the override names no address".into(),
            None => return Ok(()),
        };
    Err(JobError::invalid("override", problem))
}

//! The forks that a node has scheduled, against those that this version knows of its chain.

use super::{Node, NodeError};
use crate::Recorder;
use alloy_primitives::U64;
use jiff::Timestamp;
use serde::Deserialize;
use substate_model::{Activation, ChainRules};

/// The times in an answer to `eth_config` (EIP-7910). An unknown fork may change its other parts.
#[derive(Deserialize)]
struct Announcement {
    current: AnnouncedFork,
    next: Option<AnnouncedFork>,
    last: Option<AnnouncedFork>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AnnouncedFork {
    activation_time: U64,
}

impl Announcement {
    fn first_unknown_time(self, rules: &ChainRules) -> Option<u64> {
        let forks = rules.forks.iter().filter_map(|(_, activation)| match activation {
            Activation::Timestamp(time) => Some(*time),
            Activation::Block(_) | Activation::Merge => None,
        });
        let blob_forks = rules.blob_schedule.iter().map(|limits| limits.timestamp);
        let known = Vec::from_iter(forks.chain(blob_forks));
        // Rules that name one fork for all blocks say nothing of when the current one began.
        let current = if known.is_empty() { None } else { Some(self.current) };
        let announced = [current, self.next, self.last].into_iter().flatten();
        announced
            .map(|fork| fork.activation_time.to())
            .find(|time| *time > 0 && !known.contains(time))
    }
}

impl Recorder<'_> {
    /// Warns once of each unknown fork. A node that does not answer changes nothing.
    pub(super) fn check_announced_forks(&mut self, node: &Node) -> Result<(), NodeError> {
        let Some(announcement) = node.offered::<Announcement>("eth_config")? else { return Ok(()) };
        let unknown = announcement.first_unknown_time(&self.writer.chain().rules);
        let earlier = std::mem::replace(&mut self.summary.node.unknown_fork_at, unknown);
        if let Some(time) = unknown
            && unknown != earlier
        {
            let date = i64::try_from(time).ok().and_then(|time| Timestamp::from_second(time).ok());
            let when = date.map_or_else(|| format!("time {time}"), |date| date.to_string());
            tracing::warn!(
                "the node announces a fork at {when} that this version lacks: upgrade substate, or \
                 on a private chain give the new --genesis, or its blocks may not be recorded"
            );
        }
        Ok(())
    }
}

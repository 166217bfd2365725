//! The values that a call gives out, which later calls may take as arguments.

use crate::step::words;
use alloy_primitives::{Log, Selector, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use substate_model::schema;

/// How many words of a result and of each log, and how many logs, are looked at.
const WORDS: usize = 8;

/// Where a call gives out a value. Words count from zero.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// A word of its result.
    Returned(u8),
    /// A word of a log, counting its topics after the first and then its data.
    Logged {
        /// The start of the log's first topic.
        #[schemars(with = "schema::HexData")]
        event: Selector,
        /// The position of the word in the event.
        word: u8,
    },
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(word) => write!(f, "word {word} of the result"),
            Self::Logged { event, word } => write!(f, "word {word} of the log {event}"),
        }
    }
}

/// The first words of a result and of some logs, each with where it is.
pub fn outputs<'a>(returned: &'a [u8], logs: &'a [Log]) -> impl Iterator<Item = (Source, U256)> {
    let logged = logs
        .iter()
        .filter(|log| !substate_model::is_ether_transfer(log))
        .take(WORDS)
        .filter_map(|log| Some((log.topics().split_first()?, log)))
        .flat_map(|((event, topics), log)| {
            let event = Selector::from_slice(&event[..4]);
            let all = topics.iter().map(|topic| (*topic).into()).chain(words(&log.data.data));
            (0..WORDS as u8).map(move |word| Source::Logged { event, word }).zip(all)
        });
    (0..WORDS as u8).map(Source::Returned).zip(words(returned)).chain(logged)
}

use crate::recording::RecordedCall;
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_model::schema;
use substate_sequence::Function;

/// Slots below this are plain variables. The keys of mappings and arrays are hashes.
const PLAIN_SLOTS: u64 = 1024;
const MAX_VARIABLES: usize = 6;
/// Greater values are all alike.
const SMALL: u8 = 4;

/// The states that contracts were seen in, and the calls between them.
///
/// A state is the value of each plain variable that changes, up to 4, beyond which all are alike.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    /// Whose storage it is over.
    #[schemars(with = "Vec<schema::AddressText>")]
    pub contracts: Vec<Address>,
    /// In words, the earliest first.
    pub states: Vec<String>,
    /// Between positions in `states`.
    pub transitions: Vec<Transition>,
}

/// Calls of one function that led from one state to another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Transition {
    /// The state before.
    pub from: usize,
    /// What was called.
    pub function: Function,
    /// The state after.
    pub to: usize,
    /// How often.
    pub calls: u64,
}

fn abstracted(value: U256) -> u8 {
    value.saturating_to::<u8>().min(SMALL + 1)
}

impl Machine {
    pub(super) fn of(contracts: &[Address], calls: &[&RecordedCall]) -> Self {
        let calls = calls
            .iter()
            .filter(|call| contracts.len() > 1 || contracts.contains(&call.step.to))
            .collect_vec();
        let accesses = calls.iter().flat_map(|call| call.loads.iter().chain(&call.stores));
        let plain = accesses.filter(|((address, key), _)| {
            *key < U256::from(PLAIN_SLOTS) && contracts.contains(address)
        });
        let seen = plain.map(|(slot, value)| (*slot, abstracted(*value))).into_group_map();
        let changing = seen
            .into_iter()
            .filter(|(_, values)| !values.iter().all_equal())
            .sorted()
            .take(MAX_VARIABLES);
        let mut state: BTreeMap<_, _> = changing.map(|(slot, values)| (slot, values[0])).collect();

        let mut states = Vec::new();
        let mut counts = BTreeMap::new();
        for call in calls {
            // A call reads a slot before it writes it, which corrects for any gap in the history.
            let [from, to] =
                [call.loads.iter().rev().collect_vec(), call.stores.iter().collect_vec()].map(
                    |accesses| {
                        accesses.into_iter().for_each(|(slot, value)| {
                            _ = state.entry(*slot).and_modify(|known| *known = abstracted(*value));
                        });
                        let name = describe(&state, contracts.len() > 1);
                        states.iter().position(|known| *known == name).unwrap_or_else(|| {
                            states.push(name);
                            states.len() - 1
                        })
                    },
                );
            *counts.entry((from, call.step.function(), to)).or_default() += 1;
        }
        let transitions = counts
            .into_iter()
            .map(|((from, function, to), calls)| Transition { from, function, to, calls })
            .collect();
        Self { contracts: contracts.into(), states, transitions }
    }
}

fn describe(state: &BTreeMap<(Address, U256), u8>, names_contracts: bool) -> String {
    let mut parts = state.iter().map(|((address, key), value)| {
        let owner = if names_contracts { format!("{address:#} ") } else { String::new() };
        if *value > SMALL {
            format!("{owner}slot {key} > {SMALL}")
        } else {
            format!("{owner}slot {key} = {value}")
        }
    });
    if state.is_empty() { "any".into() } else { parts.join(", ") }
}

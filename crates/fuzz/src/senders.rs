//! Who may send a step. A contract sends only what its code sends, so it is none of them.

use crate::{
    Recording,
    surroundings::{Surroundings, is_contract},
};
use alloy_primitives::Address;
use itertools::Itertools;
use substate_evm::StateError;
use substate_sequence::{Runner, is_strangers};

const MAX_NAMED: usize = 8;
const MAX_USERS: usize = 32;

#[derive(Debug)]
pub(crate) struct Senders {
    /// Those who have called the contracts, and those whom their code or storage names.
    pub(crate) users: Vec<Address>,
    pub(crate) has_strangers: bool,
    /// Whether the users were chosen by name, and so may be contracts.
    pub(crate) are_chosen: bool,
}

impl Senders {
    pub(crate) fn of(
        recording: &Recording<'_>,
        surroundings: &Surroundings,
        runner: &mut Runner<'_>,
    ) -> Result<Self, StateError> {
        let mentions =
            surroundings.mentions.iter().filter(|(by, _)| recording.boundary.contains(by));
        let named = mentions.map(|(_, named)| *named).collect_vec();
        let callers =
            recording.calls.iter().rev().map(|call| call.step.from).unique().collect_vec();
        let given = recording.deployer.iter().chain(&recording.actors).copied().collect_vec();
        let mut users = Vec::new();
        for (candidates, most) in [(given, MAX_USERS), (named, MAX_NAMED), (callers, MAX_USERS)] {
            let most = (users.len() + most).min(MAX_USERS);
            for address in candidates {
                if users.len() < most
                    && !users.contains(&address)
                    && !is_strangers(address)
                    && !is_contract(runner, address)?
                {
                    users.push(address);
                }
            }
        }
        Ok(Self { users, has_strangers: true, are_chosen: false })
    }

    pub(crate) fn chosen(accounts: &[Address]) -> Self {
        let (strangers, users): (Vec<_>, _) = accounts.iter().partition(|it| is_strangers(**it));
        Self { users, has_strangers: !strangers.is_empty(), are_chosen: true }
    }

    pub(crate) fn allow(&self, sender: Address) -> bool {
        if is_strangers(sender) { self.has_strangers } else { self.users.contains(&sender) }
    }
}

//! The code that runs as the contracts under test, and the other contracts that they know of.

use crate::{Recording, constants::Constants, recording::code_of};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use substate_evm::{Call, Code, Observer, StateError};
use substate_model::Precompile;
use substate_sequence::{Node, Runner, STRANGER, Step, as_address};

const MAX_NEIGHBOURS: usize = 12;
/// How many of the addresses that a contract names are looked up.
const MAX_NAMED: usize = 32;

/// Code that runs as a contract: its own, or what it delegates to.
pub(crate) struct Program {
    pub(crate) contract: Address,
    /// The account that has the code.
    pub(crate) source: Address,
    pub(crate) code: Code,
}

pub(crate) struct Surroundings {
    /// Those of the contracts under test, and then those of their neighbours.
    pub(crate) programs: Vec<Program>,
    /// The contracts that those under test call or name, and the ones that these name in turn.
    pub(crate) neighbours: Vec<Address>,
    /// Each contract with an address that its code or its storage has.
    pub(crate) mentions: Vec<(Address, Address)>,
}

impl Surroundings {
    pub(crate) fn of(
        recording: &Recording<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Self, StateError> {
        let mut found = Self { programs: Vec::new(), neighbours: Vec::new(), mentions: Vec::new() };
        for &contract in &recording.boundary {
            found.study(contract, recording, runner)?;
        }
        let mut candidates = recording.callees.clone();
        for _ in 0..2 {
            candidates.extend(found.mentions.iter().map(|(_, named)| *named));
            for address in std::mem::take(&mut candidates) {
                let is_known = found.programs.iter().any(|program| program.source == address);
                if !is_known
                    && found.neighbours.len() < MAX_NEIGHBOURS
                    && is_contract(runner, address)?
                {
                    found.study(address, recording, runner)?;
                    found.neighbours.push(address);
                }
            }
        }
        Ok(found)
    }

    fn study(
        &mut self,
        contract: Address,
        recording: &Recording<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<(), StateError> {
        // A proxy hands on a call that it has no function for.
        let mut delegates = Delegates { contract, sources: vec![contract] };
        let unknown_call = Step::call(STRANGER, contract, [0xff; 4].into(), &[]);
        runner.run(&Node::start(), &unknown_call, &mut delegates)?;
        let recorded = recording.delegations.iter().filter(|(own, _)| *own == contract);
        let mut words = Vec::new();
        for source in delegates.sources.into_iter().chain(recorded.map(|(_, it)| *it)).unique() {
            if let Some(code) = code_of(runner.ground, source)? {
                words.extend(Constants::of(code.bytes()).words);
                self.programs.push(Program { contract, source, code });
            }
        }
        // An address shares its slot with whatever follows it.
        let mask = U256::MAX >> 96;
        words.extend(recording.slots_of(contract)?.into_values().map(|word| word & mask));
        let named = words.into_iter().filter(|word| *word != mask).filter_map(as_address);
        self.mentions.extend(named.unique().take(MAX_NAMED).map(|named| (contract, named)));
        Ok(())
    }

    pub(crate) fn programs_of(&self, contracts: &[Address]) -> impl Iterator<Item = &Program> {
        self.programs.iter().filter(|program| contracts.contains(&program.contract))
    }
}

/// An account that has delegated to code (EIP-7702) still sends transactions, and is none.
pub(crate) fn is_contract(runner: &mut Runner<'_>, address: Address) -> Result<bool, StateError> {
    let has_code = runner.ground.account(address)?.is_some_and(|it| it.code().is_some());
    let code = code_of(runner.ground, address)?;
    let is_delegation = code.is_some_and(|code| code.bytes().starts_with(&[0xef, 0x01]));
    Ok(has_code && !is_delegation || Precompile::at(address).is_some())
}

struct Delegates {
    contract: Address,
    sources: Vec<Address>,
}

impl Observer for Delegates {
    fn enter(&mut self, call: &Call) {
        if call.address == self.contract && call.is_delegated() {
            self.sources.push(call.code_address);
        }
    }
}

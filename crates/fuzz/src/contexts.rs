//! The contexts that a campaign tries, most of them drawn from the archive.

use crate::{Recording, mutation::YEAR, nearby::Nearby};
use itertools::Itertools;
use strum::VariantArray;
use substate_archive::ArchiveError;
use substate_model::Fork;
use substate_sequence::{CalleeFault, Context};

const SAMPLED_BLOCKS: usize = 4;
const FAULTY_CALLEES: usize = 4;

/// Time only goes forwards: an earlier one would make a state that no chain could have.
pub(crate) fn library(recording: &Recording<'_>) -> Result<Vec<Context>, ArchiveError> {
    let own = &recording.env;
    let mut contexts = vec![Context::Time(YEAR), Context::Blocks(257)];
    let sample = recording.nearby.iter().flat_map(|Nearby { history, .. }| {
        let held = history.held();
        let numbers = held.numbers().step_by((held.count() as usize).div_ceil(SAMPLED_BLOCKS));
        numbers.map(|number| history.block(number))
    });
    for block in sample {
        let block = block?;
        let distance = |a: u64, b: u64| u32::try_from(a.abs_diff(b)).unwrap_or(u32::MAX).max(1);
        let prices = block
            .transactions
            .iter()
            .map(|tx| tx.message.gas_price(block.env.base_fee.unwrap_or(0)).saturating_to());
        contexts.extend([
            Context::Time(distance(block.env.timestamp, own.timestamp)),
            Context::Blocks(distance(block.env.number, own.number)),
            Context::Fee(prices.max().unwrap_or(0)),
            Context::Randomness(block.env.prev_randao.unwrap_or(block.hash)),
        ]);
    }
    let needs = recording
        .calls
        .iter()
        .filter(|call| call.succeeded)
        .unique_by(|call| call.step.function())
        .take(4);
    contexts.extend(needs.flat_map(|call| {
        [50, 90, 98].map(|percent| Context::Gas((call.gas_used * percent / 100) as u32))
    }));
    contexts
        .extend(Fork::ALL.iter().filter(|fork| **fork > own.fork).map(|fork| Context::Fork(*fork)));
    let callees =
        recording.callees.iter().take(FAULTY_CALLEES).cartesian_product(CalleeFault::VARIANTS);
    contexts.extend(callees.map(|(&address, &fault)| Context::Callee { address, fault }));
    Ok(contexts.into_iter().unique_by(|context| format!("{context:?}")).collect())
}

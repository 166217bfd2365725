//! A custom analysis: which storage slots do the most transactions change?
//!
//! `cargo run -p substate-examples --example busiest_slots -- substate-demo`

use alloy_primitives::{Address, U256};
use std::{cmp::Reverse, collections::BTreeMap};
use substate_archive::Archive;
use substate_evm::{Executor, StateError};
use substate_model::Selection;
use substate_replayer::{Analysis, Replayer, Step, Subject};

struct BusiestSlots;

impl Analysis for BusiestSlots {
    /// Maps of counts merge by themselves, so the driver can use every core.
    type Summary = BTreeMap<(Address, U256), u64>;
    type Row = ();

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        counts: &mut Self::Summary,
    ) -> Result<Step<()>, StateError> {
        // `Executor::observe` would also show each call and each instruction.
        let effects = executor.transact(subject.execution(), &mut subject.state())?;
        for write in effects.output.writes {
            for slot in write.storage {
                *counts.entry((write.address, slot.key)).or_default() += 1;
            }
        }
        Ok(().into())
    }
}

fn main() -> eyre::Result<()> {
    let path = std::env::args().nth(1).ok_or_else(|| eyre::eyre!("give the archive's folder"))?;
    let replayer =
        Replayer::new(Archive::open(path.as_ref())?, std::thread::available_parallelism()?)?;
    let mut counts = Vec::from_iter(replayer.analyze(&BusiestSlots, &Selection::default())?);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    for ((address, key), count) in counts.iter().take(10) {
        println!("{count:>8}  slot {key:#x} of {address}");
    }
    Ok(())
}

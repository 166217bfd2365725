//! An analysis of one's own: which storage slots do the most transactions change?

use alloy_primitives::{Address, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Executor, StateError};
use substate_jobs::{Context, JobError, Render, Study, Summary, layout::pruning_note};
use substate_replayer::{Analysis, Step, Subject, Table};
use substate_report::{Cell, Section};

/// Find the storage slots that the most transactions change.
#[derive(Clone, clap::Args, Serialize, Deserialize, JsonSchema)]
struct BusiestSlots {
    /// How many slots to list. The default is 10.
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    position: String,
    slots_changed: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ranking {
    slots: Vec<(String, u64)>,
    all: usize,
    is_pruned: bool,
}

impl Analysis for BusiestSlots {
    /// A table of counts merges by itself, so the driver can use every core.
    type Summary = Table<(Address, U256), u64>;
    type Row = Row;

    fn analyze(
        &self,
        tx: Subject<'_>,
        executor: &mut Executor,
        counts: &mut Self::Summary,
    ) -> Result<Step<Row>, StateError> {
        let mut row = Row { position: tx.position().to_string(), slots_changed: 0 };
        for write in executor.transact(tx.execution(), &mut tx.state())?.output.writes {
            write.storage.iter().for_each(|slot| *counts.row((write.address, slot.key)) += 1);
            row.slots_changed += write.storage.len() as u64;
        }
        Ok(row.into())
    }
}

impl Study for BusiestSlots {
    const NAME: &'static str = "busiest-slots";
    type Analysis = Self;
    type Findings = Ranking;

    fn analysis(&self, _: &Context<'_>) -> Result<Self, JobError> {
        Ok(self.clone())
    }

    fn conclude(&self, _: &Self, counts: Summary<Self>) -> Ranking {
        let top = counts.ranked().take(self.top.unwrap_or(10));
        let slots = top.map(|((owner, key), count)| (format!("{owner:#x}[{key:#x}]"), *count));
        Ranking { slots: slots.collect(), all: counts.iter().len(), is_pruned: counts.is_pruned }
    }
}

impl Render for Ranking {
    fn sections(&self) -> Vec<Section> {
        let rows = self.slots.iter().map(|(slot, count)| [Cell::code(slot), Cell::Count(*count)]);
        let mut table = substate_report::Table::new("Busiest", ["slot", "transactions"], rows);
        table.total_rows = self.all as u64;
        vec![table.into(), pruning_note(self.is_pruned)]
    }
}

fn main() -> std::process::ExitCode {
    substate_cli::Program::default().with_study::<BusiestSlots>().run()
}

use alloy_primitives::Address;
use substate_evm::{Call, Executor, Observer, StateError};
use substate_replayer::{Analysis, Intake, Step, Subject, Table};

/// Counts the calls to each contract, at any depth.
#[derive(Debug)]
pub struct CallCounts;

struct Counter<'a>(&'a mut Table<Address, u64>);

impl Observer for Counter<'_> {
    fn enter(&mut self, call: &Call) {
        if call.code_bytes > 0 && !call.is_creation && !call.is_delegated() {
            *self.0.row(call.address) += 1;
        }
    }
}

impl Analysis for CallCounts {
    type Summary = Table<Address, u64>;
    type Row = ();

    fn intake(&self) -> Intake {
        Intake::Alone
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        counts: &mut Self::Summary,
    ) -> Result<Step<()>, StateError> {
        subject.observe(executor, &mut Counter(counts))?;
        Ok(().into())
    }
}

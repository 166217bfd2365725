use schemars::JsonSchema;
use serde::Serialize;
use substate_evm::{Executor, StateError};
use substate_replayer::Subject;
use substate_symbols::{Change, Explanation, Symbols, Watch};

/// A recorded transaction, by the names that layouts and ABIs give.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Named {
    /// What it did.
    #[serde(flatten)]
    pub explanation: Explanation,
    /// Every variable that it read or wrote.
    pub variables: Vec<Change>,
}

impl Named {
    /// Runs it again, since only that shows the keys of mappings.
    pub fn of(
        subject: Subject<'_>,
        symbols: &Symbols,
        executor: &mut Executor,
    ) -> Result<Self, StateError> {
        let watch = Watch::default();
        let state = &mut subject.state();
        let output = executor.observe(subject.execution(), state, &mut watch.ready())?.output;
        let variables = symbols.touched(&watch, &subject.substate.input, &output, state);
        Ok(Self { explanation: symbols.explain(&watch, &output, state), variables })
    }
}

use std::io;
use substate_evm::{ExecutionError, StateError};
use substate_symbols::SymbolError;

/// A scenario that could not be run. One whose expectations fail has an outcome instead.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ScenarioError {
    #[error("{0}")]
    Mistake(String),
    #[error("the browser failed")]
    Browser(#[source] io::Error),
    #[error(transparent)]
    State(StateError),
    #[error("interrupted")]
    Interrupted,
}

/// An error on its way out, which gathers the keys that lead to its place in the file.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The innermost first.
    pub(crate) keys: Vec<String>,
    pub(crate) error: ScenarioError,
}

pub(crate) trait At<T> {
    /// Says that any error lies under this key.
    fn at(self, key: impl ToString) -> Result<T, Fault>;
}

impl<T, E: Into<Fault>> At<T> for Result<T, E> {
    fn at(self, key: impl ToString) -> Result<T, Fault> {
        self.map_err(|error| {
            let mut fault: Fault = error.into();
            fault.keys.push(key.to_string());
            fault
        })
    }
}

impl From<ScenarioError> for Fault {
    fn from(error: ScenarioError) -> Self {
        Self { keys: Vec::new(), error }
    }
}

impl From<String> for Fault {
    fn from(problem: String) -> Self {
        ScenarioError::Mistake(problem).into()
    }
}

impl From<&str> for Fault {
    fn from(problem: &str) -> Self {
        problem.to_owned().into()
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        ScenarioError::Browser(error).into()
    }
}

impl From<StateError> for Fault {
    fn from(error: StateError) -> Self {
        ScenarioError::State(error).into()
    }
}

impl From<SymbolError> for Fault {
    fn from(error: SymbolError) -> Self {
        match error {
            SymbolError::Mistake(problem) => problem.into(),
            SymbolError::State(error) => error.into(),
        }
    }
}

impl From<ExecutionError> for Fault {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::State(error) => error.into(),
            invalid => format!("it cannot run: {invalid}").into(),
        }
    }
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_symbols::Explanation;

/// How a scenario went.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// The scenario's name, or else where it came from.
    pub name: String,
    /// The scenario's file, or its place in the request.
    pub origin: String,
    /// Why it could not be run.
    pub error: Option<String>,
    /// Whether it ran, and every check passed.
    pub passed: bool,
    /// Wall time, with any compiling.
    pub seconds: f64,
    /// What `set` changed before the first step.
    pub prepared: Vec<substate_symbols::Change>,
    /// Up to the first that fails.
    pub steps: Vec<StepOutcome>,
    /// How many steps came after that one, and did not run.
    pub skipped: usize,
    /// What the archive does not settle, and `unknown: zero` took for zero.
    pub assumed: Vec<String>,
}

/// What one step did, and whether that was expected.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepOutcome {
    /// The step's name, or its action.
    pub title: String,
    /// The step's line, where the scenario came as text.
    pub line: Option<u64>,
    /// The step's calls, events and changes.
    #[serde(flatten)]
    pub explanation: Explanation,
    /// Each expectation.
    pub checks: Vec<Check>,
}

/// One expectation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// What it is about.
    pub subject: String,
    /// As it was written.
    pub expected: String,
    /// As it would be written.
    pub found: String,
    /// Whether the two agree.
    pub passed: bool,
}

impl Check {
    pub(crate) fn new(
        subject: impl ToString,
        expected: impl ToString,
        found: impl ToString,
        passed: bool,
    ) -> Self {
        Self {
            subject: subject.to_string(),
            expected: expected.to_string(),
            found: found.to_string(),
            passed,
        }
    }
}

use crate::{Oracle, Reproducer};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_model::schema;
use substate_symbols::Explanation;

/// A fault, and the shortest sequence found that shows it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The kind of fault.
    pub oracle: Oracle,
    /// Where it is.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// The position in the code that ran, where one instruction is at fault.
    pub pc: Option<u32>,
    /// What happens.
    pub summary: String,
    /// Each step, in words.
    pub calls: Vec<String>,
    /// Whether every value that it reads is certain.
    pub confirmed: bool,
    /// The values that it reads and that are only guesses.
    pub uncertain: Vec<String>,
    /// Senders and precompiles that are not certain. They are taken to have no code.
    #[serde(default)]
    pub assumed: Vec<String>,
    /// How many calls had been made when it was found.
    pub executions: u64,
    /// Where the command line has saved the reproducer.
    pub file: Option<String>,
    /// The finding as a scenario file, which fails for as long as the fault is there.
    pub scenario: Option<String>,
    /// Where the command line has saved that.
    pub scenario_file: Option<String>,
    /// What each step does, where names were given.
    #[serde(default)]
    pub named: Vec<Explanation>,
    /// What `--reproduce` takes.
    pub reproducer: Reproducer,
}

impl Finding {
    /// The finding of a reproducer, before its calls are put into words.
    pub fn new(reproducer: Reproducer, contract: Address, summary: String) -> Self {
        Self {
            oracle: reproducer.oracle,
            contract,
            pc: None,
            summary,
            calls: Vec::new(),
            confirmed: reproducer.uncertain.is_empty(),
            uncertain: reproducer.uncertain.clone(),
            assumed: Vec::new(),
            executions: 0,
            file: None,
            scenario: None,
            scenario_file: None,
            named: Vec::new(),
            reproducer,
        }
    }
}

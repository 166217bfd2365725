use crate::{Fault, Loss, Oracle, Reproducer};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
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
    /// That instruction as `FILE:LINE`, where the source is known.
    pub line: Option<String>,
    /// What happens.
    pub summary: String,
    /// What the stranger takes.
    pub loss: Option<Loss>,
    /// The other faults that show at the same instruction, or that follow from a loss of control.
    #[serde(default)]
    pub also: Vec<OtherFault>,
    /// The tokens and approvals that the stranger is given to start with, where it needs any.
    #[serde(default)]
    pub stake: Vec<String>,
    /// Each step, in words.
    pub calls: Vec<String>,
    /// Whether every value that it reads is certain.
    pub confirmed: bool,
    /// The values that it reads and that are only guesses.
    pub uncertain: Vec<String>,
    /// Accounts that are not certain, and whose code cannot matter: senders of transactions,
    /// precompiles, and callees that are made to fail.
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
    /// The finding as the source of a test for forge, which fails for as long as the fault is there.
    pub forge_test: Option<String>,
    /// Where the command line has saved that.
    pub forge_file: Option<String>,
    /// What each step does, where names were given.
    #[serde(default)]
    pub named: Vec<Explanation>,
    /// What `--reproduce` takes.
    pub reproducer: Reproducer,
}

/// A fault that belongs to another's finding.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OtherFault {
    /// The kind of fault. A search for that kind alone gives its calls.
    pub oracle: Oracle,
    /// What happens.
    pub summary: String,
}

impl Finding {
    /// The finding of a reproducer, before its calls are put into words.
    pub fn new(reproducer: Reproducer, contract: Address, fault: Fault) -> Self {
        Self {
            oracle: reproducer.oracle,
            contract,
            pc: None,
            line: None,
            summary: fault.summary,
            loss: fault.loss,
            also: Vec::new(),
            stake: Vec::new(),
            forge_test: None,
            forge_file: None,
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

    /// Confirmed findings come first. Among those, a loss of control comes before a theft, and a
    /// larger theft before a smaller.
    pub fn by_gravity(&self, other: &Self) -> Ordering {
        let class = |it: &Self| (!it.confirmed, !it.oracle.is_loss_of_control());
        let units = |it: &Self| it.loss.map_or(0.0, |loss| loss.units());
        class(self).cmp(&class(other)).then(units(other).total_cmp(&units(self)))
    }
}

//! Where gas goes: by opcode, precompile, contract, function and call stack.

mod flame;
mod report;

pub use report::{
    CodeSizes, Cost, FunctionCost, NamedCost, ProfileFindings, ProfileSummary, SizeBand, Storage,
};

use crate::{OpcodeSet, OtherGas, ledger::Ledger, what_if::WhatIf};
use alloy_primitives::{Address, B256, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use std::{collections::BTreeSet, fmt};
use substate_evm::{Call, Executor, Exit, Instruction, Observer, Start, StateError};
use substate_model::{Precompile, Status};
use substate_replayer::{Analysis, Intake, Merge, Step, Subject};

/// Deeper calls count towards their ancestor at this depth in the flame graph.
const FLAME_DEPTH: usize = 24;

/// The profile as an [`Analysis`].
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Profile {
    /// What is profiled in the place of history.
    pub what_if: Option<WhatIf>,
}

/// The size of one transaction's work.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ProfileRow {
    /// Number of the block that holds the transaction.
    pub block: u64,
    /// Position of the transaction in its block.
    pub index: u32,
    /// Hash of the transaction.
    #[schemars(with = "substate_model::schema::HashText")]
    pub hash: B256,
    /// The gas that it used.
    pub gas: u64,
    /// The instructions that it ran.
    pub instructions: u64,
    /// The gas of the executed instructions.
    pub instruction_gas: u64,
    /// The gas of its precompiles.
    pub precompile_gas: u64,
    /// The gas for the state that it added, from Amsterdam on.
    pub state_gas: u64,
    /// The transaction's calls and creations, the outermost included.
    pub calls: u64,
    /// How deeply they nest.
    pub depth: usize,
    /// The slots that it read.
    pub slots_read: u64,
    /// The slots that the transaction changed.
    pub slots_written: u64,
    /// Why a what-if does not run. The row then counts nothing.
    pub error: Option<String>,
    /// Its gas outside instructions.
    pub other_gas: OtherGas,
    /// The opcodes that it ran.
    pub opcodes: OpcodeSet,
    /// The precompiles that it called.
    #[schemars(with = "Vec<String>")]
    pub precompiles: BTreeSet<Precompile>,
    /// The code that it called, each as `ADDRESS:SELECTOR`. A call with no selector has `0x`.
    #[schemars(with = "Vec<String>")]
    #[serde(serialize_with = "function_names")]
    pub functions: BTreeSet<(Address, Option<Selector>)>,
}

/// How a row names a function.
pub fn function_name(contract: Address, selector: Option<Selector>) -> String {
    format!("{contract:#x}:{}", selector.map_or("0x".into(), |selector| selector.to_string()))
}

fn function_names<S: Serializer>(
    functions: &BTreeSet<(Address, Option<Selector>)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(functions.iter().map(|&(to, selector)| function_name(to, selector)))
}

/// What a frame runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Callee {
    Function(Address, Option<Selector>),
    Creation,
    Precompile(Precompile),
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(address, Some(selector)) => write!(f, "{address:#x}:{selector}"),
            Self::Function(address, None) => write!(f, "{address:#x}"),
            Self::Creation => f.write_str("creation"),
            Self::Precompile(name) => name.fmt(f),
        }
    }
}

struct Profiler<'a> {
    summary: &'a mut ProfileSummary,
    opcodes: &'a mut [Cost; 256],
    ledger: Ledger,
    row: ProfileRow,
    stack: Vec<Callee>,
    open: Vec<Frame>,
    /// The own state gas of each call that has ended, until a failure undoes it.
    state_gas: Vec<(Call, i64)>,
}

/// A call that has not ended.
#[derive(Default)]
struct Frame {
    call: Call,
    callees_gas: u64,
    callees_state_gas: i64,
    /// Where its entries start in [`Profiler::state_gas`].
    first_state_entry: usize,
}

impl Observer for Profiler<'_> {
    fn start(&mut self, start: &Start) {
        self.ledger.start(start);
    }

    fn enter(&mut self, call: &Call) {
        self.ledger.enter(call);
        self.stack.push(if call.is_creation {
            Callee::Creation
        } else {
            Callee::Function(call.code_address, call.selector)
        });
        let first_state_entry = self.state_gas.len();
        self.open.push(Frame { call: call.clone(), first_state_entry, ..Frame::default() });
        self.row.calls += 1;
        self.row.depth = self.row.depth.max(self.open.len());
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        self.row.opcodes.insert_if(instruction.opcode(), true);
        let cost = &mut self.opcodes[usize::from(instruction.opcode())];
        let gas = instruction.execute().unwrap_or(0);
        (cost.count, cost.gas) = (cost.count + 1, cost.gas + gas);
        self.ledger.instructions += gas;
        self.row.instructions += 1;
    }

    fn exit(&mut self, exit: &Exit) {
        self.ledger.exit(exit);
        let Frame { call, callees_gas, callees_state_gas, first_state_entry } =
            self.open.pop().unwrap_or_default();
        if let Some(caller) = self.open.last_mut() {
            caller.callees_gas += exit.gas_used;
            caller.callees_state_gas += exit.state_gas;
        }
        if !exit.result.is_ok() {
            self.state_gas.truncate(first_state_entry);
        } else if exit.state_gas != callees_state_gas && !call.is_creation {
            self.state_gas.push((call.clone(), exit.state_gas - callees_state_gas));
        }
        let own = Cost { count: 1, gas: exit.gas_used.saturating_sub(callees_gas) };
        if exit.is_precompile
            && let Some(name) = Precompile::at(call.code_address)
        {
            self.summary.precompiles.entry(name).or_default().merge(own);
            self.row.precompiles.insert(name);
            self.stack.pop();
            self.stack.push(Callee::Precompile(name));
        } else if call.code_bytes > 0 && !call.is_creation {
            self.summary.add_call(&call, own, exit.gas_used);
            self.row.functions.insert((call.code_address, call.selector));
        }
        if own.gas > 0 {
            self.summary
                .stacks
                .row(self.stack[..self.stack.len().min(FLAME_DEPTH)].to_vec())
                .merge(own.gas);
        }
        self.stack.pop();
    }
}

impl Analysis for Profile {
    type Summary = ProfileSummary;
    type Row = ProfileRow;

    /// A what-if may read state that only other transactions show.
    fn intake(&self) -> Intake {
        if self.what_if.is_some() { Intake::InBlock } else { Intake::Alone }
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut ProfileSummary,
    ) -> Result<Step<ProfileRow>, StateError> {
        let Some(what_if) = &self.what_if else { return Self::measure(subject, executor, summary) };
        match what_if.imagine(subject, executor)? {
            Ok(imagined) => {
                let imagined = imagined.subject(subject);
                let succeeds = |run: Subject<'_>| run.substate.output.status == Status::Success;
                summary.newly_failing += u64::from(succeeds(subject) && !succeeds(imagined));
                Self::measure(imagined, executor, summary)
            }
            Err(reason) => {
                summary.not_run += 1;
                Ok(Step::from(ProfileRow {
                    block: subject.env.number,
                    index: subject.index,
                    hash: subject.substate.hash,
                    error: Some(reason),
                    ..ProfileRow::default()
                }))
            }
        }
    }
}

impl Profile {
    fn measure(
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut ProfileSummary,
    ) -> Result<Step<ProfileRow>, StateError> {
        let substate = subject.substate;
        let mut opcodes = std::mem::take(&mut summary.opcodes);
        opcodes.resize(256, Cost::default());
        let (ledger, row, stack, open, state_gas) = Default::default();
        let all = opcodes.first_chunk_mut().expect("it has just been given that length");
        let mut profiler = Profiler { summary, opcodes: all, ledger, row, stack, open, state_gas };
        let effects = subject.observe(executor, &mut profiler)?;
        let Profiler { ledger, row, state_gas, .. } = profiler;
        state_gas.iter().for_each(|(call, gas)| summary.add_state_gas(call, *gas));

        let other_gas = ledger.close(&effects);
        let storage = Storage::of(substate);
        summary.opcodes = opcodes;
        summary.other_gas.merge(other_gas);
        summary.storage.merge(storage);
        for (_, code) in &effects.new_code {
            summary.code.add_deployment(code.bytes().len());
        }
        Ok(Step::from(ProfileRow {
            block: subject.env.number,
            index: subject.index,
            hash: substate.hash,
            gas: substate.output.gas_used,
            instruction_gas: ledger.instructions,
            precompile_gas: other_gas.precompiles,
            state_gas: other_gas.state,
            slots_read: storage.slots_read,
            slots_written: storage.slots_written,
            other_gas,
            ..row
        }))
    }
}

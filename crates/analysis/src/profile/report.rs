//! The sums of a profile.

use super::{Callee, flame};
use crate::{OtherGas, opcode_name};
use alloy_primitives::{Address, Selector};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap};
use substate_evm::Call;
use substate_model::{Precompile, Substate, schema};
use substate_replayer::{CutTables, Greatest, Merge, REPORTED_ROWS, Table, Weight, merge_fields};

const REPORTED_STACKS: usize = 1000;
/// The upper ends of the bands of code size. EIP-170 allows 24,576 bytes, and EIP-7954 65,536.
const SIZE_BANDS: [u64; 9] = [64, 1024, 2048, 4096, 8192, 16_384, 24_576, 65_536, u32::MAX as u64];

/// How often something ran, and its gas.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// Executions or calls.
    pub count: u64,
    /// Execution gas of this row's own code, without callees and without state gas.
    pub gas: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Calls {
    own: Cost,
    total_gas: u64,
    state_gas_charged: u64,
    state_gas_returned: u64,
}

impl Weight for Calls {
    fn weight(&self) -> u64 {
        self.own.gas
    }
}

/// What transactions read and changed. Each counts a slot or an account once.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Storage {
    /// Accounts looked up.
    pub accounts_read: u64,
    /// Accounts that came into being.
    pub accounts_created: u64,
    /// Accounts that were deleted.
    pub accounts_deleted: u64,
    /// Slots read.
    pub slots_read: u64,
    /// Slots whose value changed.
    pub slots_written: u64,
    /// Written slots that were zero before.
    pub slots_created: u64,
    /// Written slots that are zero afterwards.
    pub slots_cleared: u64,
    /// The most slots that one transaction read.
    pub most_slots_read: Greatest,
}

/// How large the code is that is called and deployed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CodeSizes {
    /// By size.
    pub bands: Vec<SizeBand>,
    /// The bytes of all deployments and delegations.
    pub deployed_bytes: u64,
    /// The largest code that was called or deployed.
    pub largest: Greatest,
}

/// Code that is larger than the band before allows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SizeBand {
    /// The most bytes that it has.
    pub up_to: Greatest,
    /// Calls to it.
    pub calls: u64,
    /// Deployments of it, and delegations.
    pub deployments: u64,
}

/// What a profile knows after any number of transactions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProfileSummary {
    pub(super) opcodes: Vec<Cost>,
    pub(super) precompiles: BTreeMap<Precompile, Cost>,
    pub(super) other_gas: OtherGas,
    pub(super) storage: Storage,
    pub(super) code: CodeSizes,
    pub(super) stacks: Table<Vec<Callee>, u64>,
    pub(super) not_run: u64,
    pub(super) newly_failing: u64,
    contracts: Table<Address, Calls>,
    functions: Table<(Address, Option<Selector>), Calls>,
}

merge_fields!(Cost: count, gas);
merge_fields!(Calls: own, total_gas, state_gas_charged, state_gas_returned);
merge_fields!(Storage: accounts_read, accounts_created, accounts_deleted, slots_read, slots_written, slots_created, slots_cleared, most_slots_read);
merge_fields!(CodeSizes: bands, deployed_bytes, largest);
merge_fields!(SizeBand: up_to, calls, deployments);
merge_fields!(ProfileSummary: opcodes, precompiles, other_gas, storage, code, stacks, not_run, newly_failing, contracts, functions);

/// What a profile found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProfileFindings {
    /// Transactions that a what-if leaves out, as they would be invalid or read unknown state.
    #[serde(default)]
    pub not_run: u64,
    /// Transactions that succeeded and fail in a what-if. They count as far as they get.
    #[serde(default)]
    pub newly_failing: u64,
    /// All instructions.
    pub instructions: Cost,
    /// The gas outside them.
    pub other_gas: OtherGas,
    /// The costliest first.
    pub opcodes: Vec<NamedCost>,
    /// The costliest first.
    pub precompiles: Vec<NamedCost>,
    /// By whose code runs, the costliest first.
    pub contracts: Vec<FunctionCost>,
    /// The same, by function.
    pub selectors: Vec<FunctionCost>,
    /// Accounts and slots.
    pub storage: Storage,
    /// Code.
    pub code: CodeSizes,
    /// The costliest call stacks with their own gas, in the folded format of flame graph tools.
    pub stacks: Vec<String>,
    /// All stacks, as SVG.
    pub flame_graph: String,
    /// For each list that has only its first rows, how many rows there are in all.
    #[serde(default)]
    pub cut_tables: CutTables,
    /// Whether a table outgrew its bound, so that its counts may be too low.
    pub is_pruned: bool,
}

/// The cost of an opcode or a precompile.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NamedCost {
    /// The opcode or precompile.
    pub name: String,
    /// What it costs.
    #[serde(flatten)]
    pub cost: Cost,
}

/// The cost of a contract, or of one of its functions.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FunctionCost {
    /// Whose code runs.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// The function, if the row is for one and its calls name one.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
    /// What it costs.
    #[serde(flatten)]
    pub cost: Cost,
    /// With what it calls. A call to itself counts twice.
    pub total_gas: u64,
    /// From Amsterdam on, the gas for the slots and accounts that its own code added, less that
    /// for those that it took away again.
    #[serde(default)]
    pub state_gas: i64,
}

impl Storage {
    pub(super) fn of(Substate { input, output, .. }: &Substate) -> Self {
        let slots_read = input.accounts.iter().map(|read| read.storage.len() as u64).sum();
        let mut sums = Self {
            accounts_read: input.accounts.len() as u64,
            slots_read,
            most_slots_read: Greatest(slots_read),
            ..Self::default()
        };
        for write in &output.writes {
            let read = input.get(write.address).filter(|read| read.account.is_some());
            sums.accounts_created += u64::from(read.is_none());
            sums.accounts_deleted += u64::from(write.account.is_none());
            for slot in &write.storage {
                sums.slots_written += 1;
                sums.slots_created += u64::from(
                    read.and_then(|read| read.slot(slot.key)).is_none_or(|old| old.is_zero()),
                );
                sums.slots_cleared += u64::from(slot.value.is_zero());
            }
        }
        sums
    }
}

impl CodeSizes {
    fn band(&mut self, bytes: usize) -> &mut SizeBand {
        if self.bands.is_empty() {
            self.bands = SIZE_BANDS
                .map(|bytes| SizeBand { up_to: Greatest(bytes), ..SizeBand::default() })
                .into();
        }
        self.largest.merge(Greatest(bytes as u64));
        &mut self.bands[SIZE_BANDS.partition_point(|up_to| *up_to < bytes as u64)]
    }

    pub(super) fn add_deployment(&mut self, bytes: usize) {
        self.band(bytes).deployments += 1;
        self.deployed_bytes += bytes as u64;
    }
}

impl ProfileSummary {
    pub(super) fn add_call(&mut self, call: &Call, own: Cost, total_gas: u64) {
        self.add(call, Calls { own, total_gas, ..Calls::default() });
        self.code.band(call.code_bytes).calls += 1;
    }

    pub(super) fn add_state_gas(&mut self, call: &Call, gas: i64) {
        let state_gas_charged = gas.max(0).unsigned_abs();
        let state_gas_returned = gas.min(0).unsigned_abs();
        self.add(call, Calls { state_gas_charged, state_gas_returned, ..Calls::default() });
    }

    fn add(&mut self, call: &Call, calls: Calls) {
        self.contracts.row(call.code_address).merge(calls);
        self.functions.row((call.code_address, call.selector)).merge(calls);
    }

    /// The top rows of each table.
    pub fn findings(&self) -> ProfileFindings {
        let ranked = |costs: &mut dyn Iterator<Item = (String, &Cost)>| {
            let used = costs
                .filter(|(_, cost)| cost.count > 0)
                .map(|(name, &cost)| NamedCost { name, cost });
            used.sorted_by_key(|row| Reverse(row.cost.gas)).collect()
        };
        let function = |contract, selector, calls: &Calls| FunctionCost {
            contract,
            selector,
            cost: calls.own,
            total_gas: calls.total_gas,
            state_gas: calls.state_gas_charged.wrapping_sub(calls.state_gas_returned).cast_signed(),
        };
        let mut instructions = Cost::default();
        self.opcodes.iter().for_each(|cost| instructions.merge(*cost));
        let stacks = self.stacks.ranked().collect_vec();
        let mut cut_tables = CutTables::default();
        cut_tables.note("contracts", REPORTED_ROWS, self.contracts.iter().len());
        cut_tables.note("selectors", REPORTED_ROWS, self.functions.iter().len());
        cut_tables.note("stacks", REPORTED_STACKS, stacks.len());
        ProfileFindings {
            cut_tables,
            instructions,
            other_gas: self.other_gas,
            opcodes: ranked(&mut (0..=u8::MAX).map(opcode_name).zip(&self.opcodes)),
            precompiles: ranked(
                &mut self.precompiles.iter().map(|(name, cost)| (name.to_string(), cost)),
            ),
            contracts: self
                .contracts
                .top()
                .map(|(contract, calls)| function(*contract, None, calls))
                .collect(),
            selectors: self
                .functions
                .top()
                .map(|((contract, selector), calls)| function(*contract, *selector, calls))
                .collect(),
            storage: self.storage,
            code: self.code.clone(),
            stacks: stacks
                .iter()
                .take(REPORTED_STACKS)
                .map(|(stack, gas)| format!("{} {gas}", stack.iter().join(";")))
                .collect(),
            flame_graph: flame::svg(stacks),
            not_run: self.not_run,
            newly_failing: self.newly_failing,
            is_pruned: self.stacks.is_pruned
                || self.contracts.is_pruned
                || self.functions.is_pruned,
        }
    }
}

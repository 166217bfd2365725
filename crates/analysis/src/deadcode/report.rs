//! The sums of the classes: in all, by range, by opcode, by contract and by place in the code.

use super::{
    Class, DeadCode, DeadCodeRow, Executed, Graph,
    sites::{Site, Sites},
};
use crate::{OtherGas, opcode_name};
use alloy_primitives::{Address, B256, map::B256Set};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap};
use substate_model::schema;
use substate_replayer::{CutTables, First, Merge, REPORTED_ROWS, Table, Weight, merge_fields};

/// A count for each class.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Classes {
    /// The sum of the others.
    pub total: u64,
    /// Needed for an effect that lasts.
    pub data: u64,
    /// Needed only for a jump or a fault.
    pub control: u64,
    /// Needed only for an effect that is undone.
    pub rolled_back: u64,
    /// Needed only for a store that changes nothing in the end.
    pub redundant_store: u64,
    /// Needed for nothing.
    pub dead: u64,
}

/// Instructions and their gas, by class.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Waste {
    /// How many ran.
    pub instructions: Classes,
    /// What they cost.
    pub gas_by_class: Classes,
}

/// Two measures of waste.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    /// With every executed branch taken as needed.
    pub lower: f64,
    /// With no branch taken as needed, as in Kim et al.
    pub upper: f64,
}

merge_fields!(Classes: total, data, control, rolled_back, redundant_store, dead);
merge_fields!(Waste: instructions, gas_by_class);

impl Classes {
    /// The count of one class.
    pub const fn of(&self, class: Class) -> u64 {
        [self.data, self.control, self.rolled_back, self.redundant_store, self.dead][class as usize]
    }

    /// Those that nothing lasting depends on.
    pub const fn wasted(&self) -> u64 {
        self.rolled_back + self.redundant_store + self.dead
    }

    fn bounds(&self, per: u64) -> Bounds {
        let share = |count: u64| count as f64 / per.max(1) as f64;
        Bounds { lower: share(self.wasted()), upper: share(self.wasted() + self.control) }
    }
}

/// Instructions and gas, indexed by class.
type Counts = [[u64; 2]; 5];

impl From<Counts> for Waste {
    fn from(counts: Counts) -> Self {
        let classes = |measure: usize| {
            let [data, control, rolled_back, redundant_store, dead] =
                counts.map(|class| class[measure]);
            Classes {
                total: data + control + rolled_back + redundant_store + dead,
                data,
                control,
                rolled_back,
                redundant_store,
                dead,
            }
        };
        Self { instructions: classes(0), gas_by_class: classes(1) }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct ByOpcode(Vec<Counts>);

impl Merge for ByOpcode {
    fn merge(&mut self, later: Self) {
        self.0.resize(256, Counts::default());
        let sums = self.0.as_flattened_mut().as_flattened_mut().iter_mut();
        sums.zip(later.0.as_flattened().as_flattened()).for_each(|(sum, more)| sum.merge(*more));
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Part {
    waste: Waste,
    /// Transactions that run code, in a range.
    transactions: u64,
    /// Where the code was first seen.
    address: First<Address>,
}

merge_fields!(Part: waste, transactions, address);

impl Weight for Part {
    fn weight(&self) -> u64 {
        self.waste.gas_by_class.wasted()
    }
}

/// The waste of one code at one address.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Instance {
    waste: Waste,
    /// How often it ran as one of the contracts whose instructions are listed.
    listed_runs: u64,
    /// How often it ran to create the contract.
    creation_runs: u64,
}

merge_fields!(Instance: waste, listed_runs, creation_runs);

impl Weight for Instance {
    fn weight(&self) -> u64 {
        self.waste.gas_by_class.wasted()
    }
}

/// What the classification knows after any number of transactions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DeadCodeSummary {
    other_gas: OtherGas,
    too_large: u64,
    ranges: BTreeMap<u64, Part>,
    opcodes: ByOpcode,
    contracts: Table<B256, Part>,
    instances: Table<(B256, Address), Instance>,
    sites: Table<B256, Sites, 1000>,
}

merge_fields!(DeadCodeSummary: other_gas, too_large, ranges, opcodes, contracts, instances, sites);

/// What the classification found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeadCodeFindings {
    /// Over all transactions.
    #[serde(flatten)]
    pub waste: Waste,
    /// The transactions' gas outside instructions.
    pub other_gas: OtherGas,
    /// The share of instructions that is wasted.
    pub wasted_share: Bounds,
    /// Wasted gas for each transaction that runs code.
    pub wasted_gas_per_transaction: Bounds,
    /// Transactions that are left out, as their graphs would be over the limit.
    pub too_large: u64,
    /// By range of blocks.
    pub ranges: Vec<RangeWaste>,
    /// By opcode, the most wasted gas first.
    pub opcodes: Vec<OpcodeWaste>,
    /// By code, the most wasted gas first. Contracts with the same code share a row.
    pub contracts: Vec<ContractWaste>,
    /// By address, the most wasted gas first.
    #[serde(default)]
    pub addresses: Vec<AddressWaste>,
    /// By place in the code, the most wasted gas first.
    pub sites: Vec<SiteWaste>,
    /// For each list that has only its first rows, how many rows there are in all.
    #[serde(default)]
    pub cut_tables: CutTables,
    /// Whether a table outgrew its bound, so that its counts may be too low.
    pub is_pruned: bool,
}

/// The waste in a range of blocks.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RangeWaste {
    /// The range's lowest block.
    pub first: u64,
    /// The range's highest block.
    pub last: u64,
    /// The range's transactions that run code.
    pub transactions: u64,
    /// The share of their instructions that is wasted.
    pub wasted_share: Bounds,
    /// Wasted gas for each.
    pub wasted_gas_per_transaction: Bounds,
    /// By class.
    #[serde(flatten)]
    pub waste: Waste,
}

/// The waste of one opcode.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpcodeWaste {
    /// The opcode's name.
    pub opcode: String,
    /// By class.
    #[serde(flatten)]
    pub waste: Waste,
}

/// The waste in all contracts that have one code.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContractWaste {
    /// The first contract with this code that ran. The row is its alone only if `instances` is 1.
    #[schemars(with = "Option<schema::AddressText>")]
    pub contract: Option<Address>,
    /// How many contracts with this code the row adds up.
    #[serde(default)]
    pub instances: u64,
    /// The code.
    #[schemars(with = "schema::HashText")]
    pub code_hash: B256,
    /// Whether that is the code that created the contract, and not its own.
    #[serde(default)]
    pub is_init_code: bool,
    /// By class.
    #[serde(flatten)]
    pub waste: Waste,
}

/// The waste in the code of one contract.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AddressWaste {
    /// The contract whose code ran, also where it ran on the storage of a proxy.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// Hash of the code.
    #[schemars(with = "schema::HashText")]
    pub code_hash: B256,
    /// Whether that is the code that created the contract, and not its own.
    #[serde(default)]
    pub is_init_code: bool,
    /// Instructions and gas, by class.
    #[serde(flatten)]
    pub waste: Waste,
}

/// The waste of one instruction of one code.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SiteWaste {
    /// The most wasteful contract with this code. The row is its alone only if `instances` is 1.
    #[schemars(with = "Option<schema::AddressText>")]
    pub contract: Option<Address>,
    /// How many contracts with this code the row adds up.
    #[serde(default)]
    pub instances: u64,
    /// The code.
    #[schemars(with = "schema::HashText")]
    pub code_hash: B256,
    /// Whether that is the code that created the contract, and not its own.
    #[serde(default)]
    pub is_init_code: bool,
    /// The instruction's position.
    pub pc: u32,
    /// The instruction's opcode.
    pub opcode: String,
    /// How often it ran.
    pub executions: u64,
    /// How often for nothing that lasts.
    pub wasted: u64,
    /// The gas of those times.
    pub wasted_gas: u64,
}

impl DeadCodeSummary {
    pub(super) fn add(
        &mut self,
        range: u64,
        listed: &[Address],
        graph: Option<(&Graph, OtherGas)>,
        row: &mut DeadCodeRow,
    ) {
        let Some((graph, other_gas)) = graph else {
            self.too_large += 1;
            return;
        };
        self.opcodes.0.resize(256, Counts::default());
        let mut waste = Waste::default();
        for (call, instructions) in graph.stretches().filter(|(call, _)| call.code_bytes > 0) {
            let is_listed = listed.is_empty()
                || listed.contains(&call.address)
                || listed.contains(&call.code_address);
            let mut sites = is_listed.then(|| self.sites.row(call.code_hash));
            let mut counts = Counts::default();
            // The last instruction can push data that is not there, and then a STOP follows it.
            sites.iter_mut().for_each(|sites| sites.prepare(call.code_bytes + 33));
            for Executed { pc, opcode, gas, class, .. } in instructions {
                for [instructions, sum] in [
                    &mut counts[class as usize],
                    &mut self.opcodes.0[usize::from(opcode)][class as usize],
                ] {
                    (*instructions, *sum) = (*instructions + 1, *sum + gas);
                }
                row.wasted_opcodes.insert_if(opcode, class.is_wasted());
                let Some(sites) = &mut sites else { continue };
                let site = sites.site(pc, opcode);
                let wasted = u64::from(class.is_wasted());
                site.executions += 1;
                site.wasted += wasted;
                site.wasted_gas += wasted * gas;
            }
            let part = Part {
                waste: counts.into(),
                transactions: 0,
                address: First(Some(call.code_address)),
            };
            sites.iter_mut().for_each(|sites| sites.wasted_gas += part.weight());
            waste.merge(part.waste);
            if part.waste.instructions.wasted() > 0 {
                row.wasteful_code.insert((call.code_address, call.code_hash));
            }
            let instance = Instance {
                waste: part.waste,
                listed_runs: is_listed.into(),
                creation_runs: call.is_creation.into(),
            };
            self.instances.row((call.code_hash, call.code_address)).merge(instance);
            self.contracts.row(call.code_hash).merge(part);
        }
        if waste.instructions.total > 0 {
            self.ranges.entry(range).or_default().merge(Part {
                waste,
                transactions: 1,
                address: First(None),
            });
        }
        self.other_gas.merge(other_gas);
        row.waste = waste;
        row.other_gas = other_gas;
    }

    /// The top rows of each table.
    pub fn findings(&self, &DeadCode { range_blocks, .. }: &DeadCode) -> DeadCodeFindings {
        let mut waste = Waste::default();
        let mut transactions = 0;
        let ranges = Vec::from_iter(self.ranges.iter().map(|(range, part)| {
            waste.merge(part.waste);
            transactions += part.transactions;
            let first = range * range_blocks.get();
            RangeWaste {
                first,
                last: first.saturating_add(range_blocks.get() - 1),
                transactions: part.transactions,
                wasted_share: part.waste.instructions.bounds(part.waste.instructions.total),
                wasted_gas_per_transaction: part.waste.gas_by_class.bounds(part.transactions),
                waste: part.waste,
            }
        }));
        let opcodes = (0..=u8::MAX).zip(&self.opcodes.0).map(|(opcode, counts)| OpcodeWaste {
            opcode: opcode_name(opcode),
            waste: (*counts).into(),
        });
        let mut cut_tables = CutTables::default();
        cut_tables.note("contracts", REPORTED_ROWS, self.contracts.iter().len());
        cut_tables.note("addresses", REPORTED_ROWS, self.instances.iter().len());
        cut_tables.note("sites", REPORTED_ROWS, self.wasteful_sites().count());
        DeadCodeFindings {
            waste,
            other_gas: self.other_gas,
            wasted_share: waste.instructions.bounds(waste.instructions.total),
            wasted_gas_per_transaction: waste.gas_by_class.bounds(transactions),
            too_large: self.too_large,
            ranges,
            opcodes: opcodes
                .filter(|row| row.waste.instructions.total > 0)
                .sorted_by_key(|row| Reverse(row.waste.gas_by_class.wasted()))
                .collect(),
            contracts: self.top_codes(),
            addresses: Vec::from_iter(self.instances.top().map(|(&(code_hash, contract), own)| {
                AddressWaste {
                    contract,
                    code_hash,
                    is_init_code: own.creation_runs > 0,
                    waste: own.waste,
                }
            })),
            sites: self.top_sites(),
            cut_tables,
            is_pruned: self.contracts.is_pruned || self.instances.is_pruned || self.sites.is_pruned,
        }
    }

    fn init_codes(&self) -> B256Set {
        let creations = self.instances.iter().filter(|(_, own)| own.creation_runs > 0);
        creations.map(|((code_hash, _), _)| *code_hash).collect()
    }

    fn top_codes(&self) -> Vec<ContractWaste> {
        let init_codes = self.init_codes();
        let instances = self.instances.iter().counts_by(|((code_hash, _), _)| *code_hash);
        let row = |(&code_hash, part): (&B256, &Part)| ContractWaste {
            contract: part.address.0,
            instances: instances.get(&code_hash).map_or(0, |count| *count as u64),
            code_hash,
            is_init_code: init_codes.contains(&code_hash),
            waste: part.waste,
        };
        self.contracts.top().map(row).collect()
    }

    fn wasteful_sites(&self) -> impl Iterator<Item = (B256, &Site)> {
        self.sites.iter().flat_map(|(hash, code)| {
            code.sites.iter().filter(|site| site.wasted_gas > 0).map(|site| (*hash, site))
        })
    }

    fn top_sites(&self) -> Vec<SiteWaste> {
        let init_codes = self.init_codes();
        let listed = self.instances.ranked().filter(|(_, instance)| instance.listed_runs > 0);
        let owners = listed.map(|(key, _)| *key).into_group_map();
        let heaviest = self.wasteful_sites().k_smallest_by_key(REPORTED_ROWS, |(hash, site)| {
            (Reverse(site.wasted_gas), *hash, site.pc)
        });
        let row = |(code_hash, site): (B256, &Site)| {
            let owners = owners.get(&code_hash).map_or(&[][..], Vec::as_slice);
            SiteWaste {
                contract: owners.first().copied(),
                instances: owners.len() as u64,
                code_hash,
                is_init_code: init_codes.contains(&code_hash),
                pc: site.pc,
                opcode: opcode_name(site.opcode),
                executions: site.executions,
                wasted: site.wasted,
                wasted_gas: site.wasted_gas,
            }
        };
        heaviest.map(row).collect()
    }
}

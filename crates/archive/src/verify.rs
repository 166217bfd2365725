//! Checking every stored byte, in steps short enough to report on, cancel and resume.

use crate::{Archive, ArchiveError, BlockSummary, Totals, catalog::tally, index, store::Table};
use alloy_primitives::{B256, keccak256, map::B256Set};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_model::{BlockRange, BlockRanges, describe, hashes_agree};

/// How many faults a report spells out.
const LISTED_FAULTS: usize = 100;
const ROWS_PER_STEP: usize = 1024;
/// Checked row by row once the blocks are done.
const TABLES: [Table; 7] = [
    Table::Code,
    Table::Headers,
    Table::Summaries,
    Table::Transactions,
    Table::Contracts,
    Table::State,
    Table::Meta,
];

/// What a [`Verifier`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerifyReport {
    /// Blocks checked.
    pub blocks: u64,
    /// Transactions in the blocks that could be read.
    pub transactions: u64,
    /// Contracts whose code was checked against its hash.
    pub contracts: u64,
    /// How many things are wrong.
    pub fault_count: u64,
    /// The first hundred of them.
    pub faults: Vec<String>,
}

impl VerifyReport {
    /// Counts a fault, and lists it if it is among the first.
    pub fn add_fault(&mut self, fault: String) {
        self.fault_count += 1;
        if self.faults.len() < LISTED_FAULTS {
            self.faults.push(fault);
        }
    }
}

/// A check of the blocks that an archive held when the check began, and of all other tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verifier {
    blocks_left: Vec<BlockRange>,
    block_count: u64,
    /// How many writes had removed blocks when it began.
    removals: u64,
    stored_totals: Vec<Totals>,
    found_totals: Vec<Totals>,
    /// A position in [`TABLES`], and the next key there.
    next_row: (usize, Vec<u8>),
    /// The ranges as they were last read. Reading them at each step would take quadratic time.
    #[serde(skip)]
    held: BlockRanges,
    /// What it has found so far.
    pub report: VerifyReport,
}

impl Verifier {
    /// Starts at the first block.
    pub fn new(archive: &Archive) -> Result<Self, ArchiveError> {
        archive.chain()?;
        let ranges = archive.ranges()?;
        let mut report = VerifyReport::default();
        if let Some(loss) = archive.lost_tail() {
            report.add_fault(loss);
        }
        Ok(Self {
            blocks_left: ranges.as_slice().iter().rev().copied().collect(),
            block_count: ranges.count(),
            removals: archive.removals(0)?.len() as u64,
            stored_totals: archive.totals()?,
            found_totals: Vec::new(),
            next_row: (0, Vec::new()),
            held: ranges,
            report,
        })
    }

    /// How many blocks it checks in all.
    pub const fn block_count(&self) -> u64 {
        self.block_count
    }

    /// Does a few milliseconds of the work. `false` once there is none left.
    pub fn step(&mut self, archive: &Archive) -> bool {
        if let Some(BlockRange { first, last }) = self.blocks_left.pop() {
            self.blocks_left.extend((first < last).then(|| BlockRange { first: first + 1, last }));
            self.report.blocks += 1;
            if let Err(error) = self.check_block(archive, first) {
                self.note(&error);
            }
            let is_clean_end = self.blocks_left.is_empty() && self.report.fault_count == 0;
            let is_unchanged = || archive.removals(self.removals).is_ok_and(|new| new.is_empty());
            if is_clean_end
                && is_unchanged()
                && !same_content(&self.stored_totals, &self.found_totals)
            {
                self.fault("the stored totals differ from the sums over the blocks".to_owned());
            }
        } else if let Some(table) = TABLES.get(self.next_row.0) {
            let start = std::mem::take(&mut self.next_row.1);
            match self.check_rows(archive, *table, start) {
                Some(next) => self.next_row.1 = next,
                None => self.next_row.0 += 1,
            }
        }
        !self.blocks_left.is_empty() || self.next_row.0 < TABLES.len()
    }

    fn check_block(&mut self, archive: &Archive, number: u64) -> Result<(), ArchiveError> {
        let (block, bytes) = archive.sized_block(number)?;
        let Some(stored) = archive.summary(number)? else {
            self.fault(format!("block {number} has no summary"));
            return Ok(());
        };
        let header = archive.header(number)?;
        let summary = BlockSummary::new(&block, bytes, header.is_some());
        tally(&mut self.found_totals, &summary, 1);
        self.report.transactions += summary.transactions;

        if stored != (BlockSummary { is_pulled: stored.is_pulled, ..summary }) {
            self.fault(format!("block {number} differs from its summary"));
        }
        if header.is_some_and(|header| !summary.fits(&header)) {
            self.fault(format!("block {number} is stored with a header that is not its own"));
        }
        let parent = number.checked_sub(1).map(|parent| archive.summary(parent)).transpose()?;
        if parent.flatten().is_some_and(|parent| !hashes_agree(parent.hash, block.parent_hash)) {
            self.fault(format!("block {number} is not the child of the block before it"));
        }
        for (table, key) in index::keys(&block) {
            if !archive.store.contains(table, &key)? {
                self.fault(format!("block {number} lacks an entry in the {} index", table.name()));
            }
        }
        let mut seen = B256Set::default();
        for hash in block.code_hashes().filter(|hash| seen.insert(*hash)) {
            if let Err(error) = archive.code.read(&archive.store, hash) {
                self.fault(format!(
                    "block {number} needs code that cannot be read: {}",
                    describe(&error)
                ));
            }
        }
        Ok(())
    }

    /// Returns the key to go on from. Reading a row checks its checksum.
    fn check_rows(&mut self, archive: &Archive, table: Table, start: Vec<u8>) -> Option<Vec<u8>> {
        let mut keys = Vec::new();
        let mut next = None;
        for row in archive.store.scan(table, Vec::new(), start) {
            match row {
                Ok((key, _)) if keys.len() == ROWS_PER_STEP => {
                    next = Some(key);
                    break;
                }
                Ok((key, _)) => keys.push(key),
                Err(error) => self.note(&error),
            }
        }
        // A writer may have added blocks since the ranges were read.
        if keys.iter().any(|key| self.unheld_block(table, key).is_some()) {
            self.held = archive.ranges().inspect_err(|error| self.note(error)).ok()?;
        }
        for key in keys {
            if let Err(error) = self.check_row(archive, table, &key) {
                self.note(&error);
            }
        }
        next
    }

    fn check_row(
        &mut self,
        archive: &Archive,
        table: Table,
        key: &[u8],
    ) -> Result<(), ArchiveError> {
        if let Some(number) = self.unheld_block(table, key) {
            self.fault(format!(
                "the {} table names block {number}, which is not held",
                table.name()
            ));
        }
        if table == Table::Code {
            self.report.contracts += 1;
            let hash = B256::try_from(key).unwrap_or_default();
            if keccak256(archive.code(hash)?) != hash {
                self.fault(format!("code {hash} does not have that hash"));
            }
        }
        Ok(())
    }

    /// The block that a row belongs to, if that is outside the ranges.
    fn unheld_block(&self, table: Table, key: &[u8]) -> Option<u64> {
        match table {
            Table::Summaries | Table::Headers | Table::Transactions | Table::Contracts => {
                let number = index::block_of(table, key);
                if self.held.contains(number) { None } else { Some(number) }
            }
            Table::Code | Table::Meta | Table::Blocks | Table::State => None,
        }
    }

    fn note(&mut self, error: &ArchiveError) {
        self.fault(describe(error));
    }

    fn fault(&mut self, fault: String) {
        self.report.add_fault(fault);
    }
}

/// A writer may record a block again at a higher level meanwhile, which changes only its size.
fn same_content(stored: &[Totals], found: &[Totals]) -> bool {
    let sums = |totals: &[Totals]| {
        let add = |sum: [u64; 3], t: &Totals| {
            [sum[0] + t.blocks, sum[1] + t.transactions, sum[2].wrapping_add(t.gas)]
        };
        totals.iter().fold([0; 3], add)
    };
    sums(stored) == sums(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{EncodedBlock, Writer, store::ROWS_SCANNED};
    use substate_model::{BlockRecord, Chain, ChainRules};

    fn new_writer() -> Writer {
        let rules = ChainRules::default();
        Writer::in_memory(Chain { name: None, genesis_hash: B256::ZERO, rules })
    }

    fn add_blocks(writer: &mut Writer, numbers: impl Iterator<Item = u64>) {
        let mut write = writer.begin().unwrap();
        for number in numbers {
            let mut record = BlockRecord::default();
            record.env.number = number;
            write.put_block(&EncodedBlock::new(&record).unwrap(), |_| None).unwrap();
        }
        write.commit().unwrap();
    }

    fn rows_scanned(gaps: u64) -> usize {
        let mut writer = new_writer();
        add_blocks(&mut writer, (0..=gaps).map(|range| 2 * range));
        let before = ROWS_SCANNED.get();
        let mut verifier = Verifier::new(writer.archive()).unwrap();
        while verifier.step(writer.archive()) {}
        assert_eq!(verifier.report.faults, [""; 0]);
        ROWS_SCANNED.get() - before
    }

    #[test]
    fn the_work_is_linear_in_the_number_of_gaps() {
        let few = rows_scanned(2_000);
        let many = rows_scanned(20_000);
        assert!(many < 13 * few, "{few} rows, and then {many}");
    }

    #[test]
    fn blocks_that_are_added_meanwhile_are_no_fault() {
        let mut writer = new_writer();
        add_blocks(&mut writer, 0..3);
        let mut verifier = Verifier::new(writer.archive()).unwrap();
        add_blocks(&mut writer, 10..13);
        while verifier.step(writer.archive()) {}
        assert_eq!(verifier.report.faults, [""; 0]);
    }
}

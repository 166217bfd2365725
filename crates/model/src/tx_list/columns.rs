//! The columns that name a transaction, by the names that Etherscan, Dune, BigQuery, cryo,
//! ethereum-etl and our own rows give them.

use super::{Row, TxListEntry, TxListError, cell};
use crate::{TxPosition, TxRef};

/// Names for a hash, which may also end a longer name, as in `evt_tx_hash` or `Parent Transaction Hash`.
const HASHES: &[&str] = &["transactionhash", "txhash", "txnhash"];
const BLOCKS: &[&str] = &["blocknumber", "blockno", "blocknum", "blocknr", "blockheight"];
const INDEXES: &[&str] = &[
    "transactionindex",
    "txindex",
    "txnindex",
    "txidx",
    "transactionposition",
    "txposition",
    "positioninblock",
    "indexinblock",
];
/// The loose names count only where none of the names above is found.
const LOOSE_HASHES: &[&str] = &["hash", "txid", "txnid", "transactionid"];
const LOOSE_BLOCKS: &[&str] = &["block", "blocks", "blk", "height"];
const LOOSE_INDEXES: &[&str] = &["index", "idx"];
/// Names for a column that has a transaction in any spelling, or beside a block its index.
const EITHER: &[&str] = &["tx", "txn", "transaction", "position"];
/// Names that mark a table of blocks, whose `hash` is not a transaction's.
const OF_BLOCKS: &[&str] = &["parenthash", "extradata", "miner", "transactioncount"];
/// Names that mark a table of logs or withdrawals, whose `index` is not a transaction's.
const OF_OTHER_ITEMS: &[&str] = &["topic0", "topic1", "topics", "logindex", "validatorindex"];
/// Names that mark a table of traces, or cryo's transfers that are drawn from them.
const OF_TRACES: &[&str] = &["traceaddress", "tracetype", "transferindex"];
/// Cells that mark a trace outside transactions: its kind, or the sender that cryo gives a reward.
const OUTSIDE_TRANSACTIONS: &[&str] =
    &["reward", "genesis", "daofork", "0x0000000000000000000000000000000000000000"];
/// Etherscan lists a balance of the genesis with this and the address in the place of a hash.
const GENESIS_PREFIX: &str = "GENESIS_";

/// Keeps the work for a row small, whatever the header.
const MAX_COLUMNS_OF_A_KIND: usize = 16;

/// Where a table's rows have what.
#[derive(Debug)]
pub(super) struct Columns {
    names: Vec<String>,
    /// The columns that name a transaction by themselves. If there are several, they must agree.
    transactions: Vec<usize>,
    block: Option<usize>,
    index: Option<usize>,
    either: Option<usize>,
    is_of_blocks: bool,
    is_of_traces: bool,
}

/// `Block No.`, `block_no` and `blockNo` are one name.
pub(super) fn normalised(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Columns {
    /// Picks the columns from a header. `None` if no name in it is known.
    pub(super) fn named(names: &[String]) -> Option<Self> {
        let plain = Vec::from_iter(names.iter().map(|name| normalised(name)));
        let matching = |is_wanted: &dyn Fn(&str) -> bool| {
            let columns = (0..plain.len()).filter(|column| is_wanted(&plain[*column]));
            Vec::from_iter(columns.take(MAX_COLUMNS_OF_A_KIND))
        };
        let among = |known: &[&str]| matching(&|name| known.contains(&name));
        let has = |known: &[&str]| !among(known).is_empty();
        let best = |known: &[&str], loose: &[&str]| {
            let prefixed = matching(&|name| known.iter().any(|end| name.ends_with(end)));
            let ranks = [among(known), prefixed, among(loose)];
            ranks.into_iter().find(|columns| !columns.is_empty()).unwrap_or_default()
        };
        // Of `first_block_number` and `last_block_number`, neither is the block.
        let sole = |columns: Vec<usize>| match columns[..] {
            [column] => Some(column),
            _ => None,
        };

        let blocks = best(BLOCKS, LOOSE_BLOCKS);
        // In front of the block, a bare `index` is as likely the row's number, as pandas writes it.
        let is_other_index = has(OF_OTHER_ITEMS) || among(LOOSE_INDEXES).first() < blocks.first();
        let indexes = best(INDEXES, if is_other_index { &[] } else { LOOSE_INDEXES });
        // In Etherscan's tables of blocks, `Txn` is how many transactions a block has.
        let counts_transactions = has(&["txn"]) && has(&["reward"]) && has(&["gasused"]);
        let either = if counts_transactions { Vec::new() } else { among(EITHER) };
        let is_of_blocks = (has(OF_BLOCKS) || counts_transactions)
            && indexes.is_empty()
            && either.is_empty()
            && (!blocks.is_empty() || has(&["number"]));
        let transactions = best(HASHES, if is_of_blocks { &[] } else { LOOSE_HASHES });
        let is_unknown = [&transactions, &blocks, &indexes, &either].into_iter().all(Vec::is_empty);
        if is_unknown && !is_of_blocks {
            return None;
        }
        let blocks = if is_of_blocks && blocks.is_empty() { among(&["number"]) } else { blocks };
        Some(Self {
            names: names.to_vec(),
            transactions,
            block: sole(blocks),
            index: sole(indexes),
            either: sole(either),
            is_of_blocks,
            is_of_traces: has(OF_TRACES),
        })
    }

    /// What a row names: nothing if it is a comment, or belongs to no transaction.
    pub(super) fn read(&self, row: &Row<'_>) -> Result<Option<TxListEntry>, TxListError> {
        if self.is_comment(row) || self.is_outside_transactions(row) {
            return Ok(None);
        }
        self.entry(row).map(Some)
    }

    /// A leading `#` is only part of a note if the first column that counts has a value after it.
    fn is_comment(&self, row: &Row<'_>) -> bool {
        if !row.is_comment() {
            return false;
        }
        let keys = self.transactions.iter().chain(&self.block).chain(&self.index);
        let first = keys.chain(&self.either).min().copied().unwrap_or_default();
        first == 0 || !cell::is_value(value(row, first))
    }

    fn is_outside_transactions(&self, row: &Row<'_>) -> bool {
        if self.transactions.iter().any(|column| value(row, *column).starts_with(GENESIS_PREFIX)) {
            return true;
        }
        let mut keys = self.transactions.iter().chain(&self.index).chain(&self.either);
        self.is_of_traces
            && keys.all(|column| is_null(value(row, *column)))
            && row.filled().any(|cell| OUTSIDE_TRANSACTIONS.contains(&cell))
    }

    pub(super) fn has_only_index(&self) -> bool {
        self.index.is_some() && self.block.is_none()
    }

    fn entry(&self, row: &Row<'_>) -> Result<TxListEntry, TxListError> {
        if let Some(tx) = self.transaction(row)? {
            return Ok(TxListEntry::Transaction(tx));
        }
        let index = self.index.or(self.either);
        let first_named = self.transactions.first().copied().or(self.either);
        match (self.block, index, first_named) {
            (Some(block), Some(index), _) => self.position(row, block, index),
            (_, _, Some(column)) => Err(self.misfit(row, column, "a hash or BLOCK:INDEX")),
            // Any other value may tell a block's transactions apart, under a name that is not known.
            (Some(block), None, None) if self.is_of_blocks || values_in(row) <= 1 => {
                Ok(TxListEntry::Block(self.number(row, block)?))
            }
            _ => Err(TxListError::UnknownColumns { line: row.line }),
        }
    }

    fn transaction(&self, row: &Row<'_>) -> Result<Option<TxRef>, TxListError> {
        let mut found = None;
        for &column in self.transactions.iter().filter(|column| !is_null(value(row, **column))) {
            let tx = cell::transaction(value(row, column));
            let tx = tx.ok_or_else(|| self.misfit(row, column, "a hash or BLOCK:INDEX"))?;
            if let Some(other) = found.replace(tx).filter(|other| *other != tx) {
                let readings = [other.to_string(), tx.to_string()];
                return Err(TxListError::Ambiguous { line: row.line, readings });
            }
        }
        Ok(found.or_else(|| cell::transaction(value(row, self.either?))))
    }

    fn position(
        &self,
        row: &Row<'_>,
        block: usize,
        index: usize,
    ) -> Result<TxListEntry, TxListError> {
        // record-replay's other lines may stand under its header.
        if row.cells.len() == 1 && self.names.len() == 2 && block == 0 {
            return match cell::transaction(value(row, block)) {
                Some(tx) => Ok(TxListEntry::Transaction(tx)),
                None => Ok(TxListEntry::Block(self.number(row, block)?)),
            };
        }
        // A separator too many moves other numbers into these columns.
        let last = block.max(index);
        let has_comment = row.cells.iter().skip(last).any(|cell| cell.contains('#'));
        let has_surplus = row.cells.iter().skip(self.names.len()).any(|cell| !cell.is_empty());
        let has_only_notes_after = last == 1 && self.names.len() > 2 && numbers_in(row) == 2;
        if has_surplus && !has_comment && !has_only_notes_after {
            return Err(TxListError::TooManyCells { line: row.line });
        }
        let block = self.number(row, block)?;
        let index = self.number(row, index)?;
        Ok(TxListEntry::Transaction(TxRef::Position(TxPosition { block, index })))
    }

    fn number<T: TryFrom<u64>>(&self, row: &Row<'_>, column: usize) -> Result<T, TxListError> {
        let number = cell::whole_number(value(row, column)).and_then(|own| own.try_into().ok());
        number.ok_or_else(|| self.misfit(row, column, "a whole number in plain digits"))
    }

    fn misfit(&self, row: &Row<'_>, column: usize, expected: &'static str) -> TxListError {
        TxListError::Cell {
            line: row.line,
            column: cell::abridged(&self.names[column]).escape_debug().to_string(),
            value: cell::abridged(value(row, column)),
            expected,
        }
    }
}

fn value<'a>(row: &'a Row<'_>, column: usize) -> &'a str {
    row.cells.get(column).map_or("", |own| cell::before_comment(own))
}

fn is_null(value: &str) -> bool {
    ["", "null", "<nil>", "\\N"].iter().any(|null| value.eq_ignore_ascii_case(null))
}

fn numbers_in(row: &Row<'_>) -> usize {
    row.filled().filter_map(|own| cell::whole_number(cell::before_comment(own))).count()
}

fn values_in(row: &Row<'_>) -> usize {
    row.filled().filter(|own| cell::is_value(own)).count()
}

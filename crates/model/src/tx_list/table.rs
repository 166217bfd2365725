use super::{Columns, Row, TxListEntry, TxListError, unless_empty};

/// Picks the transactions from a table whose cells are already apart, as those of Parquet are.
///
/// Errors give a row's number, counted from one, as its line.
#[derive(Debug)]
pub struct TxTable {
    columns: Columns,
    row_count: usize,
    list: Vec<TxListEntry>,
}

impl TxTable {
    /// Starts a table whose columns have these names.
    pub fn new(names: &[String]) -> Result<Self, TxListError> {
        let columns = Columns::named(names).ok_or(TxListError::UnknownColumns { line: 1 })?;
        Ok(Self { columns, row_count: 0, list: Vec::new() })
    }

    /// Reads a row, which has a cell for each column.
    pub fn add_row(&mut self, cells: Vec<String>) -> Result<(), TxListError> {
        self.row_count += 1;
        let row = Row { line: self.row_count, text: "", cells };
        self.list.extend(self.columns.read(&row)?);
        Ok(())
    }

    /// The entries of all rows, in their order.
    pub fn finish(self) -> Result<Vec<TxListEntry>, TxListError> {
        unless_empty(self.list)
    }
}

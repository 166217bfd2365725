//! Finding a job's rows by their columns.

use crate::{
    error::Problem,
    rows::{ROWS_PER_MARK, RowIndex, RowPaths},
};
use serde::Deserialize;
use std::{
    io::{self, BufRead},
    ops::ControlFlow,
};
use substate_rows::Filter;

/// A search holds one row in memory.
const MAX_ROW_BYTES: u64 = 32 << 20;
/// One request reads about this much, which takes about half a second.
const SEARCHED_BYTES: u64 = 128 << 20;

pub(crate) struct RowSearch {
    pub(crate) index: RowIndex,
    pub(crate) paths: RowPaths,
    pub(crate) filter: Filter,
}

#[derive(Deserialize)]
struct Place {
    block: Option<u64>,
}

impl RowSearch {
    /// Hands over the rows that pass, from `first` on, until `take` or the bound on a search ends it.
    ///
    /// Returns the row to go on from, unless no later one can pass.
    pub(crate) fn run(
        &self,
        first: u64,
        mut take: impl FnMut(&[u8]) -> io::Result<ControlFlow<()>>,
    ) -> Result<Option<u64>, Problem> {
        if self.index.longest_bytes > MAX_ROW_BYTES {
            return Err(Problem::invalid("where", "a row is too large to search; take rows.jsonl"));
        }
        let blocks = self.filter.bounds("block");
        let total = self.index.counts.stored;
        let mut next = first.max(self.mark_before(*blocks.start())?);
        let mut searched_bytes = 0;
        let mut line = Vec::new();
        let mut has_ended = false;
        // Each stretch is read to its end, where its checksum is.
        while next < total && !has_ended && searched_bytes < SEARCHED_BYTES {
            let end = self.index.stretch_end(next);
            let mut lines = self.index.read(&self.paths, next, end - 1)?;
            while next < end && !has_ended {
                line.clear();
                searched_bytes += lines.read_until(b'\n', &mut line)? as u64;
                next += 1;
                has_ended = self.filter.admits(&line)? && take(&line)?.is_break();
            }
            io::copy(&mut lines, &mut io::sink())?;
            if block_of(&line)?.is_some_and(|block| block > *blocks.end()) {
                return Ok(None);
            }
        }
        Ok((next < total).then_some(next))
    }

    /// A row that none of this block precedes. Rows are in block order.
    fn mark_before(&self, block: u64) -> io::Result<u64> {
        let mut low = 0;
        let mut high =
            if block == 0 { 0 } else { self.index.counts.stored.div_ceil(ROWS_PER_MARK) };
        while high > low + 1 {
            let middle = low.midpoint(high);
            let row = middle * ROWS_PER_MARK;
            let mut line = Vec::new();
            self.index.read(&self.paths, row, row)?.read_until(b'\n', &mut line)?;
            if block_of(&line)?.is_some_and(|own| own < block) {
                low = middle;
            } else {
                high = middle;
            }
        }
        Ok(low * ROWS_PER_MARK)
    }
}

fn block_of(line: &[u8]) -> io::Result<Option<u64>> {
    Ok(serde_json::from_slice::<Place>(line)?.block)
}

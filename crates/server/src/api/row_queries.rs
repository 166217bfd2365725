//! Some of a job's rows: those that pass a filter, and that of one transaction.

use super::{
    Api, Shared,
    extract::{Query, Segment},
    rows::{PAGE_BYTES, index_of},
    spool,
};
use crate::{
    error::{Code, Problem},
    queue::{Queue, no_such_job},
    row_search::RowSearch,
    store::Part,
};
use axum::{extract::State, http::Method, response::Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use std::{io, ops::ControlFlow};
use substate_jobs::Json;
use substate_model::{TxPosition, TxRef, list};
use substate_replayer::ReplayError;
use substate_rows::{Columns, Filter};

/// A longer value, such as a whole trace, is left out of one transaction's row.
const MAX_CELL_BYTES: usize = 64 << 10;

pub(super) fn add_routes(api: &mut Api) {
    let summary = "A job's row for one transaction, and how to trace it as the job ran it";
    (api.route(Method::GET, "/v1/jobs/{id}/row", read_row, summary))
        .segment::<u64>("id")
        .query::<OneTransaction>()
        .answers::<TransactionRow>(200);
}

/// Which rows, and which of their columns.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Choice {
    /// Conditions that a row must meet, such as `impact = broken and gas_after > 100000`.
    #[serde(rename = "where")]
    filter: String,
    /// Only these columns, named as in the CSV file.
    #[serde(deserialize_with = "list")]
    #[schemars(length(min = 1))]
    columns: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneTransaction {
    /// By hash, or as `BLOCK:INDEX`.
    tx: TxRef,
}

/// What a job has made of one transaction.
#[derive(Serialize, JsonSchema)]
struct TransactionRow {
    /// Its row, or that of its block, by the columns of the CSV file.
    row: Json,
    /// The columns that are too long to give here.
    left_out: Vec<String>,
    /// A request for `/v1/transactions/{tx}/trace`, unless the job ran it as history did.
    what_if: Option<Json>,
}

fn columns_of(queue: &Queue, id: u64) -> Result<Columns, Problem> {
    let kind = queue.job(id)?.kind;
    (queue.workspace.job_types.get(&kind)?.columns)()
        .ok_or_else(|| Code::NotFound.because(format_args!("a {kind} job has no rows")).at("id"))
}

fn search(queue: &Queue, id: u64, filter: &str, columns: &Columns) -> Result<RowSearch, Problem> {
    let filter = Filter::parse(filter, columns.clone());
    Ok(RowSearch {
        filter: filter.map_err(|problem| Problem::invalid("where", problem))?,
        index: index_of(queue, id)?,
        paths: queue.store.row_paths(id),
    })
}

pub(super) fn chosen_rows(
    queue: &Queue,
    id: u64,
    choice: &Choice,
    first: u64,
    limit: usize,
) -> Result<Response, Problem> {
    #[derive(Serialize)]
    struct Page {
        results: Vec<Box<RawValue>>,
        total: u64,
        dropped: u64,
        next: Option<u64>,
    }

    let columns = columns_of(queue, id)?;
    let names = Vec::from_iter(columns.names());
    let wanted: Result<Vec<_>, _> = choice.columns.iter().map(|it| columns.position(it)).collect();
    let wanted = wanted.map_err(|problem| Problem::invalid("columns", problem))?;
    let search = search(queue, id, &choice.filter, &columns)?;
    let mut results = Vec::new();
    let mut bytes = 0;
    let next = search.run(first, |line| {
        let row: Box<RawValue> = if wanted.is_empty() {
            serde_json::from_slice(line)?
        } else {
            let cells = columns.cells(line)?;
            let field =
                |&at: &usize| format!("{}:{}", json!(names[at]), cells[at].unwrap_or("null"));
            let fields = Vec::from_iter(wanted.iter().map(field));
            RawValue::from_string(format!("{{{}}}", fields.join(",")))?
        };
        bytes += row.get().len() as u64;
        results.push(row);
        let is_full = results.len() == limit || bytes >= PAGE_BYTES;
        Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    let counts = search.index.counts;
    spool::json(&Page { results, total: counts.stored, dropped: counts.dropped, next })
}

async fn read_row(
    State(app): Shared,
    Segment(id): Segment<u64>,
    query: Query,
) -> Result<Response, Problem> {
    let OneTransaction { tx } = query.parse()?;
    app.in_turn(&app.loaders, move |queue| {
        let columns = columns_of(queue, id)?;
        let TxPosition { block, index } = match tx {
            TxRef::Position(position) => position,
            TxRef::Hash(_) => {
                let found = queue.with_latest(|archive| archive.find(tx))?;
                found.ok_or(substate_jobs::JobError::from(ReplayError::UnknownTransaction(tx)))?.1
            }
        };
        let mut filter = format!("block = {block}");
        filter.extend(columns.position("index").map(|_| format!(" and index = {index}")));
        let mut found = None;
        search(queue, id, &filter, &columns)?.run(0, |line| {
            found = Some(TransactionRow::of(line, &columns)?);
            Ok(ControlFlow::Break(()))
        })?;
        let lacking = format!("job {id} has no row for transaction {tx}");
        let mut found = found.ok_or_else(|| Code::NotFound.because(lacking).at("tx"))?;
        let request = queue.store.get(Part::Request.of(id))?.ok_or_else(|| no_such_job(id))?;
        found.what_if = queue.workspace.job_types.parse(request)?.what_if(&found.row);
        spool::json(&found)
    })
    .await
}

impl TransactionRow {
    fn of(line: &[u8], columns: &Columns) -> io::Result<Self> {
        let mut row = Json::new();
        let mut left_out = Vec::new();
        for (name, cell) in columns.names().zip(columns.cells(line)?) {
            match cell.unwrap_or("null") {
                json if json.len() > MAX_CELL_BYTES => left_out.push(name),
                json => _ = row.insert(name, serde_json::from_str(json)?),
            }
        }
        Ok(Self { row, left_out, what_if: None })
    }
}

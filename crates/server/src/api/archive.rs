//! Reads from the archive, answered at once.

use super::{
    Api, Shared,
    body::Body,
    extract::{Nothing, Page, Query, Segment},
    spool,
};
use crate::error::{Code, Problem};
use alloy_primitives::{Address, B256};
use axum::{Json, extract::State, http::Method, response::Response};
use schemars::JsonSchema;
use serde::Serialize;
use std::{str::FromStr, sync::Arc};
use substate_analysis::trace::TraceRow;
use substate_jobs::{
    BlockView, Info, JobError, JobType, StudyJob, TransactionEntry, TransactionView,
    studies::trace::TraceStudy,
};
use substate_model::{Selection, TxPosition, TxRef, schema};
use substate_replayer::EqualityRow;

const DOT: &str = "text/vnd.graphviz";
const SVG: &str = "image/svg+xml";

pub(super) fn add_routes(api: &mut Api) {
    api.route(Method::GET, "/v1/archive", read_archive, "What the archive holds")
        .answers::<Info>(200);
    (api.route(
        Method::GET,
        "/v1/blocks/{number}",
        read_block,
        "A block by its number or hash, with its transactions in brief",
    ))
    .segment::<BlockRef>("number")
    .answers::<BlockView>(200);
    (api.route(
        Method::GET,
        "/v1/transactions/{tx}",
        read_transaction,
        "A substate, by hash or as BLOCK:INDEX",
    ))
    .segment::<TxRef>("tx")
    .answers::<TransactionView>(200);
    (api.route(Method::POST, "/v1/transactions/{tx}/replay", replay_transaction, "Replay it now"))
        .segment::<TxRef>("tx")
        .answers::<EqualityRow>(200);
    let summary = "Trace it now, with the options of a `trace` job but for its selection";
    (api.route(Method::POST, "/v1/transactions/{tx}/trace", trace_transaction, summary))
        .segment::<TxRef>("tx")
        .body::<StudyJob<TraceStudy>>()
        .answers::<TraceRow>(200);
    api.route(
        Method::GET,
        "/v1/transactions/{tx}/graph.dot",
        draw_dot,
        "Its value graph, for Graphviz",
    )
    .segment::<TxRef>("tx")
    .answers_as::<String>(200, DOT);
    api.route(Method::GET, "/v1/transactions/{tx}/graph.svg", draw_svg, "Its value graph, drawn")
        .segment::<TxRef>("tx")
        .answers_as::<String>(200, SVG);
    let summary = "The transactions that reach a contract, internal calls included, in block order";
    (api.route(Method::GET, "/v1/contracts/{address}/transactions", list_transactions, summary))
        .segment::<schema::AddressText>("address")
        .query::<Page<TxRef>>()
        .answers::<TransactionPage>(200);
    let summary = "The transactions that an account sends, gets, is changed by or is named in an \
                   event of. A page may be short, or empty, and still have a next one.";
    (api.route(Method::GET, "/v1/accounts/{address}/transactions", search_transactions, summary))
        .segment::<schema::AddressText>("address")
        .query::<Page<TxRef>>()
        .answers::<TransactionPage>(200);
}

/// A block's number, or its hash.
#[derive(Clone, Copy, JsonSchema)]
#[schemars(untagged, inline)]
enum BlockRef {
    Number(u64),
    Hash(#[schemars(with = "schema::HashText")] B256),
}

impl FromStr for BlockRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let block = text.parse().map(Self::Hash).or(text.parse().map(Self::Number));
        block.map_err(|_| "a block is named by its number or its hash")
    }
}

/// A page of transactions.
#[derive(Serialize, JsonSchema)]
struct TransactionPage {
    results: Vec<TransactionEntry>,
    /// Where the next page starts, if there is one.
    next: Option<TxRef>,
}

async fn read_archive(State(app): Shared, _: Nothing) -> Result<Json<Info>, Problem> {
    app.blocking(|app| Ok(Json(app.queue.with_latest(|_| Info::of(&app.queue.workspace))?))).await
}

async fn read_block(
    State(app): Shared,
    Segment(block): Segment<BlockRef>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.reading(move |queue| {
        let archive = queue.workspace.archive()?;
        let (number, name) = match block {
            BlockRef::Number(number) => (Some(number), number.to_string()),
            BlockRef::Hash(hash) => {
                (archive.find_block(hash).map_err(JobError::from)?, hash.to_string())
            }
        };
        match number.map(|number| BlockView::of(archive, number)).transpose()?.flatten() {
            Some(block) => spool::json(&block),
            None => Err(Code::NotFound
                .because(format_args!("block {name} is not in the archive"))
                .at("number")),
        }
    })
    .await
}

async fn read_transaction(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.reading(move |queue| spool::json(&TransactionView::of(queue.workspace.archive()?, tx)?))
        .await
}

async fn replay_transaction(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.reading(move |queue| {
        let (row, summary) = queue.workspace.replay(tx)?;
        queue.metrics.count_mismatches(summary.mismatched);
        queue.metrics.count_engine_faults(summary.engine_faults);
        spool::json(&row)
    })
    .await
}

async fn trace_transaction(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
    body: Body,
) -> Result<Response, Problem> {
    app.reading(move |queue| {
        let job: StudyJob<TraceStudy> = JobType::read(&body.parse()?)?;
        if job.selection != Selection::default() {
            return Err(Problem::invalid(
                "tx",
                "the path names the transaction, so select no other",
            ));
        }
        spool::json(&job.row_of(tx, &queue.workspace, &Arc::default())?)
    })
    .await
}

async fn draw_dot(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.reading(move |queue| spool::text(&queue.workspace.draw(tx)?.dot(), DOT)).await
}

async fn draw_svg(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.reading(move |queue| spool::text(&queue.workspace.draw(tx)?.svg(), SVG)).await
}

async fn list_transactions(
    State(app): Shared,
    Segment(contract): Segment<Address>,
    query: Query,
) -> Result<Response, Problem> {
    let (first, limit) = page_of(query)?;
    app.reading(move |queue| {
        let mut results =
            TransactionEntry::reaching(queue.workspace.archive()?, contract, first, limit + 1)?;
        let next = results.get(limit).map(|entry| TxRef::Position(entry.position));
        results.truncate(limit);
        spool::json(&TransactionPage { results, next })
    })
    .await
}

async fn search_transactions(
    State(app): Shared,
    Segment(account): Segment<Address>,
    query: Query,
) -> Result<Response, Problem> {
    let (first, limit) = page_of(query)?;
    app.reading(move |queue| {
        let (results, next) =
            TransactionEntry::involving(queue.workspace.archive()?, account, first, limit)?;
        spool::json(&TransactionPage { results, next: next.map(TxRef::Position) })
    })
    .await
}

/// Where a page of transactions starts, and how many it may have.
fn page_of(query: Query) -> Result<(TxPosition, usize), Problem> {
    let (Page { from, limit }, Nothing {}) = query.with_page()?;
    match from {
        None => Ok((TxPosition { block: 0, index: 0 }, limit)),
        Some(TxRef::Position(position)) => Ok((position, limit)),
        Some(TxRef::Hash(_)) => Err(Problem::invalid("from", "a page starts at BLOCK:INDEX")),
    }
}

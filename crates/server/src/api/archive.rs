//! Reads from the archive, answered at once.

use super::{
    Api, Shared,
    extract::{Nothing, Page, Query, Segment},
    spool,
};
use crate::error::{Code, Problem};
use alloy_primitives::Address;
use axum::{Json, extract::State, http::Method, response::Response};
use schemars::JsonSchema;
use serde::Serialize;

use substate_jobs::{BlockView, Info, TransactionEntry, TransactionView};
use substate_model::{TxPosition, TxRef, schema};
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
        "A block, with its transactions in brief",
    ))
    .segment::<u64>("number")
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
    Segment(number): Segment<u64>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.reading(move |queue| match BlockView::of(queue.workspace.archive()?, number)? {
        Some(block) => spool::json(&block),
        None => Err(Code::NotFound
            .because(format_args!("block {number} is not in the archive"))
            .at("number")),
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
    let (Page { from, limit }, Nothing {}) = query.with_page()?;
    let first = match from {
        None => TxPosition { block: 0, index: 0 },
        Some(TxRef::Position(position)) => position,
        Some(TxRef::Hash(_)) => {
            return Err(Problem::invalid("from", "a page starts at BLOCK:INDEX"));
        }
    };
    app.reading(move |queue| {
        let mut results =
            TransactionEntry::reaching(queue.workspace.archive()?, contract, first, limit + 1)?;
        let next = results.get(limit).map(|entry| TxRef::Position(entry.position));
        results.truncate(limit);
        spool::json(&TransactionPage { results, next })
    })
    .await
}

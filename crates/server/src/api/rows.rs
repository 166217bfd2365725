//! A job's rows: in pages, or all at once as JSON Lines, CSV or Parquet.

use super::{
    Api, App, Shared,
    extract::{Nothing, Page, Query, Segment},
};
use crate::{
    error::Problem,
    queue::{Queue, Standing, no_such_job},
    store::Part,
};
use axum::{
    Json,
    body::Body,
    extract::State,
    http::{Method, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};
use std::io::{self, BufRead, Read};
use std::sync::Arc;
use substate_interop::{RowEncoder, RowFormat};

const PARQUET: &str = "application/vnd.apache.parquet";
const CHUNK_BYTES: usize = 256 << 10;
/// A page ends early once it is this long.
const PAGE_BYTES: usize = 16 << 20;

type Lines = Box<dyn BufRead + Send>;

pub(super) fn add_routes(api: &mut Api) {
    (api.route(
        Method::GET,
        "/v1/jobs/{id}/rows",
        list_rows,
        "A page of a job's rows, in block order",
    ))
    .segment::<u64>("id")
    .query::<Page<u64>>()
    .answers::<RowPage>(200);
    (api.route(
        Method::GET,
        "/v1/jobs/{id}/rows.jsonl",
        stream_json_lines,
        "All its rows, as JSON Lines",
    ))
    .segment::<u64>("id")
    .answers_as::<String>(200, "application/jsonl");
    (api.route(Method::GET, "/v1/jobs/{id}/rows.csv", stream_csv, "All its rows, as CSV"))
        .segment::<u64>("id")
        .answers_as::<String>(200, "text/csv");
    api.route(
        Method::GET,
        "/v1/jobs/{id}/rows.parquet",
        stream_parquet,
        "All its rows, as Parquet",
    )
    .segment::<u64>("id")
    .answers_as::<String>(200, PARQUET);
}

/// A page of rows.
#[derive(Serialize, JsonSchema)]
struct RowPage {
    #[schemars(with = "Vec<Map<String, Value>>")]
    results: Vec<Box<RawValue>>,
    /// How many rows there are so far, on all pages.
    total: u64,
    /// Where the next page starts, if there is one. Rows count from zero.
    next: Option<u64>,
}

/// The lines from row `first` on, and the number of rows in all.
fn open(queue: &Queue, id: u64, first: u64) -> Result<(Lines, u64), Problem> {
    let Standing { rows, .. } =
        queue.store.get(Part::Standing.of(id))?.ok_or_else(|| no_such_job(id))?;
    Ok((rows.read(&queue.store.rows_path(id), first)?, rows.counts.stored))
}

async fn list_rows(
    State(app): Shared,
    Segment(id): Segment<u64>,
    query: Query,
) -> Result<Json<RowPage>, Problem> {
    let (Page { from, limit }, Nothing {}) = query.with_page()?;
    let first: u64 = from.unwrap_or(0);
    app.blocking(move |app| {
        let (lines, total) = open(&app.queue, id, first)?;
        let (mut results, mut bytes) = (Vec::new(), 0);
        for line in lines.lines().take(limit) {
            let line = line?;
            bytes += line.len();
            results.push(RawValue::from_string(line).map_err(io::Error::from)?);
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        let next = Some(first + results.len() as u64).filter(|next| *next < total);
        Ok(Json(RowPage { results, total, next }))
    })
    .await
}

async fn stream_json_lines(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Response, Problem> {
    stream_rows(&app, id, RowFormat::JsonLines, "application/jsonl").await
}

async fn stream_csv(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Response, Problem> {
    stream_rows(&app, id, RowFormat::Csv, "text/csv; charset=utf-8").await
}

async fn stream_parquet(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Response, Problem> {
    stream_rows(&app, id, RowFormat::Parquet, PARQUET).await
}

async fn stream_rows(
    app: &Arc<App>,
    id: u64,
    format: RowFormat,
    media_type: &'static str,
) -> Result<Response, Problem> {
    let (mut lines, _) = app.blocking(move |app| open(&app.queue, id, 0)).await?;
    let mut encoder = Some(RowEncoder::new(format));
    Ok(stream(media_type, move || {
        let mut chunk = Vec::new();
        while chunk.is_empty()
            && let Some(mut open) = encoder.take()
        {
            let mut batch = Vec::with_capacity(CHUNK_BYTES);
            lines.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut batch)?;
            lines.read_until(b'\n', &mut batch)?;
            if batch.is_empty() {
                open.finish(&mut chunk)?;
            } else {
                open.push(&batch, &mut chunk)?;
                encoder = Some(open);
            }
        }
        Ok(chunk)
    }))
}

/// Sends chunks until one is empty. A client that reads slowly holds no thread.
fn stream(
    media_type: &'static str,
    next: impl FnMut() -> io::Result<Vec<u8>> + Send + 'static,
) -> Response {
    let chunks = futures_util::stream::try_unfold(next, async |mut next| {
        let (chunk, next) = tokio::task::spawn_blocking(|| (next(), next)).await?;
        chunk.map(|chunk| (!chunk.is_empty()).then_some((chunk, next)))
    });
    ([(header::CONTENT_TYPE, media_type)], Body::from_stream(chunks)).into_response()
}

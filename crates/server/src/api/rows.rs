//! A job's rows: in pages, or all at once as JSON Lines, CSV or Parquet.

use super::{
    Api, App, DOWNLOAD_MIB, Shared,
    extract::{Page, Query, Segment},
    row_queries::{Choice, chosen_rows},
    spool::{self, JSON},
};
use crate::{
    error::{Code, Problem},
    job::{Job, Status},
    queue::{Queue, Standing, no_such_job},
    rows::RowIndex,
    store::Part,
};
use axum::{extract::State, http::Method, response::Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{
    io::{self, BufRead, Write},
    sync::Arc,
};
use substate_model::TxPosition;
use substate_rows::{Columns, RowEncoder, RowFormat};

const PARQUET: &str = "application/vnd.apache.parquet";
/// A page ends early once it is this long.
pub(super) const PAGE_BYTES: u64 = 16 << 20;

pub(super) fn add_routes(api: &mut Api) {
    (api.route(
        Method::GET,
        "/v1/jobs/{id}/rows",
        list_rows,
        "A page of a job's rows, in block order",
    ))
    .segment::<u64>("id")
    .query::<Page<u64>>()
    .query::<Choice>()
    .answers::<RowPage>(200);
    (api.route(
        Method::GET,
        "/v1/jobs/{id}/rows.jsonl",
        stream_json_lines,
        "All its rows, as JSON Lines",
    ))
    .segment::<u64>("id")
    .query::<Download>()
    .answers_as::<String>(200, "application/jsonl");
    (api.route(Method::GET, "/v1/jobs/{id}/rows.csv", stream_csv, "All its rows, as CSV"))
        .segment::<u64>("id")
        .query::<Download>()
        .answers_as::<String>(200, "text/csv");
    api.route(
        Method::GET,
        "/v1/jobs/{id}/rows.parquet",
        stream_parquet,
        "All its rows, as Parquet",
    )
    .segment::<u64>("id")
    .query::<Download>()
    .answers_as::<String>(200, PARQUET);
}

/// A page of rows.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RowPage {
    results: Vec<Map<String, Value>>,
    /// How many rows the job has so far, whatever the filter.
    total: u64,
    /// How many more were left out, at the server's limit of size.
    dropped: u64,
    /// Where the next page starts, if there is one. Rows count from zero. A page with a filter may
    /// be short, or empty, and still have a next one.
    next: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Download {
    /// Take the rows that there are, even if some were dropped or the job has not succeeded.
    #[serde(default)]
    partial: bool,
}

pub(super) fn index_of(queue: &Queue, id: u64) -> Result<RowIndex, Problem> {
    let standing: Option<Standing> = queue.store.get(Part::Standing.of(id))?;
    Ok(standing.ok_or_else(|| no_such_job(id))?.rows)
}

async fn list_rows(
    State(app): Shared,
    Segment(id): Segment<u64>,
    query: Query,
) -> Result<Response, Problem> {
    let (Page { from, limit }, choice): (_, Choice) = query.with_page()?;
    let first: u64 = from.unwrap_or(0);
    app.in_turn(&app.loaders, move |queue| {
        if choice != Choice::default() {
            return chosen_rows(queue, id, &choice, first, limit);
        }
        let index = index_of(queue, id)?;
        let total = index.counts.stored;
        let dropped = index.counts.dropped;
        let end = index.page_end(first, limit as u64, PAGE_BYTES);
        let mut lines = index.read(&queue.store.row_paths(id), first, end.saturating_sub(1))?;
        let mut page = spool::new();
        page.write_all(br#"{"results":["#)?;
        let mut next = first;
        while next < end && page.get_ref().bytes < PAGE_BYTES {
            page.write_all(if next == first { b"" } else { b"," })?;
            copy_line(&mut lines, &mut page)?;
            next += 1;
        }
        // This checks the checksum of what has been read.
        io::copy(&mut lines, &mut io::sink())?;
        let next = Value::from(Some(next).filter(|next| *next < total));
        write!(page, r#"],"total":{total},"dropped":{dropped},"next":{next}}}"#)?;
        spool::respond(page, JSON)
    })
    .await
}

/// Copies a line of any length, without its end.
fn copy_line(lines: &mut dyn BufRead, target: &mut impl Write) -> io::Result<()> {
    loop {
        let part = lines.fill_buf()?;
        if part.is_empty() {
            return Err(io::Error::other("the file has fewer rows than were written"));
        }
        let end = part.iter().position(|byte| *byte == b'\n');
        let length = end.unwrap_or(part.len());
        target.write_all(&part[..length])?;
        lines.consume(length + usize::from(end.is_some()));
        if end.is_some() {
            return Ok(());
        }
    }
}

async fn stream_json_lines(
    State(app): Shared,
    Segment(id): Segment<u64>,
    query: Query,
) -> Result<Response, Problem> {
    stream_rows(&app, id, query.parse()?, RowFormat::JsonLines, "application/jsonl").await
}

async fn stream_csv(
    State(app): Shared,
    Segment(id): Segment<u64>,
    query: Query,
) -> Result<Response, Problem> {
    stream_rows(&app, id, query.parse()?, RowFormat::Csv, "text/csv; charset=utf-8").await
}

async fn stream_parquet(
    State(app): Shared,
    Segment(id): Segment<u64>,
    query: Query,
) -> Result<Response, Problem> {
    stream_rows(&app, id, query.parse()?, RowFormat::Parquet, PARQUET).await
}

async fn stream_rows(
    app: &Arc<App>,
    id: u64,
    Download { partial }: Download,
    format: RowFormat,
    media_type: &'static str,
) -> Result<Response, Problem> {
    let (mut lines, mut encoder, memory) = app
        .blocking(move |app| {
            // Asked first, so that the index is that of the job's end if it has succeeded.
            let Job { status, kind, .. } = app.queue.job(id)?;
            let index = index_of(&app.queue, id)?;
            if !partial {
                require_all_rows(status, &index)?;
            }
            let memory =
                Arc::clone(&app.downloads).try_acquire_many_owned(download_mib(format, &index)?);
            let memory = memory
                .map_err(|_| Code::Unavailable.because("too many downloads are under way"))?;
            let lines = index.read(&app.queue.store.row_paths(id), 0, u64::MAX)?;
            Ok((lines, table_encoder(&app.queue, &kind, format)?, memory))
        })
        .await?;
    Ok(spool::stream(media_type, move || {
        let _held = &memory;
        if format == RowFormat::JsonLines {
            return spool::piece_of(&mut lines);
        }
        let mut piece = Vec::new();
        while piece.is_empty()
            && let Some(mut open) = encoder.take()
        {
            let mut batch = spool::piece_of(&mut lines)?;
            lines.read_until(b'\n', &mut batch)?;
            if batch.is_empty() {
                open.finish(&mut piece)?;
            } else {
                open.push(&batch, &mut piece)?;
                encoder = Some(open);
            }
        }
        Ok(piece)
    }))
}

/// `None` for JSON Lines, which is how rows are stored.
fn table_encoder(
    queue: &Queue,
    kind: &str,
    format: RowFormat,
) -> Result<Option<RowEncoder>, Problem> {
    if format == RowFormat::JsonLines {
        return Ok(None);
    }
    let columns = (queue.workspace.job_types.get(kind)?.columns)();
    // Readers refuse a table that has no column.
    Ok(Some(RowEncoder::new(format, columns.unwrap_or_else(Columns::of::<TxPosition>))?))
}

fn require_all_rows(status: Status, index: &RowIndex) -> Result<(), Problem> {
    let reason = match index.counts.dropped {
        0 if status == Status::Succeeded => return Ok(()),
        0 => format!("the job's status is {}", <&str>::from(status)),
        dropped => format!("{dropped} were dropped at the server's `limits.rows`"),
    };
    let problem =
        format_args!("these are not all the rows: {reason}; add `?partial=true` to take them");
    Err(Code::RowsIncomplete.because(problem).at("partial"))
}

/// About the most memory that a download holds. A table is made of whole rows.
fn download_mib(format: RowFormat, index: &RowIndex) -> Result<u32, Problem> {
    const STREAM_MIB: u64 = 2;
    const ROW_GROUP_MIB: u64 = 32;
    const COPIES: u64 = 3;
    let held_mib = match format {
        RowFormat::JsonLines => 0,
        RowFormat::Csv => index.longest_bytes >> 20,
        RowFormat::Parquet => {
            (index.longest_bytes >> 20) + ROW_GROUP_MIB.min(index.counts.bytes >> 20)
        }
    };
    let needed = u32::try_from(STREAM_MIB + COPIES * held_mib).ok();
    needed
        .filter(|mib| *mib <= DOWNLOAD_MIB)
        .ok_or_else(|| Problem::invalid("path", "a row is too large for a table; take rows.jsonl"))
}

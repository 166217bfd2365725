//! Submitting, listing, watching, canceling and deleting jobs.

use super::{
    Api, Shared,
    body::Body,
    extract::{Nothing, Page, Query, Segment},
    rows::index_of,
    spool,
};
use crate::{
    error::{Code, Problem},
    job::{Job, Status},
    queue::{Filter, Queue},
    store::{Part, StoreError},
};
use axum::{
    Json,
    extract::State,
    http::{Method, StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{Event, Sse},
    },
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};
use std::time::Duration;
use substate_jobs::{JobTypes, Json as Fields, Report};
use substate_report::Section;

const REPORT_SCHEMA: &str = "Report";
const EVENT_INTERVAL: Duration = Duration::from_millis(250);
/// How long a cancellation waits to answer with the job's end.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn add_routes(api: &mut Api, job_types: &JobTypes) {
    let names = Vec::from_iter(job_types.iter().map(|kind| kind.name));
    api.define_choice(REPORT_SCHEMA, job_types.iter().map(|kind| kind.report_schema));
    api.route(Method::POST, "/v1/jobs", submit_job, "Submit a job")
        .body_choice(job_types.iter().map(|kind| kind.request_schema))
        .answers::<Job>(202);
    (api.route(Method::GET, "/v1/jobs", list_jobs, "List jobs, the newest first"))
        .query::<Filter>()
        .items_of("type", &names)
        .query::<Page<u64>>()
        .answers::<JobPage>(200);
    (api.route(
        Method::DELETE,
        "/v1/jobs",
        delete_jobs,
        "Delete the finished jobs that a filter selects",
    ))
    .query::<Filter>()
    .items_of("type", &names)
    .answers::<Affected>(200);
    (api.route(
        Method::POST,
        "/v1/cancellations",
        cancel_jobs,
        "Cancel the unfinished jobs that a filter selects",
    ))
    .query::<Filter>()
    .items_of("type", &names)
    .answers::<Affected>(200);
    (api.route(
        Method::GET,
        "/v1/jobs/{id}",
        read_job,
        "Read a job, with its request and its result",
    ))
    .segment::<u64>("id")
    .answers::<JobDetail>(200);
    let summary = "Read a job's result as the sections that the terminal and the web page draw";
    (api.route(Method::GET, "/v1/jobs/{id}/report", read_report, summary))
        .segment::<u64>("id")
        .answers::<Layout>(200);
    (api.route(Method::DELETE, "/v1/jobs/{id}", delete_job, "Delete a finished job and its rows"))
        .segment::<u64>("id")
        .answers::<Job>(200);
    (api.route(
        Method::POST,
        "/v1/jobs/{id}/cancel",
        cancel_job,
        "Cancel a job, unless it has finished",
    ))
    .segment::<u64>("id")
    .answers::<Job>(200);
    let summary =
        "Watch a job: `progress` events and one `finished` event, each with the job as JSON";
    (api.route(Method::GET, "/v1/jobs/{id}/events", watch_job, summary))
        .segment::<u64>("id")
        .answers_as::<Value>(200, "text/event-stream");
}

/// A job in full.
#[derive(Serialize, JsonSchema)]
struct JobDetail {
    #[serde(flatten)]
    job: Job,
    /// What was submitted, with the defaults filled in.
    #[schemars(with = "Option<Map<String, Value>>")]
    request: Option<Box<RawValue>>,
    /// What the same command prints with `--json`.
    #[schemars(schema_with = "optional_report")]
    result: Option<Box<RawValue>>,
    /// What a canceled job had found, in the shape of a result with no verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_result: Option<Fields>,
}

fn optional_report(_: &mut SchemaGenerator) -> Schema {
    let report = format!("#/components/schemas/{REPORT_SCHEMA}");
    json_schema!({ "anyOf": [{ "$ref": report }, { "type": "null" }] })
}

/// A job's result, laid out for people.
#[derive(Serialize, JsonSchema)]
struct Layout {
    /// The parts of the report, in order. There are none until the job has succeeded or is canceled.
    sections: Vec<Section>,
    /// Whether the job has rows that the filters in its cells apply to.
    has_rows: bool,
}

/// A page of jobs.
#[derive(Serialize, JsonSchema)]
struct JobPage {
    results: Vec<Job>,
    /// How many jobs the filter selects, on all pages.
    total: usize,
    /// Where the next page starts, if there is one.
    next: Option<u64>,
}

/// What a request for many jobs did.
#[derive(Serialize, JsonSchema)]
struct Affected {
    /// How many jobs it applied to.
    jobs: usize,
}

async fn submit_job(
    State(app): Shared,
    _: Nothing,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let job = app.blocking(move |app| {
        let spec = app.queue.workspace.job_types.parse(body.parse()?)?;
        app.queue.submit(&spec, None)
    });
    let job = job.await?;
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, format!("/v1/jobs/{}", job.id))], Json(job)))
}

async fn list_jobs(State(app): Shared, query: Query) -> Result<Response, Problem> {
    let (Page { from, limit }, filter): (_, Filter) = query.with_page()?;
    filter.check(&app.queue.workspace.job_types)?;
    app.in_turn(&app.loaders, move |queue| {
        let (ids, total) = queue.find(&filter, from.unwrap_or(u64::MAX), limit + 1);
        let jobs = ids.iter().take(limit).map(|id| queue.job(*id));
        // A job may be deleted between the two steps.
        let kept =
            jobs.filter(|job| !job.as_ref().is_err_and(|problem| problem.code == Code::NotFound));
        spool::json(&JobPage {
            results: kept.collect::<Result<_, _>>()?,
            total,
            next: ids.get(limit).copied(),
        })
    })
    .await
}

async fn read_job(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.in_turn(&app.loaders, move |queue| {
        let job = queue.job(id)?;
        let store = &queue.store;
        let result =
            if job.status == Status::Succeeded { store.get(Part::Result.of(id))? } else { None };
        let mut partial_result: Option<Fields> = None;
        if job.status == Status::Canceled {
            partial_result = store.get(Part::Result.of(id))?;
            if let Some(fields) = &mut partial_result {
                fields.shift_remove("verdict");
            }
        }
        let request = store.get(Part::Request.of(id))?;
        spool::json(&JobDetail { job, request, result, partial_result })
    })
    .await
}

async fn read_report(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Response, Problem> {
    app.in_turn(&app.loaders, move |queue| {
        let job = queue.job(id)?;
        let mut sections = Vec::new();
        if matches!(job.status, Status::Succeeded | Status::Canceled)
            && let Some(report) = queue.store.get::<Report<Fields>>(Part::Result.of(id))?
        {
            let lay_out = queue.workspace.job_types.get(&job.kind)?.sections;
            sections = lay_out(&report).map_err(StoreError::from)?;
        }
        let has_rows = job.rows.stored > 0 && !index_of(queue, id)?.is_of_format_1();
        spool::json(&Layout { sections, has_rows })
    })
    .await
}

async fn watch_job(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<impl IntoResponse, Problem> {
    let job = app.blocking(move |app| app.queue.watch(id)).await?;
    let events = futures_util::stream::unfold(Some((job, false)), async |state| {
        let (mut job, has_begun) = state?;
        if has_begun {
            let _ = tokio::time::timeout(EVENT_INTERVAL, job.wait_for(|job| job.status.is_final()))
                .await;
        }
        let now = job.borrow().clone();
        let (name, next) = if now.status.is_final() {
            ("finished", None)
        } else {
            ("progress", Some((job, true)))
        };
        Some((Event::default().event(name).json_data(now), next))
    });
    Ok(Sse::new(events))
}

async fn cancel_job(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Json<Job>, Problem> {
    let job = app.blocking(move |app| {
        app.queue.cancel(id);
        app.queue.watch(id)
    });
    let mut job = job.await?;
    let _ = tokio::time::timeout(CANCEL_PATIENCE, job.wait_for(|job| job.status.is_final())).await;
    Ok(Json(job.borrow().clone()))
}

async fn delete_job(
    State(app): Shared,
    Segment(id): Segment<u64>,
    _: Nothing,
) -> Result<Json<Job>, Problem> {
    app.blocking(move |app| {
        let job = app.queue.job(id)?;
        if !job.status.is_final() {
            return Err(Code::JobUnfinished
                .because(format_args!("job {id} has not finished; cancel it first")));
        }
        app.queue.delete(&[id])?;
        Ok(Json(job))
    })
    .await
}

async fn cancel_jobs(State(app): Shared, query: Query) -> Result<Json<Affected>, Problem> {
    app.blocking(|app| {
        let canceled = selected(&app.queue, query)?.into_iter().filter(|id| app.queue.cancel(*id));
        Ok(Json(Affected { jobs: canceled.count() }))
    })
    .await
}

async fn delete_jobs(State(app): Shared, query: Query) -> Result<Json<Affected>, Problem> {
    app.blocking(|app| {
        Ok(Json(Affected { jobs: app.queue.delete(&selected(&app.queue, query)?)? }))
    })
    .await
}

fn selected(queue: &Queue, query: Query) -> Result<Vec<u64>, Problem> {
    let filter: Filter = query.parse()?;
    if filter == Filter::default() {
        return Err(Problem::invalid("query", "say which jobs, by id, status, type or time"));
    }
    filter.check(&queue.workspace.job_types)?;
    Ok(queue.find(&filter, u64::MAX, usize::MAX).0)
}

//! The server's own health, version and metrics.

use super::{Api, Shared, extract::Nothing, page::SCHEDULES};
use crate::{
    error::{Code, Problem},
    metrics,
};
use axum::{
    Json,
    extract::State,
    http::{Method, header},
    response::IntoResponse,
};
use schemars::JsonSchema;
use serde::Serialize;
use substate_jobs::{EngineCommands, Presentation, Versions};
use substate_model::Fork;

pub(super) fn add_routes(api: &mut Api) {
    api.route(
        Method::GET,
        "/health",
        read_health,
        "Whether the server answers, and can read its archive",
    )
    .answers::<Health>(200);
    api.route(
        Method::GET,
        "/v1/server",
        read_server,
        "Its versions, and what a job can choose from",
    )
    .answers::<About>(200);
    api.route(Method::GET, "/metrics", read_metrics, "Metrics for Prometheus")
        .answers_as::<String>(200, "text/plain");
}

#[derive(Serialize, JsonSchema)]
struct Health {
    /// Always `available`.
    status: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct About {
    versions: Versions,
    /// How many threads do the work.
    workers: usize,
    /// The names that a record job can choose from.
    sources: Vec<String>,
    /// The names that `engine_command` can choose from.
    engine_commands: Vec<String>,
    /// The archive's folder.
    archive: String,
    /// The forks that it knows, in order.
    forks: &'static [Fork],
    /// The schedules that come with it, each at `/web/schedules/NAME.toml`.
    schedules: Vec<&'static str>,
    /// The types of job that it runs.
    job_types: Vec<AboutJobType>,
}

#[derive(Serialize, JsonSchema)]
struct AboutJobType {
    name: &'static str,
    /// The columns of its rows.
    columns: Vec<String>,
    #[serde(flatten)]
    presentation: Presentation,
}

async fn read_health(State(app): Shared) -> Result<Json<Health>, Problem> {
    // This needs no token, so the cause is left to `/v1/archive`.
    let unreadable =
        |_| Code::Unavailable.because("the archive cannot be read; /v1/archive says why");
    app.blocking(move |app| app.queue.catch_up().map_err(unreadable)).await?;
    Ok(Json(Health { status: "available" }))
}

async fn read_server(State(app): Shared, _: Nothing) -> Json<About> {
    let workspace = &app.queue.workspace;
    let job_types = workspace.job_types.iter().map(|kind| AboutJobType {
        name: kind.name,
        columns: (kind.columns)().map_or_default(|columns| columns.names().collect()),
        presentation: kind.presentation,
    });
    let archive = std::path::absolute(&workspace.path).unwrap_or_else(|_| workspace.path.clone());
    Json(About {
        versions: workspace.versions(),
        workers: workspace.workers.get(),
        sources: workspace.sources.keys().cloned().collect(),
        engine_commands: match &workspace.engine_commands {
            EngineCommands::Named(commands) => commands.keys().cloned().collect(),
            EngineCommands::Any => Vec::new(),
        },
        archive: archive.display().to_string(),
        forks: Fork::ALL,
        schedules: SCHEDULES.iter().map(|(name, _)| *name).collect(),
        job_types: job_types.collect(),
    })
}

async fn read_metrics(State(app): Shared) -> Result<impl IntoResponse, Problem> {
    let text = app.blocking(|app| metrics::scrape(&app.queue, &app.routine)).await?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

//! The server's own health, version and metrics, and its web page.

use super::{Api, Shared, extract::Nothing};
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
use substate_jobs::Versions;

macro_rules! add_scripts {
    ($api:ident, $($name:literal),+) => {$(
        let script = include_str!(concat!("../../web/", $name, ".js"));
        $api.file(concat!("/web/", $name, ".js"), "text/javascript; charset=utf-8", script);
    )+};
}

pub(super) fn add_routes(api: &mut Api) {
    api.route(
        Method::GET,
        "/health",
        read_health,
        "Whether the server answers, and can read its archive",
    )
    .answers::<Health>(200);
    api.route(Method::GET, "/v1/server", read_server, "Its versions and its sources")
        .answers::<About>(200);
    api.route(Method::GET, "/metrics", read_metrics, "Metrics for Prometheus")
        .answers_as::<String>(200, "text/plain");

    api.file("/", "text/html; charset=utf-8", include_str!("../../web/index.html"));
    api.file("/web/style.css", "text/css; charset=utf-8", include_str!("../../web/style.css"));
    add_scripts!(
        api,
        "api",
        "archive",
        "charts",
        "dom",
        "editor",
        "form",
        "jobs",
        "main",
        "sections",
        "transaction"
    );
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
    let sources = workspace.sources.keys().cloned().collect();
    Json(About { versions: workspace.versions(), workers: workspace.workers.get(), sources })
}

async fn read_metrics(State(app): Shared) -> Result<impl IntoResponse, Problem> {
    let text = app.blocking(|app| metrics::scrape(&app.queue, &app.routine)).await?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

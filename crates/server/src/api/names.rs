//! What artifacts say: a contract's variables, a transaction by name, and scenario files.

use super::{
    Api, Shared,
    body::Body,
    extract::{Nothing, Segment},
    spool,
};
use crate::error::Problem;
use axum::{extract::State, http::Method, response::Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use substate_analysis::trace::Named;
use substate_jobs::{InspectionView, JobError};
use substate_model::TxRef;
use substate_scenario::{Document, Scenario, to_yaml};
use substate_symbols::{Artifact, Interface, Names};

const YAML: &str = "application/yaml";

pub(super) fn add_routes(api: &mut Api) {
    (api.route(
        Method::POST,
        "/v1/variables",
        list_variables,
        "What a scenario can set and call in a contract",
    ))
    .body::<Artifact>()
    .answers::<Interface>(200);
    (api.route(
        Method::POST,
        "/v1/transactions/{tx}/names",
        name_transaction,
        "Its calls, events and variables, by the names in some artifacts",
    ))
    .segment::<TxRef>("tx")
    .body::<Names>()
    .answers::<Named>(200);
    let summary = "Its calls, events, payments and changes, with the names in any artifacts";
    (api.route(Method::POST, "/v1/transactions/{tx}/inspection", inspect_transaction, summary))
        .segment::<TxRef>("tx")
        .body::<Names>()
        .answers::<InspectionView>(200);
    (api.route(Method::POST, "/v1/scenario.json", read_scenario, "A scenario's file as JSON"))
        .body::<ScenarioFile>()
        .answers::<Map<String, Value>>(200);
    (api.route(Method::POST, "/v1/scenario.yaml", write_scenario, "A scenario as a file"))
        .body::<Scenario>()
        .answers_as::<Value>(200, YAML);
    api.file(
        "/web/scenario.schema.json",
        "application/schema+json",
        schemars::schema_for!(Scenario).as_value().to_string(),
    );
}

async fn list_variables(State(app): Shared, _: Nothing, body: Body) -> Result<Response, Problem> {
    app.reading(move |_| spool::json(&body.parse::<Artifact>()?.interface())).await
}

async fn name_transaction(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
    body: Body,
) -> Result<Response, Problem> {
    app.reading(move |queue| spool::json(&queue.workspace.name(tx, &body.parse()?)?)).await
}

async fn inspect_transaction(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    _: Nothing,
    body: Body,
) -> Result<Response, Problem> {
    app.reading(move |queue| spool::json(&queue.workspace.inspect(tx, &body.parse()?)?)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    /// What a message calls it.
    name: String,
    /// YAML or TOML.
    text: String,
}

async fn read_scenario(State(app): Shared, _: Nothing, body: Body) -> Result<Response, Problem> {
    app.reading(move |_| {
        let ScenarioFile { name, text } = body.parse()?;
        spool::json(&Document::json_of(&text, name).map_err(JobError::from)?)
    })
    .await
}

async fn write_scenario(State(app): Shared, _: Nothing, body: Body) -> Result<Response, Problem> {
    app.reading(move |_| {
        let scenario = Value::Object(body.parse::<Map<_, _>>()?);
        Document::of(&scenario, "#1".into())
            .and_then(|document| document.check(None))
            .map_err(JobError::from)?;
        spool::text(&to_yaml(&scenario), YAML)
    })
    .await
}

//! Routes and their OpenAPI description, declared together so that the two cannot drift apart.

use super::{App, guard::is_public};
use crate::error::Problem;
use axum::{
    Router,
    body::Bytes,
    handler::Handler,
    http::{Method, header},
    routing::{MethodFilter, get, on},
};
use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform,
};
use serde_json::{Map, Value, json};
use std::{any::type_name, sync::Arc};

type MakeSchema = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Api {
    router: Router<Arc<App>>,
    paths: Value,
    /// Writes schemas out in place: a type may be read in more forms than it is written in.
    requests: SchemaGenerator,
    responses: SchemaGenerator,
}

/// The description of the route that was added last.
pub(super) struct Operation<'a> {
    value: &'a mut Value,
    requests: &'a mut SchemaGenerator,
    responses: &'a mut SchemaGenerator,
}

impl Default for Api {
    fn default() -> Self {
        let settings = || {
            SchemaSettings::draft2020_12()
                .with(|settings| settings.definitions_path = "/components/schemas".into())
        };
        Self {
            router: Router::new(),
            paths: json!({}),
            requests: settings()
                .for_deserialize()
                .with(|settings| settings.inline_subschemas = true)
                .with_transform(RecursiveTransform(bound_integer))
                .into_generator(),
            responses: settings().for_serialize().into_generator(),
        }
    }
}

impl Api {
    /// The handler's name becomes the operation's id.
    pub(super) fn route<H: Handler<T, Arc<App>>, T: 'static>(
        &mut self,
        method: Method,
        path: &str,
        handler: H,
        summary: &str,
    ) -> Operation<'_> {
        let value = &mut self.paths[path][method.as_str().to_ascii_lowercase()];
        let error =
            json!({ "application/json": { "schema": self.responses.subschema_for::<Problem>() } });
        *value = json!({
            "operationId": type_name::<H>().rsplit("::").next(),
            "summary": summary,
            "parameters": [],
            "responses": {
                "4XX": { "description": "The request is refused", "content": error },
                "500": { "description": "The server failed", "content": error },
            },
        });
        if is_public(path) {
            value["security"] = json!([]);
        }
        let filter = MethodFilter::try_from(method).expect("it is a standard method");
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
        Operation { value, requests: &mut self.requests, responses: &mut self.responses }
    }

    /// Adds a named schema for answers, which is any one of these.
    pub(super) fn define_choice(&mut self, name: &str, schemas: impl Iterator<Item = MakeSchema>) {
        let choices = Vec::from_iter(schemas.map(|make| make(&mut self.responses)));
        self.responses.definitions_mut().insert(name.to_owned(), json!({ "oneOf": choices }));
    }

    /// Adds a file that is built into the program, and is no part of the API.
    pub(super) fn file(&mut self, path: &str, media_type: &'static str, content: impl Into<Bytes>) {
        let answer = ([(header::CONTENT_TYPE, media_type)], content.into());
        self.router = std::mem::take(&mut self.router).route(path, get(answer));
    }

    pub(super) fn into_router(mut self) -> Router<Arc<App>> {
        let document = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "substate",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "Jobs on an archive of Ethereum transactions, and reads from it.",
            },
            "paths": self.paths.take(),
            "security": [{}, { "token": [] }],
            "components": {
                "schemas": self.responses.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        });
        self.file("/openapi.json", "application/json", document.to_string());
        self.router
    }
}

/// schemars leaves the upper bound of the wider integers to their `format`, which is not checked.
fn bound_integer(schema: &mut Schema) {
    let maximum = match schema.get("format").and_then(Value::as_str) {
        Some("uint32") => u32::MAX.into(),
        Some("uint64") => u64::MAX,
        _ => return,
    };
    schema.ensure_object().entry("maximum").or_insert(maximum.into());
}

impl Operation<'_> {
    fn request_schema<T: JsonSchema>(&mut self) -> Value {
        self.make_request_schema(SchemaGenerator::subschema_for::<T>)
    }

    fn make_request_schema(&mut self, make: MakeSchema) -> Value {
        let mut schema = make(self.requests);
        self.requests.transforms_mut().for_each(|transform| transform.transform(&mut schema));
        schema.to_value()
    }

    fn parameter(&mut self, parameter: Value) {
        self.value["parameters"].as_array_mut().expect("it starts as an array").push(parameter);
    }

    pub(super) fn segment<T: JsonSchema>(mut self, name: &str) -> Self {
        let schema = self.request_schema::<T>();
        self.parameter(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
        self
    }

    /// One parameter for each field. A list is written with commas.
    pub(super) fn query<T: JsonSchema>(mut self) -> Self {
        let mut schema = self.request_schema::<T>();
        let fields: Map<_, _> =
            serde_json::from_value(schema["properties"].take()).unwrap_or_default();
        let required: Vec<String> =
            serde_json::from_value(schema["required"].take()).unwrap_or_default();
        for (name, mut schema) in fields {
            let is_required = required.contains(&name);
            // A parameter is left out, and never null.
            if let Some([kind, _null]) = schema["type"].as_array().map(Vec::as_slice) {
                schema["type"] = kind.clone();
            }
            if let Some(schema) = schema.as_object_mut() {
                schema.retain(|key, value| {
                    key != "default" || value.is_number() || value.is_string()
                });
            }
            self.parameter(json!({
                "name": name, "in": "query", "required": is_required, "explode": false, "schema": schema,
            }));
        }
        self
    }

    /// Limits the items of a list in the query to these.
    pub(super) fn items_of(self, name: &str, items: &[&str]) -> Self {
        let mut parameters = self.value["parameters"].as_array_mut().into_iter().flatten();
        let parameter = parameters.find(|parameter| parameter["name"] == name);
        parameter.expect("the query has it")["schema"]["items"]["enum"] = items.into();
        self
    }

    pub(super) fn body<T: JsonSchema>(mut self) -> Self {
        let schema = self.request_schema::<T>();
        self.with_body(&schema)
    }

    /// A body that is any one of these.
    pub(super) fn body_choice(mut self, schemas: impl Iterator<Item = MakeSchema>) -> Self {
        let choices = Vec::from_iter(schemas.map(|make| self.make_request_schema(make)));
        self.with_body(&json!({ "oneOf": choices }))
    }

    fn with_body(self, schema: &Value) -> Self {
        let content = json!({ "application/json": { "schema": schema } });
        self.value["requestBody"] = json!({ "required": true, "content": content });
        self
    }

    pub(super) fn answers<T: JsonSchema>(self, status: u16) -> Self {
        self.answers_as::<T>(status, "application/json")
    }

    pub(super) fn answers_nothing(self, status: u16) -> Self {
        self.value["responses"][status.to_string()] =
            json!({ "description": "There is nothing to say" });
        self
    }

    pub(super) fn answers_as<T: JsonSchema>(self, status: u16, media_type: &str) -> Self {
        let response = &mut self.value["responses"][status.to_string()];
        response["description"] = "Done".into();
        response["content"][media_type] = json!({ "schema": self.responses.subschema_for::<T>() });
        self
    }
}

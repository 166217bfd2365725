//! The list of the types of job, from which commands, requests, OpenAPI and reports all follow.

use crate::{
    CompactSpec, Covered, FuzzSpec, Job, JobError, JobSpec, Json, ModelSpec, OutputFile,
    Presentation, RecordSpec, Report, ScenarioSpec, Study, StudyJob, VerifySpec, Workspace,
    job::fields_of, studies,
};
use clap::ArgMatches;
use itertools::Itertools;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};
use substate_model::Selection;
use substate_report::Section;
use substate_rows::Columns;

/// What a program can do with one type of job, without knowing its Rust types.
#[derive(Clone, Copy, Debug)]
pub struct JobType {
    /// The `type` of its requests.
    pub name: &'static str,
    /// The schema of its requests.
    pub request_schema: fn(&mut SchemaGenerator) -> Schema,
    /// The schema of its reports.
    pub report_schema: fn(&mut SchemaGenerator) -> Schema,
    /// Lays out one of its reports, which may be that of an earlier release.
    pub sections: fn(&Report<Json>) -> serde_json::Result<Vec<Section>>,
    /// The columns of its rows, if it has any.
    pub columns: fn() -> Option<Columns>,
    /// What the web page shows first.
    pub presentation: Presentation,
    /// What its command takes, if it is a study.
    pub command: Option<StudyCommand>,
    parse: fn(&Json) -> Result<JobSpec, JobError>,
}

/// The part of a study's command that is the study's own.
#[derive(Clone, Copy, Debug)]
pub struct StudyCommand {
    /// Adds its options and its help to a command.
    pub define: fn(clap::Command) -> clap::Command,
    /// The options that were given, as fields of a request. A [`Document`](crate::Document) is
    /// still to be read.
    pub fields: fn(&ArgMatches) -> Result<Json, clap::Error>,
    /// The files that those options ask for.
    pub files: OutputFiles,
    /// Whether it can ask a node.
    pub reads_history: bool,
    /// Whether it can run under other rules.
    pub takes_rules: bool,
    /// Whether it can use names.
    pub takes_names: bool,
}

type OutputFiles =
    fn(&ArgMatches, &Report<Json>, &Workspace, &Selection) -> Result<Vec<OutputFile>, JobError>;

impl JobType {
    fn of<J: Job>() -> Self {
        Self {
            name: J::TYPE,
            request_schema: |generator| with_type(J::json_schema(generator), J::TYPE),
            report_schema: |generator| {
                with_type(
                    <Report<J::Findings> as schemars::JsonSchema>::json_schema(generator),
                    J::TYPE,
                )
            },
            sections: |report| Ok(report.typed::<J::Findings>()?.sections()),
            columns: J::columns,
            presentation: J::PRESENTATION,
            command: None,
            parse: |fields| Self::read::<J>(fields).map(JobSpec::from),
        }
    }

    /// The type of job that runs a study.
    pub fn study<S: Study>() -> Self {
        let command = StudyCommand {
            define: |command| S::augment_args(command).after_help(S::EXAMPLES),
            fields: |matches| Ok(fields_of(&S::from_arg_matches(matches)?)),
            files: |matches, report, workspace, selection| {
                let options = S::from_arg_matches(matches).expect("they have made the request");
                let report =
                    report.typed::<Covered<S::Findings>>().map_err(std::io::Error::from)?;
                options.files(&report.findings.found, workspace, selection)
            },
            reads_history: S::READS_HISTORY,
            takes_rules: S::TAKES_RULES,
            takes_names: S::TAKES_NAMES,
        };
        Self { command: Some(command), ..Self::of::<StudyJob<S>>() }
    }

    /// Reads the fields of a request, without its `type`. An error names the field at fault.
    pub fn read<J: Job>(fields: &Json) -> Result<J, JobError> {
        let problem = match J::deserialize(fields) {
            Ok(job) => return Ok(job),
            Err(error) => error.to_string(),
        };
        let quoted = |start: &str| Some(problem.strip_prefix(start)?.split_once('`')?.0);
        let is_culprit = |(name, value): &(&String, &Value)| {
            let alone = Json::from_iter([((*name).clone(), (*value).clone())]);
            J::deserialize(&alone).is_err_and(|error| error.to_string() == problem)
        };
        // serde loses the path inside flattened fields, so each field is tried by itself.
        let is_about_no_field =
            J::deserialize(&Json::new()).is_err_and(|error| error.to_string() == problem);
        let field = match is_about_no_field {
            true => quoted("missing field `"),
            false => fields.iter().find(is_culprit).map(|(name, _)| name.as_str()),
        };
        Err(JobError::invalid(field.unwrap_or("type"), &problem))
    }
}

fn with_type(mut schema: Schema, name: &str) -> Schema {
    let object = schema.ensure_object();
    let properties = object.entry("properties").or_insert_with(|| json!({}));
    if let Value::Object(properties) = properties {
        properties.shift_insert(0, "type".into(), json!({ "type": "string", "const": name }));
    }
    if let Value::Array(required) = object.entry("required").or_insert_with(|| json!([]))
        && !required.contains(&json!("type"))
    {
        required.push("type".into());
    }
    schema
}

/// The types of job that a program has.
#[derive(Clone, Debug)]
pub struct JobTypes(Vec<JobType>);

impl Default for JobTypes {
    fn default() -> Self {
        let mut types = studies::all();
        types.extend([
            JobType::of::<FuzzSpec>(),
            JobType::of::<ModelSpec>(),
            JobType::of::<ScenarioSpec>(),
            JobType::of::<RecordSpec>(),
            JobType::of::<VerifySpec>(),
            JobType::of::<CompactSpec>(),
        ]);
        Self(types)
    }
}

impl JobTypes {
    /// Adds a study of one's own.
    ///
    /// # Panics
    ///
    /// If its name is taken.
    pub fn add<S: Study>(&mut self) {
        assert!(self.get(S::NAME).is_err(), "there is already a type of job named {}", S::NAME);
        self.0.push(JobType::study::<S>());
    }

    /// Every type, the studies that are built in first.
    pub fn iter(&self) -> impl Iterator<Item = &JobType> {
        self.0.iter()
    }

    /// The type with this name.
    pub fn get(&self, name: &str) -> Result<&JobType, JobError> {
        self.iter().find(|kind| kind.name == name).ok_or_else(|| {
            let names = self.iter().map(|kind| kind.name).join(", ");
            JobError::invalid(
                "type",
                format!("{name:.40?} is no type of job; the types are {names}"),
            )
        })
    }

    /// Reads a request. An error names the field at fault.
    pub fn parse(&self, mut request: Json) -> Result<JobSpec, JobError> {
        match request.shift_remove("type") {
            Some(Value::String(name)) => (self.get(&name)?.parse)(&request),
            Some(_) => Err(JobError::invalid("type", "it must be a string")),
            None => Err(JobError::invalid("type", "missing field `type`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(request: Value) -> Result<JobSpec, JobError> {
        JobTypes::default().parse(serde_json::from_value(request).unwrap())
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (request, expected) in [
            (json!({}), "type"),
            (json!({ "type": "replai" }), "type"),
            (json!({ "type": "replay", "seed": 1, "blocks": "9-1" }), "blocks"),
            (json!({ "type": "replay", "to": "osaka" }), "to"),
            (json!({ "type": "deadcode", "source": "node" }), "source"),
            (json!({ "type": "deadcode", "names": {} }), "names"),
            (json!({ "type": "deadcode", "graph": ["graph.svg"] }), "graph"),
            (json!({ "type": "fork", "schedule": { "$path": "/etc/hostname" } }), "schedule"),
            (json!({ "type": "model", "seed": 1 }), "address"),
        ] {
            let Err(JobError::Invalid { field, .. }) = parse(request.clone()) else {
                panic!("{request} is accepted");
            };
            assert_eq!(field, expected, "{request}");
        }
    }

    #[test]
    fn the_main_fields_and_columns_exist() {
        for kind in JobTypes::default().iter() {
            let schema = (kind.request_schema)(&mut SchemaGenerator::default());
            for field in kind.presentation.main_fields {
                assert!(schema.as_value()["properties"].get(field).is_some(), "{field}");
            }
            for column in kind.presentation.main_columns {
                (kind.columns)().unwrap().position(column).unwrap();
            }
        }
    }

    #[test]
    fn a_stored_request_is_the_same_request() {
        for request in [
            json!({ "type": "fork", "to": "next", "schedule": "opcodes.SLOAD = 1", "tx_list": "10_1\n11" }),
            json!({ "type": "replay", "blocks": "100, 200", "engine": "fast" }),
            json!({ "type": "fuzz", "top": 1, "oracle": "reentrancy" }),
        ] {
            let stored = json!(parse(request).unwrap());
            assert_eq!(json!(parse(stored.clone()).unwrap()), stored);
        }
    }
}

use crate::{HTTP, LocalNode};
use serde_json::Value;
use std::{io, path::Path, process::Command};
use ureq::http::{Request, Response};

/// A `substate serve` process, with a client for it. Dropping it is a `kill -9`.
#[derive(Debug)]
pub struct Service(pub LocalNode);

impl Service {
    /// Starts `command`, which is `substate serve` with any flags, on a free port.
    pub fn start(command: &mut Command, log_folder: &Path) -> io::Result<Self> {
        command.args(["--listen", "127.0.0.1:0"]);
        LocalNode::start(command, log_folder, |line| line.strip_prefix("Listening on ")).map(Self)
    }

    /// Sends `METHOD /path`, as given. It panics if no answer comes.
    pub fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Response<String> {
        let (method, path) = request.split_once(' ').expect("a method and a path");
        let request = Request::builder().method(method).uri(format!("{}{path}", self.0.url));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let answer =
            HTTP.run(request.body(body).expect("it is well formed")).expect("the server answers");
        answer.map(|body| io::read_to_string(body.into_reader()).expect("the answer is whole"))
    }

    /// The status and the JSON of the answer to a request with this body, or with none.
    pub fn ask(&self, request: &str, body: Option<&Value>) -> (u16, Value) {
        let body = body.map(Value::to_string).unwrap_or_default();
        let answer = self.send(request, &[("Content-Type", "application/json")], &body);
        (answer.status().as_u16(), serde_json::from_str(answer.body()).expect("the answer is JSON"))
    }

    /// The text at a path. It panics unless the status is 200.
    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        let answer = self.send(&format!("GET {path}"), &[], "");
        assert_eq!(answer.status(), 200, "{path}: {}", answer.body());
        answer.into_body()
    }

    /// The same, as JSON.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).expect("the answer is JSON")
    }

    /// The id of a new job. It panics unless the job is accepted.
    #[track_caller]
    pub fn submit(&self, request: &Value) -> u64 {
        let (status, job) = self.ask("POST /v1/jobs", Some(request));
        assert_eq!(status, 202, "{request}: {job}");
        job["id"].as_u64().expect("a job has an id")
    }

    /// A job as it is now.
    #[track_caller]
    pub fn job(&self, id: u64) -> Value {
        self.get(&format!("/v1/jobs/{id}"))
    }

    /// A job once it has finished.
    #[track_caller]
    pub fn finished(&self, id: u64) -> Value {
        self.text(&format!("/v1/jobs/{id}/events"));
        self.job(id)
    }
}

//! The HTTP surface. Each module adds its routes, and their description, to one [`Api`].

mod archive;
mod body;
mod extract;
mod guard;
mod jobs;
mod names;
mod openapi;
mod page;
mod row_queries;
mod rows;
mod rpc;
mod service;
mod spool;

use crate::{
    Token,
    checks::Routine,
    error::{Code, Problem},
    queue::Queue,
};
use axum::{
    Json, Router,
    http::{HeaderValue, StatusCode, Uri, header},
    middleware,
    response::{IntoResponse, Response},
};
use openapi::Api;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// What every request can reach.
pub(crate) struct App {
    pub(crate) queue: Arc<Queue>,
    pub(crate) routine: Routine,
    pub(crate) token: Option<Token>,
    gateway: Arc<rpc::Gateway>,
    /// Bounds the requests that decode and replay, so that they leave threads for the others.
    pub(crate) readers: Arc<Semaphore>,
    /// Bounds those that load a job's request and result, which can be large.
    loaders: Arc<Semaphore>,
    large_body: Arc<Semaphore>,
    /// The memory of all downloads of rows, in MiB.
    downloads: Arc<Semaphore>,
}

const LOADERS: usize = 4;
const DOWNLOAD_MIB: u32 = 256;

type Shared = axum::extract::State<Arc<App>>;

impl App {
    /// `fallback` names the source that JSON-RPC asks for what the archive cannot vouch for.
    pub(crate) fn new(
        queue: Arc<Queue>,
        routine: Routine,
        token: Option<Token>,
        fallback: Option<String>,
    ) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        Self {
            gateway: rpc::Gateway::new(&queue, fallback).into(),
            readers: permits(queue.workspace.workers.get() * 2),
            loaders: permits(LOADERS),
            large_body: permits(1),
            downloads: permits(DOWNLOAD_MIB as usize),
            queue,
            routine,
            token,
        }
    }

    /// Runs work that may wait for the disk off the network threads.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let app = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&app))
            .await
            .map_err(|error| Code::Internal.because(error))?
    }

    /// The same, once one of these permits is free.
    async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        permits: &Arc<Semaphore>,
        work: impl FnOnce(&Queue) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let permit = Arc::clone(permits).acquire_owned().await;
        self.blocking(move |app| {
            // The work goes on even if the client has left, and so must the permit.
            let _permit = permit;
            work(&app.queue)
        })
        .await
    }

    /// The same for work on the archive, which it first brings up to date.
    async fn reading<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Queue) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.in_turn(&self.readers, |queue| {
            if !queue.workspace.archive()?.is_current() {
                queue.catch_up()?;
            }
            work(queue)
        })
        .await
    }
}

pub(crate) fn router(app: &Arc<App>) -> Router {
    let mut api = Api::default();
    jobs::add_routes(&mut api, &app.queue.workspace.job_types);
    rows::add_routes(&mut api);
    row_queries::add_routes(&mut api);
    page::add_routes(&mut api);
    archive::add_routes(&mut api);
    names::add_routes(&mut api);
    rpc::add_routes(&mut api);
    service::add_routes(&mut api);
    api.into_router()
        .fallback(async || {
            Code::NotFound.because("there is no such path; /openapi.json lists them")
        })
        .method_not_allowed_fallback(async |uri: Uri| {
            Code::MethodNotAllowed.because(match uri.path() {
                "/" => "this is the web page; the JSON-RPC endpoint is /rpc",
                path if path.starts_with("/rpc") => "send JSON-RPC here, by POST",
                _ => "this path takes other methods",
            })
        })
        .layer(middleware::from_fn_with_state(Arc::clone(app), guard::guard))
        .with_state(Arc::clone(app))
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.code.http_status()).expect("the table has valid codes");
        let advice = match self.code {
            Code::Unauthorized => {
                Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))])
            }
            Code::QueueFull | Code::Unavailable => {
                Some([(header::RETRY_AFTER, HeaderValue::from(5))])
            }
            _ => None,
        };
        (status, advice, Json(self)).into_response()
    }
}

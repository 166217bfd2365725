//! Reading a request's body, within bounds on its size and on what parsing it takes.

use super::{
    App,
    spool::{self, PIECE_BYTES, Spooled},
};
use crate::{
    connections::CLIENT_PATIENCE,
    error::{Code, Problem},
};
use axum::extract::{FromRequest, Request};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use std::{
    io::{Read, Write},
    sync::Arc,
};
use tokio::sync::OwnedSemaphorePermit;

/// Parsed, each takes a hundred times the two bytes that it can be written in.
const MAX_CONTAINERS: usize = 200_000;
const MAX_ITEMS: usize = 1_000_000;

/// The bytes of a body. Only one large body is in memory at a time.
pub(super) struct Body {
    pub(super) bytes: Vec<u8>,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Body {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_json::from_slice(&self.bytes).map_err(|error| Code::MalformedBody.because(error))
    }
}

impl FromRequest<Arc<App>> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let mut spooled = receive(request, app.queue.limits.body.as_u64()).await?;
        let mut bytes = Vec::new();
        if spooled.bytes <= PIECE_BYTES as u64 {
            spooled.read_to_end(&mut bytes)?;
            return Ok(Self { bytes, _turn: None });
        }
        let turn = Arc::clone(&app.large_body).acquire_owned().await.ok();
        app.blocking(move |_| {
            spooled.read_to_end(&mut bytes)?;
            check_complexity(&bytes)?;
            Ok(Self { bytes, _turn: turn })
        })
        .await
    }
}

async fn receive(request: Request, limit_bytes: u64) -> Result<Spooled, Problem> {
    let stalled = |_| Code::MalformedBody.because("the rest of the body did not come");
    let mut pieces = request.into_body().into_data_stream();
    let mut spool = spool::new();
    let mut bytes = 0;
    while let Some(piece) =
        tokio::time::timeout(CLIENT_PATIENCE, pieces.next()).await.map_err(stalled)?
    {
        let piece = piece.map_err(|error| Code::MalformedBody.because(error))?;
        bytes += piece.len() as u64;
        if bytes > limit_bytes {
            return Err(Code::BodyTooLarge.because("the body is over the server's `limits.body`"));
        }
        spool.write_all(&piece)?;
    }
    Ok(spool::finish(spool)?)
}

/// Counts inside strings too, as a string may hold a document that is parsed in its turn.
fn check_complexity(json: &[u8]) -> Result<(), Problem> {
    let brackets = json.iter().filter(|byte| matches!(byte, b'[' | b'{')).count();
    let escapes = json.windows(4).filter(|escape| escape == br"\u00").count();
    let commas = json.iter().filter(|byte| **byte == b',').count();
    if brackets + escapes > MAX_CONTAINERS || commas > MAX_ITEMS {
        let problem = "the body has over 200,000 arrays and objects, or over 1,000,000 items";
        return Err(Code::BodyTooLarge.because(problem));
    }
    Ok(())
}

//! Reading the parts of a request, with errors in the API's one shape.

use crate::error::Problem;
use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use std::{fmt::Display, str::FromStr};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

/// The one variable part of a path.
pub(super) struct Segment<T>(pub(super) T);

impl<S: Send + Sync, T: FromStr<Err: Display>> FromRequestParts<S> for Segment<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let segments = RawPathParams::from_request_parts(parts, state).await;
        let segments = segments.map_err(|rejection| Problem::invalid("path", rejection))?;
        let (name, text) = segments.iter().next().expect("the route has a variable");
        text.to_ascii_lowercase().parse().map(Self).map_err(|error| Problem::invalid(name, error))
    }
}

/// The parameters of a query, of which each type of request takes its own. None may be left over.
pub(super) struct Query(Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = serde_urlencoded::from_str(parts.uri.query().unwrap_or_default());
        pairs.map(Self).map_err(|error| Problem::invalid("query", error))
    }
}

impl Query {
    /// Reads the parameters that `Page` has as one, and all others as `Rest`.
    pub(super) fn with_page<Cursor: DeserializeOwned, Rest: DeserializeOwned>(
        self,
    ) -> Result<(Page<Cursor>, Rest), Problem> {
        let (own, rest) =
            self.0.into_iter().partition(|(name, _)| name == "from" || name == "limit");
        let page: Page<Cursor> = Self(own).parse()?;
        if !(1..=MAX_LIMIT).contains(&page.limit) {
            return Err(Problem::invalid(
                "limit",
                format_args!("it must be from 1 to {MAX_LIMIT}"),
            ));
        }
        Ok((page, Self(rest).parse()?))
    }

    pub(super) fn parse<T: DeserializeOwned>(self) -> Result<T, Problem> {
        let text = serde_urlencoded::to_string(&self.0).expect("pairs of strings serialise");
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(text.as_bytes()));
        serde_path_to_error::deserialize(pairs).map_err(|error| {
            // A repeated parameter is found after its value has been read.
            let repeated = self.0.iter().find(|(name, _)| {
                error.inner().to_string().contains(&format!("duplicate field `{name}`"))
            });
            Problem::invalid(
                &repeated.map_or_else(|| error.path().to_string(), |(name, _)| name.clone()),
                error.inner(),
            )
        })
    }
}

/// A query that takes no parameters.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

impl<S: Send + Sync> FromRequestParts<S> for Nothing {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        Query::from_request_parts(parts, state).await?.parse()
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Page<Cursor> {
    /// Where the page starts: the `next` of the page before.
    pub(super) from: Option<Cursor>,
    /// The most results on it.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    pub(super) limit: usize,
}

const fn default_limit() -> usize {
    DEFAULT_LIMIT
}

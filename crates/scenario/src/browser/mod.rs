//! Front-end steps: headless Chromium, with a wallet that the scenario's chain answers.

mod chromium;
mod network;
mod page;
mod wallet;

pub(crate) use page::{Event, Page};

use serde::Deserialize;
use std::path::PathBuf;
use url::Url;

/// Which browser runs front-end steps, and where a server lets it go.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserSettings {
    /// Chromium or Chrome, if it is not on the `PATH` under a usual name.
    pub program: Option<PathBuf>,
    /// The only origins that a server's browser can reach.
    pub origins: Vec<Url>,
}

impl BrowserSettings {
    pub(crate) fn admit(&self, url: &str) -> Result<(), String> {
        if Url::parse(url).is_ok_and(|url| self.lists(&url)) {
            return Ok(());
        }
        let origins =
            Vec::from_iter(self.origins.iter().map(|own| own.origin().ascii_serialization()));
        Err(format!(
            "this server opens only the origins under `browser.origins` in its configuration: {origins:?}"
        ))
    }

    fn lists(&self, url: &Url) -> bool {
        is_web(url) && self.origins.iter().any(|listed| listed.origin() == url.origin())
    }
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

//! What becomes of each request of a page: a file, an answer of the chain, or the network.

use super::{BrowserSettings, is_web, wallet::Wallet};
use crate::{error::Fault, session::Session};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::path::{Component, Path, PathBuf};
use url::Url;

/// Where an HTML file's folder is served. Browsers trust this name as they do HTTPS.
const SITE: &str = "http://scenario.localhost";

pub(super) struct Network<'a> {
    /// The limits of a server.
    pub(super) confinement: Option<&'a BrowserSettings>,
    /// Where the page looks for a node.
    pub(super) nodes: Vec<Url>,
    /// The folder of the last HTML file that was opened.
    pub(super) site: Option<PathBuf>,
}

impl Network<'_> {
    /// The URL for what `open` names. A file is served, since modules do not load from `file:`.
    pub(super) fn locate(&mut self, target: &str, folder: &Path) -> Result<String, String> {
        if let Some(settings) = self.confinement {
            return settings.admit(target).map(|()| target.into());
        }
        if Url::parse(target).is_ok_and(|url| is_web(&url)) {
            return Ok(target.into());
        }
        let (file, rest) = target.split_at(target.find(['?', '#']).unwrap_or(target.len()));
        let path = folder.join(file);
        let path = if path.is_dir() { path.join("index.html") } else { path };
        let name = path.file_name().filter(|_| path.is_file());
        let name = name.ok_or_else(|| {
            format!("there is no file {}; a URL starts with http:// or https://", path.display())
        })?;
        self.site = path.parent().map(Path::to_owned);
        Ok(format!(
            "{SITE}/{}{rest}",
            if name == "index.html" { Default::default() } else { name.to_string_lossy() }
        ))
    }

    /// The command that answers a paused request.
    pub(super) fn route(
        &self,
        paused: &Value,
        wallet: &mut Wallet,
        session: &mut Session<'_>,
    ) -> Result<(&'static str, Value), Fault> {
        let id = &paused["requestId"];
        let request = &paused["request"];
        let refusal =
            ("Fetch.failRequest", json!({ "requestId": id, "errorReason": "BlockedByClient" }));
        let Some(url) = request["url"].as_str().and_then(|url| Url::parse(url).ok()) else {
            return Ok(refusal);
        };
        let (status, media_type, body) = match &self.site {
            _ if self.nodes.contains(&url) => {
                let asked = serde_json::from_str(request["postData"].as_str().unwrap_or_default());
                (
                    200,
                    "application/json".into(),
                    wallet
                        .answer_all(&asked.unwrap_or_default(), session)?
                        .to_string()
                        .into_bytes(),
                )
            }
            Some(site) if url.origin().ascii_serialization() == SITE => {
                let path = PathBuf::from(
                    percent_encoding::percent_decode_str(&url.path()[1..])
                        .decode_utf8_lossy()
                        .as_ref(),
                );
                let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
                // A single-page application has paths of its own.
                let path = site.join(if path.extension().is_some() {
                    &path
                } else {
                    Path::new("index.html")
                });
                let body = is_inside.then(|| std::fs::read(&path).ok()).flatten();
                let media_type = mime_guess::from_path(&path).first_or_octet_stream().to_string();
                (if body.is_some() { 200 } else { 404 }, media_type, body.unwrap_or_default())
            }
            _ if self.confinement.is_some_and(|settings| !settings.lists(&url)) => {
                return Ok(refusal);
            }
            _ => return Ok(("Fetch.continueRequest", json!({ "requestId": id }))),
        };
        let open =
            ["Access-Control-Allow-Origin", "Access-Control-Allow-Headers"].map(|name| (name, "*"));
        let headers = open
            .into_iter()
            .filter(|_| self.nodes.contains(&url))
            .chain([("Content-Type", &*media_type)]);
        let headers =
            Vec::from_iter(headers.map(|(name, value)| json!({ "name": name, "value": value })));
        let body = BASE64_STANDARD.encode(body);
        Ok((
            "Fetch.fulfillRequest",
            json!({ "requestId": id, "responseCode": status, "responseHeaders": headers, "body": body }),
        ))
    }
}

//! Where Temporal is, and how a connection to it is secured.

use crate::ClusterError;
use std::{error::Error, iter, path::Path, time::Duration};
use substate_jobs::{ClusterSettings, TlsSettings};
use substate_model::describe;
use temporalio_client::{ClientTlsOptions, ConnectionOptions, TlsOptions, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Temporal's own tools read the same variable.
const API_KEY_VARIABLE: &str = "TEMPORAL_API_KEY";

pub(crate) struct Endpoint {
    address: String,
    url: Url,
    tls: Option<TlsOptions>,
    api_key: Option<String>,
}

impl Endpoint {
    pub(crate) fn new(settings: &ClusterSettings) -> Result<Self, ClusterError> {
        let api_key = api_key()?;
        let tls = match (&settings.tls, &api_key) {
            (Some(tls), _) => Some(tls_options(tls)?),
            // A key is never sent in the clear.
            (None, Some(_)) => Some(TlsOptions::default()),
            (None, None) => None,
        };
        let address = settings.temporal.clone();
        let scheme = if tls.is_some() { "https" } else { "http" };
        match Url::parse(&format!("{scheme}://{address}")) {
            Ok(url) if url.path() == "/" && !address.contains('@') => {
                Ok(Self { address, url, tls, api_key })
            }
            _ => Err(ClusterError::Address),
        }
    }

    pub(crate) fn options(&self) -> ConnectionOptions {
        ConnectionOptions::new(self.url.clone())
            .identity(format!("substate-{}", std::process::id()))
            .connect_timeout(CONNECT_TIMEOUT)
            .maybe_tls_options(self.tls.clone())
            .maybe_api_key(self.api_key.clone())
            .build()
    }

    /// The client's own words for this are a dump of its types, so only the first cause is told.
    pub(crate) fn failure_to_connect(&self, error: &(dyn Error + 'static)) -> ClusterError {
        self.fault(iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error))
    }

    /// A server may quote the key that it refuses.
    pub(crate) fn fault(&self, error: &(dyn Error + 'static)) -> ClusterError {
        let mut problem = describe(error);
        if let Some(key) = &self.api_key {
            problem = problem.replace(key, "***");
        }
        let security = if self.tls.is_some() { " over TLS" } else { "" };
        ClusterError::Temporal { address: format!("{}{security}", self.address), problem }
    }
}

fn api_key() -> Result<Option<String>, ClusterError> {
    let variable = std::env::var_os(API_KEY_VARIABLE).unwrap_or_default();
    match variable.to_string_lossy().trim() {
        "" => Ok(None),
        // The client would leave out a header that it cannot write.
        key if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(ClusterError::ApiKey),
        key => Ok(Some(key.to_owned())),
    }
}

fn tls_options(settings: &TlsSettings) -> Result<TlsOptions, ClusterError> {
    let identity = match (&settings.certificate, &settings.key) {
        (Some(certificate), Some(key)) => {
            let identity = ClientTlsOptions::builder().client_cert(read(certificate)?);
            Some(identity.client_private_key(read(key)?).build())
        }
        (None, None) => None,
        _ => return Err(ClusterError::HalfAnIdentity),
    };
    Ok(TlsOptions::builder()
        .maybe_server_root_ca_cert(settings.ca.as_deref().map(read).transpose()?)
        .maybe_domain(settings.server_name.clone())
        .maybe_client_tls_options(identity)
        .build())
}

fn read(path: &Path) -> Result<Vec<u8>, ClusterError> {
    let text = std::fs::read_to_string(path)
        .map_err(|source| ClusterError::Unreadable { path: path.into(), source })?;
    // The client passes over what it cannot read, and then blames the server.
    if !text.contains("-----BEGIN ") {
        return Err(ClusterError::NotPem(path.into()));
    }
    Ok(text.into_bytes())
}

//! What a server and a worker both reach: Temporal, and the objects that they pass each other.

use crate::{ClusterError, endpoint::Endpoint};
use std::{error::Error, io, time::Duration};
use substate_jobs::ClusterSettings;
use substate_shards::{Store, checksum};
use temporalio_client::{Client, ClientOptions, Connection};
use tokio::{runtime::Runtime, sync::OnceCell};

pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    pub(crate) settings: ClusterSettings,
    pub(crate) store: Store,
    endpoint: Endpoint,
    client: OnceCell<Client>,
}

impl Link {
    /// Checks the settings, and connects to nothing yet.
    pub(crate) fn new(settings: ClusterSettings) -> Result<Self, ClusterError> {
        let endpoint = Endpoint::new(&settings)?;
        if settings.worker_timeout < 2 * HEARTBEAT_INTERVAL {
            return Err(ClusterError::Timeout);
        }
        let store = Store::open(&settings.shards)?;
        Ok(Self { settings, store, endpoint, client: OnceCell::new() })
    }

    pub(crate) async fn client(&self) -> Result<&Client, ClusterError> {
        let connect = || async {
            let options = self.endpoint.options();
            let connection = Connection::connect(options).await;
            let connection =
                connection.map_err(|error| self.endpoint.failure_to_connect(&error))?;
            Client::new(connection, ClientOptions::new(self.settings.namespace.clone()).build())
                .map_err(|error| self.fault(&error))
        };
        self.client.get_or_try_init(connect).await
    }

    pub(crate) fn fault(&self, error: &(dyn Error + 'static)) -> ClusterError {
        self.endpoint.fault(error)
    }

    /// Leaves bytes for the other side, and returns the key to them.
    pub(crate) fn deposit(&self, bytes: Vec<u8>) -> Result<String, ClusterError> {
        let key = key_of(&bytes);
        self.store.put(&object(&key), bytes)?;
        Ok(key)
    }

    pub(crate) fn collect(&self, key: &str) -> Result<Vec<u8>, ClusterError> {
        let bytes = self.store.get(&object(key))?.filter(|bytes| key_of(bytes) == key);
        bytes.map(Vec::from).ok_or_else(|| ClusterError::Lost(self.store.place(&object(key))))
    }

    pub(crate) fn has(&self, key: &str) -> Result<bool, ClusterError> {
        Ok(self.store.has(&object(key))?)
    }

    /// What is left behind only takes room, so a failure here fails no job.
    pub(crate) fn discard(&self, key: &str) {
        if let Err(error) = self.store.delete(&object(key)) {
            tracing::warn!("{error}");
        }
    }
}

pub(crate) fn key_of(bytes: &[u8]) -> String {
    format!("{:x}", checksum(bytes))
}

fn object(key: &str) -> String {
    format!("work/{key}")
}

/// These threads only pass messages.
pub(crate) fn runtime() -> io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("temporal").enable_all().build()
}

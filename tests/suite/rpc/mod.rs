//! Recording over JSON-RPC, from real nodes on loopback.

mod anvil;
mod clients;
mod development;
mod expiry;
mod geth;
mod lies;
mod search;
mod secrecy;
mod signer_check;
mod weather;

use crate::support::{
    Scratch,
    nodes::{assert_as_imported, record_from},
};
use serde_json::Value;
use std::sync::LazyLock;
use substate_model::BlockRecord;
use substate_tests::{GethHistory, LocalNode, Proxy, Reply, Request};

/// A few in each of 60-odd blocks, from Petersburg to Amsterdam.
const TRANSACTIONS: u64 = 200;

/// The records of the generated chain, as its export file gives them.
static IMPORTED: LazyLock<Vec<BlockRecord>> =
    LazyLock::new(|| Scratch::with_sample(TRANSACTIONS).records());

/// geth, serving the generated chain.
struct Served {
    geth: LocalNode,
    /// Declared last, so that geth ends before its folder goes.
    files: Scratch,
}

impl Served {
    fn new(history: GethHistory) -> Self {
        let files = Scratch::with_chain_files(TRANSACTIONS);
        Self { geth: files.geth(history), files }
    }

    fn archive_node() -> Self {
        Self::new(GethHistory::Archive)
    }

    fn proxy(&self, handler: impl Fn(&Request<'_>) -> Reply + Send + Sync + 'static) -> Proxy {
        Proxy::start(&self.geth.url, handler).unwrap()
    }

    fn client(&self) -> Scratch {
        self.files.with_same_genesis()
    }

    /// Records into a new archive, requires the export file's substates, and returns the report.
    #[track_caller]
    fn records_faithfully(&self, url: &str, flags: &str) -> Value {
        let client = self.client();
        let report = client.json(&record_from(url, flags));
        assert_as_imported(&client, &IMPORTED);
        report
    }
}

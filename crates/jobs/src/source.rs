use crate::{JobError, Workspace};
use serde::Deserialize;
use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};
use substate_evm::State;
use substate_model::{BlockRanges, Chain, Fork};
use substate_recorder::{
    ExpectedChain, Means, Network, Node, NodeHeader, NodeLimits, NodeUrl, RecordError,
};
use substate_replayer::{ArchiveNode, EndOfBlock, History};

/// Few enough for the usual hosted endpoints' limits.
const DEFAULT_CONNECTIONS: u8 = 16;
/// With back-off, these span about twenty seconds.
const DEFAULT_RETRIES: u8 = 8;

/// Where blocks come from. Only the command line and the server's configuration can make one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// Block bundles, `geth export`, era1 or ere files; or folders of them.
    pub paths: Vec<PathBuf>,
    /// A node's JSON-RPC endpoint, in place of paths.
    pub rpc: Option<NodeUrl>,
    /// Headers for the node, each as `Name: value`.
    pub header: Vec<NodeHeader>,
    /// The chain's geth genesis file.
    pub genesis: Option<PathBuf>,
    /// The public network, where there is no genesis file. Bundles default to mainnet.
    pub chain: Option<Network>,
    /// The one fork of a development node that has no genesis file.
    pub fork: Option<Fork>,
    /// Get state from the node only in this way.
    pub means: Option<Means>,
    /// The most requests to the node that are under way at a time.
    pub connections: Option<u8>,
    /// How often in a row a request is repeated while the node answers nothing.
    pub retries: Option<u8>,
    /// Following an open range has no other end, so let cancelling it yield the report.
    #[serde(skip)]
    pub cancel_ends_following: bool,
}

impl Source {
    pub(crate) fn url(&self) -> Result<&NodeUrl, JobError> {
        self.rpc.as_ref().ok_or_else(|| JobError::invalid("source", "this source is not a node"))
    }

    pub(crate) fn connect(&self, cancel: &Arc<AtomicBool>) -> Result<Node, JobError> {
        let limits = NodeLimits {
            connections: self.connections.unwrap_or(DEFAULT_CONNECTIONS).into(),
            retries: self.retries.unwrap_or(DEFAULT_RETRIES).into(),
        };
        Ok(Node::new(self.url()?, &self.header, limits, Arc::clone(cancel))?)
    }
}

/// A node of the archive's chain, to ask for state that the archive does not settle.
#[expect(missing_debug_implementations, reason = "a node's URL may hold a key")]
pub struct ChainNode {
    /// The connection.
    pub node: Node,
    chain: Chain,
}

impl ChainNode {
    /// Connects to the node of a source, which must be on the archive's chain.
    pub fn connect(
        workspace: &Workspace,
        source: &str,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Self, JobError> {
        let node = workspace.source(source)?.connect(cancel)?;
        let chain = match workspace.archive()?.chain()? {
            Some(chain) => node.require_state_of(&chain).map(|()| chain),
            None => node.chain(ExpectedChain::Known(None)),
        };
        Ok(Self { node, chain: chain.map_err(RecordError::from)? })
    }

    pub(crate) fn check(source: Option<&str>, workspace: &Workspace) -> Result<(), JobError> {
        source.iter().try_for_each(|name| workspace.source(name)?.url().map(drop))
    }

    /// The `held` blocks, and the node of a source if one is named with the flag that interrupts it.
    pub(crate) fn history(
        workspace: &Workspace,
        held: BlockRanges,
        source: Option<(&str, &Arc<AtomicBool>)>,
    ) -> Result<History, JobError> {
        let mut history = History::new(workspace.replayer()?, held);
        history.supplier.clone_from(&workspace.supplier);
        if let Some((name, cancel)) = source {
            history.node = Some(Box::new(Self::connect(workspace, name, cancel)?));
        }
        Ok(history)
    }
}

impl ArchiveNode for ChainNode {
    fn state_after(&self, block: EndOfBlock) -> Box<dyn State + '_> {
        Box::new(self.node.state_after(block, &self.chain))
    }
}

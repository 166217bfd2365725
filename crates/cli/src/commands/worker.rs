use super::serve::read_settings;
use crate::console::{Console, INTERRUPTED};
use eyre::OptionExt;
use std::path::PathBuf;
use substate_jobs::{Cluster, ClusterSettings, Verdict};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  substate worker --config substate.toml --cache /var/cache/substate

It needs a build with `--features temporal`.")]
pub(crate) struct Args {
    /// The server's settings, of which the [cluster] table is used
    #[arg(long, env = "SUBSTATE_CONFIG", value_name = "FILE")]
    config: PathBuf,
    /// The archive in which it keeps the blocks that it has fetched
    #[arg(long, env = "SUBSTATE_CACHE", value_name = "DIR", default_value = "substate-cache")]
    cache: PathBuf,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let settings = read_settings(&self.config)?.cluster;
        let settings =
            settings.ok_or_eyre(format!("{} has no [cluster] table", self.config.display()))?;
        let mut cache = console.workspace();
        cache.path = self.cache;
        temporal::work(settings, cache, &INTERRUPTED)?;
        console.print(&serde_json::json!({}), || "Stopped".into()).map(|()| Verdict::Pass)
    }
}

#[cfg(feature = "temporal")]
pub(super) mod temporal {
    use super::{Cluster, ClusterSettings};
    pub(super) use substate_cluster::work;

    pub(crate) fn coordinate(settings: ClusterSettings) -> eyre::Result<Box<dyn Cluster>> {
        Ok(Box::new(substate_cluster::Coordinator::new(settings)?))
    }
}

#[cfg(not(feature = "temporal"))]
pub(super) mod temporal {
    use super::{Cluster, ClusterSettings};
    use std::sync::atomic::AtomicBool;
    use substate_jobs::Workspace;

    const ABSENT: &str = "a cluster needs a build with `--features temporal`";

    pub(super) fn work(_: ClusterSettings, _: Workspace, _: &AtomicBool) -> eyre::Result<()> {
        eyre::bail!(ABSENT)
    }

    pub(crate) fn coordinate(_: ClusterSettings) -> eyre::Result<Box<dyn Cluster>> {
        eyre::bail!(ABSENT)
    }
}

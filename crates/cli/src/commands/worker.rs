use super::serve::read_settings;
use crate::{
    console::{Console, INTERRUPTED},
    metrics,
};
use eyre::{OptionExt, eyre};
use std::path::PathBuf;
use substate_jobs::Verdict;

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
        cache.observe_task = metrics::observe;
        (console.cluster()?.work)(settings, cache, &INTERRUPTED).map_err(|fault| eyre!(fault))?;
        console.print(&serde_json::json!({}), || "Stopped".into()).map(|()| Verdict::Pass)
    }
}

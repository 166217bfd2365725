use crate::{
    console::{Console, INTERRUPTED},
    files,
};
use std::path::{Path, PathBuf};
use substate_jobs::{Source, Verdict};
use substate_recorder::{NodeHeader, NodeUrl};
use substate_server::{NODE_SOURCE, Server, Settings, Token};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate serve
  substate serve --rpc http://localhost:8545 --follow
  SUBSTATE_TOKEN=... substate serve --config substate.toml --listen 0.0.0.0:8640

Flags override the environment, and that overrides the file.")]
pub(crate) struct Args {
    /// Settings, as TOML
    #[arg(long, env = "SUBSTATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to listen; any address but loopback needs a token [default: 127.0.0.1:8640]
    #[arg(long, env = "SUBSTATE_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The bearer token that requests must carry
    #[arg(long, env = "SUBSTATE_TOKEN", hide_env_values = true)]
    token: Option<Token>,
    /// Where jobs and their rows are kept [default: jobs, in the archive's folder]
    #[arg(long, env = "SUBSTATE_JOBS", value_name = "DIR")]
    jobs: Option<PathBuf>,
    /// A node, as the source "node": record jobs may use it, and /rpc asks it for what the archive lacks
    #[arg(long, env = "SUBSTATE_RPC", hide_env_values = true, value_name = "URL")]
    rpc: Option<NodeUrl>,
    /// A header for that node, such as 'Authorization: Bearer KEY'
    #[arg(
        long,
        env = "SUBSTATE_HEADER",
        hide_env_values = true,
        value_name = "NAME: VALUE",
        requires = "rpc"
    )]
    header: Vec<NodeHeader>,
    /// Keep up with the tip of a source
    #[arg(long, env = "SUBSTATE_FOLLOW", value_name = "SOURCE", num_args = 0..=1, default_missing_value = NODE_SOURCE)]
    follow: Option<String>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let mut settings =
            self.config.as_deref().map(read_settings).transpose()?.unwrap_or_default();
        settings.listen = self.listen.unwrap_or(settings.listen);
        settings.token = self.token.or(settings.token);
        settings.jobs = self.jobs.or(settings.jobs);
        settings.follow = self.follow.or(settings.follow);
        if self.rpc.is_some() {
            let node: &mut Source = settings.sources.entry(NODE_SOURCE.into()).or_default();
            node.rpc = self.rpc;
            // The keys in the file are for the node in the file.
            node.header = self.header;
        }

        let mut workspace = console.workspace();
        if let (None, Some(path)) = (&console.args.archive, &settings.archive) {
            workspace.path = path.clone();
        }
        if let (None, Some(workers)) = (console.args.workers, settings.workers) {
            workspace.workers = workers.into();
        }
        if let Some(cluster) = settings.cluster.take() {
            let coordinator = (console.cluster()?.coordinate)(cluster);
            workspace.cluster = Some(coordinator.map_err(|fault| eyre::eyre!(fault))?);
        }
        let server = Server::bind(settings, workspace)?;
        let url = format!("http://{}", server.address());
        console.print(&serde_json::json!({ "url": url }), || format!("Listening on {url}"))?;
        server.run(&INTERRUPTED)?;
        Ok(Verdict::Pass)
    }
}

/// Paths in the file are relative to its folder, wherever the server is started from.
pub(super) fn read_settings(path: &Path) -> eyre::Result<Settings> {
    let mut settings: Settings = files::read_toml(path)?;
    for named in settings.paths_mut() {
        *named = path.with_file_name(&named);
    }
    if let Some(cluster) = settings.cluster.as_mut().filter(|found| !found.shards.contains("://")) {
        cluster.shards = path.with_file_name(&cluster.shards).display().to_string();
    }
    for check in settings.checks.values_mut() {
        if let Some(path) = &check.baseline {
            check.replay.options.baseline = Some(files::read_json(path)?);
        }
    }
    Ok(settings)
}

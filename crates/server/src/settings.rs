use bytesize::ByteSize;
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU16, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};
use substate_jobs::{
    ClusterSettings, Source, StudyJob, deserialize_duration, studies::replay::Replay,
};
use substate_scenario::BrowserSettings;
use subtle::ConstantTimeEq;

/// The name of the source that `--rpc` makes.
pub const NODE_SOURCE: &str = "node";

/// How a server runs. `config/substate.toml` shows every key.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A host and a port.
    pub listen: String,
    /// What requests must carry. Without one, only loopback can be listened on.
    pub token: Option<Token>,
    /// The archive's folder.
    pub archive: Option<PathBuf>,
    /// Where jobs are kept, if not in the archive's folder.
    pub jobs: Option<PathBuf>,
    /// How many threads do the work.
    pub workers: Option<NonZeroU16>,
    /// The most work that a crash can undo.
    #[serde(deserialize_with = "deserialize_duration")]
    pub checkpoint_every: Duration,
    /// The source whose tip to keep up with.
    pub follow: Option<String>,
    /// The source that JSON-RPC asks for what the archive cannot vouch for, if several are nodes.
    pub fallback: Option<String>,
    /// Bounds on the queue and on what it keeps.
    pub limits: Limits,
    /// What record jobs may read, by name.
    pub sources: BTreeMap<String, Source>,
    /// The outside programs that replay jobs may use, by name.
    pub engines: BTreeMap<String, String>,
    /// Replays that run on a schedule, by name.
    pub checks: BTreeMap<String, Check>,
    /// The other machines that analyses run on.
    pub cluster: Option<ClusterSettings>,
    /// The browser of scenarios, and where it may go.
    pub browser: BrowserSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8640".into(),
            token: None,
            archive: None,
            jobs: None,
            workers: None,
            checkpoint_every: Duration::from_secs(5),
            follow: None,
            fallback: None,
            limits: Limits::default(),
            sources: BTreeMap::new(),
            engines: BTreeMap::new(),
            checks: BTreeMap::new(),
            cluster: None,
            browser: BrowserSettings::default(),
        }
    }
}

impl Settings {
    /// Every path that it names.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let sources = self
            .sources
            .values_mut()
            .flat_map(|source| source.paths.iter_mut().chain(&mut source.genesis));
        let baselines = self.checks.values_mut().flat_map(|check| &mut check.baseline);
        let tls = self.cluster.iter_mut().flat_map(|cluster| &mut cluster.tls);
        let keys = tls.flat_map(|tls| [&mut tls.ca, &mut tls.certificate, &mut tls.key]).flatten();
        self.archive.iter_mut().chain(&mut self.jobs).chain(sources).chain(baselines).chain(keys)
    }
}

/// Bounds on the queue and on what it keeps.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Jobs that share the workers at a time, besides one that records.
    pub running: NonZeroU16,
    /// Jobs that are accepted and not finished.
    pub queue: NonZeroUsize,
    /// The size of a request.
    pub body: ByteSize,
    /// The size of one job's rows.
    pub rows: ByteSize,
    /// How many finished jobs are kept.
    pub kept_jobs: NonZeroUsize,
    /// Their size together, rows included.
    pub kept_size: ByteSize,
    /// For how long after it ends a job is kept.
    #[serde(deserialize_with = "deserialize_duration")]
    pub kept_for: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            running: const { NonZeroU16::new(4).unwrap() },
            queue: const { NonZeroUsize::new(10_000).unwrap() },
            body: ByteSize::mb(16),
            rows: ByteSize::gb(1),
            kept_jobs: const { NonZeroUsize::new(200_000).unwrap() },
            kept_size: ByteSize::gb(20),
            kept_for: Duration::from_secs(90 * 86_400),
        }
    }
}

/// A replay that runs on a schedule.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// From one start to the next.
    #[serde(deserialize_with = "deserialize_duration")]
    pub every: Duration,
    /// The report that `replay.baseline` was read from.
    pub baseline: Option<PathBuf>,
    /// The fields of a replay job.
    #[serde(default)]
    pub replay: StudyJob<Replay>,
}

/// A bearer token. It cannot be printed or serialised.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Token(String);

impl Token {
    pub(crate) fn is_usable(&self) -> bool {
        !self.0.is_empty() && self.0.bytes().all(|byte| byte.is_ascii_graphic())
    }

    pub(crate) fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

impl From<String> for Token {
    fn from(text: String) -> Self {
        Self(text.trim().to_owned())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

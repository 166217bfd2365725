use crate::{
    NODE_SOURCE, ServeError, Settings,
    api::{self, App},
    checks::Routine,
    connections,
    queue::Queue,
    store::Store,
};
use std::{
    collections::BTreeMap,
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};
use substate_archive::Archive;
use substate_jobs::{EngineCommands, JobError, Workspace};
use substate_model::describe;

/// How long running jobs get to save a checkpoint. Docker kills a container after ten seconds.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(8);
const ROUTINE_INTERVAL: Duration = Duration::from_millis(100);
const PRUNING_INTERVAL: Duration = Duration::from_secs(1);
/// Requests only pass through these threads; the work is done on others.
const NETWORK_THREADS: usize = 2;
const WORKER_NICENESS: i32 = 10;

/// A server that has its port, its archive and its jobs, and is not answering yet.
#[expect(missing_debug_implementations, reason = "it holds the whole service")]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
}

impl Server {
    /// Checks the settings before it touches a folder. Where there is no archive, it starts one.
    pub fn bind(settings: Settings, mut workspace: Workspace) -> Result<Self, ServeError> {
        let Settings {
            listen,
            token,
            jobs,
            checkpoint_every,
            follow,
            fallback,
            limits,
            sources,
            engines,
            checks,
            browser,
            ..
        } = settings;
        if token.as_ref().is_some_and(|token| !token.is_usable()) {
            return Err(ServeError::setting(
                "token",
                "it must be printable ASCII, with no spaces, and not empty",
            ));
        }
        let unusable = |source| ServeError::Listen { address: listen.clone(), source };
        let addresses: Vec<_> = listen.to_socket_addrs().map_err(unusable)?.collect();
        if token.is_none() && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(ServeError::NeedsToken(listen));
        }
        (workspace.sources, workspace.browser) = (sources, browser);
        workspace.engine_commands = EngineCommands::Named(engines);
        let fallback = fallback_source(fallback, &workspace)?;
        let routine = Routine::new(checks, follow, &workspace)?;
        let listener = TcpListener::bind(&addresses[..]).map_err(unusable)?;

        Archive::open_or_create(&workspace.path).map_err(JobError::from)?;
        let replayer = workspace.replayer()?;
        // Requests go before jobs. Only Linux keeps a priority for each thread.
        if cfg!(target_os = "linux") {
            replayer.pool().broadcast(|_| rustix::process::nice(WORKER_NICENESS).ok());
        }
        let store = Store::open(&jobs.unwrap_or_else(|| workspace.path.join("jobs")))?;
        let queue = Arc::new(Queue::open(workspace, store, limits, checkpoint_every)?);
        let app = Arc::new(App::new(queue, routine, token, fallback));
        Ok(Self { address: listener.local_addr()?, listener, app })
    }

    /// Where it listens.
    pub const fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is set, and then until the running jobs have saved their checkpoints.
    pub fn run(self, stop: &AtomicBool) -> Result<(), ServeError> {
        let Self { listener, app, .. } = self;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(NETWORK_THREADS)
            .max_blocking_threads(app.readers.available_permits() + 16)
            .thread_name("http")
            .enable_all()
            .build()?;
        let listener = connections::register(listener, &runtime)?;
        runtime.spawn(connections::serve(listener, api::router(&app)));

        thread::scope(|scope| {
            scope.spawn(|| keep_routine(&app, stop));
            app.queue.schedule(stop, SHUTDOWN_PATIENCE);
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        Ok(())
    }
}

/// The source that is named, or else the only one that is a node, or else the one that `--rpc` makes.
fn fallback_source(
    named: Option<String>,
    workspace: &Workspace,
) -> Result<Option<String>, ServeError> {
    let sources = workspace.sources.iter().filter(|(_, source)| source.rpc.is_some());
    let nodes = Vec::from_iter(sources.map(|(name, _)| name.as_str()));
    match (named, &nodes[..]) {
        (Some(name), _) if nodes.contains(&name.as_str()) => Ok(Some(name)),
        (Some(_), _) => {
            Err(ServeError::setting("fallback", "it must name a source that has `rpc`"))
        }
        (None, [only]) => Ok(Some((*only).to_owned())),
        (None, _) => Ok(nodes.contains(&NODE_SOURCE).then(|| NODE_SOURCE.to_owned())),
    }
}

fn keep_routine(app: &App, stop: &AtomicBool) {
    let mut retry_at = BTreeMap::new();
    let mut pruned_at = Instant::now();
    while !stop.load(Ordering::Relaxed) {
        let mut result = app.routine.submit_due(&app.queue, &mut retry_at);
        if pruned_at.elapsed() >= PRUNING_INTERVAL {
            pruned_at = Instant::now();
            result = result.and(app.queue.prune().map(drop));
        }
        if let Err(error) = result {
            tracing::warn!("{}", describe(&error));
            thread::sleep(PRUNING_INTERVAL);
        }
        thread::sleep(ROUTINE_INTERVAL);
    }
}

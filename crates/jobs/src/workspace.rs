use crate::{Cluster, JobError, JobTypes, Progress, Source, Versions};
use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, OnceLock},
};
use substate_archive::{Archive, LoneTransaction};
use substate_evm::{Engine, REVM_VERSION};
use substate_model::TxRef;
use substate_replayer::{ReplayError, Replayer, Subject, Supplier};
use substate_scenario::{BrowserSettings, Sources};

/// What jobs run on: one archive, its workers, and the sources that it may be recorded from.
#[derive(Debug)]
pub struct Workspace {
    /// The archive's folder.
    pub path: PathBuf,
    /// How many threads do the work.
    pub workers: NonZeroUsize,
    /// A record job names one of these, and never a path or a URL.
    pub sources: BTreeMap<String, Source>,
    /// The types of job that can run here.
    pub job_types: JobTypes,
    /// What replays.
    pub engine: Engine,
    /// The outside programs that may replay.
    pub engine_commands: EngineCommands,
    /// Other machines, which take the published blocks of an analysis.
    pub cluster: Option<Box<dyn Cluster>>,
    /// On one of those machines, gets the progress of each task, and `None` at its end.
    pub observe_task: fn(Option<Progress>),
    /// On one of those machines, fetches the blocks that a search for state comes to.
    pub supplier: Option<Arc<dyn Supplier>>,
    /// Which browser takes front-end steps, and where it may go unless there are `local_files`.
    pub browser: BrowserSettings,
    /// The artifacts and the compiler that scenarios may name. A server has none.
    pub local_files: Option<Sources>,
    replayer: OnceLock<Replayer>,
}

/// What a replay's `engine_command` may be.
#[derive(Debug)]
pub enum EngineCommands {
    /// Any command, as on the command line.
    Any,
    /// The name of one of these, as in a request to a server.
    Named(BTreeMap<String, String>),
}

impl EngineCommands {
    pub(crate) fn resolve<'a>(&'a self, given: &'a str) -> Result<&'a str, JobError> {
        let Self::Named(commands) = self else { return Ok(given) };
        commands.get(given).map(String::as_str).ok_or_else(|| {
            let names = Vec::from_iter(commands.keys());
            let problem = format!(
                "a server runs only the commands of its `[engines]`, by name; those are {names:?}"
            );
            JobError::invalid("engine_command", problem)
        })
    }
}

impl Workspace {
    /// Touches nothing until a job needs it.
    pub fn new(path: PathBuf, workers: NonZeroUsize) -> Self {
        Self {
            path,
            workers,
            sources: BTreeMap::new(),
            job_types: JobTypes::default(),
            engine: Engine::REFERENCE,
            engine_commands: EngineCommands::Named(BTreeMap::new()),
            cluster: None,
            supplier: None,
            observe_task: drop,
            browser: BrowserSettings::default(),
            local_files: None,
            replayer: OnceLock::new(),
        }
    }

    /// Closes the archive. The next job opens it again, and so sees all that has been written.
    pub fn close(&mut self) {
        self.replayer.take();
    }

    /// What its results depend on.
    pub fn versions(&self) -> Versions {
        let [substate, revm, engine] =
            [env!("CARGO_PKG_VERSION"), REVM_VERSION, self.engine.name].map(String::from);
        Versions { substate, revm, engine }
    }

    /// The workers and the code cache, over the archive opened for reading.
    pub fn replayer(&self) -> Result<&Replayer, JobError> {
        if let Some(replayer) = self.replayer.get() {
            return Ok(replayer);
        }
        let replayer = Replayer::new(Archive::open(&self.path)?, self.workers)?;
        Ok(self.replayer.get_or_init(|| replayer))
    }

    /// Looks one transaction up, for work on the calling thread.
    pub(crate) fn with_transaction<T>(
        &self,
        tx: TxRef,
        work: impl FnOnce(Subject<'_>) -> Result<T, JobError>,
    ) -> Result<T, JobError> {
        let (block, position) =
            self.archive()?.find(tx)?.ok_or(ReplayError::UnknownTransaction(tx))?;
        work(Subject::of(&block, position.index, self.replayer()?.code()))
    }

    /// Looks one transaction up without keeping the others of its block, which takes less time.
    pub fn with_transaction_alone<T>(
        &self,
        tx: TxRef,
        work: impl FnOnce(Subject<'_>) -> Result<T, JobError>,
    ) -> Result<T, JobError> {
        let found = self.archive()?.find_alone(tx)?;
        let LoneTransaction { head, index, substate } =
            found.ok_or(ReplayError::UnknownTransaction(tx))?;
        work(Subject::alone(&head, index, &substate, self.replayer()?.code()))
    }

    pub(crate) fn source(&self, name: &str) -> Result<&Source, JobError> {
        self.sources.get(name).ok_or_else(|| {
            let names: Vec<_> = self.sources.keys().collect();
            JobError::invalid(
                "source",
                format!("no source has this name; those configured are {names:?}"),
            )
        })
    }

    /// The archive, opened for reading.
    pub fn archive(&self) -> Result<&Archive, JobError> {
        self.replayer().map(Replayer::archive)
    }
}

//! What only a server has to measure: its queue, its checks and its storage.

use super::snapshot::{RunningJob, Snapshot, set};
use crate::{
    checks::{self, Routine},
    error::Problem,
    queue::Queue,
};

/// Every metric, in the text format.
pub(crate) fn scrape(queue: &Queue, routine: &Routine) -> Result<Vec<u8>, Problem> {
    let snapshot = Snapshot::default();
    snapshot.queue(queue);
    let is_following = queue.any_unfinished(|_, is_endless| is_endless);
    if is_following || routine.follows() {
        snapshot.following(is_following);
    }
    snapshot.checks(queue, routine)?;
    snapshot.storage(queue)?;
    snapshot.disks(&[("archive", &queue.workspace.path), ("jobs", queue.store.folder())]);
    Ok(snapshot.encode(&queue.metrics))
}

impl Snapshot {
    fn queue(&self, queue: &Queue) {
        let (waiting, running) = queue.activity();
        self.gauge("queue_depth", "Jobs that wait for a turn", Some(waiting as u64));
        let running = running.iter().map(|(slot, job, idle)| RunningJob {
            slot: *slot,
            id: Some(job.id),
            kind: &job.kind,
            progress: job.progress,
            idle: *idle,
        });
        self.jobs(&Vec::from_iter(running));
    }

    fn checks(&self, queue: &Queue, routine: &Routine) -> Result<(), Problem> {
        let by_check = |name, help| self.gauges(name, help, &["check"]);
        let accuracy =
            by_check("check_accuracy_ratio", "The share that matched in a check's last run");
        let mismatches =
            by_check("check_mismatches", "Mismatches of that run that its baseline lacks");
        let finished = by_check("check_finished_timestamp_seconds", "When that run ended");
        let deadline = by_check(
            "check_deadline_timestamp_seconds",
            "When the next is overdue: two intervals on",
        );
        for (name, (every, _)) in &routine.checks {
            let labels = [name.as_str()];
            let outcome = checks::outcome(&queue.store, name)?;
            set(
                &accuracy,
                &labels,
                outcome.map(|last| last.matched as f64 / last.transactions as f64),
            );
            set(&mismatches, &labels, outcome.map(|last| last.new_mismatches as f64));
            set(&finished, &labels, outcome.map(|last| last.finished_at));
            let since = checks::timing(&queue.store, name)?.map(|timing| timing.since);
            let start = outcome.map(|last| last.finished_at).or(since);
            set(&deadline, &labels, start.map(|start| start + 2.0 * every.as_secs_f64()));
        }
        Ok(())
    }

    fn storage(&self, queue: &Queue) -> Result<(), Problem> {
        let (held, totals) = queue.with_latest(|archive| {
            archive.ranges().and_then(|held| Ok((held, archive.totals()?)))
        })?;
        self.gauge("archive_blocks", "Blocks held", Some(held.count()));
        self.gauge("archive_height", "The highest of them", held.last());
        self.gauge(
            "archive_transactions",
            "Their transactions",
            Some(totals.iter().map(|part| part.transactions).sum()),
        );

        let replayer = queue.workspace.replayer()?;
        for (name, help, property) in [
            ("rocksdb_file_bytes", "The size of a table's files", "rocksdb.live-sst-files-size"),
            (
                "rocksdb_memtable_bytes",
                "What it has in memory and not yet in files",
                "rocksdb.size-all-mem-tables",
            ),
            (
                "rocksdb_reader_bytes",
                "The memory of its indexes and filters",
                "rocksdb.estimate-table-readers-mem",
            ),
        ] {
            let gauges = self.gauges(name, help, &["table"]);
            replayer
                .archive()
                .properties(property)
                .for_each(|(table, value)| set(&gauges, &[table], Some(value as f64)));
        }
        let shared_cache = replayer
            .archive()
            .properties("rocksdb.block-cache-usage")
            .map(|(_, bytes)| bytes)
            .max();
        self.gauge("rocksdb_block_cache_bytes", "The cache that the tables share", shared_cache);
        let (contracts, bytes) = replayer.code().usage();
        self.gauge(
            "code_cache_contracts",
            "Contracts that are analysed and in memory",
            Some(contracts as u64),
        );
        self.gauge("code_cache_bytes", "Their size", Some(bytes));
        Ok(())
    }
}

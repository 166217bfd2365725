//! Making a sound job store of all that is intact in a damaged one.

use super::{
    Part, StoreError,
    folder::{Claim, rows_of_lost_jobs, schema},
};
use rocksdb::{DB, IteratorMode, WriteBatch};
use serde::Serialize;
use std::{
    fs,
    path::{Path, PathBuf},
};
use strum::VariantArray;
use substate_database::{DatabaseError, Reader, Replacement, Salvage, Writer};

/// What a repair of a job store has done.
#[derive(Clone, Debug, Default, Serialize)]
pub struct JobsRepaired {
    /// Whether there was anything to repair.
    pub was_damaged: bool,
    /// The jobs that it holds now.
    pub jobs: u64,
    /// Whether nothing is lost.
    pub is_whole: bool,
    /// Where the damaged files have been put.
    pub damaged_files: Option<PathBuf>,
}

/// Checks the job store in `folder`, and if it has a fault, rebuilds it from the jobs that are whole.
pub fn repair_jobs(folder: &Path) -> Result<JobsRepaired, StoreError> {
    let _claim = Claim::for_repair(folder)?;
    Replacement::resume(folder)?;
    match Reader::open(folder, &schema()) {
        Ok(reader) if is_sound(folder, &reader) => {
            let jobs = job_ids(&reader).len() as u64;
            return Ok(JobsRepaired { jobs, is_whole: true, ..JobsRepaired::default() });
        }
        Ok(_) | Err(DatabaseError::Damaged(_)) => {}
        Err(error) => return Err(error.into()),
    }

    let salvage = Salvage::open(folder, &schema())?;
    let replacement = Replacement::begin(folder)?;
    let writer = Writer::open(replacement.path(), &schema())?;
    // The better reading goes last, so that its rows are the ones that stay.
    for reading in salvage.readings.iter().rev() {
        for (key, value) in reading.iterator(IteratorMode::Start).map_while(Result::ok) {
            writer.put(key, value)?;
        }
    }
    let mut report = JobsRepaired {
        was_damaged: true,
        is_whole: salvage.is_log_whole
            && salvage.reaches_last_write
            && salvage.flawed_tables.is_empty(),
        ..JobsRepaired::default()
    };
    for id in job_ids(&writer) {
        let has = |part: Part| writer.get_pinned(part.of(id)).is_ok_and(|value| value.is_some());
        if [Part::Job, Part::Request, Part::Standing].into_iter().all(has) {
            report.jobs += 1;
        } else {
            let mut deletions = WriteBatch::default();
            Part::VARIANTS.iter().for_each(|part| deletions.delete(part.of(id)));
            writer.commit(deletions)?;
            report.is_whole = false;
        }
    }
    let orphans = rows_of_lost_jobs(folder, &writer);
    drop((writer, salvage));
    let aside = replacement.commit()?;
    for rows in orphans {
        fs::create_dir_all(&aside)?;
        fs::rename(&rows, aside.join(rows.file_name().unwrap_or_default()))?;
        report.is_whole = false;
    }
    report.damaged_files = aside.exists().then_some(aside);
    Ok(report)
}

fn is_sound(folder: &Path, reader: &Reader) -> bool {
    !reader.has_lost_tail()
        && reader.iterator(IteratorMode::Start).all(|row| row.is_ok())
        && rows_of_lost_jobs(folder, reader).is_empty()
}

fn job_ids(database: &DB) -> Vec<u64> {
    let rows = database.iterator(IteratorMode::Start).map_while(Result::ok);
    rows.filter_map(|(key, _)| Part::Entry.id_in(&key)).collect()
}

use crate::listing;
use rocksdb::{ColumnFamilyDescriptor, DB, DBRecoveryMode, InfoLogger, LogLevel, Options};
use std::path::Path;

/// The tables of a database, and how they are tuned.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The tables that it must have.
    pub tables: Vec<&'static str>,
    /// The tables that it may lack until a writer opens it.
    pub later_tables: Vec<&'static str>,
    /// Adds to the options of the whole database.
    pub tune: fn(&mut Options),
    /// The options of these tables.
    pub table_options: fn(&[&str]) -> Vec<ColumnFamilyDescriptor>,
}

impl Schema {
    pub(crate) fn options(&self, database: &Path) -> Options {
        // The check of logs would refuse a copy that has left an empty log out.
        self.options_with(!listing::files(database, "log").is_empty())
    }

    /// With `checks_logs`, each log names the one before it, so that the loss of that one shows.
    pub(crate) fn options_with(&self, checks_logs: bool) -> Options {
        // This comes first: the copy that it makes would not keep the logger alive.
        let mut options = Options::default()
            .get_options_from_string(format!("track_and_verify_wals={checks_logs}"))
            .expect("RocksDB has this option");
        options.set_info_logger(InfoLogger::new_callback_logger(LogLevel::Warn, |_, message| {
            tracing::debug!(target: "rocksdb", "{message}");
        }));
        // A log may end in the middle of a record. Any other flaw in it is an error.
        options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
        // A reader must hold every file open, or the writer's compactions take them away.
        options.set_max_open_files(-1);
        options.set_max_file_opening_threads(1);
        options.set_stats_dump_period_sec(0);
        options.set_stats_persist_period_sec(0);
        (self.tune)(&mut options);
        options
    }

    /// The tables are made in order, so that each has the same id in every database.
    pub(crate) fn create(&self, database: &Path) -> Result<DB, rocksdb::Error> {
        let mut options = self.options(database);
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        DB::open_cf_descriptors(&options, database, self.every_table())
    }

    pub(crate) fn every_table(&self) -> Vec<ColumnFamilyDescriptor> {
        (self.table_options)(&[&self.tables[..], &self.later_tables].concat())
    }

    /// The tables that a database must have, and the later ones that it does have.
    pub(crate) fn tables_of(&self, database: &Path) -> Vec<ColumnFamilyDescriptor> {
        if self.later_tables.is_empty() {
            return self.every_table();
        }
        let later = present(&self.later_tables, database);
        (self.table_options)(&[&self.tables[..], &later].concat())
    }

    /// Whichever tables a database has.
    pub(crate) fn tables_left_in(&self, database: &Path) -> Vec<ColumnFamilyDescriptor> {
        (self.table_options)(&present(&[&self.tables[..], &self.later_tables].concat(), database))
    }
}

fn present(tables: &[&'static str], database: &Path) -> Vec<&'static str> {
    let listed = DB::list_cf(&Options::default(), database).unwrap_or_default();
    tables.iter().copied().filter(|table| listed.iter().any(|name| name == table)).collect()
}

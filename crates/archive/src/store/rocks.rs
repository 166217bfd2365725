use super::{Batch, Row, Table};
use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType,
    DBPinnableSlice, Error, FlushOptions, InfoLogger, LogLevel, Options, ReadOptions, WriteBatch,
};
use std::path::Path;
use strum::VariantArray;

const MIB: usize = 1 << 20;

/// The tables as RocksDB column families.
#[derive(Debug)]
pub(crate) struct Rocks {
    db: DB,
    is_secondary: bool,
}

impl Rocks {
    pub(super) fn open_primary(path: &Path, create: bool) -> Result<Self, Error> {
        let mut options = database_options();
        options.create_if_missing(create);
        options.create_missing_column_families(create);
        Ok(Self { db: DB::open_cf_descriptors(&options, path, families())?, is_secondary: false })
    }

    /// A secondary, unlike a read-only instance, survives the writer deleting files under it.
    /// Its own folder is only ever used for a log, and ours goes elsewhere.
    pub(super) fn open_secondary(path: &Path) -> Result<Self, Error> {
        let db = DB::open_cf_descriptors_as_secondary(&database_options(), path, path, families())?;
        let rocks = Self { db, is_secondary: true };
        // A flush between reading the manifest and reading the log would otherwise leave a hole.
        rocks.catch_up()?;
        Ok(rocks)
    }

    pub(crate) fn catch_up(&self) -> Result<(), Error> {
        if self.is_secondary { self.db.try_catch_up_with_primary() } else { Ok(()) }
    }

    fn family(&self, table: Table) -> &ColumnFamily {
        self.db.cf_handle(table.name()).expect("every table was opened")
    }

    pub(super) fn get(
        &self,
        table: Table,
        key: &[u8],
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        self.db.get_pinned_cf(self.family(table), key)
    }

    pub(super) fn page(
        &self,
        table: Table,
        prefix: &[u8],
        start: &[u8],
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(rocksdb::PrefixRange(prefix));
        let mut cursor = self.db.raw_iterator_cf_opt(self.family(table), options);
        cursor.seek(start);
        let mut rows = Vec::new();
        while let Some((key, value)) = cursor.item().filter(|_| rows.len() < limit) {
            rows.push((key.to_vec(), value.to_vec()));
            cursor.next();
        }
        cursor.status().map(|()| rows)
    }

    pub(super) fn write(&self, batch: Batch) -> Result<(), Error> {
        let mut changes = WriteBatch::default();
        for (table, key, value) in batch {
            match value {
                Some(value) => changes.put_cf(self.family(table), key, value),
                None => changes.delete_cf(self.family(table), key),
            }
        }
        self.db.write(changes)
    }

    /// Makes everything durable and empties the log, which every reader has to replay on opening.
    pub(crate) fn flush(&self) -> Result<(), Error> {
        let families: Vec<_> = Table::VARIANTS.iter().map(|table| self.family(*table)).collect();
        self.db.flush_cfs_opt(&families, &FlushOptions::default())
    }

    /// One of RocksDB's numeric properties of a table, such as `rocksdb.live-sst-files-size`.
    pub(crate) fn property(&self, table: Table, name: &str) -> u64 {
        self.db.property_int_value_cf(self.family(table), name).ok().flatten().unwrap_or(0)
    }

    /// Bytes in the database's folder, logs and manifests included.
    pub(crate) fn folder_bytes(&self) -> u64 {
        let files = std::fs::read_dir(self.db.path()).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }
}

fn database_options() -> Options {
    let mut options = Options::default();
    options.set_info_logger(InfoLogger::new_callback_logger(LogLevel::Warn, |_, message| {
        tracing::debug!(target: "rocksdb", "{message}");
    }));
    // A secondary must hold every file open, or the writer's compactions take them away.
    options.set_max_open_files(-1);
    options.set_max_file_opening_threads(1);
    options.set_atomic_flush(true);
    options.set_max_total_wal_size(32 * MIB as u64);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options
}

fn families() -> Vec<ColumnFamilyDescriptor> {
    let cache = Cache::new_lru_cache(32 * MIB);
    let descriptor = |table: &Table| {
        let mut format = BlockBasedOptions::default();
        match table {
            // Read once and decoded; the operating system's cache serves a second pass.
            Table::Blocks | Table::Code => format.disable_cache(),
            _ => format.set_block_cache(&cache),
        }
        if matches!(table, Table::Code | Table::State) {
            format.set_bloom_filter(10.0, false);
        }
        let mut options = Options::default();
        options.set_block_based_table_factory(&format);
        options.set_compression_type(DBCompressionType::None);
        options.set_write_buffer_size(32 * MIB);
        options.set_target_file_size_base(256 * MIB as u64);
        options.set_max_bytes_for_level_base(1024 * MIB as u64);
        ColumnFamilyDescriptor::new(table.name(), options)
    };
    Table::VARIANTS.iter().map(descriptor).collect()
}

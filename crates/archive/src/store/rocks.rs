use super::{Batch, Row, Table};
use crate::FORMAT_VERSION;
use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, Cache, ColumnFamily, ColumnFamilyDescriptor,
    CompactOptions, DB, DBCompressionType, DBPinnableSlice, Error, FlushOptions, InfoLogger,
    LogLevel, Options, ReadOptions, WriteBatch,
};
use std::path::Path;
use strum::VariantArray;

const MIB: usize = 1 << 20;
const FILE_BYTES: usize = 256 * MIB;

/// The tables as RocksDB column families.
#[derive(Debug)]
pub(crate) struct Rocks {
    db: DB,
    is_secondary: bool,
    /// The version of the archive's format, which says what tables there are.
    pub(crate) format: u32,
}

/// What a writer may create as it opens the database. Anything else that is missing is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Creates {
    Nothing,
    /// The tables that an earlier format lacks.
    Tables,
    Database,
}

/// A stretch of a table's keys, about a file long.
#[derive(Debug)]
pub(crate) struct Span {
    table: Table,
    first: Option<Vec<u8>>,
    last: Vec<u8>,
}

impl Rocks {
    pub(super) fn open_primary(path: &Path, creates: Creates) -> Result<Self, Error> {
        let mut options = database_options();
        options.create_if_missing(creates == Creates::Database);
        options.create_missing_column_families(creates != Creates::Nothing);
        let db = DB::open_cf_descriptors(&options, path, families(FORMAT_VERSION))?;
        Ok(Self { db, is_secondary: false, format: FORMAT_VERSION })
    }

    /// A secondary, unlike a read-only instance, survives the writer deleting files under it.
    /// Its own folder is only ever used for a log, and ours goes elsewhere.
    pub(super) fn open_secondary(path: &Path, format: u32) -> Result<Self, Error> {
        let db = DB::open_cf_descriptors_as_secondary(
            &database_options(),
            path,
            path,
            families(format),
        )?;
        let rocks = Self { db, is_secondary: true, format };
        // A flush between reading the manifest and reading the log would otherwise leave a hole.
        rocks.catch_up()?;
        Ok(rocks)
    }

    pub(crate) fn catch_up(&self) -> Result<(), Error> {
        if self.is_secondary { self.db.try_catch_up_with_primary() } else { Ok(()) }
    }

    /// The folder of the database.
    pub(crate) fn path(&self) -> &Path {
        self.db.path()
    }

    /// `None` for a table that the archive's format lacks, which reads as empty.
    fn readable(&self, table: Table) -> Option<&ColumnFamily> {
        self.db.cf_handle(table.name())
    }

    fn family(&self, table: Table) -> &ColumnFamily {
        self.readable(table).expect("a writer has every table")
    }

    pub(super) fn get(
        &self,
        table: Table,
        key: &[u8],
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        self.readable(table).map_or(Ok(None), |family| self.db.get_pinned_cf(family, key))
    }

    pub(super) fn page(
        &self,
        table: Table,
        prefix: &[u8],
        start: &[u8],
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let Some(family) = self.readable(table) else { return Ok(Vec::new()) };
        let mut options = ReadOptions::default();
        options.set_iterate_range(rocksdb::PrefixRange(prefix));
        let mut cursor = self.db.raw_iterator_cf_opt(family, options);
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

    /// Spans that cover every file, so that merging can stop between any two.
    pub(crate) fn spans(&self) -> Result<Vec<Span>, Error> {
        let (files, mut spans) = (self.db.live_files()?, Vec::new());
        for &table in Table::VARIANTS {
            let own = files.iter().filter(|file| file.column_family_name == table.name());
            let mut ends: Vec<_> =
                own.filter_map(|file| Some((file.end_key.clone()?, file.size))).collect();
            ends.sort();
            let (mut first, mut bytes, count) = (None, 0, ends.len());
            for (position, (last, size)) in ends.into_iter().enumerate() {
                bytes += size;
                if bytes >= FILE_BYTES || position + 1 == count {
                    spans.push(Span { table, first: first.replace(last.clone()), last });
                    bytes = 0;
                }
            }
        }
        Ok(spans)
    }

    /// Rewrites the files of a span without the rows that were replaced or deleted.
    pub(crate) fn merge_files(&self, Span { table, first, last }: &Span) {
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        self.db.compact_range_cf_opt(self.family(*table), first.as_ref(), Some(last), &options);
    }

    /// One of RocksDB's numeric properties of a table, such as `rocksdb.live-sst-files-size`.
    pub(crate) fn property(&self, table: Table, name: &str) -> u64 {
        let value = |family| self.db.property_int_value_cf(family, name).ok()?;
        self.readable(table).and_then(value).unwrap_or(0)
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

fn families(version: u32) -> Vec<ColumnFamilyDescriptor> {
    let cache = Cache::new_lru_cache(32 * MIB);
    let descriptor = |table: Table| {
        let mut format = BlockBasedOptions::default();
        match table {
            // Read once and decoded; the operating system's cache serves a second pass.
            Table::Blocks | Table::Code | Table::Headers => format.disable_cache(),
            _ => format.set_block_cache(&cache),
        }
        if matches!(table, Table::Code | Table::State) {
            format.set_bloom_filter(10.0, false);
        }
        let mut options = Options::default();
        options.set_block_based_table_factory(&format);
        options.set_compression_type(DBCompressionType::None);
        options.set_write_buffer_size(32 * MIB);
        options.set_target_file_size_base(FILE_BYTES as u64);
        options.set_max_bytes_for_level_base(1024 * MIB as u64);
        ColumnFamilyDescriptor::new(table.name(), options)
    };
    Table::of_format(version).map(descriptor).collect()
}

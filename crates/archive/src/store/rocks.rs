use super::{Batch, Change, Row, Table};
use alloy_primitives::Bytes;
use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, Cache, ColumnFamily, ColumnFamilyDescriptor,
    CompactOptions, DB, DBCompressionType, DBPinnableSlice, Error, FlushOptions, Options,
    ReadOptions, WriteBatch,
};
use std::sync::OnceLock;
use strum::VariantArray;
use substate_database::{DatabaseError, Reader, Schema, Writer};

const MIB: usize = 1 << 20;
const FILE_BYTES: usize = 256 * MIB;

/// The tables as RocksDB column families.
#[derive(Debug)]
pub(crate) struct Rocks {
    pub(crate) access: Access,
    /// Kept here, since it belongs to one database, and a reader may move on to another.
    pub(crate) dictionary: OnceLock<Bytes>,
}

#[derive(Debug)]
pub(crate) enum Access {
    Reader(Reader),
    Writer(Writer),
    /// What is left of a damaged database.
    Salvaged(DB),
}

/// A stretch of a table's keys, about a file long.
#[derive(Debug)]
pub(crate) struct Span {
    table: Table,
    first: Option<Vec<u8>>,
    last: Vec<u8>,
}

impl Rocks {
    pub(super) const fn new(access: Access) -> Self {
        Self { access, dictionary: OnceLock::new() }
    }

    fn db(&self) -> &DB {
        match &self.access {
            Access::Reader(reader) => reader,
            Access::Writer(writer) => writer,
            Access::Salvaged(database) => database,
        }
    }

    pub(crate) fn writer(&self) -> &Writer {
        match &self.access {
            Access::Writer(writer) => writer,
            _ => unreachable!("only the holder of the lock writes"),
        }
    }

    /// `None` for a table that the archive's format lacks, which reads as empty.
    fn readable(&self, table: Table) -> Option<&ColumnFamily> {
        self.db().cf_handle(table.name())
    }

    fn family(&self, table: Table) -> &ColumnFamily {
        self.readable(table).expect("a writer has every table")
    }

    pub(super) fn get(
        &self,
        table: Table,
        key: &[u8],
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        self.readable(table).map_or(Ok(None), |family| self.db().get_pinned_cf(family, key))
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
        let mut cursor = self.db().raw_iterator_cf_opt(family, options);
        cursor.seek(start);
        let mut rows = Vec::new();
        while let Some((key, value)) = cursor.item().filter(|_| rows.len() < limit) {
            rows.push((key.to_vec(), value.to_vec()));
            cursor.next();
        }
        cursor.status().map(|()| rows)
    }

    pub(super) fn write(&self, mut batch: Batch) -> Result<(), DatabaseError> {
        batch.sort();
        let mut changes = WriteBatch::default();
        for (table, change) in batch {
            let family = self.family(table);
            match change {
                Change::Put(key, value) => changes.put_cf(family, key, value),
                Change::Delete(key) => changes.delete_cf(family, key),
                Change::Clear => changes.delete_range_cf(family, &[][..], &Table::ABOVE_ALL_KEYS),
            }
        }
        self.writer().commit(changes)
    }

    /// Empties the log, which every reader has to replay on opening.
    pub(crate) fn flush(&self) -> Result<(), DatabaseError> {
        self.writer().require_in_place()?;
        let families: Vec<_> = Table::VARIANTS.iter().map(|table| self.family(*table)).collect();
        Ok(self.db().flush_cfs_opt(&families, &FlushOptions::default())?)
    }

    /// Spans that cover every file, so that merging can stop between any two.
    pub(crate) fn spans(&self) -> Result<Vec<Span>, DatabaseError> {
        let files = self.db().live_files()?;
        let mut spans = Vec::new();
        for &table in Table::VARIANTS {
            let own = files.iter().filter(|file| file.column_family_name == table.name());
            let mut ends: Vec<_> =
                own.filter_map(|file| Some((file.end_key.clone()?, file.size))).collect();
            ends.sort();
            let mut first = None;
            let mut bytes = 0;
            let count = ends.len();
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
    pub(crate) fn merge_files(&self, span: &Span) -> Result<(), DatabaseError> {
        self.writer().require_in_place()?;
        let Span { table, first, last } = span;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        self.db().compact_range_cf_opt(self.family(*table), first.as_ref(), Some(last), &options);
        Ok(())
    }

    /// One of RocksDB's numeric properties of a table, such as `rocksdb.live-sst-files-size`.
    pub(crate) fn property(&self, table: Table, name: &str) -> u64 {
        let value = |family| self.db().property_int_value_cf(family, name).ok()?;
        self.readable(table).and_then(value).unwrap_or(0)
    }

    /// Bytes in the database's folder, logs and manifests included.
    pub(crate) fn folder_bytes(&self) -> u64 {
        let files = std::fs::read_dir(self.db().path()).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }
}

/// The tables of an archive in this version of the format.
pub(crate) fn schema(format: u32) -> Schema {
    let (tables, later_tables): (Vec<Table>, Vec<Table>) =
        Table::VARIANTS.iter().partition(|table| table.first_format() <= format);
    let names = |tables: Vec<Table>| tables.into_iter().map(Table::name).collect();
    Schema { tables: names(tables), later_tables: names(later_tables), tune, table_options }
}

fn tune(options: &mut Options) {
    options.set_atomic_flush(true);
    options.set_max_total_wal_size(32 * MIB as u64);
}

fn table_options(names: &[&str]) -> Vec<ColumnFamilyDescriptor> {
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
    let tables = Table::VARIANTS.iter().copied();
    tables.filter(|table| names.contains(&table.name())).map(descriptor).collect()
}

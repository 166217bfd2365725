//! RocksDB that never passes a loss over. The archive and the job store both rest on it.
//!
//! RocksDB recovers from a missing or damaged file by going back to an earlier state, without a
//! word, and its next writer deletes the files that are later. So a ledger beside the database
//! says how far it had committed, and nothing opens a database that falls short of that.
//!
//! ```text
//! FOLDER/FORMAT       what the folder holds, and its writer's lock
//! FOLDER/db/          RocksDB
//! FOLDER/COMMITTED    the ledger
//! ```

mod error;
mod journal;
mod ledger;
mod listing;
mod marker;
mod reader;
mod salvage;
mod schema;
mod writer;

pub use error::{Damage, DatabaseError};
pub use marker::{Format, Marker, Occupant};
pub use reader::Reader;
pub use salvage::{Replacement, Salvage};
pub use schema::Schema;
pub use writer::Writer;

use std::path::{Path, PathBuf};

/// Whether a database was ever made in `folder`, even if it is damaged now.
pub fn exists(folder: &Path) -> bool {
    [database_in(folder), ledger::path_in(folder), salvage::ready_in(folder)]
        .iter()
        .any(|path| path.exists())
}

fn database_in(folder: &Path) -> PathBuf {
    folder.join("db")
}

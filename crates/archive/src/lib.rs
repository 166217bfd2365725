//! Encoding, storage and indexes of substates. `docs/archive-format.md` describes the bytes.
//!
//! One process holds the [`Writer`]; any number open an [`Archive`] beside it. An `Archive` is
//! cheap to clone and is shared between threads.

mod archive;
mod catalog;
mod code;
mod codec;
mod compact;
mod compression;
mod contents;
mod error;
mod folder;
mod in_turn;
mod index;
mod maintenance;
mod repair;
mod store;
mod verify;
mod writer;

pub use archive::{Archive, Revision, Sizes};
pub use catalog::{BlockSummary, Totals};
pub use codec::{DecodeError, EncodedBlock, decode_block, decode_header, encode_header};
pub use compact::{CompactReport, Compactor};
pub use error::{ArchiveError, Item};
pub use folder::{FORMAT_VERSION, is_archive};
pub use in_turn::LoneTransaction;
pub use maintenance::Moved;
pub use repair::{RepairReport, repair};
pub use verify::{Verifier, VerifyReport};
pub use writer::{Write, Writer};

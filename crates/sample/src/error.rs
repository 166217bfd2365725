use std::{io, path::PathBuf};
use substate_recorder::RecordError;

/// Why a sample chain was not written.
#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    /// The caller asked to stop.
    #[error("interrupted before the sample chain was complete")]
    Interrupted,
    /// A file or its folder could not be written.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// The operating system's reason.
        source: io::Error,
    },
    /// The block builder refused what was generated.
    #[error("cannot build the sample chain")]
    Build(#[from] RecordError),
}

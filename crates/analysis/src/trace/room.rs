//! Bounds on the size of a trace, and on the memory of all traces in the process.

use parking_lot::{Condvar, Mutex};

/// The most JSON that one trace may come to.
pub const MAX_TRACE_BYTES: u64 = 256 << 20;
/// A trace starts in the first of these, and starts again in the next if it does not fit.
pub(super) const ROOM_SIZES: [u64; 3] = [SMALL_BYTES, 32 << 20, MAX_TRACE_BYTES];
/// Each thread may hold this much without asking.
const SMALL_BYTES: u64 = 4 << 20;

/// What larger traces share.
static FREE_BYTES: Mutex<u64> = Mutex::new(MAX_TRACE_BYTES);
static FREED: Condvar = Condvar::new();

/// How much more JSON a trace may come to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    bytes: u64,
    pub(super) is_exceeded: bool,
}

impl Room {
    pub(super) const fn new(bytes: u64) -> Self {
        Self { bytes, is_exceeded: false }
    }

    /// `false` if these bytes do not fit, or earlier ones did not.
    pub(super) const fn take(&mut self, bytes: usize) -> bool {
        match self.bytes.checked_sub(bytes as u64) {
            Some(left) => self.bytes = left,
            None => self.is_exceeded = true,
        }
        !self.is_exceeded
    }
}

/// Memory that is set aside for a trace until this is dropped.
#[derive(Debug)]
pub(super) struct Reservation(u64);

impl Reservation {
    /// Waits for other traces to be dropped, so a thread must hold no other itself.
    pub(super) fn wait_for(bytes: u64) -> Option<Self> {
        (bytes > SMALL_BYTES).then(|| {
            let mut free = FREE_BYTES.lock();
            FREED.wait_while(&mut free, |free| *free < bytes);
            *free -= bytes;
            Self(bytes)
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *FREE_BYTES.lock() += self.0;
        FREED.notify_all();
    }
}

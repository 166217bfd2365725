//! A JSON array that may be too large for memory.

use super::{
    Answer,
    fault::{Fault, TOO_LARGE, fault},
};
use crate::api::spool::{self, Spool};
use serde::Serialize;
use std::io::Write;

const MAX_BYTES: u64 = 1 << 30;

pub(super) struct List {
    json: Spool,
    is_empty: bool,
    /// What to say if it grows too large.
    advice: &'static str,
}

impl List {
    pub(super) fn new(advice: &'static str) -> Result<Self, Fault> {
        let mut json = spool::new();
        json.write_all(b"[")?;
        Ok(Self { json, is_empty: true, advice })
    }

    pub(super) fn push(&mut self, item: &impl Serialize) -> Result<(), Fault> {
        if !std::mem::take(&mut self.is_empty) {
            self.json.write_all(b",")?;
        }
        spool::write_json(&mut self.json, item)?;
        if self.json.get_ref().bytes > MAX_BYTES {
            return Err(fault(TOO_LARGE, self.advice));
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Answer {
        self.json.write_all(b"]")?;
        Ok(self.json)
    }
}

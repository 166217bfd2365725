//! geth's `4byteTracer`: how often each selector is called, with each length of arguments.

use super::{Run, TraceError, precompiles::is_precompile};
use alloy_primitives::{Address, hex};
use std::collections::BTreeMap;
use substate_evm::{Call, Observer};
use substate_model::Fork;

struct Counter {
    fork: Fork,
    /// Whose code the latest call runs.
    callee: Option<Address>,
    counts: BTreeMap<String, u64>,
}

pub(super) fn trace(run: &mut Run<'_>) -> Result<BTreeMap<String, u64>, TraceError> {
    let subject = run.subject;
    let mut counter = Counter { fork: subject.env.fork, callee: None, counts: BTreeMap::new() };
    subject.observe(run.executor, &mut counter)?;
    // geth also counts a transaction whose gas ran out before its first call.
    if counter.callee.is_none() {
        counter.callee = subject.substate.message.to;
        counter.call_data(&subject.substate.message.data);
    }
    Ok(counter.counts)
}

impl Observer for Counter {
    fn skips_pure_instructions(&self) -> bool {
        true
    }

    fn enter(&mut self, call: &Call) {
        self.callee = Some(call.code_address);
    }

    fn call_data(&mut self, data: &[u8]) {
        if let Some((selector, arguments)) = data.split_at_checked(4)
            && self.callee.is_some_and(|callee| !is_precompile(callee, self.fork))
        {
            let key = format!("{}-{}", hex::encode_prefixed(selector), arguments.len());
            *self.counts.entry(key).or_default() += 1;
        }
    }
}

//! geth's `flatCallTracer`: the calls as a list, in Parity's format.

use super::{CallFrame, Run, TraceError, calls, options::Settings, precompiles::is_precompile};
use alloy_primitives::{Address, B256, Bytes, U64, U256};
use serde::Serialize;

/// About what a call takes in JSON here, more than in the tree.
const EXTRA_BYTES: usize = 250;
const REVERTED: &str = "execution reverted";

#[derive(Clone, Copy, Debug)]
pub(super) struct Config {
    convert_parity_errors: bool,
    include_precompiles: bool,
}

impl Config {
    pub(super) fn read(settings: Settings<'_>) -> Result<Self, TraceError> {
        Ok(Self {
            convert_parity_errors: settings.flag("convertParityErrors")?,
            include_precompiles: settings.flag("includePrecompiles")?,
        })
    }
}

/// A call, a creation, or the payment to a destroyed contract's heir.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FlatCall {
    action: Action,
    /// A block from another tool has none.
    block_hash: Option<B256>,
    block_number: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Outcome>,
    subtraces: usize,
    /// The position of each call on the way to this one, among the calls of its caller.
    trace_address: Vec<usize>,
    transaction_hash: B256,
    transaction_position: u32,
    #[serde(rename = "type")]
    kind: &'static str,
}

#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Action {
    Call { call_type: String, from: Address, gas: U64, input: Bytes, to: Address, value: U256 },
    Create { creation_method: String, from: Address, gas: U64, init: Bytes, value: U256 },
    Destroy { address: Address, balance: U256, refund_address: Address },
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    address: Option<Address>,
    code: Option<Bytes>,
    gas_used: U64,
    output: Option<Bytes>,
}

pub(super) fn trace(run: &mut Run<'_>, config: Config) -> Result<Vec<FlatCall>, TraceError> {
    let subject = run.subject;
    let is_hidden = |callee: &CallFrame| {
        !config.include_precompiles
            && matches!(callee.kind, "CALL" | "STATICCALL")
            && callee.to.is_some_and(|to| is_precompile(to, subject.env.fork))
    };
    let mut list = Vec::new();
    let mut waiting = vec![(calls::trace(run, calls::Config::default())?, Vec::new())];
    while let Some((mut frame, trace_address)) = waiting.pop() {
        frame.calls.retain(|callee| !is_hidden(callee));
        let subtraces = frame.calls.len();
        // A position takes eight bytes of memory, which is more than its JSON.
        if !run.room.take(subtraces * (EXTRA_BYTES + 8 * trace_address.len())) {
            break;
        }
        for (position, callee) in frame.calls.drain(..).enumerate().rev() {
            waiting.push((callee, [&trace_address[..], &[position]].concat()));
        }

        let action = action(&frame);
        let result = outcome(&frame, &action);
        let error = match frame.error {
            Some(error) if config.convert_parity_errors => Some(parity_error(error)),
            error => error,
        };
        list.push(FlatCall {
            kind: match action {
                Action::Call { .. } => "call",
                Action::Create { .. } => "create",
                Action::Destroy { .. } => "suicide",
            },
            action,
            block_hash: (!subject.block.is_from_peer()).then_some(subject.block.hash),
            block_number: subject.env.number,
            error,
            result,
            subtraces,
            trace_address,
            transaction_hash: subject.substate.hash,
            transaction_position: subject.index,
        });
    }
    Ok(list)
}

fn action(frame: &CallFrame) -> Action {
    let CallFrame { from, gas, .. } = *frame;
    let to = frame.to.unwrap_or_default();
    let value = frame.value.unwrap_or_default();
    let input = frame.input.clone();
    let method = frame.kind.to_lowercase();
    match frame.kind {
        "SELFDESTRUCT" => Action::Destroy { address: from, balance: value, refund_address: to },
        "CREATE" | "CREATE2" => {
            Action::Create { creation_method: method, from, gas, init: input, value }
        }
        _ => Action::Call { call_type: method, from, gas, input, to, value },
    }
}

/// Of the calls that fail, only those that revert have one.
fn outcome(frame: &CallFrame, action: &Action) -> Option<Outcome> {
    if frame.error.as_deref().is_some_and(|error| error != REVERTED) {
        return None;
    }
    let returned = Some(frame.output.clone().unwrap_or_default());
    let outcome = Outcome { gas_used: frame.gas_used, ..Outcome::default() };
    match action {
        Action::Call { .. } => Some(Outcome { output: returned, ..outcome }),
        Action::Create { .. } => Some(Outcome { address: frame.to, code: returned, ..outcome }),
        Action::Destroy { .. } => None,
    }
}

/// The errors that geth has no word of Parity's for stay as they are.
fn parity_error(error: String) -> String {
    let converted = match error.as_str() {
        "out of gas" | "gas uint64 overflow" | "contract creation code storage out of gas" => {
            "Out of gas"
        }
        "invalid jump destination" => "Bad jump destination",
        REVERTED => "Reverted",
        "return data out of bounds" => "Out of bounds",
        "stack limit reached 1024 (1023)" => "Out of stack",
        "invalid input length" => "Built-in failed",
        text if text.starts_with("out of gas:") => "Out of gas",
        text if text.starts_with("invalid opcode:") => "Bad instruction",
        text if text.starts_with("stack underflow") => "Stack underflow",
        _ => return error,
    };
    converted.into()
}

use crate::recording::RecordedCall;
use alloy_primitives::{Address, Bytes, Log, U256};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use substate_evm::{Call, Exit, Instruction, Observer, revm::bytecode::opcode as op};
use substate_sequence::{Step, as_address, outputs, token};

/// Past either bound, the oldest calls are forgotten. One transaction can make millions.
const MAX_CALLS: usize = 4096;
const MAX_CALL_DATA_BYTES: usize = 64 << 20;

/// Picks the calls that cross the boundary out of a transaction.
#[derive(Default)]
pub(crate) struct Tracer<'a> {
    boundary: &'a [Address],
    frames: Vec<Address>,
    open: Option<OpenCall>,
    pub(crate) calls: VecDeque<RecordedCall>,
    call_data_bytes: usize,
    pub(crate) callees: BTreeMap<Address, u64>,
    /// The callees that have been asked for more than to move tokens.
    pub(crate) managed: BTreeSet<Address>,
    pub(crate) deployer: Option<Address>,
    /// The accounts among the arguments of the contracts' constructors.
    pub(crate) founders: BTreeSet<Address>,
    is_creating: bool,
    pub(crate) delegations: BTreeSet<(Address, Address)>,
}

/// The call that is under way.
struct OpenCall {
    call: RecordedCall,
    /// The depth at which it began.
    depth: usize,
    logs: Vec<Log>,
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(boundary: &'a [Address]) -> Self {
        Self { boundary, ..Self::default() }
    }

    fn keep(&mut self, call: RecordedCall) {
        self.call_data_bytes += call.step.data.len();
        self.calls.push_back(call);
        while (self.calls.len() > MAX_CALLS || self.call_data_bytes > MAX_CALL_DATA_BYTES)
            && let Some(oldest) = self.calls.pop_front()
        {
            self.call_data_bytes -= oldest.step.data.len();
        }
    }
}

impl Observer for Tracer<'_> {
    fn init_code(&mut self, code: &Bytes) {
        if self.is_creating {
            let arguments = code.rchunks_exact(32).map(U256::from_be_slice);
            self.founders.extend(arguments.filter_map(as_address));
        }
    }

    fn enter(&mut self, call: &Call) {
        let is_inside = self.boundary.contains(&call.address);
        self.is_creating = is_inside && call.is_creation;
        match &mut self.open {
            _ if is_inside && call.is_delegated() => {
                self.delegations.extend([(call.address, call.code_address)]);
            }
            None if is_inside && call.is_creation => self.deployer = Some(call.caller),
            None if is_inside && call.code_bytes > 0 => {
                let step = Step {
                    from: call.caller,
                    to: call.address,
                    value: call.value,
                    ..Step::default()
                };
                let call = RecordedCall { step, ..RecordedCall::default() };
                self.open = Some(OpenCall { call, depth: self.frames.len(), logs: Vec::new() });
            }
            Some(open)
                if !is_inside && self.boundary.contains(&call.caller) && !call.is_delegated() =>
            {
                open.call.calls_made += 1;
                if call.code_bytes > 0 && !call.is_creation {
                    *self.callees.entry(call.address).or_default() += 1;
                    if call.opcode == op::CALL
                        && call.selector.is_some_and(|it| !token::MOVES.contains(&it))
                    {
                        self.managed.insert(call.address);
                    }
                }
            }
            _ => {}
        }
        self.frames.push(call.address);
    }

    fn call_data(&mut self, data: &[u8]) {
        if let Some(OpenCall { call, depth, .. }) = &mut self.open
            && *depth + 1 == self.frames.len()
        {
            call.step.data = Bytes::copy_from_slice(data);
        }
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
        let address = self.frames.last().filter(|address| {
            matches!(opcode, op::SLOAD | op::SSTORE | op::LOG0..=op::LOG4)
                && self.boundary.contains(address)
        });
        let (Some(&address), Some(OpenCall { call, logs, .. })) = (address, &mut self.open) else {
            instruction.execute();
            return;
        };
        let operands: [U256; 6] = std::array::from_fn(|depth| instruction.peek(depth));
        match instruction.execute().map(|_| opcode) {
            Some(op::SLOAD) => call.loads.push(((address, operands[0]), instruction.peek(0))),
            Some(op::SSTORE) => call.stores.push(((address, operands[0]), operands[1])),
            Some(_) => {
                let topics = operands[2..2 + usize::from(opcode - op::LOG0)]
                    .iter()
                    .map(|topic| (*topic).into())
                    .collect();
                logs.push(Log::new_unchecked(
                    address,
                    topics,
                    instruction.memory(operands[0], operands[1]).to_vec().into(),
                ));
            }
            None => {}
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.frames.pop();
        if let Some(OpenCall { mut call, logs, .. }) =
            self.open.take_if(|open| open.depth == self.frames.len())
        {
            call.succeeded = exit.result.is_ok();
            call.outputs = outputs(&exit.output, &logs).collect();
            call.gas_used = exit.gas_used;
            self.keep(call);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_large_calls_keeps_only_the_latest() {
        let mut tracer = Tracer::default();
        let data = Bytes::from(vec![0; 1 << 20]);
        for gas_used in 0..1000 {
            let step = Step { data: data.clone(), ..Step::default() };
            tracer.keep(RecordedCall { step, gas_used, ..RecordedCall::default() });
        }
        let kept = Vec::from_iter(tracer.calls.iter().map(|call| call.gas_used));
        assert_eq!(kept, Vec::from_iter(936..1000));
    }
}

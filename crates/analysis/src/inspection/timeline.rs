//! Where in a run each call, log and payment stands.

use super::{Asset, Movement, address_in};
use alloy_primitives::{Address, Bytes, U256};
use substate_evm::{Call, Exit, Instruction, Observer, revm::bytecode::opcode as op};
use substate_symbols::Watch;

/// Notes the order of calls, logs and payments, and passes every event on to a [`Watch`].
pub(super) struct Timeline<'a> {
    watch: &'a Watch,
    /// For each listed call, the gas that its caller had used by then.
    pub(super) gas_before: Vec<u64>,
    /// One for each log that stands.
    pub(super) logs: Vec<LogPlace>,
    /// The payments that stand.
    pub(super) payments: Vec<Payment>,
    open: Vec<Open>,
    calls: usize,
}

#[derive(Clone, Copy)]
pub(super) struct LogPlace {
    pub(super) calls_before: usize,
    pub(super) depth: usize,
}

pub(super) struct Payment {
    pub(super) logs_before: usize,
    pub(super) movement: Movement,
}

/// A call under way.
struct Open {
    address: Address,
    /// The gas that the call and its callees have used so far.
    gas_used: u64,
    first_payment: usize,
}

impl<'a> Timeline<'a> {
    pub(super) const fn new(watch: &'a Watch) -> Self {
        Self {
            watch,
            gas_before: Vec::new(),
            logs: Vec::new(),
            payments: Vec::new(),
            open: Vec::new(),
            calls: 0,
        }
    }

    /// Gives the new logs to the innermost call, and forgets those that were reverted.
    pub(super) fn place_logs(&mut self, count: usize) {
        self.logs.resize(count, LogPlace { calls_before: self.calls, depth: self.open.len() });
    }

    fn pay(&mut self, from: Address, to: Address, amount: U256, logs_before: usize) {
        if !amount.is_zero() && from != to {
            let movement = Movement { asset: Asset::Ether, from, to, amount };
            self.payments.push(Payment { logs_before, movement });
        }
    }
}

impl Observer for Timeline<'_> {
    fn enter(&mut self, call: &Call) {
        self.watch.enter(call);
        self.place_logs(call.log_count);
        self.calls += 1;
        if self.gas_before.len() < self.watch.frames().len() {
            self.gas_before.push(self.open.last().map_or(0, |caller| caller.gas_used));
        }
        let first_payment = self.payments.len();
        self.open.push(Open { address: call.address, gas_used: 0, first_payment });
        self.pay(call.caller, call.address, call.value, call.log_count);
    }

    fn call_data(&mut self, data: &[u8]) {
        self.watch.call_data(data);
    }

    fn init_code(&mut self, code: &Bytes) {
        self.watch.call_data(code);
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let bequest = (instruction.opcode() == op::SELFDESTRUCT)
            .then(|| (address_in(instruction.peek(0)), instruction.balance()));
        let logs_before = instruction.log_count();
        let Some(gas) = self.watch.execute(instruction) else { return };
        let Some(open) = self.open.last_mut() else { return };
        open.gas_used += gas;
        if let Some((heir, balance)) = bequest {
            let owner = open.address;
            self.pay(owner, heir, balance, logs_before);
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.watch.exit(exit);
        self.place_logs(exit.log_count);
        let Some(ended) = self.open.pop() else { return };
        if !exit.result.is_ok() {
            self.payments.truncate(ended.first_payment);
        }
        if let Some(caller) = self.open.last_mut() {
            caller.gas_used += exit.gas_used;
        }
    }
}

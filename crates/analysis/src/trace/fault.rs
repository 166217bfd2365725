//! Faults in geth's words.
//!
//! Consensus does not say which fault an instruction has when several apply, and revm and geth
//! look for them in another order. So the checks here follow geth's order, on what the instruction
//! found before it ran.

use super::opcodes::{defined, error_name, memory_end};
use alloy_primitives::{Address, U256};
use substate_evm::{
    DeepStackMove, Instruction,
    revm::{
        bytecode::opcode as op,
        context_interface::cfg::GasParams,
        interpreter::{InstructionResult, STACK_LIMIT},
        primitives::{eip170, eip7954},
    },
    spec_id,
};
use substate_model::{Fork, STIPEND};

pub(crate) const OUT_OF_GAS: &str = "out of gas";
const WRITE_PROTECTION: &str = "write protection";
const GAS_OVERFLOW: &str = "gas uint64 overflow";
/// The most memory whose price fits 64 bits.
const MAX_MEMORY_BYTES: u64 = 0x1f_ffff_ffe0;

/// An instruction, and what it finds before it runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    opcode: u8,
    immediate: u8,
    stack_depth: usize,
    /// The top of the stack comes first.
    operands: [U256; 7],
    gas: u64,
    constant_gas: u64,
    memory_bytes: u64,
    is_static: bool,
    /// Whether the account that it calls or pays is yet to be accessed.
    is_cold: bool,
}

/// The most bytes that a contract may have.
pub(super) fn max_code_bytes(fork: Fork) -> usize {
    if fork >= Fork::Amsterdam { eip7954::MAX_CODE_SIZE } else { eip170::MAX_CODE_SIZE }
}

impl Attempt {
    pub(super) fn of(instruction: &Instruction<'_, '_>) -> Self {
        let opcode = instruction.opcode();
        let operands: [U256; 7] = std::array::from_fn(|depth| instruction.peek(depth));
        let account = match opcode {
            op::SELFDESTRUCT => Some(operands[0]),
            _ => is_call(opcode).then_some(operands[1]),
        };
        Self {
            opcode,
            immediate: instruction.immediate(),
            stack_depth: instruction.stack().len(),
            operands,
            gas: instruction.gas().remaining(),
            constant_gas: instruction.constant_gas(),
            memory_bytes: instruction.memory_bytes() as u64,
            is_static: instruction.is_static(),
            is_cold: account
                .is_some_and(|word| !instruction.is_warm(Address::from_word(word.into()))),
        }
    }

    /// What geth says of it, given that revm has ended it with `result`.
    pub(super) fn message(&self, result: InstructionResult, fork: Fork) -> String {
        let prices = GasParams::new_spec(spec_id(fork));
        self.stack_fault(fork)
            .or_else(|| self.pricing_fault(fork, &prices))
            .unwrap_or_else(|| self.execution_fault(result, &prices))
    }

    /// Whether a creation gets as far as its own work, where it may still lack state gas.
    pub(super) fn pays_for_creation(&self, fork: Fork) -> bool {
        let prices = GasParams::new_spec(spec_id(fork));
        if self.stack_fault(fork).or_else(|| self.pricing_fault(fork, &prices)).is_some() {
            return false;
        }
        let bytes = self.operands[2].saturating_to();
        let own_gas = match self.opcode {
            op::CREATE2 => prices.create2_cost(bytes),
            _ => prices.create_cost(),
        };
        let code_gas = if fork >= Fork::Shanghai { prices.initcode_cost(bytes) } else { 0 };
        self.gas >= own_gas + code_gas + self.memory_gas()
    }

    fn stack_fault(&self, fork: Fork) -> Option<String> {
        let known = match defined(self.opcode, fork) {
            Some(known) if self.opcode != op::INVALID => known,
            _ => return Some(format!("invalid opcode: {}", error_name(self.opcode))),
        };
        let (takes, leaves) = match self.opcode {
            op::DUPN => (1, 2),
            op::SWAPN | op::EXCHANGE => (2, 2),
            _ => (known.inputs().into(), known.outputs().into()),
        };
        let depth = self.stack_depth;
        let highest = STACK_LIMIT + takes - leaves;
        if depth < takes {
            Some(underflow(depth, takes))
        } else if depth > highest {
            Some(format!("stack limit reached {depth} ({highest})"))
        } else {
            None
        }
    }

    /// geth calls whatever goes wrong while it works out a price a lack of gas, and adds the cause.
    fn pricing_fault(&self, fork: Fork, prices: &GasParams) -> Option<String> {
        let constant_gas = match self.opcode {
            op::CREATE | op::CREATE2 => prices.create_cost(),
            op::LOG0..=op::LOG4 => 0,
            op::SELFDESTRUCT if fork < Fork::Berlin => 0,
            _ => self.constant_gas,
        };
        let Some(gas) = self.gas.checked_sub(constant_gas) else { return Some(OUT_OF_GAS.into()) };
        let memory_end = memory_end(self.opcode, &self.operands);
        if memory_end > U256::from(u64::MAX - 31) {
            return Some(GAS_OVERFLOW.into());
        }

        let sends_value = self.opcode == op::CALL && !self.operands[2].is_zero();
        let is_creation = matches!(self.opcode, op::CREATE | op::CREATE2);
        let writes =
            is_creation || sends_value || matches!(self.opcode, op::SSTORE | op::SELFDESTRUCT);
        let cold_gas = match self.opcode {
            _ if !self.is_cold => 0,
            op::SELFDESTRUCT => prices.selfdestruct_cold_cost(),
            _ => prices.cold_account_additional_cost(),
        };
        let is_protected = self.is_static && writes;
        // Until Prague, a call pays for a cold account before anything else is looked at.
        let is_protected_first = is_protected && (fork >= Fork::Prague || !is_call(self.opcode));
        let max_init_code_bytes = 2 * max_code_bytes(fork);

        let cause = if is_protected_first {
            WRITE_PROTECTION.into()
        } else if gas < cold_gas {
            OUT_OF_GAS.into()
        } else if is_protected {
            WRITE_PROTECTION.into()
        } else if self.opcode == op::SSTORE && fork >= Fork::Istanbul && gas <= STIPEND {
            "not enough gas for reentrancy sentry".into()
        } else if memory_end > U256::from(MAX_MEMORY_BYTES) {
            GAS_OVERFLOW.into()
        } else if is_creation
            && fork >= Fork::Shanghai
            && self.operands[2] > U256::from(max_init_code_bytes)
        {
            let bytes = self.operands[2];
            format!("max initcode size exceeded: code size {bytes} limit {max_init_code_bytes}")
        } else if is_call(self.opcode) && fork >= Fork::Prague
            || self.opcode == op::CALL
                && gas - cold_gas
                    < self.memory_gas() + u64::from(sends_value) * prices.transfer_value_cost()
        {
            OUT_OF_GAS.into()
        } else if is_call(self.opcode)
            && fork < Fork::TangerineWhistle
            && self.operands[0] > U256::from(u64::MAX)
        {
            GAS_OVERFLOW.into()
        } else {
            return None;
        };
        Some(format!("{OUT_OF_GAS}: {cause}"))
    }

    fn execution_fault(&self, result: InstructionResult, prices: &GasParams) -> String {
        // geth charges first, where revm first looks for these two faults.
        let can_pay = |more: u64| {
            self.gas >= self.constant_gas.saturating_add(self.memory_gas()).saturating_add(more)
        };
        let message = match (self.opcode, result) {
            (op::DUPN..=op::EXCHANGE, _) => {
                match DeepStackMove::decode(self.opcode, self.immediate) {
                    Some(decoded) => return underflow(self.stack_depth, decoded.required_stack()),
                    None => {
                        let name = error_name(self.opcode);
                        return format!(
                            "invalid opcode: {name} (operand: {:#04x})",
                            self.immediate
                        );
                    }
                }
            }
            (_, InstructionResult::InvalidJump) => "invalid jump destination",
            (op::TSTORE, _) if self.is_static => WRITE_PROTECTION,
            (op::LOG0..=op::LOG4, _)
                if self.is_static
                    && can_pay(
                        prices.log_cost(self.opcode - op::LOG0, self.operands[1].saturating_to()),
                    ) =>
            {
                WRITE_PROTECTION
            }
            (op::RETURNDATACOPY, _)
                if can_pay(prices.copy_cost(self.operands[2].saturating_to())) =>
            {
                "return data out of bounds"
            }
            _ => OUT_OF_GAS,
        };
        message.into()
    }

    /// The price of the memory that it adds.
    fn memory_gas(&self) -> u64 {
        let price = |bytes: u64| {
            let words = bytes.min(MAX_MEMORY_BYTES).div_ceil(32);
            3 * words + words * words / 512
        };
        let end = memory_end(self.opcode, &self.operands).saturating_to();
        price(end).saturating_sub(price(self.memory_bytes))
    }
}

pub(super) const fn is_call(opcode: u8) -> bool {
    matches!(opcode, op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL)
}

fn underflow(depth: usize, required: usize) -> String {
    format!("stack underflow ({depth} <=> {required})")
}

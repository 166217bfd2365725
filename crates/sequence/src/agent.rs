//! The two accounts that nobody has given any right: a stranger, and a contract that it controls.

use crate::{InnerCall, Reaction, Step};
use alloy_primitives::{Address, Bytes, U256, uint};
use substate_evm::revm::bytecode::opcode::*;
use substate_model::Fork;

/// An account without code.
pub const STRANGER: Address = Address::repeat_byte(0x57);
/// The stranger's contract. It passes the stranger's calls on, and reacts to all others.
pub const AGENT: Address = Address::repeat_byte(0xa6);
/// What the stranger starts with: a million ether.
pub const WEALTH: U256 = uint!(1_000_000_000_000_000_000_000_000_U256);

/// Before Tangerine Whistle, a call that asks for all the gas left cannot pay for itself.
const KEPT_GAS: u16 = 45_000;

/// Whether an account is the stranger or its contract.
pub fn is_strangers(account: Address) -> bool {
    account == STRANGER || account == AGENT
}

/// The stranger's contract for the stranger, and the other way round.
pub fn accomplice_of(stranger: Address) -> Address {
    if stranger == AGENT { STRANGER } else { AGENT }
}

#[derive(Default)]
struct Assembly(Vec<u8>);

impl Assembly {
    fn ops(&mut self, opcodes: &[u8]) -> &mut Self {
        self.0.extend(opcodes);
        self
    }

    fn push(&mut self, bytes: &[u8]) -> &mut Self {
        self.ops(&[PUSH0 + bytes.len() as u8]).ops(bytes)
    }

    /// Runs `body` unless the top of the stack is true.
    fn unless(&mut self, body: impl FnOnce(&mut Self)) -> &mut Self {
        let operand = self.0.len() + 1;
        body(self.push(&[0; 4]).ops(&[JUMPI]));
        let end = (self.0.len() as u32).to_be_bytes();
        self.0[operand..operand + 4].copy_from_slice(&end);
        self.ops(&[JUMPDEST])
    }

    fn number(&mut self, number: usize) -> &mut Self {
        self.push(&(number as u32).to_be_bytes())
    }

    /// Puts some of the bytes that follow the code at the start of memory.
    fn load(&mut self, bytes_from_end: usize, length: usize) -> &mut Self {
        self.number(length).number(bytes_from_end).ops(&[CODESIZE, SUB, PUSH1, 0, CODECOPY])
    }

    /// Takes the output range and the input's length from the stack.
    fn call(&mut self, to: Address, value: U256) -> &mut Self {
        self.ops(&[PUSH1, 0]).push(&value.to_be_bytes::<32>()).push(to.as_slice());
        self.push(&KEPT_GAS.to_be_bytes()).ops(&[GAS, SUB, CALL])
    }
}

/// The agent's code for the time of one step. Before Byzantium, it passes no result on.
pub(crate) fn agent_code(step: &Step, fork: Fork) -> Bytes {
    const LOAD_RESULT: &[u8] =
        &[RETURNDATASIZE, PUSH1, 0, DUP1, RETURNDATACOPY, RETURNDATASIZE, PUSH1, 0];
    let mut code = Assembly::default();
    // Under a DELEGATECALL, it has been reached, and that is all there is to show.
    code.push(AGENT.as_slice()).ops(&[ADDRESS, EQ]).unless(|code| _ = code.ops(&[STOP]));
    code.push(STRANGER.as_slice()).ops(&[CALLER, SUB]).unless(|code| {
        code.ops(&[CALLDATASIZE, PUSH1, 0, DUP1, CALLDATACOPY]);
        code.ops(&[PUSH1, 0, DUP1, CALLDATASIZE]).call(step.to, step.value);
        code.unless(|code| _ = code.ops(LOAD_RESULT).ops(&[REVERT]));
        match fork >= Fork::Byzantium {
            true => code.ops(LOAD_RESULT).ops(&[RETURN]),
            false => code.ops(&[STOP]),
        };
    });
    match step.reaction {
        Reaction::Refuse => _ = code.ops(&[PUSH1, 0, DUP1, REVERT]),
        Reaction::SpendGas => _ = code.ops(&[PUSH1, 1, DUP1, SSTORE, PUSH1, 0, PUSH1, 1, SSTORE]),
        _ => {}
    }

    // The answer is at the very end, and the data of each call is before that of the one before.
    let calls = step.reaction.calls();
    let answer = step.reaction.returns();
    if !calls.is_empty() {
        code.ops(&[PUSH1, 0, SLOAD]).unless(|code| {
            code.ops(&[PUSH1, 1, PUSH1, 0, SSTORE]);
            let mut bytes_from_end = answer.len();
            for InnerCall { to, value, data } in &calls {
                bytes_from_end += data.len();
                code.load(bytes_from_end, data.len());
                code.ops(&[PUSH1, 0, DUP1]).number(data.len()).call(*to, *value).ops(&[POP]);
            }
            code.ops(&[PUSH1, 0, DUP1, SSTORE]);
        });
    }
    code.load(answer.len(), answer.len()).number(answer.len()).ops(&[PUSH1, 0, RETURN]);
    for call in calls.iter().rev() {
        code.ops(&call.data);
    }
    code.ops(&answer);
    code.0.into()
}

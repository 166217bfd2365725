//! The two accounts that nobody has given any right: a stranger, and a contract that it controls.

use crate::{Reaction, Step};
use alloy_primitives::{Address, Bytes, U256, uint};
use substate_evm::revm::bytecode::opcode::*;

/// An account without code.
pub const STRANGER: Address = Address::repeat_byte(0x57);
/// The stranger's contract. It passes the stranger's calls on, and reacts to all others.
pub const AGENT: Address = Address::repeat_byte(0xa6);
/// What the stranger starts with: a million ether.
pub const WEALTH: U256 = uint!(1_000_000_000_000_000_000_000_000_U256);

/// Before Tangerine Whistle, a call that asks for all the gas left cannot pay for itself.
const KEPT_GAS: u16 = 45_000;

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
        body(self.push(&[0; 2]).ops(&[JUMPI]));
        let end = (self.0.len() as u16).to_be_bytes();
        self.0[operand..operand + 2].copy_from_slice(&end);
        self.ops(&[JUMPDEST])
    }

    /// Takes the output range, the input range and the value from the stack.
    fn call(&mut self, to: Address) -> &mut Self {
        self.push(to.as_slice()).push(&KEPT_GAS.to_be_bytes()).ops(&[GAS, SUB, CALL])
    }
}

/// The agent's code for the time of one step. It uses only Frontier's opcodes, and REVERT.
pub(crate) fn agent_code(step: &Step) -> Bytes {
    const FAIL: &[u8] = &[PUSH1, 0, DUP1, REVERT];
    let mut code = Assembly::default();
    // Under a DELEGATECALL, it has been reached, and that is all there is to show.
    code.push(AGENT.as_slice()).ops(&[ADDRESS, EQ]).unless(|code| _ = code.ops(&[STOP]));
    code.push(STRANGER.as_slice()).ops(&[CALLER, SUB]).unless(|code| {
        code.ops(&[
            CALLDATASIZE,
            PUSH1,
            0,
            DUP1,
            CALLDATACOPY,
            PUSH1,
            0,
            DUP1,
            CALLDATASIZE,
            DUP2,
            CALLVALUE,
        ]);
        code.call(step.to).unless(|code| _ = code.ops(FAIL)).ops(&[STOP]);
    });
    let payload = match &step.reaction {
        Reaction::Accept => &[][..],
        Reaction::Refuse => return std::mem::take(&mut code.ops(FAIL).0).into(),
        Reaction::SpendGas => {
            code.ops(&[PUSH1, 1, DUP1, SSTORE, PUSH1, 0, PUSH1, 1, SSTORE]);
            &[]
        }
        Reaction::Reenter { to, data } => {
            code.ops(&[PUSH1, 0, SLOAD]).unless(|code| {
                code.ops(&[PUSH1, 1, PUSH1, 0, SSTORE, PUSH1, 0, DUP1])
                    .push(&(data.len() as u32).to_be_bytes());
                code.ops(&[DUP1, DUP1, CODESIZE, SUB, PUSH1, 0, CODECOPY, PUSH1, 0, DUP1]);
                code.call(*to).ops(&[POP, PUSH1, 0, DUP1, SSTORE]);
            });
            data
        }
    };
    code.ops(&[PUSH1, 1, PUSH1, 0, MSTORE, PUSH1, 32, PUSH1, 0, RETURN]).ops(payload);
    code.0.into()
}

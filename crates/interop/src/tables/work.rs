//! What a transaction runs: its opcodes, and the chunks of code that hold them.

use alloy_primitives::{Address, B256};
use substate_evm::{
    Call, Exit, Instruction, Observer,
    revm::bytecode::opcode::{DUPN, EXCHANGE, PUSH0, PUSH1, PUSH32},
};

/// As in the proposals for a tree of code (EIP-4762, EIP-7864).
const CHUNK_BYTES: usize = 31;

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) count: u64,
    pub(super) gas: u64,
}

/// The deployed code that ran at one address.
pub(super) struct Program {
    pub(super) address: Address,
    pub(super) code_hash: B256,
    bytes: usize,
    /// For each chunk, whether it holds a part of an instruction that ran.
    pub(super) chunks: Vec<bool>,
}

pub(super) struct Work {
    pub(super) opcodes: [Cost; 256],
    pub(super) programs: Vec<Program>,
    /// The program of each open call. Init code is none.
    open: Vec<Option<usize>>,
}

impl Default for Work {
    fn default() -> Self {
        Self { opcodes: [Cost::default(); 256], programs: Vec::new(), open: Vec::new() }
    }
}

impl Observer for Work {
    fn enter(&mut self, call: &Call) {
        if call.is_creation || call.code_bytes == 0 {
            return self.open.push(None);
        }
        let is_same = |known: &Program| {
            (known.address, known.code_hash) == (call.code_address, call.code_hash)
        };
        let position = self.programs.iter().rposition(is_same).unwrap_or_else(|| {
            self.programs.push(Program {
                address: call.code_address,
                code_hash: call.code_hash,
                bytes: call.code_bytes,
                chunks: vec![false; call.code_bytes.div_ceil(CHUNK_BYTES)],
            });
            self.programs.len() - 1
        });
        self.open.push(Some(position));
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
        let pc = instruction.pc();
        let cost = &mut self.opcodes[usize::from(opcode)];
        let gas = instruction.execute();
        cost.count += 1;
        cost.gas += gas.unwrap_or(0);

        let Some(&Some(position)) = self.open.last() else { return };
        let program = &mut self.programs[position];
        // Past its end, code reads as STOP.
        if pc < program.bytes {
            let data_bytes = match opcode {
                _ if gas.is_none() => 0,
                PUSH1..=PUSH32 => usize::from(opcode - PUSH0),
                DUPN..=EXCHANGE => 1,
                _ => 0,
            };
            let last = (pc + data_bytes).min(program.bytes - 1);
            let (first, last) = (pc / CHUNK_BYTES, last / CHUNK_BYTES);
            // No instruction is in more than three chunks.
            program.chunks[first] = true;
            program.chunks[first.midpoint(last)] = true;
            program.chunks[last] = true;
        }
    }

    fn exit(&mut self, _: &Exit) {
        self.open.pop();
    }
}

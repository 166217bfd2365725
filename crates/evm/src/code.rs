use alloy_primitives::Bytes;
use revm::{bytecode::JumpTable, state::Bytecode};
use substate_model::Fork;

/// Contract code with its jump destinations found. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code(pub(crate) Bytecode);

impl Code {
    /// Analyses any bytes at all: code that starts with `0xef` could be deployed before London.
    #[expect(unsafe_code, reason = "revm has no other way to take an analysis")]
    pub fn new(bytes: Bytes) -> Self {
        // evm2 analyses with vector instructions, and pads in place.
        let code = evm2::bytecode::Bytecode::new_legacy(bytes);
        let (Some(jumps), length @ 1..) = (code.legacy_jump_table(), code.len()) else {
            return Self::default();
        };
        let jumps = JumpTable::from_slice(jumps.as_slice(), length);
        // SAFETY: the table marks valid JUMPDESTs alone, and 33 zeros follow the code: enough for the
        // data of any last instruction, and a STOP.
        Self(unsafe { Bytecode::new_analyzed(code.bytes().clone(), length, jumps) })
    }

    /// The same bytes and analysis, under a reference count of their own.
    #[expect(unsafe_code, reason = "revm has no other way to keep an analysis")]
    pub fn unshared(&self) -> Self {
        let Some(jumps) = self.0.legacy_jump_table().filter(|_| !self.0.is_empty()) else {
            return self.clone();
        };
        // SAFETY: the padded bytes, the length and the table are those that revm has made for one another.
        Self(unsafe { Bytecode::new_analyzed(self.0.bytes(), self.0.len(), jumps.clone()) })
    }

    /// The code as it is on chain.
    pub fn bytes(&self) -> &[u8] {
        self.0.original_byte_slice()
    }

    /// revm follows a delegation under every fork, so one may be marked as such only from Prague.
    pub(crate) fn into_bytecode(self, fork: Fork) -> Bytecode {
        const DELEGATION_LENGTH: usize = 23;
        if self.0.len() != DELEGATION_LENGTH {
            return self.0;
        }
        let bytes = self.0.original_bytes();
        let delegation = Bytecode::new_eip7702_raw(bytes.clone()).ok();
        delegation.filter(|_| fork >= Fork::Prague).unwrap_or_else(|| Bytecode::new_legacy(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::keccak256;
    use revm::bytecode::opcode::{JUMPDEST, PUSH1, PUSH32};

    #[test]
    fn the_analysis_is_revms_own() {
        for length in 1..700usize {
            let random =
                (0..length).map(|at| keccak256([length, at].map(usize::to_be_bytes).concat())[0]);
            let bytes = Bytes::from_iter(random.map(|byte| match byte % 8 {
                0..3 => JUMPDEST,
                3 => PUSH1 + byte % (PUSH32 - PUSH1 + 1),
                _ => byte,
            }));
            let Code(ours) = Code::new(bytes.clone());
            let stock = Bytecode::new_legacy(bytes);
            assert_eq!(ours.legacy_jump_table(), stock.legacy_jump_table());
            assert_eq!(ours.len(), length);
            assert!(ours.bytes_slice().starts_with(stock.bytes_slice()));
        }
    }
}

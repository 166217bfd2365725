use alloy_primitives::Bytes;
use revm::state::Bytecode;
use substate_model::Fork;

/// Contract code with its jump destinations found. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code(pub(crate) Bytecode);

impl Code {
    /// Analyses any bytes at all: code that starts with `0xef` could be deployed before London.
    pub fn new(bytes: Bytes) -> Self {
        Self(Bytecode::new_legacy(bytes))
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

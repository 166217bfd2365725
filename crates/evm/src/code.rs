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

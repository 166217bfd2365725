use revm::interpreter::instructions::GasTable;
use substate_model::Fork;

/// An implementation of the EVM that an [`Executor`](crate::Executor) can run.
#[derive(Clone, Copy, Debug)]
pub struct Engine {
    /// Tells it from all others, in reports and checkpoints too.
    pub name: &'static str,
    /// Changes the constant price of each opcode, once for each fork.
    pub reprice: fn(Fork, &mut GasTable),
    /// Whether it takes shortcuts for pure instructions.
    pub is_fast: bool,
}

impl Engine {
    /// Stock revm. Recording always uses it.
    pub const REFERENCE: Self = Self { name: "reference", reprice: |_, _| {}, is_fast: false };

    /// The same rules, with the shortcuts.
    pub const fn fast(self) -> Self {
        Self { is_fast: true, ..self }
    }

    /// What reports call it: `reference` or `fast`, unless it is someone's own.
    pub fn label(&self) -> String {
        match (self.name == Self::REFERENCE.name, self.is_fast) {
            (_, false) => self.name.to_owned(),
            (true, true) => "fast".to_owned(),
            (false, true) => format!("{}, fast", self.name),
        }
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::REFERENCE
    }
}

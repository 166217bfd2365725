use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};
use std::borrow::Cow;

/// Some opcodes. It is written as a list of their names.
#[derive(Clone, Debug)]
pub struct OpcodeSet([bool; 256]);

impl Default for OpcodeSet {
    fn default() -> Self {
        Self([false; 256])
    }
}

impl OpcodeSet {
    #[inline]
    pub(crate) const fn insert_if(&mut self, opcode: u8, is_wanted: bool) {
        self.0[opcode as usize] |= is_wanted;
    }
}

impl Serialize for OpcodeSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let opcodes = (0..=u8::MAX).filter(|opcode| self.0[usize::from(*opcode)]);
        serializer.collect_seq(opcodes.map(crate::opcode_name))
    }
}

impl JsonSchema for OpcodeSet {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "OpcodeSet".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<String>::json_schema(generator)
    }
}

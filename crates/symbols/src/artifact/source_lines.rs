//! The line of source that each instruction of deployed code comes from.

use alloy_primitives::{B256, Keccak256};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_evm::revm::bytecode::opcode::{PUSH0, PUSH1, PUSH32};

/// A source map, in terms that need none of the sources.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceLines {
    /// The hash of the opcodes that are mapped. What they push may differ, as immutables do.
    opcodes: B256,
    files: Vec<String>,
    /// For each instruction in turn: the position of its file, its first line and its last.
    instructions: Vec<Option<(usize, u32, u32)>>,
}

/// The position and opcode of each instruction.
fn opcodes(code: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let next = |pc: &usize| {
        let opcode = *code.get(*pc)?;
        Some(
            pc + 1
                + if (PUSH1..=PUSH32).contains(&opcode) { usize::from(opcode - PUSH0) } else { 0 },
        )
    };
    std::iter::successors(Some(0), next).map_while(|pc| Some((pc, *code.get(pc)?)))
}

fn hash_of_opcodes(code: &[u8], count: usize) -> B256 {
    let mut hash = Keccak256::new();
    opcodes(code).take(count).for_each(|(_, opcode)| hash.update([opcode]));
    hash.finalize()
}

impl SourceLines {
    /// From solc's map of `code`. `sources` has the path and the text of each file, by its number.
    pub fn new(code: &[u8], source_map: &str, sources: &BTreeMap<u64, (String, String)>) -> Self {
        let line_ends =
            BTreeMap::from_iter(sources.iter().enumerate().map(|(position, (id, (_, text)))| {
                let ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at as u64));
                (*id, (position, ends))
            }));
        // An entry leaves out the fields that are as in the one before. -1 stands for none.
        let mut fields = [None::<u64>; 3];
        let instructions = Vec::from_iter(source_map.split(';').map(|entry| {
            for (field, text) in fields.iter_mut().zip(entry.split(':')) {
                if !text.is_empty() {
                    *field = text.parse().ok();
                }
            }
            let [start, length, id] = fields;
            let (file, ends) = line_ends.get(&id?)?;
            let line_of = |offset| ends.partition_point(|end| *end < offset) as u32 + 1;
            Some((*file, line_of(start?), line_of(start?.saturating_add(length?))))
        }));
        Self {
            opcodes: hash_of_opcodes(code, instructions.len()),
            files: sources.values().map(|(path, _)| path.clone()).collect(),
            instructions,
        }
    }

    /// Whether deployed code is what was compiled.
    pub fn fits(&self, code: &[u8]) -> bool {
        hash_of_opcodes(code, self.instructions.len()) == self.opcodes
    }

    /// For each instruction that has a source: its position, its file, and its first and last line.
    pub fn of<'a>(
        &'a self,
        code: &'a [u8],
    ) -> impl Iterator<Item = (usize, &'a str, std::ops::RangeInclusive<u32>)> {
        opcodes(code).zip(&self.instructions).filter_map(|((pc, _), source)| {
            let (file, first, last) = (*source)?;
            Some((pc, self.files.get(file)?.as_str(), first..=last))
        })
    }
}

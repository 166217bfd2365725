//! The numbers, addresses and texts that a contract's code has.

use alloy_primitives::U256;
use itertools::Itertools;
use substate_evm::revm::bytecode::opcode as op;
use substate_sequence::instructions;

/// Code is full of shorter runs of letters by accident.
const LEAST_DATA_TEXT: usize = 12;
const LEAST_PUSHED_TEXT: usize = 3;

pub(crate) struct Constants {
    pub(crate) words: Vec<U256>,
    pub(crate) texts: Vec<Vec<u8>>,
}

fn is_printable(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}

impl Constants {
    pub(crate) fn of(code: &[u8]) -> Self {
        let mut words = Vec::new();
        let mut texts = Vec::<Vec<u8>>::new();
        let mut unfinished_text = Vec::new();
        let all = instructions(code).map(|(_, opcode, pushed)| (opcode, pushed)).collect_vec();
        for (position, (_, pushed)) in all.iter().enumerate() {
            let word = U256::from_be_slice(pushed);
            let word = match all[position + 1..] {
                // The optimiser pushes a word without its last zeros, and shifts it into place.
                [(op::PUSH1, &[bits]), (op::SHL, _), ..] if !pushed.is_empty() => word << bits,
                // Anything shorter may be a position in the code.
                _ if pushed.len() > 2 => word,
                _ => continue,
            };
            words.push(word);
            // A long literal is pushed a word at a time.
            let text = text_in(word).unwrap_or_default();
            unfinished_text.extend(&text);
            if text.len() < 32 {
                texts.push(std::mem::take(&mut unfinished_text));
            }
            texts.push(text);
        }
        texts.retain(|text| text.len() >= LEAST_PUSHED_TEXT);
        let runs =
            code.split(|byte| !is_printable(byte)).filter(|run| run.len() >= LEAST_DATA_TEXT);
        let is_prose =
            |run: &&[u8]| run.iter().filter(|it| it.is_ascii_lowercase()).count() * 2 > run.len();
        texts.extend(runs.filter(is_prose).map(Vec::from));
        Self { words, texts: texts.into_iter().unique().collect() }
    }
}

/// The text at the start of a word. A short string in a slot has its length in the last byte.
pub(crate) fn text_in(word: U256) -> Option<Vec<u8>> {
    let bytes = word.to_be_bytes::<32>();
    let (text, rest) = bytes.split_at(bytes.iter().take_while(|byte| is_printable(byte)).count());
    let is_padded = rest.iter().rev().skip(1).all(|byte| *byte == 0);
    (is_padded && !text.is_empty()).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::hex;

    #[test]
    fn finds_a_text_that_the_optimiser_has_shifted() {
        // PUSH6 0x1cd958dc995d, PUSH1 0xd2, SHL, which is how solc pushes "secret".
        assert_eq!(Constants::of(&hex!("651cd958dc995d60d21b00")).texts, [b"secret"]);
    }
}

//! Writing the three streams of a block. Keeping like bytes together lets zstd model each kind.

use super::{Cursor, DecodeError};
use crate::compression::{compress, decompress};
use alloy_primitives::U256;

const RECORDING_LEVEL: i32 = 5;
/// Higher levels take twice as long, and make mainnet blocks no smaller.
const COMPACTING_LEVEL: i32 = 16;

/// How a word relates to the value that was expected, in its tag byte.
pub(super) const ABSOLUTE: u8 = 0;
pub(super) const ABOVE: u8 = 64;
pub(super) const BELOW: u8 = 128;

#[derive(Default)]
pub(super) struct Streams {
    /// Flags, counts, references and small numbers.
    control: Vec<u8>,
    /// Hashes and addresses, which do not compress.
    names: Vec<u8>,
    /// Words, call data and logs.
    data: Vec<u8>,
}

impl Streams {
    pub(super) fn byte(&mut self, byte: u8) {
        self.control.push(byte);
    }

    pub(super) fn number(&mut self, number: u64) {
        put_varint(&mut self.control, number);
    }

    pub(super) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    pub(super) fn name(&mut self, name: impl AsRef<[u8]>) {
        self.names.extend_from_slice(name.as_ref());
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.data.extend_from_slice(bytes);
    }

    pub(super) fn word(&mut self, word: U256) {
        self.tagged_word(ABSOLUTE, word);
    }

    /// The shortest of the word itself and its distance from `expected`.
    pub(super) fn word_near(&mut self, word: U256, expected: U256) {
        let forms = [
            (ABOVE, word.wrapping_sub(expected)),
            (BELOW, expected.wrapping_sub(word)),
            (ABSOLUTE, word),
        ];
        let (form, magnitude) = forms
            .into_iter()
            .min_by_key(|(_, magnitude)| magnitude.byte_len())
            .expect("three forms");
        self.tagged_word(form, magnitude);
    }

    fn tagged_word(&mut self, form: u8, word: U256) {
        let length = word.byte_len();
        self.byte(form | length as u8);
        self.data.extend_from_slice(&word.to_be_bytes::<32>()[32 - length..]);
    }

    pub(super) fn optional<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        self.byte(value.is_some().into());
        if let Some(value) = value {
            put(self, value);
        }
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.pack(RECORDING_LEVEL)
    }

    /// The control stream has a frame of its own, for its own entropy tables. The data stream
    /// repeats many addresses, so the names are its context.
    fn pack(self, level: i32) -> Vec<u8> {
        let mut control = Vec::new();
        compress(&self.control, &[], level, &mut control);
        let mut out = Vec::new();
        put_varint(&mut out, control.len() as u64);
        put_varint(&mut out, self.names.len() as u64);
        out.extend_from_slice(&control);
        let context = out.len();
        // A zero in front keeps zstd from ever taking the names for a trained dictionary.
        out.push(0);
        out.extend_from_slice(&self.names);
        let mut data = Vec::new();
        compress(&self.data, &out[context..], level, &mut data);
        out.extend_from_slice(&data);
        out
    }
}

/// A block's control stream, names and data.
type Unpacked<'a> = (Vec<u8>, &'a [u8], Vec<u8>);

pub(super) fn unpack(block: &[u8]) -> Result<Unpacked<'_>, DecodeError> {
    let mut block = Cursor(block);
    let control_length = block.index()?;
    let names_length = block.index()?;
    let control = decompress(block.take(control_length)?, &[])?;
    let context = block.take(names_length.saturating_add(1))?;
    Ok((control, &context[1..], decompress(block.0, context)?))
}

/// Packs a block's stored bytes again, as tightly as pays.
pub(crate) fn tighten(block: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let (control, names, data) = unpack(block)?;
    Ok(Streams { control, names: names.to_vec(), data }.pack(COMPACTING_LEVEL))
}

/// LEB128.
pub(crate) fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

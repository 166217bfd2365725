//! The form in which code is compressed. Any edit of a contract moves all its later jump targets,
//! so targets are named by counting `JUMPDEST`s, and far ones are set apart from the instructions.
//!
//! Bytes are not told from push data: a false hit costs a little room, and spares a slow walk.
//! The processor cannot guess what kind of operand comes next, so reading avoids branches on that.

use crate::{
    DecodeError,
    codec::{Cursor, put_varint},
};
use alloy_primitives::Bytes;
use std::hint::select_unpredictable;
use wide::u8x16;

const JUMPDEST: u8 = 0x5b;
const PUSH2: u8 = 0x61;

/// First bytes of a rewritten operand. Any lower one is the operand's own.
const ESCAPED: u8 = 0xfd;
const FAR: u8 = 0xfe;
const NEAR: u8 = 0xff;

/// How many labels away a target is near.
const REACH: isize = 7;
/// How many far targets can be named by how lately they were used.
const RECENT: usize = 127;

/// Room after the code, where the EVM puts a whole `PUSH32` operand and a `STOP`.
const SPARE_BYTES: usize = 33;

/// Where the labels and the operands of `PUSH2` are. Rewriting operands moves neither.
struct Landmarks {
    labels: Vec<u32>,
    operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Operand {
    position: u32,
    labels_before: u32,
}

impl Landmarks {
    fn of(code: &[u8]) -> Self {
        let stretches = Stretch::all_of(code);
        let label_total: u32 = stretches.iter().map(|stretch| stretch.jumpdests.count_ones()).sum();
        let operand_total: u32 = stretches.iter().map(|stretch| stretch.pushes.count_ones()).sum();
        // Each landmark is written to the end of both lists, and only its own list then grows.
        let mut labels = vec![0; label_total as usize + 1];
        let mut operands = vec![Operand::default(); operand_total as usize + 1];
        let mut label_count = 0;
        let mut operand_count = 0;
        for (stretch, start) in stretches.iter().zip((0u32..).step_by(64)) {
            let mut left = stretch.pushes | stretch.jumpdests;
            while left != 0 {
                let bit = left.trailing_zeros();
                left &= left - 1;
                labels[label_count] = start + bit;
                operands[operand_count] =
                    Operand { position: start + bit + 1, labels_before: label_count as u32 };
                let is_label = (stretch.jumpdests >> bit & 1) as usize;
                label_count += is_label;
                operand_count += 1 - is_label;
            }
        }
        labels.pop();
        operands.pop();
        Self { labels, operands }
    }
}

/// The landmarks in 64 bytes of code, with a bit for each byte.
struct Stretch {
    pushes: u64,
    jumpdests: u64,
}

impl Stretch {
    fn all_of(code: &[u8]) -> Vec<Self> {
        // A `PUSH2` in the last two bytes has no whole operand, and a label there is not counted.
        let (whole, rest) = code[..code.len().saturating_sub(2)].as_chunks();
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        let operand_bytes = |pushes: u64| pushes << 1 | pushes << 2;

        let mut stretches = Vec::with_capacity(whole.len() + 1);
        // The bytes of an operand whose `PUSH2` is in the stretch before.
        let mut carried = 0;
        for chunk in whole.iter().chain([&padded]) {
            let mut pushes = positions(chunk, PUSH2) & !carried;
            // Of the hits that follow another closely, the first is surely part of an operand.
            while let doubtful @ 1.. = pushes & operand_bytes(pushes) {
                pushes ^= 1 << doubtful.trailing_zeros();
            }
            let jumpdests = positions(chunk, JUMPDEST) & !carried & !operand_bytes(pushes);
            stretches.push(Self { pushes, jumpdests });
            carried = pushes >> 63 | pushes >> 62;
        }
        stretches
    }
}

/// A bit for each byte that is `wanted`.
fn positions(chunk: &[u8; 64], wanted: u8) -> u64 {
    let mut all = 0;
    for (group, bytes) in chunk.as_chunks().0.iter().enumerate() {
        let hits = u8x16::from_array(*bytes).simd_eq(u8x16::splat(wanted)).to_bitmask();
        all |= u64::from(hits) << (16 * group);
    }
    all
}

/// Adds far targets to the tail.
struct FarWriter {
    /// For each label, how many far targets there were just after its latest use.
    last_uses: Vec<Option<u32>>,
    count: u32,
    last_new: u32,
}

impl FarWriter {
    fn put(&mut self, label: u32, out: &mut Vec<u8>) {
        let last_use = self.last_uses[label as usize].replace(self.count + 1);
        match last_use.map(|last_use| (self.count - last_use) as usize) {
            Some(age @ ..RECENT) => out.push(age as u8),
            _ => {
                let step = i64::from(label) - i64::from(self.last_new);
                let number = (step << 1 ^ step >> 63) as u64;
                out.push(RECENT as u8 + number.min(128) as u8);
                if let Some(rest) = number.checked_sub(128) {
                    put_varint(out, rest);
                }
                self.last_new = label;
            }
        }
        self.count += 1;
    }
}

/// Takes far targets from the tail.
struct FarReader {
    /// The targets so far, the latest last.
    used: Vec<u32>,
    last_new: u32,
}

impl FarReader {
    fn take(&mut self, tail: &mut Cursor<'_>) -> Result<u32, DecodeError> {
        let first = usize::from(tail.byte()?);
        let rest = if first == RECENT + 128 { tail.varint()? } else { 0 };
        // For a recent target the step is zero.
        let number = (first.saturating_sub(RECENT) as u32).wrapping_add(rest as u32);
        let step = number >> 1 ^ (number & 1).wrapping_neg();
        self.last_new = self.last_new.wrapping_add(step);

        let is_recent = first < RECENT;
        let age = select_unpredictable(is_recent, first, 0);
        let label = match self.used.iter().nth_back(age) {
            Some(recent) => select_unpredictable(is_recent, *recent, self.last_new),
            None if is_recent => return Err(DecodeError::Invalid("jump")),
            None => self.last_new,
        };
        self.used.push(label);
        Ok(label)
    }
}

/// The byte 0, the code's length, the code with its operands rewritten, and the far targets.
///
/// The zero keeps zstd from ever taking a base for a trained dictionary.
pub(crate) fn detach(code: &[u8]) -> Vec<u8> {
    let Landmarks { labels, operands } = Landmarks::of(code);
    let mut form = Vec::with_capacity(code.len() + 2 * operands.len() + 8);
    form.push(0);
    put_varint(&mut form, code.len() as u64);
    let start = form.len();
    form.extend_from_slice(code);

    // Two bytes name no position beyond these.
    let mut label_at = vec![None; code.len().min(1 << 16)];
    for (label, position) in (0..=u16::MAX).zip(&labels) {
        if let Some(entry) = label_at.get_mut(*position as usize) {
            *entry = Some(label);
        }
    }
    let mut far = FarWriter { last_uses: vec![None; labels.len()], count: 0, last_new: 0 };
    for Operand { position, labels_before } in operands {
        let position = position as usize;
        let operand = [code[position], code[position + 1]];
        let rewritten = match label_at.get(usize::from(u16::from_be_bytes(operand))) {
            Some(&Some(label)) => match label as isize - labels_before as isize {
                distance if distance.abs() <= REACH => [NEAR, distance as u8],
                _ => {
                    far.put(label.into(), &mut form);
                    [FAR, 0]
                }
            },
            _ if operand[0] >= ESCAPED => {
                form.push(operand[0]);
                [ESCAPED, operand[1]]
            }
            _ => operand,
        };
        form[start + position..][..2].copy_from_slice(&rewritten);
    }
    form
}

/// The code that [`detach`] was given, in a buffer of its own with [`SPARE_BYTES`] of room.
pub(crate) fn attach(form: &[u8]) -> Result<Bytes, DecodeError> {
    let mut tail = Cursor(form);
    tail.byte()?;
    let length = tail.index()?;
    let rewritten = tail.take(length)?;
    let Landmarks { labels, mut operands } = Landmarks::of(rewritten);
    let mut code = Vec::with_capacity(length + SPARE_BYTES);
    code.extend_from_slice(rewritten);

    // Near targets come first. The operands that need the tail gather at the front of the list.
    let mut waiting = 0;
    for index in 0..operands.len() {
        let operand = operands[index];
        let bytes = &mut code[operand.position as usize..][..2];
        let as_it_is = u16::from_be_bytes([bytes[0], bytes[1]]);
        operands[waiting] = operand;
        waiting += usize::from(matches!(bytes[0], ESCAPED | FAR));

        let is_near = bytes[0] == NEAR;
        let label = operand.labels_before.wrapping_add_signed((bytes[1] as i8).into());
        let value = match labels.get(select_unpredictable(is_near, label, 0) as usize) {
            Some(target) => select_unpredictable(is_near, *target as u16, as_it_is),
            None if is_near => return Err(DecodeError::Invalid("jump")),
            None => as_it_is,
        };
        bytes.copy_from_slice(&value.to_be_bytes());
    }

    let mut far = FarReader { used: Vec::with_capacity(waiting), last_new: 0 };
    for operand in &operands[..waiting] {
        let position = operand.position as usize;
        if rewritten[position] == ESCAPED {
            code[position] = tail.byte()?;
        } else {
            let label = far.take(&mut tail)?;
            let target = labels.get(label as usize).ok_or(DecodeError::Invalid("jump"))?;
            code[position..][..2].copy_from_slice(&(*target as u16).to_be_bytes());
        }
    }
    Ok(code.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*};

    fn jumpy_bytes() -> impl Strategy<Value = Vec<u8>> {
        vec(prop_oneof![Just(PUSH2), Just(JUMPDEST), 0..8u8, ESCAPED.., any::<u8>()], 0..3000)
    }

    proptest! {
        #[test]
        fn any_bytes_come_back(code in jumpy_bytes()) {
            prop_assert_eq!(attach(&detach(&code)), Ok(code.into()));
        }

        #[test]
        fn code_can_be_padded_in_place(code in jumpy_bytes()) {
            let buffer = attach(&detach(&code)).unwrap().0.try_into_mut().unwrap();
            prop_assert!(buffer.capacity() >= code.len() + 33);
        }

        #[test]
        fn landmarks_are_those_of_a_walk_byte_by_byte(code in jumpy_bytes()) {
            let mut labels = Vec::new();
            let mut operands = Vec::new();
            let mut position = 0;
            while position + 2 < code.len() {
                match code[position] {
                    JUMPDEST => labels.push(position as u32),
                    PUSH2 => {
                        let labels_before = labels.len() as u32;
                        operands.push(Operand { position: position as u32 + 1, labels_before });
                        position += 2;
                    }
                    _ => {}
                }
                position += 1;
            }
            let found = Landmarks::of(&code);
            prop_assert_eq!(found.labels, labels);
            prop_assert_eq!(found.operands, operands);
        }

        #[test]
        fn a_damaged_form_is_refused_or_keeps_its_length(body in jumpy_bytes()) {
            let mut form = vec![0];
            let length = body.len() / 2;
            put_varint(&mut form, length as u64);
            form.extend(body);
            prop_assert!(attach(&form).ok().is_none_or(|code| code.len() == length));
        }
    }

    #[test]
    fn moved_code_keeps_its_form() {
        let at = |start: u8| {
            [vec![0; start.into()], vec![PUSH2, 0, start + 4, 0x56, JUMPDEST, 0, 0]].concat()
        };
        assert!(detach(&at(9)).ends_with(&detach(&at(0))[2..]));
    }
}

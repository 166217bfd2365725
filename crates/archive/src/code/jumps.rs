//! The form in which code is compressed. Any edit of a contract moves all its later jump targets,
//! so targets are named by counting `JUMPDEST`s, and far ones are set apart from the instructions.
//!
//! Bytes are not told from push data: a false hit costs a little room, and spares a slow walk.

use crate::{
    DecodeError,
    codec::{Cursor, put_varint},
};
use alloy_primitives::Bytes;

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

/// Where the labels and the operands of `PUSH2` are. Rewriting operands moves neither.
struct Landmarks {
    labels: Vec<u32>,
    /// The position of each operand, and the number of labels before it.
    operands: Vec<(u32, u32)>,
}

impl Landmarks {
    fn of(code: &[u8]) -> Self {
        let mut labels = Vec::with_capacity(code.len() / 8);
        let mut operands = Vec::with_capacity(code.len() / 8);
        // A `PUSH2` in the last two bytes has no whole operand, and a label there is not counted.
        let body = &code[..code.len().saturating_sub(2)];
        let mut covered = 0;
        for (chunk, start) in body.chunks(64).zip((0u32..).step_by(64)) {
            let mut padded = [0; 64];
            padded[..chunk.len()].copy_from_slice(chunk);
            let mut pushes = positions(&padded, PUSH2) & !covered;
            let mut jumpdests = positions(&padded, JUMPDEST) & !covered;
            covered = 0;
            while pushes != 0 {
                let bit = pushes.trailing_zeros();
                let instruction = 0b111u128 << bit;
                pushes &= !(instruction as u64);
                jumpdests &= !(instruction as u64);
                covered = (instruction >> 64) as u64;
                let before = (jumpdests & !(u64::MAX << bit)).count_ones();
                operands.push((start + bit + 1, labels.len() as u32 + before));
            }
            while jumpdests != 0 {
                labels.push(start + jumpdests.trailing_zeros());
                jumpdests &= jumpdests - 1;
            }
        }
        Self { labels, operands }
    }
}

/// A bit for each byte that is `wanted`, in a shape that compiles to vector instructions.
fn positions(chunk: &[u8; 64], wanted: u8) -> u64 {
    let mut hits = [0; 64];
    for (hit, byte) in hits.iter_mut().zip(chunk) {
        *hit = u8::from(*byte == wanted);
    }
    let gather = |hits: &[u8; 8]| u64::from_le_bytes(*hits).wrapping_mul(0x0102_0408_1020_4080);
    hits.as_chunks().0.iter().fold(0, |bits, hits| bits >> 8 | gather(hits) & 0xff << 56)
}

/// The far targets so far, the latest last.
#[derive(Default)]
struct FarTargets {
    used: Vec<u32>,
    last_new: u32,
}

impl FarTargets {
    fn put(&mut self, label: u32, out: &mut Vec<u8>) {
        match self.used.iter().rev().take(RECENT).position(|used| *used == label) {
            Some(age) => out.push(age as u8),
            None => {
                let step = i64::from(label) - i64::from(self.last_new);
                let number = (step << 1 ^ step >> 63) as u64;
                out.push(RECENT as u8 + number.min(128) as u8);
                if let Some(rest) = number.checked_sub(128) {
                    put_varint(out, rest);
                }
                self.last_new = label;
            }
        }
        self.used.push(label);
    }

    fn take(&mut self, tail: &mut Cursor<'_>) -> Result<u32, DecodeError> {
        let first = usize::from(tail.byte()?);
        let label = match first.checked_sub(RECENT) {
            None => *self.used.iter().rev().nth(first).ok_or(DecodeError::Invalid("jump"))?,
            Some(number) => {
                let rest = if number == 128 { tail.varint()? } else { 0 };
                let number = (number as u32).wrapping_add(rest as u32);
                let step = number >> 1 ^ (number & 1).wrapping_neg();
                self.last_new = self.last_new.wrapping_add(step);
                self.last_new
            }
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
    let mut form = vec![0];
    put_varint(&mut form, code.len() as u64);
    let start = form.len();
    form.extend_from_slice(code);
    let mut far = FarTargets::default();
    for (position, labels_before) in operands {
        let position = position as usize;
        let operand = [code[position], code[position + 1]];
        let rewritten = match labels.binary_search(&u16::from_be_bytes(operand).into()) {
            Ok(label) => match label as isize - labels_before as isize {
                distance if distance.abs() <= REACH => [NEAR, distance as u8],
                _ => {
                    far.put(label as u32, &mut form);
                    [FAR, 0]
                }
            },
            Err(_) if operand[0] >= ESCAPED => {
                form.push(operand[0]);
                [ESCAPED, operand[1]]
            }
            Err(_) => operand,
        };
        form[start + position..][..2].copy_from_slice(&rewritten);
    }
    form
}

/// The code that [`detach`] was given.
pub(crate) fn attach(mut form: Vec<u8>) -> Result<Bytes, DecodeError> {
    let mut header = Cursor(&form);
    header.byte()?;
    let length = header.index()?;
    let start = form.len() - header.0.len();
    let (code, tail) = form[start..].split_at_mut_checked(length).ok_or(DecodeError::Truncated)?;
    let mut tail = Cursor(tail);
    let Landmarks { labels, operands } = Landmarks::of(code);
    let mut far = FarTargets { used: Vec::with_capacity(tail.0.len()), last_new: 0 };
    for (position, labels_before) in operands {
        let operand = &mut code[position as usize..][..2];
        let label = match operand[0] {
            NEAR => labels_before.wrapping_add_signed((operand[1] as i8).into()),
            FAR => far.take(&mut tail)?,
            ESCAPED => {
                operand[0] = tail.byte()?;
                continue;
            }
            _ => continue,
        };
        let target = labels.get(label as usize).ok_or(DecodeError::Invalid("jump"))?;
        operand.copy_from_slice(&(*target as u16).to_be_bytes());
    }
    Ok(Bytes::from(form).slice(start..start + length))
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
            prop_assert_eq!(attach(detach(&code)), Ok(code.into()));
        }

        #[test]
        fn a_damaged_form_is_refused_or_keeps_its_length(body in jumpy_bytes()) {
            let mut form = vec![0];
            let length = body.len() / 2;
            put_varint(&mut form, length as u64);
            form.extend(body);
            prop_assert!(attach(form).ok().is_none_or(|code| code.len() == length));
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

//! Files of consecutive blocks.

use super::era;
use crate::{Block, InputError, SealedHeader};

use alloy_consensus::Header;
use alloy_rlp::Decodable;
use std::io::{BufRead, Read};

/// Twice what the protocol allows from Osaka on.
pub(super) const MAX_BLOCK_BYTES: u64 = 16 << 20;
/// What 4 billion gas could pay for. Decoded, a transaction takes thirty times its least size.
const MAX_TRANSACTIONS: usize = 200_000;

/// A block's RLP, and where in its unpacked file it began.
#[derive(Debug)]
pub(crate) struct RawBlock {
    pub(crate) offset: u64,
    pub(crate) rlp: Vec<u8>,
}

impl RawBlock {
    /// Decodes the header alone.
    pub(crate) fn header(&self) -> Result<SealedHeader, InputError> {
        self.decoded(|rlp| Header::decode_sealed(&mut alloy_rlp::Header::decode_bytes(rlp, true)?))
    }

    pub(crate) fn block(&self) -> Result<Block, InputError> {
        self.decoded(|rlp| {
            if transaction_count(rlp)? > MAX_TRANSACTIONS {
                return Err(alloy_rlp::Error::Custom("it has over 200,000 transactions"));
            }
            let block = Block::decode(rlp)?;
            // The decoder forgives some forms that no other client accepts, and all differ in length.
            let is_canonical = alloy_rlp::Encodable::length(&block) == self.rlp.len();
            is_canonical.then_some(block).ok_or(alloy_rlp::Error::UnexpectedLength)
        })
    }

    fn decoded<T>(
        &self,
        decode: impl FnOnce(&mut &[u8]) -> alloy_rlp::Result<T>,
    ) -> Result<T, InputError> {
        decode(&mut &self.rlp[..]).map_err(|error| InputError::Malformed {
            offset: self.offset,
            problem: format!("this is not a block's RLP ({error})"),
        })
    }
}

fn transaction_count(mut block: &[u8]) -> alloy_rlp::Result<usize> {
    let mut parts = alloy_rlp::Header::decode_bytes(&mut block, true)?;
    alloy_rlp::Header::decode_bytes(&mut parts, true)?;
    let mut transactions = alloy_rlp::Header::decode_bytes(&mut parts, true)?;
    let mut count = 0;
    while !transactions.is_empty() {
        let length = alloy_rlp::Header::decode(&mut transactions)?.payload_length;
        transactions = &transactions[length..];
        count += 1;
    }
    Ok(count)
}

/// Bytes with their position, which errors name.
pub(super) struct Tape<R> {
    bytes: R,
    pub(super) offset: u64,
}

impl<R: BufRead> Tape<R> {
    pub(super) fn is_at_end(&mut self) -> Result<bool, InputError> {
        let is_empty = self.bytes.fill_buf().map(<[u8]>::is_empty);
        is_empty.map_err(|error| self.malformed(error))
    }

    /// Appends exactly `length` bytes to `out`. Memory follows the bytes there are, not the claim.
    pub(super) fn read(&mut self, length: u64, out: &mut Vec<u8>) -> Result<(), InputError> {
        if length > MAX_BLOCK_BYTES {
            return Err(
                self.malformed(InputError::TooLarge { what: "an item", limit: MAX_BLOCK_BYTES })
            );
        }
        let read = self
            .bytes
            .by_ref()
            .take(length)
            .read_to_end(out)
            .map_err(|error| self.malformed(error))?;
        self.offset += read as u64;
        if read as u64 == length { Ok(()) } else { Err(self.malformed("the file is cut short")) }
    }

    pub(super) fn malformed(&self, problem: impl ToString) -> InputError {
        InputError::Malformed { offset: self.offset, problem: problem.to_string() }
    }
}

/// The blocks of a `geth export` or era file. Nothing follows an error.
pub(crate) fn read_blocks(
    mut bytes: impl BufRead,
) -> impl Iterator<Item = Result<RawBlock, InputError>> {
    let mut era = bytes.fill_buf().is_ok_and(era::is_start).then(era::Reader::default);
    let mut tape = Some(Tape { bytes, offset: 0 });
    std::iter::from_fn(move || {
        let block = match &mut era {
            Some(era) => era.next_block(tape.as_mut()?),
            None => next_exported(tape.as_mut()?),
        };
        block.inspect_err(|_| tape = None).transpose()
    })
}

/// The decoded blocks of a `geth export` or era file. Nothing is checked but the encoding.
pub fn decode_blocks(bytes: impl BufRead) -> impl Iterator<Item = Result<Block, InputError>> {
    read_blocks(bytes).map(|raw| raw?.block())
}

fn next_exported(tape: &mut Tape<impl BufRead>) -> Result<Option<RawBlock>, InputError> {
    /// A list whose length takes one more byte than this. No block is shorter.
    const LONG_LIST: u8 = 0xf7;
    if tape.is_at_end()? {
        return Ok(None);
    }
    let offset = tape.offset;
    let mut rlp = Vec::new();
    tape.read(1, &mut rlp)?;
    if rlp[0] <= LONG_LIST {
        let problem = "this is not the start of a block, as `geth export` writes them".into();
        return Err(InputError::Malformed { offset, problem });
    }
    tape.read(u64::from(rlp[0] - LONG_LIST), &mut rlp)?;
    let length = rlp[1..].iter().fold(0, |length, byte| length << 8 | u64::from(*byte));
    tape.read(length, &mut rlp)?;
    Ok(Some(RawBlock { offset, rlp }))
}

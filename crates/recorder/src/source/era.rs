//! era1 and ere files: e2store records of snappy-framed headers and bodies, and an index at the end.
//! In era1 each body follows its header, and in ere all headers come first.
//!
//! Receipts, proofs and total difficulties are passed over, since the import works out its own.

use super::chain_file::{MAX_BLOCK_BYTES, RawBlock, Tape};
use crate::InputError;
use std::{
    collections::VecDeque,
    io::{BufRead, Read},
};

const VERSION: [u8; 2] = *b"e2";
const HEADER: [u8; 2] = [0x03, 0x00];
const BODY: [u8; 2] = [0x04, 0x00];
const ERA1_INDEX: [u8; 2] = *b"f2";
const ERE_INDEX: [u8; 2] = *b"g2";

/// The most blocks in one era.
const MAX_BLOCKS: usize = 8192;
/// Each block has at most three records besides its header and body, and each era a few more.
const MAX_OTHER_RECORDS: usize = 4 * MAX_BLOCKS;

pub(super) fn is_start(bytes: &[u8]) -> bool {
    bytes.starts_with(&VERSION)
}

#[derive(Default)]
pub(super) struct Reader {
    /// The headers whose bodies are yet to come.
    headers: VecDeque<RawHeader>,
    header_bytes: u64,
    /// The index comes last, so a file that ends on any other record has been cut.
    is_complete: bool,
}

struct RawHeader {
    offset: u64,
    rlp: Vec<u8>,
}

impl Reader {
    pub(super) fn next_block(
        &mut self,
        tape: &mut Tape<impl BufRead>,
    ) -> Result<Option<RawBlock>, InputError> {
        let mut others = 0;
        while !(self.is_complete && tape.is_at_end()?) {
            let offset = tape.offset;
            let malformed = |problem: String| InputError::Malformed { offset, problem };
            let (kind, data) = record(tape)?;
            self.is_complete = matches!(kind, ERA1_INDEX | ERE_INDEX);
            match kind {
                HEADER => {
                    let rlp = unpack(&data).map_err(malformed)?;
                    self.header_bytes += rlp.len() as u64;
                    self.headers.push_back(RawHeader { offset, rlp });
                    if self.headers.len() > MAX_BLOCKS || self.header_bytes > MAX_BLOCK_BYTES {
                        return Err(malformed("it has more headers in a row than an era".into()));
                    }
                }
                BODY => {
                    let header = self.headers.pop_front();
                    let header = header.ok_or_else(|| malformed("a body has no header".into()))?;
                    self.header_bytes -= header.rlp.len() as u64;
                    let rlp = join(&header.rlp, &unpack(&data).map_err(malformed)?);
                    let rlp = rlp.map_err(|error| malformed(error.to_string()))?;
                    return Ok(Some(RawBlock { offset: header.offset, rlp }));
                }
                _ if !self.headers.is_empty() => {
                    return Err(malformed("a header has no body".into()));
                }
                _ if others == MAX_OTHER_RECORDS => {
                    return Err(malformed("record after record holds no block".into()));
                }
                _ => others += 1,
            }
        }
        Ok(None)
    }
}

/// Two bytes of type, six of little-endian length, and the data.
fn record(tape: &mut Tape<impl BufRead>) -> Result<([u8; 2], Vec<u8>), InputError> {
    let mut head = Vec::new();
    let mut data = Vec::new();
    tape.read(8, &mut head)?;
    let length = head[2..].iter().rfold(0, |length, byte| length << 8 | u64::from(*byte));
    tape.read(length, &mut data)?;
    Ok(([head[0], head[1]], data))
}

fn unpack(framed: &[u8]) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match snap::read::FrameDecoder::new(framed).take(MAX_BLOCK_BYTES).read_to_end(&mut bytes) {
        Ok(length) if (length as u64) < MAX_BLOCK_BYTES => Ok(bytes),
        Ok(_) => Err(InputError::TooLarge { what: "an item", limit: MAX_BLOCK_BYTES }.to_string()),
        Err(error) => Err(error.to_string()),
    }
}

/// A body is the list of a block's parts, without the header in front.
fn join(header: &[u8], mut body: &[u8]) -> alloy_rlp::Result<Vec<u8>> {
    let parts = alloy_rlp::Header::decode_bytes(&mut body, true)?;
    let mut block = Vec::new();
    alloy_rlp::Header { list: true, payload_length: header.len() + parts.len() }.encode(&mut block);
    Ok([&block, header, parts].concat())
}

//! era1 files: e2store records of snappy-framed headers, bodies and receipts, then an index.
//!
//! Receipts and total difficulties are passed over, since the import works out its own.

use super::chain_file::{MAX_BLOCK_BYTES, RawBlock, Tape};
use crate::InputError;
use std::io::{BufRead, Read};

const VERSION: [u8; 2] = *b"e2";
const HEADER: [u8; 2] = [0x03, 0x00];
const BODY: [u8; 2] = [0x04, 0x00];
const BLOCK_INDEX: [u8; 2] = *b"f2";

/// A real file has at most five records in a row that are no part of a block.
const MAX_OTHER_RECORDS: usize = 16;

pub(super) fn is_start(bytes: &[u8]) -> bool {
    bytes.starts_with(&VERSION)
}

#[derive(Default)]
pub(super) struct Reader {
    /// The index comes last, so a file that ends on any other record has been cut.
    is_complete: bool,
}

impl Reader {
    pub(super) fn next_block(
        &mut self,
        tape: &mut Tape<impl BufRead>,
    ) -> Result<Option<RawBlock>, InputError> {
        let mut header = None;
        let mut others = 0;
        while !(self.is_complete && tape.is_at_end()?) {
            let offset = tape.offset;
            let malformed = |problem: String| InputError::Malformed { offset, problem };
            let (kind, data) = record(tape)?;
            self.is_complete = kind == BLOCK_INDEX;
            match (kind, header.take()) {
                (HEADER, None) => header = Some((offset, unpack(&data).map_err(malformed)?)),
                (BODY, Some((offset, header))) => {
                    let rlp = join(&header, &unpack(&data).map_err(malformed)?);
                    return Ok(Some(RawBlock {
                        offset,
                        rlp: rlp.map_err(|e| malformed(e.to_string()))?,
                    }));
                }
                (BODY, None) | (_, Some(_)) => {
                    return Err(malformed("headers and bodies are not in pairs".into()));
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

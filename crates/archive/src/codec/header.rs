//! The bytes of a block's header and signatures.

use super::{Cursor, DecodeError, put_varint};
use crate::compression::{compress, decompress};
use alloy_primitives::{Signature, U256};
use alloy_rlp::{Decodable, Encodable};
use substate_model::HeaderRecord;

/// Little but the empty parts of a bloom and a few constants can be saved, at any level.
const COMPRESSION_LEVEL: i32 = 1;

/// The bytes that an archive or a shard keeps of a header.
pub fn encode_header(record: &HeaderRecord) -> Vec<u8> {
    let mut rlp = Vec::new();
    record.header.encode(&mut rlp);
    record.withdrawals.encode(&mut rlp);
    if let Some(ommers) = &record.ommers {
        ommers.encode(&mut rlp);
        if !record.state_roots.is_empty() {
            record.state_roots.encode(&mut rlp);
        }
    }

    let mut bytes = Vec::new();
    put_varint(&mut bytes, record.signatures.len() as u64);
    for group in record.signatures.chunks(8) {
        bytes.push(
            group.iter().rfold(0, |parities, signature| parities << 1 | u8::from(signature.v())),
        );
        for signature in group {
            bytes.extend(signature.r().to_be_bytes::<32>());
            bytes.extend(signature.s().to_be_bytes::<32>());
        }
    }
    compress(&rlp, &[], COMPRESSION_LEVEL, &mut bytes);
    bytes
}

/// The reverse of [`encode_header`]. Any bytes at all give a record or an error.
pub fn decode_header(bytes: &[u8]) -> Result<HeaderRecord, DecodeError> {
    let mut bytes = Cursor(bytes);
    let mut signatures = Vec::new();
    let mut parities = 0;
    for index in 0..bytes.index()? {
        if index % 8 == 0 {
            parities = bytes.byte()?;
        }
        let r = U256::from_be_bytes(bytes.fixed::<32>()?.0);
        let s = U256::from_be_bytes(bytes.fixed::<32>()?.0);
        signatures.push(Signature::new(r, s, parities >> (index % 8) & 1 == 1));
    }

    let rlp = decompress(bytes.0, &[])?;
    let mut rlp = &rlp[..];
    let invalid = |_| DecodeError::Invalid("RLP");
    let header = Decodable::decode(&mut rlp).map_err(invalid)?;
    let withdrawals = Decodable::decode(&mut rlp).map_err(invalid)?;
    let ommers = match rlp {
        [] => None,
        _ => Some(Decodable::decode(&mut rlp).map_err(invalid)?),
    };
    let state_roots: Vec<_> = match rlp {
        [] => Vec::new(),
        _ => alloy_rlp::decode_exact(rlp).map_err(invalid)?,
    };
    if !state_roots.is_empty() && state_roots.len() != signatures.len() {
        return Err(DecodeError::Invalid("number of state roots"));
    }
    Ok(HeaderRecord { header, signatures, ommers, withdrawals, state_roots })
}

//! Reading the three streams of a block. Every length is checked, and every total is bounded.

use super::{
    DecodeError,
    streams::{ABOVE, ABSOLUTE, BELOW},
};
use alloy_primitives::{Bytes, FixedBytes, U128, U256};

/// The most entries in all the lists of one block: a hundred times what a full block holds.
const MAX_ENTRIES: usize = 4_000_000;

/// The unread rest of a slice.
pub(crate) struct Cursor<'a>(pub(crate) &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        self.0.split_off(..length).ok_or(DecodeError::Truncated)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, DecodeError> {
        self.0.split_off_first().copied().ok_or(DecodeError::Truncated)
    }

    #[inline]
    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<FixedBytes<N>, DecodeError> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(FixedBytes(*bytes))
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u64, DecodeError> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(DecodeError::Invalid("number"))
    }

    #[inline]
    pub(crate) fn index(&mut self) -> Result<usize, DecodeError> {
        self.varint()?.try_into().map_err(|_| DecodeError::TooLarge)
    }
}

pub(super) struct Reader<'a> {
    pub(super) control: Cursor<'a>,
    pub(super) names: Cursor<'a>,
    data: Cursor<'a>,
    /// The whole data stream, which decoded call data and logs share instead of copying.
    buffer: &'a Bytes,
    entries_left: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(control: &'a [u8], names: &'a [u8], buffer: &'a Bytes) -> Self {
        let control = Cursor(control);
        let names = Cursor(names);
        let data = Cursor(buffer);
        Self { control, names, data, buffer, entries_left: MAX_ENTRIES }
    }

    /// The length of a list.
    #[inline]
    pub(super) fn count(&mut self) -> Result<usize, DecodeError> {
        let count = self.control.index()?;
        self.entries_left = self.entries_left.checked_sub(count).ok_or(DecodeError::TooLarge)?;
        Ok(count)
    }

    #[inline]
    pub(super) fn bytes(&mut self) -> Result<Bytes, DecodeError> {
        let length = self.control.index()?;
        Ok(self.buffer.slice_ref(self.data.take(length)?))
    }

    #[inline]
    pub(super) fn word(&mut self) -> Result<U256, DecodeError> {
        let length = self.control.byte()?;
        self.magnitude(length)
    }

    #[inline]
    pub(super) fn fee(&mut self) -> Result<U128, DecodeError> {
        u128::try_from(self.word()?).map(U128::from).map_err(|_| DecodeError::Invalid("fee"))
    }

    #[inline]
    pub(super) fn word_near(&mut self, expected: U256) -> Result<U256, DecodeError> {
        let tag = self.control.byte()?;
        let magnitude = self.magnitude(tag % ABOVE)?;
        match tag - tag % ABOVE {
            ABSOLUTE => Ok(magnitude),
            ABOVE => Ok(expected.wrapping_add(magnitude)),
            BELOW => Ok(expected.wrapping_sub(magnitude)),
            _ => Err(DecodeError::Invalid("word")),
        }
    }

    #[inline]
    fn magnitude(&mut self, length: u8) -> Result<U256, DecodeError> {
        let length = usize::from(length);
        let unused_bytes = 32usize.checked_sub(length).ok_or(DecodeError::Invalid("word"))?;
        // One full-width load and a shift are much cheaper than a copy of varying length.
        let window = self.data.0.first_chunk::<32>();
        let bytes = self.data.take(length)?;
        Ok(match window {
            Some(window) => U256::from_be_bytes(*window) >> (8 * unused_bytes),
            None => U256::from_be_slice(bytes),
        })
    }

    pub(super) fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<Option<T>, DecodeError> {
        (self.control.byte()? != 0).then(|| read(self)).transpose()
    }

    pub(super) fn finish(self) -> Result<(), DecodeError> {
        let is_done = [self.control, self.names, self.data].iter().all(|rest| rest.0.is_empty());
        if is_done { Ok(()) } else { Err(DecodeError::Invalid("tail")) }
    }
}

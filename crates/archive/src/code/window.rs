//! The buffer in which a thread packs and unpacks code: the dictionary, a base, and then a form.
//!
//! zstd is quickest when these are adjacent. The buffer stays in the processor's cache, and the
//! dictionary stays in the buffer.

use crate::{
    DecodeError,
    compression::{Search, compress_end, decompress_onto},
};
use alloy_primitives::Bytes;
use std::cell::RefCell;

/// A buffer that an outsized contract has grown beyond this is given back.
const KEPT_BYTES: usize = 4 << 20;

thread_local! {
    static WINDOW: RefCell<Window> = RefCell::default();
}

#[derive(Default)]
struct Window {
    /// The dictionary with which `text` begins.
    dictionary: Bytes,
    text: Vec<u8>,
}

/// The earlier text that a row's frame may refer to.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) dictionary: Option<&'a Bytes>,
    /// The form of the base; empty if there is none.
    pub(super) base: &'a [u8],
}

impl Context<'_> {
    /// Appends the frame of `form` to `row`.
    pub(super) fn pack(self, form: &[u8], search: Search, row: &mut Vec<u8>) {
        self.in_window(|text, start| {
            let length = text.len() - start;
            text.extend_from_slice(form);
            compress_end(&text[start..], length, search, row);
        });
    }

    /// Hands the form in `frame` to `read`.
    pub(super) fn unpack<T>(
        self,
        frame: &[u8],
        read: impl FnOnce(&[u8]) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        self.in_window(|text, start| {
            let end = text.len();
            decompress_onto(text, start, frame)?;
            read(&text[end..])
        })
    }

    /// Gives `work` a buffer that ends in this context, and the position where the context starts.
    fn in_window<T>(self, work: impl FnOnce(&mut Vec<u8>, usize) -> T) -> T {
        WINDOW.with_borrow_mut(|window| {
            if let Some(dictionary) = self.dictionary
                && !std::ptr::eq::<[u8]>(&window.dictionary[..], &dictionary[..])
            {
                *window = Window { dictionary: dictionary.clone(), text: dictionary.to_vec() };
            }
            window.text.truncate(window.dictionary.len());
            let start = if self.dictionary.is_some() { 0 } else { window.text.len() };
            window.text.extend_from_slice(self.base);
            let result = work(&mut window.text, start);
            if window.text.capacity() > KEPT_BYTES {
                *window = Window::default();
            }
            result
        })
    }
}

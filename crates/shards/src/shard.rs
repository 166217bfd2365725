//! The bytes of a shard: one zstd stream of entries, each a kind, a length and a content.

use std::io::{self, BufRead, Read, Write};

const CODE: u8 = 0;
const BLOCK: u8 = 1;
const HEADER: u8 = 2;
/// Above the archive's limit for a block. It bounds what a false length can make a reader hold.
const MAX_ENTRY_BYTES: u32 = 256 << 20;
/// Blocks are compressed already, so this is for the code.
const COMPRESSION_LEVEL: i32 = 3;

pub(crate) enum Entry {
    /// It comes before the first block that names it.
    Code(Vec<u8>),
    /// As the archive stores it.
    Block(Vec<u8>),
    /// As the archive stores it. It comes just after its block, if that has one.
    Header(Vec<u8>),
}

pub(crate) struct ShardWriter(zstd::Encoder<'static, Vec<u8>>);

impl ShardWriter {
    pub(crate) fn new() -> io::Result<Self> {
        zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL).map(Self)
    }

    pub(crate) fn add_code(&mut self, code: &[u8]) -> io::Result<()> {
        self.add(CODE, code)
    }

    pub(crate) fn add_block(&mut self, block: &[u8]) -> io::Result<()> {
        self.add(BLOCK, block)
    }

    pub(crate) fn add_header(&mut self, header: &[u8]) -> io::Result<()> {
        self.add(HEADER, header)
    }

    fn add(&mut self, kind: u8, content: &[u8]) -> io::Result<()> {
        let length = u32::try_from(content.len()).map_err(io::Error::other)?;
        [&[kind], &length.to_be_bytes()[..], content]
            .into_iter()
            .try_for_each(|part| self.0.write_all(part))
    }

    /// Its size so far, but for what the compressor holds back.
    pub(crate) fn size(&self) -> usize {
        self.0.get_ref().len()
    }

    pub(crate) fn finish(self) -> io::Result<Vec<u8>> {
        self.0.finish()
    }
}

pub(crate) fn entries(shard: &[u8]) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    let mut stream = io::BufReader::new(zstd::Decoder::with_buffer(shard)?);
    Ok(std::iter::from_fn(move || next_entry(&mut stream).transpose()))
}

fn next_entry(stream: &mut impl BufRead) -> io::Result<Option<Entry>> {
    if stream.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut header = [0; 5];
    stream.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let length = u32::from_be_bytes(length);
    if length > MAX_ENTRY_BYTES {
        return Err(io::Error::other("an entry is over the limit of 256 MiB"));
    }
    let mut content = Vec::new();
    if stream.take(length.into()).read_to_end(&mut content)? < length as usize {
        return Err(io::Error::other("it ends in the middle of an entry"));
    }
    match kind {
        CODE => Ok(Some(Entry::Code(content))),
        BLOCK => Ok(Some(Entry::Block(content))),
        HEADER => Ok(Some(Entry::Header(content))),
        _ => Err(io::Error::other(format!("an entry has the unknown kind {kind}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_entries_are_errors() {
        for (content, problem) in [
            (&[BLOCK, 255, 255, 255, 255][..], "over the limit"),
            (&[CODE, 0, 0, 0, 2, 7], "in the middle"),
            (&[9, 0, 0, 0, 0], "unknown kind 9"),
        ] {
            let shard = zstd::encode_all(content, 1).unwrap();
            let error = entries(&shard).unwrap().find_map(Result::err).unwrap();
            assert!(error.to_string().contains(problem), "{error}");
        }
    }
}

//! One column of a group of rows, encoded as its values arrive.
//!
//! A file takes a group's columns one after another. Encoding each into memory as it grows means
//! that no more than a batch of plain values is ever held, and that stays in the processor's cache.

use alloy_primitives::Bytes;
use parking_lot::Mutex;
use parquet::{
    column::{
        page::{CompressedPage, PageWriteSpec, PageWriter},
        writer::{ColumnWriter, get_column_writer},
    },
    errors::ParquetError,
    file::{
        properties::WriterPropertiesPtr,
        writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};
use std::{io::Write, sync::Arc};

pub(crate) struct ColumnChunk {
    pub(crate) writer: ColumnWriter<'static>,
    pages: Pages,
}

/// The finished pages, as they will be in the file. The column's writer owns a second handle.
#[derive(Clone)]
struct Pages(Arc<Mutex<TrackedWrite<Vec<u8>>>>);

impl ColumnChunk {
    pub(crate) fn new(column: ColumnDescPtr, properties: WriterPropertiesPtr) -> Self {
        let pages = Pages(Arc::new(Mutex::new(TrackedWrite::new(Vec::new()))));
        Self { writer: get_column_writer(column, properties, Box::new(pages.clone())), pages }
    }

    pub(crate) fn append_to(
        self,
        group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    ) -> Result<(), ParquetError> {
        let summary = self.writer.close()?;
        let pages = Arc::into_inner(self.pages.0).expect("the writer is closed").into_inner();
        group.append_column(&Bytes::from(pages.into_inner()?).0, summary)
    }
}

impl PageWriter for Pages {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec, ParquetError> {
        SerializedPageWriter::new(&mut self.0.lock()).write_page(page)
    }

    fn close(&mut self) -> Result<(), ParquetError> {
        Ok(())
    }
}

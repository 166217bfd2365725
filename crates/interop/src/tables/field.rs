//! How values become the columns of a table.

use alloy_primitives::{Address, Bytes, FixedBytes, U128, U256};
use std::{fmt::Display, slice::IterMut};
use substate_rows::{ColumnValues, Kind};

/// The columns of a row that are still to be filled.
pub(super) struct Cells<'a>(pub(super) IterMut<'a, ColumnValues>);

impl Cells<'_> {
    #[inline]
    fn next(&mut self) -> &mut ColumnValues {
        self.0.next().expect("a row has the columns that its fields declare")
    }
}

/// A value that takes one column or more.
pub(super) trait Field {
    /// The kind of each column, with what its name adds to the field's.
    const COLUMNS: &'static [(&'static str, Kind)];

    fn write(&self, cells: &mut Cells<'_>);
}

/// A row of one table.
pub(super) trait Row {
    fn columns() -> Vec<(String, Kind)>;

    fn write(&self, cells: &mut Cells<'_>);
}

/// Declares a struct, and implements [`Row`] for it with a column or more for each field.
macro_rules! row {
    ($(#[$doc:meta])* $name:ident $(<$life:lifetime>)? { $($field:ident: $kind:ty,)+ }) => {
        $(#[$doc])*
        pub(super) struct $name$(<$life>)? {
            $(pub(super) $field: $kind,)+
        }

        impl$(<$life>)? Row for $name$(<$life>)? {
            fn columns() -> Vec<(String, Kind)> {
                let fields = [$((stringify!($field), <$kind>::COLUMNS),)+];
                let columns = fields.into_iter().flat_map(|(field, columns)| {
                    columns.iter().map(move |(suffix, kind)| (format!("{field}{suffix}"), *kind))
                });
                columns.collect()
            }

            #[inline]
            fn write(&self, cells: &mut Cells<'_>) {
                $(self.$field.write(cells);)+
            }
        }
    };
}

pub(super) use row;

/// The columns of one row, and then those of another.
impl<Key: Row, Rest: Row> Row for (&Key, Rest) {
    fn columns() -> Vec<(String, Kind)> {
        [Key::columns(), Rest::columns()].concat()
    }

    #[inline]
    fn write(&self, cells: &mut Cells<'_>) {
        self.0.write(cells);
        self.1.write(cells);
    }
}

/// An amount in three forms: a decimal that sums exactly, all its digits, and a real.
#[derive(Clone, Copy)]
pub(super) struct Amount(pub(super) U256);

impl Field for Amount {
    const COLUMNS: &'static [(&'static str, Kind)] =
        &[("", Kind::Decimal), ("_string", Kind::Text), ("_f64", Kind::Real)];

    fn write(&self, cells: &mut Cells<'_>) {
        cells.next().push_decimal(self.0.saturating_to());
        // The narrower type is much quicker to print.
        match u128::try_from(self.0) {
            Ok(narrow) => cells.next().push_display(narrow),
            Err(_) => cells.next().push_display(self.0),
        }
        cells.next().push_real(self.0.into());
    }
}

/// A value as its text.
pub(super) struct Shown<T>(pub(super) T);

impl<T: Display> Field for Shown<T> {
    const COLUMNS: &'static [(&'static str, Kind)] = &[("", Kind::Text)];

    fn write(&self, cells: &mut Cells<'_>) {
        cells.next().push_display(&self.0);
    }
}

impl<T: Field> Field for Option<T> {
    const COLUMNS: &'static [(&'static str, Kind)] = T::COLUMNS;

    #[inline]
    fn write(&self, cells: &mut Cells<'_>) {
        match self {
            Some(value) => value.write(cells),
            None => T::COLUMNS.iter().for_each(|_| cells.next().push_null()),
        }
    }
}

/// Implements [`Field`] for a type that takes one column.
macro_rules! single {
    ($name:ty, $kind:ident, |$value:ident, $column:ident| $push:expr) => {
        impl Field for $name {
            const COLUMNS: &'static [(&'static str, Kind)] = &[("", Kind::$kind)];

            #[inline]
            fn write(&self, cells: &mut Cells<'_>) {
                let $value = self;
                let $column = cells.next();
                $push;
            }
        }
    };
}

single!(u64, Unsigned, |value, column| column.push_integer(value.cast_signed()));
single!(bool, Boolean, |value, column| column.push_integer((*value).into()));
single!(U128, Decimal, |value, column| column.push_decimal(value.to()));
single!(&str, Text, |value, column| column.push_text(value));
single!(&Bytes, Text, |value, column| column.push_hex(value));
single!(Address, Text, |value, column| column.push_hex(value.as_slice()));
single!(FixedBytes<32>, Text, |value, column| column.push_hex(value.as_slice()));
single!(FixedBytes<4>, Text, |value, column| column.push_hex(value.as_slice()));

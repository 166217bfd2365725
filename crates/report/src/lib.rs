//! Reports as sections, and the printer that draws them in a terminal.
//!
//! A report is laid out once, as [`Section`]s whose [`Cell`]s know what they are. [`print`] draws
//! them as text, and the server's page draws the same sections from their JSON.

mod cell;
mod chart;
pub mod format;
mod section;
mod terminal;

pub use cell::{Cell, Tone};
pub use chart::{Bar, BarChart};
pub use section::{Column, Figures, File, Part, Phrase, Section, Table};
pub use terminal::print;

//! The user's own invariants.
//!
//! An [`Invariant`] is the text as it is written. Resolving its names gives a [`Condition`], which
//! can be evaluated, and which is written out again as an invariant that needs no names.

mod condition;
mod resolve;
mod syntax;

pub use condition::{Condition, Reading};
pub(crate) use condition::{Term, Value};
pub use resolve::is_property;
pub(crate) use syntax::Operator;

use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{fmt, str::FromStr};

/// Enough for a long invariant with an address and a slot in the place of each name.
const MAX_LENGTH: usize = 16_384;

/// Something that must stay true, such as `balance >= totalSupply()`.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Invariant {
    text: String,
    tree: syntax::Tree,
}

impl Invariant {
    /// What reports call it: its comment if it has one, or else its text.
    pub fn title(&self) -> &str {
        self.text.split_once("//").map_or(&self.text, |(_, comment)| comment.trim())
    }
}

impl FromStr for Invariant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err("an invariant has at most 16,384 characters".into());
        }
        let text = text.trim().replace(char::is_control, " ");
        let expression = text.split("//").next().unwrap_or_default();
        Ok(Self { tree: syntax::parse(expression)?, text })
    }
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

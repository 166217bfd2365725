//! Variables in storage, as Solidity and Vyper lay them out.

mod layout;
mod naming;
mod place;
mod preimages;
mod variable;
mod vyper;

pub use layout::Declaration;
pub(crate) use layout::{Language, Layout};
pub(crate) use place::Place;
pub(crate) use preimages::Preimages;
pub use variable::{Field, Variable};
pub(crate) use vyper::has_slot;

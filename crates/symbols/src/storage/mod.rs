//! Variables in storage, as Solidity lays them out.

mod layout;
mod naming;
mod place;
mod preimages;
mod variable;

pub use layout::Declaration;
pub(crate) use layout::Layout;
pub(crate) use place::Place;
pub(crate) use preimages::Preimages;
pub use variable::Variable;

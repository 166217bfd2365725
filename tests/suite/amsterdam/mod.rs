//! Amsterdam, from every source and in every consumer.

mod blocks;
mod consumers;
mod sources;

use crate::support::Scratch;

/// The last block of geth's own test chain, whose first Amsterdam block is 36.
const HEAD: &str = "0x9d78f73579811aa17b112188ce020cda4362b0d57a4a339a0c3911c4ace7220c";

fn geths_chain() -> Scratch {
    Scratch::with_shared_chain("amsterdam/chain")
}

//! Ways in which recording or replay has gone wrong elsewhere, each on a chain made for it.
//!
//! Expected values are worked out from the EIPs. Most cases run twice: from the chain's export
//! file, and from geth, which checks every state root as it imports the chain.

/// Makes two tests of each function that takes a `Source`.
macro_rules! from_each_source {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            use crate::support::lab::Source;

            #[test]
            fn from_the_file() {
                super::$case(Source::File);
            }

            #[test]
            #[cfg_attr(not(geth), ignore = "needs geth")]
            fn from_geth() {
                super::$case(Source::Geth);
            }
        }
    )+};
}

mod environment;
mod execution;
mod input;

use alloy_primitives::{Address, U256};
use substate_model::{Account, Substate};

/// Addresses for a case's own accounts.
const A: Address = Address::repeat_byte(0xa1);
const B: Address = Address::repeat_byte(0xb2);
const C: Address = Address::repeat_byte(0xc3);

/// Code that returns the word on top of the stack.
const RETURN_TOP: &str = "60005260206000f3";

const CALL: u8 = 0xf1;
const CALLCODE: u8 = 0xf2;
const DELEGATECALL: u8 = 0xf4;
const STATICCALL: u8 = 0xfa;

/// Code that calls with no value or data. The answer's first word goes to memory at 0.
fn call_code(opcode: u8, target: Address, gas: u16) -> String {
    let value = if matches!(opcode, CALL | CALLCODE) { "6000" } else { "" };
    format!("6020600060006000{value}73{target:x}61{gas:04x}{opcode:02x}")
}

fn returned(substate: &Substate) -> U256 {
    U256::from_be_bytes::<32>(substate.output.return_data[..].try_into().unwrap())
}

/// An account as it was read. The transaction must have looked it up.
#[track_caller]
fn before(substate: &Substate, address: Address) -> Option<Account> {
    substate.input.get(address).unwrap().account
}

/// An account as it was left. The transaction must have changed it.
#[track_caller]
fn after(substate: &Substate, address: Address) -> Option<Account> {
    substate.output.write(address).unwrap().account
}

/// What was read from an account's slot 0, and what was written there.
fn first_slot(substate: &Substate, address: Address) -> [Option<u64>; 2] {
    let read = substate.input.get(address).and_then(|read| read.slot(U256::ZERO));
    let written = substate.output.write(address).and_then(|write| write.slot(U256::ZERO));
    [read, written].map(|value| value.map(|value| value.to()))
}

//! Bogota's ECRECOVER, for a signer that has code (EIP-8151).
//!
//! The signatures, the slot and the expected answers and costs are those of go-ethereum's
//! `core/vm/eip8151_test.go`. geth also imports each chain, and serves it by every means.

use crate::support::{
    lab::{Lab, Source},
    tx::{Tx, call},
};
use alloy_primitives::{Address, U256, address, hex};
use serde_json::json;
use substate_model::{Fork, Substate};

/// The account of the secret key 1.
const SIGNER: Address = address!("0x7e5f4552091a69125d5dfcb7b8c2659029395bdf");
const STRANGER: Address = Address::repeat_byte(0xa1);

/// Every block of Bogota calls these (EIP-8483), so they must have code.
const KEY_QUEUES: [Address; 2] = [
    address!("0x0000A087e18201ADFAb5f03b33Cb571F7E158344"),
    address!("0x00001d225e8c1148b8f9C412a514727f9808ee20"),
];

/// The digest, v, r and s. Its last byte is zero, so padding can supply that.
const SIGNATURE: [u8; 128] = hex!(
    "0000000000000000000000000000000000000000000000000000000000000254"
    "000000000000000000000000000000000000000000000000000000000000001c"
    "f5283bbe794691fe8281c175dfcbc65b3b94afe6085ef98d6ed0318eee231403"
    "2adbb7427bf8ad6dc4d0f8dae97d487f571f21c70b4e241e6723a65f7d697400"
);

/// The other form of a signature, with a high s.
const MIRRORED_SIGNATURE: [u8; 128] = hex!(
    "0000000000000000000000000000000000000000000000000000000000000254"
    "000000000000000000000000000000000000000000000000000000000000001b"
    "f5283bbe794691fe8281c175dfcbc65b3b94afe6085ef98d6ed0318eee231403"
    "d52448bd840752923b2f07251682b77f638fbb1fa3fa7c1d58aeb82d52cccd41"
);

/// The transient slot in which an account vouches for `SIGNATURE`.
const VOUCH_SLOT: &str = "93ab845d612d81f858c3ef3d743d2b4051a59215aeae54534c271a352b93b7ff";

const COLD_GAS: u64 = 6_100;
const WARM_GAS: u64 = 3_200;

/// What one call of ECRECOVER gave, and what it cost.
#[derive(Debug, PartialEq)]
struct Recovery {
    signer: Option<Address>,
    gas: u64,
}

/// Code that vouches for `SIGNATURE`, hands its call data to ECRECOVER, and returns two words: the
/// answer, and the gas that went between its two `GAS` instructions.
fn probe_code() -> String {
    let vouch = format!("60027f{VOUCH_SLOT}5d");
    let prepare_memory = "365f5f375f61012052";
    let measure_call = "5a6020610100365f60015afa505a9003";
    let answer = "610120526040610100f3";
    format!("{vouch}{prepare_memory}{measure_call}{answer}")
}

fn recovery(substate: &Substate) -> Recovery {
    /// The measured instructions, of which `STATICCALL` takes 100.
    const PROBE_GAS: u64 = 119;
    let (word, gas) = substate.output.return_data.split_at(32);
    let signer = Address::from_slice(&word[12..]);
    Recovery {
        signer: (!signer.is_zero()).then_some(signer),
        gas: U256::from_be_slice(gas).to::<u64>() - PROBE_GAS,
    }
}

fn recover_in(contract: Address, input: &[u8]) -> Tx {
    Tx { data: input.to_vec().into(), ..call(contract) }
}

fn bogota_chain(signer_code: &str) -> Lab {
    let mut lab = Lab::at(Fork::Amsterdam);
    lab.genesis["config"]["bogotaTime"] = json!(0);
    for queue in KEY_QUEUES {
        lab.code(queue, "00");
    }
    lab.code(STRANGER, &probe_code());
    lab.code(SIGNER, signer_code);
    lab
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_contract_is_recovered_only_from_a_signature_that_it_has_just_vouched_for() {
    let mut lab = bogota_chain(&probe_code());
    lab.block([
        recover_in(SIGNER, &SIGNATURE),
        recover_in(SIGNER, &SIGNATURE[..127]),
        recover_in(SIGNER, &[&SIGNATURE[..], &[0xff]].concat()),
        recover_in(SIGNER, &MIRRORED_SIGNATURE),
        // The signer's vouch ended with its transaction, and the stranger's own counts for nothing.
        recover_in(STRANGER, &SIGNATURE),
    ]);
    let [exact, padded, overlong, mirrored, by_stranger] = lab.substates(Source::Geth);

    let vouched = Recovery { signer: Some(SIGNER), gas: WARM_GAS };
    assert_eq!(recovery(&exact), vouched);
    assert_eq!(recovery(&padded), vouched);
    assert_eq!(recovery(&overlong), vouched);
    assert_eq!(recovery(&mirrored), Recovery { signer: None, gas: WARM_GAS });
    assert_eq!(recovery(&by_stranger), Recovery { signer: None, gas: COLD_GAS });
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn only_a_well_formed_delegation_needs_no_vouch() {
    let delegation = format!("ef0100{STRANGER:x}");
    let one_byte_short = &delegation[..delegation.len() - 2];
    let one_byte_long = format!("{delegation}00");
    let without_key = format!("ef0101{STRANGER:x}");
    for (code, signer) in [
        (delegation.as_str(), Some(SIGNER)),
        (one_byte_short, None),
        (&one_byte_long, None),
        (&without_key, None),
    ] {
        let mut lab = bogota_chain(code);
        let [substate] = lab.block([recover_in(STRANGER, &SIGNATURE)]).substates(Source::Geth);
        assert_eq!(recovery(&substate), Recovery { signer, gas: COLD_GAS }, "{code}");
    }
}

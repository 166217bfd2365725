//! Who has paid what to whom: ether from the calls, and tokens from the events of their standards.

use super::{timeline::Payment, tokens::WRAPPED_ETHER};
use alloy_primitives::{Address, Log, U256};
use alloy_sol_types::{SolEvent, sol};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use substate_model::{is_ether_transfer, schema};

sol! {
    interface Erc20 {
        event Transfer(address indexed from, address indexed to, uint256 amount);
    }
    interface Erc721 {
        event Transfer(address indexed from, address indexed to, uint256 indexed id);
    }
    interface Erc1155 {
        event TransferSingle(
            address indexed by, address indexed from, address indexed to, uint256 id, uint256 amount
        );
        event TransferBatch(
            address indexed by, address indexed from, address indexed to, uint256[] ids, uint256[] amounts
        );
    }
    interface Weth {
        event Deposit(address indexed to, uint256 amount);
        event Withdrawal(address indexed from, uint256 amount);
    }
}

/// One payment. Tokens are minted from the zero address, and burnt to it.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Movement {
    /// What is paid.
    pub asset: Asset,
    /// The payer.
    #[schemars(with = "schema::AddressText")]
    pub from: Address,
    /// The payee.
    #[schemars(with = "schema::AddressText")]
    pub to: Address,
    /// In the smallest unit.
    #[schemars(with = "schema::Quantity")]
    pub amount: U256,
}

/// Something that can be paid.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Asset {
    /// Ether.
    Ether,
    /// A token of ERC-20.
    Erc20 {
        /// The address of the token's contract.
        #[schemars(with = "schema::AddressText")]
        token: Address,
    },
    /// A token of ERC-721 or ERC-1155.
    Numbered {
        /// The address of the token's contract.
        #[schemars(with = "schema::AddressText")]
        token: Address,
        /// The token's id within that contract.
        #[schemars(with = "schema::Quantity")]
        id: U256,
    },
}

pub(super) fn in_order(payments: &[Payment], logs: &[Log], chain_id: u64) -> Vec<Movement> {
    let of_ether = payments.iter().map(|payment| (payment.logs_before, payment.movement));
    let of_tokens = logs.iter().enumerate().flat_map(|(position, log)| {
        told_by(log, chain_id).into_iter().map(move |movement| (position, movement))
    });
    of_ether.merge_by(of_tokens, |ether, token| ether.0 <= token.0).map(|(_, it)| it).collect()
}

fn told_by(log: &Log, chain_id: u64) -> Vec<Movement> {
    let token = log.address;
    let fungible = |from, to, amount| Movement { asset: Asset::Erc20 { token }, from, to, amount };
    let numbered =
        |from, to, id, amount| Movement { asset: Asset::Numbered { token, id }, from, to, amount };
    // Many contracts that are no tokens have events of these names.
    let is_weth = chain_id == 1 && token == WRAPPED_ETHER;
    if is_ether_transfer(log) {
        Vec::new()
    } else if let Some(event) = decode::<Erc721::Transfer>(log, 4) {
        vec![numbered(event.from, event.to, event.id, U256::ONE)]
    } else if let Some(event) = decode::<Erc20::Transfer>(log, 3) {
        vec![fungible(event.from, event.to, event.amount)]
    } else if let Some(event) = decode::<Erc1155::TransferSingle>(log, 4) {
        vec![numbered(event.from, event.to, event.id, event.amount)]
    } else if let Some(event) = decode::<Erc1155::TransferBatch>(log, 4) {
        let items = event.ids.into_iter().zip(event.amounts);
        items.map(|(id, amount)| numbered(event.from, event.to, id, amount)).collect()
    } else if is_weth && let Some(event) = decode::<Weth::Deposit>(log, 2) {
        vec![fungible(Address::ZERO, event.to, event.amount)]
    } else if is_weth && let Some(event) = decode::<Weth::Withdrawal>(log, 2) {
        vec![fungible(event.from, Address::ZERO, event.amount)]
    } else {
        Vec::new()
    }
}

fn decode<Event: SolEvent>(log: &Log, topics: usize) -> Option<Event> {
    if log.topics().len() != topics || log.topics()[0] != Event::SIGNATURE_HASH {
        return None;
    }
    Event::decode_log_data(&log.data).ok()
}

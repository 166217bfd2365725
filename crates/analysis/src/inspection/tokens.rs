//! The symbols and decimals of tokens.

use crate::call::{CallError, CallOverrides, CallRequest, Simulation};
use alloy_primitives::{Address, Bytes, address};
use alloy_sol_types::{SolCall, sol};
use schemars::JsonSchema;
use serde::Serialize;
use substate_evm::{Executor, State, StateError};
use substate_model::{ChainRules, schema};
use substate_replayer::Subject;

pub(super) const WRAPPED_ETHER: Address = address!("0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2");

/// These keep their symbol and decimals in slots that transactions hardly ever read, so that few archives have them.
const ON_MAINNET: [(Address, &str, u8); 5] = [
    (WRAPPED_ETHER, "WETH", 18),
    (address!("0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"), "USDC", 6),
    (address!("0xdac17f958d2ee523a2206206994597c13d831ec7"), "USDT", 6),
    (address!("0x6b175474e89094c44da98b954eedeac495271d0f"), "DAI", 18),
    (address!("0x2260fac5e5542a773aa44fbcfedf7c193bc2c599"), "WBTC", 8),
];
const MAX_TOKENS: usize = 64;
const MAX_SYMBOL_LETTERS: usize = 16;
const QUESTION_GAS: u64 = 200_000;

sol! {
    function symbol() returns (string);
    function decimals() returns (uint8);
}

/// What is known of a token.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Token {
    /// The address of the token's contract.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// What it calls itself. Any token can take any symbol.
    pub symbol: Option<String>,
    /// How many digits of an amount follow the point.
    pub decimals: Option<u8>,
}

/// Asks each token, as the sender of `subject`. What needs unknown state is left out.
pub(super) fn describe(
    tokens: impl Iterator<Item = Address>,
    subject: Subject<'_>,
    before: &mut dyn State,
    rules: &ChainRules,
    executor: &mut Executor,
) -> Result<Vec<Token>, StateError> {
    let mut ask = |token: Address, selector: [u8; 4]| -> Result<Bytes, StateError> {
        let sender = subject.substate.message.from;
        let request = CallRequest::view(sender, token, selector.into(), QUESTION_GAS);
        let call = Simulation::new(request, subject.env.clone(), rules, CallOverrides::default());
        match call.and_then(|call| call.output(before, executor)) {
            Err(CallError::State(error)) if !matches!(error, StateError::Unknown(_)) => Err(error),
            answer => Ok(answer.unwrap_or_default()),
        }
    };
    let well_known: &[_] = if subject.env.chain_id == 1 { &ON_MAINNET } else { &[] };
    let mut described = Vec::new();
    for address in tokens.take(MAX_TOKENS) {
        if let Some(&(_, symbol, decimals)) = well_known.iter().find(|(own, ..)| *own == address) {
            described.push(Token {
                address,
                symbol: Some(symbol.into()),
                decimals: Some(decimals),
            });
            continue;
        }
        let symbol = symbolCall::abi_decode_returns(&ask(address, symbolCall::SELECTOR)?).ok();
        let decimals = ask(address, decimalsCall::SELECTOR)?;
        described.push(Token {
            address,
            symbol: symbol.filter(|symbol| is_presentable(symbol)),
            decimals: decimalsCall::abi_decode_returns_validate(&decimals).ok(),
        });
    }
    Ok(described)
}

/// A symbol stands beside amounts, so it must not pass for a part of one, or turn the text around.
fn is_presentable(symbol: &str) -> bool {
    (1..=MAX_SYMBOL_LETTERS).contains(&symbol.len())
        && symbol.bytes().all(|letter| letter.is_ascii_graphic())
        && symbol.contains(char::is_alphabetic)
}

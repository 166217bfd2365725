//! What Foundry needs of an endpoint that has only part of a chain's state.

use super::{
    endpoint::Endpoint,
    fault::{Fault, unavailable},
    state::code_of,
};
use alloy_eips::BlockId;
use alloy_primitives::{Address, U64, address, map::AddressSet};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{sync::LazyLock, time::Duration};
use substate_evm::State;
use substate_model::{CHEAT_CODES, TxPosition};
use substate_replayer::OnUnknown;

/// How forge, cast and anvil begin their `User-Agent`.
pub(super) const USER_AGENT: &str = "foundry/";

/// See [`Endpoint::hold_back`].
const HOLD_OF_A_BALANCE: Duration = Duration::from_millis(30);
const HOLD_OF_AN_ERROR: Duration = Duration::from_secs(1);

/// Sends forge's tests and scripts. What it creates with nonce 1 is the test contract.
const SENDER: Address = address!("0x1804c8AB1F12E6bbf3894d4083f33e07309d1f38");
const LIBRARY_DEPLOYER: Address = address!("0x1F95D37F27EA0dEA9C252FC09D5A6eaA97647353");
/// The CREATE2 factory and its deployer. Foundry installs the factory where it finds none.
const FACTORY: [Address; 2] = [
    address!("0x4e59b44847b379578588920cA78FbF26c0B4956C"),
    address!("0x3fAB184622Dc19b6109349B94811493BF2a45362"),
];
/// The accounts that anvil funds.
const ANVILS: [Address; 10] = [
    address!("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"),
    address!("0x70997970C51812dc3A010C7d01b50e0d17dc79C8"),
    address!("0x3C44CdDdB6a900fa2b585dd299e03d12FA4293BC"),
    address!("0x90F79bf6EB2c4f870365E785982E1f101E93b906"),
    address!("0x15d34AAf54267DB7D7c367839AAf71A00a2C6A65"),
    address!("0x9965507D1a55bcC2695C58ba16FB37d819B0A4dc"),
    address!("0x976EA74026E726554dB657fA54763abd0C3a0aa9"),
    address!("0x14dC79964da2C08b23698B3D3cc7Ca32193d9955"),
    address!("0x23618e81E3f5cdF7f54C3d65f7FBc0aBf5B21E8f"),
    address!("0xa0Ee7A142d267C1f36714E4a8F75612F20a79720"),
];
/// How many contracts a test, or each of Foundry's senders, may create without a node.
const CREATIONS: u64 = 64;

/// Foundry reads these before it puts its own accounts there, and stops at an error.
static OWN_ACCOUNTS: LazyLock<AddressSet> = LazyLock::new(|| {
    let creators = [SENDER, SENDER.create(1), LIBRARY_DEPLOYER, ANVILS[0]];
    let created =
        creators.into_iter().flat_map(|creator| (0..CREATIONS).map(move |it| creator.create(it)));
    created.chain(creators).chain([CHEAT_CODES]).chain(FACTORY).chain(ANVILS).collect()
});

impl Endpoint<'_> {
    /// `eth_getAccountInfo`, with which Foundry fills a fork. Only here is one of its own accounts
    /// taken for absent if nothing settles it.
    pub(super) fn account_info(&self, address: Address, block: BlockId) -> Result<Value, Fault> {
        self.after(self.require(block)?, |state| {
            if self.is_for_foundry && OWN_ACCOUNTS.contains(&address) {
                state.on_unknown = OnUnknown::guess_zero();
            }
            let account = state.account(address)?.unwrap_or_default();
            let code = code_of(account, state)?;
            Ok(json!({ "balance": account.balance, "nonce": U64::from(account.nonce), "code": code }))
        })
    }

    /// Delays the answer to a standard method, so that `eth_getAccountInfo` comes first.
    ///
    /// Foundry asks for a fork's first account in both ways at once. It keeps to the one that
    /// answers first, and gives up if that is an error.
    pub(super) fn hold_back(&self, method: &str, is_error: bool) {
        let delay = match method {
            _ if !self.is_for_foundry => return,
            "eth_getBalance" | "eth_getTransactionCount" | "eth_getCode" if is_error => {
                HOLD_OF_AN_ERROR
            }
            "eth_getBalance" => HOLD_OF_A_BALANCE,
            _ => return,
        };
        self.delay.set(delay);
    }

    /// Keeps a state that is not the block's own out of Foundry's cache for that block.
    ///
    /// That cache is on disk, and serves every fork whose block has the same values, whatever its
    /// URL. Of the values that forge compares, the gas limit matters least to a contract.
    pub(super) fn set_apart_in_foundrys_cache(&self, block: &mut Value) -> Result<(), Fault> {
        let [number, limit] = ["number", "gasLimit"].map(|key| U64::deserialize(&block[key]));
        let (true, Ok(number), Ok(limit)) = (self.is_for_foundry, number, limit) else {
            return Ok(());
        };
        let place = match &self.stop {
            Some(stop) if stop.stands_for(number.to()) => {
                let is_parent = number < stop.block.env.number;
                1 + 2 * u64::from(stop.index) + u64::from(is_parent)
            }
            _ => 0,
        };
        let guesses = if self.guesses_zero { 2 } else { u64::from(!self.knows_all_state()?) };
        block["gasLimit"] = json!(limit.saturating_add(U64::from(3 * place + guesses)));
        Ok(())
    }

    /// Foundry runs a transaction on the state of its block's parent, after those that the block
    /// lists before it. Around a stop, that is right only for the ones that have not run yet.
    pub(super) fn require_runnable(&self, tx: TxPosition) -> Result<(), Fault> {
        let Some(stop) = self.stop.as_ref().filter(|_| self.is_for_foundry) else { return Ok(()) };
        let first = TxPosition { block: stop.block.env.number, index: stop.index };
        if stop.stands_for(tx.block) && tx < first {
            let problem = format_args!("this URL starts at {first}, after {tx}: use /rpc/{tx}");
            return Err(unavailable(problem));
        }
        Ok(())
    }
}

use crate::{
    accounts::Accounts,
    contracts::{
        self, Batcher, CHECKOUT, CLAIM_TOKENS, Checkout, POOL, PROXY, Pool, TOKEN, Token, WALLET,
        units,
    },
    draft::Intent,
    schedule::is_active,
};
use alloy_primitives::{Address, U256, keccak256};
use alloy_sol_types::SolCall;
use rand::{Rng, RngExt, seq::IndexedRandom};
use substate_model::Fork;

/// Half the pool's opening price, so that purchases go on succeeding as the price drifts.
const MIN_TOKENS_PER_ETHER: u64 = 500;

/// Something that an account sets out to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    SendEther,
    /// Sends ether to an address outside the genesis state.
    Save,
    SendTokens,
    SendProxiedTokens,
    Buy,
    Sell,
    /// Reverts from Istanbul on.
    PayWallet,
    /// Sends more tokens than exist, which reverts.
    Overdraw,
    CreateWallet,
    /// Delegates to the batcher and makes two calls through it.
    Batch,
    /// Publishes blobs.
    PostBlobs,
}

impl Action {
    /// Draws an action. Blobs are never drawn, since a block has room for only a few.
    pub(crate) fn pick(rng: &mut impl Rng, block: u64) -> Self {
        let weights = [
            (Self::SendEther, 150),
            (Self::Save, 20),
            (Self::SendTokens, 320),
            (Self::SendProxiedTokens, 230),
            (Self::Buy, 100),
            (Self::Sell, 160),
            (Self::PayWallet, if is_active(Fork::Istanbul, block) { 4 } else { 100 }),
            (Self::Overdraw, 10),
            (Self::CreateWallet, 1),
            (Self::Batch, if is_active(Fork::Prague, block) { 5 } else { 0 }),
        ];
        weights.choose_weighted(rng, |(_, weight)| *weight).expect("some weights are positive").0
    }

    /// The gas that it needs beyond its usual limit once state has a price of its own (EIP-8037).
    /// The usual limit of a call has room for one new slot.
    pub(crate) const fn extra_state_gas(self) -> u64 {
        match self {
            // An access list costs more too, and so does reaching a delegate.
            Self::SendEther => 10_000,
            Self::Save => 190_000,
            Self::Batch | Self::CreateWallet => 300_000,
            _ => 0,
        }
    }

    /// The transaction by which `sender` takes this action, or else the step that must come first,
    /// such as buying tokens before sending them. Notes the effects in `accounts`.
    pub(crate) fn intent(
        self,
        sender: usize,
        accounts: &mut Accounts,
        rng: &mut impl Rng,
    ) -> Intent {
        let peer = accounts.pick(rng);
        let to = accounts[peer].address;
        let tokens = rng.random_range(1..=100);
        let amount = units(tokens);
        let wei = units(1) / U256::from(rng.random_range(2..1_000));
        let account = &mut accounts[sender];

        match self {
            Self::SendEther => Intent::transfer(to, wei),
            // One such address for each account keeps the state bounded.
            Self::Save => Intent::transfer(Address::from_word(keccak256(account.address)), wei),
            Self::SendTokens | Self::Sell if account.tokens < tokens => {
                Self::Buy.intent(sender, accounts, rng)
            }
            Self::SendTokens => {
                account.tokens -= tokens;
                accounts[peer].tokens += tokens;
                Intent::call(TOKEN, &Token::transferCall { to, amount })
            }
            Self::SendProxiedTokens if account.proxied_tokens < tokens => {
                account.proxied_tokens += CLAIM_TOKENS;
                Intent::call(PROXY, &Token::claimCall {})
            }
            Self::SendProxiedTokens => {
                account.proxied_tokens -= tokens;
                accounts[peer].proxied_tokens += tokens;
                Intent::call(PROXY, &Token::transferCall { to, amount })
            }
            Self::Buy => {
                account.tokens += MIN_TOKENS_PER_ETHER;
                let call = Pool::buyCall { minTokens: units(MIN_TOKENS_PER_ETHER) };
                Intent::call(POOL, &call).with_value(units(1) + wei)
            }
            Self::Sell if !account.has_approved_pool => {
                account.has_approved_pool = true;
                Intent::call(TOKEN, &APPROVE_POOL)
            }
            Self::Sell => {
                account.tokens -= tokens;
                Intent::call(POOL, &Pool::sellCall { tokens: amount, minEther: U256::ONE })
            }
            Self::PayWallet => {
                Intent::call(CHECKOUT, &Checkout::payCall { payee: WALLET }).with_value(wei)
            }
            Self::Overdraw => Intent::call(TOKEN, &Token::transferCall { to, amount: U256::MAX }),
            Self::CreateWallet => contracts::new_wallet(),
            Self::Batch => {
                account.has_approved_pool = true;
                account.proxied_tokens += CLAIM_TOKENS;
                let calls = vec![
                    Batcher::Call { target: TOKEN, data: APPROVE_POOL.abi_encode().into() },
                    Batcher::Call { target: PROXY, data: Token::claimCall {}.abi_encode().into() },
                ];
                Intent::call(account.address, &Batcher::executeCall { calls })
            }
            Self::PostBlobs => Intent::transfer(to, U256::ZERO),
        }
    }
}

const APPROVE_POOL: Token::approveCall = Token::approveCall { spender: POOL, amount: U256::MAX };

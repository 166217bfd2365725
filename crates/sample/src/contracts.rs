//! The addresses, interfaces and bytecode of the contracts under `contracts/`.

use crate::draft::Intent;
use alloy_eips::{eip2935, eip4788, eip7002, eip7251, eip8282};
use alloy_primitives::{Address, Bytes, U256, address, uint};
use alloy_sol_types::{SolValue, sol};

/// An ERC-20 token.
pub const TOKEN: Address = address!("0x2A1562b66A4a7FcCE89178b1694fB1688420FA84");
/// A constant-product exchange between ether and [`TOKEN`].
pub const POOL: Address = address!("0xF1C2A69163c8900D75EEf6a987BB2c4901874DfC");
/// A second token: a proxy that runs [`TOKEN`]'s code by `DELEGATECALL`.
pub const PROXY: Address = address!("0x021F784E49959F8aABF05c222668a7563a437F03");
/// A wallet that can be paid with a 2,300-gas stipend under Petersburg, but not from Istanbul on.
pub const WALLET: Address = address!("0xC814286E241EE2EA15C74557BEa9b9fC879B2DB0");
/// The contract that pays [`WALLET`] with that stipend.
pub const CHECKOUT: Address = address!("0xdA5D06E14411bC7eD21cc7A1D2Bc869191f14501");
/// The code that accounts delegate to under EIP-7702.
pub const BATCHER: Address = address!("0x7Fa20B0285D9FC455C14Ec7dae02AA66a146a66F");

/// What `Token.claim` gives.
pub(crate) const CLAIM_TOKENS: u64 = 1_000;

// Deep enough that millions of trades hardly move the price from 1,000 tokens an ether.
const POOL_ETHER: u64 = 10_000_000;
const POOL_TOKENS: u64 = 10_000_000_000;

sol! {
    interface Token {
        function claim();
        function approve(address spender, uint256 amount);
        function transfer(address to, uint256 amount);
    }

    interface Pool {
        function buy(uint256 minTokens);
        function sell(uint256 tokens, uint256 minEther);
    }

    interface Checkout {
        function pay(address payee);
    }

    interface Batcher {
        struct Call {
            address target;
            bytes data;
        }

        function execute(Call[] calls);
    }
}

macro_rules! bytecode {
    ($name:literal) => {
        include_str!(concat!("../contracts/bytecode/", $name, ".hex"))
            .trim_end()
            .parse::<Bytes>()
            .expect("solc writes hexadecimal")
    };
}

/// Whole ether or whole tokens, in their smallest unit.
pub(crate) fn units(whole: u64) -> U256 {
    U256::from(whole) * uint!(1_000_000_000_000_000_000_U256)
}

/// The deployer's first transactions. Their order decides the addresses above.
pub(crate) fn deployment() -> [Intent; 7] {
    let with_token = |code: Bytes| [&code[..], &TOKEN.abi_encode()].concat().into();
    [
        Intent::create(bytecode!("Token")),
        Intent::create(with_token(bytecode!("Pool"))).with_value(units(POOL_ETHER)),
        Intent::create(with_token(bytecode!("Proxy"))),
        new_wallet(),
        Intent::create(bytecode!("Checkout")),
        Intent::create(bytecode!("Batcher")),
        Intent::call(TOKEN, &Token::transferCall { to: POOL, amount: units(POOL_TOKENS) }),
    ]
}

pub(crate) fn new_wallet() -> Intent {
    Intent::create(bytecode!("Wallet"))
}

pub(crate) fn system_contracts() -> impl Iterator<Item = (Address, Bytes)> {
    [
        (eip4788::BEACON_ROOTS_ADDRESS, bytecode!("BeaconRoots")),
        (eip2935::HISTORY_STORAGE_ADDRESS, bytecode!("BlockHashes")),
        (eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_ADDRESS, bytecode!("EmptyQueue")),
        (eip7251::CONSOLIDATION_REQUEST_PREDEPLOY_ADDRESS, bytecode!("EmptyQueue")),
        (eip8282::BUILDER_DEPOSIT_CONTRACT_ADDRESS, bytecode!("EmptyQueue")),
        (eip8282::BUILDER_EXIT_CONTRACT_ADDRESS, bytecode!("EmptyQueue")),
    ]
    .into_iter()
}

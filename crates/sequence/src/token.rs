//! Asking and using ERC-20 tokens and ERC-4626 vaults.

use crate::{AGENT, Node, Runner, STRANGER, Step, word_of};
use alloy_primitives::{Address, Selector, U256, fixed_bytes};
use substate_evm::StateError;

/// `transfer(address,uint256)`
pub const TRANSFER: Selector = fixed_bytes!("a9059cbb");
/// `transferFrom(address,address,uint256)`
pub const TRANSFER_FROM: Selector = fixed_bytes!("23b872dd");
/// `approve(address,uint256)`
pub const APPROVE: Selector = fixed_bytes!("095ea7b3");
/// The functions with which a holder uses a token.
pub const MOVES: [Selector; 3] = [TRANSFER, TRANSFER_FROM, APPROVE];
/// `balanceOf(address)`
pub const BALANCE_OF: Selector = fixed_bytes!("70a08231");
/// `totalSupply()`
pub const TOTAL_SUPPLY: Selector = fixed_bytes!("18160ddd");
/// `decimals()`
pub const DECIMALS: Selector = fixed_bytes!("313ce567");
/// A vault's `asset()`
pub const ASSET: Selector = fixed_bytes!("38d52e0f");
/// A vault's `deposit(uint256,address)`
pub const DEPOSIT: Selector = fixed_bytes!("6e553f65");

/// Those of ether, and of a token that does not say.
pub const USUAL_DECIMALS: u8 = 18;
const MAX_DECIMALS: u8 = 36;

impl Runner<'_> {
    /// The first word that a contract answers the stranger.
    pub fn view(
        &mut self,
        node: &Node,
        contract: Address,
        selector: Selector,
        arguments: &[U256],
    ) -> Result<Option<U256>, StateError> {
        self.ask(node, &Step::call(STRANGER, contract, selector, arguments))
    }

    /// `None` if the contract is no token.
    pub fn balance_of(
        &mut self,
        node: &Node,
        token: Address,
        holder: Address,
    ) -> Result<Option<U256>, StateError> {
        self.view(node, token, BALANCE_OF, &[word_of(holder)])
    }

    /// What the stranger and its contract hold together; `None` if the contract is no token.
    pub fn strangers_balance(
        &mut self,
        node: &Node,
        token: Address,
    ) -> Result<Option<U256>, StateError> {
        let Some(own) = self.balance_of(node, token, STRANGER)? else { return Ok(None) };
        Ok(self.balance_of(node, token, AGENT)?.map(|agents| own.saturating_add(agents)))
    }

    /// How many digits of a token's amounts follow the point.
    pub fn decimals(&mut self, node: &Node, token: Address) -> Result<u8, StateError> {
        let answer = self.view(node, token, DECIMALS, &[])?.filter(|it| *it <= MAX_DECIMALS);
        Ok(answer.map_or(USUAL_DECIMALS, |decimals| decimals.to()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::keccak256;

    #[test]
    fn selectors_are_those_of_the_standards() {
        for (selector, signature) in [
            (TRANSFER, "transfer(address,uint256)"),
            (TRANSFER_FROM, "transferFrom(address,address,uint256)"),
            (APPROVE, "approve(address,uint256)"),
            (BALANCE_OF, "balanceOf(address)"),
            (TOTAL_SUPPLY, "totalSupply()"),
            (DECIMALS, "decimals()"),
            (ASSET, "asset()"),
            (DEPOSIT, "deposit(uint256,address)"),
        ] {
            assert_eq!(selector[..], keccak256(signature)[..4], "{signature}");
        }
    }
}

//! The functions, events and errors of common standards, which need no ABI from the user.

use crate::{Artifact, Symbols};
use alloy_json_abi::JsonAbi;
use std::sync::LazyLock;

static STANDARDS: LazyLock<Artifact> = LazyLock::new(|| {
    let lines = include_str!("standards.txt").lines();
    let items = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let abi = JsonAbi::parse(items).expect("the list is well formed");
    Artifact::of(&[&serde_json::json!(abi)]).expect("it is an ABI")
});

impl Symbols {
    /// Also knows ERC-20, 721, 1155, 4337 and 4626, and the commonest contracts. What it knew before goes first.
    pub fn with_standards(mut self) -> Self {
        self.add(None, &STANDARDS);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::{Address, fixed_bytes};

    #[test]
    fn selectors_are_those_that_the_chain_uses() {
        let symbols = Symbols::default().with_standards();
        for (selector, name) in [
            (fixed_bytes!("a9059cbb"), "transfer"),
            (fixed_bytes!("42842e0e"), "safeTransferFrom"),
            (fixed_bytes!("2eb2c2d6"), "safeBatchTransferFrom"),
            (fixed_bytes!("ba087652"), "redeem"),
            (fixed_bytes!("1fad948c"), "handleOps"),
            (fixed_bytes!("765e827f"), "handleOps"),
            (fixed_bytes!("d0e30db0"), "deposit"),
        ] {
            let found = symbols.function_name(Address::ZERO, Some(selector)).unwrap();
            assert!(found.ends_with(&format!(".{name}")), "{found}");
        }
    }
}

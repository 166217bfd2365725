use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::str::FromStr;
use strum::VariantArray;

/// A set of EVM rules.
///
/// Forks that change only the difficulty bomb or the blob limits are part of
/// [`ChainRules`](crate::ChainRules). The discriminants are stored in archives.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
    strum::Display,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[repr(u8)]
#[expect(missing_docs, reason = "the names are Ethereum's own")]
pub enum Fork {
    #[default]
    Frontier = 0,
    Homestead = 1,
    TangerineWhistle = 2,
    SpuriousDragon = 3,
    Byzantium = 4,
    Petersburg = 5,
    Istanbul = 6,
    Berlin = 7,
    London = 8,
    Paris = 9,
    Shanghai = 10,
    Cancun = 11,
    Prague = 12,
    Osaka = 13,
    Amsterdam = 14,
}

impl Fork {
    /// Every fork, oldest first.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The one after it; the newest has only itself.
    pub fn next(self) -> Self {
        Self::from_repr(self as u8 + 1).unwrap_or(self)
    }
}

impl FromStr for Fork {
    type Err = UnknownFork;

    fn from_str(name: &str) -> Result<Self, UnknownFork> {
        let letters = |name: &str| name.replace(['-', '_', ' '], "").to_ascii_lowercase();
        let wanted = letters(name);
        Ok(match wanted.as_str() {
            "dao" => Self::Homestead,
            "tangerine" | "eip150" => Self::TangerineWhistle,
            "spurious" | "eip158" => Self::SpuriousDragon,
            // Constantinople's EIP-1283 never ran on mainnet, and revm does not have it.
            "constantinople" | "constantinoplefix" | "stpetersburg" => Self::Petersburg,
            "muirglacier" => Self::Istanbul,
            "arrowglacier" | "grayglacier" => Self::London,
            "merge" | "themerge" => Self::Paris,
            "shapella" => Self::Shanghai,
            "dencun" => Self::Cancun,
            "pectra" => Self::Prague,
            "fusaka" | "bpo1" | "bpo2" => Self::Osaka,
            "glamsterdam" => Self::Amsterdam,
            _ => *(Self::ALL.iter())
                .find(|fork| letters(&fork.to_string()) == wanted)
                .ok_or_else(|| UnknownFork(name.to_owned()))?,
        })
    }
}

/// A name that is no [`Fork`].
#[derive(Debug, thiserror::Error)]
#[error("unknown fork `{0}`; the forks are {names}", names = fork_names())]
pub struct UnknownFork(String);

fn fork_names() -> String {
    Fork::ALL.iter().map(Fork::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_in_any_case_and_by_alias() {
        for name in ["tangerine-whistle", "TangerineWhistle", "TANGERINE_WHISTLE", "EIP-150"] {
            assert_eq!(name.parse::<Fork>().unwrap(), Fork::TangerineWhistle);
        }
        assert_eq!("Merge".parse::<Fork>().unwrap(), Fork::Paris);
        assert!("lisbon".parse::<Fork>().unwrap_err().to_string().contains("berlin, london"));
    }
}

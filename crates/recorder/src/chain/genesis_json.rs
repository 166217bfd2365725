//! The text of a genesis file, as geth reads it: keys in any letter case, of which the last counts,
//! and unknown ones passed over; `null` for a value that is not there; numbers in any form.

use crate::InputError;
use alloy_eips::eip7840::BlobParams;
use alloy_genesis::{ChainConfig, CliqueConfig, Genesis, GenesisAccount};
use alloy_primitives::{Address, B256, U256};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;
use serde_with::serde_as;
use std::collections::BTreeMap;
use substate_files::{MAX_VALUES, limit_values, parse_long_json, parse_part};
use substate_model::{Activation, ForeignRule};

/// Room for two million funded accounts.
const MAX_GENESIS_VALUES: usize = 4 * MAX_VALUES;
/// Keys of `config` that look like a fork or an engine, and change no block.
const IDLE_KEYS: [&str; 3] = ["ethash", "mergeNetsplitBlock", "mergeForkBlock"];

/// What a genesis file says.
pub(super) struct GethGenesis {
    pub(super) genesis: Genesis,
    pub(super) gas_used: u64,
    pub(super) foreign: Vec<ForeignRule>,
}

impl GethGenesis {
    pub(super) fn parse(document: &str) -> Result<Self, InputError> {
        let Entries(entries) = parse_long_json(document, MAX_GENESIS_VALUES)?;
        let mut file = Object { document, path: String::new(), entries };
        let lacking =
            |key| InputError::Invalid(format!("it has no `{key}`, so it is no geth genesis file"));
        let mut settings = file.object("config")?.ok_or_else(|| lacking("config"))?;
        let config = chain_config(&mut settings)?;
        let foreign = foreign_rules(settings, &config)?;
        let genesis = Genesis {
            config,
            alloc: allocation(&file.object("alloc")?.ok_or_else(|| lacking("alloc"))?)?,
            nonce: file.number("nonce")?.unwrap_or(0),
            timestamp: file.number("timestamp")?.unwrap_or(0),
            extra_data: file.value("extraData")?.unwrap_or_default(),
            gas_limit: file.number("gasLimit")?.unwrap_or(0),
            difficulty: file.big_number("difficulty")?.unwrap_or_default(),
            mix_hash: file.value("mixHash")?.unwrap_or_default(),
            coinbase: file.value("coinbase")?.unwrap_or_default(),
            base_fee_per_gas: file.number("baseFeePerGas")?.map(u128::from),
            excess_blob_gas: file.number("excessBlobGas")?,
            blob_gas_used: file.number("blobGasUsed")?,
            slot_number: file.number("slotNumber")?,
            number: file.number("number")?,
            parent_hash: file.value("parentHash")?,
        };
        Ok(Self { genesis, gas_used: file.number("gasUsed")?.unwrap_or(0), foreign })
    }
}

fn chain_config(config: &mut Object<'_>) -> Result<ChainConfig, InputError> {
    Ok(ChainConfig {
        chain_id: config.number("chainId")?.unwrap_or(1),
        homestead_block: config.number("homesteadBlock")?,
        dao_fork_block: config.number("daoForkBlock")?,
        dao_fork_support: config.value("daoForkSupport")?.unwrap_or(false),
        eip150_block: config.number("eip150Block")?,
        eip155_block: config.number("eip155Block")?,
        eip158_block: config.number("eip158Block")?,
        byzantium_block: config.number("byzantiumBlock")?,
        constantinople_block: config.number("constantinopleBlock")?,
        petersburg_block: config.number("petersburgBlock")?,
        istanbul_block: config.number("istanbulBlock")?,
        muir_glacier_block: config.number("muirGlacierBlock")?,
        berlin_block: config.number("berlinBlock")?,
        london_block: config.number("londonBlock")?,
        arrow_glacier_block: config.number("arrowGlacierBlock")?,
        gray_glacier_block: config.number("grayGlacierBlock")?,
        terminal_total_difficulty: config.big_number("terminalTotalDifficulty")?,
        shanghai_time: config.number("shanghaiTime")?,
        cancun_time: config.number("cancunTime")?,
        prague_time: config.number("pragueTime")?,
        osaka_time: config.number("osakaTime")?,
        bpo1_time: config.number("bpo1Time")?,
        bpo2_time: config.number("bpo2Time")?,
        bpo3_time: config.number("bpo3Time")?,
        bpo4_time: config.number("bpo4Time")?,
        bpo5_time: config.number("bpo5Time")?,
        amsterdam_time: config.number("amsterdamTime")?,
        bogota_time: config.number("bogotaTime")?,
        deposit_contract_address: config.value("depositContractAddress")?,
        clique: config.object("clique")?.map(|_| CliqueConfig { period: None, epoch: None }),
        blob_schedule: config
            .object("blobSchedule")?
            .map(blob_schedule)
            .transpose()?
            .unwrap_or_default(),
        ..ChainConfig::default()
    })
}

fn blob_schedule(mut schedule: Object<'_>) -> Result<BTreeMap<String, BlobParams>, InputError> {
    let mut forks = BTreeMap::new();
    for fork in ["cancun", "prague", "osaka", "bpo1", "bpo2", "bpo3", "bpo4", "bpo5"] {
        let Some(mut limits) = schedule.object(fork)? else { continue };
        // geth gives Osaka the limits of Prague, whatever the file lists for it.
        if fork == "osaka" {
            forks.extend(forks.get("prague").map(|prague| (fork.to_owned(), *prague)));
            continue;
        }
        let Some(fraction @ 1..) = limits.number("baseFeeUpdateFraction")? else {
            let problem = format!("{}baseFeeUpdateFraction: it must be above zero", limits.path);
            return Err(InputError::Invalid(problem));
        };
        let limits = BlobParams {
            target_blob_count: limits.number("target")?.unwrap_or(0),
            max_blob_count: limits.number("max")?.unwrap_or(0),
            update_fraction: fraction.into(),
            ..BlobParams::cancun()
        };
        forks.insert(fork.to_owned(), limits);
    }
    Ok(forks)
}

/// The forks and engines among the keys that are `left` once the `known` ones are read.
fn foreign_rules(
    mut left: Object<'_>,
    known: &ChainConfig,
) -> Result<Vec<ForeignRule>, InputError> {
    let rule = |name: &str, from| ForeignRule {
        name: name.into(),
        from,
        until: None,
        is_pervasive: false,
    };
    let mut rules = Vec::new();
    if let Some(time) = left.number("binaryTrieTime")? {
        rules.push(ForeignRule {
            is_pervasive: true,
            ..rule("binaryTrieTime", Activation::Timestamp(time))
        });
    }
    // The limit of code size may come later than the rest of Spurious Dragon.
    let by_block =
        left.number("eip170Block")?.map(|block| ("eip170Block", Activation::Block(block)));
    let by_time =
        left.number("eip170Time")?.map(|time| ("eip170Time", Activation::Timestamp(time)));
    if let Some((name, until)) = by_time.or(by_block)
        && let Some(from) = known.eip158_block.map(Activation::Block)
        && from != until
    {
        rules.push(ForeignRule { until: Some(until), ..rule(name, from) });
    }
    for key in IDLE_KEYS {
        left.take(key);
    }
    for (key, value) in &left.entries {
        let name = key.to_ascii_lowercase();
        let from = match value.get().parse::<u64>() {
            Ok(time) if name.ends_with("time") => Activation::Timestamp(time),
            Ok(block) if name.ends_with("block") => Activation::Block(block),
            _ if value.get().starts_with('{') => Activation::Block(0),
            _ => continue,
        };
        rules.push(rule(&key.escape_debug().take(64).collect::<String>(), from));
    }
    Ok(rules)
}

fn allocation(alloc: &Object<'_>) -> Result<BTreeMap<Address, GenesisAccount>, InputError> {
    let mut accounts = BTreeMap::new();
    for (key, value) in &alloc.entries {
        let address = key
            .strip_prefix("0X")
            .unwrap_or(key)
            .parse()
            .map_err(|_| alloc.bad_key(key, "an address"))?;
        let mut fields = alloc.inner(key, value)?;
        let account = GenesisAccount::default()
            .with_balance(fields.big_number("balance")?.unwrap_or_default())
            .with_nonce(fields.number("nonce")?)
            .with_code(fields.value("code")?)
            .with_storage(fields.object("storage")?.as_ref().map(storage).transpose()?);
        accounts.insert(address, account);
    }
    Ok(accounts)
}

fn storage(slots: &Object<'_>) -> Result<BTreeMap<B256, B256>, InputError> {
    let slot = |(key, value): &(String, &RawValue)| {
        let Word(value) = slots.parse(key, value)?;
        Ok((hex_word(key).ok_or_else(|| slots.bad_key(key, "a slot"))?, value))
    };
    slots.entries.iter().map(slot).collect()
}

/// The members of a JSON object, in their order and with repeats.
#[serde_as]
#[derive(Deserialize)]
struct Entries<'a>(
    #[serde(borrow)]
    #[serde_as(as = "serde_with::Map<_, _>")]
    Vec<(String, &'a RawValue)>,
);

/// A JSON object, from which each key is taken as it is read.
struct Object<'a> {
    document: &'a str,
    /// Empty, or with a dot at its end.
    path: String,
    entries: Vec<(String, &'a RawValue)>,
}

impl<'a> Object<'a> {
    fn take(&mut self, key: &str) -> Option<&'a RawValue> {
        let (_, value) =
            self.entries.extract_if(.., |(own, _)| own.eq_ignore_ascii_case(key)).last()?;
        (value.get() != "null").then_some(value)
    }

    fn parse<T: Deserialize<'a>>(&self, key: &str, value: &'a RawValue) -> Result<T, InputError> {
        parse_part(self.document, &format_args!("{}{}", self.path, key.escape_debug()), value.get())
    }

    fn value<T: Deserialize<'a>>(&mut self, key: &str) -> Result<Option<T>, InputError> {
        self.take(key).map(|value| self.parse(key, value)).transpose()
    }

    fn number(&mut self, key: &str) -> Result<Option<u64>, InputError> {
        Ok(self.value::<Number<64>>(key)?.map(|Number(number)| number.to()))
    }

    fn big_number(&mut self, key: &str) -> Result<Option<U256>, InputError> {
        Ok(self.value::<Number<256>>(key)?.map(|Number(number)| number))
    }

    fn object(&mut self, key: &str) -> Result<Option<Self>, InputError> {
        let Some(value) = self.take(key) else { return Ok(None) };
        if key != "alloc" {
            limit_values(value.get(), MAX_VALUES)?;
        }
        self.inner(key, value).map(Some)
    }

    fn inner(&self, key: &str, value: &'a RawValue) -> Result<Self, InputError> {
        let Entries(entries) = self.parse(key, value)?;
        Ok(Self { document: self.document, path: format!("{}{key}.", self.path), entries })
    }

    fn bad_key(&self, key: &str, what: &str) -> InputError {
        let key: String = key.escape_debug().take(100).collect();
        InputError::Invalid(format!("{}{key}: this key is not {what}", self.path))
    }
}

/// In decimal or in hex, with quotes or without. An empty text is zero.
struct Number<const BITS: usize>(U256);

impl<'de, const BITS: usize> Deserialize<'de> for Number<BITS> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(json)?.get().trim_matches('"');
        let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => U256::from_str_radix(digits, 16),
            None => U256::from_str_radix(text.strip_prefix('+').unwrap_or(text), 10),
        };
        match number {
            Ok(number) if number.bit_len() <= BITS => Ok(Self(number)),
            _ => Err(D::Error::custom(format_args!(
                "it is not a whole number of at most {BITS} bits"
            ))),
        }
    }
}

/// The value of a slot.
struct Word(B256);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let word = hex_word(&String::deserialize(json)?);
        word.map(Self).ok_or_else(|| D::Error::custom("it is not at most 32 bytes of hex"))
    }
}

/// Reads a slot's key or value, which is hex even without `0x`.
fn hex_word(text: &str) -> Option<B256> {
    U256::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok().map(B256::from)
}

//! What a scenario file says. The comments here are the descriptions in its JSON Schema.

use alloy_primitives::U256;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Map, Value};
use serde_with::{DefaultOnNull, OneOrMany, serde_as, skip_serializing_none};
use std::{borrow::Cow, ops::Deref};
use substate_model::{Fork, TxRef};
use substate_sequence::{Context, Invariant, Oracle, Reaction};
use substate_symbols::{amount, text_of};

/// Values by the paths of variables, such as `pool.reserves[token].amount`.
pub(crate) type Variables = IndexMap<String, Value>;

/// A test: a state, steps, and what is expected of them.
#[serde_as(schemars = false)]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    pub(crate) schema: Option<String>,
    /// What it tests.
    pub(crate) name: Option<Text>,
    /// Start from the state just before this recorded transaction.
    pub(crate) from: Option<TxRef>,
    /// Whether the file lists only a part of a real state, so that all else is unknown.
    pub(crate) partial: Option<bool>,
    /// The values in the file that are only guesses, in words. While there are any, `no_fault`
    /// cannot pass.
    pub(crate) guessed: Option<Vec<Text>>,
    /// What a value is taken to be that the archive does not settle.
    pub(crate) unknown: Option<Unknown>,
    /// The block that it starts in.
    pub(crate) block: Option<Block>,
    /// Settings for solc's standard JSON, such as `optimizer` and `remappings`.
    pub(crate) compiler: Option<Map<String, Value>>,
    /// How front-end steps run.
    pub(crate) browser: Option<Browser>,
    /// By name: a balance, or a table. The first is the sender where a step names none.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    #[schemars(with = "Option<IndexMap<String, AccountEntry>>")]
    pub(crate) accounts: IndexMap<String, AccountEntry>,
    /// By name. They are deployed in this order.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    #[schemars(with = "Option<IndexMap<String, Contract>>")]
    pub(crate) contracts: IndexMap<String, Contract>,
    /// Variables, by paths such as `pool.reserves[token].amount`.
    pub(crate) set: Option<Variables>,
    /// What happens, in order.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[schemars(with = "Option<Vec<Step>>")]
    pub(crate) steps: Vec<Step>,
    /// What holds at the end, and of all steps together.
    pub(crate) expect: Option<Expect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unknown {
    /// Reading it is an error. This is the default.
    Error,
    /// An unknown value is zero or absent, and the report lists it.
    Zero,
}

/// A block's values. Those left out stay as they are.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Block {
    pub(crate) fork: Option<Fork>,
    pub(crate) chain_id: Option<Text>,
    pub(crate) number: Option<Text>,
    /// Seconds since 1970, or a time such as `2030-01-31T12:00:00Z`.
    pub(crate) timestamp: Option<Text>,
    pub(crate) coinbase: Option<Text>,
    pub(crate) gas_limit: Option<Text>,
    pub(crate) base_fee: Option<Text>,
    pub(crate) blob_base_fee: Option<Text>,
    /// The beacon chain's slot, from Amsterdam on.
    pub(crate) slot_number: Option<Text>,
    /// Before the Merge, the difficulty.
    pub(crate) prev_randao: Option<Text>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Browser {
    /// URLs at which the page looks for a node. The scenario's chain answers there.
    pub(crate) rpc: Option<Vec<String>>,
    /// How long a step waits for an element or an expectation, such as `20 seconds`. Default: 5.
    pub(crate) timeout: Option<Text>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum AccountEntry {
    Balance(Option<Text>),
    Table(Account),
}

impl<'de> Deserialize<'de> for AccountEntry {
    /// Deriving this would hide which key of a table is wrong.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = match Value::deserialize(deserializer)? {
            table @ Value::Object(_) => Account::deserialize(table).map(Self::Table),
            single => Option::deserialize(single).map(Self::Balance),
        };
        entry.map_err(D::Error::custom)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Account {
    /// Without one, it follows from the name, and the wallet can sign for it.
    pub(crate) address: Option<Text>,
    pub(crate) balance: Option<Text>,
    pub(crate) nonce: Option<Text>,
}

/// A contract. It is deployed, unless it has `recorded`, `at` or `code`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Contract {
    /// A Solidity file, with `:Name` after it if it has several contracts.
    pub(crate) source: Option<String>,
    /// The file of a compiler's or an explorer's artifact, or its content.
    pub(crate) artifact: Option<Value>,
    /// The address of a contract in the archive, whose code and state are taken.
    pub(crate) recorded: Option<Text>,
    /// Where a step will create it. Nothing is deployed, and its artifact gives only names.
    pub(crate) at: Option<Text>,
    /// Where it is put.
    pub(crate) address: Option<Text>,
    /// The constructor's arguments: a list, or a table by name.
    pub(crate) args: Option<Value>,
    /// Who deploys it. Default: the account `deployer`.
    pub(crate) from: Option<Text>,
    /// What its constructor is sent.
    pub(crate) value: Option<Text>,
    /// The contract that it is a proxy of. EIP-1967 proxies need not say.
    pub(crate) implementation: Option<Text>,
    /// The contract that stands for each linked library.
    pub(crate) libraries: Option<IndexMap<String, Text>>,
    pub(crate) balance: Option<Text>,
    pub(crate) nonce: Option<Text>,
    /// Raw slots.
    pub(crate) storage: Option<IndexMap<String, Text>>,
    /// In a `partial` file, the keys of the slots that are known to be zero.
    pub(crate) zero_slots: Option<Vec<Text>>,
    /// The deployed code, in hex.
    pub(crate) code: Option<Text>,
}

/// One action, and what is expected of it. Either may be left out.
#[serde_as(schemars = false)]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    /// The step's title in the report.
    pub(crate) name: Option<Text>,
    /// `token.transfer(bob, 1 ether)`; with `args`, a name or a signature; or only a recipient.
    pub(crate) call: Option<Text>,
    /// A list, or a table by name.
    pub(crate) args: Option<Value>,
    /// Raw call data, in hex.
    pub(crate) data: Option<Text>,
    /// The sender; in the browser, the wallet's account from here on.
    pub(crate) from: Option<Text>,
    /// Ether sent.
    pub(crate) value: Option<Text>,
    /// The gas of the call.
    pub(crate) gas: Option<Text>,
    /// A name for what the call returns, or a list of names for several values. Later steps use
    /// it as `$name`.
    #[serde_as(deserialize_as = "Option<OneOrMany<_>>")]
    #[schemars(with = "Option<Texts>")]
    pub(crate) save: Option<Vec<Text>>,
    /// In a fuzz finding, what the stranger's contract does when it is called.
    pub(crate) reaction: Option<Reaction>,
    /// In a fuzz finding, the condition that the call runs under.
    pub(crate) context: Option<Context>,
    /// Runs the recorded transaction that the scenario starts from.
    pub(crate) replay: Option<bool>,
    /// Lets time pass, such as `2 days`, with a block for every twelve seconds.
    pub(crate) wait: Option<Text>,
    /// Changes the block's values.
    pub(crate) block: Option<Block>,
    /// Sets variables.
    pub(crate) set: Option<Variables>,
    /// Sets balances of ether, by account.
    pub(crate) balances: Option<IndexMap<String, Text>>,
    /// Opens a URL, or an HTML file. `{name}` stands for an address, here and in other page text.
    pub(crate) open: Option<Text>,
    /// Waits for an element: its text or label, `#id`, `.class`, `css:SELECTOR` or `xpath:PATH`.
    pub(crate) find: Option<Text>,
    /// Clicks an element.
    pub(crate) click: Option<Text>,
    /// Replaces the text of a field.
    #[serde(rename = "type")]
    pub(crate) typed: Option<Text>,
    /// Chooses an option, by its text or value.
    pub(crate) select: Option<Text>,
    /// The element to type or select in. Default: the one found last.
    #[serde(rename = "in")]
    pub(crate) element: Option<Text>,
    /// What must hold afterwards.
    pub(crate) expect: Option<Expect>,
}

/// A number may start with `<`, `<=`, `>`, `>=` or `!=`.
#[serde_as(schemars = false)]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    /// `true`, the reason's text, or an error such as `TooLittle(1, _)`. Otherwise it must succeed.
    pub(crate) reverts: Option<Value>,
    /// Whether it may succeed or fail alike.
    pub(crate) may_revert: Option<bool>,
    /// The result; a list for several.
    pub(crate) returns: Option<Value>,
    /// Events in their order, such as `token.Transfer(alice, _, 5)`. An empty list means none.
    pub(crate) events: Option<Vec<Text>>,
    /// By path.
    pub(crate) variables: Option<Variables>,
    /// Ether, by account.
    pub(crate) balances: Option<IndexMap<String, Text>>,
    /// A comparison or a list of them, written as invariants are, such as
    /// `vault.totalAssets() == $before + 1 ether`.
    #[serde_as(deserialize_as = "Option<OneOrMany<_>>")]
    #[schemars(with = "Option<Texts>")]
    pub(crate) holds: Option<Vec<Text>>,
    /// The gas of the execution.
    pub(crate) gas: Option<Text>,
    /// What the page shows.
    pub(crate) text: Option<Text>,
    /// What it does not show.
    pub(crate) no_text: Option<Text>,
    /// A fault that the fuzzer's oracle must not find in this call.
    pub(crate) no_fault: Option<NoFault>,
}

impl Expect {
    /// Whether it would hold whatever happens. An empty list of `events` says that there are none.
    pub(crate) fn is_empty(&self) -> bool {
        let Value::Object(keys) = serde_json::json!(self) else { unreachable!("it is a struct") };
        keys.iter().all(|(key, value)| match (key.as_str(), value) {
            ("variables" | "balances", Value::Object(entries)) => entries.is_empty(),
            ("holds", Value::Array(conditions)) => conditions.is_empty(),
            _ => false,
        })
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoFault {
    pub(crate) oracle: Oracle,
    /// The contracts under test.
    #[serde(rename = "in")]
    pub(crate) contracts: Vec<Text>,
    /// For the oracle `invariant`.
    #[schemars(with = "Option<String>")]
    pub(crate) invariant: Option<Invariant>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline, description = "")]
#[expect(dead_code, reason = "only its schema is used")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

/// A single value, which may be written as a number.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Text(pub(crate) String);

impl Text {
    pub(crate) fn of(value: impl ToString) -> Option<Self> {
        Some(Self(value.to_string()))
    }

    pub(crate) fn amount<T: TryFrom<U256>>(&self) -> Result<T, String> {
        T::try_from(amount(&self.0.as_str().into())?)
            .map_err(|_| format!("{} is too large", self.0))
    }

    pub(crate) fn bytes(&self) -> Result<alloy_primitives::Bytes, String> {
        self.0.trim().parse().map_err(|error| format!("it is not hexadecimal: {error}"))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        text_of(&value).map(|text| Self(text.into_owned())).map_err(D::Error::custom)
    }
}

impl JsonSchema for Text {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

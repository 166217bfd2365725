use crate::{
    Artifact, Book, Decoded, Field, Variable, Watch, amount,
    storage::{Layout, Place},
    syntax::{Access, parse_path},
    unknown,
};
use alloy_json_abi::{Error, Event, Function};
use alloy_primitives::{
    Address, B256, Log, Selector, U256,
    map::{AddressMap, HashMap},
};
use itertools::Itertools;
use serde_json::Value;

/// All that is known by name of some accounts and contracts.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// Their names.
    pub book: Book,
    contracts: AddressMap<Artifact>,
    /// What a proxy has: its present implementation's artifacts, and then its own.
    proxies: AddressMap<Vec<Artifact>>,
    everywhere: Vec<Artifact>,
    functions: HashMap<Selector, Vec<(Artifact, Function)>>,
    events: HashMap<B256, Vec<(Artifact, Event)>>,
    errors: HashMap<Selector, Vec<(Artifact, Error)>>,
}

impl Symbols {
    /// Learns an ABI, which then serves for any contract, and with an address a layout too.
    pub fn add(&mut self, address: Option<Address>, artifact: &Artifact) {
        if !self.everywhere.contains(artifact) {
            self.everywhere.push(artifact.clone());
            for function in artifact.abi().functions() {
                self.functions
                    .entry(function.selector())
                    .or_default()
                    .push((artifact.clone(), function.clone()));
            }
            for event in artifact.abi().events().filter(|event| !event.anonymous) {
                self.events
                    .entry(event.selector())
                    .or_default()
                    .push((artifact.clone(), event.clone()));
            }
            for error in artifact.abi().errors() {
                self.errors
                    .entry(error.selector())
                    .or_default()
                    .push((artifact.clone(), error.clone()));
            }
        }
        self.contracts.extend(address.map(|address| (address, artifact.clone())));
    }

    /// Learns that a proxy now runs another contract's code on its own storage.
    pub fn link(&mut self, proxy: Address, implementation: Address) {
        self.proxies.remove(&proxy);
        let all = self.artifacts(implementation).iter().chain(self.artifacts(proxy));
        self.proxies.insert(proxy, all.cloned().collect());
    }

    /// The variable in which a proxy of EIP-1967 keeps its implementation.
    pub fn implementation_slot() -> U256 {
        Layout::of_proxies().variable("eip1967_implementation").expect("it is built in").slot
    }

    /// What is known of one contract.
    pub fn artifacts(&self, address: Address) -> &[Artifact] {
        let own = self.contracts.get(&address).map_or(&[][..], std::slice::from_ref);
        self.proxies.get(&address).map_or(own, Vec::as_slice)
    }

    /// The single variables that a path and a value come to, each with its text.
    pub fn variables(
        &self,
        path: &str,
        literal: &Value,
        watch: &Watch,
    ) -> Result<Vec<(Variable<'_>, String)>, String> {
        let (owner, accesses) = parse_path(path)?;
        let address = self.book.address(owner)?;
        let own = self.artifacts(address).iter().filter_map(Artifact::layout).collect_vec();
        let layouts = || own.iter().copied().chain([Layout::of_proxies()]);
        let (start, rest) = match &accesses[..] {
            [Access::Member("slot"), Access::Key(key)]
                if layouts().all(|layout| layout.variable("slot").is_none()) =>
            {
                (Place::raw(amount(key)?), &[][..])
            }
            [Access::Member(name), rest @ ..] => {
                match layouts().find_map(|layout| layout.variable(name)) {
                    Some(place) => (place, rest),
                    None if let Some(excuse) = self.excuse(address, "storageLayout", name) => {
                        return Err(excuse);
                    }
                    None if own.is_empty() => {
                        return Err(format!(
                            "{owner} has no storage layout: have the compiler put `storageLayout` into its artifact, or write {owner}.slot[N]"
                        ));
                    }
                    None => {
                        return Err(unknown(
                            "variable",
                            name,
                            own.iter().flat_map(|layout| layout.names()),
                        ));
                    }
                }
            }
            _ => return Err(format!("name a variable of the contract, as in {owner}.total")),
        };
        let preimages = &mut *watch.preimages();
        let mut singles = Vec::new();
        let start = start.of(&self.book.name(address));
        let place = rest
            .iter()
            .try_fold(start, |place, access| place.follow(access, &self.book, preimages))?;
        place.spread(literal, &self.book, preimages, &mut singles)?;
        singles.iter().for_each(|(place, _)| _ = preimages.derive(&[], place.slot));
        Ok(singles.into_iter().map(|(place, text)| (Variable { address, place }, text)).collect())
    }

    /// Where the number is that a path names.
    pub fn field(&self, path: &str) -> Result<Field, String> {
        let variables = self.variables(path, &0.into(), &Watch::default())?;
        variables.iter().exactly_one().ok().and_then(|(variable, _)| variable.field()).ok_or_else(
            || {
                format!(
                    "`{}` is not a number, an address or a flag",
                    path.split_once('.').map_or(path, |it| it.1)
                )
            },
        )
    }

    /// The functions in a contract's own ABI.
    pub fn functions(&self, contract: Address) -> impl Iterator<Item = &Function> {
        let all = self.artifacts(contract).iter().flat_map(|artifact| artifact.abi().functions());
        all.unique_by(|function| function.selector())
    }

    /// The name of a function, by the contract's own ABI or else by any other.
    pub fn name_of(&self, contract: Address, selector: Selector) -> Option<String> {
        let (_, function) = self.ranked(contract, self.functions.get(&selector)).next()?;
        Some(function.name.escape_debug().to_string())
    }

    /// Why a contract lacks a name, if its artifact has left that out, or the whole `part`.
    pub(crate) fn excuse(&self, address: Address, part: &str, name: &str) -> Option<String> {
        self.artifacts(address).iter().find_map(|artifact| artifact.excuse(part, name))
    }

    /// Entries of an index, those of the contract itself first.
    fn ranked<'a, T>(
        &self,
        address: Address,
        entries: Option<&'a Vec<(Artifact, T)>>,
    ) -> impl Iterator<Item = &'a (Artifact, T)> {
        let own = self.artifacts(address);
        entries.into_iter().flatten().sorted_by_key(|(artifact, _)| !own.contains(artifact))
    }

    /// A call to a contract, and its result if that decodes.
    pub fn call(
        &self,
        to: Address,
        data: &[u8],
        output: &[u8],
    ) -> Option<(Decoded, Option<Decoded>)> {
        let mut functions =
            self.ranked(to, self.functions.get(&Selector::from(data.first_chunk()?)));
        functions.find_map(|(artifact, function)| Decoded::call(artifact, function, data, output))
    }

    /// Such as `Token.transfer`; `None` if neither the contract nor the function has a name.
    pub fn function_name(&self, contract: Address, selector: Option<Selector>) -> Option<String> {
        let function = selector.and_then(|selector| self.name_of(contract, selector));
        let function = function.map(|name| format!(".{name}"));
        (function.is_some() || !self.artifacts(contract).is_empty())
            .then(|| self.book.name(contract) + &function.unwrap_or_default())
    }

    /// Decodes a log. An anonymous event is known only by its shape, so it must be the only one of
    /// its contract that fits.
    pub fn event(&self, log: &Log) -> Option<Decoded> {
        self.event_by_topic(log).or_else(|| {
            let readings = anonymous_events(self.artifacts(log.address), log);
            readings.unique_by(|own| own.show(&self.book)).exactly_one().ok()
        })
    }

    /// Each event that a log can be. Any anonymous event may be that of a contract with no artifact.
    pub fn possible_events(&self, log: &Log) -> Vec<Decoded> {
        let own = self.artifacts(log.address);
        match self.event_by_topic(log) {
            Some(event) => vec![event],
            None if own.is_empty() => anonymous_events(&self.everywhere, log).collect(),
            None => anonymous_events(own, log).collect(),
        }
    }

    fn event_by_topic(&self, log: &Log) -> Option<Decoded> {
        if substate_model::is_ether_transfer(log) {
            return Decoded::ether_transfer(log);
        }
        let mut events = self.ranked(log.address, self.events.get(log.topics().first()?));
        events.find_map(|(artifact, event)| Decoded::event(Some(artifact), event, log))
    }

    /// The data of a revert.
    pub fn error(&self, data: &[u8]) -> Option<Decoded> {
        let custom = self.errors.get(&Selector::from(data.first_chunk()?)).into_iter().flatten();
        let built_in = Decoded::built_in_errors().iter().map(|error| (None, error));
        let mut errors = built_in.chain(custom.map(|(artifact, error)| (Some(artifact), error)));
        errors.find_map(|(artifact, error)| Decoded::error(artifact, error, data))
    }

    /// The names of all events.
    pub fn event_names(&self) -> impl Iterator<Item = &str> {
        self.everywhere.iter().flat_map(|artifact| artifact.abi().events.keys()).map(String::as_str)
    }

    /// The names of all errors.
    pub fn error_names(&self) -> impl Iterator<Item = &str> {
        let custom = self.everywhere.iter().flat_map(|artifact| artifact.abi().errors.keys());
        custom.map(String::as_str).chain(["Error", "Panic"])
    }
}

fn anonymous_events(artifacts: &[Artifact], log: &Log) -> impl Iterator<Item = Decoded> {
    artifacts.iter().flat_map(move |artifact| {
        let events = artifact.abi().events().filter(|event| event.anonymous);
        events.filter_map(move |event| Decoded::event(Some(artifact), event, log))
    })
}

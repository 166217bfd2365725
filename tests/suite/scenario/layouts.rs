//! Paths and slots, both ways, against what solc's own getters and setters do on random layouts.

use super::{changes, items};
use crate::support::Scratch;
use alloy_primitives::{I256, U256, hex};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const PRELUDE: &str = "pragma solidity ^0.8.20;
enum Mood { Calm, Glad, Cross }
type Cents is int48;
interface Peer {}
contract Proxy {
    constructor(address code) { assembly { sstore(0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc, code) } }
    fallback(bytes calldata data) external returns (bytes memory result) {
        address code;
        assembly { code := sload(0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc) }
        (, result) = code.delegatecall(data);
    }
}
";

/// A way to one value.
#[derive(Clone, Default)]
struct Leaf {
    /// As a scenario writes it, and as Solidity does, with parameters for keys.
    path: String,
    expression: String,
    /// The type and the text of each key.
    keys: Vec<(String, String)>,
    /// The path, the expression and the length of each dynamic array on the way.
    arrays: Vec<(String, String, usize)>,
    kind: String,
}

impl Leaf {
    fn then(&self, written: &str, solidity: &str) -> Self {
        Self {
            path: format!("{}{written}", self.path),
            expression: format!("{}{solidity}", self.expression),
            ..self.clone()
        }
    }
}

/// Extends a way that leads to a type, to some of its values.
type Ways = Box<dyn Fn(&mut Generator, Leaf) -> Vec<Leaf>>;

struct Generator {
    rng: ChaCha8Rng,
    structs: Vec<String>,
}

impl Generator {
    fn single(&mut self) -> String {
        let bytes = *[1, 1, 2, 3, 5, 8, 11, 16, 17, 20, 31, 32].choose(&mut self.rng).unwrap();
        let sized =
            [format!("uint{}", bytes * 8), format!("int{}", bytes * 8), format!("bytes{bytes}")];
        let others = ["bool", "address", "Mood", "Cents", "Peer", "string", "string", "bytes"]
            .map(String::from);
        [&sized[..], &sized, &others].concat().choose(&mut self.rng).unwrap().clone()
    }

    /// A value that is not zero, as reports write it.
    fn value(&mut self, kind: &str) -> String {
        let word = U256::from_be_bytes::<32>(self.rng.random());
        let length = *[1, 5, 31, 32, 33, 64, 70].choose(&mut self.rng).unwrap();
        let mut bytes = |length| {
            hex::encode_prefixed(Vec::from_iter(
                (0..length).map(|_| self.rng.random_range(1..=255_u8)),
            ))
        };
        let size = || kind.trim_start_matches(char::is_alphabetic).parse::<usize>().unwrap_or(48);
        match kind {
            "bool" => "true".into(),
            "Mood" => if word.bit(0) { "Glad" } else { "Cross" }.into(),
            "address" | "Peer" => bytes(20),
            "string" => {
                json!(format!("{},]\"é{}", &bytes(2)[2..], "x".repeat(length))[..length.max(9)])
                    .to_string()
            }
            "bytes" => bytes(length),
            _ if kind.starts_with("bytes") => bytes(size()),
            _ if kind.starts_with("uint") => (word >> (256 - size()) | U256::ONE).to_string(),
            _ => (I256::from_raw(word).asr(256 - size()) | I256::ONE).to_string(),
        }
    }

    /// A type, with ways to some of its values.
    fn kind(&mut self, depth: u32) -> (String, Ways) {
        match if depth == 0 { 0 } else { self.rng.random_range(0..6) } {
            0 | 1 => {
                let kind = self.single();
                (kind.clone(), Box::new(move |_, leaf| vec![Leaf { kind: kind.clone(), ..leaf }]))
            }
            2 => {
                let (key, (kind, inner)) = (self.single(), self.kind(depth - 1));
                (
                    format!("mapping({key} => {kind})"),
                    Box::new(move |generator, leaf| {
                        let text = generator.value(&key);
                        let mut leaf =
                            leaf.then(&format!("[{text}]"), &format!("[key{}]", leaf.keys.len()));
                        leaf.keys.push((key.clone(), text));
                        inner(generator, leaf)
                    }),
                )
            }
            3 | 4 => {
                let (length, is_dynamic, (kind, inner)) =
                    (self.rng.random_range(2..36), self.rng.random(), self.kind(depth - 1));
                (
                    format!(
                        "{kind}[{}]",
                        if is_dynamic { String::new() } else { length.to_string() }
                    ),
                    Box::new(move |generator, mut leaf| {
                        leaf.arrays.extend(
                            Option::from(is_dynamic)
                                .filter(|is: &bool| *is)
                                .map(|_| (leaf.path.clone(), leaf.expression.clone(), length)),
                        );
                        let indexes = [generator.rng.random_range(0..length - 1), length - 1]
                            .map(|index| format!("[{index}]"));
                        indexes
                            .iter()
                            .flat_map(|index| inner(generator, leaf.then(index, index)))
                            .collect()
                    }),
                )
            }
            _ => {
                let members =
                    Vec::from_iter((0..self.rng.random_range(1..5)).map(|_| self.kind(depth - 1)));
                let body: String = members
                    .iter()
                    .enumerate()
                    .map(|(index, (kind, _))| format!("{kind} m{index}; "))
                    .collect();
                self.structs.push(format!("struct S{} {{ {body}}}\n", self.structs.len()));
                (
                    format!("S{}", self.structs.len() - 1),
                    Box::new(move |generator, leaf| {
                        let members = members
                            .iter()
                            .enumerate()
                            .map(|(index, (_, inner))| (format!(".m{index}"), inner));
                        members
                            .flat_map(|(name, inner)| inner(generator, leaf.then(&name, &name)))
                            .collect()
                    }),
                )
            }
        }
    }

    /// Two bases and a contract, with a getter and a setter for each leaf.
    fn contract(&mut self) -> (String, Vec<Leaf>) {
        let mut bodies = [const { String::new() }; 3];
        let mut leaves = Vec::new();
        for index in 0..21 {
            let ((kind, inner), name) = (self.kind(3), format!("v{index}"));
            bodies[index / 7] += &format!("{kind} {name};\n");
            leaves.extend(inner(self, Leaf::default().then(&name, &name)).into_iter().take(6));
        }
        let located = |kind: &str| {
            if ["string", "bytes"].contains(&kind) { format!("{kind} memory") } else { kind.into() }
        };
        for (index, Leaf { expression, keys, arrays, kind, .. }) in leaves.iter().enumerate() {
            let keys = Vec::from_iter(
                keys.iter()
                    .enumerate()
                    .map(|(index, (kind, _))| format!("{} key{index}", located(kind))),
            );
            let growth: String = arrays
                .iter()
                .map(|(_, array, length)| {
                    format!("while ({array}.length < {length}) {array}.push(); ")
                })
                .collect();
            bodies[2] += &format!(
                "function get{index}({}) external view returns ({}) {{ return {expression}; }}\n",
                keys.join(", "),
                located(kind)
            );
            bodies[2] += &format!(
                "function set{index}({}) external {{ {growth}{expression} = value; }}\n",
                [keys, vec![format!("{} value", located(kind))]].concat().join(", ")
            );
        }
        let [first, second, own] = bodies;
        (
            format!(
                "{PRELUDE}{}contract A {{ {first} }}\ncontract B {{ {second} }}\ncontract Subject is A, B {{ {own} }}",
                self.structs.concat()
            ),
            leaves,
        )
    }
}

fn unquoted(text: &str) -> Value {
    serde_json::from_str::<String>(text).unwrap_or(text.into()).into()
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn paths_and_slots_agree_with_solc() {
    let seeds = std::env::var("SUBSTATE_LAYOUT_SEEDS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let scratch = Scratch::new();
        let mut generator = Generator { rng: ChaCha8Rng::seed_from_u64(seed), structs: Vec::new() };
        let (source, leaves) = generator.contract();
        scratch.write("Subject.sol", source);
        let call = |function: String, leaf: &Leaf, value: Option<&String>| {
            let arguments = Vec::from_iter(
                leaf.keys.iter().map(|(_, text)| text).chain(value).map(String::as_str),
            );
            format!("{function}({})", arguments.join(", "))
        };
        // `code` is written by solc's setters through a proxy, and `named` by path: twice, so that
        // strings shrink and grow.
        let mut steps = Vec::new();
        let mut written = Vec::new();
        for _ in 0..2 {
            written.clear();
            for (index, leaf) in leaves.iter().enumerate() {
                let value = generator.value(&leaf.kind);
                let lengths = leaf
                    .arrays
                    .iter()
                    .map(|(path, _, length)| (format!("named.{path}.length"), json!(length)));
                steps
                    .push(json!({ "call": call(format!("proxy.set{index}"), leaf, Some(&value)) }));
                steps.push(json!({ "set": Value::from_iter(lengths.chain([(format!("named.{}", leaf.path), unquoted(&value))])) }));
                written.push(value);
            }
        }
        for (index, (leaf, value)) in leaves.iter().zip(&written).enumerate() {
            let variables = json!({ format!("proxy.{}", leaf.path): unquoted(value) });
            steps.push(json!({ "call": call(format!("named.get{index}"), leaf, None), "expect": { "returns": unquoted(value), "variables": variables } }));
        }
        let contracts = json!({
            "named": { "source": "Subject.sol" },
            "proxy": { "source": "Subject.sol:Proxy", "args": ["named"] },
        });
        let compiler = json!({ "optimizer": { "enabled": seed % 2 == 0 } });
        // The contract is larger than a creation may leave.
        let mut scenario = json!({ "compiler": compiler, "contracts": contracts, "steps": steps });
        scenario["contracts"]["named"]["address"] = json!(format!("0x{}", "11".repeat(20)));
        let outcome = scratch.scenario(&scenario, 0);
        for (pair, (leaf, value)) in items(&outcome["steps"])
            .collect::<Vec<_>>()
            .chunks(2)
            .skip(leaves.len())
            .zip(leaves.iter().zip(&written))
        {
            let [by_solc, by_path] = [pair[0], pair[1]].map(|step| changes(&step["changes"]));
            assert_eq!(
                Vec::from_iter(by_solc.iter().map(|line| line.replacen("proxy", "named", 1))),
                by_path
            );
            let is_named = |line: &String| {
                line.starts_with(&format!("proxy.{}: ", leaf.path))
                    && line.ends_with(&format!(" -> {value}"))
            };
            assert!(
                by_solc.len() <= 1 && by_solc.iter().all(is_named),
                "{}: {by_solc:?}",
                leaf.path
            );
        }

        // By themselves, the setters' slots are named from the hashes of the run alone.
        scenario["steps"] = steps.into_iter().step_by(2).take(leaves.len()).collect();
        for (step, leaf) in items(&scratch.scenario(&scenario, 0)["steps"]).zip(&leaves) {
            let names = items(&step["changes"]).map(|change| change["name"].as_str().unwrap());
            assert_eq!(
                Vec::from_iter(names.filter(|name| !name.ends_with(".length"))),
                [format!("proxy.{}", leaf.path)]
            );
        }
    }
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn what_cannot_be_named_is_raw_and_what_is_cut_off_is_cleared() {
    let scratch = Scratch::new();
    scratch.write("Base.sol", "contract Base { uint8 private gap = 1; }");
    scratch.write("Odd.sol", r#"import "./Base.sol";
        library Sums { function twice(uint256 a) external pure returns (uint256) { return 2 * a; } }
        contract Odd is Base {
            uint8 private gap = 2;
            mapping(uint8 => uint256) counts;
            uint64[] public list;
            string public text;
            function scribble() external { assembly {
                sstore(0, or(sload(0), shl(200, 1)))
                sstore(99, 5)
                mstore(0, calldatasize()) mstore8(0, 1) mstore(32, counts.slot) sstore(keccak256(0, 64), 6)
            } }
            function regrow() external returns (uint256) { list.push(); return Sums.twice(list[1] + list[0]); }
            function shout() external { text = "\x1b[2J\u009b"; }
        }"#);
    let outcome = scratch.scenario(
        "
contracts:
  Sums: {source: 'Odd.sol:Sums'}
  odd: {source: Odd.sol}
set: {odd.list: [7, 8, 9]}
steps:
  - {call: odd.scribble, expect: {variables: {'odd.gap#1': 1, 'odd.gap#2': 2, 'odd.slot[99]': 5}}}
  - set: {odd.list: [4]}
  - {call: odd.regrow, expect: {returns: 8}}
  - call: odd.shout",
        0,
    );
    let names = Vec::from_iter(
        items(&outcome["steps"][0]["changes"]).map(|change| change["name"].as_str().unwrap()),
    );
    assert!(
        matches!(names[..], ["odd.slot[0x0]", "odd.slot[0x63]", hashed] if hashed.starts_with("odd.slot[0x")),
        "{names:?}"
    );
    assert_eq!(changes(&outcome["steps"][3]["changes"]), [r#"odd.text: "" -> "\u001b[2J\u009b""#]);
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn a_proxy_has_the_names_of_its_present_code_namespaces_included() {
    let scratch = Scratch::new();
    std::fs::create_dir_all(scratch.path("node_modules/@acme/base")).unwrap();
    scratch.write("package.json", "{}");
    // The slot is the example in ERC-7201.
    scratch.write("node_modules/@acme/base/Base.sol", "contract Base {
        /// @custom:storage-location erc7201:example.main
        struct Main { uint8 level; mapping(address => uint256) points; }
        function main() internal pure returns (Main storage own) {
            assembly { own.slot := 0x183a6125c38840424c4a85fa12bab2ab606c4b6d0e7cc73c0c06ba5300eab500 }
        }
    }");
    scratch.write("Versions.sol", format!(r#"import "@acme/base/Base.sol"; {PRELUDE}
        contract One is Base {{
            struct Pair {{ uint8 a; string[] b; }}
            uint256 old;
            event Told(Pair pair, string indexed word);
            function award(address to) external {{ main().points[to] += 3; old = 1; }}
            function echo(Pair memory pair) external returns (Pair memory) {{ emit Told(pair, pair.b[0]); return pair; }}
            function run(bytes memory data) external {{ (bool isDone,) = address(this).call(data); require(isDone); }}
        }}
        contract Two {{ uint256 total; function bump() external {{ total++; }} }}"#));
    let outcome = scratch.scenario(
        "
accounts: {alice: 0}
contracts:
  one: {source: 'Versions.sol:One'}
  two: {source: 'Versions.sol:Two'}
  proxy: {source: 'Versions.sol:Proxy', args: [one]}
set: {'proxy.points[alice]': 4}
steps:
  - {call: proxy.run, args: [one.award(alice)]}
  - call: one.echo((7, [x, y]))
    expect: {returns: {a: '> 6', b: [x, _]}, events: ['Told((7, _), x)']}
  - set: {proxy.eip1967_implementation: two}
  - call: proxy.bump",
        0,
    );
    assert_eq!(
        changes(&outcome["steps"][0]["changes"]),
        ["proxy.old: 0 -> 1", "proxy.points[alice]: 4 -> 7"]
    );
    assert_eq!(outcome["steps"][1]["calls"][0]["result"], r#"(7, ["x", "y"])"#);
    assert_eq!(changes(&outcome["steps"][3]["changes"]), ["proxy.total: 1 -> 2"]);
}

use crate::{Stage, calldata};
use alloy_primitives::{Address, Bytes, U256, keccak256};

/// A generated contract with targets that can all be reached. Reaching one sets the slot of its number.
///
/// A third are behind magic values, a third behind several steps of state, and a third behind ids
/// that one call hands to the next. Its history uses every function, and reaches no target.
#[derive(Debug)]
pub struct Maze {
    /// Solidity, with one contract named `Maze`.
    pub source: String,
    seed: u64,
    draws: u64,
    /// The harmless calls.
    pub history: Vec<Bytes>,
    /// The calls that reach every target after that history.
    pub solution: Vec<Bytes>,
}

impl Maze {
    /// How many targets each has.
    pub const TARGETS: usize = 24;
    /// The mazes that the fuzzer was developed and trained on.
    pub const TUNING_SEEDS: [u64; 3] = [1, 2, 3];
    /// Those that only measure it.
    pub const HELD_OUT_SEEDS: [u64; 5] = [101, 102, 103, 104, 105];

    /// The same for the same seed.
    pub fn new(seed: u64) -> Self {
        let source = format!(
            "pragma solidity ^0.8.30;\ncontract Maze {{\nuint[{}] public reached;\n",
            Self::TARGETS
        );
        let mut maze = Self { source, seed, draws: 0, history: Vec::new(), solution: Vec::new() };
        for target in 0..Self::TARGETS {
            [Self::add_magic, Self::add_states, Self::add_ids][target % 3](&mut maze, target);
        }
        maze.source += "}\n";
        maze
    }

    /// Deploys it, and plays its history.
    pub fn record(&self, stage: &mut Stage, init_code: Bytes) -> Address {
        let address = stage.deploy(init_code, 0);
        self.history
            .iter()
            .for_each(|call| drop(stage.send(Stage::USER, Some(address), call.clone(), 0)));
        address
    }

    /// Flags that have `substate fuzz` report each target as a broken invariant.
    pub fn invariants() -> impl Iterator<Item = String> {
        (0..Self::TARGETS).map(|target| format!("--invariant=slot({target}) == 0"))
    }

    fn draw(&mut self, bound: u64) -> u64 {
        self.draws += 1;
        U256::from_be_bytes(keccak256(format!("{} {}", self.seed, self.draws)).0).as_limbs()[0]
            % bound
    }

    /// A condition on `name`, and a value that meets it. Zero never does.
    fn lock(&mut self, name: &str) -> (String, U256) {
        let key = 1000 + self.draw(1 << 48);
        let mask = self.draw(1 << 48);
        let factor = 2 + self.draw(8);
        let (condition, key) = match self.draw(6) {
            0 => (format!("{name} == {}", key % 40 + 1), key % 40 + 1),
            1 => (format!("{name} == {key}"), key),
            2 => (format!("{name} ^ {mask} == {}", key ^ mask), key),
            3 => (format!("{name} + {mask} + offset == {}", key + mask + 77), key),
            4 => (format!("{name} * {factor} == {}", key * factor), key),
            _ => (format!("{name} > {} && {name} < {}", key - 9, key + 9), key),
        };
        (condition, U256::from(key))
    }

    fn add_magic(&mut self, target: usize) {
        if target == 0 {
            self.source += "uint offset = 77;\n";
        }
        let count = 1 + self.draw(3) as usize;
        let (conditions, keys): (Vec<_>, Vec<_>) =
            ["a", "b", "c"][..count].iter().map(|name| self.lock(name)).unzip();
        let parameters = ["uint a", "uint b", "uint c"][..count].join(", ");
        self.source += &format!(
            "function magic{target}({parameters}) external {{ if ({}) reached[{target}] = 1; }}\n",
            conditions.join(" && ")
        );
        let signature = format!("magic{target}({})", ["uint256"; 3][..count].join(","));
        self.history.push(calldata(&signature, &[U256::ZERO; 3][..count]));
        self.solution.push(calldata(&signature, &keys));
    }

    fn add_states(&mut self, target: usize) {
        let steps = 2 + self.draw(4);
        self.source += &format!("uint phase{target};\n");
        for step in 0..steps {
            let (condition, key) = self.lock("a");
            let effect = if step + 1 == steps {
                format!("reached[{target}] = 1")
            } else {
                format!("phase{target} = {}", step + 1)
            };
            self.source += &format!(
                "function step{target}x{step}(uint a) external {{ if (phase{target} == {step} && {condition}) {effect}; }}\n"
            );
            let signature = format!("step{target}x{step}(uint256)");
            self.history.push(calldata(&signature, &[U256::ZERO]));
            self.solution.push(calldata(&signature, &[key]));
        }
    }

    fn add_ids(&mut self, target: usize) {
        let (salt, (condition, key)) = (U256::from(self.draw(1 << 60)), self.lock("a"));
        self.source += &format!(
            "uint count{target}; mapping(uint => uint) stage{target};\n\
             function open{target}() external returns (uint id) {{ id = uint(keccak256(abi.encode(++count{target}, uint({salt})))); stage{target}[id] = 1; }}\n\
             function pass{target}(uint id) external returns (uint next) {{ require(stage{target}[id] == 1); stage{target}[id] = 0; next = uint(keccak256(abi.encode(id, id))); stage{target}[next] = 2; }}\n\
             function close{target}(uint id, uint a) external {{ require(stage{target}[id] == 2); stage{target}[id] = 0; if ({condition}) reached[{target}] = 1; }}\n"
        );
        let hash = |a: U256, b: U256| {
            U256::from_be_bytes(keccak256([a, b].map(|word| word.to_be_bytes::<32>()).concat()).0)
        };
        let round = |number: u8, key: U256| {
            let id = hash(U256::from(number), salt);
            [
                calldata(&format!("open{target}()"), &[]),
                calldata(&format!("pass{target}(uint256)"), &[id]),
                calldata(&format!("close{target}(uint256,uint256)"), &[hash(id, id), key]),
            ]
        };
        self.history.extend([1, 2].into_iter().flat_map(|number| round(number, U256::ZERO)));
        self.solution.extend(round(3, key));
    }
}

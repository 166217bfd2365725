//! Coverage and findings in terms of source lines.

use crate::surroundings::Program;
use alloy_primitives::{Address, keccak256};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{Call, Code, Exit, Instruction, Observer};
use substate_sequence::{Place, code_id};
use substate_symbols::{SourceLines, Symbols};

const LIBRARY_FOLDERS: [&str; 3] = ["node_modules", "lib", "dependencies"];

/// The programs whose sources are known, by the start of their code's hash.
pub(crate) struct Sources<'a>(BTreeMap<u32, (Code, &'a SourceLines)>);

/// In how many of the sequences that were kept each instruction has run.
#[serde_with::serde_as]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Hits(#[serde_as(as = "serde_with::Seq<(_, _)>")] BTreeMap<Place, u64>);

/// The instructions of one run, each where it was first reached.
#[derive(Default)]
pub(crate) struct Visits {
    frames: Vec<u32>,
    seen: BTreeSet<Place>,
    trail: Vec<Place>,
}

impl Hits {
    pub(crate) fn add(&mut self, visits: Visits) {
        visits.trail.into_iter().for_each(|place| *self.0.entry(place).or_default() += 1);
    }
}

impl<'a> Sources<'a> {
    /// A source counts only if it compiles to the instructions that are deployed.
    pub(crate) fn of<'p>(
        programs: impl Iterator<Item = &'p Program>,
        symbols: &'a Symbols,
    ) -> Self {
        let known = programs.filter_map(|Program { contract, source, code }| {
            let artifacts =
                [source, contract].into_iter().flat_map(|it: &Address| symbols.artifacts(*it));
            let lines = artifacts.filter_map(|it| it.lines()).find(|it| it.fits(code.bytes()))?;
            Some((code_id(keccak256(code.bytes())), (code.clone(), lines)))
        });
        Self(known.collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `FILE:LINE` of an instruction that a run has come to. For one in a library, it is the last
    /// line before it that is the contract's own, if there is one.
    pub(crate) fn line_of(&self, place: Place, visits: &Visits) -> Option<String> {
        let (code, lines) = self.0.get(&place.code)?;
        let lines = BTreeMap::from_iter(
            lines.of(code.bytes()).map(|(pc, file, lines)| (pc as u32, (file, lines))),
        );
        let is_own = |file: &str| {
            !file.split('/').any(|folder| LIBRARY_FOLDERS.contains(&folder))
                && !file.starts_with('@')
        };
        let own = lines.get(&place.pc);
        let earlier =
            visits.trail.iter().take_while(|it| **it != place).filter(|it| it.code == place.code);
        let earlier = earlier.filter_map(|it| lines.get(&it.pc));
        let caller =
            earlier.filter(|(file, lines)| is_own(file) && lines.start() == lines.end()).last();
        let (file, lines) = own.filter(|(file, _)| is_own(file)).or(caller).or(own)?;
        Some(format!("{file}:{}", lines.start()))
    }

    /// A tracefile of lcov. What spans several lines is a whole function or block, and not counted.
    pub(crate) fn lcov(&self, hits: &Hits) -> String {
        let mut files = BTreeMap::<&str, BTreeMap<u32, u64>>::new();
        for (&id, (code, lines)) in &self.0 {
            for (pc, file, lines) in
                lines.of(code.bytes()).filter(|(.., it)| it.start() == it.end())
            {
                let count = hits.0.get(&Place { code: id, pc: pc as u32 }).copied().unwrap_or(0);
                let most = files.entry(file).or_default().entry(*lines.start()).or_default();
                *most = count.max(*most);
            }
        }
        let records = files.into_iter().map(|(file, lines)| {
            let counts = lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")).join("");
            let hit = lines.values().filter(|count| **count > 0).count();
            let file = file.replace(char::is_control, " ");
            format!("TN:\nSF:{file}\n{counts}LF:{}\nLH:{hit}\nend_of_record\n", lines.len())
        });
        records.collect()
    }
}

impl Observer for Visits {
    fn enter(&mut self, call: &Call) {
        self.frames.push(code_id(call.code_hash));
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let pc = instruction.pc() as u32;
        let place = self.frames.last().map(|&code| Place { code, pc });
        self.trail.extend(place.filter(|place| self.seen.insert(*place)));
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.frames.pop();
    }
}

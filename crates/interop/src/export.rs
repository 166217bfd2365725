//! Exports of a file or a value for each transaction. Each fills a folder that gets its name only when it is whole.

use crate::{
    InteropError, Refusal, StagedFolder, at,
    import::LISTED_REFUSALS,
    leveldb::{self, CODE_PREFIX},
    peer::{Inlining, LAST_FORK, describe},
    tables::export_tables,
};
use alloy_primitives::{B256, hex, keccak256, map::B256Set};
use itertools::Itertools;
use prost::Message;
use serde::Serialize;
use serde_json::json;
use std::{fs, io, path::Path, sync::atomic::AtomicBool};
use substate_engines::{StateTest, holds_in};
use substate_evm::{Executor, StateError};
use substate_model::{BlockEnv, BlockRange, StateKey, TxPosition};
use substate_replayer::{
    Analysis, Checkpoint, CodeSource, Coverage, History, OnUnknown, Plan, Replayer, StateAt, Step,
    Subject,
};

/// What an export can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_format)]
pub enum Format {
    /// A database of record-replay 0.4 and later, and of Aida.
    Leveldb,
    /// A file for each transaction, as record-replay exports them.
    Protobuf,
    /// The same in protobuf's JSON.
    Json,
    /// Tables of blocks, transactions, calls, state and more.
    Parquet,
    /// One of Ethereum's state tests for each transaction.
    Statetest,
    /// Each contract's code, in hexadecimal.
    Code,
}

fn unknown_format(_: &str) -> String {
    "the formats are leveldb, protobuf, json, parquet, statetest and code".into()
}

/// What an export has done.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ExportSummary {
    /// Transactions written.
    pub transactions: u64,
    /// Transactions that an earlier export had written into the same tables.
    pub earlier_transactions: u64,
    /// Codes written apart from them.
    pub contracts: u64,
    /// Transactions that the format cannot express.
    pub refused: u64,
    /// The first 10,000 of those.
    pub refusals: Vec<Refusal>,
    /// Blocks of closed ranges that the archive lacks.
    pub missing_ranges: Vec<BlockRange>,
    /// Transactions that are written in record-replay's format, under a fork that it does not have.
    pub past_cancun: u64,
    /// The block of the first of those.
    pub first_block_past_cancun: Option<u64>,
    /// Values that record-replay lists and the archive lacks.
    pub caveat_count: u64,
    /// The first 10,000 of those, with what is written in their place.
    pub caveats: Vec<Refusal>,
}

impl ExportSummary {
    /// Counts a transaction, whether it is written or refused.
    fn add(&mut self, converted: &Converted) {
        let position = converted.position;
        if let Some(problem) = converted.refusal {
            self.refused += 1;
            if self.refusals.len() < LISTED_REFUSALS {
                self.refusals.push(Refusal { position, problem: problem.into() });
            }
            return;
        }
        self.transactions += 1;
        if converted.is_past_cancun {
            self.past_cancun += 1;
            self.first_block_past_cancun.get_or_insert(position.block);
        }
        for problem in &converted.caveats {
            self.caveat_count += 1;
            if self.caveats.len() < LISTED_REFUSALS {
                self.caveats.push(Refusal { position, problem: problem.clone() });
            }
        }
    }
}

#[derive(Serialize)]
struct Converted {
    position: TxPosition,
    /// Why the format cannot express it.
    refusal: Option<&'static str>,
    /// Its file, or its value in a database.
    bytes: Option<Vec<u8>>,
    code: Vec<B256>,
    init_code: Option<Vec<u8>>,
    is_past_cancun: bool,
    caveats: Vec<String>,
}

struct Converter {
    format: Format,
    history: History,
}

impl Analysis for Converter {
    type Summary = u64;
    type Row = Converted;

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        _: &mut u64,
    ) -> Result<Step<Converted>, StateError> {
        let mut converted = Converted {
            position: subject.position(),
            refusal: None,
            bytes: None,
            code: Vec::new(),
            init_code: None,
            is_past_cancun: false,
            caveats: Vec::new(),
        };
        let strict = BlockEnv { waivers: Default::default(), ..*subject.env };
        match self.format {
            Format::Leveldb | Format::Protobuf | Format::Json
                if !holds_in(&strict, &subject.substate.message, subject, executor) =>
            {
                converted.refusal = Some("it breaks a rule that only its own chain waives");
            }
            Format::Leveldb | Format::Protobuf | Format::Json => {
                self.convert_for_peers(subject, executor, &mut converted)?;
            }
            Format::Statetest => match StateTest::of(subject, executor)? {
                Ok(StateTest { name, body, .. }) => {
                    converted.bytes = Some(format!("{:#}\n", json!({ name: body })).into());
                }
                Err(problem) => converted.refusal = Some(problem),
            },
            Format::Parquet => unreachable!("tables have an export of their own"),
            Format::Code => {
                converted.code.extend(subject.substate.contracts().map(|(_, hash)| hash));
            }
        }
        Ok(converted.into())
    }
}

impl Converter {
    fn convert_for_peers(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        converted: &mut Converted,
    ) -> Result<(), StateError> {
        let without_slot = BlockEnv { slot_number: None, ..*subject.env };
        if !holds_in(&without_slot, &subject.substate.message, subject, executor) {
            converted.refusal =
                Some("it depends on the slot number, which this format does not have");
            return Ok(());
        }
        let is_database = self.format == Format::Leveldb;
        let inlining = if is_database { Inlining::Hashed } else { Inlining::Inline };
        // Only an instruction that fails anyway looks beyond the record, so any value replays.
        let mut before = StateAt::before(subject, &self.history).with(OnUnknown::guess_zero());
        let substate = describe(subject, &mut before, executor, inlining)?;
        converted.bytes = Some(match self.format {
            Format::Json => serde_json::to_vec(&substate).map_err(StateError::failed)?,
            _ => substate.encode_to_vec(),
        });
        converted.is_past_cancun = subject.env.fork > LAST_FORK;

        for key in before.guesses() {
            let guess =
                if matches!(key, StateKey::Slot(..)) { "written as zero" } else { "left out" };
            let caveat =
                format!("{key} is not known, and is {guess}; only a failing instruction names it");
            converted.caveats.push(caveat);
        }
        for hash in substate.contracts().unique() {
            match subject.code.code(hash) {
                Ok(_) => converted.code.push(hash),
                Err(StateError::Unknown(key)) => converted
                    .caveats
                    .push(format!("{key} was not recorded, and record-replay stops without it")),
                Err(error) => return Err(error),
            }
        }
        let message = &subject.substate.message;
        if is_database && message.to.is_none() && !message.data.is_empty() {
            converted.init_code = Some(message.data.to_vec());
        }
        Ok(())
    }
}

enum Sink<'a> {
    Database(Box<rusty_leveldb::DB>),
    Files(&'a Path, Format),
}

impl<'a> Sink<'a> {
    fn new(format: Format, folder: &'a Path) -> io::Result<Self> {
        Ok(match format {
            Format::Leveldb => Self::Database(leveldb::create(folder)?.into()),
            _ => Self::Files(folder, format),
        })
    }

    fn put(&mut self, position: TxPosition, bytes: &[u8]) -> io::Result<()> {
        let TxPosition { block, index } = position;
        match self {
            Self::Database(database) => {
                database.put(&leveldb::substate_key(position), bytes).map_err(io::Error::other)
            }
            Self::Files(folder, format) => {
                let name = match format {
                    Format::Statetest => format!("{block}_{index}.json"),
                    Format::Json => format!("substate_{block}_{index}_unhashed.json"),
                    _ => format!("substate_{block}_{index}_unhashed.bin"),
                };
                fs::write(folder.join(name), bytes)
            }
        }
    }

    fn put_code(&mut self, hash: B256, code: &[u8]) -> io::Result<()> {
        match self {
            Self::Database(database) => database
                .put(&[CODE_PREFIX, hash.as_slice()].concat(), code)
                .map_err(io::Error::other),
            Self::Files(folder, _) => {
                fs::write(folder.join(format!("{hash}.hex")), hex::encode(code))
            }
        }
    }

    fn finish(self) -> io::Result<()> {
        match self {
            Self::Database(mut database) => database
                .compact_range(b"1", b"2")
                .and_then(|()| database.close())
                .map_err(io::Error::other),
            Self::Files(..) => Ok(()),
        }
    }
}

/// Writes a plan's transactions into a new folder, or adds them to the tables in one. `observe` gets what is done, and its share.
pub fn export(
    replayer: &Replayer,
    plan: &Plan,
    format: Format,
    path: &Path,
    cancel: &AtomicBool,
    mut observe: impl FnMut(&Coverage, f64) + Send,
) -> Result<ExportSummary, InteropError> {
    if format == Format::Parquet {
        return export_tables(replayer, plan, path, cancel, observe);
    }
    if path.is_file() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(InteropError::Occupied(path.to_owned()));
    }
    let staged = StagedFolder::create(path).map_err(at(path))?;
    let folder = staged.path();
    let mut sink = Sink::new(format, &folder).map_err(at(path))?;
    let missing_ranges = plan.missing.as_slice().to_vec();
    let mut summary = ExportSummary { missing_ranges, ..ExportSummary::default() };
    let mut written = B256Set::default();
    let history = History::new(replayer, replayer.archive().ranges()?);
    replayer.run(
        &Converter { format, history },
        plan,
        &mut Checkpoint::default(),
        cancel,
        substate_replayer::keep_all,
        |so_far, rows| {
            for converted in rows {
                summary.add(&converted);
                let Converted { position, bytes, code, init_code, .. } = converted;
                bytes.map_or(Ok(()), |bytes| sink.put(position, &bytes)).map_err(at(path))?;
                init_code
                    .map_or(Ok(()), |code| sink.put_code(keccak256(&code), &code))
                    .map_err(at(path))?;
                for hash in code.into_iter().filter(|hash| written.insert(*hash)) {
                    match replayer.code().code(hash) {
                        Err(StateError::Unknown(_)) => {}
                        Err(source) => {
                            return Err(
                                substate_replayer::ReplayError::State { position, source }.into()
                            );
                        }
                        Ok(code) => {
                            summary.contracts +=
                                sink.put_code(hash, code.bytes()).map(|()| 1).map_err(at(path))?;
                        }
                    }
                }
            }
            observe(&so_far.coverage, so_far.weight as f64 / plan.total_weight.max(1) as f64);
            Ok::<_, InteropError>(())
        },
    )?;
    sink.finish().and_then(|()| staged.commit()).map_err(at(path))?;
    Ok(summary)
}

//! An outside program that runs standard state tests, such as geth's `evm statetest`.

use crate::{
    Judgement, StateTest,
    process::{CommandLine, Finished},
    steps::{self, MAX_STEPS, Step, Trace},
};
use alloy_primitives::{B256, U64, U256};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{
    io::{self, BufRead, BufWriter, Read, Write},
    os::unix::process::ExitStatusExt,
};
use substate_evm::{Executor, StateError};
use substate_model::Difference;
use substate_replayer::{Subject, TraceComparison};

/// How much of a program's complaint is passed on.
const QUOTED_CHARACTERS: usize = 200;
/// Ctrl-C reaches the program too.
const INTERRUPT_SIGNALS: [i32; 2] = [2, 15];

/// A program that runs the state tests in a file.
#[derive(Debug)]
pub struct TestRunner {
    command: CommandLine,
    /// Found by a trial, before the first transaction.
    manner: Mutex<Option<Manner>>,
}

/// How a program tells its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Manner {
    /// As a JSON list, by the names of the tests, as geth and Nethermind do.
    List,
    /// By its exit status alone, as evmone does.
    Status,
}

/// One entry of such a list.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    name: String,
    pass: bool,
    state_root: Option<B256>,
    error: Option<String>,
}

/// What one run of the program has said.
struct Answer {
    outcomes: Vec<Outcome>,
    /// Why it counts as failed, unless it ended with status 0.
    failure: Option<String>,
}

impl TestRunner {
    /// `None` unless `command` is a program and its arguments, quoted as in a shell.
    pub fn new(command: &str) -> Option<Self> {
        Some(Self { command: CommandLine::parse(command)?, manner: Mutex::default() })
    }

    /// Has it run these transactions, all in one file.
    pub(crate) fn judge(
        &self,
        subjects: &[Subject<'_>],
        executor: &mut Executor,
    ) -> Result<Vec<Judgement>, StateError> {
        let manner = self.manner()?;
        let tests = subjects.iter().map(|subject| StateTest::of(*subject, executor));
        let tests = tests.collect::<Result<Vec<_>, _>>()?;
        let runnable = Vec::from_iter(tests.iter().flatten());
        let mut found = self.run_until_told(&runnable, manner)?.into_iter();
        let verdict = |test: &Result<StateTest, &'static str>| match test {
            Ok(_) => Judgement::Ran(found.next().expect("each test has a result")),
            Err(reason) => Judgement::Skipped(reason),
        };
        Ok(tests.iter().map(verdict).collect())
    }

    /// The differences of each test. A run that does not tell them apart is repeated on each half.
    fn run_until_told(
        &self,
        tests: &[&StateTest],
        manner: Manner,
    ) -> Result<Vec<Vec<Difference>>, StateError> {
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        let answer = self.ask(tests)?;
        let told: Option<Vec<_>> = match manner {
            Manner::List => tests.iter().map(|test| answer.differences_of(test)).collect(),
            Manner::Status => answer.failure.is_none().then(|| vec![Vec::new(); tests.len()]),
        };
        if let Some(told) = told {
            return Ok(told);
        }
        if tests.len() == 1 {
            let failure = answer.failure.unwrap_or_else(|| "no result".into());
            return Ok(vec![vec![Difference::new("verdict", "pass", failure)]]);
        }
        let (earlier, later) = tests.split_at(tests.len() / 2);
        Ok([self.run_until_told(earlier, manner)?, self.run_until_told(later, manner)?].concat())
    }

    /// A program must pass a right test and fail a wrong one, or its word would prove nothing.
    fn manner(&self) -> Result<Manner, StateError> {
        let mut known = self.manner.lock();
        if let Some(manner) = *known {
            return Ok(manner);
        }
        let [right, wrong] = StateTest::trials();
        let on_right = self.ask(&[&right])?;
        let on_wrong = self.ask(&[&wrong])?;
        let manner = match (on_right.differences_of(&right), on_wrong.differences_of(&wrong)) {
            (Some(_), Some(_))
                if on_wrong.outcomes.iter().any(|it| !it.pass || it.state_root.is_some()) =>
            {
                Manner::List
            }
            (None, _) if on_right.failure.is_none() && on_wrong.failure.is_some() => Manner::Status,
            _ => {
                let problem =
                    on_right.failure.unwrap_or_else(|| "it passes a test that is wrong".into());
                let program = &self.command.program;
                return Err(StateError::failed(format!(
                    "{program} does not run state tests ({problem})"
                )));
            }
        };
        Ok(*known.insert(manner))
    }

    fn ask(&self, tests: &[&StateTest]) -> Result<Answer, StateError> {
        let mut finished = self.run(tests, &[])?;
        let mut text = Vec::new();
        finished.stdout.read_to_end(&mut text).map_err(StateError::failed)?;
        let text = String::from_utf8_lossy(&text);
        // The list may have other lines before it and after it.
        let list = text.match_indices('[').find_map(|(start, _)| {
            Vec::<Outcome>::deserialize(&mut serde_json::Deserializer::from_str(&text[start..]))
                .ok()
        });
        let failure = match finished.status {
            Some(status) if status.success() => None,
            Some(status) if status.signal().is_some_and(|it| INTERRUPT_SIGNALS.contains(&it)) => {
                return Err(StateError::failed(format!(
                    "{} was interrupted",
                    self.command.program
                )));
            }
            Some(status) => {
                let complaint = finished
                    .stderr
                    .lines()
                    .map_while(Result::ok)
                    .filter(|it| !it.is_empty())
                    .last();
                Some(complaint.map_or_else(
                    || status.to_string(),
                    |line| format!("{status}: {line:.QUOTED_CHARACTERS$}"),
                ))
            }
            None => Some("stopped, after 120 s or 1 GiB of output".into()),
        };
        Ok(Answer { outcomes: list.unwrap_or_default(), failure })
    }

    fn run(&self, tests: &[&StateTest], flags: &[&str]) -> Result<Finished, StateError> {
        let run = || {
            let file = tempfile::Builder::new().prefix("substate-").suffix(".json").tempfile()?;
            let by_name =
                Map::from_iter(tests.iter().map(|test| (test.name.clone(), test.body.clone())));
            let mut json = BufWriter::new(file.as_file());
            serde_json::to_writer(&mut json, &by_name)?;
            json.flush()?;
            self.command.run(file.path(), flags)
        };
        let program = &self.command.program;
        run().map_err(|error: io::Error| {
            StateError::failed(format!("cannot run {program}: {error}"))
        })
    }

    pub(crate) fn compare_traces(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<TraceComparison, StateError> {
        let test = StateTest::of(subject, executor)?.expect("it has just been run as a test");
        let Finished { status, stdout, stderr } = self.run(&[&test], &["--trace"])?;
        let mut trace = read_trace(stderr.chain(stdout));
        trace.is_cut |= status.is_none();
        let run = substate_model::Substate { message: test.message, ..subject.substate.clone() };
        let comparison = steps::compare(
            Subject { env: &test.env, substate: &run, ..subject },
            executor,
            &trace,
        )?;
        Ok(match comparison {
            TraceComparison::Differ { .. } if trace.steps.is_empty() => {
                TraceComparison::not_made("with --trace, the program prints no steps of EIP-3155")
            }
            comparison => comparison,
        })
    }
}

impl Answer {
    /// `None` if it does not mention the test.
    fn differences_of(&self, test: &StateTest) -> Option<Vec<Difference>> {
        // A program may add the indexes of the case to its name.
        let is_named = |outcome: &&Outcome| {
            let rest = outcome.name.strip_prefix(&test.name);
            rest.is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
        };
        // If it names the test twice, the worse result counts.
        let is_right = |outcome: &&Outcome| {
            outcome.pass && outcome.state_root.is_none_or(|root| root == test.state_root)
        };
        let outcome = self.outcomes.iter().filter(is_named).min_by_key(is_right)?;
        let mut found = Vec::new();
        if !outcome.pass {
            let error = outcome.error.as_deref().unwrap_or("fail");
            found.push(Difference::new("verdict", "pass", error));
        }
        if let Some(root) = outcome.state_root.filter(|root| *root != test.state_root) {
            found.push(Difference::new("state_root", test.state_root, root));
        }
        Some(found)
    }
}

/// A line of an EIP-3155 trace.
#[derive(Deserialize)]
struct Line {
    pc: u64,
    op: u8,
    gas: U64,
    depth: u16,
    #[serde(default)]
    stack: Option<Vec<U256>>,
    error: Option<Value>,
}

fn read_trace(output: impl BufRead) -> Trace {
    let mut trace = Trace { steps: Vec::new(), is_cut: false };
    let lines = output.split(b'\n').map_while(Result::ok);
    for line in lines.filter_map(|line| serde_json::from_slice::<Line>(&line).ok()) {
        // geth prints an instruction that fails a second time, with the error.
        let is_repeat = |last: &Step| (last.pc, last.depth) == (line.pc, line.depth);
        if line.error.is_some() && trace.steps.last().is_some_and(is_repeat) {
            continue;
        }
        if trace.steps.len() == MAX_STEPS {
            trace.is_cut = true;
            break;
        }
        let stack = line.stack.unwrap_or_default();
        trace.steps.push(Step {
            pc: line.pc,
            opcode: line.op,
            gas: line.gas.to(),
            depth: line.depth,
            stack_size: stack.len() as u16,
            top: stack.last().copied(),
        });
    }
    trace
}

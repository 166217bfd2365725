//! Taking a scenario's steps.

use crate::{
    BrowserSettings, Check, Document, Outcome, Scenario, ScenarioError, Sources, StepOutcome,
    action::Action,
    browser::{Event, Page},
    chain::Chain,
    error::{At, Fault},
    format::{Expect, NoFault, Step, Text},
    origin::Origin,
    saved::Saved,
    session::Session,
};
use alloy_primitives::{Address, Bytes, U256};
use itertools::Itertools;
use std::{
    cell::Cell,
    path::Path,
    rc::Rc,
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};
use substate_evm::{Execution, Executor, State, StateError};
use substate_model::{Message, StateKey};
use substate_replayer::History;
use substate_sequence::{Base, Oracle, Setup, Trial};
use substate_symbols::Invocation;

const MAX_REPORT_BYTES: usize = 64 << 20;
const GENERAL_REMEDY: &str = "ask a node with --rpc URL, or put `unknown: zero` at the top";

/// What a scenario may use.
#[expect(missing_debug_implementations, reason = "it may hold a whole archive")]
pub struct Host<'a> {
    /// The user's files and compiler. A server has none.
    pub sources: Option<&'a Sources>,
    /// Needed by those that [say so](Document::needs_archive).
    pub history: Option<&'a History>,
    /// Which browser, and where it may go.
    pub browser: &'a BrowserSettings,
    /// The size of the outcomes so far, which one report has to hold.
    pub report_bytes: &'a Cell<usize>,
    /// Set from any thread to interrupt it.
    pub cancel: &'a AtomicBool,
}

impl Document {
    /// Whether it starts from history.
    pub fn needs_archive(&self) -> bool {
        self.scenario.is_recorded()
    }

    /// Finds the mistakes in its steps that take no work to find. `browser` limits what a
    /// server's scenario may open.
    pub fn check(&self, browser: Option<&BrowserSettings>) -> Result<(), ScenarioError> {
        let Scenario { steps, expect, .. } = &self.scenario;
        if steps.is_empty()
            && expect.as_ref().is_none_or(|it| serde_json::json!(it) == serde_json::json!({}))
        {
            return Err(self.locate("it has no `steps`, and so tests nothing".into()));
        }
        self.check_setup(browser)
    }

    /// The same for one that a search is to start from, which needs no steps.
    pub fn check_setup(&self, browser: Option<&BrowserSettings>) -> Result<(), ScenarioError> {
        for (index, step) in self.scenario.steps.iter().enumerate() {
            let opened = step
                .open
                .iter()
                .zip(browser)
                .try_for_each(|(url, browser)| browser.admit(url))
                .at("open");
            step.action().and(opened).at(index).at("steps").map_err(|fault| self.locate(fault))?;
        }
        Ok(())
    }

    /// Runs it, up to the first step that fails.
    pub fn run(&self, host: &Host<'_>) -> Result<Outcome, ScenarioError> {
        self.check(host.sources.is_none().then_some(host.browser))?;
        self.perform(host, |runner| runner.run())
    }

    /// Runs it, for a search to start where it ends. All that it expects must hold.
    pub fn set_up(&self, host: &Host<'_>) -> Result<Setup, ScenarioError> {
        self.check_setup(host.sources.is_none().then_some(host.browser))?;
        self.perform(host, |runner| runner.set_up())
    }

    fn perform<T>(
        &self,
        host: &Host<'_>,
        work: impl FnOnce(&mut Runner<'_, '_>) -> Result<T, Fault>,
    ) -> Result<T, ScenarioError> {
        let origin = self.scenario.origin(host.history).map_err(|fault| self.locate(fault))?;
        let origin = origin.as_ref();
        let session = Session::new(&self.scenario, origin);
        let saved = Saved::default();
        let mut runner =
            Runner { document: self, host, origin, session, saved, page: None, trial: None };
        work(&mut runner).map_err(|fault| self.locate(runner.name_unknown(fault)))
    }

    fn folder(&self) -> &Path {
        Path::new(&self.origin).parent().unwrap_or(Path::new(""))
    }
}

struct Runner<'r, 'a> {
    document: &'r Document,
    host: &'r Host<'a>,
    origin: Option<&'a Origin<'a>>,
    session: Session<'a>,
    saved: Saved,
    page: Option<Page<'r>>,
    /// For an oracle: the state after the last change by hand, and the calls since.
    trial: Option<(Chain<'a>, Vec<substate_sequence::Step>)>,
}

impl Runner<'_, '_> {
    fn set_up(&mut self) -> Result<Setup, Fault> {
        self.session.for_search = Some(Vec::new());
        let outcome = self.run()?;
        let mut checks = outcome.steps.iter().flat_map(|step| &step.checks);
        if let Some(Check { subject, expected, found, .. }) = checks.find(|check| !check.passed) {
            let problem =
                format!("the setup fails: of {subject} it expects {expected}, and finds {found}");
            return Err(problem).at(outcome.steps.len() - 1).at("steps");
        }
        let Session { chain, symbols, contracts, for_search, is_partial, .. } = &mut self.session;
        let accounts = symbols.book.accounts().map(|(address, _)| address);
        Ok(Setup {
            base: match self.origin {
                Some(origin) => Base::Recorded(origin.position()),
                None if *is_partial => Base::Unknown,
                None => Base::Empty,
            },
            changes: chain.changes()?,
            env: chain.env.clone(),
            accounts: accounts.filter(|address| !contracts.contains(address)).collect(),
            contracts: contracts.clone(),
            symbols: symbols.clone(),
            transactions: for_search.take().unwrap_or_default(),
        })
    }

    fn run(&mut self) -> Result<Outcome, Fault> {
        let start = Instant::now();
        let Document { scenario, origin, .. } = self.document;
        self.session.prepare(scenario, self.host, self.document.folder())?;
        let deployments = self.session.ledger.len();
        let prepared = std::mem::take(&mut self.session.explanation).net().changes;
        let last =
            scenario.expect.clone().map(|expect| Step { expect: Some(expect), ..Step::default() });
        let all = scenario.steps.iter().chain(&last).collect_vec();
        let has_oracle = all
            .iter()
            .any(|step| step.expect.as_ref().is_some_and(|expect| expect.no_fault.is_some()));
        let mut steps = Vec::new();
        let mut passed = true;
        let bytes = self.host.report_bytes;
        while passed && let Some(step) = all.get(steps.len()) {
            if self.host.cancel.load(Ordering::Relaxed) {
                return Err(ScenarioError::Interrupted.into());
            }
            if has_oracle && self.trial.is_none() {
                self.trial = Some((self.session.chain.clone(), Vec::new()));
            }
            // What the whole file expects is about all its steps.
            if steps.len() == scenario.steps.len() {
                self.session.runs = self.session.ledger[deployments..].to_vec();
                self.session.accepted = self.session.runs.len();
            }
            let index = steps.len().to_string();
            let outcome = self.take(step);
            let (outcome, line) = match steps.len() < scenario.steps.len() {
                true => (outcome.at(&index).at("steps")?, self.document.line(["steps", &index])),
                false => (outcome?, self.document.line(["expect"])),
            };
            bytes.update(|sum| sum + serde_json::to_vec(&outcome).map_or(0, |text| text.len()));
            if bytes.get() > MAX_REPORT_BYTES {
                return Err("the report has outgrown 64 MiB").at(index).at("steps");
            }
            passed = outcome.checks.iter().all(|check| check.passed);
            steps.push(StepOutcome { line, ..outcome });
        }
        let guessed = scenario.guessed.as_deref().unwrap_or_default();
        if passed
            && has_oracle
            && let Some(first) = guessed.first()
        {
            let problem = format!(
                "inconclusive: no fault shows, but the file has guesses, such as {}; put the true \
                 values in and delete `guessed`, or write it anew with `fuzz --reproduce FILE --rpc \
                 URL --findings DIR`",
                first.0
            );
            return Err(problem).at("guessed");
        }
        let mut assumed = Vec::from_iter(guessed.iter().map(|guess| guess.0.clone()));
        assumed.extend(self.session.chain.guesses().iter().map(|key| self.describe(key)));
        let name = scenario.name.as_deref().unwrap_or(origin).to_owned();
        let seconds = start.elapsed().as_secs_f64();
        let skipped = all.len() - steps.len();
        Ok(Outcome {
            name,
            error: None,
            origin: origin.clone(),
            passed,
            seconds,
            prepared,
            steps,
            skipped,
            assumed,
        })
    }

    fn take(&mut self, step: &Step) -> Result<StepOutcome, Fault> {
        let step = &*self.saved.fill(step)?;
        let (key, action) = step.action()?.unzip();
        if action.is_some() {
            (self.session.runs, self.session.accepted, self.session.failed_read) =
                Default::default();
        }
        let checks = match action.map(|action| self.act(action, step)).transpose()?.flatten() {
            Some(missing) => vec![missing],
            None => self.expect(&step.expect.clone().unwrap_or_default()).at("expect")?,
        };
        if let Some(names) = step.save.as_ref().filter(|_| checks.iter().all(|check| check.passed))
        {
            self.saved.add(names, &self.session).at("save")?;
        }
        self.session.accepted = self.session.runs.len();
        let explanation = std::mem::take(&mut self.session.explanation).net();
        Ok(StepOutcome {
            title: step.title(key.unwrap_or("expect")),
            line: None,
            explanation,
            checks,
        })
    }

    /// A failed check, if the page lacks what the action needs.
    fn act(&mut self, action: Action<'_>, step: &Step) -> Result<Option<Check>, Fault> {
        let from =
            step.from.as_ref().map(|name| self.session.address(name)).transpose().at("from")?;
        match action {
            Action::Call(call) => {
                return self.call(call, from.unwrap_or(self.session.sender), step).map(|()| None);
            }
            Action::Wait(time) => {
                let from = substate_sequence::STRANGER;
                let wait_seconds = time.amount().at("wait")?;
                self.pass(substate_sequence::Step {
                    from,
                    to: from,
                    wait_seconds,
                    ..Default::default()
                });
                return Ok(None);
            }
            _ => self.trial = None,
        }
        match action {
            Action::Browse(event) => {
                let page = match &mut self.page {
                    Some(page) => page,
                    None if !matches!(event, Event::Open(_)) => {
                        return Err("`open` a page first".into());
                    }
                    none => none.insert(Page::start(
                        self.host,
                        &self.document.scenario,
                        self.document.folder(),
                        &mut self.session,
                    )?),
                };
                return page.act(&event, from, &mut self.session);
            }
            Action::Replay => self.replay().at("replay")?,
            _ => {
                step.block
                    .iter()
                    .try_for_each(|block| self.session.set_block(block))
                    .at("block")?;
                step.balances
                    .iter()
                    .try_for_each(|balances| self.session.set_balances(balances))
                    .at("balances")?;
                step.set.iter().try_for_each(|variables| self.session.set(variables)).at("set")?;
            }
        }
        Ok(None)
    }

    fn pass(&mut self, step: substate_sequence::Step) {
        step.wait(&mut self.session.chain.env);
        self.trial.iter_mut().for_each(|(_, steps)| steps.push(step.clone()));
    }

    fn call(&mut self, call: &Text, from: Address, step: &Step) -> Result<(), Fault> {
        let (to, data) = self.encode(call, step)?;
        let value = step.value.as_ref().map_or(Ok(U256::ZERO), Text::amount).at("value")?;
        let gas = step.gas.as_ref().map(Text::amount).transpose();
        let gas_limit = gas.and_then(|gas| self.session.gas(gas)).at("gas")?;
        let reaction = step.reaction.clone().unwrap_or_default();
        let context = step.context;
        let staged = substate_sequence::Step {
            from,
            to,
            value,
            data: data.clone(),
            wait_seconds: 0,
            reaction,
            context,
            gas: Some(gas_limit),
        };
        self.pass(staged.clone());
        let message = Message { from, to: Some(to), value, data, gas_limit, ..Message::default() };
        self.session.send(message, &staged).map(drop).at("call")
    }

    fn encode(&mut self, call: &str, step: &Step) -> Result<(Address, Bytes), Fault> {
        let (recipient, function) =
            call.split_once('.').map_or((call, None), |(to, rest)| (to, Some(rest.trim())));
        let to = self.session.address(recipient).at("call")?;
        let (function, arguments) = match (function, &step.args, &step.data) {
            (None, None, data) => {
                return Ok((to, data.as_ref().map_or(Ok(Bytes::new()), Text::bytes).at("data")?));
            }
            (None, Some(_), _) => {
                return Err(format!("name a function, as in {recipient}.transfer")).at("call");
            }
            (Some(_), _, Some(_)) => {
                return Err("give a function or `data`, and not both").at("data");
            }
            (Some(function), Some(arguments), _) => (function.to_owned(), arguments.clone()),
            (Some(function), None, _)
                if function
                    .split_once('(')
                    .is_some_and(|(_, rest)| rest.replace(' ', "").starts_with(")returns")) =>
            {
                (function.to_owned(), serde_json::json!([]))
            }
            (Some(function), None, _) => {
                let Invocation { name, arguments, .. } = Invocation::parse(function).at("call")?;
                let is_bare = arguments.as_ref().is_some_and(Vec::is_empty)
                    && self.session.symbols.artifacts(to).is_empty();
                (
                    if is_bare { format!("{name}()") } else { name.to_owned() },
                    arguments.unwrap_or_default().into(),
                )
            }
        };
        if self.session.chain.account(to).at("call")?.is_none_or(|account| account.code().is_none())
        {
            return Err(format!("{recipient} has no code")).at("call");
        }
        let symbols = &mut self.session.symbols;
        let (data, signature) = symbols.encode_call(to, &function, &arguments).at("call")?;
        signature.iter().for_each(|artifact| symbols.add(None, artifact));
        Ok((to, data))
    }

    /// The recorded transaction runs as it did, with validation and fees.
    fn replay(&mut self) -> Result<(), Fault> {
        let chain = &mut self.session.chain;
        let origin = self.origin.filter(|_| self.document.scenario.from.is_some());
        let substate = origin.and_then(Origin::substate);
        let message =
            substate.ok_or("name the transaction with `from` at the top")?.message.clone();
        let env = chain.env.clone();
        let watch = Rc::clone(&chain.watch);
        let effects = Executor::with_local(|executor| {
            executor.observe(Execution::new(&env, &message), chain, &mut watch.ready())
        })?;
        self.session.commit(message, &effects);
        Ok(())
    }

    /// A page takes its time, so its expectations are tried until they hold or time is up.
    fn expect(&mut self, expect: &Expect) -> Result<Vec<Check>, Fault> {
        let start = Instant::now();
        loop {
            let mut checks = self.session.check(expect)?;
            checks.extend(
                expect
                    .no_fault
                    .as_ref()
                    .map(|fault| self.judge(fault))
                    .transpose()
                    .at("no_fault")?,
            );
            let Some(page) = &mut self.page else {
                let is_about_page = expect.text.is_some() || expect.no_text.is_some();
                return if is_about_page { Err("`open` a page first".into()) } else { Ok(checks) };
            };
            checks.extend(page.check_text(expect, &mut self.session)?);
            if checks.iter().all(|check| check.passed)
                || !page.wait_more(start, &mut self.session)?
            {
                if checks.iter().any(|check| !check.passed) {
                    checks.extend(page.errors());
                }
                return Ok(checks);
            }
        }
    }

    fn judge(
        &mut self,
        NoFault { oracle, contracts, invariant }: &NoFault,
    ) -> Result<Check, Fault> {
        let contracts: Vec<_> =
            contracts.iter().map(|name| self.session.address(name)).try_collect().at("in")?;
        let trial = self.trial.as_mut().zip(self.session.runs.last());
        let ((start, steps), last) = trial.ok_or("an oracle judges a `call`")?;
        if contracts.is_empty() || invariant.is_some() != (*oracle == Oracle::Invariant) {
            return Err(
                "name a contract under `in`, and an `invariant` only for the oracle of that name"
                    .into(),
            );
        }
        let trial = Trial {
            contracts: &contracts,
            env: &start.env.clone(),
            gas_limit: last.message.gas_limit,
            steps,
        };
        let invariant = invariant.as_ref().map(|invariant| (invariant, &self.session.symbols));
        let found = trial.fault(*oracle, invariant, start)?.map(|fault| fault.summary);
        // A contract that refuses everything has no faults either.
        let expected = if last.has_failed() { "no fault, as the call fails" } else { "no fault" };
        Ok(Check::new(
            oracle,
            if found.is_some() { "no fault" } else { expected },
            found.as_deref().unwrap_or(expected),
            found.is_none(),
        ))
    }

    fn describe(&self, key: &StateKey) -> String {
        match *key {
            StateKey::Slot(address, slot) => {
                self.session.symbols.name_slot(&self.session.chain.watch, address, slot)
            }
            other => other.to_string(),
        }
    }

    /// Turns a read that history cannot answer into advice.
    fn name_unknown(&self, Fault { keys, error }: Fault) -> Fault {
        let ScenarioError::State(StateError::Unknown(key)) = &error else {
            return Fault { keys, error };
        };
        let value = self.describe(key);
        let has_balance = |address| self.session.chain.state.own_balance(address).is_some();
        let problem = match **key {
            StateKey::Code(_) => format!("{value} is not known: give the contract its `code`"),
            _ if self.session.is_partial => format!(
                "the file is `partial`, and does not have {value}: list it, or put `unknown: zero` at the top"
            ),
            StateKey::Account(address) if has_balance(address) => format!(
                "the archive does not settle the code of {value} at this point: give its `code` under `contracts` (0x for none), {GENERAL_REMEDY}"
            ),
            StateKey::Account(_) => format!(
                "the archive does not settle {value} at this point: start `from` a transaction that reads it, give a sender a `balance` or a contract its `code`, {GENERAL_REMEDY}"
            ),
            StateKey::Slot(..) => format!(
                "the archive does not settle {value} at this point: `set` it first, {GENERAL_REMEDY}"
            ),
            StateKey::BlockHash(_) => {
                format!("the archive does not settle {value} at this point: {GENERAL_REMEDY}")
            }
        };
        Fault { keys, error: ScenarioError::Mistake(problem) }
    }
}

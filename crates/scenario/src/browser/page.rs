//! One page: acting on it as a person would, and serving it meanwhile.

use super::{chromium::Chromium, network::Network, wallet::Wallet};
use crate::{
    Check, Host, Scenario, ScenarioError,
    error::{At, Fault},
    format::{Expect, Text},
    session::Session,
};
use alloy_primitives::Address;
use itertools::Itertools;
use serde_json::{Value, json};
use std::{
    io,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};
use substate_symbols::unknown;

const SCRIPTS: [&str; 2] =
    [include_str!("../../web/wallet.js"), include_str!("../../web/elements.js")];
const DEFAULT_TIMEOUT_SECONDS: u64 = 5;
const MAX_TIMEOUT_SECONDS: u64 = 300;
/// A page that has asked nothing for this long has done what a step set off.
const QUIET: Duration = Duration::from_millis(200);
/// One that polls is never quiet.
const MAX_SETTLING: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);
/// For starting, loading, and any one command.
const PATIENCE: Duration = Duration::from_secs(60);
const SHOWN_CHARACTERS: usize = 400;

/// A front-end event. The second text names the element.
pub(crate) enum Event<'a> {
    Open(&'a str),
    Find(&'a str),
    Click(&'a str),
    Type(&'a str, Option<&'a str>),
    Select(&'a str, Option<&'a str>),
}

pub(crate) struct Page<'a> {
    chromium: Chromium,
    network: Network<'a>,
    wallet: Wallet,
    folder: &'a Path,
    cancel: &'a AtomicBool,
    timeout: Duration,
    asked_at: Instant,
    /// The element that was named last.
    element: Option<String>,
    /// The last exception that the page did not catch.
    exception: Option<String>,
}

impl<'a> Page<'a> {
    pub(crate) fn start(
        host: &'a Host<'_>,
        scenario: &Scenario,
        folder: &'a Path,
        session: &mut Session<'_>,
    ) -> Result<Self, Fault> {
        let own = scenario.browser.clone().unwrap_or_default();
        let seconds = own.timeout.as_ref().map_or(Ok(DEFAULT_TIMEOUT_SECONDS), Text::amount)?;
        if seconds > MAX_TIMEOUT_SECONDS {
            return Err("the browser's `timeout` can be at most 300 seconds".into());
        }
        let nodes = own.rpc.iter().flatten().map(|url| {
            url.parse().map_err(|error| format!("the browser's `rpc` {url:?}: {error}"))
        });
        let confinement = host.sources.is_none().then_some(host.browser);
        let mut page = Self {
            network: Network { confinement, nodes: nodes.try_collect()?, site: None },
            chromium: Chromium::start(host.browser, confinement.is_some())?,
            wallet: Wallet::new(session.sender),
            folder,
            cancel: host.cancel,
            timeout: Duration::from_secs(seconds),
            asked_at: Instant::now(),
            element: None,
            exception: None,
        };
        page.command("Browser.setDownloadBehavior", json!({ "behavior": "deny" }), session)?;
        let target =
            page.command("Target.createTarget", json!({ "url": "about:blank" }), session)?;
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        page.chromium.session =
            Some(page.command("Target.attachToTarget", attach, session)?["sessionId"].take());
        for domain in ["Page", "Runtime", "Fetch"] {
            page.command(&format!("{domain}.enable"), json!({}), session)?;
        }
        page.command("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }), session)?;
        page.command("Runtime.addBinding", json!({ "name": "substateAsk" }), session)?;
        for source in SCRIPTS {
            page.command(
                "Page.addScriptToEvaluateOnNewDocument",
                json!({ "source": source }),
                session,
            )?;
        }
        Ok(page)
    }

    /// A failed check, if the page lacks what the event needs.
    pub(crate) fn act(
        &mut self,
        event: &Event<'_>,
        from: Option<Address>,
        session: &mut Session<'_>,
    ) -> Result<Option<Check>, Fault> {
        if let Some(account) = from.filter(|account| *account != self.wallet.account) {
            self.wallet.account = account;
            self.evaluate("substateEmit", json!(["accountsChanged", [account]]), session)?;
            self.settle(session)?;
        }
        let failure = match *event {
            Event::Open(target) => {
                self.open(&session.symbols.book.fill(target)?, session).at("open").map(|()| None)?
            }
            Event::Find(element) => self.reach(Some(element), "find", "", session)?.err(),
            Event::Click(element) => self.click(element, session)?,
            Event::Type(text, element) => {
                self.fill(&session.symbols.book.fill(text)?, element, session)?
            }
            Event::Select(option, element) => {
                self.reach(element, "select", &session.symbols.book.fill(option)?, session)?.err()
            }
        };
        self.settle(session).map(|()| failure)
    }

    fn open(&mut self, target: &str, session: &mut Session<'_>) -> Result<(), Fault> {
        let url = self.network.locate(target, self.folder)?;
        let start = Instant::now();
        if let Some(problem) =
            self.command("Page.navigate", json!({ "url": url }), session)?["errorText"].as_str()
        {
            return Err(format!("{url} does not load: {problem}").into());
        }
        while self.evaluate("(() => document.readyState)", json!([]), session)? != "complete"
            && start.elapsed() < PATIENCE
        {
            self.serve(POLL, session)?;
        }
        Ok(())
    }

    /// Waits until an element is ready for an action, and returns the point in its middle.
    fn reach(
        &mut self,
        element: Option<&str>,
        action: &str,
        option: &str,
        session: &mut Session<'_>,
    ) -> Result<Result<Value, Check>, Fault> {
        self.element = element
            .map(|text| session.symbols.book.fill(text))
            .transpose()?
            .or(self.element.take());
        let element = self.element.clone().ok_or("name the element with `in`")?;
        let start = Instant::now();
        loop {
            let found =
                self.evaluate("substateReach", json!([element, action, option]), session)?;
            if found["x"].is_number() {
                return Ok(Ok(found));
            }
            if !self.wait_more(start, session)? {
                let others =
                    found["others"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let problem = match found["lacks"].as_str() {
                    Some("option") => unknown("option", option, others),
                    Some(_) => unknown("element", &element, others),
                    None => found["problem"].as_str().unwrap_or("the page does not answer").into(),
                };
                let problem = [problem].into_iter().chain(self.exception.clone()).join("; ");
                return Ok(Err(Check::new(
                    element,
                    format_args!("an element to {action}"),
                    problem,
                    false,
                )));
            }
        }
    }

    fn click(&mut self, element: &str, session: &mut Session<'_>) -> Result<Option<Check>, Fault> {
        let point = match self.reach(Some(element), "click", "", session)? {
            Ok(point) => point,
            Err(missing) => return Ok(Some(missing)),
        };
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let button = if kind == "mouseMoved" { "none" } else { "left" };
            let event = json!({ "type": kind, "x": point["x"], "y": point["y"], "button": button, "clickCount": 1 });
            self.command("Input.dispatchMouseEvent", event, session)?;
        }
        Ok(None)
    }

    fn fill(
        &mut self,
        text: &str,
        element: Option<&str>,
        session: &mut Session<'_>,
    ) -> Result<Option<Check>, Fault> {
        match self.reach(element, "type", text, session)? {
            Err(missing) => return Ok(Some(missing)),
            Ok(found) if found["isSet"] == true => return Ok(None),
            Ok(_) => {}
        }
        let keys = text.chars().map(|letter| match letter {
            '\n' => json!({ "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 }),
            _ => json!({ "key": letter, "text": letter }),
        });
        // What the field had is selected by now.
        for mut key in
            [json!({ "key": "Backspace", "windowsVirtualKeyCode": 8 })].into_iter().chain(keys)
        {
            for kind in ["keyDown", "keyUp"] {
                key["type"] = kind.into();
                self.command("Input.dispatchKeyEvent", key.clone(), session)?;
            }
        }
        Ok(None)
    }

    pub(crate) fn check_text(
        &mut self,
        expect: &Expect,
        session: &mut Session<'_>,
    ) -> Result<Vec<Check>, Fault> {
        let plain = |text: &str| text.split_whitespace().join(" ");
        let mut checks = Vec::new();
        for (text, is_wanted) in [(&expect.text, true), (&expect.no_text, false)] {
            let Some(text) = text else { continue };
            let shown = self.evaluate("substateText", json!([]), session)?;
            let text = plain(&session.symbols.book.fill(text)?);
            let shown = shown.as_str().map(plain);
            let is_met = shown.as_ref().is_some_and(|shown| {
                shows(&shown.to_lowercase(), &text.to_lowercase()) == is_wanted
            });
            let expected = format!("{}{text:?}", if is_wanted { "" } else { "no " });
            let shown: String = shown.unwrap_or_default().chars().take(SHOWN_CHARACTERS).collect();
            checks.push(Check::new(
                "the page",
                &expected,
                if is_met { expected.clone() } else { format!("{shown:?}") },
                is_met,
            ));
        }
        Ok(checks)
    }

    /// What may explain a failure.
    pub(crate) fn errors(&self) -> Option<Check> {
        self.exception
            .as_ref()
            .map(|exception| Check::new("the page", "no exception", exception, false))
    }

    /// Serves the page for a moment. `false` once a wait that began at `start` has had its time.
    pub(crate) fn wait_more(
        &mut self,
        start: Instant,
        session: &mut Session<'_>,
    ) -> Result<bool, Fault> {
        self.serve(POLL, session).map(|()| start.elapsed() < self.timeout)
    }

    fn settle(&mut self, session: &mut Session<'_>) -> Result<(), Fault> {
        let start = Instant::now();
        while start.elapsed() < QUIET
            || self.asked_at.elapsed() < QUIET && start.elapsed() < MAX_SETTLING
        {
            self.serve(POLL, session)?;
            // A busy page is not a quiet one.
            self.evaluate("(() => 0)", json!([]), session)?;
        }
        Ok(())
    }

    fn serve(&mut self, time: Duration, session: &mut Session<'_>) -> Result<(), Fault> {
        let start = Instant::now();
        while start.elapsed() < time {
            self.next_answer(session)?;
        }
        Ok(())
    }

    /// Calls a function in the page. Null while one document gives way to another.
    fn evaluate(
        &mut self,
        function: &str,
        arguments: Value,
        session: &mut Session<'_>,
    ) -> Result<Value, Fault> {
        let call =
            json!({ "expression": format!("{function}(...{arguments})"), "returnByValue": true });
        Ok(self.exchange("Runtime.evaluate", call, session)?["result"]["result"]["value"].take())
    }

    fn command(
        &mut self,
        method: &str,
        params: Value,
        session: &mut Session<'_>,
    ) -> Result<Value, Fault> {
        let mut answer = self.exchange(method, params, session)?;
        match answer["error"]["message"].as_str() {
            Some(problem) => Err(io::Error::other(format!("{method}: {problem}")).into()),
            None => Ok(answer["result"].take()),
        }
    }

    fn exchange(
        &mut self,
        method: &str,
        params: Value,
        session: &mut Session<'_>,
    ) -> Result<Value, Fault> {
        let id = self.chromium.send(method, params)?;
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            if let Some(answer) = self.next_answer(session)?.filter(|answer| answer["id"] == id) {
                return Ok(answer);
            }
        }
        Err(io::Error::other(format!("{method} has had no answer for a minute")).into())
    }

    /// Waits a moment for a message, and deals with it if it is an event.
    fn next_answer(&mut self, session: &mut Session<'_>) -> Result<Option<Value>, Fault> {
        if self.cancel.load(Ordering::Relaxed) {
            return Err(ScenarioError::Interrupted.into());
        }
        let Some(message) = self.chromium.receive(POLL)? else { return Ok(None) };
        let event = &message["params"];
        let (method, params) = match message["method"].as_str() {
            Some("Fetch.requestPaused") => self.network.route(event, &mut self.wallet, session)?,
            Some("Runtime.bindingCalled") => {
                let asked = serde_json::from_str(event["payload"].as_str().unwrap_or_default());
                let expression = format!(
                    "substateAnswer({})",
                    self.wallet.answer_all(&asked.unwrap_or_default(), session)?
                );
                (
                    "Runtime.evaluate",
                    json!({ "expression": expression, "contextId": event["executionContextId"] }),
                )
            }
            Some("Page.javascriptDialogOpening") => {
                ("Page.handleJavaScriptDialog", json!({ "accept": true }))
            }
            Some("Runtime.exceptionThrown") => {
                let thrown = event["exceptionDetails"]["exception"]["description"]
                    .as_str()
                    .and_then(|text| text.lines().next());
                self.exception = thrown.map(|text| {
                    format!(
                        "it threw {:?}",
                        text.chars().take(SHOWN_CHARACTERS).collect::<String>()
                    )
                });
                return Ok(None);
            }
            _ => return Ok(Some(message)),
        };
        self.chromium.send(method, params)?;
        self.asked_at = Instant::now();
        Ok(None)
    }
}

/// Whether a page has a text, and not merely a longer number that has it in it.
fn shows(page: &str, text: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    page.match_indices(text).any(|(start, _)| {
        let before = &page[..start];
        let after = &page[start + text.len()..];
        let goes_back = before.strip_suffix(['.', ',']).unwrap_or(before).ends_with(is_digit);
        let goes_on = after.strip_prefix(['.', ',']).unwrap_or(after).starts_with(is_digit);
        !(text.starts_with(is_digit) && goes_back || text.ends_with(is_digit) && goes_on)
    })
}

#[test]
fn a_number_is_not_found_inside_another() {
    assert!(shows("points: 100, then 1.", "1") && shows("balance: 1 eth", "balance: 1"));
    assert!(
        ["balance: 100", "balance: 1.5"].iter().all(|page| !shows(page, "balance: 1"))
            && !shows("0.5", "5")
    );
}

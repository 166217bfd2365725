//! Comparing what a step did with what was expected of it.

use crate::{
    Check,
    error::{At, Fault},
    format::{Expect, Text},
    session::{Run, Session},
};
use alloy_primitives::{Log, U256};
use itertools::Itertools;
use serde_json::Value;
use substate_model::is_ether_transfer;
use substate_sequence::{Invariant, MAX_STEP_GAS, Node, STRANGER, Trial};
use substate_symbols::{Comparison, Decoded, ETHER, Invocation, text_of, unknown};

/// A value in one line, without the quotes of JSON.
fn written(literal: &Value) -> String {
    text_of(literal).map_or_else(|_| literal.to_string().replace('"', ""), Into::into)
}

fn compare(subject: impl ToString, expected: &str, found: U256) -> Result<Check, Fault> {
    Ok(Check::new(subject, expected, found, Comparison::parse(expected).admits(found)?))
}

fn failure(run: &Run) -> String {
    format!("a failure: {}", run.result)
}

impl Session<'_> {
    /// The checks that take neither the page nor an oracle.
    pub(crate) fn check(&mut self, expect: &Expect) -> Result<Vec<Check>, Fault> {
        let mut checks = Vec::new();
        match expect.reverts.as_ref().filter(|expected| **expected != false) {
            Some(expected) => checks.push(self.check_failure(expected).at("reverts")?),
            None if expect.may_revert == Some(true) => {}
            None => {
                let failed = self.runs[self.accepted..].iter().find(|run| run.has_failed());
                checks.extend(failed.map(|run| {
                    Check::new(
                        "the call",
                        "success",
                        failure(run) + self.chain.cheat_codes_note(),
                        false,
                    )
                }));
            }
        }
        checks.extend(
            expect
                .returns
                .as_ref()
                .map(|expected| self.check_result(expected))
                .transpose()
                .at("returns")?,
        );
        if let Some(events) = &expect.events {
            checks.extend(self.check_events(events).at("events")?);
        }
        for (path, literal) in expect.variables.iter().flatten() {
            checks.extend(self.check_variables(path, literal).at(path).at("variables")?);
        }
        for (name, expected) in expect.balances.iter().flatten() {
            let found =
                self.address(name).map_err(Fault::from).and_then(|address| self.balance(address));
            let check =
                found.and_then(|found| compare(format_args!("balance of {name}"), expected, found));
            checks.push(check.at(name).at("balances")?);
        }
        for (index, text) in expect.holds.iter().flatten().enumerate() {
            checks.push(self.check_comparison(text).at(index).at("holds")?);
        }
        if let Some(expected) = &expect.gas {
            let used = self.runs.iter().map(|run| U256::from(run.output.gas_used)).sum();
            checks.push(compare("gas", expected, used).at("gas")?);
        }
        Ok(checks)
    }

    fn check_failure(&self, expected: &Value) -> Result<Check, Fault> {
        let tried = self.failed_read.as_ref().filter(|_| self.runs.is_empty());
        let text = text_of(expected)?;
        let failed = self.runs.iter().find(|run| run.has_failed()).or(tried);
        let error = failed.and_then(|run| self.symbols.error(&run.output.return_data));
        let is_as_shown =
            |run: &Run| run.result == text || run.output.return_data.to_string() == text;
        let is_met = match Invocation::parse(&text) {
            // A sender without the ether never reaches the contract.
            _ if *expected == true => failed.is_some_and(|run| run.result != "OutOfFunds"),
            _ if error.as_ref().and_then(Decoded::reason) == Some(&text)
                || failed.is_some_and(is_as_shown) =>
            {
                true
            }
            Ok(own) if self.symbols.error_names().contains(&own.name) => {
                self.is_like(error.as_ref(), own)?
            }
            Ok(own) if own.arguments.is_some() && !text.contains(" (") => {
                return Err(unknown("error", own.name, self.symbols.error_names()).into());
            }
            _ => false,
        };
        let expected = if *expected == true { "a revert" } else { &text };
        let found =
            failed.map_or(if self.runs.is_empty() { "no call" } else { "success" }.into(), failure);
        Ok(Check::new("the call", expected, found, is_met))
    }

    fn is_like(&self, found: Option<&Decoded>, expected: Invocation<'_>) -> Result<bool, String> {
        let Some(found) = found.filter(|found| found.name == expected.name) else {
            return Ok(false);
        };
        expected
            .arguments
            .map_or(Ok(true), |arguments| found.meets(&arguments.into(), &self.symbols))
    }

    fn check_result(&self, expected: &Value) -> Result<Check, Fault> {
        let Some(run @ Run { message, output, .. }) = self.runs.last() else {
            return Ok(Check::new("the result", written(expected), "no call", false));
        };
        let decoded =
            self.symbols.call(message.to.unwrap_or_default(), &message.data, &output.return_data);
        let is_met = match decoded
            .and_then(|(_, result)| result)
            .filter(|result| !result.is_empty())
        {
            _ if run.has_failed() => false,
            _ if *expected == *run.result => true,
            Some(result) => result.meets(expected, &self.symbols)?,
            None if written(expected).starts_with("0x") => {
                output.return_data.to_string().eq_ignore_ascii_case(&written(expected))
            }
            None if output.return_data.is_empty() => false,
            None => return Err(
                "no ABI says what this returns: expect hex, or call a signature with `returns (…)`"
                    .into(),
            ),
        };
        Ok(Check::new("the result", written(expected), &run.result, is_met))
    }

    fn check_events(&self, expected: &[Text]) -> Result<Vec<Check>, Fault> {
        let logs = self.runs.iter().flat_map(|run| &run.output.logs).collect_vec();
        let describe = |logs: &[&Log]| match logs {
            [] => "none".into(),
            _ => logs.iter().take(20).map(|log| self.symbols.describe_event(log)).join("; "),
        };
        if expected.is_empty() {
            let events = logs.into_iter().filter(|log| !is_ether_transfer(log)).collect_vec();
            return Ok(vec![Check::new("events", "none", describe(&events), events.is_empty())]);
        }
        let mut rest = &logs[..];
        let check = |(index, text): (usize, &Text)| {
            let position = self.find_event(text, rest).at(index)?;
            let found = describe(position.map_or(rest, |position| &rest[position..=position]));
            rest = &rest[position.map_or(0, |position| position + 1)..];
            Ok(Check::new("event", &text.0, found, position.is_some()))
        };
        expected.iter().enumerate().map(check).collect()
    }

    fn find_event(&self, text: &str, logs: &[&Log]) -> Result<Option<usize>, String> {
        let as_shown = logs.iter().position(|log| {
            self.symbols.describe_event(log) == text || self.symbols.describe_log(log) == text
        });
        // Reports show an event that has no ABI with its topics in brackets.
        if as_shown.is_some() || text.contains(" [0x") || text.contains(" [] ") {
            return Ok(as_shown);
        }
        let Invocation { owner, name, .. } = Invocation::parse(text)?;
        let is_payment = (owner, name) == (Some(ETHER), "Transfer") && self.address(ETHER).is_err();
        if !is_payment && !self.symbols.event_names().contains(&name) {
            return Err(unknown("event", name, self.symbols.event_names()));
        }
        let owner = owner.filter(|_| !is_payment).map(|owner| self.address(owner)).transpose()?;
        // A payment's log looks like a token's `Transfer`, and must never pass for one.
        let own = logs.iter().enumerate().filter(|(_, log)| {
            is_ether_transfer(log) == is_payment && owner.is_none_or(|owner| owner == log.address)
        });
        let readings = own.flat_map(|(position, log)| {
            self.symbols.possible_events(log).into_iter().map(move |event| (position, event))
        });
        let results = readings.map(|(position, event)| {
            Ok(self.is_like(Some(&event), Invocation::parse(text)?)?.then_some(position))
        });
        // Two events may share a name, so values that do not fit one are a mistake only if none is met.
        let (met, problems): (Vec<_>, Vec<String>) = results.partition_result();
        met.into_iter().flatten().map(Ok).chain(problems.into_iter().map(Err)).next().transpose()
    }

    fn check_comparison(&mut self, text: &str) -> Result<Check, Fault> {
        let comparison: Invariant = text.parse()?;
        // The stranger makes its calls.
        self.chain.make_up(STRANGER);
        let env = self.chain.env.clone();
        let trial =
            Trial { contracts: &self.contracts, env: &env, gas_limit: MAX_STEP_GAS, steps: &[] };
        trial.with_runner(&mut self.chain, |runner| {
            let now = Node::unchanged();
            let condition = comparison.resolve(&self.symbols, &self.contracts, &now, runner)?;
            let reading = condition.read(&now, runner)?;
            let values = condition.explain(&reading);
            let separator = if values.is_empty() { "" } else { ": " };
            let found =
                if reading.holds() { "true".into() } else { format!("false{separator}{values}") };
            Ok(Check::new(text, true, found, reading.holds()))
        })
    }

    fn check_variables(&mut self, path: &str, literal: &Value) -> Result<Vec<Check>, Fault> {
        let singles = self.symbols.variables(path, literal, &self.chain.watch)?;
        if singles.is_empty() {
            return Err("an empty table expects nothing".into());
        }
        let checks = singles.into_iter().map(|(variable, expected)| {
            let (found, is_met) = variable.check(&expected, &self.symbols.book, &mut self.chain)?;
            Ok(Check::new(variable.path(), expected, found, is_met))
        });
        checks.collect()
    }
}

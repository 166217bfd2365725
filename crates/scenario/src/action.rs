//! What a step does, out of the keys that it has.

use crate::{
    browser::Event,
    error::{At, Fault},
    format::{Expect, Step, Text},
};
use itertools::Itertools;

pub(crate) enum Action<'a> {
    Call(&'a Text),
    Replay,
    Wait(&'a Text),
    Change,
    Browse(Event<'a>),
}

impl Step {
    /// What it does, and the key that says so.
    pub(crate) fn action(&self) -> Result<Option<(&'static str, Action<'_>)>, Fault> {
        let element = self.element.as_deref();
        let changes = [
            ("set", self.set.is_some()),
            ("balances", self.balances.is_some()),
            ("block", self.block.is_some()),
        ];
        let change = changes.into_iter().find(|(_, is_given)| *is_given);
        let actions = [
            self.call.as_ref().map(|call| ("call", Action::Call(call))),
            self.replay.filter(|is_so| *is_so).map(|_| ("replay", Action::Replay)),
            self.wait.as_ref().map(|time| ("wait", Action::Wait(time))),
            change.map(|(key, _)| (key, Action::Change)),
            self.open.as_ref().map(|url| ("open", Action::Browse(Event::Open(url)))),
            self.find.as_ref().map(|element| ("find", Action::Browse(Event::Find(element)))),
            self.click.as_ref().map(|element| ("click", Action::Browse(Event::Click(element)))),
            self.typed.as_ref().map(|text| ("type", Action::Browse(Event::Type(text, element)))),
            self.select
                .as_ref()
                .map(|option| ("select", Action::Browse(Event::Select(option, element)))),
        ];
        let action = actions.into_iter().flatten().at_most_one().map_err(|several| {
            format!(
                "a step does one thing, and this has {}",
                several.map(|(key, _)| format!("`{key}`")).join(" and ")
            )
        })?;
        let is_call = self.call.is_some();
        let is_browser = matches!(action, Some((_, Action::Browse(_))));
        let strays = [
            ("args", self.args.is_some() && !is_call),
            ("data", self.data.is_some() && !is_call),
            ("value", self.value.is_some() && !is_call),
            ("gas", self.gas.is_some() && !is_call),
            ("save", self.save.is_some() && !is_call),
            ("reaction", self.reaction.is_some() && !is_call),
            ("context", self.context.is_some() && !is_call),
            ("from", self.from.is_some() && !is_call && !is_browser),
            ("in", element.is_some() && self.typed.is_none() && self.select.is_none()),
        ];
        match strays.into_iter().find(|(_, is_stray)| *is_stray) {
            Some((key, _)) => Err(format!("`{key}` does not go with this step's action")).at(key),
            None if action.is_none() && self.expect.as_ref().is_none_or(Expect::is_empty) => {
                Err("this step does nothing, and expects nothing".into())
            }
            None => Ok(action),
        }
    }

    pub(crate) fn title(&self, key: &str) -> String {
        let texts = [
            &self.call,
            &self.wait,
            &self.open,
            &self.find,
            &self.click,
            &self.typed,
            &self.select,
        ];
        let words = [key].into_iter().chain(texts.into_iter().flatten().map(|text| &**text));
        let mut words = words.chain(self.element.iter().flat_map(|element| ["in", element]));
        self.name.as_ref().map_or_else(|| words.join(" "), |name| name.0.clone())
    }
}

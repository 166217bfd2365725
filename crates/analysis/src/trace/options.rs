//! Which tracer is asked for, and its settings, read as geth reads them.

use super::{TraceError, calls, erc7562, flat, state, steps};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::collections::BTreeMap;

/// One of geth's tracers, with its settings.
#[derive(Clone, Debug)]
pub struct TraceOptions(pub(super) Choice);

#[derive(Clone, Debug)]
pub(super) enum Choice {
    Steps(steps::Config),
    Calls(calls::Config),
    FlatCalls(flat::Config),
    State(state::Config),
    Erc7562(erc7562::Config),
    FourByte,
    Nothing,
    Several(BTreeMap<String, Self>),
}

impl TraceOptions {
    /// From the last argument of `debug_traceTransaction`.
    pub fn read(options: &Value) -> Result<Self, TraceError> {
        let settings = Settings::of(options)?;
        // The limits on a trace's size bound its time too, so a timeout is only checked.
        if let Some(timeout) = settings.get::<String>("timeout")?
            && !is_go_duration(&timeout)
        {
            return Err(TraceError::Options(format!("`timeout` is no duration: {timeout:.40?}")));
        }
        let steps = steps::Config::read(settings)?;
        let Some(name) = settings.get::<String>("tracer")? else {
            return Ok(Self(Choice::Steps(steps)));
        };
        let config = settings.value("tracerConfig").unwrap_or(&Value::Null);
        Choice::named(&name, config).map(Self)
    }

    /// Whether the tracer may show state that the transaction does not read.
    pub fn looks_beyond_the_record(&self) -> bool {
        matches!(self.0, Choice::State(_) | Choice::Erc7562(_) | Choice::Several(_))
    }

    /// Whether the tracer looks at the block's other transactions, for state or to number logs.
    pub fn needs_whole_block(&self) -> bool {
        self.looks_beyond_the_record() || matches!(self.0, Choice::Calls(config) if config.with_log)
    }
}

impl Choice {
    fn named(name: &str, config: &Value) -> Result<Self, TraceError> {
        Ok(match name {
            "callTracer" => Self::Calls(calls::Config::read(Settings::of(config)?)?),
            "flatCallTracer" => Self::FlatCalls(flat::Config::read(Settings::of(config)?)?),
            "prestateTracer" => Self::State(state::Config::read(Settings::of(config)?)?),
            "erc7562Tracer" => Self::Erc7562(erc7562::Config::read(Settings::of(config)?)?),
            "4byteTracer" => Self::FourByte,
            "noopTracer" => Self::Nothing,
            "muxTracer" => Self::several(Settings::of(config)?)?,
            _ => {
                return Err(TraceError::Options(format!(
                    "`{name:.40}` is not among the tracers, which are callTracer, flatCallTracer, \
                     prestateTracer, erc7562Tracer, 4byteTracer, noopTracer and muxTracer"
                )));
            }
        })
    }

    fn several(settings: Settings<'_>) -> Result<Self, TraceError> {
        let mut tracers = BTreeMap::new();
        for (name, config) in settings.0.into_iter().flatten() {
            // Each tracer is a run of its own, and nesting would allow any number of them.
            if name == "muxTracer" {
                return Err(TraceError::Options("a muxTracer cannot hold another".into()));
            }
            tracers.insert(name.clone(), Self::named(name, config)?);
        }
        Ok(Self::Several(tracers))
    }
}

/// A JSON object as Go reads it: keys in any case, `null` for a default, and other keys ignored.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a>(Option<&'a Map<String, Value>>);

impl<'a> Settings<'a> {
    fn of(value: &'a Value) -> Result<Self, TraceError> {
        match value {
            Value::Null => Ok(Self(None)),
            Value::Object(fields) => Ok(Self(Some(fields))),
            _ => Err(TraceError::Options("a tracer's settings must be an object".into())),
        }
    }

    fn value(self, name: &str) -> Option<&'a Value> {
        let is_match =
            |key: &str, value: &Value| key.eq_ignore_ascii_case(name) && !value.is_null();
        let (_, value) = self.0?.iter().rfind(|(key, value)| is_match(key, value))?;
        Some(value)
    }

    pub(super) fn get<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>, TraceError> {
        let parsed = self.value(name).map(T::deserialize).transpose();
        parsed.map_err(|error| TraceError::Options(format!("`{name}`: {error}")))
    }

    pub(super) fn flag(self, name: &str) -> Result<bool, TraceError> {
        self.get(name).map(Option::unwrap_or_default)
    }
}

/// Whether Go would read the text as a duration, such as `10s` or `1m0.5s`.
fn is_go_duration(text: &str) -> bool {
    const UNITS: [&str; 8] = ["ns", "us", "µs", "μs", "ms", "s", "m", "h"];
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return true;
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|next| !is_numeric(next)).unwrap_or(0));
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        if number.parse::<f64>().is_err() || !UNITS.contains(&unit) {
            return false;
        }
        if after.is_empty() {
            return true;
        }
        rest = after;
    }
}

/// geth's built-in tracers, by short names and by geth's own.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    SerializeDisplay,
    DeserializeFromStr,
    strum::Display,
    strum::EnumString,
)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_tracer)]
pub enum Tracer {
    /// The tree of calls.
    #[default]
    #[strum(to_string = "call", serialize = "callTracer")]
    Call,
    /// The state that was read.
    #[strum(to_string = "prestate", serialize = "prestateTracer")]
    Prestate,
    /// The state that changed, before and after.
    #[strum(to_string = "diff")]
    Diff,
    /// How often each selector was called, with each length of data.
    #[strum(to_string = "four-byte", serialize = "4byte", serialize = "4byteTracer")]
    FourByte,
    /// Every instruction.
    #[strum(to_string = "struct-logs", serialize = "struct", serialize = "structLogs")]
    StructLogs,
}

fn unknown_tracer(_: &str) -> String {
    "the tracers are call, prestate, diff, four-byte and struct-logs".into()
}

impl Tracer {
    /// With its settings, as geth takes them.
    pub fn options(self, mut config: Map<String, Value>) -> Result<TraceOptions, TraceError> {
        if self == Self::Diff {
            config.insert("diffMode".into(), true.into());
        }
        let options = match self {
            Self::Call => json!({ "tracer": "callTracer", "tracerConfig": config }),
            Self::Prestate | Self::Diff => {
                json!({ "tracer": "prestateTracer", "tracerConfig": config })
            }
            Self::FourByte => json!({ "tracer": "4byteTracer" }),
            Self::StructLogs => config.into(),
        };
        TraceOptions::read(&options)
    }
}

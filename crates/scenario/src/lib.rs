//! Test cases over named contract variables and front-end events.
//!
//! A [`Document`] is a [`Scenario`] with the lines that it was read from. [`Document::run`] builds
//! its state in memory, takes its steps on the calling thread, and gives an [`Outcome`]. Front-end
//! steps run in Chromium, whose wallet that same thread answers.

mod action;
mod browser;
mod chain;
mod document;
mod error;
mod expectations;
mod export;
mod format;
mod origin;
mod outcome;
mod runner;
mod saved;
mod session;
mod setup;
mod sources;

pub use browser::BrowserSettings;
pub use document::Document;
pub use error::ScenarioError;
pub use export::{Export, to_yaml};
pub use format::Scenario;
pub use outcome::{Check, Outcome, StepOutcome};
pub use runner::Host;
pub use sources::Sources;

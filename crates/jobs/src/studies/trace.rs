//! Traces in geth's shapes.

use crate::{
    Context, Document, JobError, Json, Presentation, Render, RuleOptions, Study, StudyJob,
    Workspace, parse_address,
};
use alloy_primitives::{Address, Bytes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, atomic::AtomicBool};
use substate_analysis::{
    trace::{HeldTrace, Named, TraceError, TraceOptions, TraceRow, Tracer, Tracing, trace},
    what_if::{GasLimit, MessageChange, Target},
};
use substate_evm::{Executor, State};
use substate_model::{BlockRange, Fork, Selection, TxRef, schema};
use substate_replayer::Subject;
use substate_report::{Cell, Section, format::counted, line};
use substate_symbols::{Names, amount};

/// Trace transactions as geth would, one in each row.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TraceStudy {
    /// `call`, `prestate`, `diff`, `four-byte` or `struct-logs`, or geth's name for one of these. The default
    /// is `call`.
    #[arg(long, value_name = "NAME")]
    #[schemars(with = "Option<String>", extend("examples" = ["call", "prestate", "diff", "four-byte", "struct-logs"]))]
    pub tracer: Option<Tracer>,
    /// The settings of that tracer, by geth's names.
    #[arg(long, value_name = "JSON", value_parser = parse_config)]
    pub config: Option<Document<Json>>,
    /// Show the calls without the change beside those with it, from the first that differs.
    #[arg(long)]
    #[serde(default)]
    pub diff: bool,
    /// The fork of the run that --diff compares with, or `own` for history. The default is as for `fork`.
    #[arg(long, value_name = "FORK", value_parser = parse_baseline)]
    #[schemars(with = "Option<Fork>")]
    pub from: Option<Target>,
    /// Send the transaction from this account, which is given the fee.
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, help_heading = MESSAGE)]
    #[schemars(with = "Option<schema::AddressText>")]
    pub sender: Option<Address>,
    /// Send this call data, in hex.
    #[arg(long, value_name = "HEX", help_heading = MESSAGE)]
    #[schemars(with = "Option<schema::HexData>")]
    pub data: Option<Bytes>,
    /// Send this much: wei, or an amount such as '1.5 ether'.
    #[arg(long, value_name = "AMOUNT", help_heading = MESSAGE)]
    pub value: Option<String>,
    /// Give the transaction this gas limit: an amount, or a multiple of its own such as 10x.
    #[arg(long, visible_alias = "gas", value_name = "LIMIT", help_heading = MESSAGE)]
    #[serde(alias = "gas")]
    #[schemars(with = "Option<String>", example = &"10x")]
    pub gas_limit: Option<GasLimit>,
}

const MESSAGE: &str = "Another transaction";

fn parse_baseline(text: &str) -> Result<Target, String> {
    match text.starts_with("0x") {
        true => Err("it names a fork; another sender is --sender ADDRESS".into()),
        false => text.parse::<Target>().map_err(|error| error.to_string()),
    }
}

fn parse_config(text: &str) -> serde_json::Result<Document<Json>> {
    serde_json::from_str::<Json>(text).map(Document::from)
}

/// What a trace job has done.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Traced {
    /// Transactions whose row has an `error` in place of a trace. Any at all fails the job.
    #[serde(default)]
    pub untraced: u64,
}

impl TraceStudy {
    fn message(&self) -> Result<MessageChange, JobError> {
        let value = self.value.as_deref().map(|text| amount(&text.into())).transpose();
        Ok(MessageChange {
            sender: self.sender,
            data: self.data.clone(),
            value: value.map_err(|problem| JobError::invalid("value", problem))?,
            gas_limit: self.gas_limit,
        })
    }

    /// The same options as geth takes them.
    fn options(&self) -> Result<TraceOptions, JobError> {
        let config = self.config.as_deref().cloned().unwrap_or_default();
        let options = self.tracer.unwrap_or_default().options(config);
        options.map_err(|error| JobError::invalid("config", error.to_string()))
    }
}

impl Study for TraceStudy {
    const NAME: &'static str = "trace";
    const EXAMPLES: &'static str = r#"Examples:
  substate trace 19426587:0
  substate trace 19426587:0 --abi router.json
  substate trace 19426586:6 --to amsterdam --gas 10x --diff
  substate trace 19426587:0 --sender 0x28c6c06298d514db089934071355e5743bf21d60 --value '1 ether'
  substate trace 19426587:0 --config '{"withLog": true}' --json
  substate trace 19426587:0 --tracer struct-logs --config '{"enableMemory": true}'"#;
    const READS_HISTORY: bool = true;
    const TAKES_RULES: bool = true;
    const TAKES_NAMES: bool = true;
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["tx", "blocks", "tracer", "to"],
        main_columns: &["block", "index", "hash", "error"],
        is_test: false,
    };

    type Analysis = Tracing;
    type Findings = Traced;

    fn analysis(&self, context: &Context<'_>) -> Result<Tracing, JobError> {
        let what_if = context.what_if(self.message()?)?;
        if self.diff && what_if.is_none() {
            return Err(JobError::invalid("diff", "--diff needs a change, such as --to amsterdam"));
        }
        if self.from.is_some() && !self.diff {
            return Err(JobError::invalid("from", "--from sets what --diff compares with"));
        }
        let usual = context.proposal()?.map_or(Target::Own, |proposal| proposal.baseline);
        Ok(Tracing {
            options: self.options()?,
            history: context.history()?,
            symbols: context.symbols(),
            explains: context.has_names(),
            what_if,
            diff_from: self.diff.then_some(self.from.unwrap_or(usual)),
        })
    }

    /// A worker holds the rows of a whole shard in memory.
    fn runs_on_workers(&self) -> bool {
        false
    }

    fn needs_history(&self) -> bool {
        self.message().is_ok_and(|message| message != MessageChange::default())
            || self.options().is_ok_and(|options| options.looks_beyond_the_record())
    }

    fn retrace(&self, _: &Json, _: &mut RuleOptions) -> Self {
        Self { tracer: None, config: None, diff: false, ..self.clone() }
    }

    fn conclude(&self, _: &Tracing, untraced: u64) -> Traced {
        Traced { untraced }
    }
}

impl Render for Traced {
    fn sections(&self) -> Vec<Section> {
        let mut sections = vec![Section::note("Each row has the trace of one transaction.")];
        if self.untraced > 0 {
            let rows = Cell::from(counted(self.untraced, "row")).of_rows("error != null");
            sections.push(Section::note(line!["With an error in place of a trace: ", rows]));
        }
        sections
    }
}

impl StudyJob<TraceStudy> {
    /// The row of one transaction, made on the calling thread.
    pub fn row_of(
        &self,
        tx: TxRef,
        workspace: &Workspace,
        cancel: &Arc<AtomicBool>,
    ) -> Result<TraceRow, JobError> {
        workspace.with_transaction(tx, |subject| {
            let blocks = Some(BlockRange::single(subject.env.number).into());
            let job =
                Self { selection: Selection { blocks, ..Selection::default() }, ..self.clone() };
            let tracing = job.analysis(workspace, &workspace.archive()?.ranges()?, cancel)?;
            let row = Executor::with_local(|executor| tracing.row(subject, executor));
            Ok(row.map_err(|source| subject.failure(source))?)
        })
    }
}

impl Workspace {
    /// A transaction by the names in some artifacts.
    pub fn name(&self, tx: TxRef, names: &Names) -> Result<Named, JobError> {
        self.with_transaction(tx, |subject| {
            let named = Executor::with_local(|executor| {
                Named::of(subject, &names.symbols().with_standards(), executor)
            });
            Ok(named.map_err(|source| subject.failure(source))?)
        })
    }
}

/// Traces a transaction on the calling thread. State that it does not read comes from `before`.
pub fn trace_subject(
    subject: Subject<'_>,
    before: &mut dyn State,
    options: &TraceOptions,
) -> Result<HeldTrace, JobError> {
    let traced = Executor::with_local(|executor| trace(subject, before, executor, options));
    traced.map_err(|error| match error {
        TraceError::State(source) => subject.failure(source).into(),
        refusal => JobError::invalid("config", refusal.to_string()),
    })
}

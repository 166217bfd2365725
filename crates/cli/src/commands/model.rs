use crate::{console::Console, files, names::NamesArgs};
use std::path::PathBuf;
use substate_jobs::{Document, ModelReport, ModelSpec, OutputFile, Verdict};

const USUAL_SEQUENCES: u16 = 10;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  substate model 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --graph weth.svg --scenarios tests/weth"
)]
pub(crate) struct Args {
    #[command(flatten)]
    spec: ModelSpec,
    /// Generate sequences of calls from the model, ten by default, and write them here
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    /// Draw the state machines, to a .dot or .svg file
    #[arg(long, value_name = "FILE")]
    graph: Vec<PathBuf>,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(mut self, console: &Console) -> eyre::Result<Verdict> {
        self.spec.names = self.names.resolve(&self.spec.address)?.map(Document::from);
        if self.scenarios.is_some() {
            self.spec.sequences.get_or_insert(USUAL_SEQUENCES);
        }
        let report = console.run_job(&console.workspace(), &self.spec, "Modelling")?;
        super::print_after(console, &report, &report.sections(), self.write(&report.findings))
    }

    fn write(&self, model: &ModelReport) -> eyre::Result<()> {
        if let Some(folder) = &self.scenarios {
            for text in &model.scenarios {
                // Named by its content, so that no other test is ever replaced.
                let name = format!("sequence-{}.yaml", files::fingerprint(text));
                files::write(&folder.join(name), text)?;
            }
        }
        for path in &self.graph {
            let file = OutputFile::graph(path, || model.dot.clone(), || model.svg.clone())?;
            files::write(&file.path, file.content)?;
        }
        Ok(())
    }
}

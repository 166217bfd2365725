use super::publish::summarize;
use crate::{console::Console, progress::Bar};
use substate_jobs::Verdict;
use substate_model::{BlockRange, BlockRanges};
use substate_shards::{Store, pull};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate pull s3://bucket/mainnet --blocks 15M-16M
  substate pull /mnt/shared/mainnet

Blocks that the archive holds are not fetched again.")]
pub(crate) struct Args {
    /// Where the blocks are published: a folder, file:///FOLDER or s3://BUCKET/PREFIX
    url: String,
    /// Only these blocks [default: all]
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let store = Store::open(&self.url)?;
        let path = console.workspace().path;
        let wanted = self.blocks.unwrap_or_else(|| BlockRange::ALL.into());
        let mut bar = Bar::new("Pulling");
        let moved = pull(&store, &path, &wanted, console.workers(), |moved, share| {
            bar.show_transfer(moved, share)
        })?;
        drop(bar);
        console.print(&moved, || summarize("Pulled", &moved)).map(|()| Verdict::Pass)
    }
}

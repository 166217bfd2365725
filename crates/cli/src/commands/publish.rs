use crate::{console::Console, output, progress::Bar};
use substate_jobs::Verdict;
use substate_model::{BlockRange, BlockRanges};
use substate_report::format::{bytes, counted};
use substate_shards::{Store, Transfer, publish};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate publish /mnt/shared/mainnet
  AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... substate publish s3://bucket/mainnet

Publishing again adds only the blocks that are new.")]
pub(crate) struct Args {
    /// A folder, file:///FOLDER or s3://BUCKET/PREFIX
    url: String,
    /// Only these blocks [default: all]
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// A shard ends with the block that brings it to this much gas, or to 256 MiB
    #[arg(long, value_name = "GAS", default_value_t = 50_000_000_000)]
    shard_gas: u64,
    /// Read every shard that is published, and write the damaged ones or a lost manifest again
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let store = Store::open(&self.url)?;
        if let Some(folder) = store.local_folder() {
            output::check_folder(&folder.join("shards"))?;
        }
        let workspace = console.workspace();
        let wanted = self.blocks.unwrap_or_else(|| BlockRange::ALL.into());
        let mut bar = Bar::new("Publishing");
        let moved = publish(
            workspace.archive()?,
            &store,
            &wanted,
            self.shard_gas,
            self.check,
            |moved, share| bar.show_transfer(moved, share),
        )?;
        drop(bar);
        console.print(&moved, || summarize("Published", &moved)).map(|()| Verdict::Pass)
    }
}

pub(super) fn summarize(verb: &str, moved: &Transfer) -> String {
    let mut parts = Vec::new();
    if moved.blocks > 0 {
        let transactions = counted(moved.transactions, "transaction");
        parts.push(format!("{} with {transactions}", counted(moved.blocks, "block")));
    }
    if moved.headers_added > 0 {
        parts.push(format!("the headers of {}", counted(moved.headers_added, "earlier block")));
    }
    if moved.shards_restored > 0 {
        parts.push(format!("{} again", counted(moved.shards_restored, "damaged shard")));
    }
    if parts.is_empty() {
        return "Nothing is new".into();
    }
    format!(
        "{verb} {}: {}, {}",
        parts.join(", and "),
        counted(moved.shards, "shard"),
        bytes(moved.bytes)
    )
}

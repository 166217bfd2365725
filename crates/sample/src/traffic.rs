use crate::{
    accounts::Accounts,
    action::Action,
    contracts::{self, BATCHER},
    draft::{Draft, Envelope, Intent},
    schedule::{first_block, is_active},
};
use alloy_eips::{eip4844::kzg_to_versioned_hash, eip4895::Withdrawal};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use substate_model::Fork;

const WITHDRAWALS_PER_BLOCK: u64 = 4;

/// Cancun's target. Staying within it keeps the blob fee at its minimum.
const MAX_BLOBS_PER_BLOCK: usize = 3;

/// Decides what each block holds. Blocks must be asked for in order.
pub(crate) struct Traffic {
    accounts: Accounts,
    mean_block_size: usize,
    /// Unlike `StdRng`, a named generator gives the same numbers in every release.
    rng: ChaCha8Rng,
}

impl Traffic {
    pub(crate) fn new(accounts: Accounts, mean_block_size: usize) -> Self {
        Self { accounts, mean_block_size, rng: ChaCha8Rng::seed_from_u64(0) }
    }

    /// The transactions of `block`. If `limit` cuts them short, no later block may have any.
    pub(crate) fn transactions(&mut self, block: u64, limit: u64) -> Vec<Draft> {
        let mut drafts = Vec::new();
        if block == 1 {
            drafts.extend(
                contracts::deployment()
                    .map(|intent| self.draft(Accounts::DEPLOYER, intent, Envelope::Legacy)),
            );
        }
        drafts.extend(opening_action(block).map(|action| self.act(action, block)));

        let spread = self.mean_block_size / 4;
        let size = self.mean_block_size - spread + self.rng.random_range(0..=2 * spread);
        while drafts.len() < size {
            let action = Action::pick(&mut self.rng, block);
            drafts.push(self.act(action, block));
        }
        drafts.truncate(limit.try_into().unwrap_or(usize::MAX));
        drafts
    }

    pub(crate) fn withdrawals(&mut self, block: u64) -> Vec<Withdrawal> {
        let Some(earlier_blocks) = block.checked_sub(first_block(Fork::Shanghai)) else {
            return Vec::new();
        };
        let withdrawal = |position| {
            let validator = self.accounts.pick(&mut self.rng);
            Withdrawal {
                index: earlier_blocks * WITHDRAWALS_PER_BLOCK + position,
                validator_index: validator as u64,
                address: self.accounts[validator].address,
                amount: self.rng.random_range(10_000_000..20_000_000),
            }
        };
        (0..WITHDRAWALS_PER_BLOCK).map(withdrawal).collect()
    }

    fn act(&mut self, action: Action, block: u64) -> Draft {
        let sender = self.accounts.pick(&mut self.rng);
        let mut intent = action.intent(sender, &mut self.accounts, &mut self.rng);
        if is_active(Fork::Amsterdam, block) {
            intent = intent.with_more_gas(action.extra_state_gas());
        }
        let envelope = self.envelope(action, block);
        self.draft(sender, intent, envelope)
    }

    fn envelope(&mut self, action: Action, block: u64) -> Envelope {
        match (action, self.rng.random_range(0..100)) {
            (Action::Batch, _) => Envelope::SetCode(BATCHER),
            (Action::PostBlobs, _) => {
                // Blocks hold only the hashes, so the commitments need not be real.
                let blobs = self.rng.random_range(1..=MAX_BLOBS_PER_BLOCK);
                let hash = |_| kzg_to_versioned_hash(&self.rng.random::<[u8; 48]>());
                Envelope::Blobs((0..blobs).map(hash).collect())
            }
            (_, 0..15) => Envelope::Legacy,
            (_, 20..) if is_active(Fork::London, block) => Envelope::DynamicFee,
            _ if is_active(Fork::Berlin, block) => Envelope::AccessList,
            _ => Envelope::Legacy,
        }
    }

    fn draft(&mut self, sender: usize, intent: Intent, envelope: Envelope) -> Draft {
        let tip = self.rng.random_range(1..=20) * 100_000_000;
        Draft::new(&mut self.accounts[sender], intent, envelope, tip)
    }
}

/// What a block begins with, so that even a short chain shows what each fork changed.
fn opening_action(block: u64) -> Option<Action> {
    if block <= first_block(Fork::Istanbul) {
        Some(Action::PayWallet)
    } else if block == first_block(Fork::Prague) {
        Some(Action::Batch)
    } else {
        (is_active(Fork::Cancun, block) && block.is_multiple_of(2)).then_some(Action::PostBlobs)
    }
}

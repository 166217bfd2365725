//! The checks and the sender recovery that need no state, and so run ahead on other cores.

use super::{
    header_rules::{check_alone, foreign_rules, fork_of},
    system,
};
use crate::{Block, BlockFault, SealedHeader, Transaction, error::require};
use alloy_consensus::{Header, Transaction as _, proofs, transaction::SignerRecoverable};
use alloy_eips::{eip4844::DATA_GAS_PER_BLOB, eip4895::Withdrawal};
use alloy_evm::FromRecoveredTx;
use alloy_primitives::{Address, B256, Signature, U128};
use substate_evm::{message_of, revm::context::TxEnv};
use substate_model::{
    BlockEnv, ChainRules, Fork, HeaderRecord, Message, StateKey, SystemKind, Waivers,
};

/// From Osaka on (EIP-7934).
const MAX_BLOCK_BYTES: usize = 8 << 20;

/// A block that is ready to execute.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) header: SealedHeader,
    pub(crate) env: BlockEnv,
    /// Each transaction's hash and message.
    pub(crate) transactions: Vec<(B256, Message)>,
    pub(crate) signatures: Vec<Signature>,
    /// `None` if the block has ommers and the source lacks their headers.
    pub(crate) ommers: Option<Vec<Header>>,
    pub(crate) withdrawals: Vec<Withdrawal>,
}

impl Prepared {
    /// Checks the header by itself and the body against it, and recovers the senders.
    pub(crate) fn new(
        rules: &ChainRules,
        block: Block,
        has_ommer_headers: bool,
    ) -> Result<Self, BlockFault> {
        Self::with_senders(rules, block, has_ommer_headers, &[])
    }

    /// As [`Self::new`], but the `senders` that are given are believed.
    pub(crate) fn with_senders(
        rules: &ChainRules,
        block: Block,
        has_ommer_headers: bool,
        senders: &[Address],
    ) -> Result<Self, BlockFault> {
        let Header { number, timestamp, .. } = block.header;
        if let Some(rule) = rules.foreign_at(number, timestamp).find(|rule| rule.is_pervasive) {
            let problem = format!("its chain has {} here, which is not supported", rule.name);
            return Err(BlockFault::Rule(problem));
        }
        let foreign = foreign_rules(rules, &block.header);
        Self::checked(rules, block, has_ommer_headers, senders)
            .map_err(|fault| fault.blaming(&foreign))
    }

    fn checked(
        rules: &ChainRules,
        block: Block,
        has_ommer_headers: bool,
        senders: &[Address],
    ) -> Result<Self, BlockFault> {
        check_alone(rules, &block.header)?;
        let env = block_env(rules, &block.header);
        if env.fork >= Fork::Osaka {
            let size = alloy_rlp::Encodable::length(&block);
            require!(size <= MAX_BLOCK_BYTES, "it has {size} bytes, over {MAX_BLOCK_BYTES}");
        }

        let Block { header, body } = block;
        let transactions_root = proofs::calculate_transaction_root(&body.transactions);
        // anvil's root takes in the blobs too, which are no part of a block.
        if senders.is_empty() || !body.transactions.iter().any(Transaction::is_eip4844) {
            BlockFault::compare("transactionsRoot", header.transactions_root, transactions_root)?;
        }
        if has_ommer_headers {
            BlockFault::compare("sha3Uncles", header.ommers_hash, body.calculate_ommers_root())?;
        }
        match (header.withdrawals_root, body.calculate_withdrawals_root()) {
            (Some(stated), Some(computed)) => {
                BlockFault::compare("withdrawalsRoot", stated, computed)?;
            }
            (stated, computed) => {
                require!(stated == computed, "only one of header and body has withdrawals");
            }
        }
        check_blobs(rules, &env, &header, &body.transactions)?;

        let transactions = body.transactions.iter().enumerate().map(|(index, tx)| {
            let sender = senders.get(index).copied();
            let sender =
                sender.map_or_else(|| recover_sender(rules, &env, tx), Ok).map_err(|fault| {
                    BlockFault::Rule(format!("transaction {index} ({}): {fault}", tx.hash()))
                })?;
            Ok((*tx.hash(), message(tx, sender)))
        });
        Ok(Self {
            transactions: transactions.collect::<Result<_, BlockFault>>()?,
            signatures: body.transactions.iter().map(|tx| *tx.signature()).collect(),
            ommers: has_ommer_headers.then_some(body.ommers),
            withdrawals: body.withdrawals.unwrap_or_default().into_inner(),
            header: SealedHeader::new(header),
            env,
        })
    }

    /// What an archive keeps of the block beside its record.
    pub(crate) fn header_record(&self) -> HeaderRecord {
        HeaderRecord {
            header: self.header.clone_inner(),
            signatures: self.signatures.clone(),
            ommers: self.ommers.clone(),
            withdrawals: self.withdrawals.clone(),
            state_roots: Vec::new(),
        }
    }

    /// The accounts that the block reads whatever its transactions do.
    pub(crate) fn named_accounts(&self, rules: &ChainRules) -> impl Iterator<Item = Address> {
        let messages = self.transactions.iter().map(|(_, message)| message);
        (messages.flat_map(|message| [Some(message.from), message.to]).flatten())
            .chain(system::steps(rules, self).filter_map(SystemKind::contract))
            .chain(self.withdrawals.iter().map(|withdrawal| withdrawal.address))
            .chain([self.env.coinbase])
    }

    /// The state that its transactions say they will read (EIP-2930).
    pub(crate) fn listed_keys(&self) -> impl Iterator<Item = StateKey> {
        let items = self.transactions.iter().flat_map(|(_, message)| &message.access_list);
        items.flat_map(|item| {
            let slots =
                item.storage_keys.iter().map(|key| StateKey::Slot(item.address, (*key).into()));
            slots.chain([StateKey::Account(item.address)])
        })
    }
}

/// What the transactions of the block with this header share.
pub fn block_env(rules: &ChainRules, header: &Header) -> BlockEnv {
    let fork = fork_of(rules, header);
    let blobs = rules.blob_params(fork, header.timestamp);
    BlockEnv {
        chain_id: rules.chain_id,
        fork,
        number: header.number,
        timestamp: header.timestamp,
        coinbase: header.beneficiary,
        gas_limit: header.gas_limit,
        difficulty: header.difficulty,
        prev_randao: (fork >= Fork::Paris).then_some(header.mix_hash),
        base_fee: header.base_fee_per_gas,
        excess_blob_gas: header.excess_blob_gas,
        blob_base_fee: blobs.and_then(|blobs| header.blob_fee(blobs)).map(U128::from),
        slot_number: header.slot_number,
        waivers: Waivers {
            // This one changes results, so a block gets it only if it fails without.
            code_size: false,
            pure_ecrecover: rules.is_bogota(header.timestamp),
            ..rules.waivers
        },
    }
}

pub(crate) fn message(tx: &Transaction, sender: Address) -> Message {
    let mut env = TxEnv::from_recovered_tx(tx, sender);
    // The conversion drops the authorizations' signatures, which the record keeps.
    env.set_signed_authorization(tx.authorization_list().unwrap_or_default().to_vec());
    message_of(&env)
}

fn recover_sender(
    rules: &ChainRules,
    env: &BlockEnv,
    tx: &Transaction,
) -> Result<Address, BlockFault> {
    require!(
        !tx.signature().r().is_zero(),
        "it is unsigned, as those of an impersonated account are, so only anvil can vouch for its sender"
    );
    if let Some(chain_id) = tx.chain_id() {
        require!(
            chain_id == rules.chain_id,
            "it is signed for chain {chain_id}, not {}",
            rules.chain_id
        );
        let is_protected = rules.eip155_block.is_some_and(|first| env.number >= first);
        require!(
            is_protected || env.fork >= Fork::Berlin,
            "it is signed with a chain id before EIP-155"
        );
    }
    // Homestead outlawed signatures with a high `s`.
    let sender = if env.fork >= Fork::Homestead {
        tx.recover_signer()
    } else {
        tx.recover_signer_unchecked()
    };
    sender.map_err(|_| BlockFault::Rule("its signature is invalid".into()))
}

fn check_blobs(
    rules: &ChainRules,
    env: &BlockEnv,
    header: &Header,
    transactions: &[Transaction],
) -> Result<(), BlockFault> {
    let Some(limits) = rules.blob_params(env.fork, env.timestamp) else { return Ok(()) };
    let counts = transactions.iter().map(|tx| tx.blob_count().unwrap_or(0));
    let most = counts.clone().max().unwrap_or(0);
    let total = counts.sum::<u64>();
    require!(
        most <= limits.max_blobs_per_tx,
        "a transaction has {most} blobs, over {}",
        limits.max_blobs_per_tx
    );
    require!(
        total <= limits.max_blob_count,
        "it has {total} blobs, over {}",
        limits.max_blob_count
    );
    BlockFault::compare("blobGasUsed", header.blob_gas_used.unwrap_or(0), total * DATA_GAS_PER_BLOB)
}

//! A peer's substate as one of ours: run, to learn what it lacks, and checked against its own output.

use super::*;
use alloy_eips::{eip2930::AccessListItem, eip7702};
use alloy_primitives::{
    Address, B256, FixedBytes, KECCAK256_EMPTY, U128, U256, Uint, keccak256, map::B256Map,
};
use std::collections::BTreeMap;
use substate_evm::{Capture, Code, Execution, Executor, State, StateError, authorization_of};
use substate_model::{
    self as model, AccountWrite, Chain, Fork, Output, Slot, StateKey, Status, differences,
};

type Result<T> = std::result::Result<T, String>;

fn fixed<const N: usize>(bytes: &[u8]) -> Result<FixedBytes<N>> {
    bytes
        .try_into()
        .map_err(|_| format!("an address or a hash has {} bytes in place of {N}", bytes.len()))
}

fn address(bytes: &[u8]) -> Result<Address> {
    fixed(bytes).map(Address)
}

fn int<const BITS: usize, const LIMBS: usize>(bytes: &[u8]) -> Result<Uint<BITS, LIMBS>> {
    U256::try_from_be_slice(bytes)
        .and_then(|word| Uint::checked_from_limbs_slice(word.as_limbs()))
        .ok_or_else(|| format!("a number has over {BITS} bits"))
}

fn hashes(all: &[Vec<u8>]) -> Result<Vec<B256>> {
    all.iter().map(|hash| fixed(hash)).collect()
}

/// An alloc. As the peers take it, what it lacks does not exist.
struct Accounts<'a> {
    accounts: BTreeMap<Address, (model::Account, BTreeMap<U256, U256>)>,
    block_hashes: &'a [BlockHashEntry],
    code: &'a mut B256Map<Code>,
}

impl<'a> Accounts<'a> {
    fn new(
        alloc: &Alloc,
        block_hashes: &'a [BlockHashEntry],
        code: &'a mut B256Map<Code>,
    ) -> Result<Self> {
        let mut accounts = BTreeMap::new();
        for AllocEntry { address: at, account } in &alloc.alloc {
            let code_hash = account.code_hash.as_deref().map_or_else(
                || Ok(account.code.as_ref().map_or(KECCAK256_EMPTY, keccak256)),
                fixed,
            )?;
            if let Some(inline) =
                account.code.as_ref().filter(|inline| keccak256(inline) == code_hash)
            {
                code.entry(code_hash).or_insert_with(|| Code::new(inline.clone().into()));
            }
            let slots = account
                .storage
                .iter()
                .map(|slot| Ok((int(&slot.key)?, int(&slot.value)?)))
                .collect::<Result<_>>()?;
            accounts.insert(
                address(at)?,
                (
                    model::Account {
                        nonce: account.nonce,
                        balance: int(&account.balance)?,
                        code_hash,
                    },
                    slots,
                ),
            );
        }
        Ok(Self { accounts, block_hashes, code })
    }
}

impl State for Accounts<'_> {
    fn account(
        &mut self,
        address: Address,
    ) -> std::result::Result<Option<model::Account>, StateError> {
        Ok(self.accounts.get(&address).map(|(account, _)| *account))
    }

    fn has_storage(&mut self, _: Address) -> std::result::Result<bool, StateError> {
        Ok(false)
    }

    /// The peers list every slot that was read, so one that is missing is not zero, but unknown.
    fn slot(&mut self, address: Address, key: U256) -> std::result::Result<U256, StateError> {
        let Some((_, slots)) = self.accounts.get(&address) else { return Ok(U256::ZERO) };
        slots.get(&key).copied().ok_or_else(|| StateError::unknown(StateKey::Slot(address, key)))
    }

    fn code(&mut self, hash: B256) -> std::result::Result<Code, StateError> {
        self.code.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> std::result::Result<B256, StateError> {
        let known = self
            .block_hashes
            .iter()
            .find(|known| known.key == number)
            .and_then(|known| fixed(&known.value).ok());
        known.ok_or_else(|| StateError::unknown(StateKey::BlockHash(number)))
    }
}

/// `code` has what the substate names by hash, and gains what it has inline or deploys.
pub(crate) fn complete(
    peer: &Substate,
    hash: B256,
    chain: &Chain,
    code: &mut B256Map<Code>,
) -> Result<(model::BlockEnv, model::Substate)> {
    let env = environment(&peer.block_env, chain)?;
    let message = message(&peer.tx_message, env.chain_id, code)?;
    let expected = Accounts::new(&peer.output_alloc, &[], code)?.accounts;
    let mut state =
        Capture::new(Accounts::new(&peer.input_alloc, &peer.block_env.block_hashes, code)?);
    let effects = Executor::with_local(|executor| {
        executor.transact(Execution::new(&env, &message), &mut state)
    })
    .map_err(|error| error.to_string())?;
    read_the_rest(&mut state).map_err(|error| error.to_string())?;
    let input = state.take_input();
    let output = effects.output;

    let before = &state.state.accounts;
    let changed =
        expected.iter().filter_map(|(address, (account, slots))| {
            let old = before.get(address);
            let is_new = |(key, value): &(&U256, &U256)| {
                old.and_then(|(_, slots)| slots.get(key)).unwrap_or(&U256::ZERO) != *value
            };
            let storage: Vec<_> =
                slots.iter().filter(is_new).map(|(&key, &value)| Slot { key, value }).collect();
            (old.map(|(old, _)| old) != Some(account) || !storage.is_empty())
                .then_some(AccountWrite { address: *address, account: Some(*account), storage })
        });
    let deleted = before
        .keys()
        .filter(|address| !expected.contains_key(*address))
        .map(|&address| AccountWrite { address, ..Default::default() });
    let mut writes: Vec<_> = changed.chain(deleted).collect();
    writes.sort_by_key(|write| write.address);
    let logs = peer.result.logs.iter().map(|log| {
        Ok(alloy_primitives::Log::new_unchecked(
            address(&log.address)?,
            hashes(&log.topics)?,
            log.data.clone().into(),
        ))
    });
    // geth calls a Frontier creation that cannot pay for its code a failure, though its effects stand.
    let may_differ = env.fork == Fork::Frontier && message.to.is_none();
    let status = match (peer.result.status == 1, output.status) {
        (true, _) => Status::Success,
        (false, Status::Success) if !may_differ => Status::Revert,
        (false, own) => own,
    };
    let recorded = Output {
        status,
        gas_used: peer.result.gas_used,
        return_data: output.return_data.clone(),
        logs: logs.collect::<Result<_>>()?,
        writes,
    };
    if let Some(first) = differences(&input, &recorded, &output).first() {
        return Err(format!(
            "{} is recorded as {:.100}, and replays as {:.100}",
            first.field, first.recorded, first.replayed
        ));
    }
    code.extend(effects.new_code);
    Ok((env, model::Substate { hash, message, input, output }))
}

/// The peers list some state that revm does not read. It is kept, so that an export has it again.
fn read_the_rest(state: &mut Capture<Accounts<'_>>) -> std::result::Result<(), StateError> {
    for (address, (account, slots)) in state.state.accounts.clone() {
        state.account(address)?;
        // The slots of a contract that is yet to be created are zero without being recorded.
        if !account.is_vacant() {
            for key in slots.into_keys() {
                state.slot(address, key)?;
            }
        }
    }
    Ok(())
}

fn environment(peer: &BlockEnv, chain: &Chain) -> Result<model::BlockEnv> {
    let difficulty: U256 = int(&peer.difficulty)?;
    // record-replay before 0.4 does not say whether a block is proof of stake.
    let is_late_mainnet =
        chain.name.as_deref() == Some("mainnet") && peer.number >= model::MAINNET_MERGE_BLOCK;
    let fork =
        chain.rules.fork_at(peer.number, peer.timestamp, difficulty.is_zero() || is_late_mainnet);
    let env = model::BlockEnv {
        chain_id: chain.rules.chain_id,
        number: peer.number,
        timestamp: peer.timestamp,
        coinbase: address(&peer.coinbase)?,
        gas_limit: peer.gas_limit,
        difficulty,
        prev_randao: peer
            .random
            .as_deref()
            .filter(|_| fork >= Fork::Paris)
            .map(fixed)
            .transpose()?,
        base_fee: peer.base_fee.as_deref().map(int::<64, 1>).transpose()?.map(|fee| fee.to()),
        blob_base_fee: peer.blob_base_fee.as_deref().map(int).transpose()?,
        ..Default::default()
    };
    // These formats have no slot number.
    Ok(model::BlockEnv { slot_number: None, ..env.under(fork) })
}

fn message(peer: &TxMessage, chain_id: u64, code: &B256Map<Code>) -> Result<model::Message> {
    let price: U128 = int(&peer.gas_price)?;
    let [fee_cap, tip_cap] =
        [&peer.gas_fee_cap, &peer.gas_tip_cap].map(|cap| cap.as_deref().map_or(Ok(price), int));
    let fee_cap = fee_cap?;
    let tip_cap = tip_cap?;
    // RLP has no type, and a record that was converted from it has a wrong one.
    let signs = [
        !peer.access_list.is_empty(),
        [fee_cap, tip_cap] != [price; 2],
        !peer.blob_hashes.is_empty(),
        !peer.set_code_authorizations.is_empty(),
    ];
    let tx_type = signs
        .iter()
        .rposition(|is_there| *is_there)
        .map_or(0, |sign| sign as u8 + 1)
        .max(peer.tx_type.min(4) as u8);
    let data = match peer
        .init_code_hash
        .as_deref()
        .map(fixed)
        .transpose()?
        .filter(|hash| *hash != KECCAK256_EMPTY)
    {
        Some(hash) => {
            code.get(&hash).ok_or_else(|| format!("init code {hash} is missing"))?.bytes().to_vec()
        }
        None => peer.data.clone().unwrap_or_default(),
    };
    let access_list = peer.access_list.iter().map(|entry| {
        Ok(AccessListItem {
            address: address(&entry.address)?,
            storage_keys: hashes(&entry.storage_keys)?,
        })
    });
    Ok(model::Message {
        tx_type,
        chain_id: (tx_type > 0).then_some(chain_id),
        from: address(&peer.from)?,
        to: peer.to.as_deref().map(address).transpose()?,
        nonce: peer.nonce,
        value: int(&peer.value)?,
        data: data.into(),
        gas_limit: peer.gas,
        max_fee_per_gas: fee_cap,
        max_priority_fee_per_gas: (tx_type >= 2).then_some(tip_cap),
        access_list: access_list.collect::<Result<_>>()?,
        blob_hashes: hashes(&peer.blob_hashes)?,
        max_fee_per_blob_gas: int(peer
            .blob_gas_fee_cap
            .as_deref()
            .filter(|_| tx_type == 3)
            .unwrap_or_default())?,
        authorizations: peer
            .set_code_authorizations
            .iter()
            .map(authorization)
            .collect::<Result<_>>()?,
    })
}

fn authorization(peer: &Authorization) -> Result<model::Authorization> {
    let chain_id = int(&peer.chain_id)?;
    let address = address(&peer.address)?;
    let nonce = peer.nonce;
    let (y_parity, r, s) = (int::<8, 1>(&peer.v)?.to(), int(&peer.r)?, int(&peer.s)?);
    let signed = eip7702::SignedAuthorization::new_unchecked(
        eip7702::Authorization { chain_id, address, nonce },
        y_parity,
        r,
        s,
    );
    Ok(authorization_of(&signed))
}

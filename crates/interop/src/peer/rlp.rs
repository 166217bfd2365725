//! The RLP layouts, from the legacy one to Prague's. Each only adds items to the ends of two lists.

use super::*;
use alloy_rlp::{Decodable, Error, Header, Result};

/// The items of a list that have not been read yet.
struct List<'a>(&'a [u8]);

impl List<'_> {
    fn list(&mut self) -> Result<Self> {
        Header::decode_bytes(&mut self.0, true).map(Self)
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        Header::decode_bytes(&mut self.0, false).map(<[u8]>::to_vec)
    }

    fn number(&mut self) -> Result<u64> {
        <u64 as Decodable>::decode(&mut self.0)
    }

    /// `None` for the empty string, and past the end.
    fn optional(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(self.later(Self::bytes)?.filter(|bytes| !bytes.is_empty()))
    }

    /// An item that older layouts lack.
    fn later<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (!self.0.is_empty()).then(|| read(self)).transpose()
    }

    /// A list of like items, or none past the end.
    fn each<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let Some(mut items) = self.later(Self::list)? else { return Ok(Vec::new()) };
        std::iter::from_fn(|| items.later(&read).transpose()).collect()
    }

    /// The same, where each item is a list.
    fn rows<T>(&mut self, read: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        self.each(|items| read(items.list()?))
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Substate> {
    let mut parts = List(bytes).list()?;
    Ok(Substate {
        input_alloc: alloc(parts.list()?)?,
        output_alloc: alloc(parts.list()?)?,
        block_env: environment(parts.list()?)?,
        tx_message: message(parts.list()?)?,
        result: outcome(parts.list()?)?,
    })
}

fn alloc(mut lists: List<'_>) -> Result<Alloc> {
    let addresses = lists.each(List::bytes)?;
    let accounts = lists.rows(|mut items| {
        Ok(Account {
            nonce: items.number()?,
            balance: items.bytes()?,
            code: None,
            code_hash: Some(items.bytes()?),
            storage: items
                .rows(|mut pair| Ok(StorageEntry { key: pair.bytes()?, value: pair.bytes()? }))?,
        })
    })?;
    if addresses.len() != accounts.len() {
        return Err(Error::Custom("an alloc has more or fewer accounts than addresses"));
    }
    Ok(Alloc {
        alloc: addresses
            .into_iter()
            .zip(accounts)
            .map(|(address, account)| AllocEntry { address, account })
            .collect(),
    })
}

fn environment(mut items: List<'_>) -> Result<BlockEnv> {
    Ok(BlockEnv {
        coinbase: items.bytes()?,
        difficulty: items.bytes()?,
        gas_limit: items.number()?,
        number: items.number()?,
        timestamp: items.number()?,
        block_hashes: items.rows(|mut pair| {
            let key = pair
                .bytes()?
                .last_chunk()
                .copied()
                .map(u64::from_be_bytes)
                .ok_or(Error::UnexpectedLength)?;
            Ok(BlockHashEntry { key, value: pair.bytes()? })
        })?,
        base_fee: items.optional()?,
        blob_base_fee: items.optional()?,
        random: None,
    })
}

fn message(mut items: List<'_>) -> Result<TxMessage> {
    let nonce = items.number()?;
    let _checks_nonce = items.bytes()?;
    Ok(TxMessage {
        nonce,
        gas_price: items.bytes()?,
        gas: items.number()?,
        from: items.bytes()?,
        to: items.optional()?,
        value: items.bytes()?,
        data: Some(items.bytes()?),
        init_code_hash: items.optional()?,
        tx_type: 0,
        access_list: items.rows(|mut entry| {
            Ok(AccessListEntry { address: entry.bytes()?, storage_keys: entry.each(List::bytes)? })
        })?,
        gas_fee_cap: items.later(List::bytes)?,
        gas_tip_cap: items.later(List::bytes)?,
        blob_gas_fee_cap: items.later(List::bytes)?,
        blob_hashes: items.each(List::bytes)?,
        set_code_authorizations: items.rows(|mut entry| {
            Ok(Authorization {
                chain_id: entry.bytes()?,
                address: entry.bytes()?,
                nonce: entry.number()?,
                v: entry.bytes()?,
                r: entry.bytes()?,
                s: entry.bytes()?,
            })
        })?,
    })
}

fn outcome(mut items: List<'_>) -> Result<Outcome> {
    let status = items.number()?;
    let bloom = items.bytes()?;
    let logs = items.rows(|mut log| {
        Ok(Log { address: log.bytes()?, topics: log.each(List::bytes)?, data: log.bytes()? })
    })?;
    let _created = items.bytes()?;
    Ok(Outcome { status, bloom, logs, gas_used: items.number()? })
}

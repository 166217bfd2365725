use super::{
    DecodeError, HAS_SLOT_NUMBER, HAS_WAIVERS, Payments, account_flags::*, message_flags::*,
    reader::Reader, streams::unpack, waiver_flags::*,
};
use alloy_eips::eip2930::AccessListItem;
use alloy_primitives::{Address, B256, Bytes, Log, U256};
use std::ops::ControlFlow;
use substate_model::{
    Account, AccountRead, AccountWrite, AncestorHash, Authorization, BlockEnv, BlockRecord, Fork,
    Input, Message, Output, Slot, Status, Substate, SystemEffect, SystemKind, SystemStep,
    Verification, Waivers,
};

type Result<T> = std::result::Result<T, DecodeError>;

/// Decodes a block's stored bytes. Any bytes at all give a record or an error.
pub fn decode_block(bytes: &[u8]) -> Result<BlockRecord> {
    decode_in_turn(bytes, |block, transaction| {
        block.transactions.push(transaction);
        ControlFlow::Continue(())
    })
}

/// Hands each transaction to `take` as soon as it is decoded, with the block as far as that is known.
pub(crate) fn decode_in_turn(
    bytes: &[u8],
    mut take: impl FnMut(&mut BlockRecord, Substate) -> ControlFlow<()>,
) -> Result<BlockRecord> {
    let (control, names, data) = unpack(bytes)?;
    let data = Bytes::from(data);

    let mut decoder = Decoder {
        src: Reader::new(&control, names, &data),
        accounts: Vec::with_capacity(256),
        slots: Vec::with_capacity(256),
        local_accounts: Vec::new(),
        local_slots: Vec::new(),
    };
    let mut block = BlockRecord {
        env: decoder.env()?,
        hash: decoder.src.names.fixed()?,
        parent_hash: decoder.src.names.fixed()?,
        verification: decoder.variant(Verification::from_repr, "verification level")?,
        transactions: Vec::new(),
        system: Vec::new(),
        unknown_code: Vec::new(),
        assumed_absent: Vec::new(),
    };
    for _ in 0..decoder.src.count()? {
        let transaction = decoder.substate(&block.env)?;
        if take(&mut block, transaction).is_break() {
            return Ok(block);
        }
    }
    block.system = decoder.list(Decoder::system_step)?;
    block.unknown_code = decoder.list(|this| this.src.names.fixed())?;
    block.assumed_absent = decoder.list(|this| this.src.names.fixed().map(Address::from))?;
    decoder.src.finish().map(|()| block)
}

struct Decoder<'a> {
    src: Reader<'a>,
    /// Every address so far, with its latest value.
    accounts: Vec<(Address, Option<Account>)>,
    /// Every slot that was read, with its latest value.
    slots: Vec<Slot>,
    /// For each account of the current input: where it is in `accounts`, and where its slots
    /// start in `local_slots`.
    local_accounts: Vec<(usize, usize)>,
    /// For each slot of the current input: where it is in `slots`.
    local_slots: Vec<usize>,
}

impl Decoder<'_> {
    #[inline]
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.src.count()?;
        // A count is not believed until its items have been seen.
        let mut items = Vec::with_capacity(count.min(2048));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    #[inline]
    fn list_if<T>(&mut self, flag: u8, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if flag == 0 { Ok(Vec::new()) } else { self.list(item) }
    }

    #[inline]
    fn field_if<T>(
        &mut self,
        flag: u8,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if flag == 0 { Ok(None) } else { read(self).map(Some) }
    }

    fn variant<T>(&mut self, from_byte: fn(u8) -> Option<T>, name: &'static str) -> Result<T> {
        from_byte(self.src.control.byte()?).ok_or(DecodeError::Invalid(name))
    }

    fn env(&mut self) -> Result<BlockEnv> {
        let chain_id = self.src.control.varint()?;
        let fork = self.src.control.byte()?;
        Ok(BlockEnv {
            chain_id,
            fork: Fork::from_repr(fork & !(HAS_SLOT_NUMBER | HAS_WAIVERS))
                .ok_or(DecodeError::Invalid("fork"))?,
            number: self.src.control.varint()?,
            timestamp: self.src.control.varint()?,
            coinbase: self.address().map(|known| self.accounts[known].0)?,
            gas_limit: self.src.control.varint()?,
            difficulty: self.src.word()?,
            prev_randao: self.src.optional(|src| src.names.fixed())?,
            base_fee: self.src.optional(|src| src.control.varint())?,
            excess_blob_gas: self.src.optional(|src| src.control.varint())?,
            blob_base_fee: self.src.optional(Reader::fee)?,
            slot_number: self.field_if(fork & HAS_SLOT_NUMBER, |this| this.src.control.varint())?,
            waivers: self.field_if(fork & HAS_WAIVERS, Self::waivers)?.unwrap_or_default(),
        })
    }

    fn waivers(&mut self) -> Result<Waivers> {
        let flags = self.src.control.byte()?;
        Ok(Waivers {
            gas_limits: flags & WAIVES_GAS_LIMITS != 0,
            contract_senders: flags & WAIVES_CONTRACT_SENDERS != 0,
            code_size: flags & WAIVES_CODE_SIZE != 0,
            storage_collisions: flags & WAIVES_STORAGE_COLLISIONS != 0,
            pure_ecrecover: flags & WAIVES_PURE_ECRECOVER != 0,
        })
    }

    fn substate(&mut self, env: &BlockEnv) -> Result<Substate> {
        let hash = self.src.names.fixed()?;
        let input = self.input()?;
        let message = self.message(env)?;
        let status = self.variant(Status::from_repr, "status")?;
        let gas_used = self.src.control.varint()?;
        let return_data = self.src.bytes()?;
        let logs = self.list(Self::log)?;
        let writes = self.writes(&input, &Payments::new(env, &message, gas_used))?;
        let output = Output { status, gas_used, return_data, logs, writes };
        Ok(Substate { hash, message, input, output })
    }

    fn system_step(&mut self) -> Result<SystemStep> {
        let kind = self.variant(SystemKind::from_repr, "system step")?;
        let is_known = self.src.control.byte()?;
        let effect = self.field_if(is_known, |this| {
            let input = this.input()?;
            Ok(SystemEffect { writes: this.writes(&input, &Payments::default())?, input })
        })?;
        Ok(SystemStep { kind, effect })
    }

    /// A position in `accounts`.
    #[inline]
    fn address(&mut self) -> Result<usize> {
        match self.src.control.index()? {
            0 => {
                self.accounts.push((self.src.names.fixed()?.into(), None));
                Ok(self.accounts.len() - 1)
            }
            reference if reference <= self.accounts.len() => Ok(reference - 1),
            _ => Err(DecodeError::Invalid("address reference")),
        }
    }

    /// A position in the current input, perhaps past its end, and one in `accounts`.
    #[inline]
    fn local(&mut self) -> Result<(usize, usize)> {
        let position = self.src.control.index()?;
        match self.local_accounts.get(position) {
            Some((known, _)) => Ok((position, *known)),
            None => Ok((position, self.address()?)),
        }
    }

    #[inline]
    fn local_address(&mut self) -> Result<Address> {
        self.local().map(|(_, known)| self.accounts[known].0)
    }

    fn input(&mut self) -> Result<Input> {
        self.local_accounts.clear();
        self.local_slots.clear();
        let accounts = self.list(Self::account_read)?;
        // Lookups search these lists by halves, and would miss what is out of order.
        let has_sorted_slots = |read: &AccountRead| read.storage.is_sorted_by(|a, b| a.key < b.key);
        if !accounts.is_sorted_by(|a, b| a.address < b.address)
            || !accounts.iter().all(has_sorted_slots)
        {
            return Err(DecodeError::Invalid("order of reads"));
        }
        let block_hashes = self.list(|this| {
            Ok(AncestorHash { number: this.src.control.varint()?, hash: this.src.names.fixed()? })
        })?;
        Ok(Input { accounts, block_hashes })
    }

    #[inline]
    fn account_read(&mut self) -> Result<AccountRead> {
        let known = self.address()?;
        self.local_accounts.push((known, self.local_slots.len()));
        let flags = self.src.control.byte()?;
        if flags & AS_KNOWN == 0 {
            self.accounts[known].1 =
                self.account(flags, self.accounts[known].1.unwrap_or_default())?;
        }
        let (address, account) = self.accounts[known];
        let storage = self.list_if(flags & SLOTS, Self::slot_read)?;
        Ok(AccountRead { address, account, has_storage: flags & HAS_STORAGE != 0, storage })
    }

    #[inline]
    fn account(&mut self, flags: u8, expected: Account) -> Result<Option<Account>> {
        self.field_if(flags & EXISTS, |this| {
            Ok(Account {
                nonce: expected.nonce.wrapping_add(this.src.control.varint()?),
                balance: this.src.word_near(expected.balance)?,
                code_hash: match flags & NEW_CODE {
                    0 => expected.code_hash,
                    _ => this.src.names.fixed()?,
                },
            })
        })
    }

    #[inline]
    fn slot_read(&mut self) -> Result<Slot> {
        let known = match self.src.control.index()? {
            0 => {
                let slot = Slot { key: self.key()?, value: self.src.word()? };
                self.slots.push(slot);
                self.slots.len() - 1
            }
            reference => reference - 1,
        };
        self.local_slots.push(known);
        self.slots.get(known).copied().ok_or(DecodeError::Invalid("slot reference"))
    }

    #[inline]
    fn key(&mut self) -> Result<U256> {
        match self.src.control.varint()? {
            0 => Ok(self.src.names.fixed::<32>()?.into()),
            small => Ok(U256::from(small - 1)),
        }
    }

    fn message(&mut self, env: &BlockEnv) -> Result<Message> {
        let tx_type = self.src.control.byte()?;
        let flags = self.src.control.byte()?;
        let chain_id = self.field_if(flags & CHAIN_ID, |this| this.src.control.varint())?;
        let (position, known) = self.local()?;
        let (from, sender) = self.accounts[known];
        let sender = sender.filter(|_| position < self.local_accounts.len());
        Ok(Message {
            tx_type,
            chain_id: chain_id.map(|id| id ^ env.chain_id),
            from,
            to: self.field_if(flags & TO, Self::local_address)?,
            nonce: self.src.control.varint()? ^ sender.map_or(0, |sender| sender.nonce),
            value: self.src.word()?,
            data: self.src.bytes()?,
            gas_limit: self.src.control.varint()?,
            max_fee_per_gas: self.src.fee()?,
            max_priority_fee_per_gas: self.field_if(flags & PRIORITY_FEE, |this| this.src.fee())?,
            access_list: self.list_if(flags & ACCESS_LIST, |this| {
                let address = this.local_address()?;
                Ok(AccessListItem { address, storage_keys: this.list(Self::hash_as_word)? })
            })?,
            blob_hashes: self.list_if(flags & BLOBS, |this| this.src.names.fixed())?,
            max_fee_per_blob_gas: (self.field_if(flags & BLOBS, |this| this.src.fee())?)
                .unwrap_or_default(),
            authorizations: self.list_if(flags & AUTHORIZATIONS, Self::authorization)?,
        })
    }

    fn authorization(&mut self) -> Result<Authorization> {
        Ok(Authorization {
            chain_id: self.src.word()?,
            address: self.local_address()?,
            nonce: self.src.control.varint()?,
            authority: (self.src.control.byte())
                .and_then(|is_valid| self.field_if(is_valid, Self::local_address))?,
            y_parity: self.src.control.byte()?,
            r: self.src.word()?,
            s: self.src.word()?,
        })
    }

    #[inline]
    fn hash_as_word(&mut self) -> Result<B256> {
        self.src.word().map(B256::from)
    }

    fn log(&mut self) -> Result<Log> {
        Ok(Log::new_unchecked(
            self.local_address()?,
            self.list(Self::hash_as_word)?,
            self.src.bytes()?,
        ))
    }

    fn writes(&mut self, input: &Input, payments: &Payments) -> Result<Vec<AccountWrite>> {
        self.list(|this| {
            let (position, known) = this.local()?;
            let (address, before) = this.accounts[known];
            let mut expected = before.unwrap_or_default();
            expected.balance = payments.expected_balance(address, expected.balance);
            let flags = this.src.control.byte()?;
            let account = this.account(flags, expected)?;
            this.accounts[known].1 = account;

            let read = input.accounts.get(position).map_or(&[][..], |read| &read.storage);
            let first_slot = this.local_accounts.get(position).map_or(0, |(_, first)| *first);
            let storage = this.list_if(flags & SLOTS, |this| this.slot_write(read, first_slot))?;
            Ok(AccountWrite { address, account, storage })
        })
    }

    #[inline]
    fn slot_write(&mut self, read: &[Slot], first_slot: usize) -> Result<Slot> {
        let position = self.src.control.index()?;
        let Some(before) = read.get(position) else {
            return Ok(Slot { key: self.key()?, value: self.src.word()? });
        };
        let value = self.src.word_near(before.value)?;
        self.slots[self.local_slots[first_slot + position]].value = value;
        Ok(Slot { key: before.key, value })
    }
}

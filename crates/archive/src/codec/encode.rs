use super::{
    HAS_SLOT_NUMBER, HAS_WAIVERS, Payments, account_flags::*, message_flags::*, streams::Streams,
    waiver_flags::*,
};
use alloy_primitives::{
    Address, Log, U256,
    map::{AddressMap, Entry, HashMap},
};
use substate_model::{
    Account, AccountRead, AccountWrite, BlockEnv, BlockRecord, Input, Message, Slot, Substate,
};

pub(super) fn encode_block(block: &BlockRecord) -> Vec<u8> {
    let mut encoder = Encoder::default();
    encoder.env(&block.env);
    encoder.out.name(block.hash);
    encoder.out.name(block.parent_hash);
    encoder.out.byte(block.verification as u8);
    encoder.list(&block.transactions, |this, substate| this.substate(&block.env, substate));
    encoder.list(&block.system, |this, step| {
        this.out.byte(step.kind as u8);
        this.out.byte(step.effect.is_some().into());
        if let Some(effect) = &step.effect {
            this.input(&effect.input);
            this.writes(&effect.input, &effect.writes, &Payments::default());
        }
    });
    encoder.list(&block.unknown_code, |this, hash| this.out.name(hash));
    encoder.list(&block.assumed_absent, |this, address| this.out.name(address));
    encoder.out.finish()
}

#[derive(Default)]
struct Encoder {
    out: Streams,
    /// The reference and the latest value of every address so far.
    accounts: AddressMap<(usize, Option<Account>)>,
    /// The same for every slot that was read.
    slots: HashMap<(Address, U256), (usize, U256)>,
    slot_count: usize,
}

const fn flag(bit: u8, is_set: bool) -> u8 {
    if is_set { bit } else { 0 }
}

impl Encoder {
    fn list<T>(&mut self, items: &[T], mut put: impl FnMut(&mut Self, &T)) {
        self.out.count(items.len());
        items.iter().for_each(|item| put(self, item));
    }

    fn env(&mut self, env: &BlockEnv) {
        self.out.number(env.chain_id);
        self.out.byte(
            env.fork as u8
                | flag(HAS_SLOT_NUMBER, env.slot_number.is_some())
                | flag(HAS_WAIVERS, !env.waivers.is_empty()),
        );
        self.out.number(env.number);
        self.out.number(env.timestamp);
        self.address(env.coinbase);
        self.out.number(env.gas_limit);
        self.out.word(env.difficulty);
        self.out.optional(env.prev_randao, Streams::name);
        self.out.optional(env.base_fee, Streams::number);
        self.out.optional(env.excess_blob_gas, Streams::number);
        self.out.optional(env.blob_base_fee.map(U256::from), Streams::word);
        if let Some(slot_number) = env.slot_number {
            self.out.number(slot_number);
        }
        if !env.waivers.is_empty() {
            self.out.byte(
                flag(WAIVES_GAS_LIMITS, env.waivers.gas_limits)
                    | flag(WAIVES_CONTRACT_SENDERS, env.waivers.contract_senders)
                    | flag(WAIVES_CODE_SIZE, env.waivers.code_size)
                    | flag(WAIVES_STORAGE_COLLISIONS, env.waivers.storage_collisions)
                    | flag(WAIVES_PURE_ECRECOVER, env.waivers.pure_ecrecover),
            );
        }
    }

    fn substate(&mut self, env: &BlockEnv, Substate { hash, message, input, output }: &Substate) {
        self.out.name(hash);
        self.input(input);
        self.message(env, input, message);
        self.out.byte(output.status as u8);
        self.out.number(output.gas_used);
        self.out.bytes(&output.return_data);
        self.list(&output.logs, |this, log| this.log(input, log));
        self.writes(input, &output.writes, &Payments::new(env, message, output.gas_used));
    }

    /// Zero and the address itself the first time; its reference afterwards.
    fn address(&mut self, address: Address) {
        let next = self.accounts.len() + 1;
        match self.accounts.entry(address) {
            Entry::Occupied(known) => self.out.count(known.get().0),
            Entry::Vacant(new) => {
                new.insert((next, None));
                self.out.count(0);
                self.out.name(address);
            }
        }
    }

    /// An address that the input most likely holds: its position there, or else the input's length
    /// and the address.
    fn local<'a>(&mut self, input: &'a Input, address: Address) -> Option<&'a AccountRead> {
        let position = input.accounts.binary_search_by_key(&address, |read| read.address).ok();
        self.out.count(position.unwrap_or(input.accounts.len()));
        if position.is_none() {
            self.address(address);
        }
        position.map(|position| &input.accounts[position])
    }

    fn replace_known(&mut self, address: Address, account: Option<Account>) -> Option<Account> {
        let (_, known) = self.accounts.get_mut(&address).expect("its address came first");
        std::mem::replace(known, account)
    }

    fn input(&mut self, input: &Input) {
        self.list(&input.accounts, Self::account_read);
        self.list(&input.block_hashes, |this, ancestor| {
            this.out.number(ancestor.number);
            this.out.name(ancestor.hash);
        });
    }

    fn account_read(&mut self, read: &AccountRead) {
        self.address(read.address);
        let known = self.replace_known(read.address, read.account);
        let flags = flag(HAS_STORAGE, read.has_storage) | flag(SLOTS, !read.storage.is_empty());
        match known == read.account {
            true => self.out.byte(flags | AS_KNOWN),
            false => self.account(flags, read.account, known.unwrap_or_default()),
        }
        if !read.storage.is_empty() {
            self.list(&read.storage, |this, slot| this.slot_read(read.address, *slot));
        }
    }

    fn account(&mut self, flags: u8, account: Option<Account>, expected: Account) {
        let Some(account) = account else { return self.out.byte(flags) };
        let has_new_code = account.code_hash != expected.code_hash;
        self.out.byte(flags | EXISTS | flag(NEW_CODE, has_new_code));
        self.out.number(account.nonce.wrapping_sub(expected.nonce));
        self.out.word_near(account.balance, expected.balance);
        if has_new_code {
            self.out.name(account.code_hash);
        }
    }

    /// Zero, key and value; or the reference of a slot that still has its latest value.
    fn slot_read(&mut self, address: Address, Slot { key, value }: Slot) {
        match self.slots.get(&(address, key)) {
            Some(&(reference, known)) if known == value => self.out.count(reference),
            _ => {
                self.slot_count += 1;
                self.slots.insert((address, key), (self.slot_count, value));
                self.out.count(0);
                self.key(key);
                self.out.word(value);
            }
        }
    }

    /// Keys are small numbers or hashes.
    fn key(&mut self, key: U256) {
        match u32::try_from(key) {
            Ok(small) => self.out.number(u64::from(small) + 1),
            Err(_) => {
                self.out.number(0);
                self.out.name(key.to_be_bytes::<32>());
            }
        }
    }

    fn message(&mut self, env: &BlockEnv, input: &Input, message: &Message) {
        let has_blobs = !message.blob_hashes.is_empty() || !message.max_fee_per_blob_gas.is_zero();
        self.out.byte(message.tx_type);
        self.out.byte(
            flag(CHAIN_ID, message.chain_id.is_some())
                | flag(TO, message.to.is_some())
                | flag(PRIORITY_FEE, message.max_priority_fee_per_gas.is_some())
                | flag(ACCESS_LIST, !message.access_list.is_empty())
                | flag(BLOBS, has_blobs)
                | flag(AUTHORIZATIONS, !message.authorizations.is_empty()),
        );
        if let Some(chain_id) = message.chain_id {
            self.out.number(chain_id ^ env.chain_id);
        }
        let sender = self.local(input, message.from).and_then(|read| read.account);
        if let Some(to) = message.to {
            self.local(input, to);
        }
        self.out.number(message.nonce ^ sender.unwrap_or_default().nonce);
        self.out.word(message.value);
        self.out.bytes(&message.data);
        self.out.number(message.gas_limit);
        self.out.word(U256::from(message.max_fee_per_gas));
        if let Some(tip) = message.max_priority_fee_per_gas {
            self.out.word(U256::from(tip));
        }
        if !message.access_list.is_empty() {
            self.list(&message.access_list, |this, item| {
                this.local(input, item.address);
                this.list(&item.storage_keys, |this, key| this.out.word((*key).into()));
            });
        }
        if has_blobs {
            self.list(&message.blob_hashes, |this, hash| this.out.name(hash));
            self.out.word(U256::from(message.max_fee_per_blob_gas));
        }
        if !message.authorizations.is_empty() {
            self.list(&message.authorizations, |this, entry| {
                this.out.word(entry.chain_id);
                this.local(input, entry.address);
                this.out.number(entry.nonce);
                this.out.byte(entry.authority.is_some().into());
                if let Some(authority) = entry.authority {
                    this.local(input, authority);
                }
                this.out.byte(entry.y_parity);
                this.out.word(entry.r);
                this.out.word(entry.s);
            });
        }
    }

    fn log(&mut self, input: &Input, log: &Log) {
        self.local(input, log.address);
        self.list(log.topics(), |this, topic| this.out.word((*topic).into()));
        self.out.bytes(&log.data.data);
    }

    fn writes(&mut self, input: &Input, writes: &[AccountWrite], payments: &Payments) {
        self.list(writes, |this, write| {
            let read = this.local(input, write.address);
            let mut expected = this.replace_known(write.address, write.account).unwrap_or_default();
            expected.balance = payments.expected_balance(write.address, expected.balance);
            this.account(flag(SLOTS, !write.storage.is_empty()), write.account, expected);
            if !write.storage.is_empty() {
                let read = read.map_or(&[][..], |read| &read.storage);
                this.list(&write.storage, |this, slot| this.slot_write(write.address, read, *slot));
            }
        });
    }

    /// A position among the account's slots that were read, or else their count and the key.
    fn slot_write(&mut self, address: Address, read: &[Slot], Slot { key, value }: Slot) {
        let position = read.binary_search_by_key(&key, |slot| slot.key).ok();
        self.out.count(position.unwrap_or(read.len()));
        match position {
            Some(position) => {
                self.out.word_near(value, read[position].value);
                self.slots.get_mut(&(address, key)).expect("it was read").1 = value;
            }
            None => {
                self.key(key);
                self.out.word(value);
            }
        }
    }
}

//! The accounts and slots that geth's prestate tracer looks up. They are not quite those that the
//! transaction reads: an instruction that fails looks up nothing, for one.

use super::{
    Run, TraceError,
    fault::Attempt,
    opcodes::{defined, padded_memory},
};
use alloy_primitives::{Address, U256, map::AddressSet};
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{Call, Exit, Instruction, Observer, revm::bytecode::opcode as op};
use substate_model::{Account, Fork};
use substate_replayer::Subject;

#[derive(Default)]
pub(super) struct Lookups {
    /// Each account, with the keys of its slots.
    pub(super) accounts: BTreeMap<Address, BTreeSet<U256>>,
    /// geth counts an account as destroyed even if the call that did it is undone.
    pub(super) destroyed: AddressSet,
    /// Also the contracts whose creation fails, or never begins.
    pub(super) created: AddressSet,
    callees: AddressSet,
    frames: Vec<Address>,
    fork: Fork,
}

impl Lookups {
    pub(super) fn of(run: &mut Run<'_>) -> Result<Self, TraceError> {
        let subject = run.subject;
        let Subject { env, substate, .. } = subject;
        let message = &substate.message;
        let recipient = message.to.unwrap_or_else(|| message.from.create(message.nonce));
        let mut lookups = Self { fork: env.fork, ..Self::default() };
        if message.to.is_none() {
            lookups.created.insert(recipient);
        }
        subject.observe(run.executor, &mut lookups)?;

        let authorities = message.authorizations.iter().filter_map(|entry| entry.authority);
        let mut others = vec![message.from, recipient, env.coinbase];
        others.extend(authorities);

        // The recipient's delegate is looked up before the transaction's own delegations are set.
        let account_before = |address| substate.input.get(address).and_then(|read| read.account);
        let old_recipient = match message.to {
            // From Amsterdam on, the gas can run out before the recipient is read.
            Some(to) if substate.input.get(to).is_none() => {
                run.before.account(to).map_err(TraceError::beyond_the_record)?
            }
            _ => account_before(recipient),
        };
        others.extend(delegate(subject, old_recipient));
        for &callee in &lookups.callees {
            let after = substate.output.write(callee).and_then(|write| write.account);
            others.extend(delegate(subject, after.or_else(|| account_before(callee))));
        }
        for address in others {
            lookups.add(address);
        }
        Ok(lookups)
    }

    fn add(&mut self, address: Address) -> &mut BTreeSet<U256> {
        self.accounts.entry(address).or_default()
    }

    /// A creation can fail with no call to show for it: from Amsterdam on, or as an unknown opcode.
    fn create(&mut self, creator: Address, instruction: &mut Instruction<'_, '_>) {
        let attempt = Attempt::of(instruction);
        let address = match instruction.opcode() {
            op::CREATE => instruction.loaded(creator).map(|own| creator.create(own.info.nonce)),
            _ => padded_memory(instruction, instruction.peek(1), instruction.peek(2))
                .map(|code| creator.create2_from_code(instruction.peek(3).to_be_bytes(), code)),
        };
        let is_too_new = defined(instruction.opcode(), self.fork).is_none();
        let has_operands = instruction.stack().len() >= 4;
        let is_priced = instruction.execute().is_some()
            || is_too_new && has_operands
            || self.fork >= Fork::Amsterdam && attempt.pays_for_creation(self.fork);
        if is_priced && let Some(address) = address {
            self.created.insert(address);
            self.add(address);
        }
    }
}

/// Whose code an account runs in place of its own (EIP-7702).
fn delegate(subject: Subject<'_>, account: Option<Account>) -> Option<Address> {
    if subject.env.fork < Fork::Prague {
        return None;
    }
    let hash = account?.code()?;
    let code = subject.code.code(hash).ok()?;
    Address::try_from(code.bytes().strip_prefix(&[0xef, 0x01, 0x00])?).ok()
}

impl Observer for Lookups {
    fn enter(&mut self, call: &Call) {
        if !call.is_creation && !self.frames.is_empty() {
            self.callees.insert(call.code_address);
            self.add(call.code_address);
        }
        self.frames.push(call.address);
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
        if let (op::CREATE | op::CREATE2, Some(&creator)) = (opcode, self.frames.last()) {
            return self.create(creator, instruction);
        }
        // geth finds out that the fork lacks an opcode only after the tracer has seen it.
        let depth = match opcode {
            op::EXTCODEHASH if !instruction.stack().is_empty() => Some(0),
            op::DELEGATECALL | op::STATICCALL if instruction.stack().len() >= 5 => Some(1),
            _ => None,
        };
        if let Some(depth) = depth
            && defined(opcode, self.fork).is_none()
        {
            self.add(Address::from_word(instruction.peek(depth).into()));
        }
        let operand = instruction.peek(0);
        let Some((_, &current)) = instruction.execute().zip(self.frames.last()) else { return };
        match opcode {
            op::SLOAD | op::SSTORE => {
                self.add(current).insert(operand);
            }
            op::BALANCE | op::EXTCODESIZE | op::EXTCODECOPY | op::EXTCODEHASH => {
                self.add(Address::from_word(operand.into()));
            }
            op::SELFDESTRUCT => {
                self.add(Address::from_word(operand.into()));
                // From Cancun on, only a contract of the same transaction is destroyed (EIP-6780).
                if self.fork < Fork::Cancun || self.created.contains(&current) {
                    self.destroyed.insert(current);
                }
            }
            _ => {}
        }
    }

    fn exit(&mut self, _: &Exit) {
        self.frames.pop();
    }
}

//! The accounts and slots that geth's prestate tracer looks up. They are not quite those that the
//! transaction reads: an instruction that fails looks up nothing, for one.

use alloy_primitives::{Address, U256, map::AddressSet};
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{
    Call, Executor, Exit, Instruction, Observer, StateError, revm::bytecode::opcode as op,
};
use substate_model::{Account, Fork};
use substate_replayer::Subject;

#[derive(Default)]
pub(super) struct Lookups {
    /// Each account, with the keys of its slots.
    pub(super) accounts: BTreeMap<Address, BTreeSet<U256>>,
    /// geth counts an account as destroyed even if the call that did it is undone.
    pub(super) destroyed: AddressSet,
    created: AddressSet,
    callees: AddressSet,
    frames: Vec<Address>,
    /// From Cancun on, only a contract of the same transaction can be destroyed (EIP-6780).
    spares_old_contracts: bool,
}

impl Lookups {
    pub(super) fn of(subject: Subject<'_>, executor: &mut Executor) -> Result<Self, StateError> {
        let Subject { env, substate, .. } = subject;
        let mut lookups =
            Self { spares_old_contracts: env.fork >= Fork::Cancun, ..Self::default() };
        executor.observe(subject.execution(), &mut subject.state(), &mut lookups)?;

        let message = &substate.message;
        let recipient = message.to.unwrap_or_else(|| message.from.create(message.nonce));
        let authorities = message.authorizations.iter().filter_map(|entry| entry.authority);
        let mut others = vec![message.from, recipient, env.coinbase];
        others.extend(authorities);

        // The recipient's delegate is looked up before the transaction's own delegations are set.
        let before = |address| substate.input.get(address).and_then(|read| read.account);
        others.extend(delegate(subject, before(recipient)));
        for &callee in &lookups.callees {
            let after = substate.output.write(callee).and_then(|write| write.account);
            others.extend(delegate(subject, after.or_else(|| before(callee))));
        }
        for address in others {
            lookups.add(address);
        }
        Ok(lookups)
    }

    fn add(&mut self, address: Address) -> &mut BTreeSet<U256> {
        self.accounts.entry(address).or_default()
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
        if call.is_creation {
            self.created.insert(call.address);
        } else if !self.frames.is_empty() {
            self.callees.insert(call.code_address);
        }
        self.add(call.code_address);
        self.frames.push(call.address);
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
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
                if !self.spares_old_contracts || self.created.contains(&current) {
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

//! The state that record-replay lists for a transaction: all that its geth, 1.13, looks up.
//!
//! Its replayer compares whole messages, so a key too many or too few fails a transaction. geth
//! reads the state to price an instruction that then fails, and the slots of a new contract. revm
//! does neither, and reads some callees that geth never gets to.

use alloy_primitives::{Address, U256};
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{
    Call, Executor, Exit, Instruction, Observer, StateError,
    revm::{
        bytecode::opcode as op, context_interface::cfg::GasParams, interpreter::InstructionResult,
    },
    spec_id,
};
use substate_model::{Fork, STIPEND};
use substate_replayer::Subject;

/// The last fork that record-replay has.
pub(crate) const LAST_FORK: Fork = Fork::Cancun;

#[derive(Default)]
pub(super) struct Lookups {
    /// Each account, with the keys of its slots.
    pub(super) accounts: BTreeMap<Address, BTreeSet<U256>>,
    /// The low 64 bits of each operand of `BLOCKHASH`, in range or not.
    pub(super) block_numbers: BTreeSet<u64>,
    /// Whether the last instruction has returned any bytes.
    pub(super) returns_bytes: bool,
    fork: Fork,
    frames: Vec<Frame>,
    /// The contracts whose init code has begun, and whose creation has not been undone.
    created: Vec<Address>,
}

struct Frame {
    call: Call,
    has_begun: bool,
    /// The length of `created` before it.
    earlier_creations: usize,
}

impl Lookups {
    pub(super) fn of(subject: Subject<'_>, executor: &mut Executor) -> Result<Self, StateError> {
        let mut lookups = Self { fork: subject.env.fork, ..Self::default() };
        subject.observe(executor, &mut lookups)?;
        lookups.add(subject.substate.message.from);
        lookups.add(subject.env.coinbase);
        // Only Aida reads later forks, which look up more, such as authorities and delegates.
        if subject.env.fork > LAST_FORK {
            for read in &subject.substate.input.accounts {
                lookups.add(read.address).extend(read.storage.iter().map(|slot| slot.key));
            }
        }
        Ok(lookups)
    }

    fn add(&mut self, address: Address) -> &mut BTreeSet<U256> {
        self.accounts.entry(address).or_default()
    }

    /// What geth reads for an instruction's price, before it knows whether the frame can pay.
    fn price(&mut self, current: Address, instruction: &Instruction<'_, '_>) {
        let gas = instruction.gas().remaining();
        let depth = instruction.stack().len();
        let prices = || GasParams::new_spec(spec_id(self.fork));
        match instruction.opcode() {
            op::SSTORE if depth >= 2 && (self.fork < Fork::Istanbul || gas > STIPEND) => {
                self.add(current).insert(instruction.peek(0));
            }
            op::SELFDESTRUCT if depth >= 1 && self.fork >= Fork::TangerineWhistle => {
                // The constant part of its price is charged first only from Berlin on.
                if self.fork < Fork::Berlin || gas >= instruction.constant_gas() {
                    self.add(address_at(0, instruction));
                }
            }
            op::CALL if depth >= 7 && !overflows_memory(instruction) => {
                let callee = address_at(1, instruction);
                let is_cold = self.fork >= Fork::Berlin && !instruction.is_warm(callee);
                let cold_gas = if is_cold { prices().cold_account_additional_cost() } else { 0 };
                let may_create = self.fork < Fork::SpuriousDragon || !instruction.peek(2).is_zero();
                if may_create && gas >= instruction.constant_gas() + cold_gas {
                    self.add(callee);
                }
            }
            _ => {}
        }
    }
}

fn address_at(depth: usize, instruction: &Instruction<'_, '_>) -> Address {
    Address::from_word(instruction.peek(depth).into())
}

/// Whether the input or the output of a `CALL` ends beyond what 64 bits can count in whole words.
fn overflows_memory(instruction: &Instruction<'_, '_>) -> bool {
    [3, 5].into_iter().any(|depth| {
        let length = instruction.peek(depth + 1);
        let end = instruction.peek(depth).saturating_add(length);
        !length.is_zero() && end > U256::from(u64::MAX - 31)
    })
}

impl Observer for Lookups {
    fn enter(&mut self, call: &Call) {
        let earlier_creations = self.created.len();
        self.frames.push(Frame { call: call.clone(), has_begun: false, earlier_creations });
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let frame = self.frames.last_mut().expect("an instruction runs in a frame");
        let current = frame.call.address;
        if frame.call.is_creation && !frame.has_begun {
            self.created.push(current);
        }
        frame.has_begun = true;

        let opcode = instruction.opcode();
        let operand = instruction.peek(0);
        self.returns_bytes = opcode == op::RETURN && !instruction.peek(1).is_zero();
        if self.fork <= LAST_FORK {
            self.price(current, instruction);
        }
        if instruction.execute().is_none() {
            return;
        }
        match opcode {
            op::SLOAD | op::SSTORE => {
                self.add(current).insert(operand);
            }
            op::BALANCE
            | op::EXTCODESIZE
            | op::EXTCODECOPY
            | op::EXTCODEHASH
            | op::SELFDESTRUCT => {
                self.add(Address::from_word(operand.into()));
            }
            op::BLOCKHASH => {
                self.block_numbers.insert(operand.wrapping_to());
            }
            _ => {}
        }
    }

    fn exit(&mut self, exit: &Exit) {
        let Frame { call, has_begun, earlier_creations } =
            self.frames.pop().expect("a frame ends after it has begun");
        let is_looked_up = match (call.opcode, exit.result) {
            (_, InstructionResult::CallTooDeep | InstructionResult::OutOfFunds) => false,
            (op::CREATE | op::CREATE2, result) => {
                has_begun || result == InstructionResult::CreateCollision
            }
            (op::CALLCODE | op::DELEGATECALL, _) => !exit.is_precompile,
            _ => true,
        };
        if is_looked_up {
            self.add(call.code_address);
        }
        // geth keeps the keys on the new account, and so forgets them when its creation is undone.
        if !exit.result.is_ok() {
            for address in self.created.split_off(earlier_creations) {
                self.add(address).clear();
            }
        }
    }
}

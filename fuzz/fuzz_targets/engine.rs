//! The fast engine against the reference, on any code. Run it under AddressSanitizer.

#![no_main]

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use libfuzzer_sys::fuzz_target;
use substate_evm::{Code, Engine, Execution, Executor, Instruction, Observer, State, StateError};
use substate_model::{Account, BlockEnv, Fork, Message};

const CONTRACT: Address = Address::repeat_byte(0xc0);

/// One contract, and nothing else.
struct Lone(Bytes);

impl State for Lone {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let code_hash = keccak256(&self.0);
        Ok((address == CONTRACT).then_some(Account { code_hash, ..Account::EMPTY }))
    }

    fn has_storage(&mut self, _: Address) -> Result<bool, StateError> {
        Ok(false)
    }

    fn slot(&mut self, _: Address, key: U256) -> Result<U256, StateError> {
        Ok(key)
    }

    fn code(&mut self, _: B256) -> Result<Code, StateError> {
        Ok(Code::new(self.0.clone()))
    }

    fn block_hash(&mut self, _: u64) -> Result<B256, StateError> {
        Ok(B256::ZERO)
    }
}

/// Asks for whatever the stack names, and goes on after the frame has stopped.
struct Careless;

impl Observer for Careless {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let offset = instruction.peek(0);
        let length = instruction.peek(1);
        std::hint::black_box(instruction.memory(offset, length).last());
        std::hint::black_box(
            instruction.memory_mut(offset.saturating_to()..length.saturating_to()).last(),
        );
        instruction.execute();
        instruction.execute();
        std::hint::black_box(instruction.opcode());
    }
}

fuzz_target!(|input: (u8, u16, &[u8])| {
    let (fork, gas, code) = input;
    let fork = Fork::ALL[usize::from(fork) % Fork::ALL.len()];
    let env = BlockEnv { chain_id: 1, gas_limit: u64::MAX, ..BlockEnv::default() }.under(fork);
    let gas_limit = 21_000 + 4 * u64::from(gas);
    let message = Message { to: Some(CONTRACT), gas_limit, ..Message::default() };
    let execution = Execution::new(&env, &message);
    let state = &mut Lone(Bytes::copy_from_slice(code));

    let [reference, fast] = [Engine::REFERENCE, Engine::REFERENCE.fast()].map(|engine| {
        Executor::with_engine(engine, |executor| executor.transact(execution, state))
            .unwrap()
            .output
    });
    assert_eq!(fast, reference);
    let observed =
        Executor::with_local(|executor| executor.observe(execution, state, &mut Careless));
    assert_eq!(observed.unwrap().output, reference);
});

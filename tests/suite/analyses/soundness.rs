//! The classes, put to the test by corrupting what instructions produce.

use crate::support::Scratch;
use alloy_primitives::U256;
use std::collections::BTreeMap;
use substate_analysis::deadcode::{Class, with_graph};
use substate_evm::{
    Executor, Instruction, Observer,
    revm::bytecode::{OpCode, opcode as op},
};
use substate_replayer::{CodeCache, Subject};

/// Keeps the operands of each instruction, in the order of execution.
#[derive(Default)]
struct Operands(Vec<Vec<U256>>);

fn takes(opcode: u8) -> usize {
    let moves_only = matches!(opcode, op::DUP1..=op::SWAP16);
    OpCode::new(opcode).filter(|_| !moves_only).map_or(0, |known| known.inputs().into())
}

impl Observer for Operands {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let stack = instruction.stack();
        self.0.push(stack[stack.len().saturating_sub(takes(instruction.opcode()))..].to_vec());
        instruction.execute();
    }
}

/// Flips every bit that the chosen instructions leave on the stack or store in memory.
struct Saboteur<'a> {
    operands: &'a [Vec<U256>],
    is_chosen: &'a dyn Fn(usize) -> bool,
    step: usize,
    corrupted: usize,
}

impl Observer for Saboteur<'_> {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let step = self.step;
        let opcode = instruction.opcode();
        self.step += 1;
        if !(self.is_chosen)(step) {
            instruction.execute();
            return;
        }
        // A corrupt offset or key would cost gas, or leave the record: it gets its own operands.
        let operands = &self.operands[step];
        let depth = instruction.stack().len();
        instruction.stack_mut()[depth - operands.len()..].copy_from_slice(operands);
        let leaves_value =
            OpCode::new(opcode).is_some_and(|known| known.outputs() > 0) && opcode < op::SWAP1;
        if instruction.execute().is_none() {
            return;
        }
        let from_top =
            |position: usize| operands[operands.len() - 1 - position].saturating_to::<usize>();
        let stored = match opcode {
            op::MSTORE => 32,
            op::MSTORE8 => 1,
            op::CALLDATACOPY | op::CODECOPY | op::RETURNDATACOPY | op::MCOPY => from_top(2),
            _ => 0,
        };
        if stored > 0 {
            instruction
                .memory_mut(from_top(0)..from_top(0) + stored)
                .iter_mut()
                .for_each(|byte| *byte = !*byte);
        } else if leaves_value {
            let top = instruction.stack_mut().last_mut().unwrap();
            *top = !*top;
        }
        self.corrupted += usize::from(stored > 0 || leaves_value);
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn dead_values_can_be_corrupted_and_needed_ones_cannot() {
    let scratch = Scratch::with_mainnet();
    let code = CodeCache::new(scratch.archive());
    let mut executor = Executor::default();
    let (mut corrupted, mut trials) = (0, BTreeMap::<Class, [u32; 2]>::new());
    for block in scratch.records() {
        for index in 0..block.transactions.len() as u32 {
            let subject = Subject::of(&block, index, &code);
            let executed = with_graph(subject, &mut executor, |graph| {
                graph.unwrap().0.stretches().flat_map(|(_, all)| all).collect::<Vec<_>>()
            })
            .unwrap();
            let mut operands = Operands::default();
            executor.observe(subject.execution(), &mut subject.state(), &mut operands).unwrap();
            let mut survives = |is_chosen: &dyn Fn(usize) -> bool| {
                let mut saboteur =
                    Saboteur { operands: &operands.0, is_chosen, step: 0, corrupted: 0 };
                let run =
                    executor.observe(subject.execution(), &mut subject.state(), &mut saboteur);
                (
                    run.is_ok_and(|effects| effects.output == subject.substate.output),
                    saboteur.corrupted,
                )
            };

            let (is_same, count) =
                survives(&|step| executed.get(step).is_some_and(|one| one.class == Class::Dead));
            assert!(is_same, "{}:{index} needs a value that is classed as dead", block.env.number);
            corrupted += count;

            for class in [Class::Data, Class::Control] {
                let values = (0..).zip(&executed).filter(|(_, one)| {
                    one.class == class && (op::ADD..=op::DUP16).contains(&one.opcode)
                });
                let values: Vec<usize> = values.map(|(step, _)| step).collect();
                let Some(chosen) =
                    values.get(usize::from(subject.substate.hash[0]) * values.len() / 256)
                else {
                    continue;
                };
                if let (is_same, 1) = survives(&|step| step == *chosen) {
                    trials.entry(class).or_default()[usize::from(is_same)] += 1;
                }
            }
        }
    }
    assert!(corrupted > 400_000, "{corrupted}");
    // A needed value may still be masked, or only compared with zero.
    assert!(trials.values().all(|[changed, same]| *changed > 2000 && changed > same), "{trials:?}");
}

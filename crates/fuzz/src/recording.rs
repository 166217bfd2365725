//! What history has of some contracts: their state at one point, and the calls into them.

use crate::{
    FuzzError, Step, Trial,
    coverage::Coverage,
    model::{Source, outputs},
    mutation::Role,
    probe::Probe,
    world::World,
};
use alloy_primitives::{Address, Bytes, Log, U256};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use substate_analysis::History;
use substate_evm::{
    Call, Code, Executor, Exit, Instruction, Observer, StateError, revm::bytecode::opcode as op,
};
use substate_model::{BlockEnv, BlockRanges, Substate, TxPosition, TxRef};
use substate_replayer::{CodeSource, Subject};

/// How many of the blocks that reach the contracts are read, before the point and after it.
const BLOCKS: [usize; 2] = [256, 32];
const MAX_CALLS: usize = 4096;
const LEAST_GAS: u64 = 1_000_000;
pub(crate) const MOST_GAS: u64 = 30_000_000;

/// Contracts at one point in history.
#[derive(Debug)]
pub struct Recording {
    /// The contracts. The first is the one that is asked about.
    pub(crate) boundary: Vec<Address>,
    /// The state is as it was just before this position, which may be past a block's end.
    pub(crate) point: TxPosition,
    pub(crate) env: BlockEnv,
    /// From the nearest substates that have each value. Not all of it is certain.
    pub(crate) world: World,
    /// From outside the boundary, at any depth, oldest first.
    pub(crate) calls: Vec<RecordedCall>,
    /// The contracts that they call, the most called first.
    pub(crate) callees: Vec<Address>,
    pub(crate) deployer: Option<Address>,
    pub(crate) coverage: Coverage,
    /// Each contract with the accounts whose code it has run.
    delegations: BTreeSet<(Address, Address)>,
}

#[derive(Debug, Default)]
pub(crate) struct RecordedCall {
    pub(crate) step: Step,
    pub(crate) succeeded: bool,
    pub(crate) outputs: Vec<(Source, U256)>,
    pub(crate) loads: Vec<((Address, U256), U256)>,
    pub(crate) stores: Vec<((Address, U256), U256)>,
    /// Gas, loads, stores and calls.
    pub(crate) resources: [u64; 4],
}

impl Recording {
    /// Just before `at`, or else after the last transaction in `blocks` that reaches the first contract.
    pub fn of(
        boundary: Vec<Address>,
        at: Option<TxRef>,
        blocks: &BlockRanges,
        history: &History,
        code: &dyn CodeSource,
    ) -> Result<Self, FuzzError> {
        let find = |tx| {
            history
                .archive()
                .find(tx)?
                .map(|(_, position)| position)
                .ok_or(FuzzError::UnknownTransaction(tx))
        };
        let at = at.map(find).transpose()?;
        let (mut earlier, mut later, mut last) = (World::default(), Vec::new(), None);
        let mut tracer = Tracer { boundary: &boundary, ..Tracer::default() };
        let (mut probe, mut coverage) = (Probe::new(&boundary), Coverage::default());
        for number in nearby_blocks(&boundary, at, blocks, history)? {
            let block = history.block(number)?;
            for subject in
                (0..block.transactions.len() as u32).map(|index| Subject::of(&block, index, code))
            {
                let reaches = |contracts: &[Address]| {
                    subject.substate.contracts().any(|(address, _)| contracts.contains(&address))
                };
                if !reaches(&boundary) {
                    continue;
                }
                Executor::with_local(|executor| {
                    executor.observe(subject.execution(), &mut subject.state(), &mut tracer)?;
                    executor.observe(
                        subject.execution(),
                        &mut subject.state(),
                        probe.ready_for(&Step::default()),
                    )
                })
                .map_err(StateError::from)?;
                coverage.add(&probe.branches, Role::Recorded);
                tracer.calls.drain(..tracer.calls.len().saturating_sub(MAX_CALLS));
                let Substate { input, output, .. } = subject.substate;
                if at.is_some_and(|at| subject.position() >= at) {
                    later.push(input.clone());
                } else {
                    earlier.read(input);
                    earlier.write(&output.writes);
                    last = Some(TxPosition { block: number, index: subject.index + 1 });
                }
            }
        }
        let point = at.or(last).ok_or(FuzzError::NoHistory(boundary[0]))?;
        let world = widen(earlier, later.iter().rev(), code)?;
        if let Some(missing) = boundary.iter().find(|address| world.code_at(**address).is_none()) {
            let is_known = world.accounts.contains_key(missing);
            return Err(if is_known {
                FuzzError::NoCode(*missing)
            } else {
                FuzzError::NoHistory(*missing)
            });
        }
        let Tracer { calls, callees, deployer, delegations, .. } = tracer;
        let callees = callees
            .into_iter()
            .sorted_by_key(|(_, calls)| std::cmp::Reverse(*calls))
            .map(|(address, _)| address)
            .collect();
        let env = history.block(point.block)?.env.clone();
        Ok(Self {
            boundary,
            point,
            env,
            world,
            calls: calls.into(),
            callees,
            deployer,
            coverage,
            delegations,
        })
    }

    /// The code that runs as each contract: its own, and what it delegates to.
    pub(crate) fn programs(&self) -> impl Iterator<Item = (Address, &Code)> {
        let own = self.boundary.iter().map(|address| (*address, *address));
        own.chain(self.delegations.iter().copied())
            .filter_map(|(contract, source)| Some((contract, self.world.code_at(source)?)))
    }

    /// Some steps that start here.
    pub fn trial<'a>(&'a self, steps: &'a [Step]) -> Trial<'a> {
        Trial { contracts: &self.boundary, env: &self.env, gas_limit: self.gas_limit(), steps }
    }

    pub(crate) fn gas_limit(&self) -> u64 {
        (LEAST_GAS
            + self.calls.iter().map(|call| call.resources[0]).max().unwrap_or(0).saturating_mul(2))
        .min(MOST_GAS)
    }
}

fn nearby_blocks(
    boundary: &[Address],
    at: Option<TxPosition>,
    blocks: &BlockRanges,
    history: &History,
) -> Result<BTreeSet<u64>, FuzzError> {
    let (mut earlier, mut later) = (BTreeSet::new(), BTreeSet::new());
    let wanted = blocks.intersection(history.held());
    for address in boundary {
        for number in history.archive().blocks_near_contract(
            *address,
            wanted.as_slice().first().map_or(0, |range| range.first),
        ) {
            let number = number?;
            let is_later = at.is_some_and(|at| number > at.block);
            if wanted.last().is_none_or(|last| number > last)
                || is_later && later.len() >= BLOCKS[1]
            {
                break;
            }
            (if is_later { &mut later } else { &mut earlier })
                .extend(wanted.contains(number).then_some(number));
            if earlier.len() > BLOCKS[0] {
                earlier.pop_first();
            }
        }
    }
    Ok(&earlier | &later)
}

/// Fills what earlier transactions lack from later ones, which come the farthest first.
fn widen<'a>(
    earlier: World,
    later: impl Iterator<Item = &'a substate_model::Input>,
    code: &dyn CodeSource,
) -> Result<World, StateError> {
    let mut world = World::default();
    later.for_each(|input| world.read(input));
    world.accounts.extend(earlier.accounts);
    world.slots.extend(earlier.slots);
    for hash in world.accounts.values().flatten().filter_map(|account| account.code()) {
        match code.code(hash) {
            Err(StateError::Unknown(_)) => {}
            found => drop(world.code.insert(hash, found?)),
        }
    }
    Ok(world)
}

/// Picks the calls that cross the boundary out of a transaction.
#[derive(Default)]
struct Tracer<'a> {
    boundary: &'a [Address],
    frames: Vec<Address>,
    /// The call under way, the depth at which it began, and its logs.
    open: Option<(RecordedCall, usize, Vec<Log>)>,
    calls: VecDeque<RecordedCall>,
    callees: BTreeMap<Address, u64>,
    deployer: Option<Address>,
    delegations: BTreeSet<(Address, Address)>,
}

impl Observer for Tracer<'_> {
    fn enter(&mut self, call: &Call) {
        let is_inside = self.boundary.contains(&call.address);
        match &mut self.open {
            _ if is_inside && call.is_delegated() => {
                self.delegations.extend([(call.address, call.code_address)]);
            }
            None if is_inside && call.is_creation => self.deployer = Some(call.caller),
            None if is_inside && call.code_bytes > 0 => {
                let step = Step {
                    from: call.caller,
                    to: call.address,
                    value: call.value,
                    ..Step::default()
                };
                self.open = Some((
                    RecordedCall { step, ..RecordedCall::default() },
                    self.frames.len(),
                    Vec::new(),
                ));
            }
            Some((recorded, ..))
                if !is_inside && self.boundary.contains(&call.caller) && !call.is_delegated() =>
            {
                recorded.resources[3] += 1;
                if call.code_bytes > 0 && !call.is_creation {
                    *self.callees.entry(call.address).or_default() += 1;
                }
            }
            _ => {}
        }
        self.frames.push(call.address);
    }

    fn call_data(&mut self, data: &[u8]) {
        if let Some((call, depth, _)) = &mut self.open
            && *depth + 1 == self.frames.len()
        {
            call.step.data = Bytes::copy_from_slice(data);
        }
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
        let address = self.frames.last().filter(|address| {
            matches!(opcode, op::SLOAD | op::SSTORE | op::LOG0..=op::LOG4)
                && self.boundary.contains(address)
        });
        let (Some(&address), Some((call, _, logs))) = (address, &mut self.open) else {
            instruction.execute();
            return;
        };
        let operands: [U256; 6] = std::array::from_fn(|depth| instruction.peek(depth));
        match instruction.execute().map(|_| opcode) {
            Some(op::SLOAD) => call.loads.push(((address, operands[0]), instruction.peek(0))),
            Some(op::SSTORE) => call.stores.push(((address, operands[0]), operands[1])),
            Some(_) => {
                let topics = operands[2..2 + usize::from(opcode - op::LOG0)]
                    .iter()
                    .map(|topic| (*topic).into())
                    .collect();
                logs.push(Log::new_unchecked(
                    address,
                    topics,
                    instruction.memory(operands[0], operands[1]).to_vec().into(),
                ));
            }
            None => {}
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.frames.pop();
        if let Some((mut call, _, logs)) =
            self.open.take_if(|(_, depth, _)| *depth == self.frames.len())
        {
            call.succeeded = exit.result.is_ok();
            call.outputs = outputs(&exit.output, &logs).collect();
            call.resources = [
                exit.gas_used,
                call.loads.len() as u64,
                call.stores.len() as u64,
                call.resources[3],
            ];
            self.calls.push_back(call);
        }
    }
}

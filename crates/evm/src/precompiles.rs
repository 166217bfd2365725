//! A fork's precompiles, with a schedule's prices.

use crate::{
    crypto, machine::EvmContext, rules::ScheduleError, signer_check::check_signer, spec_id,
};
use alloy_primitives::{
    Address, Bytes,
    map::{AddressMap, AddressSet, HashMap},
};
use revm::{
    handler::{EthPrecompiles, PrecompileProvider, precompile_output_to_interpreter_result},
    interpreter::{CallInputs, InterpreterResult},
    precompile::{self, PrecompileHalt, PrecompileOutput, PrecompileResult},
    primitives::hardfork::SpecId,
};
use std::collections::BTreeMap;
use substate_model::{Fork, Precompile, PrecompilePrice};

#[derive(Debug)]
pub(crate) struct Precompiles {
    stock: EthPrecompiles,
    repriced: AddressMap<Repriced>,
    /// See [`Schedule::moved_precompiles`](substate_model::Schedule::moved_precompiles).
    pub(crate) moved: BTreeMap<Address, Option<Address>>,
    pub(crate) addresses: AddressSet,
}

#[derive(Debug)]
struct Repriced {
    name: Precompile,
    implementation: &'static precompile::Precompile,
    price: PrecompilePrice,
}

impl Precompiles {
    pub(crate) fn new(
        fork: Fork,
        prices: Option<&BTreeMap<Precompile, PrecompilePrice>>,
    ) -> Result<Self, ScheduleError> {
        crypto::install();
        let stock = EthPrecompiles::new(spec_id(fork));
        let mut all = Self {
            addresses: stock.warm_addresses().clone(),
            repriced: AddressMap::default(),
            moved: BTreeMap::new(),
            stock,
        };
        for (&name, &price) in prices.into_iter().flatten() {
            let refuse =
                |problem: &str| Err(ScheduleError(format!("precompiles.{name}: {problem}")));
            let origin = if let PrecompilePrice::AsIn(other) = price { other } else { fork };
            match (price, EthPrecompiles::new(spec_id(origin)).precompiles.get(&name.address())) {
                (PrecompilePrice::AsIn(_), None) => return refuse("that fork does not have it"),
                (PrecompilePrice::Percent(0), _) => return refuse("the share must be at least 1"),
                // Their work has no bound but their gas.
                (PrecompilePrice::Fixed(_) | PrecompilePrice::Linear { .. }, _)
                    if name == Precompile::Modexp =>
                {
                    return refuse("its price is a formula: use `percent` or `as_in`");
                }
                (PrecompilePrice::Fixed(_) | PrecompilePrice::Linear { each: 0, .. }, _)
                    if name.items(&[]).is_some() =>
                {
                    return refuse(
                        "its price follows its input: use `linear`, with `each` at least 1",
                    );
                }
                (PrecompilePrice::Linear { .. }, _) if name.items(&[]).is_none() => {
                    return refuse("its input has no items: use `fixed`");
                }
                (_, None) => {}
                (_, Some(implementation)) => {
                    all.addresses.insert(name.address());
                    all.repriced.insert(name.address(), Repriced { name, implementation, price });
                }
            }
        }
        Ok(all)
    }
}

impl Repriced {
    fn execute(&self, input: &[u8], gas_limit: u64, reservoir: u64) -> PrecompileResult {
        let execute = |gas_limit| self.implementation.execute(input, gas_limit, reservoir);
        let gas_used = match self.price {
            PrecompilePrice::AsIn(_) => return execute(gas_limit),
            PrecompilePrice::Percent(share) => {
                let output = execute(gas_limit.saturating_mul(100) / u64::from(share))?;
                return Ok(PrecompileOutput {
                    gas_used: output.gas_used.saturating_mul(share.into()).div_ceil(100),
                    ..output
                });
            }
            PrecompilePrice::Fixed(gas) => gas.into(),
            PrecompilePrice::Linear { base, each } => {
                u64::from(base) + u64::from(each) * self.name.items(input).unwrap_or(0)
            }
        };
        if gas_used > gas_limit {
            return Ok(PrecompileOutput::halt(PrecompileHalt::OutOfGas, reservoir));
        }
        Ok(PrecompileOutput { gas_used, ..execute(u64::MAX)? })
    }
}

/// What each precompile has answered to each input, with the gas that it took.
pub(crate) type Results = AddressMap<HashMap<Bytes, (u64, Bytes)>>;

/// Cheaper calls are quicker to repeat than to look up.
const WORTH_REMEMBERING_GAS: u64 = 150;

/// The precompiles of one run.
#[derive(Debug)]
pub(crate) struct Provider<'a> {
    pub(crate) precompiles: &'a Precompiles,
    pub(crate) checks_signers: bool,
    pub(crate) results: Option<&'a mut Results>,
}

impl Provider<'_> {
    fn recall(&self, context: &EvmContext<'_>, call: &CallInputs) -> Option<InterpreterResult> {
        let known = self.results.as_ref()?.get(&call.bytecode_address)?;
        let (gas, output) = known.get(&call.input.as_bytes(context)[..])?;
        let output = match *gas <= call.gas_limit {
            true => PrecompileOutput::new(*gas, output.clone(), call.reservoir),
            false => PrecompileOutput::halt(PrecompileHalt::OutOfGas, call.reservoir),
        };
        Some(precompile_output_to_interpreter_result(output, call.gas_limit))
    }

    fn remember(&mut self, context: &EvmContext<'_>, call: &CallInputs, done: &InterpreterResult) {
        let Some(results) = &mut self.results else { return };
        let gas = call.gas_limit - done.gas.remaining();
        // With no more bytes than gas, a transaction's limit bounds the memory too.
        if done.is_ok() && gas >= WORTH_REMEMBERING_GAS.max(call.input.len() as u64) {
            let input = Bytes::copy_from_slice(&call.input.as_bytes(context));
            let known = results.entry(call.bytecode_address).or_default();
            known.insert(input, (gas, done.output.clone()));
        }
    }

    fn compute(
        &self,
        context: &mut EvmContext<'_>,
        call: &CallInputs,
    ) -> Result<Option<InterpreterResult>, String> {
        let Precompiles { stock, repriced, .. } = self.precompiles;
        let Some(repriced) = repriced.get(&call.bytecode_address) else {
            return stock.clone().run(context, call);
        };
        let output =
            repriced.execute(&call.input.as_bytes(context), call.gas_limit, call.reservoir);
        let output = output.map_err(|error| error.to_string())?;
        Ok(Some(precompile_output_to_interpreter_result(output, call.gas_limit)))
    }
}

impl<'a> PrecompileProvider<EvmContext<'a>> for Provider<'_> {
    type Output = InterpreterResult;

    fn set_spec(&mut self, _: SpecId) -> bool {
        false
    }

    #[inline]
    fn run(
        &mut self,
        context: &mut EvmContext<'a>,
        call: &CallInputs,
    ) -> Result<Option<InterpreterResult>, String> {
        let redirected;
        let call = match self.precompiles.moved.get(&call.bytecode_address) {
            None => call,
            Some(None) => return Ok(None),
            Some(&Some(bytecode_address)) => {
                redirected = CallInputs { bytecode_address, ..call.clone() };
                &redirected
            }
        };
        let Some(precompile) = Precompile::at(call.bytecode_address) else { return Ok(None) };
        let mut done = match self.recall(context, call) {
            Some(known) => Some(known),
            None => self.compute(context, call)?.inspect(|done| self.remember(context, call, done)),
        };
        if self.checks_signers
            && precompile == Precompile::Ecrecover
            && let Some(recovered) = &mut done
        {
            check_signer(context, call, recovered);
        }
        Ok(done)
    }

    fn warm_addresses(&self) -> &AddressSet {
        &self.precompiles.addresses
    }

    fn contains(&self, address: &Address) -> bool {
        self.precompiles.addresses.contains(address)
    }
}

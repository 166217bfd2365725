//! The table of methods, and the reading of their arguments.

use super::{
    Answer,
    blocks::{Aspect, Part},
    endpoint::Endpoint,
    fault::{Fault, INVALID_PARAMS, SERVER_ERROR, UNKNOWN_METHOD, fault},
    result,
    traces::parity_options,
};
use alloy_eips::{BlockId, BlockNumberOrTag};
use alloy_primitives::{B256, U64};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use substate_analysis::{
    call::{CallOverrides, Simulation},
    trace::TraceOptions,
};

/// The arguments of a call.
#[derive(Clone, Copy)]
struct Arguments<'a>(&'a [Value]);

impl Arguments<'_> {
    fn get<T: DeserializeOwned>(self, index: usize) -> Result<T, Fault> {
        T::deserialize(self.0.get(index).unwrap_or(&Value::Null)).map_err(|error| {
            fault(INVALID_PARAMS, format_args!("invalid argument {index}: {error}"))
        })
    }

    /// A number, a tag or a hash; the latest block if it is left out.
    fn block(self, index: usize) -> Result<BlockId, Fault> {
        Ok(self.get::<Option<_>>(index)?.unwrap_or_else(BlockId::latest))
    }

    fn number(self) -> Result<BlockId, Fault> {
        self.get::<BlockNumberOrTag>(0).map(Into::into)
    }

    fn hash(self) -> Result<B256, Fault> {
        if !self.get::<String>(0)?.to_ascii_lowercase().starts_with("0x") {
            return Err(fault(INVALID_PARAMS, "invalid argument 0: hex string without 0x prefix"));
        }
        self.get(0)
    }

    fn whole_block(self) -> Result<Part, Fault> {
        Ok(Part::Block { with_transactions: self.get::<Option<_>>(1)?.unwrap_or(false) })
    }

    fn nth_transaction(self) -> Result<Part, Fault> {
        Ok(Part::Transaction(self.get::<U64>(1)?.saturating_to()))
    }

    fn overrides(self) -> Result<CallOverrides, Fault> {
        Ok(CallOverrides { state: self.get(2)?, block: self.get(3)? })
    }

    fn trace_options(self, index: usize) -> Result<TraceOptions, Fault> {
        let options = self.get::<Option<Map<String, Value>>>(index)?;
        TraceOptions::read(&options.into()).map_err(|error| fault(SERVER_ERROR, error))
    }
}

impl Endpoint<'_> {
    pub(super) fn answer(&self, method: &str, params: &[Value]) -> Answer {
        let args = Arguments(params);
        let block = |block, part| result(&self.part_of_block(block, part)?);
        let transaction = |aspect| result(&self.aspect_of_transaction(args.hash()?, aspect)?);
        let chain_id = || Ok::<_, Fault>(self.archive.chain()?.map(|chain| chain.rules.chain_id));
        match method {
            "web3_clientVersion" => result(&concat!("substate/v", env!("CARGO_PKG_VERSION"))),
            "net_version" => result(&chain_id()?.map(|id| id.to_string())),
            "eth_chainId" => result(&chain_id()?.map(U64::from)),
            "eth_syncing" => result(&false),
            "eth_accounts" => result(&json!([])),
            "eth_blockNumber" => result(&U64::from(self.head()?)),
            "eth_gasPrice" => result(&self.gas_price()?.total),
            "eth_maxPriorityFeePerGas" => result(&self.gas_price()?.tip),
            "eth_feeHistory" => {
                let percentiles: Option<Vec<f64>> = args.get(2)?;
                let count = args.get::<U64>(0)?.to();
                result(&self.fee_history(
                    count,
                    args.block(1)?,
                    &percentiles.unwrap_or_default(),
                )?)
            }

            "eth_getBlockByNumber" => {
                result(&self.block_by_number(args.number()?, args.whole_block()?)?)
            }
            "eth_getBlockByHash" => block(args.hash()?.into(), args.whole_block()?),
            "eth_getHeaderByNumber" => block(args.number()?, Part::Header),
            "eth_getHeaderByHash" => block(args.hash()?.into(), Part::Header),
            "eth_getBlockTransactionCountByNumber" => block(args.number()?, Part::TransactionCount),
            "eth_getBlockTransactionCountByHash" => {
                block(args.hash()?.into(), Part::TransactionCount)
            }
            "eth_getTransactionByBlockNumberAndIndex" => {
                block(args.number()?, args.nth_transaction()?)
            }
            "eth_getTransactionByBlockHashAndIndex" => {
                block(args.hash()?.into(), args.nth_transaction()?)
            }
            "eth_getBlockReceipts" => block(args.get(0)?, Part::Receipts),
            "debug_getRawBlock" => block(args.get(0)?, Part::RawBlock),
            "debug_getRawHeader" => block(args.get(0)?, Part::RawHeader),
            "debug_getRawReceipts" => block(args.get(0)?, Part::RawReceipts),
            "eth_getTransactionByHash" => transaction(Aspect::Transaction),
            "eth_getTransactionReceipt" => transaction(Aspect::Receipt),
            "debug_getRawTransaction" | "eth_getRawTransactionByHash" => transaction(Aspect::Raw),
            "eth_getLogs" => self.logs(&args.get(0)?),

            "eth_getBalance" => result(&self.account(args.get(0)?, args.block(1)?)?.balance),
            "eth_getTransactionCount" => {
                result(&U64::from(self.nonce(args.get(0)?, args.block(1)?)?))
            }
            "eth_getAccountInfo" => result(&self.account_info(args.get(0)?, args.block(1)?)?),
            "eth_getCode" => result(&self.code(args.get(0)?, args.block(1)?)?),
            "eth_getStorageAt" => {
                result(&self.slot(args.get(0)?, &args.get(1)?, args.block(2)?)?)
            }
            "eth_call" => result(&self.simulate(
                args.get(0)?,
                args.block(1)?,
                args.overrides()?,
                Simulation::output,
            )?),
            "eth_estimateGas" => {
                let gas = self.simulate(
                    args.get(0)?,
                    args.block(1)?,
                    args.overrides()?,
                    Simulation::estimate,
                )?;
                result(&U64::from(gas))
            }

            "debug_traceCall" => {
                let options = args.get::<Option<_>>(2)?.unwrap_or_default();
                self.trace_call(args.get(0)?, args.block(1)?, options, &args.trace_options(2)?)
            }
            "debug_traceTransaction" => {
                self.trace_transaction(args.get(0)?, &args.trace_options(1)?)
            }
            "debug_traceBlockByNumber" => self.trace_block(args.number()?, &args.trace_options(1)?),
            "debug_traceBlockByHash" => {
                self.trace_block(args.hash()?.into(), &args.trace_options(1)?)
            }
            "trace_transaction" => self.trace_transaction(args.get(0)?, &parity_options()),
            "trace_block" => self.calls_of_block(args.get(0)?),
            _ => Err(fault(
                UNKNOWN_METHOD,
                format_args!("the method {method:.100} does not exist/is not available"),
            )),
        }
    }
}

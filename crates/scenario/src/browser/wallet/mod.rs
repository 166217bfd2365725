//! The JSON-RPC of a wallet that approves everything, over the scenario's chain.

mod views;

use crate::{
    error::Fault,
    session::{Run, Session},
};
use alloy_consensus::crypto::secp256k1::sign_message;
use alloy_dyn_abi::TypedData;
use alloy_primitives::{Address, B256, Bytes, U64, U256, eip191_hash_message};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use substate_evm::State;
use substate_model::{Message, Status};
use substate_sequence::Step;
use views::Ledger;

const BLOCK_SECONDS: u32 = 12;
/// What an estimate adds to twice the gas of a trial, for gas that is held back or refunded.
const ESTIMATE_MARGIN: u64 = 60_000;

pub(super) struct Wallet {
    pub(super) account: Address,
    filters: Vec<Filter>,
}

enum Filter {
    /// With how many transactions it has seen.
    Logs(Value, usize),
    /// With the last block that it has seen.
    Blocks(u64),
}

enum Refusal {
    /// The page gets this error.
    Answer(Value),
    /// The scenario cannot go on.
    Fault(Fault),
}

impl<E: Into<Fault>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

fn refuse(code: i32, message: impl ToString) -> Refusal {
    Refusal::Answer(json!({ "code": code, "message": message.to_string() }))
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, Refusal> {
    T::deserialize(value).map_err(|error| refuse(-32_602, error))
}

#[derive(Deserialize)]
struct Request {
    from: Option<Address>,
    to: Option<Address>,
    value: Option<U256>,
    data: Option<Bytes>,
    input: Option<Bytes>,
    gas: Option<U64>,
}

impl Wallet {
    pub(super) const fn new(account: Address) -> Self {
        Self { account, filters: Vec::new() }
    }

    /// Answers a request, or a batch of them.
    pub(super) fn answer_all(
        &mut self,
        request: &Value,
        session: &mut Session<'_>,
    ) -> Result<Value, Fault> {
        if let Value::Array(batch) = request {
            return batch.iter().map(|request| self.answer_all(request, session)).collect();
        }
        let (key, value) = match self.answer(
            request["method"].as_str().unwrap_or_default(),
            &request["params"],
            session,
        ) {
            Ok(result) => ("result", result),
            Err(Refusal::Answer(error)) => ("error", error),
            Err(Refusal::Fault(fault)) => return Err(fault),
        };
        Ok(json!({ "jsonrpc": "2.0", "id": request["id"], key: value }))
    }

    fn answer(
        &mut self,
        method: &str,
        params: &Value,
        session: &mut Session<'_>,
    ) -> Result<Value, Refusal> {
        let first = &params[0];
        let env = session.chain.env.clone();
        let ledger = Ledger { runs: &session.ledger, env: &env };
        Ok(match method {
            "eth_chainId" => json!(U64::from(env.chain_id)),
            "net_version" => env.chain_id.to_string().into(),
            "web3_clientVersion" => "substate".into(),
            "eth_accounts" | "eth_requestAccounts" => json!([self.account]),
            "wallet_getPermissions" | "wallet_requestPermissions" => {
                let caveats =
                    json!([{ "type": "restrictReturnedAccounts", "value": [self.account] }]);
                json!([{ "parentCapability": "eth_accounts", "caveats": caveats }])
            }
            "wallet_switchEthereumChain" | "wallet_addEthereumChain"
                if parse::<U64>(&first["chainId"])? != U64::from(env.chain_id) =>
            {
                return Err(refuse(
                    4902,
                    format_args!("the scenario's `block.chain_id` is {}", env.chain_id),
                ));
            }
            "wallet_switchEthereumChain"
            | "wallet_addEthereumChain"
            | "wallet_revokePermissions" => Value::Null,
            "wallet_watchAsset" | "eth_uninstallFilter" => true.into(),
            "eth_blockNumber" => json!(U64::from(env.number)),
            "eth_gasPrice" => json!(U64::from(env.base_fee.unwrap_or(0))),
            "eth_maxPriorityFeePerGas" => json!(U64::ZERO),
            "eth_feeHistory" => ledger.fees(),
            "eth_getBlockByNumber" => ledger.block(ledger.number(first), params[1] == true),
            "eth_getBlockByHash" => {
                ledger.block(Ledger::number_of(parse(first)?), params[1] == true)
            }
            "eth_getTransactionByHash" => ledger.transaction(parse(first)?),
            "eth_getTransactionReceipt" => ledger.receipt(parse(first)?),
            "eth_getLogs" => ledger.logs(first, None),
            "eth_newFilter" => self.add_filter(Filter::Logs(first.clone(), ledger.runs.len())),
            "eth_newBlockFilter" => self.add_filter(Filter::Blocks(env.number)),
            "eth_getFilterChanges" | "eth_getFilterLogs" => match self
                .filters
                .get_mut(parse::<U64>(first)?.saturating_to::<usize>().wrapping_sub(1))
            {
                Some(Filter::Logs(filter, _)) if method == "eth_getFilterLogs" => {
                    ledger.logs(filter, None)
                }
                Some(Filter::Logs(filter, seen)) => {
                    ledger.logs(filter, Some(std::mem::replace(seen, ledger.runs.len())))
                }
                Some(Filter::Blocks(seen)) => {
                    ledger.hashes_after(std::mem::replace(seen, env.number))
                }
                None => return Err(refuse(-32_000, "filter not found")),
            },
            "eth_getBalance" => json!(session.balance(parse(first)?)?),
            "eth_getTransactionCount" => {
                json!(U64::from(session.chain.sender(parse(first)?)?.nonce))
            }
            "eth_getStorageAt" => {
                json!(B256::from(session.chain.slot(parse(first)?, parse(&params[1])?)?))
            }
            "eth_getCode" => {
                let hash = session.chain.account(parse(first)?)?.and_then(|account| account.code());
                json!(Bytes::copy_from_slice(
                    hash.map(|hash| session.chain.code(hash))
                        .transpose()?
                        .unwrap_or_default()
                        .bytes()
                ))
            }
            "eth_call" => {
                json!(try_call(message(first, Address::ZERO, session)?, false, session)?.0)
            }
            "eth_estimateGas" => {
                let (_, used) = try_call(message(first, self.account, session)?, true, session)?;
                json!(U64::from((2 * used + ESTIMATE_MARGIN).min(session.gas(None)?)))
            }
            "eth_sendTransaction" => self.send(message(first, self.account, session)?, session)?,
            "personal_sign" => {
                let text = first.as_str().unwrap_or_default();
                let bytes = text
                    .parse()
                    .ok()
                    .filter(|_| text.starts_with("0x"))
                    .unwrap_or_else(|| Bytes::copy_from_slice(text.as_bytes()));
                self.sign(parse(&params[1])?, eip191_hash_message(bytes), session)?
            }
            "eth_signTypedData_v4" => {
                let text = params[1].as_str().map_or_else(|| params[1].to_string(), String::from);
                let data: TypedData =
                    serde_json::from_str(&text).map_err(|error| refuse(-32_602, error))?;
                self.sign(
                    parse(first)?,
                    data.eip712_signing_hash().map_err(|error| refuse(-32_602, error))?,
                    session,
                )?
            }
            _ => return Err(refuse(4200, format_args!("the wallet does not have {method}"))),
        })
    }

    fn add_filter(&mut self, filter: Filter) -> Value {
        self.filters.push(filter);
        json!(U64::from(self.filters.len()))
    }

    fn authorize(&self, account: Address) -> Result<(), Refusal> {
        if account == self.account {
            Ok(())
        } else {
            Err(refuse(4100, "that is not the wallet's account"))
        }
    }

    /// Each transaction has a block of its own, since pages wait for one.
    fn send(&self, message: Message, session: &mut Session<'_>) -> Result<Value, Refusal> {
        self.authorize(message.from)?;
        Step { wait_seconds: BLOCK_SECONDS, ..Step::default() }.wait(&mut session.chain.env);
        session.send(message, &Step::default())?;
        Ok(json!(Ledger::transaction_hash(session.ledger.len() - 1)))
    }

    fn sign(&self, account: Address, hash: B256, session: &Session<'_>) -> Result<Value, Refusal> {
        self.authorize(account)?;
        let key = session.keys.get(&account).ok_or(
            "the page asks for a signature, and only an account without an `address` has a key",
        )?;
        let signature = sign_message(*key, hash).expect("the key has made the address");
        Ok(json!(Bytes::from(signature.as_bytes())))
    }
}

fn message(request: &Value, sender: Address, session: &Session<'_>) -> Result<Message, Refusal> {
    let Request { from, to, value, data, input, gas } = parse(request)?;
    let gas_limit =
        session.gas(gas.map(|gas| gas.to())).map_err(|problem| refuse(-32_602, problem))?;
    let from = from.unwrap_or(sender);
    let value = value.unwrap_or_default();
    let data = data.or(input).unwrap_or_default();
    Ok(Message { from, to, value, data, gas_limit, ..Message::default() })
}

/// Its result and its gas. A transaction that fails here is never sent, so its trial stands for it.
fn try_call(
    message: Message,
    is_transaction: bool,
    session: &mut Session<'_>,
) -> Result<(Bytes, u64), Refusal> {
    // A read has no sender, and must not wait for history to settle the zero address.
    if message.from.is_zero() {
        session.chain.assume(message.from)?;
    }
    let effects = session.simulate(&message, &Step::default())?;
    if effects.output.status == Status::Success {
        let created = message.to.is_none().then(|| effects.new_code.first()).flatten();
        let result = created
            .map_or(effects.output.return_data, |(_, code)| Bytes::copy_from_slice(code.bytes()));
        return Ok((result, effects.output.gas_used));
    }
    let (run, explanation) = session.describe(message, effects.output);
    let Run { result, output, .. } = &run;
    let error = json!({ "code": 3, "message": format!("execution reverted: {result}"), "data": output.return_data });
    if is_transaction {
        session.explanation.extend(explanation);
        session.runs.push(run);
    } else {
        session.failed_read = Some(run);
    }
    Err(Refusal::Answer(error))
}

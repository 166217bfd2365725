//! A finding as a test for Foundry's forge.
//!
//! forge has none of our oracles, so the test checks the [`Proof`] that the oracle has given.

use crate::{
    AGENT, Context, Fault, Node, Ran, Reproducer, Runner, STRANGER, Step, WEALTH,
    agent::agent_code,
    fault::Proof,
    invariant::{Operator, Term, Value},
    made_up_block_hash,
    oracles::chance::Shift,
};
use alloy_primitives::{Address, U256, hex, keccak256};
use itertools::Itertools;
use std::{collections::BTreeSet, sync::Arc};
use substate_evm::{
    Call, EmptyState, Exit, Instruction, Observer, Overlay, State, StateError,
    revm::bytecode::opcode,
};
use substate_model::{BlockEnv, Precompile};
use substate_symbols::SymbolError;

const TEMPLATE: &str = include_str!("forge_test.sol");

impl Reproducer {
    /// The source of a test that fails while the fault is there; `None` if its own state does not
    /// show that. `calls` has each step in words.
    pub fn forge_test(&self, calls: &[String]) -> Result<Option<String>, SymbolError> {
        let state = self.whole_state()?;
        let mut ground = state.over(EmptyState);
        let Some(fault) = self.fault(&mut ground)? else {
            return Ok(None);
        };
        let (test, steps) = self.trial().with_runner(&mut ground, |runner| {
            let mut writer = Writer { steps: &self.steps, calls, runner, functions: Vec::new() };
            writer.test(&fault).map(|test| (test, writer.functions))
        })?;
        let named =
            [("TARGET", self.contracts[0]), ("STRANGER", STRANGER), ("STRANGER_CONTRACT", AGENT)];
        let constants =
            named.map(|(name, address)| format!("address constant {name} = {address};"));
        let source = TEMPLATE
            .replace("// CONSTANTS", &constants.join("\n    "))
            .replace("// STATE", &set_up(&state, &self.env).join("\n        "))
            .replace("// TEST", &test.join("\n        "))
            .replace("// STEPS", &steps.join("\n\n    "));
        Ok(Some(source.replacen("SUMMARY", &comment(&fault.summary), 1)))
    }
}

/// Text from the chain or the user must not end its comment, nor turn the direction of the source.
fn comment(text: &str) -> String {
    text.replace('…', "...").replace(|letter: char| !letter.is_ascii_graphic(), " ")
}

/// In hex, a number of about forty digits would be taken for an address.
fn literal(word: U256) -> String {
    if word.bit_len() <= 128 { word.to_string() } else { format!("{word:#066x}") }
}

fn set_up(state: &Overlay<()>, env: &BlockEnv) -> Vec<String> {
    let mut lines =
        vec![format!("vm.chainId({});", env.chain_id), format!("vm.deal(STRANGER, {WEALTH});")];
    for (address, account) in state.own_accounts().sorted_by_key(|(address, _)| *address) {
        let Some(account) = account.filter(|_| Precompile::at(address).is_none()) else { continue };
        if !account.balance.is_zero() {
            lines.push(format!("vm.deal({address}, {});", literal(account.balance)));
        }
        if let Some(code) = state.own_code(address) {
            lines.push(format!("vm.etch({address}, hex\"{}\");", hex::encode(code.bytes())));
            lines.push(format!("vm.setNonceUnsafe({address}, {});", account.nonce));
        }
        for (key, value) in state.own_slots(address).filter(|(_, value)| !value.is_zero()).sorted()
        {
            lines.push(format!("vm.store({address}, {key:#066x}, {value:#066x});"));
        }
    }
    lines
}

struct Writer<'a, 'r> {
    steps: &'a [Step],
    calls: &'a [String],
    runner: &'a mut Runner<'r>,
    /// The source of a function for each step that has been run.
    functions: Vec<String>,
}

/// One run of the whole sequence.
struct Pass {
    /// The statement that makes each step.
    statements: Vec<String>,
    end: Arc<Node>,
    last: Ran,
    /// That of the last step.
    reach: Reach,
    /// How many of the steps fail.
    failures: usize,
}

/// What a step depends on, or could change. A repair may change what the old code left as it was.
#[derive(Default)]
struct Reach {
    /// The numbers of the blocks whose hashes it asks for.
    ancestors: Vec<u64>,
    accounts: BTreeSet<Address>,
    slots: BTreeSet<(Address, U256)>,
    /// The account of each call under way.
    running: Vec<Address>,
}

impl Observer for Reach {
    fn enter(&mut self, call: &Call) {
        self.running.push(call.address);
        self.accounts.extend([call.caller, call.address]);
    }

    fn exit(&mut self, _: &Exit) {
        self.running.pop();
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let code = instruction.opcode();
        let operand = instruction.peek(0);
        instruction.execute();
        match (code, self.running.last()) {
            (opcode::SSTORE, Some(&account)) => _ = self.slots.insert((account, operand)),
            (opcode::BLOCKHASH, _) if !instruction.peek(0).is_zero() => {
                self.ancestors.push(operand.saturating_to());
            }
            _ => {}
        }
    }
}

impl Writer<'_, '_> {
    fn test(&mut self, fault: &Fault) -> Result<Vec<String>, StateError> {
        let mut found = self.pass(None)?;
        let mut lines = std::mem::take(&mut found.statements);
        let end = &found.end;
        let before_last = lines.len() - 1;
        let is_there = match &fault.proof {
            Proof::SameEffects => self.same_effects(&found, &found.reach)?,
            Proof::SamePayments(shift) => {
                let shifted = self.pass(Some(*shift))?;
                let accounts = &found.reach.accounts | &shifted.reach.accounts;
                let payees = Reach { accounts, ..Reach::default() };
                lines.insert(0, "uint256 start = vm.snapshotState();".into());
                lines.push(format!("bool isAsFound = {};", self.same_effects(&found, &payees)?));
                lines.push("vm.revertToState(start);".into());
                lines.extend_from_slice(&shifted.statements);
                format!("isAsFound && {}", self.same_effects(&shifted, &payees)?)
            }
            Proof::Gain { tokens, earned } => {
                let lost = fault.loss.and_then(|loss| loss.token).unwrap_or_default();
                let assets =
                    [Address::ZERO].into_iter().chain(tokens.iter().copied()).collect_vec();
                let notes =
                    assets.iter().enumerate().map(|(at, it)| format!("had[{at}] = holding({it});"));
                let start =
                    [format!("uint256[{}] memory had;", assets.len())].into_iter().chain(notes);
                lines.splice(end.stake_steps..end.stake_steps, start);
                let margin = if earned.is_zero() { String::new() } else { format!(" + {earned}") };
                let mut checks =
                    assets.iter().enumerate().map(|(at, asset)| match *asset == lost {
                        true => format!("holding({asset}) > had[{at}]{margin}"),
                        false => format!("holding({asset}) >= had[{at}]"),
                    });
                checks.join("\n            && ")
            }
            Proof::Change { contract, slot } => {
                let value = format!("slot({contract}, {})", literal(*slot));
                lines.insert(before_last, format!("uint256 old = {value};"));
                format!("{value} != old")
            }
            Proof::SendsNoEther(programs) => {
                let counts =
                    programs.iter().map(|(it, count)| format!(" && waysOut({it}) == {count}"));
                format!("succeeded{}", counts.format(""))
            }
            Proof::Breach(condition) => {
                let is_signed = condition.root.parts().iter().any(|value| {
                    matches!(
                        value.term,
                        Term::Binary(Operator::Subtract, _) | Term::Cast { is_signed: true, .. }
                    )
                });
                let number_type = if is_signed { "int256" } else { "uint256" };
                format!("!({})", Solidity { number_type }.truth(&condition.root))
            }
        };
        lines.push(format!("bool isThere = {is_there};"));
        let message = comment(&fault.summary).replace(['"', '\\'], "'");
        lines.push(format!("require(!isThere, \"{message}\");"));
        Ok(lines)
    }

    /// Writes a function for each step, in the blocks that it has under `shift`.
    fn pass(&mut self, shift: Option<Shift>) -> Result<Pass, StateError> {
        let mut pass = Pass {
            statements: Vec::new(),
            end: Node::start(),
            last: Ran { effects: None },
            reach: Reach::default(),
            failures: 0,
        };
        for (position, step) in self.steps.iter().enumerate() {
            let mut env = BlockEnv::default();
            pass.reach = Reach::default();
            pass.last = self.runner.run_shifted(&pass.end, step, &mut pass.reach, |own| {
                shift.inspect(|shift| shift.apply(position, own));
                env = own.clone();
            })?;
            pass.end = pass.end.after(step.clone(), &pass.last).into();
            pass.failures += usize::from(pass.last.success().is_none());

            let name =
                format!("step{}{}", position + 1, if shift.is_some() { "Shifted" } else { "" });
            let words = comment(self.calls.get(position).map_or("", String::as_str));
            let body = self.body(step, &env, &pass.reach.ancestors).join("\n        ");
            self.functions.push(format!("function {name}() internal {{\n        {body}\n    }}"));
            pass.statements.push(format!("{name}(); // {words}"));
        }
        Ok(pass)
    }

    fn body(&self, step: &Step, env: &BlockEnv, ancestors: &[u64]) -> Vec<String> {
        let message = step.message(env, self.runner.gas_limit);
        let random = env.prev_randao.map_or(env.difficulty, Into::into);
        let mut lines = vec![
            format!("vm.roll({});", env.number),
            format!("vm.warp({});", env.timestamp),
            format!("vm.coinbase({});", env.coinbase),
            format!("vm.prevrandao({});", literal(random)),
            format!("vm.fee({});", env.base_fee.unwrap_or(0)),
            format!("vm.txGasPrice({});", message.max_fee_per_gas),
        ];
        for &number in ancestors.iter().unique() {
            lines.push(format!("vm.setBlockhash({number}, {});", made_up_block_hash(env, number)));
        }
        lines.push(format!(
            "vm.etch(STRANGER_CONTRACT, hex\"{}\");",
            hex::encode(agent_code(step, env.fork))
        ));
        let send = format!(
            "send({}, {}, {}, {}, hex\"{}\");",
            message.from,
            message.to.unwrap_or_default(),
            literal(message.value),
            message.gas_limit,
            hex::encode(&message.data)
        );
        match step.context {
            Some(Context::Callee { address, fault }) => lines.extend([
                format!("bytes memory own = {address}.code;"),
                format!("vm.etch({address}, hex\"{}\");", hex::encode(fault.code())),
                send,
                format!("vm.etch({address}, own);"),
            ]),
            _ => lines.push(send),
        }
        lines
    }

    /// An expression that is true if the steps have ended as in `pass`, as far as `reach` goes.
    fn same_effects(&mut self, pass: &Pass, reach: &Reach) -> Result<String, StateError> {
        let mut checks = vec![format!("failures == {}", pass.failures)];
        if pass.last.success().is_none() {
            let output = pass.last.effects.as_ref().map(|effects| &effects.output);
            let answer = output.map_or(&[][..], |output| &output.return_data);
            checks.push(format!("!succeeded && keccak256(answer) == {}", keccak256(answer)));
            return Ok(checks.join(" && "));
        }
        let mut state = self.runner.state_after(&pass.end);
        for &address in reach.accounts.iter().filter(|it| Precompile::at(**it).is_none()) {
            let balance = state.account(address)?.unwrap_or_default().balance;
            checks.push(format!("{address}.balance == {}", literal(balance)));
        }
        for &(address, key) in &reach.slots {
            let value = state.slot(address, key)?;
            checks.push(format!("slot({address}, {}) == {}", literal(key), literal(value)));
        }
        Ok(checks.join("\n            && "))
    }
}

/// Writes an invariant as an expression.
#[derive(Clone, Copy)]
struct Solidity {
    number_type: &'static str,
}

impl Solidity {
    fn truth(self, value: &Value) -> String {
        match &value.term {
            Term::Not(inner) => format!("!({})", self.truth(inner)),
            Term::Binary(operator @ (Operator::And | Operator::Or), sides) => {
                format!("({}) {operator} ({})", self.truth(&sides[0]), self.truth(&sides[1]))
            }
            Term::Binary(operator, sides) if operator.is_comparison() => {
                format!("{} {operator} {}", self.number(&sides[0]), self.number(&sides[1]))
            }
            _ => format!("{} != 0", self.number(value)),
        }
    }

    fn number(self, value: &Value) -> String {
        let word = |value: &Value| format!("uint256({})", self.number(value));
        let account = |value: &Value| format!("address(uint160({}))", word(value));
        let unsigned = match &value.term {
            Term::Number(number) => literal(*number),
            Term::Balance(owner) => format!("{}.balance", account(owner)),
            Term::Slot(place) => format!("slot({}, {})", account(&place[0]), word(&place[1])),
            Term::Call { owner, selector, arguments, .. } => {
                let arguments = arguments.iter().map(|it| format!(", {}", word(it))).join("");
                format!("ask({}, abi.encodeWithSelector({selector}{arguments}))", account(owner))
            }
            Term::Cast { bits, is_signed: false, value } => format!("uint{bits}({})", word(value)),
            Term::Cast { bits, is_signed: true, value } => {
                format!("int256(int{bits}(uint{bits}({})))", word(value))
            }
            Term::Binary(
                operator @ (Operator::Power | Operator::ShiftLeft | Operator::ShiftRight),
                sides,
            ) => {
                return format!("({} {operator} {})", self.number(&sides[0]), word(&sides[1]));
            }
            Term::Binary(operator, sides)
                if !operator.is_comparison()
                    && !matches!(operator, Operator::And | Operator::Or) =>
            {
                return format!(
                    "({} {operator} {})",
                    self.number(&sides[0]),
                    self.number(&sides[1])
                );
            }
            Term::Not(_) | Term::Binary(..) => format!("{} ? 1 : 0", self.truth(value)),
        };
        format!("{}(uint256({unsigned}))", self.number_type)
    }
}

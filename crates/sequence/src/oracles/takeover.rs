//! A stranger's store that changes who controls a contract.

use super::{PLAIN_SLOTS, victim};
use crate::{
    AGENT, Case, Fault, Node, Probe, Runner, STRANGER, Step, WEALTH, accomplice_of, fault::Proof,
    instructions, is_strangers, word_of,
};
use alloy_primitives::{Address, Selector, U256, keccak256};
use itertools::Itertools;
use std::sync::LazyLock;
use substate_evm::{State, StateError};

/// The slots of EIP-1967, by what they name.
static PROXY_SLOTS: LazyLock<[(&str, U256); 3]> = LazyLock::new(|| {
    let slot = |role| U256::from_be_bytes(keccak256(format!("eip1967.proxy.{role}")).0) - U256::ONE;
    ["implementation", "admin", "beacon"].map(|role| (role, slot(role)))
});
/// The functions by which contracts say who controls them.
const GETTERS: [&str; 7] =
    ["owner", "getOwner", "admin", "getAdmin", "implementation", "governance", "governor"];
const MAX_FUNCTIONS: usize = 128;

/// The code of `program` has stored into this slot of `contract`.
pub(crate) fn settle(
    contract: Address,
    slot: U256,
    program: Address,
    case: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let written = case.ran.success().and_then(|effects| effects.output.write(contract)?.slot(slot));
    let (Some(after), Some(new)) = (case.after, written) else { return Ok(None) };
    let old = runner.state_after(case.before).slot(contract, slot)?;
    let store = Store { contract, slot, old, new, steps: case.steps(), after };

    // Whoever pays the holder its price has bought the place.
    let pays_in_callback = case.step.reaction.calls().iter().any(|call| !call.value.is_zero());
    let pays = pays_in_callback || !case.step.value.is_zero();
    if pays && victim::is_paid(address_in(old), case, runner)? {
        return Ok(None);
    }
    let summary = if let Some((role, _)) = PROXY_SLOTS.iter().find(|(_, own)| *own == slot) {
        store.is_chosen(new).then(|| format!("A stranger changes the proxy's {role}."))
    } else if let Some(summary) = store.changed_answer(runner)? {
        Some(summary)
    } else {
        store.guarded_function(program, runner)?.map(|selector| {
            format!(
                "A stranger puts itself into slot {slot}, which names the only one who may call \
                 the function {selector}."
            )
        })
    };
    Ok(summary.map(|summary| Fault::new(summary).with(Proof::Change { contract, slot })))
}

struct Store<'a> {
    contract: Address,
    slot: U256,
    old: U256,
    new: U256,
    steps: Vec<Step>,
    after: &'a Node,
}

fn address_in(word: U256) -> Address {
    Address::from_word(word.into())
}

fn selector_of(signature: &str) -> Selector {
    Selector::from_slice(&keccak256(signature)[..4])
}

impl Store<'_> {
    /// The same moment, without this store.
    fn undone(&self) -> Node {
        self.after.with_slot(self.contract, self.slot, self.old)
    }

    /// A stranger may also carry out a change that the owner has decided on, which is no takeover.
    fn is_chosen(&self, holder: U256) -> bool {
        let holder = address_in(holder);
        let is_named = |step: &Step| step.data.array_windows().contains(&holder.0.0);
        is_strangers(holder) || holder.is_zero() || self.steps.iter().any(is_named)
    }

    /// Says which of the contract's answers about its control this store changes.
    fn changed_answer(&self, runner: &mut Runner<'_>) -> Result<Option<String>, StateError> {
        let undone = self.undone();
        let mut changed = |signature: &str, arguments: &[U256]| {
            let question = Step::call(STRANGER, self.contract, selector_of(signature), arguments);
            let Some(answer) = runner.ask(self.after, &question)? else { return Ok(None) };
            Ok::<_, StateError>((runner.ask(&undone, &question)? != Some(answer)).then_some(answer))
        };
        for getter in GETTERS {
            if changed(&format!("{getter}()"), &[])?.is_some_and(|holder| self.is_chosen(holder)) {
                return Ok(Some(format!("A stranger changes what `{getter}()` returns.")));
            }
        }
        for account in [STRANGER, AGENT] {
            let admin_role = [U256::ZERO, word_of(account)];
            if changed("hasRole(bytes32,address)", &admin_role)? == Some(U256::ONE) {
                return Ok(Some("A stranger gets the default admin role.".into()));
            }
        }
        Ok(None)
    }

    /// A function that only the holder of this slot may call, if a stranger has displaced that
    /// holder for free. A highest bidder has paid for its place.
    fn guarded_function(
        &self,
        program: Address,
        runner: &mut Runner<'_>,
    ) -> Result<Option<Selector>, StateError> {
        let [old, new] = [self.old, self.new].map(|word| word.to_be_bytes::<32>());
        let mut fields = old.array_windows().zip(new.array_windows());
        let holder = fields.find_map(|(old, new)| {
            let [old, new] = [old, new].map(Address::from);
            (is_strangers(new) && !is_strangers(old) && !old.is_zero()).then_some(new)
        });
        let Some(holder) = holder.filter(|_| self.slot < PLAIN_SLOTS) else { return Ok(None) };
        if !self.is_free(runner)? {
            return Ok(None);
        }

        let mut state = runner.state_after(self.after);
        let Some(hash) = state.account(program)?.and_then(|it| it.code()) else { return Ok(None) };
        let code = state.code(hash)?;
        drop(state);
        let pushed = instructions(code.bytes()).filter_map(|(.., bytes)| bytes.try_into().ok());
        let other = accomplice_of(holder);
        let compared = [holder, other].map(word_of);
        let mut probe = Probe::new(&[self.contract]);
        let undone = self.undone();
        for selector in pushed.unique().take(MAX_FUNCTIONS) {
            let call = Step::call(other, self.contract, selector, &[U256::ZERO; 8]);
            let mut is_refused = |node: &Node| {
                let ran = runner.run(node, &call, probe.ready_for(&call))?;
                let mut last_branches = probe.branches.iter().rev().take(2);
                let is_compared =
                    last_branches.any(|it| compared.iter().all(|side| it.operands.contains(side)));
                Ok::<_, StateError>(ran.success().is_none() && is_compared)
            };
            if is_refused(self.after)? && !is_refused(&undone)? {
                return Ok(Some(selector));
            }
        }
        Ok(None)
    }

    fn is_free(&self, runner: &mut Runner<'_>) -> Result<bool, StateError> {
        let mut node = Node::start();
        for step in &self.steps {
            let ran = runner.run(&node, step, &mut ())?;
            let mut writes = ran.success().into_iter().flat_map(|effects| &effects.output.writes);
            let moves_tokens =
                writes.any(|it| it.address != self.contract && !it.storage.is_empty());
            if moves_tokens && !node.takes_as_stake(step) {
                return Ok(false);
            }
            node = node.after(step.clone(), &ran).into();
        }
        Ok(node.strangers_wealth() >= WEALTH)
    }
}

//! What counts as a fault. A step first raises suspicions, which are cheap, and reruns settle them.

use crate::{
    AGENT, Branch, BranchKind, Condition, Fault, Key, Node, Oracle, Place, Probe, Ran, Runner,
    Step, WEALTH, is_strangers,
    oracles::{chance, failure, frozen, overflow, reentrancy, takeover, theft},
    probe::{Event, Sighting},
};
use alloy_primitives::Address;
use substate_evm::StateError;

/// A fault that a step may show, until [`Judge::settle`] has run it again.
#[derive(Clone, Copy, Debug)]
pub struct Suspicion {
    /// Which fault it would be.
    pub key: Key,
    event: Option<Event>,
}

/// A step that has run.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The end of the sequence before the step.
    pub before: &'a Node,
    /// The step.
    pub step: &'a Step,
    /// What the step came to.
    pub ran: &'a Ran,
    /// The end of the sequence after the step; `None` if it changed nothing.
    pub after: Option<&'a Node>,
}

impl Case<'_> {
    /// The whole sequence.
    pub(crate) fn steps(&self) -> Vec<Step> {
        let mut steps = self.before.steps();
        steps.push(self.step.clone());
        steps
    }
}

/// The oracles, and what they judge.
#[derive(Clone, Copy, Debug)]
pub struct Judge<'a> {
    /// The contracts under test.
    pub boundary: &'a [Address],
    /// The kinds of fault to look for.
    pub oracles: &'a [Oracle],
    /// What must stay true.
    pub invariants: &'a [Condition],
}

impl Judge<'_> {
    /// Adds to `probe` which invariants are false after a step, and how near each is to its bound.
    pub fn check_invariants(
        &self,
        Case { ran, after, .. }: Case<'_>,
        probe: &mut Probe,
        runner: &mut Runner<'_>,
    ) -> Result<(), StateError> {
        let (Some(effects), Some(after)) = (ran.success(), after) else { return Ok(()) };
        for (number, invariant) in (0..).zip(self.invariants) {
            if !invariant.may_change_with(&effects.output.writes) {
                continue;
            }
            let reading = invariant.read(after, runner)?;
            if !reading.holds() {
                probe.broken.push(number);
            }
            probe.branches.extend(reading.bounds.iter().map(|bound| Branch {
                place: Place { code: number, pc: bound.position },
                is_taken: bound.holds,
                kind: BranchKind::Bound,
                is_reentered: false,
                compared_at: 0,
                operands: bound.words(),
            }));
        }
        Ok(())
    }

    /// The faults that a step may show, by what `probe` has seen of it.
    pub fn suspect(
        &self,
        Case { before, step, ran, after }: Case<'_>,
        probe: &Probe,
    ) -> Vec<Suspicion> {
        let is_unprivileged = before.is_unprivileged() && step.is_unprivileged();
        let mut found = Vec::new();
        let mut raise = |oracle, contract, place, event| {
            // A callee that is made to fail shows whether failures are noticed. Whatever else comes
            // of it rests on code that the callee does not have.
            let is_real = || {
                matches!(oracle, Oracle::ExceptionDisorder | Oracle::GaslessSend)
                    || !before.has_imagined_step && !step.is_imagined()
            };
            if self.oracles.contains(&oracle) && is_real() {
                found.push(Suspicion { key: Key { oracle, contract, place }, event });
            }
        };
        let may_be_theft = step.is_unprivileged()
            && before.privileged_steps <= theft::MAX_VICTIMS_STEPS
            && ran.has_written();
        let has_gained_ether = may_be_theft
            && after.is_some_and(|after| {
                after.strangers_wealth() > WEALTH.max(before.strangers_wealth())
            });
        for &Sighting { event, contract, place, lasts } in &probe.sightings {
            let oracle = match event {
                Event::Assertion => Oracle::Assertion,
                Event::InvalidOpcode => Oracle::InvalidOpcode,
                Event::CallFailed { is_starved: true, callee, .. }
                    if lasts || !failure::is_own_choice(step, callee) =>
                {
                    Oracle::GaslessSend
                }
                _ if !lasts => continue,
                Event::CallFailed { .. } => Oracle::ExceptionDisorder,
                Event::StaleWrite { .. } => Oracle::Reentrancy,
                Event::Delegated { to } if is_unprivileged && to == AGENT => {
                    Oracle::DangerousDelegatecall
                }
                Event::Destroyed if is_unprivileged => Oracle::Destruction,
                Event::Stored { .. } if is_unprivileged => Oracle::Takeover,
                Event::Wrapped(_) if ran.has_written() => Oracle::Overflow,
                Event::Paid { to, .. } if has_gained_ether && is_strangers(to) => Oracle::EtherGain,
                _ => continue,
            };
            raise(oracle, contract, place, Some(event));
        }
        if let Some(payment) = probe.payments().next() {
            for oracle in [Oracle::TimestampDependency, Oracle::BlockDependency] {
                raise(oracle, payment.contract, payment.place, None);
            }
        } else if !step.value.is_zero() && ran.has_written() && self.boundary.contains(&step.to) {
            raise(Oracle::FrozenEther, step.to, Place::default(), None);
        }
        if may_be_theft {
            raise(Oracle::TokenGain, self.boundary[0], Place::default(), None);
        }
        let code = step.function().selector.map_or(0, |selector| u32::from_be_bytes(selector.0));
        for &number in &probe.broken {
            raise(Oracle::Invariant, self.boundary[0], Place { code, pc: number }, None);
        }
        found
    }

    /// What has happened; `None` if the suspicion is unfounded.
    pub fn settle(
        &self,
        Suspicion { key, event }: Suspicion,
        case: Case<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Option<Fault>, StateError> {
        let summary = match (key.oracle, event) {
            (oracle, Some(Event::CallFailed { ordinal, callee, .. })) => {
                return failure::settle(oracle, ordinal, callee, case, runner);
            }
            (_, Some(Event::Stored { key: slot, program })) => {
                return takeover::settle(key.contract, slot, program, case, runner);
            }
            (_, Some(Event::Wrapped(wrap))) => {
                return overflow::settle(key.place, wrap, case, runner);
            }
            (oracle @ (Oracle::EtherGain | Oracle::TokenGain), _) => {
                return theft::settle(oracle, self.boundary, &case.steps(), runner);
            }
            (oracle @ (Oracle::TimestampDependency | Oracle::BlockDependency), _) => {
                return chance::settle(oracle, self.boundary, case, runner);
            }
            (Oracle::FrozenEther, _) => return frozen::settle(self.boundary, case, runner),
            (Oracle::Invariant, _) => {
                let Some(after) = case.after else { return Ok(None) };
                return self.invariants[key.place.pc as usize].breach(case.before, after, runner);
            }
            (_, Some(Event::StaleWrite { key: slot })) => {
                return reentrancy::settle(slot, case, runner);
            }
            (_, Some(Event::Delegated { .. })) => {
                "A stranger makes the contract run the stranger's own code on its storage and ether."
            }
            (_, Some(Event::Destroyed)) => "A stranger makes the contract execute SELFDESTRUCT.",
            (_, Some(Event::Assertion)) => "An assertion fails.",
            (_, Some(Event::InvalidOpcode)) => {
                "The contract reaches INVALID, which is how `assert` failed before Solidity 0.8."
            }
            (_, Some(Event::Paid { .. }) | None) => return Ok(None),
        };
        Ok(Some(Fault::new(summary)))
    }
}

//! One finding for each fault, however many oracles and sequences have shown it.

use substate_sequence::{Finding, Key, Oracle, OtherFault};

/// The finding that names the cause takes in the others.
pub(crate) fn merged(mut found: Vec<(Key, Finding)>) -> Vec<Finding> {
    found.sort_by(|(_, one), (_, other)| {
        let rank = |it: &Finding| (!it.confirmed, it.oracle.precedence());
        let length = |it: &Finding| it.reproducer.steps.len();
        rank(one)
            .cmp(&rank(other))
            .then(one.by_gravity(other))
            .then(length(one).cmp(&length(other)))
    });
    let mut kept = Vec::<(Key, Finding)>::new();
    for new in found {
        let Some((_, first)) = kept.iter_mut().find(|first| is_same_fault(first, &new)) else {
            kept.push(new);
            continue;
        };
        let Finding { oracle, summary, loss, confirmed, .. } = new.1;
        let is_told =
            oracle == first.oracle || first.also.iter().any(|other| other.oracle == oracle);
        // What rests on a guess must not pass for part of a confirmed finding.
        if !is_told && confirmed == first.confirmed {
            first.loss = first.loss.or(loss);
            first.also.push(OtherFault { oracle, summary });
        }
    }
    kept.into_iter().map(|(_, finding)| finding).collect()
}

fn is_same_fault((first_key, first): &(Key, Finding), (key, new): &(Key, Finding)) -> bool {
    let is_same_instruction = first.pc.is_some()
        && new.pc.is_some()
        && (first_key.contract, first_key.place) == (key.contract, key.place);
    let stolen = |finding: &Finding| finding.loss.and_then(|loss| loss.token);
    let is_same_theft = [first.oracle, new.oracle] == [Oracle::TokenGain; 2]
        && (stolen(first) == stolen(new)
            || calls_all_functions_of(new, first)
            || calls_all_functions_of(first, new));
    // One call can wrap two sums, and one saved test stands for both.
    let is_same_test = first.reproducer == new.reproducer;
    is_same_instruction || is_same_theft || is_same_test || follows_from(new, first)
}

/// Whoever has taken control can do much else, and none of that is a fault of its own.
fn follows_from(new: &Finding, first: &Finding) -> bool {
    let seizure = first.reproducer.steps.last().filter(|_| first.oracle.is_loss_of_control());
    seizure.is_some_and(|seizure| {
        let mut steps = new.reproducer.steps.iter();
        new.oracle != Oracle::Invariant
            && steps.any(|step| step.is_by_stranger() && step.function() == seizure.function())
    })
}

fn calls_all_functions_of(new: &Finding, first: &Finding) -> bool {
    let steps = first.reproducer.steps.iter();
    let mut own = steps.filter(|step| step.is_by_stranger() && step.to == first.contract);
    own.all(|step| new.reproducer.steps.iter().any(|other| other.function() == step.function()))
}

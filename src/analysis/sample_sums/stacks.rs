//! Passes over the tree of stacks.

use std::hash::Hash;

use foldhash::HashSet;

use super::Times;
use crate::model::{Owner, StackFrame, StackId, Stacks};

/// The stack whose innermost function answers for a sample. For one in a system library, that is the program's
/// function which called the library, if there is one.
pub(crate) fn answerable(stacks: &Stacks) -> Vec<StackId> {
    let mut all = vec![StackId::EMPTY];
    for stack in stacks.ids() {
        let outer = all[stacks[stack].caller.index()];
        let is_called = outer != StackId::EMPTY && stacks[outer].owner == Owner::Program;
        all.push(if stacks[stack].owner == Owner::System && is_called { outer } else { stack });
    }
    all
}

/// Adds to each stack the time of its callees.
pub(crate) fn inclusive(stacks: &Stacks, mut times: Vec<Times>) -> Vec<Times> {
    for stack in stacks.ids().rev() {
        let own = times[stack.index()];
        times[stacks[stack].caller.index()] += own;
    }
    times
}

/// The stacks whose innermost frame has a key that none of its callers has. Summing over these counts recursion once.
pub(crate) fn outermost<K: Hash + Eq>(stacks: &Stacks, key: impl Fn(&StackFrame) -> K) -> Vec<StackId> {
    enum Visit {
        Enter(StackId),
        Leave(StackId),
    }
    let mut callees = vec![Vec::new(); stacks.len()];
    stacks.ids().for_each(|stack| callees[stacks[stack].caller.index()].push(stack));
    let entering = |stack: StackId| callees[stack.index()].iter().copied().map(Visit::Enter);
    let (mut found, mut open) = (Vec::new(), HashSet::default());
    let mut visits = Vec::from_iter(entering(StackId::EMPTY));
    while let Some(visit) = visits.pop() {
        match visit {
            Visit::Enter(stack) => {
                if open.insert(key(&stacks[stack])) {
                    found.push(stack);
                    visits.push(Visit::Leave(stack));
                }
                visits.extend(entering(stack));
            }
            Visit::Leave(stack) => drop(open.remove(&key(&stacks[stack]))),
        }
    }
    found
}

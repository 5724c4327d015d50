//! Settles what readers have found, in the same way for every format: which ends make a message, which
//! calls make a collective, how the clocks relate, and to which call each of these belongs.

mod calls;
pub(crate) mod clocks;
mod course;
mod generic;
mod inference;
mod locator;
pub(crate) mod matching;
mod search;
mod ties;

pub(crate) use self::calls::{Calls, Thread};
pub(crate) use self::search::partition_near;
pub(crate) use self::ties::{Mpi, members};
use crate::model::{Place, ProblemKind, Run, number_instances};

const CUT_COLLECTIVE: &ProblemKind =
    &ProblemKind { name: "cut-collective", action: "kept the call, and did not judge its waiting" };

/// Takes the whole run, as a format has read it.
pub(crate) fn settle(run: &mut Run) {
    join_partners(run);
    generic::name_states(run);
    clocks::repair(run);
    note_cut_collectives(run);
}

/// Makes messages of their ends, and instances of collectives. That is all that a slice needs.
pub(crate) fn join_partners(run: &mut Run) {
    let raw = std::mem::take(&mut run.tables.raw_operations);
    if !raw.is_empty() {
        let matched = matching::match_operations(&raw, &mut run.catalog);
        run.tables.links.extend(matched.links);
        run.tables.operations.extend(matched.operations);
    }
    number_instances(&mut run.tables.collectives);
}

fn note_cut_collectives(run: &mut Run) {
    let calls = Calls::of(run);
    // A converted run brings the problems of its source along.
    let Some(&first) = calls.cut_off().first().filter(|_| run.problems.count(CUT_COLLECTIVE) == 0) else {
        return;
    };
    let thread = calls.thread(first);
    let name = run.catalog.names.text(thread.name(first.number as usize));
    let cause =
        format!("the trace ends before all ranks have entered the {name} of time {}", calls.enter(first));
    let count = calls.cut_off().len() as u64;
    run.problems.note_many(CUT_COLLECTIVE, count, Place::End, || cause);
}

/// `OnceLock::get_or_init` could deadlock: while a thread waits for parallel work within it, it may take
/// up a task that wants the same table.
pub(crate) fn once<T>(cell: &std::sync::OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

//! Collectives that the input does not state. Where all that call one do so equally often, their n-th
//! calls belong together.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::calls::{Calls, Thread};
use crate::model::{CallId, Collective, MpiFunction, NameId, Pattern, Role, Tables};

#[derive(Default)]
pub(super) struct Inferred {
    pub parts: Vec<Collective>,
    pub cut_off: Vec<CallId>,
}

/// One thread's calls of one function.
struct Caller<'a> {
    index: u32,
    thread: &'a Thread<'a>,
    calls: Vec<usize>,
}

pub(super) fn collectives(calls: &Calls, tables: &Tables) -> Inferred {
    let stated = &tables.collectives;
    // OTF2 may have no records for these two.
    let mut unstated = vec![Pattern::Init, Pattern::Finalize];
    unstated.retain(|&pattern| stated.iter().all(|part| part.pattern != pattern));
    if unstated.is_empty() {
        return Inferred::default();
    }
    let is_wanted = |pattern| stated.is_empty() || unstated.contains(&pattern);
    let mut inferred = Inferred::default();
    let mut instance = stated.last().map_or(0, |last| last.instance + 1);
    for callers in callers_by_function(calls, is_wanted).into_values() {
        let Role::Collective(pattern) = callers[0].thread.role(callers[0].calls[0]) else { continue };
        let Some(turns) = common_turns(&callers) else { continue };
        for turn in 0..turns {
            let members = (0..).zip(&callers);
            inferred
                .parts
                .extend(members.map(|(member, own)| own.part(turn, member, instance, pattern, tables)));
            instance += 1;
        }
        let further = callers.iter().flat_map(|own| {
            own.calls[turns..].iter().map(|&call| CallId { thread: own.index, number: call as u32 })
        });
        inferred.cut_off.extend(further);
    }
    inferred
}

impl Caller<'_> {
    fn part(&self, turn: usize, member: u32, instance: u32, pattern: Pattern, tables: &Tables) -> Collective {
        let (call, container) = (self.calls[turn], self.thread.container);
        let start = self.thread.enter(call);
        let root =
            tables.roots.binary_search_by(|root| root.0.cmp(&container).then(root.1.total_cmp(&start)));
        Collective {
            start,
            end: self.thread.leave(call),
            container,
            finisher: container,
            instance,
            communicator: 0,
            member,
            pattern,
            is_root: root.is_ok(),
            root: None,
            volume: None,
            digests: Default::default(),
            reduces: false,
        }
    }
}

fn callers_by_function<'a>(
    calls: &'a Calls,
    is_wanted: impl Fn(Pattern) -> bool + Sync,
) -> BTreeMap<NameId, Vec<Caller<'a>>> {
    let by_function = |thread: &Thread| {
        let mut found: BTreeMap<NameId, Vec<usize>> = BTreeMap::new();
        for call in 0..thread.rows.len() {
            // Nothing tells which call completes an immediate one.
            let MpiFunction { role, is_immediate, .. } = thread.function(call);
            if !is_immediate && matches!(role, Role::Collective(pattern) if is_wanted(pattern)) {
                found.entry(thread.name(call)).or_default().push(call);
            }
        }
        found
    };
    let of_threads: Vec<_> = calls.threads.par_iter().map(by_function).collect();
    let mut callers: BTreeMap<NameId, Vec<Caller>> = BTreeMap::new();
    for ((index, thread), found) in (0..).zip(&calls.threads).zip(of_threads) {
        for (name, calls) in found {
            callers.entry(name).or_default().push(Caller { index, thread, calls });
        }
    }
    callers
}

/// How many of their calls the threads have made together, or None if they are in no one communicator.
/// Their counts may differ only where the trace is cut: a thread that lacks a call must have no record
/// after another's call ended.
fn common_turns(callers: &[Caller]) -> Option<usize> {
    let common = callers.iter().map(|own| own.calls.len()).min()?;
    let further = callers.iter().filter_map(|own| Some(own.thread.leave(*own.calls.get(common)?)));
    let first_end = further.fold(f64::INFINITY, f64::min);
    let mut lacking = callers.iter().filter(|own| own.calls.len() == common);
    lacking.all(|own| own.thread.enter(own.thread.rows.len() - 1) <= first_end).then_some(common)
}

//! Each thread's MPI calls, by which messages and collectives find the calls that they belong to.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::model::{Collective, ContainerId, MpiFunction, NameId, Operation, Pattern, Quirk, Run, States};

/// A container that calls MPI or has messages.
pub(crate) struct Thread<'a> {
    pub container: ContainerId,
    pub states: Cow<'a, States>,
    /// The rows of its calls, without those that lie within another.
    pub rows: Vec<u32>,
}

impl Thread<'_> {
    #[inline]
    pub fn enter(&self, call: usize) -> f64 {
        self.states.start[self.rows[call] as usize]
    }

    #[inline]
    pub fn leave(&self, call: usize) -> f64 {
        self.states.end[self.rows[call] as usize]
    }

    #[inline]
    pub fn name(&self, call: usize) -> NameId {
        self.states.value[self.rows[call] as usize]
    }

    /// The first call that has not ended before a time, and all that touch the time.
    #[inline]
    pub fn calls_around(&self, time: f64) -> (usize, impl Iterator<Item = usize> + Clone) {
        /// Calls of no length can share an instant in any number; this bounds the search.
        const MOST: usize = 512;
        let first = self.rows.partition_point(|&row| self.states.end[row as usize] < time);
        (first, (first..self.rows.len()).take(MOST).take_while(move |&call| self.enter(call) <= time))
    }
}

pub(crate) struct MpiCalls<'a> {
    /// In order of rank.
    pub threads: Vec<Thread<'a>>,
    /// The input's own, or else inferred.
    pub collectives: Cow<'a, [Collective]>,
    of_container: Vec<u32>,
    /// By name.
    functions: Vec<Option<MpiFunction>>,
}

impl<'a> MpiCalls<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (catalog, tables) = (&run.catalog, &run.tables);
        let functions =
            Vec::from_iter(catalog.names.ids().map(|name| MpiFunction::named(&catalog.names[name])));
        let calls_of = |states: &States| {
            let (mut rows, mut inside) = (Vec::new(), u32::MAX);
            for (row, (name, &depth)) in (0..).zip(states.value.iter().zip(&states.depth)) {
                if depth <= inside {
                    inside = if functions[name.0 as usize].is_some() { depth } else { u32::MAX };
                    rows.extend((inside == depth).then_some(row));
                }
            }
            rows
        };
        let (mut found, mut is_member) = (
            Vec::from_iter(catalog.container_ids().map(|_| None::<(usize, Vec<u32>)>)),
            vec![false; catalog.containers.len()],
        );
        for (track, rows) in
            tables.states.par_iter().map(calls_of).collect::<Vec<_>>().into_iter().enumerate()
        {
            let container = tables.states[track].key.container.index();
            is_member[container] |= !rows.is_empty();
            if found[container].as_ref().is_none_or(|known| rows.len() > known.1.len()) {
                found[container] = Some((track, rows));
            }
        }
        let ends = tables.links.iter().flat_map(|links| links.from.iter().chain(&links.to));
        ends.chain(tables.collectives.iter().map(|part| &part.container))
            .chain(tables.choices.iter().map(|choice| &choice.container))
            .for_each(|container| is_member[container.index()] = true);
        let mut members =
            Vec::from_iter(catalog.container_ids().filter(|container| is_member[container.index()]));
        members.sort_by_key(|&container| (catalog[container].rank.is_none(), catalog[container].rank));
        let mut of_container = vec![u32::MAX; catalog.containers.len()];
        let threads = (0..).zip(members).map(|(index, container)| {
            of_container[container.index()] = index;
            let (track, rows) = found[container.index()].take().unzip();
            let states = track.map_or_else(Cow::default, |track| Cow::Borrowed(&tables.states[track]));
            Thread { container, states, rows: rows.unwrap_or_default() }
        });
        let mut calls = Self {
            threads: threads.collect(),
            collectives: Cow::Borrowed(&tables.collectives),
            of_container,
            functions,
        };
        if tables.collectives.is_empty() {
            calls.collectives = Cow::Owned(calls.inferred_collectives(&tables.roots, |_| true));
        } else if tables.collectives.iter().all(|part| part.pattern != Pattern::Finalize) {
            // OTF2 has no record for it.
            let last = calls.inferred_collectives(&[], |pattern| pattern == Pattern::Finalize);
            calls.collectives.to_mut().extend(last);
        }
        calls
    }

    #[inline]
    pub fn thread_of(&self, container: ContainerId) -> usize {
        self.of_container[container.index()] as usize
    }

    #[inline]
    pub fn operation(&self, thread: &Thread, call: usize) -> Operation {
        self.functions[thread.name(call).0 as usize].map_or(Operation::Local, |function| function.operation)
    }

    pub fn quirk(&self, thread: &Thread, call: usize) -> Quirk {
        self.functions[thread.name(call).0 as usize].map_or(Quirk::None, |function| function.quirk)
    }

    /// The call around a time, or else the index of the next. Where calls of no length share the
    /// time, the first that `fits` is taken.
    #[inline]
    pub fn call_at(
        &self,
        thread: usize,
        time: f64,
        fits: impl Fn(Operation) -> bool,
    ) -> Result<usize, usize> {
        let thread = &self.threads[thread];
        let (first, mut around) = thread.calls_around(time);
        around.clone().find(|&call| fits(self.operation(thread, call))).or(around.next()).ok_or(first)
    }

    /// Where all that call a collective do so equally often, their n-th calls belong together.
    fn inferred_collectives(
        &self,
        roots: &[(ContainerId, f64)],
        is_wanted: fn(Pattern) -> bool,
    ) -> Vec<Collective> {
        let of_thread = |thread: &Thread| {
            let is_collective = |&call: &usize| matches!(self.operation(thread, call), Operation::Collective(pattern) if is_wanted(pattern));
            let mut by_name: BTreeMap<NameId, Vec<usize>> = BTreeMap::new();
            (0..thread.rows.len())
                .filter(is_collective)
                .for_each(|call| by_name.entry(thread.name(call)).or_default().push(call));
            by_name
        };
        let mut callers: BTreeMap<NameId, Vec<(&Thread, Vec<usize>)>> = BTreeMap::new();
        for (thread, by_name) in
            self.threads.iter().zip(self.threads.par_iter().map(of_thread).collect::<Vec<_>>())
        {
            by_name
                .into_iter()
                .for_each(|(name, calls)| callers.entry(name).or_default().push((thread, calls)));
        }
        let (mut collectives, mut instance) =
            (Vec::new(), self.collectives.last().map_or(0, |last| last.instance + 1));
        for callers in callers.values() {
            let Operation::Collective(pattern) = self.operation(callers[0].0, callers[0].1[0]) else {
                continue;
            };
            for turn in 0..common_turns(callers) {
                collectives.extend((0..).zip(callers).map(|(member, (thread, calls))| {
                    let (start, end, container) =
                        (thread.enter(calls[turn]), thread.leave(calls[turn]), thread.container);
                    Collective {
                        start,
                        end,
                        container,
                        instance,
                        communicator: 0,
                        member,
                        pattern,
                        is_root: roots
                            .binary_search_by(|root| root.0.cmp(&container).then(root.1.total_cmp(&start)))
                            .is_ok(),
                    }
                }));
                instance += 1;
            }
        }
        collectives
    }
}

/// How many of their calls of one collective the threads have made together. Their counts may differ
/// only where the trace is cut: a thread that lacks a call must have no record after another's call ended.
fn common_turns(callers: &[(&Thread, Vec<usize>)]) -> usize {
    let common = callers.iter().map(|(_, calls)| calls.len()).min().unwrap_or(0);
    let further = callers.iter().filter_map(|(thread, calls)| Some(thread.leave(*calls.get(common)?)));
    let first_end = further.fold(f64::INFINITY, f64::min);
    let mut lacking = callers.iter().filter(|(_, calls)| calls.len() == common);
    if lacking.all(|(thread, _)| thread.enter(thread.rows.len() - 1) <= first_end) { common } else { 0 }
}

//! Each thread's MPI calls, by which messages and collectives find the calls that they belong to.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::model::{Collective, ContainerId, NameId, Pattern, Run, States, mpi_operation};

/// What an MPI function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Also one that starts persistent requests.
    Send {
        is_blocking: bool,
    },
    Receive,
    Exchange,
    /// A wait or a test.
    Complete,
    /// One that blocks.
    Probe,
    Collective(Pattern),
    /// One-sided communication and file access.
    Remote,
    Local,
}

impl Operation {
    fn of(name: &[u8]) -> Option<Self> {
        let name = mpi_operation(name)?;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        Some(match name.as_str() {
            _ if name.ends_with("_init") => Self::Local,
            _ if starts(&["sendrecv"]) => Self::Exchange,
            "send" | "ssend" | "bsend" | "rsend" => Self::Send { is_blocking: true },
            _ if starts(&["isend", "issend", "ibsend", "irsend", "start"]) => {
                Self::Send { is_blocking: false }
            }
            "recv" | "mrecv" => Self::Receive,
            "probe" | "mprobe" => Self::Probe,
            _ if starts(&["wait", "test", "request_get_status"]) => Self::Complete,
            "put" | "get" | "accumulate" => Self::Remote,
            _ if starts(&["win_", "file_"]) => Self::Remote,
            _ => Pattern::of(&name).map_or(Self::Local, Self::Collective),
        })
    }

    pub fn sends(self) -> bool {
        matches!(self, Self::Send { .. } | Self::Exchange)
    }

    pub fn receives(self) -> bool {
        matches!(self, Self::Receive | Self::Exchange | Self::Complete)
    }
}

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
    operations: Vec<Option<Operation>>,
}

impl<'a> MpiCalls<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (catalog, tables) = (&run.catalog, &run.tables);
        let operations = Vec::from_iter(catalog.names.ids().map(|name| Operation::of(&catalog.names[name])));
        let calls_of = |states: &States| {
            let (mut rows, mut inside) = (Vec::new(), u32::MAX);
            for (row, (name, &depth)) in (0..).zip(states.value.iter().zip(&states.depth)) {
                if depth <= inside {
                    inside = if operations[name.0 as usize].is_some() { depth } else { u32::MAX };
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
            operations,
        };
        if tables.collectives.is_empty() {
            calls.collectives = Cow::Owned(calls.inferred_collectives(&tables.roots));
        }
        calls
    }

    #[inline]
    pub fn thread_of(&self, container: ContainerId) -> usize {
        self.of_container[container.index()] as usize
    }

    #[inline]
    pub fn operation(&self, thread: &Thread, call: usize) -> Operation {
        self.operations[thread.name(call).0 as usize].unwrap_or(Operation::Local)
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
    fn inferred_collectives(&self, roots: &[(ContainerId, f64)]) -> Vec<Collective> {
        let of_thread = |thread: &Thread| {
            let is_collective =
                |&call: &usize| matches!(self.operation(thread, call), Operation::Collective(_));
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
        let (mut collectives, mut instance) = (Vec::new(), 0);
        for callers in callers
            .values()
            .filter(|callers| callers.iter().all(|caller| caller.1.len() == callers[0].1.len()))
        {
            let Operation::Collective(pattern) = self.operation(callers[0].0, callers[0].1[0]) else {
                continue;
            };
            for turn in 0..callers[0].1.len() {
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

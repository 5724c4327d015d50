//! Each thread's MPI calls, with their roles.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{course, inference};
use crate::model::{
    CallId, CallTable, CallTrack, Catalog, Collective, ContainerId, Functions, Link, LinkEnd, LinkRef,
    Location, Milestones, MpiFunction, NameId, Quirk, Role, Run, Side, States, Tables, ThreadCalls,
    ends_by_container,
};

static NO_STATES: LazyLock<States> = LazyLock::new(States::default);

/// A container that calls MPI or has messages.
pub(crate) struct Thread<'a> {
    pub container: ContainerId,
    pub states: &'a States,
    /// The rows of its calls, without those that lie within another.
    pub rows: &'a [u32],
    /// Some if it is a course: it stands for all threads and streams of its rank, and its states are derived from theirs.
    pub milestones: Option<&'a Milestones>,
    functions: &'a Functions,
}

impl Thread<'_> {
    #[inline]
    pub fn is_course(&self) -> bool {
        self.milestones.is_some()
    }

    /// Whether it makes calls, and stands for its rank.
    pub fn is_main(&self, catalog: &Catalog) -> bool {
        !self.rows.is_empty() && self.number(catalog) == 0
    }

    /// Among the threads of its rank.
    pub fn number(&self, catalog: &Catalog) -> u32 {
        catalog[self.container].thread.filter(|_| !self.is_course()).unwrap_or(0)
    }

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

    #[inline]
    pub fn function(&self, call: usize) -> MpiFunction {
        self.functions.get(self.name(call)).expect("only MPI's functions make calls")
    }

    #[inline]
    pub fn role(&self, call: usize) -> Role {
        self.function(call).role
    }
}

/// The table of calls, joined with the states that hold their times.
pub(crate) struct Calls<'a> {
    /// In order of rank.
    pub threads: Vec<Thread<'a>>,
    pub(super) table: &'a CallTable,
}

impl<'a> Calls<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self::joined(run, super::once(&run.settled.calls, || tabulate(run)))
    }

    fn joined(run: &'a Run, table: &'a CallTable) -> Self {
        let thread = |own: &'a ThreadCalls| Thread {
            container: own.container,
            states: match own.track {
                CallTrack::None => &NO_STATES,
                CallTrack::Own(track) => &run.tables.states[track],
                CallTrack::Course(course) => &table.courses[course],
            },
            milestones: if let CallTrack::Course(course) = own.track {
                Some(&table.milestones[course])
            } else {
                None
            },
            rows: &own.rows,
            functions: &table.functions,
        };
        Self { threads: table.threads.iter().map(thread).collect(), table }
    }

    #[inline]
    pub fn thread_of(&self, container: ContainerId) -> usize {
        self.table.thread_of_container[container.index()] as usize
    }

    #[inline]
    pub fn thread(&self, call: CallId) -> &Thread<'a> {
        &self.threads[call.thread as usize]
    }

    #[inline]
    pub fn enter(&self, call: CallId) -> f64 {
        self.thread(call).enter(call.number as usize)
    }

    #[inline]
    pub fn leave(&self, call: CallId) -> f64 {
        self.thread(call).leave(call.number as usize)
    }

    #[inline]
    pub fn role(&self, call: CallId) -> Role {
        self.thread(call).role(call.number as usize)
    }

    #[inline]
    pub fn function(&self, call: CallId) -> MpiFunction {
        self.thread(call).function(call.number as usize)
    }

    #[inline]
    pub fn quirk(&self, call: CallId) -> Quirk {
        self.function(call).quirk
    }

    /// Its function, and where that was called.
    #[inline]
    pub fn site(&self, call: CallId) -> (NameId, Location) {
        let Thread { states, rows, .. } = self.thread(call);
        let row = rows[call.number as usize] as usize;
        (states.value[row], states.location_of(row))
    }

    /// None for a function of the program's own.
    pub fn function_of(&self, name: NameId) -> Option<MpiFunction> {
        self.table.functions.get(name)
    }

    /// For each thread, its ends of links, in order of time. A link to or from a course counts only if it is a
    /// message, and then at both its ends.
    pub fn ends_by_thread<T: Copy + Default + Send>(
        &self,
        run: &Run,
        side: Side,
        facts: impl Fn(LinkRef) -> T + Sync,
    ) -> Vec<Vec<LinkEnd<T>>> {
        let is_on_course = |container| self.threads[self.thread_of(container)].is_course();
        let meets_course = |link: Link| is_on_course(link.from) || is_on_course(link.to);
        let mut by_thread = vec![Vec::new(); self.threads.len()];
        for (&thread, mut ends) in
            self.table.thread_of_container.iter().zip(ends_by_container(run, side, facts))
        {
            let Some(own) = by_thread.get_mut(thread as usize) else { continue };
            if !self.courses().is_empty() {
                ends.retain(|end| end.link.envelope(run).is_some() || !meets_course(end.link.get(run)));
                ends.append(own);
                ends.sort_by(|a, b| a.time.total_cmp(&b.time));
            }
            *own = ends;
        }
        by_thread
    }

    pub fn courses(&self) -> &'a [States] {
        &self.table.courses
    }

    /// The collectives that the input does not state.
    pub fn inferred(&self) -> &'a [Collective] {
        &self.table.inferred
    }

    pub fn cut_off(&self) -> &[CallId] {
        &self.table.cut_off
    }
}

fn tabulate(run: &Run) -> CallTable {
    let (catalog, (courses, milestones)) = (&run.catalog, course::courses(run));
    let mut functions = run.find_functions();
    let mut threads = threads(run, &functions);
    let mut representatives = Vec::from_iter(catalog.container_ids());
    if !courses.is_empty() {
        functions = functions.with_offloaded(&catalog.names);
        representatives = main_threads(catalog, &courses);
        let mains = HashSet::from_iter(courses.iter().map(|course| course.key.container));
        threads.retain(|thread| !mains.contains(&representatives[thread.container.index()]));
        threads.extend(courses.iter().enumerate().map(|(index, course)| ThreadCalls {
            container: course.key.container,
            track: CallTrack::Course(index),
            rows: outermost_calls(course, &functions),
        }));
    }
    threads.sort_by_key(|thread| catalog.place_among_threads(thread.container));
    let mut indices = vec![u32::MAX; catalog.containers.len()];
    (0..).zip(&threads).for_each(|(index, thread)| indices[thread.container.index()] = index);
    let thread_of_container = representatives.iter().map(|own| indices[own.index()]).collect();
    let table = CallTable {
        threads,
        thread_of_container,
        courses,
        milestones,
        functions,
        inferred: Vec::new(),
        cut_off: Vec::new(),
    };
    let inference::Inferred { parts, cut_off } =
        inference::collectives(&Calls::joined(run, &table), &run.tables);
    CallTable { inferred: parts, cut_off, ..table }
}

/// For each container, the thread that has its rank's course, or else itself.
fn main_threads(catalog: &Catalog, courses: &[States]) -> Vec<ContainerId> {
    let owners = catalog.owners();
    let mains =
        HashMap::from_iter(courses.iter().map(|own| (owners[own.key.container.index()], own.key.container)));
    catalog.container_ids().map(|id| *mains.get(&owners[id.index()]).unwrap_or(&id)).collect()
}

/// A container's calls are those of its track that has the most.
fn threads(run: &Run, functions: &Functions) -> Vec<ThreadCalls> {
    let Run { catalog, tables, .. } = run;
    let blank = |container| ThreadCalls { container, track: CallTrack::None, rows: Vec::new() };
    let mut threads = Vec::from_iter(catalog.container_ids().map(blank));
    let of_tracks: Vec<_> =
        tables.states.par_iter().map(|states| outermost_calls(states, functions)).collect();
    for (track, rows) in of_tracks.into_iter().enumerate() {
        let known = &mut threads[tables.states[track].key.container.index()];
        if known.track == CallTrack::None || rows.len() > known.rows.len() {
            (known.track, known.rows) = (CallTrack::Own(track), rows);
        }
    }
    let is_mentioned = mentioned(tables, catalog.containers.len());
    threads.retain(|thread| !thread.rows.is_empty() || is_mentioned[thread.container.index()]);
    threads
}

fn outermost_calls(states: &States, functions: &Functions) -> Vec<u32> {
    const OUTSIDE: u32 = u32::MAX;
    let (mut rows, mut depth_of_call) = (Vec::new(), OUTSIDE);
    for (row, (&name, &depth)) in (0..).zip(states.value.iter().zip(&states.depth)) {
        if depth > depth_of_call {
            continue;
        }
        depth_of_call = OUTSIDE;
        if functions.get(name).is_some() {
            depth_of_call = depth;
            rows.push(row);
        }
    }
    rows
}

/// For each container, whether any communication names it.
fn mentioned(tables: &Tables, containers: usize) -> Vec<bool> {
    let mut is_mentioned = vec![false; containers];
    let mut mention = |container: ContainerId| is_mentioned[container.index()] = true;
    for links in &tables.links {
        links.from.iter().chain(&links.to).copied().for_each(&mut mention);
        links.envelopes.iter().flat_map(|own| [own.poster, own.finisher]).for_each(&mut mention);
    }
    tables.collectives.iter().flat_map(|own| [own.container, own.finisher]).for_each(&mut mention);
    let operations = tables.operations.iter().chain(tables.raw_operations.iter().flatten());
    operations.flat_map(|own| [own.container, own.finisher]).for_each(&mut mention);
    tables.choices.iter().map(|own| own.container).for_each(&mut mention);
    tables.polls.iter().map(|own| own.container).for_each(&mut mention);
    is_mentioned
}

//! Turns the frames that were sampled into the stacks that a user would draw.

use super::libraries::{
    UNKNOWN_FUNCTION, file_name, function_name, is_mpi, is_open_mp, is_system, is_virtual,
};
use super::log::{Log, Module};
use super::python;
use super::symbols::{SourceFrame, Symbols};
use crate::model::{Catalog, Location, MpiFunction, Owner, StackFrame, StackId};

const OPEN_MP_RUNTIME: &str = "[OpenMP runtime]";
const SOME_MPI_FUNCTION: &str = "[MPI]";

/// Parts of the paths of a compiler's and a system's headers.
const SYSTEM_SOURCES: [&str; 4] = ["/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/"];
/// Parts of the names of the functions in which a thread waits for another.
const WAITS_FOR_THREAD: &str = "cond_wait cond_timedwait cond_clockwait condition_variable barrier_wait sem_wait \
    sem_timedwait sem_clockwait pthread_join clockjoin timedjoin thread::join";
/// And of those in which it waits for something from outside.
const WAITS_FOR_EVENT: &str = "poll select sigwait sigtimedwait";
/// And of the others that an OpenMP runtime calls while it waits. Its program's tail calls lie beneath it too.
const SERVES_RUNTIME: &str = "sched_yield syscall futex pthread_ sleep clock_ gettimeofday";

/// What a thread that sleeps in the system's libraries is waiting for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Awaited {
    Thread,
    Event,
    /// No frame has a name. Of the functions that sleep, `pthread_join` and `sem_wait` jump to hidden ones.
    ProbablyThread,
}

impl Awaited {
    fn in_function(name: &str) -> Option<Self> {
        let kinds = [(WAITS_FOR_THREAD, Self::Thread), (WAITS_FOR_EVENT, Self::Event)];
        kinds.into_iter().find_map(|(parts, kind)| has_part(name, parts).then_some(kind))
    }
}

/// What one node of the recorded tree comes to.
#[derive(Clone, Copy, Default)]
pub(super) struct Sampled {
    /// The stack of a sample that ends here.
    pub stack: StackId,
    pub awaited: Option<Awaited>,
    /// What the frames of callees are added to.
    caller: StackId,
    /// Whose code runs here, if it is one whose insides are not shown.
    within: Option<Owner>,
}

fn has_part(name: &str, parts: &str) -> bool {
    parts.split(' ').any(|part| name.contains(part))
}

fn is_system_source(frame: &SourceFrame) -> bool {
    frame.file.as_ref().is_some_and(|file| SYSTEM_SOURCES.iter().any(|part| file.contains(part)))
}

/// For each node.
pub(super) fn stacks(log: &Log, symbols: &Symbols, catalog: &mut Catalog) -> Vec<Sampled> {
    let mut all: Vec<Sampled> = Vec::with_capacity(log.measures.nodes.len());
    for node in &log.measures.nodes {
        let module = &log.modules[node.module];
        let outer = node.caller.map(|caller| all[caller]);
        let mut own = outer.unwrap_or_default();
        // A whole stack begins with the entry of a process or a thread.
        if (outer.is_some() || module.function.is_some())
            && !is_virtual(module)
            && !python::is_machinery(module)
        {
            own.enter(module, &symbols.frames(module, node.offset), catalog);
        }
        all.push(own);
    }
    all
}

impl Sampled {
    fn enter(&mut self, module: &Module, frames: &[SourceFrame], catalog: &mut Catalog) {
        let name = function_name(&frames[frames.len() - 1], module);
        if module.is_named_by_layer() && name != UNKNOWN_FUNCTION {
            self.end_in(&name, Owner::Mpi, catalog);
        } else if self.within == Some(Owner::Mpi) {
            // All that it calls is MPI's.
        } else if is_mpi(module) {
            let known = name.strip_prefix('P').unwrap_or(&name);
            let is_known = known.starts_with("MPI_") && MpiFunction::named(known.as_bytes()).is_some();
            self.end_in(if is_known { known } else { SOME_MPI_FUNCTION }, Owner::Mpi, catalog);
        } else if is_open_mp(module) {
            self.end_in(OPEN_MP_RUNTIME, Owner::OpenMp, catalog);
        } else if self.within.is_some() && is_system(module) && self.stays_in_runtime(&name) {
            self.awaited = Some(Awaited::Thread);
        } else {
            let inlined = frames[..frames.len() - 1].iter().rev().filter(|frame| !is_system_source(frame));
            for frame in frames.last().into_iter().chain(inlined) {
                self.add(frame, module, catalog);
            }
        }
    }

    fn stays_in_runtime(&self, name: &str) -> bool {
        self.awaited.is_some() || Awaited::in_function(name).is_some() || has_part(name, SERVES_RUNTIME)
    }

    fn end_in(&mut self, name: &str, owner: Owner, catalog: &mut Catalog) {
        let (function, location) = (catalog.names.intern(name.as_bytes()), Location::default());
        self.stack = catalog.stacks.intern(StackFrame { caller: self.caller, function, location, owner });
        (self.within, self.awaited) = (Some(owner), None);
    }

    fn add(&mut self, frame: &SourceFrame, module: &Module, Catalog { names, stacks, .. }: &mut Catalog) {
        let name = function_name(frame, module);
        let is_unknown = name == UNKNOWN_FUNCTION;
        // The linker's stub of a library's function lies in the program, but is none of its functions.
        let is_stub = name.ends_with("@plt");
        let owner = if is_unknown || is_stub || is_system(module) || is_system_source(frame) {
            Owner::System
        } else {
            Owner::Program
        };
        let file = frame.file.as_deref().unwrap_or(file_name(module));
        let location = if file.is_empty() {
            Location::default()
        } else {
            Location { file: names.intern(file.as_bytes()), line: frame.line }
        };
        let function = names.intern(name.as_bytes());
        // The body of a parallel region is a part of its function, and no call of it.
        let is_body = self.within.take().is_some()
            && stacks.frames(self.caller).next().is_some_and(|outer| outer.function == function);
        let caller = if is_body { stacks[self.caller].caller } else { self.caller };
        self.stack = stacks.intern(StackFrame { caller, function, location, owner });
        let is_first_of_system =
            stacks.frames(caller).next().is_some_and(|outer| outer.owner == Owner::Program);
        self.awaited = match (owner, &frame.function) {
            (Owner::System, None) if is_first_of_system => Some(Awaited::ProbablyThread),
            (Owner::System, None) => self.awaited,
            (Owner::System, Some(name)) => {
                self.awaited.filter(|&own| own != Awaited::ProbablyThread).or(Awaited::in_function(name))
            }
            _ => None,
        };
        // What comes before the program's first function only starts it.
        if owner == Owner::Program || is_unknown || caller != StackId::EMPTY {
            self.caller = self.stack;
        }
    }
}

//! The tree of calling contexts, as the stacks of samples.

use foldhash::{HashMap, HashSet};

use super::definitions::{Context, Definitions, MPI, Region};
use super::records::UNDEFINED;
use crate::model::{
    Catalog, Location, MpiFunction, Owner, Place, ProblemKind, Problems, StackFrame, StackId,
};

const BAD_CONTEXT: &ProblemKind = &ProblemKind { name: "bad-context", action: "kept the rest of the stack" };

// Paradigms.
const USER: u8 = 1;
const COMPILER: u8 = 2;
const OPENMP: u8 = 3;
const MEASUREMENT_SYSTEM: u8 = 6;
const PTHREAD: u8 = 7;

// The roles of OpenMP's regions in which a thread waits. The others, such as loops, hold the program's work.
const WRAPPER: u8 = 2;
const CRITICAL: u8 = 12;
const BARRIER: u8 = 15;
const IMPLICIT_BARRIER: u8 = 16;
const TASK_WAIT: u8 = 22;

/// The stack of each context. A parent may be defined after its child.
pub(super) fn stacks_of(
    definitions: &Definitions,
    catalog: &mut Catalog,
    problems: &mut Problems,
) -> HashMap<u64, StackId> {
    let (mut stacks, mut seen) = (HashMap::from_iter([(UNDEFINED, StackId::EMPTY)]), HashSet::default());
    let mut note = |id: u64, fault: &str| {
        problems.note(BAD_CONTEXT, Place::End, || format!("the calling context {id} {fault}"));
    };
    for &innermost in definitions.contexts.keys() {
        let (mut fresh, mut id) = (Vec::new(), innermost);
        while let Some(context) = definitions.contexts.get(&id).filter(|_| seen.insert(id)) {
            fresh.push((id, context));
            id = context.parent;
        }
        let mut stack = stacks.get(&id).copied().unwrap_or_else(|| {
            note(id, "is not defined, or lies within itself");
            StackId::EMPTY
        });
        for (id, context) in fresh.into_iter().rev() {
            match definitions.regions.get(&context.region) {
                Some(region) => stack = callee(stack, context, region, definitions, catalog),
                None => note(id, "has no region"),
            }
            stacks.insert(id, stack);
        }
    }
    stacks
}

fn callee(
    mut caller: StackId,
    context: &Context,
    region: &Region,
    definitions: &Definitions,
    catalog: &mut Catalog,
) -> StackId {
    let name = definitions.text(region.name);
    let owner = owner_of(region, &name);
    let is_instrumented = matches!(region.paradigm, USER | COMPILER | OPENMP | MPI);
    match catalog.stacks.frames(caller).next() {
        // A thread that waits may take up a task, or be let into its critical section.
        Some(wait) if wait.owner == Owner::OpenMp && is_instrumented => caller = wait.caller,
        Some(last) if matches!(last.owner, Owner::Mpi | Owner::OpenMp) => return caller,
        _ => {}
    }
    let (file, line) = definitions.positions.get(&context.position).copied().unwrap_or((region.file, 0));
    let location = match definitions.text(file) {
        file if file.is_empty() || owner == Owner::Mpi => Location::default(),
        file => Location { file: catalog.names.intern(file.as_bytes()), line: line.try_into().unwrap_or(0) },
    };
    let function = catalog.names.intern(name.as_bytes());
    catalog.stacks.intern(StackFrame { caller, function, location, owner })
}

fn owner_of(region: &Region, name: &str) -> Owner {
    match (region.paradigm, region.role) {
        (MPI, _) => Owner::Mpi,
        (OPENMP, WRAPPER | CRITICAL | BARRIER | IMPLICIT_BARRIER | TASK_WAIT) => Owner::OpenMp,
        (MEASUREMENT_SYSTEM | PTHREAD, _) => Owner::System,
        // A tracer that only samples knows no paradigms.
        _ if is_mpi(name) => Owner::Mpi,
        _ => Owner::Program,
    }
}

/// A program may have a function such as `mpi_send` of its own.
fn is_mpi(name: &str) -> bool {
    name.trim_start_matches('P').starts_with("MPI_") && MpiFunction::named(name.as_bytes()).is_some()
}

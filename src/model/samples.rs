//! What sampling adds to a run. Samples are not calls, so they have tables of their own.

use std::iter::successors;
use std::ops::Index;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{ContainerId, Location, NameId, Names};

/// What a thread was doing at one instant, taken to hold for some time up to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub time: f64,
    /// The time that it stands for. Over many samples of a thread, the weights add up to its lifetime.
    pub weight: f64,
    pub container: ContainerId,
    pub stack: StackId,
    pub state: ThreadState,
}

impl Sample {
    pub fn is_idle(&self, stacks: &Stacks) -> bool {
        let innermost = stacks.frames(self.stack).next();
        self.state == ThreadState::Idle || innermost.is_some_and(|frame| frame.owner == Owner::OpenMp)
    }

    /// With only the part of its weight that lies between two times, if any does.
    pub fn within(mut self, from: f64, to: f64) -> Option<Self> {
        let since = self.time - self.weight;
        if since < from || self.time > to {
            self.time = self.time.min(to);
            self.weight = self.time - since.max(from);
        }
        (self.weight > 0.0).then_some(self)
    }
}

/// The usual weight of a sample on the processor: the median of the first ones. Infinite without samples.
pub(crate) fn sampling_period(samples: &[Sample]) -> f64 {
    FirstWeights::of(samples).period()
}

/// What [`sampling_period`] needs of the samples.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FirstWeights {
    running: Vec<f64>,
    all: Vec<f64>,
}

impl FirstWeights {
    const ENOUGH: usize = 1000;

    pub fn of(samples: &[Sample]) -> Self {
        let all = samples.iter().filter(|sample| sample.weight > 0.0);
        let running = all.clone().filter(|sample| sample.state == ThreadState::Running);
        Self {
            running: running.map(|sample| sample.weight).take(Self::ENOUGH).collect(),
            all: all.map(|sample| sample.weight).take(Self::ENOUGH).collect(),
        }
    }

    pub fn extend(&mut self, later: Self) {
        for (own, later) in [(&mut self.running, later.running), (&mut self.all, later.all)] {
            own.extend(later);
            own.truncate(Self::ENOUGH);
        }
    }

    pub fn period(&self) -> f64 {
        let mut weights = if self.running.is_empty() { self.all.clone() } else { self.running.clone() };
        weights.sort_unstable_by(f64::total_cmp);
        weights.get(weights.len() / 2).copied().unwrap_or(f64::INFINITY)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum ThreadState {
    Running,
    /// On the processor, in a system call or a page fault.
    Kernel,
    /// Off the processor, as in a sleep, a write or a lock.
    Blocked,
    /// Ready to run, and waiting for a core.
    Queued,
    /// Asleep or spinning in the OpenMP runtime, or waiting for work or for a thread that works.
    Idle,
}

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Owner {
    /// The program, or a library that computes for it.
    Program,
    /// The C library, or the runtime of a language.
    System,
    /// A function of MPI. It ends its stack, and stands for all that MPI does within it.
    Mpi,
    /// The OpenMP runtime. It too ends its stack.
    OpenMp,
}

impl Owner {
    /// As results give it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::System | Self::OpenMp => "system",
            Self::Mpi => "mpi",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct StackId(pub u32);

impl StackId {
    pub const EMPTY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The innermost function of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct StackFrame {
    pub caller: StackId,
    pub function: NameId,
    /// Where it is within this function. Without debug information, `file` is its module, and `line` is 0.
    pub location: Location,
    pub owner: Owner,
}

impl StackFrame {
    /// Whether it is a function of the C library, or of C++'s or Fortran's, that works on files.
    pub fn does_io(&self, names: &Names) -> bool {
        const FUNCTIONS: &str = "read write pread pwrite readv writev preadv pwritev fsync fdatasync sync open openat \
            close creat ftruncate fallocate fopen fclose fflush fread fwrite fprintf fscanf fgets fputs getline";
        const PREFIXES: [&str; 4] = ["IO_", "gfortran_st_", "gfortran_transfer_", "std::basic_filebuf"];
        let name = names.text(self.function);
        let name = name
            .trim_start_matches('_')
            .trim_start_matches("libc_")
            .trim_end_matches("_nocancel")
            .trim_end_matches("64");
        self.owner == Owner::System
            && (FUNCTIONS.split(' ').any(|known| known == name)
                || PREFIXES.iter().any(|start| name.starts_with(start)))
    }

    /// Whether the program's author would name it. Code without a symbol, and Python's `<genexpr>` and `<lambda>`,
    /// are known by their callers. A script's `<module>` has none.
    pub fn is_named(&self, names: &Names) -> bool {
        let name = &names[self.function];
        let last_part = name.rsplit(|&letter| letter == b'.').next().unwrap_or(name);
        let is_anonymous =
            last_part.starts_with(b"<") && last_part.ends_with(b">") && last_part != b"<module>";
        self.owner == Owner::Program && !is_anonymous && !name.starts_with(b"[")
    }
}

/// The stacks of all samples, as one tree. A caller's id is always below those of its callees.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stacks(IndexSet<StackFrame, RandomState>);

impl Stacks {
    /// How many there are, with the empty one.
    pub fn len(&self) -> usize {
        self.0.len() + 1
    }

    pub fn intern(&mut self, frame: StackFrame) -> StackId {
        StackId(self.0.insert_full(frame).0 as u32 + 1)
    }

    /// Every stack but the empty one, each after its caller.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = StackId> + use<> {
        (1..self.len() as u32).map(StackId)
    }

    /// From the innermost to the outermost.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = &StackFrame> {
        let frame = |stack: StackId| (stack != StackId::EMPTY).then(|| &self[stack]);
        successors(frame(stack), move |inner| frame(inner.caller))
    }

    pub fn is_in_mpi(&self, stack: StackId) -> bool {
        self.frames(stack).next().is_some_and(|frame| frame.owner == Owner::Mpi)
    }

    /// Adds the stacks of another tree, and returns the id here of each.
    pub fn absorb(&mut self, other: &Self, rename: impl Fn(NameId) -> NameId) -> Vec<StackId> {
        let mut ids = vec![StackId::EMPTY];
        for &StackFrame { caller, function, location, owner } in &other.0 {
            let location = location.renamed(&rename);
            let (caller, function) = (ids[caller.index()], rename(function));
            ids.push(self.intern(StackFrame { caller, function, location, owner }));
        }
        ids
    }
}

impl Index<StackId> for Stacks {
    type Output = StackFrame;

    fn index(&self, stack: StackId) -> &StackFrame {
        &self.0[stack.index() - 1]
    }
}

/// What a thread used from the end of one MPI call to the start of the next. Short stretches have no row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub start: f64,
    pub end: f64,
    pub container: ContainerId,
    /// On the processor, the kernel's part included.
    pub cpu: f64,
    /// Waiting for a core, or NaN if the kernel does not tell.
    pub queued: f64,
    /// How often it gave up its core.
    pub sleeps: u32,
    /// How often its core was taken from it.
    pub preemptions: u32,
    pub minor_faults: u32,
    /// The page faults that had to read from a disk.
    pub major_faults: u32,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

/// What one of the processor's or the kernel's counters counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Count {
    /// That of its sample, or the end of its stretch.
    pub time: f64,
    pub container: ContainerId,
    /// Such as `cycles`.
    pub event: NameId,
    pub value: u64,
    /// That of its sample, for what was counted since the sample before. None for the count of a stretch.
    pub stack: Option<StackId>,
}

/// A part of the run that the program marked. Phases may nest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Phase {
    pub start: f64,
    pub end: f64,
    pub container: ContainerId,
    pub name: NameId,
}

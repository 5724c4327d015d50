//! The records of a file that are not about calls. Times are nanoseconds of the rank's clock.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::libraries::is_open_mp;
use super::log::{LATEST, Module, Tag, number, text};
use super::setup::{SOURCES, SetupKey, ThreadSetup};
use crate::model::{Sampling, ThreadState};

pub(crate) const MOST_EVENTS: usize = 12;
/// By their codes.
pub(crate) const RECORDED_STATES: [ThreadState; 4] =
    [ThreadState::Running, ThreadState::Kernel, ThreadState::Blocked, ThreadState::Queued];
const MICROSECOND: i64 = 1000;

/// The innermost frame of a sampled stack.
#[derive(Clone, Copy)]
pub(super) struct Node {
    /// The index of an earlier node.
    pub caller: Option<usize>,
    pub module: usize,
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub(super) struct RawSample {
    pub time: i64,
    pub weight: i64,
    /// Indices.
    pub thread: u32,
    pub node: u32,
    pub state: ThreadState,
}

#[derive(Clone, Copy)]
pub(super) struct RawStretch {
    pub start: i64,
    pub length: i64,
    pub off_cpu: i64,
    /// Negative if it is unknown.
    pub queued: i64,
    /// Sleeps, preemptions, minor faults and major faults.
    pub occurrences: [u32; 4],
    /// Read and written.
    pub bytes: [u64; 2],
}

#[derive(Clone, Copy)]
pub(super) struct RawCount {
    /// The index of its sample or its stretch.
    pub row: u32,
    pub event: u32,
    pub value: u64,
}

/// A call of `MPI_Pcontrol`.
pub(super) struct Control {
    pub time: i64,
    pub level: i64,
    /// What its second argument points to, if it has one. Otherwise it is empty or nonsense.
    pub name: String,
}

#[derive(Default)]
pub(super) struct SampledThread {
    pub born: i64,
    pub died: Option<i64>,
    pub cores: Option<String>,
    first_node: Option<u32>,
    has_stirred: bool,
}

impl SampledThread {
    /// It only slept, in one place outside OpenMP, as the pool of a library that is not used.
    pub fn is_dormant(&self) -> bool {
        !self.has_stirred && self.died.is_none()
    }
}

#[derive(Default)]
pub(super) struct Measures {
    /// What puts these times on the wall clock.
    pub epoch: i64,
    pub setup: ThreadSetup,
    pub stretches: Vec<RawStretch>,
    pub controls: Vec<Control>,
    pub counts: Vec<RawCount>,
    pub nodes: Vec<Node>,
    /// By their numbers.
    pub threads: IndexMap<u32, SampledThread, RandomState>,
    pub samples: Vec<RawSample>,
    /// The index of the thread that records are about.
    thread: Option<usize>,
    /// That of the last sample, birth or death.
    time: i64,
}

fn within_reach(time: i64) -> Option<i64> {
    (time.unsigned_abs() < LATEST as u64).then_some(time)
}

fn item<T: Copy>(list: &[T], code: i64) -> Option<T> {
    list.get(usize::try_from(code).ok()?).copied()
}

impl Measures {
    pub fn forget_rows(&mut self) {
        (self.stretches, self.controls, self.counts, self.samples) = Default::default();
    }

    /// `clock` is that of the thread's calls. Nothing changes unless the record is whole.
    pub fn take(
        &mut self,
        tag: Tag,
        [first, second, ..]: [i64; 4],
        rest: &mut &[u8],
        clock: i64,
    ) -> Option<()> {
        match tag {
            Tag::Setup => match (item(&SetupKey::ALL, first)?, text(rest)?, self.thread) {
                (SetupKey::Cores, cores, Some(thread)) => self.threads[thread].cores = Some(cores),
                (key, text, _) => self.setup.take(key, text),
            },
            Tag::Sampling => {
                let (source, rate) = (item(&SOURCES, first)?, second.try_into().ok()?);
                self.setup.sampling = Some(Sampling { source, rate });
            }
            Tag::Control => {
                let time = within_reach(clock.checked_add(second)?)?;
                self.controls.push(Control { time, level: first, name: text(rest)? });
            }
            Tag::Stretch => self.stretches.push(stretch(rest, clock)?),
            _ => self.take_counts(usize::try_from(first).ok()?, rest)?,
        }
        Some(())
    }

    fn take_counts(&mut self, count: usize, rest: &mut &[u8]) -> Option<()> {
        let mut values = [0; MOST_EVENTS];
        for value in values.get_mut(..count)? {
            *value = number(rest)?.max(0) as u64;
        }
        // A file has only one of the two. A follower has forgotten it.
        if let Some(row) = self.samples.len().max(self.stretches.len()).checked_sub(1) {
            let counted = (0..).zip(&values[..count]);
            self.counts.extend(counted.map(|(event, &value)| RawCount { row: row as u32, event, value }));
        }
        Some(())
    }

    pub fn take_sampled(
        &mut self,
        tag: Tag,
        [first, second, third, _]: [i64; 4],
        modules: &[Module],
    ) -> Option<()> {
        let time = || within_reach(self.time.checked_add(first.checked_mul(MICROSECOND)?)?);
        match tag {
            Tag::Node => {
                let back =
                    usize::try_from(first).ok().filter(|back| (1..=self.nodes.len() + 1).contains(back))?;
                let module = usize::try_from(second).ok().filter(|&module| module < modules.len())?;
                self.nodes.push(Node {
                    caller: self.nodes.len().checked_sub(back),
                    module,
                    offset: third as u64,
                });
            }
            Tag::Thread => {
                let entry = self.threads.entry(first.try_into().ok()?);
                self.thread = Some(entry.index());
                entry.or_default();
            }
            Tag::Born | Tag::Died => {
                let (time, thread) = (time()?, self.thread?);
                self.time = time;
                match tag {
                    Tag::Born => self.threads[thread].born = time,
                    _ => self.threads[thread].died = Some(time),
                }
            }
            _ => {
                let sample = self.sample(time()?, second, third)?;
                self.add_sample(sample, modules);
            }
        }
        Some(())
    }

    /// One number holds both its microseconds and its state. Nodes count from 1.
    fn sample(&self, time: i64, weight_and_state: i64, node: i64) -> Option<RawSample> {
        let states = RECORDED_STATES.len() as i64;
        let microseconds = (weight_and_state >= 0).then_some(weight_and_state / states)?;
        let node = u32::try_from(node).ok()?.checked_sub(1)?;
        Some(RawSample {
            time,
            weight: within_reach(microseconds.checked_mul(MICROSECOND)?)?,
            thread: self.thread? as u32,
            node: ((node as usize) < self.nodes.len()).then_some(node)?,
            state: item(&RECORDED_STATES, weight_and_state % states)?,
        })
    }

    fn add_sample(&mut self, sample: RawSample, modules: &[Module]) {
        let (nodes, thread) = (&self.nodes, &mut self.threads[sample.thread as usize]);
        if thread.first_node.is_none() {
            let mut stack = std::iter::successors(Some(sample.node as usize), |&node| nodes[node].caller);
            thread.has_stirred = stack.any(|node| is_open_mp(&modules[nodes[node].module]));
        }
        let has_moved = *thread.first_node.get_or_insert(sample.node) != sample.node;
        thread.has_stirred |= has_moved || sample.state != ThreadState::Blocked;
        self.time = sample.time;
        self.samples.push(sample);
    }
}

fn stretch(rest: &mut &[u8], clock: i64) -> Option<RawStretch> {
    let mut numbers = [0; 10];
    for slot in &mut numbers {
        *slot = within_reach(number(rest)?)?;
    }
    let [start, length, off_cpu, queued, occurrences @ .., read, written] = numbers;
    Some(RawStretch {
        start: within_reach(clock + start)?,
        length: length.max(0),
        off_cpu,
        queued,
        occurrences: occurrences.map(|count| count.clamp(0, u32::MAX.into()) as u32),
        bytes: [read, written].map(|bytes| bytes.max(0) as u64),
    })
}

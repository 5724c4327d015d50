//! Sums over windows of time: exact where a window is a stretch, and else by its samples.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};

use super::{LEAST_SAMPLES, Sampled, Thread, within};
use crate::analysis::total::ratio;
use crate::model::{ContainerId, Owner, Sample, StackId, Stretch, ThreadState};

/// A stretch is that of a window if they share this much of both, and stretches speak for all windows if
/// they have this much of their time.
const MOST: f64 = 0.8;
/// A thread's own figures mislead if it waited for other threads for more than this share.
const LITTLE_IDLE: f64 = 0.02;
/// Samples speak for a time that is within this factor of their weight.
const COVERAGE: f64 = 2.0;

/// Time off the processor is sampled within this many periods.
pub(crate) const LAG: f64 = 8.0;
/// A running thread is seldom without a sample for this many.
const LEAST_GAP: f64 = 2.0;

/// How a thread spent some time. The counts are unknown where only samples tell.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All of it.
    pub time: f64,
    /// On the processor.
    pub cpu: f64,
    /// The kernel's part of `cpu`, as samples estimate it.
    pub kernel: Option<f64>,
    /// Off the processor, as in a sleep, a write or a lock.
    pub blocked: f64,
    /// Ready to run, and waiting for a core.
    pub queued: f64,
    /// Waiting for other threads that did no work either, as in the OpenMP runtime.
    pub idle: f64,
    /// Neither running, queued nor asleep, as when a hypervisor takes the core.
    pub stolen: f64,
    /// How often it gave up its core.
    pub sleeps: Option<f64>,
    /// How often its core was taken from it.
    pub preemptions: Option<f64>,
    /// Page faults that needed no disk.
    pub minor_faults: Option<f64>,
    /// Those that did.
    pub major_faults: Option<f64>,
    /// What it read through system calls.
    pub bytes_read: Option<f64>,
    /// What it wrote.
    pub bytes_written: Option<f64>,
    /// The part of `kernel` that began in the program's own code, which makes no system calls.
    #[serde(skip)]
    pub(super) trapped: f64,
    /// How far the times may be off.
    #[serde(skip)]
    pub(super) doubt: f64,
}

/// What is summed. The first are from stretches, and those from [`Sum::Running`] on are samples' weights.
#[derive(Clone, Copy)]
enum Sum {
    Time,
    Windows,
    Measured,
    Cpu,
    Asleep,
    WithoutCore,
    Stolen,
    Sleeps,
    Preemptions,
    MinorFaults,
    MajorFaults,
    BytesRead,
    BytesWritten,
    Running,
    Kernel,
    Trapped,
    Blocked,
    Queued,
    Idle,
    Borrowed,
    /// How many there are. One that is heavy counts as several.
    Samples,
}

/// What was done in some windows of time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Spent {
    sums: [f64; Sum::Samples as usize + 1],
    pub(super) on_processor: Places,
    /// Without the waits for a core, which are no function's fault.
    pub(super) off_processor: Places,
}

/// Where some samples were taken.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Places {
    pub weights: BTreeMap<StackId, f64>,
    /// As [`Sum::Samples`].
    pub samples: f64,
}

impl Places {
    pub fn weight(&self) -> f64 {
        self.weights.values().sum()
    }

    fn merge(&mut self, other: &Self) {
        self.samples += other.samples;
        other.weights.iter().for_each(|(&stack, weight)| *self.weights.entry(stack).or_default() += weight);
    }
}

impl Spent {
    /// Adds a window that counts `factor` times.
    pub fn add(&mut self, sampled: &Sampled, container: ContainerId, window: Range<f64>, factor: f64) {
        self.count(factor, [(Sum::Time, window.end - window.start), (Sum::Windows, 1.0)]);
        let Some(thread) = sampled.threads.get(&container) else { return };
        if let Some(stretch) = thread.stretch_of(&window) {
            self.add_stretch(stretch, factor);
        }
        let placed = thread.samples_in(&window).filter(|sample| sample.state != ThreadState::Queued);
        let mut unsampled = window.end - window.start;
        for (number, sample) in placed.enumerate() {
            self.add_sample(sampled, sample, window.end - window.start, factor);
            let weight = sample.weight.min(sample.time - window.start);
            // The first may stand for running before the window, however late it comes.
            unsampled -= if number == 0 && sample.state == ThreadState::Running { 0.0 } else { weight };
        }
        let borrowed = within(&thread.borrowed, &window).iter().map(|sample| sample.weight).sum();
        self.count(factor, [(Sum::Borrowed, borrowed)]);
        // A wait for a core is sampled only after its end, and often in another window. It shows as a gap.
        if unsampled >= LEAST_GAP * sampled.period {
            let soon = window.start..window.end + LAG * sampled.period;
            let near = thread.samples_in(&soon).filter(|sample| sample.state == ThreadState::Queued);
            let queued = unsampled.min(near.map(|sample| sample.weight).sum());
            self.count(factor, [(Sum::Queued, queued)]);
            self.count(1.0, [(Sum::Samples, queued / sampled.period)]);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.sums.iter_mut().zip(other.sums).for_each(|(own, more)| *own += more);
        self.on_processor.merge(&other.on_processor);
        self.off_processor.merge(&other.off_processor);
    }

    /// Whether a stretch or a sample lies in the windows.
    pub fn is_seen(&self) -> bool {
        self.get(Sum::Measured) > 0.0 || self.get(Sum::Samples) > 0.0
    }

    pub fn windows(&self) -> f64 {
        self.get(Sum::Windows)
    }

    pub(super) fn time(&self) -> f64 {
        self.get(Sum::Time)
    }

    fn get(&self, sum: Sum) -> f64 {
        self.sums[sum as usize]
    }

    fn count<const N: usize>(&mut self, factor: f64, terms: [(Sum, f64); N]) {
        terms.into_iter().for_each(|(sum, term)| self.sums[sum as usize] += factor * term);
    }

    fn add_stretch(&mut self, stretch: &Stretch, factor: f64) {
        let length = stretch.end - stretch.start;
        let rest = (length - stretch.cpu - stretch.queued.max(0.0)).max(0.0);
        let kind_of_rest = match (stretch.queued.is_nan() && stretch.preemptions > 0, stretch.sleeps > 0) {
            (true, true) => None,
            (true, false) => Some(Sum::WithoutCore),
            (false, true) => Some(Sum::Asleep),
            (false, false) => Some(Sum::Stolen),
        };
        kind_of_rest.into_iter().for_each(|kind| self.count(factor, [(kind, rest)]));
        let terms = [
            (Sum::Measured, length),
            (Sum::Cpu, stretch.cpu),
            (Sum::WithoutCore, stretch.queued.max(0.0)),
            (Sum::Sleeps, stretch.sleeps.into()),
            (Sum::Preemptions, stretch.preemptions.into()),
            (Sum::MinorFaults, stretch.minor_faults.into()),
            (Sum::MajorFaults, stretch.major_faults.into()),
            (Sum::BytesRead, stretch.bytes_read as f64),
            (Sum::BytesWritten, stretch.bytes_written as f64),
        ];
        self.count(factor, terms);
    }

    /// A sample keeps its whole weight, though that may reach out of the window. Otherwise what comes first in
    /// each window would get too little.
    fn add_sample(&mut self, sampled: &Sampled, sample: &Sample, length: f64, factor: f64) {
        let (stacks, weight) = (&sampled.catalog.stacks, sample.weight);
        let (kind, places) = match sample.state {
            _ if sample.is_idle(stacks) => (Sum::Idle, None),
            ThreadState::Blocked => (Sum::Blocked, Some(&mut self.off_processor)),
            ThreadState::Kernel => (Sum::Kernel, Some(&mut self.on_processor)),
            _ => (Sum::Running, Some(&mut self.on_processor)),
        };
        let evidence = (weight.min(length) / sampled.period).max(1.0);
        if let Some(places) = places {
            places.samples += evidence;
            *places.weights.entry(sample.stack).or_default() += factor * weight;
        }
        let is_trapped = sample.state == ThreadState::Kernel
            && stacks.frames(sample.stack).next().is_some_and(|frame| frame.owner == Owner::Program);
        self.count(factor, [(kind, weight), (Sum::Trapped, if is_trapped { weight } else { 0.0 })]);
        self.count(1.0, [(Sum::Samples, evidence)]);
    }

    /// The sums, multiplied by `scale`. None if neither stretches nor samples tell.
    pub(super) fn usage(&self, sampled: &Sampled, scale: f64) -> Option<Usage> {
        let with_others = self.get(Sum::Idle) + self.get(Sum::Borrowed);
        let is_measured =
            self.get(Sum::Measured) > MOST * self.time() && with_others <= LITTLE_IDLE * self.time();
        let mut usage = if is_measured { self.measured(scale) } else { self.estimated(sampled, scale)? };
        let on_processor = self.get(Sum::Running) + self.get(Sum::Kernel);
        if sampled.traits.has_kernel && on_processor > 0.0 {
            usage.kernel = Some(usage.cpu * self.get(Sum::Kernel) / on_processor);
            usage.trapped = usage.cpu * self.get(Sum::Trapped) / on_processor;
        }
        Some(usage)
    }

    fn measured(&self, scale: f64) -> Usage {
        let time = |sum| self.get(sum) * scale * self.time() / self.get(Sum::Measured);
        let count = |sum| Some(self.get(sum) * scale);
        Usage {
            time: self.time() * scale,
            cpu: time(Sum::Cpu),
            blocked: time(Sum::Asleep),
            queued: time(Sum::WithoutCore),
            stolen: time(Sum::Stolen),
            sleeps: count(Sum::Sleeps),
            preemptions: count(Sum::Preemptions),
            minor_faults: count(Sum::MinorFaults),
            major_faults: count(Sum::MajorFaults),
            bytes_read: count(Sum::BytesRead),
            bytes_written: count(Sum::BytesWritten),
            ..Usage::default()
        }
    }

    fn estimated(&self, sampled: &Sampled, scale: f64) -> Option<Usage> {
        let states = [Sum::Running, Sum::Kernel, Sum::Blocked, Sum::Queued, Sum::Idle];
        let (weight, samples) = (states.iter().map(|&sum| self.get(sum)).sum(), self.get(Sum::Samples));
        let whole = self.time() * scale;
        let queued = self.get(Sum::Queued) * scale;
        let time = |sum| (whole - queued) * ratio(self.get(sum), weight - self.get(Sum::Queued), 0.0);
        // Samples from other tools do not tell running from not running.
        let tells_states = sampled.traits.has_stretches;
        (tells_states && samples >= LEAST_SAMPLES && covers(weight, self.time())).then(|| Usage {
            time: whole,
            cpu: time(Sum::Running) + time(Sum::Kernel),
            blocked: time(Sum::Blocked),
            idle: time(Sum::Idle),
            queued,
            // The largest standard error that a share can have.
            doubt: whole * 0.5 / samples.sqrt(),
            ..Usage::default()
        })
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.merge(&other);
    }
}

fn covers(weight: f64, time: f64) -> bool {
    weight * COVERAGE >= time && weight <= time * COVERAGE
}

impl Thread<'_> {
    fn stretch_of(&self, window: &Range<f64>) -> Option<&Stretch> {
        let middle = window.start.midpoint(window.end);
        let stretch = self.stretches.get(self.stretches.partition_point(|own| own.end < middle))?;
        let shared = stretch.end.min(window.end) - stretch.start.max(window.start);
        (shared > MOST * (stretch.end.max(window.end) - stretch.start.min(window.start))).then_some(stretch)
    }

    /// Its own, or those of the threads that it waited for.
    fn samples_in(&self, window: &Range<f64>) -> impl Iterator<Item = &Sample> {
        let own = within(self.samples, window).iter().filter(|sample| !self.is_relieved(sample.time));
        own.chain(within(&self.borrowed, window))
    }

    fn is_relieved(&self, time: f64) -> bool {
        let next = self.relieved.get(self.relieved.partition_point(|window| window.end < time));
        next.is_some_and(|window| window.start < time)
    }
}

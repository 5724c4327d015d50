//! What each function of one run used, by its samples.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::analysis::sample_sums::stacks::answerable;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::sample_sums::{SampleSums, Times};
use crate::model::{NameId, Owner, Run, Sample, StackId, Stretch, ThreadState, TimeUnit};

/// A function is unevenly spread if its busiest thread exceeds the mean by this share, and by so many
/// standard errors.
const UNEVEN: f64 = 0.1;
const SURE: f64 = 3.0;

/// Summed over all threads.
#[derive(Clone, Default)]
pub(super) struct Usage {
    pub is_mpi: bool,
    pub samples: f64,
    /// That of its time, from the chance in sampling.
    pub variance: f64,
    pub computing: f64,
    pub kernel: f64,
    pub blocked: f64,
    pub queued: f64,
    /// The time by which all threads fall short of the one that is longest in it.
    pub imbalance: f64,
    pub faults: f64,
    pub bytes: f64,
    pub events: BTreeMap<String, f64>,
}

impl Usage {
    pub fn time(&self) -> f64 {
        self.computing + self.kernel + self.blocked + self.queued + self.imbalance
    }

    /// For the mean of runs, each of which has this share.
    pub fn add(&mut self, other: &Self, share: f64) {
        self.is_mpi |= other.is_mpi;
        self.samples += other.samples;
        self.variance += other.variance * share * share;
        self.computing += other.computing * share;
        self.kernel += other.kernel * share;
        self.blocked += other.blocked * share;
        self.queued += other.queued * share;
        self.imbalance += other.imbalance * share;
        self.faults += other.faults * share;
        self.bytes += other.bytes * share;
        other
            .events
            .iter()
            .for_each(|(event, count)| *self.events.entry(event.clone()).or_default() += count * share);
    }

    fn add_sample(&mut self, sample: Sample) {
        *match sample.state {
            ThreadState::Kernel => &mut self.kernel,
            ThreadState::Blocked => &mut self.blocked,
            ThreadState::Queued => &mut self.queued,
            _ => &mut self.computing,
        } += sample.weight;
        self.samples += 1.0;
        self.variance += Times::of(&sample).error().powi(2);
    }
}

/// Those of the whole run, since a phase may leave some threads unused.
pub(super) fn teams(run: &Run) -> Teams {
    Teams::of_run(run.whole(), &SampleSums::of(&run.whole().tables))
}

/// By the name of the function. Times are in seconds.
pub(super) fn measure(run: &Run) -> BTreeMap<String, Usage> {
    let teams = teams(run);
    let workers = teams.workers() as f64;
    let (regions, mut all) = (Regions::of(run), HashMap::<NameId, Usage>::default());
    let mut busiest = HashMap::<NameId, Usage>::default();
    for samples in run.tables.samples.chunk_by(|a, b| a.container == b.container) {
        for (function, usage) in of_thread(run, &regions, samples, teams.has(samples[0].container)) {
            all.entry(function).or_default().add(&usage, 1.0);
            let most = busiest.entry(function).or_default();
            if usage.time() > most.time() {
                *most = usage;
            }
        }
    }
    for (function, usage) in all.iter_mut().filter(|(_, usage)| !usage.is_mpi) {
        let (most, mean) = (&busiest[function], usage.time() / workers);
        if most.time() - mean > f64::max(UNEVEN * mean, SURE * most.variance.sqrt()) {
            usage.imbalance = (most.time() - mean) * workers;
            usage.variance = most.variance * workers.powi(2);
        }
    }
    let names = &run.catalog.names;
    let mut events = HashMap::<(NameId, NameId), f64>::default();
    for count in &run.tables.counts {
        if let Some((function, _)) = count.stack.and_then(|stack| regions.get(stack)) {
            *events.entry((function, count.event)).or_default() += count.value as f64;
        }
    }
    for ((function, event), count) in events {
        all.entry(function).or_default().events.insert(names.text(event).into(), count);
    }
    all.into_iter().map(|(function, usage)| (names.text(function).into(), usage)).collect()
}

/// For each stack, the function that its time counts for, and whether that is MPI's. The C library's time is
/// its caller's, and the OpenMP runtime's is nobody's.
struct Regions(Vec<Option<(NameId, bool)>>);

impl Regions {
    fn of(run: &Run) -> Self {
        let stacks = &run.catalog.stacks;
        let region = |stack| {
            let frame = stacks.frames(stack).next()?;
            matches!(frame.owner, Owner::Program | Owner::Mpi)
                .then_some((frame.function, frame.owner == Owner::Mpi))
        };
        Self(answerable(stacks).into_iter().map(region).collect())
    }

    fn get(&self, stack: StackId) -> Option<(NameId, bool)> {
        self.0[stack.index()]
    }
}

fn of_thread(run: &Run, regions: &Regions, samples: &[Sample], works: bool) -> HashMap<NameId, Usage> {
    let (second, mut usages) =
        (run.time_unit().size_in(TimeUnit::Seconds), HashMap::<NameId, Usage>::default());
    let counts = |state| state != ThreadState::Idle && (works || state != ThreadState::Blocked);
    for sample in samples.iter().filter(|sample| counts(sample.state)) {
        if let Some((function, is_mpi)) = regions.get(sample.stack) {
            let usage = usages.entry(function).or_default();
            usage.is_mpi = is_mpi;
            usage.add_sample(Sample { weight: sample.weight * second, ..*sample });
        }
    }
    let (all, container) = (&run.tables.stretches, samples[0].container);
    let stretches = &all[all.partition_point(|own| own.container < container)..];
    let stretches = &stretches[..stretches.partition_point(|own| own.container == container)];
    let spread = |states: &[ThreadState], amount: fn(&Stretch) -> f64| {
        let suspects = samples.iter().filter(|sample| states.contains(&sample.state));
        let suspects =
            suspects.filter_map(|sample| Some((sample, regions.get(sample.stack).filter(|own| !own.1)?.0)));
        apportion(stretches, &Vec::from_iter(suspects), amount)
    };
    for (function, faults) in
        spread(&[ThreadState::Kernel], |own| f64::from(own.minor_faults) + f64::from(own.major_faults))
    {
        usages.entry(function).or_default().faults = faults;
    }
    let in_system_calls = [ThreadState::Kernel, ThreadState::Blocked];
    for (function, bytes) in spread(&in_system_calls, |own| own.bytes_read as f64 + own.bytes_written as f64)
    {
        usages.entry(function).or_default().bytes = bytes;
    }
    usages
}

/// Shares what each stretch used among the samples in it that may have used it. The stretches that have no
/// such sample are taken to be like the others.
fn apportion(
    stretches: &[Stretch],
    mut suspects: &[(&Sample, NameId)],
    amount: fn(&Stretch) -> f64,
) -> HashMap<NameId, f64> {
    let (mut shares, mut placed) = (HashMap::<NameId, f64>::default(), 0.0);
    for stretch in stretches {
        suspects = &suspects[suspects.partition_point(|own| own.0.time <= stretch.start)..];
        let within = &suspects[..suspects.partition_point(|own| own.0.time <= stretch.end)];
        let weight: f64 = within.iter().map(|own| own.0.weight).sum();
        if weight > 0.0 && amount(stretch) > 0.0 {
            placed += amount(stretch);
            for (sample, function) in within {
                *shares.entry(*function).or_default() += amount(stretch) * sample.weight / weight;
            }
        }
    }
    let whole: f64 = stretches.iter().map(amount).sum();
    shares.values_mut().for_each(|share| *share *= whole / placed);
    shares
}

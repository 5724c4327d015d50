//! What each function of one run used, by its samples.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::model::{ContainerId, NameId, Owner, Run, Sample, StackId, Stretch, ThreadState, TimeUnit};

/// A thread that neither calls MPI nor is OpenMP's works if it has this share of the busiest one's time.
const WORKING: f64 = 0.1;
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

    fn add_sample(&mut self, state: ThreadState, seconds: f64) {
        *match state {
            ThreadState::Kernel => &mut self.kernel,
            ThreadState::Blocked => &mut self.blocked,
            ThreadState::Queued => &mut self.queued,
            _ => &mut self.computing,
        } += seconds;
        self.samples += 1.0;
        self.variance += seconds * seconds;
    }
}

/// How many of a run's threads work.
pub(super) fn workers(run: &Run) -> u32 {
    let (stacks, mut threads) = (&run.catalog.stacks, BTreeMap::<ContainerId, (bool, f64)>::new());
    for sample in &run.tables.samples {
        let (is_parallel, busy) = threads.entry(sample.container).or_default();
        *is_parallel |= stacks
            .frames(sample.stack)
            .next()
            .is_some_and(|frame| matches!(frame.owner, Owner::Mpi | Owner::OpenMp));
        if !matches!(sample.state, ThreadState::Blocked | ThreadState::Idle) {
            *busy += sample.weight;
        }
    }
    run.tables.states.iter().for_each(|states| threads.entry(states.key.container).or_default().0 = true);
    let most = threads.values().map(|own| own.1).fold(0.0, f64::max);
    threads.values().filter(|&&(is_parallel, busy)| is_parallel || busy >= WORKING * most).count() as u32
}

/// By the name of the function. Times are in seconds.
pub(super) fn measure(run: &Run, workers: u32) -> BTreeMap<String, Usage> {
    let (regions, mut all) = (Regions::of(run), HashMap::<NameId, Usage>::default());
    let (second, mut busiest) =
        (run.time_unit().size_in(TimeUnit::Seconds), HashMap::<NameId, Usage>::default());
    for samples in run.tables.samples.chunk_by(|a, b| a.container == b.container) {
        for (function, usage) in of_thread(run, &regions, samples, second) {
            all.entry(function).or_default().add(&usage, 1.0);
            let most = busiest.entry(function).or_default();
            if usage.time() > most.time() {
                *most = usage;
            }
        }
    }
    for (function, usage) in all.iter_mut().filter(|(_, usage)| !usage.is_mpi) {
        let (most, mean) = (&busiest[function], usage.time() / f64::from(workers));
        if most.time() - mean > f64::max(UNEVEN * mean, SURE * most.variance.sqrt()) {
            usage.imbalance = (most.time() - mean) * f64::from(workers);
            usage.variance = most.variance * f64::from(workers).powi(2);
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
        let (stacks, mut regions) = (&run.catalog.stacks, vec![None]);
        for frame in stacks.ids().map(|stack| &stacks[stack]) {
            regions.push(match frame.owner {
                Owner::System => regions[frame.caller.index()],
                Owner::OpenMp => None,
                owner => Some((frame.function, owner == Owner::Mpi)),
            });
        }
        Self(regions)
    }

    fn get(&self, stack: StackId) -> Option<(NameId, bool)> {
        self.0[stack.index()]
    }
}

fn of_thread(run: &Run, regions: &Regions, samples: &[Sample], second: f64) -> HashMap<NameId, Usage> {
    let mut usages = HashMap::<NameId, Usage>::default();
    for sample in samples.iter().filter(|sample| sample.state != ThreadState::Idle) {
        if let Some((function, is_mpi)) = regions.get(sample.stack) {
            let usage = usages.entry(function).or_default();
            usage.is_mpi = is_mpi;
            usage.add_sample(sample.state, sample.weight * second);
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

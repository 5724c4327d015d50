//! Where the sampled time went, by function.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use crate::analysis::places::SourceLine;
use crate::analysis::sample_sums::stacks::{answerable, inclusive, outermost};
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::sample_sums::{SampleSums, Times, sure_among};
use crate::analysis::total::ratio;
use crate::model::{
    Catalog, ContainerId, ContainerPaths, Location, NameId, Names, Owner, StackId, ThreadState,
};

/// How many lines of a function are listed.
const HOT_LINES: usize = 5;
/// A time whose standard error is a larger share of it rests on too few samples. That takes 25 equal ones.
const ROUGH: f64 = 0.2;

/// One function's sampled time, over all ranks and threads.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionProfile {
    /// In full, as its language spells it.
    pub name: String,
    /// Its hottest line, or else that of its dearest call.
    #[serde(flatten)]
    pub at: SourceLine,
    /// `program`, `system` or `mpi`.
    pub owner: &'static str,
    /// The time in which it was the innermost function.
    #[serde(rename = "self")]
    pub self_time: f64,
    /// That, and the time in the system libraries that it calls.
    pub own: f64,
    /// The time in which it was on the stack. Recursion counts once.
    pub total: f64,
    /// The part of `own` in system calls and page faults.
    pub kernel: f64,
    /// The part of `own` off the processor, as in a sleep, a write or a lock.
    pub blocked: f64,
    /// How many samples `own` rests on.
    pub samples: u64,
    /// The standard error of `own`.
    pub error: f64,
    /// Whether `own` may well be off by a fifth or more.
    pub few_samples: bool,
    /// The hottest lines of `own`.
    pub lines: Vec<HotLine>,
    /// How `own` spreads over the ranks, if there is any.
    pub ranks: Option<Spread>,
    /// How it spreads over the threads that share the work, and any others that ran it.
    pub threads: Option<Spread>,
    /// Whether `total` may well be off by a fifth or more.
    #[serde(skip)]
    pub(crate) is_total_rough: bool,
    /// `own`, without the sleeps of threads beside the work.
    #[serde(skip)]
    pub(crate) counted: f64,
    /// The same of `total`.
    #[serde(skip)]
    pub(crate) counted_total: f64,
    #[serde(skip)]
    pub(crate) is_programs: bool,
}

/// A line and its time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HotLine {
    /// The line.
    #[serde(flatten)]
    pub at: SourceLine,
    /// Its time.
    pub time: f64,
}

/// How a time spreads over ranks or threads.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// How many they are.
    pub count: u64,
    /// The least time of one.
    pub least: f64,
    /// The mean.
    pub mean: f64,
    /// The most.
    pub most: f64,
    /// The path of the one with the most.
    pub busiest: String,
    /// Sampling alone would hardly put `most` so far above `mean`.
    #[serde(skip)]
    pub(crate) is_sure: bool,
}

impl Spread {
    pub(crate) fn imbalance(&self) -> f64 {
        ratio(self.most, self.mean, 1.0)
    }
}

#[derive(Default)]
struct Sums {
    innermost: Times,
    own: Times,
    counted: Times,
    total: Times,
    counted_total: Times,
    owner: Option<Owner>,
    lines: HashMap<Location, Times>,
    calls: HashMap<Location, Times>,
    threads: BTreeMap<ContainerId, Times>,
}

fn sums(catalog: &Catalog, spent: &SampleSums, teams: &Teams) -> HashMap<NameId, Sums> {
    let (stacks, mut functions) = (&catalog.stacks, HashMap::<NameId, Sums>::default());
    let answerable = answerable(stacks);
    for (thread, stack, times) in spent.iter().filter(|&(_, stack, _)| stack != StackId::EMPTY) {
        functions.entry(stacks[stack].function).or_default().innermost += times;
        let caller =
            Some(answerable[stack.index()]).filter(|&own| stacks[own].function != stacks[stack].function);
        for frame in [stack].into_iter().chain(caller).map(|own| &stacks[own]) {
            let sums = functions.entry(frame.function).or_default();
            sums.own += times;
            sums.counted += teams.time_that_counts(thread, times);
            *sums.lines.entry(frame.location).or_default() += times;
            *sums.threads.entry(thread).or_default() += times;
        }
    }
    let mut counted = vec![Times::default(); stacks.len()];
    spent.iter().for_each(|(id, stack, times)| counted[stack.index()] += teams.time_that_counts(id, times));
    let [inclusive, counted] = [spent.by_stack(stacks.len()), counted].map(|own| inclusive(stacks, own));
    for stack in outermost(stacks, |frame| frame.function) {
        let (frame, times) = (&stacks[stack], inclusive[stack.index()]);
        let sums = functions.entry(frame.function).or_default();
        sums.total += times;
        sums.counted_total += counted[stack.index()];
        // Of namesakes, the program's speaks for all.
        sums.owner = [sums.owner, Some(frame.owner)].into_iter().flatten().min_by_key(|&owner| owner as u8);
        *sums.calls.entry(frame.location).or_default() += times;
    }
    functions
}

/// The most self time first.
pub(crate) fn functions(
    catalog: &Catalog,
    spent: &SampleSums,
    teams: &Teams,
    paths: &ContainerPaths,
) -> Vec<FunctionProfile> {
    if spent.is_empty() {
        return Vec::new();
    }
    let (names, owners) = (&catalog.names, catalog.owners());
    let working = catalog.container_ids().filter(|&id| teams.has(id)).count();
    let describe = |(name, sums): (NameId, Sums)| {
        let mut lines = hottest(&sums.lines, names);
        let at = lines.first().cloned().or_else(|| hottest(&sums.calls, names).into_iter().next());
        lines.retain(|hot| hot.at.line.is_some());
        lines.truncate(HOT_LINES);
        let mut ranks = BTreeMap::<ContainerId, Times>::new();
        sums.threads.iter().for_each(|(id, &times)| *ranks.entry(owners[id.index()]).or_default() += times);
        let beside = sums.threads.keys().filter(|&&id| !teams.has(id)).count();
        FunctionProfile {
            name: names.text(name).into(),
            at: at.map(|hot| hot.at).unwrap_or_default(),
            owner: sums.owner.unwrap_or(Owner::System).name(),
            self_time: sums.innermost.active(),
            own: sums.own.active(),
            total: sums.total.active(),
            kernel: sums.own.get(ThreadState::Kernel),
            blocked: sums.own.get(ThreadState::Blocked),
            samples: sums.own.samples,
            error: sums.own.error(),
            few_samples: is_rough(&sums.own),
            lines,
            ranks: spread(&ranks, teams.list.len(), paths),
            threads: spread(&sums.threads, working + beside, paths),
            is_total_rough: is_rough(&sums.total),
            counted: sums.counted.active(),
            counted_total: sums.counted_total.active(),
            is_programs: sums.owner == Some(Owner::Program),
        }
    };
    let sampled = sums(catalog, spent, teams).into_iter().filter(|(_, sums)| sums.total.samples > 0);
    let mut all = Vec::from_iter(sampled.map(describe));
    all.sort_by(|a, b| {
        b.self_time
            .total_cmp(&a.self_time)
            .then(b.total.total_cmp(&a.total))
            .then_with(|| a.name.cmp(&b.name))
    });
    all
}

fn is_rough(times: &Times) -> bool {
    times.error() > ROUGH * times.active()
}

/// The most time first. Ties go by the text, since ids depend on how the run was read.
pub(super) fn hottest(lines: &HashMap<Location, Times>, names: &Names) -> Vec<HotLine> {
    let describe = |(&location, times): (_, &Times)| HotLine {
        at: SourceLine::of(location, names),
        time: times.active(),
    };
    let mut lines = Vec::from_iter(lines.iter().map(describe).filter(|hot| hot.time > 0.0));
    lines.sort_by(|a, b| b.time.total_cmp(&a.time).then_with(|| a.at.cmp(&b.at)));
    lines
}

/// Among `count` ranks or threads, of which those that are not listed have no time.
fn spread(times: &BTreeMap<ContainerId, Times>, count: usize, paths: &ContainerPaths) -> Option<Spread> {
    let (&busiest, most) = times.iter().rev().max_by(|a, b| a.1.active().total_cmp(&b.1.active()))?;
    let count = count.max(times.len());
    let mean = times.values().copied().sum::<Times>().active() / count as f64;
    let absent = (times.len() < count).then_some(0.0);
    (most.samples > 0).then(|| Spread {
        count: count as u64,
        least: times.values().map(Times::active).chain(absent).fold(f64::INFINITY, f64::min),
        mean,
        most: most.active(),
        busiest: paths.of(busiest),
        is_sure: most.active() - mean > sure_among(count) * most.error(),
    })
}

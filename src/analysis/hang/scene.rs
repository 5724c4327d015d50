//! Where each rank stood at the end, and since when.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::{STILL, Stop};
use crate::analysis::frames::{FURTHEST_CALLER, paths_of_rows};
use crate::analysis::places::{CallSite, SourceLine};
use crate::analysis::sample_sums::stacks::answerable;
use crate::model::{
    CallId, CallTree, ContainerId, Doing, Owner, PathId, Pattern, ProblemKind, Quirk, Role, Run, Sample,
    StackId, Stance, ThreadState,
};
use crate::settle::Mpi;

/// A rank that stays away for this many times the longest pause before is taken never to come back.
const PATIENCE: f64 = 3.0;
/// So many calls after the first show a pace.
const LEAST_HISTORY: usize = 4;
/// A loop that polls this often, in seconds, has no time for work.
const TIGHT_LOOP: f64 = 5e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stand {
    /// It has gone on beyond its records.
    Unknown,
    /// Its process ended well before the others.
    Dead,
    /// It has come to `MPI_Finalize`.
    Finalized,
    Away,
    Waiting,
}

/// The end of one thread.
pub(super) struct Last<'a> {
    pub call: CallId,
    pub stance: Option<&'a Stance>,
    /// It is in a call, or does nothing but poll.
    pub is_waiting: bool,
    /// When it last got anywhere.
    since: f64,
    /// How many of its calls came before that.
    earlier_calls: usize,
    samples: &'a [Sample],
}

pub(super) struct Rank<'a> {
    pub stand: Stand,
    /// How long it has stood.
    pub still: f64,
    pub threads: Vec<Last<'a>>,
}

pub(super) struct Scene<'a> {
    pub run: &'a Run,
    pub mpi: &'a Mpi<'a>,
    pub ranks: BTreeMap<u32, Rank<'a>>,
    /// The longest call or computation that did end. None if too few did.
    pub longest_pause: Option<f64>,
    /// Samples tell how long the job went on after its last call.
    pub is_timed: bool,
}

/// Where a rank has been since its last call began or ended.
#[derive(Clone, Debug)]
pub(crate) struct Whereabouts {
    pub rank: u32,
    pub time: f64,
    pub last_call: CallSite,
    pub is_inside: bool,
    /// The function with most of its samples, and whether it was blocked there.
    pub function: Option<(String, SourceLine, bool)>,
}

impl Last<'_> {
    fn samples_since(&self) -> &[Sample] {
        &self.samples[self.samples.partition_point(|sample| sample.time <= self.since)..]
    }

    fn time_since(&self, is_chosen: impl Fn(&Sample) -> bool) -> f64 {
        self.samples_since().iter().filter(|sample| is_chosen(sample)).map(|sample| sample.weight).sum()
    }
}

impl<'a> Scene<'a> {
    /// None for a job that finished, and for a copy that lacks some of its calls.
    pub fn of(run: &'a Run, mpi: &'a Mpi<'a>) -> Option<Self> {
        let stances = run
            .unfinished()
            .iter()
            .map(|own| own.stance.as_ref().map(|stance| ((own.rank, stance.thread), stance)));
        let mut stances: HashMap<_, _> =
            stances.collect::<Option<_>>().filter(|_| !run.unfinished().is_empty())?;
        let samples = run.tables.samples.chunk_by(|a, b| a.container == b.container);
        let samples = HashMap::<ContainerId, _>::from_iter(samples.map(|own| (own[0].container, own)));
        let failed = run.tables.polls.iter().zip(&mpi.ties.polls).filter(|(poll, _)| !poll.has_succeeded);
        let failures =
            HashMap::from_iter(failed.filter_map(|(poll, spot)| Some((spot.call()?, poll.failures))));

        let mut threads = BTreeMap::<u32, Vec<Last>>::new();
        for (index, thread) in (0..).zip(&mpi.threads).filter(|(_, thread)| !thread.rows.is_empty()) {
            let (container, count) = (&run.catalog[thread.container], thread.rows.len());
            let stance = stances.remove(&(container.rank?, container.thread?));
            if stance.is_some_and(|stance| stance.calls != count) {
                return None;
            }
            let is_inside = stance.is_some_and(|stance| stance.doing == Doing::Call);
            let last = Last {
                call: CallId { thread: index, number: count as u32 - 1 },
                stance,
                is_waiting: is_inside,
                since: if is_inside { thread.enter(count - 1) } else { thread.leave(count - 1) },
                earlier_calls: count - usize::from(is_inside),
                samples: samples.get(&thread.container).copied().unwrap_or_default(),
            };
            threads.entry(container.rank?).or_default().push(with_spin(last, run, mpi, &failures));
        }
        let longest_pause =
            threads.values().flatten().filter_map(|last| longest_pause(last, mpi)).reduce(f64::max);
        let ranks = threads.into_iter().map(|(rank, threads)| (rank, Rank::of(threads, run, mpi))).collect();
        stances.is_empty().then_some(Self { run, mpi, ranks, longest_pause, is_timed: run.has_profile() })
    }

    /// Whether a rank has stood for much longer than anything took before.
    pub fn is_overdue(&self, rank: &Rank) -> bool {
        self.longest_pause.is_some_and(|pause| rank.still >= STILL.max(PATIENCE * pause))
    }

    pub fn is_running(&self) -> bool {
        self.run.unfinished().iter().filter_map(|own| own.stance.as_ref()).any(|stance| stance.is_alive)
    }

    pub fn site(&self, call: CallId) -> CallSite {
        CallSite::of(call, self.mpi, &self.run.catalog.names)
    }

    /// Where its thread reaches a call's line in several ways, the nearest caller's line that tells this way from one.
    pub fn via(&self, call: CallId) -> Option<String> {
        let thread = self.mpi.thread(call);
        let tree = CallTree::of(std::slice::from_ref(thread.states));
        let own = paths_of_rows(&tree, thread.states)[thread.rows[call.number as usize] as usize];
        let place = |path: PathId| (tree[path].name, tree[path].location);
        let parting = |other: PathId| {
            let mut pairs = tree.lineage(own).zip(tree.lineage(other)).take(FURTHEST_CALLER);
            pairs.position(|(own, other)| place(own) != place(other)).filter(|&depth| depth > 0)
        };
        let caller = tree.lineage(own).nth(tree.paths().filter_map(parting).min()?)?;
        tree[caller].location.brief(&self.run.catalog.names)
    }

    /// The first to call for the end.
    pub fn aborted(&self) -> Option<Stop> {
        let calls =
            self.ranks.iter().flat_map(|(&rank, own)| own.threads.iter().map(move |last| (rank, last.call)));
        let aborts = calls.filter(|&(_, call)| self.mpi.quirk(call) == Quirk::Aborts);
        let (rank, call) = aborts.min_by(|a, b| self.mpi.enter(a.1).total_cmp(&self.mpi.enter(b.1)))?;
        Some(Stop::Aborted(rank, self.site(call)))
    }

    /// Why a job ended that neither hung nor aborted.
    pub fn stop(&self) -> Stop {
        let away = self.ranks.iter().filter(|(_, rank)| rank.stand == Stand::Away && rank.still >= STILL);
        let stills = self.ranks.values().filter(|rank| rank.stand != Stand::Finalized).map(|rank| rank.still);
        match (away.max_by(|a, b| a.1.still.total_cmp(&b.1.still)), stills.reduce(f64::min)) {
            (Some((&rank, _)), _) => Stop::MayBeSlow(self.whereabouts(rank), self.longest_pause),
            _ if !self.is_timed => Stop::Untimed,
            (_, Some(still)) if still >= STILL => Stop::Unexplained(still),
            _ => Stop::Moving,
        }
    }

    pub fn whereabouts(&self, rank: u32) -> Whereabouts {
        let Rank { threads, still, stand } = &self.ranks[&rank];
        let last =
            threads.iter().find(|own| own.is_waiting == (*stand == Stand::Waiting)).unwrap_or(&threads[0]);
        let samples = last.samples_since();
        // A dead rank is known by its end, and a living one by where it stays.
        let samples =
            if *stand == Stand::Dead { &samples[samples.len().saturating_sub(1)..] } else { samples };
        let function = self.main_function(samples).filter(|_| !last.is_waiting);
        Whereabouts {
            rank,
            time: *still,
            last_call: self.site(last.call),
            is_inside: last.is_waiting,
            function,
        }
    }

    fn main_function(&self, samples: &[Sample]) -> Option<(String, SourceLine, bool)> {
        let catalog = &self.run.catalog;
        let (answerable, mut times) = (answerable(&catalog.stacks), BTreeMap::<_, f64>::new());
        for sample in
            samples.iter().filter(|own| own.stack != StackId::EMPTY && own.state != ThreadState::Queued)
        {
            let caller = Some(catalog.stacks[sample.stack].caller)
                .filter(|&own| own != StackId::EMPTY && catalog.stacks.is_in_mpi(sample.stack));
            let key =
                (answerable[caller.unwrap_or(sample.stack).index()], sample.state == ThreadState::Blocked);
            *times.entry(key).or_default() += sample.weight;
        }
        let ((stack, is_blocked), _) = times.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let frame = &catalog.stacks[stack];
        Some((
            catalog.names.text(frame.function).into(),
            SourceLine::of(frame.location, &catalog.names),
            is_blocked,
        ))
    }
}

/// A program may work by the clock of `MPI_Wtime`.
fn communicates(sample: &Sample, run: &Run, mpi: &Mpi) -> bool {
    let frame = run.catalog.stacks.frames(sample.stack).next().filter(|frame| frame.owner == Owner::Mpi);
    frame.is_some_and(|own| {
        mpi.function_of(own.function).is_none_or(|own| own.role != Role::Local || own.quirk != Quirk::None)
    })
}

/// A thread that works between its polls gets on. One that spins or sleeps there waits.
fn with_spin<'a>(last: Last<'a>, run: &Run, mpi: &Mpi, failures: &HashMap<CallId, u64>) -> Last<'a> {
    if last.stance.is_none_or(|stance| stance.doing != Doing::Polls) {
        return last;
    }
    let calls = (1..=last.call.number).rev().map(|number| CallId { number, ..last.call });
    let polls = Vec::from_iter(calls.map_while(|call| Some((call, *failures.get(&call)?))));
    let Some(&(first, _)) = polls.last() else { return last };
    let spin =
        Last { is_waiting: true, since: mpi.enter(first), earlier_calls: first.number as usize, ..last };
    let end = spin.samples.last().map_or(last.since, |sample| sample.time.max(last.since));
    let (length, count) = (end - spin.since, polls.iter().map(|&(_, count)| count as f64).sum::<f64>());
    let polled: f64 = polls.iter().map(|&(call, _)| mpi.leave(call) - mpi.enter(call)).sum();
    let does_io = |stack| run.catalog.stacks.frames(stack).any(|frame| frame.does_io(&run.catalog.names));
    let rests = |own: &Sample| {
        communicates(own, run, mpi) || own.state == ThreadState::Blocked && !does_io(own.stack)
    };
    // Without a core, a thread shows neither work nor rest.
    let has_core = |own: &Sample| own.state != ThreadState::Queued;
    let (rested, shown) = match run.has_profile() {
        true => (spin.time_since(|own| has_core(own) && rests(own)), spin.time_since(has_core)),
        false => (polled, length),
    };
    let is_idle = rested >= shown / 2.0 || count * TIGHT_LOOP >= shown;
    if is_idle && end - last.since <= length / 2.0 { spin } else { last }
}

fn longest_pause(last: &Last, mpi: &Mpi) -> Option<f64> {
    let thread = mpi.thread(last.call);
    let times = (0..last.earlier_calls).flat_map(|call| [thread.enter(call), thread.leave(call)]);
    // The first call starts MPI, which says nothing of the program's pace.
    let pauses = times.skip(1).chain([last.since]).tuple_windows().map(|(from, to)| to - from);
    pauses.reduce(f64::max).filter(|_| last.earlier_calls > LEAST_HISTORY)
}

impl<'a> Rank<'a> {
    fn of(threads: Vec<Last<'a>>, run: &Run, mpi: &Mpi) -> Self {
        let stances = || threads.iter().filter_map(|last| last.stance);
        let since = threads.iter().map(|last| last.since).fold(f64::MIN, f64::max);
        let has_all_samples = run.has_profile()
            && [ProblemKind::SAMPLING_STOPPED, ProblemKind::DAMAGED_SAMPLES]
                .iter()
                .all(|kind| run.problems.count(kind) == 0);
        let last_sample = threads.iter().filter_map(|last| Some(last.samples.last()?.time)).reduce(f64::max);
        let death = last_sample.map(|time| time.max(since)).filter(|time| {
            has_all_samples && run.span().1 - time >= STILL && stances().all(|stance| !stance.is_alive)
        });
        let still = death.unwrap_or(run.span().1) - since;

        let mostly = |last: &Last, is_so: &dyn Fn(&Sample) -> bool| {
            !last.is_waiting && last.time_since(is_so) > last.time_since(|_| true) / 2.0
        };
        let has_lost_calls = |last: &Last| {
            let polled = last.stance.is_some_and(|stance| stance.doing == Doing::Polls);
            !polled && still >= STILL && mostly(last, &|sample| communicates(sample, run, mpi))
        };
        let works = |last: &Last| {
            last.samples.last().is_some_and(|own| own.time > since)
                && mostly(last, &|sample| sample.state == ThreadState::Running)
        };
        let is_waiting = threads.iter().any(|last| last.is_waiting) && !threads.iter().any(works);
        let stand = if threads.iter().any(|last| mpi.role(last.call) == Role::Collective(Pattern::Finalize)) {
            Stand::Finalized
        } else if stances().next().is_none()
            || stances().any(|own| own.doing == Doing::Unknown)
            || threads.iter().any(has_lost_calls)
        {
            Stand::Unknown
        } else if death.is_some() && !(is_waiting && still >= STILL) {
            Stand::Dead
        } else if is_waiting {
            Stand::Waiting
        } else {
            Stand::Away
        };
        Self { stand, still: if stand == Stand::Unknown { 0.0 } else { still }, threads }
    }
}

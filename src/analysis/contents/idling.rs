//! Why the threads of a rank are idle: a slow thread, a serial part, or regions that are uneven by turns.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::functions::hottest;
use crate::analysis::places::SourceLine;
use crate::analysis::sample_sums::stacks::answerable;
use crate::analysis::sample_sums::teams::{Member, Team, Teams};
use crate::analysis::sample_sums::{SampleSums, Times, sure_among};
use crate::analysis::total::ratio;
use crate::model::{Catalog, ContainerId, ContainerPaths, Location, NameId, Owner, StackId};

/// A rank's threads must lose this share of its time. Less comes of cores that differ in speed.
const LEAST_OF_RANK: f64 = 0.1;

/// The ranks whose threads are idle for one reason.
#[derive(Clone, Debug)]
pub(crate) struct Idling {
    /// That of the rank which loses most.
    pub reason: Reason,
    pub ranks: Vec<u32>,
    /// The idle time of a rank's mean thread, summed over the ranks.
    pub time: f64,
    /// That, as a share of the time of these ranks.
    pub share: f64,
}

#[derive(Clone, Debug)]
pub(crate) enum Reason {
    SlowThread {
        thread: String,
        is_main: bool,
        work: f64,
        others: f64,
        extra: Option<Extra>,
    },
    /// The main thread runs code that no other does.
    Serial(Option<Extra>),
    /// Even the busiest thread waits in the runtime.
    ByTurns,
}

/// The function with most of a thread's extra time.
#[derive(Clone, Debug)]
pub(crate) struct Extra {
    pub function: String,
    pub at: SourceLine,
    /// The function that calls it for most of that time.
    pub caller: Option<String>,
    pub share: f64,
}

impl Reason {
    pub fn extra(&self) -> Option<&Extra> {
        match self {
            Self::SlowThread { extra, .. } | Self::Serial(extra) => extra.as_ref(),
            Self::ByTurns => None,
        }
    }
}

/// Stacks outside the runtimes, each the one that answers for its time.
type Work = Vec<(StackId, Times)>;

struct Inquest<'a> {
    catalog: &'a Catalog,
    paths: &'a ContainerPaths<'a>,
    work: HashMap<ContainerId, Work>,
}

/// The most time first.
pub(crate) fn idling(
    catalog: &Catalog,
    spent: &SampleSums,
    teams: &Teams,
    paths: &ContainerPaths,
) -> Vec<Idling> {
    let hybrid = Vec::from_iter(teams.list.iter().filter(|team| team.is_hybrid));
    if hybrid.is_empty() {
        return Vec::new();
    }
    let (answerable, mut inquest) =
        (answerable(&catalog.stacks), Inquest { catalog, paths, work: HashMap::default() });
    for (thread, stack, times) in spent.iter().filter(|&(_, stack, _)| stack != StackId::EMPTY) {
        if matches!(catalog.stacks[stack].owner, Owner::Program | Owner::System) {
            inquest.work.entry(thread).or_default().push((answerable[stack.index()], times));
        }
    }
    let mut found =
        Vec::from_iter(hybrid.iter().flat_map(|team| inquest.losses(team).map(move |loss| (team, loss))));
    found.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
    let mut alike: indexmap::IndexMap<_, (Idling, f64)> = Default::default();
    for (team, (reason, time)) in found {
        let key = (std::mem::discriminant(&reason), reason.extra().map(|extra| extra.function.clone()));
        let fresh = Idling { reason, ranks: Vec::new(), time: 0.0, share: 0.0 };
        let (idling, lifetimes) = alike.entry(key).or_insert((fresh, 0.0));
        idling.ranks.extend(catalog[team.rank].rank);
        idling.time += time;
        *lifetimes += team.lifetime();
        idling.share = ratio(idling.time, *lifetimes, 0.0);
    }
    let mut all = Vec::from_iter(alike.into_values().map(|(idling, _)| idling));
    all.iter_mut().for_each(|idling| idling.ranks.sort_unstable());
    all.sort_by(|a, b| b.time.total_cmp(&a.time));
    all
}

impl Inquest<'_> {
    fn losses(&self, team: &Team) -> impl Iterator<Item = (Reason, f64)> + use<> {
        let useful = team.useful(team.outside_mpi);
        let busiest = (0..useful.len()).rev().max_by(|&a, &b| useful[a].total_cmp(&useful[b])).unwrap_or(0);
        let least = LEAST_OF_RANK * team.lifetime();
        let uneven = useful[busiest] - useful.iter().sum::<f64>() / useful.len() as f64;
        let reason = if uneven > least { self.why_busiest(team, busiest) } else { None };
        let by_turns = team.outside_mpi - useful[busiest];
        // Threads that take turns on a core wait for each other too, however even their work.
        let queued: f64 = team.members.iter().map(|member| member.queued_outside_mpi).sum();
        let waits = |member: &Member| member.idle_in_openmp() - (queued - member.queued_outside_mpi) > least;
        let waits_in_runtime = team.members.iter().all(waits);
        let by_turns = (waits_in_runtime && by_turns > least).then_some((Reason::ByTurns, by_turns));
        reason.map(|reason| (reason, uneven)).into_iter().chain(by_turns)
    }

    /// None if sampling alone may have made it the busiest.
    fn why_busiest(&self, team: &Team, busiest: usize) -> Option<Reason> {
        let member = &team.members[busiest];
        let others = team.members.iter().filter(|other| !std::ptr::eq(*other, member));
        let (count, of_others) =
            (others.clone().count() as f64, others.clone().map(|own| own.in_program).sum::<Times>());
        let (work, mean) = (team.work(&member.in_program), team.work(&of_others) / count);
        if work - mean
            <= sure_among(team.members.len()) * member.in_program.error().hypot(of_others.error() / count)
        {
            return None;
        }
        let (own, theirs) =
            (self.work_of(member), Work::from_iter(others.flat_map(|other| self.work_of(other))));
        let alone = if member.calls_mpi { self.outside_regions(&own, &theirs) } else { Work::new() };
        let serial = team.work(&alone.iter().map(|&(_, times)| times).sum());
        if serial > (work - mean) / 2.0 {
            return Some(Reason::Serial(self.extra(team, [&alone, &Work::new()], serial)));
        }
        Some(Reason::SlowThread {
            thread: self.paths.of(member.threads[0]),
            is_main: member.threads[0] == team.rank,
            work,
            others: mean,
            extra: self.extra(team, [&own, &theirs], work - mean),
        })
    }

    fn work_of(&self, member: &Member) -> Work {
        member.threads.iter().filter_map(|thread| self.work.get(thread)).flatten().copied().collect()
    }

    /// The stacks of workers begin in a parallel region. Those of the main thread that pass no such line are serial.
    fn outside_regions(&self, main: &Work, workers: &Work) -> Work {
        let lines = |stack: StackId| {
            let frames = self.catalog.stacks.frames(stack).filter(|frame| frame.owner == Owner::Program);
            frames.map(|frame| (frame.function, frame.location))
        };
        let regions = HashSet::from_iter(workers.iter().filter_map(|&(stack, _)| lines(stack).last()));
        main.iter().copied().filter(|&(stack, _)| !lines(stack).any(|line| regions.contains(&line))).collect()
    }

    /// Where one member worked longer than the mean of the others, by `whole` in all.
    fn extra(&self, team: &Team, sides: [&Work; 2], whole: f64) -> Option<Extra> {
        let (stacks, names) = (&self.catalog.stacks, &self.catalog.names);
        let (function, time) = self.largest_excess(team, sides, |stack| Some(stacks[stack].function))?;
        let caller = |stack: StackId| {
            let mut frames = stacks.frames(stack).filter(|_| stacks[stack].function == function);
            frames
                .find(|frame| frame.owner == Owner::Program && frame.function != function)
                .map(|frame| frame.function)
        };
        let caller = self.largest_excess(team, sides, caller).filter(|&(_, part)| part > time / 2.0);
        let mut lines = HashMap::<Location, Times>::default();
        for &(stack, times) in sides[0].iter().filter(|&&(stack, _)| stacks[stack].function == function) {
            *lines.entry(stacks[stack].location).or_default() += times;
        }
        Some(Extra {
            function: names.text(function).into(),
            at: hottest(&lines, names).into_iter().next()?.at,
            caller: caller.map(|(caller, _)| names.text(caller).into()),
            share: (time / whole).min(1.0),
        })
    }

    fn largest_excess(
        &self,
        team: &Team,
        sides: [&Work; 2],
        name: impl Fn(StackId) -> Option<NameId>,
    ) -> Option<(NameId, f64)> {
        let mut sums = BTreeMap::<NameId, [Times; 2]>::new();
        for (side, work) in sides.into_iter().enumerate() {
            let named = work.iter().filter_map(|&(stack, times)| Some((name(stack)?, times)));
            named.for_each(|(name, times)| sums.entry(name).or_default()[side] += times);
        }
        let (others, names) = ((team.members.len() - 1) as f64, &self.catalog.names);
        let excesses = sums
            .into_iter()
            .map(|(name, [own, theirs])| (name, team.work(&own) - team.work(&theirs) / others));
        excesses.max_by(|a, b| a.1.total_cmp(&b.1).then_with(|| names[b.0].cmp(&names[a.0])))
    }
}

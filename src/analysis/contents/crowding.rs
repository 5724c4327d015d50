//! Ranks and threads that compete for cores, and what their bindings say of the cause.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use itertools::Itertools;

use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sample_sums::teams::{Member, Team, Teams};
use crate::analysis::total::ratio;
use crate::model::{Catalog, ContainerId, NameId, Run, ThreadState};

/// The waiting must hold up a rank for this share of its time,
const LEAST_OF_RANK: f64 = 0.1;
/// and for this many seconds. Less is a few turns of the scheduler.
const LEAST_TIME: f64 = 0.05;

/// The ranks that wait for cores for one kind of cause.
#[derive(Clone, Debug)]
pub(crate) struct Crowding {
    pub cause: Cause,
    /// That of the rank which loses most, if the bindings show one.
    pub crowd: Option<Crowd>,
    pub ranks: Vec<u32>,
    /// How long a rank's mean thread waited, summed over the ranks.
    pub queued: f64,
    /// That, as a share of the time of these ranks.
    pub share: f64,
    /// The part of `queued` that held up work.
    pub cost: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    RanksOnOneCore,
    TooManyRanks,
    /// One rank has more threads than cores.
    NarrowBinding,
    TooManyThreads,
    /// The bindings leave a core for each thread.
    Others,
    Unknown,
}

/// More threads than the cores that they are bound to.
#[derive(Clone, Debug)]
pub(crate) struct Crowd {
    pub host: String,
    /// Such as `0-3,8`.
    pub cores: String,
    pub core_count: u64,
    pub ranks: Vec<u32>,
    pub threads: u64,
    /// The share of the cores' time in which these threads ran.
    pub usage: f64,
    /// The waiting of the rank that waits least.
    least_queued: f64,
}

struct Cores(Vec<RangeInclusive<u32>>);

impl Cores {
    fn parse(text: &str) -> Option<Self> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
        };
        text.split(',').map(range).collect::<Option<_>>().map(Self)
    }

    fn count(&self) -> u64 {
        self.0.iter().map(|range| u64::from(range.end() - range.start()) + 1).sum()
    }

    fn holds(&self, other: &Self) -> bool {
        let is_held = |part: &RangeInclusive<u32>| {
            self.0.iter().any(|own| own.contains(part.start()) && own.contains(part.end()))
        };
        other.0.iter().all(is_held)
    }
}

/// The threads of one host that are bound alike.
struct Binding {
    text: String,
    cores: Cores,
    /// The index of each thread's team.
    teams: Vec<usize>,
}

fn queued(team: &Team) -> f64 {
    team.mean(|member| member.all().get(ThreadState::Queued))
}

/// That of the chosen ranks, the dearest first. `teams` are those of all, since any may take a core.
pub(crate) fn crowding(run: &Run, teams: &Teams) -> Vec<Crowding> {
    let catalog = &run.catalog;
    let (crowds, crowd_of) = crowds(catalog, &teams.list);
    let beyond_phase = crowds_beyond_phase(run);
    let mut losers = Vec::new();
    for (index, team) in teams.list.iter().enumerate().filter(|(_, team)| run.is_chosen(team.rank)) {
        let crowd = crowd_of.get(&index).map(|&crowd| &crowds[crowd]);
        // Within MPI, a rank may have had nothing to do. But if all of a crowd wait, so does the one that matters.
        let cost =
            team.mean(|member| member.queued_outside_mpi).max(crowd.map_or(0.0, |crowd| crowd.least_queued));
        if cost >= LEAST_TIME.max(LEAST_OF_RANK * team.lifetime()) {
            losers.push((team, crowd.or(beyond_phase.get(&team.rank)), cost));
        }
    }
    losers.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut alike = BTreeMap::<Cause, (Crowding, f64)>::new();
    for (team, crowd, cost) in losers {
        let is_bound = |member: &Member| catalog[member.threads[0]].cores.is_some();
        let otherwise = if team.members.iter().all(is_bound) { Cause::Others } else { Cause::Unknown };
        let cause = crowd.map_or(otherwise, Crowd::cause);
        let fresh = || Crowding {
            cause,
            crowd: crowd.cloned(),
            ranks: Vec::new(),
            queued: 0.0,
            share: 0.0,
            cost: 0.0,
        };
        let (crowding, lifetimes) = alike.entry(cause).or_insert_with(|| (fresh(), 0.0));
        crowding.ranks.extend(catalog[team.rank].rank);
        crowding.queued += queued(team);
        crowding.cost += cost;
        *lifetimes += team.lifetime();
        crowding.share = ratio(crowding.queued, *lifetimes, 0.0);
    }
    let mut all = Vec::from_iter(alike.into_values().map(|(crowding, _)| crowding));
    all.iter_mut().for_each(|crowding| crowding.ranks.sort_unstable());
    all.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    all
}

/// By rank, those of the whole run. A rank that never enters the phase still takes its core.
fn crowds_beyond_phase(run: &Run) -> HashMap<ContainerId, Crowd> {
    if !run.scope().has_phase {
        return HashMap::default();
    }
    let teams = Teams::of_run(run.whole(), &SampleSums::of(&run.whole().tables)).list;
    let (crowds, crowd_of) = crowds(&run.whole().catalog, &teams);
    crowd_of.into_iter().map(|(team, crowd)| (teams[team].rank, crowds[crowd].clone())).collect()
}

/// All crowds, and for each team that is in any, the one with the most threads for a core.
fn crowds(catalog: &Catalog, teams: &[Team]) -> (Vec<Crowd>, HashMap<usize, usize>) {
    let (mut crowds, mut crowd_of) = (Vec::<Crowd>::new(), HashMap::<usize, usize>::default());
    for (host, bindings) in bindings(catalog, teams) {
        for Binding { text, cores, .. } in &bindings {
            let within = bindings.iter().filter(|other| cores.holds(&other.cores));
            let threads = Vec::from_iter(within.flat_map(|binding| &binding.teams).copied());
            if threads.len() as u64 <= cores.count() {
                continue;
            }
            let members = threads.iter().copied().unique();
            let used = |team: &Team| {
                ratio(team.members.iter().map(|member| member.all().on_cpu()).sum(), team.lifetime(), 0.0)
            };
            let crowd = Crowd {
                usage: members.clone().map(|team| used(&teams[team])).sum::<f64>() / cores.count() as f64,
                host: catalog.names.text(host).into(),
                cores: text.clone(),
                core_count: cores.count(),
                ranks: members.clone().filter_map(|team| catalog[teams[team].rank].rank).sorted().collect(),
                threads: threads.len() as u64,
                least_queued: members.clone().map(|team| queued(&teams[team])).fold(f64::INFINITY, f64::min),
            };
            for team in members {
                if crowd_of.get(&team).is_none_or(|&known| crowds[known].load() < crowd.load()) {
                    crowd_of.insert(team, crowds.len());
                }
            }
            crowds.push(crowd);
        }
    }
    (crowds, crowd_of)
}

/// For each host, in order of their first threads.
fn bindings(catalog: &Catalog, teams: &[Team]) -> HashMap<NameId, Vec<Binding>> {
    let mut alike: indexmap::IndexMap<(NameId, NameId), Vec<usize>> = Default::default();
    for (index, team) in teams.iter().enumerate() {
        let threads = team.members.iter().map(|member| &catalog[member.threads[0]]);
        let keys = threads.filter_map(|thread| thread.host.zip(thread.cores));
        keys.for_each(|key| alike.entry(key).or_default().push(index));
    }
    let mut hosts = HashMap::<NameId, Vec<Binding>>::default();
    for ((host, cores), teams) in alike {
        let text = catalog.names.text(cores).into_owned();
        hosts.entry(host).or_default().extend(Cores::parse(&text).map(|cores| Binding {
            text,
            cores,
            teams,
        }));
    }
    hosts
}

impl Crowd {
    fn load(&self) -> f64 {
        self.threads as f64 / self.core_count as f64
    }

    fn cause(&self) -> Cause {
        match self.ranks.len() as u64 {
            0 | 1 => Cause::NarrowBinding,
            _ if self.core_count == 1 => Cause::RanksOnOneCore,
            ranks if ranks > self.core_count => Cause::TooManyRanks,
            _ => Cause::TooManyThreads,
        }
    }
}

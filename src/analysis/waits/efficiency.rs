//! The POP efficiencies, between `MPI_Init` and `MPI_Finalize`.
//!
//! A choice of ranks sets only the mean useful time. Among themselves, ranks that all wait for another would seem
//! well balanced, and their waiting a matter of communication.

use foldhash::HashMap;
use serde::Serialize;

use super::{Study, ideal};
use crate::analysis::period::Part;
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::total::ratio;
use crate::model::ContainerId;
use crate::settle::Thread;

/// Each from 0 to 1. POP accepts values above 0.8. Useful time is that outside MPI and, for threads that share the
/// work of a rank, outside the OpenMP runtime.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Efficiency {
    /// The mean useful time over the run's time: `load_balance` times `communication`.
    pub parallel: f64,
    /// The mean useful time over the largest.
    pub load_balance: f64,
    /// The largest over the run's time: `serialisation` times `transfer`.
    pub communication: f64,
    /// The largest over the run's time on an ideal network.
    pub serialisation: f64,
    /// The time on an ideal network over the real one.
    pub transfer: f64,
    #[serde(skip)]
    pub(crate) hybrid: Option<Hybrid>,
    #[serde(skip)]
    pub(crate) times: Times,
}

/// What the efficiencies are quotients of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Times {
    pub real: f64,
    ideal: f64,
    /// Of the workers' useful times.
    pub mean: f64,
    /// That of the chosen ranks.
    chosen: f64,
    most: f64,
    /// The threads that call MPI or share its work.
    pub workers: usize,
    /// The least time of a rank before `MPI_Init` and after `MPI_Finalize`. No other field has it.
    pub beyond: f64,
}

/// POP's multiplicative model: each factor of the whole is that of `mpi` times that of `threads`.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Hybrid {
    /// With all time outside MPI as useful.
    pub mpi: Factors,
    /// What the threads add. These are quotients, and may exceed 1.
    pub threads: Factors,
}

/// The first level of [`Efficiency`].
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Factors {
    /// `load_balance` times `communication`.
    pub parallel: f64,
    /// The mean useful time over the largest.
    pub load_balance: f64,
    /// The largest over the run's time.
    pub communication: f64,
}

impl Efficiency {
    /// For a window that lies before the end of `MPI_Init`, or after the start of `MPI_Finalize`.
    fn unknown(times: Times) -> Self {
        let [parallel, load_balance, communication, serialisation, transfer] = [f64::NAN; 5];
        Self { parallel, load_balance, communication, serialisation, transfer, hybrid: None, times }
    }
}

impl Factors {
    fn of(study: &Study, useful: &[Useful], real: f64) -> Self {
        let (mean, most) = (mean_of_chosen(study, useful), most(useful));
        Self {
            parallel: ratio(mean, real, 1.0),
            load_balance: ratio(mean, most, 1.0),
            communication: ratio(most, real, 1.0),
        }
    }

    fn over(self, other: Self) -> Self {
        Self {
            parallel: ratio(self.parallel, other.parallel, 1.0),
            load_balance: ratio(self.load_balance, other.load_balance, 1.0),
            communication: ratio(self.communication, other.communication, 1.0),
        }
    }
}

/// A worker's thread or rank, and its useful time.
type Useful = (ContainerId, f64);

fn most(useful: &[Useful]) -> f64 {
    useful.iter().map(|&(_, time)| time).fold(f64::NEG_INFINITY, f64::max)
}

fn mean_of_chosen(study: &Study, useful: &[Useful]) -> f64 {
    let chosen = useful.iter().filter(|&&(id, _)| study.run.is_chosen(id)).map(|&(_, time)| time);
    chosen.clone().sum::<f64>() / chosen.count() as f64
}

fn outside_mpi(study: &Study, thread: &Thread, part: &Part) -> f64 {
    let times = study.run.times_of(thread.container);
    let time = |from, to| times.time_within(from, to);
    let in_mpi: f64 = part.calls.clone().map(|call| time(thread.enter(call), thread.leave(call))).sum();
    (time(part.start, part.end) - in_mpi).max(0.0)
}

impl Times {
    /// As if every thread also worked for so long.
    pub fn with_more_work(self, time: f64) -> Self {
        Self {
            real: self.real + time,
            ideal: self.ideal + time,
            mean: self.mean + time,
            chosen: self.chosen + time,
            most: self.most + time,
            ..self
        }
    }

    pub fn efficiency(self) -> Efficiency {
        Efficiency {
            parallel: ratio(self.chosen, self.real, 1.0),
            load_balance: ratio(self.chosen, self.most, 1.0),
            communication: ratio(self.most, self.real, 1.0),
            serialisation: ratio(self.most, self.ideal, 1.0),
            transfer: ratio(self.ideal, self.real, 1.0),
            hybrid: None,
            times: self,
        }
    }
}

pub(super) fn efficiency(study: &Study) -> Efficiency {
    let threads = &study.calls.threads;
    let parts = Vec::from_iter(threads.iter().map(|thread| Part::of(study.run, thread)));
    let savings = ideal::savings(study, &Vec::from_iter(parts.iter().map(|part| part.calls.clone())));
    let active = Vec::from_iter(
        (0..threads.len())
            .filter(|&thread| !threads[thread].rows.is_empty() && !study.times_of(thread).is_empty()),
    );
    let largest =
        |of: &dyn Fn(usize) -> f64| active.iter().copied().map(of).fold(f64::NEG_INFINITY, f64::max);

    let start = -largest(&|thread| -parts[thread].start);
    let elapsed = |thread: usize| study.times_of(thread).time_within(start, parts[thread].end);
    let real = largest(&elapsed);
    let of_caller =
        |&thread: &usize| (threads[thread].container, outside_mpi(study, &threads[thread], &parts[thread]));
    let callers = Vec::from_iter(active.iter().map(of_caller));
    let of_threads = useful_of_threads(study, &callers, real);
    let useful = of_threads.as_deref().unwrap_or(&callers);
    let (whole, mpi) = (Factors::of(study, useful, real), Factors::of(study, &callers, real));
    let ideal = largest(&|thread| elapsed(thread) - savings[thread]).min(real).max(most(useful));
    let (workers, beyond) =
        (useful.len(), parts.iter().filter_map(|part| part.beyond).reduce(f64::min).unwrap_or(0.0));
    let times = Times {
        real,
        ideal,
        mean: useful.iter().map(|&(_, time)| time).sum::<f64>() / workers as f64,
        chosen: mean_of_chosen(study, useful),
        most: most(useful),
        workers,
        beyond,
    };
    if real <= 0.0 && study.run.scope().has_window {
        return Efficiency::unknown(times);
    }
    Efficiency {
        hybrid: of_threads.is_some().then(|| Hybrid { mpi, threads: whole.over(mpi) }),
        ..times.efficiency()
    }
}

/// The useful time of every working thread, from the time outside MPI of those that call it. None if no rank is hybrid.
fn useful_of_threads(study: &Study, callers: &[Useful], real: f64) -> Option<Vec<Useful>> {
    let run = study.narrowed.with_all_ranks();
    let teams = Teams::of_run(run, &SampleSums::of(&run.tables));
    let hybrid = Vec::from_iter(teams.list.iter().filter(|team| team.is_hybrid));
    if hybrid.is_empty() {
        return None;
    }
    let (owners, mut useful) = (study.run.catalog.owners(), Vec::new());
    let mut outside_mpi = HashMap::from_iter(hybrid.iter().map(|team| (team.rank, 0.0_f64)));
    for &(thread, time) in callers {
        match outside_mpi.get_mut(&owners[thread.index()]) {
            Some(longest) => *longest = longest.max(time),
            None => useful.push((thread, time)),
        }
    }
    // Samples go on within `MPI_Finalize`, and are not exact.
    for team in hybrid {
        useful
            .extend(team.useful(outside_mpi[&team.rank]).into_iter().map(|time| (team.rank, time.min(real))));
    }
    Some(useful)
}

//! The POP efficiencies, between `MPI_Init` and `MPI_Finalize`.
//!
//! A choice of ranks sets only the mean useful time. Among themselves, ranks that all wait for another would seem
//! well balanced, and their waiting a matter of communication.

use foldhash::HashMap;
use serde::Serialize;

use super::Subject;
use crate::analysis::period::Caller;
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::total::ratio;
use crate::model::{ContainerId, Run};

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
    /// The mean useful time of all workers, which tells how the computation scales.
    pub mean_of_all: f64,
    /// That of the chosen ranks, which the efficiencies are about.
    mean_of_chosen: f64,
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
    fn of(run: &Run, useful: &[Useful], real: f64) -> Self {
        let (mean, most) = (mean_of_chosen(run, useful), most(useful));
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

fn mean_of_chosen(run: &Run, useful: &[Useful]) -> f64 {
    let chosen = useful.iter().filter(|&&(id, _)| run.is_chosen(id)).map(|&(_, time)| time);
    chosen.clone().sum::<f64>() / chosen.count() as f64
}

impl Times {
    /// As if every thread also worked for so long.
    pub fn with_more_work(self, time: f64) -> Self {
        Self {
            real: self.real + time,
            ideal: self.ideal + time,
            mean_of_all: self.mean_of_all + time,
            mean_of_chosen: self.mean_of_chosen + time,
            most: self.most + time,
            ..self
        }
    }

    pub fn efficiency(self) -> Efficiency {
        Efficiency {
            parallel: ratio(self.mean_of_chosen, self.real, 1.0),
            load_balance: ratio(self.mean_of_chosen, self.most, 1.0),
            communication: ratio(self.most, self.real, 1.0),
            serialisation: ratio(self.most, self.ideal, 1.0),
            transfer: ratio(self.ideal, self.real, 1.0),
            hybrid: None,
            times: self,
        }
    }
}

/// `savings` has each thread's on an ideal network, and `spent` the samples of all ranks.
pub(super) fn efficiency(
    &Subject { narrowed: run, callers, .. }: &Subject,
    savings: &[f64],
    spent: &SampleSums,
) -> Efficiency {
    let is_active = |(own, _): &(&Caller, &f64)| own.calls > 0 && !run.times_of(own.container).is_empty();
    let active = Vec::from_iter(callers.iter().zip(savings).filter(is_active));
    let start = active.iter().map(|(own, _)| own.part.start).fold(f64::INFINITY, f64::min);
    let elapsed = |own: &Caller| run.times_of(own.container).time_within(start, own.part.end);
    let real = active.iter().map(|(own, _)| elapsed(own)).fold(f64::NEG_INFINITY, f64::max);
    let outside_mpi = Vec::from_iter(active.iter().map(|(own, _)| (own.container, own.useful)));
    let of_threads = useful_of_threads(run.with_all_ranks(), spent, &outside_mpi, real);
    let useful = of_threads.as_deref().unwrap_or(&outside_mpi);
    let (whole, mpi) = (Factors::of(run, useful, real), Factors::of(run, &outside_mpi, real));
    let slowest = active.iter().map(|&(own, saving)| elapsed(own) - saving).fold(f64::NEG_INFINITY, f64::max);
    let ideal = slowest.min(real).max(most(useful));
    let (workers, beyond) =
        (useful.len(), callers.iter().filter_map(|own| own.part.beyond).reduce(f64::min).unwrap_or(0.0));
    let times = Times {
        real,
        ideal,
        mean_of_all: useful.iter().map(|&(_, time)| time).sum::<f64>() / workers as f64,
        mean_of_chosen: mean_of_chosen(run, useful),
        most: most(useful),
        workers,
        beyond,
    };
    if real <= 0.0 && run.scope().has_window {
        return Efficiency::unknown(times);
    }
    Efficiency {
        hybrid: of_threads.is_some().then(|| Hybrid { mpi, threads: whole.over(mpi) }),
        ..times.efficiency()
    }
}

/// The useful time of every working thread, from the time outside MPI of those that call it. None if no rank is hybrid.
fn useful_of_threads(run: &Run, spent: &SampleSums, callers: &[Useful], real: f64) -> Option<Vec<Useful>> {
    let teams = Teams::of_run(run, spent);
    let hybrid = Vec::from_iter(teams.list.iter().filter(|team| team.is_hybrid));
    if hybrid.is_empty() {
        return None;
    }
    let (owners, mut useful) = (run.catalog.owners(), Vec::new());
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

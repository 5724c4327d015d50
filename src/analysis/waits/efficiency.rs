//! The POP efficiencies, between `MPI_Init` and `MPI_Finalize`.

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

impl Factors {
    fn of(useful: &[f64], real: f64) -> Self {
        let (mean, most) = (useful.iter().sum::<f64>() / useful.len() as f64, most(useful));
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

fn most(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn outside_mpi(study: &Study, thread: &Thread, part: &Part) -> f64 {
    let time = |from, to| study.run.time_in_phase(thread.container, from, to);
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
            most: self.most + time,
            ..self
        }
    }

    pub fn efficiency(self) -> Efficiency {
        Efficiency {
            parallel: ratio(self.mean, self.real, 1.0),
            load_balance: ratio(self.mean, self.most, 1.0),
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
        (0..threads.len()).filter(|&thread| !threads[thread].rows.is_empty() && study.has_phase(thread)),
    );
    let largest =
        |of: &dyn Fn(usize) -> f64| active.iter().copied().map(of).fold(f64::NEG_INFINITY, f64::max);

    let start = -largest(&|thread| -parts[thread].start);
    let elapsed = |thread: usize| study.time_in_phase(thread, start, parts[thread].end);
    let real = largest(&elapsed);
    let outside_mpi =
        Vec::from_iter(active.iter().map(|&thread| outside_mpi(study, &threads[thread], &parts[thread])));
    let callers = Vec::from_iter(
        active.iter().map(|&thread| threads[thread].container).zip(outside_mpi.iter().copied()),
    );
    let of_threads = useful_of_threads(study, &callers, real);
    let useful = of_threads.as_deref().unwrap_or(&outside_mpi);
    let (whole, mpi) = (Factors::of(useful, real), Factors::of(&outside_mpi, real));
    let ideal = largest(&|thread| elapsed(thread) - savings[thread]).min(real).max(most(useful));
    let (workers, beyond) =
        (useful.len(), parts.iter().filter_map(|part| part.beyond).reduce(f64::min).unwrap_or(0.0));
    let times = Times {
        real,
        ideal,
        mean: useful.iter().sum::<f64>() / workers as f64,
        most: most(useful),
        workers,
        beyond,
    };
    Efficiency {
        hybrid: of_threads.is_some().then(|| Hybrid { mpi, threads: whole.over(mpi) }),
        ..times.efficiency()
    }
}

/// The useful time of every working thread, from the time outside MPI of those that call it. None if no rank is hybrid.
fn useful_of_threads(study: &Study, callers: &[(ContainerId, f64)], real: f64) -> Option<Vec<f64>> {
    let teams = Teams::of_run(study.narrowed, &SampleSums::of(&study.narrowed.tables));
    let hybrid = Vec::from_iter(teams.list.iter().filter(|team| team.is_hybrid));
    if hybrid.is_empty() {
        return None;
    }
    let (owners, mut useful) = (study.run.catalog.owners(), Vec::new());
    let mut outside_mpi = HashMap::from_iter(hybrid.iter().map(|team| (team.rank, 0.0_f64)));
    for &(thread, time) in callers {
        match outside_mpi.get_mut(&owners[thread.index()]) {
            Some(longest) => *longest = longest.max(time),
            None => useful.push(time),
        }
    }
    // Samples go on within `MPI_Finalize`, and are not exact.
    useful.extend(
        hybrid.iter().flat_map(|team| team.useful(outside_mpi[&team.rank])).map(|time| time.min(real)),
    );
    Some(useful)
}

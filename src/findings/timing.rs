//! A run's time, and what the chain of work that decides it was spent on. `compare` and `scaling` start from this.

use std::ops::Range;

use crate::analysis::bill::{Bill, Item, Window};
use crate::analysis::period::{callers, period};
use crate::analysis::places::SourceLine;
use crate::analysis::waits::{self, efficiency::Efficiency};
use crate::error::Result;
use crate::model::{ContainerId, Run, Scope};

/// That of all ranks, whichever are chosen.
pub(super) struct Timing {
    /// After `MPI_Init` and before `MPI_Finalize`.
    pub period: Range<f64>,
    /// Its length, or that of the phase.
    pub time: f64,
    /// The rest of the run.
    pub start_up: f64,
    /// It adds up to `time`.
    pub bill: Bill,
    pub efficiency: Result<Efficiency>,
}

impl Timing {
    pub fn of(run: &Run, uses_samples: bool) -> Self {
        let callers = callers(run);
        let (run, period, (start, end)) = (run.with_all_ranks(), period(run, &callers), run.whole().span());
        let within = |id: ContainerId| run.times_of(id).time_within(period.start, period.end);
        // Without MPI, nothing ties the threads together, and the one that ends last stands for the run.
        let last_thread = || {
            let ends = run
                .tables
                .states
                .iter()
                .filter_map(|own| Some((own.end.iter().copied().reduce(f64::max)?, own.key.container)));
            Vec::from_iter(ends.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, id)| (id, start..end)))
        };
        let (efficiency, path) = match waits::course(run, &callers) {
            Ok((efficiency, path)) => (Ok(efficiency), path),
            Err(error) => (Err(error), last_thread()),
        };
        let threads = run.uncropped().tables.states.iter().map(|states| states.key.container);
        let time = threads.map(within).reduce(f64::max).unwrap_or(period.end - period.start);
        let clip = |(id, window): Window| (id, window.start.max(period.start)..window.end.min(period.end));
        let mut bill = Bill::of(run, path.into_iter().map(clip), uses_samples);
        bill.complete(time);
        let Scope { has_phase, has_window, .. } = run.scope();
        let start_up = if has_phase || has_window { 0.0 } else { end - start - time };
        Self { period, time, start_up, bill, efficiency }
    }

    pub fn with_start_up(mut self) -> Self {
        self.bill.add(Item::other("start-up and shut-down"), SourceLine::default(), self.start_up, 0.0);
        Self { time: self.time + self.start_up, ..self }
    }
}

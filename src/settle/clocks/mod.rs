//! Brings all ranks onto one clock, so that no message arrives before it was sent.
//!
//! Times that nothing contradicts are left alone. Otherwise each clock gets an offset and a rate from its
//! tightest round trips. What that leaves is mended by moving single arrivals, and what follows them, forwards.

mod evidence;
mod fit;
mod offsets;
mod pushes;
mod retime;

use serde::{Deserialize, Serialize};

pub(crate) use self::offsets::{Bounds, Contradictions, Corrections};
pub(crate) use self::pushes::{Lasting, Pushes};
use crate::model::{Clock, ContainerId, Place, ProblemKind, Run, Tables, TimeUnit};

const SKEW: &ProblemKind = &ProblemKind { name: "clock-skew", action: "aligned the clocks by the messages" };

pub(super) fn repair(run: &mut Run) {
    // A converted run brings the problems of its source along.
    if run.problems.count(SKEW) > 0 || run.time_unit().is_logical() {
        return;
    }
    let (contradictions, start) = (Contradictions::of(run), run.span().0);
    if contradictions.exist {
        let corrections = Corrections::new(&run.catalog, &contradictions, Bounds::of(run, &contradictions));
        corrections.apply(run);
        let pushes = Pushes::of(run, &mut Lasting::default());
        Alignment::complete(run, start, corrections, pushes);
    }
}

/// All that was done to a run's times.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Alignment {
    corrections: Corrections,
    pushes: Pushes,
    shift: f64,
}

impl Alignment {
    /// For a run or an outline that began at `start`, and to which the corrections have been applied.
    pub fn complete(run: &mut Run, start: f64, corrections: Corrections, pushes: Pushes) -> Self {
        retime::retime(run, |container, time| pushes.corrected(container, time));
        let shift = retime::fit_spans(run, start);

        let (start, end) = run.span();
        let (mut largest_distance, mut largest_doubt) = (corrections.largest, 0.0_f64);
        for id in run.catalog.container_ids() {
            let push = pushes.largest(id);
            let doubt = corrections.of(id).doubt.max(push);
            largest_distance = largest_distance.max(push);
            largest_doubt = largest_doubt.max(doubt);
            let number = corrections.clocks[id.index()].0;
            run.catalog[id].clock = Some(Clock { number, doubt: doubt.min(end - start) });
        }
        note(run, largest_distance, largest_doubt);
        Self { corrections, pushes, shift }
    }

    /// Does the same to rows that are read anew.
    pub fn apply(&self, tables: &mut Tables) {
        retime::retime_rows(tables, &|id: ContainerId, time| {
            self.pushes.corrected(id, self.corrections.of(id).line.corrected(time)) + self.shift
        });
    }
}

fn note(run: &mut Run, apart: f64, doubt: f64) {
    let microseconds = |time: f64| time * run.time_unit().size_in(TimeUnit::Microseconds);
    let apart = microseconds(apart);
    let known = if doubt.is_finite() {
        format!("they are now known to within {:.1} µs", microseconds(doubt))
    } else {
        "messages go only one way between some, so waits between those may be too short".into()
    };
    run.problems.note(SKEW, Place::End, || format!("the clocks were up to {apart:.1} µs apart, and {known}"));
}

//! Brings all ranks onto one clock, so that no message arrives before it was sent.
//!
//! Times that nothing contradicts are left alone. Otherwise each clock gets an offset and a rate from its
//! tightest round trips. What that leaves is mended by moving single arrivals, and what follows them, forwards.

mod evidence;
mod offsets;
mod pushes;
mod retime;

use self::evidence::Evidence;
use crate::model::{Place, ProblemKind, Run, TimeUnit};

const SKEW: &ProblemKind = &ProblemKind { name: "clock-skew", action: "aligned the clocks by the messages" };

pub(super) fn repair(run: &mut Run) {
    if run.time_unit().is_logical() || !Evidence::of(run).is_contradicted() {
        return;
    }
    let start = run.span().0;
    let corrections = offsets::estimate(&Evidence::of(run));
    retime::retime(run, |container, time| corrections.line_of(container).corrected(time));
    let pushes = pushes::plan(&Evidence::of(run), run.catalog.containers.len());
    retime::retime(run, |container, time| pushes.corrected(container, time));
    retime::fit_spans(run, start);

    let microseconds = |time: f64| time * run.time_unit().size_in(TimeUnit::Microseconds);
    let apart = microseconds(corrections.largest.max(pushes.largest()));
    let known = match corrections.doubt {
        f64::INFINITY => {
            "messages go only one way between some, so waits between those may be too short".into()
        }
        doubt => format!("they are now known to within {:.1} µs", microseconds(doubt.max(pushes.largest()))),
    };
    run.problems.note(SKEW, Place::End, || format!("the clocks were up to {apart:.1} µs apart, and {known}"));
}

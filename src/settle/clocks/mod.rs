//! Brings all ranks onto one clock, so that no message arrives before it was sent.
//!
//! Times that nothing contradicts are left alone. Otherwise each clock gets an offset and a rate from its
//! tightest round trips. What that leaves is mended by moving single arrivals, and what follows them, forwards.

mod evidence;
mod fit;
mod offsets;
mod pushes;
mod retime;

use self::evidence::Evidence;
use crate::model::{Clock, Place, ProblemKind, Run, TimeUnit};

const SKEW: &ProblemKind = &ProblemKind { name: "clock-skew", action: "aligned the clocks by the messages" };

pub(super) fn repair(run: &mut Run) {
    // A converted run brings the problems of its source along.
    let was_repaired = run.problems.count(SKEW) > 0;
    if was_repaired || run.time_unit().is_logical() || !Evidence::of(run).is_contradicted() {
        return;
    }
    let start = run.span().0;
    let corrections = offsets::estimate(&Evidence::of(run));
    retime::retime(run, |container, time| corrections.of(container).line.corrected(time));
    let pushes = pushes::plan(&Evidence::of(run), run.catalog.containers.len());
    retime::retime(run, |container, time| pushes.corrected(container, time));
    retime::fit_spans(run, start);

    let (start, end) = run.span();
    let mut largest_doubt = 0.0_f64;
    for id in run.catalog.container_ids() {
        let doubt = corrections.of(id).doubt.max(pushes.largest(id));
        largest_doubt = largest_doubt.max(doubt);
        let number = corrections.clocks[id.index()].0;
        run.catalog[id].clock = Some(Clock { number, doubt: doubt.min(end - start) });
    }
    let largest_push = run.catalog.container_ids().map(|id| pushes.largest(id)).fold(0.0, f64::max);
    note(run, corrections.largest.max(largest_push), largest_doubt);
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

//! What makes some steps of the main loop longer than others.

use std::ops::Range;

use super::scaling::label;
use crate::analysis::bill::{Bill, Tally, Window};
use crate::analysis::period::callers;
use crate::analysis::steps::Steps;
use crate::analysis::waits;
use crate::error::Result;
use crate::model::{Run, Spans};

/// Tells what the threads did in each of two lists of windows.
pub(crate) type Teller<'a> = &'a mut dyn FnMut([Vec<Window>; 2]) -> Result<[Tally; 2]>;

pub(super) struct Growth {
    /// That of the function or the state, in full.
    pub name: String,
    /// For a sentence.
    pub label: String,
}

/// As a [`Teller`], for a run or for some of its ranks.
pub(crate) fn tallies(run: &Run, windows: [Vec<Window>; 2]) -> [Tally; 2] {
    windows.map(|own| Tally::of(run, own, run.has_profile()))
}

/// The part of the critical path that has most of the time by which some slow times exceed as many usual ones.
pub(super) fn main_growth(
    run: &Run,
    path: &[Window],
    slow_and_usual: [Vec<Range<f64>>; 2],
    teller: Teller,
) -> Result<Option<Growth>> {
    let spans =
        slow_and_usual.map(|times| Spans::from_iter(times.into_iter().map(|own| (own.start, own.end))));
    let on_path = |spans: &Spans| {
        let clipped =
            path.iter().map(|(id, own)| spans.clipped(own.start, own.end).map(|(from, to)| (*id, from..to)));
        clipped.flatten().collect()
    };
    let [after, before] =
        teller(spans.each_ref().map(on_path))?.map(|own| Bill::of_tally(run, own, run.has_profile()));
    let growths = after.charges.iter().map(|(item, own)| (item, own, own.time - before.time(item)));
    let largest = growths.max_by(|a, b| a.2.total_cmp(&b.2));
    let main = largest.filter(|&(_, _, time)| time > (spans[0].length() - spans[1].length()) / 2.0);
    Ok(main.map(|(item, charge, _)| Growth {
        name: item.name.clone(),
        label: label(item, &charge.hottest_line()),
    }))
}

/// That of the steps on the beat, for a run in memory whose waits are not known yet.
pub(super) fn on_beat(run: &Run, steps: &Steps) -> Option<Growth> {
    let (_, path) = waits::course(run, &callers(run)).ok()?;
    main_growth(run, &path, steps.beats(), &mut |windows| Ok(tallies(run, windows))).ok()?
}

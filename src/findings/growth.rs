//! What makes some steps of the main loop longer than others.

use std::ops::Range;

use itertools::Itertools;

use super::scaling::label;
use crate::analysis::bill::Bill;
use crate::model::Run;
use crate::settle::Calls;

/// The function or the MPI call that has most of the time by which the `slow` windows exceed as many `usual` ones.
pub(super) fn main_growth(run: &Run, slow: &[Range<f64>], usual: &[Range<f64>]) -> Option<String> {
    let threads = Vec::from_iter(
        Calls::of(run).threads.iter().filter(|own| !own.rows.is_empty()).map(|own| own.container),
    );
    let bill = |windows: &[Range<f64>]| {
        Bill::of(run, threads.iter().copied().cartesian_product(windows.iter().cloned()), run.has_profile())
    };
    let length = |windows: &[Range<f64>]| windows.iter().map(|own| own.end - own.start).sum::<f64>();
    let (after, before, extra) = (bill(slow), bill(usual), length(slow) - length(usual));
    let growths = after.charges.iter().map(|(item, own)| (item, own, own.time - before.time(item)));
    // MPI's calls grow by waiting too, so they are to blame only if the program's own time does not explain it.
    let (own, others): (Vec<_>, Vec<_>) =
        growths.filter(|growth| growth.2 > 0.0).partition(|growth| growth.0.is_programs());
    let sum = |growths: &[(_, _, f64)]| growths.iter().map(|growth| growth.2).sum::<f64>();
    let suspects = if sum(&own) > extra / 2.0 { own } else { others };
    let &(item, charge, time) = suspects.iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    (time > sum(&suspects).max(extra) / 2.0).then(|| label(item, &charge.hottest_line()))
}

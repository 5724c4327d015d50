//! What makes some steps of the main loop longer than others.

use std::ops::Range;

use super::scaling::label;
use crate::analysis::bill::{Bill, Window};
use crate::analysis::waits;
use crate::model::{Run, Spans};

/// The part of the critical path that has most of the time by which the `slow` windows exceed as many `usual` ones.
pub(super) fn main_growth(run: &Run, slow: &[Range<f64>], usual: &[Range<f64>]) -> Option<String> {
    let (_, path) = waits::course(run).ok()?;
    let bill = |windows: &[Range<f64>]| {
        let spans = &Spans::from_iter(windows.iter().map(|own| (own.start, own.end)));
        let clip = |(id, own): &Window| {
            Vec::from_iter(spans.clipped(own.start, own.end).map(|(from, to)| (*id, from..to)))
        };
        (Bill::of(run, path.iter().flat_map(clip), run.has_profile()), spans.length())
    };
    let ((after, longer), (before, shorter)) = (bill(slow), bill(usual));
    let growths = after.charges.iter().map(|(item, own)| (item, own, own.time - before.time(item)));
    let (item, charge, time) = growths.max_by(|a, b| a.2.total_cmp(&b.2))?;
    (time > (longer - shorter) / 2.0).then(|| label(item, &charge.hottest_line()))
}

//! The functions that were sampled within a stretch of a thread's time.

use itertools::Itertools;
use serde::Serialize;

use crate::model::{ContainerId, Run, Sample, Span};

const MOST_FUNCTIONS: usize = 5;

#[derive(Serialize)]
pub(crate) struct SampledFunctions {
    count: usize,
    /// The innermost functions that have the most of the samples' time, each with its share.
    functions: Vec<(String, f64)>,
}

pub(crate) fn within(run: &Run, container: ContainerId, (start, end): Span) -> SampledFunctions {
    let (all, catalog) = (&run.tables.samples, &run.catalog);
    let up_to = |time: f64| all.partition_point(|own| (own.container, own.time) <= (container, time));
    let samples = all.get(up_to(start)..up_to(end)).unwrap_or_default();
    let weigh = |own: &Sample| {
        let innermost = catalog.stacks.frames(own.stack).next().map(|frame| frame.function);
        Some((innermost, own.within(start, end)?.weight))
    };
    let times = samples.iter().filter_map(weigh).into_grouping_map().sum();
    let times = Vec::from_iter(times.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))));
    let whole: f64 = times.iter().map(|own| own.1).sum();
    let shares = times.into_iter().take(MOST_FUNCTIONS).map(|(name, time)| {
        (name.map_or_else(|| "(unknown)".into(), |name| catalog.names.text(name).into()), time / whole)
    });
    SampledFunctions { count: samples.len(), functions: shares.collect() }
}

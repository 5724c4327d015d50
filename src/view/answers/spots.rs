//! Finds the call or the stretch of time that shows a finding best.

use std::cmp::Ordering;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use crate::analysis::checks::files::doers_of_io;
use crate::analysis::places::CallSite;
use crate::findings::evidence::Sight;
use crate::model::{Act, CallId, ContainerId, Run, Sample, Span};
use crate::settle::{Calls, Thread};

/// A stretch of a container's time.
pub(super) type Spot = (ContainerId, Span);

/// What the timeline marks for a sight.
pub(super) fn spot(run: &Run, sight: &Sight) -> Option<Spot> {
    let stacks = &run.catalog.stacks;
    match sight {
        &Sight::Call(container, span) => Some((container, span)),
        &Sight::End(rank) => last_calls(run, rank).into_iter().max_by(|a, b| a.1.1.total_cmp(&b.1.1)),
        Sight::Site(site, ranks) => longest_call(run, site, ranks),
        Sight::File(name) => longest_access(run, name),
        Sight::State(state, ranks) => longest_sampled(run, ranks, |sample| sample.state == *state),
        Sight::Function(name, ranks) => {
            let function = run.catalog.names.find(name.as_bytes())?;
            longest_sampled(run, ranks, |own| {
                stacks.frames(own.stack).any(|frame| frame.function == function)
            })
        }
        Sight::Io(name) => {
            let (function, doer) = (run.catalog.names.find(name.as_bytes())?, doers_of_io(run));
            longest_sampled(run, &[], |own| doer(own).is_some_and(|stack| stacks[stack].function == function))
        }
        _ => None,
    }
}

/// The first that makes any call, of a rank or of the run.
pub(super) fn first_thread(run: &Run, rank: Option<u32>) -> Option<ContainerId> {
    last_calls(run, rank).first().map(|&(container, _)| container)
}

/// Those of each thread of a rank, or of the run.
fn last_calls(run: &Run, rank: Option<u32>) -> Vec<Spot> {
    let calls = Calls::of(run);
    let threads =
        calls.threads.iter().filter(|own| rank.is_none() || run.catalog[own.container].rank == rank);
    let last = |own: &Thread| {
        Some((own.container, own.rows.len().checked_sub(1).map(|call| (own.enter(call), own.leave(call)))?))
    };
    threads.filter_map(last).collect()
}

/// `ranks` are in order, and stand for all if there are none.
fn is_among(run: &Run, ranks: &[u32], container: ContainerId) -> bool {
    ranks.is_empty() || run.catalog[container].rank.is_some_and(|rank| ranks.binary_search(&rank).is_ok())
}

/// By their times within the part of the run that is asked about.
fn by_length(run: &Run) -> impl Fn(&Spot, &Spot) -> Ordering + Copy {
    let length = |&(container, (start, end)): &Spot| run.time_in_phase(container, start, end);
    move |a, b| length(a).total_cmp(&length(b)).then(b.0.cmp(&a.0))
}

fn longest_call(run: &Run, site: &CallSite, ranks: &[u32]) -> Option<Spot> {
    let calls = &Calls::of(run);
    let of_thread = |thread: usize| {
        let own = &calls.threads[thread];
        let ids = (0..own.rows.len() as u32).map(|number| CallId { thread: thread as u32, number });
        let sites = ids.clone().map(|call| calls.site(call)).unique();
        let there = HashSet::from_iter(sites.filter(|&own| CallSite::at(own, &run.catalog.names) == *site));
        let spots = ids.filter(|&call| there.contains(&calls.site(call)));
        spots.map(|call| (own.container, (calls.enter(call), calls.leave(call)))).max_by(by_length(run))
    };
    let threads = (0..calls.threads.len()).into_par_iter();
    threads
        .filter(|&own| is_among(run, ranks, calls.threads[own].container))
        .filter_map(of_thread)
        .max_by(by_length(run))
}

fn longest_access(run: &Run, file: &str) -> Option<Spot> {
    let is_the_file =
        |id| run.catalog.communicators.get(id).is_some_and(|own| own.file.as_deref() == Some(file));
    let accesses = run.tables.operations.iter().filter(|own| matches!(own.act, Act::Read | Act::Write));
    let spots = accesses.filter(|own| is_the_file(&own.communicator));
    spots.map(|own| (own.container, (own.start, own.end.max(own.start)))).max_by(by_length(run))
}

/// Of the stretches in which every sample of a thread is a wanted one.
fn longest_sampled(run: &Run, ranks: &[u32], is_wanted: impl Fn(&Sample) -> bool) -> Option<Spot> {
    let threads = run.tables.samples.chunk_by(|a, b| a.container == b.container);
    let chosen = threads.filter(|own| is_among(run, ranks, own[0].container));
    let streaks = chosen.flat_map(|own| own.split(|sample| !is_wanted(sample))).filter(|own| !own.is_empty());
    let spot = |own: &[Sample]| (own[0].container, (own[0].time - own[0].weight, own[own.len() - 1].time));
    streaks.map(spot).max_by(by_length(run))
}

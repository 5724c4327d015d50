//! The function that a thread's samples show at each time.

use itertools::Itertools;

use super::tile::Stretch;
use crate::analysis::sample_sums::is_active;
use crate::model::{Owner, Sample, Spans, StackId, Stacks, ThreadState, sampling_period};
use crate::settle::Thread;

/// The times outside MPI in which a function was sampled, each with the function's name. `samples` are those of one
/// container, which makes the calls of `thread`. `answerable` is indexed by stack.
pub(super) fn streaks(
    samples: &[Sample],
    thread: Option<&Thread>,
    stacks: &Stacks,
    answerable: &[StackId],
) -> Vec<Stretch> {
    let (mut streaks, mut previous) = (Vec::<Stretch>::new(), f64::NEG_INFINITY);
    // The wait for a core is accounted for beside the other samples, at the same instants.
    for sample in samples.iter().filter(|own| own.state != ThreadState::Queued) {
        // Weights only add up over many samples, so a gap of less than one is no gap.
        let is_adjacent = sample.time - 2.0 * sample.weight <= previous;
        let since = if is_adjacent { previous } else { sample.time - sample.weight };
        previous = sample.time;
        let frame = stacks.frames(answerable[sample.stack.index()]).next();
        let Some(frame) = frame.filter(|own| is_active(sample.state) && own.owner != Owner::Mpi) else {
            continue;
        };
        match streaks.last_mut() {
            Some((name, _, end)) if (*name, *end) == (frame.function.0, since) => *end = sample.time,
            _ => streaks.push((frame.function.0, since, sample.time)),
        }
    }
    let Some(thread) = thread else { return streaks };
    let outside = between_long_calls(thread, sampling_period(samples));
    let parts = |(name, from, to): Stretch| outside.clipped(from, to).map(move |(from, to)| (name, from, to));
    streaks.into_iter().flat_map(parts).collect()
}

/// Calls far briefer than a sample are passed over, which keeps the streaks about as few as the samples.
fn between_long_calls(thread: &Thread, period: f64) -> Spans {
    const LEAST_OF_PERIOD: f64 = 0.1;
    let calls = (0..thread.rows.len()).map(|call| [thread.enter(call), thread.leave(call)]);
    let ends = calls.filter(|[enter, leave]| leave - enter >= LEAST_OF_PERIOD * period).flatten();
    [f64::MIN].into_iter().chain(ends).chain([f64::MAX]).tuples().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ContainerId, Location, NameId, StackFrame};

    #[test]
    fn a_wait_for_a_core_does_not_hide_the_sample_beside_it() {
        let (mut stacks, function) = (Stacks::default(), NameId(7));
        let frame = StackFrame {
            caller: StackId::EMPTY,
            function,
            location: Location::default(),
            owner: Owner::Program,
        };
        let stack = stacks.intern(frame);
        let sample = |time, weight, state| Sample { time, weight, container: ContainerId(1), stack, state };
        let samples = [10.0, 20.0]
            .map(|time| [sample(time, 3.0, ThreadState::Queued), sample(time, 10.0, ThreadState::Blocked)]);
        assert_eq!(
            streaks(samples.as_flattened(), None, &stacks, &[StackId::EMPTY, stack]),
            [(7, 0.0, 20.0)]
        );
    }
}

//! Where the ends of messages must lie for Perfetto to draw them right.
//!
//! Perfetto joins slices, not instants: it draws an arrow from the end of one slice to the start of
//! another. So each end gets a mark of no length to hold it. A slice does not own its last
//! nanosecond there, although that is when most receives get their message, so a mark is moved
//! just inside its call.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::{ContainerId, LinkRef, NanosecondClock, Run, Side, States, TrackKey};
use crate::settle::Mpi;

/// One end of an arrow. Times are those of [`NanosecondClock::nanoseconds`].
pub(super) struct End {
    /// The same for both ends of an arrow.
    pub id: usize,
    pub link: LinkRef,
    pub side: Side,
    pub container: ContainerId,
    /// The track of states that it is drawn on, if the container has any.
    pub track: Option<TrackKey>,
    /// The row of the state that it must directly follow in the file, since Perfetto nests what
    /// has no length in the order of the file. Without one, it comes after all states.
    pub follows: Option<usize>,
    pub exact: i64,
    pub drawn: i64,
    /// An arrival that the clocks put before its departure.
    pub is_early: bool,
}

/// An end, and the times at which it can be drawn without leaving its call.
struct Anchor {
    end: End,
    room: RangeInclusive<i64>,
}

struct Placer<'a> {
    run: &'a Run,
    clock: NanosecondClock,
    calls: Mpi<'a>,
    /// For each container that has states, the track that its arrows are drawn on, and its [`sorted_ends`].
    tracks: HashMap<ContainerId, (&'a States, Vec<f64>)>,
}

/// Both ends of every link, with the departure first.
pub(super) fn place_arrows(run: &Run, clock: NanosecondClock) -> Vec<End> {
    let calls = Mpi::of(run);
    let firsts = run.tables.states.iter().unique_by(|states| states.key.container);
    let tracks = firsts.filter_map(|first| {
        let thread = calls.threads.get(calls.thread_of(first.key.container))?;
        let states = if thread.is_course() { first } else { thread.states };
        (states.len() > 0).then(|| (first.key.container, (states, sorted_ends(states))))
    });
    let placer = Placer { run, clock, tracks: tracks.collect(), calls };
    LinkRef::all(&run.tables.links).enumerate().flat_map(|(id, link)| placer.arrow(id, link)).collect()
}

impl Placer<'_> {
    fn arrow(&self, id: usize, link: LinkRef) -> [End; 2] {
        let Anchor { end: mut departure, room: sending } = self.anchor(id, link, Side::Start);
        let Anchor { end: mut arrival, room: receiving } = self.anchor(id, link, Side::End);
        // Perfetto drops an arrow that ends before it starts. The departure yields within its call,
        // and the arrival as far as it must.
        departure.drawn = departure.drawn.min(arrival.drawn).max(*sending.start());
        arrival.drawn = arrival.drawn.max(departure.drawn);
        arrival.is_early = arrival.exact < departure.exact;
        // Within one instant the order of the file decides, and the departure must come first.
        if arrival.drawn == departure.drawn || !receiving.contains(&arrival.drawn) {
            arrival.follows = None;
        }
        [departure, arrival]
    }

    fn anchor(&self, id: usize, at: LinkRef, side: Side) -> Anchor {
        let (link, message) = (at.get(self.run), self.calls.message(at));
        let (container, time, spot) = match side {
            Side::Start => (link.from, link.start, message.send),
            Side::End => (link.to, link.end, message.receive),
        };
        let track = self.tracks.get(&container);
        let exact = self.clock.nanoseconds(time);
        let call = spot.call().filter(|&call| !self.calls.thread(call).is_course());
        let call = call.map(|call| self.calls.thread(call).rows[call.number as usize] as usize);
        let ends_a_wait = side == Side::End && !self.run.tables.links[at.block as usize].starts_state;
        let room = match (track, call) {
            (Some((states, _)), Some(row)) => {
                inside(self.clock.nanoseconds(states.start[row]), self.clock.nanoseconds(states.end[row]))
            }
            (Some((states, ends)), _) if finishes_a_state(states, ends, time, ends_a_wait) => {
                exact - 1..=exact - 1
            }
            _ => exact..=exact,
        };
        let end = End {
            id,
            link: at,
            side,
            container,
            track: track.map(|(states, _)| states.key),
            follows: call,
            exact,
            drawn: exact.clamp(*room.start(), *room.end()),
            is_early: false,
        };
        Anchor { end, room }
    }
}

/// Whether an end outside MPI calls belongs to a state that finishes with it. Where another
/// begins, an arrival mostly ends the wait for it, and a departure starts the work of sending.
fn finishes_a_state(states: &States, ends: &[f64], time: f64, ends_a_wait: bool) -> bool {
    let has = |times: &[f64]| times.binary_search_by(|own| own.total_cmp(&time)).is_ok();
    has(ends) && (ends_a_wait || !has(&states.start))
}

/// The ends of the states that have a length, in rising order.
fn sorted_ends(states: &States) -> Vec<f64> {
    let lasting = states.start.iter().zip(&states.end).filter(|(start, end)| start < end);
    lasting.map(|(_, &end)| end).sorted_by(f64::total_cmp).collect()
}

/// The times that lie in a slice and in none of its neighbours, not even those of no length.
fn inside(start: i64, end: i64) -> RangeInclusive<i64> {
    if end - start >= 2 { start + 1..=end - 1 } else { start..=start }
}

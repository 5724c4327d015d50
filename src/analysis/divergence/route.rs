//! Visits differences in the order of happened-before.

use super::difference::{Mark, Stream, Subject};
use crate::analysis::events::{Event, EventGraph, Phase};
use crate::model::Pattern;

/// Where a difference takes effect on its thread. Points sort in program order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    chain: u32,
    at: u32,
    phase: Phase,
    stream: Stream,
    call: u32,
}

impl Point {
    /// Before all that takes effect in a call or after it.
    pub fn ahead_of(graph: &EventGraph, chain: u32, call: u32) -> Self {
        Self { chain, at: graph.first_from(chain, call), phase: Phase::Before, stream: Stream::Poll, call: 0 }
    }

    pub fn of(graph: &EventGraph, stream: Stream, mark: Mark, is_race: bool) -> Self {
        let Mark { subject, chain, at, call } = mark;
        let (at, phase) = match (stream, subject) {
            (_, Subject::Missed) => (graph.first_from(chain, call).min(at), Phase::Before),
            (Stream::Poll | Stream::Receive | Stream::Access, Subject::Event | Subject::Found) => {
                // What a probe found may change what the thread does before it receives that.
                let event = &graph.events[at as usize];
                let probe = Some(graph.learning_call(event)).filter(|&call| is_race && call != event.call);
                let first = probe.map(|call| graph.first_from(chain, call)).filter(|&first| first < at);
                first.map_or((at, Phase::After), |first| (first, Phase::Before))
            }
            _ => (at, Phase::Before),
        };
        Self { chain, at, phase, stream, call }
    }
}

/// Points of one run, to be visited each after those that happened before it.
pub(super) struct Route<'g, T> {
    graph: &'g EventGraph<'g>,
    /// For each chain, in program order.
    stops: Vec<Vec<(Point, T)>>,
}

impl<'g, T: Copy> Route<'g, T> {
    pub fn new(graph: &'g EventGraph<'g>, all: impl Iterator<Item = (Point, T)>) -> Self {
        let mut stops = vec![Vec::new(); graph.chains.len()];
        all.for_each(|stop| stops[stop.0.chain as usize].push(stop));
        stops.iter_mut().for_each(|own| own.sort_by_key(|stop| stop.0));
        Self { graph, stops }
    }

    /// See [`EventGraph::spread`].
    pub fn walk<K: Copy + Default>(
        &self,
        hear: impl Fn(K, K) -> K,
        carry: impl Fn(Pattern) -> bool,
        mut visit: impl FnMut(T, &mut K),
    ) {
        let mut ahead = Vec::from_iter(self.stops.iter().map(Vec::as_slice));
        let at_event = |at, phase, event: &Event, known: &mut K| {
            let own = &mut ahead[event.chain as usize];
            while let [(point, stop), rest @ ..] = *own
                && (point.at, point.phase) <= (at, phase)
            {
                visit(*stop, known);
                *own = rest;
            }
        };
        let at_ends = self.graph.spread(hear, carry, at_event);
        for (rest, mut known) in ahead.into_iter().zip(at_ends) {
            rest.iter().for_each(|(_, stop)| visit(*stop, &mut known));
        }
    }
}

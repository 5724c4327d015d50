//! The links of one container in a tile: one by one, or in bundles where they are too many.

use std::ops::Range;

use serde::Serialize;

use super::window::{Window, first};
use crate::model::{LinkRef, Run, Side};

/// More ends of one side than this are bundled.
const MOST_SINGLE: usize = 48;
/// No zoom parts ends of one instant, so up to this many are given one by one.
const MOST_SIMULTANEOUS: usize = 4096;
const BUNDLES: usize = 8;

/// Start, end, sender, receiver, size, tag, number and kind.
#[derive(Serialize)]
pub(crate) struct Arrow(f64, f64, u32, u32, Option<u64>, Option<i32>, u64, ArrowKind);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ArrowKind {
    Message,
    OneSided,
    /// It starts the state that it leads to.
    Flow,
}

/// Whether they are sends, how many they are, the times of the first and the last, and the middle one.
#[derive(Serialize)]
pub(super) struct Bundle(bool, usize, f64, f64, Arrow);

#[derive(Default)]
pub(super) struct Arrows {
    pub single: Vec<LinkRef>,
    pub bundles: Vec<Bundle>,
    /// Some links are not among `single`.
    pub is_crowded: bool,
}

impl ArrowKind {
    pub fn of(run: &Run, link: LinkRef) -> Self {
        if run.tables.links[link.block as usize].starts_state {
            Self::Flow
        } else if link.is_message(run) {
            Self::Message
        } else {
            Self::OneSided
        }
    }
}

impl Arrow {
    pub(super) fn of(run: &Run, link: LinkRef) -> Self {
        let (own, kind) = (link.get(run), ArrowKind::of(run, link));
        let tag = link.envelope(run).filter(|_| kind == ArrowKind::Message).map(|envelope| envelope.tag);
        let number = (u64::from(link.block) << 32) | u64::from(link.row);
        Self(own.start, own.end, own.from.0, own.to.0, own.bytes, tag, number, kind)
    }

    /// The link that has an arrow's number.
    pub fn link(run: &Run, number: u64) -> Option<LinkRef> {
        let link = LinkRef { block: (number >> 32) as u32, row: number as u32 };
        ((link.row as usize) < run.tables.links.get(link.block as usize)?.len()).then_some(link)
    }
}

impl Arrows {
    /// `ends` are the links that have this side in one container, in order of time.
    pub fn add(&mut self, run: &Run, ends: &[LinkRef], side: Side, window: Window) {
        let time = |at: usize| ends[at].time(run, side);
        let within = window.touching(ends.len(), |at| (time(at), time(at)));
        let is_sparse = within.len() <= MOST_SINGLE
            || (within.len() <= MOST_SIMULTANEOUS && time(within.start) == time(within.end - 1));
        if is_sparse {
            // Links that pass over the window are looked for among its neighbours.
            let near = within.start.saturating_sub(MOST_SINGLE)..(within.end + MOST_SINGLE).min(ends.len());
            let touches = |link: &&LinkRef| {
                let (start, end) = (link.time(run, Side::Start), link.time(run, Side::End));
                start.min(end) <= window.to && start.max(end) >= window.from
            };
            self.single.extend(ends[near].iter().filter(touches));
            return;
        }
        self.is_crowded = true;
        let bundle = |part: Range<usize>| {
            let middle = Arrow::of(run, ends[part.start.midpoint(part.end)]);
            Bundle(side == Side::Start, part.len(), time(part.start), time(part.end - 1), middle)
        };
        // An end on the border between two tiles is counted in the later one.
        let is_last = window.to >= run.span().1;
        let end = first(within.clone(), |at| !is_last && time(at) >= window.to);
        let parts = window.parts(BUNDLES, within.start..end, time);
        self.bundles.extend(parts.filter(|part| !part.is_empty()).map(bundle));
    }
}

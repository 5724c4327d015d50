//! The links of one container in a tile: one by one, or in bundles where they are too many.

use std::ops::Range;

use serde::Serialize;

use super::ends::Ends;
use super::window::{Window, first};
use crate::model::{LinkRef, Run, Side};

/// More ends of one side than this are bundled.
const MOST_SINGLE: usize = 48;
/// No zoom parts ends of one instant, so up to this many are given one by one.
const MOST_SIMULTANEOUS: usize = 4096;
/// Of the links that reach into a window from ends outside it.
const MOST_PASSING: usize = 256;
/// No bundle reaches over more than one of so many parts of a window.
const PARTS: usize = 8;
/// Its multiples keep a periodic program from being sampled always in the same phase.
const GOLDEN_RATIO: f64 = 0.618_033_988_75;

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

/// Whether they are sends, how many they are, the times of the first and the last, and one of them.
#[derive(Serialize)]
pub(super) struct Bundle(bool, usize, f64, f64, Arrow);

#[derive(Default)]
pub(super) struct Arrows {
    pub single: Vec<LinkRef>,
    pub bundles: Vec<Bundle>,
    /// Some links are only in `bundles`.
    pub is_crowded: bool,
    /// Some links that pass through the window are in neither.
    pub is_cut: bool,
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
    pub fn add(&mut self, run: &Run, ends: &Ends, window: Window) {
        let time = |at: usize| ends.time(run, at);
        let within = window.touching(ends.links.len(), |at| (time(at), time(at)));
        let mut passing = ends.reaching(run, window, within.clone());
        self.single.extend(passing.by_ref().take(MOST_PASSING));
        self.is_cut |= passing.next().is_some();

        let is_sparse = within.len() <= MOST_SINGLE
            || (within.len() <= MOST_SIMULTANEOUS && time(within.start) == time(within.end - 1));
        if is_sparse {
            self.single.extend(&ends.links[within]);
            return;
        }
        self.is_crowded = true;
        // An end on the border between two tiles is counted in the later one.
        let is_last = window.to >= run.span().1;
        let end = first(within.clone(), |at| !is_last && time(at) >= window.to);
        for part in window.parts(PARTS, within.start..end, time) {
            self.bundle(run, ends, part, within.len().div_ceil(MOST_SINGLE));
        }
    }

    /// Looks at one link in each `step`, and makes a bundle for each partner that it meets. The page shows a bundle
    /// or not by its partner's lane, so one bundle for all partners would hide too many or too few.
    fn bundle(&mut self, run: &Run, ends: &Ends, part: Range<usize>, step: usize) {
        let probe = |start: usize| {
            let steps = start..part.end.min(start + step);
            let phase = ((start / step) as f64 * GOLDEN_RATIO).fract();
            (ends.links[start + (phase * steps.len() as f64) as usize], steps)
        };
        let mut probes = Vec::from_iter(part.clone().step_by(step).map(probe));
        let partners = |link: LinkRef| (link.get(run).from, link.get(run).to);
        probes.sort_by_key(|own| partners(own.0));
        let bundle = |alike: &[(LinkRef, Range<usize>)]| {
            let count = alike.iter().map(|own| own.1.len()).sum();
            let (first, last) = (alike[0].1.start, alike[alike.len() - 1].1.end - 1);
            let middle = Arrow::of(run, alike[alike.len() / 2].0);
            Bundle(ends.side == Side::Start, count, ends.time(run, first), ends.time(run, last), middle)
        };
        self.bundles.extend(probes.chunk_by(|a, b| partners(a.0) == partners(b.0)).map(bundle));
    }
}

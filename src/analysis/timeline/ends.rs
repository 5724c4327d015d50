//! A container's sends or its receives, to be searched by the times of either end.

use std::ops::Range;
use std::sync::OnceLock;

use super::peaks::Peaks;
use super::window::Window;
use crate::model::{LinkRef, Run, Side, links_by_container};

pub(super) struct Ends {
    pub side: Side,
    /// In order of their times on this side.
    pub links: Vec<LinkRef>,
    far: OnceLock<FarEnds>,
}

struct FarEnds {
    latest: Peaks,
    earliest: Peaks,
}

impl Ends {
    pub fn by_container(run: &Run, side: Side) -> Vec<Self> {
        let own = |links| Self { side, links, far: OnceLock::new() };
        links_by_container(run, side).into_iter().map(own).collect()
    }

    pub fn time(&self, run: &Run, at: usize) -> f64 {
        self.links[at].time(run, self.side)
    }

    fn far_time(&self, run: &Run, at: usize) -> f64 {
        self.links[at].time(run, if self.side == Side::Start { Side::End } else { Side::Start })
    }

    /// The links that touch a window, other than those whose ends are `within` it.
    pub fn reaching(&self, run: &Run, window: Window, within: Range<usize>) -> impl Iterator<Item = LinkRef> {
        let far = self.far.get_or_init(|| {
            let times = Vec::from_iter((0..self.links.len()).map(|at| self.far_time(run, at)));
            let (latest, earliest) =
                (Peaks::new(times.len(), |at| times[at]), Peaks::new(times.len(), |at| -times[at]));
            FarEnds { latest, earliest }
        });
        let (before, after) = (0..within.start, within.end..self.links.len());
        let earlier = far.latest.at_least(window.from, before, move |at| self.far_time(run, at));
        let later = far.earliest.at_least(-window.to, after, move |at| -self.far_time(run, at));
        earlier.chain(later).map(|at| self.links[at])
    }
}

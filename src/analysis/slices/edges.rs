//! Tells how many junctions a thread had passed at some time. Each has its own instants, so clocks need not agree.

use crate::model::ContainerId;
use crate::settle::partition_near;

/// For each container, an instant within each junction's call.
pub(super) struct Edges(pub Vec<Vec<f64>>);

/// Rows come nearly in order, so each search starts where the container's last one ended.
pub(super) struct Finder<'a> {
    edges: &'a Edges,
    near: Vec<usize>,
}

impl Edges {
    pub fn finder(&self) -> Finder<'_> {
        Finder { edges: self, near: vec![0; self.0.len()] }
    }
}

impl Finder<'_> {
    /// What never happened lies after all.
    #[inline]
    pub fn passed(&mut self, container: ContainerId, time: f64) -> usize {
        let (edges, near) = (&self.edges.0[container.index()], &mut self.near[container.index()]);
        if time.is_nan() {
            return edges.len();
        }
        *near = partition_near(edges, *near, |&edge| edge < time);
        *near
    }
}

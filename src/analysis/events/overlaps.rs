//! Which ranges of memory overlap, without listing the pairs.
//!
//! Two ranges overlap if one holds the other's start. The starts are the leaves of a binary tree, and a few
//! of its nodes cover those that a range holds. So a range has a logarithmic number of cells.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::accesses::Memory;

/// Two accesses overlap if a cell of one faces a cell of the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Cell {
    /// The range starts at this leaf.
    StartsAt(usize),
    /// It starts at a leaf of this node.
    StartsIn(usize),
    /// It has started before the leaves of this node, and holds them all.
    Covers(usize),
}

impl Cell {
    pub fn facing(self) -> Self {
        match self {
            Self::StartsAt(_) => self,
            Self::StartsIn(node) => Self::Covers(node),
            Self::Covers(node) => Self::StartsIn(node),
        }
    }
}

/// Node n has the children 2n and 2n + 1.
#[derive(Default)]
pub(crate) struct Overlaps {
    /// By event, the leaves that its range holds.
    leaves: HashMap<u32, Range<usize>>,
    /// The nodes that some range covers.
    covered: HashSet<usize>,
}

impl Overlaps {
    /// Takes each event with its range.
    pub(super) fn of(ranges: &[(u32, Memory, Range<u64>)]) -> Self {
        let ranges = ranges.iter().filter(|(.., range)| !range.is_empty());
        let mut starts = Vec::from_iter(ranges.clone().map(|(_, memory, range)| (*memory, range.start)));
        starts.sort_unstable();
        starts.dedup();
        let leaf = |place| starts.len() + starts.partition_point(|&start| start < place);
        let leaves = HashMap::from_iter(
            ranges.map(|(at, memory, range)| (*at, leaf((*memory, range.start))..leaf((*memory, range.end)))),
        );
        Self { covered: leaves.values().flat_map(covering_nodes).collect(), leaves }
    }

    pub fn cells(&self, event: u32) -> Vec<Cell> {
        let Some(leaves) = self.leaves.get(&event) else { return Vec::new() };
        let above = std::iter::successors(Some(leaves.start), |&node| (node > 1).then_some(node / 2));
        let mut cells = vec![Cell::StartsAt(leaves.start)];
        cells.extend(above.filter(|node| self.covered.contains(node)).map(Cell::StartsIn));
        cells.extend(covering_nodes(leaves).into_iter().map(Cell::Covers));
        cells
    }
}

/// The nodes that have just these leaves, but for the first.
fn covering_nodes(leaves: &Range<usize>) -> Vec<usize> {
    let (mut start, mut end, mut nodes) = (leaves.start + 1, leaves.end, Vec::new());
    while start < end {
        nodes.extend((start % 2 == 1).then_some(start));
        nodes.extend((end % 2 == 1).then_some(end - 1));
        (start, end) = (start.div_ceil(2), end / 2);
    }
    nodes
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn cells_face_each_other_exactly_where_ranges_overlap() {
        for size in 1..12 {
            let all = iproduct!(0..2, 0..size, 0..=size).zip(0..);
            let ranges = Vec::from_iter(
                all.map(|((target, start, end), at)| (at, Memory { window: 0, target }, start..end)),
            );
            let overlaps = Overlaps::of(&ranges);
            for (a, b) in iproduct!(&ranges, &ranges) {
                let others = overlaps.cells(b.0);
                let face = overlaps.cells(a.0).iter().any(|cell| others.contains(&cell.facing()));
                assert_eq!(face, a.1 == b.1 && a.2.start.max(b.2.start) < a.2.end.min(b.2.end));
            }
        }
    }
}

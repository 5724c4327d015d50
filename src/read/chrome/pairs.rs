//! Pairs the beginnings and ends of one thread's slices.
//!
//! An end belongs to the innermost open slice. Writers leave events of one instant in any order, so an end
//! may be that of a slice which has just begun, or of an older one. Names and the file's order tell which.

use foldhash::{HashMap, HashSet};

use super::events::Row;
use crate::model::NameId;

/// How many slices that began together are searched for an end's own name.
const REACH: usize = 64;

/// Indices of rows.
#[derive(Default)]
pub(super) struct Pairs {
    pub slices: Vec<Slice>,
    pub unended: Vec<usize>,
    pub stray_ends: usize,
}

pub(super) struct Slice {
    pub begin: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
struct Edge {
    row: usize,
    time: i64,
    is_end: bool,
    /// Nothing for an end that names no slice.
    name: Option<NameId>,
    /// The same for edges of one instant that follow each other in the file.
    stretch: usize,
}

/// The rows are in the order of the file.
pub(super) fn pair(rows: &[Row]) -> Pairs {
    let mut edges = edges(rows);
    edges.sort_by_key(|edge| (rows[edge.row].detail, edge.time));
    let mut pairs = Pairs::default();
    for of_id in edges.chunk_by(|a, b| rows[a.row].detail == rows[b.row].detail) {
        let ends = of_id.iter().filter(|edge| edge.is_end).count();
        let mut stack = Stack { has_stray_ends: ends > of_id.len() - ends, ..Stack::default() };
        for instant in of_id.chunk_by(|a, b| a.time == b.time) {
            stack.take_instant(instant, &mut pairs);
        }
        pairs.unended.extend(stack.older.iter().map(|edge| edge.row));
    }
    pairs
}

fn edges(rows: &[Row]) -> Vec<Edge> {
    let names: HashSet<NameId> = rows.iter().filter(|row| row.is_begin()).map(|row| row.name).collect();
    let mut edges: Vec<Edge> = Vec::new();
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.is_begin() || row.is_end()) {
        let stretch = edges.last().filter(|last| last.time == row.time).map_or(index, |last| last.stretch);
        let name = names.contains(&row.name).then_some(row.name);
        edges.push(Edge { row: index, time: row.time, is_end: row.is_end(), name, stretch });
    }
    edges
}

#[derive(Default)]
struct Stack {
    /// The open slices that began before the current instant, and those that began in it.
    older: Vec<Edge>,
    fresh: Vec<Edge>,
    /// The ends of the current instant that have no beginning yet.
    ends: Vec<Edge>,
    has_stray_ends: bool,
}

impl Stack {
    fn take_instant(&mut self, edges: &[Edge], pairs: &mut Pairs) {
        for &edge in edges {
            let is_written_as_pair = |begin: &mut Edge| {
                begin.stretch == edge.stretch && (edge.name.is_none() || edge.name == begin.name)
            };
            if !edge.is_end {
                self.fresh.push(edge);
            } else if let Some(begin) = self.fresh.pop_if(is_written_as_pair) {
                pairs.slices.push(Slice { begin: begin.row, end: edge.row });
            } else {
                self.ends.push(edge);
            }
        }
        if !self.fresh.is_empty() && !self.ends.is_empty() {
            self.pair_by_name(pairs);
        }
        for end in self.ends.drain(..) {
            match take_innermost(&mut self.older, end.name) {
                Some(begin) => pairs.slices.push(Slice { begin: begin.row, end: end.row }),
                None => pairs.stray_ends += 1,
            }
        }
        self.older.append(&mut self.fresh);
    }

    /// Older slices get their ends first. Leaves the ends that fit no slice.
    fn pair_by_name(&mut self, pairs: &mut Pairs) {
        let mut by_name = HashMap::<Option<NameId>, Vec<Edge>>::default();
        for end in self.ends.drain(..).rev() {
            by_name.entry(end.name).or_default().push(end);
        }
        let mut close = |begin: &Edge, earliest_row: usize| {
            let mut take = |name| by_name.get_mut(&name)?.pop_if(|end| end.row >= earliest_row);
            let end = take(begin.name).or_else(|| take(None));
            pairs.slices.extend(end.map(|end| Slice { begin: begin.row, end: end.row }));
            end.is_some()
        };
        while self.older.pop_if(|begin| close(begin, 0)).is_some() {}
        // If ends are left over anyway, one that is written before a beginning is taken for such.
        self.fresh.retain(|begin| !close(begin, if self.has_stray_ends { begin.row } else { 0 }));
        self.ends.extend(by_name.into_values().flatten());
        self.ends.sort_by_key(|end| end.row);
    }
}

/// Of slices that began together, any may be the innermost.
fn take_innermost(open: &mut Vec<Edge>, name: Option<NameId>) -> Option<Edge> {
    let latest = open.last()?.time;
    let together = open.iter().rev().take(REACH).take_while(|begin| begin.time == latest);
    let above = together.map(|begin| begin.name).position(|own| own == name).unwrap_or(0);
    Some(open.remove(open.len() - 1 - above))
}

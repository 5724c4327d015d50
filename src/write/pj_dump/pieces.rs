//! Puts a run's rows in pj_dump's order.

use std::ops::Range;

use crate::model::{
    Catalog, ContainerId, Events, FieldColumn, Kind, Links, States, Tables, TrackKey, Variables, preorder,
};

#[derive(Clone, Copy)]
pub(super) enum Table<'a> {
    Containers(&'a Catalog),
    States(&'a States),
    Events(&'a Events),
    Variables(&'a Variables),
    Links(&'a Links),
}

/// Consecutive rows of one table.
#[derive(Clone)]
pub(super) struct Piece<'a> {
    pub table: Table<'a>,
    pub rows: Range<usize>,
}

impl<'a> Table<'a> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Containers(_) => Kind::Container,
            Self::States(_) => Kind::State,
            Self::Events(_) => Kind::Event,
            Self::Variables(_) => Kind::Variable,
            Self::Links(_) => Kind::Link,
        }
    }

    /// For a container, its parent and its own type.
    pub fn key(self, row: usize) -> TrackKey {
        match self {
            Self::Containers(catalog) => {
                let container = &catalog.containers[row];
                TrackKey {
                    container: container.parent.unwrap_or(ContainerId::ROOT),
                    type_id: container.type_id,
                }
            }
            Self::States(states) => states.key,
            Self::Events(events) => events.key,
            Self::Variables(steps) => steps.key,
            Self::Links(links) => links.key,
        }
    }

    #[inline]
    pub fn times(self, row: usize) -> (f64, f64) {
        match self {
            Self::Containers(catalog) => (catalog.containers[row].start, catalog.containers[row].end),
            Self::States(states) => (states.start[row], states.end[row]),
            Self::Events(events) => (events.time[row], events.time[row]),
            Self::Variables(steps) => (steps.start[row], steps.end[row]),
            Self::Links(links) => (links.start[row], links.end[row]),
        }
    }

    pub fn fields(self) -> &'a FieldColumn {
        match self {
            Self::Containers(catalog) => &catalog.container_fields,
            Self::States(states) => &states.fields,
            Self::Events(events) => &events.fields,
            Self::Variables(steps) => &steps.fields,
            Self::Links(links) => &links.fields,
        }
    }
}

/// Every track as one piece, or one for each block of links.
pub(super) fn of_tables(tables: &Tables) -> Vec<Piece<'_>> {
    let whole = |table, length| Piece { table, rows: 0..length };
    let states = tables.states.iter().map(|track| whole(Table::States(track), track.len()));
    let events = tables.events.iter().map(|track| whole(Table::Events(track), track.len()));
    let variables = tables.variables.iter().map(|track| whole(Table::Variables(track), track.len()));
    let links = tables.links.iter().map(|block| whole(Table::Links(block), block.len()));
    states.chain(events).chain(variables).chain(links).collect()
}

/// Depth first, with children in falling order of their type's alias and their own.
pub(super) fn container_order(catalog: &Catalog) -> Vec<ContainerId> {
    let mut children = catalog.children();
    for siblings in &mut children {
        siblings.sort_by_key(|&id| {
            (&catalog.names[catalog[catalog[id].type_id].alias], &catalog.names[catalog[id].alias])
        });
        siblings.reverse();
    }
    preorder(&children)
}

/// Each container, followed by its tracks in rising order of their type's alias.
pub(super) fn of_run<'a>(catalog: &'a Catalog, tables: &'a Tables) -> Vec<Piece<'a>> {
    let mut tracks = vec![Vec::new(); catalog.containers.len()];
    for piece in of_tables(tables) {
        tracks[piece.table.key(0).container.index()].push(piece);
    }
    let mut pieces = Vec::new();
    for id in container_order(catalog) {
        pieces.push(Piece { table: Table::Containers(catalog), rows: id.index()..id.index() + 1 });
        let own = &mut tracks[id.index()];
        own.sort_by_key(|piece| &catalog.names[catalog[piece.table.key(0).type_id].alias]);
        pieces.append(own);
    }
    pieces
}

/// All rows of one track, over its blocks.
pub(super) struct Track<'a> {
    blocks: Vec<(usize, Table<'a>)>,
    length: usize,
}

impl<'a> Track<'a> {
    pub fn same(a: &Piece, b: &Piece) -> bool {
        a.table.kind() == Kind::Link && b.table.kind() == Kind::Link && a.table.key(0) == b.table.key(0)
    }

    pub fn new(pieces: &[Piece<'a>]) -> Self {
        let mut track = Self { blocks: Vec::new(), length: 0 };
        for piece in pieces {
            track.blocks.push((track.length, piece.table));
            track.length += piece.rows.len();
        }
        track
    }

    pub fn row(&self, index: usize) -> (Table<'a>, usize) {
        let (first, table) = self.blocks[self.blocks.partition_point(|&(first, _)| first <= index) - 1];
        (table, index - first)
    }

    /// Where a halving search for the first row that starts at `time` or later ends. Links are
    /// not in order of start, so the path of the search decides what pj_dump prints.
    pub fn search(&self, time: f64) -> usize {
        let (mut first, mut count) = (0, self.length);
        while count > 0 {
            let (table, row) = self.row(first + count / 2);
            (first, count) = if table.times(row).0 < time {
                (first + count / 2 + 1, count - count / 2 - 1)
            } else {
                (first, count / 2)
            };
        }
        first
    }
}

/// pj_dump's `-a` lets the root go on, and prints its tracks up to the first row that starts at
/// the stop or later. Rows that start at that very instant stay too.
pub(super) fn cut_root_at<'a>(pieces: &[Piece<'a>], stop: f64) -> Vec<Piece<'a>> {
    let mut kept = Vec::new();
    for blocks in pieces.chunk_by(Track::same) {
        let first = &blocks[0];
        if first.table.kind() == Kind::Container || first.table.key(0).container != ContainerId::ROOT {
            kept.extend_from_slice(blocks);
            continue;
        }
        let mut room = Track::new(blocks).search(stop) + 1;
        for Piece { table, rows } in blocks {
            let whole = room.min(rows.len());
            room -= whole;
            kept.push(Piece { table: *table, rows: 0..whole });
            let at_stop = (whole..rows.end).filter(|&row| table.times(row).0 == stop);
            kept.extend(at_stop.map(|row| Piece { table: *table, rows: row..row + 1 }));
        }
    }
    kept
}

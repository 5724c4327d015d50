//! Messages and other arrows between containers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{ContainerId, Envelope, FieldColumn, NameId, Texts, TrackKey};

/// The fixed-size part of one row of [`Links`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Link {
    pub start: f64,
    pub end: f64,
    pub value: NameId,
    pub from: ContainerId,
    pub to: ContainerId,
    pub bytes: Option<u64>,
}

/// A block of links of one track, in the order in which they became complete. Blocks are built
/// in parallel, so a track has many.
#[derive(Clone, Debug, Default)]
pub(crate) struct Links {
    pub key: TrackKey,
    /// The ends were paired by us, not by the input.
    pub inferred: bool,
    /// Each leads to the state that it starts, as a launch does to its kernel. A message ends the wait for it.
    pub starts_state: bool,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    pub value: Vec<NameId>,
    pub from: Vec<ContainerId>,
    pub to: Vec<ContainerId>,
    /// Stops after the last row whose size is known.
    bytes: Vec<Option<u64>>,
    /// Empty if the input has none.
    pub envelopes: Vec<Envelope>,
    pub keys: Texts,
    pub fields: FieldColumn,
}

impl Links {
    pub fn new(key: TrackKey) -> Self {
        Self { key, ..Self::default() }
    }

    /// A block for rows like its own.
    pub fn blank(&self) -> Self {
        Self { inferred: self.inferred, starts_state: self.starts_state, ..Self::new(self.key) }
    }

    pub fn len(&self) -> usize {
        self.start.len()
    }

    pub fn has_sizes(&self) -> bool {
        !self.bytes.is_empty()
    }

    pub fn reserve(&mut self, rows: usize, key_bytes: usize) {
        self.start.reserve(rows);
        self.end.reserve(rows);
        self.value.reserve(rows);
        self.from.reserve(rows);
        self.to.reserve(rows);
        self.keys.reserve(rows, key_bytes);
    }

    /// For links with sizes and envelopes.
    pub fn reserve_messages(&mut self, rows: usize) {
        self.reserve(rows, 0);
        self.bytes.reserve(rows);
        self.envelopes.reserve(rows);
    }

    /// Adds a link and returns its row.
    #[inline]
    pub fn push(&mut self, link: &Link, key: &[u8]) -> usize {
        let row = self.len();
        if link.bytes.is_some() {
            self.bytes.resize(row, None);
            self.bytes.push(link.bytes);
        }
        self.start.push(link.start);
        self.end.push(link.end);
        self.value.push(link.value);
        self.from.push(link.from);
        self.to.push(link.to);
        self.keys.push(key);
        row
    }

    #[inline]
    pub fn get(&self, row: usize) -> Link {
        Link {
            start: self.start[row],
            end: self.end[row],
            value: self.value[row],
            from: self.from[row],
            to: self.to[row],
            bytes: self.bytes.get(row).copied().flatten(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Link> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Some of its rows, without their keys and fields.
    pub fn excerpt(&self, ranges: &[Range<usize>]) -> Self {
        fn of<T: Copy>(column: &[T], ranges: &[Range<usize>]) -> Vec<T> {
            let present =
                |rows: &Range<usize>| &column[rows.start.min(column.len())..rows.end.min(column.len())];
            Vec::from_iter(ranges.iter().map(present)).concat()
        }
        Self {
            start: of(&self.start, ranges),
            end: of(&self.end, ranges),
            value: of(&self.value, ranges),
            from: of(&self.from, ranges),
            to: of(&self.to, ranges),
            bytes: of(&self.bytes, ranges),
            envelopes: of(&self.envelopes, ranges),
            ..self.blank()
        }
    }

    /// Appends rows of another block.
    pub fn copy(&mut self, source: &Self, rows: impl IntoIterator<Item = usize>) {
        for source_row in rows {
            let row = self.push(&source.get(source_row), &source.keys[source_row]);
            self.fields.copy(row, &source.fields, source_row);
            self.envelopes.extend(source.envelopes.get(source_row));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Side {
    Start,
    End,
}

/// One end of a link whose other end is unknown.
#[derive(Clone, Debug)]
pub(crate) struct LooseEnd {
    pub track: TrackKey,
    pub side: Side,
    pub time: f64,
    pub container: ContainerId,
    pub value: NameId,
    pub bytes: Option<u64>,
    pub key: Box<[u8]>,
    /// Its fields, as row 0.
    pub fields: FieldColumn,
}

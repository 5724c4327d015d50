//! One of the 2ⁿ equal parts of the run, and a row of spans within it.

use std::ops::Range;

use serde::Serialize;

use crate::model::Run;

pub(crate) const COLUMNS: usize = 512;
pub(crate) const DEEPEST_LEVEL: u32 = 44;
/// A span of so many columns is given whole, however dense its row is.
const COLUMNS_OF_LONG_SPAN: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Window {
    pub from: f64,
    pub to: f64,
}

/// Spans in order of time, which do not overlap.
pub(super) trait Sequence {
    fn count(&self) -> usize;
    fn span(&self, at: usize) -> (f64, f64);
    /// What the span is: a number above 0.
    fn code(&self, at: usize) -> u32;
}

#[derive(Default, Serialize)]
pub(crate) struct Row {
    /// Start, end and code: of all, or of the long ones.
    pub(super) spans: Vec<(f64, f64, u32)>,
    /// For each column, the code at one instant outside `spans`. In a gap it is 0, or minus the code of a span
    /// elsewhere in the column. Empty if `spans` has all.
    pub(super) samples: Vec<i64>,
    /// For each of `spans`, the code of its file and its line, if those were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) places: Vec<(u32, u32)>,
}

/// The first index in a range for which a rising condition holds.
pub(super) fn first(range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (range.start, range.start);
    // The answer is mostly near the start, and far probes miss the cache.
    while high < range.end && !holds(high) {
        (low, high) = (high + 1, (2 * high + 1 - range.start).min(range.end));
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}

impl Window {
    pub fn of_tile(run: &Run, level: u32, index: u64) -> Option<Self> {
        let (from, to) = run.span();
        (level <= DEEPEST_LEVEL && index < 1 << level).then(|| Self { from, to }.part(index, 1 << level))
    }

    pub fn at(self, share: f64) -> f64 {
        self.from + (self.to - self.from) * share
    }

    fn part(self, index: u64, parts: u64) -> Self {
        Self { from: self.at(index as f64 / parts as f64), to: self.at((index + 1) as f64 / parts as f64) }
    }

    /// The items that touch the window, among some that are sorted and do not overlap.
    pub fn touching(self, count: usize, span: impl Fn(usize) -> (f64, f64)) -> Range<usize> {
        let start = first(0..count, |at| span(at).1 >= self.from);
        start..first(start..count, |at| span(at).0 > self.to)
    }

    /// Cuts items into equal parts of the window by their start.
    pub fn parts(
        self,
        parts: usize,
        items: Range<usize>,
        start: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = Range<usize>> {
        (1..=parts).scan(items.start, move |next, part| {
            let end = if part == parts {
                items.end
            } else {
                first(*next..items.end, |at| start(at) >= self.at(part as f64 / parts as f64))
            };
            Some(std::mem::replace(next, end)..end)
        })
    }

    /// Also gives the indices of the row's spans.
    pub fn row(self, sequence: &impl Sequence) -> (Row, Vec<usize>) {
        let items = self.touching(sequence.count(), |at| sequence.span(at));
        let (whole, samples) = if items.len() <= COLUMNS {
            (items.collect(), Vec::new())
        } else {
            let long = COLUMNS_OF_LONG_SPAN * (self.to - self.from) / COLUMNS as f64;
            Sampler { sequence, next: items.start, items, long, whole: Vec::new() }.sample(self)
        };
        let describe = |&at: &usize| (sequence.span(at).0, sequence.span(at).1, sequence.code(at));
        (Row { spans: whole.iter().map(describe).collect(), samples, places: Vec::new() }, whole)
    }
}

/// A share from 0 to 1 that looks random. Instants in any regular order would beat with a periodic program.
fn scatter(time: f64) -> f64 {
    const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;
    let stir = |bits: u64| (bits ^ (bits >> 32)).wrapping_mul(SPREAD);
    (stir(stir(stir(time.to_bits()))) >> 32) as f64 / (1_u64 << 32) as f64
}

/// Looks at one instant in each column, so that a code's share of the columns is its share of the time.
struct Sampler<'a, S> {
    sequence: &'a S,
    items: Range<usize>,
    /// No earlier item reaches the current column.
    next: usize,
    long: f64,
    whole: Vec<usize>,
}

impl<S: Sequence> Sampler<'_, S> {
    fn sample(mut self, window: Window) -> (Vec<usize>, Vec<i64>) {
        let sample = |column: u64| {
            let part = window.part(column, COLUMNS as u64);
            self.column(part, scatter(part.from))
        };
        let samples = (0..COLUMNS as u64).map(sample).collect();
        self.whole.sort_unstable();
        self.whole.dedup();
        (self.whole, samples)
    }

    fn column(&mut self, mut rest: Window, phase: f64) -> i64 {
        /// A long span may take each end of a column.
        const TRIES: usize = 3;
        let (sequence, unseen) = (self.sequence, self.next..self.items.end);
        for _ in 0..TRIES {
            let instant = rest.at(phase);
            let at = first(unseen.clone(), |at| sequence.span(at).1 > instant);
            self.next = at;
            if at == unseen.end || sequence.span(at).0 > instant {
                return -i64::from(self.beside_gap(at, rest));
            }
            let (start, end) = sequence.span(at);
            if end - start < self.long {
                return sequence.code(at).into();
            }
            self.whole.push(at);
            rest =
                if start <= rest.from { Window { from: end, ..rest } } else { Window { to: start, ..rest } };
            if rest.from >= rest.to {
                break;
            }
        }
        0
    }

    /// The code of a brief span on either side of the gap before an item, if it reaches into the window.
    fn beside_gap(&self, at: usize, window: Window) -> u32 {
        let is_within = |&at: &usize| {
            let (start, end) = self.sequence.span(at);
            start < window.to && end >= window.from && end - start < self.long
        };
        let mut neighbours = [at, at.wrapping_sub(1)].into_iter().filter(|at| self.items.contains(at));
        neighbours.find(is_within).map_or(0, |at| self.sequence.code(at))
    }
}

#[cfg(test)]
mod tests {
    use super::{COLUMNS, Window};

    #[test]
    fn the_coloured_share_of_a_dense_row_is_the_busy_share() {
        for busy in [0.01, 0.3, 1.0] {
            let spans = Vec::from_iter((0..30_000).map(|step| (0, f64::from(step), f64::from(step) + busy)));
            let (row, _) = Window { from: 0.0, to: 30_000.0 }.row(&spans.as_slice());
            let coloured = row.samples.iter().filter(|&&code| code > 0).count();
            assert!((coloured as f64 / COLUMNS as f64 - busy).abs() < 0.05, "{coloured} for {busy}");
            assert!(!row.samples.contains(&0), "every column has calls");
        }
    }
}

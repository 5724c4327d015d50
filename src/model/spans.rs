//! Sets of stretches of time.

use std::sync::{Arc, LazyLock};

/// From a start to an end.
pub(crate) type Span = (f64, f64);

/// Spans in order, of which no two touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans {
    list: Vec<Span>,
    /// For each span, the length of those before it.
    before: Vec<f64>,
}

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut list = Vec::from_iter(spans.into_iter().filter(|(start, end)| start <= end));
        list.sort_by(|a, b| a.0.total_cmp(&b.0));
        list.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        let add = |sum: &mut f64, (start, end): &Span| Some(std::mem::replace(sum, *sum + (end - start)));
        Self { before: list.iter().scan(0.0, add).collect(), list }
    }
}

impl Spans {
    /// All time.
    pub fn always() -> &'static Arc<Self> {
        static ALWAYS: LazyLock<Arc<Spans>> =
            LazyLock::new(|| Arc::new(Spans::from_iter([(f64::NEG_INFINITY, f64::INFINITY)])));
        &ALWAYS
    }

    pub fn list(&self) -> &[Span] {
        &self.list
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// From the first start to the last end.
    pub fn extent(&self) -> Option<Span> {
        Some((self.list.first()?.0, self.list.last()?.1))
    }

    pub fn length(&self) -> f64 {
        self.time_within(f64::NEG_INFINITY, f64::INFINITY)
    }

    /// The span that has an instant, or has it as an edge.
    pub fn around(&self, time: f64) -> Option<Span> {
        self.list.get(self.list.partition_point(|span| span.1 < time)).copied().filter(|span| span.0 <= time)
    }

    /// Whether they share some time with something, or have its instant if it takes no time.
    pub fn meet(&self, start: f64, end: f64) -> bool {
        if start < end { self.time_within(start, end) > 0.0 } else { self.around(start).is_some() }
    }

    /// Their parts between two times.
    pub fn clipped(&self, from: f64, to: f64) -> impl Iterator<Item = Span> {
        self.list[self.overlapping(from, to)].iter().map(move |&(start, end)| (start.max(from), end.min(to)))
    }

    pub fn time_within(&self, from: f64, to: f64) -> f64 {
        let (indices, part) = (self.overlapping(from, to), |index: usize| {
            self.list[index].1.min(to) - self.list[index].0.max(from)
        });
        match indices.len() {
            0 => 0.0,
            1 => part(indices.start),
            _ => {
                let (first, last) = (indices.start, indices.end - 1);
                part(first) + (self.before[last] - self.before[first + 1]) + part(last)
            }
        }
    }

    fn overlapping(&self, from: f64, to: f64) -> std::ops::Range<usize> {
        let first = self.list.partition_point(|span| span.1 <= from);
        first..if from < to { self.list.partition_point(|span| span.0 < to).max(first) } else { first }
    }
}

//! Chimbuko's histogram, with its grid and its lossy merge. Bins are (lower, upper].

const MOST_BINS: f64 = 50_000.0;

/// How wide the bins should be.
#[derive(Clone, Copy)]
pub(super) enum Binning {
    Count(usize),
    Scott,
}

#[derive(Clone, Debug)]
pub(super) struct Histogram {
    pub counts: Vec<f64>,
    pub start: f64,
    pub width: f64,
    pub min: f64,
    pub max: f64,
}

/// The total weight, the mean, and the second and third central moments of weighted values.
pub(super) fn moments(values: impl Iterator<Item = (f64, f64)> + Clone) -> [f64; 4] {
    let (total, sum) =
        values.clone().fold((0.0, 0.0), |(n, sum), (value, weight)| (n + weight, sum + value * weight));
    let mean = sum / total;
    let moment = |power| {
        values.clone().map(|(value, weight)| weight * (value - mean).powi(power)).sum::<f64>() / total
    };
    [total, mean, moment(2), moment(3)]
}

impl Binning {
    fn width(self, min: f64, max: f64, values: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
        match self {
            Self::Count(bins) => (max - min) / (bins as f64 - 0.001_001),
            Self::Scott => {
                let [total, _, variance, _] = moments(values);
                3.5 * variance.sqrt() / total.cbrt()
            }
        }
    }
}

impl Histogram {
    fn empty(min: f64, max: f64, width: f64) -> Self {
        if min == max {
            let width = if min == 0.0 { 1e-12 } else { 1e-12 * min.abs() };
            return Self { counts: vec![0.0], start: min - width, width, min, max };
        }
        let width = width.max((max - min) / MOST_BINS);
        let start = min - 1e-6 * width;
        let bins = ((max - start) / width).ceil();
        Self { counts: vec![0.0; bins as usize], start, width: (max - start) / bins, min, max }
    }

    /// There must be at least one value.
    pub fn of(values: &[f64], binning: Binning) -> Self {
        let (min, max) =
            values.iter().fold((f64::MAX, f64::MIN), |(min, max), &value| (min.min(value), max.max(value)));
        let mut histogram =
            Self::empty(min, max, binning.width(min, max, values.iter().map(|&value| (value, 1.0))));
        for &value in values {
            let bin = histogram.nearest_bin(value);
            histogram.counts[bin] += 1.0;
        }
        histogram
    }

    #[inline]
    pub fn edge(&self, index: usize) -> f64 {
        if index == self.counts.len() { self.max } else { self.start + index as f64 * self.width }
    }

    /// Each bin's middle, with its count.
    pub fn midpoints(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.counts
            .iter()
            .enumerate()
            .map(|(bin, &count)| (self.edge(bin).midpoint(self.edge(bin + 1)), count))
    }

    #[inline]
    pub fn nearest_bin(&self, value: f64) -> usize {
        let bin = (((value - self.start) / self.width) as usize).min(self.counts.len() - 1);
        if value <= self.edge(bin) { bin.saturating_sub(1) } else { bin }
    }

    /// The bin of a value that lies within a twentieth of a bin of the histogram.
    #[inline]
    pub fn bin(&self, value: f64) -> Option<usize> {
        let tolerance = 0.05 * self.width;
        (value > self.start - tolerance && value <= self.max + tolerance).then(|| self.nearest_bin(value))
    }

    pub fn merged(&self, other: &Self, binning: Binning) -> Self {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        let width = binning.width(min, max, self.midpoints().chain(other.midpoints()));
        let is_usable = width > 0.0 && (max - min) / width <= MOST_BINS;
        let mut merged = Self::empty(min, max, if is_usable { width } else { self.width.min(other.width) });
        merged.pour(self);
        merged.pour(other);
        merged
    }

    /// Cuts the bins of `source` at our edges, from left to right, into whole counts.
    fn pour(&mut self, source: &Self) {
        if source.min == source.max {
            let bin = self.nearest_bin(source.min);
            self.counts[bin] += source.counts.iter().sum::<f64>();
            return;
        }
        let (mut target, last) = (0, self.counts.len() - 1);
        for (bin, &count) in source.counts.iter().enumerate() {
            let (mut from, to, mut rest) = (source.edge(bin), source.edge(bin + 1), count);
            while target < last && self.edge(target + 1) < to {
                let edge = self.edge(target + 1);
                if edge > from {
                    let fraction = (edge - from) / (to - from);
                    // Halving a bin is common, and rounding must not decide who gets the odd count.
                    let fraction = if (fraction - 0.5).abs() < 1e-9 { 0.5 } else { fraction };
                    let [left, right] = [fraction, 1.0 - fraction].map(|share| (share * rest + 0.5).floor());
                    let left = if left + right > rest && fraction >= 0.5 { left - 1.0 } else { left };
                    self.counts[target] += left;
                    (from, rest) = (edge, rest - left);
                }
                target += 1;
            }
            self.counts[target] += rest;
        }
    }

    pub fn mirrored(&self) -> Self {
        let counts = self.counts.iter().rev().copied().collect();
        Self {
            counts,
            start: -self.max - 1e-6 * self.width,
            width: self.width,
            min: -self.max,
            max: -self.min,
        }
    }

    pub fn median(&self) -> f64 {
        let mut above = self.counts.iter().sum::<f64>() / 2.0;
        let median = self.midpoints().find(|(_, count)| {
            above -= count;
            above <= 0.0
        });
        median.map_or(self.max, |(middle, _)| middle.max(self.min))
    }
}

/// The distribution function of a histogram, linear inside each bin.
pub(super) struct Distribution {
    histogram: Histogram,
    below: Vec<f64>,
    pub total: f64,
}

impl Distribution {
    pub fn new(histogram: Histogram) -> Self {
        let mut total = 0.0;
        let below = histogram.counts.iter().map(|count| {
            let before = total;
            total += count;
            before
        });
        Self { below: below.collect(), total, histogram }
    }

    /// COPOD's probability of a value this low, which counts the value itself once more.
    #[inline]
    pub fn tail(&self, value: f64) -> f64 {
        let (histogram, bin) = (&self.histogram, self.histogram.nearest_bin(value));
        if histogram.min == histogram.max {
            return f64::from(value == histogram.min);
        }
        let (from, to) = (histogram.edge(bin), histogram.edge(bin + 1));
        let within = if value >= to { 1.0 } else { ((value - from) / (to - from)).max(0.0) };
        let itself = f64::from(value >= histogram.min);
        ((self.below[bin] + within * histogram.counts[bin] + itself) / self.total).min(1.0)
    }
}

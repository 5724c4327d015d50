//! Finds the largest value in any range of a column in logarithmic time, for one extra number
//! per fifteen values.

use std::ops::Range;

const FAN_OUT: usize = 16;

/// Each level has the index of the largest value of each group of the level below.
pub(super) struct Peaks(Vec<Vec<u32>>);

fn largest(indices: impl Iterator<Item = u32>, value: &impl Fn(usize) -> f64) -> Option<u32> {
    indices
        .map(|index| (index, value(index as usize)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(index, _)| index)
}

impl Peaks {
    pub fn new(length: usize, value: impl Fn(usize) -> f64) -> Self {
        let group = |first: usize| largest(first as u32..(first + FAN_OUT).min(length) as u32, &value);
        let lowest = Vec::from_iter((0..length).step_by(FAN_OUT).filter_map(group));
        let above = |below: &Vec<u32>| {
            let groups = below.chunks(FAN_OUT).filter_map(|group| largest(group.iter().copied(), &value));
            (below.len() > FAN_OUT).then(|| groups.collect())
        };
        Self(std::iter::successors(Some(lowest), above).collect())
    }

    /// `value` must be what it was for [`Self::new`].
    pub fn find(
        &self,
        Range { mut start, mut end }: Range<usize>,
        value: impl Fn(usize) -> f64,
    ) -> Option<usize> {
        let mut best = None;
        for level in 0..=self.0.len() {
            let index = |at: usize| level.checked_sub(1).map_or(at as u32, |below| self.0[below][at]);
            let (first, last) = (start.div_ceil(FAN_OUT), end / FAN_OUT);
            if first >= last || level == self.0.len() {
                return largest((start..end).map(index).chain(best), &value).map(|index| index as usize);
            }
            best =
                largest((start..first * FAN_OUT).chain(last * FAN_OUT..end).map(index).chain(best), &value);
            (start, end) = (first, last);
        }
        None
    }

    /// The indices in a range whose values reach `least`, in no order. Each takes logarithmic time.
    pub fn at_least(
        &self,
        least: f64,
        range: Range<usize>,
        value: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = usize> {
        let mut unsearched = vec![range];
        std::iter::from_fn(move || {
            loop {
                let range = unsearched.pop()?;
                if let Some(peak) = self.find(range.clone(), &value).filter(|&peak| value(peak) >= least) {
                    unsearched.extend([range.start..peak, peak + 1..range.end]);
                    return Some(peak);
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn it_agrees_with_a_scan(values in prop::collection::vec(-1e3..1e3_f64, 0..5000), a: prop::sample::Index, b: prop::sample::Index) {
            let [a, b] = [a, b].map(|index| index.index(values.len() + 1));
            let (range, value) = (a.min(b)..a.max(b), |index: usize| values[index]);
            let peaks = super::Peaks::new(values.len(), value);
            let mut high = Vec::from_iter(peaks.at_least(900.0, range.clone(), value));
            high.sort_unstable();
            prop_assert_eq!(high, Vec::from_iter(range.clone().filter(|&index| value(index) >= 900.0)));
            let found = peaks.find(range.clone(), value);
            prop_assert_eq!(found.map(value), range.map(value).reduce(f64::max));
        }
    }
}

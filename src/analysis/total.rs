//! Sums that do not depend on the order of their terms, and so not on threads or shards.

use std::hash::Hash;
use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const PARTS_PER_UNIT: f64 = 1e12;

/// Billions of terms this large still have a sum.
const LARGEST: i128 = 1 << 94;

/// A sum of times, in whole trillionths of their unit: picoseconds, or finer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Total(i128);

impl Total {
    #[inline]
    pub fn of(time: f64) -> Self {
        let parts = time * PARTS_PER_UNIT + 0.5;
        // The narrow conversion is one instruction.
        Self(if parts.abs() < 9e18 {
            (parts as i64).into()
        } else {
            (parts as i128).clamp(-LARGEST, LARGEST)
        })
    }

    pub fn time(self) -> f64 {
        self.0 as f64 / PARTS_PER_UNIT
    }
}

impl AddAssign for Total {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl std::ops::Neg for Total {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Joins two maps whose values add up.
pub(crate) fn add_maps<K: Hash + Eq, V: AddAssign + Default>(
    a: HashMap<K, V>,
    b: HashMap<K, V>,
) -> HashMap<K, V> {
    let (mut larger, smaller) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    add_into(&mut larger, smaller);
    larger
}

pub(crate) fn add_into<K: Hash + Eq, V: AddAssign + Default>(
    sums: &mut HashMap<K, V>,
    terms: impl IntoIterator<Item = (K, V)>,
) {
    terms.into_iter().for_each(|(key, term)| *sums.entry(key).or_default() += term);
}

/// Adds neighbouring terms, then neighbouring sums, and so on. The rounding is then the same for any number of
/// threads, and also if workers have added up blocks of terms whose size is a power of two.
pub(crate) fn sum_in_pairs<T: AddAssign + Send, E: Send>(
    numbers: Range<usize>,
    term: &(impl Fn(usize) -> Result<T, E> + Sync),
) -> Result<T, E> {
    if numbers.len() <= 1 {
        return term(numbers.start);
    }
    let middle = numbers.start + numbers.len().next_power_of_two() / 2;
    let (earlier, later) =
        rayon::join(|| sum_in_pairs(numbers.start..middle, term), || sum_in_pairs(middle..numbers.end, term));
    let mut sum = earlier?;
    sum += later?;
    Ok(sum)
}

pub(crate) fn ratio(part: f64, whole: f64, if_nothing: f64) -> f64 {
    if whole > 0.0 { part / whole } else { if_nothing }
}

/// The lower one, if there are two. There must be a value.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

//! The parts of the spill file that are not in use.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The nodes of its trees are small blocks, so it never calls on the spill file itself.
#[derive(Default)]
pub(super) struct FreeRanges {
    end_of_start: BTreeMap<usize, usize>,
    /// Each length with its start.
    by_length: BTreeSet<(usize, usize)>,
}

impl FreeRanges {
    /// The start of the shortest range that is long enough.
    pub fn take(&mut self, length: usize) -> Option<usize> {
        let &(found, start) = self.by_length.range((length, 0)..).next()?;
        self.remove(start..start + found);
        if found > length {
            self.insert(start + length..start + found);
        }
        Some(start)
    }

    pub fn add(&mut self, mut range: Range<usize>) {
        if let Some((&start, &end)) = self.end_of_start.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.end_of_start.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range);
    }

    fn insert(&mut self, range: Range<usize>) {
        self.end_of_start.insert(range.start, range.end);
        self.by_length.insert((range.len(), range.start));
    }

    fn remove(&mut self, range: Range<usize>) {
        self.end_of_start.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SIZE: usize = 200;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn it_agrees_with_a_map_of_every_byte(steps in prop::collection::vec((any::<bool>(), 1..40usize), 0..100)) {
            let (mut free, mut is_used, mut taken) = (FreeRanges::default(), [false; SIZE], Vec::new());
            free.add(0..SIZE);
            for (gives_back, number) in steps {
                if gives_back && !taken.is_empty() {
                    let range: Range<usize> = taken.swap_remove(number % taken.len());
                    is_used[range.clone()].fill(false);
                    free.add(range);
                } else if let Some(start) = free.take(number) {
                    prop_assert!(!is_used[start..start + number].contains(&true));
                    is_used[start..start + number].fill(true);
                    taken.push(start..start + number);
                } else {
                    prop_assert!(is_used.windows(number).all(|bytes| bytes.contains(&true)));
                }
            }
        }
    }
}

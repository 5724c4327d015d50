//! The members of a group, as the arithmetic sequences in which the layer writes them.
//!
//! Each rank states all members. Spelling them out would take the square of the number of ranks.

/// World ranks, in the order of their ranks in the group. Equal lists are equal here, however they were cut.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Members(Vec<Sequence>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Sequence {
    /// Its positions in the group are from `start` to before `end`.
    start: u32,
    end: u32,
    first: i64,
    stride: i64,
}

impl Sequence {
    fn at(&self, position: u32) -> i64 {
        self.first.wrapping_add(self.stride.wrapping_mul((position - self.start).into()))
    }

    fn position(&self, rank: u32) -> Option<u32> {
        let steps = i64::from(rank).checked_sub(self.first)?.checked_div(self.stride).unwrap_or(0);
        let position = self.start.checked_add(steps.try_into().ok()?)?;
        (position < self.end && self.at(position) == i64::from(rank)).then_some(position)
    }
}

impl Members {
    pub fn len(&self) -> u32 {
        self.0.last().map_or(0, |last| last.end)
    }

    pub fn extend(&mut self, first: i64, stride: i64, count: u32) {
        // However the first member joins those before it, the next two set the stride.
        let singly = count.min(3);
        (0..singly).for_each(|step| self.push(first.wrapping_add(stride.wrapping_mul(step.into()))));
        if let Some(last) = self.0.last_mut() {
            last.end += count - singly;
        }
    }

    fn push(&mut self, rank: i64) {
        let start = self.len();
        if let Some(last) = self.0.last_mut().filter(|last| last.end - last.start == 1) {
            last.stride = rank.wrapping_sub(last.first);
        }
        match self.0.last_mut() {
            Some(last) if last.at(start) == rank => last.end += 1,
            _ => self.0.push(Sequence { start, end: start + 1, first: rank, stride: 0 }),
        }
    }

    pub fn get(&self, position: u32) -> Option<i64> {
        Some(self.0.get(self.0.partition_point(|own| own.end <= position))?.at(position))
    }

    pub fn position(&self, rank: u32) -> Option<u32> {
        self.0.iter().find_map(|own| own.position(rank))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_answer_as_the_list_does() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut members, mut list) = (Members::default(), Vec::new());
            for _ in 0..random.u8(..6) {
                let (first, stride, count) = (random.i64(-1..8), random.i64(-2..3), random.u32(..7));
                members.extend(first, stride, count);
                list.extend((0..count).map(|step| first + stride * i64::from(step)));
            }
            let mut one_by_one = Members::default();
            list.iter().for_each(|&rank| one_by_one.extend(rank, 0, 1));
            assert!(members == one_by_one, "{list:?}");
            assert_eq!(members.len() as usize, list.len());
            for number in 0..40 {
                assert_eq!(members.get(number), list.get(number as usize).copied(), "{list:?}");
                let position = list.iter().position(|&rank| rank == i64::from(number));
                assert_eq!(members.position(number).map(|own| own as usize), position, "{list:?}");
            }
        }
    }
}

//! Where two sequences of tokens differ.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::quality::FixedState;
// The crate that this one forks takes quadratic time where all tokens are frequent, as the peers of a farm are.
use gix_imara_diff::{Algorithm, Diff, InternedInput};

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::with_seed(0).hash_one(value)
}

/// A stretch of each sequence, of which one replaces the other. Either may be empty.
pub(super) type Hunk = [Range<usize>; 2];

/// Replacements that make one of the other: the fewest, unless very many are needed. The first begins where they first differ.
pub(super) fn edits([a, b]: [&[u64]; 2]) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.update_before(a.iter().copied());
    input.update_after(b.iter().copied());
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    Diff::compute(Algorithm::Myers, &input).hunks().map(|hunk| [hunk.before, hunk.after].map(widen)).collect()
}

/// As [`edits`], but the same things in another order are compared place by place.
pub(super) fn hunks([a, b]: [&[u64]; 2]) -> Vec<Hunk> {
    let sum = |tokens: &[u64]| tokens.iter().fold(0, |sum: u64, token| sum.wrapping_add(*token));
    if a.len() != b.len() || sum(a) != sum(b) {
        return edits([a, b]);
    }
    (0..a.len()).filter(|&at| a[at] != b[at]).map(|at| [at..at + 1, at..at + 1]).collect()
}

/// The positions that face each other outside the hunks.
pub(super) fn agreeing(hunks: &[Hunk], lengths: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let starts = [[0, 0]].into_iter().chain(hunks.iter().map(|[a, b]| [a.end, b.end]));
    let ends = hunks.iter().map(|[a, b]| [a.start, b.start]).chain([lengths]);
    starts.zip(ends).flat_map(|(start, end)| (start[0]..end[0]).zip(start[1]..end[1]).map(Into::into))
}

//! Who sent how much to whom.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::model::{ContainerId, ContainerPaths, Run};

/// The links from one container to another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MessagePair {
    /// The sender's path.
    pub from: String,
    /// The receiver's path.
    pub to: String,
    /// How many links there are.
    pub count: u64,
    /// How many of them were paired by inference.
    pub inferred: u64,
    /// Their total size, if the input gives any.
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub count: u64,
    pub inferred: u64,
    pub bytes: Option<u64>,
}

impl Traffic {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.inferred += other.inferred;
        if let Some(bytes) = other.bytes {
            self.bytes = Some(bytes.saturating_add(self.bytes.unwrap_or(0)));
        }
    }
}

type Matrix = HashMap<(ContainerId, ContainerId), Traffic>;

/// The traffic of each pair of containers that has any, the most first.
pub(crate) fn traffic(run: &Run) -> Vec<((ContainerId, ContainerId), Traffic)> {
    let matrices = run.tables.links.par_iter().fold(Matrix::default, |mut matrix, links| {
        for link in links.iter() {
            let one = Traffic { count: 1, inferred: links.inferred.into(), bytes: link.bytes };
            matrix.entry((link.from, link.to)).or_default().add(one);
        }
        matrix
    });
    let matrix = matrices.reduce(Matrix::default, |mut sum, part| {
        part.into_iter().for_each(|(pair, traffic)| sum.entry(pair).or_default().add(traffic));
        sum
    });
    let mut pairs = Vec::from_iter(matrix);
    pairs.par_sort_unstable_by_key(|&(pair, traffic)| {
        (std::cmp::Reverse((traffic.count, traffic.bytes)), pair)
    });
    pairs
}

pub(crate) fn message_pairs(run: &Run, paths: &ContainerPaths) -> Vec<MessagePair> {
    let describe = |((from, to), Traffic { count, inferred, bytes })| MessagePair {
        from: paths.of(from),
        to: paths.of(to),
        count,
        inferred,
        bytes,
    };
    traffic(run).into_par_iter().map(describe).collect()
}

//! Who sent how much to whom.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{ContainerId, ContainerPaths, Links, Run};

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
    /// How many of them are one-sided accesses. The data of a get goes from its target to its origin.
    pub one_sided: u64,
    /// Their total size, if the input gives any.
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub count: u64,
    pub inferred: u64,
    pub one_sided: u64,
    pub bytes: Option<u64>,
}

impl Traffic {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.inferred += other.inferred;
        self.one_sided += other.one_sided;
        if let Some(bytes) = other.bytes {
            self.bytes = Some(bytes.saturating_add(self.bytes.unwrap_or(0)));
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Matrix(HashMap<(ContainerId, ContainerId), Traffic>);

impl Matrix {
    pub fn of(blocks: &[Links]) -> Self {
        let matrices = blocks.par_iter().fold(Self::default, |mut matrix, links| {
            for (row, link) in links.iter().enumerate() {
                let one_sided = links.envelopes.get(row).is_some_and(|own| own.is_one_sided).into();
                let one = Traffic { count: 1, inferred: links.inferred.into(), one_sided, bytes: link.bytes };
                matrix.0.entry((link.from, link.to)).or_default().add(one);
            }
            matrix
        });
        matrices.reduce(Self::default, Self::merge)
    }

    pub fn add(&mut self, blocks: &[Links]) {
        *self = std::mem::take(self).merge(Self::of(blocks));
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(pair, traffic)| self.0.entry(pair).or_default().add(traffic));
        self
    }

    fn sorted(self) -> Vec<((ContainerId, ContainerId), Traffic)> {
        let mut pairs = Vec::from_iter(self.0);
        pairs.par_sort_unstable_by_key(|&(pair, traffic)| {
            (std::cmp::Reverse((traffic.count, traffic.bytes)), pair)
        });
        pairs
    }
}

/// The traffic of each pair of containers that has any, the most first.
pub(crate) fn traffic(run: &Run) -> Vec<((ContainerId, ContainerId), Traffic)> {
    Matrix::of(&run.tables.links).sorted()
}

pub(crate) fn message_pairs(matrix: Matrix, paths: &ContainerPaths) -> Vec<MessagePair> {
    let describe = |((from, to), Traffic { count, inferred, one_sided, bytes })| MessagePair {
        from: paths.of(from),
        to: paths.of(to),
        count,
        inferred,
        one_sided,
        bytes,
    };
    matrix.sorted().into_par_iter().map(describe).collect()
}

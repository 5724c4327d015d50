//! Which races change a program's answer: what some runs show of that, and which run to make next.
//!
//! Nothing is carried from one run to the next but the runs themselves. So what a later run shows to be noise takes
//! back all that rested on it. `docs/replay.md` tells the method.

#[cfg(test)]
mod answer_tests;
pub(crate) mod answers;
mod leads;
pub(crate) mod mask;
mod plan;
#[cfg(test)]
mod tests;
pub(crate) mod verdicts;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(crate) use self::plan::next_aim;

/// Indices of places in the program.
pub(crate) type Sites = BTreeSet<usize>;

/// What a run is to find out. Runs are known by their indices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Aim {
    /// Nothing is forced.
    Shake,
    /// Every call is.
    Replay { of: usize },
    /// Some sites are as in the donor, and the others as in the base.
    Cross { base: usize, donor: usize, taken: Sites },
    /// Some are as in the base, and the others are free.
    Explore { base: usize, held: Sites },
}

impl Aim {
    /// The run that a site is to follow.
    pub fn source_of(&self, site: usize) -> Option<usize> {
        match self {
            Self::Shake => None,
            Self::Replay { of } => Some(*of),
            Self::Cross { base, donor, taken } => Some(if taken.contains(&site) { *donor } else { *base }),
            Self::Explore { base, held } => held.contains(&site).then_some(*base),
        }
    }

    pub fn base(&self) -> Option<usize> {
        match *self {
            Self::Shake => None,
            Self::Replay { of: base } | Self::Cross { base, .. } | Self::Explore { base, .. } => Some(base),
        }
    }
}

/// How the races of one run came out.
#[derive(Default)]
pub(crate) struct Outcomes {
    /// For each site, rank and stack, a digest of each outcome.
    pub lanes: BTreeMap<(usize, u32, u64), Vec<u64>>,
    /// The run ended early, so that more may have followed.
    pub is_cut: bool,
}

impl Outcomes {
    /// The sites at which they differ, as far as both runs went.
    pub fn conflicts(&self, other: &Self) -> Sites {
        let differs = |key: &&(usize, u32, u64)| {
            let [own, others] = [self, other].map(|side| side.lanes.get(*key).map_or(&[][..], Vec::as_slice));
            !(own == others
                || (self.is_cut && others.starts_with(own))
                || (other.is_cut && own.starts_with(others)))
        };
        self.lanes.keys().chain(other.lanes.keys()).filter(differs).map(|&(site, ..)| site).collect()
    }
}

pub(crate) struct Trial {
    pub aim: Aim,
    /// It was a full replay, and could not follow.
    pub has_departed: bool,
    /// The earlier runs whose answers have other numbers, and are within the tolerance all the same.
    pub near: BTreeSet<usize>,
    /// The same for runs that gave the same. None for one that could not do what it was told, or was not judged.
    pub answer: Option<usize>,
    pub is_cut: bool,
    /// With each earlier run.
    pub conflicts: Vec<Sites>,
}

/// All runs so far.
#[derive(Default)]
pub(crate) struct Trials {
    pub all: Vec<Trial>,
    /// The sites that have any outcome, in any run.
    pub open: Sites,
    /// Whether one run suffices to tell that something races.
    pub has_predicted_race: bool,
}

impl Trials {
    pub fn conflicts(&self, one: usize, other: usize) -> &Sites {
        &self.all[one.max(other)].conflicts[one.min(other)]
    }

    /// Those with an answer.
    fn answered(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.all.len()).filter(|&run| self.all[run].answer.is_some())
    }

    /// Each with the earlier run first.
    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        let with_earlier =
            |later| self.answered().take_while(move |&own| own < later).map(move |earlier| [earlier, later]);
        self.answered().flat_map(with_earlier)
    }

    fn differ(&self, [one, other]: [usize; 2]) -> bool {
        self.all[one].answer != self.all[other].answer
            && !self.all[one.max(other)].near.contains(&one.min(other))
    }

    /// The pairs of runs whose races came out alike.
    pub fn twins(&self) -> impl Iterator<Item = [usize; 2]> {
        self.pairs().filter(|&[one, other]| self.conflicts(one, other).is_empty())
    }

    pub fn answer_count(&self) -> usize {
        BTreeSet::from_iter(self.all.iter().filter_map(|trial| trial.answer)).len()
    }

    /// A run, and one that was to be like it and is not. No race can then be blamed.
    pub fn unrepeatable(&self) -> Option<[usize; 2]> {
        let failed = |(run, trial): (usize, &Trial)| match trial.aim {
            Aim::Replay { of } if self.all[of].answer.is_some() => Some([of, run])
                .filter(|&pair| trial.has_departed || (trial.answer.is_some() && self.differ(pair))),
            _ => None,
        };
        self.all.iter().enumerate().find_map(failed).or_else(|| self.twins().find(|&pair| self.differ(pair)))
    }

    /// Whether its answer has come again when its races came out alike.
    fn is_confirmed(&self, run: usize) -> bool {
        let is_twin = |other: usize| {
            self.conflicts(run, other).is_empty() || self.all[other].aim == Aim::Replay { of: run }
        };
        self.answered().any(|other| other != run && is_twin(other))
    }
}

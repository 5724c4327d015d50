//! The selections that clicks can lead to, the most severe first.
//!
//! They are far too many to list. But narrowing a selection never makes it more severe, so only those that have been
//! taken need to be narrowed further.

use std::collections::{BTreeMap, BinaryHeap};

use indexmap::IndexMap;

use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::Bins;
use crate::analysis::total::Total;
use crate::model::{Anomaly, ContainerId, NameId, PathId};
use crate::view::answers::{Params, params};

/// A function or a path is asked for more often than the same within one bin or on one rank.
const WEIGHT_OF_A_PART: f64 = 0.25;

/// One chip of the page. A selection has them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Choice {
    Tenth(i16),
    Decade(i16),
    Function(NameId),
    Path(PathId),
    Owner(ContainerId),
}

/// Anomalies that no selection tells apart.
struct Cell {
    choices: [Choice; 5],
    severity: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    priority: Total,
    choices: Vec<Choice>,
    /// Indices of cells, in rising order.
    cells: Vec<u32>,
}

pub(super) struct Selections {
    /// Those of a group have the same anomalies, and so the same answers. The first group has all anomalies.
    pub groups: Vec<Vec<Params>>,
    pub are_all: bool,
}

pub(super) fn most_severe(describer: &Describer, most_groups: usize) -> Selections {
    let cells = cells(describer);
    let mut groups = IndexMap::<Vec<u32>, Vec<Params>>::new();
    let mut candidates =
        BinaryHeap::from([Candidate::new(Vec::new(), (0..cells.len() as u32).collect(), &cells)]);
    while groups.len() < most_groups
        && let Some(taken) = candidates.pop()
    {
        candidates.extend(taken.narrowed(&cells));
        groups.entry(taken.cells).or_default().push(as_params(describer, &taken.choices));
    }
    Selections { groups: groups.into_values().collect(), are_all: candidates.is_empty() }
}

fn cells(describer: &Describer) -> Vec<Cell> {
    let detection = describer.detection;
    let choices = |anomaly: &Anomaly| {
        Some([
            Choice::Tenth(Bins::Tenths.of(anomaly.severity, detection.extent)),
            Choice::Decade(Bins::Decades.of(anomaly.severity, detection.extent)),
            Choice::Function(detection.table.tree[anomaly.path].name),
            Choice::Path(anomaly.path),
            Choice::Owner(describer.owners[anomaly.container.index()]),
        ])
    };
    let tallies = detection.tally_by(choices).into_iter();
    let mut cells =
        Vec::from_iter(tallies.map(|(choices, tally)| Cell { choices, severity: tally.severity.time() }));
    cells.sort_unstable_by_key(|cell| cell.choices);
    cells
}

impl Choice {
    /// Each selection is reached in just one way. It has one bin at most, and a path only with its function.
    fn may_follow(self, last: Option<Self>) -> bool {
        match self {
            Self::Tenth(_) | Self::Decade(_) => last.is_none(),
            Self::Function(_) => matches!(last, None | Some(Self::Tenth(_) | Self::Decade(_))),
            Self::Path(_) => matches!(last, Some(Self::Function(_))),
            Self::Owner(_) => !matches!(last, Some(Self::Owner(_))),
        }
    }

    fn weight(self) -> f64 {
        if matches!(self, Self::Function(_) | Self::Path(_)) { 1.0 } else { WEIGHT_OF_A_PART }
    }
}

impl Candidate {
    fn new(choices: Vec<Choice>, own: Vec<u32>, cells: &[Cell]) -> Self {
        let severity: f64 = own.iter().map(|&index| cells[index as usize].severity).sum();
        let weight: f64 = choices.iter().map(|choice| choice.weight()).product();
        Self { priority: Total::of(severity * weight), choices, cells: own }
    }

    /// With one more choice each.
    fn narrowed(&self, cells: &[Cell]) -> Vec<Self> {
        let last = self.choices.last().copied();
        let mut parts = BTreeMap::<Choice, Vec<u32>>::new();
        for &index in &self.cells {
            for choice in cells[index as usize].choices.into_iter().filter(|own| own.may_follow(last)) {
                parts.entry(choice).or_default().push(index);
            }
        }
        let narrow = |(choice, own)| Self::new([&self.choices[..], &[choice]].concat(), own, cells);
        parts.into_iter().map(narrow).collect()
    }
}

/// A path is given without its function, which it implies.
fn as_params(describer: &Describer, choices: &[Choice]) -> Params {
    let label = |scale: Bins, bin| scale.describe(bin, describer.detection.extent).0;
    let mut all = Params::new();
    for &choice in choices {
        all.extend(match choice {
            Choice::Tenth(bin) => params([("bin", &label(Bins::Tenths, bin))]),
            Choice::Decade(bin) => params([("bins", &"decades"), ("bin", &label(Bins::Decades, bin))]),
            Choice::Function(name) => params([("function", &describer.run.catalog.names.text(name))]),
            Choice::Path(path) => params([("path", &describer.path_id(path))]),
            Choice::Owner(owner) => params([("container", &owner.0)]),
        });
    }
    all.retain(|key, _| key != "function" || !choices.iter().any(|own| matches!(own, Choice::Path(_))));
    all
}

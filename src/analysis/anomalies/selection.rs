//! Narrows the anomalies to those that a user asks about.

use std::str::FromStr;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Detection;
use crate::analysis::cut::window;
use crate::analysis::ranks::Ranks;
use crate::analysis::words::shorten;
use crate::error::{Error, Result};
use crate::model::{Anomaly, ContainerId, NameId, Run, TimeUnit};

/// How severities are put into bins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Bins {
    /// Tenths of the largest severity
    #[default]
    Tenths,
    /// Powers of ten of time
    Decades,
}

/// What the edges of a run's bins follow from.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The largest severity.
    pub largest: f64,
    pub unit: TimeUnit,
}

impl Bins {
    /// A decade is numbered by its power of ten in seconds, whatever the unit.
    #[inline]
    pub(crate) fn of(self, severity: f64, Extent { largest, unit }: Extent) -> i16 {
        // The nudges keep a value on an edge from crossing it by rounding.
        match self {
            Self::Tenths => (10.0 * severity / largest + (1.0 - 1e-9)).clamp(1.0, 10.0).max(1.0) as i16,
            Self::Decades => (severity.log10() - f64::from(unit.digits()) + 1e-9).floor().max(-10.0) as i16,
        }
    }

    /// A bin's label and its edges.
    pub(crate) fn describe(self, bin: i16, Extent { largest, unit }: Extent) -> (String, f64, f64) {
        let edge = |bin: i16| 10_f64.powi(i32::from(bin) + unit.digits());
        let label = |bin| match unit {
            TimeUnit::Logical => format!("{} {}", edge(bin), unit.symbol()),
            _ => unit.duration(edge(bin)).replace(".00", "").replace(".0", ""),
        };
        match self {
            Self::Tenths => {
                let tenths = f64::from(bin.max(1));
                (format!("{:.1}", tenths / 10.0), largest * (tenths - 1.0) / 10.0, largest * tenths / 10.0)
            }
            Self::Decades if bin <= -10 => (format!("< {}", label(-9)), 0.0, edge(-9)),
            Self::Decades => (format!("≥ {}", label(bin)), edge(bin), edge(bin + 1)),
        }
    }
}

/// Which anomalies to describe.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Selection {
    /// Only the function of this name, or else those whose names contain it
    pub function: Option<String>,
    /// Only the call path with this id, such as CS1
    pub path: Option<String>,
    /// Only these ranks, such as 0,4-7
    pub rank: Option<Ranks>,
    /// Only calls that end at TIME or later
    pub start: Option<f64>,
    /// Only calls that start at TIME or earlier
    pub end: Option<f64>,
    /// Only calls with at least this much exclusive time
    pub min_severity: Option<f64>,
    /// How to put severities into bins
    pub bins: Bins,
}

impl Selection {
    /// Whether it can leave an anomaly out.
    pub(crate) fn is_narrow(&self) -> bool {
        let Self { function, path, rank, start, end, min_severity, bins: _ } = self;
        function.is_some() || path.is_some() || rank.is_some() || start.or(*end).or(*min_severity).is_some()
    }

    /// For a run that is still growing, in which a function is chosen by any part of its name.
    pub(super) fn admits(&self, anomaly: &Anomaly, rank: Option<u32>, function: &str) -> bool {
        self.function.as_ref().is_none_or(|part| function.to_lowercase().contains(&part.to_lowercase()))
            && self.rank.as_ref().is_none_or(|ranks| ranks.contains(rank))
            && self.min_severity.is_none_or(|least| anomaly.severity >= least)
            && self.start.is_none_or(|start| anomaly.start + anomaly.duration >= start)
            && self.end.is_none_or(|end| anomaly.start <= end)
    }
}

/// The number in an id such as `CS12` or `A7`.
pub(crate) fn number_in<N: FromStr>(id: &str, prefix: &str) -> Option<N> {
    id.to_ascii_uppercase().trim_start_matches(prefix).parse().ok()
}

/// A selection, ready to be applied.
pub(crate) struct Filter {
    paths: Vec<bool>,
    containers: Vec<bool>,
    pub from: f64,
    pub to: f64,
    min_severity: f64,
    /// The scale, its extent, and the bin if its label is known.
    bin: Option<(Bins, Extent, Option<i16>)>,
}

impl Filter {
    pub fn new(run: &Run, detection: &Detection, selection: &Selection) -> Result<Self> {
        let (from, to) = window(selection.start, selection.end)?;
        let tree = &detection.table.tree;
        let functions =
            selection.function.as_ref().map(|name| functions_named(run, detection, name)).transpose()?;
        let known_path = |id: &String| {
            let number =
                number_in(id, "CS").filter(|number| *number > 0 && detection.path_numbers.contains(number));
            number.ok_or_else(|| {
                Error::Usage(format!("no anomaly has the call path '{id}'; ids look like CS1"))
            })
        };
        let number = selection.path.as_ref().map(known_path).transpose()?;
        let is_chosen = |path| {
            functions.as_ref().is_none_or(|names| names.contains(&tree[path].name))
                && number.is_none_or(|number| detection.path_number(path) == number)
        };
        Ok(Self {
            paths: [false].into_iter().chain(tree.paths().map(is_chosen)).collect(),
            containers: Ranks::choose(selection.rank.as_ref(), &run.catalog)?,
            from,
            to,
            min_severity: selection.min_severity.unwrap_or(0.0),
            bin: None,
        })
    }

    /// The part of a run's time that it keeps.
    pub fn span(&self, run: &Run) -> (f64, f64) {
        let ((first, last), (from, to)) = (run.span(), run.window());
        (first.max(from).max(self.from), last.min(to).min(self.to))
    }

    pub fn keep_bin(&mut self, scale: Bins, label: &str, extent: Extent) {
        let first = if scale == Bins::Tenths { 1 } else { -10 };
        self.bin = Some((scale, extent, (first..20).find(|&bin| scale.describe(bin, extent).0 == label)));
    }

    pub fn keep_containers(&mut self, chosen: impl Fn(ContainerId) -> bool) {
        (0..).zip(&mut self.containers).for_each(|(id, keeps)| *keeps &= chosen(ContainerId(id)));
    }

    #[inline]
    pub fn keeps(&self, anomaly: &Anomaly) -> bool {
        self.paths[anomaly.path.index()]
            && self.containers[anomaly.container.index()]
            && anomaly.severity >= self.min_severity
            && anomaly.start <= self.to
            && anomaly.start + anomaly.duration >= self.from
            && self.bin.is_none_or(|(scale, extent, bin)| Some(scale.of(anomaly.severity, extent)) == bin)
    }
}

fn functions_named(run: &Run, detection: &Detection, wanted: &str) -> Result<HashSet<NameId>> {
    let (tree, names) = (&detection.table.tree, &run.catalog.names);
    let all: HashSet<NameId> = tree.paths().map(|path| tree[path].name).collect();
    let lower = wanted.to_lowercase();
    let rules: [&dyn Fn(&str) -> bool; 3] = [
        &|name| name == wanted,
        // TAU adds parentheses, arguments and a source location.
        &|name| name.split(['(', '[']).next().is_some_and(|bare| bare.trim().to_lowercase() == lower),
        &|name| name.to_lowercase().contains(&lower),
    ];
    let mut found = rules
        .iter()
        .map(|rule| HashSet::from_iter(all.iter().copied().filter(|&name| rule(&names.text(name)))));
    let missing = || Error::Usage(format!("no function's name contains '{}'", shorten(wanted)));
    found.find(|names| !names.is_empty()).ok_or_else(missing)
}

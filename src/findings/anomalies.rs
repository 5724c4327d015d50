//! The answer of `ranklens anomalies`, for a trace or a database alike.

use serde::Serialize;

use super::evidence::{Evidence, Sight};
use super::finding::{Claim, Finding, Wording};
use super::phase::About;
use super::stalls::stalls;
use super::{growth, rhythm};
use crate::analysis::anomalies::Detector;
use crate::analysis::anomalies::call_graph::{CallGraph, call_graph};
use crate::analysis::anomalies::leads::Lead;
use crate::analysis::anomalies::report::{
    Describer, FunctionAnomalies, OneAnomaly, PathAnomalies, RankAnomalies, SeverityBin,
};
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::anomalies::totals::{Leaders, Totals};
use crate::analysis::steps::Steps;
use crate::analysis::words::{count, counted, percent, shorten};
use crate::error::Result;
use crate::model::{NameId, Problem, TimeUnit, bare};

/// How many functions get a finding. The table has all.
pub(crate) const WORDED_FUNCTIONS: usize = 3;

/// The anomalies of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Anomalies {
    /// All of them together.
    #[serde(flatten)]
    pub sums: Sums,
    /// What the times count.
    pub time_unit: TimeUnit,
    /// The part of the run that it is about.
    #[serde(flatten)]
    pub(crate) about: About,
    /// The detector, or `None` if they come from a database.
    pub detector: Option<Detector>,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// By time lost for the robust detector, and else by severity.
    pub functions: Vec<FunctionAnomalies>,
    /// Severity bin, function and call path, each level by summed severity.
    pub bins: Vec<SeverityBin>,
    /// The time at which [`RankAnomalies::over_time`] starts.
    pub start: f64,
    /// The time at which it ends.
    pub end: f64,
    /// The ranks that have any, or the containers where there are no ranks.
    pub ranks: Vec<RankAnomalies>,
    /// The hundred worst.
    pub worst: Vec<OneAnomaly>,
    /// The callers of the function, if one was asked for.
    pub call_graph: Option<CallGraph>,
    /// What was repaired or lost while reading.
    pub problems: Vec<Problem>,
}

/// The call paths of these functions, each with its function, by summed severity.
pub(crate) fn ranked_paths(functions: &[FunctionAnomalies]) -> Vec<(&str, &PathAnomalies)> {
    let all = functions.iter().flat_map(|own| own.call_paths.iter().map(|path| (own.name.as_str(), path)));
    let mut paths = Vec::from_iter(all);
    paths.sort_by(|(_, a), (_, b)| b.sums.severity.total_cmp(&a.sums.severity));
    paths
}

impl Anomalies {
    pub(crate) fn headline(&self) -> String {
        let anomalies = match self.sums.count {
            0 => return "No anomalies".into(),
            1 => "1 anomaly".into(),
            many => format!("{} anomalies", count(many)),
        };
        let functions = counted(self.functions.len() as u64, "function");
        let paths = counted(self.functions.iter().map(|own| own.call_paths.len() as u64).sum(), "call path");
        let finder = self
            .detector
            .map_or("Chimbuko".into(), |detector| format!("the {detector:?} detector").to_lowercase());
        format!("{anomalies} in {functions}, along {paths}, found by {finder}")
    }

    pub(crate) fn of(describer: &Describer, selection: &Selection) -> Result<Self> {
        let filter = Filter::new(describer.run, describer.detection, selection)?;
        let totals = Totals::of(describer, &filter, selection.bins);
        let mut found = Self::of_totals(describer, &totals, selection, |names| {
            Ok(Leaders::of(describer, &filter, names))
        })?;
        // Where causes are known, they say more than the names of the calls.
        if describer.knows_causes() {
            let word = |stall| Finding::of(Claim::Stall(Box::new(stall)), found.time_unit);
            let steps = (found.sums.count == describer.detection.sums().count)
                .then(|| Steps::of(describer.run))
                .flatten();
            let (run, stalls) = (describer.run, stalls(describer, &filter).map(word).collect());
            found.findings = rhythm::among(stalls, run, steps.as_ref(), |steps| growth::on_beat(run, steps));
        }
        Ok(found)
    }

    /// For anomalies that are held elsewhere. `leaders` gathers the evidence on some functions.
    pub(crate) fn of_totals(
        describer: &Describer,
        totals: &Totals,
        selection: &Selection,
        leaders: impl FnOnce(&[NameId]) -> Result<Leaders>,
    ) -> Result<Self> {
        let Describer { run, detection, .. } = describer;
        let (sums, functions, bins) = describer.arranged(&totals.cells, selection.bins);
        let (start, end) = Filter::new(run, detection, selection)?.span(run);
        let leading = &functions[..functions.len().min(WORDED_FUNCTIONS)];
        let leaders = leaders(&Vec::from_iter(leading.iter().map(|function| describer.name_of(function))))?;
        let word = |function| {
            Finding::of(Claim::Anomalies(Box::new(describer.lead(function, &leaders))), run.time_unit())
        };
        let asked = functions.first().filter(|_| selection.function.is_some() && functions.len() == 1);
        Ok(Self {
            sums,
            time_unit: run.time_unit(),
            about: About::of(&[run]),
            detector: detection.detector,
            findings: leading.iter().map(word).collect(),
            bins,
            start,
            end,
            ranks: describer.ranks(totals),
            worst: totals.worst.iter().map(|(number, anomaly)| describer.one(*number, anomaly)).collect(),
            call_graph: asked.map(|function| call_graph(describer, function)),
            functions,
            problems: run.problems(),
        })
    }
}

impl Wording for Lead {
    fn topic(&self) -> &'static str {
        "anomalies"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let sentences = [how_much(self, unit), where_mostly(self), the_worst(&self.worst, unit)];
        Vec::from_iter(sentences.into_iter().chain(self.worst.waited_for.clone())).join(" ")
    }

    fn time_at_stake(&self) -> Option<f64> {
        self.sums.time_lost.or(Some(self.sums.severity))
    }

    fn function(&self) -> Option<&str> {
        Some(&self.function)
    }

    fn evidence(&self) -> Evidence {
        Evidence::at(Sight::Anomaly(self.worst.id.clone(), Some(self.function.clone())))
    }
}

fn how_much(Lead { function, sums, are_all_slow, .. }: &Lead, unit: TimeUnit) -> String {
    let often = if sums.count == 1 { "once".into() } else { format!("{} times", count(sums.count)) };
    let verb = if *are_all_slow { "slow" } else { "abnormal" };
    let mut text =
        format!("{} was {verb} {often}, taking {}", shorten(bare(function)), unit.duration(sums.severity));
    if let Some(lost) = sums.time_lost.filter(|&lost| lost > 0.0) {
        text += &format!(", {} more than usual", unit.duration(lost));
    }
    text + "."
}

fn where_mostly(Lead { sums, container, on_container, path, .. }: &Lead) -> String {
    let share = |part: &Sums| {
        if part.severity >= sums.severity { "All".into() } else { percent(part.severity / sums.severity) }
    };
    let mut text = format!("{} of that is on {}", share(on_container), shorten(container));
    if let Some(path) = path {
        text += &format!(
            ", and {} along {} ({})",
            share(&path.sums).to_lowercase(),
            path.id,
            path.frames.brief(3)
        );
    }
    text + "."
}

fn the_worst(worst: &OneAnomaly, unit: TimeUnit) -> String {
    let usual = worst.usual.map(|usual| format!(" where {} is usual", unit.duration(usual.into())));
    let (taken, start) = (unit.duration(worst.severity), unit.duration(worst.start));
    format!("The worst is {}: {taken}{}, at {start}.", worst.id, usual.unwrap_or_default())
}

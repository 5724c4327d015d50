//! The answer of `ranklens compare`.

use serde::Serialize;

use super::finding::{Claim, Finding, Wording};
use super::phase::{About, require_same_bounds};
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::comparison::functions::FunctionChange;
use crate::analysis::comparison::{Changes, Flame, PathChange, changes, check};
use crate::analysis::contents::functions::SourceLine;
use crate::analysis::words::{count, counted, percent, rank_list};
use crate::error::Result;
use crate::model::{Bounds, Run, TimeUnit};
use crate::progress::Step;

/// How many changes of functions, and of paths, get a finding. The tables have all.
const WORDED_CHANGES: usize = 3;

/// What is said in place of a table of changes.
pub(crate) const UNCHANGED: &str =
    "No call path changed by more than the threshold and the scatter of its calls.";

/// The result of `ranklens compare`. Pairs are (first run, second run).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether both hold exactly the same containers, states, links, events and variables.
    pub identical: bool,
    /// What the times count: the unit of both runs, or seconds if theirs differ.
    pub time_unit: TimeUnit,
    /// The phase that it is about, if one was asked for.
    pub(crate) phase: Option<About>,
    /// Their lengths.
    pub durations: [f64; 2],
    /// Their numbers of ranks, or else of containers with calls.
    pub ranks: [u64; 2],
    /// Their anomalies.
    pub anomalies: [Sums; 2],
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// Real changes first, each the largest first.
    pub paths: Vec<PathChange>,
    /// Whether they have samples. Functions are compared only if both have.
    pub sampled: [bool; 2],
    /// The sampled functions that really changed, the most first.
    pub functions: Vec<FunctionChange>,
    #[serde(skip)]
    pub(crate) flames: Vec<Flame>,
}

/// Compares the times of two runs. `threshold` is the least share by which a path must change.
///
/// # Errors
/// If one is a database and the other a trace, if either has only logical time, or if
/// one has lost ranks, calls or symbols that the other has.
pub fn compare(runs: [&Run; 2], threshold: f64) -> Result<Comparison> {
    let _step = Step::open_ended("comparing runs");
    require_same_bounds(&runs)?;
    check(runs)?;
    let detections =
        [Detection::new(runs[0], &Settings::default())?, Detection::new(runs[1], &Settings::default())?];
    let Changes { identical, time_unit, durations, ranks, paths, functions, flames } =
        changes(runs, detections.each_ref().map(|own| &*own.table), threshold);
    let anomalies =
        [0, 1].map(|side| detections[side].sums().scaled(runs[side].time_unit().size_in(time_unit)));
    let (phase, sampled, findings) = (About::of(&runs), runs.map(Run::has_profile), Vec::new());
    let found = Comparison {
        identical,
        time_unit,
        phase,
        durations,
        ranks,
        anomalies,
        findings,
        paths,
        sampled,
        functions,
        flames,
    };
    let grown = found.functions.iter().take(WORDED_CHANGES).cloned().map(Claim::Growth);
    let claims = grown.chain(found.changes().take(WORDED_CHANGES).cloned().map(Claim::Change));
    Ok(Comparison { findings: claims.map(|claim| Finding::of(claim, time_unit)).collect(), ..found })
}

impl Comparison {
    pub(crate) fn headline(&self) -> String {
        if self.identical {
            return "The two runs hold exactly the same entities".into();
        }
        let [before, after] = self.durations.map(|time| self.time_unit.duration(time));
        format!("From {before} on {} to {after} on {}", counted(self.ranks[0], "rank"), count(self.ranks[1]))
    }

    pub(crate) fn anomalies_in_words(&self) -> String {
        if self.phase.as_ref().is_some_and(|phase| phase.bounds == Bounds::Samples) {
            return "Its calls are unknown, and so are its anomalies.".into();
        }
        let in_words =
            |sums: Sums| format!("{} ({})", count(sums.count), self.time_unit.duration(sums.severity));
        let [before, after] = self.anomalies.map(in_words);
        format!("Anomalies went from {before} to {after}.")
    }

    /// What is said in place of a table of functions, if a run has samples.
    pub(crate) fn why_no_functions(&self) -> Option<&'static str> {
        match self.sampled {
            [true, true] => Some(
                "No function changed by more than the threshold, the noise of samples and runs, and what the \
                 others changed by. A change that they share may be one of the machine, or of the number of steps.",
            ),
            [true, false] => Some("The second run has no samples, so functions cannot be compared."),
            [false, true] => Some("The first run has no samples, so functions cannot be compared."),
            [false, false] => None,
        }
    }

    /// The paths that really changed, the most first.
    pub(crate) fn changes(&self) -> impl Iterator<Item = &PathChange> {
        self.paths.iter().filter(|path| path.verdict != "same")
    }

    /// Whether a function or a path got slower, or a new path takes more than `threshold` of the whole.
    pub(crate) fn is_worse(&self, threshold: f64) -> bool {
        let whole: f64 = self.paths.iter().map(|path| path.times[0]).sum();
        let is_worse = |path: &PathChange| {
            path.verdict == "slower" || (path.verdict == "appeared" && path.times[1] > threshold * whole)
        };
        self.paths.iter().any(is_worse) || self.functions.iter().any(|own| own.verdict == "slower")
    }
}

impl FunctionChange {
    pub(crate) fn at(&self) -> SourceLine {
        SourceLine { file: self.file.clone(), line: self.line }
    }
}

impl Wording for FunctionChange {
    fn topic(&self) -> &'static str {
        "compare"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let ([before, after], name) = (self.times, self.at().after(&self.name));
        let [from, to] = self.times.map(|time| unit.duration(time));
        let verb = if after > before { "grew" } else { "shrank" };
        let mut text = match &self.ranks[..] {
            [] => format!("{name} {verb} from {from} to {to} per rank"),
            [_] => format!("{name} {verb} on {}, from {from} to {to}", rank_list(&self.ranks)),
            ranks => format!("{name} {verb} on {}, from {from} to {to} each", rank_list(ranks)),
        };
        text += &format!(" (± {}).", unit.duration(self.scatter));
        if (self.blocked[1] - self.blocked[0]) / (after - before) > 0.5 {
            text += " Most of the change is time blocked, as in a sleep, a write or a lock.";
        }
        text
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some((self.times[1] - self.times[0]).abs())
    }

    fn function(&self) -> Option<&str> {
        Some(&self.name)
    }
}

impl Wording for PathChange {
    fn topic(&self) -> &'static str {
        "compare"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let ([before, after], name) = (self.times, self.frames.brief(3));
        let ([from, to], [calls, now]) = (self.times.map(|time| unit.duration(time)), self.counts.map(count));
        match self.verdict {
            "appeared" => format!("{name} appeared, and takes {to} per rank."),
            "vanished" => format!("{name} vanished; it took {from} per rank."),
            verdict => {
                let change =
                    (before > 0.0).then(|| format!(" by {}", percent((after - before).abs() / before)));
                let change = change.unwrap_or_default();
                format!(
                    "{name} got {verdict}{change}: from {from} to {to} per rank, in {calls} and {now} calls."
                )
            }
        }
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some((self.times[1] - self.times[0]).abs())
    }
}

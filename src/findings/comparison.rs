//! The answer of `ranklens compare`.

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use super::changes::Grounds;
use super::changes::{Change, WORDED_CHANGES, claims, pace};
use super::finding::{Claim, Finding};
use super::phase::{About, require_same_bounds};
use super::timing::Timing;
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::bill::{Bill, Kind};
use crate::analysis::comparison::account::{Account, Part, Verdict};
use crate::analysis::comparison::flames::Flames;
use crate::analysis::comparison::functions::{FunctionChange, function_changes};
use crate::analysis::comparison::{Changes, PathChange, changes, check, rank_count};
use crate::analysis::steps::Steps;
use crate::analysis::total::ratio;
use crate::analysis::words::{count, counted, percent};
use crate::error::Result;
use crate::model::{Bounds, Pattern, ProblemKind, Role, Run, Scope, TimeUnit};
use crate::progress::Step;
use crate::settle::{Calls, Thread};

/// Smaller changes do not count, unless the user says otherwise.
pub(crate) const THRESHOLD: f64 = 0.1;

/// What is said in place of a table of changes.
pub(crate) const UNCHANGED: &str =
    "No call path changed by more than the threshold and the scatter of its calls.";

const OF_ALL_RANKS: &str = "The time, the verdict and the critical path are those of all ranks, which wait for each \
    other. The tables of functions and call paths are those of the chosen ones.";

/// The result of `ranklens compare`. Pairs are (first run, second run). Of repeated runs, the one of median time stands
/// for its side in `durations`, `anomalies` and `paths`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether both hold exactly the same containers, states, links, events and variables.
    pub identical: bool,
    /// What the times count: the unit of both runs, or seconds if theirs differ.
    pub time_unit: TimeUnit,
    /// The part of the run that it is about.
    #[serde(flatten)]
    pub(crate) about: About,
    /// `slower`, `faster`, `same`, `unclear` or `unfinished`.
    pub(crate) verdict: Verdict,
    /// That in a sentence.
    pub(crate) headline: String,
    /// What the runs cannot tell.
    pub(crate) caveats: Vec<String>,
    /// How many runs each side has.
    pub(crate) runs: [usize; 2],
    /// How the change adds up. None for databases, and for runs that did not end.
    pub(crate) account: Option<Account>,
    /// The mean time of `MPI_Init`, `MPI_Finalize` and what lies beyond them.
    pub(crate) start_up: [f64; 2],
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
    pub(crate) flames: Flames,
    /// Their main loops, if both have one and there is an account.
    #[serde(skip)]
    pub(crate) steps: Option<[Steps; 2]>,
    /// For each side, whether its phase or window lies wholly within MPI's start-up or shut-down.
    #[serde(skip)]
    is_uncounted: [bool; 2],
    /// The runs are databases.
    #[serde(skip)]
    pub(crate) is_about_anomalies: bool,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Rules {
    /// The least share by which a time must change.
    pub threshold: f64,
    pub counts_start_up: bool,
}

/// Compares the times of two runs. `threshold` is the least share by which a path must change.
///
/// # Errors
/// If one is a database and the other a trace, if either has only logical time, or if
/// one has lost ranks, calls or symbols that the other has.
pub fn compare(runs: [&Run; 2], threshold: f64) -> Result<Comparison> {
    compare_repeats([&runs[..1], &runs[1..]], Rules { threshold, counts_start_up: false })
}

/// A recording knows. Any other trace has not if it is cut off before some rank's `MPI_Finalize`.
fn has_finished(run: &Run) -> bool {
    let count = |pattern| {
        let calls = |thread: &&Thread| {
            (0..thread.rows.len()).any(|call| thread.role(call) == Role::Collective(pattern))
        };
        Calls::of(run.whole()).threads.iter().filter(calls).count()
    };
    let is_cut =
        || run.problems.count(ProblemKind::CUT_OFF) > 0 && count(Pattern::Finalize) < count(Pattern::Init);
    run.unfinished().is_empty() && !is_cut()
}

/// The runs of one side that count, the fastest first.
struct Side<'a> {
    runs: Vec<&'a Run>,
    timings: Vec<Timing>,
    unfinished: usize,
}

impl<'a> Side<'a> {
    fn of(all: &[&'a Run], uses_samples: bool, rules: Rules) -> Self {
        let finished = Vec::from_iter(all.iter().copied().filter(|run| has_finished(run)));
        let time = |&run: &&'a Run| {
            let timing = Timing::of(run, uses_samples);
            (run, if rules.counts_start_up { timing.with_start_up() } else { timing })
        };
        let timed: Vec<_> = if finished.is_empty() { all } else { &finished }.par_iter().map(time).collect();
        let (runs, timings) = timed.into_iter().sorted_by(|a, b| a.1.time.total_cmp(&b.1.time)).unzip();
        Self { runs, timings, unfinished: all.len() - finished.len() }
    }

    fn median(&self) -> &'a Run {
        self.runs[(self.runs.len() - 1) / 2]
    }

    fn in_unit(&self, unit: TimeUnit) -> impl Iterator<Item = (&Timing, f64)> {
        self.timings.iter().zip(self.runs.iter().map(move |run| run.time_unit().size_in(unit)))
    }

    fn bills(&self, unit: TimeUnit) -> Vec<Bill> {
        self.in_unit(unit).map(|(own, scale)| own.bill.clone().scaled(scale)).collect()
    }

    fn mean_start_up(&self, unit: TimeUnit) -> f64 {
        self.in_unit(unit).map(|(own, scale)| own.start_up * scale).sum::<f64>() / self.runs.len() as f64
    }

    fn is_uncounted(&self) -> bool {
        let Scope { has_phase, has_window, .. } = self.median().scope();
        (has_phase || has_window)
            && self.timings.iter().all(|own| own.time == 0.0)
            && self.median().duration() > 0.0
    }
}

/// Neither side may be empty.
pub(crate) fn compare_repeats(given: [&[&Run]; 2], rules: Rules) -> Result<Comparison> {
    let (_step, all) = (Step::open_ended("comparing runs"), given.concat());
    require_same_bounds(&all)?;
    given[0].iter().cartesian_product(given[1]).try_for_each(|(before, after)| check([before, after]))?;
    let time_unit = TimeUnit::common(&Vec::from_iter(all.iter().map(|run| run.time_unit())));
    let sampled = given.map(|runs| runs.iter().all(|run| run.has_profile()));
    let sides = given.map(|runs| Side::of(runs, sampled == [true; 2], rules));
    let medians = sides.each_ref().map(Side::median);
    let detections = [
        Detection::new(medians[0], &Settings::default())?.cropped(medians[0]),
        Detection::new(medians[1], &Settings::default())?.cropped(medians[1]),
    ];
    let Changes { identical, durations, ranks, paths, flames } =
        changes(medians, detections.each_ref().map(|own| &*own.table), time_unit, rules.threshold);

    let have_ended = sides[0].unfinished < given[0].len() && sides[1].unfinished == 0;
    let scope = medians[0].scope();
    let changes_of = |rows: fn(&Run) -> &Run| {
        let runs = sides.each_ref().map(|side| Vec::from_iter(side.runs.iter().map(|run| rows(run))));
        let compare = || function_changes([&runs[0], &runs[1]], time_unit, rules.threshold);
        (have_ended && sampled == [true; 2]).then(compare).unwrap_or_default()
    };
    let functions = changes_of(|run| run);
    let of_all_ranks = scope.has_ranks.then(|| changes_of(Run::with_all_ranks));
    let on_any_rank = of_all_ranks.as_ref().unwrap_or(&functions);
    let is_uncounted = sides.each_ref().map(Side::is_uncounted);
    let has_no_verdict = scope.has_window || is_uncounted.contains(&true);
    let account = (have_ended && medians[0].has_all_calls()).then(|| {
        Account::of(&sides.each_ref().map(|side| side.bills(time_unit)), on_any_rank, rules.threshold)
    });
    let steps = account.as_ref().and_then(|_| steps(medians, time_unit));
    let (verdict, claims) = match &account {
        Some(_) if has_no_verdict => (Verdict::Unclear, Vec::from_iter(steps.as_ref().and_then(pace))),
        Some(account) => (account.verdict, claims(account, on_any_rank, &functions, steps.as_ref())),
        None if have_ended => by_paths(&paths, rules.threshold),
        None if sides[1].unfinished == 0 => (Verdict::Unclear, Vec::new()),
        None => (
            Verdict::Unfinished,
            vec![Claim::Change(Box::new(Change::Unfinished(sides[1].unfinished, given[1].len())))],
        ),
    };
    let found = Comparison {
        identical: identical && all.len() == 2 && !matches!(verdict, Verdict::Slower | Verdict::Faster),
        time_unit,
        about: About::of(&medians).noting(OF_ALL_RANKS),
        verdict,
        headline: String::new(),
        caveats: Vec::new(),
        runs: given.map(<[_]>::len),
        account,
        start_up: sides.each_ref().map(|side| side.mean_start_up(time_unit)),
        durations,
        ranks,
        anomalies: [0, 1]
            .map(|side| detections[side].sums().scaled(medians[side].time_unit().size_in(time_unit))),
        findings: claims.into_iter().map(|claim| Finding::of(claim, time_unit)).collect(),
        paths,
        sampled,
        functions,
        flames,
        steps,
        is_uncounted,
        is_about_anomalies: !medians[0].has_all_calls(),
    };
    let caveats = found
        .caveats(sides[0].unfinished, rules)
        .into_iter()
        .chain(fewer_calls(medians).filter(|_| verdict == Verdict::Faster));
    let all_ranks = medians.map(|run| rank_count(run, |id| !run.times_of(id).is_empty()));
    let found = Comparison { headline: found.headline(all_ranks), caveats: caveats.collect(), ..found };
    Ok(if has_no_verdict { found.without_verdicts() } else { found })
}

fn fewer_calls(runs: [&Run; 2]) -> Option<String> {
    let most =
        |run: &Run| Calls::of(run).threads.iter().map(|thread| thread.rows.len() as u64).max().unwrap_or(0);
    let [before, after] = runs.map(most);
    (2 * after < before).then(|| {
        format!(
            "A rank makes {} where it made {}. Did the run stop early?",
            counted(after, "MPI call"),
            count(before)
        )
    })
}

fn steps(runs: [&Run; 2], unit: TimeUnit) -> Option<[Steps; 2]> {
    let [before, after] = runs.map(|run| Steps::of(run).filter(|_| run.time_unit() == unit));
    Some([before?, after?])
}

/// A database has only anomalies. It is worse if a path got slower, or a new one takes over `threshold` of the whole.
fn by_paths(paths: &[PathChange], threshold: f64) -> (Verdict, Vec<Claim>) {
    let whole: f64 = paths.iter().map(|path| path.times[0]).sum();
    let is_worse = |path: &PathChange| {
        path.verdict == "slower" || (path.verdict == "appeared" && path.times[1] > threshold * whole)
    };
    let changed = paths.iter().filter(|path| path.verdict != "same").take(WORDED_CHANGES);
    let verdict = match changed.clone().next() {
        _ if paths.iter().any(is_worse) => Verdict::Slower,
        Some(path) if path.times[1] < path.times[0] => Verdict::Faster,
        _ => Verdict::Same,
    };
    (verdict, changed.map(|path| Claim::Change(Box::new(Change::Path(path.clone())))).collect())
}

impl Comparison {
    /// Less of a window's time in a function may mean that it got faster, or that fewer of its calls fit in.
    fn without_verdicts(mut self) -> Self {
        let of_paths = self.paths.iter_mut().map(|own| &mut own.verdict);
        let of_functions = self.functions.iter_mut().map(|own| &mut own.verdict);
        let of_flames = self.flames.boxes.iter_mut().map(|own| &mut own.verdict);
        for verdict in of_paths.chain(of_functions).chain(of_flames) {
            *verdict = match *verdict {
                "slower" | "appeared" => "more",
                "faster" | "vanished" => "less",
                same => same,
            };
        }
        if let Some(account) = &mut self.account {
            account.verdict = Verdict::Unclear;
            account.parts.iter_mut().for_each(|part| part.has_changed = false);
        }
        self
    }

    fn uncounted_runs(&self) -> Option<&'static str> {
        match self.is_uncounted {
            [true, true] => Some("both runs"),
            [true, false] => Some("the first run"),
            [false, true] => Some("the second run"),
            [false, false] => None,
        }
    }

    fn headline(&self, all_ranks: [u64; 2]) -> String {
        let (unit, scope) = (self.time_unit, self.about.scope.times());
        let Some(account) = self.account.as_ref().filter(|_| !self.identical) else {
            let [before, after] = self.durations.map(|time| unit.duration(time));
            return match self.verdict {
                Verdict::Unfinished => "The run did not finish, so its time says nothing".into(),
                _ if self.identical && self.about.part.is_some() => {
                    "The two parts hold exactly the same entities".into()
                }
                _ if self.identical => "The two runs hold exactly the same entities".into(),
                Verdict::Unclear => {
                    "The first run did not finish, so there is nothing to compare with".into()
                }
                _ => format!(
                    "From {before} on {} to {after} on {}",
                    counted(self.ranks[0], "rank"),
                    count(self.ranks[1])
                ),
            };
        };
        if let Some(runs) = self.uncounted_runs() {
            return format!(
                "In {runs}, this part lies within MPI's start-up or shut-down, whose time is not counted"
            );
        } else if self.about.scope.has_window {
            return "A window may hold other work in each run, so it tells where the time went, but not which is faster".into();
        }
        let ([before, after], factor) =
            (account.times.map(|time| unit.duration(time)), ratio(account.times[1], account.times[0], 1.0));
        let longer = match factor {
            2.0.. => format!("{factor:.1} times as long"),
            1.0.. => format!("{} longer", percent(factor - 1.0)),
            _ => format!("{} less time", percent(1.0 - factor)),
        };
        let judgement = match account.verdict {
            Verdict::Slower => format!("Slower: the {scope} takes {longer}"),
            Verdict::Faster => format!("Faster: the {scope} takes {longer}"),
            Verdict::Unclear => format!("Unclear: the {scope} takes {longer}, which noise could explain"),
            _ => format!("No change: the {scope} takes {longer}, which is within the threshold"),
        };
        let ranks = match all_ranks {
            [before, after] if before != after => {
                format!(", and from {} to {}", count(before), counted(after, "rank"))
            }
            _ => String::new(),
        };
        format!("{judgement}. It went from {before} to {after}{ranks}")
    }

    fn caveats(&self, left_out: usize, rules: Rules) -> Vec<String> {
        let Some(account) = self.account.as_ref().filter(|_| !self.identical) else { return Vec::new() };
        if self.uncounted_runs().is_some() {
            return vec!["To count that time, compare the whole runs with --start-up.".into()];
        } else if self.about.scope.has_window {
            return vec!["For a verdict, compare the whole runs or a phase.".into()];
        }
        let [before, after] = self.start_up.map(|time| self.time_unit.duration(time));
        let start_up = (!rules.counts_start_up && self.start_up != [0.0; 2])
            .then(|| format!("MPI's start-up and shut-down are not counted: {before} and {after}."));
        let left_out = (left_out > 0)
            .then(|| format!("Left out, as unfinished: {}.", counted(left_out as u64, "earlier run")));
        let crowded = account.is_crowded.then(|| {
            "Both sides waited long for cores, so their time in MPI is largely chance. Compare them on free cores.".into()
        });
        [self.noise(account)].into_iter().chain(crowded).chain(start_up).chain(left_out).collect()
    }

    fn noise(&self, account: &Account) -> String {
        /// A run that mostly sleeps is allowed less noise than is worth saying.
        const NOTABLE: f64 = 0.01;
        const SINGLE: &str = "A single run does not show how much runs vary";
        let ([before, after], resolution) = (account.times, account.resolution());
        // Most of the noise is that of the longer run, so it may exceed all of the shorter.
        let share_of_longer = ratio(resolution, before.max(after), 0.0);
        if !self.runs.contains(&1) {
            let ([first, second], share) = (self.runs, percent(ratio(resolution, before, 0.0)));
            format!(
                "By the scatter of {first} and {second} runs, a change of the whole is sure from {share}."
            )
        } else if self.sampled == [true; 2] && share_of_longer >= NOTABLE {
            format!(
                "{SINGLE}. Noise of up to {} of the longer run is assumed; compare folders of three or more to \
                 measure it.",
                percent(share_of_longer)
            )
        } else {
            format!("{SINGLE}, so a change may be noise; compare folders of three or more.")
        }
    }

    pub(crate) fn anomalies_in_words(&self) -> String {
        if self.about.phase.as_ref().is_some_and(|phase| phase.bounds == Bounds::Samples) {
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
            [true, false] if self.about.part.is_some() => {
                Some("The second run has no samples in this part, so functions cannot be compared.")
            }
            [false, true] if self.about.part.is_some() => {
                Some("The first run has no samples in this part, so functions cannot be compared.")
            }
            [true, false] => Some("The second run has no samples, so functions cannot be compared."),
            [false, true] => Some("The first run has no samples, so functions cannot be compared."),
            [false, false] => None,
        }
    }

    /// The paths that really changed, the most first.
    pub(crate) fn changes(&self) -> impl Iterator<Item = &PathChange> {
        self.paths.iter().filter(|path| path.verdict != "same")
    }

    pub(crate) fn grounds<'a>(&self, finding: &'a Finding) -> Option<Grounds<'a>> {
        let Claim::Change(change) = &finding.claim else { return None };
        let parts = self.account.as_ref().map_or(&[][..], |account| &account.parts);
        Some(match &**change {
            Change::Function(function, _) => {
                let is_its =
                    |part: &Part| part.item.kind == Kind::Function && part.item.name == function.name;
                Grounds::Function { function, part: parts.iter().position(is_its) }
            }
            Change::Part(part, _) => Grounds::Part(parts.iter().position(|own| own.item == part.item)?),
            Change::Path(path) => {
                Grounds::Path(self.changes().position(|own| own.frames.lineage().eq(path.frames.lineage()))?)
            }
            Change::Spread => Grounds::Whole,
            Change::StepCount(_) => Grounds::StepCount,
            Change::Pace(_) => Grounds::Pace,
            Change::Stalls(..) => Grounds::Stalls,
            Change::Unfinished(..) => Grounds::Unfinished,
        })
    }

    pub(crate) fn is_worse(&self) -> bool {
        matches!(self.verdict, Verdict::Slower | Verdict::Unfinished)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::phase::{Crop, narrow};

    /// The tour's runs before and after a change.
    fn compared(phase: Option<&str>, end: Option<f64>) -> Comparison {
        let [before, after] = ["examples/tour/before", "examples/tour/after"].map(|path| {
            narrow(crate::read::open(path).unwrap(), phase, &Crop { end, ..Crop::default() }).unwrap()
        });
        compare([&before, &after], THRESHOLD).unwrap()
    }

    #[test]
    fn assumed_noise_is_a_share_of_the_longer_run() {
        let caveat = &compared(None, None).caveats[0];
        assert!(caveat.contains("Noise of up to 15% of the longer run"), "{caveat}");
    }

    #[test]
    fn a_part_within_start_up_says_why_it_has_no_time() {
        for found in [compared(None, Some(0.01)), compared(Some("MPI_Init"), None)] {
            assert_eq!(found.verdict, Verdict::Unclear);
            assert!(found.headline.starts_with("In both runs, this part lies within"), "{}", found.headline);
        }
    }
}

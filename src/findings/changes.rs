//! The findings of `compare`: what made a run slower or faster.

use super::finding::{Claim, Wording};
use crate::analysis::bill::Kind;
use crate::analysis::comparison::PathChange;
use crate::analysis::comparison::account::{Account, Part, Verdict};
use crate::analysis::comparison::functions::FunctionChange;
use crate::analysis::places::SourceLine;
use crate::analysis::steps::Steps;
use crate::analysis::words::{capital, count, counted, percent, rank_list};
use crate::model::TimeUnit;

/// How many changes get a finding. The tables have all.
pub(super) const WORDED_CHANGES: usize = 3;
/// A part that did not surely change by itself is named from this share of a real change.
const MOST: f64 = 0.5;

#[derive(Clone, Debug)]
pub(super) enum Change {
    /// With its share of the change of the run, if it has one.
    Function(FunctionChange, Option<f64>),
    Part(Part, Option<f64>),
    /// For databases, which have no run's time.
    Path(PathChange),
    Spread,
    StepCount([usize; 2]),
    /// The usual time of a step.
    Pace([f64; 2]),
    /// How many steps were slow on each side, and how much more they lost.
    Stalls([usize; 2], f64),
    /// So many of so many runs of the second side.
    Unfinished(usize, usize),
}

/// What shows a [`Change`]. Parts and paths are indices into the account and into the changed paths.
pub(crate) enum Grounds<'a> {
    /// It may be one of all ranks, where the table has those of some.
    Function {
        function: &'a FunctionChange,
        part: Option<usize>,
    },
    Part(usize),
    Path(usize),
    Whole,
    StepCount,
    Pace,
    Stalls,
    Unfinished,
}

/// What a window can tell of speed.
pub(super) fn pace([before, after]: &[Steps; 2]) -> Option<Claim> {
    let times = [before.usual, after.usual];
    (before.site.call == after.site.call).then(|| Claim::Change(Box::new(Change::Pace(times))))
}

/// A change of the whole may come from `functions` of any rank. Beside that, only those of the `chosen` are told.
pub(super) fn claims(
    account: &Account,
    functions: &[FunctionChange],
    chosen: &[FunctionChange],
    steps: Option<&[Steps; 2]>,
) -> Vec<Claim> {
    let is_real = matches!(account.verdict, Verdict::Slower | Verdict::Faster);
    let share = |part: &Part| Some(part.change() / account.change()).filter(|&share| is_real && share > 0.0);
    let function = |part: &Part| {
        functions
            .iter()
            .find(|own| part.has_changed && part.item.kind == Kind::Function && own.name == part.item.name)
    };
    // MPI's calls and the waits for a core vary so much that only a real change of the whole vouches for them.
    let is_told = |part: &&Part| {
        part.has_changed && (part.item.is_programs() || share(part).is_some()) || share(part) >= Some(MOST)
    };
    let told = Vec::from_iter(account.parts.iter().filter(is_told));
    let word = |part: &&Part| match function(part) {
        Some(own) => Change::Function(own.clone(), share(part)),
        None => Change::Part((*part).clone(), share(part)),
    };
    let beside = chosen.iter().filter(|own| told.iter().all(|part| part.item.name != own.name));
    let mut changes =
        Vec::from_iter(told.iter().map(word).chain(beside.map(|own| Change::Function(own.clone(), None))));
    changes.truncate(WORDED_CHANGES);

    if let Some([before, after]) = steps.filter(|_| is_real) {
        let (counts, lost) = ([before.count, after.count], after.time_lost() - before.time_lost());
        if before.site.call == after.site.call
            && (counts[1] as f64 - counts[0] as f64) * before.usual / account.change() >= MOST
        {
            changes.insert(0, Change::StepCount(counts));
        } else if lost / account.change() >= MOST && lost > 0.0 {
            changes.push(Change::Stalls([before.slow.len(), after.slow.len()], lost));
        }
    }
    if is_real && changes.is_empty() {
        changes.push(Change::Spread);
    }
    changes.into_iter().map(|change| Claim::Change(Box::new(change))).collect()
}

impl FunctionChange {
    pub(crate) fn at(&self) -> SourceLine {
        SourceLine { file: self.file.clone(), line: self.line }
    }
}

impl Part {
    /// Its name with its line, for a sentence or a table.
    pub(crate) fn label(&self) -> String {
        super::scaling::label(&self.item, &self.at)
    }
}

fn grew([before, after]: [f64; 2]) -> &'static str {
    if after > before { "grew" } else { "shrank" }
}

fn of_the_change(share: Option<f64>) -> String {
    match share {
        Some(share) if share > 1.15 => " Other parts make up for some of that.".into(),
        Some(share) if share >= 0.95 => " That is all of the run's change.".into(),
        Some(share) => format!(" That is {} of the run's change.", percent(share)),
        None => String::new(),
    }
}

fn of_function(function: &FunctionChange, unit: TimeUnit) -> String {
    let FunctionChange { name, ranks, times, blocked, scatter, .. } = function;
    let (name, verb, [from, to]) =
        (function.at().after(name), grew(*times), times.map(|time| unit.duration(time)));
    let mut text = match &ranks[..] {
        [] => format!("{name} {verb} from {from} to {to} per rank"),
        [_] => format!("{name} {verb} on {}, from {from} to {to}", rank_list(ranks)),
        ranks => format!("{name} {verb} on {}, from {from} to {to} each", rank_list(ranks)),
    };
    text += &format!(" (± {})", unit.duration(*scatter));
    let is_blocked = (blocked[1] - blocked[0]) / (times[1] - times[0]) > MOST;
    text + if is_blocked { ", mostly blocked, as in a sleep, a write or a lock." } else { "." }
}

fn of_path(path: &PathChange, unit: TimeUnit) -> String {
    let ([before, after], name) = (path.times, path.frames.brief(3));
    let ([from, to], [calls, now]) = (path.times.map(|time| unit.duration(time)), path.counts.map(count));
    match path.verdict {
        "appeared" => format!("{name} appeared, and takes {to} per rank."),
        "vanished" => format!("{name} vanished; it took {from} per rank."),
        verdict => {
            let change = (before > 0.0).then(|| format!(" by {}", percent((after - before).abs() / before)));
            format!(
                "{name} got {verdict}{}: from {from} to {to} per rank, in {calls} and {now} calls.",
                change.unwrap_or_default()
            )
        }
    }
}

impl Wording for Change {
    fn topic(&self) -> &'static str {
        "compare"
    }

    fn text(&self, unit: TimeUnit) -> String {
        match self {
            Self::Function(function, share) => of_function(function, unit) + &of_the_change(*share),
            Self::Part(part, share) => {
                let (name, [from, to]) = (part.label(), part.times.map(|time| unit.duration(time)));
                let name = if matches!(part.item.kind, Kind::NoCore | Kind::Other) { capital(&name) } else { name };
                format!("{name} {} from {from} to {to} on the critical path.{}", grew(part.times), of_the_change(*share))
            }
            Self::Path(path) => of_path(path, unit),
            Self::Spread => "No function stands out: all changed alike, as with another input, other compiler flags or another machine.".into(),
            Self::StepCount([before, after]) => format!("The main loop went from {} to {} steps.", count(*before as u64), count(*after as u64)),
            Self::Pace([before, after]) => format!(
                "Within the window, a usual step of the main loop takes {} in the first run, and {} in the second.",
                unit.duration(*before),
                unit.duration(*after)
            ),
            Self::Stalls([before, after], lost) => format!(
                "It comes in stalls: {} where there were {}, which lose {} more.",
                counted(*after as u64, "slow step"),
                count(*before as u64),
                unit.duration(*lost)
            ),
            Self::Unfinished(_, 1) => "The second run did not reach MPI_Finalize. `ranklens summary` tells why.".into(),
            Self::Unfinished(runs, all) => format!("{runs} of the {all} later runs did not reach MPI_Finalize. `ranklens summary` tells why."),
        }
    }

    fn time_at_stake(&self) -> Option<f64> {
        let [before, after] = match self {
            Self::Function(function, _) => function.times,
            Self::Part(part, _) => part.times,
            Self::Path(path) => path.times,
            Self::Stalls(_, lost) => [0.0, *lost],
            _ => return None,
        };
        Some((after - before).abs())
    }

    fn function(&self) -> Option<&str> {
        match self {
            Self::Function(function, _) => Some(&function.name),
            Self::Part(part, _) if !matches!(part.item.kind, Kind::NoCore | Kind::Other) => {
                Some(&part.item.name)
            }
            _ => None,
        }
    }
}

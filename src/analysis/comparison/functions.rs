//! Which sampled functions grew or shrank, and on which ranks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::account::{MOST_DRIFT, RUN_TO_RUN, variance};
use crate::analysis::places::SourceLine;
use crate::analysis::sample_sums::stacks::answerable;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::sample_sums::{SampleSums, is_active, sure_among};
use crate::analysis::total::ratio;
use crate::model::{Location, NameId, Owner, Run, StackId, ThreadState, TimeUnit};

/// A function, or all other functions together, tell of the machine if they have this share of the time.
const TELLING: f64 = 0.1;
/// A change must be this share of the time of a rank.
const NOTABLE: f64 = 0.01;
/// Some ranks are named if each other rank has less than this share of their change.
const ELSEWHERE: f64 = 1.0 / 3.0;

/// One sampled function whose time changed. Pairs are (first run, second run).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionChange {
    /// In full, as its language spells it.
    pub name: String,
    /// The source file of its hottest line, or its module.
    pub file: Option<String>,
    /// That line, if it is known.
    pub line: Option<u32>,
    /// `slower` or `faster`.
    pub verdict: &'static str,
    /// The ranks on which it changed, or none if no ranks stand out.
    pub ranks: Vec<u32>,
    /// Its own time on each of those ranks, or else on each of all.
    pub times: [f64; 2],
    /// The part of that off the processor.
    pub blocked: [f64; 2],
    /// The standard error of the difference.
    pub scatter: f64,
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    time: f64,
    blocked: f64,
    variance: f64,
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        self.time += other.time;
        self.blocked += other.blocked;
        self.variance += other.variance;
    }
}

impl Estimate {
    fn on_cpu(self) -> f64 {
        self.time - self.blocked
    }

    fn over(self, ranks: usize) -> Self {
        let ranks = ranks as f64;
        Self {
            time: self.time / ranks,
            blocked: self.blocked / ranks,
            variance: self.variance / (ranks * ranks),
        }
    }
}

#[derive(Default)]
struct Function {
    ranks: BTreeMap<u32, Estimate>,
    lines: HashMap<Location, f64>,
}

/// One run's functions.
struct Profile<'a> {
    run: &'a Run,
    functions: BTreeMap<&'a [u8], Function>,
    /// The time of all functions outside MPI on each rank.
    ranks: BTreeMap<u32, Estimate>,
    /// The mean time of a rank, MPI's included.
    lifetime: f64,
}

impl<'a> Profile<'a> {
    /// Times are multiplied by `scale`.
    fn of(run: &'a Run, scale: f64) -> Self {
        let (catalog, samples) = (&run.catalog, &run.tables.samples);
        let (teams, answerable) =
            (Teams::of_run(run, &SampleSums::of(&run.tables)), answerable(&catalog.stacks));
        let lifetimes: f64 = teams.list.iter().map(|team| team.lifetime() * scale).sum();
        let (mut functions, mut ranks) =
            (HashMap::<NameId, Function>::default(), BTreeMap::<u32, Estimate>::new());
        let mut previous = None;
        for sample in
            samples.iter().filter(|sample| sample.stack != StackId::EMPTY && is_active(sample.state))
        {
            let (frame, thread) = (&catalog.stacks[answerable[sample.stack.index()]], sample.container);
            let (rank, is_blocked) =
                (catalog[thread].rank.unwrap_or(0), sample.state == ThreadState::Blocked);
            // Samples are evenly spaced, so a row of them in one function is in doubt only at its ends.
            let begins_row = previous.replace((thread, frame.function)) != Some((thread, frame.function));
            let all = ranks.entry(rank).or_default();
            if frame.owner == Owner::Mpi || (is_blocked && !teams.has(thread)) {
                continue;
            }
            let time = sample.weight * scale;
            let estimate = Estimate {
                time,
                blocked: if is_blocked { time } else { 0.0 },
                variance: if begins_row { time * time } else { 0.0 },
            };
            let function = functions.entry(frame.function).or_default();
            *function.ranks.entry(rank).or_default() += estimate;
            *function.lines.entry(frame.location).or_default() += time;
            *all += estimate;
        }
        let functions =
            functions.into_iter().map(|(name, function)| (&catalog.names[name], function)).collect();
        Self { run, functions, ranks, lifetime: ratio(lifetimes, teams.list.len() as f64, 0.0) }
    }

    fn large_functions(&self) -> Vec<&'a [u8]> {
        let on_cpu = |ranks: &BTreeMap<u32, Estimate>| ranks.values().map(|own| own.on_cpu()).sum::<f64>();
        let least = TELLING * on_cpu(&self.ranks);
        self.functions.iter().filter(|(_, own)| on_cpu(&own.ranks) > least).map(|(&name, _)| name).collect()
    }
}

/// The mean over the chosen ranks, or over all.
fn mean(run: &Profile, times: Option<&BTreeMap<u32, Estimate>>, chosen: Option<&[u32]>) -> Estimate {
    let mut sum = Estimate::default();
    match chosen {
        Some(ranks) => ranks.iter().filter_map(|rank| times?.get(rank)).for_each(|&own| sum += own),
        None => times.into_iter().flat_map(BTreeMap::values).for_each(|&own| sum += own),
    }
    sum.over(chosen.map_or(run.ranks.len(), <[u32]>::len).max(1))
}

fn average(runs: &[Estimate]) -> Estimate {
    let mut sum = Estimate::default();
    runs.iter().for_each(|&own| sum += own);
    sum.over(runs.len())
}

/// A function's mean time on both sides.
#[derive(Clone, Copy)]
struct Pair {
    own: [Estimate; 2],
    /// The standard error of the difference.
    scatter: f64,
    /// The factor by which the other functions on the same ranks all changed, at the least.
    drift: f64,
}

impl Pair {
    fn change(&self) -> f64 {
        self.own[1].time - self.own[0].time
    }

    /// The change, without as much of it as a slower or faster machine explains.
    fn beyond_drift(&self) -> f64 {
        let explained = (self.drift - 1.0) * self.own[0].on_cpu() * self.change().signum();
        self.change().abs() - explained.max(0.0)
    }
}

/// That of the mean of a function's times. `rests` has the other functions' time in each run, if they tell of the machine.
fn variance_of_mean(times: &[Estimate], rests: Option<Vec<f64>>) -> f64 {
    let rests = rests.unwrap_or_else(|| vec![1.0; times.len()]);
    let usual_rest = rests.iter().sum::<f64>() / rests.len() as f64;
    let steadied = times
        .iter()
        .zip(&rests)
        .map(|(own, &rest)| own.blocked + own.on_cpu() * ratio(usual_rest, rest, 1.0));
    let (mean, count) = (average(times), times.len() as f64);
    let expected = mean.variance + (RUN_TO_RUN * mean.on_cpu()).powi(2) / count;
    expected.max(variance(&Vec::from_iter(steadied)) / count)
}

struct Judge<'a> {
    sides: [Vec<Profile<'a>>; 2],
    /// The functions with a [`TELLING`] share of the first run.
    large: Vec<&'a [u8]>,
    threshold: f64,
}

impl Judge<'_> {
    /// For each run of each side: the time of a function, or of all.
    fn times(&self, name: Option<&[u8]>, chosen: Option<&[u32]>) -> [Vec<Estimate>; 2] {
        let of_run = |run: &Profile| {
            let times =
                name.map_or(Some(&run.ranks), |name| run.functions.get(name).map(|function| &function.ranks));
            mean(run, times, chosen)
        };
        self.sides.each_ref().map(|runs| runs.iter().map(of_run).collect())
    }

    fn pair(&self, name: &[u8], chosen: Option<&[u32]>) -> Pair {
        let (times, totals) = (self.times(Some(name), chosen), self.times(None, chosen));
        let averages = |times: &[Vec<Estimate>; 2]| times.each_ref().map(|runs| average(runs));
        let (own, all) = (averages(&times), averages(&totals));
        let rest = [0, 1].map(|side| all[side].on_cpu() - own[side].on_cpu());
        let tells = |[before, _]: &[f64; 2]| *before > TELLING * all[0].on_cpu();
        let others = self.large.iter().filter(|&&other| other != name);
        let others = others.map(|other| averages(&self.times(Some(other), chosen)).map(Estimate::on_cpu));
        let factors = others.chain([rest]).filter(tells).map(|[before, after]| after / before);
        let (least, most) = factors.minmax().into_option().unwrap_or((1.0, 1.0));
        let variance = |side: usize| {
            let rests = totals[side].iter().zip(&times[side]).map(|(all, own)| all.on_cpu() - own.on_cpu());
            variance_of_mean(&times[side], tells(&rest).then(|| rests.collect()))
        };
        let drift = 1.0_f64.max(least).min(most).clamp(1.0 / MOST_DRIFT, MOST_DRIFT);
        Pair { own, scatter: (variance(0) + variance(1)).sqrt(), drift }
    }

    /// `tests` is how many pairs get the same chance.
    fn is_real(&self, pair: &Pair, tests: usize) -> bool {
        let notable = NOTABLE * self.sides[0][0].lifetime.max(self.sides[1][0].lifetime);
        pair.beyond_drift() > sure_among(tests) * pair.scatter
            && pair.change().abs() > notable.max(self.threshold * pair.own[0].time)
    }

    /// The ranks on which a function changed in one direction, if the others clearly did not.
    fn ranks_that_stand_out(&self, name: &[u8], sign: f64) -> Option<Vec<u32>> {
        let functions = self.sides.iter().flatten().filter_map(|run| run.functions.get(name));
        let having = BTreeSet::from_iter(functions.flat_map(|function| function.ranks.keys().copied()));
        let pairs = Vec::from_iter(having.into_iter().map(|rank| (rank, self.pair(name, Some(&[rank])))));
        let real = pairs.iter().filter(|(_, pair)| self.is_real(pair, pairs.len()));
        let largest =
            real.map(|(_, pair)| pair.change() * sign).filter(|&change| change > 0.0).reduce(f64::max)?;
        let changed = pairs.iter().filter(|(_, pair)| pair.change() * sign >= ELSEWHERE * largest);
        let ranks = Vec::from_iter(changed.map(|&(rank, _)| rank));
        (ranks.len() < self.sides[0][0].ranks.len()).then_some(ranks)
    }

    fn judge(&self, name: &[u8], has_same_ranks: bool) -> Option<FunctionChange> {
        let mut signs = [1.0, -1.0].into_iter().filter(|_| has_same_ranks);
        let ranks = signs.find_map(|sign| self.ranks_that_stand_out(name, sign));
        let pair = self.pair(name, ranks.as_deref());
        if ranks.is_none() && !self.is_real(&pair, 1) {
            return None;
        }
        let longer = self.sides[usize::from(pair.change() > 0.0)]
            .iter()
            .find(|run| run.functions.contains_key(name))?;
        let names = &longer.run.catalog.names;
        let lines = longer.functions.get(name)?.lines.iter();
        let (hottest, _) =
            lines.max_by(|a, b| a.1.total_cmp(b.1).then((b.0.line, b.0.file).cmp(&(a.0.line, a.0.file))))?;
        let SourceLine { file, line } = SourceLine::of(*hottest, names);
        Some(FunctionChange {
            name: String::from_utf8_lossy(name).into(),
            file,
            line,
            verdict: if pair.change() > 0.0 { "slower" } else { "faster" },
            ranks: ranks.unwrap_or_default(),
            times: pair.own.map(|own| own.time),
            blocked: pair.own.map(|own| own.blocked),
            scatter: pair.scatter,
        })
    }
}

/// The largest change first. All runs must have samples.
pub(crate) fn function_changes(sides: [&[&Run]; 2], unit: TimeUnit, threshold: f64) -> Vec<FunctionChange> {
    let sides: [Vec<_>; 2] = sides
        .map(|runs| runs.par_iter().map(|run| Profile::of(run, run.time_unit().size_in(unit))).collect());
    let has_same_ranks = sides[0][0].ranks.keys().eq(sides[1][0].ranks.keys());
    let judge = Judge { large: sides[0][0].large_functions(), sides, threshold };
    let names =
        BTreeSet::from_iter(judge.sides.iter().flatten().flat_map(|run| run.functions.keys().copied()));
    let mut changes = Vec::from_iter(names.into_iter().filter_map(|name| judge.judge(name, has_same_ranks)));
    let size = |change: &FunctionChange| (change.times[1] - change.times[0]).abs();
    changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
    changes
}

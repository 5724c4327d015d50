//! The answer of `ranklens scaling`.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bottlenecks::{self, Factor};
use super::finding::Finding;
use super::phase::{About, EFFICIENCY_OF_RANKS, require_same_bounds};
use super::timing::Timing;
use crate::analysis::bill::{Bill, Item, Kind};
use crate::analysis::places::SourceLine;
use crate::analysis::scaling::model::{Forecast, Model};
use crate::analysis::scaling::{Costs, Growth, Mode, growths, in_all};
use crate::analysis::total::ratio;
use crate::analysis::waits::efficiency::{Efficiency, Times};
use crate::analysis::words::{count, percent};
use crate::error::{Error, Result};
use crate::model::{Count, Run, TimeUnit};
use crate::progress::Step;
use crate::settle::Calls;

const SIZES_OF_ALL_RANKS: &str = "So are the sizes, the speed-up and the computation.";

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Question {
    /// None to guess it.
    pub mode: Option<Mode>,
    /// The size to make a forecast for.
    pub at: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Scaling {
    pub time_unit: TimeUnit,
    #[serde(flatten)]
    pub about: About,
    /// None for a window. It holds other work at each size, and so has no speed-up, nor what follows from that.
    pub mode: Option<Mode>,
    pub is_mode_guessed: bool,
    pub headline: String,
    /// The efficiency that falls most, if any falls notably.
    pub factor: Option<Factor>,
    pub findings: Vec<Finding>,
    /// One for each size, the smallest first.
    pub runs: Vec<Size>,
    /// The parts of the critical path, the largest first: in the forecast if there is one, and else in the last run.
    pub functions: Vec<Function>,
    pub forecast: Option<Outlook>,
}

/// Of repeated runs, the one of median time stands for its size.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Size {
    pub name: String,
    pub ranks: usize,
    /// The threads that call MPI or share its work. This is the size.
    pub workers: usize,
    pub repeats: usize,
    pub time: f64,
    /// The least and the most time of the repeats.
    pub range: [f64; 2],
    /// Over the smallest size. In weak scaling, times the growth of the problem.
    pub speedup: Option<f64>,
    pub efficiency: Table,
}

/// POP's table.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Table {
    pub global: Option<f64>,
    #[serde(flatten)]
    pub parallel: Efficiency,
    pub computation: Option<f64>,
    /// The three factors of `computation`, where instructions and cycles were counted.
    pub instructions: Option<f64>,
    pub ipc: Option<f64>,
    pub frequency: Option<f64>,
}

/// An efficiency is the product of those that follow it one level deeper.
pub(crate) struct TableRow {
    /// As in JSON.
    pub key: &'static str,
    pub name: &'static str,
    pub depth: usize,
    pub of: fn(&Table) -> Option<f64>,
}

const fn row(key: &'static str, name: &'static str, depth: usize, of: fn(&Table) -> Option<f64>) -> TableRow {
    TableRow { key, name, depth, of }
}

impl Table {
    pub const ROWS: [TableRow; 10] = [
        row("global", "global", 0, |own| own.global),
        row("parallel", "parallel", 1, |own| Some(own.parallel.parallel)),
        row("load_balance", "load balance", 2, |own| Some(own.parallel.load_balance)),
        row("communication", "communication", 2, |own| Some(own.parallel.communication)),
        row("serialisation", "serialisation", 3, |own| Some(own.parallel.serialisation)),
        row("transfer", "transfer", 3, |own| Some(own.parallel.transfer)),
        row("computation", "computation", 1, |own| own.computation),
        row("instructions", "instructions", 2, |own| own.instructions),
        row("ipc", "instructions per cycle", 2, |own| own.ipc),
        row("frequency", "frequency", 2, |own| own.frequency),
    ];
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Function {
    #[serde(flatten)]
    pub item: Item,
    #[serde(flatten)]
    pub at: SourceLine,
    /// At each size.
    pub times: Vec<f64>,
    pub model: Option<String>,
    pub forecast: Option<Forecast>,
    /// What `model` words.
    #[serde(skip)]
    pub fit: Option<Model>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Outlook {
    pub workers: u32,
    #[serde(flatten)]
    pub whole: Forecast,
}

/// An item with its line, for a sentence or a table.
pub(crate) fn label(item: &Item, at: &SourceLine) -> String {
    match (item.kind, at.line.and(at.brief())) {
        (Kind::Function | Kind::Mpi, _) => at.after(&item.name),
        (_, Some(place)) => format!("{} ({place})", item.name),
        (_, None) => item.name.clone(),
    }
}

struct Measured {
    name: String,
    ranks: usize,
    /// In the common unit.
    time: f64,
    useful: f64,
    times: Times,
    /// The instructions and the cycles outside MPI.
    counts: Option<[f64; 2]>,
    costs: Costs,
}

/// In the stretches between MPI calls. Samples have those of the other threads only roughly.
fn counted(run: &Run, event: &str) -> Option<f64> {
    let event = run.catalog.names.find(event.as_bytes())?;
    let own = run.tables.counts.iter().filter(|own| own.event == event && own.stack.is_none());
    Some(own.map(|&Count { value, .. }| value as f64).sum()).filter(|&sum| sum > 0.0)
}

fn measure(name: &str, run: &Run, unit: TimeUnit, uses_samples: bool) -> Result<Measured> {
    if !run.unfinished().is_empty() {
        return Err(Error::input(
            name,
            "the job did not finish, so its time says nothing of scaling; `ranklens summary` tells why",
        ));
    }
    if run.unprofiled_ranks() > 0 {
        return Err(Error::input(name, "it has only some ranks' files, and would seem a smaller job"));
    }
    run.problems.refuse(name, |kind| kind.loses_calls(), "that would seem a matter of scaling")?;
    let run = run.with_all_ranks();
    let Timing { period, mut bill, efficiency, .. } = Timing::of(run, uses_samples);
    let needs = |_| {
        Error::input(
            name,
            "scaling needs MPI calls with real times, and this run has none; `ranklens record` captures them",
        )
    };
    let times = efficiency.map_err(needs)?.times;
    let threads = Calls::of(run.whole()).threads;
    let callers = Vec::from_iter(
        threads
            .iter()
            .filter(|own| !own.rows.is_empty() && !run.times_of(own.container).is_empty())
            .map(|own| own.container),
    );
    let mut mean = Bill::of(run, callers.iter().map(|&id| (id, period.clone())), uses_samples)
        .scaled(1.0 / callers.len() as f64);
    // POP counts the program's own time before `MPI_Init` and after `MPI_Finalize` as useful.
    for bill in [&mut bill, &mut mean] {
        bill.add(
            Item::other("the time before MPI_Init and after MPI_Finalize"),
            SourceLine::default(),
            times.beyond,
            0.0,
        );
    }
    let (times, scale, owners) =
        (times.with_more_work(times.beyond), run.time_unit().size_in(unit), run.catalog.owners());
    if times.real <= 0.0 && run.scope().has_window {
        return Err(Error::input(
            name,
            "the window lies within MPI_Init or MPI_Finalize, where no efficiency is defined",
        ));
    }
    bill.complete(times.real);
    let counts =
        counted(run, "instructions").zip(counted(run, "cycles")).filter(|_| times.workers == callers.len());
    Ok(Measured {
        name: name.into(),
        ranks: BTreeSet::from_iter(callers.iter().map(|id| owners[id.index()])).len(),
        time: times.real * scale,
        useful: times.mean_of_all * times.workers as f64 * scale,
        times,
        counts: counts.map(Into::into),
        costs: Costs {
            size: times.workers,
            callers: callers.len(),
            critical: bill.scaled(scale),
            mean: mean.scaled(scale),
        },
    })
}

fn median(repeats: &[Measured]) -> &Measured {
    &repeats[(repeats.len() - 1) / 2]
}

fn size(repeats: &[Measured], base: &Measured, mode: Option<Mode>) -> Size {
    let own = median(repeats);
    let growth = if mode == Some(Mode::Weak) { own.costs.size as f64 / base.costs.size as f64 } else { 1.0 };
    let (parallel, computation) =
        (own.times.efficiency(), mode.map(|_| growth * ratio(base.useful, own.useful, 1.0)));
    let counts = mode.and(base.counts.zip(own.counts));
    Size {
        name: own.name.clone(),
        ranks: own.ranks,
        workers: own.costs.size,
        repeats: repeats.len(),
        time: own.time,
        range: [repeats[0].time, repeats[repeats.len() - 1].time],
        speedup: mode.map(|_| growth * ratio(base.time, own.time, 1.0)),
        efficiency: Table {
            global: computation.map(|computation| parallel.parallel * computation),
            parallel,
            computation,
            instructions: counts.map(|(first, now)| growth * first[0] / now[0]),
            ipc: counts.map(|(first, now)| (now[0] / now[1]) / (first[0] / first[1])),
            frequency: counts.map(|(first, now)| ratio(now[1] * base.useful, first[1] * own.useful, 1.0)),
        },
    }
}

fn headline(first: &Size, last: &Size, mode: Option<Mode>) -> String {
    let sizes =
        format!("From {} to {} {}s", count(first.workers as u64), count(last.workers as u64), last.noun());
    let (name, [from, to]) = match first.efficiency.global.zip(last.efficiency.global) {
        Some(global) => ("global", <[f64; 2]>::from(global)),
        None => ("parallel", [first, last].map(|size| size.efficiency.parallel.parallel)),
    };
    let efficiency = format!("{name} efficiency goes from {} to {}", percent(from), percent(to));
    match mode.zip(last.speedup) {
        Some((Mode::Strong, speedup)) => {
            let best = last.workers as f64 / first.workers as f64;
            format!("{sizes} the speed-up is {speedup:.2}, of {best:.2} at best, and {efficiency}")
        }
        Some((Mode::Weak, _)) => {
            format!(
                "{sizes} the run takes {:.2} times as long, and {efficiency}",
                ratio(last.time, first.time, 1.0)
            )
        }
        None => format!("{sizes} {efficiency}"),
    }
}

impl Size {
    /// What its size counts.
    pub fn noun(&self) -> &'static str {
        if self.workers == self.ranks { "rank" } else { "thread" }
    }
}

pub(crate) fn scaling(named: &[(String, &Run)], question: Question) -> Result<Scaling> {
    let (_step, all) =
        (Step::open_ended("measuring the runs"), Vec::from_iter(named.iter().map(|&(_, run)| run)));
    require_same_bounds(&all)?;
    let has_window = all.iter().any(|run| run.scope().has_window);
    if has_window && (question.at.is_some() || question.mode.is_some()) {
        let cause = "a window holds other work at each size, so it has no speed-up and no forecast; name a phase instead";
        return Err(Error::Usage(cause.into()));
    }
    let time_unit = TimeUnit::common(&Vec::from_iter(all.iter().map(|run| run.time_unit())));
    let uses_samples = all.iter().all(|run| run.has_profile());
    let measured: Vec<_> =
        named.par_iter().map(|(name, run)| measure(name, run, time_unit, uses_samples)).collect();
    let mut measured: Vec<Measured> = measured.into_iter().try_collect()?;
    measured.sort_by(|a, b| a.costs.size.cmp(&b.costs.size).then(a.time.total_cmp(&b.time)));
    let sizes = Vec::from_iter(measured.chunk_by(|a, b| a.costs.size == b.costs.size));
    let [first, .., last] = sizes[..] else {
        return Err(Error::Usage(
            "scaling needs runs of at least two sizes; `ranklens compare` takes those of one".into(),
        ));
    };
    let ends = [median(first), median(last)];
    let mode =
        (!has_window).then(|| question.mode.unwrap_or_else(|| Mode::guess(ends.map(|run| &run.costs))));
    let runs = Vec::from_iter(sizes.iter().map(|repeats| size(repeats, ends[0], mode)));

    let function = |Growth { item, at, times, model }| {
        let fit = model.filter(|_| !has_window);
        Function {
            forecast: fit.as_ref().zip(question.at).map(|(fit, size)| fit.at(size.get().into())),
            model: fit.as_ref().map(|fit| fit.formula(|time| time_unit.duration(time))),
            fit,
            item,
            at,
            times,
        }
    };
    let mut functions = Vec::from_iter(
        growths(&Vec::from_iter(measured.iter().map(|run| &run.costs))).into_iter().map(function),
    );
    functions
        .sort_by(|a, b| b.forecast.unwrap_or_default().time.total_cmp(&a.forecast.unwrap_or_default().time));
    let parts = Vec::from_iter(functions.iter().filter_map(|function| function.forecast));
    let forecast = question
        .at
        .filter(|_| !parts.is_empty())
        .map(|size| Outlook { workers: size.get(), whole: in_all(&parts) });

    let falls = bottlenecks::falls(&runs, ends.map(|run| &run.costs), mode);
    Ok(Scaling {
        time_unit,
        about: About::of(&all).noting(EFFICIENCY_OF_RANKS).noting(SIZES_OF_ALL_RANKS),
        mode,
        is_mode_guessed: mode != question.mode,
        headline: headline(&runs[0], &runs[runs.len() - 1], mode),
        factor: falls.first().map(|fall| fall.factor),
        findings: bottlenecks::findings(falls, question.at.map(|_| forecast), &functions, &runs, time_unit),
        runs,
        functions,
        forecast,
    })
}

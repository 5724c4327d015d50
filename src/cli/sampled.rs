//! The parts of `ranklens summary` that tell of the setup and the samples.

use itertools::Itertools;

use super::terminal::Page;
use crate::analysis::contents::functions::{FunctionProfile, HotLine, Spread};
use crate::analysis::contents::setup::{RunSetup, SampledThread, SampledTime};
use crate::analysis::words::{count, counted, cut, percent, short_name, shorten};
use crate::findings::summary::Summary;
use crate::model::{SampleSource, TimeUnit};

/// How many hosts and bindings are named.
const NAMED: usize = 4;
const LONGEST_COMMAND: usize = 200;
/// How many of the hottest functions have their lines told, and how many lines each.
const WITH_LINES: usize = 3;
/// A part of a time is shown from this share.
const VISIBLE: f64 = 0.01;
/// Marks a time that rests on too few samples.
const ROUGH: &str = "~";

fn first_few(items: impl Iterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items.take(NAMED + 1));
    items.iter_mut().skip(NAMED).for_each(|rest| *rest = "…".into());
    items.join(", ")
}

pub(super) fn setup(page: &mut Page, summary: &Summary) {
    let Some(setup) = &summary.setup else { return };
    let RunSetup { command, mpi_library, hosts, ranks, threads, .. } = setup;
    if !command.is_empty() {
        let command = command.join(" ");
        let rest = if command.chars().nth(LONGEST_COMMAND).is_some() { "…" } else { "" };
        page.line(&format!("command: {command:.LONGEST_COMMAND$}{rest}"));
    }
    let mut parts = vec![format!("{} with {}", counted(*ranks, "rank"), counted(*threads, "thread"))];
    if !hosts.is_empty() {
        parts[0] += &format!(" on {}", first_few(hosts.iter().map(|host| shorten(host).into())));
    }
    let bindings = summary.containers.iter().filter_map(|own| own.cores.as_deref()).unique();
    let bindings = first_few(bindings.map(|cores| format!("[{}]", shorten(cores))));
    let who = if summary.about.scope.has_ranks { "the chosen ones " } else { "" };
    parts.extend((!bindings.is_empty()).then(|| format!("{who}bound to cores {bindings}")));
    parts.extend(mpi_library.as_ref().map(|name| shorten(name).into()));
    page.line(&parts.join("; "));
    measurement(page, setup);
}

fn measurement(page: &mut Page, RunSetup { sampling, events, missing_events, .. }: &RunSetup) {
    page.line(&match sampling.map(|sampling| (sampling.source, sampling.rate)) {
        None => "not sampled".into(),
        Some((SampleSource::PerfEvent, rate)) => format!("sampled by perf events, {rate} times a second"),
        Some((SampleSource::CpuTimer, rate)) => {
            format!("sampled by the CPU timer, up to {rate} times a second")
        }
        Some((SampleSource::None, _)) => {
            "sampled only off the processor: neither perf events nor a timer could be used".into()
        }
    });
    if !events.is_empty() {
        let totals = events.iter().map(|(event, &total)| format!("{} {}", count(total), shorten(event)));
        page.line(&format!("counted: {}", totals.format(", ")));
    }
    if !missing_events.is_empty() {
        let lacks_hardware = missing_events.iter().any(|event| event == "cycles");
        let reason = if lacks_hardware { "offers no hardware counters" } else { "does not offer them" };
        page.line(&format!("not counted, since the machine {reason}: {}", missing_events.join(", ")));
    }
}

/// Empty if it is no visible part of the whole.
fn part(time: f64, whole: f64) -> String {
    if time > 0.0 && time >= VISIBLE * whole { percent(time / whole) } else { String::new() }
}

fn marked(time: f64, is_rough: bool, unit: TimeUnit) -> String {
    format!("{}{}", if is_rough { ROUGH } else { "" }, unit.duration(time))
}

/// A column with no cell gets no title.
fn sparse_table<const N: usize>(page: &mut Page, mut titles: [&str; N], rows: Vec<[String; N]>) {
    (0..N)
        .filter(|&column| rows.iter().all(|row| row[column].is_empty()))
        .for_each(|column| titles[column] = "");
    page.table(titles, rows);
}

pub(super) fn functions(page: &mut Page, summary: &Summary, top: usize) {
    let Some(sampled) = summary.sampled.filter(|_| !summary.functions.is_empty()) else { return };
    let (unit, whole) = (summary.time_unit, sampled.counted);
    let by = |time: fn(&FunctionProfile) -> f64| {
        let having = summary.functions.iter().filter(|function| time(function) > 0.0);
        Vec::from_iter(having.sorted_by(|a, b| time(b).total_cmp(&time(a))))
    };
    let (by_own, by_total) = (by(|function| function.counted), by(|function| function.counted_total));

    page.heading(&format!(
        "Functions, from {} over {} of all threads",
        counted(sampled.samples, "sample"),
        unit.duration(whole)
    ));
    let namesakes = summary.functions.iter().counts_by(|function| short_name(&function.name));
    let name = |function: &FunctionProfile| -> String {
        let short = short_name(&function.name);
        if namesakes[&short] > 1 { cut(&function.name).into() } else { short.into() }
    };
    let has_threads = summary.setup.as_ref().is_none_or(|setup| setup.threads > setup.ranks);
    let imbalance = |spread: Option<&Spread>| {
        spread.filter(|own| own.count > 1).map(|own| format!("{:.2}", own.imbalance()))
    };
    let row = |function: &&FunctionProfile| {
        [
            name(function),
            marked(function.own, function.few_samples, unit),
            percent(function.counted / whole),
            unit.duration(function.self_time),
            part(function.blocked, function.own),
            part(function.kernel, function.own),
            imbalance(function.ranks.as_ref()).unwrap_or_default(),
            imbalance(function.threads.as_ref().filter(|_| has_threads)).unwrap_or_default(),
            function.at.brief().unwrap_or_default(),
        ]
    };
    let titles = ["function", ">own", ">share", ">self", ">blocked", ">kernel", ">ranks", ">threads", "at"];
    sparse_table(page, titles, by_own.iter().take(top).map(row).collect());
    page.more(by_own.len(), top, "other function");
    page.line(
        "own: self, and the system libraries that it calls; ranks, threads: the most of one over the mean",
    );
    apart(page, sampled, unit);
    hot_lines(page, &by_own[..top.min(by_own.len())]);

    page.heading("Functions by total time");
    let row = |function: &&FunctionProfile| {
        let total = marked(function.total, function.is_total_rough, unit);
        [name(function), total, percent(function.counted_total / whole), unit.duration(function.self_time)]
    };
    page.table(["function", ">total", ">share", ">self"], by_total.iter().take(top).map(row));
    page.more(by_total.len(), top, "other function");
    if by_own.iter().take(top).any(|own| own.few_samples)
        || by_total.iter().take(top).any(|own| own.is_total_rough)
    {
        page.line(&format!(
            "{ROUGH}: too few samples; it may be off by a fifth or more. Run longer, or raise --sample-rate."
        ));
    }
}

fn apart(page: &mut Page, sampled: SampledTime, unit: TimeUnit) {
    let asleep = (sampled.active() - sampled.counted, "asleep beside the work");
    let times = [(sampled.queued, "waiting for a core"), (sampled.idle, "idle"), asleep].into_iter();
    let visible = times.filter(|&(time, _)| time >= VISIBLE * sampled.counted);
    let words = visible.map(|(time, words)| format!("{} {words}", unit.duration(time))).join(" and ");
    if !words.is_empty() {
        page.line(&format!("Threads spent another {words}."));
    }
}

fn hot_lines(page: &mut Page, functions: &[&FunctionProfile]) {
    let known = functions.iter().filter(|own| own.is_programs && !own.few_samples && !own.lines.is_empty());
    for (index, function) in known.take(WITH_LINES).enumerate() {
        if index == 0 {
            page.heading("Hot lines, with their share of the function's own time");
        }
        let describe = |hot: &HotLine| {
            format!("{} {}", shorten(&hot.at.brief().unwrap_or_default()), percent(hot.time / function.own))
        };
        let lines = function.lines.iter().take(WITH_LINES).map(describe).join(", ");
        page.line(&format!("{}: {lines}", short_name(&function.name)));
    }
}

/// The evidence for the findings on threads and cores.
pub(super) fn threads(page: &mut Page, summary: &Summary, top: usize) {
    let is_hybrid = summary.balance.as_ref().is_some_and(|balance| balance.idle_threads.is_some());
    if !is_hybrid && summary.findings.iter().all(|finding| finding.topic != "threads") {
        return;
    }
    page.heading("Threads, MPI calls included");
    let cores: foldhash::HashMap<_, _> =
        summary.containers.iter().map(|own| (&own.path, &own.cores)).collect();
    let row = |SampledThread { container, time, .. }: &SampledThread| {
        let times = [time.running + time.kernel, time.blocked, time.queued, time.idle];
        let [running, blocked, queued, idle] = times.map(|time| summary.time_unit.duration(time));
        let cores = cores.get(container).and_then(|&cores| cores.clone()).unwrap_or_default();
        [container.clone(), running, blocked, queued, idle, cores]
    };
    let working = Vec::from_iter(summary.threads.iter().filter(|thread| thread.is_working));
    let titles = ["thread", ">on a core", ">blocked", ">queued", ">idle", "cores"];
    sparse_table(page, titles, working.iter().copied().take(top).map(row).collect());
    page.more(working.len(), top, "other thread");
}

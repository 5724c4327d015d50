//! `ranklens summary`

use std::cmp::Reverse;

use clap::Args;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Out;
use super::cluster::{Cluster, Connect, warned, without_crop};
use super::sampled;
use super::source::Source;
use super::terminal::{self, Page, Presentation};
use crate::analysis::contents::profile::StateProfile;
use crate::analysis::hang::Hang;
use crate::analysis::steps::Steps;
use crate::analysis::words::{self, count, counted, percent, shorten};
use crate::error::Result;
use crate::findings::hang::awaited_in_words;
use crate::findings::inquiry::summarize;
use crate::findings::summary::Summary;
use crate::model::TimeUnit;

/// Tell what is in a run, where its time went, and what to look at first
#[derive(Args)]
#[command(
    mut_arg("scheduler", without_crop),
    after_help = "Examples:\n  ranklens summary run.trace\n  ranklens summary --json run.trace.gz | jq .counts"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    presentation: Presentation,
    /// Has no effect: the answer is whole at any size
    #[arg(long = "all", id = "all", hide_short_help = true)]
    _all: bool,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) fn run(
    Arguments { source, presentation, cluster, .. }: &Arguments,
    connect: Connect,
    out: Out,
) -> Result<()> {
    let summary = match cluster.workers(connect)? {
        Some(mut workers) => warned(source.on_cluster().summary(&mut *workers)?),
        None => summarize(&source.read()?),
    };
    if presentation.json {
        terminal::warn_of(&summary.problems);
    }
    presentation.show(out, &summary, |page| describe(page, &summary, presentation.top))
}

pub(super) fn describe(page: &mut Page, summary: &Summary, top: usize) {
    page.about(&summary.about);
    opening(page, summary);
    containers(page, summary, top);
    contents(page, summary);
    sampled::setup(page, summary);
    findings(page, summary);
    summary.hang.iter().for_each(|hang| waits(page, hang, top));
    problems(page, summary);
    summary.steps.iter().for_each(|own| steps(page, own, summary));
    phases(page, summary, top);
    sampled::functions(page, summary, top);
    states(page, &summary.profile, summary.time_unit, top);
    if summary.recording.is_some() {
        page.line("The count of a function is that of its stretches between MPI calls, not of its calls.");
    }
    if !summary.time_unit.is_logical() {
        balance(page, summary);
        sampled::threads(page, summary, top);
    }
    messages(page, summary, top);
}

fn opening(page: &mut Page, summary: &Summary) {
    let Summary { format, start, end, time_unit: unit, .. } = summary;
    let what = match summary.about.text() {
        Some(_) => "A part of a run".into(),
        None => format!("A run of {}", unit.duration(end - start)),
    };
    page.heading(&format!(
        "{what} in {format} format, from time {} to {}",
        unit.instant(*start),
        unit.instant(*end)
    ));
    match unit {
        TimeUnit::Seconds => {}
        TimeUnit::Logical => {
            page.line("Its time is logical: ticks order the events, and do not say how long they took.")
        }
        _ => page.line(&format!(
            "Its times count {}, also in --json, in exported tables and in --start and --end.",
            unit.symbol()
        )),
    }
}

fn containers(page: &mut Page, summary: &Summary, top: usize) {
    let mut types: IndexMap<&str, u64> = IndexMap::new();
    summary.containers.iter().for_each(|container| *types.entry(&container.type_name).or_default() += 1);
    types.sort_by_key(|_, count| Reverse(*count));
    let mut parts: Vec<String> =
        types.iter().take(top).map(|(name, n)| format!("{} {}", count(*n), shorten(name))).collect();
    parts.extend((types.len() > top).then(|| "…".into()));
    parts.push("the root".into());
    page.line(&format!("{}: {}", counted(summary.counts.containers, "container"), parts.join(", ")));
}

fn contents(page: &mut Page, summary: &Summary) {
    let counts = &summary.counts;
    let rows = [
        (counts.states, "state"),
        (counts.links, "link"),
        (counts.events, "event"),
        (counts.variables, "variable step"),
    ];
    match &summary.database {
        None => page.line(&rows.map(|(number, noun)| counted(number, noun)).join(", ")),
        Some(database) => {
            let records =
                Vec::from_iter(database.records.iter().map(|(name, n)| format!("{} {name}", count(*n))));
            page.line(&format!(
                "records: {}",
                if records.is_empty() { "none".into() } else { records.join(", ") }
            ));
            database.facts.iter().for_each(|(name, value)| page.line(&format!("{name}: {value}")));
        }
    }
    if let Some(recording) = &summary.recording {
        let of_whole = if summary.about.text().is_some() { " in the whole run" } else { "" };
        page.line(&(counted(recording.failed_polls, "failed poll") + of_whole));
        if !recording.without_lines.is_empty() {
            page.line(&format!(
                "no source lines for {}; build with -g to get them",
                recording.without_lines.join(", ")
            ));
        }
    }
}

fn problems(page: &mut Page, summary: &Summary) {
    if !summary.problems.is_empty() {
        page.heading("Problems in the input");
        summary.problems.iter().for_each(|problem| page.line(&problem.to_string()));
    }
}

fn findings(page: &mut Page, summary: &Summary) {
    page.heading("Findings");
    if summary.findings.is_empty() {
        page.paragraph(if summary.time_unit.is_logical() {
            "Logical time does not tell what was slow."
        } else {
            "Nothing stands out."
        });
    }
    for finding in &summary.findings {
        let has_more = ["waits", "anomalies"].contains(&finding.topic) && finding.time.is_some();
        let more = if has_more { format!(" (More: ranklens {})", finding.topic) } else { String::new() };
        page.paragraph(&format!("{}{more}", finding.text));
    }
    if !summary.remarks.is_empty() && !summary.is_dwarfed_by_hang {
        page.heading("Where the time went");
        summary.remarks.iter().for_each(|remark| page.paragraph(&remark.text));
    }
}

fn waits(page: &mut Page, hang: &Hang, top: usize) {
    if hang.waits.is_empty() {
        return;
    }
    let (involved, bystanders) = hang.folded();
    page.heading("Who waits for whom");
    for wait in involved.iter().take(top) {
        page.line(&format!(
            "Rank {} waits in {} for {}.",
            wait.rank,
            wait.site.brief(),
            awaited_in_words(wait)
        ));
    }
    page.more(involved.len(), top, "other rank");
    bystanders.iter().for_each(|line| page.line(line));
}

fn steps(page: &mut Page, steps: &Steps, Summary { time_unit: unit, about, .. }: &Summary) {
    const NAMED_STEPS: usize = 3;
    let Steps { site, count: number, usual, course, start_up, shut_down, slow, .. } = steps;
    let time = |time: &f64| unit.duration(*time);
    page.heading(&format!("The main loop, by its calls of {}", site.brief()));
    let (first, last) = (time(&course[0]), time(&course[course.len() - 1]));
    page.line(&format!(
        "{} of {}: {first} at first, and {last} at last",
        counted(*number as u64, "step"),
        time(usual)
    ));
    if about.scope.has_window {
        page.line("Only the steps within the window are counted, from 1.");
    } else {
        page.line(&format!("start-up {}, shut-down {}", time(start_up), time(shut_down)));
    }
    if !slow.is_empty() {
        let worst = slow
            .iter()
            .take(NAMED_STEPS)
            .map(|own| format!("step {} ({})", count(own.step as u64), time(&own.time)))
            .join(", ");
        page.line(&format!(
            "{} lost {}, most of all {worst}",
            counted(slow.len() as u64, "slow step"),
            time(&steps.time_lost())
        ));
    }
}

fn phases(page: &mut Page, Summary { phases, time_unit: unit, .. }: &Summary, top: usize) {
    if phases.is_empty() {
        return;
    }
    page.heading("Marked phases (--phase NAME asks about one)");
    let rows = phases.iter().take(top).map(|own| {
        let [time, longest] = [own.time, own.longest].map(|time| unit.duration(time));
        [own.name.clone(), count(own.count), count(own.ranks), time, longest]
    });
    page.table(["phase", ">count", ">ranks", ">time", ">most on one rank"], rows);
    page.more(phases.len(), top, "other phase");
}

fn states(page: &mut Page, profile: &[StateProfile], unit: TimeUnit, top: usize) {
    let Some(first) = profile.first() else { return };
    let one_type = profile.iter().all(|state| state.type_name == first.type_name);
    let mut show = |title: &str, states: Vec<&StateProfile>| {
        page.heading(title);
        let row = |state: &&StateProfile| {
            let name =
                if one_type { state.name.clone() } else { format!("{} ({})", state.name, state.type_name) };
            let (exclusive, inclusive) = (unit.duration(state.exclusive), unit.duration(state.inclusive));
            [
                name,
                count(state.count),
                exclusive,
                percent(state.share),
                inclusive,
                if state.busiest.is_empty() { String::new() } else { format!("{:.2}", state.imbalance) },
            ]
        };
        page.table(
            ["state", ">count", ">exclusive", ">share", ">inclusive", ">max/mean"],
            states.iter().take(top).map(row),
        );
        page.more(states.len(), top, "other state");
    };
    let mut states: Vec<&StateProfile> = profile.iter().collect();
    if profile.iter().all(|state| state.inclusive == state.exclusive) {
        return show("States by time", states);
    }
    show("States by exclusive time", states.clone());
    states.sort_by(|a, b| b.inclusive.total_cmp(&a.inclusive));
    show("States by inclusive time", states);
}

fn balance(page: &mut Page, summary: &Summary) {
    let Some(balance) = summary.balance.as_ref().filter(|balance| balance.ranks > 1) else { return };
    let unit = summary.time_unit;
    page.heading("Time outside MPI");
    let [least, most] = [&balance.least, &balance.most]
        .map(|load| format!("{} on {}", unit.duration(load.time), shorten(&load.container)));
    page.line(&format!(
        "least {least}, mean {}, most {most}; max/mean {:.2}",
        unit.duration(balance.mean),
        balance.imbalance
    ));
}

fn messages(page: &mut Page, summary: &Summary, top: usize) {
    let pairs = &summary.messages;
    if pairs.is_empty() {
        return;
    }
    page.heading(&format!("Messages between {}", counted(pairs.len() as u64, "pair")));
    let rows = pairs.iter().take(top).map(|pair| {
        let kinds = [(pair.inferred, "inferred"), (pair.one_sided, "one-sided")].into_iter();
        let present = kinds.filter(|&(number, _)| number > 0);
        let notes = Vec::from_iter(present.map(|(number, kind)| format!("{} {kind}", count(number))));
        [
            pair.from.clone(),
            pair.to.clone(),
            count(pair.count),
            pair.bytes.map(words::bytes).unwrap_or_default(),
            notes.join(", "),
        ]
    });
    let size = if pairs.iter().any(|pair| pair.bytes.is_some()) { ">size" } else { "" };
    page.table(["from", "to", ">count", size, ""], rows);
    page.more(pairs.len(), top, "other pair");
}

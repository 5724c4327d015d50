//! `ranklens scaling`

use std::num::NonZeroU32;

use clap::Args;

use super::Out;
use super::source::Sources;
use super::terminal::{Page, Presentation};
use crate::analysis::scaling::Mode;
use crate::analysis::words::count;
use crate::error::Result;
use crate::findings::scaling::{Function, Question, Scaling, Size, Table, TableRow, label, scaling};

/// Tell how a program scales, and what stops it, from runs of several sizes
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens scaling np1 np2 np4 np8 --at 512\n  ranklens scaling --weak traces/*.prv"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    presentation: Presentation,
    /// The problem is the same at every size [default: guessed from the work]
    #[arg(long, conflicts_with = "weak")]
    strong: bool,
    /// The problem grows with the size
    #[arg(long)]
    weak: bool,
    /// Tell what will dominate on N ranks, or N threads in all for hybrid runs; it takes four sizes
    #[arg(long, value_name = "N")]
    at: Option<NonZeroU32>,
}

pub(super) fn run(Arguments { sources, presentation, strong, weak, at }: &Arguments, out: Out) -> Result<()> {
    let runs = sources.read_and_warn()?;
    let mode = strong.then_some(Mode::Strong).or(weak.then_some(Mode::Weak));
    let found = scaling(
        &Vec::from_iter(runs.iter().map(|(name, run)| (name.clone(), run))),
        Question { mode, at: *at },
    )?;
    presentation.show(out, &found, |page| describe(page, &found, presentation.top))
}

fn describe(page: &mut Page, found: &Scaling, top: usize) {
    page.about(&found.about);
    page.heading(&found.headline);
    match (found.is_mode_guessed, found.mode) {
        (true, Some(Mode::Strong)) => page.line("Taken as strong scaling, of one problem; --weak says otherwise."),
        (true, Some(Mode::Weak)) => page.line(&format!(
            "Taken as weak scaling, since the work grows. If it was one problem, the speed-up is only {:.2}: pass --strong.",
            found.runs[0].time / found.runs[found.runs.len() - 1].time
        )),
        (_, None) => page.line("A window holds other work at each size, so speed-up and computation are not judged; a phase has both."),
        (false, _) => {}
    }
    if found.factor.is_none() {
        let judged = match found.mode {
            Some(_) => "load balance, serialisation, transfer and computation",
            None => "load balance, serialisation and transfer",
        };
        page.paragraph(&format!("Nothing stands out: {judged} each fall by under 3% from the smallest size to the largest, and end above 80%."));
    }
    found.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    efficiencies(page, found);
    functions(page, found, top);
}

fn titles(first: &str, runs: &[Size]) -> Vec<String> {
    [format!("<{first}")]
        .into_iter()
        .chain(runs.iter().map(|size| format!(">{}", count(size.workers as u64))))
        .collect()
}

fn efficiencies(page: &mut Page, Scaling { runs, time_unit: unit, .. }: &Scaling) {
    let row = |name: &str, cell: &dyn Fn(&Size) -> Option<String>| -> Option<Vec<String>> {
        [Some(name.into())].into_iter().chain(runs.iter().map(cell)).collect()
    };
    let is_repeated = runs.iter().any(|size| size.repeats > 1);
    let range = |Size { range: [least, most], repeats, .. }: &Size| {
        is_repeated.then(|| format!("{repeats} within {}", unit.duration(most - least)))
    };
    let times = [
        row("time", &|size| Some(unit.duration(size.time))),
        row("runs", &range),
        row("speed-up", &|size| Some(format!("{:.2}", size.speedup?))),
    ];
    let factors = Table::ROWS.map(|TableRow { name, depth, of, .. }| {
        row(&("  ".repeat(depth) + name), &|size| Some(format!("{:.1}%", 100.0 * of(&size.efficiency)?)))
    });
    page.heading("POP's efficiencies, each the product of those below it");
    page.table(
        titles(&format!("{}s", runs[runs.len() - 1].noun()), runs),
        times.into_iter().chain(factors).flatten(),
    );
}

fn functions(
    page: &mut Page,
    Scaling { runs, functions, forecast, time_unit: unit, .. }: &Scaling,
    top: usize,
) {
    let mut titles = titles("part", runs);
    titles.extend(functions.iter().any(|own| own.model.is_some()).then(|| "model".into()));
    titles.extend(forecast.map(|outlook| format!("at {}", count(outlook.workers.into()))));
    let row = |Function { item, at, times, model, forecast, .. }: &Function| {
        let range =
            forecast.map(|own| format!("{} to {}", unit.duration(own.least), unit.duration(own.most)));
        let times = times.iter().map(|&time| unit.duration(time));
        Vec::from_iter([label(item, at)].into_iter().chain(times).chain(model.clone()).chain(range))
    };
    page.heading("Time on the critical path");
    page.table(titles, functions.iter().take(top).map(row));
    page.more(functions.len(), top, "other part");
}

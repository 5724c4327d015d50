//! `ranklens compare`

use clap::Args;

use super::source::Sources;
use super::terminal::{Page, Presentation};
use super::{FOUND, Out};
use crate::analysis::comparison::PathChange;
use crate::analysis::comparison::account::{Account, Part};
use crate::analysis::comparison::functions::FunctionChange;
use crate::analysis::words::{counted, rank_list, short_name};
use crate::error::{Error, Result};
use crate::findings::comparison::{Comparison, Rules, THRESHOLD, UNCHANGED, compare_repeats};
use crate::model::TimeUnit;
use crate::read::runs_in;

/// Tell whether a run got slower, and why. Each side is a run, or a folder of repeated runs
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens compare before after\n  ranklens compare --check --markdown before after"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    presentation: Presentation,
    /// Ignore changes of the run's time, or of a function's or a path's, below this
    #[arg(long, value_name = "PERCENT", default_value_t = 100.0 * THRESHOLD, value_parser = percentage)]
    threshold: f64,
    /// Exit with status 3 if the run got slower, or did not finish. A window cannot tell that
    #[arg(long, conflicts_with_all = ["start", "end"])]
    check: bool,
    /// Count MPI_Init, MPI_Finalize and what lies beyond them too
    #[arg(long)]
    start_up: bool,
    /// Print Markdown, as for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|&number| number >= 0.0).ok_or("expected a percentage, such as 10")
}

pub(super) fn run(arguments: &Arguments, out: Out) -> Result<u8> {
    let Arguments { sources, presentation, threshold, check, start_up, markdown } = arguments;
    let before = match (&sources.runs[..], sources.paths().len()) {
        ([first, _], _) => runs_in(first).len(),
        ([_], 2) => 1,
        (_, runs) => {
            return Err(Error::Usage(format!("compare takes two runs, or two folders of runs, not {runs}")));
        }
    };
    let named = sources.read_and_warn()?;
    let runs = Vec::from_iter(named.iter().map(|(_, run)| run));
    let rules = Rules { threshold: threshold / 100.0, counts_start_up: *start_up };
    let found = compare_repeats([&runs[..before], &runs[before..]], rules)?;
    if *markdown {
        let mut page = Page::in_markdown();
        describe(&mut page, &found, presentation.top);
        page.print(out)?;
    } else {
        presentation.show(out, &found, |page| describe(page, &found, presentation.top))?;
    }
    Ok(if *check && found.is_worse() { FOUND } else { 0 })
}

pub(super) fn describe(page: &mut Page, found: &Comparison, top: usize) {
    page.about(&found.about);
    page.heading(&found.headline);
    found.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    found.caveats.iter().for_each(|caveat| page.paragraph(caveat));
    match &found.account {
        _ if found.identical => {}
        Some(account) => {
            parts(page, account, found.time_unit, top);
            functions(page, found, top);
            // Paths are judged by single runs, and functions say more.
            if found.runs == [1; 2] && found.sampled != [true; 2] {
                paths(page, found, top);
            }
        }
        None if found.is_about_anomalies => paths(page, found, top),
        None => {}
    }
}

fn parts(page: &mut Page, account: &Account, unit: TimeUnit, top: usize) {
    /// A smaller change, as a share of the run, gets no row of its own.
    const LEAST: f64 = 0.005;
    let mut largest = Vec::from_iter(&account.parts);
    largest.sort_by(|a, b| b.change().abs().total_cmp(&a.change().abs()));
    let shown =
        largest.iter().take(top).take_while(|part| part.change().abs() > LEAST * account.times[0]).count();
    let row = |name: String, [before, after]: [f64; 2], scatter: Option<f64>| {
        let change = format!("{}{}", if after > before { "+" } else { "" }, unit.duration(after - before));
        let scatter = scatter.filter(|&own| own > 0.0).map(|own| unit.duration(own));
        [name, unit.duration(before), unit.duration(after), change, scatter.unwrap_or_default()]
    };
    let (shown, rest) = largest.split_at(shown);
    let sum = |parts: &[&Part]| [0, 1].map(|side| parts.iter().map(|part| part.times[side]).sum());
    let rest = (!rest.is_empty()).then(|| row(counted(rest.len() as u64, "other part"), sum(rest), None));
    let rows = shown.iter().map(|part| row(part.label(), part.times, Some(part.scatter)));
    page.heading("How the change adds up, along the critical path");
    let whole = row("in all".into(), account.times, Some(account.scatter));
    page.table(["<part", ">before", ">after", ">change", ">scatter"], rows.chain(rest).chain([whole]));
}

fn paths(page: &mut Page, found: &Comparison, top: usize) {
    let (unit, changed) = (found.time_unit, Vec::from_iter(found.changes()));
    page.heading("Exclusive time per rank");
    page.paragraph(&found.anomalies_in_words());
    if changed.is_empty() {
        return page.paragraph(UNCHANGED);
    }
    let row = |path: &&PathChange| {
        let anomalies = format!("{} → {}", path.anomalies[0], path.anomalies[1]);
        [
            path.verdict.into(),
            unit.duration(path.times[0]),
            unit.duration(path.times[1]),
            unit.duration(path.scatter),
            anomalies,
            path.frames.brief(3),
        ]
    };
    page.table(
        ["", ">before", ">after", ">scatter", ">anomalies", "<call path"],
        changed.iter().take(top).map(row),
    );
    page.more(changed.len(), top, "other change");
}

fn functions(page: &mut Page, found: &Comparison, top: usize) {
    let Some(reason) = found.why_no_functions() else { return };
    page.heading("Own time of functions per rank");
    if found.functions.is_empty() {
        return page.paragraph(reason);
    }
    let row = |function: &FunctionChange| {
        let [before, after, scatter] = [function.times[0], function.times[1], function.scatter]
            .map(|time| found.time_unit.duration(time));
        let ranks = if function.ranks.is_empty() { "mean of all".into() } else { rank_list(&function.ranks) };
        let (name, at) = (short_name(&function.name).into(), function.at().brief().unwrap_or_default());
        [function.verdict.into(), before, after, scatter, ranks, name, at]
    };
    page.table(
        ["", ">before", ">after", ">scatter", "on", "function", "at"],
        found.functions.iter().take(top).map(row),
    );
    page.more(found.functions.len(), top, "other function");
}

//! `ranklens compare`

use clap::Args;

use super::source::Sources;
use super::terminal::{self, Page, Presentation};
use super::{FOUND, Out};
use crate::analysis::comparison::PathChange;
use crate::analysis::comparison::functions::FunctionChange;
use crate::analysis::words::{rank_list, short_name};
use crate::error::{Error, Result};
use crate::findings::comparison::{Comparison, UNCHANGED, compare};

/// Tell which functions and call paths got slower or faster from one run to another
#[derive(Args)]
#[command(after_help = "Example:\n  ranklens compare --check --threshold 20 before after")]
pub(super) struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    presentation: Presentation,
    /// Ignore changes of a function's or a path's time below this
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = share)]
    threshold: f64,
    /// Exit with status 3 if a path got slower, or a new one takes more than the threshold of the whole
    #[arg(long)]
    check: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent| *percent >= 0.0)
        .map(|percent: f64| percent / 100.0)
        .ok_or("expected a percentage, such as 10")
}

pub(super) fn run(Arguments { sources, presentation, threshold, check }: &Arguments, out: Out) -> Result<u8> {
    let runs = sources.read()?;
    let [(_, first), (_, second)] = &runs[..] else {
        return Err(Error::Usage(format!("compare takes two runs, not {}", runs.len())));
    };
    runs.iter().for_each(|(_, run)| terminal::warn_of(&run.problems()));
    let found = compare([first, second], *threshold)?;
    presentation.show(out, &found, |page| describe(page, &found, presentation.top))?;
    Ok(if *check && found.is_worse(*threshold) { FOUND } else { 0 })
}

pub(super) fn describe(page: &mut Page, found: &Comparison, top: usize) {
    let unit = found.time_unit;
    page.about(&found.phase);
    page.heading(&found.headline());
    if found.identical {
        return;
    }
    found.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    page.paragraph(&found.anomalies_in_words());
    let changed = Vec::from_iter(found.changes());
    if changed.is_empty() {
        page.paragraph(UNCHANGED);
    }
    functions(page, found, top);
    if changed.is_empty() {
        return;
    }
    page.heading("Exclusive time per rank");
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
    if found.functions.is_empty() {
        return found.why_no_functions().into_iter().for_each(|reason| page.paragraph(reason));
    }
    page.heading("Own time of functions per rank");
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

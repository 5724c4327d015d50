//! `ranklens diff` and `ranklens races`

use clap::Args;

use super::cluster::{Cluster, Connect, without_crop};
use super::source::{Source, Sources};
use super::terminal::{self, Page, Presentation};
use super::{FOUND, Out};
use crate::analysis::divergence::kernels::median;
use crate::analysis::divergence::sites::Site;
use crate::analysis::divergence::{Cause, RankMatching};
use crate::analysis::words::{count, counted};
use crate::error::Result;
use crate::findings::divergence::{Divergence, diff};
use crate::findings::races::{Races, find_races};
use crate::view::SourceFiles;

/// Name the source line that makes runs communicate differently
#[derive(Args)]
#[command(
    mut_arg("scheduler", without_crop),
    after_help = "Examples:\n  ranklens record -o runs --runs 5 --shake -- mpirun -np 8 ./app\n  ranklens diff runs\n  ranklens diff --match-ranks a.graphml b.graphml"
)]
pub(super) struct DiffArguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    presentation: Presentation,
    /// Exit with status 3 if the runs differ
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    matching: RankMatching,
}

/// Predict from one run which receives, polls and atomics race
#[derive(Args)]
#[command(after_help = "Example:\n  ranklens races --check run")]
pub(super) struct RacesArguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    presentation: Presentation,
    /// Exit with status 3 if any does
    #[arg(long)]
    check: bool,
}

pub(super) fn run_diff(
    DiffArguments { sources, presentation, check, cluster, matching }: &DiffArguments,
    connect: Connect,
    out: Out,
) -> Result<u8> {
    let runs = sources.paths();
    let found = match cluster.workers(connect)? {
        Some(mut workers) => {
            let (found, problems) =
                crate::pieces::diff(&runs, matching, sources.strict, sources.unit.time_unit, &mut *workers)?;
            terminal::warn_of(&problems);
            found
        }
        None => diff(&Vec::from_iter(sources.read_and_warn()?.iter().map(|(_, run)| run)), matching)?,
    };
    presentation.show(out, &found, |page| {
        describe(page, &found, presentation.top);
        if matching.match_ranks {
            rank_map(page, &found, presentation.top);
        }
        page.heading("Runs");
        let group = |run: usize| found.groups.iter().position(|group| group.contains(&run)).unwrap_or(0) + 1;
        let rows = (1..)
            .zip(&runs)
            .map(|(run, path)| [run.to_string(), path.display().to_string(), group(run).to_string()]);
        let shown = presentation.top.saturating_mul(2);
        page.table([">run", "", ">behaviour"], rows.take(shown));
        page.more(runs.len(), shown, "other run");
    })?;
    Ok(if *check && !found.sites.is_empty() { FOUND } else { 0 })
}

pub(super) fn describe(page: &mut Page, found: &Divergence, top: usize) {
    page.about(&found.about);
    page.heading(&found.headline);
    found.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    if found.sites.is_empty() {
        return;
    }
    sites(page, &found.sites, top);
    let jumps = Vec::from_iter(found.slices.iter().enumerate().filter(|(_, slice)| slice.jumps));
    if !jumps.is_empty() {
        page.heading(&format!(
            "Where the kernel distance jumps, among {} cut by {}",
            counted(found.slices.len() as u64, "slice"),
            found.sliced_by
        ));
        let rows = jumps.iter().take(top).map(|(index, slice)| {
            [
                index.to_string(),
                format!("{:.1}", median(&slice.weisfeiler_lehman)),
                format!("{:.1}", median(&slice.histogram)),
            ]
        });
        page.table([">slice", ">Weisfeiler-Lehman", ">histogram"], rows);
        page.more(jumps.len(), top, "later jump");
    }
}

/// Ranks whose matches follow each other, or that have none, fold into a range.
fn rank_map(page: &mut Page, found: &Divergence, top: usize) {
    /// About so many fill a line, which counts as a row.
    const RANGES_PER_ROW: usize = 8;
    let range =
        |first: u32, last: u32| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let pairs = Vec::from_iter(found.mapped_ranks.iter().copied().zip(found.rank_map.iter().copied()));
    let ranges = pairs.chunk_by(|a, b| a.0 + 1 == b.0 && a.1.map(|other| other.wrapping_add(1)) == b.1);
    let describe = |pairs: &[(u32, Option<u32>)]| {
        let (first, last) = (pairs[0], pairs[pairs.len() - 1]);
        let others = first.1.zip(last.1).map_or("?".into(), |(first, last)| range(first, last));
        format!("{}→{others}", range(first.0, last.0))
    };
    let shown = ranges.take(top.saturating_mul(RANGES_PER_ROW));
    page.heading("Ranks of run 1, and their matches in run 2");
    page.paragraph(&Vec::from_iter(shown.clone().map(describe)).join(" "));
    page.more(pairs.len(), shown.map(<[_]>::len).sum(), "other rank");
}

fn sites(page: &mut Page, sites: &[Site], top: usize) {
    page.heading("Sites");
    let row = |site: &Site| {
        let kind = format!(
            "{:?}{}",
            site.kind,
            if site.inferred && site.kind < Cause::Unknown { " (inferred)" } else { "" }
        )
        .to_lowercase();
        [
            kind,
            count(site.count),
            site.place.call.clone(),
            site.place.function.clone().unwrap_or_default(),
            site.place.position().unwrap_or_default(),
        ]
    };
    page.table(["kind", ">count", "call", "function", "place"], sites.iter().take(top).map(row));
    page.more(sites.len(), top, "other site");
    if let Some(site) = sites.first().filter(|site| site.call_stack.len() > 1) {
        page.heading("The first site's stack");
        site.call_stack.iter().for_each(|frame| page.line(frame));
        let source =
            SourceFiles::default().listing(None, site.place.file.as_deref(), site.place.line.as_slice(), 0);
        source.lines.iter().for_each(|(number, text)| page.line(&format!("  {number} | {}", text.trim())));
    }
}

pub(super) fn run_races(
    RacesArguments { source, presentation, check }: &RacesArguments,
    out: Out,
) -> Result<u8> {
    let races = find_races(&source.read_and_warn()?)?;
    presentation.show(out, &races, |page| describe_races(page, &races, presentation.top))?;
    Ok(if *check && !races.sites.is_empty() { FOUND } else { 0 })
}

pub(super) fn describe_races(page: &mut Page, races: &Races, top: usize) {
    page.about(&races.about);
    page.heading(&races.headline());
    races.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    if !races.sites.is_empty() {
        sites(page, &races.sites, top);
    }
}

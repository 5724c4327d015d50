//! `ranklens anomalies`

use clap::Args;

use super::Out;
use super::cluster::{Cluster, Connect};
use super::source::{NoCrop, Source};
use super::terminal::{self, Page, Presentation};
use crate::analysis::anomalies::provenance::Provenance;
use crate::analysis::anomalies::report::OneAnomaly;
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::anomalies::{Detector, Settings};
use crate::analysis::frames::{Frames, fold};
use crate::analysis::sampled::Usage;
use crate::analysis::words::{self, count, short_name, shorten};
use crate::error::Result;
use crate::findings::anomalies::{Anomalies, ranked_paths};
use crate::findings::inquiry::Inquiry;
use crate::findings::phase::About;
use crate::findings::stalls::why;
use crate::model::{TimeUnit, bare};
use crate::pieces::{Job, anomalies_on};
use crate::read::Shelf;
use crate::write::{for_screen, write_anomaly_list};

/// Find the calls that took abnormally long, in a trace or in Chimbuko's output
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens anomalies run.trace\n  ranklens anomalies chimbuko/provdb --function MPI_Allreduce --rank 0-7\n  ranklens anomalies run.trace --anomaly A17\n  ranklens anomalies --follow recording"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source<NoCrop>,
    #[command(flatten)]
    presentation: Presentation,
    /// Print one CSV row per anomaly, the worst first
    #[arg(long, conflicts_with_all = ["json", "scheduler"])]
    list: bool,
    /// Show the anomaly with this id in full, such as A17
    #[arg(long, value_name = "ID", conflicts_with_all = ["list", "scheduler"])]
    anomaly: Option<String>,
    /// Has no effect: the answer is whole at any size
    #[arg(long = "all", id = "all", hide_short_help = true)]
    _all: bool,
    /// Read a recording, a Paje file or a pipe while it is written, and print anomalies as they happen
    #[arg(long, conflicts_with_all = ["list", "anomaly", "path", "scheduler", "phase"])]
    follow: bool,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn run(arguments: &Arguments, connect: Connect, out: Out) -> Result<()> {
    let Arguments { source, presentation, selection, settings, .. } = arguments;
    settings.check()?;
    if arguments.follow {
        settings.require_robust("--follow")?;
        return super::follow::anomalies(source, presentation, selection, out);
    } else if let Some(mut workers) = arguments.cluster.workers(connect)? {
        settings.require_robust("--scheduler")?;
        let anomalies = Job::on_cluster(&source.run, source.strict, source.unit.time_unit, &mut *workers)?
            .anomalies(selection)?;
        return show_with_problems(&anomalies, arguments, out);
    } else if source.phase.name.is_none()
        && !arguments.list
        && arguments.anomaly.is_none()
        && settings.detector == Detector::Robust
        && let Some(shelf) = Shelf::open(&source.run, source.strict, source.unit.time_unit)?
    {
        return show_with_problems(&anomalies_on(&shelf, selection)?, arguments, out);
    }
    let run = source.read_and_warn()?;
    let inquiry = Inquiry::new(&run, settings)?;
    if arguments.list || arguments.anomaly.is_some() {
        About::of(&[&run]).text().into_iter().for_each(terminal::tell);
    }
    let describer = inquiry.describer();
    let detection = &inquiry.detection;
    if let Some(id) = &arguments.anomaly {
        let provenance = describer.in_full(id)?;
        return presentation.show(out, &provenance, |page| in_full(page, &provenance));
    }
    if arguments.list {
        let filter = Filter::new(&run, detection, selection)?;
        return Ok(write_anomaly_list(
            &mut for_screen(out, &std::io::stdout()),
            &describer,
            &detection.worst(usize::MAX, |anomaly| filter.keeps(anomaly)),
        )?);
    }
    let anomalies = Anomalies::of(&describer, selection)?;
    presentation.show(out, &anomalies, |page| {
        if run.has_all_calls() && run.tables.states.is_empty() {
            page.about(&anomalies.about);
            page.heading("No anomalies: this run has no states, and so no calls to judge");
        } else {
            overview(page, &anomalies, selection, presentation.top);
        }
    })
}

fn show_with_problems(anomalies: &Anomalies, arguments: &Arguments, out: Out) -> Result<()> {
    let Arguments { presentation, selection, .. } = arguments;
    terminal::warn_of(&anomalies.problems);
    presentation.show(out, anomalies, |page| overview(page, anomalies, selection, presentation.top))
}

const SUMS: [&str; 3] = [">count", ">severity", ">time lost"];

fn row(first: &str, sums: Sums, unit: TimeUnit, last: String) -> [String; 5] {
    [
        first.into(),
        count(sums.count),
        unit.duration(sums.severity),
        sums.time_lost.map(|lost| unit.duration(lost)).unwrap_or_default(),
        last,
    ]
}

fn table(
    page: &mut Page,
    first: &str,
    last: &str,
    rows: impl ExactSizeIterator<Item = [String; 5]>,
    top: usize,
) {
    let total = rows.len();
    page.table([first, SUMS[0], SUMS[1], SUMS[2], last], rows.take(top));
    page.more(total, top, &format!("other {first}"));
}

pub(super) fn overview(page: &mut Page, anomalies: &Anomalies, selection: &Selection, top: usize) {
    let Anomalies { sums, functions, .. } = anomalies;
    let unit = anomalies.time_unit;
    page.about(&anomalies.about);
    if sums.count == 0 && selection.is_narrow() {
        return page.heading("No anomaly is in this selection");
    } else if sums.count == 0 && unit.is_logical() {
        return page.heading(
            "No anomalies can be found: this run has logical time, which does not tell what was slow",
        );
    }
    page.heading(&anomalies.headline());
    if sums.count == 0 {
        return;
    }
    anomalies.findings.iter().for_each(|finding| page.paragraph(&finding.text));

    page.heading("Functions");
    let rows = functions.iter().map(|function| {
        row(bare(&function.name), function.sums, unit, count(function.call_paths.len() as u64))
    });
    table(page, "function", ">paths", rows, top);
    let paths = Vec::from_iter(ranked_paths(functions).into_iter().map(|(_, path)| path));
    if selection.path.is_some() {
        page.heading(&format!("Call path {}", paths[0].id));
        stack(page, &paths[0].frames);
    } else {
        page.heading("Call paths");
        table(
            page,
            "path",
            "<",
            paths.iter().map(|path| row(&path.id, path.sums, unit, path.frames.brief(3))),
            top,
        );
    }
    if let Some(graph) = anomalies.call_graph.as_ref().filter(|graph| !graph.calls.is_empty()) {
        page.heading("Call graph");
        let rows = graph.calls.iter().map(|call| {
            [
                bare(&call.caller).into(),
                bare(&call.callee).into(),
                count(call.count),
                unit.duration(call.severity),
            ]
        });
        page.table(["caller", "callee", ">count", ">severity"], rows.take(2 * top));
        page.more(graph.calls.len(), 2 * top, "other call");
    }
    page.heading("Severity bins");
    let rows =
        anomalies.bins.iter().map(|bin| row(&bin.label, bin.sums, unit, bare(&bin.functions[0].name).into()));
    table(page, "bin", "led by", rows, top);

    page.heading("Ranks");
    let most = anomalies.ranks.iter().flat_map(|rank| &rank.over_time).copied().max().unwrap_or(1);
    let rows = anomalies
        .ranks
        .iter()
        .map(|rank| row(&rank.container, rank.sums, unit, sparkline(&rank.over_time, most)));
    table(
        page,
        "container",
        &format!("from {} to {}", unit.duration(anomalies.start), unit.duration(anomalies.end)),
        rows,
        top,
    );

    page.heading("Worst anomalies (--anomaly ID shows one in full)");
    let rows = anomalies.worst.iter().take(top).map(|one| {
        let usual = one.usual.map(|usual| unit.duration(usual.into())).unwrap_or_default();
        [
            one.id.clone(),
            bare(&one.function).into(),
            one.call_path.clone(),
            one.container.clone(),
            unit.duration(one.start),
            unit.duration(one.severity),
            usual,
            cause_in_brief(one),
        ]
    });
    page.table(["id", "function", "path", "container", ">start", ">severity", ">usual", "cause"], rows);
}

/// Such as `work in refine`, or `waiting for A3`.
fn cause_in_brief(one: &OneAnomaly) -> String {
    let parts = [
        one.cause.map(|cause| cause.name().to_owned()),
        one.spent_in.as_ref().map(|function| format!("in {}", short_name(function))),
        one.caused_by.as_ref().map(|step| format!("for {step}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

fn figures(page: &mut Page, one: &OneAnomaly, unit: TimeUnit) {
    let Some(own) = &one.figures else { return };
    let column = |usage: &Usage| {
        let (time, number) = (|time| unit.duration(time), |number: f64| count(number.round() as u64));
        let size = |size: f64| words::bytes(size as u64);
        [
            ("on the processor", Some(time(usage.cpu))),
            ("of that in the kernel", usage.kernel.map(time)),
            ("blocked", Some(time(usage.blocked))),
            ("waiting for a core", Some(time(usage.queued))),
            ("idle", Some(time(usage.idle))),
            ("stolen", Some(time(usage.stolen))),
            ("sleeps", usage.sleeps.map(number)),
            ("preemptions", usage.preemptions.map(number)),
            ("minor page faults", usage.minor_faults.map(number)),
            ("major page faults", usage.major_faults.map(number)),
            ("read", usage.bytes_read.map(size)),
            ("written", usage.bytes_written.map(size)),
        ]
    };
    let usual = one.usual_figures.as_ref().map(column).unwrap_or_default();
    let rows = column(own).into_iter().zip(usual);
    page.heading("Beside a usual call");
    page.table(
        ["", ">this call", ">usual"],
        rows.filter_map(|((name, own), (_, usual))| Some([name.into(), own?, usual.unwrap_or_default()])),
    );
}

fn differences(page: &mut Page, one: &OneAnomaly, unit: TimeUnit) {
    if !one.differences.is_empty() {
        page.heading("Functions that took longer");
        let rows = one.differences.iter().map(|own| {
            let (name, line) = (short_name(&own.name).into(), own.position().unwrap_or_default());
            [
                name,
                line,
                unit.duration(own.time),
                own.usual.map(|usual| unit.duration(usual)).unwrap_or_default(),
            ]
        });
        page.table(["function", "hot line", ">this call", ">usual"], rows);
    }
}

fn sparkline(counts: &[u64], most: u64) -> String {
    let bar =
        |&count: &u64| ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(8 * count).div_ceil(most) as usize];
    counts.iter().map(bar).collect()
}

fn stack(page: &mut Page, frames: &Frames) {
    for fold in fold(&frames.located()) {
        let repeats = if fold.repeats > 1 {
            format!("  ({} times)", count(fold.repeats as u64))
        } else {
            String::new()
        };
        page.line(&(fold.frames.join(" > ") + &repeats));
    }
}

fn in_full(page: &mut Page, provenance: &Provenance) {
    let Provenance { anomaly, frames, surroundings, time_unit: unit, later_messages, .. } = provenance;
    page.heading(&format!("{}: {} on {}", anomaly.id, shorten(bare(&anomaly.function)), anomaly.container));
    let facts = [
        Some(format!(
            "started at {} and took {}, {} of it by itself",
            unit.instant(anomaly.start),
            unit.duration(anomaly.duration),
            unit.duration(anomaly.severity)
        )),
        anomaly.usual.zip(anomaly.time_lost).map(|(usual, lost)| {
            format!("{} is usual, so {} was lost", unit.duration(usual.into()), unit.duration(lost))
        }),
        anomaly.cause.map(|_| format!("cause: {}", cause_in_brief(anomaly))),
        why(anomaly, *unit).filter(|why| Some(why) != anomaly.waited_for.as_ref()),
        anomaly.waited_for.clone(),
        anomaly.score.map(|score| format!("score {score:.2}")),
        anomaly.host.as_ref().map(|host| format!("host {host}")),
    ];
    facts.iter().flatten().for_each(|fact| page.line(fact));
    figures(page, anomaly, *unit);
    differences(page, anomaly, *unit);
    page.heading(&format!("Call path {}", anomaly.call_path));
    stack(page, frames);
    if surroundings.call_stack.is_empty() {
        return page
            .heading("The calls around it are unknown: its record cannot be read again, as from a pipe");
    }
    page.heading("Calls around it");
    let rows = surroundings.calls.iter().map(|call| {
        let taken = call.end.map_or("running".into(), |end| unit.duration(end - call.start));
        [
            if call.is_subject { "→" } else { "" }.into(),
            bare(&call.name).into(),
            unit.duration(call.start - anomaly.start),
            taken,
        ]
    });
    page.table(["", "function", ">offset", ">duration"], rows);
    if !surroundings.messages.is_empty() {
        page.heading("Messages around it");
        let rows = surroundings.messages.iter().map(|message| {
            [
                message.kind.into(),
                message.peer.clone(),
                unit.duration(message.time - anomaly.start),
                message.bytes.map(words::bytes).unwrap_or_default(),
            ]
        });
        page.table(["", "peer", ">offset", ">size"], rows);
        if *later_messages > 0 {
            page.line(&format!("… and {}", words::counted(*later_messages as u64, "later message")));
        }
    }
}

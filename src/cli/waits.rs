//! `ranklens waits`

use clap::Args;

use super::Out;
use super::cluster::{Cluster, Connect, warned, without_crop};
use super::source::Source;
use super::terminal::{self, Page, Presentation};
use crate::analysis::words::{percent, shorten};
use crate::error::Result;
use crate::findings::inquiry::find_waits;
use crate::findings::patterns::{label, legend};
use crate::findings::waits::{
    WHY_UNJUDGED, WaitingPlace, Waits, legend_of_causes, marked_place, seat_and_reason,
};

/// Tell who waited for whom, what caused it, and what is on the critical path
#[derive(Args)]
#[command(
    mut_arg("scheduler", without_crop),
    after_help = "Examples:\n  ranklens waits run\n  ranklens waits run --start 10 --end 12 --rank 0-3"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) fn run(
    Arguments { source, presentation, cluster }: &Arguments,
    connect: Connect,
    out: Out,
) -> Result<()> {
    let waits = match cluster.workers(connect)? {
        Some(mut workers) => warned(source.on_cluster().waits(&mut *workers)?),
        None => {
            let run = source.read()?;
            // An answer has these problems too, among its own.
            find_waits(&run).inspect_err(|_| terminal::warn_of(&run.problems()))?
        }
    };
    terminal::warn_of(&waits.problems);
    presentation.show(out, &waits, |page| describe(page, &waits, presentation.top))
}

pub(super) fn describe(page: &mut Page, waits: &Waits, top: usize) {
    page.about(&waits.about);
    page.heading(&waits.headline);
    waits.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    if waits.total > 0.0 {
        causes(page, waits, top);
        waiting(page, waits, top);
    }
    if waits.is_limited {
        unjudged(page, waits, top);
    }
    critical_path(page, waits, top);
    efficiency(page, waits);
}

fn causes(page: &mut Page, waits: &Waits, top: usize) {
    let unit = waits.time_unit;
    page.heading("Causes");
    let rows = waits.causes.iter().take(top).map(|cause| {
        [
            cause.who.container.clone(),
            shorten(&marked_place(cause)).into_owned() + &seat_and_reason(cause),
            unit.duration(cause.cost),
            percent(cause.cost / waits.total),
            unit.duration(cause.spread),
        ]
    });
    page.table(["rank", "<delayed in", ">waiting caused", ">share", ">through others"], rows);
    page.more(waits.causes.len(), top, "other cause");
    legend_of_causes(&waits.causes[..top.min(waits.causes.len())]).iter().for_each(|line| page.line(line));
}

fn waiting(page: &mut Page, waits: &Waits, top: usize) {
    let unit = waits.time_unit;
    page.heading("Waiting");
    let places = waits.places();
    let shown = places.iter().take(top);
    let rows = shown.clone().map(|WaitingPlace { time, most }| {
        [label(most.pattern), most.at.place.clone(), unit.duration(*time), most.who.container.clone()]
    });
    page.table(["pattern", "in", ">time", "most on"], rows);
    page.more(places.len(), top, "other place");
    legend(shown.map(|place| place.most.pattern)).iter().for_each(|line| page.line(line));
}

fn unjudged(page: &mut Page, waits: &Waits, top: usize) {
    let unit = waits.time_unit;
    page.heading("Not judged");
    page.paragraph(WHY_UNJUDGED);
    let rows =
        waits.unjudged_calls.iter().take(top).map(|own| [own.function.clone(), unit.duration(own.time)]);
    page.table(["function", ">time"], rows);
    page.more(waits.unjudged_calls.len(), top, "other function");
}

fn critical_path(page: &mut Page, waits: &Waits, top: usize) {
    let unit = waits.time_unit;
    page.heading("Critical path");
    let shown = waits.critical_path.iter().take(top);
    let rows = shown.map(|own| [own.at.place.clone(), unit.duration(own.time), unit.duration(own.imbalance)]);
    page.table(["in", ">time", ">imbalance"], rows);
    page.more(waits.critical_path.len(), top, "other place");
}

fn efficiency(page: &mut Page, waits: &Waits) {
    let own = waits.efficiency;
    if own.parallel.is_nan() {
        return page.heading("No efficiency: the window has no time between MPI_Init and MPI_Finalize");
    }
    page.heading("Efficiency (above 80% is good)");
    page.line(&format!(
        "parallel {} = load balance {} × communication {}",
        percent(own.parallel),
        percent(own.load_balance),
        percent(own.communication)
    ));
    page.line(&format!(
        "communication {} = serialisation {} × transfer {}",
        percent(own.communication),
        percent(own.serialisation),
        percent(own.transfer)
    ));
    if let Some(hybrid) = waits.hybrid {
        let [parallel, mpi, threads] =
            [own.parallel, hybrid.mpi.parallel, hybrid.threads.parallel].map(percent);
        page.line(&format!("parallel {parallel} = MPI {mpi} × threads {threads}"));
    }
}

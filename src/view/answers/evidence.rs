//! Findings with the addresses at which the page shows their evidence.

use std::iter::once;

use itertools::Itertools;
use serde_json::{Value, json};

use super::hang;
use super::spots::{Spot, first_thread, spot};
use crate::analysis::contents::messages::traffic;
use crate::findings::Finding;
use crate::findings::evidence::{Evidence, Row, Sight};
use crate::model::{ContainerId, ContainerPaths, NameId, Owner, Run, Span, ThreadState};
use crate::view::Subject;

/// The rest are summed.
const MOST_ROWS: usize = 30;

pub(super) fn with_evidence(subject: &Subject, findings: &[Finding]) -> Value {
    let describe = |finding: &Finding| {
        let mut described = json!(finding);
        described["evidence"] = evidence(subject, &finding.evidence);
        described["evidence"]["function"] = json!(function_address(&subject.run, finding));
        described
    };
    findings.iter().map(describe).collect()
}

/// For a finding about a function that was sampled.
fn function_address(run: &Run, finding: &Finding) -> Option<Value> {
    let (name, stacks) = (finding.function.as_ref()?, &run.catalog.stacks);
    let function = run.catalog.names.find(name.as_bytes())?;
    let is_sampled =
        stacks.ids().any(|own| (stacks[own].function, stacks[own].owner) == (function, Owner::Program));
    is_sampled.then(|| json!({"page": "functions", "inspect": name}))
}

fn evidence(subject: &Subject, Evidence { sight, measure, rows, adds_up }: &Evidence) -> Value {
    let describe = |Row { what, time, sight }: &Row| {
        let address = address(subject, sight, what);
        json!({"what": what, "time": time, "address": address})
    };
    json!({
        "address": address(subject, sight, rows.first().map_or("", |row| &row.what)),
        "measure": measure,
        "rows": Value::from_iter(rows.iter().take(MOST_ROWS).map(describe)),
        "row_count": rows.len(),
        "total": adds_up.then(|| rows.iter().map(|row| row.time).sum::<f64>()),
    })
}

/// The changes to the page's address. None if the run has nothing of the kind. `what` names a stretch that is no call.
pub(super) fn address(subject: &Subject, sight: &Sight, what: &str) -> Option<Value> {
    let run = subject.run.whole();
    Some(match sight {
        Sight::Waits(causes, place) => {
            json!({"page": "waits", "causes": causes.iter().join(","), "place": place})
        }
        Sight::Anomaly(id, function) => json!({"page": "path", "anomaly": id, "function": function}),
        Sight::Step(step) => json!({"page": "steps", "step": step}),
        Sight::Hang => json!({"page": "hang"}),
        Sight::Efficiency(factor, parts) => {
            json!({"page": "scaling", "factor": factor, "parts": parts.join("\n")})
        }
        Sight::Named(name) => json!({"page": "timeline", "search": name}),
        Sight::Pair(from, to) => {
            let (sender, receiver) = cell_of(run, from, to)?;
            json!({"page": "matrix", "sender": sender.0, "receiver": receiver.0})
        }
        &Sight::Time(rank, span) => address_of_time(run, first_thread(run, rank), span),
        Sight::Function(name, _) => marked(subject, spot(run, sight)?, Some(&format!("Samples in {name}"))),
        Sight::Io(name) => marked(subject, spot(run, sight)?, Some(&format!("Samples of I/O in {name}"))),
        Sight::State(state, _) => {
            let about = if *state == ThreadState::Idle { "idle" } else { "waiting for a core" };
            marked(subject, spot(run, sight)?, Some(&format!("Samples of a thread that is {about}")))
        }
        _ => {
            let spot = spot(run, sight)?;
            let about = (call_at(subject, spot).is_none() && !what.is_empty()).then_some(what);
            marked(subject, spot, about)
        }
    })
}

pub(super) fn address_of_time(run: &Run, lane: Option<ContainerId>, (start, end): Span) -> Value {
    let ((from, to), lane) = (surroundings(run, (start, end)), lane.map(|container| container.0));
    json!({"page": "timeline", "from": from, "to": to, "lane": lane, "range": format!("{start},{end}")})
}

/// Those that links lead to, the most important first.
pub(super) fn spots(subject: &Subject) -> Vec<Spot> {
    /// Of each table of waits.
    const FIRST_ROWS: usize = 10;
    const ANOMALIES: usize = 60;
    let (findings, waits) = (subject.inquiry.findings(), subject.inquiry.waits());
    let findings = findings.iter().chain(waits.iter().flat_map(|own| &own.findings));
    let evidence = findings.chain(&subject.inquiry.outline().remarks).map(|own| &own.evidence);
    let rows = evidence.clone().flat_map(|own| own.rows.iter().take(MOST_ROWS)).map(|row| row.sight.clone());
    let worst = waits.into_iter().flat_map(|waits| {
        let causes = waits.causes.iter().map(|own| own.worst).take(FIRST_ROWS);
        let critical = waits.critical_path.iter().map(|own| own.worst).take(FIRST_ROWS);
        waits.waiting.iter().map(|own| own.worst).take(FIRST_ROWS).interleave(causes).chain(critical)
    });
    let parties = hang::stuck(subject).into_iter().flat_map(|own| own.parties(&subject.run));
    let stuck = parties.map(|party| Sight::End(Some(party.ranks[0])));
    let sights = evidence.map(|own| own.sight.clone()).chain(stuck).chain(worst.map(Sight::from)).chain(rows);
    let spots = sights.filter_map(|sight| spot(subject.run.whole(), &sight));
    let spots = spots.map(|(own, span)| (call_at(subject, (own, span)).map_or(own, |call| call.0), span));
    let detection = &subject.inquiry.detection;
    let anomalies =
        detection.worst(ANOMALIES, |_| true).into_iter().filter_map(|number| detection.get(number));
    spots.chain(anomalies.map(|own| (own.container, (own.start, own.start + own.duration)))).collect()
}

/// The thread and the name of the call that has these times. A rank's course has calls of all its threads.
fn call_at(subject: &Subject, (container, span): Spot) -> Option<(ContainerId, NameId)> {
    let run = &*subject.run;
    let rank = run.catalog[container].rank.filter(|_| run.courses().is_some());
    let others = rank
        .into_iter()
        .flat_map(|rank| run.catalog.container_ids().filter(move |&own| run.catalog[own].rank == Some(rank)));
    once(container).chain(others).find_map(|own| {
        let state = subject.timeline().find(run, own, span, None)?;
        Some((own, state.states(run).value[state.row]))
    })
}

fn marked(subject: &Subject, spot @ (container, (start, end)): Spot, about: Option<&str>) -> Value {
    let (from, to) = surroundings(subject.run.whole(), (start, end));
    let (lane, name) = match call_at(subject, spot) {
        Some((own, name)) => (own.0, format!(",{}", subject.run.catalog.names.text(name))),
        None => (container.0, String::new()),
    };
    let call = format!("{lane},{start},{end}{name}");
    json!({"page": "timeline", "from": from, "to": to, "lane": lane, "call": call, "about": about})
}

/// The time that is shown around a span.
pub(super) fn surroundings(run: &Run, (start, end): Span) -> Span {
    /// For what takes no time.
    const SHARE_OF_RUN: f64 = 1e-4;
    let margin = if start < end { 2.0 * (end - start) } else { SHARE_OF_RUN * (run.span().1 - run.span().0) };
    (start - margin, end + margin)
}

/// The ranks of the containers with these paths, unless their cell of the matrix has other threads' messages too.
fn cell_of(run: &Run, from: &str, to: &str) -> Option<(ContainerId, ContainerId)> {
    let (paths, owners) = (ContainerPaths::new(&run.catalog), run.catalog.owners());
    let owner = |path: &str| {
        run.catalog.container_ids().find(|&id| paths.of(id) == path).map(|id| owners[id.index()])
    };
    let cell = (owner(from)?, owner(to)?);
    let pairs =
        traffic(run).into_iter().filter(|((from, to), _)| (owners[from.index()], owners[to.index()]) == cell);
    (pairs.count() == 1).then_some(cell)
}

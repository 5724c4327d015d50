//! What the page's frame and its overview show.

use serde_json::{Value, json};

use crate::model::mpi_operation;
use crate::view::{Study, Subject};

const PROFILE_ROWS: usize = 200;

pub(super) fn study(study: &Study) -> Value {
    let describe = |Subject { name, run, detection, .. }: &Subject| json!({"name": name, "has_waits": run.database.is_none() && !run.has_logical_time && detection.table.tree.paths().any(|path| mpi_operation(&run.catalog.names[detection.table.tree[path].name]).is_some()), "has_links": !run.tables.links.is_empty()});
    json!({"runs": Value::from_iter(study.subjects.iter().map(describe)), "has_comparison": study.repeats.len() > 1 && study.subjects.iter().all(|own| !own.run.has_logical_time && own.run.database.is_some() == study.subjects[0].run.database.is_some()), "has_counters": !study.applications.is_empty(), "has_diff": study.has_diff(), "version": env!("CARGO_PKG_VERSION")})
}

pub(super) fn overview(subject: &Subject) -> Value {
    let summary = subject.summary();
    let anomalies = subject.detection.tally_by(|_| Some(())).remove(&()).unwrap_or_default().sums();
    let ranks = foldhash::HashSet::from_iter(
        subject.run.catalog.containers.iter().filter_map(|container| container.rank),
    );
    json!({
        "format": summary.format,
        "start": summary.start,
        "end": summary.end,
        "counts": summary.counts,
        "ranks": ranks.len(),
        "problems": summary.problems,
        "findings": summary.findings,
        "profile": summary.profile[..summary.profile.len().min(PROFILE_ROWS)],
        "states": summary.profile.len(),
        "database": summary.database,
        "anomalies": anomalies,
        "detector": subject.detection.detector,
    })
}

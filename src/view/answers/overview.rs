//! What the page's frame and its overview show.

use serde_json::{Value, json};

use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::Selection;
use crate::view::{Study, Subject};

const PROFILE_ROWS: usize = 200;

pub(super) fn study(study: &Study) -> Value {
    let describe = |Subject { name, run, .. }: &Subject| json!({"name": name, "has_links": !run.tables.links.is_empty()});
    json!({"runs": Value::from_iter(study.subjects.iter().map(describe)), "has_diff": study.has_diff(), "version": env!("CARGO_PKG_VERSION")})
}

pub(super) fn overview(subject: &Subject) -> Value {
    let summary = subject.summary();
    let anomalies = Describer::new(&subject.run, &subject.detection).report(&Selection::default()).ok();
    let ours =
        anomalies.iter().filter(|_| summary.database.is_none()).flat_map(|anomalies| &anomalies.findings);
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
        "findings": Vec::from_iter(ours.chain(&summary.findings)),
        "profile": summary.profile[..summary.profile.len().min(PROFILE_ROWS)],
        "states": summary.profile.len(),
        "database": summary.database,
        "anomalies": anomalies.as_ref().map(|anomalies| anomalies.sums),
        "detector": subject.detection.detector,
    })
}

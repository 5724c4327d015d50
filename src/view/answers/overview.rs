//! What the page's frame and its overview show.

use serde_json::{Value, json};

use crate::analysis::comparison::are_comparable;
use crate::findings::phase::{About, EFFICIENCY_OF_RANKS};
use crate::view::{Study, Subject};

const PROFILE_ROWS: usize = 200;

pub(super) fn study(study: &Study) -> Value {
    let describe = |subject: &Subject| {
        json!({
            "name": subject.name,
            "time_unit": subject.run.time_unit(),
            "about": About::of(&[&subject.run]).noting(EFFICIENCY_OF_RANKS).text(),
            "has_waits": subject.inquiry.has_waits(),
            "has_samples": !subject.run.tables.samples.is_empty(),
            "has_links": !subject.run.tables.links.is_empty(),
        })
    };
    let is_comparable = |subject: &Subject| are_comparable([&study.subjects[0].run, &subject.run]);
    json!({
        "runs": Value::from_iter(study.subjects.iter().map(describe)),
        "has_comparison": study.repeats.len() > 1 && study.subjects.iter().all(is_comparable),
        "has_counters": !study.applications.is_empty(),
        "has_diff": study.has_diff(),
        "version": env!("CARGO_PKG_VERSION"),
    })
}

pub(super) fn overview(subject: &Subject) -> Value {
    let summary = subject.inquiry.outline();
    let anomalies = subject.inquiry.detection.sums();
    let chosen = subject.run.catalog.container_ids().filter(|&id| subject.run.is_chosen(id));
    let ranks = foldhash::HashSet::from_iter(chosen.filter_map(|id| subject.run.catalog[id].rank));
    json!({
        "format": summary.format,
        "start": summary.start,
        "end": summary.end,
        "duration": subject.run.duration(),
        "counts": summary.counts,
        "ranks": ranks.len(),
        "problems": summary.problems,
        "findings": summary.findings,
        "remarks": summary.remarks,
        "profile": summary.profile[..summary.profile.len().min(PROFILE_ROWS)],
        "states": summary.profile.len(),
        "setup": summary.setup,
        "database": summary.database,
        "anomalies": anomalies,
        "detector": subject.inquiry.detection.detector,
    })
}

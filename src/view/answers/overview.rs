//! What the page's frame and its overview show.

use itertools::Itertools;
use serde_json::{Value, json};

use super::evidence::with_evidence;
use crate::analysis::comparison::are_comparable;
use crate::findings::phase::{About, EFFICIENCY_OF_RANKS};
use crate::view::{Study, Subject};

const PROFILE_ROWS: usize = 200;

pub(super) fn study(study: &Study) -> Value {
    let describe = |(index, subject): (usize, &Subject)| {
        json!({
            "name": subject.name,
            "time_unit": subject.run.time_unit(),
            "about": About::of(&[&subject.run]).noting(EFFICIENCY_OF_RANKS).text(),
            "has_waits": subject.inquiry.has_waits(),
            "is_repeat": study.repeats.contains(&index),
            "has_samples": !subject.run.tables.samples.is_empty(),
            "has_links": !subject.run.tables.links.is_empty(),
        })
    };
    let repeats = study.subjects[study.repeats.clone()].iter().map(|subject| &*subject.run);
    json!({
        "runs": Value::from_iter(study.subjects.iter().enumerate().map(describe)),
        "has_comparison": repeats.array_combinations().any(are_comparable),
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
        "flows": super::matrix::flows(&subject.run),
        "ranks": ranks.len(),
        "problems": summary.problems,
        "findings": with_evidence(subject, &summary.findings),
        "remarks": with_evidence(subject, &summary.remarks),
        "profile": summary.profile[..summary.profile.len().min(PROFILE_ROWS)],
        "states": summary.profile.len(),
        "setup": summary.setup,
        "database": summary.database,
        "anomalies": anomalies,
        "detector": subject.inquiry.detection.detector,
    })
}

//! What the page's frame and its overview show.

use itertools::Itertools;
use serde_json::{Value, json};

use super::evidence::with_evidence;
use super::{hang, scaling};
use crate::analysis::comparison::are_comparable;
use crate::findings::phase::{About, EFFICIENCY_OF_RANKS};
use crate::model::Run;
use crate::view::{Study, Subject};

const PROFILE_ROWS: usize = 200;

pub(super) fn study(study: &Study) -> Value {
    let describe = |subject: &Subject| {
        json!({
            "name": subject.name,
            "time_unit": subject.run.time_unit(),
            "about": About::of(&[&subject.run]).noting(EFFICIENCY_OF_RANKS).text(),
            "has_waits": subject.inquiry.has_waits(),
            "has_hang": hang::stuck(subject).is_some(),
            "has_samples": subject.run.has_profile(),
            "has_links": !subject.run.tables.links.is_empty(),
        })
    };
    let runs = study.subjects.iter().map(|subject| &*subject.run);
    json!({
        "runs": Value::from_iter(study.subjects.iter().map(describe)),
        "has_comparison": runs.array_combinations().any(are_comparable),
        "has_counters": !study.applications.is_empty(),
        "has_diff": study.has_diff(),
        "has_scaling": scaling::has_sizes(study),
        "has_bisection": study.conclusion.is_some(),
        "version": env!("CARGO_PKG_VERSION"),
    })
}

pub(super) fn rank_count(run: &Run) -> usize {
    let chosen = run.catalog.container_ids().filter(|&id| run.is_chosen(id));
    chosen.filter_map(|id| run.catalog[id].rank).unique().count()
}

pub(super) fn overview(subject: &Subject) -> Value {
    let summary = subject.inquiry.outline();
    let anomalies = subject.inquiry.detection.sums();
    json!({
        "format": summary.format,
        "start": summary.start,
        "end": summary.end,
        "duration": subject.run.duration(),
        "counts": summary.counts,
        "flows": super::matrix::flows(&subject.run),
        "ranks": rank_count(&subject.run),
        "problems": summary.problems,
        "findings": with_evidence(subject, &summary.findings),
        "remarks": with_evidence(subject, &summary.remarks),
        "profile": summary.profile[..summary.profile.len().min(PROFILE_ROWS)],
        "states": summary.profile.len(),
        "database": summary.database,
        "anomalies": anomalies,
        "detector": subject.inquiry.detection.detector,
    })
}

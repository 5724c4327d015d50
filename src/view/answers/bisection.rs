//! What a search has found, with the source of its places.

use serde_json::{Value, json};

use crate::analysis::divergence::sites::Place;
use crate::view::Study;

/// Null if the runs are not those of a search.
pub(super) fn bisection(study: &Study) -> Value {
    let Some(conclusion) = &study.conclusion else { return Value::Null };
    let run = study.subjects.first().map(|subject| &*subject.run);
    let source =
        |Place { file, line, .. }: &Place| json!(study.sources.around_call(run, file.as_deref(), *line));
    let mut described = json!(conclusion);
    for (index, site) in conclusion.sites.iter().enumerate() {
        described["sites"][index]["position"] = json!(site.place.position());
        described["sites"][index]["source"] = source(&site.place);
    }
    for (index, data) in conclusion.data.iter().enumerate() {
        described["data"][index]["source"] = json!(data.place.as_ref().map(source));
    }
    described
}

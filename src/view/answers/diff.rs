//! The differences between the runs of a study.

use serde_json::{Value, json};

use super::{Asked, unknown};
use crate::analysis::divergence::sites::Site;
use crate::error::Result;
use crate::view::report::Store;
use crate::view::{Study, source_lines};

const MOST_SITES: usize = 100;
const MOST_CHANNELS: usize = 1000;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "diff").then(|| diff(asked.study))
}

pub(super) fn store(store: &mut Store) {
    store.keep("diff", super::Params::new());
}

fn diff(study: &Study) -> Result<Value> {
    let found = study.divergence().ok_or_else(|| unknown("comparison"))?;
    let site = |site: &Site| {
        json!({
            "site": site,
            "position": site.place.position(),
            "source": source_lines(&site.place, 3),
            "excerpt": site.excerpt,
        })
    };
    Ok(json!({
        "runs": Vec::from_iter(study.subjects[study.repeats.clone()].iter().map(|subject| &subject.name)),
        "differing_receives": found.differing_receives,
        "unpaired_messages": found.unpaired_messages,
        "headline": found.headline,
        "findings": found.findings,
        "groups": found.groups,
        "sites": Value::from_iter(found.sites.iter().take(MOST_SITES).map(site)),
        "site_count": found.sites.len(),
        "sliced_by": found.sliced_by,
        "slices": found.slices,
        "chains": found.chain_names,
        "channels": found.channels[..found.channels.len().min(MOST_CHANNELS)],
        "channel_count": found.channels.len(),
    }))
}

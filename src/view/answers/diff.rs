//! The differences between all runs of a study, or between the two that `pair` names.

use serde_json::{Value, json};

use super::{Asked, optional};
use crate::analysis::divergence::RankMatching;
use crate::analysis::divergence::sites::{Place, Site};
use crate::error::{Error, Result};
use crate::findings::divergence::{Divergence, diff};
use crate::view::pairs::{Opening, Pair, as_asked, keep_pairs};
use crate::view::report::Store;
use crate::view::{Study, Subject, source_lines};

/// The page tells of both where they act.
const MOST_SITES: usize = 1000;
const MOST_CHANNELS: usize = 20_000;
/// On each side of a site's own line.
const SOURCE_LINES: u32 = 3;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "diff").then(|| {
        let answer = match optional::<Pair>(asked.params, "pair")? {
            Some(pair) => of_pair(pair.subjects(asked.study)?),
            None => of_all(asked.study),
        };
        as_asked(asked.params, answer)
    })
}

pub(super) fn store(store: &mut Store) {
    let study = store.study;
    if study.has_diff() {
        let pair = (study.repeats.len() == 2).then(|| Pair::first_of(study));
        let opening = Opening { answer: of_all(study), pair, lists: &["/sites", "/channels", "/slices"] };
        keep_pairs(store, "diff", opening, of_pair);
    }
}

fn of_all(study: &Study) -> Result<Value> {
    let found =
        study.divergence_or_refusal().as_ref().map_err(|refusal| Error::Usage(refusal.to_string()))?;
    Ok(describe(found, &Vec::from_iter(&study.subjects[study.repeats.clone()])))
}

fn of_pair(subjects: [&Subject; 2]) -> Result<Value> {
    let found = diff(&subjects.map(|subject| &*subject.run), &RankMatching::default())?;
    Ok(describe(&found, &subjects))
}

fn describe(found: &Divergence, subjects: &[&Subject]) -> Value {
    json!({
        "runs": Vec::from_iter(subjects.iter().map(|subject| &subject.name)),
        "ranks": found.ranks,
        "time_unit": found.time_unit,
        "differing_receives": found.differing_receives,
        "unpaired_messages": found.unpaired_messages,
        "headline": found.headline,
        "findings": found.findings,
        "grounds": Vec::from_iter(found.findings.iter().map(|finding| found.grounds(finding))),
        "groups": found.groups,
        "sites": Value::from_iter(found.sites.iter().take(MOST_SITES).map(site)),
        "site_count": found.sites.len(),
        "sliced_by": found.sliced_by,
        "slices": found.slices,
        "slice_count": found.slices.len(),
        "chains": found.chain_names,
        "channels": found.channels[..found.channels.len().min(MOST_CHANNELS)],
        "channel_count": found.channels.len(),
        "differing_channels": found.channels.iter().filter(|channel| channel.differing > 0).count(),
    })
}

fn site(site: &Site) -> Value {
    let own_line = |place: Option<&Place>| Some(source_lines(place?, 0).pop()?.1);
    json!({
        "site": site,
        "from_size": site.from_size,
        "position": site.place.position(),
        "source": source_lines(&site.place, SOURCE_LINES),
        "excerpt": site.excerpt,
        "blamed_lines": site.excerpt.as_ref().map(|excerpt| excerpt.blamed().map(own_line)),
    })
}

//! The differences between all runs of a study, or between the two that `pair` names.

use serde_json::{Value, json};

use super::{Asked, optional};
use crate::analysis::divergence::RankMatching;
use crate::analysis::divergence::sites::{Place, Site};
use crate::error::{Error, Result};
use crate::findings::divergence::{Divergence, diff};
use crate::model::Run;
use crate::view::pairs::{Opening, Pair, as_asked, keep_pairs};
use crate::view::report::Store;
use crate::view::{Study, Subject};

/// The page tells of both where they act.
const MOST_SITES: usize = 1000;
const MOST_CHANNELS: usize = 20_000;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "diff").then(|| {
        let answer = match optional::<Pair>(asked.params, "pair")? {
            Some(pair) => of_pair(asked.study, pair.subjects(asked.study)?),
            None => of_all(asked.study),
        };
        as_asked(asked.params, answer)
    })
}

pub(super) fn store(store: &mut Store) {
    let study = store.study;
    if study.has_diff() {
        let pair = (study.subjects.len() == 2).then_some(Pair::FIRST);
        let opening = Opening { answer: of_all(study), pair, lists: &["/sites", "/channels", "/slices"] };
        keep_pairs(store, "diff", opening, |subjects| of_pair(study, subjects));
    }
}

fn of_all(study: &Study) -> Result<Value> {
    let found =
        study.divergence_or_refusal().as_ref().map_err(|refusal| Error::Usage(refusal.to_string()))?;
    Ok(describe(study, found, &Vec::from_iter(&study.subjects)))
}

fn of_pair(study: &Study, subjects: [&Subject; 2]) -> Result<Value> {
    let found = diff(&subjects.map(|subject| &*subject.run), &RankMatching::default())?;
    Ok(describe(study, &found, &subjects))
}

fn describe(study: &Study, found: &Divergence, subjects: &[&Subject]) -> Value {
    let site = |own| site(study, &subjects[0].run, own);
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

fn site(study: &Study, run: &Run, site: &Site) -> Value {
    let own_line = |place: Option<&Place>| {
        let Place { file, line, .. } = place?;
        let (_, text) = study.sources.listing(Some(run), file.as_deref(), line.as_slice(), 0).lines.pop()?;
        Some(text)
    };
    let source = study.sources.around_call(Some(run), site.place.file.as_deref(), site.place.line);
    json!({
        "site": site,
        "from_size": site.from_size,
        "position": site.place.position(),
        "source": source.lines,
        "source_remark": source.remark,
        "excerpt": site.excerpt,
        "blamed_lines": site.excerpt.as_ref().map(|excerpt| excerpt.blamed().map(own_line)),
    })
}

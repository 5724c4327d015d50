//! Who waits for whom in a job that is stuck.

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Value, json};

use super::evidence::address;
use crate::analysis::hang::Hang;
use crate::analysis::places::{CallSite, SourceLine};
use crate::analysis::words::rank_list;
use crate::findings::evidence::Sight;
use crate::findings::hang::awaited_in_words;
use crate::findings::parties::Party;
use crate::view::{SourceFiles, Subject};

pub(super) fn stuck(subject: &Subject) -> Option<&Hang> {
    // Asking for the outline takes a pass over the run.
    subject.run.whole().unfinished().first()?;
    subject.inquiry.outline().hang.as_ref().filter(|hang| hang.is_stuck)
}

/// Null for a job that is not stuck.
pub(super) fn hang(sources: &SourceFiles, subject: &Subject) -> Value {
    let Some(hang) = stuck(subject) else { return Value::Null };
    let parties = hang.parties(&subject.run);
    let members =
        parties.iter().enumerate().flat_map(|(at, own)| own.ranks.iter().map(move |&rank| (rank, at)));
    let party_of = HashMap::from_iter(members);
    let describe = |Party { ranks, is_culprit, is_named, sites, waits, state }: &Party| {
        let awaited = waits.iter().flat_map(|wait| &wait.awaited).map(|rank| party_of[rank]);
        json!({
            "name": rank_list(ranks),
            "count": ranks.len(),
            "is_culprit": is_culprit,
            "is_named": is_named,
            "call": sites.first().map(|site| &site.call),
            "position": sites.first().and_then(|site| site.at.brief()),
            "site_count": sites.len(),
            "state": state,
            "awaits": Vec::from_iter(awaited.unique().sorted()),
            "awaits_more": waits.iter().any(|wait| wait.others > 0),
            "any_of": waits.iter().all(|wait| wait.any_of),
            "whom": waits.iter().map(|wait| awaited_in_words(wait)).all_equal_value().ok(),
            "address": address(subject, &Sight::End(Some(ranks[0])), ""),
        })
    };
    let place = |site @ CallSite { at: SourceLine { file, line }, .. }: &CallSite| {
        let source = sources.around_call(Some(&subject.run), file.as_deref(), *line);
        json!({"name": site.brief(), "line": line, "source": source})
    };
    let sites = parties.iter().filter_map(|party| party.sites.first().copied()).unique();
    json!({
        "parties": Value::from_iter(parties.iter().map(describe)),
        "places": Value::from_iter(sites.map(place)),
    })
}

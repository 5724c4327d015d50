//! What a report keeps of the anomaly views.

use itertools::Itertools;
use serde_json::{Value, json};

use super::selections::most_severe;
use super::single::in_full;
use crate::analysis::anomalies::selection::number_in;
use crate::analysis::words::count;
use crate::view::Subject;
use crate::view::answers::{Params, params};
use crate::view::report::Store;

/// Shares of the report's budget.
const FOR_SELECTIONS: f64 = 0.17;
const FOR_ALIKE: f64 = 0.01;
const FOR_SUNBURSTS: f64 = 0.05;
const FOR_ANOMALIES: f64 = 0.09;

/// Each answer takes a pass over the anomalies and the paths. All answers to one question may take so many steps.
const MOST_STEPS: usize = 400_000_000;
const STEPS_PER_PATH: usize = 50;
const FEWEST_ANSWERS: usize = 12;
const MOST_ANSWERS: usize = 3000;
/// The views take turns, so that they share their room and keep the same selections.
const GROUPS_PER_TURN: usize = 16;

pub(in crate::view::answers) fn store(store: &mut Store, subject: &Subject) {
    let detection = &subject.inquiry.detection;
    let total = detection.sums().count as usize;
    let steps = total + STEPS_PER_PATH * detection.table.tree.len();
    let most = (MOST_STEPS / steps).clamp(FEWEST_ANSWERS, MOST_ANSWERS);

    let worst_lists = store_selections(store, subject, most);
    store_sunbursts(store, most);
    store_anomalies(store, subject, &worst_lists, total);
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn worst_listed(paths: Value) -> Vec<u64> {
    list(&paths["worst"]).filter_map(|one| number_in(one["id"].as_str()?, "A")).collect()
}

/// Returns the numbers of each kept selection's worst anomalies, starting with those of the whole run.
fn store_selections(store: &mut Store, subject: &Subject, most: usize) -> Vec<Vec<u64>> {
    let selections = most_severe(&subject.inquiry.plain_describer(), most);
    let mut worst_lists = vec![worst_listed(store.keep("paths", Params::new()))];

    store.allow(FOR_SELECTIONS);
    for turn in selections.groups[1..].chunks(GROUPS_PER_TURN) {
        let Some(lists) = store_groups(store, turn) else { break };
        worst_lists.extend(lists);
    }
    let kept = &selections.groups[..worst_lists.len()];

    store.allow(FOR_ALIKE);
    let alike = Vec::from_iter(kept.iter().filter(|group| group.len() > 1));
    let has_alike = store.keep_made("alike", Params::new(), &json!(alike));

    if !(selections.are_all && kept.len() == selections.groups.len() && has_alike) {
        store.note(
            "The anomaly views can be narrowed to the more severe bins, functions, paths and ranks only."
                .into(),
        );
    }
    worst_lists
}

/// Returns their worst anomalies, if all fit.
fn store_groups(store: &mut Store, groups: &[Vec<Params>]) -> Option<Vec<Vec<u64>>> {
    let first = |group: &Vec<Params>| group[0].clone();
    let worst_lists = store.keep_many("paths", groups.iter().map(first).collect(), worst_listed);
    // The page of ranks shows a chosen rank among the others, and so never asks about one.
    let is_of_all_ranks = |group: &&Vec<Params>| group.iter().any(|own| !own.contains_key("container"));
    let wanted = Vec::from_iter(groups.iter().filter(is_of_all_ranks).map(first));
    let has_spreads = store.keep_many("spread", wanted.clone(), drop).len() == wanted.len();
    (has_spreads && worst_lists.len() == groups.len()).then_some(worst_lists)
}

fn store_sunbursts(store: &mut Store, most: usize) {
    let scales = [Params::new(), params([("bins", &"decades")])];
    scales.iter().for_each(|scale| drop(store.keep("hierarchy", scale.clone())));

    let spread = store.keep("spread", Params::new());
    let severity = |rank: &Value| list(&rank["slots"]).filter_map(|slot| slot[2].as_f64()).sum::<f64>();
    let ranks = list(&spread["ranks"]).filter(|rank| list(&rank["slots"]).next().is_some());
    let ranks = ranks.sorted_by(|a, b| severity(b).total_cmp(&severity(a)));
    let on_rank = |(rank, mut scale): (&Value, Params)| {
        scale.extend(params([("container", &rank["container"])]));
        scale
    };
    let wanted = Vec::from_iter(ranks.cartesian_product(scales.clone()).map(on_rank));

    store.allow(FOR_SUNBURSTS);
    let kept = store.keep_many("hierarchy", wanted.iter().take(most).cloned().collect(), drop).len();
    if kept < wanted.len() {
        let ranks = count((kept / scales.len()) as u64);
        store.note(format!("The sunburst can be narrowed to the {ranks} most severe ranks only."));
    }
}

/// Those come first that the pages open with, and that findings can name.
fn store_anomalies(store: &mut Store, subject: &Subject, worst_lists: &[Vec<u64>], total: usize) {
    let (foremost, worst) =
        (subject.inquiry.describer().foremost(), subject.inquiry.detection.worst(MOST_ANSWERS, |_| true));
    let opening = worst_lists.iter().filter_map(|list| list.first());
    let wanted = itertools::chain!(&worst_lists[0], &foremost, opening, worst_lists.iter().flatten(), &worst);
    let numbers = Vec::from_iter(wanted.copied().unique().take(MOST_ANSWERS));

    store.allow(FOR_ANOMALIES);
    let keep = |(number, answer): (&u64, Value)| {
        store.keep_made("anomaly", params([("anomaly", &format!("A{number}"))]), &answer)
    };
    let kept = numbers.iter().zip(in_full(subject, &numbers)).map(keep).take_while(|&fits| fits).count();
    if kept < total {
        let (kept, total) = (count(kept as u64), count(total as u64));
        store.note(format!("{kept} of the {total} anomalies are given in full; all are counted."));
    }
}

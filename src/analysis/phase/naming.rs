//! Finds the phase or the function that a user means.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::analysis::words::short_name;
use crate::error::{Error, Result};
use crate::model::{NameId, Names, Run, bare};

/// How many names a message lists.
const LISTED: usize = 8;

pub(super) enum Subject {
    Marked(NameId),
    Function(NameId),
}

/// Each rule is looser than the one before, and the first that fits any name decides.
pub(super) fn find(run: &Run, wanted: &str) -> Result<Subject> {
    let names = &run.catalog.names;
    let marks = BTreeSet::from_iter(run.tables.phases.iter().map(|mark| mark.name));
    let (functions, lower) = (functions(run), wanted.to_lowercase());
    let rules: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == wanted,
        &|name| without_details(name) == wanted,
        &|name| {
            ends_in(name, wanted) || ends_in(&without_details(name), wanted) || short_name(name) == wanted
        },
        // Fortran knows no case, and its symbols may end in an underscore.
        &|name| ends_in(without_details(name).to_lowercase().trim_end_matches('_'), &lower),
    ];
    if let Some(&name) = marks.iter().find(|&&name| names.text(name) == wanted) {
        return Ok(Subject::Marked(name));
    }
    for rule in rules {
        match Vec::from_iter(functions.iter().copied().filter(|&name| rule(&names.text(name))))[..] {
            [] => {}
            [only] => return Ok(Subject::Function(only)),
            ref several => {
                let several = listed(names, several);
                return Err(Error::Usage(format!(
                    "'{wanted}' fits several functions; name one of {several}"
                )));
            }
        }
    }
    Err(unknown(names, wanted, &marks, &functions))
}

/// Those of states and of samples.
fn functions(run: &Run) -> Vec<NameId> {
    let (names, stacks) = (&run.catalog.names, &run.catalog.stacks);
    let mut is_used = vec![false; names.ids().len()];
    let of_states = run.tables.states.iter().flat_map(|states| &states.value).copied();
    let sampled = run.tables.samples.iter().map(|sample| sample.stack).unique();
    let of_samples = sampled.flat_map(|stack| stacks.frames(stack)).map(|frame| frame.function);
    of_states.chain(of_samples).for_each(|name| is_used[name.0 as usize] = true);
    names.ids().filter(|name| is_used[name.0 as usize]).collect()
}

/// `void a::b<int>(int) const` as `void a::b`.
fn without_details(name: &str) -> String {
    let mut open = 0_usize;
    let outside_brackets = bare(name).chars().filter(|letter| {
        let was_outside = open == 0;
        match letter {
            '(' | '<' | '[' => open += 1,
            ')' | '>' | ']' => open = open.saturating_sub(1),
            _ => {}
        }
        was_outside && open == 0
    });
    String::from_iter(outside_brackets).trim_end().trim_end_matches(" const").into()
}

/// Whether its last scopes, or its last word, are these.
fn ends_in(name: &str, end: &str) -> bool {
    let is_border = |before: &str| before.is_empty() || before.ends_with([':', '.', ' ']);
    !end.is_empty() && name.strip_suffix(end).is_some_and(is_border)
}

fn listed(names: &Names, all: &[NameId]) -> String {
    let mut shown = all.iter().take(LISTED).map(|&name| format!("'{}'", names.text(name))).join(", ");
    if all.len() > LISTED {
        shown += &format!(" and {} more", all.len() - LISTED);
    }
    shown
}

fn unknown(names: &Names, wanted: &str, marks: &BTreeSet<NameId>, functions: &[NameId]) -> Error {
    let (lower, mut nearest) = (wanted.to_lowercase(), functions.to_vec());
    nearest.sort_by_cached_key(|&name| {
        let short = short_name(&names.text(name)).to_lowercase();
        (!short.contains(&lower), strsim::levenshtein(&lower, &short))
    });
    nearest.truncate(LISTED);
    let mut text = format!("no phase or function is named '{wanted}'; ");
    text += &match listed(names, &Vec::from_iter(marks.iter().copied())) {
        marks if marks.is_empty() => "the program marked no phase".into(),
        marks => format!("the program marked {marks}"),
    };
    if !nearest.is_empty() {
        text += &format!(", and the nearest functions are {}", listed(names, &nearest));
    }
    Error::Usage(text)
}

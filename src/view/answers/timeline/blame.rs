//! Whom single calls waited for.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::analysis::timeline::details::StateRef;
use crate::analysis::waits::blame::{Blame, CallSpan};
use crate::view::Subject;

/// Tells whether a state is of a kind that the analysis of waits judges.
pub(super) fn waiters(subject: &Subject) -> impl Fn(StateRef) -> bool + Sync {
    let (run, has_waits) = (&*subject.run, subject.inquiry.has_waits());
    let (functions, has_courses) = (run.uncropped().functions(), run.courses().is_some());
    move |state| has_waits && (has_courses || functions.get(state.states(run).value[state.row]).is_some())
}

fn explain(subject: &Subject, states: &[StateRef]) -> Vec<(StateRef, Blame)> {
    let (run, judged) = (&*subject.run, subject.run.uncropped());
    let ask = |&shown: &StateRef| {
        let state = shown.within(run, judged)?;
        let (container, start) = (state.states(judged).key.container, state.span(judged).0);
        let duration = state.duration(judged);
        Some((shown, CallSpan { container, start, duration, state: (state.track, state.row) }))
    };
    let (shown, calls): (Vec<_>, Vec<_>) = states.iter().filter_map(ask).unzip();
    let blames = subject.inquiry.explain(&calls).into_iter();
    blames.map(|(index, blame)| (shown[index], blame)).sorted_by_key(|own| own.0).collect()
}

/// The time waited, the partner that came late, whose delay that was, its place, and the times around it.
fn describe(Blame { waited, culprit, origin, place, during, .. }: &Blame) -> Value {
    json!([waited, culprit.0, origin.0, &**place, during.start, during.end])
}

/// Null if it did not wait.
pub(super) fn of_one(subject: &Subject, state: Option<StateRef>) -> Value {
    explain(subject, state.as_slice()).first().map_or(Value::Null, |(_, blame)| describe(blame))
}

/// Of so many of the longest calls that may wait, those that did. All that are `longer_than` a time were asked
/// about, or all if that is null. `names` has those that may wait, unless any state may.
pub(super) fn of_longest(subject: &Subject, most: usize) -> Value {
    let (run, may_wait) = (&*subject.run, &waiters(subject));
    // One more tells whether any are left out.
    let longest = |mut states: Vec<StateRef>| {
        if states.len() > most {
            let by_length =
                |a: &StateRef, b: &StateRef| b.duration(run).total_cmp(&a.duration(run)).then(a.cmp(b));
            states.select_nth_unstable_by(most, by_length);
            states.truncate(most + 1);
        }
        states
    };
    let of_track = |track: usize| {
        let states = (0..run.tables.states[track].len()).map(|row| StateRef { track, row });
        longest(states.filter(|&state| may_wait(state)).collect())
    };
    let mut asked = longest((0..run.tables.states.len()).into_par_iter().flat_map_iter(of_track).collect());
    let longer_than = asked.get(most).map(|state| state.duration(run));
    asked.truncate(most);

    let entry = |(state, blame): (StateRef, Blame)| {
        let ((start, end), states) = (state.span(run), state.states(run));
        let name = run.catalog.names.text(states.value[state.row]);
        json!([states.key.container.0, start, end, name, describe(&blame)])
    };
    let functions = run.uncropped().functions();
    let names = subject.timeline().longest(run).iter().filter(|own| functions.get(own.id).is_some());
    json!({
        "longer_than": longer_than,
        "names": run.courses().is_none().then(|| BTreeSet::from_iter(names.map(|own| &own.call.name))),
        "calls": Value::from_iter(explain(subject, &asked).into_iter().map(entry)),
    })
}

//! Whom single calls waited for.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::analysis::timeline::details::StateRef;
use crate::analysis::waits::blame::{Blame, CallSpan};
use crate::view::Subject;
use crate::view::answers::spots::Spot;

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

/// So many of the longest states that may wait, the longest first.
fn longest_waiters(subject: &Subject, most: usize) -> Vec<StateRef> {
    let (run, may_wait) = (&*subject.run, &waiters(subject));
    let by_length = |a: &StateRef, b: &StateRef| b.duration(run).total_cmp(&a.duration(run)).then(a.cmp(b));
    let longest = |mut states: Vec<StateRef>| {
        if states.len() > most {
            states.select_nth_unstable_by(most, by_length);
            states.truncate(most);
        }
        states
    };
    let of_track = |track: usize| {
        let states = (0..run.tables.states[track].len()).map(|row| StateRef { track, row });
        longest(states.filter(|&state| may_wait(state)).collect())
    };
    let mut all = longest((0..run.tables.states.len()).into_par_iter().flat_map_iter(of_track).collect());
    all.sort_unstable_by(by_length);
    all
}

/// The waits that a report may keep: of the calls that links lead to, and of the longest.
pub(super) struct Explained<'a> {
    subject: &'a Subject,
    linked: Vec<StateRef>,
    longest: Vec<StateRef>,
    blames: HashMap<StateRef, Blame>,
}

impl<'a> Explained<'a> {
    pub fn new(subject: &'a Subject, spots: &[Spot], most: usize) -> Self {
        let (timeline, may_wait) = (subject.timeline(), waiters(subject));
        let states = spots.iter().filter_map(|&(own, span)| timeline.find(&subject.run, own, span, None));
        let linked = Vec::from_iter(states.filter(|&state| may_wait(state)));
        // One more tells whether any are left out.
        let longest = longest_waiters(subject, most + 1);
        let asked = Vec::from_iter(linked.iter().chain(&longest).copied().unique());
        Self { subject, linked, longest, blames: explain(subject, &asked).into_iter().collect() }
    }

    /// Of so many of either kind, those that waited. All that are `longer_than` a time were asked about, or all if
    /// that is null. `names` has those that may wait, unless any state may.
    pub fn first(&self, most: usize) -> Value {
        let run = &*self.subject.run;
        let entry = |state: &StateRef| {
            let ((start, end), states) = (state.span(run), state.states(run));
            let name = run.catalog.names.text(states.value[state.row]);
            Some(json!([states.key.container.0, start, end, name, describe(self.blames.get(state)?)]))
        };
        let states = self.linked.iter().take(most).chain(self.longest.iter().take(most));
        let functions = run.uncropped().functions();
        let names = self.subject.timeline().longest(run).iter().filter(|own| functions.get(own.id).is_some());
        json!({
            "longer_than": self.longest.get(most).map(|state| state.duration(run)),
            "names": run.courses().is_none().then(|| BTreeSet::from_iter(names.map(|own| &own.call.name))),
            "calls": Value::from_iter(states.sorted().dedup().filter_map(entry)),
        })
    }
}

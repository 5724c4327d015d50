//! Two runs of a study, as the user chooses them, and which of those choices a report holds.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde_json::{Value, json};

use super::answers::Params;
use super::report::Store;
use super::{Study, Subject};
use crate::error::{Error, Result};

/// Each pair costs a whole analysis. Those that a report adds may read so many states and messages, for each question.
const MOST_ROWS: usize = 10_000_000;
/// All pairs of twelve runs, in both orders.
const MOST_PAIRS: usize = 132;
/// Their share of a report's room, for each question.
const SHARE_OF_REPORT: f64 = 0.05;

/// Indices of subjects, written as `0-2`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pair([usize; 2]);

impl Pair {
    pub fn first_of(study: &Study) -> Self {
        Self([study.repeats.start, study.repeats.start + 1])
    }

    pub fn subjects(self, study: &Study) -> Result<[&Subject; 2]> {
        if self.0.iter().all(|run| study.repeats.contains(run)) {
            return Ok(self.0.map(|run| &study.subjects[run]));
        }
        Err(Error::Usage("There are no such runs to compare.".into()))
    }

    fn rows(self, study: &Study) -> usize {
        let of_run = |run: usize| {
            let tables = &study.subjects[run].run.uncropped().tables;
            let states = tables.states.iter().map(|states| states.len());
            states.chain(tables.links.iter().map(|links| links.len())).sum::<usize>()
        };
        self.0.into_iter().map(of_run).sum()
    }
}

impl FromStr for Pair {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (first, second) = text.split_once('-').ok_or(())?;
        Ok(Self([first.parse().map_err(drop)?, second.parse().map_err(drop)?]))
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}-{}", self.0[0], self.0[1])
    }
}

/// Runs that cannot be compared get an answer too, so that a report can tell why.
pub(super) fn refusal(error: &Error) -> Value {
    json!({"refusal": error.to_string()})
}

/// Keeps the answers for the pairs that fit, but for the one that is `kept` already. Those with the first run come first,
/// and those in reverse order last.
pub(super) fn keep_pairs(
    store: &mut Store,
    question: &'static str,
    kept: Option<Pair>,
    answer: impl Fn([&Subject; 2]) -> Value,
) {
    let study = store.study;
    store.allow(SHARE_OF_REPORT * study.subjects.len() as f64);
    let in_order = study.repeats.clone().array_combinations::<2>();
    let pairs = in_order.clone().map(Pair).chain(in_order.map(|[a, b]| Pair([b, a])));
    let mut rows = 0;
    for pair in pairs.take(MOST_PAIRS).filter(|&pair| Some(pair) != kept) {
        rows += pair.rows(study);
        let params = Params::from([("pair".into(), pair.to_string())]);
        let subjects = pair.0.map(|run| &study.subjects[run]);
        if rows > MOST_ROWS || !store.keep_made(question, params, &answer(subjects)) {
            break;
        }
    }
}

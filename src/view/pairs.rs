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
/// The share of a report's budget for all answers to one question.
const SHARE_OF_REPORT: f64 = 0.05;
/// With this parameter, runs that cannot be compared get an answer that tells why, which a report can hold.
const EXPLAIN: &str = "explain";

/// Indices of subjects, written as `0-2`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pair([usize; 2]);

impl Pair {
    pub const FIRST: Self = Self([0, 1]);

    pub fn subjects(self, study: &Study) -> Result<[&Subject; 2]> {
        let [first, second] = self.0.map(|run| study.subjects.get(run));
        first
            .zip(second)
            .map(Into::into)
            .ok_or_else(|| Error::Usage("There are no such runs to compare.".into()))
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

/// A refusal stays an error, unless the question asks to have it explained.
pub(super) fn as_asked(params: &Params, answer: Result<Value>) -> Result<Value> {
    if params.contains_key(EXPLAIN) { Ok(explained(answer)) } else { answer }
}

fn explained(answer: Result<Value>) -> Value {
    answer.unwrap_or_else(|error| json!({"refusal": error.to_string()}))
}

/// The answer that a page opens with.
pub(super) struct Opening {
    pub answer: Result<Value>,
    /// The pair that it is about, unless it is about more runs.
    pub pair: Option<Pair>,
    /// Those of its lists that a report may cut short, as JSON pointers.
    pub lists: &'static [&'static str],
}

/// Keeps the opening answer, and then those for the other pairs that fit. Pairs with the first run come first, and
/// those in reverse order last.
pub(super) fn keep_pairs(
    store: &mut Store,
    question: &'static str,
    opening: Opening,
    answer: impl Fn([&Subject; 2]) -> Result<Value>,
) {
    let study = store.study;
    let explaining = Params::from([(EXPLAIN.into(), "true".into())]);
    store.allow(SHARE_OF_REPORT * study.subjects.len() as f64);
    store.keep_cut(question, explaining.clone(), explained(opening.answer), opening.lists);

    let in_order = (0..study.subjects.len()).array_combinations::<2>();
    let pairs = in_order.clone().map(Pair).chain(in_order.map(|[a, b]| Pair([b, a])));
    let mut rows = 0;
    for pair in pairs.take(MOST_PAIRS).filter(|&pair| Some(pair) != opening.pair) {
        rows += pair.rows(study);
        let mut params = explaining.clone();
        params.insert("pair".into(), pair.to_string());
        let subjects = pair.0.map(|run| &study.subjects[run]);
        if rows > MOST_ROWS || !store.keep_made(question, params, &explained(answer(subjects))) {
            break;
        }
    }
}

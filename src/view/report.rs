//! The page as one file, with as many answers as fit.

use std::io::{self, Write};
use std::iter::successors;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::answers::{self, Params};
use super::{Study, Subject, page};
use crate::progress::Step;

/// For the answers that may be cut or left out. Their shares sum to 1.17. With the others, a report stays under 15 MB.
const BUDGET: usize = 9_000_000;

/// Collects the answers for one file.
pub(super) struct Store<'a> {
    pub study: &'a Study,
    run: usize,
    answers: IndexMap<(&'static str, Params), String>,
    /// The bytes that the current part may still use.
    room: usize,
    /// What was left out, in sentences.
    notes: Vec<String>,
}

impl<'a> Store<'a> {
    /// The run whose answers are being kept.
    fn subject(&self) -> &'a Subject {
        &self.study.subjects[self.run]
    }

    /// Gives the answers that follow a share of this run's budget.
    pub fn allow(&mut self, share: f64) {
        self.room = (BUDGET as f64 * share) as usize / self.study.subjects.len().max(1);
    }

    pub fn note(&mut self, text: String) {
        let several = self.study.subjects.len() > 1;
        self.notes.push(if several { format!("{}: {text}", self.subject().name) } else { text });
    }

    /// Keeps an answer, whatever the budget.
    pub fn keep(&mut self, question: &'static str, params: Params) -> Value {
        let room = std::mem::replace(&mut self.room, usize::MAX);
        let answer = self.keep_many(question, vec![params], |answer| answer).pop().unwrap_or_default();
        self.room = room;
        answer
    }

    /// Keeps answers while there is room, and returns the gist of each: whole, they would take a hundred times their
    /// room in the file. Failed ones are null.
    pub fn keep_many<T>(
        &mut self,
        question: &'static str,
        mut all: Vec<Params>,
        gist: impl Fn(Value) -> T,
    ) -> Vec<T> {
        /// All answers of a wave are held whole at once.
        const LARGEST_WAVE: usize = 16;
        all.iter_mut().for_each(|params| drop(params.insert("run".into(), self.run.to_string())));
        let mut kept = Vec::new();
        for wave in all.chunks((2 * rayon::current_num_threads()).min(LARGEST_WAVE)) {
            let answer = |params| answers::answer(self.study, question, params).unwrap_or_default();
            // The first makes the lazy analyses, which a worker must not wait for inside the pool.
            let first = answer(&wave[0]);
            let values: Vec<Value> =
                [first].into_par_iter().chain(wave[1..].par_iter().map(answer)).collect();
            let packed: Vec<String> = values.par_iter().map(pack).collect();
            for ((params, value), packed) in wave.iter().zip(values).zip(packed) {
                if !self.put(question, params.clone(), packed) {
                    return kept;
                }
                kept.push(gist(value));
            }
        }
        kept
    }

    /// Keeps an answer that was made elsewhere, if there is room.
    pub fn keep_made(&mut self, question: &'static str, mut params: Params, value: &Value) -> bool {
        params.insert("run".into(), self.run.to_string());
        self.put(question, params, pack(value))
    }

    /// Keeps an answer that was made elsewhere, and until it fits, cuts the bulkiest of its `lists` to the first half.
    /// They are JSON pointers. The answer must tell how long they were, so that the page can say what is cut.
    pub fn keep_cut(&mut self, question: &'static str, mut params: Params, mut value: Value, lists: &[&str]) {
        params.insert("run".into(), self.run.to_string());
        let mut packed = pack(&value);
        while size_of_entry(&params, &packed) > self.room && halve_bulkiest(&mut value, lists) {
            packed = pack(&value);
        }
        self.put(question, params, packed);
    }

    /// Keeps the largest answer that fits its share, of those that `make` gives for ever smaller sizes.
    pub fn keep_shrinking(
        &mut self,
        question: &'static str,
        share: f64,
        largest: usize,
        make: impl Fn(usize) -> Value,
    ) {
        const SHRINKING: usize = 4;
        for size in successors(Some(largest), |&size| (size > 1).then(|| size.div_ceil(SHRINKING))) {
            self.allow(share);
            if self.keep_made(question, Params::new(), &make(size)) {
                return;
            }
        }
    }

    fn put(&mut self, question: &'static str, params: Params, packed: String) -> bool {
        let size = size_of_entry(&params, &packed);
        let fits = size <= self.room;
        self.room = self.room.saturating_sub(size);
        if fits {
            self.answers.insert((question, params), packed);
        }
        fits
    }
}

fn size_of_entry(params: &Params, packed: &str) -> usize {
    /// For the question's name and the punctuation of JSON.
    const BYTES_PER_ENTRY: usize = 24;
    const BYTES_PER_PARAMETER: usize = 8;
    let of_params: usize =
        params.iter().map(|(key, value)| key.len() + value.len() + BYTES_PER_PARAMETER).sum();
    packed.len() + of_params + BYTES_PER_ENTRY
}

/// False if none of the lists has more than one item.
fn halve_bulkiest(value: &mut Value, lists: &[&str]) -> bool {
    let bulk = |list: &str| {
        let items = value.pointer(list)?;
        (items.as_array()?.len() > 1).then(|| pack(items).len())
    };
    let bulkiest = lists.iter().filter_map(|list| Some((bulk(list)?, list))).max();
    let Some(Value::Array(items)) = bulkiest.and_then(|(_, list)| value.pointer_mut(list)) else {
        return false;
    };
    items.truncate(items.len() / 2);
    true
}

/// Each answer is compressed by itself, so the page unpacks only what it shows.
fn pack(value: &Value) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::new(5));
    let packed = packer.write_all(value.to_string().as_bytes()).and_then(|()| packer.finish());
    BASE64_STANDARD.encode(packed.expect("writing to memory"))
}

/// A question, its parameters, and its packed answer.
type Entry = (&'static str, Params, String);

/// With the notes on what was left out.
fn entries(study: &Study) -> (Vec<Entry>, Vec<String>) {
    let mut store = Store { study, run: 0, answers: IndexMap::new(), room: 0, notes: Vec::new() };
    let step = Step::counted("making the page", 1 + study.subjects.len());
    answers::store_shared(&mut store);
    step.advance(1);
    for (run, subject) in study.subjects.iter().enumerate() {
        store.run = run;
        answers::store_run(&mut store, subject);
        step.advance(1);
    }
    let entries = store.answers.into_iter().map(|((question, params), packed)| (question, params, packed));
    (entries.collect(), store.notes)
}

fn plotly() -> Entry {
    ("plotly", Params::from([("run".into(), "0".into())]), pack(&page::plotly_js().into()))
}

pub(crate) fn write_report(out: &mut dyn Write, study: &Study) -> io::Result<()> {
    let (mut answers, notes) = entries(study);
    answers.push(plotly());
    out.write_all(page::html(&json!({"answers": answers, "notes": notes})).as_bytes())
}

/// What a guided tour says of a stop, whatever its runs show.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Guide {
    pub title: &'static str,
    pub question: &'static str,
    /// What the program does.
    pub program: &'static str,
    /// The one that made the runs, and the one that answers.
    pub commands: [&'static str; 2],
    /// Those that have something to show. It opens with the first.
    pub pages: &'static [&'static str],
}

/// One study of a guided tour.
#[derive(Serialize)]
pub(crate) struct Stop {
    #[serde(flatten)]
    pub guide: Guide,
    pub answer: String,
    #[serde(skip)]
    pub study: Study,
}

/// The parameter `stop` tells the studies' answers apart.
pub(crate) fn write_tour(out: &mut dyn Write, stops: &[Stop]) -> io::Result<()> {
    let (mut answers, mut notes) = (vec![plotly()], Vec::new());
    for (number, stop) in (1_u32..).zip(stops) {
        let (mut own, own_notes) = entries(&stop.study);
        own.iter_mut().for_each(|(_, params, _)| drop(params.insert("stop".into(), number.to_string())));
        answers.extend(own);
        notes.extend(own_notes);
    }
    out.write_all(page::html(&json!({"answers": answers, "notes": notes, "tour": stops})).as_bytes())
}

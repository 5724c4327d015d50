//! What varies between runs whose races came out alike, and so is no part of the answer.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use regex::Captures;

use super::answers::{Answer, Contrast, GAP, Line, Masked, MaskedText, NUMBER, Number, Order, Text};
use crate::analysis::words::{counted, cut};

/// A number that varies by less than the first share, as a sum over threads does, still counts beyond the second.
const ROUNDING: f64 = 1e-11;
const ROUNDING_TOLERANCE: f64 = 1e-8;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Mask {
    /// For some shapes, the places of such numbers.
    numbers: BTreeMap<String, BTreeSet<usize>>,
    /// Likewise for those that vary only in their last digits.
    rounded: BTreeMap<String, BTreeSet<usize>>,
    /// The shapes of lines that come more often in one run.
    shapes: BTreeSet<String>,
    /// How the shapes of lines begin whose further words vary.
    starts: BTreeSet<String>,
    /// Shapes that begin so, and that both runs had.
    steady: BTreeSet<String>,
    /// The texts whose order does.
    orders: BTreeSet<String>,
    /// For each shape that is masked in part or in whole.
    examples: BTreeMap<String, Example>,
}

#[derive(Clone, PartialEq)]
struct Example {
    /// A line that varied.
    text: String,
    /// How many others had its shape.
    others: usize,
}

impl Number {
    fn is_same_but_for_rounding(&self, other: &Self) -> bool {
        self.text == other.text || self.is_within(other, ROUNDING * self.value.abs())
    }
}

/// The words with which both begin, each with a space after it.
fn common_start(shape: &str, other: &str) -> String {
    let common = shape.split(' ').zip(other.split(' ')).take_while(|(own, other)| own == other);
    common.flat_map(|(word, _)| [word, " "]).collect()
}

impl Mask {
    fn start_of(&self, shape: &str) -> Option<&String> {
        self.starts.iter().find(|&start| shape.starts_with(start)).filter(|_| !self.steady.contains(shape))
    }

    pub fn apply<'a>(&self, answer: &'a Answer) -> Masked<'a> {
        let unmasked = |text: &'a String| {
            let mut line = Line::of(text);
            for &place in self.numbers.get(&line.shape).into_iter().flatten() {
                line.numbers[place] = Number { value: 0.0, text: "".into(), least_tolerance: 0.0 };
            }
            for &place in self.rounded.get(&line.shape).into_iter().flatten() {
                line.numbers[place].least_tolerance = ROUNDING_TOLERANCE;
            }
            let is_masked = self.shapes.contains(&line.shape) || self.start_of(&line.shape).is_some();
            (!is_masked && !line.shape.is_empty()).then_some(line)
        };
        let (mut texts, mut printed) = (BTreeMap::new(), Vec::new());
        for Text { name, lines, order } in &answer.texts {
            let lines = Vec::from_iter(lines.iter().filter_map(unmasked));
            printed.extend(lines.iter().filter(|_| *order != Order::Fixed).cloned());
            let order = match (order, self.orders.contains(name)) {
                (Order::Fixed, true) => Order::None,
                (Order::Fixed | Order::OfRank, false) => *order,
                _ => continue,
            };
            texts.insert(name.as_str(), MaskedText::new(order, lines));
        }
        texts.insert("", MaskedText::new(Order::None, printed));
        Masked { outcome: answer.outcome, texts }
    }

    /// Masks what differs between two runs whose races came out alike.
    pub fn learn(&mut self, twins: [&Answer; 2], tolerance: f64) {
        let masked = twins.map(|twin| self.apply(twin));
        if !matches!(
            masked[0].contrast(&masked[1], tolerance),
            Some(Contrast::Lines(_) | Contrast::Order { .. })
        ) {
            return;
        }
        let by_shape = masked.each_ref().map(|side| {
            let own = side.texts.values().filter(|text| text.order != Order::OfRank);
            own.flat_map(|text| &text.lines).into_group_map_by(|line| line.shape.as_str())
        });
        let shapes = by_shape.each_ref().map(|side| BTreeSet::from_iter(side.keys().copied()));
        for shape in shapes[0].union(&shapes[1]) {
            let lines = by_shape.each_ref().map(|side| side.get(shape).map_or(&[][..], Vec::as_slice));
            self.learn_from_lines(lines, tolerance);
        }
        self.learn_starts(&shapes);
        loop {
            let masked = twins.map(|twin| self.apply(twin));
            let Some(Contrast::Order { name, .. }) = masked[0].contrast(&masked[1], tolerance) else {
                return;
            };
            self.orders.insert(name.into());
        }
    }

    /// A shape that only one run has may be the other's with other words at its end, such as the name of a scratch file.
    fn learn_starts(&mut self, [own, other]: &[BTreeSet<&str>; 2]) {
        let others = other - own;
        for &shape in own.difference(other) {
            let neighbours = [others.range(..shape).next_back(), others.range(shape..).next()];
            let starts = neighbours.into_iter().flatten().map(|other| common_start(shape, other));
            self.starts.extend(starts.max_by_key(String::len).filter(|start| !start.is_empty()));
        }
        let steady = own.intersection(other).filter(|shape| self.start_of(shape).is_some());
        self.steady.extend(Vec::from_iter(steady.map(|&shape| shape.to_owned())));
    }

    /// They are of one shape.
    fn learn_from_lines(&mut self, lines: [&[&Line]; 2], tolerance: f64) {
        let texts = lines.map(|own| BTreeSet::from_iter(own.iter().map(|line| line.text)));
        let has_varied = |line: &&&Line| !texts.iter().all(|own| own.contains(line.text));
        let all = || lines.into_iter().flatten();
        let example = all().find(has_varied).or(all().next()).expect("one run has the shape");
        let column = |place: usize| {
            let [own, other] =
                lines.map(|own| own.iter().map(|line| &line.numbers[place]).sorted_by(|a, b| a.order(b)));
            own.zip(other)
        };
        if lines[0].len() == lines[1].len() {
            let varies = |&place: &usize| !column(place).all(|(own, other)| own.is_near(other, tolerance));
            let places = Vec::from_iter((0..example.numbers.len()).filter(varies));
            if places.is_empty() {
                return;
            }
            for place in places {
                let is_rounding = column(place).all(|(own, other)| own.is_same_but_for_rounding(other));
                let masked = if is_rounding { &mut self.rounded } else { &mut self.numbers };
                masked.entry(example.shape.clone()).or_default().insert(place);
            }
        } else {
            self.shapes.insert(example.shape.clone());
        }
        let others = lines[0].len().max(lines[1].len()) - 1;
        self.examples
            .entry(example.shape.clone())
            .or_insert_with(|| Example { text: example.text.into(), others });
    }

    /// A masked line that may be no noise: some runs have it and others lack it, yet the runs of each pair agree.
    pub fn hidden_line(&self, answers: &[Option<Answer>], twins: &[[usize; 2]]) -> Option<String> {
        let mut runs_with = BTreeMap::<&str, BTreeSet<usize>>::new();
        let with_text = |(run, answer): (usize, &Option<Answer>)| {
            answer.as_ref().filter(|own| !own.texts.is_empty()).map(|_| run)
        };
        let runs = Vec::from_iter(answers.iter().enumerate().filter_map(with_text));
        for &run in &runs {
            for line in answers[run].iter().flat_map(|answer| &answer.texts).flat_map(|text| &text.lines) {
                runs_with.entry(line).or_default().insert(run);
            }
        }
        let is_hidden = |(text, with): &(&str, BTreeSet<usize>)| {
            let agree = |&[one, other]: &[usize; 2]| with.contains(&one) == with.contains(&other);
            if !(2..runs.len()).contains(&with.len()) || !twins.iter().all(agree) {
                return false;
            }
            // A timing may well come twice, so it takes a pair to vouch for a number.
            let (line, is_in_pair) = (Line::of(text), twins.iter().any(|pair| with.contains(&pair[0])));
            let has_siblings = self.examples.get(&line.shape).is_some_and(|example| example.others > 0);
            self.start_of(&line.shape).is_some()
                || (is_in_pair && has_siblings && self.numbers.contains_key(&line.shape))
        };
        runs_with.into_iter().find(is_hidden).map(|(text, _)| cut(text).into())
    }

    /// A line of each kind, with a star for each number that is masked, or for the end of a line that is as a whole.
    pub fn in_words(&self) -> Vec<String> {
        let line = |(shape, Example { text, others }): (&String, &Example)| {
            if let Some(start) = self.start_of(shape) {
                return format!("{}*", start.replace(GAP, "*"));
            }
            let mut places = 0..;
            let star = |found: &Captures| {
                let place = places.next().expect("the range has no end");
                let is_in =
                    |all: &BTreeMap<_, BTreeSet<_>>| all.get(shape).is_some_and(|own| own.contains(&place));
                match &found[0] {
                    _ if self.shapes.contains(shape) || is_in(&self.numbers) => "*".into(),
                    number if is_in(&self.rounded) => format!("about {number}"),
                    number => number.to_owned(),
                }
            };
            let starred = NUMBER.replace_all(text, star).split_whitespace().join(" ");
            let is_alone = *others == 0 || self.shapes.contains(shape);
            if is_alone {
                starred
            } else {
                format!("{starred} (and {} like it)", counted(*others as u64, "line"))
            }
        };
        let orders = self.orders.iter().map(|name| format!("the order of the lines of {name}"));
        self.examples.iter().map(line).unique().chain(orders).collect()
    }
}

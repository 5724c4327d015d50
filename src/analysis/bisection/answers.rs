//! What a run gave, and whether two runs gave the same.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::{EitherOrBoth, Itertools};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::analysis::words::cut;

/// Also with Fortran's exponent, and as an address.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"0x[0-9a-fA-F]+|[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eEdD][-+]?[0-9]+)?")
        .expect("a valid pattern")
});
/// Stands for a number in a line's shape.
const GAP: char = '\0';

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// It came to its end, with this exit status.
    Status(u8),
    /// It failed before that. Which status the launcher then gives is a matter of timing.
    Crash,
    TimeOut,
    /// What the user's command made of it.
    Judged {
        is_good: bool,
    },
}

/// Some of a run's output.
pub(crate) struct Text {
    /// The same for its counterparts in other runs.
    pub name: String,
    pub lines: Vec<String>,
    pub order: Order,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// A file's: it has its lines to itself, in their order.
    Fixed,
    /// A rank's: another rank may print the same lines. Where it prints the same, their order counts.
    OfRank,
    /// What several ranks print to.
    None,
}

pub(crate) struct Answer {
    pub outcome: Outcome,
    pub texts: Vec<Text>,
}

/// What varies between runs whose races came out alike.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Mask {
    /// For some shapes, the places of such numbers.
    numbers: BTreeMap<String, BTreeSet<usize>>,
    /// The shapes of lines that come more often in one run.
    shapes: BTreeSet<String>,
    /// How the shapes of lines begin whose further words vary.
    starts: BTreeSet<String>,
    /// Shapes that begin so, and that both runs had.
    steady: BTreeSet<String>,
    /// The texts whose order does.
    orders: BTreeSet<String>,
    /// For each shape that is masked in part or in whole, a line.
    examples: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Number {
    value: f64,
    /// Whole numbers may have more digits than a real keeps.
    text: Box<str>,
}

#[derive(Clone)]
struct Line<'a> {
    shape: String,
    numbers: Vec<Number>,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn of(text: &'a str) -> Self {
        let mut numbers = Vec::new();
        let take = |found: &Captures| {
            let value = found[0].replace(['d', 'D'], "e").parse().unwrap_or(f64::NAN);
            numbers.push(Number { value, text: found[0].into() });
            format!(" {GAP} ")
        };
        // Columns are padded to the widths of their numbers.
        let shape = NUMBER.replace_all(&text.replace(GAP, ""), take).split_whitespace().join(" ");
        Self { shape, numbers, text }
    }

    /// A long line keeps its start, and the first number in which it differs from the other.
    fn in_short(&self, other: Option<&Self>, tolerance: f64) -> String {
        const START: usize = 16;
        let text = self.text.split_whitespace().join(" ");
        let others =
            other.filter(|other| other.shape == self.shape).into_iter().flat_map(|other| &other.numbers);
        match self.numbers.iter().zip(others).find_position(|(own, other)| !own.is_near(other, tolerance)) {
            Some((place, (number, _))) if cut(&text) != text => {
                format!(
                    "{}… number {} is {}",
                    String::from_iter(text.chars().take(START)),
                    place + 1,
                    number.text
                )
            }
            _ => cut(&text).into(),
        }
    }

    fn order(&self, other: &Self) -> Ordering {
        let pairs = self.numbers.iter().zip(&other.numbers);
        pairs.fold(self.shape.cmp(&other.shape), |order, (own, other)| order.then_with(|| own.order(other)))
    }
}

impl Number {
    fn order(&self, other: &Self) -> Ordering {
        self.value.total_cmp(&other.value).then_with(|| self.text.cmp(&other.text))
    }

    /// The tolerance is relative for numbers above 1, and absolute below.
    fn is_near(&self, other: &Self, tolerance: f64) -> bool {
        let scale = self.value.abs().max(other.value.abs()).max(1.0);
        self.text == other.text || (tolerance > 0.0 && (self.value - other.value).abs() <= tolerance * scale)
    }
}

/// An answer without what is masked.
pub(crate) struct Masked<'a> {
    outcome: Outcome,
    /// By name. All that ranks print is under the empty one too. Each is in order, and sorted.
    texts: BTreeMap<&'a str, (Order, [Vec<Line<'a>>; 2])>,
}

/// How two answers differ.
pub(crate) enum Contrast<'a> {
    Outcomes,
    /// The first line of each that the other lacks, in short.
    Lines([Option<String>; 2]),
    /// The same lines of a text, in another order.
    Order {
        name: &'a str,
        first: String,
    },
}

fn with_sorted(lines: Vec<Line>) -> [Vec<Line>; 2] {
    let sorted = lines.iter().cloned().sorted_by(Line::order).collect();
    [lines, sorted]
}

fn first_difference([own, other]: [&[Line]; 2], tolerance: f64) -> Option<[Option<String>; 2]> {
    let is_same = |a: &Line, b: &Line| {
        a.shape == b.shape && a.numbers.iter().zip(&b.numbers).all(|(a, b)| a.is_near(b, tolerance))
    };
    let differs = |pair: &EitherOrBoth<&Line, &Line>| !(*pair).both().is_some_and(|(a, b)| is_same(a, b));
    let (own, other) = own.iter().zip_longest(other).find(differs)?.left_and_right();
    Some([(own, other), (other, own)].map(|(line, other)| Some(line?.in_short(other, tolerance))))
}

impl<'a> Masked<'a> {
    pub fn contrast(&self, other: &Self, tolerance: f64) -> Option<Contrast<'a>> {
        if self.outcome != other.outcome {
            return Some(Contrast::Outcomes);
        }
        let nothing = (Order::None, Default::default());
        let names = self.texts.keys().chain(other.texts.keys()).unique();
        names.copied().find_map(|name| {
            let [(order, own), (_, others)] =
                [self, other].map(|side| side.texts.get(name).unwrap_or(&nothing));
            let [in_order, sorted] = [0, 1].map(|way| first_difference([&own[way], &others[way]], tolerance));
            match (order, sorted, in_order) {
                (Order::Fixed | Order::None, Some(lines), _) => Some(Contrast::Lines(lines)),
                (Order::Fixed | Order::OfRank, None, Some([Some(first), _])) => {
                    Some(Contrast::Order { name, first })
                }
                _ => None,
            }
        })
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
                line.numbers[place] = Number { value: 0.0, text: "".into() };
            }
            let is_masked = self.shapes.contains(&line.shape) || self.start_of(&line.shape).is_some();
            (!is_masked && !line.shape.is_empty()).then_some(line)
        };
        let (mut texts, mut printed) = (BTreeMap::new(), Vec::new());
        for Text { name, lines, order } in &answer.texts {
            let lines = Vec::from_iter(lines.iter().filter_map(unmasked));
            printed.extend(lines.iter().filter(|_| *order != Order::Fixed).cloned());
            match (order, self.orders.contains(name)) {
                (Order::Fixed, true) => _ = texts.insert(name.as_str(), (Order::None, with_sorted(lines))),
                (Order::Fixed | Order::OfRank, false) => {
                    _ = texts.insert(name.as_str(), (*order, with_sorted(lines)))
                }
                _ => {}
            }
        }
        texts.insert("", (Order::None, with_sorted(printed)));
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
            let own = side.texts.values().filter(|(order, _)| *order != Order::OfRank);
            own.flat_map(|(_, [lines, _])| lines).into_group_map_by(|line| line.shape.as_str())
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
        let example = lines[0].first().or(lines[1].first()).expect("one run has the shape");
        let varies = |&place: &usize| {
            let [own, other] =
                lines.map(|own| own.iter().map(|line| &line.numbers[place]).sorted_by(|a, b| a.order(b)));
            !own.zip(other).all(|(own, other)| own.is_near(other, tolerance))
        };
        if lines[0].len() != lines[1].len() {
            self.shapes.insert(example.shape.clone());
        } else {
            let places = Vec::from_iter((0..example.numbers.len()).filter(varies));
            if places.is_empty() {
                return;
            }
            self.numbers.entry(example.shape.clone()).or_default().extend(places);
        }
        self.examples.entry(example.shape.clone()).or_insert_with(|| example.text.into());
    }

    /// A line of each kind, with a star for each number that is masked, or for the end of a line that is as a whole.
    pub fn in_words(&self) -> Vec<String> {
        let line = |(shape, example): (&String, &String)| {
            if let Some(start) = self.start_of(shape) {
                return format!("{}*", start.replace(GAP, "*"));
            }
            let (places, mut place) = (self.numbers.get(shape).filter(|_| !self.shapes.contains(shape)), 0..);
            let star = |found: &Captures| {
                let place = place.next().expect("the range has no end");
                if places.is_none_or(|places| places.contains(&place)) {
                    "*".into()
                } else {
                    found[0].to_owned()
                }
            };
            NUMBER.replace_all(example, star).split_whitespace().join(" ")
        };
        let orders = self.orders.iter().map(|name| format!("the order of the lines of {name}"));
        self.examples.iter().map(line).unique().chain(orders).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` parts the ranks, and `;` their lines.
    fn printed(ranks: &str) -> Answer {
        let text = |(rank, lines): (usize, &str)| Text {
            name: format!("rank {rank}"),
            lines: lines.split(';').map(String::from).collect(),
            order: Order::OfRank,
        };
        Answer { outcome: Outcome::Status(0), texts: ranks.split('|').enumerate().map(text).collect() }
    }

    fn are_same(mask: &Mask, texts: [&str; 2], tolerance: f64) -> bool {
        let answers = texts.map(printed);
        mask.apply(&answers[0]).contrast(&mask.apply(&answers[1]), tolerance).is_none()
    }

    fn learnt(twins: [&str; 2]) -> Mask {
        let mut mask = Mask::default();
        mask.learn(twins.map(printed).each_ref(), 0.0);
        mask
    }

    #[test]
    fn only_the_order_within_a_rank_counts() {
        let none = &Mask::default();
        assert!(are_same(none, ["task 1|task 2;task 3", "task 1;task 3|task 2"], 0.0));
        assert!(!are_same(none, ["got 1;got 2", "got 2;got 1"], 0.0));
        assert!(!are_same(none, ["a|b", "a|b;b"], 0.0));
        assert!(are_same(none, ["x =  1\r;", "x = 1"], 0.0));
    }

    #[test]
    fn a_tolerance_is_relative_above_one_and_absolute_below() {
        let none = &Mask::default();
        assert!(are_same(none, ["x 1.0000001D+20 -1e-16", "x 1.0D+20 3e-16"], 1e-6));
        assert!(!are_same(none, ["x 1.00001", "x 1"], 1e-6));
        assert!(!are_same(none, ["9007199254740993", "9007199254740992"], 0.0));
    }

    #[test]
    fn a_timing_is_masked_and_the_result_beside_it_is_not() {
        let mask = learnt(["sum 7 in 0.25 s;done", "sum 7 in 10.5 s;done"]);
        assert_eq!(mask.in_words(), ["sum 7 in * s"]);
        assert!(are_same(&mask, ["sum 7 in 1 s", "sum 7 in 2 s"], 0.0));
        assert!(!are_same(&mask, ["sum 7 in 1 s", "sum 8 in 1 s"], 0.0));
    }

    #[test]
    fn a_result_that_begins_as_a_masked_line_does_is_not_masked() {
        let mask = learnt([
            "[app] uses abc;[app] sum 1;[app] a;[app] ok",
            "[app] uses x;[app] sum 1;[app] b;[app] ok",
        ]);
        assert!(are_same(&mask, ["[app] uses q;[app] sum 1", "[app] uses r;[app] sum 1"], 0.0));
        assert!(!are_same(&mask, ["[app] sum 1", "[app] sum 2"], 0.0));
        assert!(!are_same(&mask, ["[app] ok", "[app] bad"], 0.0));
    }

    #[test]
    fn words_counts_and_orders_that_vary_are_masked_too() {
        let mask = learnt(["file /tmp/abc;tick 1;a;b", "file /tmp/xyz;tick 1;tick 2;b;a"]);
        assert_eq!(mask.in_words(), ["file *", "tick *", "the order of the lines of rank 0"]);
        assert!(are_same(&mask, ["file /tmp/q;a;b", "b;a;tick 9"], 0.0));
        assert!(!are_same(&mask, ["a;b", "a"], 0.0));
    }
}

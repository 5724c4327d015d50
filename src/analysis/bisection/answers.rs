//! What a run gave, and whether two runs gave the same.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::{EitherOrBoth, Itertools};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::analysis::words::cut;

/// Also with Fortran's exponent, and as an address.
pub(super) static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"0x[0-9a-fA-F]+|[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eEdD][-+]?[0-9]+)?")
        .expect("a valid pattern")
});
/// Stands for a number in a line's shape.
pub(super) const GAP: char = '\0';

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

#[derive(Clone)]
pub(super) struct Number {
    pub(super) value: f64,
    /// Whole numbers may have more digits than a real keeps.
    pub(super) text: Box<str>,
    pub(super) least_tolerance: f64,
}

#[derive(Clone)]
pub(super) struct Line<'a> {
    pub(super) shape: String,
    pub(super) numbers: Vec<Number>,
    pub(super) text: &'a str,
}

impl<'a> Line<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let mut numbers = Vec::new();
        let take = |found: &Captures| {
            let value = found[0].replace(['d', 'D'], "e").parse().unwrap_or(f64::NAN);
            numbers.push(Number { value, text: found[0].into(), least_tolerance: 0.0 });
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
    pub(super) fn order(&self, other: &Self) -> Ordering {
        self.value.total_cmp(&other.value).then_with(|| self.text.cmp(&other.text))
    }

    /// The tolerance is relative for numbers above 1, and absolute below.
    pub(super) fn is_near(&self, other: &Self, tolerance: f64) -> bool {
        let tolerance = tolerance.max(self.least_tolerance);
        let scale = self.value.abs().max(other.value.abs()).max(1.0);
        self.text == other.text || (tolerance > 0.0 && self.is_within(other, tolerance * scale))
    }

    /// A number that is too large for a real is within no distance of another.
    pub(super) fn is_within(&self, other: &Self, distance: f64) -> bool {
        self.value.is_finite() && other.value.is_finite() && (self.value - other.value).abs() <= distance
    }
}

/// An answer without what is masked.
pub(crate) struct Masked<'a> {
    pub(super) outcome: Outcome,
    /// By name. All that ranks print is under the empty one too.
    pub(super) texts: BTreeMap<&'a str, MaskedText<'a>>,
}

pub(super) struct MaskedText<'a> {
    pub order: Order,
    pub lines: Vec<Line<'a>>,
    sorted: Vec<Line<'a>>,
}

impl<'a> MaskedText<'a> {
    pub fn new(order: Order, lines: Vec<Line<'a>>) -> Self {
        Self { order, sorted: lines.iter().cloned().sorted_by(Line::order).collect(), lines }
    }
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

fn first_difference([own, other]: [&[Line]; 2], tolerance: f64) -> Option<[Option<String>; 2]> {
    let is_same = |a: &Line, b: &Line| {
        a.shape == b.shape && a.numbers.iter().zip(&b.numbers).all(|(a, b)| a.is_near(b, tolerance))
    };
    let differs = |pair: &EitherOrBoth<&Line, &Line>| !(*pair).both().is_some_and(|(a, b)| is_same(a, b));
    let (own, other) = own.iter().zip_longest(other).find(differs)?.left_and_right();
    Some([(own, other), (other, own)].map(|(line, other)| Some(line?.in_short(other, tolerance))))
}

impl<'a> Masked<'a> {
    /// It came to its end, and has no line.
    pub fn is_blank(&self) -> bool {
        matches!(self.outcome, Outcome::Status(_)) && self.texts.values().all(|text| text.lines.is_empty())
    }

    pub fn contrast(&self, other: &Self, tolerance: f64) -> Option<Contrast<'a>> {
        if self.outcome != other.outcome {
            return Some(Contrast::Outcomes);
        }
        let nothing = MaskedText::new(Order::None, Vec::new());
        let names = self.texts.keys().chain(other.texts.keys()).unique();
        names.copied().find_map(|name| {
            let [own, others] = [self, other].map(|side| side.texts.get(name).unwrap_or(&nothing));
            let in_order = first_difference([&own.lines, &others.lines], tolerance);
            let sorted = first_difference([&own.sorted, &others.sorted], tolerance);
            match (own.order, sorted, in_order) {
                (Order::Fixed | Order::None, Some(lines), _) => Some(Contrast::Lines(lines)),
                (Order::Fixed | Order::OfRank, None, Some([Some(first), _])) => {
                    Some(Contrast::Order { name, first })
                }
                _ => None,
            }
        })
    }
}

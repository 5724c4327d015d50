//! Numbers and names as they appear in sentences.

mod names;

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub(crate) use self::names::{cut, names_lambda, short_name, shorten};
use crate::model::TimeUnit;

/// `1234567` as `1,234,567`.
pub(crate) fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 link`, `2 links`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, or `a, b and c`.
pub(crate) fn in_a_row(words: impl IntoIterator<Item = impl ToString>) -> String {
    let mut words = Vec::from_iter(words.into_iter().map(|word| word.to_string()));
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) }
}

/// `2nd`, `20th`.
pub(crate) fn ordinal(number: u64) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    count(number) + ending
}

/// `rank 3`, or `ranks 0-2, 7`, from rising numbers.
pub(crate) fn rank_list(ranks: &[u32]) -> String {
    const MOST: usize = 8;
    let describe = |run: &[u32]| {
        if run.len() == 1 { run[0].to_string() } else { format!("{}-{}", run[0], run[run.len() - 1]) }
    };
    let mut runs =
        Vec::from_iter(ranks.chunk_by(|a, b| b.wrapping_sub(*a) <= 1).take(MOST + 1).map(describe));
    runs.iter_mut().skip(MOST).for_each(|rest| *rest = "…".into());
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, runs.join(", "))
}

/// For a sentence: `MPI_Wait at libx.so+0x40` becomes `MPI_Wait of libx.so`.
pub(crate) fn without_offsets(text: &str) -> String {
    static OFFSET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" (at|before|via) (\S+)\+0x[0-9a-f]+").expect("it is valid"));
    OFFSET
        .replace_all(
            text,
            |found: &Captures| if &found[1] == "via" { String::new() } else { format!(" of {}", &found[2]) },
        )
        .into()
}

pub(crate) fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Three significant digits.
fn rounded(number: f64) -> String {
    match number.abs() {
        size if size >= 99.95 => format!("{number:.0}"),
        size if size >= 9.995 => format!("{number:.1}"),
        _ => format!("{number:.2}"),
    }
}

impl TimeUnit {
    /// What follows a number of this unit.
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Microseconds => "µs",
            Self::Logical => "ticks",
            _ => self.name(),
        }
    }

    /// A time of this unit, in whichever unit suits its size.
    pub(crate) fn duration(self, time: f64) -> String {
        match self {
            Self::Logical if time == 0.0 => "0".into(),
            Self::Logical => format!("{} {}", rounded(time), self.symbol()),
            _ => real_duration(time * self.size_in(Self::Seconds)),
        }
    }

    /// A time in full, as `--start` takes it. Seconds go without saying.
    pub(crate) fn instant(self, time: f64) -> String {
        if self == Self::Seconds { plain(time) } else { format!("{} {}", plain(time), self.symbol()) }
    }
}

fn real_duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
    match units.iter().find(|(unit, _)| seconds.abs() >= unit * 0.9995) {
        Some((unit, name)) => format!("{} {name}", rounded(seconds / unit)),
        // Less is what rounding leaves of nothing.
        None if seconds.abs() < 1e-12 => "0".into(),
        None => format!("{seconds:.2e} s"),
    }
}

/// A time, without the noise in the last digits of a float.
pub(crate) fn plain(time: f64) -> String {
    format!("{time:.9}").trim_end_matches('0').trim_end_matches('.').into()
}

pub(crate) fn bytes(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let unit = units.iter().find(|(unit, _)| bytes as f64 >= *unit);
    unit.map_or(format!("{bytes} B"), |(unit, name)| format!("{} {name}", rounded(bytes as f64 / unit)))
}

pub(crate) fn percent(share: f64) -> String {
    if share >= 0.0995 { format!("{:.0}%", share * 100.0) } else { format!("{:.1}%", share * 100.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_get_the_unit_that_suits_them() {
        assert_eq!(
            [0.0, 2e-9, 0.000_999_9, 0.0784, 1205.4].map(|time| TimeUnit::Seconds.duration(time)),
            ["0", "2.00 ns", "1.00 ms", "78.4 ms", "1205 s"]
        );
        let units =
            [TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds, TimeUnit::Logical];
        assert_eq!(units.map(|unit| unit.duration(4631.0)), ["4.63 s", "4.63 ms", "4.63 µs", "4631 ticks"]);
        assert_eq!([999, 1_000, 1_234_567].map(count), ["999", "1,000", "1,234,567"]);
        assert_eq!([512, 2_500_000].map(bytes), ["512 B", "2.50 MB"]);
    }
}

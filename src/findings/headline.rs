//! The first sentence of `waits`: how much was waited, and how much could not be seen.

use super::waits::UnjudgedCalls;
use crate::analysis::words::{capital, in_a_row, shorten};
use crate::model::{TimeUnit, bare};

/// Time that cannot be judged limits the answer from this share of the run, or if it exceeds the waiting.
const NOTABLE: f64 = 0.01;
const NAMED_FUNCTIONS: usize = 3;

pub(super) struct Headline<'a> {
    /// Such as `the ranks`.
    pub who: &'static str,
    pub waited: f64,
    pub unjudged: f64,
    /// The most first.
    pub calls: &'a [UnjudgedCalls],
    /// The time of all threads together.
    pub run: f64,
}

impl Headline<'_> {
    pub fn is_limited(&self) -> bool {
        self.unjudged > self.waited || (self.unjudged > 0.0 && self.unjudged >= NOTABLE * self.run)
    }

    pub fn text(&self, unit: TimeUnit) -> String {
        let (waited, unjudged) = (unit.duration(self.waited), unit.duration(self.unjudged));
        let (who, subject) = (self.who, capital(self.who));
        if !self.is_limited() {
            format!("{subject} waited {waited} in all")
        } else if waited == unit.duration(0.0) {
            format!("Whether {who} waited is unknown: {unjudged}{} cannot be judged", self.functions())
        } else {
            format!(
                "{subject} waited {waited} in all; another {unjudged}{} cannot be judged",
                self.functions()
            )
        }
    }

    /// All the functions if they are few, and else the fewest that hold most of the time.
    fn functions(&self) -> String {
        if self.calls.len() <= NAMED_FUNCTIONS {
            return format!(" in {}", listed(self.calls));
        }
        let time_of_first = |count: usize| self.calls[..count].iter().map(|own| own.time).sum::<f64>();
        match (1..=NAMED_FUNCTIONS).find(|&count| time_of_first(count) > self.unjudged / 2.0) {
            Some(count) => format!(", mostly in {},", listed(&self.calls[..count])),
            None => format!(" in {} and {} other functions", listed(&self.calls[..1]), self.calls.len() - 1),
        }
    }
}

fn listed(calls: &[UnjudgedCalls]) -> String {
    in_a_row(calls.iter().map(|own| shorten(bare(&own.function))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a run of 100 s, with functions named a, b and so on.
    fn headline(waited: f64, times: &[f64]) -> String {
        let named = |(name, &time): (char, _)| UnjudgedCalls { function: name.into(), time };
        let calls = Vec::from_iter(('a'..).zip(times).map(named));
        Headline { who: "the ranks", waited, unjudged: times.iter().sum(), calls: &calls, run: 100.0 }
            .text(TimeUnit::Seconds)
    }

    #[test]
    fn unjudged_time_is_told_from_a_hundredth_of_the_run_or_above_the_waiting() {
        assert_eq!(headline(0.0, &[]), "The ranks waited 0 in all");
        assert_eq!(headline(5.0, &[0.9]), "The ranks waited 5.00 s in all");
        assert_eq!(
            headline(5.0, &[1.0]),
            "The ranks waited 5.00 s in all; another 1.00 s in a cannot be judged"
        );
        assert_eq!(
            headline(0.1, &[0.2]),
            "The ranks waited 100 ms in all; another 200 ms in a cannot be judged"
        );
        assert_eq!(
            headline(0.0, &[0.2]),
            "Whether the ranks waited is unknown: 200 ms in a cannot be judged"
        );
    }

    #[test]
    fn the_functions_are_named_as_far_as_that_is_true() {
        assert!(headline(1.0, &[3.0, 2.0, 1.0]).contains("6.00 s in a, b and c cannot"));
        assert!(headline(1.0, &[3.0, 2.0, 1.0, 1.0]).contains("7.00 s, mostly in a and b, cannot"));
        assert!(headline(1.0, &[1.0; 7]).contains("7.00 s in a and 6 other functions cannot"));
    }
}

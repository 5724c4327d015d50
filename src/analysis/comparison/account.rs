//! How the change of a run's time adds up, and whether it is beyond the noise. `docs/compare.md` has the rules.

use std::collections::BTreeSet;

use serde::Serialize;

use super::SURE;
use super::functions::FunctionChange;
use crate::analysis::bill::{Bill, Item, Kind};
use crate::analysis::places::SourceLine;

/// The least standard deviation of time on the processor from one run to the next, as a share of that time.
pub(super) const RUN_TO_RUN: f64 = 0.05;
/// Up to this factor is put down to the machine, where the signs point there.
pub(super) const MOST_DRIFT: f64 = 1.5;
/// A machine is slow for seconds on end, so runs that were made in a row scatter less than they may be off. Parts that
/// add less than the threshold to the run must change by so many standard errors.
const VERY_SURE: f64 = 5.0;
/// A part must change by this share of the run.
const NOTABLE: f64 = 0.01;
/// Where both sides waited for cores for this share of their time, time within MPI is mostly the scheduler's doing.
const CROWDED: f64 = 0.1;
/// The standard deviation of that time and of the waiting is then this share of them.
const CROWDED_RUN_TO_RUN: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Slower,
    Faster,
    /// Within the threshold.
    Same,
    /// Beyond the threshold, but within the noise.
    Unclear,
    Unfinished,
}

/// One share of the critical path on both sides.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Part {
    #[serde(flatten)]
    pub item: Item,
    #[serde(flatten)]
    pub at: SourceLine,
    pub times: [f64; 2],
    /// The standard error of their difference.
    pub scatter: f64,
    /// Whether it changed by itself, beyond the threshold and the noise.
    pub has_changed: bool,
}

impl Part {
    pub fn change(&self) -> f64 {
        self.times[1] - self.times[0]
    }

    /// A change on one rank may be lost in the noise of all ranks, but not on the critical path.
    fn alone_explains(&self, whole: &Change, runs: [usize; 2], threshold: f64) -> bool {
        let (size, rest) = (self.change().abs(), whole.size().abs() - self.change().abs());
        // A part that only came onto the path has pushed another off it.
        let is_offset = -rest > size / 2.0;
        let rest_changed_too = rest > threshold * (whole.means[0] - self.times[0]);
        let [before, after] = [0, 1].map(|side| RUN_TO_RUN * self.times[side] / (runs[side] as f64).sqrt());
        let scatter = self.scatter.max(before.hypot(after));
        let is_real = size > (threshold * whole.means[0]).max(SURE * scatter);
        whole.exceeds(threshold) && is_real && !is_offset && !rest_changed_too
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Account {
    pub verdict: Verdict,
    /// The mean time of each side.
    pub times: [f64; 2],
    pub scatter: f64,
    /// They add up to `times`. The largest change in the direction of the whole comes first.
    pub parts: Vec<Part>,
    /// Both sides waited for cores.
    #[serde(skip)]
    pub is_crowded: bool,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// 0 for a single value.
pub(super) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0).max(1.0)
}

struct Change {
    means: [f64; 2],
    scatter: f64,
}

impl Change {
    /// `least` gives the variance that a run's figure has at the least.
    fn of(sides: &[Vec<Bill>; 2], figure: impl Fn(&Bill) -> f64, least: impl Fn(&Bill) -> f64) -> Self {
        let each = |runs: &[Bill], of: &dyn Fn(&Bill) -> f64| Vec::from_iter(runs.iter().map(of));
        let of_mean = |runs: &Vec<Bill>| {
            variance(&each(runs, &figure)).max(mean(&each(runs, &least))) / runs.len() as f64
        };
        Self {
            means: sides.each_ref().map(|runs| mean(&each(runs, &figure))),
            scatter: sides.iter().map(of_mean).sum::<f64>().sqrt(),
        }
    }

    fn size(&self) -> f64 {
        self.means[1] - self.means[0]
    }

    fn exceeds(&self, threshold: f64) -> bool {
        self.size().abs() > threshold * self.means[0]
    }

    fn is_real(&self, threshold: f64) -> bool {
        self.exceeds(threshold) && self.size().abs() > SURE * self.scatter
    }
}

impl Account {
    /// `functions` are those whose own time really changed.
    pub fn of(sides: &[Vec<Bill>; 2], functions: &[FunctionChange], threshold: f64) -> Self {
        let all = |bill: &Bill| bill.time_of(|_| true);
        let without_core = |bill: &Bill| bill.time_of(|item| item.kind == Kind::NoCore);
        let is_crowded = sides.iter().all(|runs| {
            runs.iter().map(without_core).sum::<f64>() > CROWDED * runs.iter().map(all).sum::<f64>()
        });
        let is_chance = |item: &Item| is_crowded && matches!(item.kind, Kind::Mpi | Kind::NoCore);
        let noise = |bill: &Bill| {
            let on_processor = bill.time_of(|item| item.kind == Kind::Function) - bill.blocked;
            (RUN_TO_RUN * on_processor).powi(2) + (CROWDED_RUN_TO_RUN * bill.time_of(is_chance)).powi(2)
        };
        let whole = Change::of(sides, all, noise);
        // A busy machine takes cores away, but so may a change that starts too many threads.
        let with_cores = |bill: &Bill| (all(bill) - without_core(bill)).max(all(bill) / MOST_DRIFT);
        let own = Change::of(sides, with_cores, noise);

        let items = BTreeSet::from_iter(sides.iter().flatten().flat_map(|bill| bill.charges.keys()));
        let mut parts = Vec::from_iter(
            items.into_iter().map(|item| part(sides, item, functions, threshold, whole.means[0])),
        );
        parts.iter_mut().for_each(|part| part.has_changed &= !(is_crowded && part.item.kind == Kind::Mpi));
        let sign = whole.size().signum();
        parts.sort_by(|a, b| (sign * b.change()).total_cmp(&(sign * a.change())));
        if !parts.iter().any(|part| part.has_changed && part.item.is_programs())
            && let Some(first) = parts.first_mut()
        {
            first.has_changed |= first.item.kind == Kind::Function
                && first.alone_explains(&whole, sides.each_ref().map(Vec::len), threshold);
        }

        // Functions are told from a slow machine more surely than the whole run is.
        let named = |errors: f64| {
            let changed = parts.iter().filter(|part| part.has_changed && part.item.is_programs());
            sign * changed
                .filter(|part| part.change().abs() >= errors * part.scatter)
                .map(Part::change)
                .sum::<f64>()
        };
        let least = threshold * whole.means[0];
        let is_named =
            (named(0.0) > least || named(VERY_SURE) > least / 2.0) && whole.exceeds(threshold / 2.0);
        // One run that is slower still must not make the rest seem noise.
        let [first, second] =
            sides.each_ref().map(|runs| runs.iter().map(|bill| (sign * with_cores(bill), noise(bill))));
        let nearest = first.max_by(|a, b| a.0.total_cmp(&b.0)).zip(second.min_by(|a, b| a.0.total_cmp(&b.0)));
        let are_apart = nearest.is_some_and(|(a, b)| b.0 - a.0 > least.max(SURE * (a.1 + b.1).sqrt()));
        let is_real =
            (own.is_real(threshold) || are_apart) && whole.exceeds(threshold) && own.size().signum() == sign;
        let verdict = match (is_real || is_named, whole.size() > 0.0) {
            (true, true) => Verdict::Slower,
            (true, false) => Verdict::Faster,
            _ if whole.exceeds(threshold) => Verdict::Unclear,
            _ => Verdict::Same,
        };
        Self { verdict, times: whole.means, scatter: whole.scatter, parts, is_crowded }
    }

    pub fn change(&self) -> f64 {
        self.times[1] - self.times[0]
    }

    /// The least change of the whole that the noise lets through.
    pub fn resolution(&self) -> f64 {
        SURE * self.scatter
    }
}

fn part(
    sides: &[Vec<Bill>; 2],
    item: &Item,
    functions: &[FunctionChange],
    threshold: f64,
    whole: f64,
) -> Part {
    let change = Change::of(
        sides,
        |bill| bill.time(item),
        |bill| bill.charges.get(item).map_or(0.0, |own| own.variance),
    );
    let changed_alike =
        |own: &FunctionChange| own.name == item.name && (own.times[1] - own.times[0]) * change.size() > 0.0;
    let has_changed = match item.kind {
        // It may only have come onto the critical path, or left it.
        Kind::Function => functions.iter().any(changed_alike),
        _ => change.is_real(threshold),
    };
    let latest = sides.iter().flatten().rev().find_map(|bill| bill.charges.get(item));
    Part {
        item: item.clone(),
        at: latest.map(|charge| charge.hottest_line()).unwrap_or_default(),
        times: change.means,
        scatter: change.scatter,
        has_changed: has_changed && change.size().abs() > NOTABLE * whole,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict and the changed parts, from the times of `forces` and of `sweep` in each run.
    fn judge(before: &[[f64; 2]], after: &[[f64; 2]]) -> (Verdict, Vec<String>) {
        let bill = |times: &[f64; 2]| {
            let mut bill = Bill::default();
            for (name, &time) in ["forces", "sweep"].into_iter().zip(times) {
                bill.add(Item { kind: Kind::Function, name: name.into() }, SourceLine::default(), time, 0.0);
            }
            bill
        };
        let account = Account::of(&[before, after].map(|runs| runs.iter().map(bill).collect()), &[], 0.1);
        let changed = account.parts.into_iter().filter(|part| part.has_changed);
        (account.verdict, changed.map(|part| part.item.name).collect())
    }

    const NOISY: [[f64; 2]; 3] = [[260.0, 300.0], [260.0, 400.0], [260.0, 500.0]];

    #[test]
    fn one_function_shows_through_the_noise_of_the_rest() {
        let after = NOISY.map(|[forces, sweep]| [forces + 160.0, sweep]);
        assert_eq!(judge(&NOISY, &after), (Verdict::Slower, vec!["forces".into()]));
        assert_eq!(judge(&after, &NOISY), (Verdict::Faster, vec!["forces".into()]));
    }

    #[test]
    fn time_in_mpi_proves_nothing_where_both_sides_wait_for_cores() {
        let verdict = |without_core: f64| {
            let bill = |in_mpi: f64| {
                let mut bill = Bill::default();
                for (kind, time) in
                    [(Kind::Function, 80.0), (Kind::Mpi, in_mpi), (Kind::NoCore, without_core)]
                {
                    bill.add(Item { kind, name: "part".into() }, SourceLine::default(), time, 0.0);
                }
                vec![bill]
            };
            Account::of(&[350.0, 850.0].map(bill), &[], 0.1).verdict
        };
        assert_eq!([5.0, 180.0].map(verdict), [Verdict::Slower, Verdict::Unclear]);
    }

    #[test]
    fn a_slow_machine_or_another_critical_path_blames_no_function() {
        let alike = NOISY.map(|times| times.map(|time| 1.3 * time));
        let swapped = NOISY.map(|[forces, sweep]| [forces + 300.0, sweep - 200.0]);
        for after in [alike, swapped] {
            assert_eq!(judge(&NOISY, &after), (Verdict::Unclear, vec![]));
        }
        assert_eq!(judge(&[[900.0, 100.0]], &[[1050.0, 100.0]]), (Verdict::Unclear, vec![]));
    }
}

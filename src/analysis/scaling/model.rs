//! How a time depends on the size of a job: a constant and one term, as in Extra-P's normal form.

use serde::Serialize;

use crate::analysis::total::ratio;

/// A model has two parameters and a form, so fewer sizes fit anything.
pub(crate) const LEAST_SIZES: usize = 4;
/// How far a figure may be off, in standard errors. So much worse, squared, may a form fit and still be possible.
const DOUBT: f64 = 2.0;

/// `p` to a power, times its logarithm to another.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Term {
    power: f64,
    logarithms: i32,
    text: &'static str,
}

const fn term(power: f64, logarithms: i32, text: &'static str) -> Term {
    Term { power, logarithms, text }
}

/// The likelier first.
const TERMS: [Term; 11] = [
    term(-1.0, 0, "/ p"),
    term(0.0, 1, "× log2 p"),
    term(1.0, 0, "× p"),
    term(-0.5, 0, "/ √p"),
    term(2.0, 0, "× p²"),
    term(1.0, 1, "× p log2 p"),
    term(0.5, 0, "× √p"),
    term(-2.0 / 3.0, 0, "/ p^(2/3)"),
    term(-1.0 / 3.0, 0, "/ p^(1/3)"),
    term(-2.0, 0, "/ p²"),
    term(3.0, 0, "× p³"),
];

impl Term {
    fn at(self, size: f64) -> f64 {
        size.powf(self.power) * size.log2().powi(self.logarithms)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Measurement {
    pub size: f64,
    pub time: f64,
    /// Its standard error. Above 0.
    pub error: f64,
}

impl Measurement {
    /// Of runs of one size.
    pub fn mean(repeats: &[Self]) -> Self {
        let (count, sum) = (repeats.len() as f64, |of: fn(&Self) -> f64| repeats.iter().map(of).sum::<f64>());
        let error = sum(|own| own.error.powi(2)).sqrt() / count;
        Self { size: repeats[0].size, time: sum(|own| own.time) / count, error }
    }

    /// In standard errors.
    fn rise_to(self, later: Self) -> f64 {
        (later.time - self.time) / self.error.hypot(later.error)
    }
}

/// Whether a time rises at every size, or else rises clearly in all, and nowhere falls by more than its errors.
pub(super) fn rises(by_size: &[Measurement]) -> bool {
    const CLEAR: f64 = 3.0;
    let steps = || by_size.windows(2).map(|pair| pair[0].rise_to(pair[1]));
    steps().all(|rise| rise >= 0.0)
        || by_size[0].rise_to(by_size[by_size.len() - 1]) > CLEAR && steps().all(|rise| rise > -DOUBT)
}

#[derive(Clone, Copy, Debug)]
struct Fit {
    constant: f64,
    term: Option<(f64, Term)>,
    /// The sum of the squared errors, each in units of its own standard error.
    misfit: f64,
    /// The weighted mean of the term, and the variances of the time there and of the term's factor.
    centre: f64,
    variances: [f64; 2],
}

impl Fit {
    fn at(&self, size: f64) -> f64 {
        self.constant + self.term.map_or(0.0, |(factor, term)| factor * term.at(size))
    }

    fn error_at(&self, size: f64) -> f64 {
        let distance = self.term.map_or(0.0, |(_, term)| term.at(size) - self.centre);
        (self.variances[0] + distance * distance * self.variances[1]).sqrt()
    }

    /// By weighted least squares. None unless the term clearly adds time.
    fn of(points: &[Measurement], term: Option<Term>) -> Option<Self> {
        let sum = |of: &dyn Fn(f64, f64) -> f64| -> f64 {
            points
                .iter()
                .map(|own| of(term.map_or(0.0, |term| term.at(own.size)), own.time) / own.error.powi(2))
                .sum()
        };
        let weight = sum(&|_, _| 1.0);
        let (mut centre, mut level) = (sum(&|x, _| x) / weight, sum(&|_, y| y) / weight);
        let slope = |centre: f64, level: f64| {
            let spread = sum(&|x, _| (x - centre).powi(2));
            (ratio(sum(&|x, y| (x - centre) * (y - level)), spread, 0.0), ratio(1.0, spread, 0.0))
        };
        let (mut factor, mut variance) = slope(centre, level);
        // A time that falls must not fall below nothing.
        if term.is_some_and(|term| term.power < 0.0) && level < factor * centre {
            (centre, level) = (0.0, 0.0);
            (factor, variance) = slope(0.0, 0.0);
        }
        let constant = level - factor * centre;
        let misfit = sum(&|x, y| (y - constant - factor * x).powi(2));
        let fit = Self {
            constant,
            term: term.map(|term| (factor, term)),
            misfit,
            centre,
            variances: [1.0 / weight, variance],
        };
        (term.is_none() || factor > DOUBT * (variance * fit.excess_scatter(points.len())).sqrt())
            .then_some(fit)
    }

    /// The factor by which the errors' variances were too low.
    fn excess_scatter(&self, points: usize) -> f64 {
        (self.misfit / (points as f64 - 2.0)).max(1.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Model {
    /// All that fit about as well as the best, the likeliest first.
    fits: Vec<Fit>,
    scatter: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Forecast {
    pub time: f64,
    pub least: f64,
    pub most: f64,
}

impl Model {
    /// It takes [`LEAST_SIZES`] different sizes.
    pub fn of(points: &[Measurement], may_grow: bool) -> Self {
        let forms =
            [None].into_iter().chain(TERMS.into_iter().filter(|term| may_grow || term.power < 0.0).map(Some));
        let mut fits = Vec::from_iter(forms.filter_map(|term| Fit::of(points, term)));
        let best = *fits.iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit)).expect("a constant always fits");
        let scatter = best.excess_scatter(points.len());
        fits.retain(|fit| fit.misfit.total_cmp(&(best.misfit + DOUBT * DOUBT * scatter)).is_le());
        Self { fits, scatter }
    }

    pub fn at(&self, size: f64) -> Forecast {
        let bound =
            |fit: &Fit, sign: f64| fit.at(size) + sign * DOUBT * fit.error_at(size) * self.scatter.sqrt();
        Forecast {
            time: self.fits[0].at(size).max(0.0),
            least: self.fits.iter().map(|fit| bound(fit, -1.0)).fold(f64::INFINITY, f64::min).max(0.0),
            most: self.fits.iter().map(|fit| bound(fit, 1.0)).fold(0.0, f64::max),
        }
    }

    pub fn formula(&self, duration: impl Fn(f64) -> String) -> String {
        let Fit { constant, term, .. } = self.fits[0];
        let Some((factor, Term { text, .. })) = term else { return duration(constant) };
        match constant {
            0.0 => format!("{} {text}", duration(factor)),
            _ => format!(
                "{} {text} {} {}",
                duration(factor),
                if constant < 0.0 { '-' } else { '+' },
                duration(constant.abs())
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dip_within_the_errors_does_not_hide_a_rise() {
        let rising = |times: [f64; 5]| rises(&times.map(|time| Measurement { size: 1.0, time, error: 15.0 }));
        assert!(rising([8.0, 64.0, 65.0, 58.0, 141.0]));
        assert!(!rising([8.0, 164.0, 65.0, 58.0, 141.0]));
        assert!(!rising([100.0, 95.0, 102.0, 98.0, 130.0]));
    }

    #[test]
    fn the_range_holds_the_truth_and_the_form_is_mostly_found() {
        let truths: [fn(f64) -> f64; 5] =
            [|_| 3.0, |p| 8.0 / p, |p| 1.0 + 8.0 / p, |p| 0.1 + p.log2(), |p| 0.5 * p - 0.4];
        let (mut random, mut held, mut near) = (fastrand::Rng::with_seed(1), 0, 0);
        for truth in truths.iter().cycle().take(500) {
            let measure = |size: f64| Measurement {
                size,
                time: truth(size) * (0.97 + 0.06 * random.f64()),
                error: 0.02 * truth(size),
            };
            let Forecast { time, least, most } =
                Model::of(&[1.0, 2.0, 4.0, 8.0, 16.0].map(measure), true).at(256.0);
            held += u32::from((least..=most).contains(&truth(256.0)));
            near += u32::from((time - truth(256.0)).abs() < 0.1 * truth(256.0).max(1.0));
        }
        assert!(held >= 475 && near >= 450, "{held} {near}");
    }
}

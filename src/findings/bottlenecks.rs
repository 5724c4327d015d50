//! The findings of `scaling`: which efficiency falls, the functions behind that, and what will dominate.

use itertools::Itertools;
use serde::Serialize;

use super::evidence::{Evidence, Sight};
use super::finding::{Claim, Finding, Wording};
use super::scaling::{Function, Outlook, Size, Table, label};
use crate::analysis::bill::Kind;
use crate::analysis::scaling::model::{Forecast, LEAST_SIZES};
use crate::analysis::scaling::{Costs, Excess, Loss, Mode, excesses};
use crate::analysis::total::ratio;
use crate::analysis::words::{capital, count, percent};
use crate::model::TimeUnit;

/// An efficiency falls if it loses this share of itself. Less is within the noise of single runs.
const NOTABLE: f64 = 0.03;
/// POP's mark for an efficiency that needs a look, even if it does not fall.
const POOR: f64 = 0.8;
const NAMED_FUNCTIONS: usize = 2;
/// A function is named from this share of the loss.
const LEAST_SHARE: f64 = 0.2;
/// Two times are alike within this factor.
const ALIKE: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Factor {
    LoadBalance,
    Serialisation,
    Transfer,
    Computation,
}

impl Factor {
    fn of(self, table: &Table) -> f64 {
        match self {
            Self::LoadBalance => table.parallel.load_balance,
            Self::Serialisation => table.parallel.serialisation,
            Self::Transfer => table.parallel.transfer,
            Self::Computation => table.computation.unwrap_or(1.0),
        }
    }
}

/// How one efficiency falls from the smallest size to the largest.
#[derive(Clone, Debug)]
pub(super) struct Fall {
    pub factor: Factor,
    kind: Loss,
    sizes: [Size; 2],
    behind: Vec<Excess>,
    callers: usize,
    mode: Option<Mode>,
    /// The factor by which a time would change at best.
    ideal: f64,
}

#[derive(Clone, Debug)]
pub(super) enum Bottleneck {
    Fall(Box<Fall>),
    /// With the two largest parts, and what the size counts.
    Forecast(Outlook, Vec<Function>, &'static str),
    TooFewSizes(usize),
}

/// The steepest first.
pub(super) fn falls(runs: &[Size], costs: [&Costs; 2], mode: Option<Mode>) -> Vec<Fall> {
    let sizes = [runs[0].clone(), runs[runs.len() - 1].clone()];
    // In a window, a part would at best keep its share.
    let ideal = mode
        .map_or(ratio(sizes[1].time, sizes[0].time, 1.0), |mode| mode.ideal(costs[0].size, costs[1].size));
    let factors = [
        (Factor::LoadBalance, Loss::Skew),
        (Factor::Serialisation, Loss::Skew),
        (Factor::Transfer, Loss::Transfer),
        (Factor::Computation, Loss::Work),
    ];
    let fall = |(factor, loss): (Factor, Loss)| {
        let falls = factor.of(&sizes[1].efficiency) <= (1.0 - NOTABLE) * factor.of(&sizes[0].efficiency);
        let mut behind = excesses(costs, if falls { ideal } else { 0.0 }, loss);
        let least = LEAST_SHARE * behind.iter().map(|own| own.time).sum::<f64>();
        behind.retain(|own| own.time >= least);
        behind.truncate(NAMED_FUNCTIONS);
        Fall { factor, kind: loss, sizes: sizes.clone(), behind, callers: costs[1].callers, mode, ideal }
    };
    let falls = factors.into_iter().map(fall).filter(|fall| fall.loss() >= NOTABLE || fall.last() < POOR);
    falls.sorted_by(|a, b| b.urgency().total_cmp(&a.urgency())).collect()
}

/// `outlook` is None if none was asked for.
pub(super) fn findings(
    falls: Vec<Fall>,
    outlook: Option<Option<Outlook>>,
    functions: &[Function],
    runs: &[Size],
    unit: TimeUnit,
) -> Vec<Finding> {
    let forecast = outlook.map(|outlook| match outlook {
        Some(outlook) => Bottleneck::Forecast(
            outlook,
            functions.iter().take(2).cloned().collect(),
            runs[runs.len() - 1].noun(),
        ),
        None => Bottleneck::TooFewSizes(runs.len()),
    });
    // Uneven work lowers load balance or serialisation, by whether it stays on the same ranks.
    let falls = falls.into_iter().unique_by(|fall| fall.kind);
    let all = falls.map(|fall| Bottleneck::Fall(Box::new(fall))).chain(forecast);
    all.map(|own| Finding::of(Claim::Bottleneck(Box::new(own)), unit)).collect()
}

impl Fall {
    fn last(&self) -> f64 {
        self.factor.of(&self.sizes[1].efficiency)
    }

    /// What falls comes before what is only poor.
    fn urgency(&self) -> f64 {
        if self.loss() >= NOTABLE { 1.0 + self.loss() } else { 1.0 - self.last() }
    }

    fn loss(&self) -> f64 {
        1.0 - ratio(self.last(), self.factor.of(&self.sizes[0].efficiency), 1.0)
    }

    fn text(&self, unit: TimeUnit) -> String {
        let [from, to] = self.sizes.each_ref().map(|size| percent(self.factor.of(&size.efficiency)));
        let (name, meaning) = match self.factor {
            Factor::LoadBalance => ("Load balance", "some ranks have more work than others"),
            Factor::Serialisation => {
                ("Serialisation efficiency", "ranks take turns, or the slowest changes from step to step")
            }
            Factor::Transfer => ("Transfer efficiency", "moving data takes more of the time"),
            Factor::Computation => ("Computation efficiency", "the work takes longer in all"),
        };
        let causes = self.behind.iter().map(|excess| format!(" {}", self.cause(excess, unit))).join("");
        let course = if self.loss() >= NOTABLE {
            format!("falls from {from} to {to}")
        } else {
            format!("is only {to}")
        };
        let spread = if causes.is_empty() { " No single function stands out." } else { "" };
        format!("{name} {course}: {meaning}{}.{causes}{spread}", self.by_counters().unwrap_or_default())
    }

    fn by_counters(&self) -> Option<String> {
        let Table { instructions, ipc, frequency, .. } = self.sizes[1].efficiency;
        let parts = [
            (instructions?, "more instructions"),
            (ipc?, "fewer instructions per cycle"),
            (frequency?, "a lower clock rate"),
        ];
        let (_, words) = parts.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        (self.factor == Factor::Computation).then(|| format!(", most of all through {words}"))
    }

    fn cause(&self, Excess { item, at, critical, mean, .. }: &Excess, unit: TimeUnit) -> String {
        let (name, time) = (label(item, at), |time| unit.duration(time));
        let name = if item.kind == Kind::Other || name.starts_with(crate::model::COMPUTATION) {
            capital(&name)
        } else {
            name
        };
        let [small, large] = self.sizes.each_ref().map(|size| size.workers);
        let stays = |[before, after]: [f64; 2]| {
            self.mode == Some(Mode::Strong) && (1.0 / ALIKE..ALIKE).contains(&ratio(after, before, 0.0))
        };
        match self.factor {
            _ if item.kind == Kind::NoCore => format!(
                "A rank waits {} for a core, so the job has fewer cores than it needs.",
                time(mean[1])
            ),
            Factor::Transfer => format!(
                "{name} goes from {} to {}, without its waiting.",
                time(critical[0]),
                time(critical[1])
            ),
            Factor::Computation if stays(*mean) && large as f64 >= ALIKE * ALIKE * small as f64 => {
                format!(
                    "{name} is a serial part that all ranks repeat: it takes {} at any size.",
                    time(mean[1])
                )
            }
            Factor::Computation => {
                format!(
                    "{name} takes {} per rank, where {} would be ideal.",
                    time(mean[1]),
                    time(mean[0] * self.ideal)
                )
            }
            _ if mean[1] * (self.callers as f64) < ALIKE * critical[1] => {
                format!(
                    "{name} is a serial part: it runs on one rank at a time, for {}, while the rest wait.",
                    time(critical[1])
                )
            }
            _ => format!(
                "{name} is uneven: {} on the slowest rank, and {} on the mean.",
                time(critical[1]),
                time(mean[1])
            ),
        }
    }
}

fn forecast(outlook: &Outlook, leaders: &[Function], noun: &str, unit: TimeUnit) -> String {
    let range = |Forecast { time, least, most }| {
        format!("{} ({} to {})", unit.duration(time), unit.duration(least), unit.duration(most))
    };
    let (first, own) = (&leaders[0], leaders[0].forecast.unwrap_or_default());
    let rival = leaders.get(1).filter(|second| second.forecast.is_some_and(|other| other.most >= own.least));
    let rival = rival.map(|second| {
        format!(" The data cannot rule out that {} takes more.", label(&second.item, &second.at))
    });
    format!(
        "At {} {noun}s, {} would dominate, with {} of a run of {}.{}",
        count(outlook.workers.into()),
        label(&first.item, &first.at),
        range(own),
        range(outlook.whole),
        rival.unwrap_or_default()
    )
}

impl Wording for Bottleneck {
    fn topic(&self) -> &'static str {
        "scaling"
    }

    fn evidence(&self) -> Evidence {
        let Self::Fall(fall) = self else { return Evidence::default() };
        let parts = fall.behind.iter().map(|own| own.item.name.clone());
        Evidence::at(Sight::Efficiency(fall.factor, parts.collect()))
    }

    fn text(&self, unit: TimeUnit) -> String {
        match self {
            Self::Fall(fall) => fall.text(unit),
            Self::Forecast(outlook, leaders, noun) => forecast(outlook, leaders, noun, unit),
            Self::TooFewSizes(sizes) => {
                format!(
                    "No forecast: {sizes} sizes are too few to extrapolate from. It takes at least {LEAST_SIZES}."
                )
            }
        }
    }

    fn time_at_stake(&self) -> Option<f64> {
        let Self::Fall(fall) = self else { return None };
        Some((1.0 - fall.last()) * fall.sizes[1].time * fall.sizes[1].ranks as f64)
    }

    fn function(&self) -> Option<&str> {
        let item = match self {
            Self::Fall(fall) => &fall.behind.first()?.item,
            Self::Forecast(_, leaders, _) => &leaders[0].item,
            Self::TooFewSizes(_) => return None,
        };
        (!matches!(item.kind, Kind::NoCore | Kind::Other)).then_some(&item.name)
    }
}

//! Sentences that sum up a summary's own tables, whether or not anything is wrong.

use super::evidence::{Evidence, Sight};
use super::finding::Wording;
use crate::analysis::contents::functions::FunctionProfile;
use crate::analysis::contents::messages::MessagePair;
use crate::analysis::contents::profile::{Balance, StateProfile};
use crate::analysis::words::{count, counted, percent, shorten};
use crate::model::TimeUnit;

#[derive(Clone, Debug)]
pub(super) enum Remark {
    /// With its share of the time of all functions.
    Hottest {
        function: Box<FunctionProfile>,
        share: f64,
    },
    /// With the first of those that take more time, but are alone in their containers.
    MostTime {
        top: StateProfile,
        label: Option<String>,
    },
    Balance(Balance),
    /// With the mean number of messages of all pairs.
    BusyPair {
        pair: MessagePair,
        mean: f64,
    },
}

impl Wording for Remark {
    fn topic(&self) -> &'static str {
        match self {
            Self::Hottest { .. } | Self::MostTime { .. } => "profile",
            Self::Balance(_) => "balance",
            Self::BusyPair { .. } => "messages",
        }
    }

    fn text(&self, unit: TimeUnit) -> String {
        match self {
            Self::Hottest { function, share } => hottest(function, *share, unit),
            Self::MostTime { top, label } => most_time(top, label.as_deref(), unit),
            Self::Balance(found) => balance(found, unit),
            Self::BusyPair { pair, mean } => busy_pair(pair, *mean),
        }
    }

    fn function(&self) -> Option<&str> {
        if let Self::Hottest { function, .. } = self { Some(&function.name) } else { None }
    }

    fn evidence(&self) -> Evidence {
        Evidence::at(match self {
            Self::Hottest { function, .. } => Sight::Function(function.name.clone(), Vec::new()),
            // A database has no states to show.
            Self::MostTime { top, .. } if !top.busiest.is_empty() => Sight::Named(top.name.clone()),
            Self::BusyPair { pair, .. } => Sight::Pair(pair.from.clone(), pair.to.clone()),
            Self::MostTime { .. } | Self::Balance(_) => Sight::Nothing,
        })
    }
}

/// A rank's time is remarked on from this many times the mean.
const UNEVEN: f64 = 1.5;

fn hottest(function: &FunctionProfile, share: f64, unit: TimeUnit) -> String {
    /// Its time off the processor or in the kernel is told from this share.
    const LARGE: f64 = 0.2;
    let FunctionProfile { name, at, own, blocked, kernel, .. } = function;
    let mut text = format!(
        "The program's hottest function is {}: {}, {} of the sampled time.",
        at.after(name),
        unit.duration(*own),
        percent(share)
    );
    for (time, words) in [(blocked, "blocked"), (kernel, "in the kernel")] {
        if *time >= LARGE * own {
            text += &format!(" It is {words} for {} of that.", percent(time / own));
        }
    }
    if let Some(ranks) = function.ranks.as_ref().filter(|ranks| ranks.is_sure && ranks.imbalance() >= UNEVEN)
    {
        text += &format!(" {} has {:.1} times the mean.", shorten(&ranks.busiest), ranks.imbalance());
    }
    if function.few_samples {
        text += &format!(" This rests on only {}.", counted(function.samples, "sample"));
    }
    text
}

fn busy_pair(pair: &MessagePair, mean: f64) -> String {
    let (from, to, number) = (shorten(&pair.from), shorten(&pair.to), count(pair.count));
    // The target of a get sends nothing.
    let traffic = match pair.one_sided {
        0 => format!("{from} sends {to} {number} messages"),
        all if all == pair.count => format!("{number} one-sided accesses move data from {from} to {to}"),
        _ => format!("{number} messages and one-sided accesses move data from {from} to {to}"),
    };
    format!("{traffic}, {:.1} times the mean of all pairs.", pair.count as f64 / mean)
}

fn most_time(top: &StateProfile, label: Option<&str>, unit: TimeUnit) -> String {
    let (name, time, share) = (shorten(&top.name), unit.duration(top.exclusive), percent(top.share));
    let apart =
        label.map(|own| format!("Apart from what is alone in its container, as {} is, ", shorten(own)));
    let mut text = format!(
        "{}{name} takes the most time: {time} over all containers, {share} of all states of the type {}.",
        apart.unwrap_or_default(),
        shorten(&top.type_name)
    );
    if top.imbalance >= UNEVEN {
        text += &format!(" {} has {:.1} times the mean.", shorten(&top.busiest), top.imbalance);
    }
    text
}

fn balance(
    Balance { ranks, mpi_share, imbalance, most, idle_threads, .. }: &Balance,
    unit: TimeUnit,
) -> String {
    const UNEVEN: f64 = 1.1;
    const IDLE: f64 = 0.1;
    let mut text =
        format!("MPI calls take {} of the time of {}.", percent(*mpi_share), counted(*ranks, "rank"));
    if *imbalance >= UNEVEN {
        let (most, time) = (shorten(&most.container), unit.duration(most.time));
        text += &format!(" The rest is uneven: {most} works for {time}, {imbalance:.1} times the mean.");
    }
    if let Some(idle) = idle_threads.filter(|&idle| idle >= IDLE) {
        text += &format!(" Outside MPI, threads have no work for {} of the time.", percent(idle));
    }
    text
}

//! The finding on all waiting at one place, with the delays that caused most of it.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::evidence::{CauseShare, Evidence};
use super::finding::{NOTABLE, Wording};
use super::waits::MAY_HAVE_WAITED;
use crate::analysis::anomalies::Detection;
use crate::analysis::waits::report::{Account, Holdup, WaitCause, Who};
use crate::analysis::words::{capital, in_a_row, percent, short_name, without_offsets};
use crate::model::{ContainerId, PathId, Run, Scope, TimeUnit};

/// A finding names this many delays at most, each with at least [`LEAST_SHARE`] of its waiting.
const NAMED_DELAYS: usize = 2;
const LEAST_SHARE: f64 = 0.1;

/// Much was waited at one place.
#[derive(Clone, Debug)]
pub(super) struct Waited {
    pub place: String,
    pub time: f64,
    share_of_run: f64,
    /// What that share is of.
    scope: Scope,
    /// Whether other findings explain more of the waiting there.
    is_rest: bool,
    delays: Vec<Delay>,
    /// All that have a part in it.
    shares: Vec<CauseShare>,
    /// All that were late.
    pub calls: Vec<(ContainerId, PathId)>,
}

#[derive(Clone, Debug)]
struct Delay {
    /// None if it stands for several.
    cause: Option<usize>,
    who: Who,
    place: String,
    calls: Option<(ContainerId, PathId)>,
    /// Its part of the waiting.
    time: f64,
    /// The worst anomaly among its calls, as a multiple of the usual time.
    slowdown: Option<f64>,
    /// The functions that have most of it between them.
    sharers: Vec<String>,
    may_have_waited: bool,
}

impl Waited {
    /// The rank that caused most of it, if one did.
    pub fn main_rank(&self) -> Option<u32> {
        let rank = self.delays.first()?.who.rank;
        let own = self.delays.iter().filter(|delay| delay.who.rank == rank).map(|delay| delay.time);
        rank.filter(|_| own.sum::<f64>() > self.time / 2.0)
    }

    pub fn names(&self, calls: (ContainerId, PathId)) -> bool {
        self.delays.iter().any(|delay| delay.calls == Some(calls))
    }

    /// A little waiting that all ranks cause each other is the jitter of any machine.
    pub fn is_jitter(&self) -> bool {
        const JITTER: f64 = 0.05;
        const CLEAR: f64 = 0.75;
        self.share_of_run < JITTER && self.delays.first().is_none_or(|delay| delay.time < CLEAR * self.time)
    }

    /// Without the delays that are `explained` for the most part. None if no notable rest has a delay to name.
    pub fn without(&self, explained: impl Fn(&(ContainerId, PathId)) -> f64) -> Option<Self> {
        let is_told =
            |delay: &Delay| delay.calls.as_ref().is_some_and(|calls| explained(calls) > delay.time / 2.0);
        let (told, delays): (Vec<_>, Vec<_>) = self.delays.iter().cloned().partition(is_told);
        if told.is_empty() {
            return Some(self.clone());
        }
        let time = self.time - told.iter().map(|delay| delay.time).sum::<f64>();
        let share_of_run = self.share_of_run * time / self.time;
        (share_of_run > NOTABLE && !delays.is_empty()).then(|| Self {
            time,
            share_of_run,
            is_rest: true,
            delays,
            shares: self
                .shares
                .iter()
                .filter(|own| told.iter().all(|delay| delay.cause != Some(own.index)))
                .cloned()
                .collect(),
            ..self.clone()
        })
    }

    /// Without the part of the causes that are `told` elsewhere.
    pub fn at(
        holdup: &Holdup,
        told: &HashSet<usize>,
        account: &Account,
        detection: &Detection,
        run: &Run,
    ) -> Self {
        let (elsewhere, shares): (Vec<_>, Vec<_>) =
            holdup.shares.iter().partition(|share| told.contains(&share.0));
        let whole = holdup.time - elsewhere.iter().map(|(_, time)| time).sum::<f64>();
        let delay = |&(index, time): &(usize, f64)| {
            let cause = &account.causes[index];
            Delay {
                cause: Some(index),
                who: cause.who.clone(),
                place: cause.at.place.clone(),
                calls: cause.calls,
                sharers: cause.sharers.clone(),
                time,
                slowdown: slowdown(cause, detection),
                may_have_waited: cause.may_have_waited,
            }
        };
        let large = shares.iter().filter(|&&(_, time)| time >= whole * LEAST_SHARE);
        let mut delays = Vec::from_iter(large.take(NAMED_DELAYS).map(delay));
        // Among hundreds of operators, none may stand out.
        if run.courses().is_some() && delays.iter().map(|delay| delay.time).sum::<f64>() < whole / 2.0 {
            delays =
                spread_delay(&shares, account, whole, delays.is_empty()).map_or(delays, |delay| vec![delay]);
        }
        Self {
            place: holdup.place.clone(),
            time: whole,
            is_rest: !elsewhere.is_empty(),
            calls: shares.iter().filter_map(|&(cause, _)| account.causes[cause].calls).collect(),
            share_of_run: whole / account.lifetimes,
            scope: run.scope(),
            delays,
            shares: shares
                .iter()
                .map(|&(index, time)| CauseShare::new(index, &account.causes[index], time))
                .collect(),
        }
    }
}

/// The innermost function below which one rank caused most of the waiting.
fn spread_delay(shares: &[(usize, f64)], account: &Account, whole: f64, may_be_vague: bool) -> Option<Delay> {
    let mut times = IndexMap::<(Option<u32>, PathId), (f64, &WaitCause)>::new();
    for &(cause, time) in shares.iter().filter(|share| !account.causes[share.0].may_have_waited) {
        let cause = &account.causes[cause];
        for path in cause.at.frames.lineage().chain([PathId::ROOT]) {
            times.entry((cause.who.rank, path)).or_insert((0.0, cause)).0 += time;
        }
    }
    // A callee's id is above its caller's.
    let (&(_, path), &(time, cause)) =
        times.iter().filter(|(_, own)| own.0 > whole / 2.0).max_by_key(|(key, _)| key.1)?;
    let place = match path {
        PathId::ROOT => may_be_vague.then(|| "many operators".into())?,
        _ => format!("{} and what it calls", cause.at.frames.name_of(path)),
    };
    Some(Delay {
        cause: None,
        who: cause.who.clone(),
        place,
        calls: None,
        time,
        slowdown: None,
        sharers: Vec::new(),
        may_have_waited: false,
    })
}

fn slowdown(cause: &WaitCause, detection: &Detection) -> Option<f64> {
    let calls = cause.calls?;
    let worst =
        detection.get(detection.worst(1, |anomaly| (anomaly.container, anomaly.path) == calls).pop()?)?;
    (worst.usual > 0.0).then(|| worst.severity / f64::from(worst.usual))
}

impl Wording for Waited {
    fn topic(&self) -> &'static str {
        "waits"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let (time, share) = (unit.duration(self.time), percent(self.share_of_run));
        let rest = if self.is_rest { ", beyond what other findings explain" } else { "" };
        let who = capital(self.scope.waiters("ranks"));
        let mut text =
            format!("{who} waited {time} ({share} of the {}) in {}{rest}.", self.scope, self.place);
        for Delay { who, place, time, slowdown, sharers, may_have_waited, .. } in &self.delays {
            let share = time / self.time;
            if *may_have_waited {
                text += &format!(
                    " {} of it came through {}, in {place}, where it {MAY_HAVE_WAITED}.",
                    percent(share),
                    who.name()
                );
                continue;
            }
            text += &format!(" {} caused {} of it, in {place}", capital(&who.name()), percent(share));
            if let Some(slowdown) = slowdown {
                text += &format!(", up to {slowdown:.0} times slower than usual");
            }
            text += ".";
            if !sharers.is_empty() {
                let names = in_a_row(sharers.iter().map(|name| short_name(name)));
                text += &format!(" It spent most of that in {names}.");
            }
        }
        without_offsets(&text)
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.time)
    }

    fn evidence(&self) -> Evidence {
        Evidence::of_causes(&self.shares, Some(&self.place))
    }
}

//! The findings on slow ranks, tiny messages, polling, I/O and drifting steps. Each joins an earlier finding
//! that has the same cause, or else stands by itself.

use itertools::Itertools;

use super::evidence::{CauseShare, Evidence, Row, Sight};
use super::files;
use super::finding::{Claim, Finding, NOTABLE, Wording};
use super::retold::stall;
use super::waits::Waits;
use crate::analysis::checks::files::{Io, Target};
use crate::analysis::checks::floods::Flood;
use crate::analysis::checks::laggards::Laggards;
use crate::analysis::checks::polling::Polling;
use crate::analysis::frames::Frames;
use crate::analysis::places::CallSite;
use crate::analysis::sampled::Reason;
use crate::analysis::steps::Steps;
use crate::analysis::total::ratio;
use crate::analysis::waits::report::WaitCause;
use crate::analysis::words::{
    bytes, capital, count, counted, percent, rank_list, short_name, shorten, without_offsets,
};
use crate::model::{Run, Scope, TimeUnit};

/// Any program pays something for its messages and polls. They are a finding from this share of the run.
const COSTLY: f64 = 0.03;

#[derive(Clone, Debug)]
pub(super) struct Check {
    what: What,
    time: f64,
    share_of_run: f64,
    scope: Scope,
}

#[derive(Clone, Debug)]
enum What {
    /// With the places or functions that have most of their extra time.
    Laggards(Laggards, Vec<String>, Vec<CauseShare>),
    Flood(Flood),
    Polling(Polling),
    Io(Io),
    /// With the function that grows most.
    Drift(Steps, Option<String>),
}

impl Check {
    /// A rank without a core seems slow, and so does a poll that gives its core away.
    pub fn may_come_of_crowding(&self) -> bool {
        matches!(self.what, What::Laggards(..) | What::Polling(_))
    }

    /// Whether a finding only tells of slow calls among those that this one is about.
    fn includes(&self, finding: &Finding) -> bool {
        let is_about = |call: &str| match &finding.claim {
            Claim::Stall(own) => names(&own.episodes.worst.function, call),
            Claim::Waiting(own) => names(&own.place, call),
            _ => false,
        };
        let is_among = match &self.what {
            What::Flood(own) => own.calls.iter().any(|call| is_about(call)),
            What::Polling(own) => is_about(&own.site.call),
            What::Io(_) => stall(finding).is_some_and(|own| own.episodes.is_on_file),
            What::Laggards(..) | What::Drift(..) => false,
        };
        is_among && finding.time < Some(self.time)
    }
}

/// Whether a text has a call's whole name, which `MPI_Sendrecv` has not of `MPI_Send`.
fn names(text: &str, call: &str) -> bool {
    let goes_on = |at: usize| text[at..].starts_with(|next: char| next.is_alphanumeric() || next == '_');
    text.match_indices(call).any(|(at, _)| !goes_on(at + call.len()))
}

pub(super) struct Checks<'a> {
    pub run: &'a Run,
    pub waits: Option<&'a Waits>,
    pub findings: Vec<Finding>,
}

/// What the checks have found.
pub(super) struct Checked {
    pub laggards: Option<Laggards>,
    pub flood: Option<Flood>,
    pub polling: Option<Polling>,
    pub io: Option<Io>,
    /// What has most of the growth of drifting steps.
    pub growth: Option<String>,
}

impl Checks<'_> {
    pub fn add_all(
        mut self,
        Checked { laggards, flood, polling, io, growth }: Checked,
        steps: Option<&Steps>,
    ) -> Vec<Finding> {
        laggards.into_iter().for_each(|own| self.add_laggards(own));
        flood.into_iter().for_each(|own| self.add(own.time, COSTLY, What::Flood(own)));
        polling.into_iter().for_each(|own| self.add_polling(own));
        io.into_iter().for_each(|own| self.add_io(own));
        if let Some(steps) = steps {
            self.add_drift(steps, growth);
        }
        self.findings
    }

    fn add(&mut self, time: f64, least: f64, what: What) {
        let check = Check {
            what,
            time,
            share_of_run: ratio(time, self.run.thread_time(), 0.0),
            scope: self.run.scope(),
        };
        if check.share_of_run >= least {
            self.findings.retain(|finding| !check.includes(finding));
            self.findings.push(Finding::of(Claim::Check(Box::new(check)), self.run.time_unit()));
        }
    }

    fn add_laggards(&mut self, laggards: Laggards) {
        /// A finding that has this share of their cost says enough of where they lose it.
        const MOST: f64 = 2.0 / 3.0;
        let is_theirs = |rank: &u32| laggards.ranks.binary_search(rank).is_ok();
        let all = self.waits.iter().flat_map(|waits| &waits.causes).enumerate();
        let theirs =
            all.filter(|(_, own)| !own.may_have_waited && own.who.rank.as_ref().is_some_and(is_theirs));
        let (shares, causes): (Vec<_>, Vec<_>) =
            theirs.map(|(index, own)| (CauseShare::new(index, own, own.cost), own)).unzip();
        let cost: f64 = causes.iter().map(|own| own.cost).sum();
        let blames_them = |finding: &Finding| match &finding.claim {
            Claim::Culprit(culprit) => culprit.ranks.iter().all(is_theirs),
            Claim::Waiting(waited) => waited.main_rank().as_ref().is_some_and(is_theirs),
            _ => false,
        };
        let says_enough = |own: &&mut Finding| {
            blames_them(own) && matches!(own.claim, Claim::Culprit(_)) && own.time >= Some(MOST * cost)
        };
        if let Some(finding) = self.findings.iter_mut().find(says_enough) {
            // The stalls of ranks that were not chosen have no findings of their own, and may be part of this one.
            let scope = self.run.scope();
            let always = format!(" That holds throughout the {}.{}", scope.times(), hosts(&laggards));
            return finding.text.extend((!scope.has_ranks).then_some(always));
        }
        let stalled: f64 = self
            .findings
            .iter()
            .filter_map(stall)
            .filter(|own| own.episodes.ranks.iter().all(is_theirs))
            .map(|own| own.episodes.waited)
            .sum();
        if stalled < cost / 2.0 && cost >= NOTABLE * self.run.thread_time() {
            let place = |own: &WaitCause| match (&own.function, own.reason) {
                (None, Some(Reason::Preempted)) => "waiting for a core".into(),
                (Some(name), _) => short_name(name).into(),
                (None, _) => without_offsets(&own.at.place),
            };
            let places = causes.iter().map(|own| (place(own), own.cost));
            let places = places.into_grouping_map().sum().into_iter().filter(|&(_, own)| own >= cost / 5.0);
            let places = places
                .sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)))
                .take(2)
                .map(|(place, own)| format!("{} in {}", percent(own / cost), shorten(&place)));
            self.findings.retain(|finding| !blames_them(finding));
            self.add(cost, NOTABLE, What::Laggards(laggards, places.collect(), shares));
        }
    }

    /// Polling for a late rank is that rank's fault, and is told with it.
    fn add_polling(&mut self, polling: Polling) {
        let place = polling.site.at.brief();
        let waiting = self.waits.iter().flat_map(|waits| &waits.waiting);
        let is_there = |frames: &Frames| {
            frames.location() == place
                && frames.to_vec().last().is_some_and(|name| name.starts_with(&polling.site.call))
        };
        let waited: f64 = waiting.filter(|own| is_there(&own.at.frames)).map(|own| own.time).sum();
        if waited < polling.time / 2.0 {
            return self.add(polling.time - waited, COSTLY, What::Polling(polling));
        }
        let is_cause = |own: &&mut Finding| {
            own.time >= Some(waited / 2.0) && polling.time >= COSTLY * self.run.thread_time()
        };
        if let Some(finding) = self
            .findings
            .iter_mut()
            .filter(is_cause)
            .max_by(|a, b| a.time.unwrap_or(0.0).total_cmp(&b.time.unwrap_or(0.0)))
        {
            let (ranks, site) = (rank_list(&Vec::from_iter(polling.ranks)), polling.site.brief());
            finding.text += &format!(
                " While waiting, {ranks} polled in vain {} in all, in {site}.",
                counted(polling.failures, "time")
            );
        }
    }

    fn add_io(&mut self, io: Io) {
        let function = if let Target::Function(name, _) = &io.shares[0].target { Some(name) } else { None };
        let spent_in = |finding: &Finding| {
            stall(finding).map_or(finding.function.clone(), |own| own.episodes.worst.spent_in.clone())
        };
        let is_same = |own: &&mut Finding| {
            function.is_some() && spent_in(own).as_ref() == function && own.time >= Some(io.time / 2.0)
        };
        match self.findings.iter_mut().find(is_same) {
            // A single stall has told its bytes.
            Some(finding) if stall(finding).is_some_and(|own| own.episodes.count == 1) => {}
            Some(finding) => {
                let (time, unit) = (self.run.time_unit().duration(io.time), self.run.time_unit());
                finding.text +=
                    &format!(" I/O takes {time} in all{}.", files::traffic_outside_mpi(&io, unit));
            }
            None => self.add(io.time, NOTABLE, What::Io(io)),
        }
    }

    fn add_drift(&mut self, steps: &Steps, growth: Option<String>) {
        let Some(lost) = steps.drift() else { return };
        let time = ratio(lost, self.run.duration(), 0.0) * self.run.thread_time();
        self.add(time, NOTABLE, What::Drift(steps.clone(), growth));
    }
}

fn hosts(Laggards { hosts, .. }: &Laggards) -> String {
    match &hosts[..] {
        [] => String::new(),
        [host] => format!(" They are all the ranks of {}, so look at that node.", shorten(host)),
        [host, others @ ..] => format!(
            " They are all the ranks of {} and {}.",
            shorten(host),
            counted(others.len() as u64, "other node")
        ),
    }
}

fn who(ranks: &[u32]) -> String {
    if ranks.is_empty() { "the ranks".into() } else { rank_list(ranks) }
}

/// The last part comes first.
fn evidence_of_drift(steps: &Steps) -> Evidence {
    let row = |(part, &time): (usize, &f64)| {
        let [first, end] = [part, part + 1].map(|part| (part * steps.count).div_ceil(steps.course.len()));
        let what = format!("steps {} to {}", count(first as u64 + 1), count(end as u64));
        Row { what, time, sight: Sight::Time(steps.rank, (steps.edges[first], steps.edges[end])) }
    };
    let rows = Vec::from_iter(steps.course.iter().enumerate().rev().map(row));
    Evidence { sight: Sight::Step(steps.count), measure: "usual step", rows, adds_up: false }
}

impl Wording for Check {
    fn topic(&self) -> &'static str {
        match self.what {
            What::Laggards(..) => "waits",
            What::Flood(_) => "messages",
            What::Polling(_) => "polls",
            What::Io(_) => "files",
            What::Drift(..) => "steps",
        }
    }

    fn text(&self, unit: TimeUnit) -> String {
        /// Beyond this factor, the other ranks hardly work at all.
        const HUGE: f64 = 20.0;
        let stake =
            format!("{} ({} of the {})", unit.duration(self.time), percent(self.share_of_run), self.scope);
        let who = |ranks: &[u32]| capital(&who(ranks));
        match &self.what {
            What::Laggards(own, places, _) => {
                let factor = if own.factor < HUGE {
                    format!("{:.1} times as long as", own.factor)
                } else {
                    "far longer than".into()
                };
                let places =
                    if places.is_empty() { "spread over many places".into() } else { places.join(", and ") };
                format!(
                    "{} worked {factor} the median rank throughout, and made {} wait {stake}. That time is {places}.{}",
                    who(&own.ranks),
                    self.scope.waiters("the others"),
                    hosts(own)
                )
            }
            What::Flood(Flood { site, ranks, count: messages, bytes: all, are_collectives, .. }) => format!(
                "{} {} {} {} of only {} each in {}, whose calls took {stake}. Fewer and larger ones would cost less.",
                who(ranks),
                if *are_collectives { "joined" } else { "sent" },
                count(if *are_collectives { messages / ranks.len().max(1) as u64 } else { *messages }),
                if *are_collectives { "collectives" } else { "messages" },
                bytes(all / messages),
                site.brief()
            ),
            What::Polling(Polling { site, ranks, failures, .. }) => format!(
                "{} spent {stake} polling in vain: {} of {} found nothing.",
                who(&Vec::from_iter(ranks.iter().copied())),
                counted(*failures, "call"),
                site.brief()
            ),
            What::Io(io) => {
                format!("{} spent {stake} on I/O: {}.", who(&io.ranks), files::in_words(io, unit))
            }
            What::Drift(Steps { course, .. }, function) => format!(
                "The steps grow from {} to {}, which costs the ranks together {stake}.{}",
                unit.duration(course[0]),
                unit.duration(course[course.len() - 1]),
                function
                    .as_ref()
                    .map(|name| format!(" Most of the growth is in {name}."))
                    .unwrap_or_default()
            ),
        }
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.time)
    }

    fn evidence(&self) -> Evidence {
        let at_site = |site: &CallSite, ranks: Vec<u32>| {
            let (what, sight) =
                (format!("{} on {}", site.brief(), who(&ranks)), Sight::Site(site.clone(), ranks));
            Evidence::summed(sight.clone(), "time", [Row { what, time: self.time, sight }])
        };
        match &self.what {
            What::Laggards(.., shares) => Evidence::of_causes(shares, None),
            What::Flood(own) => at_site(&own.site, own.ranks.clone()),
            What::Polling(own) => at_site(&own.site, own.ranks.iter().copied().collect()),
            What::Io(io) => files::evidence(io),
            What::Drift(steps, _) => evidence_of_drift(steps),
        }
    }
}

#[test]
fn a_call_is_not_named_by_a_longer_one() {
    let texts = ["MPI_Send", "MPI_Send()  ", "halo > MPI_Send (a.c:3)", "MPI_Sendrecv", "MPI_Send_init"];
    assert_eq!(texts.map(|text| names(text, "MPI_Send")), [true, true, true, false, false]);
}

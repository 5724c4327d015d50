//! The findings on anomalies, where their causes or their victims are known: one for each cause.

use super::culprits::seat_in_words;
use super::evidence::{Evidence, Row, Sight};
use super::finding::{NOTABLE, Wording};
use crate::analysis::anomalies::episodes::Episodes;
use crate::analysis::anomalies::report::{Describer, OneAnomaly};
use crate::analysis::anomalies::selection::Filter;
use crate::analysis::sampled::{Reason, Usage};
use crate::analysis::words::{bytes, capital, count, counted, percent, rank_list, shorten, without_offsets};
use crate::model::{Scope, TimeUnit};

const MOST_FINDINGS: usize = 6;
/// A figure is told from this share of the call.
const WORTH_TELLING: f64 = 0.1;
/// Fewer bytes are a message or a line of a log, and do not explain a stall.
const LEAST_BYTES: f64 = 4096.0;

#[derive(Clone, Debug)]
pub(super) struct Stall {
    pub episodes: Episodes,
    share_of_run: f64,
    /// What that share is of.
    scope: Scope,
}

pub(super) fn stalls(describer: &Describer, filter: &Filter) -> impl Iterator<Item = Stall> + use<> {
    let (run, scope) = (describer.run.thread_time(), describer.run.scope());
    let found = describer.episodes(filter, NOTABLE * run, MOST_FINDINGS).into_iter();
    found.map(move |episodes| Stall {
        share_of_run: (episodes.time_lost + episodes.waited) / run,
        scope,
        episodes,
    })
}

impl Stall {
    pub fn lost_per_rank(&self) -> f64 {
        self.episodes.time_lost / self.episodes.ranks.len().max(1) as f64
    }

    /// Among very many very short calls, interrupts make some slow.
    pub fn is_jitter(&self, unit: TimeUnit) -> bool {
        const LEAST_CALLS: u64 = 100;
        /// Both in seconds.
        const MOST_USUAL: f64 = 10e-6;
        const MOST_MEAN_LOSS: f64 = 0.5e-3;
        let (Episodes { count, time_lost, worst, .. }, second) =
            (&self.episodes, TimeUnit::Seconds.size_in(unit));
        *count >= LEAST_CALLS
            && worst.usual.is_some_and(|usual| f64::from(usual) < MOST_USUAL * second)
            && time_lost / (*count as f64) < MOST_MEAN_LOSS * second
    }
}

impl Reason {
    /// As in JSON.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::PageFaults => "page-faults",
            Self::Blocked => "blocked",
            Self::Preempted => "preempted",
            Self::Waiting => "waiting",
        }
    }
}

impl Wording for Stall {
    fn topic(&self) -> &'static str {
        "anomalies"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let Episodes { count, time_lost, victims, waited, worst, .. } = &self.episodes;
        let who = who(&self.episodes);
        let who = if self.episodes.ranks.is_empty() { who } else { capital(&who) };
        let mut text = format!("{who} lost {} {}", unit.duration(*time_lost), how_and_where(&self.episodes));
        if *count > 1 {
            text += &format!(", in {}", counted(*count, "call"));
        }
        if !victims.is_empty() {
            let victims = rank_list(&Vec::from_iter(victims.iter().copied()));
            text += &format!(", and {victims} waited {} for that", unit.duration(*waited));
        }
        let which =
            if *count > 1 { format!("The worst is {}", worst.id) } else { format!("This is {}", worst.id) };
        text += &format!(
            " ({}{} of the {}). {which}, at time {}.",
            if victims.is_empty() { "" } else { "together " },
            percent(self.share_of_run),
            self.scope,
            unit.duration(worst.start)
        );
        text.extend(why(worst, unit).map(|why| format!(" {why}")));
        text
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.episodes.time_lost + self.episodes.waited)
    }

    /// That of the calls, by which the page selects them.
    fn function(&self) -> Option<&str> {
        Some(&self.episodes.worst.function)
    }

    fn evidence(&self) -> Evidence {
        let Episodes { count, time_lost, victims, waited, worst, slowest, longest_wait, .. } = &self.episodes;
        let listed = slowest.iter().map(|&(number, rank, time)| {
            let (id, on) = (format!("A{number}"), rank.map(|rank| format!(" on rank {rank}")));
            Row { what: format!("{id}{}", on.unwrap_or_default()), time, sight: Sight::Anomaly(id, None) }
        });
        let rest = (*count > slowest.len() as u64).then(|| Row {
            what: counted(count - slowest.len() as u64, "more slow call"),
            time: time_lost - slowest.iter().map(|own| own.2).sum::<f64>(),
            sight: Sight::Nothing,
        });
        let others = longest_wait.filter(|_| *waited > 0.0).map(|(container, span)| {
            let what = match Vec::from_iter(victims.iter().copied()) {
                ranks if ranks.is_empty() => "the calls that waited for that".into(),
                ranks => format!("the calls of {} that waited for that", rank_list(&ranks)),
            };
            Row { what, time: *waited, sight: Sight::Call(container, span) }
        });
        Evidence::summed(
            Sight::Anomaly(worst.id.clone(), None),
            "time lost",
            listed.chain(rest).chain(others),
        )
    }
}

fn who(Episodes { ranks, worst, .. }: &Episodes) -> String {
    if ranks.is_empty() {
        shorten(&worst.container).into()
    } else {
        rank_list(&Vec::from_iter(ranks.iter().copied()))
    }
}

/// For a finding that has told the time already.
pub(super) fn cause_in_words(Stall { episodes, .. }: &Stall) -> String {
    let others = if episodes.victims.is_subset(&episodes.ranks) { "" } else { ", while others wait" };
    format!("The time is lost on {}, {}{others}.", who(episodes), how_and_where(episodes))
}

fn how_and_where(Episodes { seat, place, has_one_place, worst, .. }: &Episodes) -> String {
    let how = match worst.cause {
        Some(Reason::Work) => "to more work ",
        Some(Reason::PageFaults) => "to page faults ",
        Some(Reason::Blocked) => "blocked ",
        Some(Reason::Preempted) if !has_one_place => return "preempted".into(),
        Some(Reason::Preempted) => "preempted ",
        Some(Reason::Waiting) => "waiting ",
        None => "",
    };
    format!(
        "{how}in {}",
        seat.as_ref().map_or_else(|| shorten(&without_offsets(place)).into(), seat_in_words)
    )
}

/// The figures behind an anomaly's cause, in a sentence.
pub(crate) fn why(anomaly: &OneAnomaly, unit: TimeUnit) -> Option<String> {
    let are_telling = anomaly.cause.map_or(!anomaly.is_in_mpi, |cause| cause != Reason::Waiting);
    let Some(own) = anomaly.figures.filter(|_| are_telling) else {
        return anomaly.waited_for.clone();
    };
    let time = |figure: fn(&Usage) -> f64| {
        let usual =
            anomaly.usual_figures.map(|usual| format!(", where {} is usual", unit.duration(figure(&usual))));
        (unit.duration(figure(&own)), usual.unwrap_or_default())
    };
    let is_crowded = own.queued >= WORTH_TELLING * own.time;
    let queueing = is_crowded.then(|| format!(", and waited {} for a core", unit.duration(own.queued)));
    let queueing = queueing.unwrap_or_default();
    Some(match anomaly.cause {
        Some(Reason::Work) => {
            let (own, usual) = time(|usage| usage.cpu);
            format!("It ran for {own}{usual}{queueing}.")
        }
        Some(Reason::PageFaults) => {
            format!("{}{queueing}.", page_faults(&own, anomaly.usual_figures.as_ref()))
        }
        Some(Reason::Blocked) => blocked(&own, unit),
        Some(Reason::Preempted) if own.stolen > own.queued => {
            format!(
                "For {} it neither ran nor slept, as when a hypervisor takes the core.",
                unit.duration(own.stolen)
            )
        }
        Some(Reason::Preempted) => {
            let (own, usual) = time(|usage| usage.queued);
            format!("It waited {own} for a core{usual}.")
        }
        _ => format!("The figures show no single cause: {}.", parts(&own, unit)),
    })
}

fn page_faults(own: &Usage, usual: Option<&Usage>) -> String {
    let faults = |usage: &Usage| Some((usage.minor_faults? + usage.major_faults?).round() as u64);
    let mut text = format!("It had {}", counted(faults(own).unwrap_or(0), "page fault"));
    let major = own.major_faults.filter(|&major| major > 0.0);
    text.extend(major.map(|major| format!(" ({} from disk)", count(major as u64))));
    text.extend(usual.and_then(faults).map(|usual| format!(", where a usual call has {}", count(usual))));
    text
}

fn blocked(own: &Usage, unit: TimeUnit) -> String {
    let moved = [("read", own.bytes_read), ("wrote", own.bytes_written)].map(|(verb, amount)| {
        amount
            .filter(|&amount| amount >= LEAST_BYTES)
            .map(|amount| format!("{verb} {}", bytes(amount as u64)))
    });
    let moved = Vec::from_iter(moved.into_iter().flatten()).join(" and ");
    if moved.is_empty() {
        format!("It was off the processor for {}, as in a sleep or a lock.", unit.duration(own.blocked))
    } else {
        format!("It {moved}: {}.", parts(own, unit))
    }
}

/// Such as `30 ms in the kernel, 20 ms off the processor`.
fn parts(own: &Usage, unit: TimeUnit) -> String {
    let kernel = own.kernel.unwrap_or(0.0);
    let all = [
        (own.cpu - kernel, "running"),
        (kernel, "in the kernel"),
        (own.blocked, "off the processor"),
        (own.queued + own.stolen, "without a core"),
        (own.idle, "waiting for other threads"),
    ];
    let rest = own.time - all.iter().map(|(time, _)| time).sum::<f64>();
    let large = all
        .into_iter()
        .chain([(rest, "unaccounted for")])
        .filter(|(time, _)| *time >= WORTH_TELLING * own.time);
    Vec::from_iter(large.map(|(time, how)| format!("{} {how}", unit.duration(time)))).join(", ")
}

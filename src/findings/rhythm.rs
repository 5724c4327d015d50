//! What the main loop says of stalls. Slow steps that come regularly are told once, as a pattern.

use std::cell::LazyCell;

use super::evidence::{Evidence, Row, Sight};
use super::finding::{Claim, Finding, NOTABLE, Wording, insert_by_time_at_stake};
use super::growth::Growth;
use super::stalls::{Stall, cause_in_words};
use crate::analysis::sampled::Reason;
use crate::analysis::steps::{Rhythm, SlowStep, Steps};
use crate::analysis::total::ratio;
use crate::analysis::words::{count, ordinal, percent};
use crate::model::{Run, Scope, TimeUnit};

#[derive(Clone, Debug)]
pub(super) struct Beat {
    rhythm: Rhythm,
    rank: Option<u32>,
    /// Those on the beat, the worst first.
    slow: Vec<SlowStep>,
    usual: f64,
    /// Of the run's length, and so of the time of all its threads.
    share_of_run: f64,
    time: f64,
    scope: Scope,
}

/// Long calls that held nobody up and made no step slow are the program's ordinary work, or its set-up. So are those
/// that come in each step, whatever they spend their time on. `all` may have more calls of the same place.
pub(super) fn is_routine(stall @ Stall { episodes, .. }: &Stall, all: &[Stall], steps: &Steps) -> bool {
    const NEARLY_ALL: f64 = 0.8;
    /// Less waiting, as a share of the time lost, means that the ranks did it together.
    const TOGETHER: f64 = 0.25;
    let middle = episodes.worst.start + episodes.worst.duration / 2.0;
    let is_in_loop = (steps.edges[0]..steps.edges[steps.count]).contains(&middle);
    let is_work = episodes.worst.cause.is_none_or(|cause| cause == Reason::Work);
    let of_place =
        all.iter().map(|own| &own.episodes).filter(|own| own.worst_calls.1 == episodes.worst_calls.1);
    let per_rank: f64 = of_place.map(|own| own.count as f64 / own.ranks.len().max(1) as f64).sum();
    (is_work || per_rank >= NEARLY_ALL * steps.count as f64)
        && episodes.waited < TOGETHER * episodes.time_lost
        && (!is_in_loop || stall.lost_per_rank() > 2.0 * steps.time_lost())
}

/// A rhythm that loses enough for a finding, with its share of the run.
pub(super) fn notable(run: &Run, steps: &Steps) -> Option<(Rhythm, f64)> {
    let share_of_run = ratio(steps.rhythm?.time_lost, run.duration(), 0.0);
    steps.rhythm.filter(|_| share_of_run >= NOTABLE).map(|rhythm| (rhythm, share_of_run))
}

/// The stall or the culprit that explains most of the pattern keeps its claim, and takes the pattern's words. If none does, `growth`
/// tells what makes the steps on the beat longer.
pub(super) fn among(
    mut findings: Vec<Finding>,
    run: &Run,
    steps: Option<&Steps>,
    growth: impl FnOnce(&Steps) -> Option<Growth>,
) -> Vec<Finding> {
    let Some((steps, (rhythm, share_of_run))) = steps.and_then(|steps| Some((steps, notable(run, steps)?)))
    else {
        return findings;
    };
    let beat = Beat {
        rhythm,
        rank: steps.rank,
        slow: steps.slow.iter().filter(|own| rhythm.has(own.step)).copied().collect(),
        usual: steps.usual,
        share_of_run,
        time: share_of_run * run.thread_time(),
        scope: run.scope(),
    };
    let (at_stake, growth) = (beat.time, LazyCell::new(|| growth(steps)));
    let mut pattern = Finding::of(Claim::Beat(beat), run.time_unit());
    let cause_of_pattern = |finding: &Finding| match &finding.claim {
        Claim::Stall(own) => {
            let (episodes, worst) = (&own.episodes, &own.episodes.worst);
            let explains = steps.is_on_beat(worst.start, worst.duration)
                && 2 * episodes.count as usize >= rhythm.count
                && own.lost_per_rank().max(episodes.waited) >= rhythm.time_lost / 2.0;
            explains.then(|| cause_in_words(own))
        }
        // Slow calls are no anomalies where a large part of those of their place are slow.
        Claim::Culprit(own) => {
            let (start, length) = (own.worst.0, own.worst.1 - own.worst.0);
            let explains = steps.is_on_beat(start, length)
                && length >= rhythm.extra / 2.0
                && (rhythm.time_lost / 2.0..at_stake).contains(&own.cost)
                && growth.as_ref().is_some_and(|growth| finding.function.as_ref() == Some(&growth.name));
            explains.then(|| own.cause_in_words())
        }
        _ => None,
    };
    if let Some((place, words)) =
        findings.iter().enumerate().find_map(|(at, own)| Some((at, cause_of_pattern(own)?)))
    {
        let cause = findings.remove(place);
        pattern.text += &format!(" {words}");
        pattern = Finding { text: pattern.text, time: pattern.time, evidence: pattern.evidence, ..cause };
    } else {
        pattern.text.extend(growth.as_ref().map(|own| format!(" Most of that is in {}.", own.label)));
    }
    insert_by_time_at_stake(&mut findings, pattern);
    findings
}

impl Wording for Beat {
    fn topic(&self) -> &'static str {
        "steps"
    }

    fn text(&self, unit: TimeUnit) -> String {
        /// Within this factor of the mean, the median stands for all.
        const ALIKE: f64 = 1.25;
        let Rhythm { every, count: times, extra, time_lost, .. } = self.rhythm;
        let mean = time_lost / times as f64;
        let extra = if (mean / ALIKE..mean * ALIKE).contains(&extra) {
            unit.duration(extra)
        } else {
            format!("on average {}", unit.duration(mean))
        };
        format!(
            "Every {} step takes {extra} longer than the usual {}: {} times, and {} of the {}.",
            ordinal(every as u64),
            unit.duration(self.usual),
            count(times as u64),
            percent(self.share_of_run),
            self.scope.times()
        )
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.time)
    }

    fn evidence(&self) -> Evidence {
        let row = |own: &SlowStep| Row {
            what: format!("step {}", count(own.step as u64)),
            time: own.time_lost,
            sight: Sight::Time(self.rank, (own.start, own.start + own.time)),
        };
        Evidence::summed(
            self.slow.first().map(|worst| Sight::Step(worst.step)).unwrap_or_default(),
            "longer than usual",
            self.slow.iter().map(row),
        )
    }
}

//! The findings on idle threads, and on ranks and threads that compete for cores.

use super::evidence::{Evidence, Row, Sight};
use super::finding::{Claim, Finding, Wording, insert_by_time_at_stake, sort_by_time_at_stake};
use super::retold::stall;
use super::stalls::Stall;
use crate::analysis::contents::crowding::{Cause, Crowd, Crowding, crowding};
use crate::analysis::contents::idling::{Extra, Idling, Reason, idling};
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::sampled;
use crate::analysis::words::{capital, count, percent, rank_list, short_name, shorten};
use crate::model::{ContainerPaths, Run, ThreadState, TimeUnit};

/// How many reasons for idle threads are told.
const WORDED_REASONS: usize = 2;

/// Puts a run's findings on threads among others, by the time at stake.
pub(super) fn among(mut others: Vec<Finding>, run: &Run, spent: &SampleSums) -> Vec<Finding> {
    for finding in findings(run, spent, &Teams::of_run(run, spent)) {
        if let Some(other) = others.iter_mut().find(|other| tells_the_same(other, &finding))
            && let Claim::Crowding(crowding) = &finding.claim
        {
            other.text += &format!(" {}", crowding.why());
            continue;
        }
        others.retain(|other| !blames_the_same_crowd(other, &finding));
        insert_by_time_at_stake(&mut others, finding);
    }
    others
}

/// Where ranks mostly take turns on their cores, it is chance who waits for whom.
pub(super) fn drop_effects_of_crowding(findings: &mut Vec<Finding>, run: &Run) {
    const SEVERE: f64 = 0.25;
    const WIDESPREAD: f64 = 0.1;
    let is_severe = |own: &Finding| {
        matches!(own.claim, Claim::Crowding(_)) && own.time >= Some(SEVERE * run.thread_time())
    };
    let is_effect = |own: &Finding| match &own.claim {
        Claim::Waiting(_) => true,
        Claim::Check(check) => check.may_come_of_crowding(),
        Claim::Culprit(culprit) => culprit.reason == Some(sampled::Reason::Preempted),
        _ => false,
    };
    if findings.iter().any(is_severe) {
        findings.retain(|own| !is_effect(own));
    }
    // Less than that still makes single calls slow, and those of MPI on any rank.
    let is_frequent = |own: &Finding| matches!(&own.claim, Claim::Crowding(own) if own.share >= SEVERE && own.queued >= WIDESPREAD * run.thread_time());
    let is_lost_turn = |Stall { episodes, .. }: &Stall| {
        episodes.worst.cause == Some(sampled::Reason::Preempted)
            || (episodes.worst.is_in_mpi && !episodes.is_on_file)
    };
    if findings.iter().any(|own| is_severe(own) || is_frequent(own)) {
        findings.retain(|own| !stall(own).is_some_and(is_lost_turn));
    }
}

/// Whether ranks that waited for cores are already blamed for that, with no less time at stake.
pub(super) fn tells_the_same(told: &Finding, new: &Finding) -> bool {
    blames_the_same_crowd(told, new) && told.time >= new.time
}

fn blames_the_same_crowd(told: &Finding, new: &Finding) -> bool {
    let (Claim::Culprit(culprit), Claim::Crowding(crowding)) = (&told.claim, &new.claim) else {
        return false;
    };
    culprit.reason == Some(sampled::Reason::Preempted) && culprit.ranks == crowding.ranks
}

pub(super) fn findings(run: &Run, spent: &SampleSums, teams: &Teams) -> Vec<Finding> {
    if teams.list.is_empty() {
        return Vec::new();
    }
    let (catalog, all) = (&run.catalog, run.with_all_ranks());
    let teams_of_all = run.scope().has_ranks.then(|| Teams::of_run(all, &SampleSums::of(&all.tables)));
    let crowding = crowding(run, teams_of_all.as_ref().unwrap_or(teams));
    let idling =
        idling(catalog, spent, teams, &ContainerPaths::new(catalog)).into_iter().take(WORDED_REASONS);
    let claims = idling.map(Claim::Idling).chain(crowding.into_iter().map(Claim::Crowding));
    let mut findings = Vec::from_iter(claims.map(|claim| Finding::of(claim, catalog.time_unit)));
    sort_by_time_at_stake(&mut findings);
    findings
}

impl Wording for Idling {
    fn topic(&self) -> &'static str {
        "threads"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let loss = format!(
            "leaves the threads of {} unused for {} of their time",
            rank_list(&self.ranks),
            percent(self.share)
        );
        let within =
            |whose: &str| self.reason.extra().map(|extra| where_spent(extra, whose)).unwrap_or_default();
        match &self.reason {
            Reason::SlowThread { thread, is_main, work, others, .. } => format!(
                "A slow thread {loss}: {}{} works for {}, the others for {} on average.{}",
                if *is_main { "the main thread of " } else { "" },
                shorten(thread),
                unit.duration(*work),
                unit.duration(*others),
                within("its extra time")
            ),
            Reason::Serial(_) => {
                format!("A serial part, which only the main thread runs, {loss}.{}", within("it"))
            }
            Reason::ByTurns => format!(
                "Even the busiest thread waits in the OpenMP runtime, which {loss}: the slowest thread changes \
                 from region to region, a critical section holds them up, or the regions are too short."
            ),
        }
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.time)
    }

    fn function(&self) -> Option<&str> {
        self.reason.extra().map(|extra| extra.function.as_str())
    }

    fn evidence(&self) -> Evidence {
        let sight = match self.reason.extra() {
            Some(extra) => Sight::Function(extra.function.clone(), self.ranks.clone()),
            None => Sight::State(ThreadState::Idle, self.ranks.clone()),
        };
        let row = Row {
            what: format!("the mean thread of {}", rank_list(&self.ranks)),
            time: self.time,
            sight: sight.clone(),
        };
        Evidence::summed(sight, "idle", [row])
    }
}

fn where_spent(Extra { function, at, caller, share }: &Extra, whole: &str) -> String {
    let caller = caller.as_ref().map(|caller| format!(", called from {}", short_name(caller)));
    format!(" {} of {whole} is in {}{}.", percent(*share), at.after(function), caller.unwrap_or_default())
}

impl Crowding {
    fn why(&self) -> String {
        match &self.crowd {
            Some(crowd) => why_crowded(self.cause, crowd),
            None if self.cause == Cause::Others => "The bindings leave a core for every working thread, so other \
                processes or a CPU quota probably took it. Look at what else runs there, or ask for whole nodes."
                .into(),
            None => "The input does not show the bindings; look at those, and at what else runs there.".into(),
        }
    }
}

impl Wording for Crowding {
    fn topic(&self) -> &'static str {
        "threads"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let are_threads = matches!(self.cause, Cause::NarrowBinding | Cause::TooManyThreads);
        let who = format!("{}{}", if are_threads { "the threads of " } else { "" }, rank_list(&self.ranks));
        let (time, share) =
            (unit.duration(self.queued / self.ranks.len().max(1) as f64), percent(self.share));
        let each = if are_threads || self.ranks.len() > 1 { " each" } else { "" };
        let why = self.why();
        format!("{} waited {time}{each} for a core, {share} of the time. {why}", capital(&who))
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.cost)
    }

    fn evidence(&self) -> Evidence {
        let sight = Sight::State(ThreadState::Queued, self.ranks.clone());
        let row = |what: &str, time| Row { what: what.into(), time, sight: sight.clone() };
        let rows = vec![
            row(&format!("{} together", rank_list(&self.ranks)), self.queued),
            row("the part of that which held up work", self.cost),
        ];
        Evidence { sight, measure: "waited for a core", rows, adds_up: false }
    }
}

fn why_crowded(cause: Cause, Crowd { host, cores, core_count, ranks, threads, usage, .. }: &Crowd) -> String {
    /// Threads that leave their cores more time than this may not be what holds each other up.
    const FULL: f64 = 2.0 / 3.0;
    let (ranks, threads, host) = (rank_list(ranks), count(*threads), shorten(host));
    let (place, them) = match core_count {
        1 => (format!("core {cores} of {host}, to which they are bound"), "it"),
        _ => (format!("the {core_count} cores that they may use on {host} ({})", shorten(cores)), "them"),
    };
    let who = match cause {
        Cause::RanksOnOneCore | Cause::TooManyRanks => capital(&ranks),
        _ => format!("The {threads} threads of {ranks}"),
    };
    let advice = match cause {
        _ if *usage < FULL => &format!(
            "But they kept {them} busy for only {} of the time: they work in bursts, or other processes ran there.",
            percent(*usage)
        ),
        Cause::RanksOnOneCore => "Bind each to a core of its own, or start fewer.",
        Cause::TooManyRanks => "Start fewer ranks on a host, or ask for more cores.",
        Cause::NarrowBinding => {
            "Start fewer threads, or give the rank more cores (srun -c N; if mpirun binds it, --map-by slot:PE=N \
             or --bind-to none)."
        }
        _ => "Start fewer threads (OMP_NUM_THREADS), or ask for more cores.",
    };
    format!("{who} compete for {place}. {advice}")
}

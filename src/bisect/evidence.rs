//! What the runs of a search have shown, as read from their folders.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::path::Path;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use indexmap::IndexSet;

use super::journal::Entry;
use super::output::Criteria;
use crate::analysis::bisection::answers::{Answer, Masked, Outcome};
use crate::analysis::bisection::mask::Mask;
use crate::analysis::bisection::{Aim, Outcomes, Sites, Trial, Trials};
use crate::analysis::divergence::sites::Place;
use crate::error::Result;
use crate::read::recording::course::{Course, RankCourse};
use crate::replay::place_of;

#[derive(Default)]
pub(super) struct Evidence {
    pub trials: Trials,
    pub answers: Vec<Option<Answer>>,
    pub mask: Mask,
    /// In the order in which they first had an outcome.
    pub places: IndexSet<Place>,
    /// The index of the place of each stack that has had one.
    sites: HashMap<u64, usize>,
    outcomes: Vec<Outcomes>,
    /// The answers before the latest still have their right numbers.
    is_sorted: bool,
    /// The longest call of any run that came to its end, in seconds.
    pub longest_call: f64,
}

impl Evidence {
    /// The site of a stack, if it ever had an outcome.
    pub fn site_of(&self, key: u64) -> Option<usize> {
        self.sites.get(&key).copied()
    }

    /// The most outcomes that a site has in a run.
    pub fn count(&self, site: usize) -> u64 {
        let of_run = |run: &Outcomes| {
            run.lanes.iter().filter(|(key, _)| key.0 == site).map(|(_, own)| own.len()).sum::<usize>()
        };
        self.outcomes.iter().map(of_run).max().unwrap_or(0) as u64
    }

    fn note_sites(&mut self, course: &Course) {
        for rank in &course.ranks {
            for (turn, key) in rank.turns.iter().zip(rank.keys()).filter(|(turn, _)| turn.is_open) {
                let place = || place_of(course.call_site(rank, turn.log, turn.call));
                self.sites.entry(key).or_insert_with(|| self.places.insert_full(place()).0);
            }
        }
        self.trials.open = (0..self.places.len()).collect();
    }

    fn outcomes_of(&self, rank: &RankCourse, outcomes: &mut Outcomes) {
        let (mut failures, mut ended) = (BTreeMap::new(), BTreeSet::new());
        let digest = |failures: u64, outcome: &[i64]| FixedState::default().hash_one((failures, outcome));
        for (turn, key) in rank.turns.iter().zip(rank.keys()).filter(|(turn, _)| turn.is_open) {
            let lane = (self.sites[&key], rank.rank, key);
            *failures.entry(lane).or_default() += turn.failures;
            // What it would have got is unknown, and so is the place of all that follows.
            ended.extend((outcomes.is_cut && turn.is_unanswered()).then_some(lane));
            if turn.digest.is_some() && !ended.contains(&lane) {
                let before = failures.remove(&lane).unwrap_or(0);
                outcomes.lanes.entry(lane).or_default().push(digest(before, &turn.outcome));
            }
        }
        for (lane, left) in failures.into_iter().filter(|_| !outcomes.is_cut) {
            outcomes.lanes.entry(lane).or_default().push(digest(left, &[]));
        }
    }

    /// The forced sites with a receive for which nothing came, though something did in the run that they follow.
    pub fn stuck_at(&self, course: &Course, aim: &Aim, spared: &Sites) -> Sites {
        let mut stuck = Sites::new();
        for rank in &course.ranks {
            let mut counts = HashMap::<u64, usize>::default();
            for (turn, key) in
                rank.turns.iter().zip(rank.keys()).filter(|(turn, _)| turn.is_open && turn.digest.is_some())
            {
                let count = *counts.entry(key).and_modify(|count| *count += 1).or_insert(1);
                let is_forced = |&site: &usize| {
                    let lane = aim
                        .source_of(site)
                        .and_then(|run| self.outcomes[run].lanes.get(&(site, rank.rank, key)));
                    !spared.contains(&site) && lane.is_some_and(|lane| count <= lane.len())
                };
                stuck.extend(self.site_of(key).filter(|site| turn.is_unanswered() && is_forced(site)));
            }
            let exchanges = rank.open_exchanges().filter_map(|key| self.site_of(key));
            stuck.extend(exchanges.filter(|site| aim.source_of(*site).is_some() && !spared.contains(site)));
        }
        stuck
    }

    pub fn add(&mut self, folder: &Path, course: &Course, entry: &Entry, criteria: &Criteria) -> Result<()> {
        self.note_sites(course);
        let mut outcomes = Outcomes { is_cut: course.is_cut(), ..Outcomes::default() };
        course.ranks.iter().for_each(|rank| self.outcomes_of(rank, &mut outcomes));
        if !outcomes.is_cut {
            self.longest_call = self.longest_call.max(course.longest_call());
        }
        let conflicts = self.outcomes.iter().map(|earlier| earlier.conflicts(&outcomes)).collect();
        let answer = entry.outcome.map(|outcome| criteria.answer(folder, outcome)).transpose()?;
        let number = answer.as_ref().map(|_| self.answers.len());
        self.trials.all.push(Trial {
            aim: entry.aim.clone(),
            has_departed: entry.failure.is_some(),
            near: BTreeSet::new(),
            answer: number,
            is_cut: outcomes.is_cut,
            conflicts,
        });
        self.outcomes.push(outcomes);
        self.answers.push(answer);
        self.forget_own_hang();
        self.sort_answers(criteria.tolerance);
        Ok(())
    }

    /// A time-out that a full replay does not repeat may have come of our forcing some sites and not others.
    fn forget_own_hang(&mut self) {
        let latest = self.answers.len() - 1;
        let Aim::Replay { of } = self.trials.all[latest].aim else { return };
        let has_hung =
            |run: usize| self.answers[run].as_ref().is_some_and(|own| own.outcome == Outcome::TimeOut);
        if has_hung(of)
            && !has_hung(latest)
            && matches!(self.trials.all[of].aim, Aim::Cross { .. } | Aim::Explore { .. })
        {
            for run in [of, latest] {
                (self.answers[run], self.trials.all[run].answer) = (None, None);
            }
            self.is_sorted = false;
        }
    }

    /// Learns from the latest run what varies, and numbers the answers that this may change.
    fn sort_answers(&mut self, tolerance: f64) {
        let (latest, before) = (self.answers.len() - 1, self.mask.clone());
        let replayed =
            if let Aim::Replay { of } = self.trials.all[latest].aim { Some([of, latest]) } else { None };
        for pair in self.trials.twins().filter(|pair| pair[1] == latest).chain(replayed) {
            if let [Some(own), Some(other)] = pair.map(|run| self.answers[run].as_ref()) {
                self.mask.learn([own, other], tolerance);
            }
        }
        let first_changed = if self.is_sorted && self.mask == before { latest } else { 0 };
        self.is_sorted = true;
        self.number_answers(first_changed, tolerance);
    }

    /// Numbers each answer from this run on by the first run that gave it.
    fn number_answers(&mut self, first_changed: usize, tolerance: f64) {
        let masked = |run: usize| self.answers[run].as_ref().map(|answer| self.mask.apply(answer));
        let is_first_of_its = |&run: &usize| self.trials.all[run].answer == Some(run);
        let earlier = (0..first_changed).filter(is_first_of_its);
        let mut known: Vec<(usize, Masked)> = earlier.filter_map(|run| Some((run, masked(run)?))).collect();
        for run in first_changed..self.answers.len() {
            let Some(own) = masked(run) else { continue };
            let same = known
                .iter()
                .find(|(_, other)| own.contrast(other, tolerance).is_none())
                .map(|&(first, _)| first);
            self.trials.all[run].answer = same.or(Some(run));
            let is_near = |&other: &usize| {
                self.trials.all[other].answer != self.trials.all[run].answer
                    && masked(other).is_some_and(|other| own.contrast(&other, tolerance).is_none())
            };
            self.trials.all[run].near = (0..run).filter(|_| tolerance > 0.0).filter(is_near).collect();
            known.extend(same.is_none().then_some((run, own)));
        }
    }
}

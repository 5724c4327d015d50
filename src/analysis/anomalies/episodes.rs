//! Groups anomalies by their causes. A slow step takes along the calls that waited for it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::report::{Describer, OneAnomaly};
use super::selection::Filter;
use super::tally::Standing;
use crate::analysis::sampled::{Reason, Seat};
use crate::analysis::total::ratio;
use crate::model::{Anomaly, ContainerId, PathId, Role, Span};

/// The anomalies that have one cause in one function.
#[derive(Clone, Debug)]
pub(crate) struct Episodes {
    pub count: u64,
    pub time_lost: f64,
    pub ranks: BTreeSet<u32>,
    pub victims: BTreeSet<u32>,
    /// What the victims lost.
    pub waited: f64,
    /// That time by the thread and the path of the step.
    pub waited_for: HashMap<(ContainerId, PathId), f64>,
    /// That of the worst.
    pub seat: Option<Seat>,
    /// Where the worst was, as a table names it.
    pub place: String,
    /// Whether all are there.
    pub has_one_place: bool,
    /// The worst is an MPI call on a file.
    pub is_on_file: bool,
    pub worst: OneAnomaly,
    pub worst_calls: (ContainerId, PathId),
    /// The calls that lost most: their numbers, ranks and losses.
    pub slowest: Vec<(u64, Option<u32>, f64)>,
    /// The victim that lost most.
    pub longest_wait: Option<(ContainerId, Span)>,
}

/// What tells groups of one reason apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Locus<'a> {
    Function(&'a str),
    Path(PathId),
    /// A core is lost wherever the thread happens to be.
    Anywhere,
}

#[derive(Default)]
struct Group<'a> {
    steps: Vec<(u64, &'a Anomaly)>,
    victims: Vec<Victim<'a>>,
}

/// A call that waited for a slow step.
struct Victim<'a> {
    call: &'a Anomaly,
    step: &'a Anomaly,
}

impl Victim<'_> {
    /// What it lost beyond the step's own loss has another cause.
    fn waited(&self, window: Span) -> f64 {
        let [own, of_step] = [self.call, self.step].map(|anomaly| anomaly.time_lost().unwrap_or(0.0));
        lost(self.call, window) * ratio(of_step, own, 1.0).min(1.0)
    }
}

impl Describer<'_> {
    /// The `most` groups that lost most, among those that lost at least `least` with their victims.
    pub fn episodes(&self, filter: &Filter, least: f64, most: usize) -> Vec<Episodes> {
        let Describer { detection, .. } = self;
        let mut groups = IndexMap::<_, Group>::new();
        // What runs beside the program costs only what the program waits for it, and that is an anomaly of its own.
        let functions = self.run.functions();
        let is_offloaded = |own: &Anomaly| {
            functions.get(detection.table.tree[own.path].name).is_some_and(|own| own.is_offloaded)
        };
        let is_kept = |own: &Anomaly| filter.keeps(own) && detection.counts(own);
        for (number, anomaly) in detection.numbered().filter(|(_, own)| is_kept(own) && !is_offloaded(own)) {
            let step = self.slow_step(number, anomaly).and_then(|step| Some((step, detection.get(step)?)));
            match step.filter(|(_, step)| is_kept(step)) {
                Some((number, step)) => groups
                    .entry(self.key(number, step))
                    .or_default()
                    .victims
                    .push(Victim { call: anomaly, step }),
                None => groups.entry(self.key(number, anomaly)).or_default().steps.push((number, anomaly)),
            }
        }
        let window = self.run.window();
        groups.values_mut().for_each(|group| group.keep_main_threads(window));
        let mut ranked = Vec::from_iter(
            groups.into_values().map(|group| (group.time_lost(window) + group.waited(window), group)),
        );
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let large = ranked.iter().take_while(|(time, _)| *time >= least).take(most);
        large.filter_map(|(_, group)| self.describe(group)).collect()
    }

    /// The numbers of the anomalies that can be the worst of a group: the worst of each cause and path, and then
    /// those that are the worst of that on their container.
    pub fn foremost(&self) -> Vec<u64> {
        let of_blocks = self.detection.blocks().fold(HashMap::default, |mut worst, block| {
            for (number, anomaly) in block {
                let is_victim = self.slow_step(number, anomaly).is_some();
                let kind = (self.key(number, anomaly), anomaly.path, is_victim);
                let standing = self.detection.standing(number, anomaly);
                let known: &mut Standing = worst.entry((kind, anomaly.container)).or_insert(standing);
                *known = standing.min(*known);
            }
            worst
        });
        let mut worst: Vec<_> = of_blocks.flat_map_iter(HashMap::into_iter).collect();
        worst.par_sort_unstable_by_key(|&(_, standing)| standing);
        let of_kinds = worst.iter().unique_by(|((kind, _), _)| *kind);
        let of_containers = worst.iter().unique_by(|(group, _)| *group);
        of_kinds.chain(of_containers).map(|(_, (_, number))| *number).unique().collect()
    }

    fn seat(&self, number: u64) -> Option<&Seat> {
        self.diagnosis(number)?.difference.seat.as_ref()
    }

    fn key(&self, number: u64, anomaly: &Anomaly) -> (Option<Reason>, Locus<'_>) {
        let cause = self.cause(number, anomaly);
        let locus = match (cause, self.seat(number)) {
            (Some(Reason::Preempted), _) => Locus::Anywhere,
            (_, Some(seat)) => Locus::Function(&seat.function.name),
            (_, None) => Locus::Path(anomaly.path),
        };
        (cause, locus)
    }

    fn describe(&self, group: &Group) -> Option<Episodes> {
        const LISTED: usize = 10;
        let &(number, worst) =
            group.steps.iter().min_by_key(|(number, own)| self.detection.standing(*number, own))?;
        let rank = |anomaly: &Anomaly| self.run.catalog[anomaly.container].rank;
        let (mut waited_for, window) = (HashMap::default(), self.run.window());
        for victim @ Victim { step, .. } in &group.victims {
            *waited_for.entry((step.container, step.path)).or_default() += victim.waited(window);
        }
        let losses = group.steps.iter().map(|&(number, step)| (number, rank(step), lost(step, window)));
        let worst_victim = group.victims.iter().max_by(|a, b| a.waited(window).total_cmp(&b.waited(window)));
        let longest_wait = worst_victim.map(|victim| victim.call);
        Some(Episodes {
            slowest: losses.k_largest_by(LISTED, |a, b| a.2.total_cmp(&b.2).then(b.0.cmp(&a.0))).collect(),
            longest_wait: longest_wait.map(|own| (own.container, (own.start, own.start + own.duration))),
            count: group.steps.len() as u64,
            time_lost: group.time_lost(window),
            ranks: group.steps.iter().filter_map(|(_, step)| rank(step)).collect(),
            victims: group.victims.iter().filter_map(|victim| rank(victim.call)).collect(),
            waited: group.waited(window),
            waited_for,
            seat: self.seat(number).cloned(),
            place: self.named.frames(worst.path).located().pop()?,
            has_one_place: HashSet::from_iter(group.steps.iter().map(|(_, step)| step.path)).len() == 1,
            is_on_file: self
                .run
                .functions()
                .get(self.detection.table.tree[worst.path].name)
                .is_some_and(|own| own.role == Role::File),
            worst_calls: (worst.container, worst.path),
            worst: self.one(number, worst),
        })
    }
}

impl Group<'_> {
    /// A thread with a mere hiccup of the same kind must not be named beside the one that matters.
    fn keep_main_threads(&mut self, window: Span) {
        const LEAST_OF_WORST: f64 = 0.1;
        let mut by_thread = HashMap::<ContainerId, f64>::default();
        self.steps
            .iter()
            .for_each(|(_, step)| *by_thread.entry(step.container).or_default() += lost(step, window));
        let least = LEAST_OF_WORST * by_thread.values().copied().fold(0.0, f64::max);
        let is_kept = |step: &Anomaly| by_thread.get(&step.container).is_some_and(|&time| time >= least);
        self.steps.retain(|(_, step)| is_kept(step));
        self.victims.retain(|victim| is_kept(victim.step));
    }

    fn time_lost(&self, window: Span) -> f64 {
        self.steps.iter().map(|(_, step)| lost(step, window)).sum()
    }

    fn waited(&self, window: Span) -> f64 {
        self.victims.iter().fold(0.0, |sum, victim| sum + victim.waited(window))
    }
}

/// Nothing tells when within a call the time was lost, so a window has its share of that.
fn lost(anomaly: &Anomaly, (from, to): Span) -> f64 {
    let outside = (from - anomaly.start).max(0.0) + (anomaly.start + anomaly.duration - to).max(0.0);
    anomaly.time_lost().unwrap_or(0.0) * (1.0 - ratio(outside, anomaly.duration, 0.0))
}

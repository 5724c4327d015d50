//! The time of some windows by function and line.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::spent::Places;
use super::{Sampled, Spent, Usage};
use crate::analysis::total::ratio;
use crate::model::{Catalog, NameId, StackFrame, StackId};

/// A function, and a file and a line in it.
pub(super) type Line = (NameId, NameId, u32);

/// Samples give the shares of the time on the processor and of that off it, whose sizes are often known exactly.
#[derive(Default)]
pub(crate) struct Profile {
    pub usage: Option<Usage>,
    pub(super) time: f64,
    /// Without the waits for a core. The maps divide this.
    pub active: f64,
    /// The part of that which no sample stands for.
    pub(super) unplaced: f64,
    /// How many samples of equal weight would make the maps as sure.
    pub samples: f64,
    /// With their callees, but for those that enclose calls.
    pub(super) functions: BTreeMap<NameId, f64>,
    pub(super) lines: BTreeMap<Line, f64>,
    pub(super) chains: BTreeMap<u32, f64>,
    pub stacks: Vec<(StackId, f64)>,
}

impl Profile {
    /// Of a time about which nothing else is known.
    pub fn unseen(time: f64) -> Self {
        Self { time, active: time, unplaced: time, ..Self::default() }
    }
}

impl Sampled<'_> {
    /// Times and counts are multiplied by `scale`.
    pub fn profile(&self, spent: &Spent, scale: f64) -> Profile {
        let (usage, time) = (spent.usage(self, scale), spent.time() * scale);
        let active = usage.map_or(time, |usage| (time - usage.queued - usage.stolen).max(0.0));
        let mut profile = Profile { usage, time, active, ..Profile::default() };
        let kinds = [&spent.on_processor, &spent.off_processor];
        let weight: f64 = kinds.iter().map(|places| places.weight()).sum();
        let by_weight = || kinds.map(|places| ratio(places.weight(), weight, 0.0) * time.min(weight * scale));
        let times = usage.map_or_else(by_weight, |usage| [usage.cpu, usage.blocked]);
        let (mut placed, mut variance) = (0.0, 0.0);
        for (places, time) in kinds.into_iter().zip(times).filter(|(places, _)| places.samples > 0.0) {
            self.divide(time, places, &mut profile);
            placed += time;
            variance += time * time / places.samples;
        }
        profile.samples = ratio(placed * placed, variance, 0.0);
        profile.unplaced = (active - placed).max(0.0);
        profile
    }

    fn divide(&self, whole: f64, places: &Places, profile: &mut Profile) {
        let weight = places.weight();
        for (&stack, &own) in &places.weights {
            let time = whole * ratio(own, weight, 0.0);
            for StackFrame { function, location, .. } in self.accountable(stack) {
                *profile.functions.entry(*function).or_default() += time;
                *profile.lines.entry((*function, location.file, location.line)).or_default() += time;
            }
            *profile.chains.entry(self.chains[stack.index()]).or_default() += time;
            profile.stacks.push((stack, time));
        }
    }

    /// The functions that a stack's time counts for, each once, and the innermost first.
    pub(super) fn accountable(&self, stack: StackId) -> impl Iterator<Item = &StackFrame> {
        let stacks = &self.catalog.stacks;
        let outside_mpi = if stacks.is_in_mpi(stack) { StackId::EMPTY } else { stack };
        let named =
            stacks.frames(outside_mpi).filter(|frame| frame.is_named(&self.catalog.names)).enumerate();
        let own = named.filter(|(depth, frame)| *depth == 0 || !self.enclosing.contains(&frame.function));
        own.map(|(_, frame)| frame).unique_by(|frame| frame.function)
    }
}

/// Numbers the stacks by the functions that are named on them.
pub(super) fn chains(catalog: &Catalog) -> Vec<u32> {
    let (mut chains, mut known) = (vec![0], HashMap::default());
    for frame in catalog.stacks.ids().map(|stack| &catalog.stacks[stack]) {
        let (of_caller, next) = (chains[frame.caller.index()], known.len() as u32 + 1);
        let is_link = frame.is_named(&catalog.names);
        chains.push(if is_link {
            *known.entry((of_caller, frame.function)).or_insert(next)
        } else {
            of_caller
        });
    }
    chains
}

//! What only all rows of a run together tell. A piece or a slice takes it from the whole.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{ContainerId, FirstWeights, Functions, NameId, Renaming, Run, ThreadState};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traits {
    /// The program's own functions that are named like MPI's.
    pub namesakes: BTreeSet<NameId>,
    pub samples: SampleTraits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SampleTraits {
    pub weights: FirstWeights,
    pub has_samples: bool,
    pub has_stretches: bool,
    pub has_kernel: bool,
    /// Those that have samples or stretches.
    pub threads: BTreeMap<ContainerId, ThreadTraits>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ThreadTraits {
    pub has_states: bool,
    pub was_idle: bool,
    /// Over all its stretches.
    pub cpu: f64,
    pub queued: f64,
}

impl Traits {
    pub fn of(run: &Run) -> Self {
        let (by_name, known) = (Functions::by_name(&run.catalog), run.functions());
        let is_namesake = |&name: &NameId| by_name.get(name).is_some() && known.get(name).is_none();
        Self {
            namesakes: run.catalog.names.ids().filter(is_namesake).collect(),
            samples: SampleTraits::of(run),
        }
    }

    /// Takes those of later ranks.
    pub fn merge(&mut self, Self { namesakes, samples }: Self, renaming: &Renaming) {
        self.namesakes.extend(namesakes.into_iter().map(|name| renaming.name(name)));
        self.samples.weights.extend(samples.weights);
        self.samples.has_samples |= samples.has_samples;
        self.samples.has_stretches |= samples.has_stretches;
        self.samples.has_kernel |= samples.has_kernel;
        self.samples.threads.extend(samples.threads);
    }
}

impl SampleTraits {
    fn of(Run { catalog, tables, .. }: &Run) -> Self {
        let mut threads = BTreeMap::<ContainerId, ThreadTraits>::new();
        for own in tables.samples.chunk_by(|a, b| a.container == b.container) {
            threads.entry(own[0].container).or_default().was_idle =
                own.iter().any(|sample| sample.is_idle(&catalog.stacks));
        }
        for own in tables.stretches.chunk_by(|a, b| a.container == b.container) {
            let thread = threads.entry(own[0].container).or_default();
            thread.cpu = own.iter().map(|stretch| stretch.cpu).sum();
            thread.queued = own.iter().map(|stretch| stretch.queued.max(0.0)).sum();
        }
        for states in &tables.states {
            threads.entry(states.key.container).and_modify(|thread| thread.has_states = true);
        }
        Self {
            weights: FirstWeights::of(&tables.samples),
            has_samples: !tables.samples.is_empty(),
            has_stretches: !tables.stretches.is_empty(),
            has_kernel: tables.samples.iter().any(|sample| sample.state == ThreadState::Kernel),
            threads,
        }
    }
}

impl Run {
    pub(crate) fn sample_traits(&self) -> Cow<'_, SampleTraits> {
        self.traits
            .as_ref()
            .map_or_else(|| Cow::Owned(SampleTraits::of(self)), |own| Cow::Borrowed(&own.samples))
    }

    /// Whether its samples show where its threads ran.
    pub(crate) fn has_profile(&self) -> bool {
        let has_samples =
            self.traits.as_ref().map_or(!self.tables.samples.is_empty(), |own| own.samples.has_samples);
        self.catalog.setup.samples_running() && has_samples
    }

    /// Which of its names are MPI's functions, before any table of calls says so.
    pub(crate) fn find_functions(&self) -> Functions {
        match &self.traits {
            Some(traits) => Functions::by_name(&self.catalog).without(traits.namesakes.iter().copied()),
            None => Functions::of(&self.catalog, &self.tables.states),
        }
    }
}

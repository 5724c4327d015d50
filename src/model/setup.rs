//! How a run was started and measured.

use serde::{Deserialize, Serialize};

/// What identifies a run, and how it was measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Setup {
    /// The words that started the first rank.
    pub command: Vec<String>,
    /// As it names itself.
    pub mpi_library: Option<String>,
    /// None if the run was not sampled.
    pub sampling: Option<Sampling>,
    /// The events that were counted.
    pub events: Vec<String>,
    /// Those that were wanted, and that the machine cannot count.
    pub missing_events: Vec<String>,
}

impl Setup {
    /// Whether the samples, if there are any, show where threads ran and not only where they slept.
    pub fn samples_running(&self) -> bool {
        self.sampling.is_none_or(|sampling| sampling.source != SampleSource::None)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sampling {
    pub source: SampleSource,
    /// How many samples a second of a running thread were asked for.
    pub rate: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SampleSource {
    PerfEvent,
    /// It takes no more samples than the kernel has ticks.
    CpuTimer,
    /// Neither could be used safely, so only the time off the processor has samples.
    None,
}

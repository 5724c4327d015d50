//! What a recording says of how its run was started and measured.

use itertools::Itertools;

use super::log::Log;
use crate::model::{SampleSource, Sampling, Setup};

/// By their codes, the best first.
pub(crate) const SOURCES: [SampleSource; 3] =
    [SampleSource::PerfEvent, SampleSource::CpuTimer, SampleSource::None];

#[derive(Clone, Copy, Debug)]
pub(crate) enum SetupKey {
    Word,
    Library,
    Cores,
    Event,
    MissingEvent,
    UnreadPython,
}

impl SetupKey {
    /// By their codes.
    pub const ALL: [Self; 6] =
        [Self::Word, Self::Library, Self::Cores, Self::Event, Self::MissingEvent, Self::UnreadPython];
}

/// That of one thread. All but `cores` is said only by a rank's first.
#[derive(Default)]
pub(super) struct ThreadSetup {
    pub command: Vec<String>,
    pub library: Option<String>,
    pub cores: Option<String>,
    pub sampling: Option<Sampling>,
    pub events: Vec<String>,
    pub missing_events: Vec<String>,
    /// The version of an interpreter whose frames could not be read.
    pub unread_python: Option<String>,
}

impl ThreadSetup {
    pub fn take(&mut self, key: SetupKey, text: String) {
        match key {
            SetupKey::Word => self.command.push(text),
            SetupKey::Library => self.library = Some(name_of_library(&text)),
            SetupKey::Cores => self.cores = Some(text),
            SetupKey::Event => self.events.push(text),
            SetupKey::MissingEvent => self.missing_events.push(text),
            SetupKey::UnreadPython => self.unread_python = Some(text),
        }
    }
}

/// Libraries go on with how they were built, after a comma or on further lines.
fn name_of_library(version: &str) -> String {
    let first = version.split([',', '\n']).next().unwrap_or_default();
    first.split_whitespace().filter(|&word| word != "Version:").join(" ")
}

/// Where nodes differ, it has the worst way of sampling, and every event that any lacks.
pub(super) fn of_run(logs: &[Log]) -> Setup {
    let all = || logs.iter().map(|log| &log.measures.setup);
    let rank_of_source = |sampling: &Sampling| SOURCES.iter().position(|&source| source == sampling.source);
    Setup {
        command: logs[0].measures.setup.command.clone(),
        mpi_library: logs[0].measures.setup.library.clone(),
        sampling: all().filter_map(|own| own.sampling).max_by_key(rank_of_source),
        events: all().flat_map(|own| &own.events).unique().cloned().collect(),
        missing_events: all().flat_map(|own| &own.missing_events).unique().cloned().collect(),
    }
}

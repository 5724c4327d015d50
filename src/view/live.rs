//! What the page shows of a job that is still running.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Study, Subject};
use crate::analysis::anomalies::Settings;
use crate::analysis::window::Window;
use crate::error::Result;
use crate::model::{Catalog, Problems, Run, Tables};

#[derive(Default)]
struct State {
    window: Window,
    has_news: bool,
    /// How many studies have been made.
    edition: u64,
    end: Option<Result<End>>,
}

/// What is known once following has ended.
struct End {
    /// The run, if it could be read again.
    whole: Option<Run>,
    problems: Problems,
}

pub(crate) struct Live {
    name: String,
    settings: Settings,
    state: Mutex<State>,
}

impl Live {
    pub fn new(name: String, settings: Settings) -> Arc<Self> {
        Arc::new(Self { name, settings, state: Mutex::new(State { has_news: true, ..State::default() }) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread has panicked")
    }

    pub fn add(&self, catalog: &Catalog, tables: Tables) {
        let state = &mut *self.state();
        state.has_news |= state.window.add(catalog, tables);
    }

    /// `reread` gives the whole run, which is used if it is no larger than the window.
    pub fn finish(&self, followed: Result<Run>, reread: impl FnOnce() -> Option<Run>) {
        let is_whole = self.state().window.forgotten_before.is_none();
        let end = followed.map(|run| End { whole: is_whole.then(reread).flatten(), problems: run.problems });
        let state = &mut *self.state();
        (state.end, state.has_news) = (Some(end), true);
    }

    pub fn edition(&self) -> u64 {
        self.state().edition
    }

    /// None if nothing has changed since the last one.
    pub fn fresh_study(&self) -> Result<Option<Study>> {
        let mut state = self.state();
        if !std::mem::take(&mut state.has_news) {
            return Ok(None);
        }
        state.edition += 1;
        let format = if Path::new(&self.name).is_dir() { "recording" } else { "paje" };
        let (mut run, end) = (state.window.snapshot(format), state.end.take());
        let mut remarks = state
            .window
            .forgotten_before
            .map_or(String::new(), |time| format!(", shown from {} on", run.time_unit().duration(time)));
        if format == "recording" && !matches!(end, Some(Ok(End { whole: Some(_), .. }))) {
            remarks += ", without messages";
        }
        drop(state);
        let (status, goes_on) = match end {
            None => (format!("Running{remarks}"), true),
            Some(Err(error)) => (format!("Stopped: {error}"), false),
            Some(Ok(End { whole, problems })) => {
                run = whole.unwrap_or(Run { problems, ..run });
                (format!("Ended{remarks}"), false)
            }
        };
        let mut study = Study::new(vec![Subject::new(self.name.clone(), run, &self.settings)?]);
        study.progress = Some(Progress { status, goes_on });
        Ok(Some(study))
    }
}

#[derive(serde::Serialize)]
pub(crate) struct Progress {
    status: String,
    goes_on: bool,
}

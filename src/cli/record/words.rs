//! What the user is told of the ranks that were recorded, and of those that were not.

use std::path::Path;

use super::Session;
use crate::analysis::words::{counted, rank_list};
use crate::cli::terminal;
use crate::error::Error;
use crate::read::recording::folder::{STAGED, is_spawned};
use crate::read::recording::jobs::{Job, have_all_ranks};
use crate::record::{Closed, SET_ASIDE};

impl Session<'_> {
    pub(super) fn warn_early(&self, job: &Job) {
        terminal::warn(format_args!(
            "nothing has come from {} of {}; {}",
            rank_list(&job.missing),
            job.ranks,
            self.why_missing(job)
        ));
    }

    fn causes(&self) -> String {
        format!(
            "every node must see {} and {}, the launcher must pass the environment on and be given no other fork agent, and the program must be linked with the shared MPI library",
            self.output.display(),
            self.recorder.layer().parent().unwrap_or(Path::new("/")).display(),
        )
    }

    pub(super) fn why_nothing(&self) -> String {
        format!(
            "nothing was recorded: no process got through MPI_Init with the recorder. If one did get through, {}",
            self.causes()
        )
    }

    /// Returns whether the folder now has the recording, with all its ranks.
    pub(super) fn report(&self, Closed { jobs, is_withheld }: &Closed) -> bool {
        if jobs.is_empty() && self.excuse.is_none() {
            terminal::report_error(&Error::input(self.output.display(), self.why_nothing()));
        }
        jobs.iter().for_each(|job| self.report_losses(job));
        if *is_withheld {
            let staged = self.output.join(STAGED);
            let rest = if jobs.is_empty() {
                String::new()
            } else {
                format!("; the new one is not whole, and lies in {}", staged.display())
            };
            terminal::tell(&format!(
                "ranklens: the earlier recording in {} stays{rest}",
                self.output.display()
            ));
        }
        let aside = self.output.join(SET_ASIDE);
        if aside.exists() && !is_withheld {
            terminal::tell(&format!(
                "ranklens: until a command succeeds, the earlier recording is kept in {}",
                aside.display()
            ));
        }
        let is_in_place = have_all_ranks(jobs) && !is_withheld;
        if is_in_place && self.is_kept {
            self.announce(jobs);
        }
        is_in_place && (self.replay.is_none() || jobs.iter().all(|job| job.stopped().is_empty()))
    }

    fn report_losses(&self, job: &Job) {
        let (folder, stopped) = (job.folder.display(), job.stopped());
        if !stopped.is_empty() {
            let forcing = if self.replay.is_some() { ", and nothing was forced from there on" } else { "" };
            terminal::warn(format_args!(
                "{folder}: the recording of {} stopped early{forcing}",
                rank_list(&stopped)
            ));
        }
        if !job.missing.is_empty() {
            let cause = format!(
                "the recording lacks {} of {}; {}",
                rank_list(&job.missing),
                job.ranks,
                self.why_missing(job)
            );
            terminal::report_error(&Error::input(folder, cause));
        }
    }

    fn why_missing(&self, job: &Job) -> String {
        if job.has_no_rank() {
            return "no rank could write its file, and each has said why".into();
        }
        format!("unless a rank has given a reason, or the job ended during MPI_Init, {}", self.causes())
    }

    fn announce(&self, jobs: &[Job]) {
        let (spawned, runs): (Vec<&Job>, Vec<&Job>) = jobs.iter().partition(|job| is_spawned(&job.folder));
        let ranks = |job: &Job| counted(job.ranks.into(), "rank");
        for job in spawned {
            terminal::tell(&format!(
                "ranklens: {} that the job spawned: {}",
                ranks(job),
                job.folder.display()
            ));
        }
        // A rank that records itself knows only its own calls.
        let calls =
            if self.rank.is_none() { counted(self.calls as u64, "call") + " of " } else { String::new() };
        // The jobs of one script need not be of one program.
        let is_repeated = self.series.runs.is_some_and(|count| count.get() as usize >= runs.len());
        let (what, command, folder) = match runs[..] {
            [] => return,
            [only] => (ranks(only), "summary", &*only.folder),
            _ if is_repeated => (counted(runs.len() as u64, "run"), "diff", self.output),
            [first, ..] => (counted(runs.len() as u64, "run"), "summary", &*first.folder),
        };
        let folder = folder.to_string_lossy();
        let quoted = shlex::try_quote(&folder).expect("a path has no NUL");
        terminal::tell(&format!("ranklens: recorded {calls}{what}; next: ranklens {command} {quoted}"));
    }
}

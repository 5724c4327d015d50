//! The course of a recorded run: each rank's calls, with how each came out where that was open.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use super::folder::{event_files, rank_of_file};
use super::jobs::{current, jobs_in};
use super::log::{Call, Log, Site, Tag, has_any};
use super::symbols::Symbols;
use super::turns::{Turn, has_wildcard, key_of_site, steered_to, turns};
use super::{read_logs, stacks};
use crate::error::{Error, Result};
use crate::model::{Access, Names, Pattern, Problems, Quirk, Role};

pub(crate) struct RankCourse {
    pub rank: u32,
    /// The recording ends before the rank did.
    pub is_cut: bool,
    /// In order of their starts, without `MPI_Init` and a call that never returned.
    pub turns: Vec<Turn>,
    pub(super) logs: Vec<Log>,
}

pub(crate) struct Course {
    /// How many ranks the job had.
    pub size: u32,
    pub ranks: Vec<RankCourse>,
    pub problems: Problems,
    symbols: Symbols,
}

/// Where a call was made.
#[derive(Clone)]
pub(crate) struct CallSite {
    pub call: String,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// What decides a run and is in no turn.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Unforced {
    Threads,
    OneSided,
    SharedPointer,
    Unfollowed,
    CancelledSend,
    /// A wildcard may have had its message when the recording ended.
    Unanswered,
}

impl Course {
    /// That of all ranks, or of one.
    pub fn read(folder: &Path, only: Option<u32>) -> Result<Self> {
        let mut problems = Problems::default();
        let folder = &current(folder, &mut problems);
        let is_wanted = |rank| only.is_none_or(|only| rank == Some(only));
        let files = Vec::from_iter(event_files(folder).filter(|file| is_wanted(rank_of_file(file))));
        if files.is_empty() {
            return Err(no_recording(folder, only));
        }
        let logs = read_logs(&files, Log::read, &mut problems)?.calls;
        if !logs[0].header.counts_polls() {
            let cause = "it has format version 1, which does not count failed polls; record the run again";
            return Err(Error::input(folder.display(), cause));
        }
        let (size, symbols) = (logs[0].header.ranks, Symbols::load(folder, &mut problems));
        let of_ranks = logs.into_iter().chunk_by(|log| log.header.rank);
        let of_ranks = Vec::from_iter(of_ranks.into_iter().map(|(_, logs)| Vec::from_iter(logs)));
        Ok(Self { size, ranks: of_ranks.into_par_iter().map(RankCourse::of).collect(), problems, symbols })
    }

    /// Finds the names that a job could not store.
    pub fn resolve(&mut self) {
        let found = self.symbols.resolve_missing(self.ranks.iter().flat_map(|rank| &rank.logs));
        self.symbols.add(found);
    }

    pub fn rank(&self, rank: u32) -> Option<&RankCourse> {
        self.ranks.binary_search_by_key(&rank, |own| own.rank).ok().map(|at| &self.ranks[at])
    }

    pub fn is_cut(&self) -> bool {
        self.ranks.iter().any(|rank| rank.is_cut)
    }

    /// The job is then over, even if its launcher hangs, as Open MPI's may.
    pub fn has_aborted(&self) -> bool {
        let mut logs = self.ranks.iter().flat_map(|rank| &rank.logs);
        logs.any(|log| log.open_site().is_some_and(|site| site.call == "MPI_Abort"))
    }

    /// In seconds, without `MPI_Init` and `MPI_Finalize`. A spin counts as one call.
    pub fn longest_call(&self) -> f64 {
        let lengths = self.ranks.iter().flat_map(|rank| {
            let ordinary =
                rank.turns.iter().filter(|turn| rank.site(turn).pattern() != Some(Pattern::Finalize));
            ordinary.map(|turn| rank.call(turn))
        });
        lengths.map(|call| call.leave - call.enter).max().unwrap_or(0) as f64 / 1e9
    }

    pub fn call_site(&self, rank: &RankCourse, log: u32, call: u32) -> CallSite {
        let (log, names) = (&rank.logs[log as usize], &mut Names::default());
        let levels = stacks::levels(log, log.site_of(call as usize), &self.symbols, names);
        let (location, text) = (levels[levels.len() - 1].location, |name| names.text(name).into_owned());
        CallSite {
            call: log.name_of(call as usize).into(),
            function: levels.iter().nth_back(1).map(|caller| text(caller.name)),
            file: location.is_known().then(|| text(location.file)),
            line: (location.line > 0).then_some(location.line),
        }
    }
}

fn no_recording(folder: &Path, rank: Option<u32>) -> Error {
    let cause = match (&jobs_in(folder)[..], rank) {
        ([], _) if !folder.exists() => "there is no such folder".into(),
        ([], _) => {
            "it is no folder that `ranklens record` wrote; a copy in another format lacks what a replay needs"
                .into()
        }
        ([job, ..], Some(rank)) if job.folder == folder => format!("it lacks rank {rank}"),
        ([first, ..], _) => format!("it holds several runs; name one, such as {}", first.folder.display()),
    };
    Error::input(folder.display(), cause)
}

impl RankCourse {
    fn of(logs: Vec<Log>) -> Self {
        let is_cut = !logs.iter().any(Log::has_finalized) || logs.iter().any(Log::has_lost_calls);
        Self { rank: logs[0].header.rank, is_cut, turns: turns(&logs), logs }
    }

    fn call(&self, turn: &Turn) -> Call {
        self.logs[turn.log as usize].calls[turn.call as usize]
    }

    fn site(&self, turn: &Turn) -> &Site {
        self.logs[turn.log as usize].site_of(turn.call as usize)
    }

    /// For each turn, that of its site.
    pub fn keys(&self) -> Vec<u64> {
        let keys =
            Vec::from_iter(self.logs.iter().map(|log| Vec::from_iter(log.sites.iter().map(key_of_site))));
        self.turns.iter().map(|turn| keys[turn.log as usize][self.call(turn).site as usize]).collect()
    }

    /// In nanoseconds.
    pub fn end_of(&self, turn: &Turn) -> i64 {
        self.call(turn).leave
    }

    /// The keys of the calls such as `MPI_Sendrecv` that never returned.
    pub fn open_exchanges(&self) -> impl Iterator<Item = u64> {
        let open = self.logs.iter().filter_map(Log::open_site);
        open.filter(|site| site.function.is_some_and(|own| own.role == Role::Exchange)).map(key_of_site)
    }

    pub fn has_unanswered_wildcard(&self) -> bool {
        let ends_in_one = |log: &Log| {
            log.is_inside
                && log.last_facts().iter().any(has_wildcard)
                && steered_to(log.last_facts()).is_none()
        };
        let has_posted_one = |turn: &Turn| {
            turn.is_unanswered()
                && self.logs[turn.log as usize].facts_of(turn.call as usize).iter().any(has_wildcard)
        };
        self.is_cut && (self.logs.iter().any(ends_in_one) || self.turns.iter().any(has_posted_one))
    }

    pub fn unforced(&self) -> Vec<Unforced> {
        let functions = || self.logs.iter().flat_map(|log| &log.sites).filter_map(|site| site.function);
        let all = [
            (Unforced::Threads, self.logs.len() > 1),
            (
                Unforced::OneSided,
                functions()
                    .any(|own| matches!(own.access, Some(Access::Lock | Access::Fetch | Access::Accumulate))),
            ),
            (Unforced::SharedPointer, functions().any(|own| own.quirk == Quirk::SharesPointer)),
            (Unforced::Unfollowed, self.logs.iter().any(|log| has_any(&log.facts, &[Tag::Unfollowed]))),
            (Unforced::CancelledSend, self.turns.iter().any(Turn::has_cancelled_send)),
            (Unforced::Unanswered, self.has_unanswered_wildcard()),
        ];
        all.into_iter().filter(|&(_, holds)| holds).map(|(kind, _)| kind).collect()
    }
}

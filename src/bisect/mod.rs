//! Runs a program again and again, with some races forced and others free, to find those that change its answer.

mod conclusion;
mod evidence;
mod journal;
mod output;
mod report;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use itertools::Itertools;

pub(crate) use self::conclusion::Conclusion;
use self::evidence::Evidence;
pub(crate) use self::journal::Earlier;
use self::journal::{Entry, Journal};
pub(crate) use self::output::Criteria;
use self::output::{ERRORS, OUTPUT};
use crate::analysis::bisection::answers::Outcome;
use crate::analysis::bisection::mask::Mask;
use crate::analysis::bisection::{Aim, Sites, next_aim};
use crate::analysis::divergence::Cause;
use crate::analysis::divergence::sites::Place;
use crate::error::{Error, Result};
use crate::findings::races::find_races;
use crate::model::Run;
use crate::read::recording::course::Course;
use crate::read::recording::jobs::{have_all_ranks, jobs_in};
use crate::record::script::{Script, Scripts};
use crate::record::{self, Destination, Ending, Halt, Launch, Limits, Recorder, Relay};
use crate::replay;

/// All in seconds. A forced site goes free after this, and twice the longest call so far.
const LEAST_PATIENCE: f64 = 0.3;
/// Ranks that all wait are stuck after this, and so many times that patience. Before a run has ended, the first holds.
const FIRST_STALL: f64 = 10.0;
const LEAST_STALL: f64 = 0.5;
const STALL_PER_PATIENCE: f64 = 3.0;
/// A run has timed out after this, and so many times the longest that ended.
const LEAST_TIME_OUT: f64 = 10.0;
const TIME_OUT_PER_RUN: f64 = 10.0;

/// The first runs tell which sites race. A spin comes out otherwise in every run, and is no race.
const PREDICTING_RUNS: usize = 4;

pub(crate) struct Request<'a> {
    pub command: &'a [OsString],
    pub folder: &'a Path,
    pub earlier: Earlier,
    pub criteria: Criteria,
    /// In seconds.
    pub time_out: Option<f64>,
    pub recorder: Recorder,
}

pub(crate) struct Search<'a> {
    request: Request<'a>,
    journal: Journal,
    evidence: Evidence,
    /// What a replay of the first run cannot force.
    caveats: Vec<String>,
    /// For each site that races, how often.
    predicted: IndexMap<Place, u64>,
}

impl<'a> Search<'a> {
    pub fn open(request: Request<'a>) -> Result<Self> {
        let journal = Journal::open(request.folder, request.command, &request.criteria, request.earlier)?;
        let mut search = Self {
            request,
            journal,
            evidence: Evidence::default(),
            caveats: Vec::new(),
            predicted: IndexMap::new(),
        };
        for (run, entry) in search.journal.entries().to_vec().iter().enumerate() {
            search.learn(run, &search.course(run)?, entry)?;
        }
        Ok(search)
    }

    pub fn run_count(&self) -> usize {
        self.journal.entries().len()
    }

    pub fn is_finished(&self) -> bool {
        self.next().is_none()
    }

    /// The next run's aim, and the sites that it is to spare.
    fn next(&self) -> Option<(Aim, Sites)> {
        match self.journal.entries().last() {
            Some(last) if !last.stuck_at.is_empty() => {
                Some((last.aim.clone(), &last.spared | &last.stuck_at))
            }
            _ => {
                Some((next_aim(&self.evidence.trials, self.evidence.mask != Mask::default())?, Sites::new()))
            }
        }
    }

    /// Makes one more run, and says in a line what came of it. None if the search is finished or was interrupted.
    pub fn step(&mut self, relay: &mut Relay, seed: u64) -> Result<Option<String>> {
        let Some((aim, spared)) = self.next() else { return Ok(None) };
        let (run, began) = (self.run_count(), Instant::now());
        let stamps = self.request.criteria.stamps();
        let (ending, halt) = self.launch(run, &aim, &spared, relay, seed)?;
        if relay.stopped_by().is_some() {
            return self.journal.drop_unfinished().map(|()| None);
        }
        let (folder, seconds) = (self.journal.folder_of(run), began.elapsed().as_secs_f64());
        let course = self.course(run)?;
        let halt = halt.filter(|_| !course.has_aborted());
        let stuck_at = match (&aim, halt) {
            (Aim::Cross { .. } | Aim::Explore { .. }, Some(_)) => {
                self.evidence.stuck_at(&course, &aim, &spared)
            }
            _ => Sites::new(),
        };
        let failure = self.failure(&aim, &folder, halt)?;
        let outcome = if failure.is_none() && stuck_at.is_empty() {
            self.request.criteria.keep_files(&folder, &stamps)?;
            self.outcome(&folder, &course, ending, halt)?
        } else {
            None
        };
        let entry = Entry { aim, spared, outcome, failure, stuck_at, seconds };
        self.learn(run, &course, &entry)?;
        self.journal.add(entry)?;
        Ok(Some(self.progress(run)))
    }

    fn course(&self, run: usize) -> Result<Course> {
        Course::read(&self.journal.folder_of(run), None)
    }

    fn read(&self, run: usize) -> Result<Run> {
        crate::read::open(self.journal.folder_of(run))
    }

    fn learn(&mut self, run: usize, course: &Course, entry: &Entry) -> Result<()> {
        let folder = self.journal.folder_of(run);
        if run == 0 {
            self.caveats = replay::caveats(course, true);
        }
        self.evidence.add(&folder, course, entry, &self.request.criteria)?;
        self.predict(run)
    }

    fn predict(&mut self, run: usize) -> Result<()> {
        let trial = &self.evidence.trials.all[run];
        if run < PREDICTING_RUNS && trial.answer.is_some() && !matches!(trial.aim, Aim::Replay { .. }) {
            let sites = find_races(&self.read(run)?)?.sites;
            for site in sites.into_iter().filter(|site| site.kind == Cause::Race) {
                self.predicted.entry(site.place).or_insert(site.count);
            }
        }
        self.evidence.trials.has_predicted_race = !self.predicted.is_empty();
        Ok(())
    }

    fn patience(&self) -> f64 {
        LEAST_PATIENCE + 2.0 * self.evidence.longest_call
    }

    fn limits(&self) -> Limits {
        let ended = self
            .journal
            .entries()
            .iter()
            .filter(|entry| entry.outcome.is_some_and(|own| own != Outcome::TimeOut));
        let longest = ended.map(|entry| entry.seconds).reduce(f64::max);
        let has_whole_run = self.evidence.trials.all.iter().any(|trial| !trial.is_cut);
        let first_stall = self.request.time_out.is_none().then_some(FIRST_STALL);
        let stall = has_whole_run.then(|| LEAST_STALL + STALL_PER_PATIENCE * self.patience()).or(first_stall);
        let total =
            self.request.time_out.or(longest.map(|longest| LEAST_TIME_OUT + TIME_OUT_PER_RUN * longest));
        let [stall, total] = [stall, total].map(|seconds| Duration::try_from_secs_f64(seconds?).ok());
        Limits { stall, total, spares_own_hang: false }
    }

    fn scripts(&self, aim: &Aim, spared: &Sites) -> Result<Scripts> {
        // A script may do anything with what the ranks print, and a launcher may make files of it.
        let keeps_output_apart =
            record::is_launcher(&self.request.command[0]) && self.request.criteria.files.is_empty();
        if let Aim::Replay { of } = *aim {
            return Ok(Scripts { keeps_output_apart, ..Scripts::strict(&self.course(of)?) });
        }
        let source_of = |site: usize| aim.source_of(site).filter(|_| !spared.contains(&site));
        let mut ranks = BTreeMap::<u32, Script>::new();
        for source in self.evidence.trials.open.iter().filter_map(|&site| source_of(site)).unique() {
            let is_its = |key| self.evidence.site_of(key).and_then(source_of) == Some(source);
            self.course(source)?
                .ranks
                .iter()
                .for_each(|rank| ranks.entry(rank.rank).or_default().force(rank, is_its));
        }
        Ok(Scripts { ranks, size: None, patience: Some(self.patience()), keeps_output_apart })
    }

    fn launch(
        &self,
        run: usize,
        aim: &Aim,
        spared: &Sites,
        relay: &mut Relay,
        seed: u64,
    ) -> Result<(Ending, Option<Halt>)> {
        let folder = self.journal.folder_of(run);
        let destination = Destination::open(&folder, false, &format!("{seed:x}"), 0)?;
        let place = &destination.place(Path::new(""))?;
        self.scripts(aim, spared)?.write(place)?;
        let logs = [File::create(place.join(OUTPUT))?, File::create(place.join(ERRORS))?];
        let launch = Launch {
            command: self.request.command,
            recorder: &self.request.recorder,
            place,
            stacks: true,
            contents: true,
            shake: (!matches!(aim, Aim::Replay { .. })).then_some(seed),
            sampler: None,
            logs: Some(&logs),
        };
        let (ending, halt) = record::within_limits(place, self.limits(), || launch.run(relay));
        record::complete(place, None)?;
        let excuse = record::take_excuse(place);
        destination.close(true)?;
        if relay.stopped_by().is_none() {
            check_recording(&folder, excuse)?;
        }
        Ok((ending?, halt))
    }

    /// Why a full replay did not follow. One of a run that hung is to hang too.
    fn failure(&self, aim: &Aim, folder: &Path, halt: Option<Halt>) -> Result<Option<String>> {
        let Aim::Replay { of } = *aim else { return Ok(None) };
        let is_stuck =
            halt == Some(Halt::Stalled) && self.journal.entries()[of].outcome != Some(Outcome::TimeOut);
        replay::failure(&mut self.course(of)?, folder, halt.filter(|_| is_stuck), None)
    }

    fn outcome(
        &self,
        folder: &Path,
        course: &Course,
        ending: Ending,
        halt: Option<Halt>,
    ) -> Result<Option<Outcome>> {
        let criteria = &self.request.criteria;
        match (ending, &criteria.judge) {
            _ if halt.is_some() => Ok(Some(Outcome::TimeOut)),
            _ if course.has_aborted() => Ok(Some(Outcome::Crash)),
            (Ending::Status(1..), _) if course.is_cut() => Ok(Some(Outcome::Crash)),
            (Ending::Signal(_), _) => Ok(Some(Outcome::Crash)),
            (Ending::Status(status), Some(judge)) => criteria.judged(judge, folder, status),
            (Ending::Status(status), None) => Ok(Some(Outcome::Status(status))),
        }
    }
}

/// A search needs all calls of one job.
fn check_recording(folder: &Path, excuse: Option<String>) -> Result<()> {
    let jobs = jobs_in(folder);
    let errors = folder.join(ERRORS);
    let cause = match &jobs[..] {
        _ if excuse.is_some() => excuse.unwrap_or_default(),
        _ if !have_all_ranks(&jobs) => {
            format!(
                "not every rank was recorded. {} has what the command said; try it with `ranklens record`",
                errors.display()
            )
        }
        [job, ..] if job.folder != folder => {
            "the command starts several jobs; give one that starts only the job in question".into()
        }
        [job, ..] if !job.stopped().is_empty() => "the recording stopped early, as on a full disk".into(),
        _ => return Ok(()),
    };
    Err(Error::input(folder.display(), cause))
}

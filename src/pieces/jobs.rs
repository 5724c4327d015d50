//! `anomalies` and `convert`, as steps over the pieces of one run.

use std::collections::BTreeMap;
use std::path::Path;

use super::steps::{Brief, Bundle, FIRST_ENDS, FOUND, Headcount, Query, Step, Survey, TARGETS};
use super::workers::{Crew, Handle, Workers};
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::anomalies::totals::{Leaders, Totals};
use crate::analysis::contents::Contents;
use crate::analysis::cut::Cut;
use crate::analysis::hang::Ending;
use crate::error::{Error, Result};
use crate::findings::anomalies::Anomalies;
use crate::findings::ranking::Ranked;
use crate::findings::summary::{Summary, outline_of};
use crate::model::{Run, TimeUnit};
use crate::read::pieces::{Pieces, shortfall};
use crate::write::Folder;

pub(crate) struct Job<'a> {
    pub(super) crew: Crew<'a>,
    pub(super) pieces: Pieces,
    pub(super) bundles: Vec<Bundle>,
    /// So many tasks keep all workers busy.
    pub(super) least_tasks: usize,
    pub(super) strict: bool,
}

/// A job after its first pass.
struct Surveyed<'a> {
    crew: Crew<'a>,
    brief: Brief,
    bundles: Vec<Bundle>,
    strict: bool,
}

/// What the second pass leaves.
struct Verdicts {
    /// The workers' copy.
    brief: Handle,
    headcount: Headcount,
    /// The workers' copy of that.
    shared_headcount: Handle,
    /// Each bundle, with the task that has judged it.
    tasks: Vec<(Bundle, usize)>,
}

impl Verdicts {
    fn describe(&self, crew: &mut Crew, query: Query) -> Result<Vec<usize>> {
        let step = |&(bundle, task): &(Bundle, usize)| {
            let inputs = vec![self.brief, self.shared_headcount, (task, FOUND)];
            (Step::Describe { bundle, query: query.clone() }, inputs)
        };
        crew.run(self.tasks.iter().map(step))
    }
}

impl<'a> Job<'a> {
    /// None for an input that can only be read whole.
    pub fn open(
        path: &Path,
        name: &str,
        strict: bool,
        unit: Option<TimeUnit>,
        workers: &'a mut dyn Workers,
    ) -> Result<Option<Self>> {
        let (least, most) = workers.tasks_per_pass()?.into_inner();
        let Some(pieces) = Pieces::open(path, name, unit, least)? else { return Ok(None) };
        let (all_pieces, size) = (pieces.count(), pieces.count().div_ceil(most).max(1));
        let bundles = (0..all_pieces.div_ceil(size)).map(|number| Bundle { number, size, all_pieces });
        Ok(Some(Self {
            crew: Crew::new(workers),
            pieces,
            bundles: bundles.collect(),
            least_tasks: least,
            strict,
        }))
    }

    pub fn on_cluster(
        path: &Path,
        strict: bool,
        unit: Option<TimeUnit>,
        workers: &'a mut dyn Workers,
    ) -> Result<Self> {
        let name = path.display().to_string();
        let stored = path.metadata().map_err(|error| Error::input(&name, error))?;
        let job = if stored.is_file() || stored.is_dir() {
            Self::open(&std::path::absolute(path)?, &name, strict, unit, workers)?
        } else {
            None
        };
        job.ok_or_else(|| {
            Error::input(
                name,
                "this can only be read whole, and so not on a cluster; convert it to Parquet first",
            )
        })
    }

    /// The first pass. `for_slices` is for pieces that hold whole ranks.
    pub(super) fn survey(&mut self, for_slices: bool) -> Result<Survey> {
        let outline = self.crew.share(&self.pieces)?;
        let steps = self.bundles.iter().map(|&bundle| (Step::Survey { bundle, for_slices }, vec![outline]));
        let tasks = self.crew.run(steps)?;
        let sum = self.crew.reduce(tasks, || Step::Merge)?;
        self.crew.get((sum, 0))
    }

    fn surveyed(mut self) -> Result<Surveyed<'a>> {
        let Survey { mut pieces, mut learner, fields, .. } = self.survey(false)?;
        pieces.settle()?;
        let baselines = learner.baselines(pieces.run.span());
        let tree =
            pieces.run.database.as_ref().map_or(learner.tree, |database| database.anomalies.tree.clone());
        let brief = Brief { pieces, tree, baselines, fields, export: None };
        Ok(Surveyed { crew: self.crew, brief, bundles: self.bundles, strict: self.strict })
    }

    pub(super) fn summary_of_database(self) -> Result<Summary> {
        let mut job = self.surveyed()?;
        let ranked = Ranked::of(job.anomalies(&Selection::default())?.findings);
        Ok(ranked.into_summary(outline_of(&job.brief.pieces.run, Contents::default(), Ending::default())))
    }

    pub fn anomalies(self, selection: &Selection) -> Result<Anomalies> {
        self.surveyed()?.anomalies(selection)
    }

    /// With `exactly`, gives up and returns why if reading the run whole would give other tables.
    pub fn convert(mut self, folder: Folder, cut: &Cut, exactly: bool) -> Result<Result<Run, String>> {
        self.pieces.keeps_fields = true;
        let mut job = self.surveyed()?;
        let obstacle =
            |job: &Surveyed| shortfall(&job.brief.pieces.run.problems).filter(|_| exactly).map(String::from);
        if let Some(cause) = obstacle(&job) {
            return Ok(Err(cause));
        }
        let scissors = cut.scissors(&job.brief.pieces.run.catalog)?;
        job.brief.export = Some((folder.parts.clone(), cut.clone()));
        let verdicts = job.judge()?;
        let described = verdicts.describe(&mut job.crew, Query::Export)?;
        job.pair(&verdicts)?;
        job.crew.fold(&described, |(), ()| ())?;
        if let Some(cause) = obstacle(&job) {
            return Ok(Err(cause));
        }
        job.check()?;
        let detection = job.brief.detection(&verdicts.headcount, BTreeMap::new());
        let Brief { pieces: Pieces { mut run, .. }, fields, .. } = job.brief;
        scissors.iter().for_each(|scissors| scissors.cut_run(&mut run));
        folder.finish(&run, &fields, &detection)?;
        Ok(Ok(run))
    }
}

impl Surveyed<'_> {
    fn anomalies(&mut self, selection: &Selection) -> Result<Anomalies> {
        self.brief.pieces.forgo_pairing();
        self.check()?;
        let verdicts = self.judge()?;
        let run = &self.brief.pieces.run;
        let detection = self.brief.detection(&verdicts.headcount, BTreeMap::new());
        Filter::new(run, &detection, selection)?;
        let crew = &mut self.crew;
        let totals = verdicts.describe(crew, Query::Totals(selection.clone()))?;
        let totals = crew.fold(&totals, |a: Totals, b| a.merge(b, &detection))?;
        Anomalies::of_totals(&Describer::new(run, &detection), &totals, selection, |functions| {
            let leaders = verdicts.describe(crew, Query::Leaders(selection.clone(), functions.into()))?;
            crew.fold(&leaders, |a: Leaders, b| a.merge(b, &detection))
        })
    }

    fn check(&self) -> Result<()> {
        self.brief.pieces.run.problems.refuse_if_strict(self.strict, &self.brief.pieces.name)
    }

    /// The second pass.
    fn judge(&mut self) -> Result<Verdicts> {
        let brief = self.crew.share(&self.brief)?;
        let tasks =
            self.crew.run(self.bundles.iter().map(|&bundle| (Step::Judge { bundle }, vec![brief])))?;
        let headcount = self.crew.fold(&tasks, Headcount::merge)?;
        let shared_headcount = self.crew.share(&headcount)?;
        Ok(Verdicts {
            brief,
            headcount,
            shared_headcount,
            tasks: self.bundles.iter().copied().zip(tasks).collect(),
        })
    }

    /// Brings the ends that the second pass gave to the bundles of their receivers.
    fn pair(&mut self, verdicts: &Verdicts) -> Result<()> {
        let mut inputs: BTreeMap<usize, Vec<Handle>> = BTreeMap::new();
        for &(_, task) in &verdicts.tasks {
            for (place, target) in (FIRST_ENDS..).zip(self.crew.get::<Vec<usize>>((task, TARGETS))?) {
                inputs.entry(target).or_insert_with(|| vec![verdicts.brief]).push((task, place));
            }
        }
        for task in self.crew.run(inputs.into_values().map(|inputs| (Step::Pair, inputs)))? {
            self.brief.pieces.run.problems.merge(self.crew.get((task, 0))?);
        }
        Ok(())
    }
}

//! `waits` and `summary` on a cluster. Workers read whole ranks, and deal their rows out to [slices](crate::analysis::slices).

mod clocks;
mod post;
pub(super) mod steps;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use self::post::{Address, Route};
use self::steps::{Judged, Setting, SliceWork, SlicedStep, Soundness};
use super::jobs::Job;
use super::steps::{Bundle, Step, Survey};
use super::workers::{Crew, Handle};
use crate::analysis::anomalies::causes::{Diagnoses, Sightings, Suspects};
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::{Detection, Detector};
use crate::analysis::bill::{Tally, Window};
use crate::analysis::contents::Contents;
use crate::analysis::hang::Ending;
use crate::analysis::hang::collectives::Mismatch;
use crate::analysis::slices::least_calls;
use crate::error::Result;
use crate::findings::gathering::{Inputs, RankSums, Studied};
use crate::findings::ranking::Known;
use crate::findings::summary::{Summary, outline_of};
use crate::model::{AnomalyTable, ContainerId, ProblemKind, Run, States, Tables};
use crate::read::pieces::shortfall;

/// Why a run is not cut.
pub(super) enum Obstacle {
    Small,
    Other(String),
}

/// Where the slices lie.
struct Depot {
    setting: Handle,
    addresses: Vec<Address>,
    /// The tasks that hold their sacks.
    holders: Vec<usize>,
}

impl Depot {
    /// Gives work to some of the addresses, which `work` knows by their indices and their slices.
    fn ask(
        &self,
        crew: &mut Crew,
        shared: &[Handle],
        work: impl Fn(usize, Range<usize>) -> Option<SliceWork>,
    ) -> Result<Vec<usize>> {
        let step = |(index, Address { slices, sacks }): (usize, &Address)| {
            let step = SlicedStep::OfSlices(slices.clone(), work(index, slices.clone())?);
            Some((Step::Sliced(step), [&[self.setting], shared, sacks].concat()))
        };
        crew.run(self.addresses.iter().enumerate().filter_map(step))
    }
}

/// A job whose slices lie on the workers.
pub(super) struct Sliced<'a> {
    job: Job<'a>,
    setting: Setting,
    depot: Depot,
    /// For each container that has states, the number of its bundle of pieces.
    bundle_of: HashMap<ContainerId, usize>,
    detection: Detection,
    contents: Contents,
    mismatch: Option<Mismatch>,
}

impl<'a> Sliced<'a> {
    pub fn new(mut job: Job<'a>) -> Result<Result<Self, Obstacle>> {
        if !job.pieces.holds_whole_ranks() {
            return Ok(Err(Obstacle::Other("only OTF2 and recordings are cut on a cluster".into())));
        }
        let mut survey = job.survey(true)?;
        survey.pieces.settle()?;
        job.pieces = survey.pieces.clone();
        let tracks = survey.ranks.tracks.iter().map(|&key| States { key, ..States::default() });
        let mut outline = Run {
            tables: Tables { states: tracks.collect(), ..Tables::default() },
            ..job.pieces.run.clone()
        };
        outline.tables.sort_tracks();
        outline.traits = Some(Arc::new(survey.ranks.traits.clone()));
        match Self::cut(job, survey, outline)? {
            Ok(sliced) => sliced.settled(),
            obstacle => Ok(obstacle),
        }
    }

    /// `outline` has an empty track for each of the run's.
    fn cut(mut job: Job<'a>, survey: Survey, outline: Run) -> Result<Result<Self, Obstacle>> {
        let Survey { contents, mut learner, ranks, .. } = survey;
        let least = least_calls(&outline.catalog);
        let cuts = ranks.junctions.cuts(least);
        if let Some(cause) = shortfall(&outline.problems) {
            return Ok(Err(Obstacle::Other(cause.into())));
        } else if cuts.slices() == 1 {
            let is_complete = outline.problems.count(ProblemKind::MISSING_RANK) == 0;
            let cause = if is_complete { ranks.junctions.obstacle(least) } else { "a rank is missing" };
            return Ok(Err(if ranks.junctions.calls < 2 * least {
                Obstacle::Small
            } else {
                Obstacle::Other(cause.into())
            }));
        }
        let (baselines, tree) = (learner.baselines(outline.span()), learner.tree);
        let mut setting =
            Setting { pieces: job.pieces.clone(), outline, tree, baselines, cuts, callers: Vec::new() };
        let size = setting.cuts.slices().div_ceil(job.bundles.len().max(job.least_tasks)).next_power_of_two();
        let (route, shared) = (Route::first(setting.cuts.slices(), size), job.crew.share(&setting)?);
        let tasks = ask_ranks(&mut job, shared, |bundle| SlicedStep::Cut(bundle, route.clone()))?;

        let (mut all, mut bundle_of) = (Judged::default(), HashMap::default());
        for (bundle, &task) in tasks.iter().enumerate() {
            let mut own: Judged = job.crew.get((task, 0))?;
            bundle_of.extend(own.anomalies.keys().map(|key| (key.container, bundle)));
            all.anomalies.append(&mut own.anomalies);
            all.callers.append(&mut own.callers);
        }
        let (addresses, holders) = route.deliver(&mut job.crew, tasks, size)?;
        all.callers.sort_by_key(|own| setting.outline.catalog.place_among_threads(own.container));
        setting.callers = all.callers;
        let table =
            AnomalyTable { tree: setting.tree.clone(), blocks: all.anomalies.into_values().collect() };
        let detection = Detection::of(&setting.outline, Arc::new(table), Some(Detector::Robust));
        let depot = Depot { setting: job.crew.share(&setting)?, addresses, holders };
        Ok(Ok(Self { job, setting, depot, bundle_of, detection, contents, mismatch: None }))
    }

    /// Does what [`crate::settle`] does to a whole run. If that changes its times, it is read and cut anew.
    fn settled(mut self) -> Result<Result<Self, Obstacle>> {
        let tasks = self.depot.ask(&mut self.job.crew, &[], |_, _| Some(SliceWork::Check))?;
        let Soundness { contradictions, traffic, problems, mismatch, has_cut_collective } =
            self.job.crew.sum(&tasks)?;
        let cut_off = has_cut_collective.then_some("it ends before all ranks have entered a collective");
        if let Some(cause) = shortfall(&problems).or(cut_off) {
            return Ok(Err(Obstacle::Other(cause.into())));
        }
        self.setting.outline.problems.merge(problems);
        if contradictions.exist {
            let (alignment, outline) = self.align(&contradictions)?;
            let mut job = self.job;
            job.crew.forget(&self.depot.holders)?;
            job.pieces.alignment = Some(alignment);
            let survey = job.survey(true)?;
            self = match Self::cut(job, survey, outline)? {
                Ok(aligned) => aligned,
                obstacle => return Ok(obstacle),
            };
        }
        self.setting.outline.problems.refuse_if_strict(self.job.strict, &self.job.pieces.name)?;
        self.contents.add_traffic(traffic);
        Ok(Ok(Self { mismatch, ..self }))
    }

    pub fn studied(&mut self) -> Result<Studied> {
        let (Setting { outline: run, callers, cuts, .. }, crew) = (&self.setting, &mut self.job.crew);
        Inputs { run, detection: &self.detection, callers, spent: [&self.contents.spent; 2] }.study(
            cuts,
            |_, questions| {
                let tasks = self
                    .depot
                    .ask(crew, &[], |_, slices| Some(SliceWork::Sum(questions[slices].to_vec())))?;
                let sum = crew.reduce(tasks, || Step::Sliced(SlicedStep::Add))?;
                crew.get((sum, 0))
            },
        )
    }

    pub fn summary(mut self) -> Result<Summary> {
        let studied = self.studied()?;
        self.job.crew.forget(&self.depot.holders)?;
        let (of_ranks, sightings) = self.look()?;
        let Self { mut job, setting: Setting { outline: run, callers, .. }, depot, detection, .. } = self;
        let diagnoses = Diagnoses::of(&run, &detection, &sightings);
        let describer = Describer::new(&run, &detection)
            .diagnosed_by(&diagnoses)
            .explained_by(Some(&studied.waits.holds));
        let known = Known {
            run: &run,
            describer: &describer,
            callers: &callers,
            waits: Some(&studied.waits),
            costs: &studied.costs,
            of_ranks,
        };
        let ranked = known.ranked(&mut |windows| tell(&mut job, depot.setting, &self.bundle_of, windows))?;
        Ok(ranked.into_summary(outline_of(&run, self.contents, Ending::of_finished(self.mismatch))))
    }

    fn look(&mut self) -> Result<(RankSums, Sightings)> {
        let Suspects { anomalies, bands } = Suspects::of(&self.setting.outline, &self.detection);
        let mut shares =
            dealt(anomalies, self.job.bundles.len(), |(_, own)| self.bundle_of[&own.container]).into_iter();
        let look = |bundle| {
            SlicedStep::Look(
                bundle,
                Suspects { anomalies: shares.next().unwrap_or_default(), bands: bands.clone() },
            )
        };
        let tasks = ask_ranks(&mut self.job, self.depot.setting, look)?;
        self.job.crew.fold(&tasks, |mut sums: (RankSums, Sightings), later| {
            sums.0 += later.0;
            sums.1 += later.1;
            sums
        })
    }
}

fn ask_ranks(
    job: &mut Job,
    setting: Handle,
    mut step: impl FnMut(Bundle) -> SlicedStep,
) -> Result<Vec<usize>> {
    job.crew.run(job.bundles.iter().map(|&bundle| (Step::Sliced(step(bundle)), vec![setting])))
}

/// A list for each of so many bundles.
fn dealt<T: Clone>(items: Vec<T>, bundles: usize, bundle_of: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let mut shares = vec![Vec::new(); bundles];
    items.into_iter().for_each(|item| shares[bundle_of(&item)].push(item));
    shares
}

fn tell(
    job: &mut Job,
    setting: Handle,
    bundle_of: &HashMap<ContainerId, usize>,
    windows: [Vec<Window>; 2],
) -> Result<[Tally; 2]> {
    let mut shares = windows.map(|own| dealt(own, job.bundles.len(), |(id, _)| bundle_of[id]).into_iter());
    let step = |bundle| SlicedStep::Tell(bundle, shares.each_mut().map(|own| own.next().unwrap_or_default()));
    let tasks = ask_ranks(job, setting, step)?;
    job.crew.fold(&tasks, |mut sums: [Tally; 2], later| {
        sums.iter_mut().zip(later).for_each(|(sum, own)| *sum += own);
        sums
    })
}

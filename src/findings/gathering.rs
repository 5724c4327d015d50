//! What the findings need of a run's rows. It is gathered from slices and from ranks, here or on a cluster.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::victims::Victims;
use super::waits::Waits;
use crate::analysis::anomalies::Detection;
use crate::analysis::checks::Costs;
use crate::analysis::checks::files::Books;
use crate::analysis::checks::laggards::Work;
use crate::analysis::frames::NamedTree;
use crate::analysis::period::Caller;
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::slices::{Cuts, Slice, Slices};
use crate::analysis::steps::Steps;
use crate::analysis::total::sum_in_pairs;
use crate::analysis::waits::Subject;
use crate::analysis::waits::blame::{Blame, CallSpan};
use crate::analysis::waits::report::{Memory, report};
use crate::analysis::waits::sums::{Question, Sums};
use crate::error::Result;
use crate::model::Run;
use crate::progress::Step;
use crate::settle::Calls;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SliceSums {
    waits: Sums,
    costs: Costs,
}

impl SliceSums {
    /// Adds up the answers of some slices, which `slice` gives by their places among the `questions`.
    pub fn of<'a>(
        subject: &Subject,
        questions: &[Option<Question>],
        slice: impl Fn(usize) -> Result<Slice<'a>> + Sync,
    ) -> Result<Self> {
        let step = Step::counted("finding waits", questions.iter().flatten().count());
        sum_in_pairs(0..questions.len(), &|place| {
            let Some(question) = &questions[place] else { return Ok(Self::default()) };
            let slice = &slice(place)?;
            Ok(step.part(Self { waits: Sums::of(subject, slice, question), costs: Costs::of(slice) }))
        })
    }
}

impl AddAssign for SliceSums {
    fn add_assign(&mut self, later: Self) {
        self.waits += later.waits;
        self.costs += later.costs;
    }
}

/// All that comes of the slices.
pub(crate) struct Studied {
    pub waits: Waits,
    pub costs: Costs,
    memory: Memory,
}

/// What [`Studied`] is made of, beside the slices.
pub(crate) struct Inputs<'a> {
    pub run: &'a Run,
    pub detection: &'a Detection,
    pub callers: &'a [Caller],
    /// The samples of the chosen ranks, and those of all.
    pub spent: [&'a SampleSums; 2],
}

/// With the paths of the courses.
fn named(run: &Run, detection: &Detection) -> Arc<NamedTree> {
    detection.named.with(Calls::of(run.whole()).courses())
}

impl Studied {
    /// For a run in memory: why those of these calls waited that did, each with its index.
    pub(super) fn explain(
        &self,
        run: &Run,
        detection: &Detection,
        callers: &[Caller],
        calls: &[CallSpan],
    ) -> Result<Vec<(usize, Blame)>> {
        let named = named(run, detection);
        Ok(self.memory.explain(&Subject::new(run, named.tree(), callers)?, &named, calls))
    }
}

impl Inputs<'_> {
    /// For a run in memory.
    pub(super) fn study_here(&self, slices: &Slices) -> Result<Studied> {
        self.study(&slices.cuts, |subject, questions| {
            SliceSums::of(subject, &questions, |number| Ok(slices.get(number)))
        })
    }

    /// `ask` gets a question, or none, for each slice.
    pub fn study(
        &self,
        cuts: &Cuts,
        mut ask: impl FnMut(&Subject, Vec<Option<Question>>) -> Result<SliceSums>,
    ) -> Result<Studied> {
        let (Self { run, detection, callers, spent: [of_chosen, of_all] }, named) =
            (self, named(self.run, self.detection));
        let (subject, victims) = (Subject::new(run, named.tree(), callers)?, Victims::new(run, detection));
        let mut costs = None;
        let sums = Sums::gather(cuts, &victims.spans(), &mut |questions| {
            let sums = ask(&subject, questions)?;
            costs.get_or_insert(sums.costs);
            Ok(sums.waits)
        })?;
        let account = report(&subject, &named, cuts, sums, of_all);
        Ok(Studied {
            memory: account.memory.clone(),
            waits: Waits::of(run, detection, account, &victims, of_chosen),
            costs: costs.unwrap_or_default(),
        })
    }
}

/// What comes of whole ranks: of some, or of all.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RankSums {
    pub(super) work: Work,
    pub(super) files: Books,
    main_loop: Option<MainLoop>,
}

#[derive(Serialize, Deserialize)]
struct MainLoop {
    /// That of its thread among [`Steps::pacers`].
    place: usize,
    steps: Steps,
    /// Those of `steps`, which no result shows.
    edges: Vec<f64>,
}

impl RankSums {
    /// `callers` are those of all ranks.
    pub fn of(run: &Run, callers: &[Caller]) -> Self {
        let main_loop = || {
            Steps::pacers(callers).into_iter().enumerate().find_map(|(place, thread)| {
                let mut steps = Steps::of_container(run, thread)?;
                Some(MainLoop { place, edges: std::mem::take(&mut steps.edges), steps })
            })
        };
        let (main_loop, (work, files)) =
            rayon::join(main_loop, || rayon::join(|| Work::of(run, callers), || Books::of_samples(run)));
        Self { work, files, main_loop }
    }

    pub(super) fn take_steps(&mut self) -> Option<Steps> {
        self.main_loop.take().map(|MainLoop { steps, edges, .. }| Steps { edges, ..steps })
    }
}

impl AddAssign for RankSums {
    fn add_assign(&mut self, later: Self) {
        self.work += later.work;
        self.files += later.files;
        self.main_loop = self.main_loop.take().into_iter().chain(later.main_loop).min_by_key(|own| own.place);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::analysis::anomalies::Settings;
    use crate::analysis::period::callers;
    use crate::analysis::phase::{Crop, narrow};

    /// Every figure that comes of the slices, by name, and how many slices there were.
    fn figures(run: &Run, least_calls: u64) -> (BTreeMap<String, f64>, usize) {
        let (detection, spent) =
            (&Detection::new(run, &Settings::default()).unwrap(), &SampleSums::of(&run.tables));
        let (slices, callers) = (Slices::of_size(run, least_calls), &callers(run));
        let Studied { waits, costs, .. } =
            Inputs { run, detection, callers, spent: [spent; 2] }.study_here(&slices).unwrap();
        let mut all = BTreeMap::from([
            ("unjudged".into(), waits.unjudged),
            ("transfer".into(), waits.efficiency.transfer),
            ("path".into(), waits.critical_path.iter().map(|own| own.time).sum()),
            ("flood".into(), costs.floods.dearest(run).map_or(0.0, |own| own.time)),
        ]);
        let mut add = |name: String, time: f64| *all.entry(name).or_default() += time;
        waits
            .waiting
            .iter()
            .for_each(|own| add(format!("{} {:?} {:?}", own.pattern, own.who, own.at), own.time));
        waits.causes.iter().for_each(|own| add(format!("cost {:?} {:?}", own.who, own.at), own.cost));
        waits.causes.iter().for_each(|own| add(format!("spread {:?} {:?}", own.who, own.at), own.spread));
        waits.findings.iter().for_each(|own| add(own.text.clone(), own.time.unwrap_or(1.0)));
        waits.holds.iter().for_each(|(number, held)| add(format!("A{number} {:?}", held.words), held.waited));
        (all, slices.cuts.slices())
    }

    #[test]
    fn a_run_in_slices_has_the_waits_and_causes_that_it_has_whole() {
        let whole = crate::read::open("examples/runs/stencil.trace").unwrap();
        let (start, end) = (Some(0.3 * whole.span().1), Some(0.8 * whole.span().1));
        let window = narrow(whole.clone(), None, &Crop { start, end, rank: None }).unwrap();
        for run in [whole, window] {
            let ((expected, one), (found, several)) = (figures(&run, u64::MAX), figures(&run, 1));
            assert!(one == 1 && several > 3, "{several} slices");
            assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
            for (name, time) in expected {
                assert!(
                    (found[&name] - time).abs() <= 1e-9 * time,
                    "{name}: {} and not {time}",
                    found[&name]
                );
            }
        }
    }
}

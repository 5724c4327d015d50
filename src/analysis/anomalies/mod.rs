//! Which calls took abnormally long, along which call paths, on which ranks, and when.

pub(crate) mod call_graph;
pub(crate) mod causes;
mod chimbuko;
pub(crate) mod episodes;
mod habits;
mod histogram;
pub(crate) mod leads;
pub(crate) mod levels;
pub(crate) mod passes;
pub(crate) mod peers;
pub(crate) mod provenance;
pub(crate) mod report;
pub(crate) mod robust;
pub(crate) mod selection;
mod stepwise;
pub(crate) mod tally;
pub(crate) mod totals;
pub(crate) mod watch;

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::passes::{Histories, Learner, judge};
use self::selection::Extent;
use self::totals::Census;
use crate::analysis::cut::Scissors;
use crate::analysis::frames::NamedTree;
use crate::error::{Error, Result};
use crate::model::{Anomaly, AnomalyTable, COMPUTATION, Call, CallTree, Focus, PathId, Run, States};
use crate::progress::Step;

/// How anomalies are told from normal calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Detector {
    /// Calls much slower than is usual on their call path
    #[default]
    Robust,
    /// Chimbuko's distance from the mean, in standard deviations
    Sstd,
    /// Chimbuko's histogram-based outlier score
    Hbos,
    /// Chimbuko's copula-based outlier score
    Copod,
}

/// A detector, and the parameters of those that are Chimbuko's.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// How to tell anomalies in a trace
    pub detector: Detector,
    /// sstd: flag calls beyond this many standard deviations
    pub sigma: f64,
    /// hbos, copod: flag scores beyond this share of the range of scores
    pub score_threshold: f64,
    /// hbos: the number of bins
    pub max_bins: usize,
    /// hbos, copod: keep the threshold from falling again in later steps
    pub global_threshold: bool,
    /// sstd, hbos, copod: learn and judge in steps of this length
    pub step: f64,
    /// sstd, hbos, copod: judge inclusive time, not exclusive time
    pub inclusive: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let detector = Detector::Robust;
        Self {
            detector,
            sigma: 6.0,
            score_threshold: 0.99,
            max_bins: 200,
            global_threshold: true,
            step: 1.0,
            inclusive: false,
        }
    }
}

impl Settings {
    /// For ways of working that need a model which merges, and learns in any order.
    pub(crate) fn require_robust(&self, flag: &str) -> Result<()> {
        self.check()?;
        let refusal = || Error::Usage(format!("{flag} works only with the robust detector"));
        (self.detector == Detector::Robust).then_some(()).ok_or_else(refusal)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let rules = [
            (self.sigma > 0.0, "--sigma must be above 0"),
            (self.step > 0.0, "--step must be above 0"),
            ((0.0..=1.0).contains(&self.score_threshold), "--score-threshold must be between 0 and 1"),
            ((1..=50_000).contains(&self.max_bins), "--max-bins must be between 1 and 50000"),
            (
                self.detector != Detector::Robust || *self == Self::default(),
                "that parameter is for Chimbuko's detectors; choose one with --detector",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::Usage((*rule).into())))
    }
}

fn anomaly_at(tracks: &[States], track: usize, call: Call, usual: f64, score: f64) -> Anomaly {
    let (states, Call { row, path, exclusive }) = (&tracks[track], call);
    Anomaly {
        start: states.start[row],
        duration: states.end[row] - states.start[row],
        severity: exclusive,
        usual: usual as f32,
        score: score as f32,
        path,
        container: states.key.container,
        place: (track as u64) << 32 | row as u64,
    }
}

/// All anomalies of a run, with the ids that users know them and their call paths by. A window or a choice of ranks
/// changes neither what is usual nor an id: it only leaves anomalies out of sums and lists.
pub(crate) struct Detection {
    pub table: Arc<AnomalyTable>,
    /// None if they were stored, not detected.
    pub detector: Option<Detector>,
    /// Whether the usual times are inclusive ones.
    judges_inclusive: bool,
    /// The n of `CSn` for each path, or 0.
    path_numbers: Vec<u32>,
    /// The n of `An` for the first anomaly of each block.
    pub first_numbers: Vec<u64>,
    pub extent: Extent,
    pub named: Arc<NamedTree>,
    /// That of a run with a window or a choice of ranks.
    crop: Option<Arc<Focus>>,
}

impl Detection {
    pub fn new(run: &Run, settings: &Settings) -> Result<Self> {
        settings.check()?;
        let run = run.uncropped();
        if let Some(stored) = run.stored_anomalies() {
            if settings.detector != Detector::Robust {
                return Err(Error::Usage(
                    "--detector needs a trace; a database holds only the calls that Chimbuko judged".into(),
                ));
            }
            return Ok(Self::of(run, stored.clone(), None));
        }
        let (tracks, step) = (&run.tables.states, Step::counted("finding anomalies", 3));
        // Waits are found in the whole run, and use the same tree.
        let of_whole = run.phase().map(|_| CallTree::of(&run.whole().tables.states));
        let mut table = if run.is_only_sampled() {
            AnomalyTable { blocks: vec![Vec::new(); tracks.len()], tree: of_whole.unwrap_or_default() }
        } else if settings.detector == Detector::Robust {
            let mut learner = Learner::default();
            learner.tree = of_whole.unwrap_or_default();
            learner.learn(tracks);
            step.advance(1);
            let (baselines, tree) = (step.part(learner.baselines(run.span())), learner.tree);
            AnomalyTable { blocks: judge(tracks, &tree, &baselines, &mut Histories::default()), tree }
        } else {
            let tree = of_whole.unwrap_or_else(|| CallTree::of(tracks));
            AnomalyTable { blocks: stepwise::detect(run, &tree, settings), tree }
        };
        if let Some(phase) = run.phase() {
            let is_blurred = |own: &Anomaly| {
                run.catalog.names[table.tree[own.path].name] == *COMPUTATION.as_bytes()
                    && phase.blurs(own.container, own.start, own.duration)
            };
            table.blocks.iter_mut().for_each(|block| block.retain(|own| !is_blurred(own)));
        }
        let found = Self::of(run, Arc::new(table), Some(settings.detector));
        Ok(Self { judges_inclusive: settings.inclusive, ..found })
    }

    pub fn of(run: &Run, table: Arc<AnomalyTable>, detector: Option<Detector>) -> Self {
        let (first_numbers, census) = (table.first_numbers(), Census::of(&table.blocks, table.tree.len()));
        Self::of_some(run, table, detector, first_numbers, &census)
    }

    /// For a table that holds only some of the anomalies in `census`.
    pub fn of_some(
        run: &Run,
        table: Arc<AnomalyTable>,
        detector: Option<Detector>,
        first_numbers: Vec<u64>,
        census: &Census,
    ) -> Self {
        let mut detection = Self {
            first_numbers,
            named: NamedTree::new(&table.tree, &run.catalog.names),
            path_numbers: vec![0; table.tree.len()],
            extent: Extent { largest: census.largest_severity, unit: run.time_unit() },
            crop: run.focus.clone().filter(|_| run.scope().is_cropped()),
            table,
            detector,
            judges_inclusive: false,
        };
        // Ties go by the names on the path, so that the ids do not depend on the form of the input.
        let (tree, mut hashes) = (&detection.table.tree, vec![0]);
        for path in tree.paths() {
            hashes.push(xxh3_64_with_seed(
                &run.catalog.names[tree[path].name],
                hashes[tree[path].caller.index()] ^ u64::from(tree[path].location.line),
            ));
        }
        let mut paths = Vec::from_iter(census.paths.iter().map(|(&path, &tally)| (path, tally)));
        paths.par_sort_unstable_by_key(|(path, tally)| {
            (Reverse((tally.severity, tally.count)), hashes[path.index()], *path)
        });
        for (number, (path, _)) in (1..).zip(paths) {
            detection.path_numbers[path.index()] = number;
        }
        detection
    }

    /// For what the robust detector found in a run, or what it stores, before the run itself is cut.
    pub fn cut(self, run: &Run, scissors: &Scissors) -> Self {
        let mut table = Arc::unwrap_or_clone(self.table);
        for (track, block) in table.blocks.iter_mut().enumerate() {
            scissors.cut_anomalies(block, run.tables.states.get(track).map(|states| states.key.type_id));
        }
        Self::of(run, Arc::new(table), self.detector)
    }

    /// Whether it reaches into the window, on a chosen rank.
    #[inline]
    pub fn counts(&self, own: &Anomaly) -> bool {
        let end = own.start + own.duration;
        self.crop.as_ref().is_none_or(|focus| focus.spans.of(own.container).meet(own.start, end))
    }

    /// For those who read the table itself: with only the anomalies that count, which are numbered anew.
    pub fn cropped(self, run: &Run) -> Self {
        if self.crop.is_none() {
            return self;
        }
        let mut table = AnomalyTable::clone(&self.table);
        table.blocks.iter_mut().for_each(|block| block.retain(|own| self.counts(own)));
        Self { judges_inclusive: self.judges_inclusive, ..Self::of(run, Arc::new(table), self.detector) }
    }

    /// Every anomaly that counts with its number, block by block.
    pub fn blocks(
        &self,
    ) -> impl IndexedParallelIterator<Item = impl Iterator<Item = (u64, &Anomaly)> + Send> {
        self.table
            .blocks
            .par_iter()
            .zip(&self.first_numbers)
            .map(|(block, &first)| (first..).zip(block).filter(|(_, own)| self.counts(own)))
    }

    /// Every anomaly with its number, whether it counts or not.
    pub fn numbered(&self) -> impl Iterator<Item = (u64, &Anomaly)> {
        self.table.blocks.iter().zip(&self.first_numbers).flat_map(|(block, &first)| (first..).zip(block))
    }

    pub fn get(&self, number: u64) -> Option<&Anomaly> {
        let block = self.first_numbers.partition_point(|&first| first <= number).checked_sub(1)?;
        self.table.blocks[block].get((number - self.first_numbers[block]) as usize)
    }

    pub fn path_number(&self, path: PathId) -> u32 {
        self.path_numbers[path.index()]
    }

    /// Ours knows the usual time well enough to rank by the excess. Chimbuko ranks by severity.
    pub fn ranks_by_time_lost(&self) -> bool {
        self.detector == Some(Detector::Robust)
    }

    #[inline]
    pub fn importance(&self, anomaly: &Anomaly) -> f64 {
        if self.ranks_by_time_lost() { anomaly.time_lost().unwrap_or(0.0) } else { anomaly.severity }
    }
}

//! `diff` as steps over many runs. A worker holds two of them at a time.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::steps::{Step, decode, encode};
use super::workers::{Crew, Workers};
use crate::analysis::divergence::kernels::{self, Extent, Slicing};
use crate::analysis::divergence::sites::{self, Times};
use crate::analysis::divergence::{
    Comparison, RankMatching, check_count, check_ignored, compare, conclude, graph_of,
};
use crate::error::Result;
use crate::findings::divergence::Divergence;
use crate::model::{Problem, Problems, TimeUnit};
use crate::read;

#[derive(Serialize, Deserialize)]
pub(super) enum DiffStep {
    /// → [`Compared`]
    Compare { paths: [PathBuf; 2], index: usize, matching: RankMatching, unit: Option<TimeUnit> },
    /// → its features
    Label { path: PathBuf, slicing: Slicing },
    /// The features of two runs → their distances
    Measure,
}

type Compared = (Comparison, Times, TimeUnit, Extent, Problems);

impl DiffStep {
    pub fn perform(self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        Ok(vec![match self {
            Self::Compare { paths, index, matching, unit } => {
                let (first, mut own) = (read::open(&paths[0])?, read::open(&paths[1])?);
                own.name_time_unit(unit, &paths[1].display().to_string())?;
                let graphs = [&graph_of(&first, 0)?, &graph_of(&own, index)?];
                check_ignored(graphs[0], &matching.ignore)?;
                encode(&(
                    compare(graphs, index, &matching),
                    sites::times(graphs[1]),
                    own.time_unit(),
                    kernels::extent(graphs[1]),
                    &own.problems,
                ))
            }
            Self::Label { path, slicing } => encode(&slicing.features(&graph_of(&read::open(path)?, 0)?)),
            Self::Measure => encode(&kernels::distances(&decode(inputs[0])?, &decode(inputs[1])?)),
        }])
    }
}

/// Also returns the problems of all runs.
pub(crate) fn diff(
    runs: &[PathBuf],
    matching: &RankMatching,
    strict: bool,
    unit: Option<TimeUnit>,
    workers: &mut dyn Workers,
) -> Result<(Divergence, Vec<Problem>)> {
    check_count(runs.len())?;
    let (mut crew, paths) =
        (Crew::new(workers), runs.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?);
    let step = |step| (Step::Diff(step), Vec::new());
    let comparing = paths.iter().enumerate().map(|(index, path)| {
        step(DiffStep::Compare {
            paths: [paths[0].clone(), path.clone()],
            index,
            matching: matching.clone(),
            unit,
        })
    });
    let compared: Vec<Compared> =
        crew.run(comparing)?.into_iter().map(|task| crew.get((task, 0))).collect::<Result<_>>()?;
    let (comparisons, times, units, extents, problems): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<Problems>) =
        compared.into_iter().collect();
    runs.iter()
        .zip(&problems)
        .try_for_each(|(path, own)| own.refuse_if_strict(strict, &path.display().to_string()))?;

    let slicing = Slicing::of(&extents);
    let labelled = crew.run(paths.into_iter().map(|path| step(DiffStep::Label { path, slicing })))?;
    let pairs = kernels::pairs(runs.len()).into_iter();
    let measured = crew
        .run(pairs.map(|pair| (Step::Diff(DiffStep::Measure), pair.map(|run| (labelled[run], 0)).into())))?;
    let distances: Vec<_> = measured.into_iter().map(|task| crew.get((task, 0))).collect::<Result<_>>()?;
    Ok((
        Divergence::of(conclude(comparisons, || times, &units, slicing, &distances), Default::default()),
        problems.iter().flat_map(Problems::to_list).collect(),
    ))
}

//! Which functions stay on the stack from one MPI call to the next.
//!
//! Two calls show only that a function was there at both. Samples show whether it was there between them. All
//! gaps between the same two sites get one answer, so that they can be compared with each other.

use foldhash::HashMap;
use rayon::prelude::*;

use super::libraries::{START_UP_FRAMES, is_hidden, is_mpi, is_start_up};
use super::log::Log;
use super::of_rank;
use super::samples::SampledRank;
use super::stacks::{Caller, Level};
use super::symbols::Symbols;
use crate::model::{CallTree, Frame, Names, PathId, ThreadState};

/// With this many samples beneath it, a function is taken to hold the loop around its MPI calls.
const LEAST_SAMPLES: usize = 8;
/// The share of samples that may lie outside a function that stays, as in the loop that calls it again at once.
const STRAY_SHARE: f64 = 0.02;

/// The sites of two calls that follow each other.
type Gap = (u32, u32);

/// That of one thread.
#[derive(Default)]
pub(in crate::read) struct Persistence {
    /// For each site, how many of its outermost functions compute. Empty without samples.
    computing: Vec<usize>,
    /// For two sites, how many of the first one's functions the samples between them have.
    seen: HashMap<Gap, usize>,
}

impl Persistence {
    /// How many functions are still open. If the second call lies before the first in the source, any of them may
    /// have returned and been called again.
    #[inline]
    pub fn depth_between(&self, sites: &[Vec<Level>], first: u32, second: u32) -> usize {
        let (before, after) = (&sites[first as usize], &sites[second as usize]);
        let most = before.len().min(after.len()) - 1;
        let mut depth = before.iter().zip(after).take(most).take_while(|(a, b)| a == b).count();
        if after[depth].position <= before[depth].position {
            depth = depth.min(self.computing.get(first as usize).map_or(1, |&computing| computing.max(1)));
        }
        self.seen.get(&(first, second)).map_or(depth, |&seen| depth.min(seen.max(1)))
    }
}

/// The sampled stacks of a rank, as the paths of its calls would have them.
struct Paths {
    tree: CallTree,
    /// For each node. None within MPI, and for a stack that lacks its start.
    of_nodes: Vec<Option<PathId>>,
}

fn frame(caller: PathId, level: &Level) -> Frame {
    Frame { caller, name: level.name, location: level.location }
}

impl Paths {
    fn of(log: &Log, symbols: &Symbols, names: &mut Names) -> Self {
        let mut tree = CallTree::default();
        // Each with the place of its call, and its number of frames.
        let mut reached: Vec<Option<(PathId, Caller, usize)>> = Vec::new();
        for node in &log.measures.nodes {
            let module = &log.modules[node.module];
            let outer = node.caller.map_or(Some(Default::default()), |caller| reached[caller]);
            let descend = |(path, mut caller, depth): (PathId, Caller, usize)| {
                if depth < START_UP_FRAMES && is_start_up(module) {
                    return (PathId::ROOT, Caller::default(), depth + 1);
                }
                let levels =
                    (!is_hidden(module)).then(|| caller.descend((module, node.offset), symbols, names));
                let path = levels.iter().flatten().fold(path, |path, level| tree.intern(frame(path, level)));
                (path, caller, depth + 1)
            };
            reached.push(outer.filter(|_| !module.is_named_by_layer() && !is_mpi(module)).map(descend));
        }
        Self { tree, of_nodes: reached.into_iter().map(|own| Some(own?.0)).collect() }
    }

    /// The path of each of a site's functions.
    fn along(&mut self, levels: &[Level]) -> Vec<PathId> {
        let descend = |path: &mut PathId, level| {
            *path = self.tree.intern(frame(*path, level));
            Some(*path)
        };
        levels.iter().scan(PathId::ROOT, descend).collect()
    }

    /// `samples` has the number of samples for each two sites and each path that was seen between them.
    fn persistence(&mut self, sites: &[Vec<Level>], samples: HashMap<(Gap, PathId), usize>) -> Persistence {
        let sites = Vec::from_iter(sites.iter().map(|levels| self.along(levels)));
        let mut beneath: HashMap<PathId, usize> = HashMap::default();
        let mut by_depth: HashMap<Gap, Vec<usize>> = HashMap::default();
        for ((pair, path), count) in samples {
            let (lineage, first) = (Vec::from_iter(self.tree.lineage(path)), &sites[pair.0 as usize]);
            lineage.iter().for_each(|&path| *beneath.entry(path).or_default() += count);
            let shared = lineage.iter().rev().zip(first).take_while(|(a, b)| a == b).count();
            by_depth.entry(pair).or_insert_with(|| vec![0; first.len() + 1])[shared] += count;
        }
        let computes = |path: &&PathId| beneath.get(path).is_some_and(|&count| count >= LEAST_SAMPLES);
        Persistence {
            computing: sites.iter().map(|paths| paths.iter().take_while(computes).count()).collect(),
            seen: by_depth.into_iter().map(|(pair, counts)| (pair, depth_of_nearly_all(&counts))).collect(),
        }
    }
}

/// `counts` has the number of samples that share just so many functions with a call.
fn depth_of_nearly_all(counts: &[usize]) -> usize {
    let strays = (counts.iter().sum::<usize>() as f64 * STRAY_SHARE) as usize;
    let so_far = counts.iter().scan(0, |sum, count| {
        *sum += count;
        Some(*sum)
    });
    so_far.take_while(|&outside| outside <= strays).count()
}

fn samples_between(log: &Log, samples: &Log, paths: &Paths) -> HashMap<(Gap, PathId), usize> {
    let thread = samples.measures.threads.get_index_of(&log.header.sampled_thread);
    let mut counts = HashMap::default();
    let own = samples.measures.samples.iter().filter(|sample| Some(sample.thread as usize) == thread);
    // The stack of a queued thread is an earlier one.
    for sample in own.filter(|sample| sample.state != ThreadState::Queued) {
        let time = sample.time.wrapping_add(log.measures.epoch);
        let next = log.calls.partition_point(|call| call.enter <= time);
        if let Some([before, after]) = log.calls.get(next.wrapping_sub(1)..next + 1)
            && let Some(path) = paths.of_nodes[sample.node as usize].filter(|_| before.leave < time)
        {
            *counts.entry(((before.site, after.site), path)).or_default() += 1;
        }
    }
    counts
}

/// For each log of calls.
pub(super) fn of_logs(
    logs: &[Log],
    sites: &[Vec<Vec<Level>>],
    sampled: &[SampledRank],
    symbols: &Symbols,
    names: &mut Names,
) -> Vec<Persistence> {
    let mut all = Vec::from_iter(logs.iter().map(|_| Persistence::default()));
    let paths = Vec::from_iter(sampled.iter().map(|rank| Paths::of(&rank.log, symbols, names)));
    let of_threads = |(rank, mut paths): (&SampledRank, Paths)| {
        let of_thread = |index: usize| {
            let samples = samples_between(&logs[index], &rank.log, &paths);
            (index, paths.persistence(&sites[index], samples))
        };
        Vec::from_iter(of_rank(logs, rank.log.header.rank).map(of_thread))
    };
    for (index, persistence) in sampled.par_iter().zip(paths).flat_map_iter(of_threads).collect::<Vec<_>>() {
        all[index] = persistence;
    }
    all
}

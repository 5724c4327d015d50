//! Feeds a trace to Chimbuko's detectors as Chimbuko would: by function, in steps of time.

use foldhash::HashMap;
use rayon::prelude::*;

use super::chimbuko::Model;
use super::{Detector, Settings, anomaly_at};
use crate::model::{Anomaly, Call, CallTree, NameId, PathId, Run, States, TimeUnit};

#[derive(Clone, Copy)]
struct Sample {
    exclusive: f64,
    row: u32,
    path: PathId,
}

/// The calls of one function on one track, in the order in which they end.
#[derive(Default)]
struct Series {
    samples: Vec<Sample>,
    /// Each step that has any, with the index of its first.
    steps: Vec<(i64, usize)>,
}

/// The calls of one function on one track in one step.
struct Slice<'a> {
    step: i64,
    track: usize,
    samples: &'a [Sample],
}

fn series_of(states: &States, tree: &CallTree, start: f64, settings: &Settings) -> HashMap<NameId, Series> {
    let mut functions: HashMap<NameId, Series> = HashMap::default();
    tree.calls(states, |Call { row, path, exclusive }| {
        let is_first = !functions.contains_key(&states.value[row]);
        let series = functions.entry(states.value[row]).or_default();
        // Chimbuko's SSTD takes each thread's first call for just-in-time compilation.
        if is_first && settings.detector == Detector::Sstd {
            return;
        }
        let step = ((states.end[row] - start) / settings.step) as i64;
        if series.steps.last().is_none_or(|last| last.0 != step) {
            series.steps.push((step, series.samples.len()));
        }
        series.samples.push(Sample { exclusive, row: row as u32, path });
    });
    functions
}

pub(super) fn detect(run: &Run, tree: &CallTree, settings: &Settings) -> Vec<Vec<Anomaly>> {
    let tracks = &run.tables.states;
    let series: Vec<_> =
        tracks.par_iter().map(|states| series_of(states, tree, run.span().0, settings)).collect();
    let mut functions: HashMap<NameId, Vec<Slice>> = HashMap::default();
    for (track, of_track) in series.iter().enumerate() {
        for (&name, Series { samples, steps }) in of_track {
            let ends = steps.iter().skip(1).map(|next| next.1).chain([samples.len()]);
            let slice = |(&(step, first), end)| Slice { step, track, samples: &samples[first..end] };
            functions.entry(name).or_default().extend(steps.iter().zip(ends).map(slice));
        }
    }
    let mut functions = Vec::from_iter(functions);
    functions.sort_unstable_by_key(|&(name, _)| &run.catalog.names[name]);
    functions
        .into_par_iter()
        .with_max_len(1)
        .flat_map_iter(|(_, slices)| judge(slices, run, settings))
        .collect()
}

fn judge(mut slices: Vec<Slice>, run: &Run, settings: &Settings) -> Vec<Vec<Anomaly>> {
    let tracks = &run.tables.states;
    // Chimbuko's models count microseconds.
    let nanoseconds = run.time_unit().size_in(TimeUnit::Nanoseconds);
    let microseconds = nanoseconds / 1e3;
    slices.sort_by_key(|slice| slice.step);
    // Rounding to nanoseconds keeps equal times equal, which subtraction alone does not.
    let value = |track: usize, sample: &Sample| {
        let (states, row) = (&tracks[track], sample.row as usize);
        let time = if settings.inclusive { states.end[row] - states.start[row] } else { sample.exclusive };
        (time * nanoseconds + 0.5) as u64 as f64 / 1e3
    };
    let (mut model, mut values, mut blocks) = (Model::new(settings), Vec::new(), Vec::new());
    let (mut judged, mut learnt) = (0, 0);
    for step in slices.chunk_by(|a, b| a.step == b.step) {
        values.clear();
        values.extend(
            step.iter().flat_map(|slice| slice.samples.iter().map(|sample| value(slice.track, sample))),
        );
        learnt += step.len();
        let Some((usual, judge)) = model.step(&values) else { continue };
        let flagged = |slice: &Slice| {
            let verdicts = slice.samples.iter().map(|sample| (sample, judge(value(slice.track, sample))));
            let describe = |(sample, (score, _)): (&Sample, (f64, bool))| {
                let call = Call { row: sample.row as usize, path: sample.path, exclusive: sample.exclusive };
                anomaly_at(tracks, slice.track, call, usual / microseconds, score)
            };
            verdicts.filter(|(_, verdict)| verdict.1).map(describe).collect::<Vec<Anomaly>>()
        };
        let block: Vec<Anomaly> =
            slices[judged..learnt].par_iter().with_min_len(8).flat_map_iter(flagged).collect();
        blocks.extend((!block.is_empty()).then_some(block));
        judged = learnt;
    }
    blocks
}

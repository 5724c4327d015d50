//! Collects each track's changes in order of time. Tracks are spread over shards, and a shard
//! belongs to one thread at a time.

use std::mem::take;

use rayon::prelude::*;

use super::decoded::{Change, Decoded, place_of};
use super::layout::Op;
use super::problems::UNSORTED;
use super::registry::Registry;
use super::simulate::{Changes, Simulation};
use super::{Options, Rules};
use crate::model::{ContainerId, Kind, Place, Problems, TrackKey};

pub(super) struct Lane {
    pub key: TrackKey,
    is_variable: bool,
    backlog: Changes,
    /// An earlier time than this is disorder.
    bound: f64,
    /// The latest change opened a state.
    just_opened: bool,
    unsorted: bool,
    /// Changes after this time are dropped.
    stop_at: f64,
    pub stopped: bool,
    /// How much of the backlog has waited for a whole batch.
    ripe: usize,
    simulated_until: f64,
    pub simulation: Simulation,
    /// The latest change in the order of the file.
    pub last: Option<Change>,
    pub earliest: f64,
    pub latest: f64,
}

impl Lane {
    fn new(key: TrackKey, kind: Kind, options: &Options) -> Self {
        Self {
            key,
            is_variable: kind == Kind::Variable,
            backlog: Changes::default(),
            bound: f64::NEG_INFINITY,
            just_opened: false,
            unsorted: false,
            stop_at: options.stop_time_in(key.container),
            stopped: false,
            ripe: 0,
            simulated_until: f64::NEG_INFINITY,
            simulation: Simulation::new(key, kind),
            last: None,
            earliest: f64::INFINITY,
            latest: f64::NEG_INFINITY,
        }
    }

    /// Deals with a change that is too early or too late, and tells whether it stays.
    #[cold]
    fn admit(&mut self, time: f64, line: u32, registry: &Registry, problems: &mut Problems) -> bool {
        if time > self.stop_at {
            self.stopped = true;
            return false;
        }
        self.unsorted = true;
        problems.note(UNSORTED, place_of(line), || {
            format!("{} goes back from time {} to {time}", registry.track_name(self.key), self.bound)
        });
        true
    }

    /// Simulates the backlog, or only its ripe part. The run is expected to reach `growth`
    /// times its present size.
    fn advance(
        &mut self,
        only_ripe: bool,
        growth: f64,
        context: &Context,
        problems: &mut Problems,
    ) -> Result<(), Refusal> {
        if self.backlog.list.len() > self.ripe {
            self.last = self.backlog.list.last().copied();
        }
        if take(&mut self.unsorted) {
            self.backlog.sort();
            if let Some(first) = self.backlog.list.first().filter(|first| first.time < self.simulated_until) {
                let track = context.registry.track_name(self.key);
                let cause = format!(
                    "{track} goes back to time {}, further than a stream can be sorted; drop -o, --follow or --scheduler",
                    first.time
                );
                return Err((place_of(first.line), cause));
            }
        }
        let held = only_ripe.then(|| self.backlog.split_off(self.ripe));
        if let (Some(first), Some(last)) = (self.backlog.list.first(), self.backlog.list.last()) {
            self.simulated_until = last.time;
            (self.earliest, self.latest) = (self.earliest.min(first.time), self.latest.max(last.time));
        }
        self.simulation.run(&self.backlog, growth, context, problems)?;
        if !context.options.keep_rows {
            self.simulation.forget_finished();
        }
        match held {
            Some(held) => self.backlog = held,
            // The next batch can use the same memory.
            None if growth > 1.0 || !context.options.keep_rows => self.backlog.clear(),
            None => self.backlog = Changes::default(),
        }
        self.ripe = self.backlog.list.len();
        Ok(())
    }
}

pub(super) type Refusal = (Place, String);

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub registry: &'a Registry,
    pub options: &'a Options,
}

impl Options {
    /// pj_dump's `-a` stops every container but the root.
    pub(super) fn stop_time_in(&self, container: ContainerId) -> f64 {
        self.stop_at.filter(|_| container != ContainerId::ROOT).unwrap_or(f64::INFINITY)
    }
}

/// Simulates every track by itself: see [`Lane::advance`].
pub(super) fn advance(
    shards: &mut [LaneShard],
    only_ripe: bool,
    growth: f64,
    context: Context,
) -> Result<(), Refusal> {
    let advance_shard = |shard: &mut LaneShard| {
        let advance_lane = |lane: &mut Lane| {
            let mut problems = Problems::default();
            let refusal = lane.advance(only_ripe, growth, &context, &mut problems).err();
            (problems, refusal)
        };
        let busy = shard.lanes.par_iter_mut().filter(|lane| !lane.backlog.list.is_empty());
        let (problems, refusal) = busy.map(advance_lane).reduce(Default::default, |mut a, b| {
            a.0.merge(b.0);
            (a.0, a.1.into_iter().chain(b.1).min())
        });
        shard.problems.merge(problems);
        refusal
    };
    shards.par_iter_mut().filter_map(advance_shard).min().map_or(Ok(()), Err)
}

/// The lanes of the tracks `index`, `index + shards`, and so on.
pub(super) struct LaneShard {
    index: usize,
    shards: usize,
    pub lanes: Vec<Lane>,
    pub problems: Problems,
}

impl LaneShard {
    pub fn new(index: usize, shards: usize) -> Self {
        Self { index, shards, lanes: Vec::new(), problems: Problems::default() }
    }

    pub fn has_disorder(&self) -> bool {
        self.lanes.iter().any(|lane| lane.unsorted)
    }

    pub fn append(&mut self, chunks: &[Decoded], Context { registry, options }: Context) {
        for track in (self.index..registry.tracks.len()).step_by(self.shards).skip(self.lanes.len()) {
            let key = registry.tracks[track];
            self.lanes.push(Lane::new(key, registry.catalog[key.type_id].kind, options));
        }
        // pj_dump compares a time only with the newest state, so it lets some disorder pass.
        let checks_every_step = options.rules == Rules::Faithful || options.flatten;
        let shift = self.shards.trailing_zeros();
        for chunk in chunks {
            let lines_before = u32::try_from(chunk.lines_before).unwrap_or(u32::MAX);
            for &(track, local) in &chunk.changes[self.index] {
                let lane = &mut self.lanes[(track >> shift) as usize];
                let change = Change { line: lines_before.saturating_add(local.line), ..local };
                let irregular = change.time < lane.bound || change.time > lane.stop_at;
                if irregular && !lane.admit(change.time, change.line, registry, &mut self.problems) {
                    continue;
                }
                let opens = !matches!(change.code.op(), Op::Pop | Op::Reset);
                let moves_bound = opens | lane.just_opened | checks_every_step;
                lane.bound = std::hint::select_unpredictable(moves_bound, change.time, lane.bound);
                lane.just_opened = opens;

                let backlog = &mut lane.backlog;
                let row = backlog.list.len();
                backlog.list.push(change);
                if lane.is_variable {
                    backlog.numbers.push(chunk.numbers[change.code.value().0 as usize]);
                }
                backlog.fields.copy(row, &chunk.fields, local.line as usize);
            }
        }
    }
}

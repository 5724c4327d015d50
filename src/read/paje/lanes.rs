//! Collects each track's changes in order of time. Tracks are spread over shards, and a shard
//! belongs to one thread at a time.

use std::mem::take;

use super::decode::{Change, Decoded};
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
            ripe: 0,
            simulated_until: f64::NEG_INFINITY,
            simulation: Simulation::new(key, kind),
            last: None,
            earliest: f64::INFINITY,
            latest: f64::NEG_INFINITY,
        }
    }

    /// Simulates the backlog, or only its ripe part. An error is the cause of a refusal.
    pub fn advance(&mut self, only_ripe: bool, context: &Context, problems: &mut Problems) -> Result<(), Refusal> {
        self.last = self.backlog.list.iter().rev().max_by_key(|change| change.line).copied().or(self.last);
        if take(&mut self.unsorted) {
            self.backlog.sort();
            if let Some(first) = self.backlog.list.first().filter(|first| first.time < self.simulated_until) {
                let track = context.registry.track_name(self.key);
                let cause = format!("{track} goes back to time {}, further than -o can sort; drop -o", first.time);
                return Err((first.place(), cause));
            }
        }
        let held = if only_ripe { self.backlog.split_off(self.ripe) } else { Changes::default() };
        let due = std::mem::replace(&mut self.backlog, held);
        self.ripe = self.backlog.list.len();
        if let (Some(first), Some(last)) = (due.list.first(), due.list.last()) {
            self.simulated_until = last.time;
            (self.earliest, self.latest) = (self.earliest.min(first.time), self.latest.max(last.time));
        }
        self.simulation.run(&due, context, problems)
    }
}

pub(super) type Refusal = (Place, String);

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub registry: &'a Registry,
    pub options: &'a Options,
}

impl Change {
    /// Lines are kept in 32 bits; one beyond that has no place of its own.
    pub fn place(self) -> Place {
        if self.line == u32::MAX { Place::End } else { Place::Line(self.line.into()) }
    }
}

impl Options {
    /// pj_dump's `-a` stops every container but the root.
    pub(super) fn stop_time_in(&self, container: ContainerId) -> f64 {
        self.stop_at.filter(|_| container != ContainerId::ROOT).unwrap_or(f64::INFINITY)
    }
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

    /// `growth` is how many times the input so far the whole input is expected to be.
    pub fn append(&mut self, chunks: &[Decoded], growth: f64, Context { registry, options }: Context) {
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
                let mut change = local;
                change.line = lines_before.saturating_add(local.line);
                if change.time > lane.stop_at {
                    continue;
                }
                if change.time < lane.bound {
                    lane.unsorted = true;
                    self.problems.note(UNSORTED, change.place(), || {
                        let track = registry.track_name(lane.key);
                        format!("{track} goes back from time {} to {}", lane.bound, change.time)
                    });
                }
                let opens = !matches!(change.op(), Op::Pop | Op::Reset);
                let moves_bound = opens | lane.just_opened | checks_every_step;
                lane.bound = std::hint::select_unpredictable(moves_bound, change.time, lane.bound);
                lane.just_opened = opens;

                let backlog = &mut lane.backlog;
                let row = backlog.list.len();
                if row == backlog.list.capacity() {
                    backlog.grow(growth);
                }
                backlog.list.push(change);
                if lane.is_variable {
                    backlog.numbers.push(chunk.numbers[change.value().0 as usize]);
                }
                backlog.fields.copy(row, &chunk.fields, local.line as usize);
            }
        }
    }
}

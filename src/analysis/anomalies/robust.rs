//! The default detector. `docs/anomalies.md` gives its rules and their reasons.
//!
//! A [`Model`] counts exclusive times by call path, epoch and level. It takes calls one by one and
//! merges in any order. [`Baselines`] are the limits that follow from it.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::habits::{Circumstance, Habits};
use super::levels::{Cell, Levels, level_of};
use crate::analysis::total::add_maps;
use crate::model::{Call, CallTree, NameId, PathId, States};

/// An anomaly takes this many times the upper end of the usual times.
const FACTOR: f64 = 2.5;
/// The usual times end where this share of them lie at or above,
const TAIL: f64 = 0.02;
/// or this share, among the calls that are near in time.
const LOCAL_TAIL: f64 = 0.015;
/// Slow calls that stand apart are a healthy mode from this share of a path's calls,
const HEALTHY_MODE: f64 = 0.25;
/// or from this share of those near in time, which are fewer and so stray further.
const LOCAL_HEALTHY_MODE: f64 = 0.23;
/// The usual time has drifted if it differs by this factor.
const DRIFT: f64 = 1.25;
/// A slow mode with this many times the time of the others is the work itself, and they are only the gaps in it.
const GLUE: f64 = 300.0;
/// So many of the slow calls may be fast enough to pass for usual, and must not draw the limit up after them.
const STRAGGLERS: f64 = 0.05;
/// An anomaly also exceeds that end by this many ticks of the clock.
const TICKS: f64 = 3.0;
/// With fewer calls, a path is judged by its function.
const ENOUGH_FOR_PATH: u64 = 20;
/// With fewer calls, a function is not judged.
const ENOUGH_FOR_FUNCTION: u64 = 8;
/// How many calls near in time give a limit that follows drift.
const ENOUGH_FOR_WINDOW: u64 = 500;
const MOST_EPOCHS: f64 = 64.0;
/// The epoch of a thread's first call of a function.
const FIRST_CALL: i64 = i64::MIN;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Model {
    /// An epoch lasts two to this power.
    epoch_power: i32,
    cells: HashMap<(PathId, i64, u16), Cell>,
    habits: Habits,
    /// The smallest step of the clock that was seen.
    tick: f64,
}

/// What earlier batches of a track leave behind.
pub(crate) struct History {
    called: HashSet<NameId>,
    previous_end: f64,
    previous_path: PathId,
}

impl Default for History {
    fn default() -> Self {
        Self { called: HashSet::default(), previous_end: f64::NAN, previous_path: PathId::ROOT }
    }
}

/// Returns the path of the last call before this one that called nothing.
#[inline]
fn follow(previous: &mut PathId, states: &States, call: Call) -> PathId {
    let is_leaf = call.exclusive == states.end[call.row] - states.start[call.row];
    std::mem::replace(previous, if is_leaf { call.path } else { *previous })
}

impl Model {
    /// An empty model for a run of this length.
    pub fn spanning(length: f64) -> Self {
        let epoch_power = (length / MOST_EPOCHS).log2().ceil().clamp(-60.0, 1000.0) as i32;
        Self { epoch_power, cells: HashMap::default(), habits: Habits::default(), tick: f64::INFINITY }
    }

    pub fn learn(
        &mut self,
        states: &States,
        tree: &CallTree,
        History { called, previous_end, previous_path }: &mut History,
    ) {
        /// A loop calls the same few functions again and again, and a table of so many spares hashing them.
        const RECENT: usize = 64;
        let (epochs, mut recent) = (Epochs::new(self.epoch_power), [None; RECENT]);
        tree.calls(states, |call @ Call { row, path, exclusive }| {
            let (start, end) = (states.start[row], states.end[row]);
            for step in [end - start, start - *previous_end, end - *previous_end] {
                if step > 0.0 && step < self.tick {
                    self.tick = step;
                }
            }
            *previous_end = end;
            let name = states.value[row];
            let is_recent = recent[name.0 as usize % RECENT].replace(name) == Some(name);
            let epoch = if !is_recent && called.insert(name) { FIRST_CALL } else { epochs.of(start) };
            let level = level_of(exclusive);
            *self.cells.entry((path, epoch, level)).or_default() += Cell::of(exclusive);
            self.habits.add(path, states.key.container, follow(previous_path, states, call), level);
        });
    }

    pub fn merge(mut self, mut other: Self) -> Self {
        let habits = std::mem::take(&mut self.habits).merge(std::mem::take(&mut other.habits));
        let epoch_power = self.epoch_power.max(other.epoch_power);
        let tick = self.tick.min(other.tick);
        Self {
            epoch_power,
            tick,
            habits,
            cells: add_maps(self.cells_at(epoch_power), other.cells_at(epoch_power)),
        }
    }

    /// The model for a tree that has absorbed this one's, and has these ids for its paths.
    pub fn renamed(self, paths: &[PathId]) -> Self {
        let rename = |((path, epoch, level), cell): Entry| ((paths[path.index()], epoch, level), cell);
        Self {
            cells: self.cells.into_iter().map(rename).collect(),
            habits: self.habits.renamed(paths),
            ..self
        }
    }

    fn cells_at(self, epoch_power: i32) -> HashMap<(PathId, i64, u16), Cell> {
        let shift = (epoch_power - self.epoch_power).min(62);
        if shift == 0 {
            return self.cells;
        }
        let mut cells: HashMap<_, Cell> = HashMap::default();
        for ((path, epoch, level), cell) in self.cells {
            *cells
                .entry((path, if epoch == FIRST_CALL { epoch } else { epoch >> shift }, level))
                .or_default() += cell;
        }
        cells
    }

    pub fn baselines(&self, tree: &CallTree) -> Baselines {
        let mut cells = Vec::from_iter(self.cells.iter().map(|(&key, &cell)| (key, cell)));
        cells.par_sort_unstable_by_key(|&((path, epoch, level), _)| (tree[path].name, path, epoch, level));
        let rules = Rules { tick: if self.tick.is_finite() { self.tick } else { 0.0 } };
        let functions = cells.par_chunk_by(|a, b| tree[a.0.0].name == tree[b.0.0].name);
        let found: Vec<_> = functions.flat_map_iter(|cells| rules.of_function(cells)).collect();
        let mut paths = vec![Baseline::default(); tree.len()];
        found.into_iter().for_each(|(path, baseline)| paths[path.index()] = baseline);
        let excuse = |((path, circumstance), usual): ((PathId, Circumstance), f64)| {
            let mode = paths[path.index()].slow_mode.filter(|mode| usual > mode.midway)?;
            // One slow thread among very many is an anomaly of the machine.
            let is_excused = !mode.is_rare || matches!(circumstance, Circumstance::After(_));
            is_excused.then(|| {
                ((path, circumstance), Limit { threshold: mode.wide.max(rules.above(usual)), usual })
            })
        };
        let excuses = self.habits.usual_times().filter_map(excuse).collect();
        Baselines { epochs: Epochs::new(self.epoch_power), paths, excuses }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Epochs {
    per_unit: f64,
}

impl Epochs {
    fn new(power: i32) -> Self {
        Self { per_unit: 0.5_f64.powi(power) }
    }

    #[inline]
    fn of(self, time: f64) -> i64 {
        let epochs = time * self.per_unit;
        (epochs as i64).saturating_sub((epochs < epochs as i64 as f64).into()).max(FIRST_CALL + 1)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Limit {
    threshold: f64,
    usual: f64,
}

/// The calls of a path that exceed its limit.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct SlowMode {
    /// Halfway from the usual time to theirs, as a factor. A geometric mean above it comes of mostly such calls.
    midway: f64,
    /// The limit if all modes were healthy.
    wide: f64,
    /// They would exceed that too.
    is_rare: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Baseline {
    slow_mode: Option<SlowMode>,
    first_call: Option<Limit>,
    overall: Option<Limit>,
    by_epoch: Vec<(i64, Limit)>,
    /// No call of the path that is shorter is an anomaly.
    lowest: f64,
}

type Entry = ((PathId, i64, u16), Cell);

fn levels<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Levels {
    let mut levels = Levels::default();
    entries.into_iter().for_each(|&((_, _, level), cell)| levels.add(level, cell));
    levels
}

#[derive(Clone, Copy)]
struct Rules {
    tick: f64,
}

impl Rules {
    fn above(self, time: f64) -> f64 {
        (FACTOR * time).max(time + (TICKS + 0.5) * self.tick)
    }

    /// The limit if all but `outliers` calls are usual. Their times end where a share of them, and at least a handful,
    /// lie at or above.
    fn threshold(self, levels: &Levels, outliers: u64, tail: f64) -> f64 {
        let (usual, handful) = (levels.count - outliers, (1 + levels.count / 8).clamp(2, 9));
        let in_tail = (usual as f64 * tail + outliers as f64 * STRAGGLERS).ceil() as u64;
        self.above(levels.longest(handful.max(outliers + in_tail)))
    }

    /// It takes all modes for healthy.
    fn wide_limit(self, levels: &Levels) -> Limit {
        Limit { threshold: self.threshold(levels, 0, TAIL), usual: levels.median() }
    }

    /// Starts from the fastest calls, and takes in slower ones until a gap parts them from the rest.
    fn limit(self, levels: &Levels, tail: f64, healthy_mode: f64) -> Limit {
        let mut outliers = (levels.count as f64 * healthy_mode) as u64;
        let mut threshold = self.threshold(levels, outliers, tail);
        while levels.count_above(threshold) < outliers {
            outliers = levels.count_above(threshold);
            threshold = self.threshold(levels, outliers, tail);
        }
        let (slow, usual) = (levels.count_above(threshold), levels.median());
        let is_the_work = levels.longest(slow / 2 + 1) * slow as f64 > GLUE * usual * levels.count as f64;
        if is_the_work { self.wide_limit(levels) } else { Limit { threshold, usual } }
    }

    fn slow_mode(self, levels: &Levels, Limit { threshold, usual }: Limit) -> Option<SlowMode> {
        let (wide, theirs) =
            (self.wide_limit(levels).threshold, levels.longest(levels.count_above(threshold) / 2 + 1));
        let midway = (usual.max(self.tick) * theirs).sqrt().max(threshold / FACTOR);
        (theirs > threshold).then_some(SlowMode { midway, wide, is_rare: theirs > wide })
    }

    fn of_function(self, entries: &[Entry]) -> Vec<(PathId, Baseline)> {
        let is_first = |entry: &&Entry| entry.0.1 == FIRST_CALL;
        let (first_calls, later) = (
            levels(entries.iter().filter(is_first)),
            levels(entries.iter().filter(|entry| !is_first(entry))),
        );
        let of_function = (later.count >= ENOUGH_FOR_FUNCTION).then(|| self.wide_limit(&later));
        let enough_first_calls = if of_function.is_some() { 2 } else { ENOUGH_FOR_FUNCTION };
        let of_first_calls = (first_calls.count >= enough_first_calls).then(|| self.wide_limit(&first_calls));
        let of_path = |entries: &[Entry]| {
            let later = &entries[entries.partition_point(|entry| is_first(&entry))..];
            let own = levels(later);
            let overall = match own.count {
                ENOUGH_FOR_PATH.. => Some(self.limit(&own, TAIL, HEALTHY_MODE)),
                0 | 1 => of_function,
                _ => of_function.map(|limit| Limit {
                    threshold: limit.threshold.max(self.above(own.median())),
                    usual: own.median(),
                }),
            };
            let first_call = of_first_calls.map(|first| {
                let later = overall.unwrap_or(first);
                Limit { threshold: first.threshold.max(later.threshold), usual: first.usual.max(later.usual) }
            });
            let by_epoch = overall
                .filter(|_| own.count > ENOUGH_FOR_WINDOW)
                .map_or(Vec::new(), |limit| self.by_epoch(later, &own, limit));
            let limits = by_epoch.iter().map(|(_, limit)| limit).chain(&overall).chain(&first_call);
            let lowest = limits.map(|limit| limit.threshold).fold(f64::INFINITY, f64::min);
            let slow_mode = overall
                .filter(|_| own.count >= ENOUGH_FOR_PATH)
                .and_then(|limit| self.slow_mode(&own, limit));
            (entries[0].0.0, Baseline { slow_mode, first_call, overall, by_epoch, lowest })
        };
        entries.chunk_by(|a, b| a.0.0 == b.0.0).map(of_path).collect()
    }

    /// A window only ever lowers the limit, so that a short burst of slow calls cannot hide itself.
    fn by_epoch(self, entries: &[Entry], all: &Levels, overall: Limit) -> Vec<(i64, Limit)> {
        let epochs: Vec<&[Entry]> = entries.chunk_by(|a, b| a.0.1 == b.0.1).collect();
        let limit_at = |at: usize| {
            let mut window = levels(epochs[at]);
            for reach in 1..epochs.len() {
                let neighbours =
                    [at.wrapping_sub(reach), at + reach].into_iter().filter_map(|at| epochs.get(at));
                neighbours.copied().flatten().for_each(|&((_, _, level), cell)| window.add(level, cell));
                if window.count >= ENOUGH_FOR_WINDOW {
                    break;
                }
            }
            let local = self.limit(&window, LOCAL_TAIL, LOCAL_HEALTHY_MODE);
            let share = |levels: &Levels| levels.count_above(local.threshold) as f64 / levels.count as f64;
            // By chance, a healthy mode is thinner in some windows.
            let is_thin_spot = share(all) >= HEALTHY_MODE
                && share(&window) >= HEALTHY_MODE / 2.0
                && local.usual * DRIFT >= overall.usual;
            let local = if is_thin_spot { overall } else { local };
            let usual = if local.threshold < overall.threshold {
                local.usual
            } else {
                local.usual.min(overall.threshold / FACTOR)
            };
            (epochs[at][0].0.1, Limit { threshold: local.threshold.min(overall.threshold), usual })
        };
        (0..epochs.len()).map(limit_at).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Baselines {
    epochs: Epochs,
    paths: Vec<Baseline>,
    /// Where the slow calls of a path are the usual ones: that is imbalance, or other work under the same name.
    excuses: HashMap<(PathId, Circumstance), Limit>,
}

impl Baselines {
    /// Gives each anomaly with the usual time, and with its time over the limit as its score.
    pub fn judge(
        &self,
        states: &States,
        tree: &CallTree,
        History { called, previous_path, .. }: &mut History,
        mut flag: impl FnMut(Call, f64, f64),
    ) {
        tree.calls(states, |call| {
            let (baseline, is_first) =
                (&self.paths[call.path.index()], called.insert(states.value[call.row]));
            let previous = follow(previous_path, states, call);
            if call.exclusive <= baseline.lowest {
                return;
            }
            let local = baseline
                .by_epoch
                .binary_search_by_key(&self.epochs.of(states.start[call.row]), |entry| entry.0);
            let later = local.ok().map(|at| baseline.by_epoch[at].1).or(baseline.overall);
            let circumstances = [Circumstance::On(states.key.container), Circumstance::After(previous)];
            let excuses =
                circumstances.into_iter().filter_map(|own| self.excuses.get(&(call.path, own)).copied());
            let limit = if is_first { baseline.first_call } else { later };
            let limit =
                limit.map(|own| excuses.fold(own, |a, b| if b.threshold > a.threshold { b } else { a }));
            if let Some(Limit { threshold, usual }) = limit.filter(|limit| call.exclusive > limit.threshold) {
                flag(call, usual, call.exclusive / threshold);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn track(times: &[(u32, f64)], from: f64) -> States {
        let mut states = States::default();
        for (at, &(name, time)) in times.iter().enumerate() {
            states.push(from + at as f64, from + at as f64 + time, NameId(name), 0);
        }
        states
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn learning_in_pieces_and_merging_gives_the_same_model(
            times in prop::collection::vec((0..3_u32, 0.001..0.4_f64), 2..200),
            cut in any::<prop::sample::Index>(),
        ) {
            let (whole, cut) = (track(&times, 0.0), cut.index(times.len()));
            let tree = CallTree::of(std::slice::from_ref(&whole));
            let mut at_once = Model::spanning(times.len() as f64);
            at_once.learn(&whole, &tree, &mut History::default());

            let (mut early, mut late) = (Model::spanning(cut as f64), Model::spanning(times.len() as f64));
            let mut history = History::default();
            early.learn(&track(&times[..cut], 0.0), &tree, &mut history);
            late.learn(&track(&times[cut..], cut as f64), &tree, &mut history);
            prop_assert_eq!(&early.clone().merge(late.clone()), &at_once);
            prop_assert_eq!(&late.merge(early), &at_once);
        }
    }
}

//! Charges each wait to the delays that caused it.
//!
//! In a wait's [interval](super::intervals), the culprit either did more of some activities than the
//! waiter, or was itself waiting. The wait is shared between those in proportion. Going backwards through
//! time, a wait has got all that spreads from it before it is shared in turn.

use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::activities::Activity;
use super::evidence::{Contrast, Evidence};
use super::excess::Excess;
use super::instance::Instance;
use super::intervals::{Interval, intervals};
use super::outside::Sides;
use super::states::Wait;
use super::{Study, largest_first};

/// The waiting at so many places is traced to its causes place by place. They mostly include the whole run's worst.
const TRACED: usize = 4;
/// An excess below this share of the wait is what rounding leaves of nothing.
const ROUNDING: f64 = 1e-9;

/// The waiting that a delay caused.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    pub direct: f64,
    pub spread: f64,
    /// Where it explains most of one wait, and how much that is.
    pub largest: Instance,
    /// The part for which it lay outside the phase.
    pub outside: f64,
}

impl Cost {
    pub fn total(&self) -> f64 {
        self.direct + self.spread
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.direct += other.direct;
        self.spread += other.spread;
        self.largest += other.largest;
        self.outside += other.outside;
    }
}

/// The waiting that is to be shared out for one wait.
#[derive(Clone, Copy, Default)]
struct Due {
    direct: f64,
    spread: f64,
    /// The part of both that was waited at each of [`Charger::traced`].
    at_places: [f64; TRACED],
}

impl Due {
    fn total(&self) -> f64 {
        self.direct + self.spread
    }
}

fn add_share(sums: &mut [f64; TRACED], times: [f64; TRACED], share: f64) {
    sums.iter_mut().zip(times).for_each(|(own, time)| *own += time * share);
}

/// Who did what.
pub(crate) type Delay = (u32, Activity);

/// The delay, maybe several hops away, that has the largest share in a wait.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub delay: Delay,
    /// The one of [`Charges::intervals`] in which it lies.
    pub interval: u32,
}

#[derive(Default)]
pub(super) struct Charges {
    pub costs: HashMap<Delay, Cost>,
    /// What the samples say of the delays.
    pub contrasts: HashMap<Delay, Contrast>,
    /// The waiting that each delay caused at each traced place.
    pub shares: HashMap<(Activity, Delay), f64>,
    /// The other places.
    pub untraced: Vec<Activity>,
    pub intervals: Vec<Interval>,
    /// For each wait of each thread.
    pub origins: Vec<Vec<Origin>>,
    /// For each wait, the activity of its call.
    pub places: Vec<Vec<Activity>>,
    /// The time waited in each activity.
    pub by_place: HashMap<Activity, f64>,
    pub out_of_reach: OutOfReach,
}

/// The waits whose intervals were longer than the search for their causes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct OutOfReach {
    pub count: u64,
    pub time: f64,
    /// How many activities were searched, at least.
    pub reach: usize,
}

impl AddAssign for OutOfReach {
    fn add_assign(&mut self, other: Self) {
        let reaches = [*self, other].into_iter().filter(|own| own.count > 0).map(|own| own.reach);
        *self = Self {
            count: self.count + other.count,
            time: self.time + other.time,
            reach: reaches.min().unwrap_or(0),
        };
    }
}

/// What has the largest share in a wait.
#[derive(Clone, Copy)]
enum Lead {
    Work(Delay),
    Wait(WaitId),
}

#[derive(Clone, Copy)]
struct WaitId {
    thread: u32,
    index: u32,
}

/// What one of the two threads did in an interval.
pub(super) struct Stretch {
    pub thread: usize,
    pub time: Range<f64>,
    /// The index of its last activity.
    pub last: usize,
    /// How many waits the thread has had by its end.
    waits: usize,
}

/// A thread's own stretch, and maybe that of its parent before the fork.
type Past = SmallVec<[Stretch; 2]>;

struct Charger<'a> {
    study: &'a Study<'a>,
    charges: Charges,
    traced: Vec<Activity>,
    /// With the part of each that was waited at each traced place.
    costs: HashMap<Delay, (Cost, [f64; TRACED])>,
    /// For each wait, what later waits have passed on to it.
    inherited: Vec<Vec<Due>>,
    leads: Vec<Vec<Lead>>,
    /// For each thread, how many of its waits are yet to be shared.
    pending: Vec<usize>,
    /// For each thread, where its activities were last searched.
    near: Vec<usize>,
    excess: Excess,
    evidence: Option<Evidence<'a>>,
}

/// Traces the `wanted` places, or else the worst.
pub(super) fn charge(study: &Study, wanted: Option<&[Activity]>) -> Charges {
    let list = intervals(study);
    let places: Vec<_> = (0..study.found.len()).into_par_iter().map(|thread| places(study, thread)).collect();
    let by_place = by_place(study, &places, |thread, from, to| study.time_in_phase(thread, from, to));
    let worst = || largest_first(by_place.clone()).into_iter().map(|(place, _)| place).collect();
    let mut traced = wanted.map_or_else(worst, Vec::from);
    let untraced = traced.split_off(traced.len().min(TRACED));
    let mut charger = Charger {
        study,
        traced,
        costs: HashMap::default(),
        inherited: for_each_wait(study, Due::default()),
        leads: for_each_wait(study, Lead::Work(Delay::default())),
        pending: places.iter().map(Vec::len).collect(),
        near: vec![usize::MAX; places.len()],
        excess: Excess::new(2 * study.tree.len()),
        evidence: Evidence::new(study),
        charges: Charges {
            origins: for_each_wait(study, Origin::default()),
            untraced,
            by_place,
            places,
            out_of_reach: OutOfReach { reach: study.reach, ..OutOfReach::default() },
            ..Charges::default()
        },
    };
    list.iter().rev().for_each(|interval| charger.share(interval));
    (0..).zip(&list).for_each(|(number, interval)| charger.trace_origin(number, interval));
    let mut charges = Charges { intervals: list, ..charger.charges };
    for (delay, (cost, at_places)) in charger.costs {
        charges.costs.insert(delay, cost);
        let shares = charger.traced.iter().zip(at_places).filter(|&(_, time)| time > 0.0);
        charges.shares.extend(shares.map(|(&place, time)| ((place, delay), time)));
    }
    Charges { contrasts: charger.evidence.map(Evidence::contrasts).unwrap_or_default(), ..charges }
}

fn for_each_wait<T: Clone>(study: &Study, value: T) -> Vec<Vec<T>> {
    study.found.iter().map(|found| vec![value.clone(); found.waits.len()]).collect()
}

fn places(study: &Study, thread: usize) -> Vec<Activity> {
    let (activities, mut near) = (&study.activities[thread], 0);
    let place = |wait: &Wait| activities.get(activities.before_near(wait.until, &mut near));
    study.found[thread].waits.iter().map(place).collect()
}

/// The waiting in each activity. `counted` tells how much of a thread's time between two instants counts.
pub(super) fn by_place(
    study: &Study,
    places: &[Vec<Activity>],
    counted: impl Fn(usize, f64, f64) -> f64,
) -> HashMap<Activity, f64> {
    let mut times = HashMap::<Activity, f64>::default();
    for (thread, (found, places)) in study.found.iter().zip(places).enumerate() {
        for (index, (wait, &place)) in found.waits.iter().zip(places).enumerate() {
            *times.entry(place).or_default() += counted(thread, study.enter(thread, index), wait.until);
        }
    }
    times.retain(|_, time| *time > 0.0);
    times
}

impl Charger<'_> {
    fn share(&mut self, interval: &Interval) {
        let (thread, index) = (interval.thread as usize, interval.index as usize);
        self.pending[thread] = index;
        let due = self.due(thread, index);
        let [late, waiting] = self.pasts(interval);
        late.iter().for_each(|stretch| self.add_work(stretch, 1.0));
        waiting.iter().for_each(|stretch| self.add_work(stretch, -1.0));
        let (study, length) = (self.study, interval.until - self.study.enter(thread, index));
        let mut delays = self.excess.take_above(study, length * ROUNDING);
        let sides = Sides::new(study, &late, &waiting);
        if let Some(evidence) = self.evidence.as_mut().filter(|_| due.total() > 0.0) {
            evidence.note(&late, &waiting, &delays);
        }
        let earlier_waits = late.iter().flat_map(|stretch| waits_in(study, stretch));
        let waited: f64 = earlier_waits.clone().map(|(_, time)| time).sum();
        if delays.is_empty() && waited <= 0.0 {
            let Stretch { thread, last, .. } = late[0];
            delays.push(((thread as u32, study.activities[thread].get(last)), 1.0));
        }

        let whole = waited + delays.iter().map(|&(_, time)| time).sum::<f64>();
        for &(delay, time) in delays.iter().filter(|_| due.total() > 0.0) {
            let ((cost, at_places), share) = (self.costs.entry(delay).or_default(), time / whole);
            let size = time.min(length);
            let is_largest = size > cost.largest.size || cost.total() == 0.0;
            *cost += Cost {
                direct: due.direct * share,
                spread: due.spread * share,
                largest: if is_largest { longest_turn(study, &late, delay, size) } else { cost.largest },
                outside: due.total() * time / whole * sides.share_outside(delay.1),
            };
            add_share(at_places, due.at_places, share);
        }
        for (earlier, time) in earlier_waits.clone() {
            let (heir, share) =
                (&mut self.inherited[earlier.thread as usize][earlier.index as usize], time / whole);
            heir.spread += due.total() * share;
            add_share(&mut heir.at_places, due.at_places, share);
        }

        let work = delays.iter().map(|&(delay, time)| (Lead::Work(delay), time));
        let shares = work.chain(earlier_waits.map(|(earlier, time)| (Lead::Wait(earlier), time)));
        if let Some((lead, _)) = shares.max_by(|a, b| a.1.total_cmp(&b.1)) {
            self.leads[thread][index] = lead;
        }
    }

    /// A wait's own time, and all that spreads from it.
    fn due(&self, thread: usize, index: usize) -> Due {
        let until = self.study.found[thread].waits[index].until;
        let direct = self.study.time_in_phase(thread, self.study.enter(thread, index), until);
        let mut due = Due { direct, ..self.inherited[thread][index] };
        let place = self.charges.places[thread][index];
        if let Some(traced) = self.traced.iter().position(|&own| own == place) {
            due.at_places[traced] += direct;
        }
        due
    }

    /// The culprit's up to its arrival, and the waiter's up to its own.
    fn pasts(&mut self, &Interval { since, until, thread, index }: &Interval) -> [Past; 2] {
        let (study, reach) = (self.study, self.study.reach);
        let culprit = study.found[thread as usize].waits[index as usize].culprit;
        let enter = study.enter(thread as usize, index as usize);
        let mut pasts = [self.past(culprit as usize, since..until), self.past(thread as usize, since..enter)];
        let horizon = |own: &Stretch| Some(study.activities[own.thread].edges[own.last.checked_sub(reach)?]);
        let start = pasts.iter().flatten().filter_map(horizon).fold(since, f64::max);
        if start > since {
            let time = study.time_in_phase(thread as usize, enter, until);
            self.charges.out_of_reach.count += u64::from(time > 0.0);
            self.charges.out_of_reach.time += time;
            pasts.iter_mut().flatten().for_each(|own| own.time.start = own.time.start.max(start));
        }
        pasts
    }

    fn past(&mut self, thread: usize, time: Range<f64>) -> Past {
        let study = self.study;
        let mut stretch = |thread: usize, time: Range<f64>, waits| Stretch {
            thread,
            last: study.activities[thread].before_near(time.end, &mut self.near[thread]),
            time,
            waits,
        };
        let Some(fork) = study.forks[thread].filter(|fork| fork.time > time.start) else {
            return smallvec![stretch(thread, time, self.pending[thread])];
        };
        let of_parent = &study.found[fork.parent].waits[..self.pending[fork.parent]];
        let waits_of_parent = of_parent.partition_point(|wait| wait.until <= fork.time);
        smallvec![
            stretch(thread, fork.time..time.end, self.pending[thread]),
            stretch(fork.parent, time.start..fork.time, waits_of_parent)
        ]
    }

    /// Adds the time of a stretch's activities, without their waiting.
    fn add_work(&mut self, stretch: &Stretch, sign: f64) {
        let (activities, thread) = (&self.study.activities[stretch.thread], stretch.thread as u32);
        for (index, time) in activities.within(stretch.time.start, stretch.time.end, stretch.last) {
            self.excess.add(
                (thread, activities.get(index)),
                activities.get(index.wrapping_sub(1)),
                sign * time,
            );
        }
        if let Some((activity, time)) =
            activities.before_start(stretch.time.start.max(self.study.run.span().0))
        {
            self.excess.add((thread, activity), Activity::default(), sign * time);
        }
        for (earlier, time) in waits_in(self.study, stretch) {
            let place = self.charges.places[stretch.thread][earlier.index as usize];
            self.excess.add((thread, place), Activity::default(), -sign * time);
        }
    }

    /// The origins of all earlier waits must be known.
    fn trace_origin(&mut self, number: u32, interval: &Interval) {
        let (thread, index) = (interval.thread as usize, interval.index as usize);
        self.charges.origins[thread][index] = match self.leads[thread][index] {
            Lead::Work(delay) => Origin { delay, interval: number },
            Lead::Wait(earlier) => self.charges.origins[earlier.thread as usize][earlier.index as usize],
        };
    }
}

/// Where a delay lies within the culprit's past.
fn longest_turn(study: &Study, late: &Past, (thread, activity): Delay, size: f64) -> Instance {
    let (thread, activities) = (thread as usize, &study.activities[thread as usize]);
    let own = late.iter().filter(|stretch| stretch.thread == thread);
    let turns = own.flat_map(|stretch| activities.within(stretch.time.start, stretch.time.end, stretch.last));
    let longest =
        turns.filter(|&(index, _)| activities.get(index) == activity).max_by(|a, b| a.1.total_cmp(&b.1));
    // It may lie before the thread's first record.
    let before_start = (study.run.span().0, activities.edges[0]);
    study.instance(thread, size, longest.map_or(before_start, |(index, _)| activities.span(index)))
}

/// A stretch's waits, the latest first, with their times in it.
fn waits_in(study: &Study, stretch: &Stretch) -> impl Iterator<Item = (WaitId, f64)> + Clone {
    let (thread, start) = (stretch.thread, stretch.time.start);
    let waits = study.found[thread].waits[..stretch.waits].iter().enumerate().rev();
    waits.take_while(move |(_, wait)| wait.until > start).map(move |(index, wait)| {
        let id = WaitId { thread: thread as u32, index: index as u32 };
        (id, wait.until - study.enter(thread, index).max(start))
    })
}

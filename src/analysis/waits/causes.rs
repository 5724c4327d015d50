//! Charges each wait to the delays that caused it.
//!
//! In a wait's [interval](super::intervals), the culprit either did more of some activities than the
//! waiter, or was itself waiting. The wait is shared between those in proportion. Going backwards through
//! time, a wait has got all that spreads from it before it is shared in turn.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::activities::Activity;
use super::intervals::{Interval, Intervals, intervals};
use super::{Study, largest_first};

/// How many places of waiting get a finding, and so their own account of causes.
const WORST: usize = 2;
/// An excess below this share of the wait is what rounding leaves of nothing.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub direct: f64,
    pub spread: f64,
    /// The part of both that was waited at each of [`Charges::worst_places`].
    pub at_worst: [f64; WORST],
}

impl Cost {
    fn add_share(&mut self, whole: Self, share: f64) {
        self.direct += whole.direct * share;
        self.spread += whole.spread * share;
        self.at_worst.iter_mut().zip(whole.at_worst).for_each(|(own, time)| *own += time * share);
    }
}

/// Who did what.
pub(crate) type Delay = (u32, Activity);

pub(super) struct Charges {
    pub costs: HashMap<Delay, Cost>,
    /// For each wait of each thread: the delay, maybe several hops away, that has the largest share in it.
    pub origins: Vec<Vec<Delay>>,
    /// For each wait, the activity of its call.
    pub places: Vec<Vec<Activity>>,
    /// The time waited in each activity.
    pub by_place: HashMap<Activity, f64>,
    /// The activities in which most was waited, with those times.
    pub worst_places: Vec<(Activity, f64)>,
    pub out_of_reach: OutOfReach,
}

/// The waits whose intervals were longer than the search for their causes.
#[derive(Clone, Copy, Default)]
pub(crate) struct OutOfReach {
    pub count: u64,
    pub time: f64,
    /// How many activities were searched.
    pub reach: usize,
}

/// What has the largest share in a wait.
#[derive(Clone, Copy)]
enum Lead {
    Work(Activity),
    /// The index of an earlier wait of the culprit.
    Wait(u32),
}

/// What one of the two threads did in an interval.
struct Stretch {
    thread: usize,
    time: Range<f64>,
    /// The index of its last activity.
    last: usize,
}

/// By activity, how much longer the culprit worked than the waiter.
struct Excess {
    times: Vec<f64>,
    touched: Vec<Activity>,
}

impl Excess {
    fn add(&mut self, activity: Activity, time: f64) {
        if self.times[activity.0 as usize] == 0.0 {
            self.touched.push(activity);
        }
        self.times[activity.0 as usize] += time;
    }

    fn take_above(&mut self, least: f64) -> smallvec::SmallVec<[(Activity, f64); 8]> {
        let taken = self.touched.drain(..).map(|own| (own, std::mem::take(&mut self.times[own.0 as usize])));
        taken.filter(|&(_, time)| time > least).collect()
    }
}

struct Charger<'a> {
    study: &'a Study<'a>,
    charges: Charges,
    /// For each wait, what later waits have passed on to it.
    inherited: Vec<Vec<Cost>>,
    leads: Vec<Vec<Lead>>,
    /// For each thread, how many of its waits are yet to be shared.
    pending: Vec<usize>,
    excess: Excess,
}

pub(super) fn charge(study: &Study) -> Charges {
    let Intervals { list, reach } = intervals(study);
    let places: Vec<_> = (0..study.found.len()).into_par_iter().map(|thread| places(study, thread)).collect();
    let by_place = by_place(study, &places);
    let mut charger = Charger {
        study,
        inherited: for_each_wait(study, Cost::default()),
        leads: for_each_wait(study, Lead::Work(Activity::default())),
        pending: places.iter().map(Vec::len).collect(),
        excess: Excess { times: vec![0.0; 2 * study.tree.len()], touched: Vec::new() },
        charges: Charges {
            costs: HashMap::default(),
            origins: for_each_wait(study, Delay::default()),
            worst_places: largest_first(by_place.clone()).into_iter().take(WORST).collect(),
            by_place,
            places,
            out_of_reach: OutOfReach { reach, ..OutOfReach::default() },
        },
    };
    list.iter().rev().for_each(|interval| charger.share(interval));
    list.iter().for_each(|interval| charger.trace_origin(interval));
    charger.charges
}

fn for_each_wait<T: Clone>(study: &Study, value: T) -> Vec<Vec<T>> {
    study.found.iter().map(|found| vec![value.clone(); found.waits.len()]).collect()
}

fn places(study: &Study, thread: usize) -> Vec<Activity> {
    let activities = &study.activities[thread];
    study.found[thread].waits.iter().map(|wait| activities.get(activities.before(wait.until))).collect()
}

fn by_place(study: &Study, places: &[Vec<Activity>]) -> HashMap<Activity, f64> {
    let mut times = HashMap::<Activity, f64>::default();
    for (thread, (found, places)) in study.found.iter().zip(places).enumerate() {
        for (index, (wait, &place)) in found.waits.iter().zip(places).enumerate() {
            *times.entry(place).or_default() += wait.until - study.enter(thread, index);
        }
    }
    times
}

impl<'a> Charger<'a> {
    fn share(&mut self, interval: &Interval) {
        let (thread, index) = (interval.thread as usize, interval.index as usize);
        self.pending[thread] = index;
        let due = self.due(thread, index);
        let [late, waiting] = self.stretches(interval);
        self.add_work(&late, 1.0);
        self.add_work(&waiting, -1.0);
        let mut delays = self.excess.take_above(due.direct * ROUNDING);
        let earlier_waits = self.waits_in(&late);
        let waited: f64 = earlier_waits.clone().map(|(_, time)| time).sum();
        if delays.is_empty() && waited <= 0.0 {
            delays.push((self.study.activities[late.thread].get(late.last), 1.0));
        }

        let whole = waited + delays.iter().map(|&(_, time)| time).sum::<f64>();
        for &(activity, time) in &delays {
            self.charges
                .costs
                .entry((late.thread as u32, activity))
                .or_default()
                .add_share(due, time / whole);
        }
        let passed_on = Cost { direct: 0.0, spread: due.direct + due.spread, ..due };
        for (earlier, time) in earlier_waits.clone() {
            self.inherited[late.thread][earlier].add_share(passed_on, time / whole);
        }

        let work = delays.iter().map(|&(activity, time)| (Lead::Work(activity), time));
        let shares = work.chain(earlier_waits.map(|(earlier, time)| (Lead::Wait(earlier as u32), time)));
        if let Some((lead, _)) = shares.max_by(|a, b| a.1.total_cmp(&b.1)) {
            self.leads[thread][index] = lead;
        }
    }

    /// A wait's own time, and all that spreads from it.
    fn due(&self, thread: usize, index: usize) -> Cost {
        let direct = self.study.found[thread].waits[index].until - self.study.enter(thread, index);
        let mut due = Cost { direct, ..self.inherited[thread][index] };
        let place = self.charges.places[thread][index];
        if let Some(worst) = self.charges.worst_places.iter().position(|&(own, _)| own == place) {
            due.at_worst[worst] += direct;
        }
        due
    }

    /// The culprit's up to its arrival, and the waiter's up to its own.
    fn stretches(&mut self, &Interval { since, until, thread, index }: &Interval) -> [Stretch; 2] {
        let (study, out_of_reach) = (self.study, &mut self.charges.out_of_reach);
        let culprit = study.found[thread as usize].waits[index as usize].culprit;
        let enter = study.enter(thread as usize, index as usize);
        let stretches = [(culprit as usize, until), (thread as usize, enter)].map(|(thread, end)| Stretch {
            thread,
            time: since..end,
            last: study.activities[thread].before(end),
        });
        let horizons = stretches.iter().filter_map(|own| {
            Some(study.activities[own.thread].edges[own.last.checked_sub(out_of_reach.reach)?])
        });
        let start = horizons.fold(since, f64::max);
        if start > since {
            out_of_reach.count += 1;
            out_of_reach.time += until - enter;
        }
        stretches.map(|own| Stretch { time: start..own.time.end, ..own })
    }

    /// Adds the time of a stretch's activities, without their waiting.
    fn add_work(&mut self, stretch: &Stretch, sign: f64) {
        let activities = &self.study.activities[stretch.thread];
        let unseen = activities.before_start(stretch.time.start.max(self.study.run.span().0));
        for (activity, time) in
            activities.within(stretch.time.start, stretch.time.end, stretch.last).chain(unseen)
        {
            self.excess.add(activity, sign * time);
        }
        for (earlier, time) in self.waits_in(stretch) {
            self.excess.add(self.charges.places[stretch.thread][earlier], -sign * time);
        }
    }

    /// The indices of a stretch's waits, the latest first, with their times in it.
    fn waits_in(&self, stretch: &Stretch) -> impl Iterator<Item = (usize, f64)> + Clone + use<'a> {
        let (study, thread, start) = (self.study, stretch.thread, stretch.time.start);
        let waits = study.found[thread].waits[..self.pending[thread]].iter().enumerate().rev();
        let recent = waits.take_while(move |(_, wait)| wait.until > start);
        recent.map(move |(index, wait)| (index, wait.until - study.enter(thread, index).max(start)))
    }

    /// The origins of all earlier waits must be known.
    fn trace_origin(&mut self, interval: &Interval) {
        let (thread, index) = (interval.thread as usize, interval.index as usize);
        let culprit = self.study.found[thread].waits[index].culprit;
        self.charges.origins[thread][index] = match self.leads[thread][index] {
            Lead::Work(activity) => (culprit, activity),
            Lead::Wait(earlier) => self.charges.origins[culprit as usize][earlier as usize],
        };
    }
}

//! Charges each wait to the delays that caused it.
//!
//! Two threads are in step when one stops waiting for the other, or at a collective of both. From
//! then to the next wait, the culprit either did more of some activities than the waiter, or was
//! itself waiting. The wait is shared between those in proportion. Going backwards through time,
//! a wait has got all that spreads from it before it is shared in turn.

use foldhash::HashMap;
use rayon::prelude::*;

use super::activities::Activity;
use super::states::Meeting;
use super::{Study, largest_first};

/// How many activities back a delay is looked for, which keeps the work linear.
const REACH: usize = 256;

/// How many places of waiting get a finding, and so their own account of causes.
const WORST: usize = 2;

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
    /// The activities in which most was waited, with those times.
    pub worst_places: Vec<(Activity, f64)>,
}

#[derive(Clone, Copy)]
struct Entry {
    until: f64,
    since: f64,
    thread: u32,
    index: u32,
}

/// When two threads last met before a time. A meeting with others says nothing about these two.
fn last_met(meetings: [&[Meeting]; 2], before: f64) -> Option<f64> {
    let [mut first, mut second] =
        meetings.map(|own| &own[..own.partition_point(|meeting| meeting.time < before)]);
    // Each meeting is an activity, so one further back is out of reach.
    for _ in 0..2 * REACH {
        let (own, other) = (first.last()?, second.last()?);
        if own == other {
            return Some(own.time);
        }
        let later = if own > other { &mut first } else { &mut second };
        later.split_off_last();
    }
    None
}

fn in_order(study: &Study) -> Vec<Entry> {
    let entries = (0..).zip(&study.found).flat_map(|(thread, found)| {
        (0..).zip(&found.waits).map(move |(index, wait)| Entry {
            until: wait.until,
            since: 0.0,
            thread,
            index,
        })
    });
    let mut entries = Vec::from_iter(entries);
    entries.par_sort_unstable_by(|a, b| {
        a.until.total_cmp(&b.until).then((a.thread, a.index).cmp(&(b.thread, b.index)))
    });
    let mut of_pair = HashMap::default();
    for entry in &mut entries {
        let wait = study.found[entry.thread as usize].waits[entry.index as usize];
        let pair = (entry.thread.min(wait.culprit), entry.thread.max(wait.culprit));
        let waited = of_pair.insert(pair, wait.until).filter(|&time| time < wait.until);
        let meetings = [pair.0, pair.1].map(|thread| &study.found[thread as usize].meetings[..]);
        entry.since =
            waited.into_iter().chain(last_met(meetings, wait.until)).fold(f64::NEG_INFINITY, f64::max);
    }
    entries
}

fn worst_places(study: &Study, places: &[Vec<Activity>]) -> Vec<(Activity, f64)> {
    let mut times = HashMap::<Activity, f64>::default();
    for (thread, (found, places)) in study.found.iter().zip(places).enumerate() {
        for (index, (wait, &place)) in found.waits.iter().zip(places).enumerate() {
            *times.entry(place).or_default() += wait.until - study.enter(thread, index);
        }
    }
    largest_first(times).into_iter().take(WORST).collect()
}

pub(super) fn charge(study: &Study) -> Charges {
    let place = |(thread, found): (usize, &super::states::Found)| {
        Vec::from_iter(
            found
                .waits
                .iter()
                .map(|wait| study.activities[thread].get(study.activities[thread].before(wait.until))),
        )
    };
    let places: Vec<Vec<Activity>> = study.found.par_iter().enumerate().map(place).collect();
    let worst_places = worst_places(study, &places);
    let mut inherited = Vec::from_iter(places.iter().map(|places| vec![Cost::default(); places.len()]));
    // For each wait: its largest direct delay, or the earlier wait of the culprit that matters more.
    let mut leads = Vec::from_iter(places.iter().map(|places| vec![Ok(Activity::default()); places.len()]));
    let (mut costs, mut excess, mut touched) =
        (HashMap::<Delay, Cost>::default(), vec![0.0; 2 * study.tree.len()], Vec::new());
    // All waits from this index on have been shared.
    let mut pending = Vec::from_iter(places.iter().map(Vec::len));
    let entries = in_order(study);
    for &Entry { until, since, thread, index } in entries.iter().rev() {
        let (thread, index) = (thread as usize, index as usize);
        let (wait, enter) = (study.found[thread].waits[index], study.enter(thread, index));
        let culprit = wait.culprit as usize;
        pending[thread] = index;
        let lasts = [study.activities[culprit].before(until), study.activities[thread].before(enter)];
        let reach = |thread: usize, last: usize| {
            last.checked_sub(REACH).map_or(f64::NEG_INFINITY, |first| study.activities[thread].edges[first])
        };
        let from = since.max(reach(culprit, lasts[0])).max(reach(thread, lasts[1]));
        let waits_of = |thread: usize| {
            let recent = (0..pending[thread])
                .rev()
                .take_while(move |&earlier| study.found[thread].waits[earlier].until > from);
            recent.map(move |earlier| {
                (earlier, study.found[thread].waits[earlier].until - study.enter(thread, earlier).max(from))
            })
        };
        for (who, to, last, sign) in [(culprit, until, lasts[0], 1.0), (thread, enter, lasts[1], -1.0)] {
            let work = study.activities[who]
                .within(from, to, last)
                .chain(waits_of(who).map(|(earlier, time)| (places[who][earlier], -time)));
            for (activity, time) in work {
                if excess[activity.0 as usize] == 0.0 {
                    touched.push(activity);
                }
                excess[activity.0 as usize] += sign * time;
            }
        }
        let mut delays = smallvec::SmallVec::<[_; 8]>::from_iter(
            touched.drain(..).map(|activity| (activity, std::mem::take(&mut excess[activity.0 as usize]))),
        );
        delays.retain(|delay| delay.1 > (until - enter) * 1e-9);
        let waited: f64 = waits_of(culprit).map(|(_, time)| time).sum();
        if delays.is_empty() && waited <= 0.0 {
            delays.push((study.activities[culprit].get(lasts[0]), 1.0));
        }
        let whole = waited + delays.iter().map(|delay| delay.1).sum::<f64>();
        let mut due = Cost { direct: until - enter, ..inherited[thread][index] };
        if let Some(worst) = worst_places.iter().position(|&(place, _)| place == places[thread][index]) {
            due.at_worst[worst] += due.direct;
        }
        for &(activity, time) in &delays {
            costs.entry((wait.culprit, activity)).or_default().add_share(due, time / whole);
        }
        let passed_on = Cost { direct: 0.0, spread: due.direct + due.spread, ..due };
        waits_of(culprit)
            .for_each(|(earlier, time)| inherited[culprit][earlier].add_share(passed_on, time / whole));
        let shares = delays
            .iter()
            .map(|&(activity, time)| (Ok(activity), time))
            .chain(waits_of(culprit).map(|(earlier, time)| (Err(earlier as u32), time)));
        leads[thread][index] =
            shares.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Ok(Activity::default()), |share| share.0);
    }
    let mut origins = Vec::from_iter(places.iter().map(|places| vec![Delay::default(); places.len()]));
    for &Entry { thread, index, .. } in &entries {
        let culprit = study.found[thread as usize].waits[index as usize].culprit;
        origins[thread as usize][index as usize] = match leads[thread as usize][index as usize] {
            Ok(activity) => (culprit, activity),
            Err(earlier) => origins[culprit as usize][earlier as usize],
        };
    }
    Charges { costs, origins, places, worst_places }
}

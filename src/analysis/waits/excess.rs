//! By activity, how much longer the culprit of a wait worked than the waiter.

use smallvec::SmallVec;

use super::Study;
use super::activities::Activity;
use super::causes::Delay;

#[derive(Clone, Copy, Default)]
struct Entry {
    time: f64,
    /// The culprit's thread that did it.
    thread: u32,
    /// What came before it, on the side that has the excess if that is the only one to do it.
    after: Activity,
}

pub(super) struct Excess {
    /// For each activity.
    entries: Vec<Entry>,
    touched: Vec<Activity>,
}

impl Excess {
    pub fn new(activities: usize) -> Self {
        Self { entries: vec![Entry::default(); activities], touched: Vec::new() }
    }

    /// The waiter's times are negative, and come after all of the culprit's.
    #[inline]
    pub fn add(&mut self, (thread, activity): Delay, after: Activity, time: f64) {
        let entry = &mut self.entries[activity.0 as usize];
        if entry.time == 0.0 {
            self.touched.push(activity);
            *entry = Entry { time, thread, after };
        } else {
            entry.time += time;
        }
    }

    pub fn take_above(&mut self, study: &Study, least: f64) -> SmallVec<[(Delay, f64); 8]> {
        let taken =
            self.touched.drain(..).map(|own| (own, std::mem::take(&mut self.entries[own.0 as usize])));
        let mut taken = SmallVec::<[_; 16]>::from_iter(taken);
        self.offset_common_work(study, &mut taken);
        let large = taken.into_iter().filter(|(_, entry)| entry.time > least);
        large.map(|(activity, entry)| ((entry.thread, activity), entry.time)).collect()
    }

    /// Computation is named by the call that follows it. But two ranks that do the same after one call, and
    /// then branch, reach different calls. The entries serve as a table of what the waiter did after each call.
    fn offset_common_work(&mut self, study: &Study, taken: &mut [(Activity, Entry)]) {
        for (_, own) in
            taken.iter().filter(|(activity, own)| own.time < 0.0 && study.is_computation(*activity))
        {
            self.entries[own.after.0 as usize].time -= own.time;
        }
        for (_, own) in
            taken.iter_mut().filter(|(activity, own)| own.time > 0.0 && study.is_computation(*activity))
        {
            let of_waiter = &mut self.entries[own.after.0 as usize].time;
            let common = own.time.min(*of_waiter);
            own.time -= common;
            *of_waiter -= common;
        }
        for (_, own) in taken {
            self.entries[own.after.0 as usize].time = 0.0;
        }
    }
}

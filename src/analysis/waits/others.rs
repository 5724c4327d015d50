//! The waiting of the ranks that were not chosen, which no sum has.

use foldhash::HashMap;

use super::Study;
use super::activities::Activity;
use super::causes::Charges;

#[derive(Default)]
pub(super) struct Others {
    pub by_place: HashMap<Activity, f64>,
    /// The part of that in which a chosen rank was the late partner.
    pub for_chosen: f64,
}

impl Others {
    pub fn of(study: &Study, charges: &Charges) -> Self {
        let is_chosen = |thread: usize| study.run.is_chosen(study.calls.threads[thread].container);
        let mut others = Self::default();
        for thread in (0..study.found.len()).filter(|&thread| !is_chosen(thread)) {
            for (index, wait) in study.found[thread].waits.iter().enumerate() {
                let time = study.times_of(thread).time_within(study.enter(thread, index), wait.until);
                *others.by_place.entry(charges.places[thread][index]).or_default() += time;
                if is_chosen(wait.culprit as usize) {
                    others.for_chosen += time;
                }
            }
        }
        others
    }
}

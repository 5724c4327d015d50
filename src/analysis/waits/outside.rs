//! How much of a delay lay outside the phase or the window. The delay itself is found as in the whole run.

use foldhash::HashMap;

use super::Study;
use super::activities::Activity;
use super::causes::Stretch;

#[derive(Clone, Copy, Default)]
struct Split {
    inside: f64,
    outside: f64,
}

/// What the two threads of a wait did before it.
#[derive(Default)]
pub(super) struct Sides {
    late: HashMap<Activity, Split>,
    waiting: HashMap<Activity, Split>,
}

impl Sides {
    /// Empty if all time is asked about.
    pub fn new(study: &Study, late: &[Stretch], waiting: &[Stretch]) -> Self {
        let scope = study.run.scope();
        if !scope.has_phase && !scope.has_window {
            return Self::default();
        }
        Self { late: splits(study, late), waiting: splits(study, waiting) }
    }

    /// Of the time by which the late thread did more of an activity. Where that lies on both sides of the
    /// phase's edge, each side has its own excess.
    pub fn share_outside(&self, activity: Activity) -> f64 {
        let [late, waiting] =
            [&self.late, &self.waiting].map(|own| own.get(&activity).copied().unwrap_or_default());
        let excess = Split {
            inside: (late.inside - waiting.inside).max(0.0),
            outside: (late.outside - waiting.outside).max(0.0),
        };
        let mut shares = [excess, late].into_iter().filter(|own| own.inside + own.outside > 0.0);
        shares.next().map_or(0.0, |own| own.outside / (own.inside + own.outside))
    }
}

fn splits(study: &Study, past: &[Stretch]) -> HashMap<Activity, Split> {
    let mut splits = HashMap::<Activity, Split>::default();
    for &Stretch { thread, ref time, last, .. } in past {
        let activities = &study.activities[thread];
        for (index, length) in activities.within(time.start, time.end, last) {
            let start = activities.edges[index].max(time.start);
            let inside = study.times_of(thread).time_within(start, start + length).min(length);
            let split = splits.entry(activities.get(index)).or_default();
            *split = Split { inside: split.inside + inside, outside: split.outside + (length - inside) };
        }
    }
    splits
}

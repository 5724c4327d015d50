//! The time in calls that may have waited, for partners that the input does not show.

use foldhash::HashMap;
use rayon::prelude::*;

use super::activities::Activity;
use super::causes::Delay;
use super::{Study, largest_first};
use crate::analysis::total::add_into;
use crate::model::{MpiFunction, NameId, Pattern, Quirk, Role};

/// That of one thread on one call path.
pub(super) struct Unjudged {
    pub at: Delay,
    pub function: NameId,
    pub time: f64,
    /// The part of that within the phase.
    pub in_phase: f64,
}

pub(super) fn unjudged(study: &Study) -> Vec<Unjudged> {
    (0..study.found.len()).into_par_iter().flat_map_iter(|thread| of_thread(study, thread)).collect()
}

/// That within the phase.
pub(super) fn by_function(all: &[Unjudged]) -> HashMap<NameId, f64> {
    let mut times = HashMap::default();
    add_into(&mut times, all.iter().filter(|own| own.in_phase > 0.0).map(|own| (own.function, own.in_phase)));
    times
}

fn of_thread(study: &Study, index: usize) -> impl Iterator<Item = Unjudged> {
    let (thread, found, activities) =
        (&study.calls.threads[index], &study.found[index], &study.activities[index]);
    let (mut times, mut waits) =
        (HashMap::<(Activity, NameId), f64>::default(), found.waits.iter().peekable());
    let (mut in_phase, mut activity) = (times.clone(), 0);
    for (call, &is_judged) in found.needs.is_judged.iter().enumerate() {
        let wait = waits.next_if(|wait| wait.call as usize == call);
        if !is_judged && study.slice.owns(call as u32) && may_wait(thread.function(call)) {
            let (known_until, leave) =
                (wait.map_or(thread.enter(call), |wait| wait.until), thread.leave(call));
            activity += activities.edges[activity + 1..].iter().take_while(|&&edge| edge < leave).count();
            let key = (activities.get(activity), thread.name(call));
            *times.entry(key).or_default() += leave - known_until;
            *in_phase.entry(key).or_default() += study.time_in_phase(index, known_until, leave);
        }
    }
    let times = largest_first(times).into_iter().filter(|&(_, time)| time > 0.0);
    times.map(move |((activity, function), time)| Unjudged {
        at: (index as u32, activity),
        function,
        time,
        in_phase: in_phase[&(activity, function)],
    })
}

fn may_wait(function: MpiFunction) -> bool {
    match function.role {
        _ if function.is_immediate => false,
        Role::Send { .. } => function.quirk != Quirk::Buffers,
        Role::Collective(Pattern::Init) => false,
        Role::Local => {
            matches!(function.quirk, Quirk::Polls | Quirk::MakesCommunicator | Quirk::EmptiesBuffer)
        }
        _ => true,
    }
}

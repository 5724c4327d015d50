//! A trace that was cut from a longer one may begin between the members' parts of a collective.

use std::collections::BTreeMap;

use crate::model::{Collective, Pattern, Place, ProblemKind, Problems};

const CUT_START: &ProblemKind =
    &ProblemKind { name: "cut-start", action: "kept the call, and did not judge its waiting" };

/// For each member, the turn of the first collective in which all are at once. `members` has each one's parts in order.
fn first_meeting(members: &BTreeMap<u32, Vec<Collective>>) -> Option<BTreeMap<u32, u32>> {
    let mut meetings = members
        .values()
        .next()?
        .iter()
        .filter(|own| matches!(own.pattern, Pattern::Barrier | Pattern::AllToAll));
    meetings.find_map(|first| {
        let turn = |(&member, parts): (&u32, &Vec<Collective>)| {
            let later = &parts[parts.partition_point(|own| own.end < first.start)..];
            let overlapping = later
                .iter()
                .take_while(|own| own.start <= first.end)
                .filter(|own| own.pattern == first.pattern);
            let shared = |own: &Collective| own.end.min(first.end) - own.start.max(first.start);
            Some((member, overlapping.max_by(|a, b| shared(a).total_cmp(&shared(b)))?.instance))
        };
        members.iter().map(turn).collect()
    })
}

/// Counts the turns of each communicator so that they agree at its first meeting, and drops the parts that then lack members.
pub(super) fn align_cut_start(parts: &mut Vec<Collective>, problems: &mut Problems) {
    if parts.iter().any(|part| part.pattern == Pattern::Init) {
        return;
    }
    let (mut communicators, count) = (BTreeMap::<u32, BTreeMap<u32, Vec<Collective>>>::new(), parts.len());
    for part in parts.drain(..) {
        communicators.entry(part.communicator).or_default().entry(part.member).or_default().push(part);
    }
    for members in communicators.into_values() {
        // Without a meeting, only equal numbers of parts speak for an order.
        let is_even = members.values().all(|own| Some(own.len()) == members.values().next().map(Vec::len));
        let Some(turns) = first_meeting(&members).or(is_even.then(BTreeMap::new)) else { continue };
        let least = turns.values().copied().min().unwrap_or(0);
        for part in members.into_values().flatten() {
            let surplus = turns.get(&part.member).map_or(0, |turn| turn - least);
            parts.extend(part.instance.checked_sub(surplus).map(|instance| Collective { instance, ..part }));
        }
    }
    if parts.len() < count {
        let cause = || "the trace begins after other members have left this collective".into();
        problems.note_many(CUT_START, (count - parts.len()) as u64, Place::End, cause);
    }
}

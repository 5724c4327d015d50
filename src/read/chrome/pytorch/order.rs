//! Finds which collectives of a group's members are one: the n-th of a kind and size, once it is known how many each
//! rank ran before its profiler started.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Deed;
use super::groups::Party;
use super::notes::{Kind, Source};
use crate::model::Pattern;

/// In seconds. Less is rounding.
const GRAIN: f64 = 1e-6;

/// Each with its place in the group.
pub(super) type Members<'a> = Vec<(u32, &'a Deed)>;

/// What all members of a collective agree in.
type Signature = (Kind, Option<u64>);

fn is_meeting(kind: Kind) -> bool {
    matches!(kind.pattern(), Some(Pattern::AllToAll | Pattern::Barrier))
}

/// Gloo's threads may begin two collectives in another order on each rank, but all members end a meeting together.
fn lanes<'a>(deeds: &[&'a Deed]) -> IndexMap<Signature, Vec<&'a Deed>> {
    let time = |deed: &Deed| if is_meeting(deed.note.kind) { deed.end } else { deed.start };
    let mut lanes = IndexMap::<_, Vec<_>>::new();
    for &deed in deeds.iter().sorted_by(|a, b| time(a).total_cmp(&time(b))) {
        let has_one_size =
            deed.note.source == Source::Gloo && matches!(deed.note.kind, Kind::AllReduce | Kind::Broadcast);
        lanes.entry((deed.note.kind, deed.note.bytes.filter(|_| has_one_size))).or_default().push(deed);
    }
    lanes
}

/// The pairs of two lanes, if the n-th of `own` is the (n + `shift`)-th of `leading`.
fn pairs<'a>(
    leading: &'a [&Deed],
    own: &'a [&Deed],
    shift: isize,
) -> impl Iterator<Item = (&'a &'a Deed, &'a &'a Deed)> {
    leading.iter().skip(shift.max(0) as usize).zip(own.iter().skip((-shift).max(0) as usize))
}

/// How much the distances between the two ranks' ends scatter. The clocks' offset does not count.
fn scatter(leading: &[&Deed], own: &[&Deed], shift: isize) -> f64 {
    let distances =
        pairs(leading, own, shift).map(|(a, b)| b.end - a.end).sorted_by(f64::total_cmp).collect_vec();
    distances[(distances.len() * 3) / 4] - distances[distances.len() / 4]
}

/// Equally many are taken to be the same, and else the clocks are believed, unless another shift fits far better.
fn shift(leading: &[&Deed], own: &[&Deed]) -> isize {
    const FAR_BETTER: f64 = 4.0;
    /// Fewer show no scatter.
    const LEAST_PAIRS: usize = 4;
    let middle = own.len() / 2;
    let distance = |index: &usize| (leading[*index].end - own[middle].end).abs();
    let nearest = (0..leading.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
    let (by_clock, by_last) =
        (nearest as isize - middle as isize, leading.len() as isize - own.len() as isize);
    let shifts = if by_last == 0 { vec![0, by_clock] } else { vec![by_clock, 0, by_last] };
    let are_comparable = |&shift: &isize| {
        is_meeting(own[0].note.kind)
            && pairs(leading, own, shift).count() >= LEAST_PAIRS.max(own.len().min(leading.len()) / 2)
    };
    let scatters = shifts
        .iter()
        .copied()
        .filter(are_comparable)
        .map(|shift| (shift, scatter(leading, own, shift)))
        .collect_vec();
    let least = scatters.iter().map(|own| own.1).fold(f64::INFINITY, f64::min);
    scatters.iter().find(|own| own.1 <= FAR_BETTER * least + GRAIN).map_or(shifts[0], |own| own.0)
}

/// Whether two ranks ran about the same collectives, and one offset of their clocks lets each meeting overlap.
pub(super) fn ran_together(leading: &[&Deed], own: &[&Deed]) -> bool {
    let (leading_lanes, mut count) = (lanes(leading), 0);
    let (mut least, mut most) = (f64::NEG_INFINITY, f64::INFINITY);
    for (signature, lane) in lanes(own) {
        let Some(theirs) = leading_lanes.get(&signature) else { continue };
        for (a, b) in pairs(theirs, &lane, shift(theirs, &lane)) {
            count += 1;
            if is_meeting(signature.0) {
                (least, most) = (least.max(b.start - a.end), most.min(b.end - a.start));
            }
        }
    }
    if own[0].host.is_some() && own[0].host == leading[0].host {
        (least, most) = (least.max(0.0), most.min(0.0));
    }
    2 * count > leading.len().max(own.len()) && least <= most + GRAIN
}

/// Also gives the collectives that lie outside the time of the member which has most.
pub(super) fn instances<'a>(party: &Party<'a>) -> (Vec<Members<'a>>, Vec<&'a Deed>) {
    let mut by_signature = IndexMap::<Signature, Vec<(u32, Vec<&Deed>)>>::new();
    for (member, deeds) in &party.members {
        for (signature, lane) in lanes(deeds) {
            by_signature.entry(signature).or_default().push((*member, lane));
        }
    }
    let (mut all, mut rest) = (Vec::new(), Vec::new());
    for lanes in by_signature.values() {
        let Some((_, leading)) = lanes.iter().max_by_key(|(_, lane)| lane.len()) else { continue };
        let mut instances = vec![Members::new(); leading.len()];
        for (member, lane) in lanes {
            for (turn, &deed) in (shift(leading, lane)..).zip(lane) {
                match usize::try_from(turn).ok().and_then(|turn| instances.get_mut(turn)) {
                    Some(members) => members.push((*member, deed)),
                    None => rest.push(deed),
                }
            }
        }
        all.extend(instances.into_iter().filter(|members| !members.is_empty()));
    }
    all.sort_by(|a, b| a[0].1.start.total_cmp(&b[0].1.start));
    (all, rest)
}

//! Finds which transfers of two ranks are one: the n-th of a kind, once it is known how many more the one rank ran
//! before the other's profiler started.

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Deed;
use super::groups::Party;
use super::notes::{Kind, Source};
use crate::model::Pattern;

/// In seconds. Less is rounding.
const GRAIN: f64 = 1e-6;
/// In seconds.
const ROUGHEST_LEAD: f64 = 2e-3;
/// A fit may fail for this share of the pairs.
const OUTLIERS: f64 = 0.1;

/// Each with its place in the group.
pub(super) type Members<'a> = Vec<(u32, Turn<'a>)>;

/// What all members of a collective agree in.
type Signature = (Kind, Option<u64>);

fn is_meeting(kind: Kind) -> bool {
    matches!(kind.pattern(), Some(Pattern::AllToAll | Pattern::Barrier))
}

/// A rank's n-th transfer of a kind.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    pub first: &'a Deed,
    /// The slice that it ends with.
    pub last: &'a Deed,
}

impl<'a> Turn<'a> {
    pub fn of(deed: &'a Deed) -> Self {
        Self { first: deed, last: deed }
    }
}

/// Two collectives that run at once on Gloo's threads may be noted in either order, at their starts as at their ends. But
/// no rank ends its n-th meeting before all have begun their n-th.
fn lanes<'a>(deeds: &[&'a Deed]) -> IndexMap<Signature, Vec<Turn<'a>>> {
    let mut lanes = IndexMap::<_, Vec<_>>::new();
    for &deed in deeds.iter().sorted_by(|a, b| a.start.total_cmp(&b.start)) {
        let has_one_size =
            deed.note.source == Source::Gloo && matches!(deed.note.kind, Kind::AllReduce | Kind::Broadcast);
        lanes
            .entry((deed.note.kind, deed.note.bytes.filter(|_| has_one_size)))
            .or_default()
            .push(Turn::of(deed));
    }
    for (_, lane) in lanes.iter_mut().filter(|(signature, _)| is_meeting(signature.0)) {
        let by_end = lane.iter().map(|turn| turn.last).sorted_by(|a, b| a.end.total_cmp(&b.end));
        lane.iter_mut().zip(by_end).for_each(|(turn, last)| turn.last = last);
    }
    lanes
}

fn share_a_host(a: &Deed, b: &Deed) -> bool {
    a.host.is_some() && a.host == b.host
}

/// There must be a value.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let values = values.sorted_by(f64::total_cmp).collect_vec();
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// The transfers of one kind on two ranks. Neither has none. With a shift, the n-th of `own` is the (n + shift)-th of
/// `leading`.
#[derive(Clone, Copy)]
pub(super) struct Lanes<'a> {
    pub leading: &'a [Turn<'a>],
    pub own: &'a [Turn<'a>],
}

impl<'a> Lanes<'a> {
    fn pairs(self, shift: isize) -> impl Iterator<Item = (Turn<'a>, Turn<'a>)> + Clone {
        let leading = self.leading.iter().skip(shift.max(0) as usize);
        leading.copied().zip(self.own.iter().skip((-shift).max(0) as usize).copied())
    }

    fn distances(self, shift: isize) -> impl Iterator<Item = f64> + Clone {
        self.pairs(shift).map(|(a, b)| b.last.end - a.last.end)
    }

    /// The shift that joins the last ones.
    fn by_last(self) -> isize {
        self.leading.len() as isize - self.own.len() as isize
    }

    /// The shift that joins the nearest ends, if the clock of `own` is ahead by so much.
    fn by_clock(self, lead: f64) -> isize {
        let middle = self.own.len() / 2;
        let distance =
            |index: &usize| (self.leading[*index].last.end + lead - self.own[middle].last.end).abs();
        let nearest = (0..self.leading.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.unwrap_or(0) as isize - middle as isize
    }

    /// Equally many meetings are taken to be the same, unless the clocks say that others ended together. But the clocks
    /// may be off, so a shift with which the distances of the ends scatter far less wins.
    fn shift_of_meetings(self) -> isize {
        /// Of the distance between those that equal counts would join.
        const TOGETHER: f64 = 0.03;
        const FAR_LESS: f64 = 4.0;
        /// Fewer show no scatter.
        const LEAST_PAIRS: usize = 4;
        let (by_clock, by_last) = (self.by_clock(0.0), self.by_last());
        let apart = |shift| quantile(self.distances(shift).map(f64::abs), 0.5);
        let shifts = if by_last == 0 && apart(by_clock) >= TOGETHER * apart(0) {
            [0, by_clock, 0]
        } else {
            [by_clock, 0, by_last]
        };
        let least_pairs = LEAST_PAIRS.max(self.own.len().min(self.leading.len()) / 2);
        let scatter =
            |shift| (shift, quantile(self.distances(shift), 0.75) - quantile(self.distances(shift), 0.25));
        let scatters = shifts
            .into_iter()
            .filter(|&shift| self.pairs(shift).count() >= least_pairs)
            .map(scatter)
            .collect_vec();
        let least = scatters.iter().map(|own| own.1).fold(f64::INFINITY, f64::min);
        scatters.iter().find(|own| own.1 <= FAR_LESS * least + GRAIN).map_or(shifts[0], |own| own.0)
    }

    /// Other transfers do not end together, but mostly overlap. None if no shift fits lanes of unequal length.
    pub fn shift(self, clocks: &Clocks) -> Option<isize> {
        if is_meeting(self.own[0].first.note.kind) {
            return Some(self.shift_of_meetings());
        }
        let (leading, own) = (self.leading[0].first, self.own[0].first);
        let known = clocks.lead(leading, own).or(share_a_host(leading, own).then_some(0.0));
        let (lead, are_even) = (known.unwrap_or(0.0), self.by_last() == 0);
        // Members do not end a meeting quite together, so a lead that they show is only so exact.
        let doubt = lead.abs().clamp(GRAIN, ROUGHEST_LEAD);
        let overlapping = |shift| {
            let overlap = |(a, b): &(Turn, Turn)| {
                b.first.start - lead <= a.last.end + doubt && a.first.start <= b.last.end - lead + doubt
            };
            self.pairs(shift).filter(overlap).count() as f64 / self.pairs(shift).count() as f64
        };
        if are_even && (known.is_none() || overlapping(0) >= 0.5) {
            return Some(0);
        }
        let near = self.by_clock(lead);
        let fitting = [0, self.by_last(), near, near - 1, near + 1]
            .into_iter()
            .find(|&shift| overlapping(shift) >= 1.0 - OUTLIERS);
        fitting.or(are_even.then_some(0))
    }
}

/// Whether two ranks ran about the same collectives, and one offset of their clocks lets the meetings overlap. Without
/// `is_likely`, ranks of one host must have no offset, and neither trace may be much shorter.
pub(super) fn ran_together(leading: &[&Deed], own: &[&Deed], is_likely: bool) -> bool {
    /// How far two clocks may drift, as a share of the time.
    const DRIFT: f64 = 1e-3;
    let (leading_lanes, own_lanes) = (lanes(leading), lanes(own));
    let (mut count, mut meetings) = (0, Vec::new());
    for (signature, own) in &own_lanes {
        let Some(leading) = leading_lanes.get(signature) else { continue };
        count += own.len().min(leading.len());
        let lanes = Lanes { leading, own };
        meetings.extend(
            is_meeting(signature.0).then(|| lanes.pairs(lanes.shift_of_meetings())).into_iter().flatten(),
        );
    }
    let has_most =
        2 * count > if is_likely { leading.len().min(own.len()) } else { leading.len().max(own.len()) };
    let Some((first, last)) = meetings.iter().map(|(a, _)| a.last.end).minmax().into_option() else {
        return has_most;
    };
    let outliers = if is_likely { OUTLIERS } else { 0.0 };
    let least = quantile(meetings.iter().map(|(a, b)| b.first.start - a.last.end), 1.0 - outliers);
    let most = quantile(meetings.iter().map(|(a, b)| b.last.end - a.first.start), outliers);
    let has_one_clock = !is_likely && share_a_host(leading[0], own[0]);
    has_most
        && if has_one_clock {
            least <= GRAIN && -GRAIN <= most
        } else {
            least <= most + DRIFT * (last - first) + GRAIN
        }
}

/// For the ranks that have meetings, the first rank that they are tied to, and how far their clock is ahead of its.
#[derive(Default)]
pub(super) struct Clocks(HashMap<u32, (u32, f64)>);

impl Clocks {
    pub fn of(parties: &[Party]) -> Self {
        let mut clocks = Self::default();
        for party in parties.iter().sorted_by_key(|party| std::cmp::Reverse(party.members.len())) {
            let meetings =
                lanes_by_signature(party).into_iter().filter(|(signature, _)| is_meeting(signature.0));
            let Some((_, members)) =
                meetings.max_by_key(|(_, members)| members.iter().map(|own| own.1.len()).sum::<usize>())
            else {
                continue;
            };
            let (_, leading) =
                members.iter().find(|own| clocks.0.contains_key(&own.1[0].first.rank)).unwrap_or(&members[0]);
            let (anchor, lead) =
                *clocks.0.entry(leading[0].first.rank).or_insert((leading[0].first.rank, 0.0));
            for (_, own) in &members {
                let lanes = Lanes { leading, own };
                clocks.0.entry(own[0].first.rank).or_insert_with(|| {
                    (anchor, lead + quantile(lanes.distances(lanes.shift_of_meetings()), 0.5))
                });
            }
        }
        clocks
    }

    fn lead(&self, leading: &Deed, own: &Deed) -> Option<f64> {
        let (a, b) = (self.0.get(&leading.rank)?, self.0.get(&own.rank)?);
        (a.0 == b.0).then_some(b.1 - a.1)
    }
}

fn lanes_by_signature<'a>(party: &Party<'a>) -> IndexMap<Signature, Vec<(u32, Vec<Turn<'a>>)>> {
    let mut by_signature = IndexMap::<_, Vec<_>>::new();
    for (member, deeds) in &party.members {
        for (signature, lane) in lanes(deeds) {
            by_signature.entry(signature).or_default().push((*member, lane));
        }
    }
    by_signature
}

/// Also gives the collectives that match none of the member which has most.
pub(super) fn instances<'a>(party: &Party<'a>, clocks: &Clocks) -> (Vec<Members<'a>>, Vec<Turn<'a>>) {
    let (mut all, mut rest) = (Vec::new(), Vec::new());
    for lanes in lanes_by_signature(party).values() {
        let Some((_, leading)) = lanes.iter().max_by_key(|(_, lane)| lane.len()) else { continue };
        let mut instances = vec![Members::new(); leading.len()];
        for (member, own) in lanes {
            let shift = Lanes { leading, own }.shift(clocks);
            for (number, &turn) in own.iter().enumerate() {
                match shift.and_then(|shift| instances.get_mut(number.checked_add_signed(shift)?)) {
                    Some(members) => members.push((*member, turn)),
                    None => rest.push(turn),
                }
            }
        }
        all.extend(instances.into_iter().filter(|members| !members.is_empty()));
    }
    all.sort_by(|a, b| a[0].1.first.start.total_cmp(&b[0].1.first.start));
    (all, rest)
}

//! Pairs the messages whose keys SMPI got wrong.
//!
//! SMPI's keys are `source_destination_tag_serial`, with process ids one above the ranks. A
//! wildcard receive has a negative source or tag. `MPI_Sendrecv` writes its peer's rank in place
//! of the process id, so its halves pair with nothing, or by accident with the wrong half.
//! SMPI delivers in order of sending, so the n-th receive of a channel got its n-th send.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use crate::model::{Catalog, ContainerId, Functions, Link, Links, LooseEnd, Role, Side, Tables, TrackKey};
use crate::settle::matching::{Pairing, pair_in_order};

/// The fields of a key; `None` is a wildcard.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Envelope {
    source: Option<i64>,
    destination: i64,
    tag: Option<i64>,
}

impl Envelope {
    fn parse(key: &[u8]) -> Option<Self> {
        let mut numbers =
            str::from_utf8(key).ok()?.split('_').map(|number| number.parse::<i32>().ok().map(i64::from));
        let (source, destination, tag) = (numbers.next()??, numbers.next()??, numbers.next()??);
        numbers.next()??;
        Some(Self { source: (source >= 0).then_some(source), destination, tag: (tag >= 0).then_some(tag) })
    }

    /// What a half of `MPI_Sendrecv` should have said.
    fn corrected(self, side: Side) -> Self {
        match side {
            Side::Start => Self { destination: self.destination + 1, ..self },
            Side::End => Self { source: self.source.map(|source| source + 1), ..self },
        }
    }
}

/// The instants at which containers enter (`Start`) and leave (`End`) `MPI_Sendrecv`.
struct Exchanges(HashSet<(ContainerId, Side, u64)>);

impl Exchanges {
    fn new(catalog: &Catalog, tables: &Tables) -> Self {
        let functions = Functions::of(catalog, &tables.states);
        let is_exchange = |name| functions.get(name).is_some_and(|function| function.role == Role::Exchange);
        let mut instants = HashSet::default();
        for states in &tables.states {
            for row in (0..states.len()).filter(|&row| is_exchange(states.value[row])) {
                instants.insert((states.key.container, Side::Start, states.start[row].to_bits()));
                instants.insert((states.key.container, Side::End, states.end[row].to_bits()));
            }
        }
        Self(instants)
    }

    fn has(&self, container: ContainerId, side: Side, time: f64) -> bool {
        self.0.contains(&(container, side, time.to_bits()))
    }
}

pub(super) fn may_pair(end: &LooseEnd) -> bool {
    Envelope::parse(&end.key).is_some()
}

/// Moves what can be paired from the loose ends to the links, and returns how many links that
/// made. Each loose end comes with its line.
pub(super) fn pair_loose_ends(
    catalog: &Catalog,
    tables: &mut Tables,
    ends: &mut Vec<(u64, LooseEnd)>,
) -> u64 {
    if !ends.iter().any(|(_, end)| may_pair(end)) {
        return 0;
    }
    let exchanges = Exchanges::new(catalog, tables);
    undo_accidents(tables, ends, &exchanges);
    let mut inferred: BTreeMap<TrackKey, Links> = BTreeMap::new();
    for (any_source, any_tag) in [(false, false), (true, false), (false, true), (true, true)] {
        // Another call may share its instant with an exchange, so each reading is tried in turn.
        for exchanging in [[true, true], [true, false], [false, true], [false, false]] {
            let channel_of = |end: &LooseEnd| {
                let mut envelope = Envelope::parse(&end.key)?;
                if exchanging[end.side as usize] {
                    exchanges.has(end.container, end.side, end.time).then_some(())?;
                    envelope = envelope.corrected(end.side);
                }
                let is_wild = (envelope.source.is_none(), envelope.tag.is_none());
                (end.side == Side::Start || is_wild == (any_source, any_tag)).then_some(())?;
                let source = envelope.source.filter(|_| !any_source);
                let tag = envelope.tag.filter(|_| !any_tag);
                Some(Envelope { source, tag, ..envelope })
            };
            pair_channels(ends, channel_of, &mut inferred);
        }
    }
    let count = inferred.values().map(|links| links.len() as u64).sum();
    tables.links.extend(inferred.into_values());
    count
}

/// Takes apart the links between two exchanges: their keys agree only by accident.
fn undo_accidents(tables: &mut Tables, ends: &mut Vec<(u64, LooseEnd)>, exchanges: &Exchanges) {
    let loose_exchanges = ends.iter().filter(|(_, end)| exchanges.has(end.container, end.side, end.time));
    let tags: HashSet<_> =
        loose_exchanges.filter_map(|(_, end)| Some(Envelope::parse(&end.key)?.tag)).collect();
    let line = ends.first().map_or(0, |&(line, _)| line);
    for links in &mut tables.links {
        let (accidents, sound): (Vec<usize>, Vec<usize>) = (0..links.len()).partition(|&row| {
            let link = links.get(row);
            exchanges.has(link.from, Side::Start, link.start)
                && exchanges.has(link.to, Side::End, link.end)
                && Envelope::parse(&links.keys[row]).is_some_and(|envelope| tags.contains(&envelope.tag))
        });
        if accidents.is_empty() {
            continue;
        }
        for row in accidents {
            let Link { start, end, value, from, to, bytes } = links.get(row);
            for (side, time, container) in [(Side::Start, start, from), (Side::End, end, to)] {
                let (key, fields) = (links.keys[row].into(), links.fields.select(&[row]));
                let fields = if side == Side::Start { fields } else { Default::default() };
                ends.push((
                    line,
                    LooseEnd { track: links.key, side, time, container, value, bytes, key, fields },
                ));
            }
        }
        let all = std::mem::replace(links, Links::new(links.key));
        links.copy(&all, sound);
    }
    ends.sort_by(|a, b| a.1.time.total_cmp(&b.1.time));
}

/// Pairs a channel if it has as many sends as receives, and no receive precedes its send.
fn pair_channels(
    ends: &mut Vec<(u64, LooseEnd)>,
    channel_of: impl Fn(&LooseEnd) -> Option<Envelope>,
    inferred: &mut BTreeMap<TrackKey, Links>,
) {
    let channels = Vec::from_iter(ends.iter().map(|(_, end)| Some((end.track, channel_of(end)?))));
    let of_side = |side| {
        let indices = (0..ends.len()).filter(|&index| channels[index].is_some());
        indices
            .filter(|&index| ends[index].1.side == side)
            .map(|index| (channels[index], index))
            .collect_vec()
    };
    let Pairing { mut pairs, lone_sends, lone_receives } =
        pair_in_order(of_side(Side::Start).into_iter(), of_side(Side::End).into_iter());
    let early = pairs.iter().filter(|&&(send, receive)| ends[receive].1.time < ends[send].1.time);
    let doubtful = lone_sends.into_iter().chain(lone_receives).chain(early.map(|&(send, _)| send));
    let doubtful: HashSet<_> = doubtful.map(|index| channels[index]).collect();
    pairs.retain(|&(send, _)| !doubtful.contains(&channels[send]));
    pairs.sort_by_key(|&(send, _)| channels[send]);

    let mut paired = vec![false; ends.len()];
    for (send, receive) in pairs {
        (paired[send], paired[receive]) = (true, true);
        let (send, receive) = (&ends[send].1, &ends[receive].1);
        let links = inferred.entry(send.track).or_insert_with(|| Links::new(send.track));
        links.inferred = true;
        let (from, to, bytes) = (send.container, receive.container, send.bytes.or(receive.bytes));
        let link = Link { start: send.time, end: receive.time, value: send.value, from, to, bytes };
        let row = links.push(&link, &send.key);
        links.fields.copy(row, &send.fields, 0);
        links.fields.copy(row, &receive.fields, 0);
    }
    let mut paired = paired.into_iter();
    ends.retain(|_| paired.next() == Some(false));
}

//! Pairs the sends and receives of all locations, and groups their collectives.

use std::collections::VecDeque;

use foldhash::HashMap;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::definitions::Definitions;
use super::events::{End, Played};
use crate::model::{
    Collective, ContainerId, Envelope, Link, Links, NameId, Place, ProblemKind, Problems, TrackKey,
};

const UNMATCHED: &ProblemKind =
    &ProblemKind { name: "unmatched-message", action: "kept the call, and no message" };

/// A location's container, process and events.
pub(super) type Thread = (ContainerId, u64, Played);

pub(super) fn links(
    definitions: &Definitions,
    threads: &[Thread],
    key: TrackKey,
    value: NameId,
    problems: &mut Problems,
) -> Vec<Links> {
    // For each receiving process: its sends and its receives, each with the sending process.
    type Ends<'a> = Vec<(Option<u64>, ContainerId, &'a End)>;
    let mut incoming: IndexMap<Option<u64>, [Ends; 2], foldhash::fast::RandomState> = IndexMap::default();
    for (container, process, played) in threads {
        let peer = |end: &End| definitions.process_at(end.communicator.into(), end.peer.into(), *process);
        played.sends.iter().filter(|send| !send.is_cancelled).for_each(|send| {
            incoming.entry(peer(send)).or_default()[0].push((Some(*process), *container, send))
        });
        incoming.entry(Some(*process)).or_default()[1]
            .extend(played.receives.iter().map(|receive| (peer(receive), *container, receive)));
    }
    let pair = |(block, mut ends): (usize, [Ends; 2])| {
        ends.iter_mut().for_each(|ends| ends.sort_by(|a, b| a.2.posted.total_cmp(&b.2.posted)));
        let (mut channels, mut links) = (HashMap::<_, VecDeque<_>>::default(), Links::new(key));
        ends[0].iter().for_each(|&(sender, from, send)| {
            channels.entry((sender, send.communicator, send.tag)).or_default().push_back((from, send))
        });
        for &(sender, to, &End { posted, done, communicator, tag, .. }) in &ends[1] {
            let Some((from, send)) =
                channels.get_mut(&(sender, communicator, tag)).and_then(VecDeque::pop_front)
            else {
                continue;
            };
            let link = Link { start: send.posted, end: done, value, from, to, bytes: Some(send.bytes) };
            links.push(&link, format!("{block}_{}", links.len()).as_bytes());
            links.envelopes.push(Envelope {
                posted,
                chosen: posted,
                send_done: send.done,
                tag,
                communicator,
                wildcard: None,
            });
        }
        (ends[0].len() + ends[1].len() - 2 * links.len(), links)
    };
    let (unmatched, blocks): (Vec<usize>, Vec<Links>) =
        Vec::from_iter(incoming.into_values()).into_par_iter().enumerate().map(pair).unzip();
    if let count @ 1.. = unmatched.iter().sum::<usize>() {
        problems.note_many(UNMATCHED, count as u64, Place::End, || {
            "a send or a receive has no record of its other end".into()
        });
    }
    blocks.into_iter().filter(|links| links.len() > 0).collect()
}

/// A process's n-th collective on a communicator is everybody's n-th.
pub(super) fn collectives(
    definitions: &Definitions,
    threads: &[Thread],
    ranks: &HashMap<u64, u32>,
) -> Vec<Collective> {
    let mut parts = Vec::from_iter(threads.iter().flat_map(|(container, process, played)| {
        played.parts.iter().map(move |part| (*container, *process, part))
    }));
    parts.sort_by(|a, b| a.1.cmp(&b.1).then(a.2.start.total_cmp(&b.2.start)));
    let (mut turns, mut instances) = (HashMap::<_, u32>::default(), HashMap::default());
    let number = |(container, process, part): (ContainerId, u64, &super::events::Part)| {
        let member = definitions.rank_in(part.communicator, *ranks.get(&process)?)?;
        let (turn, fresh) = (
            *turns.entry((process, part.communicator)).and_modify(|turn| *turn += 1).or_default(),
            instances.len() as u32,
        );
        let is_root = definitions.process_at(part.communicator, part.root, process) == Some(process);
        let instance = *instances.entry((part.communicator, turn)).or_insert(fresh);
        Some(Collective {
            start: part.start,
            end: part.end,
            container,
            instance,
            communicator: part.communicator as u32,
            member,
            pattern: part.pattern,
            is_root,
        })
    };
    let mut collectives = Vec::from_iter(parts.into_iter().filter_map(number));
    collectives.sort_by_key(|part| part.instance);
    collectives
}

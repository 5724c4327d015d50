//! The sends, receives and collectives of locations, in terms of the whole run.

use foldhash::HashMap;

use super::Thread;
use super::definitions::Definitions;
use super::events::{End, Part, Played};
use crate::model::{Act, Collective, Operation};

pub(super) fn operations(
    definitions: &Definitions,
    ranks: &HashMap<u64, u32>,
    thread: &Thread,
    played: &mut Played,
) -> Vec<Operation> {
    let describe = |act, End { posted, done, bytes, peer, communicator, tag, .. }| {
        let process = definitions.process_at(communicator.into(), peer.into(), thread.process);
        let peer = process.and_then(|process| ranks.get(&process)).copied();
        Operation {
            peer,
            communicator,
            tag,
            bytes,
            end: done,
            ..Operation::new(act, thread.container, posted)
        }
    };
    let sends = std::mem::take(&mut played.sends).into_iter().filter(|send| !send.is_cancelled);
    let receives = std::mem::take(&mut played.receives).into_iter();
    sends
        .map(|send| describe(Act::Send, send))
        .chain(receives.map(|own| describe(Act::Receive, own)))
        .collect()
}

/// A process's n-th collective on a communicator is everybody's n-th, and n is its instance here.
pub(super) fn collectives(
    definitions: &Definitions,
    threads: &[Thread],
    played: &[Played],
) -> Vec<Collective> {
    let parts = threads
        .iter()
        .zip(played)
        .flat_map(|(thread, played)| played.parts.iter().map(move |part| (thread, part)));
    let mut parts = Vec::from_iter(parts);
    parts.sort_by(|a, b| a.0.process.cmp(&b.0.process).then(a.1.start.total_cmp(&b.1.start)));
    let (ranks, mut turns) = (definitions.ranks(), HashMap::<_, u32>::default());
    let number = |(&Thread { container, process, .. }, part): (&Thread, &Part)| {
        Some(Collective {
            member: definitions.rank_in(part.communicator, *ranks.get(&process)?)?,
            start: part.start,
            end: part.end,
            container,
            finisher: container,
            volume: None,
            instance: *turns.entry((process, part.communicator)).and_modify(|turn| *turn += 1).or_default(),
            communicator: part.communicator as u32,
            pattern: part.pattern,
            is_root: definitions.process_at(part.communicator, part.root, process) == Some(process),
        })
    };
    parts.into_iter().filter_map(number).collect()
}

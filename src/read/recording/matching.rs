//! Pairs sends with receives, and groups the members of collectives.

use std::collections::VecDeque;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::replay::{Operation, Replay, Role};

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    pub send: &'a Operation,
    /// It has ended.
    pub receive: &'a Operation,
}

#[derive(Default)]
pub(super) struct Matches<'a> {
    /// By receiver, in the order of posting.
    pub messages: Vec<Vec<Message<'a>>>,
    pub instances: Vec<Vec<&'a Operation>>,
    pub unreceived: Vec<&'a Operation>,
    pub unsent: Vec<&'a Operation>,
}

/// Takes each rank's number with its replay.
pub(super) fn match_all(ranks: &[(u32, Replay)]) -> Matches<'_> {
    let mut incoming: HashMap<u32, Vec<(u32, &Operation)>> = HashMap::default();
    let mut instances: IndexMap<_, Vec<&Operation>, RandomState> = IndexMap::default();
    for (rank, replay) in ranks {
        for operation in &replay.operations {
            match (operation.role, operation.peer) {
                (Role::Send { .. }, Some(peer)) => incoming.entry(peer).or_default().push((*rank, operation)),
                (Role::Collective { turn, .. }, _) => {
                    instances.entry((operation.communicator, turn)).or_default().push(operation)
                }
                _ => {}
            }
        }
    }
    let work = Vec::from_iter(
        ranks.iter().map(|(rank, replay)| (replay, incoming.remove(rank).unwrap_or_default())),
    );
    let parts: Vec<Matches> =
        work.into_par_iter().map(|(replay, sends)| match_receives(replay, sends)).collect();
    let unreceived = incoming.into_values().flatten().map(|(_, send)| send).collect();
    let mut all = Matches { instances: instances.into_values().collect(), unreceived, ..Matches::default() };
    for part in parts {
        all.messages.extend(part.messages);
        all.unreceived.extend(part.unreceived);
        all.unsent.extend(part.unsent);
    }
    all.unreceived.sort_by_key(|send| (send.began.log, send.began.call));
    all
}

fn match_receives<'a>(replay: &'a Replay, sends: Vec<(u32, &'a Operation)>) -> Matches<'a> {
    let mut channels: HashMap<_, VecDeque<&Operation>> = HashMap::default();
    for (sender, send) in sends {
        channels.entry((Some(sender), send.communicator, send.tag)).or_default().push_back(send);
    }
    let (mut matches, mut messages) = (Matches::default(), Vec::new());
    for receive in replay.operations.iter().filter(|operation| matches!(operation.role, Role::Receive { .. }))
    {
        // A receive that nobody waited for has taken its message all the same.
        let send = channels.get_mut(&receive.channel()).and_then(VecDeque::pop_front);
        match (send, receive.ended) {
            (Some(send), Some(_)) => messages.push(Message { send, receive }),
            (Some(send), None) => matches.unreceived.push(send),
            (None, Some(_)) => matches.unsent.push(receive),
            (None, None) => {}
        }
    }
    matches.unreceived.extend(channels.into_values().flatten());
    matches.messages.push(messages);
    matches
}

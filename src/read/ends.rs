//! Pairs sends with receives. MPI keeps the order of the messages from one sender with one tag in
//! one communicator.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{
    Catalog, ContainerId, Envelope, Kind, Link, Links, NameId, Place, ProblemKind, Problems, Side, TrackKey,
    Wildcard,
};

const UNMATCHED: &ProblemKind =
    &ProblemKind { name: "unmatched-message", action: "kept the call, and no message" };
pub(super) const UNKNOWN_PROCESS: u32 = u32::MAX;

/// A send or a receive. Its times are those of an [`Envelope`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct MessageEnd {
    pub(super) side: Side,
    pub(super) container: ContainerId,
    pub(super) sender: u32,
    pub(super) receiver: u32,
    pub(super) communicator: u32,
    pub(super) tag: i32,
    pub(super) posted: f64,
    pub(super) chosen: f64,
    /// NaN if it was never completed.
    pub(super) done: f64,
    pub(super) bytes: u64,
    pub(super) wildcard: Option<Wildcard>,
}

/// The track and the value of all messages, which are added if they are new.
pub(super) fn message_track(catalog: &mut Catalog) -> (TrackKey, NameId) {
    (catalog.track(ContainerId::ROOT, "Message", Kind::Link), catalog.names.intern(b"message"))
}

/// `links` are those of the receiver.
pub(super) fn add_link(links: &mut Links, value: NameId, send: &MessageEnd, receive: &MessageEnd) {
    let MessageEnd { posted, chosen, done, receiver, communicator, tag, wildcard, .. } = *receive;
    let (from, to, bytes) = (send.container, receive.container, Some(send.bytes));
    let key = format!("{receiver}_{}", links.len());
    links.push(&Link { start: send.posted, end: done, value, from, to, bytes }, key.as_bytes());
    links.envelopes.push(Envelope { posted, chosen, send_done: send.done, tag, communicator, wildcard });
}

/// Takes all ends that have certain receivers, and gives a block of links for each of those.
pub(super) fn pair(ends: &[Vec<MessageEnd>], catalog: &mut Catalog, problems: &mut Problems) -> Vec<Links> {
    let (key, value) = message_track(catalog);
    let mut incoming: HashMap<u32, [Vec<&MessageEnd>; 2]> = HashMap::default();
    ends.iter()
        .flatten()
        .for_each(|end| incoming.entry(end.receiver).or_default()[end.side as usize].push(end));
    let of_receiver = |(_, mut sides): (u32, [Vec<&MessageEnd>; 2])| {
        sides.iter_mut().for_each(|ends| ends.sort_by(|a, b| a.posted.total_cmp(&b.posted)));
        let (mut channels, mut links) = (HashMap::<_, VecDeque<&MessageEnd>>::default(), Links::new(key));
        let channel = |end: &MessageEnd| (end.sender, end.communicator, end.tag);
        sides[0].iter().for_each(|&send| channels.entry(channel(send)).or_default().push_back(send));
        for receive in &sides[1] {
            // A receive that nobody waited for has taken its message all the same.
            let send = channels.get_mut(&channel(receive)).and_then(VecDeque::pop_front);
            if let Some(send) = send.filter(|_| !receive.done.is_nan()) {
                add_link(&mut links, value, send, receive);
            }
        }
        let completed = sides[1].iter().filter(|receive| !receive.done.is_nan()).count();
        (sides[0].len() + completed - 2 * links.len(), links)
    };
    let (unmatched, blocks): (Vec<usize>, Vec<Links>) =
        BTreeMap::from_iter(incoming).into_par_iter().map(of_receiver).unzip();
    if let count @ 1.. = unmatched.iter().sum::<usize>() {
        problems.note_many(UNMATCHED, count as u64, Place::End, || {
            "a send or a receive has no record of its other end".into()
        });
    }
    blocks.into_iter().filter(|links| links.len() > 0).collect()
}

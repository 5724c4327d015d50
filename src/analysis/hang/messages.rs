//! The sends and receives that were left without a partner.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::scene::Scene;
use crate::analysis::places::CallSite;
use crate::model::{Act, Channel, Operation};

const ANY_TAG: i32 = -1;

/// A send that nobody received, and that differs from an awaited message in one thing only.
#[derive(Clone, Debug)]
pub(crate) struct NearMiss {
    pub sender: u32,
    pub site: CallSite,
    pub misfit: Misfit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Misfit {
    Tag(i32),
    Communicator,
    Destination(u32),
}

/// A send's own rank, and its channel.
type Route = (u32, Channel);

#[derive(Default)]
pub(super) struct Leftovers {
    /// The receives that no send fits, each with its rank.
    starving: HashSet<Route>,
    /// Those that await a signal which was not given.
    unsignalled: HashSet<(u32, Option<u32>, u32)>,
    /// By receiver, the sends that no receive fits, as indices of operations in order of time.
    unreceived: HashMap<u32, Vec<(Route, usize)>>,
    /// For each route of these, the bytes of the largest that has not returned.
    unreturned: HashMap<Route, u64>,
    /// Those of these sends whose route has never carried a message, by sender.
    strays: HashMap<u32, Vec<(Channel, usize)>>,
}

fn channel(&Operation { peer, communicator, tag, .. }: &Operation) -> Channel {
    Channel { peer, communicator, tag: tag.max(ANY_TAG) }
}

/// The ways in which a receive may ask for a message.
fn ways_to_ask((sender, sent): Route) -> impl Iterator<Item = Channel> {
    let envelopes = [Some(sender), None].into_iter().cartesian_product([sent.tag, ANY_TAG]);
    envelopes.map(move |(peer, tag)| Channel { peer, tag, ..sent })
}

/// The senders that have given a wildcard one message fewer than each of the others has, if it is that simple.
pub(super) fn one_behind(
    Scene { run, .. }: &Scene,
    rank: u32,
    wanted: Channel,
    senders: &[u32],
) -> Option<Vec<u32>> {
    let links = run.tables.links.iter().flat_map(|links| links.iter().zip(&links.envelopes));
    let fitting = links.filter(|(link, own)| {
        run.catalog[link.to].rank == Some(rank)
            && own.communicator == wanted.communicator
            && (wanted.tag < 0 || own.tag == wanted.tag)
    });
    let counts = fitting.filter_map(|(link, _)| run.catalog[link.from].rank).counts();
    let count = |sender: &u32| counts.get(sender).copied().unwrap_or(0);
    let (least, most) = senders.iter().map(count).minmax().into_option()?;
    (most == least + 1).then(|| senders.iter().copied().filter(|sender| count(sender) == least).collect())
}

impl Leftovers {
    pub fn of(scene: &Scene) -> Self {
        let (run, mut leftovers) = (scene.run, Self::default());
        let rows = run
            .tables
            .operations
            .iter()
            .enumerate()
            .filter_map(|(index, own)| Some((run.catalog[own.container].rank?, index, own)));
        let mut posted = HashMap::<Route, VecDeque<usize>>::default();
        for (rank, index, own) in rows.clone().filter(|(.., own)| !own.has_ended()) {
            if own.act == Act::Receive {
                posted.entry((rank, channel(own))).or_default().push_back(index);
            } else if own.act.awaits().is_some() && scene.mpi.ties.operations[index].signal.is_none() {
                leftovers.unsignalled.insert((rank, own.peer, own.communicator));
            }
        }
        // As MPI does, a send takes the earliest receive that fits.
        for (rank, index, send) in rows.filter(|(.., own)| own.act == Act::Send) {
            let (Some(receiver), route) = (send.peer, (rank, channel(send))) else { continue };
            let fitting =
                ways_to_ask(route).filter_map(|way| Some((*posted.get(&(receiver, way))?.front()?, way)));
            match fitting.min_by_key(|&(earliest, _)| earliest) {
                Some((_, way)) => _ = posted.get_mut(&(receiver, way)).and_then(VecDeque::pop_front),
                None => {
                    leftovers.unreceived.entry(receiver).or_default().push((route, index));
                    if !send.has_ended() {
                        let largest = leftovers.unreturned.entry(route).or_default();
                        *largest = send.bytes.max(*largest);
                    }
                }
            }
        }
        leftovers
            .starving
            .extend(posted.into_iter().filter(|(_, left)| !left.is_empty()).map(|(route, _)| route));
        leftovers.find_strays(scene);
        leftovers
    }

    /// On a route that is in use, a send that lies about is only the next message.
    fn find_strays(&mut self, Scene { run, .. }: &Scene) {
        let mut unused = HashMap::<Route, usize>::from_iter(self.unreceived.values().flatten().copied());
        for links in &run.tables.links {
            for (link, own) in links.iter().zip(&links.envelopes) {
                let sent =
                    Channel { peer: run.catalog[link.to].rank, communicator: own.communicator, tag: own.tag };
                if let Some(sender) = run.catalog[link.from].rank {
                    unused.remove(&(sender, sent));
                }
            }
        }
        for ((sender, sent), index) in unused.into_iter().sorted_by_key(|&(_, index)| index) {
            self.strays.entry(sender).or_default().push((sent, index));
        }
    }

    pub fn starves(&self, rank: u32, wanted: Channel) -> bool {
        self.starving.contains(&(rank, wanted))
    }

    pub fn lacks_signal(&self, rank: u32, wanted: Channel) -> bool {
        self.unsignalled.contains(&(rank, wanted.peer, wanted.communicator))
    }

    pub fn has_message_for(&self, rank: u32, wanted: Channel) -> bool {
        self.unreceived
            .get(&rank)
            .into_iter()
            .flatten()
            .any(|&(route, _)| ways_to_ask(route).contains(&wanted))
    }

    /// The bytes of a send on this channel that has neither returned nor found a receive.
    pub fn unreturned(&self, rank: u32, sent: Channel) -> Option<u64> {
        self.unreturned.get(&(rank, sent)).copied()
    }

    /// The only unreceived message that differs from the wanted one just in its sender, on a route that is new.
    pub fn sole_stray(&self, scene: &Scene, rank: u32, wanted: Channel) -> Option<(u32, CallSite)> {
        let fitting = self
            .unreceived
            .get(&rank)?
            .iter()
            .filter(|(route, _)| ways_to_ask(*route).contains(&Channel { peer: None, ..wanted }));
        let &((sender, sent), index) = fitting.exactly_one().ok()?;
        let send = scene.mpi.ties.operations[index].began.call()?;
        self.strays.get(&sender)?.iter().any(|stray| stray.0 == sent).then(|| (sender, scene.site(send)))
    }

    /// `is_done` tells whether a rank has left its receives behind.
    pub fn near_miss(
        &self,
        scene: &Scene,
        rank: u32,
        wanted: Channel,
        is_done: impl Fn(u32) -> bool,
    ) -> Option<NearMiss> {
        let senders = match wanted.peer {
            Some(peer) => vec![peer],
            None => self.unreceived.get(&rank)?.iter().map(|((sender, _), _)| *sender).unique().collect(),
        };
        let misfit = |sent: Channel| {
            let has_tag = wanted.tag < 0 || sent.tag == wanted.tag;
            match (sent.peer? == rank, sent.communicator == wanted.communicator, has_tag) {
                (true, true, false) => Some(Misfit::Tag(sent.tag)),
                (true, false, true) => Some(Misfit::Communicator),
                (false, true, true) => sent
                    .peer
                    .filter(|&other| wanted.peer.is_some() && is_done(other))
                    .map(Misfit::Destination),
                _ => None,
            }
        };
        senders.into_iter().find_map(|sender| {
            self.strays.get(&sender)?.iter().find_map(|&(sent, index)| {
                let misfit = misfit(sent)?;
                Some(NearMiss {
                    sender,
                    site: scene.site(scene.mpi.ties.operations[index].began.call()?),
                    misfit,
                })
            })
        })
    }
}

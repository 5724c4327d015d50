//! Receives whose message no record names: they had a wildcard or were cancelled, and their status was ignored.
//!
//! The sends often leave only one answer. Where they leave several, nothing is guessed. The receive then gets no
//! message, and neither do the later receives of the channels that it may have taken one from.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::player::{Fate, Played};
use crate::model::{Act, Operation, Place, ProblemKind};

const IGNORED: &str = "the program ignored the status of a wildcard or cancelled receive, so the trace does not tell \
    which message it took or whether it raced (pass a status, or use `ranklens record`)";

/// What a receive asks for. None is any.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Wish {
    communicator: u32,
    source: Option<u32>,
    tag: Option<i32>,
}

impl Wish {
    fn of(receive: &Operation) -> Self {
        Self {
            communicator: receive.communicator,
            source: receive.peer,
            tag: (receive.tag >= 0).then_some(receive.tag),
        }
    }

    /// The wishes that a message of this channel meets.
    fn widened(self) -> [Self; 4] {
        [
            self,
            Self { tag: None, ..self },
            Self { source: None, ..self },
            Self { source: None, tag: None, ..self },
        ]
    }
}

fn is_blind(operation: &Operation, fate: Fate) -> bool {
    let is_open = operation.peer.is_none() || operation.tag < 0;
    operation.act == Act::Receive && fate != Fate::Void && (is_open || fate != Fate::Happened)
}

/// Leaves each rank the operations that can be matched, and returns the receives that cannot.
///
/// `whole` has the ranks of which no record is lost, among `world`.
pub(super) fn sort_out(
    played: &mut [Played],
    ranks: &[u32],
    whole: &BTreeSet<u32>,
    world: u32,
) -> Vec<Operation> {
    let inboxes = inboxes(played, ranks);
    let of_rank = |(own, &rank): (&mut Played, &u32)| {
        let unmatched = inboxes.get(&rank).map_or(Vec::new(), |inbox| {
            Deduction::new(own, inbox, whole, whole.len() == world as usize).apply(own, rank)
        });
        let mut fates = std::mem::take(&mut own.fates).into_iter();
        own.operations.retain(|_| fates.next() != Some(Fate::Void));
        unmatched
    };
    played.par_iter_mut().zip(ranks).flat_map_iter(of_rank).collect()
}

/// For each rank that has a blind receive, the channels of all messages to it, each sender's in order.
fn inboxes(played: &[Played], ranks: &[u32]) -> HashMap<u32, Vec<Wish>> {
    let has_blind =
        |own: &Played| own.operations.iter().zip(&own.fates).any(|(own, &fate)| is_blind(own, fate));
    let concerned: Vec<_> = played.par_iter().zip(ranks).filter(|(own, _)| has_blind(own)).collect();
    let mut inboxes = HashMap::from_iter(concerned.into_iter().map(|(_, &rank)| (rank, Vec::new())));
    if inboxes.is_empty() {
        return inboxes;
    }
    for (own, &rank) in played.iter().zip(ranks) {
        for (operation, &fate) in own.operations.iter().zip(&own.fates) {
            if operation.act == Act::Send
                && fate != Fate::Void
                && let Some(inbox) = operation.peer.and_then(|peer| inboxes.get_mut(&peer))
            {
                inbox.push(Wish { source: Some(rank), ..Wish::of(operation) });
            }
        }
    }
    inboxes
}

struct Deduction<'a> {
    whole: &'a BTreeSet<u32>,
    is_all_whole: bool,
    /// By channel, how many more messages it has than receives that name it.
    spare: HashMap<Wish, i64>,
    /// The channels with spare messages that meet a wish: the only one, or None for several.
    candidates: HashMap<Wish, Option<Wish>>,
    /// How many blind receives have each wish.
    wishes: HashMap<Wish, i64>,
    /// By the wish for any tag: the channels of that sender's messages, the next one last.
    streams: HashMap<Wish, Vec<Wish>>,
    /// By channel, how many of the messages that are still in its stream have been received.
    taken: HashMap<Wish, u64>,
    /// The wishes of the receives that were left without a message so far, and their communicators.
    unanswered: HashSet<Wish>,
    doubted: HashSet<u32>,
}

enum Answer {
    From(Wish),
    Nothing,
    Unknown,
}

impl<'a> Deduction<'a> {
    fn new(played: &Played, inbox: &[Wish], whole: &'a BTreeSet<u32>, is_all_whole: bool) -> Self {
        let (mut spare, mut wishes) = (HashMap::<_, i64>::default(), HashMap::<_, i64>::default());
        let mut streams = HashMap::<_, Vec<_>>::default();
        for channel in inbox.iter().rev() {
            *spare.entry(*channel).or_default() += 1;
            streams.entry(Wish { tag: None, ..*channel }).or_default().push(*channel);
        }
        for (receive, &fate) in played.operations.iter().zip(&played.fates) {
            if is_blind(receive, fate) {
                *wishes.entry(Wish::of(receive)).or_default() += 1;
            } else if receive.act == Act::Receive && fate != Fate::Void {
                *spare.entry(Wish::of(receive)).or_default() -= 1;
            }
        }
        let mut candidates = HashMap::default();
        for (&channel, _) in spare.iter().filter(|(_, spare)| **spare > 0) {
            for wish in channel.widened() {
                candidates.entry(wish).and_modify(|only| *only = None).or_insert(Some(channel));
            }
        }
        let (taken, unanswered, doubted) = Default::default();
        Self { whole, is_all_whole, spare, candidates, wishes, streams, taken, unanswered, doubted }
    }

    fn apply(mut self, played: &mut Played, rank: u32) -> Vec<Operation> {
        let mut unmatched = Vec::new();
        for (receive, fate) in played.operations.iter_mut().zip(&mut played.fates) {
            if receive.act != Act::Receive || *fate == Fate::Void {
                continue;
            }
            let (wish, is_blind) = (Wish::of(receive), is_blind(receive, *fate));
            match if is_blind { self.answer_blind(wish, *fate) } else { self.answer_named(wish) } {
                Answer::From(channel) => {
                    (receive.peer, receive.tag) = (channel.source, channel.tag.unwrap_or(receive.tag));
                    *self.taken.entry(channel).or_default() += 1;
                    continue;
                }
                Answer::Nothing if receive.has_ended() || *fate == Fate::AskedToCancel => {}
                Answer::Nothing => unmatched.push(*receive),
                Answer::Unknown => {
                    self.unanswered.extend(is_blind.then_some(wish));
                    self.doubted.insert(wish.communicator);
                    unmatched.push(*receive);
                    if receive.has_ended() {
                        played.problems.note(ProblemKind::UNFOLLOWED, Place::Rank(rank), || IGNORED.into());
                    }
                }
            }
            *fate = Fate::Void;
        }
        unmatched
    }

    fn has_all_sends(&self, wish: Wish) -> bool {
        wish.source.map_or(self.is_all_whole, |source| self.whole.contains(&source))
    }

    fn answer_named(&self, channel: Wish) -> Answer {
        let may_have_lost_one = self.spare[&channel] > 0 || !self.has_all_sends(channel);
        let is_doubted =
            may_have_lost_one && channel.widened().iter().any(|wish| self.unanswered.contains(wish));
        if is_doubted { Answer::Unknown } else { Answer::From(channel) }
    }

    fn answer_blind(&mut self, wish: Wish, fate: Fate) -> Answer {
        let takes_next =
            wish.source.is_some() && fate == Fate::Happened && !self.doubted.contains(&wish.communicator);
        if let Some(channel) = takes_next.then(|| self.next_of(wish)).flatten() {
            return Answer::From(channel);
        }
        match self.candidates.get(&wish) {
            _ if !self.has_all_sends(wish) => Answer::Unknown,
            None => Answer::Nothing,
            Some(&Some(only)) if self.spare[&only] == self.takers(only) => self.answer_named(only),
            Some(_) => Answer::Unknown,
        }
    }

    /// How many blind receives could take a message of a channel.
    fn takers(&self, channel: Wish) -> i64 {
        channel.widened().iter().filter_map(|wish| self.wishes.get(wish)).sum()
    }

    /// Messages do not overtake each other, so a receive of any tag takes its sender's oldest.
    fn next_of(&mut self, wish: Wish) -> Option<Wish> {
        let channels = self.streams.get_mut(&wish)?;
        while let Some(taken) = self.taken.get_mut(channels.last()?).filter(|taken| **taken > 0) {
            *taken -= 1;
            channels.pop();
        }
        channels.last().copied()
    }
}

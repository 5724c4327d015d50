//! Where a replay left its recording.

use std::path::Path;

use super::course::{CallSite, Course, RankCourse};
use super::folder::event_files;
use super::header::Header;
use super::log::{ANY, Fact, NOBODY, Tag};

/// A call of a recording.
pub(crate) struct Deed {
    pub rank: u32,
    pub site: CallSite,
    /// Such as `to rank 2 with tag 3`, with the ranks of its communicator.
    pub envelope: Vec<String>,
}

pub(crate) struct Departure {
    pub made: Deed,
    /// None where the thread had made its last call.
    pub expected: Option<Deed>,
}

pub(crate) fn has_departed(folder: &Path) -> bool {
    event_files(folder).filter_map(|file| Header::of_file(&file)).any(|header| header.departure != 0)
}

fn envelope(&Fact(tag, [_, peer, message_tag, _]): &Fact) -> Option<String> {
    let rank = match peer {
        ANY => "any rank".into(),
        ..=NOBODY => "no rank".into(),
        _ => format!("rank {peer}"),
    };
    let with_tag = if message_tag < 0 { "any tag".into() } else { format!("tag {message_tag}") };
    match tag {
        Tag::Send => Some(format!("to {rank} with {with_tag}")),
        Tag::Receive | Tag::Probe => Some(format!("from {rank} with {with_tag}")),
        Tag::Collective if peer >= 0 => Some(format!("with root {peer}")),
        _ => None,
    }
}

impl Course {
    fn deed(&self, rank: &RankCourse, log: u32, call: u32) -> Deed {
        let facts = rank.logs[log as usize].facts_of(call as usize);
        Deed {
            rank: rank.rank,
            site: self.call_site(rank, log, call),
            envelope: facts.iter().filter_map(envelope).collect(),
        }
    }

    /// Each thread that has made a call: its rank, the index of its log, and that of its last call.
    fn last_calls(&self) -> impl Iterator<Item = (&RankCourse, u32, u32)> {
        self.ranks.iter().flat_map(|rank| {
            (0..)
                .zip(&rank.logs)
                .filter_map(move |(at, log)| Some((rank, at, log.calls.len().checked_sub(1)? as u32)))
        })
    }

    /// The first, if this is a replay of `recorded` that has one.
    pub fn departure_from(&self, recorded: &Self) -> Option<Departure> {
        let departed =
            self.last_calls().filter(|&(rank, log, _)| rank.logs[log as usize].header.departure != 0);
        let (rank, log, call) = departed.min_by_key(|&(rank, log, call)| {
            let log = &rank.logs[log as usize];
            log.calls[call as usize].enter.wrapping_add(log.header.epoch)
        })?;
        let expected = || {
            let (then, number) = (recorded.rank(rank.rank)?, rank.logs[log as usize].header.departure - 1);
            let turn = then.turns.get(usize::try_from(number).ok()?)?;
            Some(recorded.deed(then, turn.log, turn.call))
        };
        Some(Departure { made: self.deed(rank, log, call), expected: expected() })
    }

    /// The calls that never returned, or else those after which a thread was polling.
    pub fn unfinished(&self) -> Vec<Deed> {
        let waiting = self.last_calls().filter(|&(rank, log, _)| !rank.logs[log as usize].header.has_ended());
        waiting.map(|(rank, log, call)| self.deed(rank, log, call)).collect()
    }
}

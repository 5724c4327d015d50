//! What a recording says beside its tables: what is missing, and where each rank was stuck.

use std::collections::BTreeSet;
use std::io;

use super::builder::Builder;
use super::log::{DEEPEST_STACK, Log};
use super::matching::Matches;
use super::replay::{CallRef, Operation, Replay, Role};
use super::stacks::Level;
use crate::model::{Place, ProblemKind, Problems, RecordingFacts, Unfinished};

const UNFINISHED: &ProblemKind =
    &ProblemKind { name: "unfinished", action: "ended its open calls with the run" };
const UNFOLLOWED: &ProblemKind =
    &ProblemKind { name: "unfollowed-communication", action: "kept the call, and no message" };
const UNRECEIVED: &ProblemKind =
    &ProblemKind { name: "unreceived-message", action: "kept the call, and no message" };
const UNSENT: &ProblemKind = &ProblemKind { name: "unsent-message", action: "kept the call, and no message" };
const CUT_STACK: &ProblemKind = &ProblemKind { name: "cut-stack", action: "kept its innermost frames" };
const SKEW: &ProblemKind = &ProblemKind { name: "clock-skew", action: "aligned the clocks by the messages" };

pub(super) fn note_missing_ranks(logs: &[Log], problems: &mut Problems) {
    let (known, ranks) = (BTreeSet::from_iter(logs.iter().map(|log| log.header.rank)), logs[0].header.ranks);
    if let Some(missing) = (0..ranks).find(|rank| !known.contains(rank)) {
        let count = u64::from(ranks) - known.len() as u64;
        problems.note_many(ProblemKind::MISSING_RANK, count, Place::Rank(missing), || {
            "it was not recorded, or its file of events is gone".into()
        });
    }
}

pub(super) fn remarks(
    builder: &Builder,
    sites: &[Vec<Vec<Level>>],
    matches: &Matches,
    correction: i64,
    problems: &mut Problems,
) -> RecordingFacts {
    let (logs, ranks, names) = (builder.logs, builder.ranks, &builder.catalog.names);
    let describe = |at: CallRef| {
        let levels = &sites[at.log as usize][logs[at.log as usize].calls[at.call as usize].site as usize];
        let Level { name, location, .. } = levels[levels.len() - 1];
        location
            .brief(names)
            .map_or(names.text(name).into(), |place| format!("{} at {place}", names.text(name)))
    };
    let place = |at: CallRef| Place::Rank(logs[at.log as usize].header.rank);
    let mut facts = RecordingFacts {
        failed_polls: logs.iter().fold(0, |sum, log| log.header.failed_polls.saturating_add(sum)),
        ..RecordingFacts::default()
    };

    for &at in ranks.iter().flat_map(|(_, replay)| &replay.unfollowed) {
        *facts.unfollowed.entry(logs[at.log as usize].name_of(at.call as usize).into()).or_default() += 1;
        problems.note(UNFOLLOWED, place(at), || {
            format!("{} communicates in a way that is not followed", describe(at))
        });
    }
    // Where the other end was not recorded, the program is not to blame.
    let threads = logs.chunk_by(|a, b| a.header.rank == b.header.rank);
    let whole = BTreeSet::from_iter(
        threads.filter(|own| !own.iter().any(Log::has_lost_calls)).map(|own| own[0].header.rank),
    );
    let has_whole_peer = |operation: &&&Operation| operation.peer.is_none_or(|peer| whole.contains(&peer));
    for (kind, operations, cause) in [
        (UNRECEIVED, &matches.unreceived, "sent a message that nobody received"),
        (UNSENT, &matches.unsent, "got a message whose send is not recorded"),
    ] {
        operations.iter().filter(has_whole_peer).for_each(|operation| {
            problems.note(kind, place(operation.began), || format!("{} {cause}", describe(operation.began)))
        });
    }
    if correction > 0 {
        problems.note(SKEW, Place::End, || {
            format!("the clocks were up to {:.1} µs apart", correction as f64 / 1e3)
        });
    }

    for (index, log) in logs.iter().enumerate() {
        let (header, last) = (
            &log.header,
            log.calls.len().checked_sub(1).map(|call| CallRef { log: index as u32, call: call as u32 }),
        );
        let of_rank = &logs[logs.partition_point(|other| other.header.rank < header.rank)
            ..logs.partition_point(|other| other.header.rank <= header.rank)];
        let has_finalized = || of_rank.iter().any(Log::has_finalized);
        for site in log.sites.iter().filter(|site| site.is_cut) {
            problems.note(CUT_STACK, Place::Rank(header.rank), || {
                format!("{} was called more than {DEEPEST_STACK} frames deep", site.call)
            });
        }
        if header.failure != 0 {
            problems.note(ProblemKind::STOPPED, Place::Rank(header.rank), || {
                io::Error::from_raw_os_error(header.failure).to_string()
            });
        } else if let Some(last) = last.filter(|_| log.is_inside || (header.thread == 0 && !has_finalized()))
            && !log.has_lost_calls()
        {
            let replay = &ranks[ranks.partition_point(|(rank, _)| *rank < header.rank)].1;
            let (call, state) = match (log.is_inside, header.polling.as_str()) {
                (true, _) => (
                    Some(log.name_of(last.call as usize)),
                    format!(
                        "in {}{}",
                        describe(last),
                        awaited(replay, last, log.name_of(last.call as usize))
                    ),
                ),
                (false, "") => (None, format!("outside MPI, after {}", describe(last))),
                (false, polling) => {
                    (Some(polling), format!("polling with {polling}, after {}", describe(last)))
                }
            };
            problems
                .note(UNFINISHED, Place::Rank(header.rank), || format!("the job ended while it was {state}"));
            facts.unfinished.push(Unfinished { rank: header.rank, call: call.map(String::from), state });
        }
    }

    let innermost = sites
        .iter()
        .flatten()
        .filter_map(|levels| Some(levels.last()?.location))
        .filter(|location| location.line == 0);
    let modules =
        innermost.filter_map(|location| Some(names.text(location.file).rsplit_once("+0x")?.0.to_owned()));
    facts.without_lines = Vec::from_iter(BTreeSet::from_iter(modules));
    facts
}

/// What a call that never returned was waiting for.
fn awaited(replay: &Replay, stuck: CallRef, name: &str) -> String {
    let is_awaited = |operation: &&Operation| {
        operation.ended.is_none() && (operation.began == stuck || name.starts_with("MPI_Wait"))
    };
    let describe = |operation: &Operation| {
        let tag = if operation.tag < 0 { String::new() } else { format!(" with tag {}", operation.tag) };
        let peer = operation.peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        match operation.role {
            Role::Send { .. } => Some(format!(", sending to {peer}{tag}")),
            Role::Receive { .. } => Some(format!(", receiving from {peer}{tag}")),
            _ => None,
        }
    };
    replay.operations.iter().rev().filter(is_awaited).filter_map(describe).take(3).collect()
}

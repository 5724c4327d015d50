//! What a recording says beside its tables: what is missing, and where each rank was stuck.

use std::collections::BTreeSet;
use std::io;

use itertools::Itertools;

use super::builder::Builder;
use super::ledger::{CallRef, Ledger, Posting, Purpose};
use super::log::{DEEPEST_STACK, Fact, Log, Tag};
use super::stacks::Level;
use super::{finalized_ranks, of_rank, stances};
use crate::model::{
    Act, Location, NameId, Names, Operation, Place, ProblemKind, Problems, RecordingFacts, Run, Unfinished,
};

const UNFINISHED: &ProblemKind =
    &ProblemKind { name: "unfinished", action: "ended its open calls with the run" };
const UNRECEIVED: &ProblemKind =
    &ProblemKind { name: "unreceived-message", action: "kept the call, and no message" };
const UNSENT: &ProblemKind = &ProblemKind { name: "unsent-message", action: "kept the call, and no message" };
const UNREAD_PYTHON: &ProblemKind =
    &ProblemKind { name: "unread-python", action: "kept the interpreter's own frames" };
const CUT_STACK: &ProblemKind = &ProblemKind { name: "cut-stack", action: "kept its innermost frames" };

pub(super) fn note_missing_ranks(logs: &[Log], problems: &mut Problems) {
    let (known, ranks) = (BTreeSet::from_iter(logs.iter().map(|log| log.header.rank)), logs[0].header.ranks);
    if let Some(missing) = (0..ranks).find(|rank| !known.contains(rank)) {
        let count = u64::from(ranks) - known.len() as u64;
        problems.note_many(ProblemKind::MISSING_RANK, count, Place::Rank(missing), || {
            "it was not recorded, or its file of events is gone".into()
        });
    }
}

pub(super) fn note_missing_samples(logs: &[Log], samples: &[Log], problems: &mut Problems) {
    const MISSING: &ProblemKind = &ProblemKind { name: "missing-samples", action: "read its calls" };
    let was_sampled = logs.iter().any(|log| log.measures.setup.sampling.is_some());
    for rank in logs.iter().map(|log| log.header.rank).dedup().filter(|_| was_sampled) {
        match samples[of_rank(samples, rank)].first().map(|log| log.header.failure) {
            None => problems.note(MISSING, Place::Rank(rank), || {
                "it was not sampled, or its file of samples is gone".into()
            }),
            Some(0) => {}
            Some(error) => problems.note(ProblemKind::SAMPLING_STOPPED, Place::Rank(rank), || {
                io::Error::from_raw_os_error(error).to_string()
            }),
        }
    }
}

fn located(name: NameId, location: Location, names: &Names) -> String {
    location.brief(names).map_or(names.text(name).into(), |place| format!("{} at {place}", names.text(name)))
}

/// Where the other end was not recorded, the program is not to blame.
pub(super) fn note_unmatched(Run { catalog, tables, problems, .. }: &mut Run, logs: &[Log]) {
    let ranks = logs.chunk_by(|a, b| a.header.rank == b.header.rank);
    let whole = BTreeSet::from_iter(
        ranks.filter(|own| !own.iter().any(Log::has_lost_calls)).map(|own| own[0].header.rank),
    );
    let describe = |operation: &Operation| {
        let states =
            &tables.states[tables.states.partition_point(|own| own.key.container < operation.container)];
        let row = states.start.partition_point(|&start| start <= operation.start).saturating_sub(1);
        located(states.value[row], states.location_of(row), &catalog.names)
    };
    for operation in tables.operations.iter().filter(|own| own.peer.is_none_or(|peer| whole.contains(&peer)))
    {
        let (kind, cause) = match operation.act {
            Act::Send => (UNRECEIVED, "sent a message that nobody received"),
            Act::Receive if operation.has_ended() => (UNSENT, "got a message whose send is not recorded"),
            _ => continue,
        };
        let place = Place::Rank(catalog[operation.container].rank.unwrap_or(0));
        problems.note(kind, place, || format!("{} {cause}", describe(operation)));
    }
}

pub(super) fn remarks(
    builder: &mut Builder,
    sites: &[Vec<Vec<Level>>],
    problems: &mut Problems,
) -> RecordingFacts {
    let (logs, ranks, names) = (builder.logs, builder.ranks, &builder.catalog.names);
    let describe = |at: CallRef| {
        let levels = &sites[at.log as usize][logs[at.log as usize].calls[at.call as usize].site as usize];
        let Level { name, location, .. } = levels[levels.len() - 1];
        located(name, location, names)
    };
    let place = |at: CallRef| Place::Rank(logs[at.log as usize].header.rank);
    let mut facts = RecordingFacts {
        failed_polls: logs.iter().fold(0, |sum, log| log.header.failed_polls.saturating_add(sum)),
        ..RecordingFacts::default()
    };

    for &at in ranks.iter().flat_map(|ledger| &ledger.unfollowed) {
        *facts.unfollowed.entry(logs[at.log as usize].name_of(at.call as usize).into()).or_default() += 1;
        problems.note(ProblemKind::UNFOLLOWED, place(at), || {
            format!("{} communicates in a way that is not followed", describe(at))
        });
    }
    let finished = finalized_ranks(logs);
    for (index, log) in (0..).zip(logs) {
        note_losses(log, problems);
        let rank = log.header.rank;
        let is_unfinished =
            !log.has_lost_calls() && (log.is_inside || (may_go_on(log) && !finished.contains(&rank)));
        let Some(call) = log.calls.len().checked_sub(1).filter(|_| is_unfinished) else { continue };
        let last = CallRef { log: index, call: call as u32 };
        let ledger = &ranks[ranks.partition_point(|ledger| ledger.rank < rank)];
        let awaited = stances::awaited(log, ledger, last);
        let (call, state) = whereabouts(log, ledger, last, &describe(last), &awaited);
        problems.note(UNFINISHED, Place::Rank(rank), || format!("the job ended while it was {state}"));
        let stance = Some(stances::stance(log, ledger, &awaited, builder.communicators, &mut facts.groups));
        facts.unfinished.push(Unfinished { rank, call: call.map(String::from), state, stance });
    }
    facts.without_lines = modules_without_lines(sites, names);
    facts
}

/// Notes what the layer could not record of a thread.
fn note_losses(log: &Log, problems: &mut Problems) {
    let (place, failure) = (|| Place::Rank(log.header.rank), log.header.failure);
    for site in log.sites.iter().filter(|site| site.is_cut) {
        problems.note(CUT_STACK, place(), || {
            format!("{} was called more than {DEEPEST_STACK} frames deep", site.call)
        });
    }
    if let Some(version) = &log.measures.setup.unread_python {
        problems
            .note(UNREAD_PYTHON, place(), || format!("the functions of Python {version} could not be read"));
    }
    if failure != 0 {
        problems.note(ProblemKind::STOPPED, place(), || io::Error::from_raw_os_error(failure).to_string());
    }
}

/// Whether more calls are due from a thread that is in none. Any but a rank's first may be done, unless it polls.
fn may_go_on(Log { header, .. }: &Log) -> bool {
    header.thread == 0 || (!header.polling.is_empty() && !header.has_ended())
}

/// The function that a thread was in or polling with, and where it stood in words. `site` is that of its last call.
fn whereabouts<'a>(
    log: &'a Log,
    ledger: &Ledger,
    last: CallRef,
    site: &str,
    awaited: &[Option<Posting>],
) -> (Option<&'a str>, String) {
    let ends_with_polls =
        ledger.polls.last().is_some_and(|&(at, Fact(tag, _))| (at, tag) == (last, Tag::Missed));
    match (log.open_site(), log.header.polling.as_str()) {
        (Some(open), _) => (Some(&open.call), format!("in {site}{}", in_words(awaited))),
        (None, "") => (None, format!("outside MPI, after {site}")),
        (None, polling) if ends_with_polls => (Some(polling), format!("polling with {site}")),
        (None, polling) => (Some(polling), format!("polling with {polling}, after {site}")),
    }
}

/// Those that call MPI, and have only offsets to tell where.
fn modules_without_lines(sites: &[Vec<Vec<Level>>], names: &Names) -> Vec<String> {
    let innermost = sites.iter().flatten().filter_map(|levels| Some(levels.last()?.location));
    let module = |location: Location| Some(names.text(location.file).rsplit_once("+0x")?.0.to_owned());
    let modules = innermost.filter(|location| location.line == 0).filter_map(module);
    Vec::from_iter(BTreeSet::from_iter(modules))
}

/// The latest few messages that a call was waiting for.
fn in_words(awaited: &[Option<Posting>]) -> String {
    let describe = |posting: &Posting| {
        let tag = if posting.tag < 0 { String::new() } else { format!(" with tag {}", posting.tag) };
        let peer = posting.peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        match posting.purpose {
            Purpose::Send { .. } => Some(format!(", sending to {peer}{tag}")),
            Purpose::Receive { .. } => Some(format!(", receiving from {peer}{tag}")),
            _ => None,
        }
    };
    awaited.iter().flatten().rev().filter_map(describe).take(3).collect()
}

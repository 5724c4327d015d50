//! Why a job did not end, in words.

use indexmap::IndexMap;
use itertools::Itertools;

use super::evidence::{Evidence, Sight};
use super::finding::{Claim, Finding, Wording};
use crate::analysis::hang::collectives::{Mismatch, Side};
use crate::analysis::hang::{
    Cause, Ending, Hang, Link, Misfit, NearMiss, Omission, Stop, Wait, Want, Whereabouts,
};
use crate::analysis::words::{bytes, capital, count, counted, rank_list};
use crate::model::{Run, TimeUnit, Unfinished};

const WORDED_CAUSES: usize = 3;
/// So many steps of a cycle, or sides of a mismatch, are told one by one.
const WORDED_PARTS: usize = 4;

#[derive(Clone, Debug)]
pub(super) enum Trouble {
    Cause {
        cause: Box<Cause>,
        lead: String,
        is_stuck: bool,
    },
    /// So many further causes are not worded.
    More(usize),
    Unfinished {
        threads: Vec<Unfinished>,
        stop: Option<Box<Stop>>,
        is_running: bool,
    },
}

pub(super) fn findings(run: &Run, Ending { hang, stop, is_running }: &Ending) -> Vec<Finding> {
    let mut troubles = Vec::new();
    if let Some(hang) = hang {
        let leads =
            [lead(hang, *is_running, run.time_unit())].into_iter().chain(std::iter::repeat("Also".into()));
        let causes = hang.causes.iter().cloned().zip(leads).take(WORDED_CAUSES);
        let is_stuck = hang.is_stuck;
        troubles.extend(causes.map(|(cause, lead)| Trouble::Cause {
            cause: Box::new(cause),
            lead,
            is_stuck,
        }));
        troubles
            .extend(hang.causes.len().checked_sub(WORDED_CAUSES).filter(|&more| more > 0).map(Trouble::More));
    }
    if !run.unfinished().is_empty() && hang.as_ref().is_none_or(|hang| !hang.is_stuck) {
        let (threads, stop) = (run.unfinished().to_vec(), stop.clone().map(Box::new));
        troubles.push(Trouble::Unfinished { threads, stop, is_running: *is_running });
    }
    let word = |trouble| Finding::of(Claim::Trouble(trouble), run.time_unit());
    let mut findings = Vec::from_iter(troubles.into_iter().map(word));
    if let Some(last) = findings.last_mut().filter(|_| run.scope().is_cropped()) {
        last.text += " That is said of the whole run, and may lie outside this part.";
    }
    findings
}

fn lead(hang: &Hang, is_running: bool, unit: TimeUnit) -> String {
    let time = hang.time.map(|time| format!(" for {}", unit.duration(time))).unwrap_or_default();
    match (&hang.causes[0], hang.is_stuck, is_running) {
        (_, false, _) => "Collectives do not match, so their results are undefined".into(),
        (Cause::Dead(..), ..) => "The job did not finish".into(),
        (Cause::Silent(..), ..) => format!("The job stood still{time}"),
        (.., true) if hang.time.is_some() => format!("The job has hung{time}"),
        (.., true) => "The job hangs".into(),
        _ => format!("The job hung{time}"),
    }
}

impl Wording for Trouble {
    fn topic(&self) -> &'static str {
        "unfinished"
    }

    fn text(&self, unit: TimeUnit) -> String {
        match self {
            Self::Cause { cause, lead, .. } => format!("{lead}: {}", explain(cause, unit)),
            Self::More(causes) => format!("It has {} more.", counted(*causes as u64, "such cause")),
            Self::Unfinished { threads, stop, is_running } => {
                let lead = if *is_running { "The job is still running." } else { "The job did not finish." };
                match stop.as_deref() {
                    Some(Stop::Aborted(rank, site)) => {
                        format!("The job did not finish: rank {rank} called {}.", site.brief())
                    }
                    Some(stop) => format!("{lead} {}{}", judge(stop, unit), states(threads)),
                    None => format!("{lead}{}", states(threads)),
                }
            }
        }
    }

    fn evidence(&self) -> Evidence {
        Evidence::at(match self {
            Self::Cause { cause, is_stuck, .. } => match &**cause {
                Cause::Collectives(Mismatch { sides, .. }) if !is_stuck => {
                    Sight::Call(sides[1].call.0, sides[1].call.1)
                }
                _ => Sight::Hang,
            },
            Self::More(_) => Sight::Hang,
            Self::Unfinished { threads, stop, .. } => Sight::End(match stop.as_deref() {
                Some(Stop::Aborted(rank, _) | Stop::MayBeSlow(Whereabouts { rank, .. }, _)) => Some(*rank),
                _ => threads.first().map(|thread| thread.rank),
            }),
        })
    }
}

fn judge(stop: &Stop, unit: TimeUnit) -> String {
    match stop {
        Stop::MayBeSlow(rank, longest) => {
            let pace = longest.map_or("Too little came before to show its pace".into(), |time| {
                format!("Earlier pauses took up to {}", unit.duration(time))
            });
            let (time, place) = (unit.duration(rank.time), place(rank));
            format!(
                "Rank {} had been away from MPI for {time}{place}. {pace}, so it may only be slow.",
                rank.rank
            )
        }
        Stop::Unexplained(time) => {
            format!(
                "No call had returned for {}, and the recording does not show what they lacked.",
                unit.duration(*time)
            )
        }
        Stop::Untimed => "Without samples, nothing tells whether it stood still or was only slow.".into(),
        Stop::Moving | Stop::Aborted(..) => "It was making progress to the last, so it did not hang.".into(),
    }
}

/// Ranks that were in the same state are named together.
fn states(threads: &[Unfinished]) -> String {
    const WORDED_STATES: usize = 6;
    let mut states: IndexMap<&str, Vec<u32>> = IndexMap::new();
    threads.iter().for_each(|thread| states.entry(&thread.state).or_default().push(thread.rank));
    let word =
        |(state, ranks): (_, &Vec<u32>)| format!(" {} {state}.", capital(&with_verb(ranks, "was", "were")));
    let more = if states.len() > WORDED_STATES { " --json lists the others." } else { "" };
    states.iter().take(WORDED_STATES).map(word).join("") + more
}

pub(super) fn with_verb(ranks: &[u32], one: &str, many: &str) -> String {
    format!("{} {}", rank_list(ranks), if ranks.len() == 1 { one } else { many })
}

fn explain(cause: &Cause, unit: TimeUnit) -> String {
    match cause {
        Cause::Collectives(mismatch) => disagreement(mismatch),
        Cause::Message(link, send) => near_miss(link, send),
        Cause::Deadlock(waits, _) => deadlock(waits),
        Cause::Skipped(own) => omission(own),
        Cause::Dead(ranks, first) => {
            let last = if first.is_inside { "in" } else { "after" };
            let sampled =
                first.function.as_ref().map(|(name, at, _)| format!(", last seen in {}", at.after(name)));
            format!(
                "{} ended without MPI_Finalize, as by a crash or exit(), and the others waited in vain. Rank {} was {last} {}{}.",
                rank_list(ranks),
                first.rank,
                first.last_call.brief(),
                sampled.unwrap_or_default()
            )
        }
        Cause::Silent(ranks, first) => {
            let (time, call) = (unit.duration(first.time), first.last_call.brief());
            let subject = if ranks.len() == 1 { "It".into() } else { format!("Rank {}", first.rank) };
            if first.is_inside {
                return format!(
                    "{} never returned from {call}, and the recording does not show what that lacks.",
                    rank_list(ranks)
                );
            }
            format!(
                "{} never came back to MPI. {subject} had been away for {time} since {call}{}. No earlier pause comes \
                 close, though a long computation would look the same.",
                rank_list(ranks),
                place(first)
            )
        }
    }
}

fn omission(Omission { ranks, site, via, link, are_behind, stray }: &Omission) -> String {
    let deed = match link.want {
        _ if *are_behind => "after sending one fewer than the others",
        Want::Message(wanted) if wanted.peer.is_none() => "without sending another",
        Want::Message(_) => "without sending it",
        Want::Receiver(_) => "without receiving it",
        Want::Collective | Want::Signal => "without taking part",
    };
    let stray = stray
        .as_ref()
        .map(|(rank, site)| format!(" One from rank {rank}, sent in {}, lies unreceived.", site.brief()));
    let via = via.as_ref().map(|line| format!(" via {line}")).unwrap_or_default();
    format!(
        "{}, but {} gone on to {}{via} {deed}.{}",
        waiting(link),
        with_verb(ranks, "has", "have"),
        site.brief(),
        stray.unwrap_or_default()
    )
}

/// Such as `, blocked in load (io.c:8)`.
fn place(Whereabouts { function, .. }: &Whereabouts) -> String {
    let Some((name, at, is_blocked)) = function else { return String::new() };
    format!(", {} in {}", if *is_blocked { "blocked" } else { "running" }, at.after(name))
}

fn waiting(Link { rank, site, want }: &Link) -> String {
    let tag = |tag: i32| if tag < 0 { String::new() } else { format!(" with tag {tag}") };
    let peer = |peer: Option<u32>| peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
    let what = match want {
        Want::Message(own) => format!(" for a message{} from {}", tag(own.tag), peer(own.peer)),
        Want::Receiver(own) => format!(" to send a message{} to {}", tag(own.tag), peer(own.peer)),
        Want::Collective | Want::Signal => String::new(),
    };
    format!("rank {rank} waits in {}{what}", site.brief())
}

fn near_miss(link: &Link, NearMiss { sender, site, misfit }: &NearMiss) -> String {
    let how = match misfit {
        Misfit::Tag(tag) => format!("has tag {tag}"),
        Misfit::Communicator => "is in another communicator".into(),
        Misfit::Destination(rank) => format!("goes to rank {rank}"),
    };
    format!(
        "{}. The one that rank {sender} sent in {} {how}, and nobody received it.",
        waiting(link),
        site.brief()
    )
}

fn disagreement(Mismatch { sides, .. }: &Mismatch) -> String {
    let is_one_operation = sides.iter().map(|side| &side.terms.operation).all_equal();
    let word = |Side { ranks, site, terms, .. }: &Side| {
        let root = terms.root.map(|root| format!(" with root {root}"));
        let detail =
            root.or(terms.bytes.map(|size| format!(" with {}", bytes(size)))).filter(|_| is_one_operation);
        format!("{} {}{}", with_verb(ranks, "calls", "call"), site.brief(), detail.unwrap_or_default())
    };
    let more = if sides.len() > WORDED_PARTS { ", and more disagree" } else { "" };
    format!(
        "{}{more}, where {}.",
        sides[1..].iter().take(WORDED_PARTS - 1).map(word).join(", "),
        word(&sides[0])
    )
}

/// Such as `any of ranks 1-3`.
pub(crate) fn awaited_in_words(Wait { awaited, others, any_of, .. }: &Wait) -> String {
    let more = if *others > 0 { format!(" and {} more", count(*others as u64)) } else { String::new() };
    match &awaited[..] {
        [] => "itself".into(),
        _ => format!("{}{}{more}", if *any_of { "any of " } else { "" }, rank_list(awaited)),
    }
}

fn deadlock(waits: &[Wait]) -> String {
    let mut alike = IndexMap::<_, Vec<&Wait>>::new();
    for wait in waits {
        let whom = (waits.len() <= WORDED_PARTS).then_some(&wait.awaited);
        alike.entry((&wait.site, whom)).or_default().push(wait);
    }
    let word = |group: &Vec<&Wait>| {
        let ranks = Vec::from_iter(group.iter().map(|wait| wait.rank).dedup());
        let (who, site, whom) =
            (with_verb(&ranks, "waits", "wait"), group[0].site.brief(), awaited_in_words(group[0]));
        if group.iter().map(|wait| &wait.awaited).all_equal() {
            format!("{who} in {site} for {whom}")
        } else {
            format!("{who} in {site}, rank {} for {whom} and so on", ranks[0])
        }
    };
    let more = if alike.len() > WORDED_PARTS { ", and more" } else { "" };
    format!("a deadlock. {}{more}.", capital(&alike.values().take(WORDED_PARTS).map(word).join(", and ")))
}

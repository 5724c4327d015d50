//! What in one run could have come out differently: wildcard receives, polls, completions and one-sided accesses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::causes::Cause;
use super::deeds::{chain_name, deed};
use super::sites::{Place, Racer, Site};
use crate::analysis::events::polls::Outcome;
use crate::analysis::events::requests::{Chooser, Evidence};
use crate::analysis::events::unseen::Unseen;
use crate::analysis::events::{EventGraph, Kind};
use crate::analysis::words::{capital, counted};
use crate::error::Result;
use crate::model::{Decision, Operation, Run};
use crate::progress::Step;

pub(crate) struct Prediction {
    /// How many receives take any sender, or `None` if the input does not tell.
    pub wildcard_receives: Option<u64>,
    /// How many further ones got a message that the input does not show.
    pub untraced_receives: u64,
    /// The sites that race, the most often first.
    pub sites: Vec<Site>,
    pub unseen: BTreeSet<Unseen>,
}

/// One call that could have come out differently. They sort by how early they are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Race {
    /// The logical time.
    time: u32,
    chain: u32,
    call: Option<usize>,
    /// The event that raced, or that followed a failed poll. It may be the end of the chain.
    event: u32,
    kind: RaceKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RaceKind {
    Receive,
    /// It is in no order with this event.
    Access {
        write: u32,
    },
    /// A poll failed, and this call followed.
    GaveUp {
        next: u32,
    },
    /// A loop worked between its polls.
    Worked {
        failures: u64,
    },
}

impl Race {
    fn of_event(graph: &EventGraph, at: u32, kind: RaceKind) -> Self {
        let event = &graph.events[at as usize];
        Self { time: event.time, chain: event.chain, call: graph.deciding_call(event), event: at, kind }
    }

    fn racer(&self) -> Racer {
        match self.kind {
            RaceKind::Receive => Racer::Receive,
            RaceKind::Access { .. } => Racer::Access,
            RaceKind::GaveUp { .. } | RaceKind::Worked { .. } => Racer::Poll,
        }
    }

    fn is_in_phase(&self, graph: &EventGraph) -> bool {
        match self.call {
            Some(call) => graph.is_call_in_phase(self.chain, call),
            None => graph.is_in_phase(&graph.events[self.event as usize]),
        }
    }
}

pub(crate) fn predict(run: &Run) -> Result<Prediction> {
    let _step = Step::open_ended("finding races");
    let graph = EventGraph::new(run.whole(), "the run")?;
    let receives =
        graph.events.iter().filter(|event| event.kind == Kind::Receive && graph.is_in_phase(event));
    let wildcard_receives = receives.clone().map(|event| graph.is_wildcard(event).map(u64::from)).sum();
    let open = receives.filter(|event| graph.is_wildcard(event) != Some(false));
    let is_untraced = |own: &&Operation| own.has_ended() && own.wildcard.is_some_and(|open| open.source);
    let untraced_receives = run.tables.operations.iter().filter(is_untraced).count() as u64;
    let mut chains = Vec::from_iter(open.map(|event| event.chain));
    chains.dedup();

    let alternatives = graph.alternatives(&chains);
    let receives = alternatives.receives().map(|at| Race::of_event(&graph, at, RaceKind::Receive));
    let (racing, mut unseen) = (graph.racing_accesses(), unseen(&graph));
    unseen.extend(racing.has_doubtful.then_some(Unseen::Overlaps));
    let accesses =
        racing.rivals.into_iter().map(|(at, write)| Race::of_event(&graph, at, RaceKind::Access { write }));
    let races = receives.chain(accesses).chain(abandoned_polls(&graph));
    let mut by_site: BTreeMap<(Option<usize>, Racer), (u64, Race)> = BTreeMap::new();
    for race in races.filter(|race| race.is_in_phase(&graph)) {
        let site = race.call.map(|call| graph.site_of(race.chain, call));
        let (count, first) = by_site.entry((site, race.racer())).or_insert((0, race));
        *count += 1;
        *first = race.min(*first);
    }
    // Only a site's first race needs its rival.
    let firsts = by_site.values().map(|(_, first)| first).filter(|first| first.kind == RaceKind::Receive);
    let rival_sends = alternatives.into_rivals(&graph, firsts.map(|first| first.event));
    let mut sites = Vec::from_iter(
        by_site.into_values().map(|(count, first)| describe(&graph, count, first, &rival_sends)),
    );
    let (completions, has_open_requests) = completions(&graph);
    sites.extend(completions);
    sites.sort_by_key(|site| Reverse(site.count));
    unseen.extend(has_open_requests.then_some(Unseen::Requests));
    Ok(Prediction { wildcard_receives, untraced_receives, sites, unseen })
}

/// The sites of calls such as `MPI_Waitany` that had a choice, and whether others may have had one.
fn completions(graph: &EventGraph) -> (Vec<Site>, bool) {
    let chosen = graph.chosen_requests();
    let chains = Vec::from_iter((0..).zip(&chosen).filter(|(_, own)| !own.is_empty()).map(|own| own.0));
    if chains.is_empty() {
        return (
            Vec::new(),
            graph.run.tables.polls.is_empty() && !graph.sites_deciding(Decision::WhichComplete).is_empty(),
        );
    }
    let mut by_site = BTreeMap::<usize, Vec<Chooser>>::new();
    let choosers = graph.choosers(&chains, &chosen).into_iter();
    for own in choosers.filter(|own| graph.is_call_in_phase(own.chain, own.call as usize)) {
        by_site.entry(graph.site_of(own.chain, own.call as usize)).or_default().push(own);
    }
    let describe = |all: &Vec<Chooser>| {
        let likely = all.iter().filter(|own| own.evidence != Evidence::Open);
        let sure = likely.clone().filter(|own| own.evidence != Evidence::LaterChoice);
        let Chooser { chain, call, index, evidence } = *sure.clone().chain(likely.clone()).next()?;
        let inferred = evidence == Evidence::LaterChoice;
        let other = match evidence {
            Evidence::Several => "with others, which could have come later",
            _ => "while another could have been complete",
        };
        Some(Site {
            kind: if inferred { Cause::Unknown } else { Cause::Race },
            count: if inferred { likely.count() } else { sure.count() } as u64,
            inferred,
            first: format!("{} completed request {index} {other}", capital(&chain_name(graph, chain))),
            racer: Some(Racer::Completion),
            ..Site::at(graph, chain, Some(call as usize))
        })
    };
    let sites = Vec::from_iter(by_site.values().filter_map(describe));
    let has_unnamed = sites.len() < by_site.len();
    (sites, has_unnamed)
}

/// The polls after whose failure their thread went on to something else. Failures in a row count once.
fn abandoned_polls(graph: &EventGraph) -> Vec<Race> {
    let (mut races, mut seen) = (Vec::new(), HashSet::default());
    let futile = graph.futile_probes();
    for (chain, attempts) in (0..).zip(&graph.attempts) {
        for attempt in attempts.iter().filter(|own| own.is_own_call && !futile.contains(&(chain, own.call))) {
            let (next, kind) = match attempt.outcome {
                Outcome::GaveUp { next } => (next, RaceKind::GaveUp { next }),
                Outcome::Worked => (attempt.call, RaceKind::Worked { failures: attempt.failures }),
                _ => continue,
            };
            let call = attempt.call as usize;
            if seen.insert((chain, next, graph.site_of(chain, call))) {
                let event = graph.first_from(chain, next);
                let own = graph.events.get(event as usize).filter(|event| event.chain == chain);
                let time = own.map_or(u32::MAX, |event| event.time);
                races.push(Race { time, chain, call: Some(call), event, kind });
            }
        }
    }
    races
}

/// `rival_sends` has, by receive, the send of another message that it could have taken.
fn describe(graph: &EventGraph, count: u64, race: Race, rival_sends: &HashMap<u32, u32>) -> Site {
    let Race { chain, call, event, kind, .. } = race;
    let who = capital(&chain_name(graph, chain));
    let own = || &graph.events[event as usize];
    let thread_of = |at: u32| chain_name(graph, graph.events[at as usize].chain);
    let first = match kind {
        RaceKind::Receive => {
            format!(
                "{who} {}, and could have taken one of {}",
                deed(graph, own()),
                thread_of(rival_sends[&event])
            )
        }
        RaceKind::Access { write } => {
            format!("{who} {}, in no fixed order with a write of {}", deed(graph, own()), thread_of(write))
        }
        RaceKind::GaveUp { next } => {
            let next = Place::of_call(graph, chain, Some(next as usize));
            let position = next.position().map_or(String::new(), |position| format!(" at {position}"));
            format!("{who} found nothing, and went on to {}{position}", next.call)
        }
        RaceKind::Worked { failures } => format!(
            "{who} found nothing {}, and was in its own code for most of that time",
            counted(failures, "time")
        ),
    };
    let inferred = kind == RaceKind::Receive && graph.is_wildcard(own()).is_none();
    Site {
        kind: if inferred { Cause::Unknown } else { Cause::Race },
        count,
        inferred,
        first,
        racer: Some(race.racer()),
        ..Site::at(graph, chain, call)
    }
}

fn unseen(graph: &EventGraph) -> BTreeSet<Unseen> {
    let mut unseen = graph.unseen();
    let attempts = graph.attempts.iter().flatten();
    if attempts.clone().any(|own| !own.is_own_call || own.outcome == Outcome::Unclear) {
        unseen.insert(Unseen::FailedPolls);
    } else if !unseen.contains(&Unseen::Polls) && has_untried_polls(graph) {
        unseen.insert(Unseen::UntriedPolls);
    }
    unseen
}

/// Whether some site's polls all succeeded within a few tries, which may be all that the program makes.
fn has_untried_polls(graph: &EventGraph) -> bool {
    const FEW_TRIES: u64 = 16;
    let polls = graph.run.tables.polls.iter().zip(&graph.calls.ties.polls);
    let spins = polls.filter(|(poll, _)| poll.failures > FEW_TRIES).filter_map(|(_, spot)| spot.call());
    let mut tried = HashSet::from_iter(spins.map(|call| graph.site_of(call.thread, call.number as usize)));
    let attempts = (0..).zip(&graph.attempts).flat_map(|(chain, attempts)| {
        attempts.iter().map(move |attempt| (graph.site_of(chain, attempt.call as usize), attempt.outcome))
    });
    tried.extend(attempts.clone().filter(|(_, outcome)| *outcome != Outcome::Found).map(|(site, _)| site));
    attempts.clone().any(|(site, _)| !tried.contains(&site))
}

//! Two runs, and the terms on which they are compared.

use foldhash::{HashMap, HashSet};

use super::sequences::hash;
use super::threads::match_by_deeds;
use crate::analysis::events::{Event, EventGraph, Kind, NONE};
use crate::model::{Act, ContainerPaths};
use crate::settle::Thread;

/// A larger displacement is an address in a dynamic window, which changes from run to run.
const LARGEST_DISPLACEMENT: u64 = 1 << 40;

/// What an input tells of its events. Two runs are compared in what both tell.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Detail {
    pub tags: bool,
    pub bytes: bool,
    pub operations: bool,
    places: bool,
}

impl Detail {
    pub fn of(graph: &EventGraph) -> Self {
        let mut blocks = graph.run.tables.links.iter().filter(|links| links.len() > 0).peekable();
        let has_none = blocks.peek().is_none();
        Self {
            tags: has_none || blocks.clone().any(|links| !links.envelopes.is_empty()),
            bytes: has_none || blocks.any(|links| links.iter().any(|link| link.bytes.is_some())),
            operations: graph.has_operations(),
            places: !graph.lacks_places(),
        }
    }

    fn shared_with(self, other: Self) -> Self {
        Self {
            tags: self.tags && other.tags,
            bytes: self.bytes && other.bytes,
            operations: self.operations && other.operations,
            places: self.places && other.places,
        }
    }
}

pub(super) fn has_address(graph: &EventGraph, event: &Event) -> bool {
    let access = graph.access(event).and(graph.operation(event));
    access.is_some_and(|operation| operation.displacement > LARGEST_DISPLACEMENT)
}

/// One run, in terms that hold for the other too.
pub(super) struct Side<'g> {
    pub graph: &'g EventGraph<'g>,
    /// For each chain, a number that is the same for counterparts.
    pub labels: Vec<u32>,
    /// For each chain, whether the input ends before the chain does.
    pub is_cut: Vec<bool>,
    /// For each site, a hash of its call and its line.
    site_keys: Vec<u64>,
    known_keys: HashSet<u64>,
}

impl<'g> Side<'g> {
    pub fn new(graph: &'g EventGraph<'g>, labels: Vec<u32>) -> Self {
        let names = &graph.run.catalog.names;
        let site_keys = Vec::from_iter(
            graph.sites.iter().map(|site| hash((&names[site.call], site.location.brief(names)))),
        );
        let is_cut = graph.lifetimes().into_iter().map(|lifetime| graph.is_cut(lifetime)).collect();
        Self { graph, labels, is_cut, known_keys: site_keys.iter().copied().collect(), site_keys }
    }

    pub fn site_key(&self, chain: u32, call: u32) -> u64 {
        self.site_keys[self.graph.site_of(chain, call as usize)]
    }

    /// The label of the rank that an event sends to.
    pub fn addressee(&self, event: &Event) -> Option<u32> {
        Some(self.labels[self.graph.addressee(event)? as usize])
    }

    fn lacks_half_messages(&self) -> bool {
        let tables = &self.graph.run.tables;
        !tables.loose_ends.is_empty() || tables.links.iter().all(|links| links.envelopes.is_empty())
    }

    /// What a thread does of its own accord, as opposed to what it gets.
    pub fn actions(&self, chain: usize, detail: Detail) -> Vec<u32> {
        let events = &self.graph.events;
        let is_action = |&at: &usize| match (events[at].kind, self.graph.act(&events[at])) {
            (Kind::Completion, _) | (_, Some(Act::Receive | Act::TakeFromNeighbour)) => false,
            (_, None | Some(Act::Send)) => true,
            // Without details, a call counts once.
            _ => {
                detail.operations
                    || at == self.graph.chains[chain].start
                    || events[at - 1].call != events[at].call
            }
        };
        self.graph.chains[chain].clone().filter(is_action).map(|at| at as u32).collect()
    }

    /// Equal for actions that are the same.
    pub fn token(&self, at: u32, detail: Detail) -> u64 {
        let (graph, event) = (self.graph, &self.graph.events[at as usize]);
        if let Some(to) = self.addressee(event) {
            let bytes =
                graph.operation(event).map_or_else(|| event.link.get(graph.run).bytes, |own| Some(own.bytes));
            return hash((to, graph.tag(event).filter(|_| detail.tags), bytes.filter(|_| detail.bytes)));
        }
        let details = graph.operation(event).filter(|_| detail.operations).map(|operation| {
            let target = graph.target(operation).map(|target| self.labels[target as usize]);
            (
                operation.act,
                target,
                operation.bytes,
                (detail.places && !has_address(graph, event)).then_some(operation.displacement),
            )
        });
        hash((graph.call_name(event), details))
    }
}

pub(super) struct Pair<'g> {
    pub sides: [Side<'g>; 2],
    pub detail: Detail,
    /// The chains of each label.
    pub threads: Vec<[Option<usize>; 2]>,
    /// Only one run has envelopes. The other does not show where receives were posted, nor half messages.
    pub is_mixed: bool,
    /// For each run, whether any chain is cut.
    pub has_cut: [bool; 2],
    /// For each run: it has been cut, and keeps no row for a message of which one end is lost.
    pub drops_half_messages: [bool; 2],
    /// For each run, whether its cut may have taken the sends of messages that arrived.
    pub has_lost_sends: [bool; 2],
}

impl<'g> Pair<'g> {
    /// `forth` has the counterpart of each chain of the first run. With `pairs_the_rest`, chains that could
    /// not be told apart are paired in order, since any pairing of them is as good as another.
    pub fn new(graphs: [&'g EventGraph<'g>; 2], forth: &[Option<u32>], pairs_the_rest: bool) -> Self {
        let first = Side::new(graphs[0], (0..forth.len() as u32).collect());
        let second = Side::new(graphs[1], labels_of_second(forth, graphs[1].chains.len(), pairs_the_rest));
        let labels = first.labels.iter().chain(&second.labels).max().map_or(0, |&last| last as usize + 1);
        let (sides, mut threads) = ([first, second], vec![[None; 2]; labels]);
        for (side, own) in sides.iter().enumerate() {
            for (chain, &label) in own.labels.iter().enumerate() {
                threads[label as usize][side] = Some(chain);
            }
        }
        let details = graphs.map(Detail::of);
        let is_mixed = details[0].tags != details[1].tags;
        let has_cut = sides.each_ref().map(|side| side.is_cut.contains(&true));
        let drops_half_messages =
            [0, 1].map(|side| has_cut[side] && (is_mixed || sides[side].lacks_half_messages()));
        let has_orphans = |side: usize| {
            graphs[side].run.tables.operations.iter().any(|own| own.act == Act::Receive && own.has_ended())
        };
        Self {
            has_lost_sends: [0, 1]
                .map(|side| drops_half_messages[side] || (has_cut[side] && has_orphans(side))),
            detail: details[0].shared_with(details[1]),
            is_mixed,
            has_cut,
            drops_half_messages,
            sides,
            threads,
        }
    }

    pub fn graph(&self, side: usize) -> &'g EventGraph<'g> {
        self.sides[side].graph
    }

    pub fn event(&self, side: usize, at: u32) -> &'g Event {
        &self.graph(side).events[at as usize]
    }

    pub fn is_cut(&self, side: usize, label: u32) -> bool {
        self.threads[label as usize][side].is_some_and(|chain| self.sides[side].is_cut[chain])
    }

    /// Whether a site of this run may be that of the other. Lines move when a program is edited, so two
    /// that only their own runs have may be one.
    pub fn may_be_one_site(&self, side: usize, own: u64, other: u64) -> bool {
        own == other
            || !(self.sides[1 - side].known_keys.contains(&own)
                || self.sides[side].known_keys.contains(&other))
    }
}

fn labels_of_second(forth: &[Option<u32>], chains: usize, pairs_the_rest: bool) -> Vec<u32> {
    let mut labels = vec![NONE; chains];
    for (chain, other) in (0..).zip(forth) {
        if let Some(other) = other {
            labels[*other as usize] = chain;
        }
    }
    let used = HashSet::from_iter(labels.iter().copied());
    let first_spare = if pairs_the_rest { 0 } else { forth.len() as u32 };
    let spare = (first_spare..).filter(|label| !used.contains(label));
    labels.iter_mut().filter(|label| **label == NONE).zip(spare).for_each(|(label, spare)| *label = spare);
    labels
}

/// For each chain of the first run, the one of the second with the same rank, or else path. The threads
/// of a rank are matched by what they do.
pub(super) fn by_identity(graphs: [&EventGraph; 2]) -> Vec<Option<u32>> {
    let [first, second] = graphs.map(|graph| {
        let (catalog, paths) = (&graph.run.catalog, ContainerPaths::new(&graph.run.catalog));
        let mut seen = HashMap::<_, u32>::default();
        let identity = |thread: &Thread| {
            let rank = catalog[thread.container].rank.ok_or_else(|| paths.of(thread.container));
            let name = (rank, thread.number(catalog));
            let namesakes = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
            (name, namesakes)
        };
        Vec::from_iter(graph.calls.threads.iter().map(identity))
    });
    let second: HashMap<_, u32> = second.into_iter().zip(0..).collect();
    let mut forth = Vec::from_iter(first.iter().map(|identity| second.get(identity).copied()));
    match_by_deeds(graphs, &mut forth);
    forth
}

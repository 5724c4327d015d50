//! The threads that run a rank's program, taken as one, and when they stood still for a transfer.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::timeline::{Node, Piece, Timeline, Tree};
use super::{Hold, Rank, Transfer};
use crate::model::{Catalog, ContainerId, NameId, Names, States, pytorch};

/// Nothing marks a wait for a collective. It shows as a stretch without events that ends soon after the collective:
/// within this share of the time that they ran together. A thread may take long to wake on a busy machine.
const SOON: f64 = 0.5;
/// The same within a state that the program entered after the launch, which more likely stands for work.
const VERY_SOON: f64 = 0.2;

/// In seconds: how long any thread may take to wake, or a small message to arrive.
const WAKING: f64 = 2e-3;

/// What a stretch without events seems to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Waits,
    Perhaps,
    Works,
}

pub(super) struct Host<'a> {
    names: &'a Names,
    pub main: ContainerId,
    threads: Vec<ContainerId>,
    pub timeline: Timeline,
    /// When operators started transfers, in order.
    launches: Vec<f64>,
    /// Where the profiler's steps begin, and where the last ends.
    pub steps: Vec<f64>,
}

/// Then its wait came only after work that has no slice.
fn outlasts_partner(transfer: &Transfer, stretch: &Piece) -> bool {
    transfer
        .partner_end
        .is_some_and(|time| transfer.end - time > SOON * (time - stretch.start).max(0.0) + WAKING)
}

fn busy_time(states: &States) -> f64 {
    (0..states.len())
        .filter(|&row| states.depth[row] == 0)
        .map(|row| states.end[row] - states.start[row])
        .sum()
}

fn steps(names: &Names, states: &States) -> Vec<f64> {
    let rows = (0..states.len()).filter(|&row| pytorch::is_step(&names[states.value[row]]));
    rows.clone().map(|row| states.start[row]).chain(rows.rev().take(1).map(|row| states.end[row])).collect()
}

/// The first track of each such thread, the main thread's first.
fn program_tracks<'a>(catalog: &Catalog, rank: &Rank<'a>, stream: Option<ContainerId>) -> Vec<&'a States> {
    let launchers =
        HashSet::from_iter(rank.launches.iter().filter(|link| Some(link.to) == stream).map(|link| link.from));
    let firsts = rank.tracks.iter().copied().unique_by(|states| states.key.container);
    let process = |states: &States| catalog[states.key.container].parent;
    let has = |states: &States, is_it: fn(&[u8]) -> bool| {
        states.value.iter().any(|&name| is_it(&catalog.names[name]))
    };
    // A stream repeats the program's annotations.
    let (device, program) = (
        stream.map(|stream| catalog[stream].parent),
        firsts.clone().find(|own| has(own, pytorch::is_launch)),
    );
    let is_stream = |states: &States| {
        program.map_or(Some(process(states)) == device, |own| process(own) != process(states))
    };
    let runs_program = |states: &&States| {
        launchers.contains(&states.key.container) || (!is_stream(states) && has(states, pytorch::is_programs))
    };
    let mut tracks = Vec::from_iter(firsts.clone().filter(runs_program));
    if tracks.is_empty() {
        tracks.extend(firsts.max_by_key(|states| (!is_stream(states), states.len())));
    }
    tracks.sort_by(|a, b| busy_time(b).total_cmp(&busy_time(a)));
    tracks
}

impl<'a> Host<'a> {
    pub fn new(catalog: &'a Catalog, rank: &Rank, stream: Option<ContainerId>, tree: &mut Tree) -> Self {
        let (names, tracks) = (&catalog.names, program_tracks(catalog, rank, stream));
        let (mut timeline, mut launches) = (Timeline::default(), Vec::new());
        // The main thread stands still while that of autograd works.
        for states in &tracks {
            let name = |row: usize| &names[states.value[row]];
            let pieces = tree.graft(states, |row| !pytorch::is_offloaded(name(row)), &timeline);
            timeline = timeline.beneath(pieces);
            launches.extend(
                (0..states.len()).filter(|&row| pytorch::is_launch(name(row))).map(|row| states.start[row]),
            );
        }
        launches.sort_by(f64::total_cmp);
        let threads = Vec::from_iter(tracks.iter().map(|states| states.key.container));
        Self { names, main: threads[0], threads, timeline, launches, steps: steps(names, tracks[0]) }
    }

    /// For each transfer, since when the program stood still for it.
    pub fn holds(&self, transfers: &[Transfer], tree: &Tree) -> Vec<Option<Hold>> {
        let stretches = Vec::from_iter(transfers.iter().map(|own| self.last_stretch(own, tree)));
        // Of the transfers that end in one stretch, the last decides.
        let pairs =
            stretches.iter().zip(transfers).map(|(stretch, own)| (stretch.start.to_bits(), (stretch, own)));
        let lasts = pairs.into_grouping_map().max_by(|_, a, b| a.1.end.total_cmp(&b.1.end));
        let signs = HashMap::from_iter(
            lasts.iter().map(|(&key, &(stretch, last))| (key, self.sign(stretch, last, tree))),
        );
        let doubtful = lasts.iter().filter(|(key, _)| signs[*key] == Sign::Perhaps).map(|(_, own)| *own.0);
        let wait_sites = self.mostly_within(doubtful, tree);
        let hold = |(transfer, stretch): (&Transfer, &Piece)| {
            let has_waited = match signs[&stretch.start.to_bits()] {
                // A send or a receive of Gloo is on the program's thread, and ends when its wait returns.
                _ if self.threads.contains(&transfer.container) => !outlasts_partner(transfer, stretch),
                Sign::Perhaps => wait_sites.contains(&tree.name(stretch.node)),
                sign => sign == Sign::Waits,
            };
            has_waited.then_some(Hold { since: stretch.start, waiter: stretch.node })
        };
        transfers.iter().zip(&stretches).map(hold).collect()
    }

    pub fn last_launch(&self, until: f64) -> Option<f64> {
        self.launches[..self.launches.partition_point(|&time| time <= until)].last().copied()
    }

    fn name(&self, node: Node, tree: &Tree) -> &[u8] {
        tree.name(node).map_or(b"", |name| &self.names[name])
    }

    /// The stretch in which a transfer ends. But Gloo's thread wakes the program before it notes its own end, and may
    /// lose its core to it. So a wait that ended just before counts instead.
    fn last_stretch(&self, transfer: &Transfer, tree: &Tree) -> Piece {
        let overlap = |own: &Piece| own.end.min(transfer.end) - own.start.max(transfer.start);
        let mut stretches = self.timeline.back_from(transfer.end);
        let last = stretches.next().expect("a timeline has no beginning");
        if self.threads.contains(&transfer.container) {
            return last;
        }
        let reach = VERY_SOON * (transfer.end - transfer.start);
        let recent = stretches.take_while(|own| transfer.end - own.end <= reach);
        let mut waits = recent.filter(|own| {
            transfer.end - own.end <= VERY_SOON * overlap(own) && overlap(own) > overlap(&last)
        });
        waits.find(|own| self.sign(own, transfer, tree) == Sign::Waits).unwrap_or(last)
    }

    fn sign(&self, stretch: &Piece, last: &Transfer, tree: &Tree) -> Sign {
        let launch = self.last_launch(last.start);
        let is_in_launch = || launch.is_some_and(|time| tree.encloses(self.timeline.at(time), stretch.node));
        let encloses_launch =
            || launch.is_none_or(|time| tree.encloses(stretch.node, self.timeline.at(time)));
        let (delay, together) = (stretch.end - last.end, last.end - stretch.start.max(last.start));
        match self.name(stretch.node, tree) {
            name if pytorch::only_waits(name) => Sign::Waits,
            // A launch that takes long has lost its core.
            name if pytorch::computes(name) || pytorch::is_launch(name) => Sign::Works,
            // After the program's last event, nothing tells when it went on.
            _ if delay.is_infinite()
                || (delay <= SOON * together && (encloses_launch() || is_in_launch())) =>
            {
                Sign::Waits
            }
            _ if delay <= VERY_SOON * together => Sign::Perhaps,
            _ => Sign::Works,
        }
    }

    /// The names whose own time lies mostly in these stretches. Work ends with a collective only by chance.
    fn mostly_within(&self, stretches: impl Iterator<Item = Piece>, tree: &Tree) -> HashSet<Option<NameId>> {
        let mut balances = HashMap::<_, f64>::default();
        for own in stretches.sorted_by(|a, b| a.start.total_cmp(&b.start)) {
            *balances.entry(tree.name(own.node)).or_default() += 2.0 * (own.end - own.start);
        }
        for own in self.timeline.back_from(f64::INFINITY) {
            balances.entry(tree.name(own.node)).and_modify(|balance| *balance -= own.end - own.start);
        }
        balances.into_iter().filter(|&(_, balance)| balance > 0.0).map(|(name, _)| name).collect()
    }
}

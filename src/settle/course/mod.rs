//! The course of a rank whose communication runs beside its program, as PyTorch's does.
//!
//! Analyses follow a thread from call to call. Such a rank has several threads and a device, and never calls anything
//! that shows its waiting. So it gets one derived track, which says at each moment what the rank's progress hung on:
//! the host's operator, the kernel that one launched, or a transfer that nothing else ran beside.

mod device;
mod host;
mod timeline;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::device::Device;
use self::host::Host;
use self::timeline::{Node, Piece, Tree};
use crate::model::{ContainerId, Link, Milestones, NameId, Names, Run, Spans, States, TrackKey, pytorch};

/// A collective's part, a send or a receive, as it ran.
#[derive(Clone, Copy)]
struct Transfer {
    container: ContainerId,
    name: NameId,
    start: f64,
    end: f64,
    /// For one end of a message, when the other ended.
    partner_end: Option<f64>,
    is_collective: bool,
}

/// From when a transfer held up its rank, until its end.
#[derive(Clone, Copy)]
struct Hold {
    since: f64,
    /// What could not go on.
    waiter: Node,
}

/// The state in which a transfer ran.
#[derive(Clone, Copy)]
struct Slice {
    container: ContainerId,
    start: f64,
    name: NameId,
}

#[derive(Default)]
struct Rank<'a> {
    tracks: Vec<&'a States>,
    /// In order of start.
    transfers: Vec<Transfer>,
    launches: Vec<Link>,
}

/// One for each rank that has offloaded communication. Its container is the rank's main thread.
pub(super) fn courses(run: &Run) -> (Vec<States>, Vec<Milestones>) {
    let names = &run.catalog.names;
    let offloaded = HashSet::from_iter(names.ids().filter(|&name| pytorch::is_offloaded(&names[name])));
    if offloaded.is_empty() {
        return Default::default();
    }
    let (owners, mut ranks) = (run.catalog.owners(), BTreeMap::<ContainerId, Rank>::new());
    let mut slices = Vec::new();
    for states in &run.tables.states {
        ranks.entry(owners[states.key.container.index()]).or_default().tracks.push(states);
        let rows = (0..states.len()).filter(|&row| offloaded.contains(&states.value[row]));
        let container = states.key.container;
        slices.extend(rows.map(|row| Slice { container, start: states.start[row], name: states.value[row] }));
    }
    slices.sort_by(|a, b| a.container.cmp(&b.container).then(a.start.total_cmp(&b.start)));
    for transfer @ Transfer { container, start, end, .. } in stated_transfers(run) {
        // A send begins in its operator, before its own slice.
        let slice = slices.get(slices.partition_point(|own| (own.container, own.start) < (container, start)));
        if let Some(&Slice { name, .. }) = slice.filter(|own| own.container == container && own.start <= end)
        {
            ranks.entry(owners[container.index()]).or_default().transfers.push(Transfer { name, ..transfer });
        }
    }
    ranks.retain(|_, rank| !rank.transfers.is_empty());
    for links in run.tables.links.iter().filter(|links| links.starts_state) {
        for link in (0..links.len()).map(|row| links.get(row)) {
            ranks.entry(owners[link.to.index()]).and_modify(|rank| rank.launches.push(link));
        }
    }
    ranks.into_par_iter().map(|(_, rank)| course(run, rank)).unzip()
}

/// Without their names. One that never ends has no length.
fn stated_transfers(Run { tables, .. }: &Run) -> impl Iterator<Item = Transfer> {
    let transfer = |container, start: f64, end: f64| Transfer {
        container,
        name: NameId::default(),
        start,
        end: end.max(start),
        partner_end: None,
        is_collective: false,
    };
    let parts = tables
        .collectives
        .iter()
        .map(move |own| Transfer { is_collective: true, ..transfer(own.container, own.start, own.end) });
    let unmatched = tables.operations.iter().map(move |own| transfer(own.container, own.start, own.end));
    let messages = tables.links.iter().flat_map(move |links| {
        links.envelopes.iter().enumerate().flat_map(move |(row, own)| {
            let (send, receive) = (
                transfer(links.from[row], links.start[row], own.send_done),
                transfer(own.poster, own.posted, links.end[row]),
            );
            [
                Transfer { partner_end: Some(receive.end), ..send },
                Transfer { partner_end: Some(send.end), ..receive },
            ]
        })
    });
    parts.chain(unmatched).chain(messages)
}

fn course(run: &Run, mut rank: Rank) -> (States, Milestones) {
    rank.transfers.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut tree = Tree::default();
    let stream = device::main_stream(run, &rank);
    let host = Host::new(&run.catalog, &rank, stream, &mut tree);
    let device = stream.map(|stream| Device::new(&run.catalog.names, &rank, stream, &host, &mut tree));

    let holds = holds(&run.catalog.names, &rank.transfers, &host, device.as_ref(), &tree);
    let mut calls = waits(&rank.transfers, &holds, &mut tree);
    let drains = drains(&calls, &rank, &host, device.as_ref());
    let working = host.timeline.beneath(device.iter().flat_map(Device::pieces));
    // Each transfer begins in a call of no length, as a non-blocking one of MPI would.
    let beginning = |own: &Transfer| Piece {
        start: own.start,
        end: own.start,
        node: tree.add(working.at(own.start), own.name),
    };
    calls.extend(rank.transfers.iter().map(beginning));
    calls.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
    let states = States {
        key: TrackKey { container: host.main, ..rank.tracks[0].key },
        ..tree.play(&working.beneath(calls))
    };
    (states, Milestones { drains, steps: host.steps })
}

/// The ends of those `waits` that leave no collective under way, or ready to start.
fn drains(waits: &[Piece], rank: &Rank, host: &Host, device: Option<&Device>) -> Vec<f64> {
    let launches =
        HashMap::from_iter(rank.launches.iter().map(|link| ((link.to, link.end.to_bits()), link.start)));
    // One is ready once it is launched, and the kernels that were launched before it have run.
    let pending = |&Transfer { container, start, end, .. }: &Transfer| {
        let launch = launches.get(&(container, start.to_bits())).copied().or_else(|| host.last_launch(start));
        let ready = launch.map_or(start, |time| device.map_or(time, |device| device.done_with(time)));
        (ready.min(start), end)
    };
    let pending = Spans::from_iter(rank.transfers.iter().filter(|own| own.is_collective).map(pending));
    waits
        .iter()
        .map(|wait| wait.end)
        .filter(|&time| pending.time_within(time, time.next_up()) == 0.0)
        .collect()
}

/// For each transfer. A rank is held while its device has no work that could run, and its host waits or is ahead.
fn holds(
    names: &Names,
    transfers: &[Transfer],
    host: &Host,
    device: Option<&Device>,
    tree: &Tree,
) -> Vec<Option<Hold>> {
    let hold = |(transfer, by_host): (&Transfer, Option<Hold>)| {
        let hold = match device {
            Some(device) => device.hold(transfer, by_host, pytorch::is_nccl_kernel(&names[transfer.name])),
            None => by_host,
        }?;
        Some(Hold { since: hold.since.max(transfer.start), ..hold }).filter(|hold| hold.since < transfer.end)
    };
    transfers.iter().zip(host.holds(transfers, tree)).map(hold).collect()
}

/// The time in which anything holds the rank, cut wherever a hold ends or a transfer begins. Each piece is
/// named after the transfer that lets go next.
fn waits(transfers: &[Transfer], holds: &[Option<Hold>], tree: &mut Tree) -> Vec<Piece> {
    let mut holders =
        Vec::from_iter(holds.iter().enumerate().filter_map(|(index, hold)| Some((index, (*hold)?))));
    holders.sort_by(|a, b| transfers[a.0].end.total_cmp(&transfers[b.0].end));
    // One that ends later may have held the rank since earlier.
    let mut earliest = f64::INFINITY;
    for (_, hold) in holders.iter_mut().rev() {
        earliest = earliest.min(hold.since);
        hold.since = earliest;
    }
    let (mut calls, mut free) = (Vec::new(), f64::NEG_INFINITY);
    for (index, hold) in holders {
        let (mut start, Transfer { name, end, .. }) = (hold.since.max(free), transfers[index]);
        let later = transfers[transfers.partition_point(|own| own.start <= start)..].iter();
        for cut in later.map(|own| own.start).take_while(|&time| time < end).chain([end]) {
            if start < cut {
                calls.push(Piece { start, end: cut, node: tree.add(hold.waiter, name) });
            }
            start = cut;
        }
        free = end;
    }
    calls
}

//! Messages or collectives so small and so many that their calls take a notable time.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::length;
use crate::analysis::places::CallSite;
use crate::model::{CallId, Location, NameId, Run, TimeUnit};
use crate::settle::Mpi;

/// Up to this many bytes, a message costs about as much as an empty one.
const TINY: u64 = 1024;
/// A call that takes more seconds than this for a tiny message has waited, which is another matter.
const MOST_OVERHEAD: f64 = 5e-6;
const LEAST_MESSAGES: u64 = 5000;

/// That of one site.
#[derive(Clone, Debug)]
pub(crate) struct Flood {
    pub site: CallSite,
    pub ranks: Vec<u32>,
    pub are_collectives: bool,
    /// Of collectives, each member's part counts.
    pub count: u64,
    pub bytes: u64,
    /// The functions that send and receive them, and the time in those.
    pub calls: BTreeSet<String>,
    pub time: f64,
}

struct Tally {
    first: CallId,
    receive: Option<CallId>,
    count: u64,
    bytes: u64,
    time: f64,
}

struct Counter<'a> {
    run: &'a Run,
    mpi: &'a Mpi<'a>,
    /// By function, line and thread.
    tallies: HashMap<(NameId, Location, u32), Tally>,
}

impl Counter<'_> {
    fn add(&mut self, call: CallId, receive: Option<CallId>, bytes: u64) {
        let (Self { run, mpi, .. }, thread) = (&self, self.mpi.thread(call));
        if bytes > TINY || !run.meets_phase(thread.container, mpi.enter(call), mpi.leave(call)) {
            return;
        }
        let most = MOST_OVERHEAD * TimeUnit::Seconds.size_in(run.time_unit());
        let time: f64 = [call].into_iter().chain(receive).map(|call| length(run, mpi, call).min(most)).sum();
        let row = thread.rows[call.number as usize] as usize;
        let key = (thread.states.value[row], thread.states.location_of(row), call.thread);
        let tally =
            self.tallies.entry(key).or_insert(Tally { first: call, receive, count: 0, bytes: 0, time: 0.0 });
        (tally.count, tally.bytes, tally.time) = (tally.count + 1, tally.bytes + bytes, tally.time + time);
    }
}

/// The dearest.
pub(crate) fn flood(run: &Run) -> Option<Flood> {
    let (run, mpi) = (run.whole(), &Mpi::of(run.whole()));
    let mut counter = Counter { run, mpi, tallies: HashMap::default() };
    for (links, messages) in run.tables.links.iter().zip(&mpi.ties.messages).filter(|own| own.0.has_sizes()) {
        let mut last_receive = None;
        for (link, message) in links.iter().zip(messages) {
            // One call may complete many receives, and an exchange counts as its own send.
            let is_new = |&call: &CallId| last_receive.replace(call) != Some(call) && !mpi.role(call).sends();
            let receive = message.receive.call().filter(is_new);
            message
                .send
                .call()
                .zip(link.bytes)
                .into_iter()
                .for_each(|(send, bytes)| counter.add(send, receive, bytes));
        }
    }
    for member in &mpi.ties.members {
        let bytes = member.part.volume.map(|volume| volume.sent.max(volume.received));
        member.began.call().zip(bytes).into_iter().for_each(|(call, bytes)| counter.add(call, None, bytes));
    }
    let (mut sites, site) =
        (BTreeMap::<_, BTreeMap<_, _>>::new(), |call| CallSite::of(call, mpi, &run.catalog.names));
    for tally in counter.tallies.into_values() {
        sites.entry(site(tally.first)).or_default().insert(tally.first, tally);
    }
    let describe = |(own, senders): (CallSite, BTreeMap<CallId, Tally>)| Flood {
        ranks: Vec::from_iter(BTreeSet::from_iter(
            senders.keys().filter_map(|&call| run.catalog[mpi.thread(call).container].rank),
        )),
        are_collectives: senders.keys().all(|&call| mpi.function(call).pattern.is_some()),
        count: senders.values().map(|own| own.count).sum(),
        bytes: senders.values().map(|own| own.bytes).sum(),
        calls: senders
            .values()
            .filter_map(|own| own.receive)
            .map(|call| site(call).call)
            .chain([own.call.clone()])
            .collect(),
        time: senders.values().map(|own| own.time).sum(),
        site: own,
    };
    sites
        .into_iter()
        .map(describe)
        .filter(|own| own.count >= LEAST_MESSAGES)
        .max_by(|a, b| a.time.total_cmp(&b.time))
}

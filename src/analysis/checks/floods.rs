//! Messages so small and so many that their calls take a notable time.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::length;
use crate::analysis::places::CallSite;
use crate::model::{CallId, Run, TimeUnit};
use crate::settle::Mpi;

/// Up to this many bytes, a message costs about as much as an empty one.
const TINY: u64 = 1024;
/// A call that takes more seconds than this for a tiny message has waited, which is another matter.
const MOST_OVERHEAD: f64 = 5e-6;
const LEAST_MESSAGES: u64 = 5000;

/// The tiny messages of one site.
#[derive(Clone, Debug)]
pub(crate) struct Flood {
    pub site: CallSite,
    pub ranks: Vec<u32>,
    pub count: u64,
    pub bytes: u64,
    /// In the calls that send and receive them.
    pub time: f64,
}

#[derive(Default)]
struct Tally {
    first: Option<CallId>,
    count: u64,
    bytes: u64,
    time: f64,
}

/// The dearest.
pub(crate) fn flood(run: &Run) -> Option<Flood> {
    let run = run.whole();
    let (mpi, most) = (Mpi::of(run), MOST_OVERHEAD * TimeUnit::Seconds.size_in(run.time_unit()));
    let mut tallies = HashMap::<_, Tally>::default();
    for (links, messages) in run.tables.links.iter().zip(&mpi.ties.messages) {
        // One call may complete many receives.
        let mut last_receive = None;
        for (link, message) in links.iter().zip(messages) {
            let (Some(bytes @ ..=TINY), Some(send)) = (link.bytes, message.send.call()) else { continue };
            if !run.meets_phase(link.from, link.start, link.start) {
                continue;
            }
            let receive = message
                .receive
                .call()
                .filter(|&call| last_receive.replace(call) != Some(call) && link.from != link.to);
            let (thread, row) = (mpi.thread(send), mpi.thread(send).rows[send.number as usize] as usize);
            let tally = tallies
                .entry((thread.states.value[row], thread.states.location_of(row), send.thread))
                .or_default();
            tally.first.get_or_insert(send);
            (tally.count, tally.bytes) = (tally.count + 1, tally.bytes + bytes);
            tally.time +=
                [send].into_iter().chain(receive).map(|call| length(run, &mpi, call).min(most)).sum::<f64>();
        }
    }
    let mut sites = BTreeMap::<CallSite, BTreeMap<CallId, Tally>>::new();
    for (call, tally) in tallies.into_values().filter_map(|tally| Some((tally.first?, tally))) {
        sites.entry(CallSite::of(call, &mpi, &run.catalog.names)).or_default().insert(call, tally);
    }
    let describe = |(site, senders): (CallSite, BTreeMap<CallId, Tally>)| Flood {
        site,
        ranks: Vec::from_iter(BTreeSet::from_iter(
            senders.keys().filter_map(|&call| run.catalog[mpi.thread(call).container].rank),
        )),
        count: senders.values().map(|own| own.count).sum(),
        bytes: senders.values().map(|own| own.bytes).sum(),
        time: senders.values().map(|own| own.time).sum(),
    };
    sites
        .into_iter()
        .map(describe)
        .filter(|own| own.count >= LEAST_MESSAGES)
        .max_by(|a, b| a.time.total_cmp(&b.time))
}

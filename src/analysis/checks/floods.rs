//! Messages or collectives so small and so many that their calls take a notable time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::length;
use crate::analysis::places::CallSite;
use crate::analysis::slices::Slice;
use crate::analysis::total::add_into;
use crate::model::{CallId, ContainerId, Location, NameId, Run, TimeUnit, bare};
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

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    /// The function that received the first of them.
    receive: Option<NameId>,
    count: u64,
    bytes: u64,
    time: f64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, later: Self) {
        if self.count == 0 {
            self.receive = later.receive;
        }
        self.count += later.count;
        self.bytes += later.bytes;
        self.time += later.time;
    }
}

/// A thread, with a function and its line.
type Sender = (ContainerId, (NameId, Location));

/// The tiny ones.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Floods(HashMap<Sender, Tally>);

impl Floods {
    pub(super) fn of(slice: &Slice) -> Self {
        let (run, mut floods) = (&*slice.run, Self::default());
        let mpi = &Mpi::of(run);
        for (links, messages) in
            run.tables.links.iter().zip(&mpi.ties.messages).filter(|own| own.0.has_sizes())
        {
            let mut last_receive = None;
            for (link, message) in links.iter().zip(messages) {
                // One call may complete many receives, and an exchange counts as its own send.
                let is_new =
                    |&call: &CallId| last_receive.replace(call) != Some(call) && !mpi.role(call).sends();
                let receive = message.receive.call().filter(is_new);
                if let Some((send, bytes)) = message.send.call().zip(link.bytes) {
                    floods.add(run, mpi, send, receive, bytes);
                }
            }
        }
        for member in &mpi.ties.members {
            let own = member.began.call().filter(|call| slice.owns(call.number));
            if let Some((call, volume)) = own.zip(member.part.volume) {
                floods.add(run, mpi, call, None, volume.sent.max(volume.received));
            }
        }
        floods
    }

    fn add(&mut self, run: &Run, mpi: &Mpi, call: CallId, receive: Option<CallId>, bytes: u64) {
        let container = mpi.thread(call).container;
        if bytes > TINY || !run.meets_phase(container, mpi.enter(call), mpi.leave(call)) {
            return;
        }
        let most = MOST_OVERHEAD * TimeUnit::Seconds.size_in(run.time_unit());
        let time = [call].into_iter().chain(receive).map(|call| length(run, mpi, call).min(most)).sum();
        *self.0.entry((container, mpi.site(call))).or_default() +=
            Tally { receive: receive.map(|call| mpi.site(call).0), count: 1, bytes, time };
    }

    pub fn dearest(&self, run: &Run) -> Option<Flood> {
        let (run, mut sites) = (run.whole(), BTreeMap::<_, BTreeMap<_, _>>::new());
        let (names, functions) = (&run.catalog.names, run.functions());
        for (&sender, &tally) in &self.0 {
            sites.entry(CallSite::at(sender.1, names)).or_default().insert(sender, tally);
        }
        let describe = |(site, senders): (CallSite, BTreeMap<Sender, Tally>)| {
            let ranks = senders.keys().filter_map(|&(container, _)| run.catalog[container].rank);
            let mut called = senders.keys().filter_map(|&(_, (name, _))| functions.get(name));
            let receives = senders.values().filter_map(|own| Some(bare(&names.text(own.receive?)).into()));
            Flood {
                ranks: Vec::from_iter(BTreeSet::from_iter(ranks)),
                are_collectives: called.all(|function| function.pattern.is_some()),
                count: senders.values().map(|own| own.count).sum(),
                bytes: senders.values().map(|own| own.bytes).sum(),
                calls: receives.chain([site.call.clone()]).collect(),
                time: senders.values().map(|own| own.time).sum(),
                site,
            }
        };
        let large = sites.into_iter().map(describe).filter(|own| own.count >= LEAST_MESSAGES);
        large.max_by(|a, b| a.time.total_cmp(&b.time))
    }
}

impl AddAssign for Floods {
    fn add_assign(&mut self, later: Self) {
        add_into(&mut self.0, later.0);
    }
}

//! Watches rows go by, for signs that [`crate::settle`] would repair or report something in the whole run.
//! A sign may be a false alarm, which only costs reading the run whole.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{
    Catalog, Collective, ContainerId, Links, MpiFunction, NameId, Pattern, Quirk, Role, States, Tables,
};

/// All that can be said of a run from several hosts whose messages are not matched.
pub(super) const SEVERAL_CLOCKS: &str = "the clocks of several nodes may disagree";

pub(super) fn has_several_hosts(catalog: &Catalog) -> bool {
    !catalog.containers.iter().filter(|own| own.rank.is_some()).map(|own| own.host).all_equal()
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Doubts {
    pub clocks: ClockDoubts,
    cut: CutDoubts,
}

impl Doubts {
    pub fn add(&mut self, catalog: &Catalog, tables: &Tables) {
        self.clocks.add(catalog, tables);
        self.cut.add(catalog, tables);
    }

    pub fn merge(&mut self, other: Self) {
        self.clocks.merge(other.clocks);
        self.cut.merge(other.cut);
    }

    pub fn cause(&self, catalog: &Catalog) -> Option<&'static str> {
        self.clocks.cause(catalog).or_else(|| self.cut.cause())
    }
}

/// Signs that clocks disagree.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ClockDoubts {
    has_early_message: bool,
    /// One without an envelope, of which only its calls tell whether it is a message.
    has_early_link: bool,
    /// By communicator and instance, the collectives in which all wait for all.
    meetings: HashMap<(u64, u32), Meeting>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Meeting {
    last_in: f64,
    first_out: f64,
}

impl ClockDoubts {
    pub fn add(&mut self, catalog: &Catalog, tables: &Tables) {
        tables.links.iter().for_each(|links| self.add_links(links));
        for part in tables.collectives.iter().filter(|part| waits_for_all(part, catalog, &tables.states)) {
            self.add_meeting(
                (part.communicator.into(), part.instance),
                Meeting { last_in: part.start, first_out: part.end },
            );
        }
    }

    fn add_links(&mut self, links: &Links) {
        for row in (0..links.len()).filter(|&row| links.end[row] < links.start[row]) {
            match links.envelopes.get(row) {
                Some(envelope) => self.has_early_message |= !envelope.is_one_sided,
                None => self.has_early_link |= !links.inferred,
            }
        }
    }

    fn add_meeting(&mut self, key: (u64, u32), meeting: Meeting) {
        let known = self.meetings.entry(key).or_insert(meeting);
        known.last_in = known.last_in.max(meeting.last_in);
        known.first_out = known.first_out.min(meeting.first_out);
    }

    /// Gives the communicators numbers on which all pieces agree, so that these can be merged.
    pub fn identify(&mut self, identity: impl Fn(u32) -> u64) {
        let rekey =
            |((communicator, instance), meeting)| ((identity(communicator as u32), instance), meeting);
        self.meetings = std::mem::take(&mut self.meetings).into_iter().map(rekey).collect();
    }

    pub fn merge(&mut self, other: Self) {
        self.has_early_message |= other.has_early_message;
        self.has_early_link |= other.has_early_link;
        other.meetings.into_iter().for_each(|(key, meeting)| self.add_meeting(key, meeting));
    }

    pub fn cause(&self, catalog: &Catalog) -> Option<&'static str> {
        let calls_mpi = || catalog.names.ids().any(|name| MpiFunction::named(&catalog.names[name]).is_some());
        if catalog.time_unit.is_logical() {
            None
        } else if self.has_early_message {
            Some("a message arrives before it is sent")
        } else if self.has_early_link && calls_mpi() {
            Some("a link ends before it starts")
        } else if self.meetings.values().any(|meeting| meeting.first_out < meeting.last_in) {
            Some("a rank leaves a collective before another enters it")
        } else {
            None
        }
    }
}

fn waits_for_all(part: &Collective, catalog: &Catalog, tracks: &[States]) -> bool {
    let is_between_groups =
        catalog.communicators.get(&part.communicator).is_some_and(|own| own.is_between_groups);
    let has_data = part.volume.is_none_or(|volume| volume.sent > 0 && volume.received > 0);
    let may_skip_members = || {
        function_at(part.container, part.start, catalog, tracks)
            .is_some_and(|own| own.quirk == Quirk::MaySkipMembers)
    };
    match part.pattern {
        _ if is_between_groups => false,
        Pattern::Barrier => true,
        Pattern::AllToAll => has_data && !may_skip_members(),
        _ => false,
    }
}

/// That of the last call that a container has entered by a time.
fn function_at(
    container: ContainerId,
    time: f64,
    catalog: &Catalog,
    tracks: &[States],
) -> Option<MpiFunction> {
    let states = tracks.get(tracks.partition_point(|own| own.key.container < container))?;
    let row = states.start.partition_point(|&start| start <= time).checked_sub(1)?;
    MpiFunction::named(&catalog.names[states.value[row]]).filter(|_| states.key.container == container)
}

/// Signs that an input which does not state its collectives is cut off within one.
#[derive(Clone, Default, Serialize, Deserialize)]
struct CutDoubts {
    has_stated_collectives: bool,
    /// When each thread entered its last MPI call.
    last_calls: BTreeMap<ContainerId, f64>,
    turns: BTreeMap<NameId, BTreeMap<ContainerId, Turns>>,
    /// For each name so far.
    #[serde(skip)]
    roles: Vec<Option<Role>>,
}

/// One thread's calls of one collective function.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Turns {
    count: u64,
    last_end: f64,
}

impl CutDoubts {
    fn add(&mut self, catalog: &Catalog, tables: &Tables) {
        self.has_stated_collectives |= !tables.collectives.is_empty();
        if self.has_stated_collectives {
            return;
        }
        let fresh = (self.roles.len()..catalog.names.ids().len()).map(|name| NameId(name as u32));
        self.roles.extend(fresh.map(|name| Some(MpiFunction::named(&catalog.names[name])?.role)));
        tables.states.iter().for_each(|states| self.add_states(states));
    }

    fn add_states(&mut self, states: &States) {
        let role = |row: usize| self.roles[states.value[row].0 as usize];
        // An open state comes again in the next batch.
        let has_ended = |&row: &usize| !states.is_open(row);
        let container = states.key.container;
        for row in
            (0..states.len()).filter(|&row| matches!(role(row), Some(Role::Collective(_)))).filter(has_ended)
        {
            let turns = self.turns.entry(states.value[row]).or_default().entry(container).or_default();
            *turns = Turns { count: turns.count + 1, last_end: states.end[row] };
        }
        if let Some(row) = (0..states.len()).rfind(|&row| role(row).is_some()) {
            self.last_calls.insert(container, states.start[row]);
        }
    }

    /// The other must have other threads, and the same ids of names.
    fn merge(&mut self, other: Self) {
        self.has_stated_collectives |= other.has_stated_collectives;
        self.last_calls.extend(other.last_calls);
        for (function, callers) in other.turns {
            self.turns.entry(function).or_default().extend(callers);
        }
    }

    fn cause(&self) -> Option<&'static str> {
        let may_be_cut = |callers: &BTreeMap<ContainerId, Turns>| {
            let common = callers.values().map(|own| own.count).min().unwrap_or(0);
            let further = callers.values().filter(|own| own.count > common);
            let mut lacking = callers.iter().filter(|(_, own)| own.count == common);
            (further.map(|own| own.last_end).reduce(f64::min))
                .is_some_and(|end| lacking.all(|(thread, _)| self.last_calls[thread] <= end))
        };
        (!self.has_stated_collectives && self.turns.values().any(may_be_cut))
            .then_some("the trace may end before all ranks have entered a collective")
    }
}

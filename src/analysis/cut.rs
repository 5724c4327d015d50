//! Cuts a run down to some time, ranks and state types.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::ranks::Ranks;
use crate::error::{Error, Result};
use crate::model::{
    Act, Anomaly, Catalog, ContainerId, Digests, Kind, Links, Operation, Run, Tables, TypeId,
    number_instances,
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Cut {
    /// Only what ends at TIME or later; states and variables are clipped
    pub start: Option<f64>,
    /// Only what starts at TIME or earlier
    pub end: Option<f64>,
    /// Only these ranks, such as 0,4-7, and the messages among them
    pub rank: Option<Ranks>,
    /// Only states of the type of this name; may be repeated
    pub types: Vec<String>,
}

/// The times from `--start` to `--end`.
pub(crate) fn window(start: Option<f64>, end: Option<f64>) -> Result<(f64, f64)> {
    let (start, end) = (start.unwrap_or(f64::NEG_INFINITY), end.unwrap_or(f64::INFINITY));
    (start <= end)
        .then_some((start, end))
        .ok_or_else(|| Error::Usage("--start must not be later than --end".into()))
}

/// A cut, ready to be applied to the rows of one run.
pub(crate) struct Scissors {
    from: f64,
    to: f64,
    containers: Vec<bool>,
    /// For each container.
    ranks: Vec<Option<u32>>,
    types: Vec<bool>,
}

impl Cut {
    /// None if all is kept.
    pub fn scissors(&self, catalog: &Catalog) -> Result<Option<Scissors>> {
        let (from, to) = window(self.start, self.end)?;
        let mut types = vec![self.types.is_empty(); catalog.types.len()];
        for name in &self.types {
            let is_named = |&id: &usize| {
                catalog.types[id].kind == Kind::State
                    && catalog.names[catalog.types[id].name].eq_ignore_ascii_case(name.as_bytes())
            };
            let named = Vec::from_iter((0..types.len()).filter(is_named));
            if named.is_empty() {
                return Err(Error::Usage(format!(
                    "no state has the type '{name}'; `ranklens summary --json` lists them"
                )));
            }
            named.into_iter().for_each(|id| types[id] = true);
        }
        let containers = Ranks::choose(self.rank.as_ref(), catalog)?;
        let cuts = self.start.or(self.end).is_some() || self.rank.is_some() || !self.types.is_empty();
        let ranks = catalog.containers.iter().map(|own| own.rank).collect();
        Ok(cuts.then_some(Scissors { from, to, containers, ranks, types }))
    }
}

/// What never ended is still under way in every later window.
fn until(end: f64) -> f64 {
    if end.is_nan() { f64::INFINITY } else { end }
}

impl Scissors {
    fn keeps(&self, container: ContainerId, start: f64, end: f64) -> bool {
        self.containers[container.index()] && start.max(end) >= self.from && start.min(end) <= self.to
    }

    fn rows(&self, container: ContainerId, start: &[f64], end: &[f64]) -> Vec<usize> {
        (0..start.len()).filter(|&row| self.keeps(container, start[row], end[row])).collect()
    }

    fn clip<'a>(&self, times: impl IntoIterator<Item = &'a mut f64>) {
        times.into_iter().for_each(|time| *time = time.clamp(self.from, self.to));
    }

    pub fn cut_run(&self, run: &mut Run) {
        self.cut_tables(&mut run.tables);
        self.cut_catalog(&mut run.catalog);
        number_instances(&mut run.tables.collectives);
        run.settled = Default::default();
    }

    pub fn cut_catalog(&self, catalog: &mut Catalog) {
        self.clip(catalog.containers.iter_mut().flat_map(|own| [&mut own.start, &mut own.end]));
    }

    pub fn cut_tables(&self, tables: &mut Tables) {
        tables.states.retain_mut(|states| {
            *states = states.select(&self.rows(states.key.container, &states.start, &states.end));
            self.clip(states.start.iter_mut().chain(&mut states.end));
            states.len() > 0 && self.types[states.key.type_id.0 as usize]
        });
        tables.variables.retain_mut(|steps| {
            *steps = steps.select(&self.rows(steps.key.container, &steps.start, &steps.end));
            self.clip(steps.start.iter_mut().chain(&mut steps.end));
            steps.len() > 0
        });
        tables.events.retain_mut(|events| {
            *events = events.select(&self.rows(events.key.container, &events.time, &events.time));
            events.len() > 0
        });
        tables.links.retain_mut(|links| {
            let is_kept = |&row: &usize| {
                self.keeps(links.from[row], links.start[row], links.start[row])
                    && self.keeps(links.to[row], links.end[row], links.end[row])
            };
            let (whole, broken): (Vec<_>, Vec<_>) = (0..links.len()).partition(is_kept);
            let ends = broken.into_iter().filter_map(|row| self.ends_of(links, row)).flatten();
            tables.operations.extend(ends.filter(|own| self.keeps_operation(own)));
            let mut kept = links.blank();
            kept.copy(links, whole);
            *links = kept;
            links.len() > 0
        });
        tables.choices.retain(|choice| self.keeps(choice.container, choice.time, choice.time));
        tables.polls.retain(|poll| self.keeps(poll.container, poll.time, poll.time));
        self.clip(tables.polls.iter_mut().map(|poll| &mut poll.since));
        tables.operations.retain(|own| self.keeps_operation(own));
        tables.collectives.retain(|part| self.keeps(part.container, part.start, until(part.end)));
        tables.leave_open_after(self.to);
        self.cut_samples(tables);
        self.cut_stretches(tables);
        tables.phases.retain(|phase| self.keeps(phase.container, phase.start, phase.end));
        self.clip(tables.phases.iter_mut().flat_map(|phase| [&mut phase.start, &mut phase.end]));
    }

    /// A sample keeps the part of its weight that lies within the window.
    fn cut_samples(&self, tables: &mut Tables) {
        let chosen = tables.samples.iter().filter(|sample| self.containers[sample.container.index()]);
        tables.samples = chosen.filter_map(|sample| sample.within(self.from, self.to)).collect();
    }

    /// What was used or counted in a stretch cannot be divided, so one that crosses an edge goes.
    fn cut_stretches(&self, tables: &mut Tables) {
        let crossing = tables.stretches.iter().filter(|own| own.start < self.from && own.end >= self.from);
        let ends = HashMap::from_iter(crossing.map(|own| (own.container, own.end)));
        tables.counts.retain(|count| {
            let has_crossed = count.stack.is_none() && ends.get(&count.container) == Some(&count.time);
            self.keeps(count.container, count.time, count.time) && !has_crossed
        });
        tables.stretches.retain(|own| {
            self.keeps(own.container, own.start, own.start) && self.keeps(own.container, own.end, own.end)
        });
    }

    fn keeps_operation(&self, own: &Operation) -> bool {
        self.keeps(own.container, own.start, until(own.end))
    }

    /// A send whose completion is unknown must not be under way for ever.
    fn ends_of(&self, links: &Links, row: usize) -> Option<[Operation; 2]> {
        let [mut send, receive] = ends_of(links, row, &self.ranks)?;
        if !send.has_ended() && receive.end < self.from {
            send.end = send.start;
        }
        Some([send, receive])
    }

    /// The anomalies of a trace come with the type of their track.
    pub fn cut_anomalies(&self, block: &mut Vec<Anomaly>, type_id: Option<TypeId>) {
        let is_chosen = type_id.is_none_or(|id| self.types[id.0 as usize]);
        block.retain(|own| is_chosen && self.keeps(own.container, own.start, own.start + own.duration));
    }
}

/// The send and the receive of a message. Where a cut parts them, what is kept stays as an operation
/// without a partner, so that its call is known to have waited for more than the cut shows.
pub(crate) fn ends_of(links: &Links, row: usize, ranks: &[Option<u32>]) -> Option<[Operation; 2]> {
    let (link, envelope) = (links.get(row), links.envelopes.get(row).filter(|own| !own.is_one_sided)?);
    let begun = |act, container, time, peer: ContainerId| Operation {
        peer: ranks[peer.index()],
        communicator: envelope.communicator,
        tag: envelope.tag,
        bytes: link.bytes.unwrap_or(0),
        ..Operation::new(act, container, time)
    };
    let send = Operation {
        finisher: envelope.finisher,
        end: envelope.send_done,
        digests: Digests { sent: envelope.digests.sent, ..Digests::default() },
        ..begun(Act::Send, link.from, link.start, link.to)
    };
    let receive = Operation {
        finisher: link.to,
        chosen: envelope.chosen,
        end: link.end,
        wildcard: envelope.wildcard,
        digests: Digests { received: envelope.digests.received, ..Digests::default() },
        ..begun(Act::Receive, envelope.poster, envelope.posted, link.from)
    };
    Some([send, receive])
}

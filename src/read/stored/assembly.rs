//! The tables of a run, from rows in any order.

use foldhash::HashMap;

use super::StoredRow;
use crate::model::{
    Catalog, Choice, Collective, Count, Envelope, Events, Fact, Link, LinkRef, Links, Location, Operation,
    Phase, Poll, Sample, Seam, States, Stored, Stretch, Tables, TrackKey, Variables, select,
};

/// Blocks of links are worked on in parallel.
const BLOCK_ROWS: usize = 1 << 15;

/// A row that makes no sense gives None, and changes nothing.
#[derive(Default)]
pub(in crate::read) struct Assembly {
    states: HashMap<TrackKey, Placed<States>>,
    events: HashMap<TrackKey, Events>,
    variables: HashMap<TrackKey, Variables>,
    links: Placed<Vec<Links>>,
    collectives: Placed<Vec<Collective>>,
    choices: Placed<Vec<Choice>>,
    polls: Placed<Vec<Poll>>,
    operations: Placed<Vec<Operation>>,
    samples: Placed<Vec<Sample>>,
    stretches: Placed<Vec<Stretch>>,
    counts: Placed<Vec<Count>>,
    phases: Placed<Vec<Phase>>,
}

/// The places where rows belong. One that names none stays after the row before it.
#[derive(Default)]
struct Positions(Vec<u64>);

#[derive(Default)]
struct Placed<T> {
    rows: T,
    positions: Positions,
}

impl Positions {
    fn push(&mut self, position: Option<u64>) {
        self.0.push(position.or(self.0.last().copied()).unwrap_or(0));
    }

    /// None if the rows are in order.
    fn order(&self) -> Option<Vec<usize>> {
        (!self.0.is_sorted()).then(|| {
            let mut order = Vec::from_iter(0..self.0.len());
            order.sort_by_key(|&row| self.0[row]);
            order
        })
    }
}

impl<T: Fact + Copy> Placed<Vec<T>> {
    fn add(&mut self, row: &impl StoredRow, catalog: &mut Catalog) -> Option<()> {
        let (fact, position) = (T::read(row, catalog)?, row.whole("position"));
        row.check()?;
        self.rows.push(fact);
        self.positions.push(position);
        Some(())
    }

    fn in_order(self) -> Vec<T> {
        match self.positions.order() {
            Some(order) => select(&self.rows, &order),
            None => self.rows,
        }
    }

    fn by_container_and_time(self) -> Vec<T> {
        let mut rows = self.in_order();
        rows.sort_by(|a, b| a.container().cmp(&b.container()).then(a.time().total_cmp(&b.time())));
        rows
    }
}

impl Assembly {
    pub const FACTS: [&str; 8] = [
        Collective::TABLE,
        Choice::TABLE,
        Poll::TABLE,
        Operation::TABLE,
        Sample::TABLE,
        Stretch::TABLE,
        Count::TABLE,
        Phase::TABLE,
    ];

    pub fn add(&mut self, table: &str, row: &impl StoredRow, catalog: &mut Catalog) -> Option<()> {
        match table {
            "states" => self.add_state(row, catalog),
            "events" => self.add_event(row, catalog),
            "variables" => self.add_step(row, catalog),
            "links" => self.add_link(row, catalog),
            Collective::TABLE => self.collectives.add(row, catalog),
            Choice::TABLE => self.choices.add(row, catalog),
            Poll::TABLE => self.polls.add(row, catalog),
            Operation::TABLE => self.operations.add(row, catalog),
            Sample::TABLE => self.samples.add(row, catalog),
            Stretch::TABLE => self.stretches.add(row, catalog),
            Count::TABLE => self.counts.add(row, catalog),
            Phase::TABLE => self.phases.add(row, catalog),
            _ => None,
        }
    }

    pub fn add_state(&mut self, row: &impl StoredRow, catalog: &mut Catalog) -> Option<()> {
        let (key, value) = (row.track(catalog)?, row.name("value", &mut catalog.names)?);
        let (start, end) = (row.time("start")?, row.time("end")?);
        let (depth, position) = (row.whole("depth")?, row.whole("position"));
        let location = Location::read(row, catalog)?;
        row.check()?;
        let Placed { rows: states, positions } = self.states.entry(key).or_default();
        let added = states.push(start, end, value, depth);
        positions.push(position);
        if location.is_known() {
            states.location.resize(added, Location::default());
            states.location.push(location);
        }
        row.add_fields(&mut states.fields, added, &mut catalog.names);
        Some(())
    }

    pub fn add_event(&mut self, row: &impl StoredRow, catalog: &mut Catalog) -> Option<()> {
        let (key, value) = (row.track(catalog)?, row.name("value", &mut catalog.names)?);
        let time = row.time("time")?;
        row.check()?;
        let events = self.events.entry(key).or_default();
        row.add_fields(&mut events.fields, events.time.len(), &mut catalog.names);
        events.push(time, value);
        Some(())
    }

    /// A step without an end lasts until the next, or else as long as its container.
    pub fn add_step(&mut self, row: &impl StoredRow, catalog: &mut Catalog) -> Option<()> {
        let (key, value) = (row.track(catalog)?, row.real("value"));
        let (start, end) = (row.time("start")?, row.time("end"));
        row.check()?;
        let steps = self.variables.entry(key).or_default();
        row.add_fields(&mut steps.fields, steps.start.len(), &mut catalog.names);
        steps.start.push(start);
        steps.end.push(end.unwrap_or(f64::NAN));
        steps.value.push(value.unwrap_or(f64::NAN));
        Some(())
    }

    pub fn add_link(&mut self, row: &impl StoredRow, catalog: &mut Catalog) -> Option<()> {
        let mut kind = Links::new(row.track(catalog)?);
        kind.inferred = row.flag("inferred").unwrap_or(false);
        kind.starts_state = row.flag("starts_state").unwrap_or(false);
        let envelope = if row.time("posted").is_some() { Some(Envelope::read(row, catalog)?) } else { None };
        let link = Link {
            start: row.time("start")?,
            end: row.time("end")?,
            value: row.name("value", &mut catalog.names)?,
            from: row.container("sender_id", catalog)?,
            to: row.container("receiver_id", catalog)?,
            bytes: row.whole("bytes"),
        };
        let (key, position) = (row.text("key").unwrap_or_default(), row.whole("position"));
        row.check()?;
        let Placed { rows: blocks, positions } = &mut self.links;
        let links = block_like(&kind, envelope.is_some(), blocks);
        let added = links.push(&link, key.as_bytes());
        links.envelopes.extend(envelope);
        positions.push(position);
        row.add_fields(&mut links.fields, added, &mut catalog.names);
        Some(())
    }

    /// None if the depths of a track make no tree.
    pub fn finish(self, catalog: &Catalog) -> Option<Tables> {
        let variables = self.variables.into_iter().map(|(key, steps)| finish_steps(key, steps, catalog));
        let mut tables = Tables {
            states: self.states.into_iter().map(finish_states).collect::<Option<_>>()?,
            events: self.events.into_iter().map(|(key, events)| Events { key, ..events }).collect(),
            variables: variables.collect(),
            links: finish_links(self.links),
            collectives: self.collectives.in_order(),
            choices: self.choices.in_order(),
            polls: self.polls.in_order(),
            operations: self.operations.in_order(),
            samples: self.samples.by_container_and_time(),
            stretches: self.stretches.by_container_and_time(),
            counts: self.counts.by_container_and_time(),
            phases: self.phases.by_container_and_time(),
            ..Tables::default()
        };
        tables.sort_tracks();
        Some(tables)
    }
}

/// The last block if it can take another row of this kind, and else a new one.
fn block_like<'a>(kind: &Links, has_envelope: bool, blocks: &'a mut Vec<Links>) -> &'a mut Links {
    let fits = |last: &Links| {
        (last.key, last.inferred, last.starts_state) == (kind.key, kind.inferred, kind.starts_state)
            && last.envelopes.is_empty() != has_envelope
            && last.len() < BLOCK_ROWS
    };
    if !blocks.last().is_some_and(fits) {
        blocks.push(kind.blank());
    }
    blocks.last_mut().expect("there is a block")
}

fn finish_links(Placed { rows: blocks, positions }: Placed<Vec<Links>>) -> Vec<Links> {
    let Some(order) = positions.order() else { return blocks };
    let (rows, mut sorted) = (Vec::from_iter(LinkRef::all(&blocks)), Vec::new());
    for LinkRef { block, row } in select(&rows, &order) {
        let source = &blocks[block as usize];
        block_like(source, !source.envelopes.is_empty(), &mut sorted).copy(source, [row as usize]);
    }
    sorted
}

fn finish_states(
    (key, Placed { rows: mut states, positions }): (TrackKey, Placed<States>),
) -> Option<States> {
    if !states.location.is_empty() {
        states.location.resize(states.len(), Location::default());
    }
    if let Some(order) = positions.order() {
        states = states.select(&order);
    }
    let is_tree = states.depth[0] == 0 && states.depth.is_sorted_by(|&above, &depth| depth <= above + 1);
    is_tree.then_some(States { key, seam: Seam::default(), ..states })
}

fn finish_steps(key: TrackKey, mut steps: Variables, catalog: &Catalog) -> Variables {
    if !steps.start.is_sorted() {
        let mut order = Vec::from_iter(0..steps.len());
        order.sort_by(|&a, &b| steps.start[a].total_cmp(&steps.start[b]));
        steps = steps.select(&order);
    }
    for row in 0..steps.len() {
        if steps.end[row].is_nan() {
            steps.end[row] = steps.start.get(row + 1).copied().unwrap_or(catalog[key.container].end);
        }
    }
    Variables { key, ..steps }
}

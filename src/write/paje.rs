//! A Paje trace that pj_dump accepts: sorted, and with a hierarchy of types that fits its containers.

use std::io::{self, Write};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::{ContainerId, Kind, NameId, Run, Side, States, TimeUnit, TrackKey};
use crate::model::{LinkRef, links_by_container};

const EVENTS: [(&str, &str); 13] = [
    ("DefineContainerType", "Alias Type Name"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineEventType", "Alias Type Name"),
    ("DefineVariableType", "Alias Type Name Color"),
    ("DefineLinkType", "Alias Type Name StartContainerType EndContainerType"),
    ("CreateContainer", "Time Alias Type Container Name"),
    ("DestroyContainer", "Time Type Name"),
    ("PushState", "Time Type Container Value"),
    ("PopState", "Time Type Container"),
    ("NewEvent", "Time Type Container Value"),
    ("SetVariable", "Time Type Container Value"),
    ("StartLink", "Time Type Container Value StartContainer Key"),
    ("EndLink", "Time Type Container Value EndContainer Key"),
];

/// A line's time, what orders it within an instant, and its text.
type Line = (f64, u8, String);
type Lines<'a> = Box<dyn Iterator<Item = Line> + 'a>;

/// Each type by its kind, its parent, its name, and for a link the types of its ends. Its alias is its index plus one.
type Types = IndexMap<(Kind, usize, NameId, [usize; 2]), ()>;

/// Paje has no escapes, and pj_dump no empty text.
fn quoted(run: &Run, name: NameId) -> String {
    let text = run.catalog.names.text(name).replace('"', "'").replace(['\n', '\r'], " ");
    format!("\"{}\"", if text.is_empty() { " " } else { &text })
}

/// The root's alias is 0, and no other may look like a name.
fn alias(letter: char, number: usize) -> String {
    if number == 0 { "0".into() } else { format!("_{letter}{number}") }
}

fn pushes_and_pops<'a>(run: &'a Run, states: &'a States, place: String) -> impl Iterator<Item = Line> + 'a {
    let (mut open, mut next) = (Vec::new(), 0);
    std::iter::from_fn(move || {
        if open.len() > states.depth.get(next).map_or(0, |&depth| depth as usize) {
            return open.pop().map(|end| (end, 1, format!("8 {end} {place}")));
        }
        let (start, row) = (*states.start.get(next)?, next);
        open.push(states.end[row]);
        next += 1;
        Some((start, 1, format!("7 {start} {place} {}", quoted(run, states.value[row]))))
    })
}

pub(crate) fn write_paje(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let (catalog, tables, order) = (&run.catalog, &run.tables, run.catalog.preorder());
    let (mut types, mut type_of) = (Types::new(), vec![0; catalog.containers.len()]);
    let mut type_for = |kind, parent, name, ends| types.insert_full((kind, parent, name, ends), ()).0 + 1;
    let (mut created, mut destroyed) = (Vec::<Line>::new(), Vec::<Line>::new());
    for &id in &order[1..] {
        let (own, parent) = (&catalog[id], catalog[id].parent.unwrap_or_default().index());
        type_of[id.index()] = type_for(Kind::Container, type_of[parent], catalog[own.type_id].name, [0; 2]);
        let (name, type_alias) = (alias('c', id.index()), alias('t', type_of[id.index()]));
        created.push((
            own.start,
            0,
            format!("5 {} {name} {type_alias} {} {}", own.start, alias('c', parent), quoted(run, own.name)),
        ));
        destroyed.push((own.end, 2, format!("6 {} {type_alias} {name}", own.end)));
    }
    destroyed.reverse();
    let mut streams = Vec::from_iter(
        [created, destroyed]
            .map(|lines| Box::new(lines.into_iter().sorted_by(|a, b| a.0.total_cmp(&b.0))) as Lines),
    );
    let mut place = |kind, key: TrackKey| {
        format!(
            "{} {}",
            alias('t', type_for(kind, type_of[key.container.index()], catalog[key.type_id].name, [0; 2])),
            alias('c', key.container.index())
        )
    };
    for states in &tables.states {
        streams.push(Box::new(pushes_and_pops(run, states, place(Kind::State, states.key))));
    }
    for events in &tables.events {
        let place = place(Kind::Event, events.key);
        streams.push(Box::new(
            events
                .time
                .iter()
                .zip(&events.value)
                .map(move |(&time, &value)| (time, 1, format!("9 {time} {place} {}", quoted(run, value)))),
        ));
    }
    for steps in &tables.variables {
        let place = place(Kind::Variable, steps.key);
        streams.push(Box::new(
            steps
                .start
                .iter()
                .zip(&steps.value)
                .map(move |(&time, value)| (time, 1, format!("10 {time} {place} {value}"))),
        ));
    }
    let link_type = |key: TrackKey, ends: [ContainerId; 2]| {
        (Kind::Link, 0, catalog[key.type_id].name, ends.map(|end| type_of[end.index()]))
    };
    tables.links.iter().for_each(|links| {
        links.iter().for_each(|link| _ = types.insert(link_type(links.key, [link.from, link.to]), ()))
    });
    for (side, code) in [(Side::Start, 11), (Side::End, 12)] {
        let line = |container: usize, at: LinkRef| -> Line {
            let (link, time) = (at.get(run), at.time(run, side));
            let own = types
                .get_index_of(&link_type(tables.links[at.block as usize].key, [link.from, link.to]))
                .unwrap_or(0)
                + 1;
            (
                time,
                1,
                format!(
                    "{code} {time} {} 0 {} {} {}_{}",
                    alias('t', own),
                    quoted(run, link.value),
                    alias('c', container),
                    at.block,
                    at.row
                ),
            )
        };
        let lists = links_by_container(run, side).into_iter().enumerate();
        streams.extend(lists.map(|(container, list)| {
            Box::new(Vec::from_iter(list.into_iter().map(|at| line(container, at))).into_iter()) as Lines
        }));
    }

    writeln!(out, "{}{}", TimeUnit::PAJE_COMMENT, run.time_unit().name())?;
    for (id, (name, fields)) in EVENTS.iter().enumerate() {
        let kind = |field| match field {
            "Time" => "date",
            "Color" => "color",
            "Value" if id == 10 => "double",
            _ => "string",
        };
        writeln!(
            out,
            "%EventDef Paje{name} {id}\n{}%EndEventDef",
            fields.split(' ').map(|field| format!("% {field} {}\n", kind(field))).join("")
        )?;
    }
    let mut seen = foldhash::HashMap::<_, usize>::default();
    for (index, &(kind, parent, name, [from, to])) in (1..).zip(types.keys()) {
        let (code, more) = match kind {
            Kind::Container => (0, String::new()),
            Kind::State => (1, String::new()),
            Kind::Event => (2, String::new()),
            Kind::Variable => (3, " \"0 0.45 0.7\"".into()),
            Kind::Link => (4, format!(" {} {}", alias('t', from), alias('t', to))),
        };
        // pj_dump wants the names of types to differ.
        let count = *seen.entry(name).and_modify(|count| *count += 1).or_insert(1);
        let name = if count == 1 {
            quoted(run, name)
        } else {
            format!("{} ({count})\"", quoted(run, name).trim_end_matches('"'))
        };
        writeln!(out, "{code} {} {} {name}{more}", alias('t', index), alias('t', parent))?;
    }
    streams
        .into_iter()
        .kmerge_by(|a, b| (a.0, a.1) < (b.0, b.1))
        .try_for_each(|(_, _, line)| writeln!(out, "{line}"))
}

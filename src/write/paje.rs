//! A Paje trace that pj_dump accepts: sorted, and with a hierarchy of types that fits its containers.
//!
//! Lines that have more to say end in an extra field. A hidden row is such a field on a line that resets a
//! type without states, which no tool shows.

use std::io::{self, Write};

use indexmap::IndexSet;
use itertools::Itertools;

use super::extra::{self, Extra};
use crate::model::{
    ContainerId, EXTRA_FIELD, Events, HIDDEN_ROW, Kind, Link, LinkRef, Links, NameId, Run, Side, States,
    TimeUnit, TrackKey, TypeId, Variables, links_by_container,
};

/// An event's id is its index. Some have a second form, with one more field.
const EVENTS: [(&str, &str, Option<&str>); 18] = [
    ("DefineContainerType", "Alias Type Name", None),
    ("DefineStateType", "Alias Type Name", None),
    ("DefineEventType", "Alias Type Name", None),
    ("DefineVariableType", "Alias Type Name Color", None),
    ("DefineLinkType", "Alias Type Name StartContainerType EndContainerType", None),
    ("CreateContainer", "Time Alias Type Container Name", None),
    ("DestroyContainer", "Time Type Name", None),
    ("PushState", "Time Type Container Value", None),
    ("PopState", "Time Type Container", None),
    ("NewEvent", "Time Type Container Value", None),
    ("SetVariable", "Time Type Container Value", None),
    ("StartLink", "Time Type Container Value StartContainer Key", None),
    ("EndLink", "Time Type Container Value EndContainer Key", Some(EXTRA_FIELD)),
    ("PushState", "Time Type Container Value", Some(EXTRA_FIELD)),
    ("NewEvent", "Time Type Container Value", Some(EXTRA_FIELD)),
    ("SetVariable", "Time Type Container Value", Some(EXTRA_FIELD)),
    ("StartLink", "Time Type Container Value StartContainer Key", Some("Size")),
    ("ResetState", "Time Type Container", Some(HIDDEN_ROW)),
];

const CREATE: u8 = 5;
const DESTROY: u8 = 6;
const POP: u8 = 8;
const START_LINK: u8 = 11;
const END_LINK: u8 = 12;
const START_LINK_WITH_SIZE: u8 = 16;
const RESET: u8 = 17;

/// The ids of an event without and with an extra field.
type Forms = [u8; 2];
const PUSH: Forms = [7, 13];
const NEW_EVENT: Forms = [9, 14];
const SET_VARIABLE: Forms = [10, 15];

/// The alias of the type that hidden rows reset.
const HIDDEN_TYPE: &str = "_hidden";

/// What orders the lines of one instant.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Turn {
    Create,
    Hidden,
    Change,
    Destroy,
}

struct Line {
    time: f64,
    turn: Turn,
    text: String,
}

type Lines<'a> = Box<dyn Iterator<Item = Line> + 'a>;

/// A type of the run, in one place of the hierarchy. Paje's types are numbered from 1, and 0 is the root's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PajeType {
    kind: Kind,
    source: TypeId,
    parent: usize,
    /// For a link, the types of its ends.
    ends: [usize; 2],
}

pub(crate) fn write_paje(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let writer = Writer::new(run);
    writeln!(out, "{}{}", TimeUnit::PAJE_COMMENT, run.time_unit().name())?;
    define_events(out)?;
    writer.define_types(out)?;
    let (start, mut latest) = run.span();
    for row in extra::outline(run) {
        writeln!(out, "{}", hidden(start, row).text)?;
    }
    for line in writer.streams().into_iter().kmerge_by(|a, b| (a.time, a.turn) < (b.time, b.turn)) {
        latest = latest.max(line.time);
        writeln!(out, "{}", line.text)?;
    }
    writeln!(out, "{}", hidden(latest, extra::last_row(run)).text)
}

fn define_events(out: &mut dyn Write) -> io::Result<()> {
    for (id, (name, fields, further)) in EVENTS.into_iter().enumerate() {
        writeln!(out, "%EventDef Paje{name} {id}")?;
        for field in fields.split(' ').chain(further) {
            let kind = match (name, field) {
                (_, "Time") => "date",
                (_, "Color") => "color",
                (_, "Size") | ("SetVariable", "Value") => "double",
                _ => "string",
            };
            writeln!(out, "% {field} {kind}")?;
        }
        writeln!(out, "%EndEventDef")?;
    }
    Ok(())
}

/// Paje has no escapes, so the JSON has apostrophes for its quotes, and codes for both within its texts.
fn field(extra: Extra) -> String {
    let json = serde_json::Value::Object(extra.0).to_string();
    let coded = json.replace(r"\\", r"\u005c").replace(r#"\""#, r"\u0022").replace('\'', r"\u0027");
    format!("\"{}\"", coded.replace('"', "'"))
}

fn hidden(time: f64, row: Extra) -> Line {
    Line { time, turn: Turn::Hidden, text: format!("{RESET} {time} {HIDDEN_TYPE} 0 {}", field(row)) }
}

fn change([plain, extended]: Forms, time: f64, fields: String, extra: Extra) -> Line {
    let text = if extra.0.is_empty() {
        format!("{plain} {time} {fields}")
    } else {
        format!("{extended} {time} {fields} {}", field(extra))
    };
    Line { time, turn: Turn::Change, text }
}

/// The root's alias is 0, and no other may look like a name.
fn container_alias(id: ContainerId) -> String {
    if id == ContainerId::ROOT { "0".into() } else { format!("_c{}", id.0) }
}

/// A name as Paje can hold it, which has no escapes. pj_dump takes no empty text.
struct Spelling {
    quoted: String,
    /// The true name, if it differs.
    original: Option<String>,
}

struct Writer<'a> {
    run: &'a Run,
    types: IndexSet<PajeType>,
    /// The number of each container's type.
    container_types: Vec<usize>,
    /// For each block of links, how many come before it.
    first_links: Vec<usize>,
}

impl<'a> Writer<'a> {
    fn new(run: &'a Run) -> Self {
        let Run { catalog, tables, .. } = run;
        let lengths = tables.links.iter().map(Links::len);
        let first_links = lengths.scan(0, |next, rows| Some(std::mem::replace(next, *next + rows))).collect();
        let container_types = vec![0; catalog.containers.len()];
        let mut writer = Self { run, types: IndexSet::new(), container_types, first_links };
        for &id in &catalog.preorder()[1..] {
            let key =
                TrackKey { container: catalog[id].parent.unwrap_or_default(), type_id: catalog[id].type_id };
            writer.container_types[id.index()] =
                writer.types.insert_full(writer.type_of(Kind::Container, key)).0 + 1;
        }
        let states = tables.states.iter().map(|own| (Kind::State, own.key));
        let events = tables.events.iter().map(|own| (Kind::Event, own.key));
        let variables = tables.variables.iter().map(|own| (Kind::Variable, own.key));
        for (kind, key) in states.chain(events).chain(variables) {
            writer.types.insert(writer.type_of(kind, key));
        }
        for links in &tables.links {
            links.iter().for_each(|link| _ = writer.types.insert(writer.link_type(links, &link)));
        }
        writer
    }

    fn type_of(&self, kind: Kind, key: TrackKey) -> PajeType {
        PajeType {
            kind,
            source: key.type_id,
            parent: self.container_types[key.container.index()],
            ends: [0; 2],
        }
    }

    /// All links lie in the root.
    fn link_type(&self, links: &Links, link: &Link) -> PajeType {
        let ends = [link.from, link.to].map(|end| self.container_types[end.index()]);
        PajeType { kind: Kind::Link, source: links.key.type_id, parent: 0, ends }
    }

    /// It ends in the id that the run has for the type.
    fn type_alias(&self, number: usize) -> String {
        number.checked_sub(1).map_or("0".into(), |index| format!("_t{number}_{}", self.types[index].source.0))
    }

    fn alias_of(&self, own: PajeType) -> String {
        self.type_alias(self.types.get_index_of(&own).expect("all types are listed") + 1)
    }

    /// The fields Type and Container.
    fn place(&self, kind: Kind, key: TrackKey) -> String {
        format!("{} {}", self.alias_of(self.type_of(kind, key)), container_alias(key.container))
    }

    fn spell(&self, name: NameId) -> Spelling {
        let original = self.run.catalog.names.text(name);
        let text = original.replace('"', "'").replace(['\n', '\r'], " ");
        let text = if text.is_empty() { " " } else { &text };
        Spelling { quoted: format!("\"{text}\""), original: (text != original).then(|| original.into()) }
    }

    fn define_types(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut seen = foldhash::HashMap::<NameId, usize>::default();
        for (number, &PajeType { kind, source, parent, ends: [from, to] }) in (1..).zip(&self.types) {
            let (id, more) = match kind {
                Kind::Container => (0, String::new()),
                Kind::State => (1, String::new()),
                Kind::Event => (2, String::new()),
                Kind::Variable => (3, " \"0 0.45 0.7\"".into()),
                Kind::Link => (4, format!(" {} {}", self.type_alias(from), self.type_alias(to))),
            };
            // pj_dump wants the names of types to differ.
            let name = self.run.catalog[source].name;
            let count = *seen.entry(name).and_modify(|count| *count += 1).or_insert(1);
            let mut name = self.spell(name).quoted;
            if count > 1 {
                name.insert_str(name.len() - 1, &format!(" ({count})"));
            }
            writeln!(out, "{id} {} {} {name}{more}", self.type_alias(number), self.type_alias(parent))?;
        }
        writeln!(out, "1 {HIDDEN_TYPE} 0 {HIDDEN_ROW}")
    }

    /// Each is in order of time.
    fn streams(&self) -> Vec<Lines<'_>> {
        let tables = &self.run.tables;
        let mut streams = Vec::from(self.lifetimes());
        streams.push(Box::new(extra::facts(self.run).map(|(time, row)| hidden(time, row))));
        streams.extend(tables.states.iter().map(|states| self.pushes_and_pops(states)));
        streams.extend(tables.events.iter().map(|events| self.events(events)));
        streams.extend(tables.variables.iter().map(|steps| self.steps(steps)));
        for side in [Side::Start, Side::End] {
            for list in links_by_container(self.run, side) {
                streams.push(Box::new(list.into_iter().map(move |at| self.link_end(at, side))));
            }
        }
        streams
    }

    fn lifetimes(&self) -> [Lines<'_>; 2] {
        let (catalog, mut created, mut destroyed) = (&self.run.catalog, Vec::new(), Vec::new());
        for &id in &catalog.preorder()[1..] {
            let (own, alias) = (&catalog[id], container_alias(id));
            let kind = self.type_alias(self.container_types[id.index()]);
            let parent = container_alias(own.parent.unwrap_or_default());
            let text =
                format!("{CREATE} {} {alias} {kind} {parent} {}", own.start, self.spell(own.name).quoted);
            created.push(Line { time: own.start, turn: Turn::Create, text });
            destroyed.push(Line {
                time: own.end,
                turn: Turn::Destroy,
                text: format!("{DESTROY} {} {kind} {alias}", own.end),
            });
        }
        destroyed.reverse();
        [created, destroyed]
            .map(|lines| Box::new(lines.into_iter().sorted_by(|a, b| a.time.total_cmp(&b.time))) as _)
    }

    fn pushes_and_pops(&self, states: &'a States) -> Lines<'_> {
        let place = self.place(Kind::State, states.key);
        let (mut open, mut next) = (Vec::new(), 0);
        Box::new(std::iter::from_fn(move || {
            if open.len() > states.depth.get(next).map_or(0, |&depth| depth as usize) {
                let time = open.pop()?;
                return Some(Line { time, turn: Turn::Change, text: format!("{POP} {time} {place}") });
            }
            let (start, row) = (*states.start.get(next)?, next);
            open.push(states.end[row]);
            next += 1;
            let Spelling { quoted, original } = self.spell(states.value[row]);
            let extra = Extra::of_state(self.run, states, row).with("value", original);
            Some(change(PUSH, start, format!("{place} {quoted}"), extra))
        }))
    }

    fn events(&self, events: &'a Events) -> Lines<'_> {
        let place = self.place(Kind::Event, events.key);
        Box::new(events.time.iter().zip(&events.value).map(move |(&time, &value)| {
            let Spelling { quoted, original } = self.spell(value);
            change(NEW_EVENT, time, format!("{place} {quoted}"), Extra::default().with("value", original))
        }))
    }

    fn steps(&self, steps: &'a Variables) -> Lines<'_> {
        let place = self.place(Kind::Variable, steps.key);
        Box::new((0..steps.len()).filter(|&row| extra::is_shown(steps, row)).map(move |row| {
            let fields = format!("{place} {}", steps.value[row]);
            change(SET_VARIABLE, steps.start[row], fields, Extra::of_step(self.run, steps, row))
        }))
    }

    fn link_end(&self, at: LinkRef, side: Side) -> Line {
        let (links, link) = (&self.run.tables.links[at.block as usize], at.get(self.run));
        let (time, position) =
            (at.time(self.run, side), self.first_links[at.block as usize] + at.row as usize);
        let Spelling { quoted, original } = self.spell(link.value);
        let container = container_alias(if side == Side::Start { link.from } else { link.to });
        let kind = self.alias_of(self.link_type(links, &link));
        let fields = format!("{time} {kind} 0 {quoted} {container} {}_{}", at.block, at.row);
        let text = match (side, link.bytes) {
            (Side::Start, None) => format!("{START_LINK} {fields}"),
            (Side::Start, Some(bytes)) => format!("{START_LINK_WITH_SIZE} {fields} {bytes}"),
            (Side::End, _) => {
                let holder = Some(links.key.container.0).filter(|&id| id != ContainerId::ROOT.0);
                let extra = Extra::of_link(self.run, at, position).with("container_id", holder);
                format!("{END_LINK} {fields} {}", field(extra.with("value", original)))
            }
        };
        Line { time, turn: Turn::Change, text }
    }
}

//! ANACIN-X's event graphs. Each vertex becomes a call, at its logical time: the files' wall times are faulty.

use std::io::{BufRead, BufReader};

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::Input;
use super::input::CUT_OFF;
use crate::error::{Error, Result};
use crate::model::{
    Catalog, ContainerId, Kind, Link, Links, Location, NameId, Names, Pattern, Place, ProblemKind, Problems,
    Run, States, Tables, TrackKey, TypeId, mpi_operation,
};

const DEEPEST: usize = 128;
const BAD_VERTEX: &ProblemKind = &ProblemKind { name: "bad-vertex", action: "skipped it and its edges" };

#[derive(Clone, Copy, PartialEq)]
enum Attribute {
    EventType,
    LogicalTime,
    Process,
    Function,
    Stack,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    Send,
    Receive,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default)]
struct Vertex {
    role: Role,
    rank: Option<u32>,
    time: f64,
    name: Option<NameId>,
    location: Location,
}

#[derive(Default)]
struct Graph {
    catalog: Catalog,
    keys: Vec<(Vec<u8>, Attribute)>,
    /// The ids after those that count `n0`, `n1` and so on, which need no lookup.
    ids: Names,
    vertices: Vec<Vertex>,
    in_sequence: usize,
    edges: Vec<(u32, u32)>,
}

fn attribute(element: &BytesStart, name: &str, mut take: impl FnMut(&[u8])) {
    let found = element
        .attributes()
        .with_checks(false)
        .flatten()
        .find(|found| AsRef::<[u8]>::as_ref(found.key.as_ref()) == name.as_bytes());
    found.iter().for_each(|found| take(AsRef::<[u8]>::as_ref(&*found.value)));
}

impl Graph {
    /// An edge may name a vertex before it is declared.
    fn vertex(&mut self, id: &[u8]) -> usize {
        let number = id
            .strip_prefix(b"n")
            .filter(|digits| digits == b"0" || !digits.starts_with(b"0") && !digits.starts_with(b"+"));
        let number = number.and_then(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
        self.in_sequence +=
            usize::from(number == Some(self.in_sequence) && self.in_sequence == self.vertices.len());
        let index = number
            .filter(|&number| number < self.in_sequence)
            .unwrap_or_else(|| self.in_sequence + self.ids.intern(id).0 as usize);
        self.vertices.resize(self.vertices.len().max(index + 1), Vertex::default());
        index
    }

    fn attribute_with(&self, id: &[u8]) -> Option<Attribute> {
        self.keys.iter().find(|known| known.0 == id).map(|known| known.1)
    }

    /// Most of a file is `<data key="…">…</data>` in just this form. Takes one such element from
    /// the start of the text, which is much quicker than parsing it, and returns what follows.
    fn take_plain_data<'a>(&mut self, vertex: usize, text: &'a [u8]) -> Option<&'a [u8]> {
        let rest = text.trim_ascii_start().strip_prefix(b"<data key=\"")?;
        let (id, rest) = rest.split_at(rest.iter().position(|&byte| byte == b'"')?);
        let rest = rest.strip_prefix(b"\">")?;
        let (value, rest) = rest.split_at(memchr::memchr2(b'<', b'&', rest)?);
        let rest = rest.strip_prefix(b"</data>")?;
        if let Some(attribute) = self.attribute_with(id) {
            self.set(vertex, attribute, value.trim_ascii());
        }
        Some(rest)
    }

    fn declare(&mut self, key: &BytesStart) {
        let mut meaning = None;
        attribute(key, "attr.name", |name| {
            meaning = match &*name.to_ascii_lowercase() {
                b"event_type" => Some(Attribute::EventType),
                b"logical_time" => Some(Attribute::LogicalTime),
                b"process_id" => Some(Attribute::Process),
                b"mpi_function" => Some(Attribute::Function),
                b"callstack" => Some(Attribute::Stack),
                _ => None,
            }
        });
        attribute(key, "id", |id| self.keys.extend(meaning.map(|meaning| (id.to_vec(), meaning))));
    }

    fn set(&mut self, vertex: usize, attribute: Attribute, text: &[u8]) {
        let (vertex, names) = (&mut self.vertices[vertex], &mut self.catalog.names);
        let number = || fast_float2::parse::<f64, _>(text).ok().filter(|number| (0.0..4e9).contains(number));
        match attribute {
            _ if text.is_empty() => {}
            Attribute::LogicalTime => vertex.time = number().unwrap_or(0.0),
            Attribute::Process => vertex.rank = number().map(|rank| rank as u32),
            Attribute::Function => vertex.name = Some(names.intern(text)),
            Attribute::EventType => {
                let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
                vertex.role = if is("send") {
                    Role::Send
                } else if is("recv") {
                    Role::Receive
                } else {
                    Role::Other
                };
                let call = || match vertex.role {
                    Role::Send => names.intern(b"MPI_Send"),
                    Role::Receive => names.intern(b"MPI_Recv"),
                    Role::Other => names.intern(
                        &[b"MPI_", &text[..1].to_ascii_uppercase()[..], &text[1..].to_ascii_lowercase()]
                            .concat(),
                    ),
                };
                vertex.name = Some(vertex.name.unwrap_or_else(call));
            }
            Attribute::Stack => {
                // Only the executable's own addresses, which are short, are the same in every run.
                let ends = memchr::memchr_iter(b',', text).chain([text.len()]);
                let mut frames = ends
                    .scan(0, |start, end| Some(text[std::mem::replace(start, end + 1)..end].trim_ascii()));
                vertex.location.file = frames
                    .find(|address| (3..=10).contains(&address.len()))
                    .map_or(NameId::default(), |address| names.intern(address));
            }
        }
    }
}

pub(super) fn read(mut input: Input) -> Result<Run> {
    let (name, mut graph, mut problems) = (input.name.clone(), Graph::default(), Problems::default());
    let mut reader = Reader::from_reader(BufReader::with_capacity(256 << 10, &mut input));
    reader.config_mut().check_end_names = false;
    let (mut buffer, mut depth, mut vertex, mut awaited) = (Vec::new(), 0, None, None);
    let is_cut = loop {
        buffer.clear();
        let event = match reader.read_event_into(&mut buffer) {
            Ok(event) => event,
            Err(quick_xml::Error::Syntax(_)) if !graph.edges.is_empty() => break true,
            Err(error) => {
                return Err(Error::input(format_args!("{name}: byte {}", reader.error_position()), error));
            }
        };
        match &event {
            Event::Start(element) | Event::Empty(element) => {
                depth += usize::from(matches!(event, Event::Start(_)));
                awaited = None;
                match AsRef::<[u8]>::as_ref(element.local_name().as_ref()) {
                    _ if depth > DEEPEST => {
                        return Err(Error::input(
                            name,
                            "XML is nested more than 128 deep, which is the limit",
                        ));
                    }
                    b"data" => attribute(element, "key", |id| awaited = graph.attribute_with(id)),
                    b"node" => {
                        attribute(element, "id", |id| vertex = Some(graph.vertex(id)));
                        let mut stream = reader.stream();
                        let all = stream.fill_buf().map_err(|error| Error::input(&name, error))?;
                        let mut rest = all;
                        while let Some(after) = vertex.and_then(|own| graph.take_plain_data(own, rest)) {
                            rest = after;
                        }
                        let taken = all.len() - rest.len();
                        stream.consume(taken);
                    }
                    b"edge" => {
                        let mut ends = [None; 2];
                        ["source", "target"].iter().zip(&mut ends).for_each(|(side, end)| {
                            attribute(element, side, |id| *end = Some(graph.vertex(id) as u32))
                        });
                        graph.edges.extend(ends[0].zip(ends[1]));
                        vertex = None;
                    }
                    b"key" => graph.declare(element),
                    _ => {}
                }
            }
            Event::Text(text) => vertex.zip(awaited).into_iter().for_each(|(vertex, attribute)| {
                graph.set(vertex, attribute, AsRef::<[u8]>::as_ref(&**text).trim_ascii())
            }),
            Event::End(_) => (depth, awaited) = (depth.saturating_sub(1), None),
            Event::Eof => break depth > 0,
            _ => {}
        }
    };
    if is_cut {
        problems.note(CUT_OFF, Place::End, || "the XML stops before its end".into());
    }
    let unplaced = graph.vertices.iter().filter(|vertex| vertex.rank.is_none()).count();
    if unplaced == graph.vertices.len() {
        return Err(Error::input(name, "this is no event graph of ANACIN-X's: no vertex has a process_id"));
    } else if unplaced > 0 {
        problems.note_many(BAD_VERTEX, unplaced as u64, Place::End, || {
            "a vertex is not declared, or has no process_id".into()
        });
    }
    Ok(into_run(graph, problems))
}

fn into_run(Graph { mut catalog, mut vertices, edges, .. }: Graph, problems: Problems) -> Run {
    const LENGTH: f64 = 0.5;
    let mut order = Vec::from_iter((0..vertices.len()).filter(|&vertex| vertices[vertex].rank.is_some()));
    order.sort_by(|&a, &b| {
        vertices[a].rank.cmp(&vertices[b].rank).then(vertices[a].time.total_cmp(&vertices[b].time))
    });
    let rank_type = catalog.container_type("Rank", TypeId::ROOT);
    let (type_id, unnamed) =
        (catalog.named_type("Call", Kind::State, rank_type), catalog.names.intern(b"MPI_Unknown"));
    let (mut tables, mut places) = (Tables::default(), vec![None; vertices.len()]);
    let (ranks, has_locations) = (
        Vec::from_iter(vertices.iter().map(|vertex| vertex.rank)),
        vertices.iter().any(|vertex| vertex.location.is_known()),
    );
    for chain in order.chunk_by(|&a, &b| ranks[a] == ranks[b]) {
        let container = catalog.add_child(
            ContainerId::ROOT,
            rank_type,
            &format!("rank-{}", ranks[chain[0]].unwrap_or(0)),
        );
        catalog[container].rank = ranks[chain[0]];
        let mut states = States { key: TrackKey { container, type_id }, ..States::default() };
        for &index in chain {
            let vertex = &mut vertices[index];
            vertex.time = states.start.last().map_or(vertex.time, |before| vertex.time.max(before + 1.0));
            places[index] = Some((
                container,
                states.push(vertex.time, vertex.time + LENGTH, vertex.name.unwrap_or(unnamed), 0),
            ));
            states.location.extend(has_locations.then_some(vertex.location));
        }
        catalog[ContainerId::ROOT].end = catalog[ContainerId::ROOT].end.max(states.end[states.len() - 1]);
        tables.states.push(states);
    }
    catalog.fit_to(&tables.states);

    let mut links = Links::new(TrackKey {
        container: ContainerId::ROOT,
        type_id: catalog.named_type("Message", Kind::Link, TypeId::ROOT),
    });
    let (value, mut has_step) = (catalog.names.intern(b"message"), vec![false; vertices.len()]);
    for (source, target) in edges.into_iter().map(|(source, target)| (source as usize, target as usize)) {
        let (Some((from, row)), Some((to, next))) = (places[source], places[target]) else { continue };
        // A second edge to the next vertex of a rank is a message to itself.
        let is_step = from == to && next == row + 1 && !std::mem::replace(&mut has_step[source], true);
        if !is_step && (vertices[source].role, vertices[target].role) == (Role::Send, Role::Receive) {
            let link = Link {
                start: vertices[source].time,
                end: vertices[target].time + LENGTH,
                value,
                from,
                to,
                bytes: None,
            };
            links.push(&link, links.len().to_string().as_bytes());
        } else if from != to {
            // In the newer form, the edges of a reduction end at its root, and those of a broadcast start there.
            match mpi_operation(&catalog.names[vertices[source].name.unwrap_or(unnamed)])
                .and_then(|name| Pattern::of(&name))
            {
                Some(Pattern::AllToOne) => tables.roots.push((to, vertices[target].time)),
                Some(Pattern::OneToAll) => tables.roots.push((from, vertices[source].time)),
                _ => {}
            }
        }
    }
    tables.roots.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    tables.links.extend((links.len() > 0).then_some(links));
    Run { has_logical_time: true, ..Run::new("graphml", catalog, tables, problems) }
}

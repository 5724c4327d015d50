//! ANACIN-X's event graphs. Each vertex becomes a call, at its logical time: the files' wall times are faulty.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use foldhash::HashMap;
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};

use super::format::{Claim, Format, Unsettled};
use super::input::CUT_OFF;
use super::limits::DEEPEST_MARKUP;
use super::{Input, json};
use crate::error::{Error, Result};
use crate::model::{
    Catalog, ContainerId, Kind, Link, Links, Location, MpiFunction, NameId, Names, Pattern, Place,
    ProblemKind, Problems, Run, States, Tables, TimeUnit, TrackKey, TypeId,
};

const LONGEST: usize = 16 << 20;
const BAD_VERTEX: &ProblemKind = &ProblemKind { name: "bad-vertex", action: "skipped it and its edges" };
const BAD_EDGE: &ProblemKind = &ProblemKind { name: "bad-edge", action: "skipped it" };
const UNDIRECTED: &ProblemKind =
    &ProblemKind { name: "undirected-edge", action: "took it to lead from its source to its target" };

pub(super) struct GraphMl;

impl Format for GraphMl {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        let text = json::content(input.peek()?);
        Ok(Claim::surely_if(text.starts_with(b"<") && memchr::memmem::find(text, b"graphml").is_some()))
    }

    fn runs_among(&self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        files
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        read(input).map(Unsettled::from)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Attribute {
    EventType,
    LogicalTime,
    Process,
    /// Ours, for a process that is a thread of a rank.
    Owner,
    Thread,
    Function,
    Stack,
}

/// What an open element means for those directly within it.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Graph { is_undirected: bool },
    Node(usize),
    Key(Attribute),
    Default(Attribute),
    Data(usize, Attribute),
    Other,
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
    owner: Option<u32>,
    thread: Option<u32>,
    time: f64,
    name: Option<NameId>,
    /// The name that its event type suggests.
    stand_in: Option<NameId>,
    location: Location,
}

#[derive(Default)]
struct Graph {
    catalog: Catalog,
    keys: HashMap<Vec<u8>, Attribute>,
    /// The keys' defaults, which each declared vertex starts with.
    defaults: Vertex,
    /// The ids after those that count `n0`, `n1` and so on, which need no lookup.
    ids: Names,
    vertices: Vec<Vertex>,
    in_sequence: usize,
    edges: Vec<(u32, u32)>,
    problems: Problems,
}

fn attribute<T>(element: &BytesStart, name: &str, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let found = element.attributes().with_checks(false).flatten().find(|found| found.key.as_ref() == name);
    found.map(|found| take(found.value.as_bytes()))
}

/// What `&lt;` or `&#60;` stands for. An unknown reference stays as it is.
fn resolved(reference: &BytesRef) -> String {
    let letter = reference.resolve_char_ref().ok().flatten().map(String::from);
    letter
        .or_else(|| resolve_xml_entity(reference).map(String::from))
        .unwrap_or_else(|| format!("&{};", &**reference))
}

/// The number in an id such as `n12`, if it is written in the one usual way.
fn number_of(id: &[u8]) -> Option<usize> {
    let digits = id.strip_prefix(b"n").filter(|digits| matches!(digits, [b'0'] | [b'1'..=b'9', ..]))?;
    digits.iter().try_fold(0, |number: usize, digit| {
        number.checked_mul(10)?.checked_add(digit.is_ascii_digit().then(|| usize::from(digit - b'0'))?)
    })
}

/// What lies between `opening` and the next quotation mark, and what follows that.
#[inline]
fn quoted<'a, const N: usize>(text: &'a [u8], opening: &[u8; N]) -> Option<(&'a [u8], &'a [u8])> {
    let rest = text.strip_prefix(opening)?;
    let end = rest.iter().position(|&byte| byte == b'"')?;
    Some((&rest[..end], &rest[end + 1..]))
}

impl Graph {
    /// An edge may name a vertex before it is declared.
    fn vertex(&mut self, id: &[u8]) -> usize {
        let number = number_of(id);
        self.in_sequence +=
            usize::from(number == Some(self.in_sequence) && self.in_sequence == self.vertices.len());
        let index = number
            .filter(|&number| number < self.in_sequence)
            .unwrap_or_else(|| self.in_sequence + self.ids.intern(id).0 as usize);
        self.vertices.resize(self.vertices.len().max(index + 1), Vertex::default());
        index
    }

    /// Most of a file is vertices and edges in just the form that igraph writes. Taking those directly is much
    /// quicker than parsing them.
    fn take_plain_elements(&mut self, stream: &mut impl BufRead) -> io::Result<()> {
        let all = stream.fill_buf()?;
        let mut rest = all;
        while let Some(after) = self.take_plain_edge(rest).or_else(|| self.take_plain_vertex(rest)) {
            rest = after.trim_ascii_start();
        }
        let taken = all.len() - rest.len();
        stream.consume(taken);
        Ok(())
    }

    /// Returns what follows it.
    fn take_plain_edge<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let (source, rest) = quoted(text.trim_ascii_start(), b"<edge source=\"")?;
        let (target, rest) = quoted(rest, b" target=\"")?;
        let end_tag = || rest.strip_prefix(b">")?.trim_ascii_start().strip_prefix(b"</edge>");
        let rest = rest.strip_prefix(b"/>").or_else(end_tag)?;
        let edge = (self.vertex(source) as u32, self.vertex(target) as u32);
        self.edges.push(edge);
        Some(rest)
    }

    /// Returns what follows it. If it turns out not to be plain, the parser begins it anew.
    fn take_plain_vertex<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let (id, rest) = quoted(text.trim_ascii_start(), b"<node id=\"")?;
        let mut rest = rest.strip_prefix(b">")?.trim_ascii_start();
        let vertex = self.vertex(id);
        self.vertices[vertex] = self.defaults;
        while let Some((key, after)) = quoted(rest, b"<data key=\"") {
            let after = after.strip_prefix(b">")?;
            let (value, after) = after.split_at(memchr::memchr2(b'<', b'&', after)?);
            rest = after.strip_prefix(b"</data>")?.trim_ascii_start();
            if let Some(&attribute) = self.keys.get(key) {
                self.set(Some(vertex), attribute, value.trim_ascii());
            }
        }
        rest.strip_prefix(b"</node>")
    }

    fn begin(&mut self, element: &BytesStart, parent: Open) -> Open {
        match (element.local_name().as_ref(), parent) {
            ("key", _) => self.declare(element).map_or(Open::Other, Open::Key),
            ("default", Open::Key(meaning)) => Open::Default(meaning),
            ("data", Open::Node(vertex)) => attribute(element, "key", |id| self.keys.get(id).copied())
                .flatten()
                .map_or(Open::Other, |meaning| Open::Data(vertex, meaning)),
            ("graph", _) => Open::Graph {
                is_undirected: attribute(element, "edgedefault", |kind| kind == b"undirected") == Some(true),
            },
            ("node", _) => self.add_vertex(element).map_or(Open::Other, Open::Node),
            ("edge" | "hyperedge", _) => {
                self.add_edge(element, parent == Open::Graph { is_undirected: true });
                Open::Other
            }
            _ => Open::Other,
        }
    }

    fn declare(&mut self, key: &BytesStart) -> Option<Attribute> {
        let meaning = match &*attribute(key, "attr.name", <[u8]>::to_ascii_lowercase)? {
            _ if attribute(key, "for", |owner| owner != b"node" && owner != b"all") == Some(true) => {
                return None;
            }
            b"event_type" => Attribute::EventType,
            b"logical_time" => Attribute::LogicalTime,
            b"process_id" => Attribute::Process,
            b"mpi_rank" => Attribute::Owner,
            b"mpi_thread" => Attribute::Thread,
            b"mpi_function" => Attribute::Function,
            b"callstack" => Attribute::Stack,
            _ => return None,
        };
        self.keys.insert(attribute(key, "id", <[u8]>::to_vec)?, meaning);
        Some(meaning)
    }

    fn add_vertex(&mut self, node: &BytesStart) -> Option<usize> {
        let Some(vertex) = attribute(node, "id", |id| self.vertex(id)) else {
            self.problems.note(BAD_VERTEX, Place::End, || "a vertex has no id".into());
            return None;
        };
        self.vertices[vertex] = self.defaults;
        Some(vertex)
    }

    fn add_edge(&mut self, edge: &BytesStart, is_undirected: bool) {
        match ["source", "target"].map(|side| attribute(edge, side, |id| self.vertex(id) as u32)) {
            [Some(source), Some(target)] => self.edges.push((source, target)),
            _ => return self.problems.note(BAD_EDGE, Place::End, || "it lacks a source or a target".into()),
        }
        if attribute(edge, "directed", |word| matches!(word, b"false" | b"0")).unwrap_or(is_undirected) {
            self.problems.note(UNDIRECTED, Place::End, || "an edge has no direction".into());
        }
    }

    /// Sets an attribute of a vertex, or else its default.
    fn set(&mut self, vertex: Option<usize>, attribute: Attribute, text: &[u8]) {
        let vertex = vertex.map_or(&mut self.defaults, |vertex| &mut self.vertices[vertex]);
        let names = &mut self.catalog.names;
        let number = || fast_float2::parse::<f64, _>(text).ok().filter(|number| (0.0..4e9).contains(number));
        match attribute {
            _ if text.is_empty() => {}
            Attribute::LogicalTime => vertex.time = number().unwrap_or(0.0),
            Attribute::Process => vertex.rank = number().map(|rank| rank as u32),
            Attribute::Owner => vertex.owner = number().map(|rank| rank as u32),
            Attribute::Thread => vertex.thread = number().map(|thread| thread as u32),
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
                vertex.stand_in = vertex.name.is_none().then(call);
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

fn read(mut input: Input) -> Result<Run> {
    let (name, mut graph) = (input.name.clone(), Graph::default());
    let mut reader = Reader::from_reader(BufReader::with_capacity(256 << 10, &mut input).take(0));
    reader.config_mut().check_end_names = false;
    let (mut buffer, mut text, mut open, mut graphs) = (Vec::new(), String::new(), Vec::new(), 0);
    let is_cut = loop {
        buffer.clear();
        reader.get_mut().set_limit(LONGEST as u64);
        let (start, event) = (reader.buffer_position(), reader.read_event_into(&mut buffer));
        let refuse = |cause: &str| Error::input(format_args!("{name}: byte {start}"), cause);
        let event = match event {
            _ if reader.get_ref().limit() == 0 || text.len() >= LONGEST => {
                return Err(refuse("an XML tag or text reaches 16 MiB, which is the limit"));
            }
            Ok(event) => event,
            Err(quick_xml::Error::Syntax(_)) if !graph.edges.is_empty() => break true,
            Err(quick_xml::Error::Io(error)) => return Err(Error::Input(error.to_string())),
            Err(error) => {
                let detail =
                    std::error::Error::source(&error).map_or(String::new(), |cause| format!(": {cause}"));
                return Err(refuse(&format!("{error}{detail}")));
            }
        };
        let parent = open.last().copied().unwrap_or(Open::Other);
        let is_value = matches!(parent, Open::Default(_) | Open::Data(..));
        match &event {
            Event::Start(element) | Event::Empty(element) => {
                let begun = graph.begin(element, parent);
                graphs += usize::from(matches!(begun, Open::Graph { .. }) && open.len() == 1);
                open.extend(matches!(event, Event::Start(_)).then_some(begun));
                if graphs > 1 {
                    return Err(refuse("a second graph starts here; give each run a file of its own"));
                } else if open.len() > DEEPEST_MARKUP {
                    return Err(refuse("XML is nested more than 128 deep, which is the limit"));
                }
            }
            Event::Text(part) if is_value => text.push_str(part),
            Event::CData(part) if is_value => text.push_str(part),
            Event::GeneralRef(reference) if is_value => text.push_str(&resolved(reference)),
            Event::End(_) => {
                let target = match open.pop() {
                    Some(Open::Default(meaning)) => Some((None, meaning)),
                    Some(Open::Data(vertex, meaning)) => Some((Some(vertex), meaning)),
                    _ => None,
                };
                if let Some((vertex, meaning)) = target {
                    graph.set(vertex, meaning, text.trim_ascii().as_bytes());
                    text.clear();
                }
            }
            Event::Eof => break !open.is_empty(),
            _ => {}
        }
        let is_after_tag = matches!(event, Event::Start(_) | Event::Empty(_) | Event::End(_));
        if is_after_tag && matches!(open[..], [_, Open::Graph { is_undirected: false }]) {
            graph.take_plain_elements(&mut reader.stream()).map_err(|error| refuse(&error.to_string()))?;
        }
    };
    if is_cut {
        graph.problems.note(CUT_OFF, Place::End, || "the XML stops before its end".into());
    } else {
        input.note_damage(&mut graph.problems);
    }
    let unplaced = graph.vertices.iter().filter(|vertex| vertex.rank.is_none()).count();
    if unplaced == graph.vertices.len() {
        return Err(Error::input(name, "this is no event graph of ANACIN-X's: no vertex has a process_id"));
    } else if unplaced > 0 {
        graph.problems.note_many(BAD_VERTEX, unplaced as u64, Place::End, || {
            "a vertex is not declared, or has no process_id".into()
        });
    }
    Ok(into_run(graph))
}

fn into_run(Graph { mut catalog, mut vertices, edges, problems, .. }: Graph) -> Run {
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
        let Vertex { rank, owner, thread, .. } = vertices[chain[0]];
        let (rank, thread) = (owner.or(rank), thread.filter(|&thread| thread > 0));
        let suffix = thread.map_or(String::new(), |thread| format!("-thread-{thread}"));
        let container =
            catalog.add_child(ContainerId::ROOT, rank_type, &format!("rank-{}{suffix}", rank.unwrap_or(0)));
        catalog[container].rank = rank;
        catalog[container].thread = thread;
        let mut states = States { key: TrackKey { container, type_id }, ..States::default() };
        for &index in chain {
            let vertex = &mut vertices[index];
            vertex.name = vertex.name.or(vertex.stand_in);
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

    let (key, value) = catalog.message_track();
    let (mut links, mut has_step) = (Links::new(key), vec![false; vertices.len()]);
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
            match MpiFunction::named(&catalog.names[vertices[source].name.unwrap_or(unnamed)])
                .and_then(|function| function.pattern)
            {
                Some(Pattern::AllToOne) => tables.roots.push((to, vertices[target].time)),
                Some(Pattern::OneToAll) => tables.roots.push((from, vertices[source].time)),
                _ => {}
            }
        }
    }
    tables.roots.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    tables.links.extend((links.len() > 0).then_some(links));
    catalog.time_unit = TimeUnit::Logical;
    Run::new("graphml", catalog, tables, problems)
}

//! Collects the vertices and edges that the elements of a file declare.

use std::io::{self, BufRead};

use foldhash::HashMap;
use quick_xml::events::BytesStart;

use crate::model::{Catalog, Location, NameId, Names, Place, ProblemKind, Problems};

pub(super) const BAD_VERTEX: &ProblemKind =
    &ProblemKind { name: "bad-vertex", action: "skipped it and its edges" };
const BAD_EDGE: &ProblemKind = &ProblemKind { name: "bad-edge", action: "skipped it" };
const UNDIRECTED: &ProblemKind =
    &ProblemKind { name: "undirected-edge", action: "took it to lead from its source to its target" };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attribute {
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
pub(super) enum Open {
    Graph { is_undirected: bool },
    Node(usize),
    Key(Attribute),
    Default(Attribute),
    Data(usize, Attribute),
    Other,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Role {
    Send,
    Receive,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Vertex {
    pub role: Role,
    pub rank: Option<u32>,
    pub owner: Option<u32>,
    pub thread: Option<u32>,
    pub time: f64,
    pub name: Option<NameId>,
    /// The name that its event type suggests.
    pub stand_in: Option<NameId>,
    pub location: Location,
}

#[derive(Default)]
pub(super) struct Graph {
    pub catalog: Catalog,
    keys: HashMap<Vec<u8>, Attribute>,
    /// The keys' defaults, which each declared vertex starts with.
    defaults: Vertex,
    /// The ids after those that count `n0`, `n1` and so on, which need no lookup.
    ids: Names,
    pub vertices: Vec<Vertex>,
    in_sequence: usize,
    pub edges: Vec<(u32, u32)>,
    pub problems: Problems,
}

fn attribute<T>(element: &BytesStart, name: &str, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let found = element.attributes().with_checks(false).flatten().find(|found| found.key.as_ref() == name);
    found.map(|found| take(found.value.as_bytes()))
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
    pub fn take_plain_elements(&mut self, stream: &mut impl BufRead) -> io::Result<()> {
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

    pub fn begin(&mut self, element: &BytesStart, parent: Open) -> Open {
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
    pub fn set(&mut self, vertex: Option<usize>, attribute: Attribute, text: &[u8]) {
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

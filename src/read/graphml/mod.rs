//! ANACIN-X's event graphs. Each vertex becomes a call, at its logical time: the files' wall times are faulty.

mod graph;
mod rows;

use std::io::{BufReader, Read};
use std::path::PathBuf;

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, Event};

use self::graph::{BAD_VERTEX, Graph, Open};
use self::rows::into_run;
use super::format::{Claim, Format, Unsettled};
use super::input::{Input, content};
use super::limits::DEEPEST_MARKUP;
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Run};

/// Of one tag or text.
const LONGEST: usize = 16 << 20;

pub(super) struct GraphMl;

impl Format for GraphMl {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        let text = content(input.peek()?);
        Ok(Claim::surely_if(text.starts_with(b"<") && memchr::memmem::find(text, b"graphml").is_some()))
    }

    fn runs_among(&self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        files
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        read(input).map(Unsettled::from)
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
        graph.problems.note(ProblemKind::CUT_OFF, Place::End, || "the XML stops before its end".into());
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

/// What `&lt;` or `&#60;` stands for. An unknown reference stays as it is.
fn resolved(reference: &BytesRef) -> String {
    let letter = reference.resolve_char_ref().ok().flatten().map(String::from);
    letter
        .or_else(|| resolve_xml_entity(reference).map(String::from))
        .unwrap_or_else(|| format!("&{};", &**reference))
}

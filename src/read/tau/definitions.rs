//! What the numbers of events mean. An `.edf` file has a line for each: `NUMBER GROUP TAG "NAME" PARAMETER`.

use std::path::Path;

use foldhash::HashMap;

use super::BAD_RECORD;
use crate::error::{Error, Result};
use crate::model::{Act, MpiFunction, NameId, Names, Place, Problems, Role, bare};
use crate::read::input::read_labels;
use crate::read::problems::FLUSH;
use crate::read::recording::readable_name;

const MARK: &str = "dynamic_trace_events";
const SEND_TAG: i32 = -7;
const RECEIVE_TAG: i32 = -8;
/// The group of TAU's own events.
const TRACER: &str = "TRACER";
/// TAU sets this counter just before it records a send.
const SENT_BYTES: &str = "Message size sent to all nodes";

pub(super) type Definitions = HashMap<u64, Meaning>;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Timer(Timer),
    Counter {
        name: NameId,
        is_sent_bytes: bool,
    },
    Message(Act),
    /// The start or the end of the trace, or the date.
    Bookkeeping,
}

/// A function, or another region that is entered and left.
#[derive(Clone, Copy)]
pub(super) struct Timer {
    pub name: NameId,
    /// None unless it is MPI's.
    pub role: Option<Role>,
    /// It begins a receive that a later call completes, unless it sends.
    pub may_post: bool,
    pub is_flush: bool,
}

/// Each rank numbers the same names anew, so what a name means is worked out once.
#[derive(Default)]
pub(super) struct Timers(HashMap<String, Timer>);

impl Timers {
    pub fn named(&mut self, text: &str, names: &mut Names) -> Timer {
        if let Some(&known) = self.0.get(text) {
            return known;
        }
        let (symbol, place) = text.trim_end().split_at(bare(text).len());
        // TAU leaves some symbols as the compiler wrote them.
        let is_symbol = symbol.starts_with('_') && !symbol.contains([' ', '(']);
        let name = if is_symbol { readable_name(symbol) } else { symbol.into() } + place;
        let role = MpiFunction::named(name.as_bytes()).map(|function| function.role);
        let timer = Timer {
            name: names.intern(name.as_bytes()),
            role,
            may_post: role == Some(Role::PostsReceive) || role.is_some() && name.starts_with("MPI_Start"),
            is_flush: text == FLUSH,
        };
        *self.0.entry(text.into()).or_insert(timer)
    }
}

fn is_header(line: &str) -> bool {
    let words = line.trim_start_matches('\u{feff}').trim().split_once(char::is_whitespace);
    words.is_some_and(|(count, mark)| count.parse::<u64>().is_ok() && mark.trim().eq_ignore_ascii_case(MARK))
}

fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let numbered =
        (1..).zip(text.lines()).flat_map(|(at, line)| line.split('\r').map(move |own| (at, own.trim())));
    numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

pub(super) fn has_mark(start: &[u8]) -> bool {
    const LONGEST_HEADER: usize = 256;
    let start = String::from_utf8_lossy(&start[..start.len().min(LONGEST_HEADER)]);
    lines(start.trim_start_matches('\u{feff}')).next().is_some_and(|(_, line)| is_header(line))
}

pub(super) fn read(
    path: &Path,
    timers: &mut Timers,
    names: &mut Names,
    problems: &mut Problems,
) -> Result<Definitions> {
    if !path.exists() {
        return Err(Error::input(
            path.display(),
            "it is missing, and only it says what the records of the trace mean; put it beside the .trc file",
        ));
    }
    let (mut definitions, mut found) = (Definitions::default(), Problems::default());
    let text = read_labels(path, &mut found)?;
    for (at, line) in lines(&text).filter(|(_, line)| !is_header(line)) {
        let fault = match parse(line, timers, names) {
            Some((number, meaning)) => {
                definitions.insert(number, meaning).map(|_| "its number is defined twice")
            }
            None => Some("it defines no event"),
        };
        if let Some(fault) = fault {
            found.note(BAD_RECORD, Place::Line(at), || fault.into());
        }
    }
    if definitions.is_empty() {
        return Err(Error::input(
            path.display(),
            "it defines no event, as TAU's .edf files do; it may be cut",
        ));
    }
    problems.merge(found.in_file(path));
    Ok(definitions)
}

fn parse(line: &str, timers: &mut Timers, names: &mut Names) -> Option<(u64, Meaning)> {
    // Quotes within a name are not escaped.
    let (before, rest) = line.split_once('"')?;
    let (name, parameter) = rest.rsplit_once('"')?;
    let mut words = before.split_whitespace();
    let (number, tag) = (words.next()?.parse().ok()?, words.next_back()?.parse().ok()?);
    let is_tracers = words.next().is_some_and(|group| group.eq_ignore_ascii_case(TRACER));
    let is = |kind: &str| parameter.trim().eq_ignore_ascii_case(kind);
    let meaning = match tag {
        SEND_TAG => Meaning::Message(Act::Send),
        RECEIVE_TAG => Meaning::Message(Act::Receive),
        _ if is("EntryExit") => Meaning::Timer(timers.named(if is_tracers { FLUSH } else { name }, names)),
        _ if is("TriggerValue") => {
            Meaning::Counter { name: names.intern(name.trim().as_bytes()), is_sent_bytes: name == SENT_BYTES }
        }
        _ if is_tracers => Meaning::Bookkeeping,
        _ => return None,
    };
    Some((number, meaning))
}

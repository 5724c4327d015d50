//! Reads `.trc` files, each on a thread of its own.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::BAD_RECORD;
use super::assembly::Assembly;
use super::definitions::{self, Definitions, Meaning, Timers};
use super::files::Trace;
use super::messages::End;
use super::player::{Event, Played, Player, Reading, ThreadId};
use super::records::{Layout, Record};
use crate::error::{Error, Result};
use crate::model::{Act, Place, Problems};
use crate::read::format::Unsettled;
use crate::read::input::Input;
use crate::read::problems::UNREADABLE_FILE;

/// The parameters of a timer.
const ENTER: i64 = 1;
const LEAVE: i64 = -1;
/// A message's record has 16 bits for its peer.
const MOST_RANKS: u64 = 1 << 16;
/// And these bits of its size.
const RECORDED_SIZE: u64 = (1 << 26) - 1;

/// A trace whose first record has been read.
struct Opened<'a> {
    trace: &'a Trace,
    layout: Layout,
    first: Record,
}

pub(super) fn read(traces: &[Trace]) -> Result<Unsettled> {
    let ranks = traces.iter().filter_map(|trace| trace.thread).map(|id| u64::from(id.rank) + 1).max();
    let mut assembly = Assembly { ranks: ranks.unwrap_or(0), ..Assembly::default() };
    let (mut timers, mut definitions, mut usable) = (Timers::default(), BTreeMap::new(), Vec::new());
    let mut refusal = None;
    for (trace, opened) in traces.iter().zip(traces.par_iter().map(open).collect::<Vec<_>>()) {
        let define = |opened| {
            let path: &Path = &trace.definitions;
            if !definitions.contains_key(path) {
                let Assembly { catalog, problems, .. } = &mut assembly;
                definitions.insert(path, definitions::read(path, &mut timers, &mut catalog.names, problems)?);
            }
            Ok(opened)
        };
        match opened.and_then(define) {
            Ok(opened) => usable.push(opened),
            Err(error) => {
                assembly.problems.note(UNREADABLE_FILE, Place::file(&trace.path), || error.to_string());
                refusal.get_or_insert(error);
            }
        }
    }
    if let Some(error) = refusal.filter(|_| usable.is_empty()) {
        return Err(error);
    }
    assembly.origin = usable.iter().map(|opened| opened.first.microseconds).min().unwrap_or(0);
    let play = |opened: &Opened| play(opened, &definitions[&*opened.trace.definitions], assembly.origin);
    let files: Vec<_> = usable.par_iter().with_max_len(1).map(play).collect::<Result<_>>()?;
    let mut threads = Vec::new();
    for (played, problems) in files {
        threads.extend(played);
        assembly.problems.merge(problems);
    }
    if assembly.ranks > MOST_RANKS && threads.iter().any(|own| !own.operations.is_empty()) {
        let cause =
            "TAU's records cannot tell more than 65,536 ranks apart; record with TAU_TRACE_FORMAT=otf2";
        return Err(Error::input(traces[traces.len() - 1].path.display(), cause));
    }
    Ok(assembly.finish("tau", threads))
}

fn open(trace: &Trace) -> Result<Opened<'_>> {
    let mut input = Input::open(&trace.path)?;
    let start = input.peek()?;
    let cause = "byte 0: it does not begin as a trace of TAU does; it may be empty or damaged";
    let layout = Layout::of(start).ok_or_else(|| Error::input(trace.path.display(), cause))?;
    Ok(Opened { trace, layout, first: layout.decode(start) })
}

fn play(opened: &Opened, definitions: &Definitions, origin: u64) -> Result<(Vec<Played>, Problems)> {
    let Opened { trace, layout, first } = *opened;
    let mut file =
        File { named: trace.thread, own_node: first.node, origin, threads: IndexMap::default(), current: 0 };
    let mut problems = Problems::default();
    let of_end = layout.read(&mut Input::open(&trace.path)?, |record, offset| {
        if definitions.get(&record.event).and_then(|&meaning| file.take(record, meaning)).is_none() {
            problems.note(BAD_RECORD, Place::Byte(offset), || {
                format!(
                    "{} does not say what the event {} means here",
                    trace.definitions.display(),
                    record.event
                )
            });
        }
    })?;
    problems.merge(of_end);
    let finish = |Thread { mut player, .. }| {
        player.readings.values_mut().for_each(drop_zeros_around_values);
        player.finish()
    };
    Ok((file.threads.into_values().map(finish).collect(), problems.in_file(&trace.path)))
}

/// The threads of one file.
struct File {
    /// The thread that its name gives. Its records may not, since TAU learns the rank only in `MPI_Init`.
    named: Option<ThreadId>,
    /// What the latest record of a call gave for the rank.
    own_node: u16,
    origin: u64,
    threads: IndexMap<ThreadId, Thread, foldhash::fast::RandomState>,
    /// The place of the latest record's thread.
    current: usize,
}

struct Thread {
    player: Player,
    /// The whole size of the send that comes next, or 0.
    sent_bytes: u64,
}

impl File {
    /// None for a record that makes no sense.
    #[inline]
    fn take(&mut self, record: Record, meaning: Meaning) -> Option<()> {
        let recorded = ThreadId { rank: record.node.into(), thread: record.thread.into() };
        let id = match meaning {
            Meaning::Bookkeeping => return Some(()),
            // The origin of a one-sided transfer records both ends.
            Meaning::Message(_) if record.node != self.own_node => recorded,
            _ => {
                self.own_node = record.node;
                self.named.unwrap_or(recorded)
            }
        };
        let Thread { player, sent_bytes } = self.thread(id);
        let event = match (meaning, record.parameter) {
            (Meaning::Timer(timer), ENTER) => Event::Enter(timer),
            (Meaning::Timer(timer), LEAVE) => Event::Leave(timer.name),
            (Meaning::Message(act), packed) => {
                Event::Message(unpack(act, packed.cast_unsigned(), std::mem::take(sent_bytes)))
            }
            (Meaning::Counter { name, is_sent_bytes }, value) => {
                if is_sent_bytes && value > 0 {
                    *sent_bytes = value.cast_unsigned();
                }
                Event::Reading { counter: name, value }
            }
            _ => return None,
        };
        player.play(record.microseconds, event);
        Some(())
    }

    #[inline]
    fn thread(&mut self, id: ThreadId) -> &mut Thread {
        if self.threads.get_index(self.current).is_none_or(|(&current, _)| current != id) {
            let entry = self.threads.entry(id);
            self.current = entry.index();
            entry.or_insert_with(|| Thread { player: Player::new(id, self.origin), sent_bytes: 0 });
        }
        &mut self.threads[self.current]
    }
}

/// The lower half of a message's parameter has the lower bits of each field, and the upper half has the rest.
fn unpack(act: Act, packed: u64, sent_bytes: u64) -> End {
    let bits = |from: u32, count: u32| (packed >> from) & ((1 << count) - 1);
    let size = bits(0, 16) | bits(32, 10) << 16;
    End {
        act,
        bytes: if sent_bytes & RECORDED_SIZE == size { sent_bytes } else { size },
        tag: (bits(16, 8) | bits(48, 8) << 8) as i32,
        peer: (bits(24, 8) | bits(56, 8) << 8) as u32,
        communicator: bits(42, 6) as u32,
    }
}

/// TAU writes each value of a user event between two zeros, for viewers to draw a spike. Those of a metric come alone.
fn drop_zeros_around_values(readings: &mut Vec<Reading>) {
    let is_spike = |three: &[Reading]| three.iter().step_by(2).all(|reading| reading.value == 0);
    if readings.len() >= 3 && readings.chunks(3).all(is_spike) {
        *readings = readings.iter().skip(1).step_by(3).copied().collect();
    }
}

//! What TAU's plugin for ADIOS2 writes: tables of calls, messages and counters, whose names are in attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;
use memchr::memmem;
use rayon::prelude::*;

use super::BAD_RECORD;
use super::assembly::Assembly;
use super::definitions::{Timer, Timers};
use super::helper::{self, Contents, Variable};
use super::messages::End;
use super::player::{Event, Played, Player, ThreadId};
use crate::error::{Error, Result};
use crate::model::{Act, NameId, Place, ProblemKind, Problems};
use crate::read::format::Unsettled;
use crate::read::problems::UNREADABLE_FILE;

const OTHER_PROGRAM: &ProblemKind =
    &ProblemKind { name: "other-program", action: "read only the first program" };
const SHARED_NAMES: &ProblemKind = &ProblemKind {
    name: "shared-names",
    action: "used these names, which may be wrong for some ranks; TAU_ADIOS2_ONE_FILE=false avoids it",
};

/// Whether a file has ADIOS2's metadata on what TAU wrote.
pub(super) fn has_mark(start: &[u8]) -> bool {
    const NAMES: [&[u8]; 2] = [b"TAU trace data", b"timer_event_count"];
    // BP4 has a header. BP3 and BP5 begin with two counts.
    let is_count = |bytes: &[u8; 8]| (1..1 << 32).contains(&u64::from_le_bytes(*bytes));
    let has_counts = start.as_chunks().0.get(..2).is_some_and(|counts| counts.iter().all(is_count));
    (has_counts || start.starts_with(b"ADIOS-BP"))
        && NAMES.iter().any(|name| memmem::find(start, name).is_some())
}

/// The events of one thread in one file, with their microseconds.
#[derive(Default)]
struct Track {
    calls: Vec<(u64, Event)>,
    messages: Vec<(u64, End)>,
    readings: Vec<(u64, Event)>,
}

/// What the numbers of one file mean.
#[derive(Default)]
struct Labels {
    timers: HashMap<u64, Timer>,
    counters: HashMap<u64, NameId>,
    types: HashMap<u64, EventType>,
}

#[derive(Clone, Copy)]
enum EventType {
    Entry,
    Exit,
    Message(Act),
}

pub(super) fn read(outputs: &[PathBuf]) -> Result<Unsettled> {
    let (mut assembly, mut timers) = (Assembly::default(), Timers::default());
    let (mut tracks, mut refusal) = (Vec::new(), None);
    helper::read(outputs, |output, contents| {
        let labels = Labels::of(&contents, &mut timers, &mut assembly);
        let own = tracks_of(&contents, &labels, output, &mut assembly.problems);
        if let Some(fault) = contents.fault {
            let kind = if own.is_empty() { UNREADABLE_FILE } else { ProblemKind::DAMAGED_EVENTS };
            assembly.problems.note(kind, Place::file(output), || fault.clone());
            refusal.get_or_insert_with(|| Error::input(output.display(), fault));
        }
        assembly.ranks = assembly.ranks.max(contents.ranks.into());
        tracks.extend(own);
    })?;
    let Some(origin) = tracks.par_iter().filter_map(|(_, track)| track.times().min()).min() else {
        return Err(
            refusal.unwrap_or_else(|| Error::input(outputs[0].display(), "it holds no events of TAU"))
        );
    };
    let threads = tracks.into_par_iter().map(|(id, track)| track.play(Player::new(id, origin))).collect();
    Ok(Assembly { origin, ..assembly }.finish("tau-adios2", threads))
}

impl Labels {
    /// Attributes are named like `timer 3` and `MetaData:RANK:THREAD:Hostname`.
    fn of(contents: &Contents, timers: &mut Timers, Assembly { catalog, hosts, .. }: &mut Assembly) -> Self {
        let (mut labels, names) = (Self::default(), &mut catalog.names);
        for (key, value) in &contents.attributes {
            let host = key.strip_prefix("MetaData:").and_then(|rest| rest.strip_suffix(":0:Hostname"));
            if let Some(rank) = host.and_then(|rank| rank.parse().ok()) {
                hosts.insert(rank, names.intern(value.as_bytes()));
            }
            let Some((kind, Ok(number))) = key.split_once(' ').map(|(kind, number)| (kind, number.parse()))
            else {
                continue;
            };
            match (kind, value.as_str()) {
                ("timer", _) => _ = labels.timers.insert(number, timers.named(value, names)),
                ("counter", _) => _ = labels.counters.insert(number, names.intern(value.trim().as_bytes())),
                ("event_type", "ENTRY") => _ = labels.types.insert(number, EventType::Entry),
                ("event_type", "EXIT") => _ = labels.types.insert(number, EventType::Exit),
                ("event_type", "SEND") => _ = labels.types.insert(number, EventType::Message(Act::Send)),
                ("event_type", "RECV") => _ = labels.types.insert(number, EventType::Message(Act::Receive)),
                _ => {}
            }
        }
        labels
    }

    /// Takes a row without its program, rank and thread. None if it makes no sense.
    fn add(&self, variable: Variable, cells: &[u64], track: &mut Track) -> Option<()> {
        match (variable, cells) {
            (Variable::EventTimestamps, &[kind, timer, time]) => {
                let timer = *self.timers.get(&timer)?;
                let event = match self.types.get(&kind)? {
                    EventType::Entry => Event::Enter(timer),
                    EventType::Exit => Event::Leave(timer.name),
                    EventType::Message(_) => return None,
                };
                track.calls.push((time, event));
            }
            (Variable::CommTimestamps, &[kind, tag, peer, bytes, time]) => {
                let &EventType::Message(act) = self.types.get(&kind)? else { return None };
                // The plugin also hears of what goes to `MPI_PROC_NULL`, which is negative.
                if let Ok(peer) = u32::try_from(peer as i32) {
                    track.messages.push((time, End { act, peer, tag: tag as i32, bytes, communicator: 0 }));
                }
            }
            (Variable::CounterValues, &[counter, value, time]) => {
                let counter = *self.counters.get(&counter)?;
                track.readings.push((time, Event::Reading { counter, value: value.cast_signed() }));
            }
            _ => return None,
        }
        Some(())
    }
}

fn rows(variable: Variable, numbers: &[u64]) -> impl Iterator<Item = &[u64]> {
    numbers.chunks_exact(if variable == Variable::CommTimestamps { 8 } else { 6 })
}

/// The columns with which every row begins.
const PROGRAM: usize = 0;
const RANK: usize = 1;
const THREAD: usize = 2;

fn tracks_of(
    contents: &Contents,
    labels: &Labels,
    output: &Path,
    problems: &mut Problems,
) -> Vec<(ThreadId, Track)> {
    let all = || {
        contents
            .blocks
            .iter()
            .flat_map(|(variable, numbers)| rows(*variable, numbers).map(|row| (*variable, row)))
    };
    let (mut tracks, program) =
        (BTreeMap::<ThreadId, Track>::new(), all().map(|(_, row)| row[PROGRAM]).min());
    let (mut of_others, mut senseless) = (0, 0);
    for (variable, row) in all() {
        if Some(row[PROGRAM]) != program {
            of_others += 1;
        } else if let (Ok(rank), Ok(thread)) = (row[RANK].try_into(), row[THREAD].try_into()) {
            let track = tracks.entry(ThreadId { rank, thread }).or_default();
            senseless += u64::from(labels.add(variable, &row[THREAD + 1..], track).is_none());
        } else {
            senseless += 1;
        }
    }
    tracks.retain(|_, track| track.times().next().is_some());
    // A tool that gathers the rows of several ranks into one block also numbers their names alike.
    let has_one_rank = |(variable, numbers): &(Variable, Vec<u64>)| {
        rows(*variable, numbers).map(|row| row[RANK]).all_equal()
    };
    let ranks = BTreeSet::from_iter(tracks.keys().map(|id| id.rank));
    let shares_names = ranks.len() > 1 && contents.blocks.iter().all(has_one_rank);
    for (kind, count, cause) in [
        (OTHER_PROGRAM, of_others, "a row is of another program of the workflow"),
        (BAD_RECORD, senseless, "a row has a number that no attribute names"),
        (
            SHARED_NAMES,
            shares_names.into(),
            "each rank numbers its functions by itself, and the file has one name for each number",
        ),
    ] {
        if count > 0 {
            problems.note_many(kind, count, Place::file(output), || cause.into());
        }
    }
    tracks.into_iter().collect()
}

impl Track {
    fn times(&self) -> impl Iterator<Item = u64> {
        let events = self.calls.iter().chain(&self.readings).map(|&(time, _)| time);
        events.chain(self.messages.iter().map(|&(time, _)| time))
    }

    /// Puts each message into its call. Only their times join the two tables, and many events share a microsecond.
    fn play(mut self, mut player: Player) -> Played {
        // The calls that are open when the plugin starts may come after later ones.
        self.calls.sort_by_key(|&(time, _)| time);

        self.messages.sort_by_key(|&(time, _)| time);
        let mut messages = &mut self.messages[..];
        for (time, event) in self.calls {
            while let Some(next) = next_message(messages, time, &player) {
                messages[..=next].rotate_right(1);
                let &mut (time, end) = messages.split_off_first_mut().expect("one was found");
                player.play(time, Event::Message(end));
            }
            player.play(time, event);
        }
        messages.iter().for_each(|&(time, end)| player.play(time, Event::Message(end)));
        self.readings.into_iter().for_each(|(time, event)| player.play(time, event));
        player.finish()
    }
}

/// The place of a message that comes before the enter or leave of a time. The plugin lists the sends of a time first.
fn next_message(messages: &[(u64, End)], time: u64, player: &Player) -> Option<usize> {
    /// No thread has more in one microsecond.
    const MOST_AT_ONCE: usize = 64;
    let mut due = messages.iter().take(MOST_AT_ONCE).take_while(|&&(own, _)| own <= time);
    due.position(|&(own, end)| own < time || player.awaits(end.act))
}

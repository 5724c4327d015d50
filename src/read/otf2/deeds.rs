//! Decodes what one location does for messages, collectives, windows and files, in terms of the whole run.

use super::codes::event::*;
use super::definitions::{COMMUNICATORS, GROUPS, HANDLES, Local, WINDOWS};
use super::objects::Object;
use super::polls::Polls;
use super::records::{Fields, UNDEFINED};
use super::{Archive, Thread};
use crate::model::{Access, Act, MpiFunction, Pattern, Quirk, Volume};

/// The MPI call that a record lies in.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub row: usize,
    pub function: MpiFunction,
    pub entered: f64,
}

/// When a record was written.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub time: f64,
    pub call: Option<Call>,
}

impl Moment {
    fn entered(self) -> f64 {
        self.call.map_or(self.time, |call| call.entered)
    }

    fn pattern(self) -> Option<Pattern> {
        self.call?.function.pattern
    }
}

pub(super) struct Fact {
    pub time: f64,
    /// When its call began. Outside MPI's calls, the same as `time`.
    pub entered: f64,
    pub deed: Deed,
}

#[derive(Clone, Copy)]
pub(super) enum Deed {
    /// It ends in the call that began it.
    Whole(Transfer),
    Begin(Key, Transfer),
    /// With the bytes, if they are only known now.
    End(Key, Option<u64>),
    Cancel(Key),
    /// The end of a request tells what it has received.
    Receive(Key, Transfer),
    /// A probe that leaves its message to any receive.
    Find(Transfer),
    /// A request takes over the message of a matched probe.
    HandOver {
        message: u64,
        request: u64,
    },
    /// With the pattern of the function that does so.
    BeginCollective {
        request: u64,
        pattern: Option<Pattern>,
    },
    Join(Part),
}

/// What ties the records of one operation together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Request(u64),
    Message(u64),
    Lock { window: u32, target: Option<u32> },
    Epoch { window: u32, opener: Act, peer: u32 },
    Io { file: u32, id: u64 },
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub act: Act,
    /// A rank of the world.
    pub peer: Option<u32>,
    pub communicator: u32,
    pub tag: i32,
    pub bytes: u64,
}

impl Transfer {
    /// OTF2 tells what a receive asked for only by what it got.
    const POSTED: Self = Self { act: Act::Receive, peer: None, communicator: u32::MAX, tag: -1, bytes: 0 };

    fn on(object: Object, act: Act, peer: Option<u32>, bytes: u64) -> Self {
        Self { act, peer, communicator: object.id, tag: 0, bytes }
    }
}

/// The end of a part in a collective.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub object: Object,
    pub pattern: Pattern,
    pub is_root: bool,
    /// A rank of the world.
    pub root: Option<u32>,
    pub volume: Option<Volume>,
    pub beginning: Beginning,
}

#[derive(Clone, Copy)]
pub(super) enum Beginning {
    At(f64),
    Request(u64),
}

fn pattern_of(operation: u8) -> Pattern {
    match operation {
        0 => Pattern::Barrier,
        1 | 4 | 5 => Pattern::OneToAll,
        2 | 3 | 12 => Pattern::AllToOne,
        6..=11 | 13 | 16 => Pattern::AllToAll,
        14 | 15 => Pattern::Scan,
        _ => Pattern::Loose,
    }
}

/// The four steps of post and start share one record, so only its function tells them apart.
fn epoch_act_of(call: Call) -> Option<Act> {
    match call.function.access? {
        Access::Post => Some(Act::Post),
        Access::Start => Some(Act::Start),
        Access::Complete => Some(Act::Complete),
        Access::Wait => Some(Act::Wait),
        _ => None,
    }
}

pub(super) struct Decoder<'a> {
    archive: &'a Archive,
    local: &'a Local,
    process: u64,
    collective_start: Option<f64>,
    pub facts: Vec<Fact>,
    pub polls: Polls,
}

impl<'a> Decoder<'a> {
    pub fn new(archive: &'a Archive, local: &'a Local, thread: &Thread) -> Self {
        let polls = Polls::new(thread.container);
        Self { archive, local, process: thread.process, collective_start: None, facts: Vec::new(), polls }
    }

    fn add(&mut self, at: Moment, deed: Deed) {
        self.facts.push(Fact { time: at.time, entered: at.entered(), deed });
    }

    fn world_rank(&self, communicator: u64, rank: u64) -> Option<u32> {
        let process = self.archive.definitions.process_at(communicator, rank, self.process)?;
        self.archive.ranks.get(&process).copied()
    }

    fn note_poll(&mut self, at: Moment, polled: u64, has_found: bool) {
        if let Some(call) = at.call.filter(|call| call.function.quirk == Quirk::Polls) {
            self.polls.add(call, polled, has_found);
        }
    }

    /// Reads the id of a request that has ended.
    fn ended_request(&mut self, at: Moment, fields: &mut Fields) -> Option<u64> {
        let request = fields.number()?;
        self.note_poll(at, request, true);
        Some(request)
    }

    fn message(&self, act: Act, fields: &mut Fields) -> Option<Transfer> {
        let [peer, communicator, tag, bytes] = fields.array()?;
        let communicator = self.local.global(COMMUNICATORS, communicator);
        let peer = self.world_rank(communicator, peer);
        Some(Transfer { act, peer, communicator: communicator as u32, tag: tag as i32, bytes })
    }

    pub fn take_message(&mut self, code: u8, at: Moment, fields: &mut Fields) -> Option<()> {
        let deed = match code {
            SEND => Deed::Whole(self.message(Act::Send, fields)?),
            RECV => Deed::Whole(self.message(Act::Receive, fields)?),
            ISEND => {
                let send = self.message(Act::Send, fields)?;
                Deed::Begin(Key::Request(fields.number()?), send)
            }
            IRECV_REQUEST => Deed::Begin(Key::Request(fields.number()?), Transfer::POSTED),
            ISEND_COMPLETE => Deed::End(Key::Request(self.ended_request(at, fields)?), None),
            REQUEST_CANCELLED => Deed::Cancel(Key::Request(self.ended_request(at, fields)?)),
            IRECV => {
                let receive = self.message(Act::Receive, fields)?;
                Deed::Receive(Key::Request(self.ended_request(at, fields)?), receive)
            }
            // The message's id stands where other records have its size.
            PROBE => match self.message(Act::Receive, fields)? {
                found if found.bytes == UNDEFINED => Deed::Find(found),
                found => Deed::Begin(Key::Message(found.bytes), Transfer { bytes: 0, ..found }),
            },
            MRECV => Deed::End(Key::Message(fields.number()?), Some(fields.number()?)),
            IMRECV_REQUEST => Deed::HandOver { message: fields.number()?, request: fields.number()? },
            IMRECV => Deed::End(Key::Request(self.ended_request(at, fields)?), Some(fields.number()?)),
            _ => return fields.number().map(|request| self.note_poll(at, request, false)),
        };
        self.add(at, deed);
        Some(())
    }

    pub fn take_collective(&mut self, code: u8, at: Moment, fields: &mut Fields) -> Option<()> {
        match code {
            COLLECTIVE_BEGIN => self.collective_start = Some(at.time),
            COLLECTIVE_REQUEST => {
                self.add(at, Deed::BeginCollective { request: fields.number()?, pattern: at.pattern() });
            }
            _ => {
                let operation = fields.byte()?;
                let [communicator, root, sent, received] = fields.array()?;
                let communicator = self.local.global(COMMUNICATORS, communicator);
                let beginning = match code {
                    COLLECTIVE_END => Beginning::At(self.collective_start.take().unwrap_or(at.entered())),
                    _ => Beginning::Request(self.ended_request(at, fields)?),
                };
                let root = self.archive.definitions.process_at(communicator, root, self.process);
                let part = Part {
                    object: Object { id: communicator as u32, communicator },
                    // OTF2 has no codes for neighbourhood collectives, `MPI_Init` and `MPI_Finalize`.
                    pattern: at.pattern().unwrap_or(pattern_of(operation)),
                    is_root: root == Some(self.process),
                    root: root.and_then(|root| self.archive.ranks.get(&root).copied()),
                    volume: (pattern_of(operation) != Pattern::Loose).then_some(Volume { sent, received }),
                    beginning,
                };
                self.add(at, Deed::Join(part));
            }
        }
        Some(())
    }

    fn join(&mut self, at: Moment, object: Object) {
        let beginning = Beginning::At(at.entered());
        let part =
            Part { object, pattern: Pattern::Loose, is_root: false, root: None, volume: None, beginning };
        self.add(at, Deed::Join(part));
    }

    pub fn take_one_sided(&mut self, code: u8, at: Moment, fields: &mut Fields) -> Option<()> {
        if code == RMA_COLLECTIVE_END {
            let _operation = fields.byte()?;
        }
        let has_level = matches!(code, RMA_COLLECTIVE_END | RMA_GROUP_SYNC);
        let level = if has_level { fields.number()? } else { 0 };
        let window = self.local.global(WINDOWS, fields.number()?);
        let Some(&window) = self.archive.objects.windows.get(&window) else { return Some(()) };
        match code {
            RMA_COLLECTIVE_END => self.join(at, window),
            RMA_GROUP_SYNC => self.synchronise(at, window, level != 0, fields.number()?),
            _ => self.access(code, at, window, fields)?,
        }
        Some(())
    }

    fn access(&mut self, code: u8, at: Moment, window: Object, fields: &mut Fields) -> Option<()> {
        const EXCLUSIVE: u8 = 0;
        // The kinds of atomic access that return nothing.
        const ACCUMULATE: u8 = 0;
        const INCREMENT: u8 = 1;
        let target = self.world_rank(window.communicator, fields.number()?);
        let lock = Key::Lock { window: window.id, target };
        let transfer = |act, bytes| Transfer::on(window, act, target, bytes);
        let deed = match code {
            RMA_PUT => Deed::Whole(transfer(Act::Put, fields.number()?)),
            RMA_GET => Deed::Whole(transfer(Act::Get, fields.number()?)),
            RMA_ATOMIC => {
                let act = if matches!(fields.byte()?, ACCUMULATE | INCREMENT) {
                    Act::Accumulate
                } else {
                    Act::Fetch
                };
                let [sent, received] = fields.array()?;
                Deed::Whole(transfer(act, sent.max(received)))
            }
            RMA_RELEASE_LOCK => Deed::End(lock, None),
            _ => {
                let _lock_id = fields.number()?;
                let act = if fields.byte()? == EXCLUSIVE { Act::ExclusiveLock } else { Act::SharedLock };
                Deed::Begin(lock, transfer(act, 0))
            }
        };
        self.add(at, deed);
        Some(())
    }

    /// A step of post and start. `MPI_Win_test` may have failed to take it.
    fn synchronise(&mut self, at: Moment, window: Object, has_succeeded: bool, group: u64) {
        let archive = self.archive;
        let Some(act) = at.call.and_then(epoch_act_of) else { return };
        self.note_poll(at, !u64::from(window.id), has_succeeded);
        if !has_succeeded && act == Act::Wait {
            return;
        }
        for peer in archive.definitions.world_ranks_of(self.local.global(GROUPS, group)) {
            let transfer = Transfer::on(window, act, Some(peer), 0);
            let epoch = |opener| Key::Epoch { window: window.id, opener, peer };
            let opener = match act {
                Act::Complete => Act::Start,
                Act::Wait => Act::Post,
                _ => {
                    self.add(at, Deed::Begin(epoch(act), transfer));
                    continue;
                }
            };
            self.add(at, Deed::End(epoch(opener), None));
            self.add(at, Deed::Whole(transfer));
        }
    }

    pub fn take_io(&mut self, code: u8, at: Moment, fields: &mut Fields) -> Option<()> {
        const READ: u8 = 0;
        const WRITE: u8 = 1;
        let handle = self.local.global(HANDLES, fields.number()?);
        let Some(&file) = self.archive.objects.files.get(&handle) else { return Some(()) };
        let key = |id| Key::Io { file: file.id, id };
        let is_collective = at.call.is_some_and(|call| call.function.quirk == Quirk::CollectiveOnFile);
        if is_collective && matches!(code, IO_CREATE_HANDLE | IO_DESTROY_HANDLE | IO_BEGIN) {
            self.join(at, file);
        }
        match code {
            IO_BEGIN => {
                let act = match fields.byte()? {
                    READ => Act::Read,
                    WRITE => Act::Write,
                    _ => return Some(()),
                };
                let [_flags, bytes, id] = fields.array()?;
                let bytes = if bytes == UNDEFINED { 0 } else { bytes };
                self.add(at, Deed::Begin(key(id), Transfer::on(file, act, None, bytes)));
            }
            IO_COMPLETE => {
                let bytes = fields.number().map(|bytes| if bytes == UNDEFINED { 0 } else { bytes })?;
                let id = self.ended_request(at, fields)?;
                self.add(at, Deed::End(key(id), Some(bytes)));
            }
            IO_CANCELLED => {
                let id = self.ended_request(at, fields)?;
                self.add(at, Deed::Cancel(key(id)));
            }
            IO_TEST => self.note_poll(at, fields.number()?, false),
            _ => {}
        }
        Some(())
    }
}

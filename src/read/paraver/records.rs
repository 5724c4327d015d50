//! The lines of a `.prv` file, sorted by thread.

use std::collections::BTreeMap;

use super::header::Header;
use crate::error::{Error, Result};
use crate::model::{Catalog, Place, ProblemKind, Problems};
use crate::read::Input;
use crate::read::lines::Batch;
use crate::read::problems::BAD_RECORD;

/// No line is longer.
const BATCH: usize = 8 << 20;

#[derive(Clone, Copy)]
pub(super) struct State {
    pub start: u64,
    pub end: u64,
    pub value: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub time: u64,
    pub kind: u64,
    pub value: u64,
    /// It is the first of its record. One instant may have several records, whose order matters.
    pub opens_record: bool,
}

#[derive(Default)]
pub(super) struct Track {
    pub states: Vec<State>,
    pub events: Vec<Event>,
}

/// One end of a message.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub thread: usize,
    /// When its call began.
    pub logical: u64,
    /// When the data left, or had arrived.
    pub physical: u64,
}

pub(super) struct Message {
    pub send: End,
    pub receive: End,
    pub bytes: u64,
    pub tag: u64,
}

/// The tasks, by application and communicator.
pub(super) type Communicators = BTreeMap<(u64, u64), Vec<u64>>;

pub(super) struct Records {
    pub header: Header,
    /// For each thread.
    pub tracks: Vec<Track>,
    pub messages: Vec<Message>,
    pub communicators: Communicators,
    latest: u64,
}

/// Counters may wrap, and are then written with a sign.
fn number(field: &[u8]) -> Option<u64> {
    let text = str::from_utf8(field).ok()?.trim_ascii();
    text.parse().ok().or_else(|| text.parse().ok().map(i64::cast_unsigned))
}

impl Records {
    pub fn read(
        input: &mut Input,
        rows: &str,
        catalog: &mut Catalog,
        problems: &mut Problems,
    ) -> Result<Self> {
        let (mut batch, mut previous, mut numbers) = (Batch::default(), Batch::default(), Vec::new());
        let (mut records, mut count) = (None::<Self>, 0);
        while !previous.is_last {
            batch.fill(&previous, input, BATCH)?;
            if batch.unterminated && !batch.is_last {
                return Err(Error::input(
                    &input.name,
                    format_args!("line {} is longer than 8 MiB", count + 1),
                ));
            }
            for range in batch.lines_of(batch.lines.clone()) {
                count += 1;
                let is_cut = batch.unterminated && range.end + 1 == batch.lines.end;
                match (batch.text[range].trim_ascii(), &mut records) {
                    ([], _) | ([b'#', ..], Some(_)) => {}
                    (line, None) => {
                        let header = Header::parse(&String::from_utf8_lossy(line), rows, catalog);
                        records = Some(Self::new(header.map_err(|cause| Error::input(&input.name, cause))?));
                    }
                    // Its last number may lack digits, unless the trace has come to its end.
                    (_, Some(records)) if is_cut && records.latest < records.header.end => {
                        problems.note(ProblemKind::CUT_OFF, Place::Line(count), || {
                            "the last line has no end".into()
                        });
                    }
                    (line, Some(records)) => {
                        if records.take(line, &mut numbers).is_none() {
                            problems.note(BAD_RECORD, Place::Line(count), || {
                                "it lacks a field, or names a thread that there is not".into()
                            });
                        }
                    }
                }
            }
            std::mem::swap(&mut batch, &mut previous);
        }
        input.note_damage(problems);
        let mut records = records.ok_or_else(|| Error::input(&input.name, "it is empty"))?;
        records.settle_end(catalog, problems);
        Ok(records)
    }

    fn new(header: Header) -> Self {
        let tracks = header.threads.iter().map(|_| Track::default()).collect();
        Self { header, tracks, messages: Vec::new(), communicators: BTreeMap::new(), latest: 0 }
    }

    /// The run ends with its records, whatever its header says.
    fn settle_end(&mut self, catalog: &mut Catalog, problems: &mut Problems) {
        /// Tools that cut or filter a trace may leave this share of it empty.
        const SLACK: f64 = 0.001;
        if (self.latest as f64) < (1.0 - SLACK) * self.header.end as f64 {
            let [latest, end] = [self.latest, self.header.end].map(|time| self.header.seconds(time));
            problems.note(ProblemKind::CUT_OFF, Place::End, || {
                format!("the records end at {latest} s, and the header gives {end} s")
            });
        }
        self.header.end = self.latest;
        catalog.containers.iter_mut().for_each(|own| own.end = self.header.seconds(self.latest));
    }

    fn take(&mut self, line: &[u8], numbers: &mut Vec<u64>) -> Option<()> {
        let mut fields = line.split(|&byte| byte == b':');
        let kind = fields.next()?;
        numbers.clear();
        fields.try_for_each(|field| number(field).map(|own| numbers.push(own)))?;
        let thread =
            |[_cpu, application, task, thread]: [u64; 4]| self.header.thread(application, task, thread);
        match (kind, &numbers[..]) {
            (b"1", &[cpu, application, task, own, start, end, value]) if start <= end => {
                self.tracks[thread([cpu, application, task, own])?].states.push(State { start, end, value });
                self.latest = self.latest.max(end);
            }
            (b"2", &[cpu, application, task, own, time, ref pairs @ ..]) if pairs.len() % 2 == 0 => {
                let event = |(index, &[kind, value]): (usize, &[u64; 2])| Event {
                    time,
                    kind,
                    value,
                    opens_record: index == 0,
                };
                self.tracks[thread([cpu, application, task, own])?]
                    .events
                    .extend(pairs.as_chunks().0.iter().enumerate().map(event));
                self.latest = self.latest.max(time);
            }
            (b"3", &[ref ends @ .., bytes, tag]) if ends.len() == 12 => {
                let end = |own: &[u64]| {
                    Some(End { thread: thread(*own.first_chunk()?)?, logical: own[4], physical: own[5] })
                };
                self.messages.push(Message { send: end(&ends[..6])?, receive: end(&ends[6..])?, bytes, tag });
            }
            (b"c", &[application, id, _count, ref tasks @ ..]) => {
                _ = self.communicators.insert((application, id), tasks.to_vec())
            }
            // An inter-communicator. Its collectives are not judged.
            (b"i", _) => {}
            _ => return None,
        }
        Some(())
    }
}

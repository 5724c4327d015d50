//! Turns one chunk of lines into changes and link halves, sorted into shards.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::header::Header;
use super::layout::{Action, Layout, Op, Record, Role};
use super::line::{Line, LineParser, read_number};
use super::memo::{Key, Memo};
use super::problems::{AFTER_DESTROY, CUT_OFF, Notes, quoted};
use super::registry::{Registry, Resolution, Target};
use super::tokens::{Tokens, Window};
use super::{Options, Rules, number};
use crate::model::{FieldColumn, Kind, NameId, Problems, Side};
use crate::read::lines::Batch;

pub(super) const LONGEST_LINE: usize = 1 << 20;

/// One change to a track, in 16 bytes.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub time: f64,
    /// The operation in the low three bits, and above them the value.
    code: u32,
    pub line: u32,
}

impl Change {
    const OPS: [Op; 8] = [Op::Push, Op::Set, Op::Pop, Op::Reset, Op::Mark, Op::Assign, Op::Add, Op::Subtract];

    #[inline]
    pub fn op(self) -> Op {
        Self::OPS[self.code as usize & 7]
    }

    /// For a variable, the place of the number in [`Decoded::numbers`].
    #[inline]
    pub fn value(self) -> NameId {
        NameId(self.code >> 3)
    }
}

/// The start or the end of a link.
#[derive(Clone)]
pub(super) struct Half {
    pub time: f64,
    /// Of the track and the key.
    pub hash: u64,
    pub key: Range<u32>,
    pub bytes: Option<u64>,
    pub target: Target,
    pub line: u32,
    pub side: Side,
}

#[derive(Clone, Copy)]
pub(super) struct Times {
    pub earliest: f64,
    pub latest: f64,
    /// That of the last line, which is 0 if the line has none.
    pub last: Option<f64>,
}

impl Default for Times {
    fn default() -> Self {
        Self { earliest: f64::INFINITY, latest: f64::NEG_INFINITY, last: None }
    }
}

impl Times {
    #[inline(always)]
    fn see(&mut self, time: f64) {
        // Unlike `min` and `max`, these need no care for NaN.
        self.earliest = if time < self.earliest { time } else { self.earliest };
        self.latest = if time > self.latest { time } else { self.latest };
        self.last = Some(time);
    }

    pub fn then(self, later: Self) -> Self {
        let (earliest, latest) = (self.earliest.min(later.earliest), self.latest.max(later.latest));
        Self { earliest, latest, last: later.last.or(self.last) }
    }
}

/// What a chunk holds. Its lines are counted from its own start.
#[derive(Default)]
pub(super) struct Decoded {
    pub chunk: Range<usize>,
    pub lines: u32,
    /// How many lines of the input precede it.
    pub lines_before: u64,
    /// For each shard, changes with their tracks.
    pub changes: Vec<Vec<(u32, Change)>>,
    pub halves: Vec<Vec<Half>>,
    pub numbers: Vec<f64>,
    /// User-defined fields by line.
    pub fields: FieldColumn,
    pub times: Times,
    pub instants: Vec<f64>,
    pub problems: Problems,
    /// Decoding stopped at a definition that has not been applied.
    pub met_definition: bool,
    /// Lines that use something new. If there are any, the rest is incomplete.
    pub newcomers: Vec<Range<usize>>,
    /// Why the last counted line makes the trace unusable.
    pub refusal: Option<String>,
}

impl Decoded {
    fn reset(&mut self, shards: usize) {
        self.changes.resize_with(shards, Vec::new);
        self.halves.resize_with(shards, Vec::new);
        self.changes.iter_mut().for_each(Vec::clear);
        self.halves.iter_mut().for_each(Vec::clear);
        self.numbers.clear();
        self.fields.clear();
        self.instants.clear();
        self.newcomers.clear();
        (self.lines, self.times, self.problems) = Default::default();
        (self.met_definition, self.refusal) = Default::default();
    }
}

/// What all threads share while they decode a batch.
#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    pub batch: &'a Batch,
    pub header: &'a Header,
    pub registry: &'a Registry,
    pub options: &'a Options,
    /// A power of two.
    pub shards: usize,
    /// Counts changes to the registry; `None` while it holds definitions of this batch.
    pub version: Option<u64>,
}

impl Decoder<'_> {
    pub fn decode(self, memo: &mut Memo, out: &mut Decoded) {
        out.reset(self.shards);
        if self.version.is_none() || memo.version != self.version {
            memo.clear();
        }
        let (text, chunk) = (&self.batch.text[..], out.chunk.clone());
        let mut fields = Vec::new();
        let mut start = chunk.start;
        while start < chunk.end {
            out.lines += 1;
            let window = Window::at(text, start);
            let end = match window.newlines {
                0 => self.batch.line_end(start),
                newlines => start + newlines.trailing_zeros() as usize,
            };
            if self.recall(start..end, window, memo, &mut fields, out).is_none() {
                self.work_out(start..end, window, memo, &mut fields, out);
                if out.met_definition || out.refusal.is_some() {
                    break;
                }
            }
            start = end + 1;
        }
        memo.version = self.version.filter(|_| out.newcomers.is_empty());
    }

    /// The fast way, for a regular line whose names have been seen before.
    #[inline(always)]
    fn recall(
        &self,
        line: Range<usize>,
        window: Window,
        memo: &Memo,
        fields: &mut Vec<Range<usize>>,
        out: &mut Decoded,
    ) -> Option<()> {
        let text = &self.batch.text[..];
        let shape = Shape::of(self.header, text, line.clone(), window)?;
        let target = memo.get(&Key::new(text, shape.names.clone(), shape.layout))?;
        let time = number::parse(text, shape.time)?;
        let layout = &self.header.layouts[shape.layout as usize];
        let Some(first_of_tail) = shape.first_of_tail else {
            let Action::Change(op) = layout.action else { return None };
            self.emit_change(op, time, target, out);
            return Some(());
        };
        fields.resize(layout.length, 0..0);
        let mut tail = Tokens::new(text, shape.names.end..line.end);
        for field in &mut fields[first_of_tail..] {
            *field = tail.next().filter(|field| !field.is_empty() && line.len() <= LONGEST_LINE)?;
        }
        if tail.next().is_some() {
            return None;
        }
        self.emit(Record { layout, text, fields, offset: 0 }, time, target, out);
        Some(())
    }

    /// The general way.
    #[inline(never)]
    fn work_out(
        &self,
        line: Range<usize>,
        window: Window,
        memo: &mut Memo,
        fields: &mut Vec<Range<usize>>,
        out: &mut Decoded,
    ) {
        let text = &self.batch.text[..];
        let parser = LineParser { batch: self.batch, header: self.header, options: self.options };
        // Problems go aside first, because only a line without any may be remembered.
        let mut problems = Problems::default();
        let notes = &mut Notes { problems: &mut problems, line: out.lines.into() };
        let mut learnt = None;
        match parser.parse(line.clone(), fields, notes) {
            Line::Blank | Line::Skipped => {}
            Line::Refused(cause) => out.refusal = Some(cause),
            Line::Header => out.met_definition = self.version.is_some(),
            Line::Event(record, time) if record.layout.action.is_definition() => {
                out.met_definition = self.version.is_some();
                out.instants.extend(self.options.instants.then_some(time.unwrap_or(0.0)));
                time.into_iter().for_each(|time| out.times.see(time));
                out.times.last = Some(time.unwrap_or(0.0));
                if record.layout.action != Action::Create {
                    memo.clear();
                }
            }
            Line::Event(record, time) => learnt = self.resolve(record, time.unwrap_or(0.0), line.clone(), notes, out),
        }
        if self.batch.unterminated && line.end + 1 == self.batch.lines.end && problems.first(|_| true).is_some() {
            let cause = || format!("the last line, {}, is incomplete", quoted(&text[line.clone()]));
            return Notes { problems: &mut out.problems, line: out.lines.into() }.note(CUT_OFF, cause);
        }
        let regular = problems.first(|_| true).is_none();
        out.problems.merge(problems);
        let shape = Shape::of(self.header, text, line, window);
        if let (true, Some(target), Some(shape)) = (regular, learnt, shape) {
            // A quoted name with blanks throws the shape's count of fields off.
            let ends_with_names = shape.first_of_tail.is_none_or(|first| {
                let last = &fields[first - 1];
                last.end + usize::from(text[last.start - 1] == b'"') == shape.names.end
            });
            if ends_with_names {
                memo.insert(&Key::new(text, shape.names, shape.layout), target);
            }
        }
    }

    /// Emits an event, and returns its target if that holds for all lines with the same names.
    fn resolve(&self, record: Record, time: f64, line: Range<usize>, notes: &mut Notes, out: &mut Decoded) -> Option<Target> {
        let maybe_cut = self.batch.unterminated && line.end + 1 == self.batch.lines.end;
        let resolution = self.registry.resolve(record, notes);
        if maybe_cut && !self.registry.knows_all_of(record) {
            notes.note(CUT_OFF, String::new);
            return None;
        }
        match resolution {
            Resolution::Invalid => None,
            Resolution::New => {
                out.newcomers.push(line);
                // Any target will do to list the names only once: the chunk is decoded again.
                Some(Target::default())
            }
            Resolution::Target(target, Some(_)) if self.options.rules == Rules::PjDump => {
                let container = self.registry.tracks[target.track as usize].container;
                let name = self.registry.container_name(container);
                notes.note(AFTER_DESTROY, || format!("the container {name} is already destroyed"));
                self.see(time, out);
                None
            }
            Resolution::Target(target, _) => {
                self.emit(record, time, target, out);
                Some(target)
            }
        }
    }

    #[inline(always)]
    fn see(&self, time: f64, out: &mut Decoded) {
        out.times.see(time);
        if self.options.instants {
            out.instants.push(time);
        }
    }

    #[inline(always)]
    fn emit_change(&self, op: Op, time: f64, target: Target, out: &mut Decoded) {
        self.see(time, out);
        let change = Change { time, code: target.value.0 << 3 | op as u32, line: out.lines };
        out.changes[target.track as usize & (self.shards - 1)].push((target.track, change));
    }

    #[inline(always)]
    fn emit(&self, record: Record, time: f64, mut target: Target, out: &mut Decoded) {
        match record.layout.action {
            Action::Change(op) => {
                if op.kind() == Kind::Variable {
                    let notes = &mut Notes { problems: &mut out.problems, line: out.lines.into() };
                    let Some(number) = self.variable_value(record, notes) else { return };
                    target.value = NameId(out.numbers.len() as u32);
                    out.numbers.push(number);
                }
                self.emit_change(op, time, target, out);
            }
            Action::Link(side) => {
                self.see(time, out);
                let key = record.range(Role::Key);
                let hash = FixedState::with_seed(target.track.into()).hash_one(&record.text[key.clone()]);
                let (key, bytes) = (key.start as u32..key.end as u32, message_size(record));
                let half = Half { time, hash, key, bytes, target, line: out.lines, side };
                out.halves[(hash >> 32) as usize & (self.shards - 1)].push(half);
            }
            _ => {}
        }
        if self.options.user_fields {
            out.fields.add(out.lines as usize, record.user_fields());
        }
    }

    fn variable_value(&self, record: Record, notes: &mut Notes) -> Option<f64> {
        let number = read_number(record, Role::Value, self.options.rules, notes)?;
        Some(match self.options.rules {
            Rules::PjDump => number::parse_prefix::<f32>(record.get(Role::Value)).into(),
            Rules::Faithful => number,
        })
    }
}

#[inline]
fn message_size(record: Record) -> Option<u64> {
    let Layout { size_field, .. } = record.layout;
    let size = number::parse(record.text, record.fields.get((*size_field)?)?.clone())?;
    (size >= 0.0).then_some(size as u64)
}

/// A line of the form `id time names [tail]`, with single blanks.
struct Shape {
    layout: u32,
    time: Range<usize>,
    /// With the blank before them.
    names: Range<usize>,
    /// The number of the first field after the names, if there is one.
    first_of_tail: Option<usize>,
}

impl Shape {
    #[inline(always)]
    fn of(header: &Header, text: &[u8], line: Range<usize>, window: Window) -> Option<Self> {
        const LONGEST_NAMES: usize = 4096;
        let id_length = window.blanks.trailing_zeros() as usize;
        if id_length > 3 {
            return None;
        }
        let first_bytes = u32::from_le_bytes(text[line.start..line.start + 4].try_into().expect("four bytes"));
        let shortcut = header.shortcut(first_bytes & ((1 << (8 * id_length)) - 1))?;
        let drop_first = |blanks: u64| blanks & blanks.wrapping_sub(1);
        let mut blanks = drop_first(window.blanks);
        let time = line.start + id_length + 1..line.start + blanks.trailing_zeros() as usize;
        let mut names = time.end..line.end;
        if shortcut.has_tail {
            (0..shortcut.names).for_each(|_| blanks = drop_first(blanks));
            names.end = line.start + blanks.trailing_zeros() as usize;
        }
        let first_of_tail = shortcut.has_tail.then_some(2 + usize::from(shortcut.names));
        let valid = blanks != 0 && names.end <= line.end && (1..=LONGEST_NAMES).contains(&names.len());
        valid.then_some(Self { layout: shortcut.layout, time, names, first_of_tail })
    }
}

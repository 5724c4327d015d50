//! Decodes one chunk of lines. A fast way takes the regular lines whose names have been seen
//! before, and a general way takes all others.

use std::ops::Range;

use wide::u8x16;

use super::decoded::{Change, Code, Decoded, Fingerprint, Half};
use super::header::{Header, Hint};
use super::layout::{Action, Op, Record, Role};
use super::line::{LONGEST_LINE, Line, LineParser, read_number};
use super::memo::{Key, Meaning, Memo};
use super::problems::{AFTER_DESTROY, Notes, quoted};
use super::registry::{Registry, Resolution};
use super::tokens::{Tokens, Window, first_bytes, load};
use super::{Options, Rules, number};
use crate::model::{Kind, NameId, ProblemKind, Problems};
use crate::read::lines::{Batch, PADDING};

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

/// A line of the form `id time names [tail]`, with single gaps.
struct Shape<'a> {
    hint: Hint,
    key: Key<'a>,
    /// The text of the time, or its first sixteen bytes.
    time_text: u8x16,
    time: Range<usize>,
    tail: Range<usize>,
}

impl<'a> Decoder<'a> {
    pub fn decode(self, memo: &mut Memo, out: &mut Decoded) {
        out.reset(self.shards);
        if self.version.is_none() || memo.version != self.version {
            memo.clear();
        }
        let mut fields = Vec::new();
        let mut start = out.chunk.start;
        while !out.met_definition && out.refusal.is_none() {
            start = recall_lines(&self, start, memo, &mut fields, out);
            if start == out.chunk.end {
                break;
            }
            let line = start..self.batch.line_end(start);
            start = line.end + 1;
            out.lines += 1;
            self.work_out(line, memo, &mut fields, out);
        }
        memo.version = self.version.filter(|_| out.newcomers.is_empty());
    }

    #[inline(always)]
    fn shape(&self, text: &'a [u8], start: usize) -> Option<Shape<'a>> {
        let view: &[u8; PADDING] = text[start..].first_chunk()?;
        let window = Window::of(view);
        let length = match window.newlines {
            0 => self.batch.line_end(start) - start,
            newlines => newlines.trailing_zeros() as usize,
        };
        let drop_first = |gaps: u64| gaps & gaps.wrapping_sub(1);
        let mut gaps = drop_first(window.gaps);
        let (id_end, time_end) = (window.gaps.trailing_zeros() as usize, gaps.trailing_zeros() as usize);
        if id_end > 3 || gaps == 0 {
            return None;
        }
        let id =
            u32::from_le_bytes([view[0], view[1], view[2], view[3]]) & [0, 0xFF, 0xFFFF, 0xFF_FFFF][id_end];
        let hint = self.header.hint(id);
        let mut names_end = length;
        if hint.names_before_tail > 0 {
            (0..hint.names_before_tail).for_each(|_| gaps = drop_first(gaps));
            names_end = std::num::NonZero::new(gaps)?.trailing_zeros() as usize;
        }
        if time_end >= names_end || names_end > length || length > LONGEST_LINE {
            return None;
        }
        Some(Shape {
            hint,
            key: Key::new(id, &view[time_end..], &text[start + time_end..start + names_end]),
            time_text: load(view, id_end + 1) & first_bytes(time_end - id_end),
            time: start + id_end + 1..start + time_end,
            tail: start + names_end..start + length,
        })
    }

    /// The fast way. Returns the start of the first line that it cannot take.
    #[inline(always)]
    fn recall_lines(
        &self,
        mut start: usize,
        memo: &Memo,
        fields: &mut Vec<Range<usize>>,
        out: &mut Decoded,
    ) -> usize {
        let (text, end) = (&self.batch.text[..], out.chunk.end);
        let (mut time_text, mut time) = (u8x16::splat(0), 0.0);
        while start < end {
            let Some(shape) = self.shape(text, start) else { break };
            let Some(&meaning) = memo.get(&shape.key) else { break };
            // Simulators write many lines of one instant. The text includes the gap that ends it.
            let is_new = shape.time_text != time_text || shape.time.end - shape.time.start >= 16;
            if is_new {
                let Some(parsed) = number::parse_time(text, shape.time, self.options.rules) else { break };
                (time_text, time) = (shape.time_text, parsed);
            }
            out.lines += 1;
            if shape.hint.names_before_tail == 0 {
                self.emit_change(time, meaning, out);
            } else if !self.recall_tail(shape.hint, shape.tail.clone(), time, meaning, fields, out) {
                out.lines -= 1;
                break;
            }
            if is_new {
                self.see(time, out);
            }
            start = shape.tail.end + 1;
        }
        start
    }

    #[inline(always)]
    fn recall_tail(
        &self,
        hint: Hint,
        tail: Range<usize>,
        time: f64,
        meaning: Meaning,
        fields: &mut Vec<Range<usize>>,
        out: &mut Decoded,
    ) -> bool {
        let (text, layout) = (&self.batch.text[..], &self.header.layouts[usize::from(hint.layout)]);
        if fields.len() < layout.length {
            fields.resize(layout.length, 0..0);
        }
        let mut tail = Tokens::new(text, tail);
        for field in &mut fields[2 + usize::from(hint.names_before_tail)..layout.length] {
            match tail.next() {
                Some(next) if !next.is_empty() => *field = next,
                _ => return false,
            }
        }
        let complete = tail.next().is_none();
        if complete {
            self.emit(Record { layout, text, fields, offset: 0 }, time, meaning, out);
        }
        complete
    }

    /// The general way.
    fn work_out(
        &self,
        line: Range<usize>,
        memo: &mut Memo,
        fields: &mut Vec<Range<usize>>,
        out: &mut Decoded,
    ) {
        let parser = LineParser { batch: self.batch, header: self.header, options: self.options };
        let maybe_cut = self.batch.unterminated && line.end + 1 == self.batch.lines.end;
        // Problems go aside first, because only a line without any may be remembered.
        let mut problems = Problems::default();
        let notes = &mut Notes { problems: &mut problems, line: out.lines.into() };
        let mut is_cut = false;
        match parser.parse(line.clone(), fields, notes) {
            Line::Blank => {}
            Line::Skipped => is_cut = maybe_cut && !self.header.layouts.is_empty(),
            Line::Refused(cause) => out.refusal = Some(cause),
            Line::Header => out.met_definition = self.version.is_some(),
            Line::Event(record, time) if record.layout.action.is_definition() => {
                out.met_definition = self.version.is_some();
                out.instants.extend(self.options.instants.then_some(time.unwrap_or(0.0)));
                time.into_iter().for_each(|time| out.times.see(time));
                out.times.last = Some(time.unwrap_or(0.0));
                // A new container changes no meaning, unless it takes over an alias.
                if record.layout.action != Action::Create
                    || self.registry.containers.is_ambiguous(record.identifier())
                {
                    memo.clear();
                }
            }
            Line::Event(record, _) if maybe_cut && !self.registry.knows_all_of(record) => is_cut = true,
            Line::Event(record, time) => {
                let meaning = self.resolve(record, time.unwrap_or(0.0), line.clone(), notes, out);
                if let Some(meaning) = meaning.filter(|_| problems.first(|_| true).is_none()) {
                    self.remember(record, line.start, meaning, memo);
                }
            }
        }
        if is_cut {
            let cause = || format!("the last line, {}, is incomplete", quoted(&self.batch.text[line]));
            Notes { problems: &mut out.problems, line: out.lines.into() }.note(ProblemKind::CUT_OFF, cause);
        } else {
            out.problems.merge(problems);
        }
    }

    /// Emits an event, and returns its meaning if that holds for all lines with the same names.
    fn resolve(
        &self,
        record: Record,
        time: f64,
        line: Range<usize>,
        notes: &mut Notes,
        out: &mut Decoded,
    ) -> Option<Meaning> {
        match self.registry.resolve(record, notes) {
            Resolution::Invalid => None,
            Resolution::New => {
                out.newcomers.push(line);
                // Any meaning will do to list the names only once: the chunk is decoded again.
                Some(Meaning::default())
            }
            Resolution::Destroyed(target) if self.options.rules == Rules::PjDump => {
                let name =
                    || self.registry.container_name(self.registry.tracks[target.track as usize].container);
                notes.note(AFTER_DESTROY, || format!("the container {} is already destroyed", name()));
                self.see(time, out);
                None
            }
            Resolution::Target(target) | Resolution::Destroyed(target) => {
                let op = if let Action::Change(op) = record.layout.action { op } else { Op::Mark };
                let meaning =
                    Meaning { track: target.track, code: Code::new(op, target.value), peer: target.peer };
                self.emit(record, time, meaning, out);
                self.see(time, out);
                Some(meaning)
            }
        }
    }

    /// Lets the fast way take lines like this one, if it would cut them into the same fields.
    fn remember(&self, record: Record, start: usize, meaning: Meaning, memo: &mut Memo) {
        let Record { layout, text, fields, .. } = record;
        let (Some(shape), Some(names)) = (self.shape(text, start), layout.leading_names()) else { return };
        let last_name = &fields[1 + names];
        let names_end = last_name.end + usize::from(text[last_name.start - 1] == b'"');
        let has_tail = layout.length > 2 + names;
        if std::ptr::eq(layout, &self.header.layouts[usize::from(shape.hint.layout)])
            && (fields[0].start, &fields[1]) == (start, &shape.time)
            && has_tail == (shape.hint.names_before_tail > 0)
            && (!has_tail || names_end == shape.tail.start)
        {
            memo.insert(&shape.key, meaning);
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
    fn emit_change(&self, time: f64, Meaning { track, code, .. }: Meaning, out: &mut Decoded) {
        out.changes[track as usize & (self.shards - 1)].push((track, Change { time, code, line: out.lines }));
    }

    #[inline(always)]
    fn emit(&self, record: Record, time: f64, mut meaning: Meaning, out: &mut Decoded) {
        match record.layout.action {
            Action::Link(side) => {
                let (key, Meaning { track, code, peer }) = (record.range(Role::Key), meaning);
                let fingerprint = Fingerprint::new(track, &record.text[key.clone()]);
                out.halves[fingerprint.spread() & (self.shards - 1)].push(Half {
                    time,
                    fingerprint,
                    key: key.start as u32..key.end as u32,
                    bytes: record.layout.size_field.and_then(|place| message_size(record, place)),
                    track,
                    value: code.value(),
                    container: peer,
                    line: out.lines,
                    side,
                });
            }
            Action::Change(op) if op.kind() == Kind::Variable => {
                let notes = &mut Notes { problems: &mut out.problems, line: out.lines.into() };
                let Some(number) = self.variable_value(record, notes) else { return };
                meaning.code = Code::new(op, NameId(out.numbers.len() as u32));
                out.numbers.push(number);
                self.emit_change(time, meaning, out);
            }
            _ => self.emit_change(time, meaning, out),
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

/// Compiled twice; the processor decides at run time.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn recall_lines(
    decoder: &Decoder,
    start: usize,
    memo: &Memo,
    fields: &mut Vec<Range<usize>>,
    out: &mut Decoded,
) -> usize {
    decoder.recall_lines(start, memo, fields, out)
}

fn message_size(record: Record, place: usize) -> Option<u64> {
    let size = number::parse(record.text, record.fields.get(place)?.clone())?;
    (size >= 0.0).then_some(size as u64)
}

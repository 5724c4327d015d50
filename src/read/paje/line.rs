//! Tells what one line is, and checks its form.

use std::ops::Range;

use super::header::Header;
use super::layout::{Record, Role};
use super::problems::{
    BEYOND_PJ_DUMP, DECIMAL_COMMA, EXTRA_FIELD, MISSING_FIELD, NONSTANDARD_HEADER, NOT_A_NUMBER, Notes,
    PARTIAL_NUMBER, SHORT_LINE, UNKNOWN_EVENT, quoted,
};
use super::tokens::{Tokens, count_as_pj_dump};
use super::{Options, Rules, number};
use crate::read::lines::Batch;

pub(super) const LONGEST_LINE: usize = 1 << 20;

pub(super) enum Line<'a> {
    Blank,
    Header,
    /// With its time, if its action has one.
    Event(Record<'a>, Option<f64>),
    Skipped,
    Refused(String),
}

#[derive(Clone, Copy)]
pub(super) struct LineParser<'a> {
    pub batch: &'a Batch,
    pub header: &'a Header,
    pub options: &'a Options,
}

/// What follows the `%`, if this is a line of the header.
pub(super) fn header_words(text: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let rest = text[line.clone()].trim_ascii_start().strip_prefix(b"%")?;
    Some(line.end - rest.len()..line.end)
}

impl<'a> LineParser<'a> {
    pub fn parse(self, line: Range<usize>, fields: &'a mut Vec<Range<usize>>, notes: &mut Notes) -> Line<'a> {
        let text = &self.batch.text[..];
        if line.len() > LONGEST_LINE {
            return Line::Refused("the line is longer than the limit of 1 MiB; is this a Paje trace?".into());
        }
        if header_words(text, line.clone()).is_some() {
            return Line::Header;
        }
        fields.clear();
        fields.extend(Tokens::new(text, line.clone()));
        let Some(id) = fields.first().map(|id| &text[id.clone()]) else { return Line::Blank };
        let Some(layout) = self.header.find(id) else {
            if id == b"<<<<<<<" {
                return Line::Refused(
                    "this is a git conflict marker; resolve the conflict, keeping one side".into(),
                );
            }
            notes.note(UNKNOWN_EVENT, || format!("{} is not the id of a usable %EventDef", quoted(id)));
            return Line::Skipped;
        };
        let record = Record { layout, text, fields, offset: self.batch.offset + line.start as u64 };
        if layout.defined_at > record.offset {
            notes.note(NONSTANDARD_HEADER, || format!("the event {} comes before its %EventDef", quoted(id)));
        }
        let (found, expected) = (fields.len() - 1, layout.length - 1);
        let counts = || format!("the line has {found} fields, but the event {} has {expected}", quoted(id));
        if fields.len() < layout.shortest() {
            notes.note(SHORT_LINE, counts);
            return Line::Skipped;
        } else if found != expected {
            notes.note(if found < expected { MISSING_FIELD } else { EXTRA_FIELD }, counts);
        } else if self.options.note_limits_of_pj_dump && count_as_pj_dump(&text[line]) < layout.length {
            notes.note(BEYOND_PJ_DUMP, || {
                "the line has over 19 fields, or an empty one before the last".into()
            });
        }
        if layout.place(Role::Time).is_none() {
            return Line::Event(record, None);
        }
        match read_number(record, Role::Time, self.options.rules, notes) {
            Some(time) => Line::Event(record, Some(time)),
            None => Line::Skipped,
        }
    }
}

#[inline]
pub(super) fn read_number(record: Record, role: Role, rules: Rules, notes: &mut Notes) -> Option<f64> {
    number::parse_time(record.text, record.range(role), rules)
        .or_else(|| repair_number(record.get(role), role, rules, notes))
}

#[cold]
fn repair_number(field: &[u8], role: Role, rules: Rules, notes: &mut Notes) -> Option<f64> {
    let with_comma = number::parse_with_comma(field);
    let (kind, number) = match rules {
        Rules::PjDump => {
            let prefix: f64 = number::parse_prefix(field);
            (PARTIAL_NUMBER, Some(prefix).filter(|number| number.is_finite() || role == Role::Value))
        }
        Rules::Faithful => (DECIMAL_COMMA, with_comma),
    };
    let fault = if with_comma.is_some() { "has a decimal comma" } else { "is not a finite number" };
    notes.note(if number.is_some() { kind } else { NOT_A_NUMBER }, || format!("{} {fault}", quoted(field)));
    number
}

//! The problems and refusals that several formats share.

use crate::error::{Error, Result};
use crate::model::{Act, Operation, Place, ProblemKind, Problems, Run, TimeUnit};

pub(super) const UNREADABLE_FILE: &ProblemKind =
    &ProblemKind { name: "unreadable-file", action: "read the other files" };

pub(super) const BAD_RECORD: &ProblemKind = &ProblemKind { name: "bad-record", action: "skipped the record" };

/// The state in which the tracer has stopped the program, to write its buffer.
pub(super) const FLUSH: &str = "the tracer's buffer flush";

pub(super) const UNMATCHED: &ProblemKind =
    &ProblemKind { name: "unmatched-message", action: "kept the call, and no message" };

const SHORTFALL: &ProblemKind = &ProblemKind {
    name: "read-in-pieces",
    action: "left that alone, as it needs the whole run in one process",
};

const UNALIGNED: &ProblemKind = &ProblemKind {
    name: "unaligned-clocks",
    action: "kept each clock as it is, since aligning them needs the finished run",
};

/// Takes the operations that matching has left over.
pub(super) fn note_unmatched(operations: &[Operation], problems: &mut Problems) {
    let lacks_an_end = |own: &&Operation| own.act == Act::Send || own.act == Act::Receive && own.has_ended();
    if let count @ 1.. = operations.iter().filter(lacks_an_end).count() {
        problems.note_many(UNMATCHED, count as u64, Place::End, || {
            "a send or a receive has no record of its other end".into()
        });
    }
}

pub(super) fn note_shortfall(problems: &mut Problems, cause: &str) {
    problems.note(SHORTFALL, Place::End, || cause.into());
}

/// For a run that is being followed.
pub(super) fn note_unaligned(problems: &mut Problems, cause: &str) {
    problems.note(UNALIGNED, Place::End, || cause.into());
}

/// Why reading the run whole would give other results than its pieces did.
pub(crate) fn shortfall(problems: &Problems) -> Option<&str> {
    problems.first(|kind| kind == SHORTFALL).map(|first| first.cause.as_str())
}

pub(crate) fn refuse_if_empty(run: &Run, name: &str) -> Result<()> {
    let cause =
        "the input is empty, or has nothing but a header (a line must end in LF or CRLF, not in CR alone)";
    if run.catalog.types.len() == 1 { Err(Error::input(name, cause)) } else { Ok(()) }
}

/// With the unit of time that the user has named. `strict` refuses a run that has any problem.
pub(super) fn checked(mut run: Run, name: &str, strict: bool, unit: Option<TimeUnit>) -> Result<Run> {
    run.name_time_unit(unit, name)?;
    run.problems.refuse_if_strict(strict, name)?;
    Ok(run)
}

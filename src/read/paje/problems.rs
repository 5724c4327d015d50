//! What can be wrong with a Paje trace, and which of it pj_dump refuses.

use crate::model::{Place, ProblemKind, Problems};

macro_rules! kinds {
    ($($constant:ident $name:literal $action:literal)*) => {
        $(pub(super) const $constant: &ProblemKind = &ProblemKind { name: $name, action: $action };)*
    };
}

kinds! {
    OLD_FIELD_NAMES "old-field-names" "read under the current names"
    NONSTANDARD_HEADER "nonstandard-header" "read as the nearest standard form"
    UNUSABLE_DEFINITION "unusable-definition" "ignored the definition"
    UNKNOWN_EVENT "unknown-event" "skipped the line"
    INCLUDED_FILE "included-file" "did not read the other file"
    SHORT_LINE "short-line" "skipped the line"
    MISSING_FIELD "missing-field" "left the field empty"
    EXTRA_FIELD "extra-field" "ignored the extra fields"
    DECIMAL_COMMA "decimal-comma" "read the comma as a point"
    NOT_A_NUMBER "not-a-number" "skipped the line"
    PARTIAL_NUMBER "partial-number" "took the number that it starts with, or 0, as pj_dump does"
    BAD_COLOUR "bad-colour" "ignored the colour"
    REDEFINED "redefined" "kept the first definition"
    NAME_CLASH "name-clash" "told them apart by their aliases and places"
    NAME_FOR_ALIAS "name-for-alias" "found it by its name"
    UNDEFINED_TYPE "undefined-type" "took the type to exist from its first use"
    UNDEFINED_CONTAINER "undefined-container" "took the container to exist from its first use"
    WRONG_KIND "wrong-kind" "skipped the line"
    MISPLACED "misplaced" "kept it where the trace put it"
    UNSORTED "unsorted" "sorted the events by time"
    POP_WITHOUT_STATE "pop-without-state" "ignored the pop"
    ADD_BEFORE_SET "add-before-set" "started the variable at 0"
    AFTER_DESTROY "after-destroy" "skipped the line, as pj_dump does"
    EARLY_DESTROY "early-destroy" "kept the container until its last event"
    ENDS_EARLY "ends-early" "ended open rows there, as pj_dump does"
    UNMATCHED_START "unmatched-link-start" "left it out, unless it is among inferred links"
    UNMATCHED_END "unmatched-link-end" "left it out, unless it is among inferred links"
    INFERRED_LINK "inferred-link" "paired the messages by rank, tag and order"
    REUSED_KEY "reused-link-key" "paired starts and ends in order"
    DOUBLED_LINK_END "doubled-link-end" "left it out"
    LINK_VALUES_DIFFER "link-values-differ" "kept the value that came first"
    BEYOND_PJ_DUMP "beyond-pj-dump" "read it"
}

/// Whether pj_dump 1.3.6 stops at a problem.
pub(crate) fn pj_dump_refuses(kind: &ProblemKind) -> bool {
    ![INCLUDED_FILE, EXTRA_FIELD, PARTIAL_NUMBER, AFTER_DESTROY, ENDS_EARLY, DOUBLED_LINK_END].contains(&kind)
}

/// Notes the problems of one line.
pub(super) struct Notes<'a> {
    pub problems: &'a mut Problems,
    pub line: u64,
}

impl Notes<'_> {
    pub fn note(&mut self, kind: &'static ProblemKind, cause: impl FnOnce() -> String) {
        self.problems.note(kind, Place::Line(self.line), cause);
    }
}

/// Text from the trace, short enough for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const LONGEST: usize = 80;
    let ellipsis = if text.len() > LONGEST { "…" } else { "" };
    format!("'{}{ellipsis}'", String::from_utf8_lossy(&text[..text.len().min(LONGEST)]))
}

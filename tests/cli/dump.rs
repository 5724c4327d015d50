//! What `dump` makes of irregular traces, and of its own flags.

use crate::program::{brief, ranklens};
use crate::traces::with_body;

/// The body of a trace, the rows that it gives, and the problem that is reported.
const REPAIRS: &[(&str, &str, &str)] = &[
    ("13 1 S a; 12 2 S a x; 13 3 S a", "State alpha Call 2 3 1 0 x", "pop-without-state"),
    ("17 4 E a y; 17 2 E a x", "Event alpha Mark 2 x | Event alpha Mark 4 y", "unsorted"),
    ("9 1 V a 5; 10 3 V a 5", "Variable alpha Load 1 3 2 5 | Variable alpha Load 3 3 0 0", "add-before-set"),
    ("17 1 Mark alpha x", "Event alpha Mark 1 x", "name-for-alias"),
    ("17 1 E c x; 6 2 c P 0 gamma", "Event gamma Mark 1 x", "undefined-container"),
    ("17 1 New a x", "Event alpha New 1 x", "undefined-type"),
    ("11 1 W a x; 14 2 W a", "State alpha Work 1 2 1 0 x", "misplaced"),
    ("17 1 S a x; 17 2 E a y", "Event alpha Mark 2 y", "wrong-kind"),
    ("17 1 E; 17 2 E a y", "Event alpha Mark 2 y", "short-line"),
    ("17 1 E a x y", "Event alpha Mark 1 x", "extra-field"),
    (
        "%EventDef PajeCreateContainer 30; % Time date; % Name string; % Type string; % Container string; \
         % Filename string; %EndEventDef; 30 0 c P 0 c.trace",
        "",
        "included-file",
    ),
    ("99 1; 17 2 E a y", "Event alpha Mark 2 y", "unknown-event"),
    ("17 nan E a x; 17 2 E a y", "Event alpha Mark 2 y", "not-a-number"),
    ("7 1 P a; 17 2 E a x", "", "after-destroy"),
    ("12 1 S a x; 13 5 S a; 7 3 P a", "State alpha Call 1 5 4 0 x", "early-destroy"),
    (
        "17 1 E a x; 7 2 P a; 6 2 a P 0 again; 17 3 E a x",
        "Event again Mark 3 x | Event alpha Mark 1 x",
        "name-clash",
    ),
    ("17 1 E a x; 6 2 a P 0 again; 17 3 E a x", "Event again Mark 3 x | Event alpha Mark 1 x", "name-clash"),
    ("6 0 0 P 0 zero; 15 1 L 0 m 0 k; 16 2 L 0 m a k", "Link 0 Message 1 2 1 m zero alpha k", "name-clash"),
    ("6 0 a P 0 alpha; 17 1 E a x", "Event alpha Mark 1 x", "redefined"),
    ("15 1 L 0 m a k; 16 2 L 0 n b k", "Link 0 Message 1 2 1 m alpha beta k", "link-values-differ"),
    ("15 1 L 0 m a k", "", "unmatched-link-start"),
    (
        "15 1 L 0 m a k; 15 2 L 0 m b k; 16 3 L 0 m b k; 16 4 L 0 m a k",
        "Link 0 Message 1 3 2 m alpha beta k | Link 0 Message 2 4 2 m beta alpha k",
        "reused-link-key",
    ),
    (
        "15 1 L 0 m a k; 16 2 L 0 m b k; 15 3 L 0 m b k; 16 4 L 0 m a k",
        "Link 0 Message 1 2 1 m alpha beta k | Link 0 Message 3 4 1 m beta alpha k",
        "reused-link-key",
    ),
];

#[test]
fn each_repair_gives_its_rows_and_is_reported() {
    for (body, rows, problem) in REPAIRS {
        let outcome = ranklens("dump", with_body(body));
        assert!(outcome.err.contains(&format!("warning: {problem}, ")), "{body}: {}", outcome.err);
        assert_eq!(brief(&outcome.ok()), *rows, "{body}");
        ranklens("dump --strict", with_body(body)).fails_with(1, ": line ");
    }
}

#[test]
fn lines_that_end_in_cr_alone_are_named_as_the_cause_of_an_empty_dump() {
    let trace = with_body("12 1 S a x");
    assert_eq!(ranklens("dump", &trace).err, "");
    assert!(ranklens("dump", trace.replace('\n', "\r")).err.contains("not in CR alone"));
}

#[test]
fn rows_that_pj_dump_loses_are_kept() {
    let trace = with_body(r#"12 -2 S a early; 13 -1 S a; 12 3 S a ""; 13 3 S a; 12 3 S a last"#);
    let expected =
        "State alpha Call -2 -1 1 0 early | State alpha Call 3 3 0 0  | State alpha Call 3 3 0 0 last";
    for flags in ["", "-o"] {
        assert_eq!(brief(&ranklens(&format!("dump --strict {flags}"), &trace).ok()), expected);
    }
}

#[test]
fn a_window_selects_exactly_the_rows_that_overlap_it() {
    let trace = with_body(
        "12 0 S a outer; 12 1 S a before; 13 2 S a; 12 2 S a touches; 13 3 S a; 17 4 E a inside; \
         12 6 S a after; 13 7 S a; 6 8 c P 0 late; 13 9 S a",
    );
    for flags in ["", "-o"] {
        let dump = ranklens(&format!("dump -s 3 -e 5 {flags}"), &trace).ok();
        assert!(dump.contains("beta") && !dump.contains("late"));
        assert_eq!(
            brief(&dump),
            "Event alpha Mark 4 inside | State alpha Call 0 9 9 0 outer | State alpha Call 2 3 1 1 touches"
        );
    }
}

#[test]
fn time_and_version_are_our_own() {
    assert!(ranklens("dump -tq", with_body("")).ok().trim().parse::<f64>().is_ok());
    assert_eq!(ranklens("dump -v", "").ok(), ranklens("--version", "").ok());
    assert!(ranklens("dump -?", "").ok().contains("--out-of-core"));
    ranklens("dump -s soon", "").fails_with(2, "expected a time");
}

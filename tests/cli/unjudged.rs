//! `waits` on MPI calls whose partners the input does not show.

use serde_json::json;

use crate::program::{EXAMPLE, ranklens, ranklens_on};
use crate::traces::with_body;

/// A receive of 4 s without a message.
const UNSEEN: &str = "12 5 S a MPI_Recv; 13 9 S a";

#[test]
fn the_headline_adds_what_cannot_be_judged() {
    let seen = "12 0 S a MPI_Recv; 12 2 S b MPI_Send; 15 2 L 0 m b k; 13 2 S b; 16 3 L 0 m a k; 13 3 S a";
    let trace = with_body(&format!("{seen}; {UNSEEN}"));
    let headline = "The ranks waited 2.00 s in all; another 4.00 s in MPI_Recv cannot be judged";
    let text = ranklens("waits -", &trace).ok();
    assert!(text.starts_with(headline) && text.contains("Not judged"), "{text}");
    assert!(text.contains("late sender: a receive waited for its send to start"), "{text}");
    let waits = ranklens("waits --json -", &trace).json();
    assert_eq!(waits["headline"], headline);
    assert_eq!(waits["meanings"], json!({"late_sender": "a receive waited for its send to start"}));
    assert_eq!(waits["unjudged_calls"], json!([{"function": "MPI_Recv", "time": 4.0}]));
}

#[test]
fn a_run_that_shows_no_partners_does_not_read_as_if_nobody_waited() {
    let text = ranklens("waits -", with_body(UNSEEN)).ok();
    assert!(text.starts_with("Whether the ranks waited is unknown: 4.00 s in MPI_Recv"), "{text}");
}

#[test]
fn a_run_that_shows_all_partners_has_no_caveat() {
    let text = ranklens_on("waits", EXAMPLE).ok();
    assert!(text.starts_with("The ranks waited") && !text.contains("judged"), "{text}");
}

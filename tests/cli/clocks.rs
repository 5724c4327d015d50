//! Traces of one planted truth, as wrong clocks would write them.

use itertools::Itertools;
use serde_json::Value;

use crate::program::{items, ranklens};
use crate::waits::trace_of;

const ROUNDS: u32 = 100;
/// In microseconds, as are all times here.
const ROUND: u32 = 100_000;
const DELAY: u32 = 20_000;
const LATENCY: u32 = 2;

fn waits(script: &str) -> Value {
    ranklens("waits --time-unit us --json -", trace_of(script)).json()
}

fn says(waits: &Value, words: &str) -> bool {
    items(&waits["findings"], "text").iter().any(|text| text.as_str().unwrap().contains(words))
}

/// In each round `a` is late with a message, which `b` answers at once. `clock` gives the times of `b`.
fn ping_pong(clock: impl Fn(u32) -> u32) -> String {
    let round = |number: u32| {
        let (start, sent) = (number * ROUND, number * ROUND + DELAY);
        let (arrived, answered) = (sent + LATENCY, sent + 2 * LATENCY);
        let [ready, arrived, left] = [start, arrived, arrived + 1].map(&clock);
        format!(
            "a work {start} {sent}; a MPI_Send {sent} {next} >x{number}; a MPI_Recv {next} {answered} <y{number}; \
             b MPI_Recv {ready} {arrived} <x{number}; b MPI_Send {arrived} {left} >y{number}",
            next = sent + 1
        )
    };
    (1..=ROUNDS).map(round).join("; ")
}

#[test]
fn offset_and_drift_do_not_change_the_answer() {
    let clocks: [fn(u32) -> u32; 4] = [
        |time| time + 5_000_000,
        |time| time - 50_000,
        |time| time + time / 5000,
        |time| 700 + time - time / 5000,
    ];
    assert_eq!(items(&waits(&ping_pong(|time| time))["problems"], "kind"), [""; 0]);
    for clock in clocks {
        let found = waits(&ping_pong(clock));
        let error = found["patterns"]["late_sender"].as_f64().unwrap() - f64::from(ROUNDS * DELAY);
        assert!(error.abs() <= f64::from(ROUNDS * 2 * LATENCY), "{error}");
        assert_eq!(items(&found["problems"], "kind"), ["clock-skew"]);
        assert!(found["causes"][0]["container"] == "alpha" && !says(&found, "only roughly"), "{found}");
    }
}

#[test]
fn clocks_that_messages_bound_on_one_side_only_limit_the_answer() {
    let found = waits("a MPI_Send 9000 9001 >x; b MPI_Recv 0 3000 <x");
    assert!(says(&found, "aligned only roughly"), "{found}");
}

#[test]
fn a_receiver_that_seems_just_too_late_has_held_a_long_send() {
    let late_receiver = |script: &str| waits(script)["patterns"]["late_receiver"].as_f64().unwrap();
    assert_eq!(late_receiver("a MPI_Send 0 9000 >x; b MPI_Recv 9005 9010 <x"), 9000.0);
    assert_eq!(late_receiver("a MPI_Send 0 9000 >x; b MPI_Recv 9500 9510 <x"), 0.0);
    assert_eq!(late_receiver("a MPI_Send 8995 9000 >x; b MPI_Recv 9001 9010 <x"), 0.0);
}

#[test]
fn a_bystander_just_after_the_end_does_not_take_the_blame_from_the_one_that_explains_it() {
    let found = waits("a MPI_Alltoallv 0 9002; b MPI_Alltoallv 9000 9002; c MPI_Alltoallv 9005 9006");
    assert_eq!(items(&found["causes"], "container"), ["beta"]);
}

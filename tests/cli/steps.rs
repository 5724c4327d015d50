//! The main loop of a program that is built like CoMD: each step exchanges along three axes and then works, and a
//! report follows some steps.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::phases::assert_near;
use crate::program::items;
use crate::stepped::only_if;
use crate::traces::with_body;

const WORK: f64 = 0.01;

/// One rank's trace.
struct Calls {
    body: String,
    clock: f64,
}

impl Calls {
    fn new() -> Self {
        Self { body: "6 0 r0 P 0 rank-0\n".into(), clock: 0.0 }
    }

    fn work(&mut self, time: f64) {
        self.clock += time;
    }

    fn call(&mut self, name: &str) {
        self.clock += 2e-5;
        self.body += &format!("12 {:.9} S r0 {name}\n13 {:.9} S r0\n", self.clock - 1e-5, self.clock);
    }

    fn summary(&self, flags: &str) -> Value {
        let bench = Bench::new();
        fs::write(bench.path("run"), with_body(&self.body)).unwrap();
        bench.json(&format!("summary run {flags}"))
    }

    fn steps(&self) -> Value {
        self.summary("")["steps"].take()
    }
}

/// `pause` gives what a step loses between its axes, and `stall` what it loses in its work.
fn steps(report_every: usize, pause: impl Fn(usize) -> f64, stall: impl Fn(usize) -> f64) -> Value {
    let mut calls = Calls::new();
    calls.work(20.0 * WORK);
    calls.call("MPI_Barrier");
    for step in 1..=100 {
        for axis in 0..3 {
            calls.work(only_if(axis == 2, pause(step)));
            calls.call("MPI_Sendrecv");
        }
        calls.work(WORK + stall(step));
        if step % report_every == 0 {
            calls.call("MPI_Allreduce");
        }
    }
    calls.work(20.0 * WORK);
    calls.call("MPI_Gather");
    calls.steps()
}

fn slow(steps: &Value) -> Vec<u64> {
    let mut numbers = Vec::from_iter(items(&steps["slow"], "step").into_iter().filter_map(Value::as_u64));
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_pause_within_an_inner_loop_adds_no_step() {
    for report_every in [10, 25, 1000] {
        let found = steps(report_every, |step| only_if(step % 33 == 0, 0.4 * WORK), |_| 0.0);
        assert_eq!((&found["count"], slow(&found)), (&100.into(), vec![]), "{report_every}");
    }
}

#[test]
fn stalls_with_most_of_the_time_are_found_in_their_own_steps() {
    for (report_every, first) in [(10, 7), (10, 10), (10, 20), (25, 20), (1000, 1)] {
        let found = steps(report_every, |_| 0.0, |step| only_if(step % 20 == first % 20, 30.0 * WORK));
        let expected = Vec::from_iter((first as u64..=100).step_by(20));
        assert_eq!((&found["count"], slow(&found)), (&100.into(), expected), "{report_every} {first}");
    }
}

#[test]
fn packing_between_the_messages_of_an_exchange_makes_no_steps() {
    let mut calls = Calls::new();
    for _ in 1..=100 {
        for _ in 0..6 {
            calls.work(0.1 * WORK);
            calls.call("MPI_Sendrecv");
        }
        calls.work(WORK);
    }
    let whole = calls.summary("");
    assert_eq!((&whole["steps"]["count"], &whole["findings"]), (&100.into(), &json!([])));
    // The window begins within an exchange.
    let part = calls.summary("--start 0.1645");
    assert_eq!((&part["steps"]["count"], &part["findings"]), (&89.into(), &json!([])));
}

#[test]
fn steps_with_an_inner_loop_may_grow() {
    for report_every in [10, 1000] {
        let found = steps(report_every, |_| 0.0, |step| only_if(step > 60, 2.0 * WORK));
        assert_eq!(found["count"], 100);
        assert_near(&found["course"][9], 3.0 * WORK, 0.1 * WORK);
    }
}

#[test]
fn a_sum_for_each_variable_is_no_step() {
    let mut calls = Calls::new();
    for step in 0..100 {
        (0..30 + step % 7).for_each(|call| calls.call(["MPI_Irecv", "MPI_Isend", "MPI_Wait"][call % 3]));
        calls.work(WORK);
        for _ in 0..8 {
            calls.work(0.02 * WORK);
            calls.call("MPI_Allreduce");
        }
    }
    let found = calls.summary("");
    assert_eq!((&found["steps"]["count"], &found["findings"]), (&100.into(), &json!([])));
}

#[test]
fn an_inner_loop_may_change_its_length() {
    let mut calls = Calls::new();
    for step in 1..=500 {
        calls.work(WORK);
        (0..if step <= 50 { 2 } else { 3 }).for_each(|_| calls.call("MPI_Sendrecv"));
    }
    assert_eq!(calls.steps()["count"], 500);
}

#[test]
fn a_step_may_have_two_unequal_parts() {
    let mut calls = Calls::new();
    for part in 0..200 {
        calls.work(WORK * [1.0, 5.0][part % 2]);
        calls.call("MPI_Allreduce");
    }
    assert_eq!(calls.steps()["count"], 100);
}

#[test]
fn a_report_between_the_work_and_the_exchange_makes_no_step_slow() {
    let mut calls = Calls::new();
    for step in 1..=100 {
        calls.work(WORK + only_if(step == 55, 5.0 * WORK));
        if step % 10 == 1 {
            calls.call("MPI_Allreduce");
        }
        calls.call("MPI_Sendrecv");
    }
    let found = calls.steps();
    assert_eq!((&found["count"], slow(&found)), (&100.into(), vec![55]));
}

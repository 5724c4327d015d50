//! Paje traces of ranks that take steps, each of which ends in an `MPI_Allreduce`.

use std::fmt::Write;
use std::fs;

use serde_json::Value;

use crate::mpi::Bench;
use crate::program::items;
use crate::traces::with_body;

/// Functions with their seconds. One that is named `MPI_Allreduce` gives the time of the step's collective.
pub type Work = Vec<(&'static str, f64)>;

/// `work` takes a rank and a step, which counts from 1.
pub fn write(
    bench: &Bench,
    name: &str,
    (ranks, steps): (usize, usize),
    mut work: impl FnMut(usize, usize) -> Work,
) {
    let mut body = String::from_iter((0..ranks).map(|rank| format!("6 0 r{rank} P 0 rank-{rank}\n")));
    let mut state = |rank, name: &str, start: f64, end: f64| {
        writeln!(body, "12 {start:.9} S r{rank} {name}\n13 {end:.9} S r{rank}").unwrap()
    };
    let mut clock = 0.0;
    for step in 1..=steps {
        let (mut ends, mut transfer) = (vec![clock; ranks], 1e-5);
        for (rank, end) in ends.iter_mut().enumerate() {
            for (function, time) in work(rank, step) {
                if function == "MPI_Allreduce" {
                    transfer = time;
                } else if time > 0.0 {
                    state(rank, function, *end, *end + time);
                    *end += time;
                }
            }
        }
        clock = ends.iter().copied().fold(0.0, f64::max) + transfer;
        ends.iter().enumerate().for_each(|(rank, &end)| state(rank, "MPI_Allreduce", end, clock));
    }
    fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    fs::write(bench.path(name), with_body(&body)).unwrap();
}

pub fn only_if(holds: bool, time: f64) -> f64 {
    if holds { time } else { 0.0 }
}

pub fn findings(answer: &Value) -> Vec<&str> {
    items(&answer["findings"], "text").into_iter().map(|text| text.as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}

//! `waits` on real runs with planted delays, under each MPI.

use serde_json::Value;

use crate::mpi::{Bench, OPEN_MPI, all};

/// That of `delays.c`, in seconds.
const DELAY: f64 = 0.2;

/// Each function of `delays.c`, with the pattern in which ranks wait there, and those ranks.
/// Where there are two patterns, the library's algorithm decides.
const CASES: [(&str, &str, &[u64]); 25] = [
    ("in_a_grid", "wait_at_nxn", &[0, 2, 3]),
    ("mpi_worker", "wait_at_nxn", &[0, 2, 3]),
    ("after_a_broadcast", "wait_at_barrier late_relay", &[0, 2, 3]),
    ("after_another_broadcast", "wait_at_barrier late_relay", &[0, 2, 3]),
    ("after_an_empty_sum", "wait_at_barrier late_relay", &[0, 2, 3]),
    ("across_groups", "wait_at_barrier", &[2, 3]),
    ("in_a_persistent_sum", "wait_at_nxn", &[0, 2, 3]),
    ("in_a_sparse_gather", "early_reduce", &[0]),
    ("among_neighbours", "wait_for_neighbour", &[0, 2]),
    ("in_a_split", "wait_at_new_communicator", &[0, 2, 3]),
    ("in_a_duplication", "wait_at_new_communicator", &[0, 2, 3]),
    ("in_a_group", "wait_at_new_communicator", &[0, 2]),
    ("joining_two_groups", "wait_at_new_communicator", &[0, 2, 3]),
    ("opening_a_file", "wait_at_file", &[0, 2, 3]),
    ("sizing_a_file", "wait_at_file", &[0, 2, 3]),
    ("detaching_a_buffer", "late_receiver", &[0]),
    ("after_a_matching_probe", "late_receiver", &[0]),
    ("spinning_on_a_test", "late_sender", &[0]),
    ("spinning_on_a_probe", "late_sender", &[0]),
    ("at_a_fence", "wait_at_window", &[0, 2, 3]),
    ("for_a_target", "late_post", &[0]),
    ("for_an_origin", "early_wait", &[0]),
    ("for_a_lock", "wait_for_lock", &[0]),
    ("overlapping_a_message", "late_progress", &[0]),
    ("overlapping_a_sum", "late_progress", &[0]),
];

/// The items of a list whose call paths lead through a function.
pub fn beneath<'a>(list: &'a Value, function: &'a str) -> impl Iterator<Item = &'a Value> {
    let is_beneath =
        move |item: &&Value| item["frames"].as_array().unwrap().iter().any(|own| own == function);
    list.as_array().unwrap().iter().filter(is_beneath)
}

fn sum<'a>(items: impl Iterator<Item = &'a Value>, key: &str) -> f64 {
    items.map(|item| item[key].as_f64().unwrap()).sum()
}

#[test]
#[ignore = "needs MPI"]
fn each_planted_delay_has_its_pattern_its_victims_and_its_culprit() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/delays.c").record("", mpi, 4, "./app").ok();
        // This also refuses a doubt about the one host's clock.
        let waits = bench.json("waits --strict run");
        for (case, patterns, victims) in CASES {
            for &victim in victims {
                let waiting = beneath(&waits["waiting"], case).filter(|own| own["rank"] == victim);
                let waited =
                    sum(waiting.filter(|own| patterns.split(' ').any(|name| own["pattern"] == name)), "time");
                assert!(waited > DELAY / 2.0, "{mpi} {case}: rank {victim} waited {waited}");
            }
            let causes = Vec::from_iter(beneath(&waits["causes"], case));
            let (cost, place) = (causes[0]["cost"].as_f64().unwrap(), causes[0]["place"].as_str().unwrap());
            assert!(causes[0]["rank"] == 1 && place.starts_with("computation"), "{mpi} {case}: {causes:?}");
            assert!(cost > victims.len() as f64 * DELAY / 2.0, "{mpi} {case}: {causes:?}");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_delay_that_passes_through_a_new_thread_is_blamed_on_nobody_else() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/handover.c");
    for (arguments, least) in [("", 0.5), ("receives", 0.25)] {
        bench.record("", OPEN_MPI, 3, &format!("./app {arguments}")).ok();
        let waits = bench.json("waits run");
        let sure = waits["causes"].as_array().unwrap().iter().filter(|own| own["may_have_waited"] == false);
        let large = Vec::from_iter(sure.filter(|own| own["cost"].as_f64() > Some(0.2)));
        assert!(
            large.len() == 1 && large[0]["rank"] == 1 && large[0]["cost"].as_f64() > Some(least),
            "{large:?}"
        );
    }
}

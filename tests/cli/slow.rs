//! The findings of `summary`, for planted causes and for none.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::mpi::{Bench, OPEN_MPI, line_of};
use crate::scripted::{scripted, scripted_at};
use crate::stepped::{Work, assert_has, findings, only_if, write};

/// With a jitter of 2%.
fn summary(mut work: impl FnMut(usize, usize) -> Work) -> Value {
    let (bench, mut random) = (Bench::new(), Rng::with_seed(1));
    write(&bench, "run", (8, 200), |rank, step| {
        work(rank, step).into_iter().map(|(name, time)| (name, time * (0.99 + 0.02 * random.f64()))).collect()
    });
    bench.json("summary run")
}

#[track_caller]
fn assert_only(answer: &Value, parts: &[&str]) {
    let [finding] = findings(answer)[..] else { panic!("{:#?}", findings(answer)) };
    assert_has(finding, parts);
}

#[test]
fn a_healthy_mode_stays_so_where_it_is_thin() {
    let bench = Bench::new();
    let is_slow = |step: usize| step.is_multiple_of(if (400..600).contains(&step) { 6 } else { 3 });
    write(&bench, "a.trace", (4, 1000), |_, step| vec![("solve", if is_slow(step) { 0.008 } else { 0.001 })]);
    assert_eq!(bench.shell("ranklens anomalies --list a.trace").ok().lines().count(), 1);
}

#[test]
fn nothing_stands_out_in_a_healthy_run_of_one_mode_or_two() {
    assert_eq!(summary(|_, _| vec![("solve", 0.005)])["findings"], json!([]));
    let mut random = Rng::with_seed(2);
    let modes = Vec::from_iter((0..=200).map(|_| if random.u8(..10) < 4 { 0.04 } else { 0.005 }));
    assert_eq!(summary(|_, step| vec![("solve", modes[step])])["findings"], json!([]));
    let bench = Bench::new();
    write(&bench, "run", (2, 20), |_, _| vec![("solve", 1.0)]);
    assert!(bench.shell("ranklens summary run").ok().contains("Nothing stands out."));
}

#[test]
fn stalls_that_recur_are_one_pattern_however_they_show() {
    let within = summary(|_, step| vec![("solve", 0.005 + only_if(step % 20 == 10, 0.3))]);
    assert_only(
        &within,
        &["Every 20th step takes 30", "10 times", "75% of the run", "ranks 0-7", "in solve"],
    );
    assert_eq!([&within["steps"]["count"], &within["steps"]["rhythm"]["first"]], [200, 10]);
    let apart = summary(|_, step| vec![("solve", 0.005), ("save", only_if(step % 11 == 0, 0.004))]);
    assert_only(&apart, &["Every 11th step", "18 times", "Most of that is in save"]);
    let on_one = summary(|rank, step| vec![("solve", 0.005 + only_if(step % 5 == 0 && rank == 3, 0.05))]);
    assert_only(&on_one, &["Every 5th step", "on rank 3, in solve, while others wait"]);
}

#[test]
fn stalls_at_random_have_no_rhythm() {
    let found = summary(|rank, step| {
        vec![("solve", 0.005 + only_if([7, 19, 20, 64, 101, 150, 177].contains(&step) && rank == 2, 0.1))]
    });
    assert_only(&found, &["Rank 2 lost", "in 7 calls"]);
    assert_eq!(found["steps"]["rhythm"], Value::Null);
    assert_eq!(found["steps"]["slow"].as_array().unwrap().len(), 7);
}

#[test]
fn steps_that_grow_name_the_function() {
    let found = summary(|_, step| vec![("solve", 0.005), ("search", 0.00005 * step as f64)]);
    assert_only(&found, &["The steps grow from", "Most of the growth is in search"]);
    let jump = summary(|_, step| vec![("solve", 0.01), ("search", only_if(step > 120, 0.01))]);
    assert_only(&jump, &["The steps grow from 10", "to 20", "in search"]);
}

#[test]
fn a_rank_that_is_always_slow_is_one_finding_and_no_anomaly() {
    let slower = |rank| if rank == 5 { 10.0 } else { 1.0 };
    let found = summary(|rank, _| vec![("solve", 0.003 * slower(rank)), ("pack", 0.002 * slower(rank))]);
    assert_only(&found, &["Rank 5 worked 10.0 times as long", "60% in solve", "40% in pack"]);
}

#[test]
fn stalls_that_are_half_of_the_calls_of_their_place_are_one_finding() {
    // Each ninth step is split by a report, and each second report stalls.
    let part = |rank, part: usize| match part % 20 {
        9 if rank == 1 => "Running 5 solve; Blocked 100 save>usleep sleeps=1".into(),
        0 | 10 => "Running 0.1 solve".into(),
        _ => "Running 5 solve".into(),
    };
    let bench = scripted_at(|_, part| usize::from(part % 10 == 9), part);
    let cause = "on rank 1, blocked in save (a.c:1), while others wait";
    assert_only(&bench.json("summary run"), &["Every 18th step takes 100 ms", "30 times", cause]);
}

#[test]
fn a_late_rank_is_not_blamed_for_what_all_ranks_do_in_some_steps() {
    let bench = scripted(|rank, step| {
        let (late, saving) = (if step == 49 { 20 } else { 6 }, step % 5 == 4);
        let late = if rank == 1 { format!("; Running {late} input") } else { String::new() };
        format!("Running 10 solve{late}{}", if saving { "; Running 30 checkpoint" } else { "" })
    });
    let summary = bench.json("summary run");
    assert_has(findings(&summary)[0], &["Every 5th step", "in checkpoint"]);
    assert_has(findings(&summary)[1], &["Rank 1 made the others wait", "in input"]);
}

#[test]
fn a_long_sleep_that_each_step_has_is_no_stall() {
    let bench = scripted(|_, part| {
        if part % 6 == 5 { "Blocked 20 device>usleep sleeps=1" } else { "Running 0.1 pack" }.into()
    });
    let summary = bench.json("summary run");
    assert_eq!(bench.json("anomalies run")["worst"][0]["cause"], "blocked");
    assert_eq!((&summary["steps"]["count"], findings(&summary)), (&json!(100), vec![]));
}

#[test]
fn turns_on_a_shared_core_are_no_steps_and_no_stalls() {
    let bench = scripted(|_, step| match step % 37 % 12 {
        5 => "Running 0.01 solve; Queued 8 solve preemptions=1".into(),
        _ if step % 50 == 0 => "Running 0.01 solve; !Blocked 3 MPI_Allreduce".into(),
        _ => "Running 0.01 solve".into(),
    });
    let summary = bench.json("summary run");
    assert_eq!(summary["steps"], Value::Null);
    assert_only(&summary, &["for a core"]);
}

#[test]
fn many_short_delays_together_name_their_function() {
    let is_slow = |rank: usize, step: usize| rank == 1 && (step * step + step / 7).is_multiple_of(6);
    let bench = scripted(|rank, step| {
        if is_slow(rank, step) { "Running 0.13 solve; Running 2 limiter" } else { "Running 0.13 solve" }
            .into()
    });
    assert_eq!(bench.json("anomalies run")["worst"][0]["spent_in"], Value::Null);
    assert_only(&bench.json("summary run"), &["Rank 1 made the others wait", "in limiter"]);
}

#[test]
fn slow_steps_that_differ_much_are_told_by_their_mean() {
    let extra =
        |step: usize| if step.is_multiple_of(30) { 0.07 } else { only_if(step.is_multiple_of(10), 0.02) };
    let found = summary(|_, step| vec![("solve", 0.005), ("save", extra(step))]);
    assert_has(findings(&found)[0], &["Every 10th step takes on average 35", "20 times"]);
}

#[test]
fn a_sampled_pattern_has_its_cause_and_io_its_bytes() {
    let saving = |_, step: usize| {
        format!(
            "Running 5 solve{}",
            if step % 20 == 3 { "; Blocked 100 save>write sleeps=1 bytes_written=50000000" } else { "" }
        )
    };
    let bench = scripted(saving);
    assert_only(
        &bench.json("summary run"),
        &["Every 20th step takes 100 ms", "blocked in save (a.c:1)", "3.00 GB written, at 500 MB/s"],
    );
    assert_only(&bench.json("anomalies run"), &["Every 20th step"]);
    let always =
        scripted(|_, _| "Running 5 solve; Blocked 5 save>write sleeps=1 bytes_written=1000000".into());
    assert_only(
        &always.json("summary run"),
        &["Ranks 0-1 spent 6.00 s (50% of the run) on I/O", "in save (a.c:1)", "200 MB/s"],
    );
}

#[test]
#[ignore = "needs MPI"]
fn floods_polls_and_files_are_named_in_real_runs() {
    const SOURCE: &str = "tests/programs/wasteful.c";
    let bench = Bench::new();
    bench.compile(OPEN_MPI, SOURCE);
    let at = |call| format!("{call} (wasteful.c:{})", line_of(SOURCE, call));
    let cases = [
        ("flood", format!("200,000 messages of only 8 B each in {}", at("MPI_Send"))),
        ("polls", format!("1,000,000 calls of {} found nothing", at("MPI_Iprobe"))),
        ("file", "on data.bin, with 82.0 MB written in 20,000 calls of 4.10 kB".into()),
    ];
    for (case, expected) in cases {
        bench.record("", OPEN_MPI, 2, &format!("./app {case}")).ok();
        let found = bench.json("summary run --phase 1");
        assert_has(&findings(&found).join("\n"), &[&expected]);
    }
}

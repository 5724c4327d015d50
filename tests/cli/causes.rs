//! The functions and reasons behind anomalies and waits, in runs whose every figure is known.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::items;
use crate::scripted::{STEPS, scripted, scripted_at};
use crate::server::Server;

const USUAL: &str = "Running 2.1 work:7";

pub fn texts(answer: &Value) -> Vec<&str> {
    items(&answer["findings"], "text").into_iter().map(|text| text.as_str().unwrap()).collect()
}

/// The rows of `anomalies --list`, in order of time.
pub fn listed(bench: &Bench, run: &str) -> Vec<HashMap<String, String>> {
    let list = bench.shell(&format!("ranklens anomalies --list {run}")).ok();
    let mut rows: Vec<HashMap<String, String>> =
        csv::Reader::from_reader(list.as_bytes()).deserialize().map(Result::unwrap).collect();
    rows.sort_by(|a, b| a["start"].parse::<f64>().unwrap().total_cmp(&b["start"].parse().unwrap()));
    rows
}

/// Rank 1 has some steps with more pieces than the usual.
fn with_slow_steps(usual: &str, extras: &[&str]) -> Bench {
    scripted(|rank, step| match extras.get(step / 50).filter(|_| rank == 1 && step % 50 == 25) {
        Some(extra) => format!("{usual}; {extra}"),
        None => usual.into(),
    })
}

/// Each case is the extra pieces of a step, and its cause and function with a space between.
#[track_caller]
fn assert_diagnoses(usual: &str, cases: &[(&str, &str)]) {
    let (extras, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    let rows = listed(&with_slow_steps(usual, &extras), "run");
    let of_culprit = rows.iter().filter(|row| row["rank"] == "1");
    assert_eq!(
        Vec::from_iter(of_culprit.map(|row| format!("{} {}", row["cause"], row["spent_in"]))),
        expected
    );
}

const FIVE: [&str; 5] = [
    "Running 140 refine:15>work:7",
    "Kernel 130 grow:16 minor_faults=51200",
    "Blocked 120 nap:17>usleep sleeps=1",
    "Kernel 80 checkpoint:18>write bytes_written=60000000; Blocked 30 checkpoint:18>write sleeps=2",
    "Queued 100 work:7 preemptions=9",
];

#[test]
fn five_slow_steps_give_five_findings_with_their_victims() {
    let bench = with_slow_steps(USUAL, &FIVE);
    let (anomalies, summary) = (bench.json("anomalies run"), bench.json("summary run"));
    let expected = [
        [
            "140 ms to more work in refine (a.c:15), and rank 0 waited 140 ms",
            "ran for 142 ms, where 2.10 ms is usual",
        ],
        ["130 ms to page faults in grow (a.c:16)", "51,200 page faults, where a usual call has 0"],
        ["120 ms blocked in nap (a.c:17)", "off the processor for 120 ms"],
        ["110 ms blocked in checkpoint (a.c:18)", "wrote 60.0 MB"],
        ["Rank 1 lost 100 ms preempted", "waited 100 ms for a core"],
    ];
    let found = texts(&anomalies);
    assert_eq!(found.len(), 5, "{found:#?}");
    for (text, parts) in found.iter().zip(expected) {
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
    assert_eq!(texts(&summary)[..5], found);
    assert!(!items(&summary["findings"], "topic").contains(&&json!("waits")), "{summary}");

    for pair in listed(&bench, "run").chunks(2) {
        assert_eq!([&pair[1]["cause"], &pair[1]["caused_by"]], ["waiting", &pair[0]["id"]]);
    }
    // No function and no reason has most of this waiting.
    let waits = bench.json("waits run");
    let cause = &waits["causes"][0];
    assert_eq!(json!([cause["rank"], cause["function"], cause["reason"]]), json!([1, null, null]));
    assert!(
        texts(&waits)[0].ends_with("most of that in refine, grow, nap and checkpoint."),
        "{:?}",
        texts(&waits)
    );
}

#[test]
fn an_anomaly_has_its_figures_beside_those_of_a_usual_call() {
    let bench = with_slow_steps("Running 2.1 work minor_faults=3", &FIVE);
    let anomalies = bench.json("anomalies run");
    let one =
        anomalies["worst"].as_array().unwrap().iter().find(|one| one["cause"] == "page-faults").unwrap();
    let rounded = |number: &Value, scale: f64| (number.as_f64().unwrap() * scale).round();
    let figures = |key: &str| [rounded(&one[key]["cpu"], 1e4), rounded(&one[key]["minor_faults"], 1.0)];
    assert_eq!([figures("figures"), figures("usual_figures")], [[1321.0, 51203.0], [21.0, 3.0]]);
    let first = &one["differences"][0];
    assert_eq!(
        json!([first["name"], first["file"], first["line"], first["usual"]]),
        json!(["grow", "src/a.c", 16, 0.0])
    );

    let shown =
        bench.shell(&format!("ranklens anomalies run --anomaly {}", one["id"].as_str().unwrap())).ok();
    let words = Vec::from_iter(shown.split_whitespace()).join(" ");
    assert!(
        words.contains("cause: page-faults in grow") && words.contains("minor page faults 51,203 3"),
        "{shown}"
    );
}

#[test]
fn a_cause_follows_the_figures_and_not_their_first_look() {
    assert_diagnoses(
        USUAL,
        &[
            ("Kernel 100 save>write bytes_written=90000000 minor_faults=200", "blocked save"),
            ("Running 100 parse bytes_read=90000000 minor_faults=9000", "work parse"),
            ("Stolen 100", "preempted "),
            ("Blocked 100 load major_faults=50 sleeps=50", "page-faults load"),
            ("Kernel 100 huge minor_faults=200", "page-faults huge"),
            ("Kernel 100 clear>memset minor_faults=40000", "page-faults clear"),
            ("!Queued 100 MPI_Allreduce", "preempted "),
        ],
    );
}

#[test]
fn figures_that_do_not_decide_give_no_cause_and_samples_that_do_not_no_function() {
    assert_diagnoses(
        USUAL,
        &[
            ("Running 50 refine; Blocked 50 nap>usleep sleeps=1", " "),
            ("Running 50 both; Kernel 50 both minor_faults=20000", " both"),
            ("Running 50 refine; Queued 50 refine preemptions=4", " "),
            ("Kernel 100 fill>write bytes_read=90000000 minor_faults=22000", " fill"),
            ("Kernel 100 ask>usleep", " ask"),
            ("Running 50 left; Running 50 right", "work "),
            ("Running 4 brief", "work "),
            ("Blocked 10 nap>usleep sleeps=20; Queued 90 nap>usleep", " "),
            ("!Running 100 MPI_Allreduce", " "),
            ("!Blocked 100 MPI_Allreduce", " "),
        ],
    );
}

#[test]
fn the_function_is_the_one_that_its_author_would_look_at() {
    assert_diagnoses(
        USUAL,
        &[
            ("Running 100 work", "work work"),
            ("Running 100 adapt>refine>work", "work refine"),
            ("Running 100 adapt>split", "work split"),
            ("Running 50 left>dot; Running 50 right>dot", "work dot"),
            ("Running 33 save>pack; Running 33 save>zip; Running 33 save>sum", "work save"),
            ("Running 100 assemble>assemble.{locals}.{genexpr}", "work assemble"),
            ("Running 100 factor>libgemm>[libx.so]", "work factor"),
            ("Running 100 libgemm>[libx.so]", "work libgemm"),
            ("Running 100 walk>walk>walk", "work walk"),
            ("Running 100", "work main"),
        ],
    );
}

#[test]
fn where_cores_are_always_short_more_work_is_still_work() {
    let cases = [("Running 60 refine; Queued 60 refine", "work refine"), ("Queued 100 work", "preempted ")];
    assert_diagnoses("Running 1.1 work; Queued 1.1 work", &cases);
}

#[test]
fn a_thread_that_idles_in_the_runtime_has_the_cause_of_its_slow_thread() {
    assert_diagnoses(
        "Running 2.1 region>work; @Running 2.1 region>work",
        &[
            ("Idle 100 region>runtime sleeps=1; @Running 100 region>slow; @Idle 3 runtime", "work slow"),
            ("Idle 100 region>runtime; @Blocked 100 region>log>write", "blocked log"),
        ],
    );
    let bench = scripted(|rank, _| {
        let late = if rank == 1 { "; Idle 6 region>runtime sleeps=1; @Running 6 region>slow" } else { "" };
        format!("Running 4.1 region>work; @Running 4.1 region>work{late}")
    });
    let cause = &bench.json("waits run")["causes"][0];
    assert_eq!(json!([cause["function"], cause["reason"]]), json!(["slow", "work"]));
}

#[test]
fn a_trace_without_samples_knows_only_waiting() {
    let rows = listed(&with_slow_steps(USUAL, &FIVE), "trace");
    let causes = Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["function"], row["cause"])));
    assert_eq!(causes, ["computation ", "MPI_Allreduce waiting"].repeat(5));
}

fn imbalanced(steps: [&str; 2]) -> Bench {
    scripted(|rank, _| steps[rank].into())
}

#[test]
fn a_wait_names_the_function_that_took_longer_and_not_the_hottest() {
    let steps = ["Running 20.1 hot; Running 5 pair:113", "Running 20.1 hot; Running 12 pair:113"];
    let bench = scripted_at(|_, step| step % 3, |rank, _| steps[rank].into());
    let waits = bench.json("waits run");
    assert_eq!(items(&waits["causes"], "function"), [&json!("pair"); 3]);
    let expected = "Rank 1 made the others wait 4.20 s (11% of the run). \
                    It spent that in pair (a.c:113), 2.4 times as long as the waiting ranks.";
    assert_eq!(texts(&waits), [expected]);
    assert_eq!(texts(&bench.json("summary run")), [format!("{expected} That holds throughout the run.")]);

    let plain = bench.json("waits trace");
    assert_eq!(items(&plain["causes"], "cost"), items(&waits["causes"], "cost"));
    assert!(texts(&plain)[0].starts_with("Ranks waited") && plain["causes"][0]["function"].is_null());
}

#[test]
fn extra_work_is_found_at_the_start_of_a_step_as_at_its_end() {
    let usual = "Running 1.5 alpha; Running 3.07 beta";
    for late in [format!("Running 1 gamma; {usual}"), format!("{usual}; Running 1 gamma")] {
        let waits = imbalanced([usual, &late]).json("waits run");
        let found = &waits["causes"][0]["functions"][0];
        assert_eq!(found["name"], "gamma");
        assert!((found["time"].as_f64().unwrap() - 0.6).abs() < 0.03, "{found}");
    }
}

#[test]
fn a_lambda_does_not_give_way_to_the_loop_that_calls_it() {
    let [even, uneven] = ["Running 3.1 first>f()::$_0::operator():5", "second>f()::$_0::operator():7"];
    let steps = [1, 9].map(|time| format!("{even}; Running {time} {uneven}"));
    let waits = imbalanced([&steps[0], &steps[1]]).json("waits run");
    assert!(texts(&waits)[0].contains("in f::lambda (a.c:7)"), "{:#?}", texts(&waits));
}

#[test]
fn a_wait_has_its_reason_where_that_was_not_work() {
    let solve = "Blocked 5.1 solve>usleep sleeps=1";
    let cases = [
        (
            "Blocked 4 serial_io:9>usleep sleeps=1",
            "It spent that blocked in serial_io (a.c:9), where the waiting",
        ),
        ("Kernel 4 grow minor_faults=1500", "It spent that on page faults in grow"),
        ("Queued 4 solve", "ready to run, but without a core."),
        ("!Queued 20 MPI_Allreduce", "ready to run, but without a core."),
        ("Running 2 left; Running 2 right", "Rank 1 caused 100% of it, in "),
    ];
    for (extra, expected) in cases {
        let waits = imbalanced([solve, &format!("{solve}; {extra}")]).json("waits run");
        assert!(matches!(texts(&waits)[..], [only] if only.contains(expected)), "{:#?}", texts(&waits));
    }
}

#[test]
fn only_the_stretches_that_are_blamed_count() {
    // Each rank is late in its turn, and over the whole run both spend as long in each function.
    let step = |rank: usize, step: usize| {
        let (is_late, name) = (step % 2 == rank, ["first", "second"][step % 2]);
        format!("Running {} {name}", if is_late { 9.1 } else { 3.1 })
    };
    let waits = scripted(step).json("waits run");
    let mut named = Vec::from_iter(
        (0..2).map(|at| json!([waits["causes"][at]["rank"], waits["causes"][at]["function"]])),
    );
    named.sort_by_key(Value::to_string);
    assert_eq!(named, [json!([0, "first"]), json!([1, "second"])]);
}

#[test]
fn a_difference_within_the_noise_of_sampling_names_nothing() {
    let waits = imbalanced(["Running 1.1 a; Running 1 b", "Running 1.1 a; Running 1.03 b"]).json("waits run");
    assert!(
        waits["causes"][0]["rank"] == 1 && waits["causes"][0]["function"].is_null(),
        "{}",
        waits["causes"]
    );
}

#[test]
fn a_summary_tells_a_cause_once_whichever_analysis_sees_more_of_it() {
    for (always, topic) in [(0.0, "anomalies"), (2.0, "waits")] {
        let step = |rank, step| {
            let extra = if rank == 0 {
                0.0
            } else if step == STEPS / 2 {
                300.0
            } else {
                always
            };
            format!("{USUAL}; Running {extra} refine")
        };
        let summary = scripted(step).json("summary run");
        let findings = summary["findings"].as_array().unwrap().iter();
        let told = findings.filter(|own| own["topic"] == "waits" || own["topic"] == "anomalies");
        assert_eq!(Vec::from_iter(told.map(|own| &own["topic"])), [topic], "{:#?}", texts(&summary));
    }
}

#[test]
fn ranks_that_are_late_by_turns_are_not_set_against_themselves() {
    let steps = ["Running 5.1 pair", "Running 15.3 pair"];
    let waits = scripted(|rank, step| steps[(rank + step) % 2].into()).json("waits run");
    let expected = "Whichever was late spent that in pair (a.c:1), 3.0 times as long as those that waited.";
    assert!(texts(&waits)[0].starts_with("Ranks 0-1 made each other wait"), "{waits}");
    assert!(texts(&waits)[0].ends_with(expected), "{waits}");
}

#[test]
fn ranks_are_compared_also_where_they_work_between_other_calls() {
    let steps = ["Running 5.1 pair", "Running 15.3 pair"];
    let waits = scripted_at(|rank, _| rank, |rank, _| steps[rank].into()).json("waits run");
    assert!(
        texts(&waits)[0].ends_with("in pair (a.c:1), 3.0 times as long as the waiting ranks."),
        "{waits}"
    );
}

#[test]
fn the_page_and_a_phase_get_the_same_causes() {
    let bench = with_slow_steps(USUAL, &FIVE);
    let anomalies = bench.json("anomalies run");
    let server = Server::of([bench.path("run")]);
    for one in anomalies["worst"].as_array().unwrap() {
        let route = format!("api/anomaly?anomaly={}", one["id"].as_str().unwrap());
        let (shown, keys) =
            (&server.json(&route)["anomaly"], ["cause", "caused_by", "differences", "usual_figures"]);
        assert!(one["cause"].is_string() && keys.iter().all(|key| shown[key] == one[key]), "{shown}");
    }
    let in_phase = bench.json("anomalies run --phase site0");
    assert_eq!(items(&in_phase["worst"], "cause"), items(&anomalies["worst"], "cause"));
}

//! Each kind of finding has its own figures on the page, and leads to the thing that was planted.

use std::path::Path;

use serde_json::{Value, json};

use crate::functions::scripted as of_threads;
use crate::mpi::{Bench, OPEN_MPI};
use crate::scripted::scripted;
use crate::server::Server;
use crate::stepped::{Work, only_if, write};

/// The evidence of the one finding that has some words, with the finding's `time`.
fn evidence_in(run: &Path, words: &str) -> Value {
    let all = Server::of([run]).json("api/findings");
    let findings = all.as_array().unwrap();
    let has_link = |own: &Value| own["evidence"]["address"]["page"].is_string();
    assert!(findings.iter().filter(|own| own["time"].is_number()).all(has_link), "{all}");
    let found = findings.iter().find(|own| own["text"].as_str().unwrap().contains(words));
    let finding = found.unwrap_or_else(|| panic!("no '{words}' in {all}"));
    let mut evidence = finding["evidence"].clone();
    evidence["time"] = finding["time"].clone();
    evidence
}

fn of_steps(words: &str, work: impl FnMut(usize, usize) -> Work) -> Value {
    let bench = Bench::new();
    write(&bench, "run", (4, 100), work);
    evidence_in(&bench.path("run"), words)
}

/// The numbers of a list in an address, to a thousandth. A call's name follows them.
fn numbers(list: &Value) -> Vec<f64> {
    let round = |number: &str| (1e3 * number.parse::<f64>().unwrap()).round() / 1e3;
    list.as_str().unwrap().split(',').take(3).map(round).collect()
}

#[track_caller]
fn assert_adds_up(evidence: &Value) {
    let [total, time] = ["total", "time"].map(|key| evidence[key].as_f64().unwrap());
    assert!((total - time).abs() < 1e-9 * time, "{evidence}");
}

#[test]
fn a_stall_leads_to_its_anomaly_and_a_rhythm_to_its_worst_step() {
    let stall =
        of_steps("Rank 2 lost", |rank, step| vec![("solve", 0.01 + only_if((rank, step) == (2, 40), 0.5))]);
    assert_adds_up(&stall);
    assert_eq!(stall["address"]["page"], "path");
    assert_eq!(stall["rows"][0]["address"], stall["address"]);
    assert!(stall["rows"][1]["address"]["call"].as_str().unwrap().ends_with(",MPI_Allreduce"), "{stall}");

    let extra = |step: usize| only_if(step.is_multiple_of(10), if step == 30 { 0.2 } else { 0.1 });
    let rhythm = of_steps("Every 10th step", |_, step| vec![("solve", 0.01 + extra(step))]);
    assert_eq!([&rhythm["row_count"], &rhythm["rows"][0]["what"]], [&json!(10), &json!("step 30")]);
    assert_eq!(rhythm["address"], json!({"page": "steps", "step": 30}));
    assert_eq!(numbers(&rhythm["rows"][0]["address"]["range"]), [0.49, 0.7]);
}

#[test]
fn nobody_waits_longer_for_a_stall_than_it_lasted() {
    let stall = of_steps("Rank 2 lost", |rank, step| {
        let is_slow = (rank, step) == (2, 40);
        vec![("solve", 0.01 + only_if(is_slow, 0.3)), ("called_once", only_if(is_slow, 0.2))]
    });
    let [lost, waited] = [0, 1].map(|row| stall["rows"][row]["time"].as_f64().unwrap());
    assert!((lost - 0.3).abs() < 1e-3 && (waited - 3.0 * lost).abs() < 1e-6, "{stall}");
}

#[test]
fn growing_steps_lead_to_the_last_ones() {
    let drift =
        of_steps("The steps grow", |_, step| vec![("solve", 0.01), ("search", only_if(step > 60, 0.01))]);
    assert_eq!(drift["rows"][0]["what"], "steps 91 to 100");
    assert_eq!(drift["address"], json!({"page": "steps", "step": 100}));
    assert_eq!(numbers(&drift["rows"][0]["address"]["range"]), [1.201, 1.401]);
}

#[test]
fn waiting_leads_to_its_causes_and_each_of_those_to_its_worst_delay() {
    let solve = |rank, step| if rank == 3 { 0.03 + only_if(step == 1, 0.001) } else { 0.01 };
    let laggard = of_steps("Rank 3 worked", |rank, step| vec![("solve", solve(rank, step))]);
    assert_adds_up(&laggard);
    assert_eq!([&laggard["address"]["causes"], &laggard["rows"][0]["what"]], ["0", "rank 3 in solve"]);
    assert_eq!(numbers(&laggard["rows"][0]["address"]["call"])[1..], [0.0, 0.031]);

    let by_turns =
        of_steps("Ranks waited", |rank, step| vec![("solve", if step % 4 == rank { 0.015 } else { 0.01 })]);
    assert_adds_up(&by_turns);
    assert_eq!([&by_turns["address"]["place"], &by_turns["row_count"]], [&json!("MPI_Allreduce"), &json!(4)]);
}

#[test]
fn sampled_findings_lead_to_where_samples_show_them() {
    let bench = scripted(|rank, _| format!("Running {} refine", 5 + 10 * rank));
    let culprit = evidence_in(&bench.path("run"), "made the others wait");
    assert_adds_up(&culprit);
    assert_eq!(culprit["function"], json!({"page": "functions", "inspect": "refine"}));
    // Rank 1 is longer in the function that does the I/O, but does none.
    let bench = scripted(|rank, _| {
        if rank == 1 {
            "Running 10 save"
        } else {
            "Running 5 solve; Blocked 5 save>write sleeps=1 bytes_written=1000000"
        }
        .into()
    });
    let io = evidence_in(&bench.path("run"), "on I/O");
    assert_adds_up(&io);
    assert_eq!([&io["rows"][0]["what"], &io["address"]["about"]], ["save (a.c:1)", "Samples of I/O in save"]);
    let marked = numbers(&io["address"]["call"]);
    assert!((marked[2] - marked[1] - 0.005).abs() < 1e-9, "{io}");

    let (bench, crowded) = (Bench::new(), "f 4; f 4 Queued; MPI_Barrier 0");
    let crowding =
        evidence_in(&of_threads(&bench, "crowded", &[(0, "3", crowded), (1, "3", crowded)]), "compete");
    assert_eq!(numbers(&crowding["address"]["call"]), [1.0, 4.0, 8.0]);
    let threads = [
        (0, "0-1", "main>sweep>relax 2; main>sweep>omp 6 Idle; MPI_Barrier 0"),
        (1, "2", "other 8; MPI_Barrier 0"),
        (0, "0-1", "sweep>relax 2; sweep>refine 6"),
    ];
    let idling = evidence_in(&of_threads(&bench, "idle", &threads), "A slow thread");
    assert_eq!(numbers(&idling["address"]["call"]), [3.0, 2.0, 8.0]);
}

#[test]
#[ignore = "needs MPI"]
fn floods_polls_and_files_lead_to_one_of_their_calls() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/wasteful.c");
    for (case, words, what) in [
        ("flood", "messages of only", "MPI_Send"),
        ("polls", "in vain", "MPI_Iprobe"),
        ("file", "on I/O", "data.bin"),
    ] {
        bench.record("", OPEN_MPI, 2, &format!("./app {case}")).ok();
        bench.shell("ranklens convert run --phase 1 --to parquet --force -o phase").ok();
        let evidence = evidence_in(&bench.path("phase"), words);
        assert_adds_up(&evidence);
        assert!(evidence["rows"][0]["what"].as_str().unwrap().starts_with(what), "{evidence}");
        let marked = Vec::from_iter(evidence["address"]["call"].as_str().unwrap().split(','));
        let route = format!("api/call?container={}&start={}&end={}", marked[0], marked[1], marked[2]);
        let details = Server::of([bench.path("phase")]).json(&route);
        assert_eq!(details["polls"]["failures"].as_u64() > Some(1), case == "polls", "{details}");
    }
}

#[test]
#[ignore = "needs OTF2's Python package"]
fn mismatched_collectives_and_files_without_mpi_lead_to_their_calls() {
    for (case, words, call) in [("mismatch", "do not match", [0.005, 0.01]), ("posix", "on I/O", [0.0, 0.08])]
    {
        let bench = Bench::new();
        bench.shell(&format!("/usr/bin/python3 $PROJECT/tests/programs/otf2_cases.py run {case}")).ok();
        assert_eq!(numbers(&evidence_in(&bench.path("run"), words)["address"]["call"])[1..], call);
    }
}

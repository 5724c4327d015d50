//! `bisect`, on programs in which it is known which race matters.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::causes::texts;
use crate::mpi::{BOTH, Bench, OPEN_MPI, launcher, line_of};
use crate::program::{Outcome, corpus, items};
use crate::replay::SOURCE;
use crate::server::Server;

fn run(bench: &Bench, flags: &str, mpi: &str, ranks: usize, program: &str) -> Outcome {
    bench.shell(&format!("ranklens bisect -o search {flags} -- {} {program}", launcher(mpi, ranks)))
}

fn search(flags: &str, case: &str) -> (Bench, Value) {
    let bench = Bench::new();
    let found = run(
        bench.compile(OPEN_MPI, SOURCE),
        &format!("--json {flags}"),
        OPEN_MPI,
        3,
        &format!("./app {case}"),
    )
    .json();
    (bench, found)
}

/// The functions of the sites with a verdict.
fn with(found: &Value, verdict: Value) -> String {
    let sites = found["sites"].as_array().unwrap().iter().filter(|site| site["changes_answer"] == verdict);
    sites.map(|site| site["function"].as_str().unwrap()).sorted().join(" ")
}

#[track_caller]
fn assert_decisive(found: &Value) {
    assert_eq!([with(found, json!(true)), with(found, json!(false))], ["decisive", "harmless"], "{found:#}");
    assert_eq!(json!([found["answers"], found["is_finished"]]), json!([2, true]));
}

#[test]
#[ignore = "needs MPI"]
fn the_race_that_matters_is_named_beside_a_timing_and_its_commands_give_each_answer() {
    let (bench, found) = search("", "timed");
    assert_decisive(&found);
    let line = line_of(SOURCE, "RACE(decisive");
    assert_eq!(
        found["headline"],
        format!("The answer depends on the order of MPI_Recv in decisive at replayed.c:{line}")
    );
    assert!(
        matches!(&found["masked"].as_array().unwrap()[..], [only] if only.as_str().unwrap().ends_with(" after * ns"))
    );
    for seen in found["replays"].as_array().unwrap() {
        let start = &seen["answer"].as_str().unwrap()[.."first 1".len()];
        assert!(bench.shell(seen["replay"].as_str().unwrap()).ok().starts_with(start), "{seen}");
    }

    let server = Server::of([bench.path("search")]);
    let (shown, runs) = (server.json("api/bisection"), &server.json("api/study")["runs"]);
    assert_eq!([&shown["headline"], &shown["answers"]], [&found["headline"], &found["replays"]]);
    assert_eq!(shown["runs"].as_array().unwrap().len(), found["runs"]);
    let convicting = found["sites"][0]["shown_by"].as_array().unwrap().iter();
    let folders = convicting.map(|run| json!(bench.path(&format!("search/run-{run}"))));
    assert!(folders.eq(items(runs, "name").into_iter().cloned()), "{runs}");
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_two_sites_of_sixteen_that_matter_only_together_are_found() {
    let bench = Bench::new();
    for mpi in BOTH {
        let found = run(
            bench.compile(mpi, "evaluation/racing_sites.c"),
            "--json --force",
            mpi,
            3,
            "./app 0 1 both 2 7",
        )
        .json();
        assert_eq!(with(&found, json!(true)), "site_2 site_7", "{mpi}: {found:#}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_crash_and_a_hang_are_answers() {
    for (case, answer) in [("crash", "a crash"), ("hang", "a hang or a time-out")] {
        let (_, found) = search("--timeout 3", case);
        assert_eq!(with(&found, json!(true)), "decisive", "{found:#}");
        assert!(items(&found["replays"], "answer").contains(&&json!(answer)), "{found:#}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_race_that_decides_a_later_message_is_blamed_alone() {
    for case in ["follow blocking", "follow posted"] {
        assert_decisive(&search("", case).1);
    }
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_the_order_of_one_ranks_lines_counts_and_who_prints_a_line_does_not() {
    assert_decisive(&search("", "lines").1);
    let (_, found) = search("--runs 12", "who");
    assert_eq!((&found["answers"], with(&found, json!(true))), (&json!(1), String::new()));
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_files_patterns_tolerances_and_judges_say_what_the_answer_is() {
    let (bench, found) = search("--file result", "file");
    assert_decisive(&found);
    let again = |flags: &str| {
        run(&bench, &format!("--json --resume --runs 1 --file result {flags}"), OPEN_MPI, 3, "./app file")
            .json()
    };
    let answers = ["--tolerance 1e-13", "--tolerance 1e-15", "--ignore '^1'", "--keep x", "--keep ^1"];
    assert_eq!(answers.map(|flags| again(flags)["answers"].clone()), [1, 2, 1, 1, 2]);
    let blind = again("--keep x");
    assert!(
        texts(&blind)[0].starts_with("No line was left") && with(&blind, json!(false)).is_empty(),
        "{blind:#}"
    );
    assert_decisive(&search("--judge 'grep -q \"first 1\"'", "timed").1);
}

#[test]
#[ignore = "needs MPI"]
fn a_seed_is_no_race() {
    let place = format!("MPI_Bcast in main at replayed.c:{}", line_of(SOURCE, "seeded"));
    let (_, found) = search("--runs 6", "seed");
    assert_eq!(
        (with(&found, json!(true)), &found["masked"]),
        (String::new(), &json!(["first * after 0 ns"]))
    );
    assert!(
        texts(&found)
            .iter()
            .any(|text| text.contains("no message race causes that") && text.contains(&place)),
        "{found:#}"
    );
    let (_, found) = search("--judge 'grep -q \"[0-4] after\"'", "seed");
    assert_eq!([with(&found, json!(true)), with(&found, json!(false))], ["", ""], "{found:#}");
}

#[test]
#[ignore = "needs MPI"]
fn a_search_that_stops_early_guesses_nothing_and_can_go_on() {
    let (bench, found) = search("--runs 2", "plain");
    assert_eq!(
        (with(&found, json!(null)), &found["is_finished"]),
        ("decisive harmless".into(), &json!(false))
    );
    run(&bench, "", OPEN_MPI, 3, "./app plain").fails_with(2, "pass --resume");
    run(&bench, "--resume", OPEN_MPI, 3, "./app other").fails_with(2, "another command");
    let command =
        format!("ranklens bisect --json --resume -o search -- {} ./app plain", launcher(OPEN_MPI, 3));
    let interrupted = bench
        .shell(&format!("{command} & until test -d search/run-4; do sleep 0.05; done; kill $!; wait $!"));
    let told: Value = serde_json::from_str(&interrupted.out).unwrap();
    assert!(interrupted.status == Some(143) && told["runs"].as_u64() >= Some(3), "{interrupted:?}");
    assert_decisive(&bench.shell(&command).json());
    assert_eq!(run(&bench, "--resume --check", OPEN_MPI, 3, "./app plain").status, Some(3));
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_receive_that_ends_the_job_is_blamed() {
    // Open MPI's launcher at times hangs after an abort, which would be a third answer.
    let bench = Bench::new();
    let found = run(bench.compile("mpich", SOURCE), "--json", "mpich", 3, "./app long").json();
    assert_eq!(with(&found, json!(true)), "truncates", "{found:#}");
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_closed_output_loses_no_conclusion() {
    let bench = Bench::new();
    run(bench.compile(OPEN_MPI, SOURCE), "--runs 2", OPEN_MPI, 3, "./app plain | true");
    assert!(bench.path("search/conclusion.json").exists());
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_changes_within_the_tolerance_convict_no_site() {
    let (_, found) = search("--tolerance 0.1 --runs 25", "sum");
    assert_eq!(with(&found, json!(true)), "", "{found:#}");
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_file_from_an_earlier_run_is_no_answer_and_the_users_files_stay() {
    let (bench, found) = search("--file result", "rare");
    assert_decisive(&found);
    assert!(items(&found["replays"], "answer").contains(&&json!("(not written)")), "{found:#}");
    bench.shell("echo mine > search/run-2/notes").ok();
    run(&bench, "--force --runs 2", OPEN_MPI, 3, "sh -c './app plain | cat >> piped'").ok();
    assert_eq!(
        bench.shell("cat search/run-2/notes; wc -l < piped; ls search").ok(),
        "mine\n2\nbisect.json\nconclusion.json\nrun-1\nrun-2\n"
    );
}

#[test]
fn a_folder_with_other_runs_is_left_alone() {
    let bench = Bench::new();
    bench
        .shell("mkdir -p runs/run-1; ranklens bisect -o runs --force -- true")
        .fails_with(2, "not those of a search");
    bench.shell("ranklens bisect -o new --keep '(' -- true").fails_with(2, "unclosed group");
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_corpus_races_gives_energy_and_nondet_its_line() {
    let (bench, programs) = (Bench::new(), corpus("programs").canonicalize().unwrap());
    bench.compile_with(OPEN_MPI, "mpicc", &format!("-O1 {}/races.c", programs.display()));
    let found = run(&bench, "--json", OPEN_MPI, 4, "./app").json();
    assert_eq!([with(&found, json!(true)), with(&found, json!(false))], ["energy", "counts pings slots"]);
    bench.compile_with(OPEN_MPI, "mpicc", &format!("-O0 -fopenmp {}/nondet.c", programs.display()));
    for mode in ["uninit", "seed", "seediter"] {
        let found = run(&bench, "--json --force", OPEN_MPI, 2, &format!("./app {mode}")).json();
        assert_eq!(json!([found["data"]["line"], found["sites"]]), json!([15, []]), "{mode}: {found:#}");
    }
}

//! `diff` on runs whose data differs where the test says.

use serde_json::{Value, json};

use crate::mpi::{BOTH, Bench, OPEN_MPI, launcher, line_of};
use crate::program::{corpus, items};

const SOURCE: &str = "tests/programs/answers.c";

/// Records the runs `a` and `b`, and compares them.
fn play(bench: &Bench, mpi: &str, scene: &str) -> Value {
    for (variant, name) in ["a", "b"].into_iter().enumerate() {
        bench.record("--contents", mpi, 3, &format!("./app {scene} {variant}")).ok();
        bench.shell(&format!("rm -rf {name} && mv run {name}")).ok();
    }
    bench.json("diff a b")
}

fn staged(mpi: &str) -> Bench {
    let bench = Bench::new();
    bench.compile(mpi, SOURCE);
    bench
}

fn line(mark: &str) -> usize {
    line_of(SOURCE, &format!("/* {mark} */"))
}

/// The kind and the mark of each site, in order.
#[track_caller]
fn assert_sites(found: &Value, expected: &[(&str, &str)]) {
    let sites = found["sites"].as_array().unwrap().iter().map(|site| json!([site["kind"], site["line"]]));
    let expected = expected.iter().map(|(kind, mark)| json!([kind, line(mark)]));
    assert_eq!(Vec::from_iter(sites), Vec::from_iter(expected), "{:#}", found["findings"]);
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "{text}");
}

#[test]
#[ignore = "needs MPI"]
fn the_first_different_data_is_a_cause_and_all_that_follows_is_not() {
    for mpi in BOTH {
        let bench = staged(mpi);
        let found = play(&bench, mpi, "computes");
        let expected = [("data", "sum"), ("consequence", "shift"), ("consequence", "publish")];
        assert_sites(&found, &expected);
        assert_sites(&bench.json("diff b a"), &expected);
        let first = format!(
            "Rank 1 gave different data in runs 1 and 2 to MPI_Allreduce in sum at answers.c:{}: it computed something \
             else from the same input, between MPI_Bcast in publish at answers.c:{} and this call",
            line("sum"),
            line("publish")
        );
        assert_says(&found["findings"][0]["text"], &first);
        assert_eq!((&found["sites"][0]["count"], &found["sites"][0]["inferred"]), (&json!(1), &json!(false)));

        let found = play(&bench, mpi, "reduces");
        assert_sites(&found, &[("data", "unsteady"), ("consequence", "shift")]);
        assert_says(&found["sites"][0]["first"], "The same data entered MPI_Allreduce");
        assert_eq!(bench.json("diff a b a b")["groups"], json!([[1, 3], [2, 4]]));
    }
}

#[test]
#[ignore = "needs MPI"]
fn races_are_ranked_by_the_data_that_follows_them() {
    for mpi in BOTH {
        let bench = staged(mpi);
        let found = play(&bench, mpi, "races");
        let races = [("race", "deciding race"), ("race", "early race")];
        assert_sites(&found, &[races[0], races[1], ("data", "publish"), ("consequence", "shift")]);
        assert_says(&found["findings"][0]["text"], "with no other race");
        assert_says(
            &found["sites"][2]["first"],
            "a race came first: of its 2 racing sites, the last was MPI_Recv in deciding_race",
        );

        // Their receives get other data, but only as they get other messages.
        let found = play(&bench, mpi, "harmless");
        assert_sites(&found, &[("race", "late race"), ("race", "early race")]);
        assert_eq!(found["sites"][0]["aftermath"], Value::Null);
        assert_says(&found["findings"][1]["text"], "sent the same data afterwards");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_timing_does_not_bury_the_cause_and_can_be_ignored() {
    let bench = staged(OPEN_MPI);
    assert_sites(&play(&bench, OPEN_MPI, "timed-once"), &[("data", "sum"), ("data", "timing")]);
    let found = play(&bench, OPEN_MPI, "timed");
    assert_sites(&found, &[("data", "shift"), ("data", "timing"), ("consequence", "sum")]);
    assert_eq!(items(&found["sites"], "inferred")[..2], [true, false]);
    let place = format!("answers.c:{}", line("timing"));
    assert_says(&found["sites"][1]["aftermath"], &format!("--ignore {place}"));
    for site in [&place, &format!("programs/{place}"), "report_time"] {
        let found = bench.json(&format!("diff a b --ignore {site}"));
        assert_sites(&found, &[("data", "shift"), ("consequence", "sum")]);
        assert_eq!(found["sites"][0]["inferred"], false);
    }
    let all = bench.shell("ranklens diff --check a b --ignore report_time --ignore shift --ignore sum").ok();
    assert!(all.contains("sizes and data, but for what is ignored"), "{all}");
    for unknown in ["report", "swers.c:1", "MPI_Finalize"] {
        bench.shell(&format!("ranklens diff a b --ignore {unknown}")).fails_with(2, &place);
    }

    play(&bench, OPEN_MPI, "wrapped");
    for flags in [String::new(), format!("--ignore answers.c:{}", line("wrapped timing"))] {
        let stack = &bench.json(&format!("diff a b {flags}"))["sites"][0]["call_stack"];
        assert!(stack.to_string().contains(&format!("answers.c:{}", line("wrapped result"))), "{stack}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_is_not_blamed_for_data_that_may_have_come_another_way() {
    let bench = staged(OPEN_MPI);
    let found = play(&bench, OPEN_MPI, "overwrites");
    assert_sites(&found, &[("data", "overwritten")]);
    assert_says(&found["sites"][0]["first"], "though the same was sent");
    let found = play(&bench, OPEN_MPI, "window");
    assert_sites(&found, &[("data", "publish")]);
    assert_says(&found["sites"][0]["first"], "or else MPI_Win_fence");
    assert_says(&found["unseen"][0], "not hashed");
}

#[test]
#[ignore = "needs MPI"]
fn copies_give_the_same_answer_and_a_run_without_hashes_is_compared_without() {
    let bench = staged(OPEN_MPI);
    for scene in ["reduces", "timed"] {
        let found = play(&bench, OPEN_MPI, scene);
        for format in ["parquet", "paje", "chrome"] {
            bench
                .shell(&format!(
                    "for run in a b; do ranklens convert $run --force --to {format} -o $run.{format}; done"
                ))
                .ok();
            assert_eq!(bench.json(&format!("diff a.{format} b.{format}")), found, "{format}");
            let same = bench.shell(&format!("ranklens diff --check a a.{format}")).ok();
            assert!(same.contains("tags, sizes and data\n"), "{same}");
        }
    }
    bench.record("", OPEN_MPI, 3, "./app timed 1").ok();
    for runs in ["a run", "run a"] {
        let found = bench.json(&format!("diff --check {runs}"));
        assert_says(&found["unseen"][0], "only one was recorded with --contents");
    }
    assert!(bench.shell("ranklens diff run run").ok().contains("data and operators are not compared"));
    bench.shell("ranklens diff run a --ignore sum").fails_with(2, "record it with --contents");
}

#[test]
#[ignore = "needs MPI and the corpus"]
fn lengthy_corpus_programs_whose_answers_vary_get_their_lines() {
    let programs = corpus("programs").canonicalize().unwrap();
    let diff = |bench: &Bench, runs: usize, ranks: usize, arguments: &str| {
        let job = format!("{} ./app {arguments}", launcher(OPEN_MPI, ranks));
        bench
            .shell(&format!("ranklens record --force -o runs --runs {runs} --shake --contents -- {job}"))
            .ok();
        bench.json("diff runs")
    };
    let bench = Bench::new();
    bench.compile_with(OPEN_MPI, "mpicc", &format!("-O1 {}/races.c", programs.display()));
    let found = diff(&bench, 4, 4, "");
    assert_eq!(found["sites"][0]["function"], "energy");
    assert_says(&found["findings"][4]["text"], "a race came first");
    bench.compile_with(OPEN_MPI, "mpicc", &format!("-O0 -fopenmp {}/nondet.c", programs.display()));
    for mode in ["uninit", "omp", "seed", "seediter"] {
        let found = diff(&bench, 4, 2, mode);
        assert_eq!(crate::diff::causes(&found), [("data".into(), 15)], "{mode}");
        assert_says(&found["sites"][0]["first"], "computed something else from the same input");
    }
}

//! Folders of perf-dump's HDF5 files, and the tasks that need them. h5py wrote the files, with
//! `tests/programs/write_perf_dump.py`.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::{corpus, items, ranklens, ranklens_on, unpacked};

const JOBS: &str = "tests/formats/perf-dump";
const COUNTERS: [&str; 4] = ["PAPI_L1_DCM", "PAPI_L2_DCM", "PAPI_L3_TCM", "PAPI_TLB_DM"];
const ASK: &str = "counters --json --trials 20";

/// The planted runtime of `halo`, of which `solve` takes three times as much. The last rank takes twice as long as the others.
fn mean_runtime(procs: f64) -> f64 {
    let mean_of_steps = (1.0 + 2.0 + 1.0 + 2.0 + 3.0) / 5.0;
    (8.0 / procs + procs) * (procs + 1.0) / procs * mean_of_steps
}

fn planted_table() -> String {
    let mut table = String::from("region,procs,counter,value\n");
    for (region, weight) in [("solve", 3.0), ("halo", 1.0)] {
        for procs in [1.0_f64, 2.0, 4.0] {
            table += &format!("{region},{procs},Runtime,{}\n", weight * mean_runtime(procs));
            for (index, counter) in (0..).zip(COUNTERS) {
                let sign = if index == 1 { -1.0 } else { 1.0 };
                let mean = sign * (10.0 * procs.powi(index) * (procs + 1.0) / 2.0 + 0.5);
                table += &format!("{region},{procs},{counter},{mean}\n");
            }
        }
    }
    table
}

/// `tolerance` is relative for numbers above 1.
#[track_caller]
fn assert_near(ours: &Value, theirs: &Value, tolerance: f64) {
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).for_each(|(own, other)| assert_near(own, other, tolerance));
        }
        (Value::Object(ours), Value::Object(theirs)) if ours.len() == theirs.len() => {
            ours.iter().for_each(|(key, own)| assert_near(own, &theirs[key], tolerance));
        }
        _ => {
            let is_near = |(a, b): (f64, f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
            assert!(
                ours.as_f64().zip(theirs.as_f64()).map_or(ours == theirs, is_near),
                "{ours} for {theirs}"
            );
        }
    }
}

/// It has the jobs in `jobs`, uncompressed.
fn bench_with_jobs() -> Bench {
    let bench = Bench::new();
    bench.shell(&format!("cp -r $PROJECT/{JOBS} jobs && gunzip -r jobs")).ok();
    bench
}

#[test]
fn jobs_give_the_results_of_a_table_of_their_means() {
    let found = ranklens_on(&format!("{ASK} --strict"), JOBS).json();
    assert_near(&found["regions"], &ranklens(&format!("{ASK} -"), planted_table()).json()["regions"], 1e-9);

    let bench = bench_with_jobs();
    let strays = "cp jobs/00/perf-dump.2.h5 jobs/00/plot.h5 && echo '{\"cells\": 32}' >jobs/inputs.json";
    bench.shell(&format!("{strays} && mv jobs/01 jobs/later && xz jobs/later/*.4.h5")).ok();
    assert_eq!(
        ranklens_on(&format!("{ASK} --strict"), bench.path("jobs")).json()["regions"],
        found["regions"]
    );
    bench.shell("ranklens report jobs --trials 20 -o jobs.html").ok();
    bench.shell("ranklens summary jobs").fails_with(1, "give `ranklens counters` a folder");

    let chosen = ranklens_on(&format!("{ASK} --procs 2,4,8"), JOBS).json();
    assert_eq!(chosen["procs"], json!([2.0, 4.0]));
    assert_eq!(items(&chosen["problems"], "kind"), ["missing-configuration"]);
}

#[test]
fn a_stray_dump_does_not_hide_a_run() {
    let bench = Bench::new();
    bench
        .shell(&format!("cp -r $PROJECT/tests/formats/recording-2 run && cp -r $PROJECT/{JOBS}/00 run"))
        .ok();
    fs::write(bench.path("study.yml"), "main: {data: run, tasks: [summary]}").unwrap();
    assert!(bench.shell("ranklens run study.yml").ok().contains("MPI_"));
}

#[test]
fn the_load_of_each_process_and_the_runtimes_are_those_planted() {
    let found = ranklens_on(&format!("{ASK} --against {JOBS} --pair solve halo"), JOBS).json();
    let shares = json!([[1.0], [1.0 / 3.0, 2.0 / 3.0], [0.2, 0.2, 0.2, 0.4]]);
    assert_near(
        &found["load_imbalance"][0],
        &json!({"region": "solve", "counter": "Runtime", "shares": shares}),
        1e-9,
    );
    let totals = [3.0, 1.0].map(|weight| [1.0, 2.0, 4.0].map(|procs| weight * procs * mean_runtime(procs)));
    assert_near(&found["runtime_comparisons"][0]["total_runtimes"], &json!(totals), 1e-9);
}

#[test]
fn a_study_shows_both_tasks_or_says_what_they_lack() {
    let bench = bench_with_jobs();
    fs::write(bench.path("means.csv"), planted_table()).unwrap();
    let study = |pairs: &str| {
        let tasks = "[a, b, viz.barchart.load_imbalance, viz.runtime_compare.create_runtime_comparison]";
        let blocks = "a: {data: jobs}\nb: {data: means.csv, procs: [2, 4]}";
        fs::write(
            bench.path("study.yml"),
            format!("main: {{rsm_iters: 20, tasks: {tasks}{pairs}}}\n{blocks}"),
        )
        .unwrap();
        bench.shell("ranklens run study.yml --force")
    };
    let shown = study(", runtime_pairs: ['a:solve,b:halo', 'a:solve,b:hola']");
    for warning in ["load_imbalance is skipped for b", "skips 'a:solve,b:hola': b has no region 'hola'"] {
        assert!(shown.err.contains(warning), "{}", shown.err);
    }
    let words = Vec::from_iter(shown.ok().split_whitespace().map(String::from)).join(" ");
    assert!(words.contains("solve Runtime 4 3 40% 1.60"), "{words}");
    assert!(
        words.contains("solve of a against halo of b") && words.matches(" 0.33 ").count() == 2,
        "{words}"
    );
    study("").fails_with(0, "it needs counters, and `runtime_pairs` in main");
}

#[test]
fn what_is_lost_or_doubled_is_a_problem() {
    for (damage, kind) in [
        ("truncate -s 700 jobs/01/perf-dump.2.h5", "unreadable-file"),
        ("rm jobs/01/perf-dump.2.h5", "incomplete-series"),
        ("cp -r jobs/01 jobs/02", "repeated-counter"),
        ("for job in jobs/*; do mv $job/perf-dump.4.h5 $job/perf-dump.8.h5; done", "other-size"),
    ] {
        let bench = bench_with_jobs();
        let found = bench.shell(&format!("{damage} && ranklens {ASK} jobs")).json();
        assert!(items(&found["problems"], "kind").contains(&&json!(kind)), "{damage}: {}", found["problems"]);
        bench.shell("ranklens counters --strict jobs").fails_with(1, "drop --strict");
    }
    let empty = "mkdir jobs && touch jobs/perf-dump.1.h5 && ranklens counters jobs";
    Bench::new().shell(empty).fails_with(1, "jobs/perf-dump.1.h5: ");
}

#[test]
fn no_cut_or_changed_byte_does_more_than_a_problem() {
    let (bench, mut random) = (bench_with_jobs(), fastrand::Rng::with_seed(1));
    for (job, copy) in itertools::iproduct!(["00", "01"], 0..200) {
        let mut bytes = unpacked(format!("{JOBS}/{job}/perf-dump.4.h5.gz"));
        for _ in 0..8 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        if copy % 10 == 0 {
            bytes.truncate(random.usize(..bytes.len()));
        }
        let folder = bench.path(&format!("jobs/damaged-{job}-{copy}"));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("perf-dump.4.h5"), bytes).unwrap();
    }
    let found = ranklens_on(ASK, bench.path("jobs")).json();
    assert!(items(&found["problems"], "kind").contains(&&json!("unreadable-array")), "{}", found["problems"]);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_jobs_give_the_results_of_their_published_table() {
    let (bench, folder) = (Bench::new(), corpus("dashing").canonicalize().unwrap());
    bench.shell(&format!("tar -xf {}/incflo-32-hdf5.tar.xz", folder.display())).ok();
    let ask = format!("{ASK} --arch {}/haswell", folder.display());
    let table =
        ranklens_on(&format!("{ask} --procs 1,2,4,8,12,16,20,24,28,32"), folder.join("incflo_32.csv")).json();
    let jobs = ranklens_on(&format!("{ask} --strict"), bench.path("incflo-32")).json();
    for key in ["procs", "regions", "ungrouped"] {
        assert_near(&jobs[key], &table[key], 1e-6);
    }
}

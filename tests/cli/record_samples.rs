//! What the recorder samples and meters, against programs that spend known times in known functions.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde_json::json;

use crate::mpi::{BOTH, Bench, OPEN_MPI, all, launcher};
use crate::program::items;

/// Goes before a program.
pub const WITHOUT_PERF: &str = "./without-perf";
pub const ON_CPU: &str = "Running Kernel";

pub type Row = BTreeMap<String, String>;

/// A folder that has the two libraries to open late, and [`WITHOUT_PERF`].
pub fn with_helpers() -> Bench {
    let (bench, programs) = (Bench::new(), "$PROJECT/tests/programs");
    for name in ["first", "second"] {
        bench
            .shell(&format!("cc -g -O1 -shared -fPIC -DWORK={name}_work {programs}/plugin.c -o {name}.so"))
            .ok();
    }
    bench.shell(&format!("cc {programs}/without_perf.c -o {WITHOUT_PERF}")).ok();
    bench
}

fn compiled(mpi: &str, flags: &str) -> Bench {
    let bench = with_helpers();
    bench.compile_with(mpi, "mpicc", &format!("{flags} -fopenmp $PROJECT/tests/programs/sampled.c -ldl"));
    bench
}

pub fn table(bench: &Bench, name: &str) -> Vec<Row> {
    let mut reader = csv::Reader::from_path(bench.path(&format!("csv/{name}.csv"))).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// Each with its stack, such as `;main;solve;`.
pub struct Samples(Vec<(String, Row)>);

impl Samples {
    pub fn of(bench: &Bench) -> Self {
        bench.shell("ranklens convert run --to csv -o csv --force").ok();
        let mut stacks = BTreeMap::from([(String::new(), String::from(";"))]);
        for row in table(bench, "stacks") {
            let stack = format!("{}{};", stacks[&row["parent_id"]], row["function"]);
            stacks.insert(row["stack_id"].clone(), stack);
        }
        Self(table(bench, "samples").into_iter().map(|row| (stacks[&row["stack_id"]].clone(), row)).collect())
    }

    fn within<'a>(&'a self, part: &'a str, states: &'a str) -> impl Iterator<Item = &'a Row> {
        let chosen =
            self.0.iter().filter(move |(stack, row)| stack.contains(part) && states.contains(&row["state"]));
        chosen.map(|(_, row)| row)
    }

    pub fn time(&self, part: &str, states: &str) -> f64 {
        self.within(part, states).map(|row| number(row, "weight")).sum()
    }

    #[track_caller]
    pub fn expect(&self, part: &str, states: &str, seconds: Range<f64>) {
        let stacks = || self.0.iter().map(|(stack, row)| (stack, &row["state"])).counts();
        let time = self.time(part, states);
        assert!(seconds.contains(&time), "{part} has {time} s: {:#?}", stacks());
    }
}

fn expect_planted_times(samples: &Samples) {
    samples.expect(";heavy;leaf;", ON_CPU, 0.26..0.34);
    samples.expect(";with_alloca;leaf;", ON_CPU, 0.07..0.13);
    samples.expect(";with_alloca;usleep;", "Blocked", 0.05..0.14);
    samples.expect(";nap;usleep;", "Blocked", 0.14..0.25);
    samples.expect(";read_zeros;", "Kernel", 0.1..0.3);
    // The second library takes the addresses of the first.
    samples.expect(";use_plugin;run;first_work;", ON_CPU, 0.09..0.19);
    samples.expect(";use_plugin;run;second_work;", ON_CPU, 0.09..0.19);
    let is_in_main = |(stack, _): &&(String, Row)| stack.starts_with(";main;");
    let under_main = Samples(samples.0.iter().filter(is_in_main).cloned().collect());
    assert_eq!(under_main.time("usleep", "Blocked"), samples.time("usleep", "Blocked"));
    assert_eq!(under_main.time(";leaf;", ON_CPU), samples.time(";leaf;", ON_CPU));
}

#[test]
#[ignore = "needs MPI"]
fn each_function_gets_its_time_on_and_off_the_processor() {
    for (mpi, flags) in all().zip(["-O2", "-O0"].into_iter().cycle()) {
        let bench = compiled(mpi, flags);
        bench.record("", mpi, 1, "./app one").ok();
        expect_planted_times(&Samples::of(&bench));

        let stretches = table(&bench, "stretches");
        let most =
            |column| stretches.iter().max_by(|a, b| number(a, column).total_cmp(&number(b, column))).unwrap();
        assert!((0.3..0.32).contains(&number(&stretches[0], "cpu")), "{stretches:?}");
        assert!((30_000.0..30_100.0).contains(&number(most("minor_faults"), "minor_faults")));
        assert_eq!(number(most("bytes_written"), "bytes_written"), f64::from(3 << 20));
        let nap = &stretches[2];
        let blocked = number(nap, "end") - number(nap, "start") - number(nap, "cpu") - number(nap, "queued");
        assert!(blocked > 0.19 && number(nap, "cpu") < 0.01, "{nap:?}");
        assert_eq!((&*nap["sleeps"], &*nap["bytes_read"], &*nap["bytes_written"]), ("1", "0", "0"));
    }
}

fn setup(bench: &Bench) -> serde_json::Value {
    bench.shell("ranklens convert run --to parquet -o copy --force; cat copy/ranklens.json").json()["setup"]
        .clone()
}

#[test]
#[ignore = "needs MPI"]
fn where_perf_events_are_refused_the_timer_samples() {
    let bench = compiled(OPEN_MPI, "-O2");
    let outcome = bench.record("--events page-faults", OPEN_MPI, 1, &format!("{WITHOUT_PERF} ./app one"));
    assert!(outcome.err.contains("page-faults was not counted"), "{}", outcome.err);
    expect_planted_times(&Samples::of(&bench));
    let setup = setup(&bench);
    assert_eq!(setup["sampling"], json!({"source": "cpu_timer", "rate": 400}));
    assert_eq!(setup["missing_events"], json!(["cycles", "instructions", "page-faults"]));
    assert_eq!(setup["command"], json!(["./app", "one"]));
    assert!(setup["mpi_library"].as_str().unwrap().starts_with("Open MPI v4"));
}

#[test]
#[ignore = "needs MPI"]
fn named_events_are_counted_by_stretch_and_by_sample() {
    let bench = compiled(OPEN_MPI, "-O2");
    bench.record("--events Faults,task-clock --sample-rate 2000", OPEN_MPI, 1, "./app one").ok();
    let samples = Samples::of(&bench);
    if setup(&bench)["sampling"]["source"] == "cpu_timer" {
        // This machine refuses all perf events.
        return assert!(table(&bench, "counts").is_empty());
    }
    let taken = samples.within(";heavy;", ON_CPU).count();
    assert!((400..800).contains(&taken), "{taken} samples in 0.3 s");
    let counts =
        Vec::from_iter(table(&bench, "counts").into_iter().filter(|row| row["event"] == "page-faults"));
    let of_stretches = counts.iter().filter(|row| row["stack_id"].is_empty()).map(|row| number(row, "value"));
    assert!((30_000.0..30_100.0).contains(&of_stretches.fold(0.0, f64::max)));
    let stacks = Vec::from_iter(samples.within(";touch_pages;", ON_CPU).map(|row| &row["stack_id"]));
    let of_function =
        counts.iter().filter(|row| stacks.contains(&&row["stack_id"])).map(|row| number(row, "value"));
    assert!((24_000.0..30_500.0).contains(&of_function.sum::<f64>()));
    bench
        .record("--events cache-mises", OPEN_MPI, 1, "./app one")
        .fails_with(2, "the nearest is cache-misses");
}

#[test]
#[ignore = "needs MPI"]
fn all_the_programs_threads_are_sampled_and_none_of_mpis() {
    for mpi in BOTH {
        let bench = compiled(mpi, "-O2");
        bench.record("", mpi, 1, "./app threads").ok();
        let samples = Samples::of(&bench);
        samples.expect(";born_early;leaf;", ON_CPU, 0.16..0.24);
        samples.expect(";blocks_signals;leaf;", ON_CPU, 0.16..0.24);
        samples.expect(";wants_lock;", "Blocked", 0.1..1.0);
        samples.expect(";short_lived;", ON_CPU, 0.13..0.27);
        samples.expect(";short_sleeper;", "Blocked", 0.18..2.0);
        // The main thread joins them all, and is idle for as long as they run.
        samples.expect(";main;", "Idle", 0.4..f64::MAX);
        // The root, the rank, and one for all the threads that follow each other.
        assert_eq!(bench.json("summary run")["counts"]["containers"], 3, "{mpi}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn time_in_the_openmp_runtime_is_idle() {
    let bench = compiled(OPEN_MPI, "-O2");
    for policy in ["active", "passive"] {
        bench
            .record("", OPEN_MPI, 1, &format!("--bind-to none -x OMP_WAIT_POLICY={policy} ./app openmp"))
            .ok();
        let samples = Samples::of(&bench);
        samples.expect(";uneven_loop;", ON_CPU, 0.4..0.5);
        samples.expect(";uneven_loop;uneven_loop;", ON_CPU, 0.0..1e-9);
        samples.expect(";main;uneven_loop;[OpenMP runtime];", "Idle Queued", 0.15..f64::MAX);
        samples.expect("[OpenMP runtime]", "Running Kernel Blocked", 0.0..1e-9);
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_function_that_stays_on_the_stack_is_one_call() {
    let bench = compiled(OPEN_MPI, "-O1");
    bench.record("", OPEN_MPI, 1, "./app loop").ok();
    Samples::of(&bench);
    let states = table(&bench, "states");
    let named = |name: &'static str| states.iter().filter(move |row| row["value"] == name);
    assert_eq!((named("solve").count(), named("exchange").count()), (1, 40));
    let in_solve = named("computation").filter(|row| row["depth"] == "2").map(|row| number(row, "duration"));
    assert!(in_solve.sum::<f64>() > 39.0 * 0.004);
}

#[test]
#[ignore = "needs MPI"]
fn pcontrol_marks_numbered_and_named_phases() {
    for mpi in all() {
        let bench = compiled(mpi, "-O1");
        bench.record("--no-sampling", mpi, 1, "./app phases").ok();
        assert!(Samples::of(&bench).0.is_empty() && table(&bench, "stretches").is_empty());
        let barriers =
            Vec::from_iter(table(&bench, "states").into_iter().filter(|row| row["value"] == "MPI_Barrier"));
        let describe = |phase: &Row| {
            let span = number(phase, "start")..number(phase, "end");
            format!(
                "{} {}",
                phase["name"],
                barriers.iter().filter(|row| span.contains(&number(row, "start"))).count()
            )
        };
        assert_eq!(
            table(&bench, "phases").iter().map(describe).join(", "),
            ["2 2, outer 1, inner 1, 1 1"; 2].join(", ")
        );
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_killed_job_keeps_its_samples_and_damage_costs_only_samples() {
    let bench = compiled(OPEN_MPI, "-O2");
    let line = format!("ranklens record -o run -- {} ./app killed", launcher(OPEN_MPI, 1));
    assert_ne!(bench.shell(&line).status, Some(0));
    Samples::of(&bench).expect(";main;heavy;leaf;", ON_CPU, 0.26..0.34);
    let whole = bench.json("summary run");
    assert!(whole["end"].as_f64().unwrap() > 0.3);
    assert_eq!(bench.json("summary run --phase last")["phase"]["bounds"], "marks");
    for (damage, kind) in [
        ("printf '\\377' | dd of=run/rank-0.samples bs=1 seek=256 conv=notrunc", "damaged-samples"),
        ("rm run/rank-0.samples", "missing-samples"),
    ] {
        bench.shell(damage).ok();
        let summary = bench.json("summary run");
        assert_eq!(
            items(&summary["problems"], "kind").into_iter().sorted_by_key(|own| own.as_str()).collect_vec(),
            [kind, "unfinished"]
        );
        assert_eq!(summary["counts"], whole["counts"]);
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_full_disk_keeps_the_samples_that_were_written() {
    let bench = compiled(OPEN_MPI, "-O0");
    let outcome = bench.record("--sample-rate 5000", OPEN_MPI, 1, "./app full");
    assert!(outcome.status == Some(0) && outcome.err.contains("rank 0 is no longer sampled"), "{outcome:?}");
    assert_eq!(items(&bench.json("summary run")["problems"], "kind"), ["sampling-stopped"]);
    let samples = Samples::of(&bench);
    samples.expect(";fill_disk;heavy;leaf;", ON_CPU, 0.26..0.34);
    samples.expect(";fill_disk;wander;", ON_CPU, 0.001..0.55);
}

#[test]
#[ignore = "needs MPI"]
fn a_library_with_frame_pointers_is_known_from_its_first_call() {
    let bench = compiled(OPEN_MPI, "-O2");
    bench.shell("cc -g -O0 -shared -fPIC -DWORK=work $PROJECT/tests/programs/plugin.c -o framed.so").ok();
    bench.record("--no-sampling", OPEN_MPI, 1, "./app plugin").ok();
    assert!(items(&bench.json("summary run")["profile"], "name").contains(&&json!("call_back")));
}

//! Python's functions and lines in a recording, against what Python itself says of its stack.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::mpi::{Bench, OPEN_MPI, line_of};
use crate::program::items;
use crate::record_samples::{ON_CPU, Row, Samples, table};

const SOURCE: &str = "tests/programs/frames.py";
const DEBIANS: &str = "/usr/bin/python3";
/// A folder with further Pythons, each in a folder of its own. They need no mpi4py.
const OTHERS: &str = "RANKLENS_TEST_PYTHONS";

struct Python {
    command: String,
    has_mpi4py: bool,
}

impl Python {
    fn all() -> impl Iterator<Item = Self> {
        let folders = std::env::var(OTHERS).into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
        let others = folders.map(|folder| format!("{}/bin/python3", folder.unwrap().path().display()));
        let debians = Self { command: DEBIANS.into(), has_mpi4py: true };
        others.map(|command| Self { command, has_mpi4py: false }).chain([debians])
    }

    #[track_caller]
    fn record(&self, bench: &Bench, flags: &str, task: &str) -> String {
        println!("{}", self.command);
        let (mpi, binding) = if self.has_mpi4py { (OPEN_MPI, "mpi4py") } else { ("mpich", "ctypes") };
        let program = format!("{} $PROJECT/{SOURCE} {binding} {task}", self.command);
        bench.record(&format!("--mpicc mpicc.{mpi} {flags}"), mpi, 1, &program).ok()
    }
}

/// For each barrier, the functions around it, each with the file and line from which it calls on.
fn stacks_of_barriers(bench: &Bench) -> Vec<Value> {
    bench.shell("ranklens convert run --strict --to csv -o csv --force").ok();
    let (states, mut open, mut stacks) = (table(bench, "states"), Vec::new(), Vec::new());
    for state in &states {
        open.truncate(state["depth"].parse().unwrap());
        open.push(state);
        if state["value"] == "MPI_Barrier" {
            let frames = open.iter().tuple_windows();
            // Some of the standard library is written in C.
            let in_python = frames.filter(|(_, inner)| inner["file"].ends_with(".py"));
            let frame = |(outer, inner): (&&Row, &&Row)| {
                json!([outer["value"], inner["file"], inner["line"].parse::<u32>().unwrap()])
            };
            stacks.push(in_python.map(frame).collect());
        }
    }
    stacks
}

#[test]
#[ignore = "needs MPI"]
fn mpi_calls_have_the_stacks_that_python_tells() {
    let bench = Bench::new();
    let as_module = Python { command: format!("{DEBIANS} -m mpi4py"), has_mpi4py: true };
    for python in Python::all().chain([as_module]) {
        let told = python.record(&bench, "", "calls");
        for (recorded, told) in stacks_of_barriers(&bench).iter().zip_eq(told.lines()) {
            assert_eq!(recorded, &serde_json::from_str::<Value>(told).unwrap());
        }
        let states = table(&bench, "states");
        let calls =
            states.iter().filter(|state| ["MPI_Barrier", "MPI_Iprobe"].contains(&state["value"].as_str()));
        assert!(calls.clone().count() > 50 && calls.clone().all(|call| call["file"].ends_with(".py")));
        let polls = BTreeSet::from_iter(
            calls.filter(|call| call["value"] == "MPI_Iprobe").map(|poll| poll["line"].clone()),
        );
        assert_eq!(polls, ["first poll", "second poll"].map(|text| line_of(SOURCE, text).to_string()).into());
        let names = states.iter().map(|state| &state["value"]).unique().join(" ");
        assert!(!names.contains("Py_") && !names.contains("[MPI") && !names.contains("[python"), "{names}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn samples_have_pythons_functions_and_the_native_ones_beneath() {
    let bench = Bench::new();
    for python in Python::all() {
        python.record(&bench, "--sample-rate 1000", "work");
        let samples = Samples::of(&bench);
        samples.expect(";<module>;work;assemble;burn;", ON_CPU, 0.24..0.4);
        samples.expect(";helper;burn;", ON_CPU, 0.11..0.22);
        samples.expect(";compare;burn;", ON_CPU, 0.11..0.22);
        assert!(samples.time(";sort_in_c;compare;", ON_CPU) < 0.03, "the C library lies between them");
        assert!(
            samples.time(";nap;", "Blocked") > 0.15
                && samples.time("nanosleep;", "Blocked") + samples.time("select;", "Blocked") > 0.15
        );
        assert_eq!(samples.time("<genexpr>", ON_CPU) + samples.time(";burn;burn;", ON_CPU), 0.0);

        let hottest = &bench.json("summary run")["functions"];
        let burn = hottest.as_array().unwrap().iter().find(|function| function["name"] == "burn").unwrap();
        assert_eq!(burn["line"], line_of(SOURCE, "# hot"));
        let stacks = table(&bench, "stacks");
        let owners = |file: &str| {
            stacks
                .iter()
                .filter(|frame| frame["file"].ends_with(file))
                .map(|frame| &frame["owner"])
                .unique()
                .join(" ")
        };
        assert_eq!([owners("/threading.py"), owners("/frames.py")], ["System", "Program"]);
    }
}

#[test]
#[ignore = "needs MPI"]
fn frames_that_are_built_and_freed_survive_the_highest_rate() {
    let bench = Bench::new();
    for python in Python::all() {
        python.record(&bench, "--sample-rate 10000", "stress 1");
        assert!(Samples::of(&bench).time(";churn;", ON_CPU) > 0.05);
        assert_eq!(bench.json("summary run")["problems"], json!([]));
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_python_that_cannot_be_read_keeps_its_native_frames_and_says_so() {
    let bench = Bench::new();
    bench.compile_with("mpich", "mpicc", "-O0 -rdynamic $PROJECT/tests/programs/strange_python.c");
    for version in ["3.99.0", "3.12.0", "3.9.0"] {
        bench.record("", "mpich", 1, &format!("./app {version}")).ok();
        assert_eq!(items(&bench.json("summary run")["problems"], "kind"), ["unread-python"]);
        let dump = bench.shell("ranklens dump run");
        assert!(dump.err.contains(version) && dump.out.contains("_PyEval_EvalFrameDefault"), "{dump:?}");
    }
    // A program that links Python statically keeps its own functions.
    bench.record("", "mpich", 1, "./app unstarted 3.12.0").ok();
    assert!(items(&bench.json("summary run")["profile"], "name").contains(&&json!("solve")));
}

//! A job is recorded whole, wherever its ranks run and whatever starts them, or the user is told.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::mpi::{BOTH, Bench, OPEN_MPI, PRIVATE_NETWORK, all, is_open_mpi, launcher, on_two_nodes};
use crate::otf2::table;
use crate::program::{corpus, eventually, items};

const UNUSUAL: &str = "tests/programs/unusual.c";

/// The host of each rank.
fn hosts(bench: &Bench, run: &str) -> Vec<String> {
    bench.shell(&format!("ranklens convert --strict {run} --to csv --force -o tables")).ok();
    let rows = table(&bench.path("tables"), "containers");
    rows.iter().filter(|row| row["type"] == "Rank").map(|row| row["host"].clone()).collect()
}

#[track_caller]
fn assert_on_two_nodes(bench: &Bench, run: &str) {
    let is_second = Vec::from_iter(hosts(bench, run).iter().map(|host| host == "node-2"));
    assert_eq!(is_second, [false, false, true, true]);
}

/// Records `line` from a script, and returns its output.
#[track_caller]
fn record_script(bench: &Bench, line: &str) -> String {
    bench.write_script("job.sh", line);
    bench.shell(&format!("{PRIVATE_NETWORK} ranklens record --force -o run -- timeout 300 ./job.sh")).ok()
}

#[test]
#[ignore = "needs MPI"]
fn other_nodes_are_recorded_whatever_starts_the_launcher() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, UNUSUAL);
        let mpirun = on_two_nodes(mpi);
        for line in [
            format!("{mpirun} -np 4 ./app pass"),
            format!("env -i PATH=$PATH HOME=$PWD {mpirun} -np 1 ./app pass : -np 3 $PWD/app pass"),
        ] {
            assert_eq!(record_script(&bench, &line), "0\n", "{line}");
            assert_on_two_nodes(&bench, "run");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_list_of_variables_of_the_users_own_changes_nothing() {
    let bench = Bench::new();
    bench
        .compile(OPEN_MPI, UNUSUAL)
        .shell("mkdir .openmpi; echo 'mca_base_env_list = A=1' >.openmpi/mca-params.conf")
        .ok();
    for (before, flags) in [
        ("OMPI_MCA_mca_base_env_list=A=1", ""),
        ("", "--mca mca_base_env_list A=1"),
        ("HOME=$PWD", ""),
        ("", "-x A=1"),
    ] {
        let job = format!("{} {flags} -np 4 sh -c 'test $A = 1 && exec ./app pass'", on_two_nodes(OPEN_MPI));
        bench.shell(&format!("{PRIVATE_NETWORK} env {before} ranklens record --force -o run -- {job}")).ok();
        assert_on_two_nodes(&bench, "run");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_preload_of_the_users_own_is_loaded_beside_the_layer() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, UNUSUAL);
        let flag =
            if is_open_mpi(mpi) { "-x LD_PRELOAD=libanl.so.1" } else { "-genv LD_PRELOAD libanl.so.1" };
        for way in [flag, "env LD_PRELOAD=libanl.so.1"] {
            let job = format!("{} -np 4 {way} ./app preloaded", on_two_nodes(mpi));
            let output =
                bench.shell(&format!("{PRIVATE_NETWORK} ranklens record --force -o run -- {job}")).ok();
            assert_eq!(output, "4\n", "{job}");
            assert_on_two_nodes(&bench, "run");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn other_programs_of_a_script_get_no_mpi_library() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, UNUSUAL);
        let maps =
            record_script(&bench, &format!("cat /proc/self/maps; {} -np 4 ./app pass", on_two_nodes(mpi)));
        assert!(maps.contains(".gate") && !maps.contains("libmpi"), "{maps}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn open_mpi_finds_a_program_where_it_would_without_us() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, UNUSUAL).shell("mkdir tools; cp app tools/tool").ok();
    for program in ["app pass", "--path tools tool pass"] {
        assert_eq!(bench.record("", OPEN_MPI, 2, program).ok(), "0\n");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_node_whose_clock_is_wrong_is_brought_into_line() {
    let bench = Bench::new();
    bench.shell("cc -shared -fPIC $PROJECT/tests/programs/late.c -o late.so").ok();
    for mpi in all() {
        bench.compile(mpi, "examples/programs/stencil.c");
        record_script(&bench, &format!("{} -np 4 env LD_PRELOAD=$PWD/late.so ./app 10", on_two_nodes(mpi)));
        let summary = bench.json("summary run");
        assert_eq!(items(&summary["problems"], "kind"), ["clock-skew"], "{mpi}");
        assert!(summary["end"].as_f64() < Some(250.0) && summary["counts"]["links"] == 80, "{mpi}");
        let durations = bench.shell("ranklens dump -l 9 run | grep ^Link | cut -d, -f6").ok();
        assert!(durations.lines().all(|duration| duration.trim().parse::<f64>().unwrap() > 0.0));
    }
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_are_not_recorded_are_named_while_the_job_runs() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, UNUSUAL).record("", OPEN_MPI, 2, "./app pass").ok();
    let job = format!("{} -np 4 ./app lingering", on_two_nodes(OPEN_MPI));
    let record =
        format!("NODE_HIDES=$PWD/run {PRIVATE_NETWORK} ranklens record --force -o run -- {job} 2>said");
    let mut record = bench.command(&record).stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let said = || fs::read_to_string(bench.path("said")).unwrap_or_default();
    let was_warned = eventually(|| said().contains("nothing has come from ranks 2-3 of 4"));
    let meanwhile = bench.json("summary run");
    fs::write(bench.path("go"), "").unwrap();
    assert!(record.wait().unwrap().code() == Some(1) && was_warned, "{}", said());
    for part in ["rank 3 is not recorded in", "lacks ranks 2-3 of 4", "the earlier recording in run stays"] {
        assert!(said().contains(part), "{part}: {}", said());
    }
    assert_eq!(items(&meanwhile["problems"], "kind"), ["being-replaced"]);
    assert_eq!(hosts(&bench, "run").len(), 2);
    assert_eq!(bench.json("summary run/.ranklens-new")["problems"][0]["kind"], "missing-rank");
}

#[test]
#[ignore = "needs MPI"]
fn each_job_of_a_script_is_a_run() {
    let bench = Bench::new();
    for mpi in all() {
        let [two, three] = [2, 3].map(|ranks| format!("{} ./app", launcher(mpi, ranks)));
        // The last two are alike and run at once, so that only their launchers tell them apart.
        let jobs = format!("{three} pass; {two} pass & {two} deep; wait $!");
        bench.compile(mpi, UNUSUAL).write_script("job.sh", &jobs);
        let outcome = bench.shell("ranklens record --force -o run -- ./job.sh");
        assert!(outcome.err.contains("of 3 runs") && outcome.status == Some(0), "{mpi}: {outcome:?}");
        assert_eq!(bench.shell("ls -A run").ok(), "run-1\nrun-2\nrun-3\n");
        assert_eq!([1, 2, 3].map(|run| hosts(&bench, &format!("run/run-{run}")).len()), [3, 2, 2]);
        let descents =
            [2, 3].map(|run| bench.shell(&format!("ranklens dump run/run-{run} | grep -c descend")).out);
        assert!(descents == ["0\n", "2\n"] || descents == ["2\n", "0\n"], "{mpi}: {descents:?}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_job_of_a_script_that_loses_all_or_its_symbols_is_reported() {
    let (bench, job) = (Bench::new(), format!("{} ./app pass", launcher(OPEN_MPI, 2)));
    bench.compile(OPEN_MPI, UNUSUAL).write_script("job.sh", &format!("{job}; {job}; rm app"));
    let outcome = bench.shell("mkdir run; touch run/run-2; ranklens record -o run ./job.sh");
    assert!(outcome.err.contains("app has changed or is out of reach"), "{outcome:?}");
    outcome.fails_with(1, "run/run-2: the recording lacks ranks 0-1 of 2");
}

#[test]
#[ignore = "needs MPI"]
fn a_program_of_another_mpi_is_named_as_the_cause() {
    let bench = Bench::new();
    bench
        .compile("mpich", UNUSUAL)
        .write_script("job.sh", &format!("{} ./app pass || true", launcher("mpich", 2)));
    let outcome = bench.shell("ranklens record -o run --mpicc mpicc.openmpi ./job.sh");
    let last = outcome.err.lines().last().unwrap();
    assert!(outcome.status == Some(1) && last.contains("libmpich.so.12, not /"), "{outcome:?}");
}

#[test]
#[ignore = "needs MPI"]
fn a_driver_in_python_keeps_the_recorder_and_a_serial_tool_is_left_alone() {
    let bench = Bench::new();
    let stubs = "echo 'int MPI_Init() { return 0; }' | cc -shared -fPIC -xc - -o libserial.so";
    let tool = "echo 'int MPI_Init(); int main() { return MPI_Init(); }' | cc -xc - -o tool -L. -lserial -Wl,-rpath,.";
    bench.compile("mpich", UNUSUAL).shell(&format!("{stubs} && {tool}")).ok();
    let job = format!("./tool && {} ./app preloaded", launcher("mpich", 2));
    for start in ["os.system(job)", "subprocess.run(job, shell=True, env=dict(os.environ))"] {
        let driver = format!(
            "import os, subprocess; os.environ['LD_PRELOAD'] = 'libanl.so.1'; job = '{job}'; {start}"
        );
        bench.write_script("job.sh", &format!("python3 -c \"{driver}\""));
        assert_eq!(bench.shell("ranklens record --force -o run ./job.sh").ok(), "2\n");
        assert_eq!(hosts(&bench, "run").len(), 2);
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_shell_of_slurms_is_no_rank() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, UNUSUAL).write_script("job.sh", &format!("{} ./app pass", launcher(OPEN_MPI, 3)));
    for shell in ["SLURM_STEP_ID=4294967290", "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 PMI_RANK=0"] {
        bench.shell(&format!("{shell} SLURM_PROCID=0 ranklens record --force --runs 1 -o run ./job.sh")).ok();
        assert_eq!(hosts(&bench, "run").len(), 3);
    }
    bench
        .shell(
            "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 ranklens record --runs 1 -o new ./job.sh",
        )
        .fails_with(2, "--runs needs the launcher inside");
}

fn problems(bench: &Bench, run: &str) -> Value {
    let summary = bench.json(&format!("summary {run}"));
    let mut kinds = items(&summary["problems"], "kind");
    kinds.sort_by_key(|kind| kind.as_str());
    json!(kinds)
}

#[test]
#[ignore = "needs MPI"]
fn files_of_two_jobs_are_told_apart_and_a_missing_rank_is_not_the_programs_fault() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "examples/programs/stencil.c").record("--runs 2", OPEN_MPI, 3, "./app 5").ok();
    bench
        .shell(
            "cp -r run/run-1 lacking; rm lacking/rank-0.*; cp -r lacking mixed; cp run/run-2/rank-0.* mixed",
        )
        .ok();
    assert_eq!(problems(&bench, "lacking"), json!(["missing-rank"]));
    assert_eq!(problems(&bench, "mixed"), json!(["missing-rank", "other-job"]));
    for command in ["diff run/run-2 lacking", "diff mixed run/run-2", "compare run/run-2 lacking"] {
        bench.shell(&format!("ranklens {command}")).fails_with(1, "(missing-rank); ");
    }
    bench.shell("cp -r run/run-1 cut; truncate -s -1 cut/rank-1.0.events").ok();
    assert_eq!(problems(&bench, "cut"), json!(["damaged-events"]));
    for command in ["diff", "compare"] {
        bench.shell(&format!("ranklens {command} run/run-2 cut")).fails_with(1, "(damaged-events); ");
    }
    assert!(bench.json("waits lacking")["findings"].to_string().contains("The run lacks 1 rank"));
}

#[test]
#[ignore = "needs MPI"]
fn symbols_that_are_damaged_or_missing_are_reported() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "examples/programs/stencil.c").record("", OPEN_MPI, 2, "./app 5").ok();
    bench.shell("cp -r run cut; truncate -s 40 cut/symbols.json; cp -r run bare; rm bare/symbols.json").ok();
    assert_eq!(problems(&bench, "cut"), json!(["damaged-symbols", "missing-symbols"]));
    bench.shell("ranklens summary --strict bare").fails_with(1, "missing-symbols");
    assert_eq!(bench.shell("ranklens dump bare").ok(), bench.shell("ranklens dump run").ok());
    bench.shell("ranklens compare run bare").ok();
    bench.shell("rm app").ok();
    assert!(bench.json("summary bare")["problems"].to_string().contains("it has changed or is out of reach"));
    bench.shell("ranklens compare run bare").fails_with(1, "would seem a change in the program");
    bench.shell("ranklens diff --check run bare").ok();
}

#[test]
#[ignore = "needs MPI"]
fn unusual_programs_behave_as_they_do_alone_and_are_recorded_whole() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, UNUSUAL);
        for case in ["stale", "generalized", "mistyped", "jumping 0", "jumping 50", "flushing"] {
            let alone = bench.shell(&format!("{} ./app {case}", launcher(mpi, 2))).ok();
            assert_eq!(bench.record("", mpi, 2, &format!("./app {case}")).ok(), alone, "{mpi} {case}");
            assert_eq!(bench.json("summary --strict run")["counts"]["links"], 1, "{mpi} {case}");
        }
        let place = &bench.json("waits run")["waiting"][0]["place"];
        assert!(place.as_str().unwrap().starts_with("MPI_Recv at unusual.c"), "{mpi}: {place}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn spawned_processes_are_kept_apart() {
    let bench = Bench::new();
    for mpi in all().filter(|mpi| is_open_mpi(mpi)) {
        bench.compile(mpi, UNUSUAL);
        record_script(&bench, &format!("{} -np 2 ./app spawning", on_two_nodes(mpi)));
        let links = |run| bench.json(&format!("summary {run}"))["counts"]["links"].clone();
        assert_eq!(["run", "run/spawned-1"].map(links), [1, 2], "{mpi}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn the_name_of_the_folder_stays_text_and_a_script_can_opt_out() {
    let bench = Bench::new();
    let job = format!("{} -np 4 ./app pass", on_two_nodes(OPEN_MPI));
    bench.compile(OPEN_MPI, UNUSUAL).write_script(
        "job.sh",
        &format!("OMPI_RANKLENS= {job}; OMPI_RANKLENS= cat /proc/self/maps >maps; {job}"),
    );
    let name = r#"'a: "b" $(touch hit) `touch hit` é'"#;
    bench
        .shell(&format!(
            "{PRIVATE_NETWORK} ranklens record -o {name} ./job.sh && ! test -e hit && ! grep .gate maps"
        ))
        .ok();
    assert_on_two_nodes(&bench, name);
}

#[test]
#[ignore = "needs MPI"]
fn deep_stacks_and_many_modules_are_kept_or_reported() {
    let bench = Bench::new();
    bench.shell("mpicc.openmpi -g $PROJECT/tests/programs/unusual.c -o app").ok();
    bench.record("", OPEN_MPI, 2, "./app deep 900").ok();
    assert_eq!(bench.shell("ranklens dump --strict run | grep -c descend").ok(), "1802\n");
    bench.record("", OPEN_MPI, 2, "./app deep 1100").ok();
    assert_eq!(problems(&bench, "run"), json!(["cut-stack"]));

    let relay = "echo 'void relay(void (*pass)(void)) { pass(); }' | cc -shared -fPIC -xc - -o relay.so";
    bench.shell(&format!("{relay}; for i in $(seq 300); do cp relay.so relay-$i.so; done")).ok();
    bench.record("", OPEN_MPI, 2, "./app modular 300").ok();
    bench.shell("ranklens convert --strict run --to csv -o tables").ok();
    let states = table(&bench.path("tables"), "states");
    assert!(states.iter().any(|state| state["file"].starts_with("relay-300.so+")));
}

#[test]
#[ignore = "needs MPI and the corpus"]
fn lengthy_the_corpus_programs_with_corners_are_recorded_whole() {
    let (bench, programs) = (Bench::new(), corpus("programs").canonicalize().unwrap());
    for mpi in BOTH {
        let compile =
            |name: &str| bench.shell(&format!("mpicc.{mpi} -g {}/{name}.c -o app", programs.display())).ok();
        compile("corners");
        for (case, links) in
            [("cancel", 6), ("greq", 0), ("jump", 0), ("type", 0), ("nullreq", 0), ("comms", 5)]
        {
            let alone = bench.shell(&format!("{} ./app {case}", launcher(mpi, 2))).ok();
            assert_eq!(bench.record("", mpi, 2, &format!("./app {case}")).ok(), alone, "{mpi} {case}");
            assert_eq!(bench.json("summary --strict run")["counts"]["links"], links, "{mpi} {case}");
        }
        compile("finalize-callback");
        bench.record("", mpi, 2, "./app").ok();
        assert!(
            bench.shell("ranklens waits --strict run").ok().contains("MPI_Recv at finalize-callback.c:8")
        );
    }
}

#[test]
#[ignore = "needs hpcc, MUMPS and LAMMPS"]
fn real_applications_run_as_before_on_two_nodes_and_every_message_is_matched() {
    let bench = Bench::new();
    let record = |program: &str, least_links: u64| {
        // Four ranks that spin on two cores would take minutes.
        let output = record_script(
            &bench,
            &format!("{} --mca mpi_yield_when_idle 1 -np 4 {program}", on_two_nodes(OPEN_MPI)),
        );
        assert_on_two_nodes(&bench, "run");
        assert!(bench.json("summary --strict run")["counts"]["links"].as_u64() > Some(least_links));
        output
    };
    let sizes = "1\n200\n1\n80\n0\n1\n2\n2\n16.0\n1\n2\n1\n4\n1\n2\n1\n1\n1\n1\n1\n1\n2\n64\n0\n0\n1\n8";
    fs::write(bench.path("hpccinf.txt"), format!("HPL\ninput\nHPL.out\n8\n{sizes}\n#\n0\n1200\n0\n40\n"))
        .unwrap();
    record("hpcc", 1000);
    bench.shell("grep -q ^Success=1 hpccoutf.txt").ok();

    bench.write_laplacian();
    let output = record("/usr/lib/mumps/dsimpletest < matrix", 10);
    let words = output.split_once("Solution is").unwrap().1.split_whitespace();
    let solution = Vec::from_iter(words.map_while(|word| word.parse::<f64>().ok()));
    assert!((4.0 * solution[0] - solution[1] - solution[40] - 1.0).abs() < 1e-9);

    let melt = "lattice fcc 0.8442; region box block 0 6 0 6 0 6; create_box 1 box; create_atoms 1 box; mass 1 1; \
        velocity all create 3 1; pair_style lj/cut 2.5; pair_coeff 1 1 1 1; fix 1 all nve; run 20; ";
    fs::write(bench.path("melt"), melt.replace("; ", "\n")).unwrap();
    assert!(record("lmp -in melt", 100).contains("on 4 procs for 20 steps with 864 atoms"));
}

//! `record` costs the user no file, and no earlier recording before the new one is whole.

use std::fs;
use std::process::{Child, Stdio};

use crate::mpi::{BOTH, Bench, OPEN_MPI, launcher};
use crate::program::eventually;

fn bench() -> Bench {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/unusual.c");
    bench
}

/// The names and contents of all that is in `run`.
fn contents(bench: &Bench) -> String {
    bench.shell("find run | sort; find run -type f | sort | xargs cksum").ok()
}

fn has_state(bench: &Bench, name: &str) -> bool {
    bench.shell("ranklens dump run").out.contains(name)
}

/// Starts a job that lasts until the file `go` exists, and waits until it can be read from `run`.
fn start(bench: &Bench, line: &str) -> Child {
    let line = format!("exec {line} ./app lingering");
    let job = bench.command(&line).stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    assert!(eventually(|| bench.shell("ranklens dump run | grep -c lingering").out == "2\n"));
    job
}

#[test]
#[ignore = "needs MPI"]
fn files_of_the_users_stay() {
    let bench = bench();
    let theirs = ["symbols_of_my_thesis.json", "rank-1.old.events", "run-3/notes.json"];
    bench.shell(&format!("mkdir -p run/run-3; cd run; echo '[1]' | tee {}", theirs.join(" "))).ok();
    bench.shell(&format!("ranklens record -o run -- {} ./app pass", launcher(OPEN_MPI, 2))).ok();
    for flags in ["--runs 3", ""] {
        bench.record(flags, OPEN_MPI, 2, "./app pass").ok();
    }
    assert!(theirs.iter().all(|name| fs::read(bench.path("run").join(name)).unwrap() == b"[1]\n"));
    bench.shell("ranklens summary --strict run").ok();

    for name in ["symbols.json", "rank-0.0.events"] {
        bench.shell(&format!("rm -r run; mkdir run; echo mine >run/{name}")).ok();
        let before = contents(&bench);
        bench.record("", OPEN_MPI, 2, "./app pass").fails_with(2, &format!("run/{name} is in the way"));
        assert_eq!(contents(&bench), before);
    }
    bench.shell("ranklens record -o - ./app pass").fails_with(2, "name a folder");
}

#[test]
#[ignore = "needs MPI"]
fn a_command_that_records_nothing_replaces_nothing() {
    let bench = bench();
    bench.record("", OPEN_MPI, 2, "./app pass").ok();
    let before = contents(&bench);
    for flags in ["", "--runs 2"] {
        let outcome = bench.record(flags, OPEN_MPI, 2, "./mistyped");
        assert!(outcome.status != Some(0) && outcome.err.contains("recording in run stays"), "{outcome:?}");
        bench
            .shell(&format!("ranklens record --force -o run {flags} true"))
            .fails_with(1, "nothing was recorded");
        assert_eq!(contents(&bench), before);
    }
}

#[test]
#[ignore = "needs MPI"]
fn the_last_good_recording_is_kept_until_a_command_succeeds() {
    let bench = bench();
    bench.record("", OPEN_MPI, 3, "./app pass").ok();
    let good = bench.shell("ranklens dump run").ok();
    bench.write_script("job.sh", &format!("{} ./app pass; ./mistyped", launcher(OPEN_MPI, 2)));
    for _ in 0..2 {
        bench
            .shell("ranklens record --force -o run ./job.sh")
            .fails_with(127, "kept in run/.ranklens-earlier");
        assert_eq!(bench.shell("ranklens dump --strict run/.ranklens-earlier").ok(), good);
        assert!(!has_state(&bench, "rank-2"));
    }
    bench.record("", OPEN_MPI, 2, "./app pass").ok();
    assert!(!bench.path("run/.ranklens-earlier").exists());

    // Each rank records itself, and the one that ends last succeeds.
    bench.compile("mpich", "tests/programs/unusual.c");
    bench.write_script("job.sh", "./app pass; test $PMI_RANK = 1; sleep 1");
    let outcome = bench.shell(&format!("{} ranklens record --force -o run ./job.sh", launcher("mpich", 2)));
    outcome.fails_with(1, "kept in run/.ranklens-earlier");
}

#[test]
#[ignore = "needs MPI"]
fn runs_are_replaced_only_by_as_many_as_were_asked_for() {
    let bench = bench();
    bench.record("--runs 3", OPEN_MPI, 2, "./app pass").ok();
    let before = bench.shell("cksum run/*/*").ok();
    for (flags, second) in [("--runs 3", "exit 4"), ("--runs 2", "exit")] {
        bench.write_script(
            "job.sh",
            &format!("if rm seen; then {second}; fi; touch seen; {} ./app pass", launcher(OPEN_MPI, 2)),
        );
        let outcome = bench.shell(&format!("ranklens record --force {flags} -o run ./job.sh"));
        assert!(
            outcome.status != Some(0) && outcome.err.contains("lies in run/.ranklens-new"),
            "{outcome:?}"
        );
        assert_eq!(bench.shell("cksum run/*/*").ok(), before);
    }
}

#[test]
#[ignore = "needs MPI"]
fn ranks_record_themselves_on_a_file_system_without_locks() {
    let bench = bench();
    bench.shell("cc -shared -fPIC $PROJECT/tests/programs/lockless.c -o lockless.so").ok();
    for ranks in [6, 5, 4] {
        let record = "env LD_PRELOAD=$PWD/lockless.so ranklens record --force -o run ./app pass";
        bench.shell(&format!("{} {record}; ranklens summary --strict run", launcher(OPEN_MPI, ranks))).ok();
        assert_eq!(bench.shell("ls -A run | grep -cv ^symbols-").ok(), format!("{}\n", 2 * ranks));
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_folder_and_its_runs_are_not_recorded_into_at_once() {
    for (first, second) in [("run", "."), (".", "run-1"), ("run-1", ".")] {
        let bench = bench();
        let inner = format!("ranklens record --force -o {second} -- {} ./app pass", launcher(OPEN_MPI, 2));
        bench.write_script("job.sh", &format!("{} ./app pass; {inner}", launcher(OPEN_MPI, 3)));
        let outcome = bench.shell(&format!("ranklens record -o {first} ./job.sh"));
        if first == "run" {
            // These two are unrelated, and each gets its own job.
            outcome.ok();
            assert_eq!(bench.shell("ls run/*.events | wc -l; ls *.events | wc -l").ok(), "3\n2\n");
        } else {
            outcome.fails_with(2, "another job is being recorded");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn nothing_of_an_earlier_recording_is_left() {
    let bench = bench();
    bench.record("--runs 3", OPEN_MPI, 3, "./app pass").ok();
    bench.shell("ranklens record -o run ./app none").fails_with(2, "pass --force");
    bench.record("--runs 2", OPEN_MPI, 2, "./app pass").ok();
    let of_ranks = "rank-0.0.events\nrank-0.samples\nrank-1.0.events\nrank-1.samples\n";
    let files = format!("{of_ranks}symbols.json\n");
    assert_eq!(bench.shell("ls -A run; ls -A run/run-2").ok(), format!("run-1\nrun-2\n{files}"));
    bench.record("", OPEN_MPI, 2, "./app pass").ok();
    assert_eq!(bench.shell("ls -A run").ok(), files);

    // The same where each rank records itself.
    bench.record("", OPEN_MPI, 3, "./app pass").ok();
    bench.shell(&format!("{} ranklens record --force -o run ./app pass", launcher(OPEN_MPI, 2))).ok();
    assert_eq!(bench.shell("ls -A run | grep -v ^symbols-").ok(), of_ranks);
    bench.shell("ranklens summary --strict run").ok();
}

#[test]
#[ignore = "needs MPI"]
fn a_second_job_is_refused_while_the_first_is_recorded() {
    for mpi in BOTH {
        let (mpirun, record) = (launcher(mpi, 2), "ranklens record --force -o run --");
        let ways = [format!("{record} {mpirun}"), format!("{mpirun} {record}")];
        for first in &ways {
            let bench = Bench::new();
            bench.shell(&format!("mpicc.{mpi} -g $PROJECT/tests/programs/unusual.c -o app")).ok();
            let mut job = start(&bench, first);
            let seconds = ways.each_ref().map(|second| bench.shell(&format!("{second} ./app deep")));
            fs::write(bench.path("go"), "").unwrap();
            assert!(job.wait().unwrap().success());
            seconds
                .into_iter()
                .for_each(|second| second.fails_with(2, "another job is being recorded into run"));
            bench.shell("ranklens summary --strict run").ok();
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_replacement_whose_record_was_killed_is_read_and_later_settled() {
    let bench = Bench::new();
    bench.shell("mpicc.openmpi -g $PROJECT/tests/programs/unusual.c -o app").ok();
    bench.record("", OPEN_MPI, 2, "./app deep").ok();
    let mut record = start(&bench, &format!("ranklens record --force -o run -- {}", launcher(OPEN_MPI, 2)));
    record.kill().unwrap();
    record.wait().unwrap();
    fs::write(bench.path("go"), "").unwrap();
    assert!(eventually(|| bench.shell("ranklens dump run | grep -c MPI_Finalize").out == "2\n"));

    bench.shell("ranklens record -o run true").fails_with(2, "pass --force");
    assert!(has_state(&bench, "lingering") && !has_state(&bench, "descend"));
    bench.shell("ranklens record --force -o run true").fails_with(1, "nothing was recorded");
    assert!(
        has_state(&bench, "lingering")
            && bench.shell("ls -A run | grep ranklens").ok() == ".ranklens-earlier\n"
    );
}

#[test]
#[ignore = "needs MPI"]
fn a_replacement_is_followed_to_its_end() {
    let bench = Bench::new();
    bench.shell("mpicc.openmpi -g $PROJECT/tests/programs/unusual.c -o app").ok();
    bench.record("", OPEN_MPI, 3, "./app deep").ok();
    let mut record = start(&bench, &format!("ranklens record --force -o run -- {}", launcher(OPEN_MPI, 2)));
    // On the earlier recording it would end at once.
    let followed = bench.shell(
        "ranklens anomalies --follow run & sleep 0.5; kill -0 $!; was=$?; touch go; wait $! && exit $was",
    );
    assert!(record.wait().unwrap().success());
    followed.ok();
}

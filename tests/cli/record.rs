//! `record`, with real MPI programs.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::mpi::{BOTH, Bench, OPEN_MPI, all, is_open_mpi, launcher, line_of};
use crate::program::{Outcome, items, ranklens_on};

fn problems(summary: &Value) -> Vec<&Value> {
    items(&summary["problems"], "kind")
}

fn calls(summary: &Value, name: &str) -> Value {
    summary["profile"]
        .as_array()
        .unwrap()
        .iter()
        .find(|state| state["name"] == name)
        .map_or(Value::Null, |state| state["count"].clone())
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_the_patterns_have_the_messages_that_they_send() {
    let bench = Bench::new();
    for mpi in BOTH {
        for (program, arguments, links, reductions) in [
            ("message_race", "0.7 3", json!(9), Value::Null),
            ("amg", "0.7 3", json!(72), Value::Null),
            ("amg", "1 2 collective", json!(48), json!(8)),
            ("mcb", "0.5 1", json!(480), Value::Null),
            ("mcb", "0.5 1 collective", json!(480), json!(40)),
            ("mesh", "0.7 3", Value::Null, Value::Null),
        ] {
            bench
                .compile(mpi, &format!("examples/programs/{program}.c"))
                .record("", mpi, 4, &format!("./app {arguments}"))
                .ok();
            let summary = bench.json("summary --strict run");
            assert_eq!(
                summary["counts"]["links"],
                if links.is_null() { calls(&summary, "MPI_Irecv") } else { links },
                "{mpi} {program}"
            );
            assert_eq!(calls(&summary, "MPI_Allreduce"), reductions);
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn every_mode_and_communicator_is_followed() {
    let bench = Bench::new();
    for mpi in all() {
        assert_eq!(bench.compile(mpi, "tests/programs/modes.c").record("", mpi, 4, "./app").ok(), "sum 6\n");
        let summary = bench.json("summary run");
        assert_eq!(summary["problems"], json!([]), "{mpi}");
        assert!(summary["recording"]["failed_polls"].as_u64() > Some(0));
        assert_eq!(calls(&summary, "MPI_Put"), 4);
        let bytes = |from: &str, to: &str| {
            let pair = summary["messages"]
                .as_array()
                .unwrap()
                .iter()
                .find(|pair| pair["from"] == from && pair["to"] == to);
            pair.unwrap_or_else(|| panic!("{mpi}: {from} to {to}"))["bytes"].as_u64().unwrap()
        };
        // Each rank also puts 4 bytes into the next.
        assert_eq!(bytes("rank-0", "rank-1"), (1..=17).sum::<u64>() + 17 + 103 + 4);
        assert_eq!(
            [bytes("rank-2", "rank-0"), bytes("rank-2", "rank-3"), bytes("rank-2", "rank-1")],
            [100 + 104, 101 + 102 + 103 + 4, 106]
        );
        assert_eq!(bytes("rank-3/thread-1", "rank-0/thread-1"), 105);
        assert_eq!(summary["counts"]["links"], 18 + 4 + 2 + 4 + 3 + 4 + 1 + 4);

        // The fourth and fifth message were sent and posted in one order, and waited for in the other.
        let dump =
            bench.shell("ranklens dump -l 9 run | grep ^Link | grep 'rank-0, rank-1' | cut -d, -f4,5 | LC_ALL=C sort -n").ok();
        let times = Vec::from_iter(
            dump.lines()
                .map(|row| Vec::from_iter(row.split(',').map(|time| time.trim().parse::<f64>().unwrap()))),
        );
        assert!(times[3][0] < times[4][0] && times[3][1] > times[4][1]);
    }
}

/// The corners of `corners.c`, each with the sizes of its messages. A star marks a wildcard.
fn corners(mpi: &str) -> Vec<(&'static str, &'static str)> {
    let mut corners = vec![
        ("freed", "1 2* 3"),
        ("peeked", "1* 2*"),
        ("filed", "1"),
        ("restarted", "1048576 1048576 1048576"),
        ("probed", "1* 2 3* 4*"),
        ("empty", "1"),
        ("truncated", "1* 2* 3* 4*"),
        ("across", "1 2"),
        ("handed", "1* 2* 3*"),
    ];
    if mpi != OPEN_MPI {
        corners.push(("newer", "0 2 1 3"));
    }
    // Open MPI 5.0 hangs in this one, also unrecorded.
    if !is_open_mpi(mpi) {
        corners.push(("partitioned", "1"));
    }
    corners
}

/// Two columns of a table of the recording.
fn columns(bench: &Bench, table: &str, names: [&str; 2]) -> Vec<[String; 2]> {
    bench.shell("ranklens convert run --to csv --force -o tables").ok();
    let rows = csv::Reader::from_path(bench.path(&format!("tables/{table}.csv"))).unwrap().into_deserialize();
    rows.map(Result::unwrap).map(|row: HashMap<String, String>| names.map(|name| row[name].clone())).collect()
}

#[test]
#[ignore = "needs MPI"]
fn the_corners_of_the_standard_are_followed() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/corners.c");
        for (corner, expected) in corners(mpi) {
            bench.record("", mpi, 4, &format!("./app {corner}")).ok();
            let sizes = columns(&bench, "links", ["bytes", "any_source"])
                .into_iter()
                .map(|[bytes, is_open]| if is_open == "true" { bytes + "*" } else { bytes });
            assert_eq!(Vec::from_iter(sizes).join(" "), expected, "{mpi} {corner}");
            let summary = bench.json("summary run");
            let unfollowed = Vec::from_iter((corner == "partitioned").then_some("unfollowed-communication"));
            assert_eq!(problems(&summary), unfollowed, "{mpi} {corner}");
            if corner == "empty" {
                assert_eq!(summary["recording"]["failed_polls"], 4);
            }
            if corner == "peeked" {
                let time = |text: &String| text.parse::<f64>().unwrap();
                let mut barriers = columns(&bench, "states", ["value", "end"]);
                barriers.retain(|[name, _]| name == "MPI_Barrier");
                let received = columns(&bench, "links", ["end", "bytes"]);
                assert!(
                    received.iter().all(|[end, _]| barriers.iter().all(|[_, left]| time(end) < time(left)))
                );
            }
            if corner == "filed" {
                let counts =
                    ["MPI_File_iwrite_at", "MPI_File_read_at_all_end"].map(|name| calls(&summary, name));
                assert_eq!(counts, [4, 4]);
            }
            if corner == "across" {
                let mut members = columns(&bench, "collectives", ["pattern", "container"]);
                members.retain(|[pattern, _]| pattern == "OneToAll");
                assert!(
                    members.iter().map(|[_, name]| name).eq(["rank-0", "rank-2", "rank-3"]),
                    "{members:?}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_the_sanitizers_find_no_fault_in_the_layer() {
    const FLAGS: &str = "-O0 -g -fsanitize=address,undefined -fno-sanitize-recover=all";
    let bench = Bench::new();
    for mpi in BOTH {
        let compile = |name: &str| {
            bench.shell(&format!("mpicc.{mpi} {FLAGS} -pthread $PROJECT/tests/programs/{name}.c -o app")).ok()
        };
        // Each rank records itself, which keeps the sanitizers out of the launcher. MPI has leaks of its own.
        let record = |ranks: usize, argument: &str| {
            bench.shell(&format!(
                "RANKLENS_CFLAGS='{FLAGS}' ASAN_OPTIONS=detect_leaks=0 {} ranklens record --force --contents -o run ./app {argument}",
                launcher(mpi, ranks)
            ))
        };
        compile("modes");
        assert_eq!(record(4, "").ok(), "sum 6\n");
        compile("corners");
        for (corner, _) in corners(mpi) {
            record(4, corner).ok();
        }
        compile("hashed");
        for scene in ["messages", "collectives"] {
            record(3, scene).ok();
        }
        for name in ["data", "accesses"] {
            compile(name);
            record(3, "").ok();
        }
        compile("spins");
        record(2, "10").ok();
        compile("trouble");
        bench.shell("rm -r run").ok();
        assert_eq!(record(2, "full").ok(), "done\n");
        // A fault in the layer does end the run: here it reads an array that is too short.
        let report = record(2, "overrun").err;
        assert!(report.contains("heap-buffer-overflow") && report.contains("in remember"), "{report}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn every_run_reads_the_same_input_file() {
    let bench = Bench::new();
    std::fs::write(bench.path("input"), "first\nsecond\n").unwrap();
    let record = "UCX_TLS=self ranklens record -o runs --runs 2 --mpicc mpicc.mpich sh -c 'cat; ./app'";
    bench.compile("mpich", "examples/programs/message_race.c");
    let output = bench.shell(&format!("(read line; {record}) < input")).ok();
    assert_eq!(["first", "second"].map(|line| output.matches(line).count()), [0, 2]);
}

#[test]
#[ignore = "needs MPI"]
fn every_language_is_recorded_once_with_its_source() {
    let bench = Bench::new();
    let fortran = (1..=3).map(|binding| {
        ("mpifort", format!("-DBINDING={binding} $PROJECT/tests/programs/ring.F90"), "pass_on")
    });
    for (compiler, source, function) in fortran.chain([(
        "mpicxx",
        "$PROJECT/tests/programs/ring.cpp".into(),
        "passing::pass_on<int>(int, int)",
    )]) {
        for mpi in BOTH {
            bench.shell(&format!("{compiler}.{mpi} -g {source} -o app")).ok();
            assert_eq!(bench.record("", mpi, 3, "./app").ok(), "3\n");
            let summary = bench.json("summary --strict run");
            assert_eq!(
                [&summary["counts"]["links"], &calls(&summary, "MPI_Send"), &calls(&summary, "MPI_Init")],
                [3; 3],
                "{mpi} {source}"
            );
            assert!(
                bench.shell("ranklens dump run").ok().contains(&format!("{function}\n")),
                "{mpi} {source}"
            );
            assert_eq!(summary["recording"]["without_lines"], json!([]));
        }
    }
    let script = "from mpi4py.MPI import COMM_WORLD as w; w.send('x', 1) if w.rank == 0 else print(w.recv())";
    assert_eq!(bench.record("", OPEN_MPI, 2, &format!("/usr/bin/python3 -c \"{script}\"")).ok(), "x\n");
    assert_eq!(bench.json("summary --strict run")["counts"]["links"], 1);
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_each_rank_can_record_itself_from_a_cold_cache() {
    let bench = Bench::new();
    for mpi in all() {
        let command =
            format!("RANKLENS_CACHE=cache {} ranklens record -o {mpi} -- ./app 1 2", launcher(mpi, 4));
        bench.compile(mpi, "examples/programs/message_race.c").shell(&command).ok();
        bench.shell(&command).fails_with(2, "pass --force");
        // The recording stands alone.
        assert!(
            bench.shell(&format!("rm app; ranklens dump --strict {mpi}")).ok().contains("gather_results")
        );
    }
    bench
        .compile(OPEN_MPI, "examples/programs/message_race.c")
        .record("--runs 2 --shake --no-stacks", OPEN_MPI, 2, "./app")
        .ok();
    assert_eq!(calls(&bench.json("summary run/run-2"), "main"), Value::Null);
    bench.shell("ranklens summary run").fails_with(1, "name one, such as run/run-1");
}

/// Once in some hundred aborts, the mpirun of Open MPI 4.1 crashes while it cleans up, and that of version 5 hangs.
fn unless_launcher_crashes(bench: &Bench, line: &str) -> Outcome {
    const KILLED: i32 = 137;
    let run = || bench.shell(&format!("timeout -s KILL 30 {line}"));
    let is_sound = |outcome: &Outcome| {
        !outcome.err.contains("PMIx_server_finalize") && outcome.status.is_some_and(|status| status != KILLED)
    };
    Some(run()).filter(is_sound).unwrap_or_else(run)
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_bad_end_keeps_its_status_and_its_recording() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/trouble.c");
        for (end, problem) in [("status", None), ("abort", Some("unfinished")), ("crash", Some("unfinished"))]
        {
            let job = format!("{} ./app {end}", launcher(mpi, 2));
            let alone = unless_launcher_crashes(&bench, &job);
            let recorded =
                unless_launcher_crashes(&bench, &format!("ranklens record --force -o run -- {job}"));
            assert!(
                recorded.status == alone.status && alone.status != Some(0),
                "{mpi} {end}: {recorded:?} {alone:?}"
            );
            // In MPICH 5, a rank may get from MPI_Abort to MPI_Finalize before it is killed.
            let is_warned = recorded.err.contains("came to MPI_Finalize");
            assert!(is_warned == problem.is_some() || end == "abort", "{recorded:?}");
            let summary = bench.json("summary run");
            assert_eq!(
                (&summary["counts"]["links"], problems(&summary).first().and_then(|kind| kind.as_str())),
                (&json!(20), problem)
            );
        }
        // A recording that stops early replaces no other.
        bench.record("", mpi, 2, "./app full").fails_with(1, "the earlier recording in run stays");
        assert_eq!(bench.json("summary run")["counts"]["links"], 20);
        bench.shell("rm -r run").ok();
        assert_eq!(bench.record("", mpi, 2, "./app full").ok(), "done\n");
        let summary = bench.json("summary run");
        assert!(
            problems(&summary).contains(&&json!("recording-stopped"))
                && summary["counts"]["links"].as_u64() > Some(5000)
        );
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_deadlock_shows_where_each_rank_is_stuck() {
    let bench = Bench::new();
    let command = format!("exec ranklens record -o run -- {} ./app deadlock", launcher(OPEN_MPI, 2));
    let mut job = bench
        .compile(OPEN_MPI, "tests/programs/trouble.c")
        .command(&command)
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let line = line_of("tests/programs/trouble.c", "MPI_Recv");
    let expected =
        [0, 1].map(|rank| format!("ank {rank} waits in MPI_Recv (trouble.c:{line}) for rank {}", 1 - rank));
    let shows_both =
        || expected.iter().all(|sentence| bench.shell("ranklens summary --json run").out.contains(sentence));
    let was_seen_live =
        (0..600).any(|_| shows_both() || (std::thread::sleep(Duration::from_millis(100)), false).1);
    bench.shell(&format!("kill {}", job.id())).ok();
    assert!(!job.wait().unwrap().success() && was_seen_live && shows_both());
}

#[test]
#[ignore = "needs MPI"]
fn skewed_and_drifting_clocks_are_aligned() {
    let bench = Bench::new();
    bench
        .compile(OPEN_MPI, "examples/programs/stencil.c")
        .shell("cc -shared -fPIC $PROJECT/tests/programs/skew.c -o skew.so")
        .ok();
    bench
        .shell(&format!(
            "LD_PRELOAD=$PWD/skew.so ranklens record -o run -- {} ./app 300",
            launcher(OPEN_MPI, 4)
        ))
        .ok();
    // The wall clock of rank 2's node is wrong too, by about 18 minutes.
    let mut bytes = std::fs::read(bench.path("run/rank-2.0.events")).unwrap();
    bytes[37] ^= 1;
    std::fs::write(bench.path("run/rank-2.0.events"), bytes).unwrap();
    let summary = bench.json("summary run");
    assert_eq!(problems(&summary), ["clock-skew"]);
    assert!(summary["end"].as_f64() < Some(600.0));
    // No real clock drifts this fast, so some arrivals are only moved up to their departures.
    let durations = bench.shell("ranklens dump -l 9 run | grep ^Link | cut -d, -f6").ok();
    assert_eq!(
        durations.lines().filter(|duration| duration.trim().parse::<f64>().unwrap() >= 0.0).count(),
        2400
    );
}

#[test]
#[ignore = "needs MPI"]
fn what_cannot_be_recorded_is_explained() {
    let bench = Bench::new();
    bench.compile("mpich", "examples/programs/message_race.c");
    bench
        .shell("RANKLENS_CACHE=a ranklens record -o run --mpicc mpicc.openmpi ./app")
        .fails_with(1, "it is for /usr/lib");
    bench
        .shell("RANKLENS_CACHE=a ranklens record -o run --mpicc none ./app")
        .fails_with(1, "cannot build the recorder");
    bench
        .shell("ranklens record -o run --mpicc mpicc.openmpi -- sh -c 'exec ./app'")
        .fails_with(1, "uses another MPI");
    bench.shell("ranklens record -o run true").fails_with(1, "nothing was recorded");
    bench.shell("echo 'int MPI_Init(){} int main(){}' | cc -static -xc - -o alone; ranklens record -o run ./alone").fails_with(1, "linked statically");
    // Built ahead, it needs no compiler.
    bench.shell("RANKLENS_CACHE=b ranklens record --build-only --mpicc mpicc.mpich").ok();
    bench.shell("strip app; UCX_TLS=self RANKLENS_CACHE=b ranklens record -o run --mpicc none ./app").ok();
    assert!(bench.shell("ranklens summary run").ok().contains("no source lines for app; build with -g"));
}

#[test]
fn a_recording_of_each_format_opens_whole() {
    let open =
        |version| ranklens_on("summary --strict --json", format!("tests/formats/recording-{version}")).json();
    let summary = open(1);
    assert_eq!(
        (&summary["counts"]["links"], calls(&summary, "MPI_Probe"), calls(&summary, "exchange")),
        (&json!(24), json!(12), json!(30))
    );
    let summary = open(2);
    assert_eq!((&summary["counts"]["links"], calls(&summary, "MPI_Win_fence")), (&json!(11), json!(6)));
}

/// A thread of a lone rank. Each record is its code and its numbers, none above 63.
fn events(thread: u32, records: &str) -> Vec<u8> {
    let mut bytes = [&b"ranklens-rec"[..], &[1, 0, 1, thread].map(u32::to_le_bytes).concat()].concat();
    bytes.resize(128, 0);
    bytes.extend(b"\x02\x10MPI_Wait\0");
    for record in records.split([',', ';']) {
        let mut numbers = record.split_whitespace().map(|number| number.parse::<i8>().unwrap());
        bytes.extend(numbers.next().map(|code| code as u8));
        bytes.extend(numbers.map(|number| (number << 1 ^ number >> 7) as u8));
    }
    bytes
}

#[test]
fn a_handle_may_pass_to_a_thread_whose_call_began_before_it_was_freed() {
    let threads = [
        // Makes the persistent requests 8 and 9, and frees them from time 20 and from 25 to 55.
        "3 0 1, 9 0 0 1, 14 8, 4 1; 3 0 1, 9 0 0 1, 14 1, 4 1; 3 0 16, 18 -1 -2 0, 17 0, 4 1; 3 0 4, 17 1, 4 30",
        // Posts a wildcard receive from time 15 to 30, which gets handle 8, and waits for it.
        "3 0 15, 9 0 -1 -1, 13 8, 4 15; 3 0 40, 18 0 0 5, 4 1",
        // Makes a persistent send from time 15 to 40, which gets handle 9, and starts it.
        "3 0 15, 8 0 0 5 1, 14 9, 4 25; 3 0 20, 15 0, 4 1",
    ];
    let bench = Bench::new();
    for (thread, records) in (0..).zip(threads) {
        std::fs::write(bench.path(&format!("rank-0.{thread}.events")), events(thread, records)).unwrap();
    }
    assert_eq!(bench.json("summary .")["counts"]["links"], 1);
}

#[test]
fn the_records_that_the_sample_of_format_1_lacks_keep_their_codes() {
    // Sends to itself, posts the receive, polls in vain, and then sees it complete.
    let records = "3 0 1, 8 0 0 5 1, 4 1; 3 0 1, 9 0 0 5, 13 8, 4 1; 3 0 1, 24, 23 0 0 5, 4 1";
    let bench = Bench::new();
    bench.shell("mkdir run").ok();
    std::fs::write(bench.path("run/rank-0.0.events"), events(0, records)).unwrap();
    bench
        .shell("ranklens convert run --to parquet -o stored && ranklens convert stored --to csv -o tables")
        .ok();
    let [links, choices] = ["links", "choices"].map(|name| crate::otf2::table(&bench.path("tables"), name));
    assert_eq!((links.len(), choices.len(), &*choices[0]["request"]), (1, 1, ""));
}

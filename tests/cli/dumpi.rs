//! DUMPI's traces: those that it wrote of a program that tells its own messages, made-up ones, and ANACIN-X's.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::mpi::{Bench, line_of};
use crate::otf2::table;
use crate::program::{corpus, items, ranklens, ranklens_on};
use crate::stepped::assert_has;

/// Has a copy of each folder of `tests/dumpi`.
fn bench() -> Bench {
    let bench = Bench::new();
    bench.shell("cp -r $PROJECT/tests/dumpi/* .").ok();
    bench
}

/// Some columns of a table of a run, joined by spaces.
fn rows(bench: &Bench, run: &str, name: &str, columns: &str) -> Vec<String> {
    let tables = format!("{}.csv", run.replace('/', "-"));
    bench.shell(&format!("test -d {tables} || ranklens convert {run} --to csv -o {tables}")).ok();
    let rows = table(&bench.path(&tables), name).into_iter();
    rows.map(|row| columns.split(' ').map(|column| row[column].replace("rank-", "")).join(" ")).collect()
}

fn problems(bench: &Bench, run: &str) -> Vec<Value> {
    items(&bench.json(&format!("summary {run}"))["problems"], "kind").into_iter().cloned().collect()
}

#[test]
fn every_message_is_the_one_that_the_program_got() {
    let bench = bench();
    bench.shell("rm mpich/*.csmpi.gz").ok();
    for run in ["mpich", "openmpi"] {
        let links = rows(&bench, run, "links", "sender receiver tag bytes is_one_sided");
        let messages = links
            .iter()
            .filter_map(|link| link.strip_suffix(" false"))
            .map(|own| own.replace("/thread-1", ""));
        let truth = fs::read_to_string(bench.path(run).join("truth")).unwrap();
        assert_eq!(messages.sorted().collect_vec(), truth.lines().sorted().collect_vec(), "{run}");
        assert_eq!(problems(&bench, run), [""; 0], "{run}");
        // A probe leaves the source open for the receive that names it.
        let wildcards = rows(&bench, run, "links", "tag any_source any_tag");
        assert_has(&wildcards.join(","), &["34 true false", "31 false false", "43 false true"]);
    }
}

#[test]
fn collectives_windows_and_files_have_their_roots_and_bytes() {
    let bench = bench();
    for run in ["mpich", "openmpi"] {
        let parts = rows(&bench, run, "collectives", "rank pattern root bytes_sent bytes_received");
        let with_data =
            parts.iter().filter_map(|part| part.strip_prefix("3 ")).filter(|part| !part.ends_with(' '));
        let expected = "AllToAll  16 40, AllToAll  40 16, AllToAll  40 64, AllToOne 2 16 0, AllToOne 3 8 32, \
            OneToAll 0 0 16, OneToAll 0 0 4, OneToAll 1 0 12, OneToAll 2 0 20, Scan  4 4";
        assert_eq!(with_data.sorted().join(", "), expected, "{run}");
        // Rank 0 has no part in the broadcast between the groups.
        let between = parts.iter().filter(|part| part.contains("OneToAll") && part.contains(" 20"));
        assert_eq!(
            between.sorted().join(", "),
            "1 OneToAll 2 0 20, 2 OneToAll  20 0, 3 OneToAll 2 0 20",
            "{run}"
        );
        let operations = rows(&bench, run, "operations", "rank act peer bytes displacement operator");
        let expected = "Expose  4 0, Put 0 8 6, SharedLock 0 0 0, Accumulate 0 4 1 Max, Post 3 0 0, Start 3 0 0, \
            Get 3 12 0, Complete 3 0 0, Wait 3 0 0, Write  20 20";
        assert_eq!(
            operations.iter().filter_map(|own| own.trim().strip_prefix("1 ")).join(", "),
            expected,
            "{run}"
        );
        let waits = bench.json(&format!("waits {run}"));
        assert_eq!(bench.json(&format!("summary {run}"))["hang"], Value::Null);
        bench.shell(&format!("ranklens convert {run} --to parquet -o {run}.tables")).ok();
        assert_eq!(bench.json(&format!("waits {run}.tables"))["patterns"], waits["patterns"]);
    }
}

#[test]
fn each_function_of_each_version_is_read_as_dumpi2ascii_does() {
    let bench = bench();
    let ends = fs::read_to_string(bench.path("every-function/ends")).unwrap().replace("MPIO_", "MPI_");
    // The run starts with its first call, after a microsecond.
    let nanoseconds = |call: &str, start: f64| {
        let (name, end) = call.split_once(' ').unwrap();
        (name.to_owned(), (end.parse::<f64>().unwrap() * 1e9 - start).round() as i64)
    };
    for version in ["13.0.0", "13.0.0-root", "0.6.1", "0.6.5", "0.6.8"] {
        let states = rows(&bench, &format!("every-function/{version}-0000.bin.gz"), "states", "value end");
        let calls =
            states.iter().filter(|state| state.starts_with("MPI_")).map(|call| nanoseconds(call, 0.0));
        assert_eq!(
            calls.collect_vec(),
            ends.lines().map(|call| nanoseconds(call, 1000.0)).collect_vec(),
            "{version}"
        );
    }
}

#[test]
fn a_race_is_named_by_what_csmpi_left() {
    let bench = bench();
    let site = |command: &str| bench.json(command)["sites"][0].clone();
    let by_symbols = site("races race-3");
    assert_eq!([&by_symbols["call"], &by_symbols["function"]], ["MPI_Recv", "gather_in_any_order"]);
    assert_eq!(problems(&bench, "race-3"), [""; 0]);

    // Each process had the program at other addresses.
    bench.shell("rm race-3/*.symtab").ok();
    let difference = bench.json("diff race-1 race-3");
    assert_eq!(difference["differing_receives"], 3);
    assert_eq!(items(&difference["sites"], "kind"), ["race"]);
    assert_eq!(difference["sites"][0]["file"], site("races race-1")["file"]);
    assert_has(difference["sites"][0]["file"].as_str().unwrap(), &["traced[+0x"]);
    assert_eq!(problems(&bench, "race-1"), ["missing-symbols"]);

    // Every call but a failed poll has a stack, and the broadcast that DUMPI makes itself has none.
    let states = rows(&bench, "mpich", "states", "value file");
    let bare = |name: &str| states.iter().filter(|state| state.strip_prefix(name) == Some(" ")).count();
    let failures =
        rows(&bench, "mpich", "polls", "failures").iter().filter(|failures| *failures == "1").count();
    assert_eq!(
        ["MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome"].map(bare).iter().sum::<usize>(),
        failures
    );
    assert!(failures >= 4 && bare("MPI_Send") == 0 && bare("MPI_Bcast") == 0);
    let states = rows(&bench, "race-1", "states", "value file");
    let place = |name: &str| {
        states.iter().filter_map(|state| state.strip_prefix(name)).unique().exactly_one().unwrap().to_owned()
    };
    assert_eq!(place("MPI_Irecv "), format!("[completed at {}]", place("MPI_Wait ")));

    // Half an address would seem one of a program that is not loaded at random.
    bench
        .shell("head -n -2 race-3/rank_0.csmpi >cut; printf '0, 0x55' >>cut; mv cut race-3/rank_0.csmpi")
        .ok();
    assert_eq!(site("races race-3")["file"], site("races race-1")["file"]);
    bench.shell("sed -i /^2,/d race-1/rank_0.csmpi").ok();
    assert!(problems(&bench, "race-1").contains(&json!("unusable-stacks")));
    assert_eq!(site("races race-1")["file"], Value::Null);
}

#[test]
fn stacks_get_their_lines_from_the_program_that_made_them_and_from_no_other() {
    const SOURCE: &str = "tests/programs/stack_printer.c";
    let bench = bench();
    bench.shell("rm race-1/*.csmpi").ok();
    for flags in ["-fPIE -pie", "-fno-PIE -no-pie"] {
        let build = format!("gcc -g {flags} $PROJECT/{SOURCE} -o traced");
        bench.shell(&format!("{build} && ./traced >race-1/rank_0.csmpi")).ok();
        let site = &bench.json("races race-1")["sites"][0];
        assert_eq!(
            [&site["function"], &site["line"]],
            [&json!("receive"), &json!(line_of(SOURCE, "backtrace("))]
        );
        bench.shell(&format!("{build} -O2")).ok();
        assert!(problems(&bench, "race-1").contains(&json!("missing-symbols")), "{flags}");
    }
}

#[test]
fn an_ignored_status_is_not_guessed() {
    let bench = bench();
    // Rank 0 took three messages in an unknown order, and then one more from one of their senders.
    assert_eq!(rows(&bench, "blind", "links", "sender receiver").iter().sorted().join(","), "0 1,2 3,3 2");
    let answer = bench.shell("ranklens diff blind blind");
    assert_has(&answer.err, &["ignored the status"]);
    assert_has(&answer.out, &["cannot tell what some calls communicated"]);
    assert_has(
        &bench.shell("ranklens races blind").out,
        &["3 further wildcard receives may have raced unseen"],
    );
    bench.shell("rm blind/run-0000.bin").ok();
    assert_has(&bench.shell("ranklens waits blind").err, &["missing-rank", "MPI_Comm_split_type"]);
}

#[test]
fn any_file_names_the_run_however_it_is_saved() {
    let bench = bench();
    let plain = bench.json("waits race-3");
    for file in ["run.meta", "run-0002.bin"] {
        assert_eq!(bench.json(&format!("waits race-3/{file}")), plain);
    }
    let changes = [
        r"sed -i '1s/^/\xef\xbb\xbf/; s/$/\r\n\r/' *.meta *.csmpi *.symtab",
        "ranklens convert . --to graphml -o ../graph && mv ../graph event_graph.graphml",
        "mv run.meta other.meta",
        "gzip *.bin *.symtab && xz *.csmpi",
        "rm *.meta",
    ];
    for change in changes {
        bench.shell(&format!("cd race-3 && {change}")).ok();
        assert_eq!(bench.json("waits race-3"), plain, "{change}");
    }
    bench.shell("cp race-1/run.meta race-3 && rm race-3/*.bin.gz").ok();
    assert_eq!(bench.json("summary race-3")["format"], "graphml");
    bench.shell("ranklens summary race-3/run.meta").fails_with(1, "NAME-0000.bin");
    bench.shell("ranklens summary - <race-1/run-0000.bin").fails_with(1, "one file of a DUMPI run");
}

#[test]
fn a_folder_may_hold_several_runs() {
    let bench = bench();
    let copy = |run, date| format!("for f in {run}/run*; do cp $f both/dumpi-{date}${{f#{run}/run}}; done");
    let copies = [copy("race-1", "2020.01.01.00.00.00"), copy("race-3", "2020.01.01.00.00.09")].join("; ");
    bench
        .shell(&format!(
            "mkdir both runs; {copies}; cp race-3/rank_* both; rm race-3/*.symtab; mv race-? runs"
        ))
        .ok();
    bench.shell("ranklens summary both").fails_with(1, "several runs");
    assert_eq!(bench.json("diff runs")["differing_receives"], 3);
    assert_eq!(problems(&bench, "both/*09.meta"), [""; 0]);
    assert_eq!(problems(&bench, "both/*00.meta"), ["unusable-stacks"]);
}

#[test]
fn a_killed_job_keeps_what_was_written() {
    let bench = bench();
    let messages =
        |run| rows(&bench, run, "links", "sender receiver tag bytes").into_iter().sorted().collect_vec();
    // Without its end, a file lists no sizes of datatypes.
    bench.shell("cp -r openmpi killed").ok();
    for path in (0..4).map(|rank| bench.path(&format!("killed/run-000{rank}.bin"))) {
        let bytes = fs::read(&path).unwrap();
        let [header, _records, _footer, _keys] = *bytes.as_rchunks().1.last_chunk().unwrap();
        fs::write(path, &bytes[..u64::from_be_bytes(header) as usize - 3]).unwrap();
    }
    assert!(problems(&bench, "killed").contains(&json!("cut-off")));
    // Any rank may have sent more, so the messages of ignored statuses can no longer be deduced.
    let is_told = |message: &String| !["31", "41"].contains(&message.split(' ').nth(2).unwrap());
    assert_eq!(messages("killed"), messages("openmpi").into_iter().filter(is_told).collect_vec());
    bench.shell("truncate -s 4096 killed/*1.bin").ok();
    assert_eq!(bench.json("compare openmpi killed")["verdict"], "unfinished");
    assert_eq!(bench.json("summary killed")["hang"], Value::Null);
    bench.shell("truncate -s 0 killed/*1.bin").ok();
    assert!(problems(&bench, "killed").contains(&json!("missing-rank")));
    bench.shell("ranklens diff killed openmpi").fails_with(1, "missing-rank");
    bench.shell("truncate -s 0 killed/*.bin; ranklens summary killed").fails_with(1, "DUMPI_MEMBUF_SIZE");
}

#[test]
fn no_damage_makes_it_crash() {
    let bench = bench();
    let path = bench.path("openmpi/run-0002.bin");
    let (whole, mut random) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(1));
    for round in 0..24 {
        let mut bytes = whole.clone();
        (0..=round)
            .for_each(|_| bytes[random.usize(8..whole.len())] = [0, 1, 3, 0x7F, 0xFF][random.usize(..5)]);
        bytes.truncate(if round % 3 == 0 { random.usize(..whole.len()) } else { whole.len() });
        fs::write(&path, bytes).unwrap();
        let outcome = ranklens_on(["summary", "races"][round % 2], bench.path("openmpi"));
        assert!(matches!(outcome.status, Some(0 | 1)), "{round}: {}", outcome.err);
    }
}

/// Its code, its seconds, a counter's readings, and its arguments.
type Call = (u16, [u32; 2], [u64; 2], &'static [u8]);

/// A file of DUMPI 13.
fn made_up(host: &str, zero: u32, calls: &[Call]) -> Vec<u8> {
    const MARK: &[u8] = b"\xFF\xAA\xDDDUMPI";
    const WITH_WALL_TIMES_AND_COUNTERS: u8 = 0x88;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut file = [MARK, &[0; 4], &zero.to_be_bytes()].concat();
    for (code, seconds, readings, arguments) in calls {
        file.extend(code.to_be_bytes().into_iter().chain([WITH_WALL_TIMES_AND_COUNTERS]));
        seconds.iter().for_each(|&time| file.extend((time as u16).to_be_bytes().into_iter().chain([0; 4])));
        file.extend([1].into_iter().chain(readings.iter().flat_map(|reading| reading.to_be_bytes())));
        file.extend(*arguments);
    }
    file.extend(293_u16.to_be_bytes());
    let mut add = |section: &[&[u8]]| (file.len() as u64, file.extend(section.concat())).0;
    let header = add(&[&[13, 0, 0], &[0; 8], &text(host)]);
    let counters = add(&[&1_u32.to_be_bytes(), &text("PAPI_TOT_INS")]);
    let functions = add(&[&1_u32.to_be_bytes(), &[7; 8], &text("_Z5solvev")]);
    add(&[MARK, &[0, functions, counters, header, 8, 0, 0].map(u64::to_be_bytes).concat()]);
    file
}

#[test]
fn functions_counters_and_the_clocks_of_two_nodes_over_a_day_are_read() {
    const BARRIER: u16 = 52;
    const INIT: u16 = 124;
    const ENTER: u16 = 291;
    const LEAVE: u16 = 292;
    let bench = Bench::new();
    for (rank, host, booted, late) in [(0, "north", 5, 0), (1, "south", 900_000, 40)] {
        let calls: [Call; 6] = [
            (INIT, [0, 1], [0, 10], &[0; 4]),
            (ENTER, [2, 2], [20, 20], &[7; 8]),
            (BARRIER, [30_000, 30_001], [520, 521], &[0, 2]),
            (BARRIER, [60_000, 60_001], [600, 601], &[0, 2]),
            (BARRIER, [90_000 + late, 90_041], [700, 701], &[0, 2]),
            (LEAVE, [90_050, 90_050], [800, 800], &[7; 8]),
        ];
        fs::write(bench.path(&format!("a-000{rank}.bin")), made_up(host, booted, &calls)).unwrap();
    }
    assert_eq!(problems(&bench, "."), [""; 0]);
    let waits = bench.json("waits .");
    assert_eq!(waits["patterns"]["wait_at_barrier"], 40.0);
    assert_eq!(waits["waiting"][0]["frames"], json!(["solve()", "MPI_Barrier"]));
    let counts = rows(&bench, "a-0000.bin", "counts", "rank event value");
    assert_eq!(counts[..3], ["0 instructions 10", "0 instructions 500", "0 instructions 79"]);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_runs_of_anacin_x_have_the_calls_that_pydumpi_finds() {
    let runs = corpus("dumpi/all-to-all");
    let summary = ranklens_on("summary --strict --json", runs.join("run_0")).json();
    let count = |name: &str| {
        let calls = summary["profile"].as_array().unwrap().iter();
        calls
            .filter(|own| own["name"].as_str().unwrap().starts_with(name))
            .map(|own| own["count"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(["MPI_", "MPI_Isend", "MPI_Irecv"].map(count), [4 * 41, 4 * 12, 4 * 12]);
    assert_eq!(summary["counts"]["links"], 4 * 12);
    let difference =
        ranklens(&format!("diff --strict --json {0}/run_0 {0}/run_1", runs.display()), "").json();
    assert_eq!(difference["differing_receives"], 0);
}

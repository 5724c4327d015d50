//! `convert`: what is written reads back the same.

use std::fs;
use std::path::Path;

use crate::copies::{assert_round_trips, converted};
use crate::mpi::Bench;
use crate::otf2::table;
use crate::program::{EXAMPLE, corpus};
use crate::traces::{random, steps, with_body};

#[test]
fn random_traces_round_trip_with_their_fields() {
    let bench = Bench::new();
    for seed in 0..8 {
        fs::write(bench.path("run"), random(seed, 300)).unwrap();
        assert_round_trips(&bench.path("run"));
        bench.shell("ranklens convert run --to csv -o a --force; ranklens convert run --to parquet -o b --force; ranklens convert b --to csv -o c --force").ok();
        assert!(["states", "events", "variables", "containers"].iter().all(|name| table(
            &bench.path("a"),
            name
        ) == table(
            &bench.path("c"),
            name
        )));
    }
    assert!(
        table(&bench.path("a"), "states").iter().any(|row| row.get("Size").is_some_and(|size| size == "64"))
    );
}

#[test]
fn a_trace_of_many_batches_gives_the_tables_that_it_gives_when_read_whole() {
    let bench = Bench::new();
    let padding = format!("# {}\n", "-".repeat(1 << 19)).repeat(18);
    let body = format!("12 0 S a main\n{}{padding}{}{padding}13 3000 S a", steps(0, 1000), steps(1000, 3000));
    fs::write(bench.path("run"), with_body(&body)).unwrap();
    // This one can be sorted only as a whole.
    fs::write(bench.path("unsorted"), with_body(&format!("17 2 E b y\n{body}\n17 1 E b x"))).unwrap();
    bench.shell("cat run | ranklens convert - --to csv -o a && ranklens convert unsorted --to csv -o b").ok();
    let sorted = |folder, name, column: &str| {
        let mut rows = table(&bench.path(folder), name);
        rows.sort_by_key(|row| row[column].parse::<u32>().unwrap());
        rows
    };
    assert_eq!((table(&bench.path("b"), "events").len(), sorted("a", "anomalies", "number").len()), (2, 3));
    assert_eq!(
        [&table(&bench.path("a"), "states")[0]["value"], &sorted("a", "states", "position")[0]["value"]],
        ["step", "main"]
    );
    assert!(sorted("a", "states", "position") == sorted("b", "states", "position"));
    assert_eq!(sorted("a", "anomalies", "number"), sorted("b", "anomalies", "number"));
    assert_round_trips(&bench.path("run"));
}

#[test]
fn event_graphs_differ_as_their_recordings_do() {
    let bench = Bench::new();
    for run in [1, 2] {
        converted(
            Path::new(&format!("examples/runs/amg/run-{run}")),
            "graphml",
            &bench.path(&format!("{run}.graphml")),
        );
    }
    let direct = bench.json("diff $PROJECT/examples/runs/amg/run-1 $PROJECT/examples/runs/amg/run-2");
    assert!(
        direct["differing_receives"] != 0
            && direct["differing_receives"] == bench.json("diff 1.graphml 2.graphml")["differing_receives"]
    );
}

#[test]
fn a_cut_keeps_what_was_asked_for_at_full_precision() {
    let bench = Bench::new();
    fs::write(bench.path("run"), with_body("12 1 S a =x; 8 2 V a 0.1; 13 9 S a; 12 9 S a y; 13 10 S a"))
        .unwrap();
    converted(&bench.path("run"), "csv --start 2 --end 3 --type call", &bench.path("part"));
    let states = table(&bench.path("part"), "states");
    assert_eq!(
        (states.len(), [&*states[0]["value"], &states[0]["start"], &states[0]["end"]]),
        (1, ["'=x", "2.0", "3.0"])
    );
    assert_eq!(table(&bench.path("part"), "variables")[0]["value"], "0.1");
    converted(Path::new(EXAMPLE), "parquet --rank 0-1", &bench.path("part"));
    assert_eq!(bench.json("summary part")["counts"]["links"], 300);
}

#[test]
fn csv_guards_text_and_leaves_numbers() {
    let bench = Bench::new();
    let (numbers, formulas) =
        (["-1", "+2", "-0.5", "-1e-3", "-.5"], ["-", "-1+2", "=1", "@a", "-inf", "+A1"]);
    let events = numbers.iter().chain(&formulas).map(|value| format!("17 1 E a {value}\n"));
    fs::write(bench.path("run"), with_body(&String::from_iter(events))).unwrap();
    converted(&bench.path("run"), "csv", &bench.path("tables"));
    let cells = Vec::from_iter(table(&bench.path("tables"), "events").iter().map(|row| row["value"].clone()));
    assert_eq!(cells[..numbers.len()], numbers);
    assert_eq!(cells[numbers.len()..], formulas.map(|text| format!("'{text}")));
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_traces_and_databases_round_trip() {
    for name in [
        "paje/starpu-dnn.trace",
        "paje/eztrace1-ring.trace",
        "paje/smpi-3.32-anysource-sendrecv.trace",
        "awkward/08-same-name-two-hosts.trace",
        "chimbuko/xgc/provdb.0.unqlite.xz",
    ] {
        assert_round_trips(&corpus(name));
    }
}

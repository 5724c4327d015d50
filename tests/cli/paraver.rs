//! Paraver traces: a small one whose answers are worked out, and Extrae's against their published figures.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::{corpus, items, ranklens_on, unpacked};
use crate::stepped::assert_has;

/// In microseconds. Task 2 waits 3 s for a message, and task 1 waits 2 s in a barrier.
const TRACE: &str = "#Paraver (01/02/2020 at 10:00):9000000:1(2):1:2(1:1,1:1),1
c:1:1:2:1:2
1:1:1:1:1:0:4000000:1
1:2:1:2:1:0:1000000:1
2:2:1:2:1:1000000:50000001:2:70000001:3:80000001:3:42000050:700
1:2:1:2:1:1000000:5000000:3
2:1:1:1:1:4000000:50000001:1:42000050:300
3:1:1:1:1:4000000:4500000:2:1:2:1:1000000:5000000:64:7
2:1:1:1:1:4500000:50000001:0:42000050:5
1:1:1:1:1:4500000:6000000:12
2:2:1:2:1:5000000:50000001:0:99:4
1:2:1:2:1:5000000:8000000:1
2:1:1:1:1:6000000:50000002:8:50100004:1
2:2:1:2:1:8000000:50000002:8:50100004:1
2:1:1:1:1:9000000:50000002:0
2:2:1:2:1:9000000:50000002:0
";
const LABELS: &str = "STATES\n1 Running\n3 Waiting a message\n12 I/O\n\nEVENT_TYPE\n9 50000001 P2P\nVALUES\n1 MPI_Send\n2 MPI_Recv\n
EVENT_TYPE\n9 50000002 All\nVALUES\n8 MPI_Barrier\n7 MPI_Bcast\nEVENT_TYPE\n7 42000050 PAPI_TOT_INS [Instr completed]\n
EVENT_TYPE\n0 70000001 Caller\nVALUES\n3 __grid..halo [__grid_MOD_halo]\nEVENT_TYPE\n0 80000001 Line\nVALUES\n3 40 (grid.F90, app)\n";

fn bench_with(trace: &str, labels: &str) -> Bench {
    let bench = Bench::new();
    for (name, text) in [("a.prv", trace), ("a.pcf", labels), ("a.row", "LEVEL NODE SIZE 1\nnorth\n")] {
        fs::write(bench.path(name), text).unwrap();
    }
    bench
}

fn problems(trace: &str) -> Vec<Value> {
    items(&bench_with(trace, LABELS).json("summary a.prv")["problems"], "kind").into_iter().cloned().collect()
}

#[test]
fn calls_messages_collectives_and_counters_are_read() {
    let bench = bench_with(TRACE, LABELS);
    let (summary, waits) = (bench.json("summary --strict a.prv"), bench.json("waits a.prv"));
    assert_eq!(
        summary["counts"],
        json!({"containers": 3, "states": 9, "links": 1, "events": 1, "variables": 3})
    );
    assert_eq!(items(&summary["containers"], "host"), ["north"; 2]);
    assert!(items(&summary["profile"], "name").contains(&&json!("I/O")));
    assert_eq!([&waits["patterns"]["late_sender"], &waits["patterns"]["wait_at_barrier"]], [3.0, 2.0]);
    assert_eq!(waits["waiting"][0]["frames"], json!(["grid::halo", "MPI_Recv"]));
    assert_has(
        &bench.shell("ranklens summary a.prv; ranklens waits a.prv").ok(),
        &["1,000 instructions", "MPI_Recv at grid.F90:40"],
    );
    for (format, copy) in [("parquet", "tables"), ("paje", "copy.trace"), ("chrome", "copy.json")] {
        bench.shell(&format!("ranklens convert a.prv --to {format} -o {copy}")).ok();
        assert_eq!(bench.json(&format!("waits {copy}")), waits, "{format}");
    }
}

#[test]
fn a_part_keeps_its_counts() {
    let bench = bench_with(TRACE, LABELS);
    let counted =
        |flags| bench.json(&format!("summary a.prv {flags}"))["setup"]["events"]["instructions"].clone();
    assert_eq!(["--rank 0", "--rank 1", "--end 2", "--start 2"].map(counted), [300, 700, 700, 300]);
}

#[test]
fn saving_it_otherwise_changes_nothing() {
    let plain = bench_with(TRACE, LABELS).json("waits a.prv");
    let as_saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    let (header, records) = TRACE.split_once('\n').unwrap();
    let backwards =
        [header].into_iter().chain(records.lines().rev()).map(|line| format!("{line}\n")).collect();
    for trace in [as_saved(TRACE), TRACE.trim_end().into(), backwards] {
        assert_eq!(bench_with(&trace, &as_saved(LABELS)).json("waits a.prv"), plain);
    }
    assert_eq!(bench_with(TRACE, &LABELS.replace('\n', "\r")).json("waits a.prv"), plain);
    assert_eq!(bench_with(TRACE, "").json("summary a.prv")["problems"][0]["kind"], "missing-labels");
    let bench = bench_with(TRACE, LABELS);
    bench.shell("gzip a.prv a.pcf").ok();
    assert_eq!(bench.json("waits ."), plain);
}

#[test]
fn a_start_that_is_cut_between_the_parts_of_a_collective_is_no_mismatch() {
    let cut = TRACE.replace(
        "2:2:1:2:1:8000000:",
        "2:2:1:2:1:7000000:50000002:7:50100004:1\n2:2:1:2:1:7000001:50000002:0\n2:2:1:2:1:8000000:",
    );
    let bench = bench_with(&cut, LABELS);
    assert_eq!(problems(&cut), ["cut-start"]);
    assert_eq!(bench.json("summary a.prv")["hang"], Value::Null);
    assert_eq!(bench.json("waits a.prv")["patterns"]["wait_at_barrier"], 2.0);
}

#[test]
fn damage_is_reported() {
    assert_eq!(problems(&TRACE.replace(":700", ":-7")), ["negative-count"]);
    assert_eq!(problems(&TRACE.replace("5000000:64", "9500000:64")), ["unmatched-message"]);
    assert_eq!(problems(&TRACE[..TRACE.len() - 70]), ["cut-off"]);
    assert_eq!(problems(&format!("{TRACE}1:1:1:3:1:0:5:1\n2:1:1\n")), ["bad-record"]);
    assert_eq!(problems(&TRACE.replace("4500000:50000001:0", "4500000:98:0")), ["unbalanced-call"]);
    let bench = bench_with("#Paraver (x):soon\n", LABELS);
    bench.shell("ranklens summary a.prv").fails_with(1, "no header of Paraver");
    fs::write(bench.path("b.prv"), TRACE).unwrap();
    bench.shell("ranklens summary --strict b.prv").fails_with(1, "no .pcf file");
    bench.shell("ranklens waits b.prv").fails_with(1, "no .pcf file");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_scaling_gives_the_published_factors() {
    let found = ranklens_on("scaling --strict --json", corpus("paraver")).json();
    let published = String::from_utf8(unpacked(corpus("paraver/modelfactors.csv"))).unwrap();
    let keys = "parallel load_balance communication serialisation transfer computation global ipc instructions frequency speedup";
    for (key, line) in keys.split(' ').zip(published.lines().skip(1)) {
        for (run, figure) in found["runs"].as_array().unwrap().iter().zip(line.split(';').skip(1)) {
            let ours = run[key].as_f64().unwrap_or_else(|| 100.0 * run["efficiency"][key].as_f64().unwrap());
            let tolerance = if key == "speedup" { 0.005 } else { 0.5 };
            assert!((ours - figure.parse::<f64>().unwrap()).abs() < tolerance, "{line}: {ours}");
        }
    }
    assert_eq!(items(&found["runs"], "ranks"), [1, 2, 4]);
    for (ranks, messages) in [(1, 576), (2, 1156), (4, 2556)] {
        let summary =
            ranklens_on("summary --json", corpus(&format!("paraver/epoch_{ranks}proc.prv.gz"))).json();
        assert_eq!([&summary["counts"]["links"], &summary["steps"]["count"]], [messages, 10]);
    }
}

//! Samples, stacks, stretches, counts and phases in copies, from tables that were made by hand.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::copies::{assert_round_trips, converted};
use crate::mpi::Bench;
use crate::otf2::table;
use crate::program::{items, ranklens_on};
use crate::traces::with_body;

/// Replaces a table of a Parquet folder. `text` is CSV with some of its columns, and an empty cell is null.
pub fn write_table(folder: &Path, name: &str, text: &str) {
    let path = folder.join(name).with_extension("parquet");
    let old = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap().schema().clone();
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
    let titles = reader.headers().unwrap().clone();
    let rows = Vec::from_iter(reader.records().map(Result::unwrap));
    let columns = titles.iter().enumerate().map(|(at, title)| {
        let cells = rows.iter().map(|row| Some(&row[at]).filter(|cell| !cell.is_empty()));
        let column: ArrayRef = match old.field_with_name(title).unwrap().data_type() {
            DataType::Int64 => Arc::new(Int64Array::from_iter(cells.map(number::<i64>))),
            DataType::Float64 => Arc::new(Float64Array::from_iter(cells.map(number::<f64>))),
            _ => Arc::new(StringArray::from_iter(cells)),
        };
        (title, column, true)
    });
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
}

fn number<N: std::str::FromStr<Err: std::fmt::Debug>>(cell: Option<&str>) -> Option<N> {
    cell.map(|cell| cell.parse().unwrap())
}

const CONTAINERS: &str = "container_id,parent_id,name,type_id,rank,thread,start,end,cores
0,,0,0,,,0.0,10.0,
1,0,alpha,1,0,0,0.0,10.0,0-1
2,0,beta,1,1,0,0.0,10.0,2
3,1,worker,2,0,1,0.0,10.0,0-1";
const STACKS: &str = "stack_id,parent_id,function,file,line,owner
1,,main,a.c,10,Program
2,1,solve,a.c,20,Program
3,1,solve,a.c,21,Program
4,1,MPI_Barrier,,,Mpi
5,2,write,libc.so.6,,System
6,,[OpenMP runtime],,,OpenMp";
const SAMPLES: &str = "container_id,time,weight,state,stack_id
1,1.0,1.0,Running,2
1,3.0,2.0,Running,3
1,3.5,0.5,Kernel,5
1,5.0,1.5,Blocked,5
1,8.0,3.0,Queued,2
1,10.0,2.0,Running,4
2,2.0,2.0,Running,2
2,2.25,0.25,Running,0
2,10.0,7.75,Running,4
3,4.0,4.0,Running,2
3,10.0,6.0,Idle,6";
const STRETCHES: &str =
    "container_id,start,end,cpu,queued,sleeps,preemptions,minor_faults,major_faults,bytes_read,bytes_written
1,0.0,8.0,3.5,3.0,1,2,3,4,5,6000000000
2,0.0,2.25,2.25,,0,0,0,0,0,0";
const COUNTS: &str = "container_id,time,event,value,stack_id
1,1.0,cycles,7,2
1,8.0,cycles,70,
2,2.25,page-faults,1,0";
const PHASES: &str = "container_id,name,start,end
1,all,0.0,10.0
1,first,0.0,4.0
2,all,0.0,10.0";
const TABLES: [(&str, &str); 6] = [
    ("containers", CONTAINERS),
    ("stacks", STACKS),
    ("samples", SAMPLES),
    ("stretches", STRETCHES),
    ("counts", COUNTS),
    ("phases", PHASES),
];

fn setup() -> Value {
    json!({
        "command": ["./app", "it's"],
        "mpi_library": "Some MPI 1.0",
        "sampling": {"source": "cpu_timer", "rate": 250},
        "events": ["cycles", "page-faults"],
        "missing_events": ["instructions"],
    })
}

fn manifest(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("ranklens.json")).unwrap()).unwrap()
}

/// Has the tables above in the Parquet folder `run`.
pub fn sampled_bench() -> Bench {
    let bench = Bench::new();
    let calls = "12 0 S a computation; 12 0 S b computation; 13 2.25 S b; 12 2.25 S b MPI_Barrier; 13 8 S a; \
                 12 8 S a MPI_Barrier; 13 10 S a; 13 10 S b";
    fs::write(bench.path("trace"), with_body(calls)).unwrap();
    let run = &bench.path("run");
    converted(&bench.path("trace"), "parquet", run);
    TABLES.into_iter().for_each(|(name, text)| write_table(run, name, text));
    let mut edited = manifest(run);
    edited["setup"] = setup();
    fs::write(run.join("ranklens.json"), edited.to_string()).unwrap();
    bench
}

/// Some columns of a table that `convert` wrote as CSV, each row as a line.
pub fn lines_of(folder: &Path, name: &str, columns: &str) -> Vec<String> {
    let rows = table(folder, name);
    rows.iter().map(|row| Vec::from_iter(columns.split(',').map(|title| &*row[title])).join(",")).collect()
}

#[track_caller]
fn assert_has_the_tables(bench: &Bench, run: &str) {
    converted(&bench.path(run), "csv", &bench.path("csv"));
    for (name, text) in TABLES {
        let (columns, rows) = text.split_once('\n').unwrap();
        assert_eq!(
            lines_of(&bench.path("csv"), name, columns),
            Vec::from_iter(rows.lines()),
            "{name} of {run}"
        );
    }
}

#[test]
fn every_cell_and_the_setup_come_back_from_every_format() {
    let bench = sampled_bench();
    for format in ["parquet", "paje", "chrome"] {
        converted(&bench.path("run"), format, &bench.path(format));
        assert_has_the_tables(&bench, format);
        converted(&bench.path(format), "parquet", &bench.path("again"));
        assert_eq!(manifest(&bench.path("again"))["setup"], setup(), "{format}");
    }
    assert_round_trips(&bench.path("run"));
}

#[test]
fn a_sample_names_its_rank_and_its_innermost_function() {
    let bench = sampled_bench();
    converted(&bench.path("run"), "csv", &bench.path("csv"));
    let rows = lines_of(&bench.path("csv"), "samples", "container,rank,function,file,line");
    assert_eq!(
        [1, 2, 5, 7, 9].map(|row| &*rows[row]),
        [
            "alpha,0,solve,a.c,21",
            "alpha,0,write,libc.so.6,",
            "alpha,0,MPI_Barrier,,",
            "beta,1,,,",
            "alpha/worker,0,solve,a.c,20"
        ]
    );
}

#[test]
fn rows_in_any_order_are_sorted() {
    let bench = sampled_bench();
    for (name, text) in [("samples", SAMPLES), ("stretches", STRETCHES), ("counts", COUNTS)] {
        let mut lines = Vec::from_iter(text.lines());
        lines[1..].reverse();
        write_table(&bench.path("run"), name, &lines.join("\n"));
    }
    assert_has_the_tables(&bench, "run");
}

#[test]
fn a_damaged_table_is_refused_by_its_name() {
    let (bench, texts) = (sampled_bench(), std::collections::BTreeMap::from(TABLES));
    let run = &bench.path("run");
    for (name, sound, damaged) in [
        ("stacks", "2,1,solve", "2,2,solve"),
        ("stacks", "2,1,solve", "2,5,solve"),
        ("stacks", "2,1,solve", "2,-1,solve"),
        ("stacks", "2,1,solve", "7,1,solve"),
        ("stacks", "a.c,21", "a.c,20"),
        ("stacks", "System", "Nobody"),
        ("samples", "Idle,6", "Idle,7"),
        ("samples", "Idle,6", "Idle,"),
        ("samples", "Idle", "Asleep"),
        ("samples", "3,10.0", "4,10.0"),
        ("samples", "3,10.0", "3,inf"),
        ("samples", "7.75", "-7.75"),
        ("samples", "7.75", "NaN"),
        ("stretches", "0.0,8.0", "9.0,8.0"),
        ("stretches", "3.5,3.0", "3.5,-3.0"),
        ("stretches", "3.5,3.0", "inf,3.0"),
        ("counts", "7,2", "7,99"),
        ("counts", "7,2", "-7,2"),
        ("phases", "0.0,4.0", "5.0,4.0"),
    ] {
        write_table(run, name, &texts[name].replace(sound, damaged));
        ranklens_on("summary", run).fails_with(1, &format!("{name}.parquet: a row is not as"));
        write_table(run, name, texts[name]);
    }
    fs::remove_file(run.join("samples.parquet")).unwrap();
    ranklens_on("summary", run).fails_with(1, "samples.parquet");
}

#[test]
fn a_damaged_hidden_row_is_a_problem() {
    let bench = sampled_bench();
    for format in ["paje", "chrome"] {
        converted(&bench.path("run"), format, &bench.path(format));
        for (edit, problem) in [
            (r"/samples/s/\(weight.:\)/\1-/", "damaged-fact"),
            (r"/counts/s/\(stack_id.:\)/\19/", "damaged-fact"),
            (r"/stacks/s/\(parent_id.:\)1/\15/", "lost-facts"),
        ] {
            bench.shell(&format!("sed '{edit}' {format} >edited")).ok();
            let summary = bench.json("summary edited");
            assert!(items(&summary["problems"], "kind").contains(&&json!(problem)), "{edit} in {format}");
        }
    }
}

#[test]
fn a_copy_that_is_cut_off_tells_nothing_of_later_times() {
    let bench = sampled_bench();
    converted(&bench.path("run"), "paje", &bench.path("copy"));
    bench.shell("sed '/^17 3.5 /q' copy >cut; ranklens convert cut --to csv -o csv").ok();
    let ends = |name| lines_of(&bench.path("csv"), name, "end");
    assert_eq!((ends("stretches"), ends("phases")), (vec!["2.25".into()], vec!["3.5".to_owned(); 3]));
    assert_eq!(lines_of(&bench.path("csv"), "samples", "time"), ["1.0", "3.0", "3.5", "2.0", "2.25"]);
}

#[test]
fn formats_without_samples_or_a_setup_say_so() {
    let bench = sampled_bench();
    let warning = |format: &str| bench.shell(&format!("ranklens convert run --to {format} -o {format}")).err;
    assert!(warning("graphml").contains("samples; usage and counters; phases"));
    assert!(warning("csv").contains("CSV lacks the run's setup"));
}

#[test]
fn the_sampled_run_of_each_format_opens_whole() {
    for sample in ["recording-2-sampled", "parquet-2-sampled"] {
        let (bench, run) = (Bench::new(), format!("$PROJECT/tests/formats/{sample}"));
        let summary = bench.json(&format!("summary --strict {run}"));
        let hottest = ["name", "samples", "line"].map(|key| &summary["functions"][0][key]);
        assert_eq!(json!(hottest), json!(["smooth", 48, 22]), "{sample}");
        assert_eq!(summary["setup"]["events"], json!({"page-faults": 134}));
        bench.shell(&format!("ranklens convert {run} --to csv -o csv")).ok();
        let rows = |name| lines_of(&bench.path("csv"), name, "container_id").len();
        assert_eq!(["samples", "stretches", "counts", "phases"].map(rows), [184, 15, 183, 12]);
    }
}

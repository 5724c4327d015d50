//! Times have a unit, or are logical, and keep it through every output.

use std::fs;

use serde_json::Value;

use crate::mpi::Bench;
use crate::otf2::table;
use crate::program::{corpus, items, ranklens_on};
use crate::traces::{steps, with_body};

const STARPU_TYPES: &str = r#"0 Pr 0 Program; 0 Mn Pr "Memory Node"; 0 Wo Mn Worker"#;
const ONE_CALL: &str = "12 0 S a work; 13 4631 S a";

/// With the traces `plain` and `starpu`, which both have one call of length 4631, and `stencil`.
fn bench() -> Bench {
    let bench = Bench::new();
    fs::write(bench.path("plain"), with_body(ONE_CALL)).unwrap();
    fs::write(bench.path("starpu"), with_body(&format!("{STARPU_TYPES}; {ONE_CALL}"))).unwrap();
    fs::copy("examples/runs/stencil.trace", bench.path("stencil")).unwrap();
    bench
}

fn text(bench: &Bench, arguments: &str) -> String {
    bench.shell(&format!("ranklens {arguments}")).ok()
}

/// The first number that is followed by a unit of real time.
fn real_time_in(text: &str) -> Option<String> {
    let words = Vec::from_iter(text.split_whitespace().map(|word| word.trim_end_matches([',', '.', ';'])));
    let is_time =
        |pair: &&[&str]| pair[0].parse::<f64>().is_ok() && ["s", "ms", "µs", "ns"].contains(&pair[1]);
    words.windows(2).find(is_time).map(|pair| pair.join(" "))
}

#[test]
fn text_follows_the_unit_and_json_keeps_the_numbers() {
    let bench = bench();
    for (arguments, unit, length) in [
        ("plain", "s", "4631 s"),
        ("starpu", "ms", "4.63 s"),
        ("- <starpu", "ms", "4.63 s"),
        ("starpu --time-unit s", "s", "4631 s"),
        ("plain --time-unit us", "us", "4.63 ms"),
        ("plain --time-unit ns", "ns", "4.63 µs"),
        ("plain --time-unit logical", "logical", "4631 ticks"),
    ] {
        let words = text(&bench, &format!("summary {arguments}"));
        assert!(words.contains(&format!("A run of {length} ")), "{arguments}: {words}");
        let summary = bench.json(&format!("summary {arguments}"));
        assert_eq!((summary["time_unit"].as_str(), summary["end"].as_f64()), (Some(unit), Some(4631.0)));
    }
}

#[test]
fn every_command_but_dump_takes_a_unit() {
    let bench = bench();
    for command in ["summary", "anomalies", "waits", "compare stencil", "diff stencil"] {
        assert_eq!(bench.json(&format!("{command} stencil --time-unit us"))["time_unit"], "us", "{command}");
    }
    assert_eq!(bench.json("anomalies stencil --anomaly A1 --time-unit us")["time_unit"], "us");
    assert!(text(&bench, "anomalies stencil --list --time-unit us").ends_with(",us\n"));
    for command in ["races", "view", "report", "run"] {
        assert!(text(&bench, &format!("help {command}")).contains("--time-unit"), "{command}");
    }
    fs::write(bench.path("study.yml"), "main:\n  data: plain\n  time_unit: ms\n  tasks: [summary]\n")
        .unwrap();
    assert!(text(&bench, "run study.yml").contains("A run of 4.63 s "));
    bench.shell("ranklens dump plain --time-unit ms").fails_with(2, "--time-unit");
    assert!(text(&bench, "dump starpu").contains("0.000000, 4631.000000, 4631.000000"));
}

#[test]
fn a_format_with_a_unit_of_its_own_refuses_another() {
    let (bench, recording) = (Bench::new(), "$PROJECT/tests/formats/recording-1");
    assert_eq!(bench.json(&format!("summary {recording} --time-unit s"))["time_unit"], "s");
    for command in ["summary", "anomalies --follow", "convert --to csv -o tables"] {
        bench.shell(&format!("ranklens {command} {recording} --time-unit ms")).fails_with(2, "is for Paje");
    }
    assert!(!bench.path("tables").exists());
}

#[test]
fn anomalies_are_the_same_in_any_unit_and_are_told_in_it() {
    let bench = Bench::new();
    fs::write(bench.path("run"), with_body(&steps(0, 1000))).unwrap();
    for flags in ["run", "run --detector sstd --step 2000", "- --follow <run"] {
        assert!(text(&bench, &format!("anomalies {flags}")).contains("50.0 ms"), "{flags}");
        let words = text(&bench, &format!("anomalies {flags} --time-unit ms"));
        assert!(words.contains("50.0 µs") && !words.contains("50.0 ms"), "{flags}: {words}");
    }
    let bin = &bench.json("anomalies run --bins decades --time-unit ms")["bins"][0];
    assert_eq!((bin["label"].as_str(), bin["from"].as_f64()), (Some("≥ 10 µs"), Some(0.01)));
}

#[test]
fn logical_time_is_never_printed_as_real_time() {
    let bench = bench();
    for run in [1, 2] {
        text(&bench, &format!("convert $PROJECT/examples/runs/amg/run-{run} --to graphml -o {run}.graphml"));
    }
    text(&bench, "convert 1.graphml --to chrome -o 1.json");
    assert!(real_time_in(&text(&bench, "summary stencil")).is_some());
    for arguments in [
        "summary 1.graphml",
        "summary 1.json",
        "races 1.graphml",
        "diff 1.graphml 2.graphml",
        "summary stencil --time-unit logical",
        "anomalies stencil --time-unit logical --bins decades",
        "anomalies stencil --time-unit logical --anomaly A1",
        "anomalies - --follow --time-unit logical <stencil",
    ] {
        assert_eq!(real_time_in(&text(&bench, arguments)), None, "{arguments}");
    }
    assert!(text(&bench, "anomalies 1.graphml").contains("this run has logical time"));
    bench.shell("ranklens waits stencil --time-unit logical").fails_with(1, "logical");
    text(&bench, "convert 1.graphml --to graphml -o again");
    assert!(!fs::read_to_string(bench.path("again")).unwrap().contains(r#"<data key="wall_time">"#));
}

#[test]
fn the_unit_survives_conversion() {
    let bench = bench();
    for (source, unit, microseconds) in [
        ("starpu", "ms", 4631e3),
        ("starpu --time-unit s", "s", 4631e6),
        ("plain --time-unit ns", "ns", 4.631),
        ("- --time-unit us <plain", "us", 4631.0),
        ("plain --time-unit logical", "logical", 4631.0),
    ] {
        for format in ["parquet", "paje", "csv", "chrome"] {
            text(&bench, &format!("convert {source} --force --to {format} -o {format}"));
        }
        for format in ["parquet", "paje"] {
            let summary = bench.json(&format!("summary {format}"));
            assert!(summary["time_unit"] == unit && summary["end"] == 4631.0, "{source} as {format}");
        }
        assert_eq!(table(&bench.path("csv"), "types")[0]["time_unit"], unit);
        assert_eq!(table(&bench.path("csv"), "states")[0]["end"], "4631.0");
        let chrome: Value = serde_json::from_slice(&fs::read(bench.path("chrome")).unwrap()).unwrap();
        assert!(items(&chrome["traceEvents"], "dur").contains(&&microseconds.into()), "{source}");
    }
}

#[test]
fn tables_that_name_no_unit_get_that_of_their_source() {
    let bench = bench();
    for (source, unit) in [("starpu", "ms"), ("plain", "s"), ("plain --time-unit logical", "logical")] {
        text(&bench, &format!("convert {source} --force --to parquet -o tables"));
        bench.shell("sed -i /time_unit/d tables/ranklens.json").ok();
        assert_eq!(bench.json("summary tables")["time_unit"], unit);
        assert_eq!(bench.json("summary tables --time-unit us")["time_unit"], "us");
    }
}

#[test]
fn runs_of_different_units_are_compared_in_seconds() {
    let bench = bench();
    fs::write(bench.path("seconds"), with_body("12 0 S a work; 13 4.631 S a")).unwrap();
    let same = bench.json("compare starpu seconds");
    assert!(same["time_unit"] == "s" && items(&same["paths"], "verdict") == ["same"], "{same}");
    let slower = bench.json("compare starpu plain");
    assert!(slower["identical"] == false && items(&slower["paths"], "verdict") == ["slower"], "{slower}");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_traces_of_starpu_and_no_others_count_milliseconds() {
    for entry in fs::read_dir(corpus("paje")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        let is_starpu = name.starts_with("starpu") || name.starts_with("pajeng-native");
        let outcome = ranklens_on("summary --json", &path);
        if is_starpu || outcome.status == Some(0) {
            assert_eq!(outcome.json()["time_unit"], if is_starpu { "ms" } else { "s" }, "{name}");
        }
    }
}

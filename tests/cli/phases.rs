//! `--phase`, on traces and tables whose answers are worked out by hand.

use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use crate::copies::converted;
use crate::mpi::Bench;
use crate::program::{EXAMPLE, items, ranklens, ranklens_on};
use crate::sampled_tables::{lines_of, sampled_bench, write_table};
use crate::traces::with_body;

/// Each thread is a list of `name start end`, maybe with `>key` or `<key`. States nest by their times.
pub fn trace(threads: [&str; 2]) -> String {
    let mut lines = Vec::new();
    for (who, script) in ["a", "b"].into_iter().zip(threads) {
        let mut open: Vec<f64> = Vec::new();
        for line in script.split("; ").filter(|line| !line.is_empty()).chain(["end inf inf"]) {
            let words = Vec::from_iter(line.split(' '));
            let [start, end] = [1, 2].map(|at| words[at].parse::<f64>().unwrap());
            while let Some(end) = open.pop_if(|end| *end <= start) {
                lines.push((end, format!("13 {end} S {who}")));
            }
            if start.is_finite() {
                lines.push((start, format!("12 {start} S {who} {}", words[0])));
                open.push(end);
            }
            lines.extend(words.get(3).map(|key| match key.split_at(1) {
                (">", key) => (start, format!("15 {start} L 0 m {who} {key}")),
                (_, key) => (end, format!("16 {end} L 0 m {who} {key}")),
            }));
        }
    }
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    with_body(&Vec::from_iter(lines.into_iter().map(|line| line.1)).join("; "))
}

/// Alpha is late by 4 in `first`, and beta by 2 in `second`. A step takes 20.
pub fn alternating(steps: u32) -> String {
    let script = |first: u32, second: u32| {
        let step = |at: u32| {
            let (middle, end) = (at + 6, at + 14);
            format!(
                "first {at} {middle}; work {at} {0}; MPI_Barrier {0} {middle}; second {middle} {end}; work {middle} {1}; \
                 MPI_Barrier {1} {end}; rest {end} {2}; ",
                at + first,
                middle + second,
                at + 20
            )
        };
        format!("main 0 {}; {}", 20 * steps, String::from_iter((0..steps).map(|number| step(20 * number))))
    };
    trace([&script(5, 5), &script(1, 7)])
}

pub fn ask(arguments: &str, trace: &str) -> Value {
    ranklens(&format!("{arguments} --strict --json -"), trace).json()
}

pub fn rows(list: &Value, keys: &[&str]) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| keys.iter().map(|key| item[key].clone()).collect::<Value>())
        .collect()
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= tolerance, "{found} is not {expected}");
}

pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn each_phase_has_its_own_culprit_and_efficiency() {
    let trace = alternating(2000);
    for (phase, culprit, cost, length, work, share) in [
        ("first", "alpha", 4.0, 6.0, [5.0, 1.0], "33% of the phase"),
        ("second", "beta", 2.0, 8.0, [7.0, 5.0], "12% of the phase"),
    ] {
        let waits = ask(&format!("waits --phase {phase}"), &trace);
        assert_eq!(
            rows(&waits["causes"], &["container", "cost", "outside_phase"]),
            json!([[culprit, 2000.0 * cost, 0.0]])
        );
        assert_eq!((&waits["total"], &waits["phase"]["name"]), (&json!(2000.0 * cost), &json!(phase)));
        let mean = f64::midpoint(work[0], work[1]);
        assert_near(&waits["efficiency"]["parallel"], mean / length, 1e-12);
        assert_near(&waits["efficiency"]["load_balance"], mean / work[0], 1e-12);
        assert_near(&waits["efficiency"]["transfer"], work[0] / length, 1e-12);
        assert_eq!(rows(&waits["critical_path"], &["time"]), json!([[2000.0 * work[0]], [2000.0]]));
        assert!(waits["findings"][0]["text"].as_str().unwrap().contains(share));

        let summary = ask(&format!("summary --phase {phase}"), &trace);
        assert_eq!(named(&summary["profile"], "work")["exclusive"], 4000.0 * mean);
        assert_eq!(named(&summary["profile"], "main")["inclusive"], 4000.0 * length);
        assert_eq!(named(&summary["profile"], "rest"), &Value::Null);
        assert_near(&summary["balance"]["mpi_share"], 1.0 - mean / length, 1e-12);
    }
}

#[test]
fn no_sentence_gives_a_share_of_the_run_and_each_answer_names_its_phase() {
    let bench = Bench::new();
    fs::write(bench.path("run"), alternating(3)).unwrap();
    for command in ["summary", "waits", "anomalies", "races", "compare run", "diff run"] {
        let text = bench.shell(&format!("ranklens {command} run --phase first")).ok();
        assert!(text.starts_with("This is only about the function 'first'"), "{text}");
        assert!(!text.replace("\n    ", " ").contains("% of the run"), "{text}");
        assert_eq!(bench.json(&format!("{command} run --phase first"))["phase"]["name"], "first");
        assert_eq!(bench.json(&format!("{command} run"))["phase"], Value::Null);
    }
    bench.shell("ranklens report run --phase first -o page.html").ok();
    bench.shell("ranklens anomalies --follow run --phase first").fails_with(2, "cannot be used with");
}

#[test]
fn a_phase_that_covers_the_run_changes_nothing() {
    let bench = Bench::new();
    converted(EXAMPLE.as_ref(), "parquet", &bench.path("run"));
    let containers = bench.json("summary run")["containers"].clone();
    let mut marks = String::from("container_id,name,start,end");
    for (id, own) in (1..).zip(containers.as_array().unwrap()) {
        write!(marks, "\n{id},all,{},{}", own["start"], own["end"]).unwrap();
    }
    write_table(&bench.path("run"), "phases", &marks);
    for command in ["summary", "waits", "anomalies", "races"] {
        let [mut whole, mut narrowed] =
            ["", "--phase all"].map(|flag| bench.json(&format!("{command} run {flag}")));
        assert_eq!(narrowed["phase"]["bounds"], "marks");
        (whole["phase"], narrowed["phase"]) = (Value::Null, Value::Null);
        assert_eq!(narrowed.to_string().replace("the phase", "the run"), whole.to_string(), "{command}");
    }
}

#[test]
fn a_wait_keeps_its_cause_and_its_partner_outside_the_phase() {
    let trace = trace([
        "setup 0 10; MPI_Send 10 11 >x; solve 11 13; work 11 13",
        "setup 0 2; solve 2 13; MPI_Recv 2 11 <x; work 11 13",
    ]);
    let waits = ask("waits --phase solve", &trace);
    assert_eq!(
        rows(&waits["causes"], &["container", "place", "cost", "outside_phase"]),
        json!([["alpha", "setup, outside the phase", 8.0, 8.0]])
    );
    assert_eq!((&waits["unjudged"], &waits["problems"]), (&json!(0.0), &json!([])));
    assert_eq!(ask("waits --phase setup", &trace)["causes"], json!([]));
    // A message belongs to the phase that sent it.
    let links = ["setup", "MPI_Send", "solve"]
        .map(|phase| ask(&format!("summary --phase {phase}"), &trace)["counts"]["links"].clone());
    assert_eq!(links, [0, 1, 0]);
}

#[test]
fn a_rank_without_the_phase_is_in_no_mean() {
    let trace = trace(["output 0 4; write 0 3; MPI_Send 3 4 >x; work 4 8", "MPI_Recv 0 4 <x; work 4 8"]);
    let waits = ask("waits --phase output", &trace);
    assert_eq!((&waits["total"], &waits["efficiency"]["parallel"]), (&json!(0.0), &json!(0.75)));
    assert!(
        waits["phase"]["text"].as_str().unwrap().contains("4.00 s over 1 of 2 ranks, 25% of the whole run")
    );
}

#[test]
fn calls_are_judged_among_those_of_the_phase_and_keep_their_instants() {
    let (mut script, mut marks) = (String::new(), String::from("container_id,name,start,end"));
    for step in 0..100 {
        let (at, length) = (100 * step, if step == 60 { 10 } else { 1 });
        write!(script, "work {at} {}; work {} {}; ", at + length, at + 20, at + 70).unwrap();
        write!(marks, "\n1,short,{at},{}\n1,long,{},{}", at + 20, at + 20, at + 100).unwrap();
    }
    let bench = Bench::new();
    fs::write(bench.path("trace"), trace([&script, ""])).unwrap();
    converted(&bench.path("trace"), "parquet", &bench.path("run"));
    write_table(&bench.path("run"), "phases", &marks);
    assert_eq!(
        rows(&bench.json("anomalies run --phase short")["worst"], &["start", "severity"]),
        json!([[6000.0, 10.0]])
    );
    assert_eq!(bench.json("anomalies run --phase long")["count"], 0);
    assert_eq!(
        rows(&bench.json("summary run")["phases"], &["name", "count", "ranks"]),
        json!([["long", 100, 1], ["short", 100, 1]])
    );
}

#[test]
fn compare_sees_only_the_changes_within_the_phase() {
    let bench = Bench::new();
    for (name, end) in [("before", 4), ("after", 8)] {
        let script = format!("a 0 2; work 0 2; b 2 {end}; work 2 {end}");
        fs::write(bench.path(name), trace([&script, &script])).unwrap();
    }
    let [same, slower] = ["a", "b"].map(|phase| bench.json(&format!("compare before after --phase {phase}")));
    assert_eq!((&same["findings"], &same["durations"]), (&json!([]), &json!([2.0, 2.0])));
    assert_eq!(
        (&slower["paths"][0]["verdict"], &slower["durations"]),
        (&json!("slower"), &json!([2.0, 6.0]))
    );
}

#[test]
fn diff_counts_the_differences_within_the_phase_and_names_a_cause_outside() {
    let bench = Bench::new();
    let runs = [
        ("plain", ["quiet 0 1; MPI_Send 0 1 >x; talk 1 3", "early 0 1; listen 1 3; MPI_Recv 1 2 <x"]),
        (
            "more",
            [
                "quiet 0 1; MPI_Send 0 1 >x; talk 1 3; MPI_Send 1 2 >y",
                "early 0 1; listen 1 3; MPI_Recv 1 2 <x; MPI_Recv 2 3 <y",
            ],
        ),
        // Only the edge of the phase lies elsewhere.
        ("shifted", ["quiet 0 0.5; MPI_Send 0.5 1 >x; talk 1 3", "early 0 1; listen 1 3; MPI_Recv 1 2 <x"]),
    ];
    runs.into_iter().for_each(|(name, threads)| fs::write(bench.path(name), trace(threads)).unwrap());
    let diff = |other: &str, phase: &str| bench.json(&format!("diff plain {other} --phase {phase}"));
    for (other, phase) in [("more", "quiet"), ("shifted", "quiet"), ("shifted", "listen")] {
        let found = diff(other, phase);
        assert_eq!(
            (&found["sites"], &found["unpaired_messages"], &found["groups"]),
            (&json!([]), &json!(0), &json!([[1, 2]]))
        );
    }
    assert_eq!(items(&diff("more", "talk")["sites"], "call"), ["MPI_Send"]);
    let listen = diff("more", "listen");
    assert_eq!(rows(&listen["sites"], &["kind", "call"]), json!([["consequence", "MPI_Recv"]]));
    assert!(
        listen["findings"][0]["text"]
            .as_str()
            .unwrap()
            .ends_with("outside it, where the first cause is MPI_Send in talk.")
    );
}

#[test]
fn a_copy_has_only_the_phase_and_knows_it() {
    let bench = Bench::new();
    fs::write(bench.path("run"), alternating(3)).unwrap();
    for format in ["parquet", "paje", "chrome"] {
        let told = bench.shell(&format!("ranklens convert run --phase second --to {format} -o {format}")).err;
        assert!(told.contains("only about the function 'second'"), "{told}");
        let [copy, source] =
            [format, "run"].map(|run| bench.json(&format!("waits --strict {run} --phase second")));
        assert_eq!(
            (&copy["total"], &copy["efficiency"]["parallel"]),
            (&source["total"], &source["efficiency"]["parallel"])
        );
        assert_eq!(named(&bench.json(&format!("summary {format}"))["profile"], "first"), &Value::Null);
    }
}

#[test]
fn other_threads_follow_their_ranks_marks() {
    let bench = sampled_bench();
    bench.shell("ranklens convert run --phase first --to csv -o csv").ok();
    assert_eq!(
        lines_of(&bench.path("csv"), "samples", "container_id,time"),
        ["1,1.0", "1,3.0", "1,3.5", "3,4.0"]
    );
    assert_eq!(lines_of(&bench.path("csv"), "counts", "container_id,time"), ["1,1.0"]);
    assert!(lines_of(&bench.path("csv"), "stretches", "end").is_empty());
}

#[test]
fn short_names_fit_and_others_get_the_candidates() {
    let names = [
        "ns::Verlet::run(int)",
        "ns::Respa::run(int)",
        "physics::solve",
        "solve_all",
        "dgemm_",
        "Pair<1>::eval()",
    ];
    let script =
        String::from_iter(names.iter().enumerate().map(|(at, name)| format!("{name} {at} {}; ", at + 1)));
    let trace = trace([&script, ""]);
    for (short, index) in
        [("Verlet::run", 0), ("ns::Respa::run", 1), ("solve", 2), ("DGEMM", 4), ("Pair::eval", 5)]
    {
        assert_eq!(ask(&format!("summary --phase {short}"), &trace)["phase"]["name"], names[index]);
    }
    ranklens("summary - --phase run", &trace)
        .fails_with(2, "one of 'ns::Verlet::run(int)', 'ns::Respa::run(int)'");
    ranklens("summary - --phase solve_al", &trace)
        .fails_with(2, "marked no phase, and the nearest functions are 'solve_all'");
    ranklens_on("waits --phase x", sampled_bench().path("run"))
        .fails_with(2, "the program marked 'all', 'first'");
}

/// A recording of `for (..) { other(); step() { work(); MPI_Barrier(); } }`, in which a turn takes 10, `other`
/// 3 and `work` 6. It has a sample every `period`.
fn loop_of_steps(turns: u32, period: f64) -> Bench {
    let bench = Bench::new();
    let mut states =
        format!("container_id,type_id,value,start,end,depth,file,line\n1,3,main,0,{},0,,", 10 * turns);
    for at in (0..turns).map(|turn| 10 * turn) {
        let (call, end) = (at + 9, at + 10);
        write!(states, "\n1,3,computation,{at},{call},1,a.c,2\n1,3,step,{call},{end},1,a.c,9").unwrap();
        write!(states, "\n1,3,MPI_Barrier,{call},{end},2,a.c,2").unwrap();
    }
    let mut samples = String::from("container_id,time,weight,state,stack_id");
    for time in (1..)
        .map(|number| (f64::from(number) + 0.1234) * period)
        .take_while(|&time| time < f64::from(10 * turns))
    {
        let stack = [2, 2, 2, 4, 4, 4, 4, 4, 4, 5][time as usize % 10];
        write!(samples, "\n1,{time},{period},Running,{stack}").unwrap();
    }
    let stacks = "stack_id,parent_id,function,file,line,owner\n1,,main,a.c,9,Program\n2,1,other,a.c,5,Program\n\
                  3,1,step,a.c,2,Program\n4,3,work,a.c,1,Program\n5,3,MPI_Barrier,,,Mpi";
    fs::write(bench.path("trace"), trace([&format!("main 0 {}", 10 * turns), ""])).unwrap();
    converted(&bench.path("trace"), "parquet", &bench.path("run"));
    for (name, text) in [("states", &*states), ("stacks", stacks), ("samples", &samples)] {
        write_table(&bench.path("run"), name, text);
    }
    bench
}

#[test]
fn samples_find_a_functions_computation_in_long_and_in_short_gaps() {
    for period in [0.731, 2.713, 23.17] {
        let bench = loop_of_steps(2000, period);
        let waits = bench.json("waits run --phase step");
        assert_eq!(waits["phase"]["bounds"], "mpi_calls_and_samples");
        assert_near(&waits["phase"]["times"][0], 14_000.0, 200.0);
        assert_near(&waits["efficiency"]["parallel"], 6.0 / 7.0, 0.01);
        assert_near(&bench.json("summary run --phase work")["phase"]["times"][0], 12_000.0, 200.0);
        let folded = bench.shell("ranklens convert run --phase step --to folded -o -").ok();
        assert!(folded.contains("work") && !folded.contains("other"), "{folded}");
    }
}

#[test]
fn a_delay_that_samples_cannot_place_is_no_anomaly_of_a_function() {
    let bench = loop_of_steps(2000, 23.17);
    // Without two of its calls, a gap is three times as long, and still has hardly a sample.
    converted(&bench.path("run"), "csv", &bench.path("csv"));
    let columns = "container_id,type_id,value,start,end,depth,file,line";
    let mut states = lines_of(&bench.path("csv"), "states", columns);
    states.splice(301..308, ["1,3,computation,1000,1029,1,a.c,2".into()]);
    write_table(&bench.path("run"), "states", &format!("{columns}\n{}", states.join("\n")));
    assert_eq!(
        ["", "--phase step"].map(|flag| bench.json(&format!("anomalies run {flag}"))["count"].clone()),
        [1, 0]
    );
}

#[test]
fn what_samples_cannot_tell_is_said() {
    let bench = loop_of_steps(20, 0.731);
    for command in ["waits", "anomalies", "races", "diff run", "report -o page.html"] {
        bench
            .shell(&format!("ranklens {command} run --phase work"))
            .fails_with(1, "only samples show 'work'");
    }
    assert_eq!(bench.json("compare run run --phase work")["phase"]["bounds"], "samples");
    let unsampled = loop_of_steps(20, 1e9);
    assert!(unsampled.shell("ranklens waits run --phase step").ok().contains("Without samples"));
    let line = format!("ranklens compare run {} --phase step", unsampled.path("run").display());
    bench.shell(&line).fails_with(1, "only some of the runs have samples");
}

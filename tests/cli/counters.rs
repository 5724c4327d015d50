//! `counters` and `run`, against DASHING's own results and on files as people save them.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::{corpus, ranklens, ranklens_on};

const EXAMPLE: &str = "examples/counters.csv";

#[test]
fn each_region_gets_its_cause_or_the_reason_why_not() {
    let found = ranklens_on("counters --json", EXAMPLE).json();
    let verdict = |found: &Value, at: usize| found["regions"][at]["verdict"].as_str().unwrap().to_owned();
    assert!(
        verdict(&found, 0).contains("follows L3")
            && verdict(&found, 1).contains("follows TLB")
            && verdict(&found, 2).contains("no loss to explain")
    );
    assert_eq!(
        (&found["ungrouped"], &found["regions"][0]["importance"]["L1"]),
        (&json!(["rapl:PACKAGE_ENERGY"]), &Value::Null)
    );
    assert!(
        verdict(&ranklens_on("counters --json --procs 1,8,32", EXAMPLE).json(), 0)
            .contains("only 3 configurations")
    );
    assert!(ranklens_on("counters --json --threads 1", EXAMPLE).json() == found);
    assert!(
        ranklens_on("counters --json --solver lstsq", EXAMPLE).json()["regions"][0]["importance"]["L3"]
            .as_f64()
            > Some(0.5)
    );
}

#[test]
fn the_only_counter_that_varies_can_explain_a_loss() {
    let rows = [(1, 100.0, 0), (2, 55.0, 9), (4, 30.0, 18), (8, 18.0, 30), (16, 12.0, 50)].map(
        |(procs, time, misses)| {
            format!(
                "slow,{procs},Runtime,{time}\nslow,{procs},PAPI_L3_TCM,{misses}\nslow,{procs},PAPI_BR_MSP,7\n"
            )
        },
    );
    let found =
        ranklens("counters --json -", format!("region,procs,counter,value\n{}", rows.concat())).json();
    assert!(found["regions"][0]["verdict"].as_str().unwrap().contains("follows L3"), "{found}");
}

#[test]
fn saved_forms_give_the_same_result_or_name_the_cause() {
    let (clean, answer) = (fs::read_to_string(EXAMPLE).unwrap(), |text: &str| {
        ranklens("counters --strict --json -", text).json()
    });
    let german =
        format!("\u{feff}{}", clean.replace(',', ";").replace('.', ",").replace('\n', "\r\n;;;\r\n"));
    for text in [
        german,
        clean.replace("sweep,32", "Sweep,32") + "Total,1134,,9\n",
        clean.replace(',', "\t"),
        clean.replace("region,procs", "REGION, Procs ").replace("Runtime", "runtime"),
    ] {
        assert!(answer(&text) == answer(&clean));
    }
    let wide = |text: &str| ranklens("counters --procs 1,2 --json -", text);
    assert_eq!(
        wide("title\n;f\nRUNTIME;\"2;1,25\"\n").json()["regions"][0]["efficiency_loss"],
        wide(",f\nRuntime,\"2,1.25\"").json()["regions"][0]["efficiency_loss"]
    );
    wide(",f\nRuntime,\"3,2,1\"").fails_with(1, "line 2 lists 3 values, and --procs names 2");
    wide("region,procs,counter,value\nf,1,Runtime,\"1,234\"").fails_with(1, "no thousands separator");
    wide("region,procs,counter,value\nf,1,Runtime,1,5").fails_with(1, "needs quotes");
}

#[test]
fn a_table_beyond_a_limit_is_refused() {
    let table = |rows, procs| {
        let rows = (0..rows).map(|row| format!("f,{},c{row},1\n", 1 + row % procs));
        ranklens("counters -", "region,procs,counter,value\n".to_owned() + &String::from_iter(rows))
    };
    table(1001, 1001).fails_with(1, "more than 1,000 configurations");
    table(20_001, 1000).fails_with(1, "more than 20 million");
    ranklens("counters -", ",".repeat(20_000_001)).fails_with(1, "more than 20 million");
}

#[test]
fn a_configuration_runs_its_tasks_and_names_its_mistakes() {
    let bench = Bench::new();
    let text = bench.shell("ranklens run $PROJECT/examples/study.yml && test -s study.html").ok();
    assert!(
        ["follows L3", "sweep against assemble", "could have got another message", "The runs differ"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    for (config, message) in [
        ("main: {tasks: [os.system]}", "there is no task 'os.system'"),
        ("main: {tasks: [viz.heatmap.create_heatmp]}", "the nearest is 'viz.heatmap.create_heatmap'"),
        ("MAIN: {rsm_iter: 5}", "no key 'rsm_iter'; the nearest is 'rsm_iters'"),
        ("main: [", "line"),
        (&"[".repeat(65 << 10), "exceeds 64 KiB"),
        (&format!("a: &a [{}]\nb: [{}]", "x,".repeat(999), "*a,".repeat(999)), "expand to over 1 MiB"),
        (&format!("a: {{}}\nmain: {{tasks: [{}]}}", "a,".repeat(101)), "more than 100 blocks"),
    ] {
        fs::write(bench.path("bad.yml"), config).unwrap();
        bench.shell("ranklens run bad.yml").fails_with(1, message);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_results_are_those_of_dashing() {
    let reference: Value =
        serde_json::from_slice(&fs::read(corpus("dashing/reference_results.json")).unwrap()).unwrap();
    let flags = format!(
        "counters --json --procs 1,2,4,8,12,16,20,24,28,32 --arch {}",
        corpus("dashing/haswell").display()
    );
    let agree = |ours: &Value, theirs: &Value, tolerance: &dyn Fn(f64) -> f64| {
        for (key, theirs) in theirs.as_object().unwrap() {
            let is_near = ours[key]
                .as_f64()
                .zip(theirs.as_f64())
                .map_or(ours[key] == *theirs, |(a, b)| (a - b).abs() <= tolerance(b));
            assert!(is_near, "{key}: {} for {theirs}; {ours}", ours[key]);
        }
    };
    for case in reference["rsm"].as_array().unwrap() {
        let found =
            ranklens_on(&flags, corpus(&format!("dashing/{}.csv", case["data"].as_str().unwrap()))).json();
        let region = found["regions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|region| region["name"] == case["region"])
            .unwrap();
        case["rsm_two_seeds"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|theirs| agree(&region["importance"], theirs, &|_| 0.03));
        assert!((0..10).all(|at| {
            (region["efficiency_loss"][at].as_f64().unwrap() - case["efficiency_loss"][at].as_f64().unwrap())
                .abs()
                < 1e-9
        }));
    }
    let against = format!(
        "{flags} --against {} --pair NavierStokes::advance() incflo::Advance",
        corpus("dashing/incflo_32.csv").display()
    );
    agree(
        &ranklens_on(&against, corpus("dashing/iamr.csv")).json()["comparisons"][0]["scores"],
        &reference["compat"],
        &|score| 1e-3 * score.abs(),
    );
}

//! `counters` on sampled runs of several sizes: made by hand, and recorded.

use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use crate::copies::converted;
use crate::mpi::{Bench, OPEN_MPI, launcher};
use crate::sampled_tables::write_table;
use crate::traces::with_body;

const PERIOD: f64 = 0.01;
const FUNCTIONS: [&str; 7] = ["scales", "pages", "misses", "serial", "sleeps", "repeats", "rare"];

/// What a rank does in a function: samples that run, samples of another state, faults and cache misses.
fn deeds(function: &str, size: u32, rank: u32) -> (u32, (&'static str, u32), u32, u32) {
    let nothing = ("Kernel", 0);
    match function {
        "scales" => (240 / size, nothing, 0, 10),
        "pages" => (120 / size, ("Kernel", 60), 100_000, 10),
        "misses" => (120 / size + 40, nothing, 0, 10 * size),
        "serial" => (if rank == 0 { 100 } else { 0 }, nothing, 0, 10),
        "sleeps" => (120 / size, ("Blocked", 50), 1, 10),
        "repeats" => (100, nothing, 1, 0),
        _ => (2, nothing, 0, 10),
    }
}

/// Writes a run of some ranks as a Parquet folder. `stretch` multiplies its times.
fn write_run(bench: &Bench, name: &str, size: u32, stretch: f64) {
    let mut tables = [
        ("containers", "container_id,parent_id,name,type_id,rank,start,end\n0,,0,0,,0,100"),
        ("stacks", "stack_id,parent_id,function,file,line,owner"),
        ("samples", "container_id,time,weight,state,stack_id"),
        ("stretches", "container_id,start,end,cpu,queued,sleeps,preemptions,minor_faults,major_faults,bytes_read,bytes_written"),
        ("counts", "container_id,time,event,value,stack_id"),
    ]
    .map(|(name, header)| (name, header.to_owned()));
    let [containers, stacks, samples, stretches, counts] = tables.each_mut().map(|table| &mut table.1);
    (1..).zip(FUNCTIONS).for_each(|(stack, name)| write!(stacks, "\n{stack},,{name},a.c,1,Program").unwrap());
    for (rank, id) in (0..size).zip(1..) {
        write!(containers, "\n{id},0,rank-{rank},1,{rank},0,100").unwrap();
        let (mut time, weight, mut all_faults) = (0.0, PERIOD * stretch, 0);
        for (stack, function) in (1..).zip(FUNCTIONS) {
            let (running, (state, others), faults, misses) = deeds(function, size, rank);
            for number in 0..running + others {
                time += weight;
                let state = if number < running { "Running" } else { state };
                write!(samples, "\n{id},{time},{weight},{state},{stack}").unwrap();
                write!(counts, "\n{id},{time},cache-misses,{misses},{stack}\n{id},{time},r01c2,1,{stack}")
                    .unwrap();
            }
            all_faults += faults;
        }
        write!(stretches, "\n{id},0,{time},{time},0,0,0,{all_faults},0,0,0").unwrap();
    }
    let run = &bench.path(name);
    fs::write(bench.path("trace"), with_body("12 0 S a computation; 13 100 S a")).unwrap();
    converted(&bench.path("trace"), "parquet", run);
    tables.iter().for_each(|(name, text)| write_table(run, name, text));
    let mut manifest: Value = serde_json::from_slice(&fs::read(run.join("ranklens.json")).unwrap()).unwrap();
    manifest["setup"] = json!({"events": ["cache-misses", "r01c2"], "missing_events": ["cycles"]});
    fs::write(run.join("ranklens.json"), manifest.to_string()).unwrap();
}

fn region<'a>(found: &'a Value, name: &str) -> &'a Value {
    found["regions"].as_array().unwrap().iter().find(|region| region["name"] == name).unwrap_or(&Value::Null)
}

/// Those above a tenth, by name.
fn resources(region: &Value) -> Vec<&str> {
    let all = region["importance"].as_object().unwrap().iter();
    let mut found =
        Vec::from_iter(all.filter(|(_, score)| score.as_f64() > Some(0.1)).map(|(name, _)| name.as_str()));
    found.sort_unstable();
    found
}

#[test]
fn each_function_gets_the_resource_that_was_planted() {
    let bench = Bench::new();
    (1..=5).for_each(|size| write_run(&bench, &format!("np{size}"), size, 1.0));
    let found = bench.json("counters np3 np1 np2 np5 np4");
    assert_eq!(found["procs"], json!([1.0, 2.0, 3.0, 4.0, 5.0]));
    let truths: [(&str, &[&str], &str); 6] = [
        ("scales", &[], "no loss to explain"),
        (
            "pages",
            &["KERNEL", "PAGING"],
            "100% is in the kernel; its page faults grow from about 100,000 to 500,000",
        ),
        ("misses", &["L3"], "100% is computing. The loss follows L3"),
        ("serial", &["IMBALANCE"], "loses 80% of its efficiency at 5 ranks"),
        ("sleeps", &["BLOCKED"], "100% is blocked"),
        ("repeats", &[], "No event that was counted explains why it computes longer"),
    ];
    for (name, expected, words) in truths {
        let own = region(&found, name);
        assert_eq!(resources(own), expected, "{name}");
        assert!(own["verdict"].as_str().unwrap().contains(words), "{}", own["verdict"]);
    }
    assert_eq!((region(&found, "rare"), &found["ungrouped"]), (&Value::Null, &json!(["r01c2"])));
    let text = bench.shell("ranklens counters np1 np2").ok().replace("\n    ", " ");
    assert!(
        text.contains("was counted: INSTRUCTIONS, CYCLES, FP") && text.contains("could not count cycles"),
        "{text}"
    );
    assert!(
        region(&bench.json("counters np1 np5"), "misses")["verdict"]
            .as_str()
            .unwrap()
            .contains("only 2 sizes")
    );
}

#[test]
fn repeated_runs_are_averaged_and_one_size_is_refused() {
    let bench = Bench::new();
    for (name, size, stretch) in [("a", 1, 1.0), ("b", 1, 2.0), ("c", 2, 1.0)] {
        write_run(&bench, name, size, stretch);
    }
    let runtime = region(&bench.json("counters a b c"), "scales")["runtime"].clone();
    assert_eq!(
        Vec::from_iter((0..2).map(|at| format!("{:.6}", runtime[at].as_f64().unwrap()))),
        ["3.600000", "1.200000"]
    );
    bench.shell("ranklens counters a b").fails_with(1, "at least two sizes");
    bench.shell("ranklens counters a c --procs 1,4").fails_with(2, "no run has the size 4; they have 1, 2");
    bench.shell("ranklens counters a trace").fails_with(1, "trace: this run has no samples");
}

#[test]
#[ignore = "needs MPI"]
fn growing_page_faults_are_found_in_recordings() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/scaling.c").shell("mkdir sizes").ok();
    for size in [1, 2, 3] {
        let job = launcher(OPEN_MPI, size);
        bench.shell(&format!("ranklens record --events page-faults -o sizes/{size} -- {job} ./app")).ok();
    }
    let found = bench.json("counters sizes");
    let faults = |name: &str| {
        let counters = region(&found, name)["counters"].as_array().unwrap().iter();
        let values =
            &counters.into_iter().find(|counter| counter["name"] == "page faults").unwrap()["values"];
        [0, 1, 2].map(|at| values[at].as_f64().unwrap() / (80_000.0 * (at + 1) as f64))
    };
    assert!(faults("replicate").iter().all(|share| (0.7..1.1).contains(share)), "{:?}", faults("replicate"));
    // On a busy machine, most of any loss is time without a core.
    let paging = |name: &str| region(&found, name)["importance"]["PAGING"].as_f64().unwrap();
    assert!(paging("replicate") > 0.0 && paging("relax") < 0.1, "{found}");

    fs::write(bench.path("study.yml"), "main:\n  data: sizes\n  tasks: [counters]\n").unwrap();
    assert!(bench.shell("ranklens run study.yml").ok().contains("Regions at 3 ranks"));
}

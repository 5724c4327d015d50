//! Sampled functions, threads and cores in `summary`, `waits`, `compare` and the page, on scripted samples.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::copies::converted;
use crate::mpi::Bench;
use crate::phases::assert_near;
use crate::program::{EXAMPLE, items, ranklens_on};
use crate::sampled_tables::write_table;
use crate::server::Server;
use crate::traces::with_body;

const PERIOD: f64 = 1.0 / 128.0;
const RANKS: [&str; 2] = ["alpha", "beta"];

/// Its rank, its cores, and its steps, such as `main>solve:20>libc_write 1.5 Blocked; omp 2 Idle`.
/// A rank's first thread has states: its MPI calls, and computation under the functions that have a `*`.
pub type Thread<'a> = (usize, &'a str, &'a str);

#[derive(Default)]
struct Script {
    states: String,
    stacks: IndexSet<String>,
    samples: String,
}

impl Script {
    fn stack(&mut self, frames: &str) -> usize {
        frames.replace('*', "").split('>').fold(0, |caller, frame| {
            let (name, line) = frame.split_once(':').unwrap_or((frame, "1"));
            let rest = match name {
                "omp" => "[OpenMP runtime],,,OpenMp".into(),
                _ if name.starts_with("MPI_") => format!("{name},,,Mpi"),
                _ if name.starts_with("libc_") => format!("{name},libc.so.6,,System"),
                _ => format!("{name},a.c,{line},Program"),
            };
            let caller = if caller == 0 { String::new() } else { caller.to_string() };
            self.stacks.insert_full(format!("{caller},{rest}")).0 + 1
        })
    }

    fn add_states(&mut self, rank: usize, frames: &str, [start, end]: [f64; 2]) {
        let is_call = frames.contains("MPI_");
        let shown = frames.split('>').filter(|frame| is_call || frame.starts_with('*'));
        let mut names = Vec::from_iter(shown.map(|frame| frame.trim_start_matches('*')));
        names.extend((!is_call).then_some("computation"));
        let container = ["a", "b"][rank];
        names.iter().for_each(|name| writeln!(self.states, "12 {start} S {container} {name}").unwrap());
        names.iter().for_each(|_| writeln!(self.states, "13 {end} S {container}").unwrap());
    }

    /// Returns when it ends.
    fn play(&mut self, container: usize, steps: &str) -> f64 {
        steps.split("; ").fold(0.0, |start, step| {
            let words = Vec::from_iter(step.split(' '));
            let (length, state): (f64, _) = (words[1].parse().unwrap(), words.get(2).unwrap_or(&"Running"));
            let stack = self.stack(words[0]);
            for number in 1..=(length / PERIOD) as u32 {
                let time = start + f64::from(number) * PERIOD;
                writeln!(self.samples, "{container},{time},{PERIOD},{state},{stack}").unwrap();
            }
            if container <= RANKS.len() {
                self.add_states(container - 1, words[0], [start, start + length]);
            }
            start + length
        })
    }
}

/// The first two threads are those of the ranks.
pub fn scripted(bench: &Bench, name: &str, threads: &[Thread]) -> PathBuf {
    let mut script = Script::default();
    let mut containers = String::new();
    let mut last = 0.0_f64;
    for (id, &(rank, cores, steps)) in (1..).zip(threads) {
        let end = script.play(id, steps);
        let place =
            if id <= RANKS.len() { format!("0,{},1", RANKS[rank]) } else { format!("{},t{id},2", rank + 1) };
        writeln!(containers, "{id},{place},{rank},0,{end},node,{cores}").unwrap();
        last = last.max(end);
    }
    let (trace, run) = (bench.path("trace"), bench.path(name));
    fs::write(&trace, with_body(&script.states)).unwrap();
    converted(&trace, "parquet", &run);
    let stacks = Vec::from_iter((1..).zip(&script.stacks).map(|(id, row)| format!("{id},{row}"))).join("\n");
    let titles = "container_id,parent_id,name,type_id,rank,start,end,host,cores";
    write_table(&run, "containers", &format!("{titles}\n0,,0,0,,0,{last},,\n{containers}"));
    write_table(&run, "stacks", &format!("stack_id,parent_id,function,file,line,owner\n{stacks}"));
    write_table(&run, "samples", &format!("container_id,time,weight,state,stack_id\n{}", script.samples));
    run
}

fn answer(command: &str, threads: &[Thread]) -> Value {
    ranklens_on(&format!("{command} --json"), scripted(&Bench::new(), "run", threads)).json()
}

pub fn findings<'a>(answer: &'a Value, topic: &str) -> Vec<&'a str> {
    let all = ["findings", "remarks"].into_iter().filter_map(|key| answer[key].as_array()).flatten();
    all.filter(|finding| finding["topic"] == topic).map(|finding| finding["text"].as_str().unwrap()).collect()
}

pub fn function<'a>(answer: &'a Value, name: &str) -> &'a Value {
    let found = answer["functions"].as_array().unwrap().iter().find(|function| function["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {}", answer["functions"]))
}

const SOLVER: [Thread; 3] = [
    (
        0,
        "0-1",
        "main:5>solve:20 2; main:5>solve:22>walk:30>solve:21 3; main:5>solve:23>libc_write 0.5 Kernel; \
         main:5>solve:23>libc_write 1.5 Blocked; main:5>solve:20 0.5 Queued; main:6>tidy 0.0625; main:7>MPI_Barrier 0.4375",
    ),
    (1, "2", "main:5>solve:20 1; main:7>MPI_Barrier 7"),
    (0, "0-1", "log>libc_sleep 8 Blocked"),
];

#[test]
fn functions_have_their_self_own_and_total_time_and_recursion_counts_once() {
    let summary = answer("summary", &SOLVER);
    let names = ["libc_sleep", "MPI_Barrier", "solve", "libc_write", "tidy", "main", "log", "walk"];
    assert_eq!(items(&summary["functions"], "name"), names);
    let solve = function(&summary, "solve");
    let times = ["self", "own", "total", "kernel", "blocked"].map(|key| &solve[key]);
    assert_eq!(times, [6.0, 8.0, 8.0, 0.5, 1.5]);
    assert_eq!([&solve["file"], &solve["line"]], [&json!("a.c"), &json!(20)]);
    assert_eq!(items(&solve["lines"], "line"), [20, 21, 23]);
    assert_eq!(items(&solve["lines"], "time"), [3.0, 3.0, 2.0]);
    assert_eq!(
        solve["ranks"],
        json!({"count": 2, "least": 1.0, "mean": 4.0, "most": 7.0, "busiest": "alpha"})
    );
    let main = function(&summary, "main");
    assert_eq!([&main["self"], &main["total"], &main["line"]], [0.0, 15.5, 5.0]);
    assert_eq!([&solve["few_samples"], &function(&summary, "tidy")["few_samples"]], [false, true]);
    assert_eq!(summary["sampled"]["queued"], 0.5);
}

#[test]
fn the_hottest_function_is_the_programs_and_no_sleeper_beside_the_work() {
    let mut threads = SOLVER.to_vec();
    threads.push((1, "2", "log>libc_sleep 8 Blocked"));
    let summary = answer("summary", &threads);
    assert_eq!(
        findings(&summary, "profile"),
        [
            "The program's hottest function is solve (a.c:20): 8.00 s, 52% of the sampled time. alpha has 1.8 times the mean."
        ]
    );
    assert_eq!(items(&summary["threads"], "is_working"), [true, true, false, false]);
    assert!(findings(&summary, "threads").is_empty());
    let [with, without] = [&threads[..], &threads[..2]].map(|threads| answer("waits", threads));
    assert_eq!([&with["efficiency"], &with["hybrid"]], [&without["efficiency"], &Value::Null]);
}

#[test]
fn the_text_marks_rough_figures_and_tells_the_setup() {
    let text = ranklens_on("summary", scripted(&Bench::new(), "run", &SOLVER)).ok();
    assert!(text.contains("~62.5 ms") && text.contains("~: too few samples"), "{text}");
    assert!(text.contains("solve: a.c:20 38%, a.c:21 38%, a.c:23 25%"), "{text}");

    let bench = crate::sampled_tables::sampled_bench();
    let text = bench.shell("ranklens summary run").ok();
    for line in [
        "command: ./app it's",
        "2 ranks with 3 threads; bound to cores [0-1], [2]; Some MPI 1.0",
        "the CPU timer",
    ] {
        assert!(text.contains(line), "{line}: {text}");
    }
    let setup = &bench.json("summary run")["setup"];
    assert_eq!(setup["events"], json!({"cycles": 70, "page-faults": 1}));
    assert_eq!(setup["missing_events"], json!(["instructions"]));
}

#[test]
fn a_run_without_samples_has_empty_keys() {
    let summary = ranklens_on("summary --json", EXAMPLE).json();
    let keys = ["functions", "threads", "sampled", "setup"].map(|key| summary[key].to_string());
    assert_eq!(keys, ["[]", "[]", "null", "null"]);
}

/// Rank 0 has these four threads. Rank 1 has one, which works all the time. Both take 8 s.
fn hybrid<'a>(cores: &'a str, [first, rest @ ..]: [&'a str; 4]) -> Vec<Thread<'a>> {
    let ranks = [(0, cores, first), (1, "9", "main>other 8; MPI_Barrier 0")];
    ranks.into_iter().chain(rest.map(|steps| (0, cores, steps))).collect()
}

#[track_caller]
fn assert_factors(waits: &Value, expected: [f64; 3]) {
    let (whole, hybrid) = (&waits["efficiency"], &waits["hybrid"]);
    let number = |value: &Value| value.as_f64().unwrap();
    let is =
        |value: &Value, expected: f64| assert!((number(value) - expected).abs() < 1e-9, "{whole} {hybrid}");
    for (key, expected) in ["parallel", "load_balance", "communication"].into_iter().zip(expected) {
        is(&whole[key], expected);
        is(&whole[key], number(&hybrid["mpi"][key]) * number(&hybrid["threads"][key]));
    }
    is(&whole["communication"], number(&whole["serialisation"]) * number(&whole["transfer"]));
    is(&hybrid["mpi"]["parallel"], 1.0);
}

const FAST: &str = "sweep:3>relax 2; omp 6 Idle";
const FAST_MAIN: &str = "main>sweep:3>relax 2; main>sweep>omp 6 Idle; MPI_Barrier 0";

#[test]
fn a_slow_thread_costs_efficiency_and_is_named_with_its_function() {
    let threads = hybrid("0-3", [FAST_MAIN, FAST, "sweep:3>relax 2; sweep:4>refine:40 6", FAST]);
    let (waits, summary) = (answer("waits", &threads), answer("summary", &threads));
    assert_factors(&waits, [0.55, 0.55, 1.0]);
    let text = "A slow thread leaves the threads of rank 0 unused for 56% of their time: alpha/t4 works for 8.00 s, \
                the others for 2.00 s on average. 100% of its extra time is in refine (a.c:40), called from sweep.";
    assert_eq!([findings(&waits, "threads"), findings(&summary, "threads")], [[text]; 2]);
    assert_eq!(summary["balance"]["idle_threads"], 0.5625);
}

#[test]
fn a_serial_part_is_told_from_a_slow_main_thread() {
    let told =
        |main| findings(&answer("summary", &hybrid("0-3", [main, FAST, FAST, FAST])), "threads").concat();
    let serial = told("main>sweep:3>relax 2; main>sweep:9>prepare>relax 6; MPI_Barrier 0");
    assert!(serial.starts_with("A serial part") && serial.ends_with("called from prepare."), "{serial}");
    let slow = told("main>sweep:3>relax 8; MPI_Barrier 0");
    assert!(slow.contains("the main thread of alpha works for 8.00 s"), "{slow}");
}

#[test]
fn threads_that_are_slow_by_turns_lose_no_balance() {
    let [early, late] = ["sweep>relax 4; omp 4 Idle", "omp 4 Idle; sweep>relax 4"];
    let waits = answer("waits", &hybrid("0-3", [&format!("{early}; MPI_Barrier 0"), early, late, late]));
    assert_eq!(waits["hybrid"]["threads"]["parallel"], 0.6);
    assert!(findings(&waits, "threads").concat().starts_with("Even the busiest thread waits"), "{waits}");
}

#[test]
fn threads_that_share_a_core_keep_their_balance_and_are_told_so() {
    let even = "sweep>relax 2; sweep>relax 6 Queued";
    let waits = answer("waits", &hybrid("0", [&format!("{even}; MPI_Barrier 0"), even, even, even]));
    assert_factors(&waits, [1.0; 3]);
    let [text] = findings(&waits, "threads")[..] else { panic!("{waits}") };
    assert!(
        text.contains("6.00 s each for a core, 75% of the time. The 4 threads of rank 0 compete for core 0"),
        "{text}"
    );
}

#[test]
fn sixty_threads_on_one_core_all_work() {
    let mut threads = vec![(0, "0", "main>join 8 Idle; MPI_Barrier 0"), (1, "9", "other 8; MPI_Barrier 0")];
    threads.extend([(0, "0", "work 0.125; work 7.875 Queued"); 60]);
    let told = findings(&answer("summary", &threads), "threads").concat();
    assert!(told.contains("The 60 threads of rank 0 compete for core 0"), "{told}");
}

#[test]
fn a_phase_has_the_idle_threads_of_its_own_time() {
    let main = "sweep>relax 4; MPI_Barrier 0; prepare 4; MPI_Barrier 0";
    let worker = "sweep>relax 4; omp 4 Idle";
    let bench = Bench::new();
    let run = scripted(
        &bench,
        "run",
        &[(0, "0-1", main), (1, "2-3", main), (0, "0-1", worker), (1, "2-3", worker)],
    );
    write_table(
        &run,
        "phases",
        "container_id,name,start,end\n1,even,0,4\n1,serial,4,8\n2,even,0,4\n2,serial,4,8",
    );
    let parallel =
        |phase| bench.json(&format!("waits run --phase {phase}"))["efficiency"]["parallel"].clone();
    assert_eq!([parallel("even"), parallel("serial")], [1.0, 0.5]);
}

#[test]
fn the_bindings_tell_why_ranks_wait_for_a_core() {
    let told = |cores: [&str; 2], steps: [&str; 2]| {
        findings(&answer("summary", &[(0, cores[0], steps[0]), (1, cores[1], steps[1])]), "threads").concat()
    };
    let (crowded, free) = ("f 4; f 4 Queued; MPI_Barrier 0", "f 8; MPI_Barrier 0");
    assert!(told(["3", "3"], [crowded; 2]).contains("Ranks 0-1 compete for core 3 of node"));
    assert!(
        told(["0-1", "1"], [free, crowded])
            .starts_with("Rank 1 waited 4.00 s for a core, 50% of the time. The bindings leave")
    );
    let sleepy = "f 1; f 1 Queued; f>libc_sleep 6 Blocked; MPI_Barrier 0";
    assert!(told(["3", "3"], [sleepy; 2]).contains("kept it busy for only 25% of the time"));
    assert!(told(["", ""], [crowded; 2]).contains("does not show the bindings"));
    assert_eq!(told(["3", "3"], ["f 7.5; f 0.5 Queued; MPI_Barrier 0"; 2]), "");
    // With short steps, each waits for the core only within MPI. That costs nothing if the other is not held up.
    let polling = "f 4; MPI_Barrier 4 Queued";
    assert!(told(["3", "3"], [polling; 2]).contains("compete for core 3"));
    assert_eq!(told(["3", "3"], ["f>libc_sleep 8 Blocked; MPI_Barrier 0", polling]), "");
}

#[test]
fn a_rank_outside_the_phase_still_takes_its_core() {
    let threads =
        [(0, "3", "*f 4; *f 4 Queued; MPI_Barrier 0"), (1, "3", "*g 4; *g 4 Queued; MPI_Barrier 0")];
    let told = findings(&answer("summary --phase f", &threads), "threads").concat();
    assert!(told.contains("Ranks 0-1 compete for core 3"), "{told}");
}

fn compared(bench: &Bench, before: [&str; 2], after: [&str; 2]) -> Value {
    for (name, [first, second]) in [("before", before), ("after", after)] {
        scripted(bench, name, &[(0, "0", first), (1, "1", second)]);
    }
    bench.json("compare before after")
}

#[test]
fn the_function_that_grew_is_named_with_its_ranks() {
    let usual = "solve 4; save:7>libc_write 1 Blocked; MPI_Barrier 1";
    let slow_disk = "solve 4; save:7>libc_write 2 Blocked; MPI_Barrier 0";
    let found = compared(&Bench::new(), [usual; 2], [usual, slow_disk]);
    assert_eq!(items(&found["functions"], "name"), ["save"]);
    let text = found["findings"][0]["text"].as_str().unwrap();
    assert!(
        text.starts_with("save (a.c:7) grew on rank 1, from 1.00 s to 2.00 s") && text.contains("blocked"),
        "{text}"
    );

    let found = compared(&Bench::new(), ["solve 8; MPI_Barrier 0"; 2], ["solve 4; MPI_Barrier 0"; 2]);
    assert!(
        findings(&found, "compare")[0].starts_with("solve (a.c:1) shrank from 8.00 s to 4.00 s per rank"),
        "{found}"
    );
}

#[test]
fn a_slower_machine_a_stolen_core_and_a_few_samples_change_no_function() {
    let usual = "solve 4; pack 2; tidy 0.015625; MPI_Barrier 0";
    let others = [
        "solve 5.5; pack 2.75; tidy 0.015625; MPI_Barrier 0",
        "solve 4; solve 4 Queued; pack 2; tidy 0.015625; MPI_Barrier 3",
        "solve 4; pack 2; tidy 0.046875; MPI_Barrier 0",
    ];
    for other in others {
        assert_eq!(compared(&Bench::new(), [usual; 2], [other; 2])["functions"], json!([]), "{other}");
    }
}

#[test]
fn a_small_rest_does_not_tell_of_a_slower_machine() {
    let bench = Bench::new();
    let [before, after] =
        [["solve 4; tidy 0.015625; MPI_Barrier 0"; 2], ["solve 6; tidy 0.03125; MPI_Barrier 0"; 2]];
    assert_eq!(items(&compared(&bench, before, after)["functions"], "name"), ["solve"]);
    assert_eq!(bench.shell("ranklens compare --check before after").status, Some(3));
}

#[test]
fn two_functions_that_grew_do_not_excuse_each_other() {
    let [before, after] = [["a 4; b 4; c 4; MPI_Barrier 0"; 2], ["a 5.75; b 5.5; c 4; MPI_Barrier 0"; 2]];
    assert_eq!(items(&compared(&Bench::new(), before, after)["functions"], "name"), ["a", "b"]);
}

#[test]
fn the_depth_of_computation_and_missing_samples_are_no_change() {
    let bench = Bench::new();
    let [shallow, deep] = ["*main>step>f", "*main>*step>f"]
        .map(|stack| format!("main>step>MPI_Barrier 1; {stack} 4; main>step>MPI_Barrier 1"));
    let found = compared(&bench, [&shallow; 2], [&deep; 2]);
    assert_eq!(found["findings"], json!([]));
    // That of `after`, without its samples.
    let text = bench.shell("ranklens compare --check before trace").ok();
    assert!(
        text.contains("No call path changed") && text.contains("The second run has no samples"),
        "{text}"
    );
}

/// Each stack that has time of its own, with that time.
fn stacks_in(answer: &Value) -> Vec<String> {
    let (names, frames) = (&answer["tree"]["names"], answer["tree"]["frames"].as_array().unwrap());
    let mut paths = Vec::<String>::new();
    for frame in frames {
        let caller = frame[0].as_u64().map(|at| format!("{}>", paths[at as usize])).unwrap_or_default();
        paths.push(caller + names[frame[1].as_u64().unwrap() as usize].as_str().unwrap());
    }
    let times = paths.iter().zip(answer["times"].as_array().unwrap()).filter(|(_, own)| own[0] != 0.0);
    times.map(|(path, own)| format!("{path} {}", own[0])).collect()
}

#[test]
fn the_page_gets_the_stacks_and_threads_of_any_selection() {
    let bench = Bench::new();
    let server = Server::of([scripted(&bench, "run", &SOLVER)]);
    let stacks = |selection: &str| stacks_in(&server.json(&format!("api/functions?{selection}")));
    assert_eq!(stacks("from=1&to=3.5&thread=1"), ["main>solve 1.0", "main>solve>walk>solve 1.5"]);
    assert_eq!(
        stacks("from=6.5&to=7.25&ranks=0"),
        ["[waiting for a core] 0.25", "main>solve>libc_write 0.5", "log>libc_sleep 0.75"]
    );
    assert!(stacks("from=20&to=30").is_empty());
    let threads = server.json("api/function_threads?name=solve");
    let variance = |thread: usize| &threads[thread][1][3];
    assert_eq!(threads, json!([[1, [7.0, 1.5, 896, variance(0)]], [2, [1.0, 0.0, 128, variance(1)]]]));
    assert_near(variance(0), 7.0 / 128.0, 1e-6);
}

#[test]
fn the_timeline_shows_sampled_functions_outside_mpi_only() {
    let bench = Bench::new();
    let server = Server::of([scripted(&bench, "run", &SOLVER)]);
    let (lanes, tile) = (server.json("api/lanes"), server.json("api/tile?block=0&level=0&index=0"));
    let sampled = items(&lanes["lanes"], "kind").into_iter().position(|kind| kind == "Samples").unwrap();
    let spans = tile["lanes"][sampled]["rows"][0]["spans"].as_array().unwrap();
    let named = spans.iter().map(|span| json!([tile["names"][span[2].to_string()], span[0], span[1]]));
    assert_eq!(Value::from_iter(named), json!([["solve", 0.0, 7.0], ["tidy", 7.5, 7.5625]]));
}

#[test]
fn the_narrowest_of_too_many_stacks_keep_their_time() {
    const STACKS: usize = 51_000;
    let narrow = Vec::from_iter((0..STACKS / 3).map(|own| format!("main>f{own}>g>h {PERIOD}"))).join("; ");
    let bench = Bench::new();
    let run = scripted(&bench, "run", &[(0, "0", "main 1"), (1, "1", "main 1"), (0, "0", &narrow)]);
    let stacks = stacks_in(&Server::of([run]).json("api/functions?thread=3"));
    let rare = Vec::from_iter(stacks.iter().filter(|own| own.contains("[rare callees]")));
    let time = |own: &String| own.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    assert!((1..=2).contains(&rare.len()), "{rare:?}");
    assert_eq!(stacks.iter().map(time).sum::<f64>(), (STACKS / 3) as f64 * PERIOD);
}

//! Samples in OTF2, against its own library and `otf2-print`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::copies::{assert_round_trips, converted};
use crate::damage::folder_of;
use crate::mpi::Bench;
use crate::otf2::{archive, at_time};
use crate::program::{items, ranklens_on};
use crate::sampled_tables::lines_of;

fn sampled_archive() -> Bench {
    let bench = Bench::new();
    bench.shell("/usr/bin/python3 $PROJECT/tests/programs/write_samples.py run").ok();
    bench.shell("ranklens convert --strict run --to csv -o csv").ok();
    bench
}

#[test]
#[ignore = "needs OTF2's library"]
fn samples_get_their_weights_stacks_and_owners() {
    let bench = sampled_archive();
    assert_eq!(
        Vec::from_iter(bench.shell("ranklens convert run --to folded -o -").ok().lines()),
        [
            "main;MPI_Barrier 5000",
            "main;PMPI_Wtime 4000",
            "main;mpi_send 5000",
            "main;pthread_mutex_lock 5000",
            // Two of the timer, three usual gaps of the counter, a longer one, and a usual one for its sleep.
            "main;solve 32000",
            "main;solve;!$omp parallel 5000",
            "main;solve;!$omp parallel;!$omp implicit barrier;[idle] 5000",
            "main;solve;!$omp parallel;!$omp task;leaf 5000",
        ]
    );
    let frames = lines_of(&bench.path("csv"), "stacks", "function,file,line,owner");
    assert_eq!(
        Vec::from_iter(frames.iter().filter(|frame| !frame.ends_with("Program"))),
        [
            "MPI_Barrier,,,Mpi",
            "!$omp implicit barrier,a.c,39,OpenMp",
            "pthread_mutex_lock,,,System",
            "PMPI_Wtime,,,Mpi"
        ]
    );
    assert!(frames.contains(&"solve,a.c,21,Program".into()));
    assert_eq!(lines_of(&bench.path("csv"), "states", "rank,value"), ["0,MPI_Barrier", "1,MPI_Barrier"]);
    assert_round_trips(&bench.path("run"));
}

#[test]
#[ignore = "needs OTF2's library"]
fn every_sample_is_where_otf2_print_has_it() {
    let bench = sampled_archive();
    let printed = bench.shell("otf2-print -A run/traces.otf2").ok();
    let offset = printed.split_once("Global Offset: ").unwrap().1.split_once(',').unwrap().0;
    let sample = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let thread = ["0,0", "1,0", "0,1"][words[1].parse::<usize>().unwrap()];
        let ticks = words[2].parse::<f64>().unwrap() - offset.parse::<f64>().unwrap();
        let function = match line.split('"').nth(1).unwrap().split('@').next().unwrap() {
            "opal_progress" => "MPI_Barrier",
            "clock_gettime" => "PMPI_Wtime",
            "do_spin" => "!$omp implicit barrier",
            function => function,
        };
        format!("{thread},{:?},{function}", ticks / 1e3)
    };
    let theirs = BTreeSet::from_iter(
        printed.lines().filter(|line| line.starts_with("CALLING_CONTEXT_SAMPLE")).map(sample),
    );
    let ours = lines_of(&bench.path("csv"), "samples", "container,time,function").into_iter().map(|line| {
        let line = line.replace("node/process ", "");
        line.replace("/master", ",0").replace("/worker", ",1")
    });
    assert_eq!((theirs.len(), theirs), (14, ours.collect()));
}

/// Ids below 256.
fn record(code: u8, ids: &[u8]) -> Vec<u8> {
    let fields = ids.iter().flat_map(|&id| [1, id]);
    [code, 2 * ids.len() as u8].into_iter().chain(fields).collect()
}

#[test]
fn damaged_contexts_are_problems_and_no_time_counts_twice() {
    let sample = |tick, context, generator| [at_time(tick), record(68, &[context, 1, generator])].concat();
    let events = [sample(1, 0, 0), sample(1, 0, 1), sample(2, 2, 0), sample(3, 3, 0), sample(4, 9, 0)];
    let mut files = archive(&[events.concat()]);
    // Id, region, position and parent: two that lie within each other, one without a region and one without a parent.
    let contexts = [[0, 0, 0, 1], [1, 1, 0, 0], [2, 7, 0, 1], [3, 0, 0, 8]].map(|ids| record(34, &ids));
    let definitions = &mut files.last_mut().unwrap().1;
    let end = definitions.len() - 1;
    definitions.splice(end..end, contexts.concat());
    let (folder, bench) = (folder_of(&files), Bench::new());
    let problems = &ranklens_on("summary --json", &folder).json()["problems"];
    assert_eq!(
        json!([items(problems, "kind"), items(problems, "count")]),
        json!([["bad-context", "sampled-twice", "unknown-context"], [3, 1, 1]])
    );
    converted(folder.path(), "folded", &bench.path("folded"));
    assert_eq!(bench.shell("cat folded").ok(), "[unknown] 1000000\nf 1000000\ng 1000000\ng;f 1000000\n");
}

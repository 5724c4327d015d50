//! What a recording holds beside messages: the bytes of collectives, accesses, and failed polls.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::mpi::{BOTH, Bench, all, line_of};
use crate::otf2::table;

type Row = BTreeMap<String, String>;

/// The tables of a recording.
struct Tables<'a>(&'a Bench);

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

impl<'a> Tables<'a> {
    fn of(bench: &'a Bench, run: &str) -> Self {
        bench.shell(&format!("ranklens convert {run} --to csv --force -o tables")).ok();
        Self(bench)
    }

    fn rows(&self, name: &str) -> Vec<Row> {
        table(&self.0.path("tables"), name)
    }

    /// The rows of one thread, such as `rank-0`, in order of time.
    fn of_thread(&self, name: &str, thread: &str) -> Vec<Row> {
        let time = |row: &Row| number(row, if name == "polls" { "time" } else { "start" });
        let own = self.rows(name).into_iter().filter(|row| row["container"].ends_with(thread));
        own.sorted_by(|a, b| time(a).total_cmp(&time(b))).collect()
    }

    /// The bytes that a thread gave to each collective that has data, and got from it.
    fn volumes(&self, thread: &str) -> Vec<String> {
        let parts = self.of_thread("collectives", thread);
        let with_data = parts.iter().filter(|part| !part["bytes_sent"].is_empty());
        with_data.map(|part| format!("{}/{}", part["bytes_sent"], part["bytes_received"])).collect()
    }

    /// Each as its act, `>` and its peer, its bytes, and `@` and its displacement, where it has those.
    fn accesses(&self, thread: &str) -> Vec<String> {
        let describe = |row: &Row| {
            let peer = Some(&row["peer"]).filter(|peer| !peer.is_empty()).map(|peer| format!(">{peer}"));
            let sizes =
                [(" ", "bytes"), ("@", "displacement")].into_iter().filter(|(_, name)| row[*name] != "0");
            let sizes = sizes.map(|(mark, name)| format!("{mark}{}", row[name])).join("");
            format!("{}{}{sizes}", row["act"], peer.unwrap_or_default())
        };
        let rows = self.of_thread("operations", thread);
        rows.iter().filter(|row| row["act"] != "Expose").map(describe).collect()
    }

    fn files(&self) -> Vec<String> {
        let names = self.rows("communicators").into_iter().map(|row| row["file"].clone());
        names.filter(|name| !name.is_empty()).collect()
    }

    /// How many polls of a thread failed beneath a function, by the line that called it.
    fn failures(&self, thread: &str, function: &str) -> BTreeMap<usize, u64> {
        let states = self.of_thread("states", thread);
        let mut counts = BTreeMap::new();
        for poll in self.of_thread("polls", thread) {
            let is_around = |state: &&Row| {
                (number(state, "start")..number(state, "end")).contains(&number(&poll, "time"))
            };
            if let Some(state) = states.iter().filter(|state| state["value"] == function).find(is_around) {
                *counts.entry(number(state, "line") as usize).or_default() +=
                    number(&poll, "failures") as u64;
            }
        }
        counts
    }
}

/// What each rank of `data.c` gives and gets. A dash stands for no part in it.
const VOLUMES: [(&str, [&str; 3]); 29] = [
    ("Bcast", ["0/8", "8/0", "0/8"]),
    ("Reduce", ["12/0", "12/0", "12/12"]),
    ("Gather", ["4/12", "4/0", "4/0"]),
    ("Gatherv", ["4/24", "8/0", "12/0"]),
    ("Scatter", ["24/8", "0/8", "0/8"]),
    ("Scatterv", ["12/2", "0/4", "0/6"]),
    ("Allreduce", ["20/20"; 3]),
    ("Allgather", ["4/12"; 3]),
    ("Allgatherv", ["4/24", "8/24", "12/24"]),
    ("Alltoall", ["24/24"; 3]),
    ("Alltoallv", ["24/12", "24/24", "24/36"]),
    ("Alltoallv in place", ["12/12"; 3]),
    ("Alltoallw in place", ["6/6"; 3]),
    ("Alltoallw", ["7/3", "7/6", "7/12"]),
    ("Reduce_scatter", ["24/4", "24/8", "24/12"]),
    ("Reduce_scatter_block", ["24/8"; 3]),
    ("Scan", ["4/4"; 3]),
    ("Exscan", ["4/0", "4/4", "4/4"]),
    ("Gather across", ["12/0", "12/0", "0/24"]),
    ("Allgather across", ["4/4", "4/4", "4/8"]),
    ("Reduce_scatter_block across", ["8/4", "8/4", "8/8"]),
    ("Bcast across", ["-", "20/0", "0/20"]),
    ("Reduce across", ["-", "0/24", "24/0"]),
    ("Gatherv across", ["-", "0/4", "4/0"]),
    ("Scatterv across", ["-", "2/0", "0/2"]),
    ("Neighbor_alltoallv", ["8/4", "12/12", "4/8"]),
    ("Neighbor_allgather", ["24/24", "12/12", "12/12"]),
    ("Neighbor_alltoallw", ["0/2", "1/0", "2/1"]),
    ("Allgatherv_c", ["1/6", "2/6", "3/6"]),
];
/// Blocking, non-blocking and persistent.
const FORMS: usize = 3;

#[test]
#[ignore = "needs MPI"]
fn each_form_of_each_collective_has_its_bytes_and_ignored_arguments_are_not_read() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/data.c").record("", mpi, 3, "./app").ok();
        let tables = Tables::of(&bench, "--strict run");
        for rank in 0..3 {
            let found = tables.volumes(&format!("rank-{rank}"));
            let expected = Vec::from_iter(VOLUMES.iter().filter(|(_, volumes)| volumes[rank] != "-"));
            for ((name, volumes), forms) in expected.iter().zip(found.chunks(FORMS)) {
                assert_eq!(forms, [volumes[rank]; FORMS], "{mpi}: {name} on rank {rank}");
            }
            assert_eq!(found.len(), FORMS * expected.len(), "{mpi}: rank {rank}");
        }
        let line = "GiveToNeighbour>1 8, TakeFromNeighbour>1 4";
        let star =
            "GiveToNeighbour>1 12, GiveToNeighbour>2 12, TakeFromNeighbour>1 12, TakeFromNeighbour>2 12";
        let edges = [[line; FORMS], [star; FORMS], ["TakeFromNeighbour>2 2"; FORMS]];
        assert_eq!(tables.accesses("rank-0").join(", "), edges.concat().join(", "), "{mpi}");
    }
}

/// What `accesses.c` does, on three ranks.
#[track_caller]
fn assert_has_all_accesses(tables: &Tables, label: &str) {
    // The sample's recorder did not tell `MPI_NO_OP` from other operators.
    let peek = if label == "the sample" { "Fetch" } else { "Get" };
    let origin = [
        "Put>0 4@10, Get>0 8@20, Accumulate>0 12@30",
        &format!("ExclusiveLock>0, {peek}>0 16@40, Flush>0, Fetch>0 2@50, Fetch>0 8@60"),
        "SharedLock, Put>0 20@70, Get>0 24@80, Accumulate>0 28@90, Fetch>0 32@100, Flush",
        "Start>0, Complete>0, Start>0, Complete>0",
        "Write 11, Write 12@100, Write 13@200, Read 14, Read 15@5",
    ];
    assert_eq!(tables.accesses("rank-2").join(", "), origin.join(", "), "{label}");
    assert_eq!(
        tables.accesses("rank-0").join(", "),
        ["Post>1, Post>2, Wait>1, Wait>2"; 2].join(", "),
        "{label}"
    );
    assert_eq!(tables.files(), ["results.dat"], "{label}");
    assert_eq!(tables.volumes("rank-1"), ["36/36"], "{label}");
    assert_eq!(Vec::from_iter(tables.failures("rank-1", "MPI_Iprobe").into_values()), [5], "{label}");

    let states = tables.of_thread("states", "rank-2");
    let ending_call = |operation: Row| {
        let call = states.iter().rfind(|state| state["end"] == operation["end"]);
        call.unwrap()["value"].clone()
    };
    let waited_for = tables.of_thread("operations", "rank-2").into_iter();
    let waited_for =
        waited_for.filter(|row| ending_call(row.clone()) == "MPI_Wait").map(|row| row["bytes"].clone());
    assert_eq!(Vec::from_iter(waited_for), ["20", "24", "28", "32", "13"], "{label}");
}

#[test]
#[ignore = "needs MPI"]
fn each_access_has_its_target_or_file_and_its_bytes() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/accesses.c").record("", mpi, 3, "./app").ok();
        assert_has_all_accesses(&Tables::of(&bench, "--strict run"), mpi);
    }
}

#[test]
fn the_sample_of_format_2_keeps_its_accesses_polls_and_bytes() {
    let bench = Bench::new();
    let tables = Tables::of(&bench, "--strict $PROJECT/tests/formats/recording-2");
    assert_has_all_accesses(&tables, "the sample");
    let spin = tables.of_thread("polls", "rank-0").pop().unwrap();
    assert!(spin["has_succeeded"] == "true" && number(&spin, "failures") > 0.0, "{spin:?}");
}

#[test]
#[ignore = "needs MPI"]
fn failed_polls_are_counted_at_their_sites_and_only_a_spin_is_waiting() {
    const SOURCE: &str = "tests/programs/spins.c";
    const DELAY: f64 = 0.2;
    let spins = [
        "at_one_site",
        "at_two_sites",
        "among_null_requests",
        "for_some",
        "between_sleeps",
        "between_short_sleeps",
    ];
    let others = ["between_work", "between_long_sleeps", "between_work_and_sleeps"];
    let bench = Bench::new();
    for mpi in all() {
        let printed = bench.compile(mpi, SOURCE).record("", mpi, 2, &format!("./app {}", DELAY * 1e3)).ok();
        let (tables, waits) = (Tables::of(&bench, "--strict run"), bench.json("waits run"));
        for (way, count) in spins.into_iter().chain(others).zip_eq(printed.lines()) {
            assert_eq!(
                tables.failures("rank-0", way).values().sum::<u64>().to_string(),
                count,
                "{mpi} {way}"
            );
            let waited =
                crate::record_waits::beneath(&waits["waiting"], way).map(|own| own["time"].as_f64().unwrap());
            let waited = waited.sum::<f64>();
            assert_eq!(waited > DELAY / 2.0, spins.contains(&way), "{mpi} {way}: {waited}");
        }
        let by_line = tables.failures("rank-0", "test");
        let [first, second] = ["first site", "second site"].map(|text| by_line[&line_of(SOURCE, text)]);
        assert!(first == second || first == second + 1, "{mpi}: {by_line:?}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn the_polls_of_a_rank_that_is_killed_among_them_are_kept() {
    const SOURCE: &str = "tests/programs/trouble.c";
    let (bench, line) = (Bench::new(), line_of(SOURCE, "MPI_Iprobe"));
    for mpi in BOTH {
        bench.shell("rm -rf run").ok();
        assert_ne!(bench.compile(mpi, SOURCE).record("", mpi, 2, "./app polling").status, Some(0));
        assert_eq!(
            Tables::of(&bench, "run").failures("rank-0", "MPI_Iprobe"),
            [(line, 1000)].into(),
            "{mpi}"
        );
        let state = &bench.json("summary run")["recording"]["unfinished"][0]["state"];
        assert_eq!(state, &format!("polling with MPI_Iprobe at trouble.c:{line}"), "{mpi}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn each_thread_has_its_own_facts() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/threads.c").record("", mpi, 2, "./app").ok();
        let tables = Tables::of(&bench, "--strict run");
        for (rank, peer) in [(0, 1), (1, 0)] {
            let facts = |thread| {
                let thread = &format!("rank-{rank}/thread-{thread}");
                let polls = tables.failures(thread, "MPI_Iprobe").into_values().sum::<u64>();
                (polls, tables.volumes(thread), tables.accesses(thread))
            };
            let expected = [1, 2].map(|number| {
                let bytes = 4 * number;
                (
                    10 * number,
                    vec![format!("{bytes}/{bytes}"); 50],
                    vec![format!("Put>{peer} {bytes}@{number}")],
                )
            });
            // Threads are numbered in the order of their first calls.
            assert_eq!(Vec::from_iter([1, 2].map(facts).into_iter().sorted()), expected, "{mpi}");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn each_binding_for_fortran_gives_the_same_facts() {
    const SOURCE: &str = "tests/programs/facts.F90";
    let bench = Bench::new();
    let polls = BTreeMap::from([(line_of(SOURCE, "each time"), 3), (line_of(SOURCE, "but the first"), 2)]);
    for mpi in all() {
        // Modules fit only the compiler that made them, so conda-forge's are left out.
        for binding in 1..=if BOTH.contains(&mpi) { 3 } else { 1 } {
            bench.compile_with(mpi, "mpifort", &format!("-DBINDING={binding} $PROJECT/{SOURCE}"));
            bench.record("", mpi, 2, "./app").ok();
            let (tables, label) = (Tables::of(&bench, "--strict run"), format!("{mpi}, binding {binding}"));
            let ranks = ["rank-0", "rank-1"];
            assert_eq!(
                ranks.map(|rank| tables.volumes(rank)),
                [["4/12", "12/0"], ["8/12", "12/24"]],
                "{label}"
            );
            assert_eq!(ranks.map(|rank| tables.accesses(rank)), [["Put>1 20@3"], ["Write 28@40"]], "{label}");
            assert_eq!(tables.files(), ["numbers.dat"], "{label}");
            assert_eq!(tables.failures("rank-0", "MPI_Iprobe"), polls, "{label}");
        }
    }
}

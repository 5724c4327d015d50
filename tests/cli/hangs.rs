//! Jobs with a planted hang, and living ones that must not be taken for such.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::{BOTH, Bench, OPEN_MPI, launcher, line_of};
use crate::program::{corpus, eventually, items};
use crate::server::Server;
use crate::stepped::{assert_has, findings};

const SOURCE: &str = "tests/programs/stuck.c";

/// Asks the running job until the answer is `enough`, then kills it, and returns what its recording says.
fn watched(
    bench: &Bench,
    mpi: &str,
    ranks: usize,
    arguments: &str,
    enough: impl Fn(&Value) -> bool,
) -> Value {
    let job = format!("exec ranklens record -o run -- {} ./app {arguments}", launcher(mpi, ranks));
    fs::remove_dir_all(bench.path("run")).ok();
    let script =
        format!("({job}) >/dev/null 2>&1 & until [ -e stop ]; do sleep 0.05; done; kill $!; wait; rm stop");
    std::thread::scope(|scope| {
        scope.spawn(|| bench.shell(&script));
        // Another test's job may come first.
        while !bench.path("run").exists() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        let answer = || serde_json::from_str(&bench.shell("ranklens summary --json run").out).ok();
        let is_over = |answer: &Value| enough(answer) || answer["end"].as_f64() > Some(20.0);
        let has_come = eventually(|| answer().as_ref().is_some_and(is_over));
        fs::write(bench.path("stop"), "").unwrap();
        assert!(has_come, "{arguments}: {:?}", answer().as_ref().map(findings));
    });
    let summary = bench.json("summary run");
    assert_is_shown(&Server::of([bench.path("run")]), &summary["hang"]);
    summary
}

/// A hang's finding leads to its page, which marks its culprits. That of another early end leads to a last call.
fn assert_is_shown(server: &Server, hang: &Value) {
    let address = &server.json("api/findings")[0]["evidence"]["address"];
    if hang["is_stuck"] != true {
        return assert!(address["call"].is_string(), "{address}");
    }
    assert_eq!(address["page"], "hang");
    let parties = &server.json("api/hang")["parties"];
    for culprit in hang["culprits"].as_array().unwrap() {
        let is_own = |party: &&Value| party["name"] == format!("rank {culprit}");
        let party = parties.as_array().unwrap().iter().find(is_own);
        assert!(
            party.is_some_and(|own| own["is_culprit"] == true && own["address"].is_object()),
            "{parties}"
        );
    }
}

/// All four ranks but a culprit have come to wait.
fn has_stood(answer: &Value) -> bool {
    answer["hang"]["time"].as_f64() > Some(0.6) && answer["hang"]["waits"].get(2).is_some()
}

fn verdict(answer: &Value) -> Value {
    json!([answer["hang"]["kind"], answer["hang"]["culprits"]])
}

#[test]
#[ignore = "needs MPI"]
fn each_planted_fault_has_its_kind_and_its_culprits() {
    let away = format!("blocked in dawdle (stuck.c:{})", line_of(SOURCE, "usleep((useconds_t)"));
    let cases = [
        ("cycle", json!(["deadlock", [1, 3]]), "a deadlock. Rank 1 waits in"),
        ("sends", json!(["deadlock", [1, 3]]), "MPI_Send"),
        ("crossed", json!(["deadlock", [3]]), "MPI_Barrier"),
        ("tag", json!(["mismatch", [1, 3]]), "has tag 91"),
        ("communicator", json!(["mismatch", [1, 3]]), "is in another communicator"),
        ("collective", json!(["mismatch", [3]]), "rank 3 calls MPI_Bcast"),
        ("root", json!(["mismatch", [3]]), "with root 1, where ranks 0-2"),
        ("skip", json!(["absent", [3]]), "without sending it"),
        ("gather", json!(["absent", [3]]), "one fewer than the others"),
        ("listeners", json!(["deadlock", [1, 3]]), "a deadlock"),
        ("end", json!(["absent", [3]]), "has gone on to MPI_Finalize"),
        ("any", json!(["absent", [3]]), &away),
    ];
    let benches = BOTH.map(|mpi| (mpi, Bench::new()));
    benches.iter().for_each(|(mpi, bench)| _ = bench.compile(mpi, SOURCE));
    for (seed, (fault, expected, words)) in cases.into_iter().enumerate() {
        let (mpi, bench) = &benches[seed % 2];
        let found = watched(bench, mpi, 4, &format!("{seed} {fault} 3 1"), has_stood);
        assert_eq!(
            (verdict(&found), findings(&found).len()),
            (expected, 1),
            "{fault}: {:?}",
            findings(&found)
        );
        assert_has(findings(&found)[0], &[words]);
    }
    let bench = &benches[1].1;
    let hang = &bench.json("summary run")["hang"];
    assert_eq!([&hang["waits"][1]["for"], &hang["waits"][1]["any_of"]], [&json!([0, 2, 3]), &json!(true)]);
    let part = bench.json("summary run --rank 0");
    assert_eq!(&part["hang"], hang);
    assert_has(findings(&part)[0], &["said of the whole run"]);
    for (format, copy) in [("parquet", "tables"), ("paje", "copy.trace"), ("chrome", "copy.json")] {
        bench.shell(&format!("ranklens convert run --to {format} -o {copy}")).ok();
        assert_eq!(verdict(&bench.json(&format!("summary {copy}"))), json!(["absent", [3]]), "{format}");
    }
    // What is left out must not get the blame.
    bench.shell("ranklens convert run --to parquet --rank 0-2 -o part && rm run/rank-3.*").ok();
    assert_eq!([&bench.json("summary part")["hang"], &bench.json("summary run")["hang"]], [&Value::Null; 2]);
}

#[test]
#[ignore = "needs MPI"]
fn a_call_too_many_is_told_from_the_others_of_its_line() {
    let (bench, source) = (Bench::new(), "tests/programs/extra_sum.c");
    bench.compile(OPEN_MPI, source);
    let found = watched(&bench, OPEN_MPI, 2, "", |answer| answer["hang"]["time"].as_f64() > Some(0.6));
    assert_has(findings(&found)[0], &[&format!("via extra_sum.c:{}", line_of(source, "the extra one"))]);
}

#[test]
#[ignore = "needs MPI"]
fn a_slow_job_a_busy_poller_and_an_abort_are_no_hangs() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, SOURCE);
    for (fault, seconds) in [("slow", 2.5), ("busy", 1.5)] {
        let has_lived = |answer: &Value| !answer["hang"].is_null() || answer["end"].as_f64() > Some(seconds);
        let found = watched(&bench, OPEN_MPI, 5, &format!("1 {fault} 0 1"), has_lived);
        assert_eq!(found["hang"], Value::Null, "{:?}", findings(&found));
    }
    bench.record("", OPEN_MPI, 2, "./app 1 abort 1 0");
    let found = bench.json("summary run");
    assert_has(findings(&found)[0], &["The job did not finish: rank 1 called MPI_Abort (stuck.c:"]);
    assert_eq!(found["hang"], Value::Null);
}

#[test]
#[ignore = "needs MPI"]
fn corpus_mismatches_are_reported_in_a_job_that_ends() {
    let (bench, source) = (Bench::new(), corpus("programs/mismatch.c"));
    bench.compile(OPEN_MPI, source.to_str().unwrap());
    for (case, words) in [("op", "MPI_Reduce (mismatch.c:7)"), ("root", "with root 1")] {
        bench.record("", OPEN_MPI, 2, &format!("./app {case}")).ok();
        let found = bench.json("summary run");
        assert_eq!(
            (verdict(&found), &found["hang"]["is_stuck"]),
            (json!(["mismatch", [0, 1]]), &json!(false))
        );
        assert_has(findings(&found)[0], &[words]);
    }
}

/// A file of version 1 whose rank stays in a receive from a peer, or else in a barrier.
fn stuck_rank(rank: u32, ranks: u32, peer: Option<u32>) -> Vec<u8> {
    let mut bytes = [b"ranklens-rec".to_vec(), [1, rank, ranks].map(u32::to_le_bytes).concat()].concat();
    bytes.resize(128, 0);
    let mut record = |code: u8, text: &str, numbers: &[u32]| {
        bytes.push(code);
        bytes.extend((!text.is_empty()).then_some(2 * text.len() as u8).into_iter().chain(text.bytes()));
        for mut zigzag in numbers.iter().map(|number| 2 * number) {
            while zigzag > 127 {
                bytes.push(zigzag as u8 | 128);
                zigzag >>= 7;
            }
            bytes.push(zigzag as u8);
        }
    };
    record(2, if peer.is_some() { "MPI_Recv" } else { "MPI_Barrier" }, &[0]);
    record(3, "", &[0, 1000]);
    match peer {
        Some(peer) => record(9, "", &[0, peer, 7]),
        None => record(12, "", &[0, 0]),
    }
    bytes
}

#[test]
fn ten_thousand_ranks_fold_into_a_few_lines() {
    const RANKS: u32 = 10_000;
    let summary = |peer: fn(u32) -> Option<u32>| {
        let bench = Bench::new();
        (0..RANKS).for_each(|rank| {
            fs::write(bench.path(&format!("rank-{rank}.0.events")), stuck_rank(rank, RANKS, peer(rank)))
                .unwrap()
        });
        let parties = Server::of([bench.path(".")]).json("api/hang")["parties"].take();
        (bench.json("summary ."), bench.shell("ranklens summary .").ok(), parties)
    };
    // Half wait in a chain that ends in a cycle, and the others in a barrier for all of those.
    let (found, text, parties) =
        summary(|rank| (rank < RANKS / 2).then(|| if rank == 0 { 1 } else { rank - 1 }));
    assert_eq!(
        (verdict(&found), items(&found["hang"]["waits"], "rank").len()),
        (json!(["deadlock", [0, 1]]), 10_000)
    );
    assert_eq!(found["hang"]["waits"][9999]["others"], 4900);
    assert!(text.contains("Ranks 2-9999 are held up by that") && text.lines().count() < 50, "{text}");
    assert_eq!(items(&parties, "name"), ["rank 0", "rank 1", "ranks 5000-9999", "ranks 2-4999"]);

    let (found, text, parties) = summary(|rank| Some((rank + 1) % RANKS));
    assert_has(findings(&found)[0], &["Ranks 0-9999 wait in MPI_Recv, rank 0 for rank 1 and so on"]);
    assert!(text.lines().count() < 50, "{text}");
    assert_eq!([&parties[5]["name"], &parties[5]["awaits"]], [&json!("ranks 5-9999"), &json!([0, 5])]);
}

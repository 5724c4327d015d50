//! OTF2, against its own library and `otf2-print`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::mpi::Bench;
use crate::program::{corpus, items, ranklens_on, run};

pub fn table(folder: &Path, name: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(folder.join(name).with_extension("csv"))
        .unwrap()
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

/// Every enter, leave, send and receive, as (tick, what), must be the same for both.
fn assert_agrees(archive: &Path) {
    let anchor = archive
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.extension().is_some_and(|own| own == "otf2"))
        .unwrap();
    let printed = run(Command::new("otf2-print").arg("-A").arg(&anchor), "").ok();
    let after = |line: &str, label: &str| {
        line.split_once(label).unwrap().1.split([',', ' ', '\n']).next().unwrap().parse::<i64>().unwrap()
    };
    let (rate, offset) = (after(&printed, "Ticks per Seconds: ") as f64, after(&printed, "Global Offset: "));
    let (mut calls, mut sends, mut receives) = (Vec::new(), Vec::new(), Vec::new());
    for line in printed.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let tick = || words[2].parse::<i64>().unwrap() - offset;
        let message = || (tick(), format!("{} {}", after(line, "Tag: "), after(line, "Length: ")));
        match words.first().copied() {
            Some(kind @ ("ENTER" | "LEAVE")) => calls.push((
                tick(),
                format!("{kind} {}", line.split_once('"').unwrap().1.rsplit_once('"').unwrap().0),
            )),
            Some("MPI_SEND" | "MPI_ISEND") => sends.push(message()),
            Some("MPI_RECV" | "MPI_IRECV") => receives.push(message()),
            _ => {}
        }
    }
    let out = tempfile::tempdir().unwrap();
    ranklens_on(&format!("convert --to csv -o {}", out.path().display()), archive).ok();
    let tick = |time: &String| (time.parse::<f64>().unwrap() * rate).round() as i64;
    let ends = |row: &BTreeMap<String, String>| {
        [("start", "ENTER"), ("end", "LEAVE")].map(|(column, kind)| {
            (tick(&row[column]), format!("{kind} {}", row["value"].trim_start_matches('\'')))
        })
    };
    let mut ours = Vec::from_iter(table(out.path(), "states").iter().flat_map(ends));
    let links = table(out.path(), "links");
    let [mut started, mut ended] = ["start", "end"].map(|column| {
        Vec::from_iter(
            links.iter().map(|row| (tick(&row[column]), format!("{} {}", row["tag"], row["bytes"]))),
        )
    });
    [&mut calls, &mut ours, &mut sends, &mut receives, &mut started, &mut ended]
        .into_iter()
        .for_each(|list| list.sort());
    // A region that is never left has an end only for us.
    let entered = |list: &[(i64, String)]| list.iter().filter(|call| call.1.starts_with("ENTER")).count();
    assert_eq!(
        (calls.iter().find(|call| ours.binary_search(call).is_err()), entered(&calls)),
        (None, entered(&ours)),
        "{archive:?}"
    );
    assert!(
        ended == receives && started.iter().all(|send| sends.binary_search(send).is_ok()),
        "{archive:?}: {} of {}",
        ended.len(),
        receives.len()
    );
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_archives_agree_with_otf2_print() {
    let archives = Vec::from_iter(corpus("otf2").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(archives.len() >= 14);
    for archive in archives {
        assert_agrees(&archive);
        crate::convert::assert_round_trips(&archive);
    }
}

#[test]
#[ignore = "needs OTF2's library"]
fn an_archive_of_many_chunks_is_read_whole_or_as_far_as_it_goes() {
    let bench = Bench::new();
    bench.shell("/usr/bin/python3 $PROJECT/tests/programs/write_otf2.py run 3 2500; mv run/traces.otf2 run/other.otf2").ok();
    let summary = bench.json("summary --strict run/other.otf2");
    assert_eq!([&summary["counts"]["links"], &summary["counts"]["variables"]], [7500, 3]);
    assert_eq!(
        [&summary["messages"][0]["from"], &summary["messages"][0]["to"]],
        ["node-1/process 0/thread", "node-1/process 2/thread"]
    );
    bench.shell("mv run/other.otf2 run/traces.otf2; ranklens convert run --to csv -o tables").ok();
    assert_eq!(
        Vec::from_iter(
            table(&bench.path("tables"), "collectives")
                .iter()
                .map(|row| format!("{} {}", row["pattern"], row["member"]))
        ),
        ["Barrier 2", "Barrier 1", "Barrier 0"]
    );
    assert_agrees(&bench.path("run"));

    let cut = fs::read(bench.path("run/traces/1.evt")).unwrap()[..300_000].to_vec();
    fs::write(bench.path("run/traces/1.evt"), cut).unwrap();
    fs::remove_file(bench.path("run/traces/2.evt")).unwrap();
    assert_eq!(
        json!(Vec::from_iter(
            items(&bench.json("summary run")["problems"], "kind")
                .into_iter()
                .filter(|kind| **kind != "never-left")
        )),
        json!(["unmatched-message", "damaged-chunk", "unreadable-file"])
    );
}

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

/// An enter, a leave, a send or a receive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    what: String,
    tick: i64,
}

/// The events of each location that has any, and the ticks per second.
fn printed_events(archive: &Path) -> (Vec<Vec<Event>>, f64) {
    let mut paths = archive.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let anchor = paths.find(|path| path.extension().is_some_and(|own| own == "otf2")).unwrap();
    let printed = run(Command::new("otf2-print").arg("-A").arg(&anchor), "").ok();
    let after = |line: &str, label: &str| {
        line.split_once(label).unwrap().1.split([',', ' ', '\n']).next().unwrap().parse::<i64>().unwrap()
    };
    let offset = after(&printed, "Global Offset: ");
    let mut locations = BTreeMap::<u64, Vec<Event>>::new();
    for line in printed.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let message = |kind| format!("{kind} {} {}", after(line, "Tag: "), after(line, "Length: "));
        let what = match words.first().copied() {
            Some(kind @ ("ENTER" | "LEAVE")) => {
                format!("{kind} {}", line.split_once('"').unwrap().1.rsplit_once('"').unwrap().0)
            }
            Some("MPI_SEND" | "MPI_ISEND") => message("SEND"),
            Some("MPI_RECV" | "MPI_IRECV") => message("RECEIVE"),
            _ => continue,
        };
        let tick = words[2].parse::<i64>().unwrap() - offset;
        locations.entry(words[1].parse().unwrap()).or_default().push(Event { what, tick });
    }
    (locations.into_values().collect(), after(&printed, "Ticks per Seconds: ") as f64)
}

/// In the same order of locations.
fn our_events(archive: &Path, rate: f64) -> Vec<Vec<Event>> {
    let out = tempfile::tempdir().unwrap();
    ranklens_on(&format!("convert --to csv -o {}", out.path().display()), archive).ok();
    let mut containers = BTreeMap::<u32, Vec<Event>>::new();
    let mut add = |container: &str, time: &str, what| {
        let tick = (time.parse::<f64>().unwrap() * rate).round() as i64;
        containers.entry(container.parse().unwrap()).or_default().push(Event { what, tick });
    };
    for row in table(out.path(), "states") {
        let name = row["value"].trim_start_matches('\'');
        add(&row["container_id"], &row["start"], format!("ENTER {name}"));
        add(&row["container_id"], &row["end"], format!("LEAVE {name}"));
    }
    for row in table(out.path(), "links") {
        add(&row["sender_id"], &row["start"], format!("SEND {} {}", row["tag"], row["bytes"]));
        add(&row["receiver_id"], &row["end"], format!("RECEIVE {} {}", row["tag"], row["bytes"]));
    }
    containers.into_values().collect()
}

/// How many ticks later we have each event of a location than `otf2-print` has.
fn shifts(mut theirs: Vec<Event>, mut ours: Vec<Event>) -> Vec<i64> {
    theirs.sort();
    ours.sort();
    let mut shifts = Vec::new();
    for printed in theirs.chunk_by(|a, b| a.what == b.what) {
        let what = &printed[0].what;
        let start = ours.partition_point(|event| event.what < *what);
        let own = Vec::from_iter(ours.drain(start..ours.partition_point(|event| event.what <= *what)));
        // A send without a receive makes no link, and a region that is never left has an end only for us.
        let is_excused = what.starts_with(if own.is_empty() { "SEND" } else { "LEAVE" });
        assert!(
            own.len() == printed.len() || is_excused && (own.is_empty() || own.len() > printed.len()),
            "{what}"
        );
        shifts.extend(own.iter().zip(printed).map(|(own, printed)| own.tick - printed.tick));
    }
    assert_eq!(ours.iter().find(|event| !event.what.starts_with("LEAVE")), None);
    shifts
}

/// Every event must be the same for both, but for a correction of the clocks that we have stated.
fn assert_agrees(archive: &Path) {
    let (theirs, rate) = printed_events(archive);
    let ours = our_events(archive, rate);
    assert_eq!(theirs.len(), ours.len(), "{archive:?}");
    let summary = ranklens_on("summary --json", archive).json();
    let skew = summary["problems"].as_array().unwrap().iter().find(|problem| problem["kind"] == "clock-skew");
    let stated = |label: &str| {
        let Some(skew) = skew else { return 0 };
        let figure = skew["cause"].as_str().unwrap().split_once(label).unwrap().1.split(' ').next().unwrap();
        ((figure.parse::<f64>().unwrap() + 0.1) * 1e-6 * rate) as i64
    };
    let (apart, doubt) = (stated("up to "), stated("within "));
    for shifts in theirs.into_iter().zip(ours).map(|(theirs, ours)| shifts(theirs, ours)) {
        let (least, most) = (shifts.iter().min().unwrap(), shifts.iter().max().unwrap());
        assert!(
            most - least <= doubt && least.abs().max(*most) <= apart + doubt,
            "{archive:?}: {least} to {most}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_archives_agree_with_otf2_print() {
    let archives = Vec::from_iter(corpus("otf2").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(archives.len() >= 14);
    for archive in archives {
        assert_agrees(&archive);
        crate::copies::assert_round_trips(&archive);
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

    bench.shell("cp -r run other; rm -f other/traces/0.def; mkdir other/traces/0.def").ok();
    assert_eq!(items(&bench.json("summary other")["problems"], "kind"), ["unreadable-file"]);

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

/// An archive of one location for each list of events, as names and contents. Regions 0 and 1 are defined.
pub fn archive(locations: &[Vec<u8>]) -> Vec<(String, Vec<u8>)> {
    let chunk = |records: &[u8]| [&[3, 0x42][..], &[0; 16], records, &[2]].concat();
    let size = (1_u64 << 24).to_le_bytes();
    let anchor = [&b"\x03\x42OTF2\0\x03\x02\x03\0\0"[..], &size, &size, &[1, 1]].concat();
    // The clock, two strings and two regions.
    let mut definitions =
        b"\x05\x03\x01\x01\0\x0A\x03\0f\0\x0A\x04\x01\x01g\0\x0F\x02\0\0\x0F\x04\x01\x01\x01\x01".to_vec();
    let mut files = vec![("a.otf2".into(), anchor)];
    for (id, events) in (0..).zip(locations) {
        definitions.extend([14, 6, 1, id, 0, 1, 0, 0]);
        files.push((format!("a/{id}.evt"), chunk(events)));
    }
    files.push(("a.def".into(), chunk(&definitions)));
    files
}

pub const ENTER: [&[u8]; 2] = [&[12, 0], &[12, 1, 1]];
pub const LEAVE: [&[u8]; 2] = [&[13, 0], &[13, 1, 1]];

pub fn at_time(tick: u64) -> Vec<u8> {
    [&[5], &tick.to_le_bytes()[..]].concat()
}

#[test]
fn regions_beyond_a_limit_are_skipped_and_counted() {
    let deep = [ENTER[0].repeat(1_000_002), LEAVE[0].repeat(1_000_002), ENTER[1].into(), LEAVE[1].into()];
    let overlapping =
        [ENTER[0].repeat(1003), ENTER[1].into(), at_time(1), LEAVE[0].repeat(1003), LEAVE[1].into()];
    for (events, states, skipped) in [(deep.concat(), 1_000_001, 2), (overlapping.concat(), 1001, 3)] {
        let summary = ranklens_on("summary --json", crate::damage::folder_of(&archive(&[events]))).json();
        let problem = summary["problems"].as_array().unwrap().last().unwrap();
        assert_eq!(
            json!([summary["counts"]["states"], problem["kind"], problem["count"]]),
            json!([states, "too-deep", skipped])
        );
    }
}

#[test]
fn a_leave_finds_its_region_however_far_out_that_is() {
    let events = [ENTER[1].into(), ENTER[0].repeat(5000), at_time(1), LEAVE[1].into(), LEAVE[0].repeat(5000)];
    let summary =
        ranklens_on("summary --json", crate::damage::folder_of(&archive(&[events.concat()]))).json();
    assert_eq!(
        json!([items(&summary["problems"], "kind"), items(&summary["problems"], "count")]),
        json!([["bad-nesting"], [1]])
    );
}

#[test]
fn an_archive_that_is_stored_in_another_way_is_refused_with_the_reason() {
    for (codes, reason) in [([2, 1], "SIONlib"), ([1, 2], "compressed by OTF2"), ([7, 1], "damaged")] {
        let mut files = archive(&[Vec::new()]);
        *files[0].1.last_chunk_mut().unwrap() = codes;
        ranklens_on("summary", crate::damage::folder_of(&files)).fails_with(1, reason);
    }
}

#[test]
#[ignore = "needs OTF2's library"]
fn each_instance_of_a_metric_is_a_variable_of_its_own() {
    let bench = Bench::new();
    bench.shell("/usr/bin/python3 $PROJECT/tests/programs/write_metrics.py run").ok();
    bench.shell("ranklens convert run --to csv -o tables").ok();
    let rows = table(&bench.path("tables"), "variables");
    let steps = rows.iter().map(|row| (&*row["type"], row["value"].parse::<f64>().unwrap()));
    assert_eq!(
        Vec::from_iter(steps),
        [("power", 10.0), ("power", 11.0), ("power", 12.0), ("power (2)", 20.0), ("power (2)", 21.0)]
    );
}

#[test]
#[ignore = "needs OTF2's library"]
fn a_peer_in_an_inter_communicator_is_of_the_other_group() {
    let script = r#"
import _otf2, otf2
from otf2.enums import CollectiveOp, CommFlag, GroupType, Paradigm
with otf2.writer.open("run", timer_resolution=1) as trace:
    define = trace.definitions
    node = define.system_tree_node("node")
    writers = [trace.event_writer(name, group=define.location_group(name, system_tree_parent=node)) for name in "abc"]
    a, b, c = define.locations
    define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=[a, b, c])
    sides = [define.group("", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=m) for m in ([b], [c, a])]
    a, b, c = (writer.handle for writer in writers)
    _otf2.EvtWriter_MpiSend(a, None, 0, 0, 0, 7, 8)
    _otf2.EvtWriter_MpiRecv(b, None, 1, 1, 0, 7, 8)
    _otf2.EvtWriter_MpiSend(b, None, 2, 0, 0, 7, 8)
    _otf2.EvtWriter_MpiRecv(c, None, 3, 0, 0, 7, 8)
    for handle, root in ((a, 2**32 - 2), (b, 1), (c, 2**32 - 3)):
        _otf2.EvtWriter_MpiCollectiveBegin(handle, None, 4)
        _otf2.EvtWriter_MpiCollectiveEnd(handle, None, 5, CollectiveOp.BCAST, 0, root, 0, 0)
    writer = _otf2.Archive_GetGlobalDefWriter(trace.handle)
    _otf2.GlobalDefWriter_WriteInterComm(writer, 0, 0, sides[0]._ref, sides[1]._ref, 2**32 - 1, CommFlag.NONE)
"#;
    let bench = Bench::new();
    run(&mut bench.command("/usr/bin/python3 - && ranklens convert --strict run --to csv -o tables"), script)
        .ok();
    let rows = |name, columns: &[&str]| {
        let row = |row: &BTreeMap<String, String>| {
            Vec::from_iter(columns.iter().map(|&column| &*row[column])).join(" ")
        };
        std::collections::BTreeSet::from_iter(table(&bench.path("tables"), name).iter().map(row))
    };
    assert_eq!(
        json!(rows("links", &["sender", "receiver"])),
        json!(["node/a/a node/b/b", "node/b/b node/c/c"])
    );
    assert_eq!(
        json!(rows("collectives", &["rank", "member", "pattern", "is_root"])),
        json!(["0 1 Loose true", "1 0 Loose false", "2 0 Loose false"])
    );
}

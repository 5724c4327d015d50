//! TAU's traces: a small one whose answers are worked out, in every form, and a real one.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::{corpus, items};
use crate::stepped::assert_has;

const MAIN: u64 = 1;
const WORK: u64 = 2;
const SEND: u64 = 3;
const RECV: u64 = 4;
const ISEND: u64 = 5;
const IRECV: u64 = 6;
const WAITALL: u64 = 7;
const BARRIER: u64 = 8;
const SENT_BYTES: u64 = 9;
const CYCLES: u64 = 10;
const FLUSH: u64 = 11;
const BEGIN: u64 = 12;
const SENDS: u64 = 13;
const RECEIVES: u64 = 14;
/// In the order of those numbers.
const DEFINITIONS: [&str; 14] = [
    r#"TAU_DEFAULT 0 "main [{a "quoted" name.c} {3,0}] " EntryExit"#,
    r#"TAU_USER 0 "_ZN4Grid4workEv [{grid.cpp} {22,0}] " EntryExit"#,
    r#"MPI 0 "MPI_Send()  " EntryExit"#,
    r#"MPI 0 "MPI_Recv()  " EntryExit"#,
    r#"MPI 0 "MPI_Isend()  " EntryExit"#,
    r#"MPI 0 "MPI_Irecv()  " EntryExit"#,
    r#"MPI 0 "MPI_Waitall()  " EntryExit"#,
    r#"MPI 0 "MPI_Barrier()  " EntryExit"#,
    r#"TAUEVENT 0 "Message size sent to all nodes" TriggerValue"#,
    r#"TAUEVENT 1 "PAPI_TOT_CYC" TriggerValue"#,
    r#"TRACER 0 "FLUSH" EntryExit"#,
    r#"TRACER 0 "EV_INIT" none"#,
    r#"TAU_MESSAGE -7 "MESSAGE_SEND" par"#,
    r#"TAU_MESSAGE -8 "MESSAGE_RECV" par"#,
];
/// More than a message's record can hold.
const LARGE: i64 = 0x1234_5678;

#[derive(Clone, Copy)]
struct Record {
    event: u64,
    rank: u16,
    thread: u16,
    parameter: i64,
    second: u64,
}

/// An event, its parameter and its second.
type Event = (u64, i64, u64);

fn call(timer: u64, start: u64, end: u64, within: &[Event]) -> Vec<Event> {
    [&[(timer, 1, start)], within, &[(timer, -1, end)]].concat()
}

fn message(peer: u16, tag: u16, bytes: i64) -> i64 {
    let ([peer, upper_peer], [tag, upper_tag], size) =
        (peer.to_le_bytes(), tag.to_le_bytes(), bytes.to_le_bytes());
    i64::from_le_bytes([size[0], size[1], tag, peer, size[2], size[3] & 3, upper_tag, upper_peer])
}

fn thread(rank: u16, thread: u16, calls: &[Vec<Event>]) -> Vec<Record> {
    let events = [(BEGIN, 3, 0)].into_iter().chain(call(MAIN, 0, 20, &calls.concat()));
    events.map(|(event, parameter, second)| Record { event, rank, thread, parameter, second }).collect()
}

/// The other rank waits 3 s for a message. Rank 0 waits 2 s for it to post a receive, and 4 s in a barrier.
fn threads(other: u16) -> Vec<Vec<Record>> {
    let large_send = [
        (SENT_BYTES, 0, 4),
        (SENT_BYTES, LARGE, 4),
        (SENT_BYTES, 0, 4),
        (SENDS, message(other, 0xabcd, LARGE), 4),
    ];
    let first = [
        call(WORK, 0, 4, &[(CYCLES, 0, 0), (CYCLES, 70, 2), (CYCLES, 90, 4)]),
        call(SEND, 4, 5, &large_send),
        call(SEND, 5, 9, &[(SENDS, message(other, 1, 8), 5)]),
        call(ISEND, 9, 10, &[(SENDS, message(other, 1, 70_000), 9)]),
        call(BARRIER, 12, 17, &[]),
    ];
    let second = [
        call(RECV, 1, 5, &[(RECEIVES, message(0, 0xabcd, LARGE), 5)]),
        call(WORK, 5, 7, &[]),
        call(IRECV, 7, 8, &[]),
        call(IRECV, 8, 9, &[]),
        call(WAITALL, 10, 11, &[(RECEIVES, message(0, 1, 8), 11), (RECEIVES, message(0, 1, 70_000), 11)]),
        call(WORK, 11, 16, &[]),
        call(BARRIER, 16, 17, &[]),
    ];
    vec![thread(0, 0, &first), thread(other, 0, &second), thread(other, 1, &[call(WORK, 2, 3, &[])])]
}

#[derive(Clone, Copy, Default)]
struct Form {
    is_wide: bool,
    is_big_endian: bool,
    /// Is added to the number of each event.
    shift: u64,
}

impl Form {
    fn trace(self, records: &[Record]) -> Vec<u8> {
        let fields = |own: &Record| {
            let (event, padding) = if self.is_wide { (8, 4) } else { (4, 0) };
            let time = 1_700_000_000_000_000 + own.second * 1_000_000;
            let place = [(own.rank.into(), 2), (own.thread.into(), 2), (u64::MAX, padding)];
            [&[(own.event + self.shift, event)][..], &place, &[(own.parameter as u64, 8), (time, 8)]].concat()
        };
        let bytes = |(number, size): (u64, usize)| match self.is_big_endian {
            true => number.to_be_bytes()[8 - size..].to_vec(),
            false => number.to_le_bytes()[..size].to_vec(),
        };
        records.iter().flat_map(fields).flat_map(bytes).collect()
    }

    fn definitions(self) -> String {
        let lines = (1 + self.shift..).zip(DEFINITIONS).map(|(number, line)| format!("{number} {line}\n"));
        format!(
            "14 dynamic_trace_events\n# FunctionId Group Tag \"Name Type\" Parameters\n{}",
            String::from_iter(lines)
        )
    }

    /// Each rank has numbers of its own.
    fn write(self, bench: &Bench, folder: &str, threads: &[Vec<Record>]) {
        fs::create_dir_all(bench.path(folder)).unwrap();
        for records in threads {
            let Record { rank, thread, .. } = records[records.len() - 1];
            let own = Self { shift: self.shift + u64::from(rank), ..self };
            fs::write(bench.path(&format!("{folder}/tautrace.{rank}.0.{thread}.trc")), own.trace(records))
                .unwrap();
            fs::write(bench.path(&format!("{folder}/events.{rank}.edf")), own.definitions()).unwrap();
        }
    }

    fn write_merged(self, bench: &Bench, trace: &str, threads: &[Vec<Record>]) {
        let mut records = threads.concat();
        records.sort_by_key(|record| record.second);
        fs::write(bench.path(trace), self.trace(&records)).unwrap();
        fs::write(bench.path(trace).with_file_name("tau.edf"), self.definitions()).unwrap();
    }
}

fn bench_with(threads: &[Vec<Record>]) -> Bench {
    let bench = Bench::new();
    Form::default().write(&bench, "run", threads);
    bench
}

fn problems(bench: &Bench) -> Vec<String> {
    let summary = bench.json("summary run");
    itertools::sorted(items(&summary["problems"], "kind").iter().map(|kind| kind.as_str().unwrap().into()))
        .collect()
}

/// Some columns of a table, with the cells of each row joined.
fn table(bench: &Bench, name: &str, columns: &str) -> Vec<String> {
    bench.shell("ranklens convert run --to csv --force -o tables").ok();
    let rows = csv::Reader::from_path(bench.path(&format!("tables/{name}.csv"))).unwrap().into_deserialize();
    let cells = |row: std::collections::HashMap<String, String>| {
        Vec::from_iter(columns.split(' ').map(|column| row[column].trim_end_matches(".0"))).join(" ")
    };
    itertools::sorted(rows.map(|row| cells(row.unwrap()))).collect()
}

#[test]
fn calls_messages_and_counters_are_read() {
    let bench = bench_with(&threads(1));
    let (summary, waits) = (bench.json("summary --strict run"), bench.json("waits run"));
    assert_eq!(
        summary["counts"],
        json!({"containers": 4, "states": 16, "links": 3, "events": 0, "variables": 4})
    );
    assert_eq!(
        ["late_sender", "late_receiver", "wait_at_barrier"].map(|kind| &waits["patterns"][kind]),
        [3.0, 2.0, 4.0]
    );
    assert_has(&bench.shell("ranklens waits run").ok(), &["Grid::work"]);
    assert_eq!(
        table(&bench, "links", "start end posted tag bytes"),
        [&format!("4 5 5 {} {LARGE}", 0xabcd), "5 11 7 1 8", "9 11 8 1 70000"]
    );
    assert_eq!(table(&bench, "variables", "start value"), ["0 0", "2 70", &format!("4 {LARGE}"), "4 90"]);
    bench.shell("ranklens convert run --to parquet -o copy").ok();
    assert_eq!(bench.json("waits copy"), waits);
}

#[test]
fn a_high_rank_and_a_communicator_are_decoded() {
    let mut threads = threads(0x1234);
    for record in threads.iter_mut().flatten().filter(|record| record.event >= SENDS) {
        record.parameter |= 37 << 42;
    }
    let bench = bench_with(&threads);
    assert_eq!(table(&bench, "links", "receiver communicator"), ["rank-4660 37"; 3]);
    assert_eq!(bench.json("summary run")["problems"][0]["count"], 4659);
}

#[test]
fn every_form_and_every_file_of_a_run_give_the_same() {
    let (bench, threads) = (bench_with(&threads(1)), threads(1));
    let dump = |path: &str| {
        bench.shell(&format!("ranklens dump {path} | sort; ranklens waits --strict --json {path}")).ok()
    };
    let plain = dump("run");
    for (is_wide, is_big_endian) in [(false, true), (true, false), (true, true)] {
        Form { is_wide, is_big_endian, shift: 60_000 }.write(&bench, "other", &threads);
        assert_eq!(dump("other"), plain);
    }
    Form::default().write_merged(&bench, "run/app.trc", &threads);
    for path in ["run", "run/tautrace.1.0.1.trc", "run/events.0.edf", "run/app.trc", "run/tau.edf"] {
        assert_eq!(dump(path), plain, "{path}");
    }
    let as_saved = format!("\u{feff}{}", Form::default().definitions().replace('\n', " \r\n\r\n"));
    fs::write(bench.path("run/tau.edf"), as_saved).unwrap();
    bench.shell("rm run/tautrace* run/events*; gzip run/* other/*").ok();
    assert_eq!([dump("run"), dump("other")], [plain.clone(), plain]);
    bench.shell("ranklens summary .").fails_with(1, "several runs");
    assert_eq!(bench.json("diff .")["differing_receives"], 0);
    bench
        .shell("ranklens convert other/events.0.edf.gz --to paje --force -o other/events.1.edf.gz")
        .fails_with(2, "input");
}

#[test]
fn records_from_before_the_rank_was_known_are_its_own() {
    let mut threads = threads(1);
    let plain = bench_with(&threads).json("waits run");
    threads[1][..2].iter_mut().for_each(|record| record.rank = u16::MAX);
    assert_eq!(bench_with(&threads).json("waits --strict run"), plain);
}

#[test]
fn a_send_at_the_instant_between_two_calls_stays_with_its_own() {
    let sends = [1, 2].map(|second| call(SEND, second, second + 1, &[(SENDS, message(1, 0, 8), 2)]));
    let receives = [3, 4].map(|second| call(RECV, second, second + 1, &[(RECEIVES, message(0, 0, 8), 4)]));
    let bench = bench_with(&[thread(0, 0, &sends), thread(1, 0, &receives)]);
    assert_eq!(table(&bench, "links", "start end"), ["1 4", "2 5"]);
}

#[test]
fn the_receives_of_one_wait_have_no_order() {
    let sends = [(1, 1), (2, 5)].map(|(tag, at)| call(SEND, at, at + 1, &[(SENDS, message(1, tag, 8), at)]));
    let wait = call(WAITALL, 2, 9, &[(RECEIVES, message(0, 2, 8), 7), (RECEIVES, message(0, 1, 8), 8)]);
    let waits = bench_with(&[thread(0, 0, &sends), thread(1, 0, &[wait])]).json("waits run");
    assert_eq!(waits["waiting"][0]["pattern"], "late_sender");
}

#[test]
fn a_rank_of_an_earlier_run_is_reported() {
    let mut threads = threads(1);
    threads[0].iter_mut().for_each(|record| record.second += 3600);
    assert!(problems(&bench_with(&threads)).contains(&"stale-rank".into()));
}

#[test]
fn a_wait_that_may_have_stood_for_a_send_is_not_judged() {
    let first = [
        call(IRECV, 0, 1, &[]),
        call(ISEND, 1, 2, &[(SENDS, message(1, 1, 8), 1)]),
        call(WAITALL, 2, 9, &[(RECEIVES, message(1, 1, 8), 9)]),
    ];
    let second = [
        call(SEND, 0, 1, &[(SENDS, message(0, 1, 8), 0)]),
        call(RECV, 8, 9, &[(RECEIVES, message(0, 1, 8), 9)]),
    ];
    assert_eq!(bench_with(&[thread(0, 0, &first), thread(1, 0, &second)]).json("waits run")["unjudged"], 7.0);
}

#[test]
fn damage_is_reported() {
    let edited = |edit: &dyn Fn(&mut Vec<Record>)| {
        let mut threads = threads(1);
        edit(&mut threads[0]);
        problems(&bench_with(&threads))
    };
    assert_eq!(edited(&|records| records[3].event = 99), ["bad-record"]);
    assert_eq!(edited(&|records| records[2].event = CYCLES), ["bad-nesting"]);
    assert_eq!(edited(&|records| records[7].second = 3), ["unsorted"]);
    assert_eq!(
        edited(&|records| [2, 6].into_iter().for_each(|at| records[at].event = FLUSH)),
        ["buffer-flush"]
    );
    let after = |line: &str| {
        let bench = bench_with(&threads(1));
        bench.shell(&format!("cd run; {line}")).ok();
        problems(&bench)
    };
    assert_eq!(after("truncate -s -30 tautrace.0.0.0.trc"), ["cut-off"]);
    assert_eq!(after("truncate -s +4096 tautrace.0.0.0.trc"), ["cut-off"]);
    assert_eq!(after("truncate -s -24 tautrace.1.0.1.trc"), ["never-left"]);
    assert_eq!(after("gzip -k tautrace.1.0.0.trc"), ["repeated-thread"]);
    assert_eq!(after("rm tautrace.1.*"), ["missing-rank", "unmatched-message"]);
    for line in ["rm events.0.edf", ": >tautrace.0.0.0.trc"] {
        assert_eq!(after(line), ["missing-rank", "unmatched-message", "unreadable-file"]);
    }
    let bench = bench_with(&threads(1));
    bench.shell("ranklens summary - <run/tautrace.0.0.0.trc").fails_with(1, "name its folder");
    bench
        .shell("mkdir apart; mv run/*.edf apart; ranklens summary run")
        .fails_with(1, "events.0.edf: it is missing");
    bench.shell("ranklens summary apart").fails_with(1, "no trace (.trc)");
}

#[test]
fn no_cut_or_changed_byte_makes_it_fail_badly() {
    let bench = Bench::new();
    Form::default().write_merged(&bench, "tau.trc", &threads(1));
    let whole = fs::read(bench.path("tau.trc")).unwrap();
    for at in (0..whole.len()).step_by(47) {
        let mut changed = whole.clone();
        changed[at] ^= 0x85;
        fs::write(bench.path("tau.trc"), if at % 5 == 0 { &whole[..at] } else { &changed }).unwrap();
        let outcome = bench.shell("ranklens summary tau.trc");
        assert!(matches!(outcome.status, Some(0 | 1)), "{at}: {}", outcome.err);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_wave2d_has_its_calls_and_messages() {
    let bench = Bench::new();
    bench.shell(&format!("tar xf $PROJECT/{}", corpus("tau/wave2d-12ranks.tar.xz").display())).ok();
    let summary: Value = bench.json("summary wave2d");
    assert_eq!([&summary["counts"]["states"], &summary["counts"]["links"]], [13_344, 4_800]);
    assert!(bench.json("waits wave2d")["patterns"]["late_sender"].as_f64().unwrap() > 0.0);
    // The other ranks' receives lose their sends, and that is no race.
    bench
        .shell("cp -r wave2d cut && chmod -R u+w cut && truncate -s 24000 $(find cut -name 'tautrace.4.*')")
        .ok();
    assert_eq!(bench.json("diff wave2d cut")["sites"], json!([]));
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_adios_output_is_known_and_the_way_to_read_it_is_told() {
    let bench = Bench::new();
    bench.shell(&format!("tar xf $PROJECT/{}", corpus("chimbuko/tau-heat2d-bp3.tar.gz").display())).ok();
    for path in ["BP", "BP/tau-metrics-3.bp"] {
        bench.shell(&format!("ranklens summary {path}")).fails_with(1, "pip install adios2");
    }
    bench.shell("gzip BP/*-3.bp; ranklens summary BP/*-3.bp.gz").fails_with(1, "unpack it first");
}

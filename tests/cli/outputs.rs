//! Output appears whole or not at all, and never costs the user a file.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::inputs::compress;
use crate::mpi::Bench;
use crate::program::{EXAMPLE, eventually};
use crate::traces::{steps, with_body};

fn files(bench: &Bench) -> Vec<String> {
    fs::read_dir(bench.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// Every file, link and folder, with its permissions and its content.
fn snapshot(bench: &Bench) -> String {
    bench.shell("find . -printf '%p %m %l\\n' -type f -exec cksum {} \\; | sort").ok()
}

/// The example is the file `T`.
fn bench_with_trace() -> Bench {
    let bench = Bench::new();
    fs::copy(EXAMPLE, bench.path("T")).unwrap();
    bench
}

#[track_caller]
fn assert_refused(bench: &Bench, line: &str, message: &str) {
    let before = snapshot(bench);
    bench.shell(line).fails_with(2, message);
    assert_eq!(snapshot(bench), before, "{line}");
}

#[test]
fn an_input_is_never_a_target() {
    let bench = bench_with_trace();
    bench.shell("ln -s T soft; ln T hard; cp -r $PROJECT/examples/runs/amg/run-1 run").ok();
    bench.shell("ranklens convert T --to parquet -o tables; mkdir linked; ln -s ../T linked/trace").ok();
    bench.shell("mkdir a; touch a.otf2 a.def a/0.evt; printf 'main:\\n  data: T\\n' > study.yml").ok();
    for line in [
        "dump --type-hierarchy T T",
        "dump --entity-hierarchy soft < T",
        "dump T >> T",
        "convert - --to paje -o T --force < T",
        "convert /dev/stdin --to paje -o T --force < T",
        "convert soft --to chrome -o ./hard --force",
        "convert T --to paje -o - >> T",
        "convert run --to paje -o run/symbols.json --force",
        "convert run --to csv -o run/. --force",
        "convert linked --to paje -o T --force",
        "convert tables --to parquet -o tables --force",
        "convert tables/states.parquet --to csv -o tables --force",
        "convert a.otf2 --to paje -o a.def --force",
        "convert a.otf2 --to paje -o a/0.evt --force",
        "report T -o soft --force",
        "run study.yml -o T --force",
        "run study.yml -o study.yml --force",
    ] {
        assert_refused(&bench, &format!("ranklens {line}"), "is an input");
    }
}

#[test]
fn only_our_own_tables_are_replaced() {
    let bench = bench_with_trace();
    bench.shell("mkdir d; ln -s d link; cd d; touch states.R anomalies.ipynb; mkdir links").ok();
    let others = snapshot(&bench);
    for (format, place) in [("parquet", "d"), ("csv", "link"), ("csv", "link/")] {
        bench.shell(&format!("ranklens convert T --to {format} -o {place} --force")).ok();
        assert!(bench.path(&format!("d/states.{format}")).is_file());
    }
    assert!(!bench.path("d/states.parquet").exists());
    assert_refused(&bench, "ranklens convert T --to csv -o d", "pass --force");
    bench.shell("cd d; cp ../T .; ranklens convert T --to csv -o . --force && rm T *.csv").ok();
    assert_eq!(snapshot(&bench), others);

    for (file, format) in [("states.csv", "csv"), ("links.parquet", "parquet"), ("ranklens.json", "parquet")]
    {
        fs::write(bench.path(&format!("d/{file}")), "mine").unwrap();
        let line = format!("ranklens convert T --to {format} -o d --force");
        assert_refused(&bench, &line, &format!("d/{file} is in the way"));
        fs::remove_file(bench.path(&format!("d/{file}"))).unwrap();
    }
    // A table that the user has made from ours is theirs.
    bench.shell("ranklens convert T --to csv -o c; cp c/states.csv d").ok();
    bench.shell("ranklens convert T --to parquet -o d --force && cmp c/states.csv d/states.csv").ok();
    assert_refused(&bench, "ranklens convert T --to paje -o d --force", "is a folder");
    assert_refused(&bench, "ranklens convert T --to csv -o d/states.R --force", "is a file");
}

#[test]
fn a_replaced_file_keeps_its_links_and_permissions() {
    let bench = bench_with_trace();
    bench
        .shell("mkdir far; echo old > far/out; chmod 640 far/out; ln -s far/out link; ln -s far/new ahead")
        .ok();
    let before = snapshot(&bench);
    bench.shell("ulimit -f 20; ranklens convert T --to paje -o link --force").fails_with(1, "File too large");
    assert_eq!(snapshot(&bench), before);
    bench.shell("ranklens convert T --to paje -o link --force && ranklens convert T --to paje -o ahead").ok();
    bench.shell("test -L link && test -L ahead && cmp far/out far/new").ok();
    bench.shell("ranklens convert T --to csv -o d; chmod 750 d; chmod 600 d/links.csv").ok();
    bench.shell("ranklens convert T --to csv -o d --force").ok();
    assert_eq!(bench.shell("stat -c %a far/out d d/links.csv").ok(), "640\n750\n600\n");
}

#[test]
fn streams_are_written_to() {
    let bench = bench_with_trace();
    bench.shell("mkfifo pipe; printf 'main:\\n  data: T\\n' > study.yml").ok();
    for command in ["convert T --to chrome", "report T", "run study.yml"] {
        let expected = bench.shell(&format!("ranklens {command} -o out --force >&2; echo a; cat out")).ok();
        for line in [
            format!("echo a; ranklens {command} -o -"),
            format!("echo a > log; ranklens {command} -o /dev/stdout >> log; cat log"),
            format!("echo a > log; ranklens {command} -o /dev/fd/3 3>> log >&2; cat log"),
            format!("echo a; cat pipe & ranklens {command} -o pipe >&2; wait"),
        ] {
            assert!(bench.shell(&line).ok() == expected, "{line}");
        }
    }
    assert!(bench.shell("ranklens dump -q --type-hierarchy - T").ok().starts_with("Parent"));
    for command in ["convert T --to csv", "convert T --to parquet", "demo"] {
        assert_refused(&bench, &format!("ranklens {command} -o -"), "name a folder");
    }
    assert!(!bench.path("-").exists());
}

#[test]
fn a_full_disk_is_an_error_that_leaves_the_earlier_output() {
    let bench = Bench::new();
    for command in
        ["convert --to parquet", "convert --to csv", "convert --to paje", "convert --to chrome", "report"]
    {
        let write = format!("ranklens {command} $PROJECT/{EXAMPLE} -o out --force");
        let listing = "find . -type f | sort | xargs cksum";
        let before = bench.shell(&format!("rm -rf out; {write} && {listing}")).ok();
        bench.shell(&format!("ulimit -f 100; {write}")).fails_with(1, "File too large");
        assert_eq!((bench.shell(listing).ok(), files(&bench)), (before, vec!["out".into()]), "{command}");
    }
    bench.shell(&format!("ranklens dump $PROJECT/{EXAMPLE} > /dev/full")).fails_with(1, "No space left");
    bench.shell(&format!("ranklens convert $PROJECT/{EXAMPLE} --to csv -o no/such")).fails_with(1, "no/such");
}

/// A conversion that waits for the rest of its input.
fn start_converting(bench: &Bench, wrapper: &str) -> (Child, ChildStdin) {
    let line =
        format!("ulimit -c 0; exec env --default-signal {wrapper} ranklens convert - --to parquet -o out");
    let mut child = bench.command(&line).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // This is more than a pipe holds, so most of it is on the disk when it has been taken.
    input.write_all(with_body(&steps(0, 50_000)).as_bytes()).unwrap();
    assert!(files(bench).iter().any(|name| name.starts_with(".ranklens-")));
    (child, input)
}

#[test]
fn a_signal_during_a_write_leaves_nothing() {
    let bench = Bench::new();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::XCPU, Signal::USR1] {
        let (mut child, _input) = start_converting(&bench, "");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!((child.wait().unwrap().signal(), files(&bench)), (Some(signal.as_raw()), Vec::new()));
    }
    let (mut child, input) = start_converting(&bench, "nohup");
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    drop(input);
    assert!(child.wait().unwrap().success() && files(&bench) == ["out"]);
}

#[test]
fn an_interrupted_demo_leaves_nothing() {
    let bench = Bench::new();
    // Nobody reads the pipe, so the demo waits there.
    bench.shell("mkdir d tmp; mkfifo d/report.html").ok();
    let mut child = bench.command("TMPDIR=tmp exec ranklens demo -o d").spawn().unwrap();
    let unpacked = || bench.path("tmp").read_dir().unwrap().count();
    assert!(eventually(|| unpacked() > 0));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!((child.wait().unwrap().signal(), unpacked()), (Some(Signal::TERM.as_raw()), 0));
}

#[test]
fn a_file_that_expands_beyond_memory_and_disk_is_an_error_that_leaves_nothing() {
    let bench = Bench::new();
    let (header, block) = (with_body(""), "17 1 E a x\n".repeat(1 << 20));
    let [header, block] = [header, block].map(|text| compress(text.as_bytes(), niffler::Format::Zstd));
    fs::write(bench.path("bomb"), [header, block.repeat(2000)].concat()).unwrap();
    bench
        .shell("ulimit -v 700000; ulimit -f 200000; ranklens --threads 2 convert bomb --to chrome -o out")
        .fails_with(1, "error: out of memory");
    assert_eq!(files(&bench), ["bomb"]);
}

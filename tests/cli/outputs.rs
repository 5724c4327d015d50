//! Output appears whole or not at all.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::inputs::compress;
use crate::mpi::Bench;
use crate::program::EXAMPLE;
use crate::traces::{steps, with_body};

fn files(bench: &Bench) -> Vec<String> {
    fs::read_dir(bench.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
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
        bench.shell(&format!("trap '' XFSZ; ulimit -f 100; {write}")).fails_with(1, "File too large");
        assert_eq!((bench.shell(listing).ok(), files(&bench)), (before, vec!["out".into()]), "{command}");
    }
    bench.shell(&format!("ranklens dump $PROJECT/{EXAMPLE} > /dev/full")).fails_with(1, "No space left");
    bench.shell(&format!("ranklens convert $PROJECT/{EXAMPLE} --to csv -o no/such")).fails_with(1, "no/such");
}

#[test]
fn ctrl_c_during_a_write_leaves_nothing() {
    let bench = Bench::new();
    let mut child =
        bench.command("exec ranklens convert - --to parquet -o out").stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // This is more than a pipe holds, so most of it is on the disk when it has been taken.
    input.write_all(with_body(&steps(0, 200_000)).as_bytes()).unwrap();
    assert!(files(&bench).iter().any(|name| name.starts_with(".ranklens-")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!((child.wait().unwrap().signal(), files(&bench)), (Some(Signal::INT.as_raw()), Vec::new()));
}

#[test]
fn a_file_that_expands_beyond_the_memory_is_an_error_that_leaves_nothing() {
    let bench = Bench::new();
    let (header, block) = (with_body(""), "17 1 E a x\n".repeat(1 << 20));
    let [header, block] = [header, block].map(|text| compress(text.as_bytes(), niffler::Format::Zstd));
    fs::write(bench.path("bomb"), [header, block.repeat(2000)].concat()).unwrap();
    bench
        .shell("ulimit -v 700000; ranklens --threads 2 convert bomb --to chrome -o out")
        .fails_with(1, "error: out of memory");
    assert_eq!(files(&bench), ["bomb"]);
}

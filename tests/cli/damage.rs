//! Every format, cut and corrupted at many places, gives a result or a clear error.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use niffler::Format;
use rayon::prelude::*;
use tempfile::TempDir;

use crate::chimbuko::{record, shard};
use crate::inputs::compress;
use crate::otf2::{ENTER, LEAVE, archive, at_time};
use crate::program::{RANKLENS, ranklens_on, run};

const RECORDING: &str = "tests/formats/recording-1";
const QUESTIONS: [&str; 6] = ["summary", "waits", "summary --json", "races", "anomalies", "dump"];

/// Names and contents.
type Files = [(String, Vec<u8>)];

pub fn folder_of(files: &Files) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn files_in(folder: &str) -> Vec<(String, Vec<u8>)> {
    let file =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().flatten().map(file));
    files.sort();
    files
}

fn converted(format: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    ranklens_on(&format!("convert {RECORDING} --to {format} -o"), folder.path().join("run")).ok();
    fs::read(folder.path().join("run")).unwrap()
}

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let (at, length) = (random.usize(..bytes.len()), random.usize(1..16));
    let stretch = at..bytes.len().min(at + length);
    match random.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << random.u8(..8),
        2 => bytes[at] = random.u8(..),
        3 => bytes[stretch].fill(*random.choice(b"\0\xFF9").unwrap()),
        4 => drop(bytes.drain(stretch)),
        _ => drop(bytes.splice(at..at, bytes[stretch].to_vec())),
    }
}

/// The commands get `input`, in a folder of the files. The first must succeed on the sample.
fn assert_survives(sample: &Files, commands: &[&str], input: &str, cases: usize) {
    let ask = |command: &str, files: &Files| {
        let folder = folder_of(files);
        // A hang ends with the status 124.
        let mut program = Command::new("timeout");
        run(program.args(["120", RANKLENS]).args(command.split(' ')).arg(input).current_dir(&folder), "")
    };
    ask(commands[0], sample).ok();
    (0..cases).into_par_iter().for_each(|case| {
        let (mut files, mut random) = (sample.to_vec(), Rng::with_seed(case as u64));
        let (name, bytes) = &mut files[case % sample.len()];
        damage(bytes, &mut random);
        let (name, command) = (name.clone(), random.choice(commands).unwrap());
        let outcome = ask(command, &files);
        let is_refused = outcome.status == Some(1) && outcome.err.contains("error: ");
        assert!(
            (outcome.status == Some(0) || is_refused) && !outcome.err.contains("panicked"),
            "case {case}, {command}, {name}: {:?}: {}",
            outcome.status,
            outcome.err
        );
    });
}

#[test]
fn traces_survive_damage() {
    for format in ["paje", "chrome", "graphml"] {
        let trace = converted(format);
        for packing in [Format::Gzip, Format::Lzma, Format::Zstd] {
            assert_survives(&[("packed".into(), compress(&trace, packing))], &QUESTIONS, "packed", 20);
        }
        assert_survives(&[(format.into(), trace)], &QUESTIONS, format, 150);
    }
}

#[test]
fn folders_survive_damage() {
    let call = |tick| [&at_time(tick), ENTER[0], ENTER[1], &at_time(tick + 2), LEAVE[1], LEAVE[0]].concat();
    assert_survives(&archive(&[[call(1), call(5)].concat(), call(2)]), &QUESTIONS, ".", 150);
    assert_survives(&files_in(RECORDING), &QUESTIONS, ".", 200);
    assert_survives(&files_in("tests/formats/recording-2-sampled"), &QUESTIONS, ".", 150);
    assert_survives(&files_in("tests/formats/parquet-2-sampled"), &QUESTIONS, ".", 100);
    assert_survives(&files_in("tests/formats/parquet-1"), &QUESTIONS, ".", 200);
    assert_survives(&files_in("tests/formats/parquet-2"), &QUESTIONS, ".", 200);
}

#[test]
fn databases_survive_damage() {
    let (record, commands) =
        (record(1, &["main", "solve", "f"], 0, 5), ["anomalies --anomaly A1", "summary"]);
    assert_survives(&[("json".into(), format!("[{record},\n{record}]").into())], &commands, "json", 100);
    assert_survives(&[("shard".into(), shard(&record))], &commands, "shard", 200);
    assert_survives(
        &[("shard.gz".into(), compress(&shard(&record), Format::Gzip))],
        &commands,
        "shard.gz",
        20,
    );
}

#[test]
fn counters_and_configurations_survive_damage() {
    let table = fs::read("examples/counters.csv").unwrap();
    assert_survives(&[("counters".into(), table)], &["counters --trials 5"], "counters", 100);
    let study = b"base: &base {rsm_iters: 5, procs: [1, 2]}\nmain:\n  <<: *base\n  tasks: [counters]\n  data: a.csv\n";
    let table = b"region,procs,counter,value\nf,1,Runtime,2\nf,2,Runtime,1.5\n";
    assert_survives(
        &[("study.yml".into(), study.into()), ("a.csv".into(), table.into())],
        &["run"],
        "study.yml",
        30,
    );
}

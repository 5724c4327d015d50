//! Files of other tools are named in the refusal, and disturb no run that they lie beside.

use std::fs;

use crate::mpi::Bench;
use crate::program::{EXAMPLE, ranklens, ranklens_on};

fn tar(name: &str, content: &[u8]) -> Vec<u8> {
    let mut header = vec![0; 512];
    header[..name.len()].copy_from_slice(name.as_bytes());
    header[257..263].copy_from_slice(b"ustar\0");
    [&header, content].concat()
}

/// Its schema has outgrown the first of its pages of 512 bytes, and lies in the hundredth.
fn sqlite(table: &str) -> Vec<u8> {
    let mut file = vec![0; 99 * 512];
    file[..18].copy_from_slice(b"SQLite format 3\0\x02\0");
    (file[100], file[111]) = (5, 100);
    [file, format!("CREATE TABLE {table} (id)").into_bytes()].concat()
}

/// How each format starts, and a part of its refusal.
fn samples() -> Vec<(Vec<u8>, &'static str)> {
    let fxt = |bytes: fn(u32) -> [u8; 4]| [0, 0, 0, 1, 0, 0, 0, 0x10, 0].map(bytes).concat();
    vec![
        (b"NVIDIA Tegra Profiler Report 2024@5".into(), "nsys export --type sqlite"),
        (sqlite("StringIds"), "an SQLite export of Nsight Systems"),
        (sqlite("rocpd_info_node"), "rocpd convert"),
        (sqlite("customers"), "an SQLite database"),
        (b"HPCRUN-profile____04.00b".into(), "HPCToolkit's measurements"),
        (b"HPCTOOLKITmeta\x04\0".into(), "an HPCToolkit database"),
        (b"<?xml version=\"1.0\"?>\n<!DOCTYPE HPCToolkitExperiment [".into(), "an HPCToolkit database"),
        (b"PROJECTIONS-RECORD 947\n6 77991\n".into(), "Projections"),
        (fxt(u32::to_le_bytes), "starpu_fxt_tool -i"),
        (fxt(u32::to_be_bytes), "starpu_fxt_tool -i"),
        (b"\0\x0aSLOG 2.0.6\0\x02".into(), "SLOG2"),
        (b"1:1,3,b\n2:2,a\n".into(), "part of an OTF 1 trace"),
        (b"2710\n*1\nE1\n".into(), "part of an OTF 1 trace"),
        (tar("1.data", b"CUBEX.DATA"), "a CUBE profile"),
        (tar("1.data", b"1 2 3"), "unpack it first"),
        (b"PK\x03\x04\x14\0".into(), "unpack it first"),
        (b"\n\x04\x40\x07\x50\x01\n\x09\x40\x08".into(), "traceconv json"),
        (b"\n\xc7\xa9\x01\x08\x01\x12\x09/host:CPU".into(), "XPlane"),
        (b"{\n \"rocprofiler-sdk-tool\": [{}]}".into(), "rocprofv3 --output-format otf2"),
        (b"PERFILE2h\0\0\0".into(), "perf.data"),
        (b"3.21\0\0\0\x0075d\0\0\0\0\0".into(), "Darshan"),
        (b"3.10\0\0\0\0\0\0\0\0\0d57".into(), "Darshan"),
    ]
}

#[test]
fn each_format_is_named_on_a_pipe_and_compressed_in_a_folder() {
    for (bytes, message) in samples() {
        ranklens("summary -", &bytes).fails_with(1, message);
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("data"), bytes).unwrap();
        crate::program::run(std::process::Command::new("gzip").arg(folder.path().join("data")), "").ok();
        fs::write(folder.path().join("settings.json"), "{\"cells\": 32}").unwrap();
        ranklens_on("summary", folder.path()).fails_with(1, message);
    }
}

#[test]
fn every_command_names_it() {
    let bench = Bench::new();
    bench.shell("mkdir folder && printf PERFILE2 >folder/file").ok();
    let commands = "summary,dump,anomalies,waits,races,counters,scaling @,diff @,compare @,view --no-open,report -o a.html,convert --to csv -o out,convert --to paje -o out";
    for (command, input) in itertools::iproduct!(commands.split(','), ["folder", "folder/file"]) {
        bench.shell(&format!("ranklens {} {input}", command.replace('@', input))).fails_with(1, "Linux perf");
    }
    bench.shell("ranklens anomalies --follow folder/file").fails_with(1, "Linux perf");
    for command in ["dump", "counters", "convert --to csv -o out"] {
        bench.shell(&format!("cat folder/file | ranklens {command} -")).fails_with(1, "Linux perf");
    }
}

#[test]
fn a_suggested_command_runs_whatever_the_file_is_called() {
    let bench = Bench::new();
    bench.shell(&format!("cp $PROJECT/{EXAMPLE} a.trace && tar -czf packed a.trace && rm a.trace")).ok();
    fs::rename(bench.path("packed"), bench.path("-it's $a; run")).unwrap();
    let refusal = bench.shell("ranklens summary -- -it*").err;
    bench.shell(&format!("{} && test -s a.trace", refusal.split('`').nth(1).unwrap())).ok();
    ranklens("summary -", tar("a", b"")).fails_with(1, "`tar -xf FILE`. FILE is an uncompressed copy");
}

#[test]
fn stray_files_change_nothing_about_a_run() {
    let bench = Bench::new();
    let chrome = "mkdir chrome && ranklens convert recording --to chrome -o chrome/a.json";
    let paje = format!("mkdir paje && cp $PROJECT/{EXAMPLE} paje/a && cp paje/a paje/b");
    bench.shell(&format!("cp -r $PROJECT/tests/formats/recording-2 recording && {chrome} && {paje}")).ok();
    let ask = "ranklens summary --strict recording && ranklens summary --strict chrome && ranklens diff --strict paje";
    let before = bench.shell(ask).ok();
    for folder in ["recording", "chrome", "paje"] {
        for (number, (bytes, _)) in samples().into_iter().enumerate() {
            fs::write(bench.path(&format!("{folder}/stray-{number}")), bytes).unwrap();
        }
        bench.shell(&format!("tar -czf {folder}/saved.tgz paje/a")).ok();
    }
    assert_eq!(bench.shell(ask).ok(), before);
    bench.shell("ranklens summary paje").fails_with(1, "for a Paje trace, name the file");
}

#[test]
fn text_that_only_looks_alike_is_not_named() {
    for text in [
        "\n\x22PAPI\n",
        "\n\"P1P2P3P4",
        "1:30 lunch\n",
        "12:30\n13:45\n",
        "{\"a\": \"rocprofiler-sdk-tool\"}",
    ] {
        let refusal = ranklens("summary -", text).err;
        assert!(
            !["Perfetto", "OTF", "rocprofv3's"].iter().any(|name| refusal.contains(name)),
            "{text:?}: {refusal}"
        );
    }
}

//! What reaches a terminal, which `script` provides.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use crate::mpi::Bench;
use crate::traces::{steps, with_body};

#[test]
fn escapes_in_names_reach_pipes_and_files_but_no_terminal() {
    const NAME: &str = "\x1b]0;x\x07\u{9b}é";
    let bench = Bench::new();
    let calls = (0..200)
        .map(|at| format!("12 {at} S a {NAME}; 13 {at}.{} S a", if at == 90 { 9 } else { 1000 + at }));
    fs::write(bench.path("T"), with_body(&Vec::from_iter(calls).join("; "))).unwrap();
    for command in [
        "dump T",
        "dump -o T",
        "dump -q --type-hierarchy /dev/tty T",
        "anomalies --list T",
        "summary T",
        "summary --json T",
        "convert T --to paje -o -",
    ] {
        let shown = bench.shell(&format!("NO_COLOR=1 script -qec 'ranklens {command} 2>&-' /dev/null")).ok();
        assert!(
            shown.contains("\\u{9b}é") && !shown.contains(['\x1b', '\x07', '\u{9b}']),
            "{command}: {shown}"
        );
    }
    assert!(bench.shell("ranklens dump T").ok().contains(NAME));
    assert!(bench.shell("ranklens convert T --to paje -o out; cat out").ok().contains(NAME));
}

#[test]
fn a_long_step_shows_on_a_terminal() {
    let bench = Bench::new();
    bench.shell("mkfifo slow").ok();
    for command in ["summary", "convert --to csv -o tables", "report -o page"] {
        let line = format!("TERM=xterm exec timeout 60 script -qec 'ranklens {command} slow' /dev/null");
        let mut child = bench.command(&line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut screen, mut shown) = (child.stdout.take().unwrap(), [0; 7]);
        // The input does not come before the step is shown.
        screen.read_exact(&mut shown).unwrap();
        assert_eq!(&shown, b"reading", "{command}");
        let mut input = fs::File::options().write(true).open(bench.path("slow")).unwrap();
        input.write_all(with_body(&steps(0, 10)).as_bytes()).unwrap();
        drop(input);
        screen.read_to_end(&mut Vec::new()).unwrap();
        assert!(child.wait().unwrap().success());
    }
}

//! `demo`, `view` and `report`, as commands. `web/tests` looks at the page itself.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::mpi::Bench;
use crate::program::{EXAMPLE, RANKLENS, ranklens_on};

#[test]
fn the_demo_finds_each_fault_and_its_commands_say_the_same() {
    let bench = Bench::new();
    let in_one_line = |text: String| text.split_whitespace().join(" ");
    let printed = bench.shell("ranklens demo -o tour").ok();
    let stops = Vec::from_iter(printed.split("\n\n"));
    let faults =
        ["count_collisions", "save_snapshot", "blur", "gather_energy", "a deadlock", "merge_catalogue"];
    for (stop, fault) in stops.iter().zip(faults) {
        let (commands, answer) = stop.split_once('•').unwrap();
        let (command, answer) = (commands.rsplit("$ ").next().unwrap(), in_one_line(answer.into()));
        assert!(answer.contains(fault), "{stop}");
        if !command.starts_with("ranklens view") {
            let said = in_one_line(bench.shell(&format!("cd tour; {command}")).ok());
            assert!(answer.split(". ").all(|sentence| said.contains(sentence)), "{answer}\n{said}");
        }
    }
    assert_eq!(stops.len(), faults.len() + 1);
    assert!(fs::read_to_string(bench.path("tour/report.html")).unwrap().starts_with("<!doctype html>"));
    bench.shell("ranklens demo -o tour").fails_with(2, "pass --force");
    bench.shell("rm tour/report.html; ranklens demo -o tour").fails_with(2, "pass --force");
    bench.shell("ranklens demo -o tour --force").ok();
}

#[test]
fn a_report_never_replaces_its_input() {
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::copy(EXAMPLE, &copy).unwrap();
    ranklens_on(&format!("report --force {} -o", copy.path().display()), &copy).fails_with(2, "is an input");
}

/// The port that `view` serves on, and the first thing that it tells.
fn greeting(command: &mut Command) -> (String, String) {
    command.args(["view", "--no-open", EXAMPLE]).env("USER", "ada");
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(server.stdout.take().unwrap()).lines().next();
    let told = BufReader::new(server.stderr.take().unwrap()).lines().next();
    server.kill().and_then(|()| server.wait()).unwrap();
    (address.unwrap().unwrap().split([':', '/']).nth(4).unwrap().into(), told.unwrap().unwrap())
}

#[test]
fn over_ssh_view_tells_how_to_forward_its_port() {
    let (port, told) = greeting(Command::new(RANKLENS).env("SSH_CONNECTION", "127.0.0.1 50000 127.0.0.1 22"));
    let host = gethostname::gethostname();
    assert!(told.ends_with(&format!("ssh -N -L {port}:127.0.0.1:{port} ada@{}", host.display())), "{told}");
    assert!(!greeting(Command::new(RANKLENS).env_remove("SSH_CONNECTION")).1.contains("ssh"));
}

//! `demo`, `view` and `report`, as commands. `web/tests` looks at the page itself.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::program::{EXAMPLE, RANKLENS, ranklens_on};

#[test]
fn the_demo_prints_its_findings_and_writes_its_report() {
    let folder = tempfile::tempdir().unwrap();
    assert!(ranklens_on("demo -o", &folder).ok().contains("amg.c:"));
    assert!(fs::read_to_string(folder.path().join("report.html")).unwrap().starts_with("<!doctype html>"));
    ranklens_on("demo -o", &folder).fails_with(2, "pass --force");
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

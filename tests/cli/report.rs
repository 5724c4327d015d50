//! `demo` and `report`, as commands. `web/tests` looks at the page itself.

use std::fs;

use crate::program::{EXAMPLE, ranklens_on};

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

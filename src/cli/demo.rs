//! `ranklens demo`

use std::io::Cursor;
use std::path::PathBuf;

use clap::Args;

use super::Out;
use super::terminal::Page;
use crate::analysis::anomalies::Settings;
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::Selection;
use crate::error::Result;
use crate::read::{self, Input};
use crate::view::{Study, Subject, write_report};
use crate::write::{check_target, write_file};

const STENCIL: &[u8] = include_bytes!("../../examples/runs/stencil.trace");

/// Try the whole tool on built-in example runs
#[derive(Args)]
#[command(after_help = "Example:\n  ranklens demo -o /tmp/demo")]
pub(super) struct Arguments {
    /// The folder for report.html
    #[arg(short, long, value_name = "DIR", default_value = "ranklens-demo")]
    output: PathBuf,
    /// Replace report.html if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn run(arguments: &Arguments, out: Out) -> Result<()> {
    let report = arguments.output.join("report.html");
    check_target(&report, arguments.force, &[])?;
    let run = read::read(Input::from_stream("stencil", Box::new(Cursor::new(STENCIL)))?)?;
    let subject = Subject::new("stencil".into(), run, &Settings::default())?;

    let mut page = Page::default();
    page.heading(
        "stencil: a heat equation on 8 ranks. Rank 5 has too many cells, and rank 2 twice refines its part.",
    );
    let anomalies = Describer::new(&subject.run, &subject.detection).report(&Selection::default())?;
    subject
        .summary()
        .findings
        .iter()
        .chain(&anomalies.findings)
        .for_each(|finding| page.paragraph(&finding.text));

    std::fs::create_dir_all(&arguments.output)?;
    write_file(&report, |file| write_report(file, &Study { subjects: vec![subject] }))?;
    page.heading(&format!("Open {} in a browser to see it all.", report.display()));
    page.print(out)
}

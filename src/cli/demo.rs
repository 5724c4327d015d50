//! `ranklens demo`

use std::path::PathBuf;

use clap::Args;

use super::Out;
use super::terminal::Page;
use crate::analysis::anomalies::Settings;
use crate::error::Result;
use crate::read;
use crate::view::{Study, Subject, write_report};
use crate::write::{FileTarget, FolderTarget, Scratch};

#[derive(rust_embed::Embed)]
#[folder = "examples/runs"]
struct Examples;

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
    let folder = FolderTarget::new(&arguments.output, arguments.force, Vec::new())?;
    let report = folder.name().join("report.html");
    let target = FileTarget::new(&report, arguments.force, Vec::new())?;
    let unpacked = Scratch::private()?;
    for (name, file) in
        Examples::iter().filter_map(|name| Some((unpacked.path(&name), Examples::get(&name)?)))
    {
        std::fs::create_dir_all(name.parent().unwrap_or(&name))?;
        std::fs::write(name, file.data)?;
    }
    let subject =
        |name: &str| Subject::new(name.into(), read::open(unpacked.path(name))?, &Settings::default());
    let mut study = Study::new(
        ["stencil.trace", "amg/run-1", "amg/run-2", "amg/run-3"]
            .map(subject)
            .into_iter()
            .collect::<Result<_>>()?,
    );
    study.repeats = 1..4;

    let (mut page, subject) = (Page::default(), &study.subjects[0]);
    page.heading(
        "stencil: a heat equation on 8 ranks. Rank 5 has too many cells, and rank 2 twice refines its part.",
    );
    subject.inquiry.findings().iter().for_each(|finding| page.paragraph(&finding.text));
    page.heading("amg: three runs of an exchange in which ranks answer requests as they come.");
    study
        .divergence()
        .iter()
        .flat_map(|found| &found.findings)
        .for_each(|finding| page.paragraph(&finding.text));

    std::fs::create_dir_all(folder.path())?;
    target.write(|file| write_report(file, &study))?;
    page.heading(&format!("Open {} in a browser to see it all.", report.display()));
    page.paragraph("Choose a run of amg at its top for the pages Differences and Compare.");
    page.print(out)
}

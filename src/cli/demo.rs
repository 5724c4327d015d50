//! `ranklens demo`

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;

use super::Out;
use super::terminal::Page;
use super::view::runs_to_show;
use crate::analysis::anomalies::Settings;
use crate::error::Result;
use crate::findings::Finding;
use crate::findings::comparison::{THRESHOLD, compare};
use crate::read;
use crate::view::{Guide, Stop, Study, Subject, write_tour};
use crate::write::{FileTarget, FolderTarget, Scratch};

#[derive(rust_embed::Embed)]
#[folder = "examples/tour"]
struct Examples;

/// Take a tour of six recorded programs, each with a fault to find
#[derive(Args)]
#[command(after_help = "Example:\n  ranklens demo -o /tmp/demo")]
pub(super) struct Arguments {
    /// The folder for report.html, and for the programs and their recordings
    #[arg(short, long, value_name = "DIR", default_value = "ranklens-demo")]
    output: PathBuf,
    /// Replace these files if they exist
    #[arg(long)]
    force: bool,
}

/// A stop, before its runs are read.
struct Plan {
    guide: Guide,
    runs: &'static [&'static str],
    /// What the last command says first.
    answer: fn(&Study) -> Result<String>,
}

const TOUR: [Plan; 6] = [
    Plan {
        guide: Guide {
            title: "A slow rank",
            question: "Why do my ranks wait?",
            program: "particles.c moves particles on 2 ranks, each of which has half of the box.",
            commands: ["ranklens record -o particles -- mpirun -np 2 ./a.out", "ranklens summary particles"],
            pages: &["functions", "overview", "steps", "waits", "timeline"],
        },
        runs: &["particles"],
        answer: summarised,
    },
    Plan {
        guide: Guide {
            title: "A stall",
            question: "Why are some steps slow?",
            program: "waves.c follows a wave along a string on 2 ranks, for 100 steps.",
            commands: ["ranklens record -o waves -- mpirun -np 2 ./a.out", "ranklens summary waves"],
            pages: &["steps", "overview", "functions", "path", "waits", "timeline", "matrix"],
        },
        runs: &["waves"],
        answer: summarised,
    },
    Plan {
        guide: Guide {
            title: "A regression",
            question: "What did my change make slower?",
            program: "smooth.c blurs an image on 2 ranks. Between the two recordings, two of its loops were swapped.",
            commands: ["ranklens record -o after -- mpirun -np 2 ./a.out", "ranklens compare before after"],
            pages: &["compare", "functions", "steps", "timeline"],
        },
        runs: &["before", "after"],
        answer: compared,
    },
    Plan {
        guide: Guide {
            title: "A race",
            question: "Why does the result change from run to run?",
            program: "energy.c gathers counts and energies from 4 ranks, both in the order in which they come.",
            commands: ["ranklens bisect -o energy -- mpirun -np 4 ./a.out", "ranklens view energy"],
            pages: &["bisect", "diff", "timeline", "matrix"],
        },
        runs: &["energy"],
        answer: concluded,
    },
    Plan {
        guide: Guide {
            title: "A deadlock",
            question: "Why does my job hang?",
            program: "mirror.c swaps data between the first and the last of 5 ranks, and so on inwards.",
            commands: [
                "ranklens record -o mirror -- timeout 2 mpirun -np 5 ./a.out",
                "ranklens summary mirror",
            ],
            pages: &["hang", "overview", "timeline"],
        },
        runs: &["mirror"],
        answer: summarised,
    },
    Plan {
        guide: Guide {
            title: "A limit to scaling",
            question: "Why do more ranks not help?",
            program: "survey.c scans tiles of the sky on 1 to 8 ranks. It sleeps in place of working, so it needs few cores.",
            commands: ["ranklens record -o np8 -- mpirun -np 8 ./a.out", "ranklens scaling np1 np2 np4 np8"],
            pages: &["scaling", "functions", "steps", "timeline"],
        },
        runs: &["np8", "np4", "np2", "np1"],
        answer: scaled,
    },
];

fn first(findings: &[Finding]) -> String {
    findings.first().map(|finding| finding.text.clone()).unwrap_or_default()
}

fn summarised(study: &Study) -> Result<String> {
    Ok(first(study.subjects[0].inquiry.findings()))
}

fn compared(study: &Study) -> Result<String> {
    let found = compare([0, 1].map(|side| &*study.subjects[side].run), THRESHOLD)?;
    Ok(format!("{}. {}", found.headline, first(&found.findings)))
}

fn concluded(study: &Study) -> Result<String> {
    Ok(study.conclusion.iter().map(|own| format!("{}.", own.headline)).collect())
}

fn scaled(study: &Study) -> Result<String> {
    Ok(first(&study.scaling(None)?.findings))
}

impl Plan {
    fn visit(&self, folder: &Path) -> Result<Stop> {
        let (paths, conclusion) = runs_to_show(self.runs.iter().map(|name| folder.join(name)).collect())?;
        let subject = |path: &PathBuf| {
            let name = path.strip_prefix(folder).unwrap_or(path).display().to_string();
            Subject::new(name, read::open(path)?, &Settings::default())
        };
        let mut study = Study::new(paths.iter().map(subject).collect::<Result<_>>()?);
        (study.conclusion, study.sources.folder) = (conclusion, folder.into());
        Ok(Stop { guide: self.guide, answer: (self.answer)(&study)?, study })
    }
}

/// The examples, on their way into a folder.
struct Unpacking(Vec<(PathBuf, FileTarget, rust_embed::EmbeddedFile)>);

impl Unpacking {
    fn new(folder: &Path, force: bool) -> Result<Self> {
        let files = Examples::iter().filter_map(|name| Some((folder.join(&*name), Examples::get(&name)?)));
        let checked =
            files.map(|(path, file)| Ok((path.clone(), FileTarget::new(&path, force, Vec::new())?, file)));
        checked.collect::<Result<_>>().map(Self)
    }

    fn finish(self) -> Result<()> {
        for (path, target, file) in self.0 {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            target.write(|out| out.write_all(&file.data))?;
            // Source that is newer than its run would be doubted.
            File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(())
    }
}

pub(super) fn run(arguments: &Arguments, out: Out) -> Result<()> {
    let folder = FolderTarget::new(&arguments.output, arguments.force, Vec::new())?;
    let report = folder.name().join("report.html");
    let target = FileTarget::new(&report, arguments.force, Vec::new())?;
    let examples = Unpacking::new(folder.name(), arguments.force)?;
    // Other files in the folder must not count as parts of the runs.
    let scratch = Scratch::private()?;
    let unpacked = scratch.path("tour");
    Unpacking::new(&unpacked, false)?.finish()?;
    let stops: Vec<Stop> = TOUR.iter().map(|plan| plan.visit(&unpacked)).collect::<Result<_>>()?;

    fs::create_dir_all(folder.path())?;
    target.write(|file| write_tour(file, &stops))?;
    examples.finish()?;

    let mut page = Page::default();
    for (number, Stop { guide: Guide { question, commands, .. }, answer, .. }) in (1..).zip(&stops) {
        page.heading(&format!("{number}. {question}"));
        commands.iter().for_each(|command| page.line(&format!("$ {command}")));
        page.paragraph(answer);
    }
    page.heading(&format!("Open {} in a browser for the pictures.", report.display()));
    page.paragraph(&format!(
        "The programs and their recordings are in {}, where you can try each second command.",
        folder.name().display()
    ));
    page.print(out)
}

//! Text for people.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use serde::Serialize;

use super::Out;
use crate::analysis::words;
use crate::error::{Error, Result};
use crate::findings::phase::About;
use crate::model::Problem;
use crate::progress::clear_for;
use crate::write::{for_screen, harmless};

const WIDTH: usize = 100;

fn report(label: &str, colour: AnsiColor, message: impl Display) {
    let style = colour.on_default().bold();
    let mut line = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
    writeln!(line, "{style}{label}:{style:#} {}", harmless(&message.to_string())).expect("writing to memory");
    print_whole(&line.into_inner());
}

/// In one piece, since the ranks of a job may share the stream.
fn print_whole(line: &[u8]) {
    // There is nowhere left to report a failure to print.
    clear_for(|| io::stderr().write_all(line)).ok();
}

/// A remark for the user that is no part of the result.
pub(super) fn tell(text: &str) {
    print_whole(format!("{}\n", harmless(text)).as_bytes());
}

pub(super) fn report_error(error: &Error) {
    report("error", AnsiColor::Red, error);
}

pub(super) fn warn(message: impl Display) {
    report("warning", AnsiColor::Yellow, message);
}

pub(super) fn warn_of(problems: &[Problem]) {
    problems.iter().for_each(warn);
}

pub(super) fn print_json(out: Out, result: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(for_screen(out, &io::stdout()));
    serde_json::to_writer_pretty(&mut out, result).map_err(io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// The flags of every command that prints a result.
#[derive(clap::Args)]
pub(super) struct Presentation {
    /// Show N rows of each table
    #[arg(long, value_name = "N", default_value_t = 8)]
    pub top: usize,
    /// Print the whole result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Presentation {
    pub fn show(&self, out: Out, result: &impl Serialize, write: impl FnOnce(&mut Page)) -> Result<()> {
        if self.json {
            return print_json(out, result);
        }
        let mut page = Page::default();
        write(&mut page);
        page.print(out)
    }
}

/// A page of headings, sentences and tables.
#[derive(Default)]
pub(super) struct Page {
    text: String,
    is_markdown: bool,
}

/// Names stay text, and mention nobody: a forge looks for `@` and `#` after it has undone the escapes.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '@' | '#' => format!("{letter}&#8288;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => format!("\\{letter}"),
        _ => letter.into(),
    };
    harmless(text).chars().map(escape).collect()
}

impl Page {
    pub fn in_markdown() -> Self {
        Self { is_markdown: true, ..Self::default() }
    }

    pub fn heading(&mut self, text: &str) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        if self.is_markdown {
            return self.text += &format!("{gap}### {}\n\n", escaped(text));
        }
        let plain = AutoStream::choice(&io::stdout()) == ColorChoice::Never;
        let style = if plain { Style::new() } else { Style::new().bold() };
        self.text += &format!("{gap}{style}{}{style:#}\n", harmless(text));
    }

    /// Opens an answer that is about one phase.
    pub fn about(&mut self, about: &About) {
        for line in about.text().into_iter().flat_map(|text| textwrap::wrap(text, WIDTH)) {
            self.text += &format!("{}\n", if self.is_markdown { escaped(&line) } else { harmless(&line) });
        }
    }

    pub fn line(&mut self, text: &str) {
        self.text += &if self.is_markdown {
            format!("\n{}\n", escaped(text))
        } else {
            format!("  {}\n", harmless(text))
        };
    }

    /// A sentence or several, wrapped.
    pub fn paragraph(&mut self, text: &str) {
        if self.is_markdown {
            return self.text += &format!("- {}\n", escaped(text));
        }
        let options = textwrap::Options::new(WIDTH).initial_indent("• ").subsequent_indent("  ");
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options).iter().for_each(|line| self.line(line));
    }

    /// A title that starts with `>` makes its column one of numbers; with `<`, one of long text.
    pub fn table(
        &mut self,
        titles: impl IntoIterator<Item: AsRef<str>>,
        rows: impl IntoIterator<Item: IntoIterator<Item = String>>,
    ) {
        let titles = Vec::from_iter(titles);
        let titles = &Vec::from_iter(titles.iter().map(AsRef::as_ref));
        if self.is_markdown {
            return self.markdown_table(titles, rows);
        }
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(titles.iter().map(|title| title.trim_start_matches(['>', '<'])));
        table.add_rows(rows.into_iter().map(|row| {
            let cells = row.into_iter().zip(titles);
            Vec::from_iter(cells.map(|(cell, title)| {
                if title.starts_with('<') { harmless(&cell) } else { harmless(&words::shorten(&cell)) }
            }))
        }));
        for (column, title) in table.column_iter_mut().zip(titles) {
            column.set_padding((2, 0));
            if title.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.text += &(table.trim_fmt() + "\n");
    }

    fn markdown_table(
        &mut self,
        titles: &[&str],
        rows: impl IntoIterator<Item: IntoIterator<Item = String>>,
    ) {
        let head = titles.iter().map(|title| title.trim_start_matches(['>', '<'])).join(" | ");
        let rule = titles.iter().map(|title| if title.starts_with('>') { "---:" } else { "---" }).join(" | ");
        let rows = rows.into_iter().map(|row| row.into_iter().map(|cell| escaped(&cell)).join(" | "));
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self.text.extend([head, rule].into_iter().chain(rows).map(|row| format!("| {row} |\n")));
    }

    /// Says how many rows of a table were left out.
    pub fn more(&mut self, total: usize, shown: usize, noun: &str) {
        if total > shown {
            self.line(&format!(
                "… and {} (--top N shows more)",
                words::counted((total - shown) as u64, noun)
            ));
        }
    }

    pub fn print(self, out: Out) -> Result<()> {
        Ok(clear_for(|| out.write_all(self.text.as_bytes()))?)
    }
}

//! `ranklens completions` and `ranklens manual`, both made from the definitions of the arguments.

use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;

use super::Out;
use crate::error::Result;

/// Print a script that completes commands and flags in a shell
#[derive(Args)]
#[command(
    after_help = "Example:\n  ranklens completions bash > ~/.local/share/bash-completion/completions/ranklens"
)]
pub(super) struct CompletionsArguments {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

/// Print the manual page
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens manual | man -l -\n  ranklens manual > ~/.local/share/man/man1/ranklens.1"
)]
pub(super) struct ManualArguments {}

pub(super) fn completions(arguments: &CompletionsArguments, mut program: Command, out: Out) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut program, "ranklens", &mut script);
    Ok(out.write_all(&script)?)
}

/// One page, with a section for each command.
pub(super) fn manual(program: Command, out: Out) -> Result<()> {
    let (mut program, mut page) = (program.disable_help_subcommand(true), Vec::new());
    program.build();
    let whole = Man::new(program.clone());
    [Man::render_title, Man::render_name_section].iter().try_for_each(|render| render(&whole, &mut page))?;
    out.write_all(&page)?;
    for command in [&program].into_iter().chain(program.get_subcommands()) {
        let (own, mut section) = (Man::new(command.clone()), Vec::new());
        [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section]
            .iter()
            .try_for_each(|render| render(&own, &mut section))?;
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = examples.split_once('\n').unwrap_or_default().1.replace('-', "\\-");
        let title = command.get_bin_name().unwrap_or("ranklens").to_uppercase();
        let section = String::from_utf8_lossy(&section).replace(".SH ", ".SS ");
        writeln!(out, ".SH \"{title}\"\n{section}.SS EXAMPLES\n.nf\n{examples}\n.fi")?;
    }
    Ok(())
}

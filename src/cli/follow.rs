//! `ranklens anomalies --follow`

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Out;
use super::anomalies::overview;
use super::source::{NoCrop, Source};
use super::terminal::{self, Presentation};
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::Selection;
use crate::analysis::anomalies::watch::{Sighting, Watch};
use crate::analysis::words::{plain, shorten};
use crate::error::Result;
use crate::findings::anomalies::Anomalies;
use crate::model::bare;
use crate::read::{self, Input};
use crate::write::{for_screen, harmless};

#[derive(Serialize)]
struct Line<T> {
    kind: &'static str,
    #[serde(flatten)]
    content: T,
}

fn write_json(out: Out, kind: &'static str, content: impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(&Line { kind, content })? + "\n";
    for_screen(out, &io::stdout()).write_all(line.as_bytes())
}

fn in_words(Sighting { container, start, severity, usual, place, time_unit: unit, .. }: &Sighting) -> String {
    let (start, taken, usual) =
        (plain((start * 1e6).round() / 1e6), unit.duration(*severity), unit.duration((*usual).into()));
    let (symbol, place) = (unit.symbol(), shorten(bare(place)));
    harmless(&format!("{start:>11} {symbol}  {container}  {place} took {taken}; {usual} is usual"))
}

pub(super) fn anomalies(
    source: &Source<NoCrop>,
    presentation: &Presentation,
    selection: &Selection,
    out: Out,
) -> Result<()> {
    let (stop, name) = (Arc::default(), Input::name_of(&source.run));
    for signal in [SIGINT, SIGTERM] {
        // The second signal finds the flag set.
        flag::register_conditional_default(signal, Arc::clone(&stop))?;
        flag::register(signal, Arc::clone(&stop))?;
    }
    terminal::tell(&format!("Following {name}; Ctrl-C or the end of the job prints the summary."));
    let (mut watch, mut lines) = (Watch::default(), BufWriter::new(&mut *out));
    let mut run = read::follow(&source.run, source.unit.time_unit, &stop, &mut |catalog, tables| {
        for sighting in watch.take(catalog, &tables.states, selection) {
            if presentation.json {
                write_json(&mut lines, "anomaly", sighting)
            } else {
                writeln!(lines, "{}", in_words(&sighting))
            }?;
        }
        Ok(lines.flush()?)
    })?;
    let detection = watch.finish(&mut run);
    run.problems.refuse_if_strict(source.strict, &name)?;
    terminal::warn_of(&run.problems());
    let anomalies = Anomalies::of(&Describer::new(&run, &detection), selection)?;
    if presentation.json {
        write_json(&mut lines, "summary", anomalies)?;
        return Ok(lines.flush()?);
    }
    lines.write_all(if anomalies.sums.count > 0 { b"\n" } else { b"" })?;
    presentation
        .show(&mut lines, &anomalies, |page| overview(page, &anomalies, selection, presentation.top))?;
    Ok(lines.flush()?)
}

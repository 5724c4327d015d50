//! Paraver traces, as Extrae writes them: records in a `.prv` file, their labels in `.pcf`, and names in `.row`.

mod alignment;
mod header;
mod labels;
mod player;
mod records;

use std::path::{Path, PathBuf};

use self::labels::Labels;
use self::player::Player;
use self::records::Records;
use super::format::{Claim, Format, Unsettled};
use super::input::{Input, content, read_labels, unpacked_name};
use crate::error::Result;
use crate::folders::entries;
use crate::model::{Catalog, Place, ProblemKind, Problems, Run};

const NO_LABELS: &ProblemKind =
    &ProblemKind { name: "missing-labels", action: "kept numbers for names, and knows no MPI call" };

pub(super) struct Paraver;

/// A name without the ending of its compression, and without one more.
fn stem_and_ending(path: &Path) -> Option<(&str, &str)> {
    unpacked_name(path)?.rsplit_once('.')
}

/// The file beside a trace that has its name with another ending.
fn companion(trace: &Path, ending: &str) -> Option<PathBuf> {
    let (stem, _) = stem_and_ending(trace).filter(|(_, own)| own.eq_ignore_ascii_case("prv"))?;
    let is_it = |path: &PathBuf| {
        stem_and_ending(path).is_some_and(|own| own.0 == stem && own.1.eq_ignore_ascii_case(ending))
    };
    entries(&trace.with_file_name(".")).find(is_it)
}

fn text_of(trace: &Path, ending: &str, problems: &mut Problems) -> Result<Option<String>> {
    companion(trace, ending).map(|path| read_labels(&path, problems)).transpose()
}

impl Format for Paraver {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        Ok(Claim::surely_if(content(input.peek()?).starts_with(header::MARK.as_bytes())))
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        ["pcf", "row"].into_iter().filter_map(|ending| companion(path, ending)).collect()
    }

    fn runs_among(&self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        files
    }

    fn read_file(&self, mut input: Input) -> Result<Unsettled> {
        let (path, mut catalog, mut problems) =
            (PathBuf::from(&input.name), Catalog::default(), Problems::default());
        let labels = text_of(&path, "pcf", &mut problems)?
            .map(|text| Labels::parse(&text))
            .filter(|labels| !labels.types.is_empty() || !labels.states.is_empty());
        if labels.is_none() {
            problems.note(NO_LABELS, Place::End, || {
                "no .pcf file of the same name, with labels in it, lies beside the .prv file".into()
            });
        }
        let rows = text_of(&path, "row", &mut problems)?.unwrap_or_default();
        let Records { header, tracks, messages, communicators, .. } =
            Records::read(&mut input, &rows, &mut catalog, &mut problems)?;
        let tables = Player::new(&mut catalog, &header, &labels.unwrap_or_default(), &mut problems).play(
            tracks,
            &messages,
            communicators,
        );
        Ok(Run::new("paraver", catalog, tables, problems).into())
    }
}

//! Damaged input is a result: each repair or loss is counted under a named kind.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Label, deserialize_label};
use crate::error::{Error, Result};

/// A kind of damage. Each reader declares its own, but for those that analyses must heed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProblemKind {
    #[serde(deserialize_with = "deserialize_label")]
    pub name: Label,
    /// What the reader does about it.
    #[serde(deserialize_with = "deserialize_label")]
    pub action: Label,
}

impl ProblemKind {
    pub const MISSING_RANK: &Self = &Self { name: "missing-rank", action: "read the other ranks" };
    pub const STOPPED: &Self = &Self { name: "recording-stopped", action: "kept what came before" };
    pub const DAMAGED_EVENTS: &Self = &Self { name: "damaged-events", action: "kept what came before" };
    pub const SAMPLING_STOPPED: &Self = &Self { name: "sampling-stopped", action: "kept what came before" };
    pub const DAMAGED_SAMPLES: &Self = &Self { name: "damaged-samples", action: "kept what came before" };
    pub const CUT_OFF: &Self = &Self { name: "cut-off", action: "kept what came before" };
    pub const UNFOLLOWED: &Self =
        &Self { name: "unfollowed-communication", action: "kept the call, and no message" };
    pub const LOST_SYMBOLS: &Self =
        &Self { name: "missing-symbols", action: "named its calls by their addresses" };

    /// Whether the program did things of which the run has no trace.
    pub fn loses_calls(&self) -> bool {
        [Self::MISSING_RANK, Self::STOPPED, Self::DAMAGED_EVENTS].contains(&self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Place {
    Line(u64),
    Byte(u64),
    Rank(u32),
    End,
    /// A file of a folder, and maybe a place in it.
    File(String, Option<Box<Place>>),
}

impl Place {
    pub fn file(path: &Path) -> Self {
        Self::File(path.display().to_string(), None)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(line) => write!(out, "line {line}"),
            Self::Byte(offset) => write!(out, "byte {offset}"),
            Self::Rank(rank) => write!(out, "rank {rank}"),
            Self::End => write!(out, "end of input"),
            Self::File(name, None) => write!(out, "{name}"),
            Self::File(name, Some(place)) => write!(out, "{name}, {place}"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, count, place, cause, action } = self;
        let often = if *count == 1 { "at".into() } else { format!("{count} times, first at") };
        write!(out, "{kind}, {often} {place}: {cause}; {action}.")
    }
}

/// One kind of repair or loss in an input.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// A stable name, such as `unsorted`.
    pub kind: &'static str,
    /// How often it occurred.
    pub count: u64,
    /// Where it first occurred, such as `line 12`.
    pub place: String,
    /// What was wrong there.
    pub cause: String,
    /// What was done about it.
    pub action: &'static str,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub kind: ProblemKind,
    pub count: u64,
    pub place: Place,
    pub cause: String,
}

/// Problems so far. Merging in any order gives the same result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Problems(Vec<Tally>);

impl Problems {
    /// Counts one occurrence. Only the earliest is described.
    pub fn note(&mut self, kind: &ProblemKind, place: Place, cause: impl FnOnce() -> String) {
        self.note_many(kind, 1, place, cause);
    }

    #[cold]
    pub fn note_many(
        &mut self,
        kind: &ProblemKind,
        count: u64,
        place: Place,
        cause: impl FnOnce() -> String,
    ) {
        let Some(tally) = self.0.iter_mut().find(|tally| tally.kind == *kind) else {
            return self.0.push(Tally { kind: *kind, count, place, cause: cause() });
        };
        tally.count = tally.count.saturating_add(count);
        if place < tally.place {
            (tally.place, tally.cause) = (place, cause());
        }
    }

    pub fn merge(&mut self, other: Self) {
        for tally in other.0 {
            self.note_many(&tally.kind, tally.count, tally.place, || tally.cause);
        }
    }

    /// For problems whose lines were counted from the start of a piece of the input.
    pub fn after_lines(mut self, lines: u64) -> Self {
        for tally in &mut self.0 {
            if let Place::Line(line) = &mut tally.place {
                *line += lines;
            }
        }
        self
    }

    /// For the problems of one file of several.
    pub fn in_file(mut self, path: &Path) -> Self {
        for tally in &mut self.0 {
            tally.place = Place::File(path.display().to_string(), Some(Box::new(tally.place.clone())));
        }
        self
    }

    pub fn count(&self, kind: &ProblemKind) -> u64 {
        self.0.iter().find(|tally| tally.kind == *kind).map_or(0, |tally| tally.count)
    }

    /// The earliest problem among the chosen kinds.
    pub fn first(&self, chosen: impl Fn(&ProblemKind) -> bool) -> Option<&Tally> {
        let candidates = self.0.iter().filter(|tally| chosen(&tally.kind));
        candidates.min_by_key(|tally| (&tally.place, tally.kind.name))
    }

    /// Turns the first problem among the chosen kinds into an error.
    pub fn refuse(&self, name: &str, chosen: impl Fn(&ProblemKind) -> bool, advice: &str) -> Result<()> {
        let Some(Tally { kind, place, cause, .. }) = self.first(chosen) else { return Ok(()) };
        Err(Error::input(name, format_args!("{place}: {cause} ({}); {advice}", kind.name)))
    }

    pub fn refuse_if_strict(&self, strict: bool, name: &str) -> Result<()> {
        self.refuse(name, |_| strict, "drop --strict to read it all the same")
    }

    pub fn to_list(&self) -> Vec<Problem> {
        let describe = |tally: &Tally| Problem {
            kind: tally.kind.name,
            count: tally.count,
            place: tally.place.to_string(),
            cause: tally.cause.clone(),
            action: tally.kind.action,
        };
        let mut list: Vec<Problem> = self.0.iter().map(describe).collect();
        list.sort_by_key(|problem| (std::cmp::Reverse(problem.count), problem.kind));
        list
    }
}

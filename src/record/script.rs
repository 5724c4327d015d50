//! Writes what the ranks of a replay are to do, for `layer/script.h`.
//!
//! A script is zigzag varints: the number of ranks or 0, whether it is strict, whether it is cut, whether output is kept
//! apart, the patience in nanoseconds, and the number of lanes. A lane is its key, its length in bytes, and its steps.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use rayon::prelude::*;

use crate::read::recording::course::{Course, RankCourse};
use crate::read::recording::folder::{CLAIMS, SCRIPTS};
use crate::read::recording::turns::{CANCELLED, Turn, UNKNOWN, digest_of_name};

/// A digest keeps 27 bits, and so takes four bytes.
const DIGEST_SHIFT: u32 = 37;
/// The digest of a step that has only failed polls.
const NO_CALL_FOLLOWS: i64 = 0;
/// The name of the script for ranks that have none of their own.
const FOR_ANY_RANK: i32 = -1;

/// What the layer must know of them.
pub(super) fn constants() -> String {
    format!(
        "enum {{ DIGEST_SHIFT = {DIGEST_SHIFT}, NO_CALL_FOLLOWS = {NO_CALL_FOLLOWS}, OUTCOME_UNKNOWN = {UNKNOWN}, \
         OUTCOME_CANCELLED = {CANCELLED}, FOR_ANY_RANK = {FOR_ANY_RANK} }};\n#define DIGEST_OF_FINALIZE {:#x}u\n",
        digest_of_name("MPI_Finalize")
    )
}

/// What one rank is to do.
#[derive(Default)]
pub(crate) struct Script {
    is_cut: bool,
    lanes: BTreeMap<u64, Lane>,
}

/// Those of all ranks.
pub(crate) struct Scripts {
    pub ranks: BTreeMap<u32, Script>,
    /// How many ranks the job must have, if that is known.
    pub size: Option<u32>,
    /// None if every call must be as recorded. Otherwise a site goes free once it has waited for so many seconds.
    pub patience: Option<f64>,
    pub keeps_output_apart: bool,
}

#[derive(Default)]
struct Lane {
    bytes: Vec<u8>,
    /// Those that no step has yet.
    failures: u64,
    /// The number and the end of its last call.
    last: Option<(usize, i64)>,
}

fn put(bytes: &mut Vec<u8>, numbers: impl IntoIterator<Item = i64>) {
    for number in numbers {
        let mut bits = ((number << 1) ^ (number >> 63)).cast_unsigned();
        while bits >= 0x80 {
            bytes.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        bytes.push(bits as u8);
    }
}

impl Lane {
    fn add(&mut self, number: usize, turn: &Turn, end: i64) {
        self.failures = self.failures.saturating_add(turn.failures);
        if let Some(digest) = turn.digest {
            self.add_step(number, end, (digest >> DIGEST_SHIFT) as i64 + 1, &turn.outcome);
        }
    }

    fn add_step(&mut self, number: usize, end: i64, digest: i64, outcome: &[i64]) {
        let (before, then) = self.last.replace((number, end)).unwrap_or((0, end));
        let failures = std::mem::take(&mut self.failures).try_into().unwrap_or(i64::MAX);
        put(
            &mut self.bytes,
            [failures, (end - then) / 1_000_000, (number - before) as i64, digest, outcome.len() as i64],
        );
        put(&mut self.bytes, outcome.iter().copied());
    }

    fn finish(&mut self, rank: &RankCourse) {
        if let Some(last) = rank.turns.last().filter(|_| self.failures > 0) {
            self.add_step(rank.turns.len(), rank.end_of(last), NO_CALL_FOLLOWS, &[]);
        }
    }
}

impl Script {
    /// Adds the turns for which `lane_of` gives a key.
    fn add(&mut self, rank: &RankCourse, lane_of: impl Fn(usize, &Turn) -> Option<u64>) {
        for (number, turn) in rank.turns.iter().enumerate() {
            if let Some(key) = lane_of(number, turn) {
                self.lanes.entry(key).or_default().add(number, turn, rank.end_of(turn));
            }
        }
        self.lanes.values_mut().for_each(|lane| lane.finish(rank));
    }

    /// Forces the sites with some keys as they were in a run.
    pub fn force(&mut self, rank: &RankCourse, is_forced: impl Fn(u64) -> bool) {
        let keys = rank.keys();
        self.add(rank, |number, _| Some(keys[number]).filter(|&key| is_forced(key)));
    }
}

impl Scripts {
    /// For a replay of all of a run.
    pub fn strict(course: &Course) -> Self {
        let of_rank = |rank: &RankCourse| {
            let mut script = Script { is_cut: rank.is_cut, ..Script::default() };
            script.add(rank, |_, turn| Some(turn.log.into()));
            (rank.rank, script)
        };
        let ranks = course.ranks.par_iter().map(of_rank).collect();
        Self { ranks, size: Some(course.size), patience: None, keeps_output_apart: false }
    }

    /// A rank that has none of its own gets an empty one if they are lenient.
    pub fn write(&self, place: &Path) -> io::Result<()> {
        let folder = place.join(CLAIMS).join(SCRIPTS);
        fs::create_dir_all(&folder)?;
        if self.patience.is_some() {
            fs::write(folder.join(FOR_ANY_RANK.to_string()), self.encode(&Script::default()))?;
        }
        self.ranks
            .par_iter()
            .try_for_each(|(rank, script)| fs::write(folder.join(rank.to_string()), self.encode(script)))
    }

    fn encode(&self, script: &Script) -> Vec<u8> {
        let mut bytes = Vec::new();
        let flags = [self.patience.is_none(), script.is_cut, self.keeps_output_apart].map(i64::from);
        put(&mut bytes, [self.size.unwrap_or(0).into()].into_iter().chain(flags));
        put(&mut bytes, [(self.patience.unwrap_or(0.0) * 1e9) as i64, script.lanes.len() as i64]);
        for (key, lane) in &script.lanes {
            put(&mut bytes, [key.cast_signed(), lane.bytes.len() as i64]);
            bytes.extend(&lane.bytes);
        }
        bytes
    }
}

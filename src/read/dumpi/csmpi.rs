//! CSMPI's call stacks. For each function, a file has a heading and then lines with the number of a call and its
//! return addresses, the innermost first.

use std::path::Path;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::folder::{contents, lines};
use super::layouts::{Layout, MPI_FUNCTIONS};
use super::records::Record;
use super::sites::{Posting, RankSites, Sites};
use super::survey::{Calls, Survey};
use crate::model::{Place, ProblemKind, Problems};
use crate::read::problems::UNREADABLE_FILE;

pub(super) const UNUSABLE: &ProblemKind =
    &ProblemKind { name: "unusable-stacks", action: "kept those calls without their stacks" };

const HEADING: &[u8] = b"callstacks for mpi function:";
/// DUMPI calls these once within `MPI_Init`, and CSMPI sees that if it lies beneath.
const CALLED_BY_DUMPI: [&str; 2] = ["MPI_Barrier", "MPI_Bcast"];
const DEEPEST_STACK: usize = 4096;

/// The calls of one function that have stacks.
#[derive(Clone, Default)]
pub(super) struct Sequence {
    /// The number of each call, and its stack, the next one last.
    entries: Vec<(u64, u32)>,
    /// The number of the next call.
    next: u64,
    counts_failures: bool,
}

/// Those of one rank.
#[derive(Default)]
pub(super) struct Stacks {
    /// Each with the code of its function.
    pub distinct: Vec<(usize, Vec<u64>)>,
    /// By code.
    sequences: HashMap<usize, Sequence>,
    /// The start and the name of each function in the process, in order.
    pub symbols: Vec<(u64, String)>,
    pub problems: Problems,
}

fn address(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").or(word.strip_prefix("0X"))?, 16).ok()
}

fn parse_symbols(text: &[u8]) -> Vec<(u64, String)> {
    let symbol = |(_, line)| {
        let (start, name) = str::from_utf8(line).ok()?.split_once(['\t', ' '])?;
        Some((address(start)?, name.trim().to_owned()))
    };
    let mut symbols = Vec::from_iter(lines(text).filter_map(symbol));
    symbols.sort();
    symbols
}

/// Without a last stack that is cut. CSMPI puts a space after each address.
fn whole_lines<'a>(text: &'a [u8], problems: &mut Problems) -> &'a [u8] {
    let last_line = text.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let ends_in_stack =
        last_line.contains(&b',') && !last_line.ends_with(b" ") && !last_line.ends_with(b"\r");
    if text.is_empty() || ends_in_stack {
        problems.note(UNUSABLE, Place::End, || "it is empty, or ends within a stack".into());
        return &text[..text.len() - last_line.len()];
    }
    text
}

impl Stacks {
    pub fn read(path: &Path, symbols: Option<&Path>, survey: &Survey) -> Self {
        let mut stacks = Self::default();
        let mut text_of = |path: &Path| {
            contents(path, &mut stacks.problems).unwrap_or_else(|error| {
                stacks.problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string());
                Vec::new()
            })
        };
        let (text, symbols) = (text_of(path), symbols.map(text_of).unwrap_or_default());
        stacks.symbols = parse_symbols(&symbols);

        let mut problems = Problems::default();
        stacks.parse(whole_lines(&text, &mut problems), &mut problems);
        stacks.keep_fitting(survey, &mut problems);
        stacks.problems.merge(problems.in_file(path));
        stacks
    }

    /// Drops the stacks of the functions whose calls cannot be matched with DUMPI's.
    fn keep_fitting(&mut self, survey: &Survey, problems: &mut Problems) {
        self.sequences.retain(|&code, sequence| {
            let name = &Layout::latest()[code].name;
            let fits = sequence.fit(survey.calls[code], CALLED_BY_DUMPI.contains(&name.as_str()));
            if !fits {
                problems.note(UNUSABLE, Place::End, || {
                    format!(
                        "its calls of {name} are not as many as DUMPI's, as if it were cut, of another run, or of several threads"
                    )
                });
            }
            fits
        });
        for (code, stack) in &mut self.distinct {
            if !self.sequences.contains_key(code) {
                stack.clear();
            }
        }
    }

    fn parse(&mut self, text: &[u8], problems: &mut Problems) {
        let (mut known, mut function) = (IndexSet::<_, RandomState>::default(), None);
        for (number, line) in lines(text) {
            if let Some((heading, name)) = line.split_at_checked(HEADING.len())
                && heading.eq_ignore_ascii_case(HEADING)
            {
                let is_named =
                    |layout: &Layout| layout.name.as_bytes().eq_ignore_ascii_case(name.trim_ascii());
                function = Layout::latest()[..MPI_FUNCTIONS].iter().position(is_named);
                continue;
            }
            let mut add_entry = || {
                let (code, (call, frames)) = (function?, str::from_utf8(line).ok()?.split_once(',')?);
                let call = call.trim().parse().ok()?;
                let stack = known.get_index_of(&(code, frames)).or_else(|| {
                    let addresses = frames.split_whitespace().take(DEEPEST_STACK).map(address);
                    self.distinct.push((code, addresses.collect::<Option<_>>()?));
                    Some(known.insert_full((code, frames)).0)
                })?;
                self.sequences.entry(code).or_default().entries.push((call, stack as u32));
                Some(())
            };
            if add_entry().is_none() {
                problems.note(UNUSABLE, Place::Line(number), || "it is no stack of a known function".into());
            }
        }
    }
}

/// A way in which CSMPI may have counted the calls of a function.
struct Numbering {
    /// The number of the program's first call.
    first: u64,
    counts_failures: bool,
    count: u64,
}

impl Sequence {
    /// Finds out how CSMPI numbered the calls: it may skip failed polls, and keep only every n-th stack.
    /// False unless just one way fits.
    fn fit(&mut self, calls: Calls, may_have_extra: bool) -> bool {
        self.entries.sort_by(|a, b| b.cmp(a));
        self.entries.dedup_by_key(|entry| entry.0);
        let last = self.entries[0].0;
        let stride = self.entries.windows(2).map(|pair| pair[0].0 - pair[1].0).min().unwrap_or(1);
        let plain = Numbering { first: 0, counts_failures: true, count: calls.all };
        let without_failures = Numbering { counts_failures: false, count: calls.all - calls.failed, ..plain };
        let after_extra = Numbering { first: 1, count: calls.all + 1, ..plain };
        let ways = [
            Some(plain),
            (calls.failed > 0).then_some(without_failures),
            may_have_extra.then_some(after_extra),
        ];
        let mut fitting =
            ways.into_iter().flatten().filter(|way| last < way.count && way.count - last <= stride);
        let (Some(Numbering { first, counts_failures, .. }), None) = (fitting.next(), fitting.next()) else {
            return false;
        };
        (self.next, self.counts_failures) = (first, counts_failures);
        self.entries.retain(|entry| entry.0 >= first);
        true
    }
}

/// Gives the calls of one rank their sites, in order.
pub(super) struct SiteFinder<'a> {
    sites: &'a Sites,
    own: &'a RankSites,
    sequences: HashMap<usize, Sequence>,
}

impl<'a> SiteFinder<'a> {
    pub fn new(sites: &'a Sites, trace: usize, stacks: Stacks) -> Self {
        Self { sites, own: &sites.of_traces[trace], sequences: stacks.sequences }
    }

    #[inline]
    pub fn site_of(&mut self, record: &Record, is_first_thread: bool) -> u32 {
        if !is_first_thread {
            return record.code as u32;
        }
        self.stacked(record).unwrap_or(self.own.first_unplaced + record.code as u32)
    }

    #[inline]
    fn stacked(&mut self, record: &Record) -> Option<u32> {
        let sequence =
            self.sequences.get_mut(&record.code).filter(|own| own.counts_failures || !record.has_failed())?;
        let number = sequence.next;
        sequence.next += 1;
        self.own.of_stacks[sequence.entries.pop_if(|entry| entry.0 == number)?.1 as usize]
    }

    /// What the `MPI_Irecv` is called whose request a call at this site completes.
    #[inline]
    pub fn awaiting(&self, site: u32) -> Option<Posting> {
        self.sites.postings.get(&site).copied()
    }
}

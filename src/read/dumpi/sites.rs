//! The call paths of a run, each from the outermost function to an MPI call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::HashMap;
use itertools::Itertools;

use super::csmpi::Stacks;
use super::layouts::{Layout, MPI_FUNCTIONS};
use super::program::{Placement, Program, Resolved};
use super::survey::Survey;
use crate::model::{COMPUTATION, Location, MpiFunction, NameId, Names, Place, ProblemKind, Problems, Role};
use crate::read::recording::{Level, UNKNOWN_FUNCTION, readable_name};

/// A return address, as it is the same in every process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Frame<'a> {
    /// None in a library.
    offset: Option<i64>,
    /// The function by CSMPI's symbols, and how far into it. That is 0 if CSMPI kept only its start.
    symbol: Option<(&'a str, u64)>,
}

/// The frames that belong to the program, the outermost first: none of the start-up's, MPI's or the tracers'.
fn own_frames<'a>(stack: &[u64], placement: Placement, symbols: &'a [(u64, String)]) -> Vec<Frame<'a>> {
    let frame = |&address: &u64| {
        let symbol = symbols[..symbols.partition_point(|symbol| symbol.0 <= address)].last();
        Frame {
            offset: placement.offset(address),
            symbol: symbol.map(|(start, name)| (name.as_str(), address - start)),
        }
    };
    let mut frames = Vec::from_iter(stack.iter().rev().map(frame));
    let is_mpi =
        |frame: &Frame| frame.symbol.is_some_and(|(name, _)| MpiFunction::named(name.as_bytes()).is_some());
    let after_program = frames.iter().rposition(|frame| frame.offset.is_some()).map_or(0, |last| last + 1);
    frames.truncate(frames.iter().position(is_mpi).unwrap_or(after_program));
    // `_start` calls the C library, which calls `main`.
    let start = usize::from(frames.get(1).is_some_and(|second| second.offset.is_none()));
    let from_main = frames.into_iter().skip(start).skip_while(|frame| frame.offset.is_none());
    from_main.filter(|frame| frame.offset.is_some() || frame.symbol.is_some()).collect()
}

/// ANACIN-X takes no stacks of `MPI_Irecv`, so such a call is known by the one that completes it.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub unplaced: u32,
    pub placed: u32,
}

pub(super) struct Sites {
    /// By site. The first are the bare calls, by their codes.
    pub levels: Vec<Vec<Level>>,
    pub computation: NameId,
    /// By the site of the call that completes.
    pub postings: HashMap<u32, Posting>,
    pub of_traces: Vec<RankSites>,
}

pub(super) struct RankSites {
    /// The site of a call without a stack is this plus its code.
    pub first_unplaced: u32,
    /// For each of the rank's stacks.
    pub of_stacks: Vec<Option<u32>>,
}

/// What is known of one rank's stacks.
struct Unnamed<'a> {
    program: Program,
    /// Each with the code of its call.
    stacks: Vec<(usize, Vec<Frame<'a>>)>,
}

impl Sites {
    pub fn new(
        surveys: &[Survey],
        stacks: &[Stacks],
        folder: &Path,
        names: &mut Names,
        problems: &mut Problems,
    ) -> Self {
        let bare = |(code, layout): (usize, &Layout)| {
            let is_called = surveys.iter().any(|survey| survey.calls[code].is_called);
            Vec::from_iter(is_called.then(|| unplaced(names.intern(layout.name.as_bytes()))))
        };
        let levels = Layout::latest()[..MPI_FUNCTIONS].iter().enumerate().map(bare).collect();
        let computation = names.intern(COMPUTATION.as_bytes());
        let mut sites = Self { levels, computation, postings: HashMap::default(), of_traces: Vec::new() };

        let ranks =
            Vec::from_iter(surveys.iter().zip(stacks).map(|(survey, stacks)| Unnamed::of(survey, stacks)));
        let resolved = resolve(&ranks, folder, problems);
        let (mut known, mut outermost) = (HashMap::default(), HashMap::default());
        for Unnamed { program, stacks } in &ranks {
            let mut of_stacks = Vec::new();
            for stack @ (code, frames) in stacks {
                let call = sites.levels[*code].first().map(|call| call.name).filter(|_| !frames.is_empty());
                of_stacks.push(call.map(|call| {
                    *known.entry((program, stack)).or_insert_with(|| {
                        sites.add(levels_of(frames, call, program, resolved.get(program), names))
                    })
                }));
            }
            let first_unplaced = sites
                .common_root(&of_stacks)
                .map_or(0, |main| *outermost.entry(main).or_insert_with(|| sites.add_unplaced(main, names)));
            for ((code, _), site) in stacks.iter().zip(&of_stacks) {
                if Layout::latest()[*code].function.is_some_and(|function| function.role == Role::Complete) {
                    site.iter().for_each(|&site| sites.add_posting(site, first_unplaced, names));
                }
            }
            sites.of_traces.push(RankSites { first_unplaced, of_stacks });
        }
        sites
    }

    /// The function that all these sites start with, if there is just one.
    fn common_root(&self, sites: &[Option<u32>]) -> Option<NameId> {
        sites.iter().flatten().map(|&site| self.levels[site as usize][0].name).all_equal_value().ok()
    }

    fn add(&mut self, levels: Vec<Level>) -> u32 {
        self.levels.push(levels);
        self.levels.len() as u32 - 1
    }

    /// Calls without a stack still lie within the function that all stacks start with. Returns the first such site.
    fn add_unplaced(&mut self, main: NameId, names: &mut Names) -> u32 {
        let (first, callers) =
            (self.levels.len(), [main, names.intern(UNKNOWN_FUNCTION.as_bytes())].map(unplaced));
        for code in 0..MPI_FUNCTIONS {
            self.add([&callers[..], &self.levels[code]].concat());
        }
        first as u32
    }

    fn add_posting(&mut self, completion: u32, first_unplaced: u32, names: &mut Names) {
        const IRECV: u32 = 12;
        if self.postings.contains_key(&completion) {
            return;
        }
        let (unplaced, place) = (first_unplaced + IRECV, self.levels[completion as usize].last());
        let place = place.and_then(|call| call.location.brief(names)).unwrap_or_default();
        let mut levels = self.levels[unplaced as usize].clone();
        if let Some(call) = levels.last_mut() {
            call.location =
                Location { file: names.intern(format!("[completed at {place}]").as_bytes()), line: 0 };
        }
        let placed = self.add(levels);
        self.postings.insert(completion, Posting { unplaced, placed });
    }
}

fn unplaced(name: NameId) -> Level {
    Level { name, location: Location::default(), position: 0 }
}

impl<'a> Unnamed<'a> {
    fn of(survey: &Survey, stacks: &'a Stacks) -> Self {
        let placement = Placement::of(stacks.distinct.iter().map(|(_, stack)| stack.as_slice()));
        let own = |(code, stack): &(usize, Vec<u64>)| (*code, own_frames(stack, placement, &stacks.symbols));
        Self {
            program: Program::new(survey.program.clone(), placement),
            stacks: stacks.distinct.iter().map(own).collect(),
        }
    }
}

fn resolve<'a>(
    ranks: &'a [Unnamed],
    folder: &Path,
    problems: &mut Problems,
) -> HashMap<&'a Program, Resolved> {
    /// Of the places that are looked up. Ranks that run one program share theirs.
    const MOST_PROGRAMS: usize = 64;
    let (mut offsets, mut nameless) = (BTreeMap::<_, BTreeSet<i64>>::new(), BTreeSet::new());
    for Unnamed { program, stacks } in ranks {
        for frame in stacks.iter().flat_map(|(_, frames)| frames) {
            offsets.entry(program).or_default().extend(frame.offset);
            nameless.extend(frame.symbol.is_none().then_some(program));
        }
    }
    let found = offsets.iter().take(MOST_PROGRAMS);
    let resolved = HashMap::from_iter(
        found.filter_map(|(&program, own)| Some((program, program.resolve(folder, own)?))),
    );
    for program in nameless.into_iter().filter(|program| !resolved.contains_key(program)) {
        problems.note(ProblemKind::LOST_SYMBOLS, Place::file(folder), || {
            format!(
                "CSMPI's stacks are of '{}', which has changed or is out of reach (put it into this folder)",
                program.name()
            )
        });
    }
    resolved
}

fn levels_of(
    frames: &[Frame],
    call: NameId,
    program: &Program,
    resolved: Option<&Resolved>,
    names: &mut Names,
) -> Vec<Level> {
    // Each function is called from the place in the one before.
    let (mut levels, mut next) = (Vec::new(), unplaced(call));
    let mut descend = |function: &str, file: &str, line: u32, offset: u64| {
        levels.push(Level { name: names.intern(function.as_bytes()), ..next });
        next.location = Location { file: names.intern(file.as_bytes()), line };
        next.position = if line > 0 { line.into() } else { offset };
    };
    let nameless = format!("[{}]", program.name());
    for frame in frames {
        match (frame.offset.and_then(|offset| resolved?.get(&offset)), frame.symbol, frame.offset) {
            (Some((address, inlined)), ..) => {
                for source in inlined.iter().rev() {
                    let file =
                        source.file.clone().unwrap_or_else(|| format!("{}+{address:#x}", program.name()));
                    descend(source.function.as_ref().unwrap_or(&nameless), &file, source.line, *address);
                }
            }
            (None, Some((symbol, within)), _) => {
                let function = readable_name(symbol);
                descend(&function, &format!("{function}+{within:#x}"), 0, within);
            }
            (None, None, offset) => {
                let offset = offset.unwrap_or(0);
                descend(&nameless, &program.place(offset), 0, offset.wrapping_sub(i64::MIN) as u64);
            }
        }
    }
    levels.push(next);
    levels
}

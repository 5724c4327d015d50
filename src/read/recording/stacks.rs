//! Turns a thread's calls into nested states: each under its stack, with the computation between.

use super::libraries::{file_name, function_name, own_frames};
use super::log::{Log, Module, Site};
use super::persistence::Persistence;
use super::symbols::{SourceFrame, Symbols};
use crate::model::{COMPUTATION, Location, NameId, Names, States};

/// A function or an MPI call, and where it was called from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Level {
    pub name: NameId,
    pub location: Location,
    /// The line or else the address, by which the calls within one function are ordered.
    pub position: u64,
}

/// Where the next function is called from.
#[derive(Clone, Copy, Default)]
pub(super) struct Caller {
    location: Location,
    position: u64,
}

impl Caller {
    fn calls(self, name: NameId) -> Level {
        Level { name, location: self.location, position: self.position }
    }

    /// The functions of one frame, the outermost first. The innermost becomes the caller.
    pub fn descend(
        &mut self,
        (module, offset): (&Module, u64),
        symbols: &Symbols,
        names: &mut Names,
    ) -> Vec<Level> {
        let mut levels = Vec::new();
        for frame @ SourceFrame { file, line, .. } in symbols.frames(module, offset).iter().rev() {
            levels.push(self.calls(names.intern(function_name(frame, module).as_bytes())));
            let file = file.clone().unwrap_or_else(|| format!("{}+{offset:#x}", file_name(module)));
            self.location = Location { file: names.intern(file.as_bytes()), line: *line };
            self.position = if *line > 0 { (*line).into() } else { offset };
        }
        levels
    }
}

/// A site from its outermost function to the MPI call.
pub(crate) fn levels(log: &Log, site: &Site, symbols: &Symbols, names: &mut Names) -> Vec<Level> {
    let mut caller = Caller::default();
    let frames = own_frames(log, site).rev();
    let mut levels = Vec::from_iter(frames.flat_map(|frame| caller.descend(frame, symbols, names)));
    levels.push(caller.calls(names.intern(site.call.as_bytes())));
    levels
}

/// Builds a thread's states call by call.
#[derive(Default)]
pub(in crate::read) struct Nester {
    pub states: States,
    /// The rows of the functions around the last call.
    pub open: Vec<usize>,
    /// The site and the end of that call.
    pub previous: Option<(u32, f64)>,
}

impl Nester {
    /// Each call is its site, and when it was entered and left.
    pub fn extend(
        &mut self,
        calls: impl Iterator<Item = (u32, f64, f64)>,
        sites: &[Vec<Level>],
        persistence: &Persistence,
        computation: NameId,
    ) {
        let Self { states, open, previous } = self;
        let has_locations = sites.iter().any(|levels| levels.len() > 1);
        states.location.resize(if has_locations { states.len() } else { 0 }, Location::default());
        for (site, enter, leave) in calls {
            let levels = &sites[site as usize];
            let mut add = |start, end, name, location, depth: usize| {
                states.location.extend(has_locations.then_some(location));
                states.push(start, end, name, depth as u32)
            };
            if let Some((before, left)) = previous.replace((site, leave)) {
                open.truncate(persistence.depth_between(sites, before, site));
                add(left.min(enter), enter, computation, levels[levels.len() - 1].location, open.len());
            }
            for level in &levels[open.len()..] {
                open.push(add(enter, leave, level.name, level.location, open.len()));
            }
            open.pop();
            open.iter().for_each(|&row| states.end[row] = leave);
        }
    }
}

pub(crate) fn computation(names: &mut Names) -> NameId {
    names.intern(COMPUTATION.as_bytes())
}

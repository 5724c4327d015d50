//! Turns a thread's calls into nested states: each under its stack, with the computation between.

use super::log::{Log, Site};
use super::symbols::{SourceFrame, Symbols, file_name, own_frames};
use crate::model::{COMPUTATION, Location, NameId, Names, States};

/// A function or an MPI call, and where it was called from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Level {
    pub name: NameId,
    pub location: Location,
    /// The line or else the address, by which the calls within one function are ordered.
    position: u64,
}

/// A site from its outermost function to the MPI call.
pub(crate) fn levels(log: &Log, site: &Site, symbols: &Symbols, names: &mut Names) -> Vec<Level> {
    let (mut levels, unknown) = (Vec::new(), [SourceFrame::default()]);
    let (mut location, mut position) = (Location::default(), 0);
    for (module, offset) in own_frames(log, site).rev() {
        for SourceFrame { function, file, line } in
            symbols.get(module, offset).unwrap_or(&unknown).iter().rev()
        {
            let name = function.clone().unwrap_or_else(|| format!("[{}]", file_name(module)));
            levels.push(Level { name: names.intern(name.as_bytes()), location, position });
            let file = file.clone().unwrap_or_else(|| format!("{}+{offset:#x}", file_name(module)));
            location = Location { file: names.intern(file.as_bytes()), line: *line };
            position = if *line > 0 { (*line).into() } else { offset };
        }
    }
    levels.push(Level { name: names.intern(site.call.as_bytes()), location, position });
    levels
}

/// How many functions are surely still open between two calls. If the second call lies before the
/// first in the source, any of them may have returned and been called again, but for the outermost.
pub(crate) fn shared_depth(before: &[Level], after: &[Level]) -> usize {
    let most = before.len().min(after.len()) - 1;
    let shared = before.iter().zip(after).take(most).take_while(|(a, b)| a == b).count();
    if after[shared].position > before[shared].position { shared } else { shared.min(1) }
}

/// Builds a thread's states call by call.
#[derive(Default)]
pub(super) struct Nester {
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
                open.truncate(shared_depth(&sites[before as usize], levels));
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

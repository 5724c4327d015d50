//! Reads the calls of a recording while its job runs. Messages are not paired.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::Symbols;
use super::builder::seconds;
use super::folder::{event_files, is_being_written, places};
use super::header::Header;
use super::jobs::replacement;
use super::layout::Layout;
use super::log::{BATCH, Log};
use super::persistence::Persistence;
use super::stacks::{self, Level, Nester};
use crate::error::{Error, Result};
use crate::model::{Pattern, Problems, Run, States, Tables};
use crate::read::Sink;
use crate::read::doubts::{SEVERAL_CLOCKS, has_several_hosts};
use crate::read::feed::PATIENCE;
use crate::read::problems::note_unaligned;

struct Thread {
    path: PathBuf,
    log: Log,
    sites: Vec<Vec<Level>>,
    nester: Nester,
    is_locked: bool,
}

/// The bytes at a place, and whether the file's writer is alive. A file that is out of reach is tried again.
fn look_at(path: &Path, offset: u64, length: usize) -> (Vec<u8>, bool) {
    let Ok(file) = File::open(path) else { return (Vec::new(), false) };
    let mut bytes = vec![0; length];
    let is_locked = is_being_written(&file);
    let count = file.read_at(&mut bytes, offset).unwrap_or(0);
    bytes.truncate(count);
    (bytes, is_locked)
}

impl Thread {
    /// When its command has ended, `record` may move a job to another place in the folder.
    fn find_again(&self, folder: &Path) -> Option<PathBuf> {
        let name = self.path.file_name()?;
        let is_ours =
            |path: &PathBuf| Header::of_file(path).is_some_and(|found| found.job == self.log.header.job);
        places(folder).into_iter().map(|place| place.join(name)).find(is_ours)
    }

    /// Whether there may be more to read at once.
    fn read_on(&mut self, folder: &Path) -> bool {
        if !self.path.exists()
            && let Some(moved) = self.find_again(folder)
        {
            self.path = moved;
        }
        let bytes;
        (bytes, self.is_locked) = look_at(&self.path, self.log.length, BATCH);
        let taken = self.log.take(&bytes);
        self.log.facts.clear();
        self.log.measures.forget_rows();
        taken > BATCH / 2
    }

    fn has_finalized(&self) -> bool {
        self.nester
            .previous
            .is_some_and(|(site, _)| self.log.sites[site as usize].pattern() == Some(Pattern::Finalize))
    }
}

#[derive(Default)]
struct Follower {
    layout: Layout,
    threads: Vec<Thread>,
    known: BTreeSet<OsString>,
    symbols: Symbols,
    origin: Option<i64>,
}

impl Follower {
    fn discover(&mut self, folder: &Path) {
        let fresh = event_files(folder)
            .filter(|path| path.file_name().is_some_and(|name| !self.known.contains(name)))
            .filter_map(|path| {
                Header::of_file(&path).map(|header| ((header.rank, header.thread), (header, path)))
            });
        for (header, path) in BTreeMap::from_iter(fresh).into_values() {
            if self.threads.first().is_some_and(|first| first.log.header.job != header.job) {
                continue;
            }
            self.known.extend(path.file_name().map(OsString::from));
            let states = States { key: self.layout.add(&header), ..States::default() };
            let nester = Nester { states, ..Nester::default() };
            self.threads.push(Thread {
                path,
                log: Log::new(header),
                sites: Vec::new(),
                nester,
                is_locked: false,
            });
        }
    }

    fn have_all_finalized(&self) -> bool {
        let finalized = self.threads.iter().filter(|own| own.has_finalized()).count();
        self.threads.first().is_some_and(|own| finalized >= own.log.header.ranks as usize)
    }

    /// The states that the calls read so far have completed. At the end, all others too.
    fn take_states(&mut self, is_last: bool) -> Vec<States> {
        let Self { layout: Layout { catalog, .. }, threads, symbols, origin, .. } = self;
        for Thread { log, sites, .. } in
            threads.iter_mut().filter(|own| own.sites.len() < own.log.sites.len())
        {
            symbols.add(symbols.resolve_missing([&*log]));
            let fresh = &log.sites[sites.len()..];
            sites.extend(fresh.iter().map(|site| stacks::levels(log, site, symbols, &mut catalog.names)));
        }
        let first = |own: &Thread| Some(own.log.calls.first()?.enter + own.log.header.epoch);
        *origin = origin.or_else(|| threads.iter().filter_map(first).min());
        let (origin, computation) = (origin.unwrap_or(0), stacks::computation(&mut catalog.names));
        let nest = |Thread { log, sites, nester, .. }: &mut Thread| {
            let ended = log.calls.len() - usize::from(log.is_inside && !is_last);
            let time = |own| seconds(own + log.header.epoch, origin);
            let calls = log.calls.drain(..ended).map(|call| (call.site, time(call.enter), time(call.leave)));
            nester.extend(calls, sites, &Persistence::default(), computation);
            if is_last {
                nester.open.clear();
            }
            (nester.states.len() > nester.open.len()).then(|| nester.states.take_batch(&mut nester.open))
        };
        let states: Vec<States> = threads.par_iter_mut().filter_map(nest).collect();
        for states in &states {
            catalog.widen(
                states.key.container,
                (states.start[0], states.end.iter().copied().fold(f64::MIN, f64::max)),
            );
        }
        states
    }
}

/// Ends when all ranks have finalized, when their processes are gone, or when `stop` is set.
pub(crate) fn follow(folder: &Path, stop: &AtomicBool, sink: Sink) -> Result<Run> {
    let (mut problems, mut was_alive) = (Problems::default(), false);
    let mut follower = Follower { symbols: Symbols::load(folder, &mut problems), ..Follower::default() };
    follower.layout.catalog.forget_span();
    while !stop.load(Ordering::Relaxed) {
        follower.discover(&replacement(folder).unwrap_or(folder.into()));
        let has_more =
            follower.threads.par_iter_mut().map(|own| own.read_on(folder)).reduce(|| false, |a, b| a || b);
        let states = follower.take_states(false);
        sink(&follower.layout.catalog, Tables { states, ..Tables::default() })?;
        let is_alive = follower.threads.iter().any(|own| own.is_locked);
        let is_over = (was_alive && !is_alive) || follower.have_all_finalized();
        was_alive |= is_alive;
        match (has_more, is_over) {
            (true, _) => {}
            (false, true) => break,
            (false, false) => std::thread::sleep(PATIENCE),
        }
    }
    let states = follower.take_states(true);
    if follower.threads.is_empty() {
        return Err(Error::input(folder.display(), "no rank has been recorded into this folder"));
    }
    for Thread { path, mut log, .. } in follower.threads.into_iter().filter(|_| !stop.load(Ordering::Relaxed))
    {
        log.note_rest(&look_at(&path, log.length, 1).0);
        problems.merge(log.problems.in_file(&path));
    }
    follower.layout.catalog.settle_spans();
    if has_several_hosts(&follower.layout.catalog) {
        note_unaligned(&mut problems, SEVERAL_CLOCKS);
    }
    let run =
        Run::new("recording", follower.layout.catalog, Tables { states, ..Tables::default() }, problems);
    Ok(Run { origin: follower.origin.unwrap_or(0), ..run })
}

//! Ends a job whose ranks all wait for each other, or that takes too long.

use std::fs;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::folders::entries;
use crate::read::recording::Header;
use crate::read::recording::folder::event_files;

const PERIOD: Duration = Duration::from_millis(250);
/// For a launcher to end its ranks, before all are killed.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    /// How long all threads may stay in the same calls.
    pub stall: Option<Duration>,
    pub total: Option<Duration>,
    /// A program that hangs by itself, beyond what was forced, is left alone.
    pub spares_own_hang: bool,
}

/// Why we ended a job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Halt {
    Stalled,
    TimedOut,
}

/// When each thread began to wait, if all do. The files of other hosts may be out of date, and so prove nothing.
fn waits(place: &Path, limits: Limits) -> Option<Vec<u64>> {
    let host = gethostname::gethostname();
    let is_waiting = |header: &Header| {
        header.waits_since != 0 && header.failure == 0 && header.is_of_host(host.as_encoded_bytes())
    };
    let headers: Vec<Header> =
        event_files(place).map(|file| Header::of_file(&file).filter(is_waiting)).collect::<Option<_>>()?;
    let has_all =
        headers.iter().map(|header| header.rank).unique().count() == headers.first()?.ranks as usize;
    let is_done = |header: &Header| header.has_ended() || (limits.spares_own_hang && header.is_past_script);
    (has_all && !headers.iter().all(is_done))
        .then(|| headers.iter().map(|header| header.waits_since).collect())
}

#[derive(Clone, Copy)]
struct Process {
    id: i32,
    /// As by a debugger.
    is_stopped: bool,
}

/// The processes that we have started, and that those have, but for the `strangers` and theirs.
fn descendants(strangers: &[Process]) -> Vec<Process> {
    let with_parent = |folder: std::path::PathBuf| {
        let status = fs::read_to_string(folder.join("stat")).ok()?;
        let id = status.split(' ').next()?.parse().ok()?;
        let (state, parent) = status.rsplit_once(") ")?.1.split(' ').next_tuple()?;
        Some((parent.parse::<i32>().ok()?, Process { id, is_stopped: matches!(state, "t" | "T") }))
    };
    let mut children = entries(Path::new("/proc")).filter_map(with_parent).into_group_map();
    let (mut found, mut open) = (Vec::new(), vec![getpid().as_raw_pid()]);
    while let Some(parent) = open.pop() {
        let own = children.remove(&parent).into_iter().flatten();
        for child in own.filter(|child| strangers.iter().all(|stranger| stranger.id != child.id)) {
            open.push(child.id);
            found.push(child);
        }
    }
    found
}

fn end_job(strangers: &[Process], ended: &Receiver<()>) {
    let signal_all = |signal| {
        let all = descendants(strangers).into_iter().filter_map(|process| Pid::from_raw(process.id));
        all.for_each(|process| _ = kill_process(process, signal));
    };
    signal_all(Signal::TERM);
    if ended.recv_timeout(GRACE) == Err(RecvTimeoutError::Timeout) {
        signal_all(Signal::KILL);
    }
}

fn watch(place: &Path, limits: Limits, strangers: &[Process], ended: &Receiver<()>) -> Option<Halt> {
    let began = Instant::now();
    let (mut last_waits, mut last_change) = (None, began);
    while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
        let waits = limits.stall.and_then(|_| waits(place, limits));
        let is_debugged = || descendants(strangers).iter().any(|process| process.is_stopped);
        if waits.is_none() || waits != last_waits || is_debugged() {
            (last_waits, last_change) = (waits, Instant::now());
        }
        let has_passed =
            |limit: Option<Duration>, since: Instant| limit.is_some_and(|limit| since.elapsed() > limit);
        if has_passed(limits.stall, last_change) {
            return Some(Halt::Stalled);
        } else if has_passed(limits.total, began) {
            return Some(Halt::TimedOut);
        }
    }
    None
}

/// Does `work`, which waits for the job that is recorded in `place`.
pub(crate) fn within_limits<T>(place: &Path, limits: Limits, work: impl FnOnce() -> T) -> (T, Option<Halt>) {
    if limits.stall.is_none() && limits.total.is_none() {
        return (work(), None);
    }
    let (working, ended) = mpsc::channel();
    // A shell that has become ranklens may have had children.
    let strangers = &descendants(&[]);
    thread::scope(|scope| {
        let watcher = scope
            .spawn(move || watch(place, limits, strangers, &ended).inspect(|_| end_job(strangers, &ended)));
        let result = work();
        drop(working);
        (result, watcher.join().expect("the watcher does not panic"))
    })
}

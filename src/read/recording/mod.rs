//! What `ranklens record` wrote: a file of events per thread, and the symbols of their stacks.

mod clocks;
mod communicators;
mod log;
mod matching;
mod remarks;
mod replay;
mod stacks;
mod symbols;

use std::path::{Path, PathBuf};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;

pub(crate) use self::log::{Log, MAGIC, Tag};
use self::matching::{Matches, Message};
use self::replay::{CallRef, Replay, Role};
pub(crate) use self::symbols::{Symbols, is_symbols_file};
use super::UNREADABLE_FILE;
use crate::error::{Error, Result};
use crate::model::{
    Catalog, Choice, Collective, ContainerId, Envelope, Kind, Link, Links, Place, Problems, Run, States,
    Tables, TrackKey, TypeId,
};

/// The rank in a name such as `rank-3.0.events`.
pub(crate) fn rank_of_file(path: &Path) -> Option<u32> {
    path.file_name()?
        .to_str()?
        .strip_prefix("rank-")?
        .strip_suffix(".events")?
        .split_once('.')?
        .0
        .parse()
        .ok()
}

fn read_logs(paths: &[PathBuf], problems: &mut Problems) -> Result<Vec<Log>> {
    let (mut logs, mut refusal) = (Vec::new(), None);
    for (path, log) in paths.iter().zip(paths.par_iter().map(|path| Log::read(path)).collect::<Vec<_>>()) {
        match log {
            Ok(log) => logs.push(log),
            Err(error) => {
                problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string());
                refusal.get_or_insert(error);
            }
        }
    }
    logs.sort_by_key(|log| (log.header.rank, log.header.thread));
    logs.iter_mut().for_each(|log| problems.merge(std::mem::take(&mut log.problems)));
    let Some(ranks) = logs.first().map(|log| log.header.ranks) else {
        return Err(refusal.expect("there are files"));
    };
    for stale in logs.extract_if(.., |log| log.header.ranks != ranks) {
        let cause =
            || format!("rank {} is left from a run of {} ranks", stale.header.rank, stale.header.ranks);
        problems.note(UNREADABLE_FILE, Place::End, cause);
    }
    Ok(logs)
}

pub(super) fn read(paths: &[PathBuf], mut problems: Problems) -> Result<Run> {
    let folder = paths[0].parent().unwrap_or(Path::new("."));
    if paths.iter().any(|path| path.parent() != Some(folder)) {
        let advice =
            format_args!("this is one of several recordings; name one, such as {}", folder.display());
        return Err(Error::input(folder.parent().unwrap_or(folder).display(), advice));
    }
    let mut logs = read_logs(paths, &mut problems)?;
    // A job that was killed has not stored its symbols.
    let mut symbols = Symbols::load(folder);
    symbols.add(symbols.missing(&logs));

    let ranks = logs
        .chunk_by(|a, b| a.header.rank == b.header.rank)
        .scan(0, |next, own| Some((std::mem::replace(next, *next + own.len()), own)));
    let ranks: Vec<(u32, Replay)> = Vec::from_iter(ranks)
        .into_par_iter()
        .map(|(first, own)| (own[0].header.rank, replay::replay(own, first)))
        .collect();
    logs.iter_mut().for_each(|log| log.facts = Vec::new());
    let matches = matching::match_all(&ranks);
    let correction = clocks::align(&mut logs, &matches);

    let mut builder = Builder::new(&logs);
    let sites = builder.sites(&symbols);
    let mut tables = builder.mpi_tables(&ranks, &matches);
    tables.states = builder.states(&sites);
    let facts = remarks::remarks(&builder, &sites, &ranks, &matches, correction, &mut problems);
    Ok(Run {
        origin: builder.origin,
        recording: Some(facts),
        ..Run::new("recording", builder.catalog, tables, problems)
    })
}

struct Builder<'a> {
    logs: &'a [Log],
    origin: i64,
    catalog: Catalog,
    /// The states' track of each log.
    tracks: Vec<TrackKey>,
    link_type: TypeId,
}

impl<'a> Builder<'a> {
    /// A rank holds its first thread's calls itself, and its other threads as children.
    fn new(logs: &'a [Log]) -> Self {
        let origin = logs.iter().filter_map(|log| Some(log.calls.first()?.enter)).min().unwrap_or(0);
        let end = logs.iter().filter_map(|log| Some(log.calls.last()?.leave)).max().unwrap_or(0);
        let mut catalog = Catalog::default();
        catalog[ContainerId::ROOT].end = end.wrapping_sub(origin) as f64 / 1e9;
        let rank_type = catalog.container_type("Rank", TypeId::ROOT);
        let thread_type = catalog.container_type("Thread", rank_type);
        let (of_rank, of_thread) = (
            catalog.named_type("Call", Kind::State, rank_type),
            catalog.named_type("Thread call", Kind::State, thread_type),
        );
        let link_type = catalog.named_type("Message", Kind::Link, TypeId::ROOT);
        let mut builder = Self { logs, origin, catalog, tracks: Vec::new(), link_type };
        for own in logs.chunk_by(|a, b| a.header.rank == b.header.rank) {
            let (catalog, header) = (&mut builder.catalog, &own[0].header);
            let rank = catalog.add_child(ContainerId::ROOT, rank_type, &format!("rank-{}", header.rank));
            (catalog[rank].rank, catalog[rank].thread) = (Some(header.rank), Some(0));
            catalog[rank].host = Some(catalog.names.intern(header.host.as_bytes()));
            builder.tracks.push(TrackKey { container: rank, type_id: of_rank });
            for log in &own[1..] {
                let container =
                    catalog.add_child(rank, thread_type, &format!("thread-{}", log.header.thread));
                catalog[container].thread = Some(log.header.thread);
                builder.tracks.push(TrackKey { container, type_id: of_thread });
            }
        }
        builder
    }

    fn time(&self, nanoseconds: i64) -> f64 {
        nanoseconds.wrapping_sub(self.origin) as f64 / 1e9
    }

    fn enter(&self, at: CallRef) -> f64 {
        self.time(self.logs[at.log as usize].calls[at.call as usize].enter)
    }

    fn leave(&self, at: Option<CallRef>) -> f64 {
        at.map_or(f64::NAN, |at| self.time(self.logs[at.log as usize].calls[at.call as usize].leave))
    }

    fn container(&self, at: CallRef) -> ContainerId {
        self.tracks[at.log as usize].container
    }

    fn sites(&mut self, symbols: &Symbols) -> Vec<Vec<Vec<stacks::Level>>> {
        let names = &mut self.catalog.names;
        self.logs
            .iter()
            .map(|log| log.sites.iter().map(|site| stacks::levels(log, site, symbols, names)).collect())
            .collect()
    }

    fn states(&mut self, sites: &[Vec<Vec<stacks::Level>>]) -> Vec<States> {
        let (computation, end) =
            (stacks::computation(&mut self.catalog.names), self.catalog[ContainerId::ROOT].end);
        let of_log = |((log, sites), &key): ((&Log, &Vec<_>), _)| States {
            key,
            ..stacks::states(log, sites, computation, |time| self.time(time), end)
        };
        let states: Vec<States> = self
            .logs
            .par_iter()
            .zip(sites)
            .zip(&self.tracks)
            .map(of_log)
            .filter(|states| states.len() > 0)
            .collect();
        self.catalog.fit_to(&states);
        states
    }

    fn mpi_tables(&mut self, ranks: &[(u32, Replay)], matches: &Matches) -> Tables {
        let value = self.catalog.names.intern(b"message");
        let operations = ranks.iter().flat_map(|(_, replay)| &replay.operations);
        let communicators: IndexSet<u64, RandomState> =
            operations.map(|operation| operation.communicator).collect();
        let number = |identity| communicators.get_index_of(&identity).unwrap_or(0) as u32;
        let block = |(receiver, messages): (usize, &Vec<Message>)| {
            let mut links = Links::new(TrackKey { container: ContainerId::ROOT, type_id: self.link_type });
            for (index, &Message { send, receive }) in messages.iter().enumerate() {
                let (Role::Send { bytes }, Role::Receive { wildcard, chosen }, Some(ended)) =
                    (send.role, receive.role, receive.ended)
                else {
                    continue;
                };
                let (from, to) = (self.container(send.began), self.container(ended));
                let link = Link {
                    start: self.enter(send.began),
                    end: self.leave(receive.ended),
                    value,
                    from,
                    to,
                    bytes: Some(bytes),
                };
                links.push(&link, format!("{receiver}_{index}").as_bytes());
                links.envelopes.push(Envelope {
                    posted: self.enter(receive.began),
                    chosen: self.enter(chosen),
                    send_done: self.leave(send.ended),
                    tag: send.tag,
                    communicator: number(send.communicator),
                    wildcard: Some(wildcard),
                });
            }
            links
        };
        let members = (0..)
            .zip(&matches.instances)
            .flat_map(|(instance, members)| members.iter().map(move |member| (instance, member)));
        let collectives = members.filter_map(|(instance, operation)| {
            let Role::Collective { pattern, is_root, member, .. } = operation.role else { return None };
            let (start, end, container) =
                (self.enter(operation.began), self.leave(operation.ended), self.container(operation.began));
            Some(Collective {
                start,
                end,
                container,
                instance,
                communicator: number(operation.communicator),
                member,
                pattern,
                is_root,
            })
        });
        let choices = ranks.iter().flat_map(|(_, replay)| &replay.choices);
        Tables {
            links: matches
                .messages
                .par_iter()
                .enumerate()
                .map(block)
                .filter(|links| links.len() > 0)
                .collect(),
            collectives: collectives.collect(),
            choices: choices
                .map(|&(at, index)| Choice { time: self.enter(at), container: self.container(at), index })
                .collect(),
            ..Tables::default()
        }
    }
}

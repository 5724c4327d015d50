//! OTF2 archives, as Score-P and EZTrace write them.

mod anchor;
mod codes;
mod containers;
mod contexts;
mod deeds;
mod definitions;
mod events;
mod format;
mod objects;
mod polls;
mod process;
mod records;
mod samples;

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::anchor::{ChunkSizes, definitions_of};
use self::containers::add_containers;
use self::definitions::{Definitions, Local};
use self::events::{FAMILIES, Played, Player};
pub(super) use self::format::Otf2;
use self::objects::Objects;
use self::process::Communication;
use self::records::{Fields, UNDEFINED, read_records};
use super::Input;
use super::problems::{FLUSH, UNREADABLE_FILE};
use crate::error::{Error, Result};
use crate::model::{
    Catalog, ContainerId, Functions, Kind, NameId, Place, Problems, Run, StackId, States, Tables, Variables,
};

/// A location, and the process that it is part of.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Thread {
    location: u64,
    container: ContainerId,
    process: u64,
}

struct Archive {
    /// The folder of the locations' files.
    folder: PathBuf,
    chunk_sizes: ChunkSizes,
    definitions: Definitions,
    /// By process.
    ranks: HashMap<u64, u32>,
    objects: Objects,
    regions: HashMap<u64, NameId>,
    /// By calling context.
    stacks: HashMap<u64, StackId>,
    functions: Functions,
    flush: NameId,
    families: [NameId; FAMILIES.len()],
}

/// The run without its rows and their times. The threads are in order of process.
fn outline(anchor: &Path) -> Result<(Archive, Run, Vec<Thread>)> {
    let mut catalog = Catalog::default();
    let (archive, mut problems) = Archive::open(anchor, &mut catalog)?;
    let mut threads = add_containers(&mut catalog, &archive, &mut problems);
    threads.sort_by_key(|thread| thread.process);
    catalog.communicators = archive.objects.described.clone();
    catalog.message_track();
    let run =
        Run { origin: archive.definitions.origin, ..Run::new("otf2", catalog, Tables::default(), problems) };
    Ok((archive, run, threads))
}

impl Archive {
    fn open(anchor: &Path, catalog: &mut Catalog) -> Result<(Self, Problems)> {
        let chunk_sizes = ChunkSizes::of(Input::open(anchor)?.peek()?)
            .map_err(|cause| Error::input(anchor.display(), cause))?;
        let global = definitions_of(anchor);
        let mut definitions = Definitions::default();
        let mut problems = read_records(&global, chunk_sizes.definitions, false, |code, _, fields| {
            definitions.take(code, fields)
        })?;
        if definitions.ticks_per_second == 0 || definitions.locations.is_empty() {
            return Err(Error::input(global.display(), "it defines no clock or no location; it may be cut"));
        }
        let regions: HashMap<u64, NameId> = definitions
            .regions
            .iter()
            .map(|(&id, region)| (id, catalog.names.intern(definitions.text(region.name).as_bytes())))
            .collect();
        let families = FAMILIES.map(|(_, name)| catalog.names.intern(name.as_bytes()));
        let flush = catalog.names.intern(FLUSH.as_bytes());
        let archive = Self {
            folder: global.with_extension(""),
            chunk_sizes,
            ranks: definitions.ranks(),
            objects: Objects::of(&definitions),
            stacks: contexts::stacks_of(&definitions, catalog, &mut problems),
            definitions,
            functions: Functions::by_name(catalog),
            regions,
            flush,
            families,
        };
        Ok((archive, problems))
    }

    fn path(&self, location: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{location}.{extension}"))
    }

    /// The rows of some whole processes.
    fn read(&self, threads: &[Thread], Run { catalog, problems, .. }: &mut Run) -> Tables {
        let processes = Vec::from_iter(threads.chunk_by(|a, b| a.process == b.process));
        let read = processes.into_par_iter().with_max_len(1).map(|threads| self.read_process(threads));
        let (played, communication): (Vec<_>, Vec<_>) = read.unzip();
        let mut tables = Tables::default();
        for (thread, mut played) in threads.iter().zip(played.into_iter().flatten()) {
            problems.merge(std::mem::take(&mut played.problems));
            self.add_rows(thread.container, played, catalog, &mut tables);
        }
        for own in communication {
            tables.raw_operations.push(own.operations);
            tables.collectives.extend(own.collectives);
            problems.merge(own.problems);
        }
        tables.sort_tracks();
        tables.samples.sort_by_key(|sample| sample.container);
        samples::mark_idle(&mut tables.samples, &catalog.stacks);
        tables
    }

    fn read_process(&self, threads: &[Thread]) -> (Vec<Played>, Communication) {
        let mut played: Vec<_> = threads.par_iter().with_max_len(1).map(|thread| self.play(thread)).collect();
        let facts = threads.iter().zip(&mut played);
        let facts = facts.map(|(thread, played)| (thread.container, std::mem::take(&mut played.facts)));
        let communication = process::follow(self, threads[0].process, facts.collect());
        (played, communication)
    }

    fn add_rows(&self, container: ContainerId, played: Played, catalog: &mut Catalog, tables: &mut Tables) {
        let Played { mut states, further, mut events, variables, polls, samples, span, .. } = played;
        states.key = catalog.track(container, "Call", Kind::State);
        events.key = catalog.track(container, "Record", Kind::Event);
        tables.states.extend((states.len() > 0).then_some(states));
        for (lane, states) in (2..).zip(further) {
            let key = catalog.track(container, &format!("Call {lane}"), Kind::State);
            tables.states.push(States { key, ..states });
        }
        tables.events.extend((events.len() > 0).then_some(events));
        let (definitions, mut namesakes) = (&self.definitions, HashMap::<_, u32>::default());
        for ((member, _), steps) in variables {
            let name = definitions.text(definitions.metric_names.get(&member).copied().unwrap_or(UNDEFINED));
            let number = namesakes.entry(name.clone()).and_modify(|number| *number += 1).or_insert(1);
            let name = if *number == 1 { name } else { format!("{name} ({number})").into() };
            tables
                .variables
                .push(Variables { key: catalog.track(container, &name, Kind::Variable), ..steps });
        }
        tables.polls.extend(polls);
        tables.samples.extend(samples);
        span.into_iter().for_each(|span| catalog.widen(container, span));
    }

    fn play(&self, thread: &Thread) -> Played {
        let [definitions, events] = ["def", "evt"].map(|extension| self.path(thread.location, extension));
        let (mut local, mut problems) = (Local::default(), Problems::default());
        let mut note = |path: &Path, outcome: Result<Problems>| match outcome {
            Ok(found) => problems.merge(found),
            Err(error) => problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string()),
        };
        // A location need not have definitions of its own.
        if definitions.exists() {
            let take = |code, _, fields: Fields| local.take(code, fields);
            note(&definitions, read_records(&definitions, self.chunk_sizes.definitions, false, take));
        }
        let mut player = Player::new(self, &local, thread);
        let take = |code, tick, fields: Fields| player.take(code, tick, fields);
        note(&events, read_records(&events, self.chunk_sizes.events, true, take));
        let mut played = player.finish();
        problems.merge(std::mem::take(&mut played.problems).in_file(&events));
        Played { problems, ..played }
    }
}

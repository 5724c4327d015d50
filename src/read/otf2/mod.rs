//! OTF2 archives, as Score-P and EZTrace write them.

mod codes;
mod definitions;
mod events;
mod format;
mod messages;
mod records;

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::definitions::{Definitions, Local};
use self::events::{FAMILIES, Played, Player};
pub(super) use self::format::Otf2;
use self::records::{Fields, read_records};
use super::Input;
use super::problems::UNREADABLE_FILE;
use crate::error::{Error, Result};
use crate::folders::entries;
use crate::model::{Catalog, ContainerId, Kind, NameId, Place, Problems, Run, States, Tables, Variables};
use crate::read::limits::DEEPEST_TREE;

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
    /// Of events, and of definitions.
    chunk_sizes: [usize; 2],
    definitions: Definitions,
    regions: HashMap<u64, NameId>,
    families: [NameId; FAMILIES.len()],
}

fn chunk_sizes(anchor: &[u8]) -> Result<[usize; 2], &'static str> {
    // The codes for how files are stored, and for their compression.
    const PLAIN: u8 = 1;
    const SION: u8 = 2;
    const ZLIB: u8 = 2;
    let read = || {
        let mut fields = Fields::after_mark(anchor)?;
        fields.rest = fields.rest.get(10..)?;
        Some(([fields.full()? as usize, fields.full()? as usize], [fields.byte()?, fields.byte()?]))
    };
    match read().filter(|(sizes, _)| sizes.iter().all(|size| (64..=1 << 28).contains(size))) {
        Some((sizes, [PLAIN, PLAIN])) => Ok(sizes),
        Some((_, [SION, _])) => Err(
            "its files are packed by SIONlib, which is not supported; record with SCOREP_TRACING_USE_SION=false",
        ),
        Some((_, [PLAIN, ZLIB])) => {
            Err("its chunks are compressed by OTF2, which is not supported; record without that")
        }
        _ => Err("this OTF2 anchor is damaged"),
    }
}

/// The run without its rows and their times.
fn outline(anchor: &Path) -> Result<(Archive, Run, Vec<Thread>)> {
    let mut catalog = Catalog::default();
    let (archive, problems) = Archive::open(anchor, &mut catalog)?;
    let threads = add_containers(&mut catalog, &archive.definitions);
    catalog.message_track();
    let run =
        Run { origin: archive.definitions.origin, ..Run::new("otf2", catalog, Tables::default(), problems) };
    Ok((archive, run, threads))
}

impl Archive {
    fn open(anchor: &Path, catalog: &mut Catalog) -> Result<(Self, Problems)> {
        let chunk_sizes = chunk_sizes(Input::open(anchor)?.peek()?)
            .map_err(|cause| Error::input(anchor.display(), cause))?;
        // An anchor that was renamed is still the only one beside its definitions.
        let mut siblings = entries(&anchor.with_file_name("."));
        let only = siblings.find(|path| path.extension().is_some_and(|extension| extension == "def"));
        let global = Some(anchor.with_extension("def"))
            .filter(|path| path.exists())
            .or(only)
            .unwrap_or(anchor.with_extension("def"));
        let mut definitions = Definitions::default();
        let problems =
            read_records(&global, chunk_sizes[1], false, |code, _, fields| definitions.take(code, fields))?;
        if definitions.ticks_per_second == 0 || definitions.locations.is_empty() {
            return Err(Error::input(global.display(), "it defines no clock or no location; it may be cut"));
        }
        let regions = definitions
            .regions
            .iter()
            .map(|(&id, &name)| (id, catalog.names.intern(definitions.text(name).as_bytes())))
            .collect();
        let families = FAMILIES.map(|(_, name)| catalog.names.intern(name.as_bytes()));
        Ok((
            Self { folder: global.with_extension(""), chunk_sizes, definitions, regions, families },
            problems,
        ))
    }

    fn path(&self, location: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{location}.{extension}"))
    }

    /// The rows of some whole processes.
    fn read(&self, threads: &[Thread], Run { catalog, problems, .. }: &mut Run) -> Tables {
        let definitions = &self.definitions;
        let ranks = definitions.ranks();
        let play = |thread: &Thread| {
            let mut played = self.play(thread.location);
            (messages::operations(definitions, &ranks, thread, &mut played), played)
        };
        let (raw_operations, played): (Vec<_>, Vec<_>) = threads.par_iter().with_max_len(1).map(play).unzip();
        let mut tables = Tables {
            collectives: messages::collectives(definitions, threads, &played),
            raw_operations,
            ..Tables::default()
        };
        for (&Thread { container, .. }, played) in threads.iter().zip(played) {
            let Played { mut states, further, mut events, variables, span, problems: found, .. } = played;
            (states.key, events.key) = (
                catalog.track(container, "Call", Kind::State),
                catalog.track(container, "Record", Kind::Event),
            );
            tables.states.extend((states.len() > 0).then_some(states));
            for (lane, states) in (2..).zip(further) {
                tables.states.push(States {
                    key: catalog.track(container, &format!("Call {lane}"), Kind::State),
                    ..states
                });
            }
            tables.events.extend((events.len() > 0).then_some(events));
            let mut namesakes = HashMap::<_, u32>::default();
            for ((member, _), steps) in variables {
                let name =
                    definitions.text(definitions.metric_names.get(&member).copied().unwrap_or(u64::MAX));
                let number = namesakes.entry(name.clone()).and_modify(|number| *number += 1).or_insert(1);
                let name = if *number == 1 { name } else { format!("{name} ({number})").into() };
                tables
                    .variables
                    .push(Variables { key: catalog.track(container, &name, Kind::Variable), ..steps });
            }
            span.into_iter().for_each(|span| catalog.widen(container, span));
            problems.merge(found);
        }
        tables.sort_tracks();
        tables
    }

    fn play(&self, location: u64) -> Played {
        let [definitions, events] = ["def", "evt"].map(|extension| self.path(location, extension));
        let (mut local, mut problems) = (Local::default(), Problems::default());
        let mut note = |path: &Path, outcome: Result<Problems>| match outcome {
            Ok(found) => problems.merge(found),
            Err(error) => problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string()),
        };
        // A location need not have definitions of its own.
        if definitions.exists() {
            let take = |code, _, fields: Fields| local.take(code, fields);
            note(&definitions, read_records(&definitions, self.chunk_sizes[1], false, take));
        }
        let mut player = Player::new(self, local);
        let take = |code, tick, fields: Fields| player.take(code, tick, fields);
        note(&events, read_records(&events, self.chunk_sizes[0], true, take));
        let mut played = player.finish();
        problems.merge(std::mem::take(&mut played.problems).in_file(&events));
        Played { problems, ..played }
    }
}

/// Adds the system tree, the processes and the locations.
fn add_containers(catalog: &mut Catalog, definitions: &Definitions) -> Vec<Thread> {
    let ranks = definitions.ranks();
    catalog.forget_span();
    let (mut nodes, mut processes, mut threads) =
        (HashMap::default(), HashMap::default(), HashMap::<u64, u32>::default());
    let parent = |known: &HashMap<u64, ContainerId>, id| known.get(&id).copied().unwrap_or(ContainerId::ROOT);
    for (&id, (node, class)) in &definitions.system_tree {
        let above = Some(parent(&nodes, node.parent))
            .filter(|&above| catalog.lineage(above).count() < DEEPEST_TREE - 2);
        let container = catalog.add_typed_child(
            above.unwrap_or(ContainerId::ROOT),
            &definitions.text(*class),
            &definitions.text(node.name),
        );
        catalog[container].host = Some(catalog[container].name);
        nodes.insert(id, container);
    }
    for (&id, process) in &definitions.processes {
        let container = catalog.add_typed_child(
            parent(&nodes, process.parent),
            "Process",
            &definitions.text(process.name),
        );
        catalog[container].rank =
            ranks.get(&id).or_else(|| ranks.get(definitions.creators.get(&id)?)).copied();
        processes.insert(id, container);
    }
    let add = |(&id, location): (&u64, &definitions::Node)| {
        let container = catalog.add_typed_child(
            parent(&processes, location.parent),
            "Thread",
            &definitions.text(location.name),
        );
        catalog[container].thread =
            Some(*threads.entry(location.parent).and_modify(|count| *count += 1).or_default());
        Thread { location: id, container, process: location.parent }
    };
    definitions.locations.iter().map(add).collect()
}

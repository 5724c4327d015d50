//! OTF2 archives, as Score-P and EZTrace write them.

mod definitions;
mod events;
mod messages;
mod records;

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;

use self::definitions::{Definitions, Local};
use self::events::{FAMILIES, Played, Player};
use self::messages::Thread;
use self::records::{Fields, read_records};
use super::{Input, UNREADABLE_FILE};
use crate::error::{Error, Result};
use crate::model::{Catalog, ContainerId, Kind, NameId, Place, Run, States, Tables, TrackKey, TypeId};

const DEEPEST_TREE: usize = 1000;

struct Archive {
    /// The folder of the locations' files.
    folder: PathBuf,
    /// Of events, and of definitions.
    chunk_sizes: [usize; 2],
    definitions: Definitions,
    regions: HashMap<u64, NameId>,
    families: [NameId; FAMILIES.len()],
}

pub(super) fn is_anchor(start: &[u8]) -> bool {
    Fields::after_mark(start).is_some_and(|fields| fields.rest.starts_with(b"OTF2\0"))
}

fn chunk_sizes(anchor: &[u8]) -> Result<[usize; 2], &'static str> {
    let read = || {
        let mut fields = Fields::after_mark(anchor)?;
        fields.rest = fields.rest.get(10..)?;
        Some(([fields.full()? as usize, fields.full()? as usize], fields.byte()?))
    };
    match read().filter(|(sizes, _)| sizes.iter().all(|size| (64..=1 << 28).contains(size))) {
        Some((sizes, 1)) => Ok(sizes),
        Some(_) => Err(
            "its files are packed by SIONlib, which is not supported; record with SCOREP_TRACING_USE_SION=false",
        ),
        None => Err("this OTF2 anchor is damaged"),
    }
}

pub(super) fn read(anchor: &Path) -> Result<Run> {
    let chunk_sizes =
        chunk_sizes(Input::open(anchor)?.peek()?).map_err(|cause| Error::input(anchor.display(), cause))?;
    // An anchor that was renamed is still the only one beside its definitions.
    let siblings =
        anchor.with_file_name(".").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let only = siblings.filter(|path| path.extension().is_some_and(|extension| extension == "def")).min();
    let global = Some(anchor.with_extension("def"))
        .filter(|path| path.exists())
        .or(only)
        .unwrap_or(anchor.with_extension("def"));
    let (mut definitions, mut catalog) = (Definitions::default(), Catalog::default());
    let mut problems =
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
    let archive = Archive { folder: global.with_extension(""), chunk_sizes, definitions, regions, families };

    let (definitions, ranks) = (&archive.definitions, archive.definitions.ranks());
    let locations = add_containers(&mut catalog, definitions, &ranks);
    let mut threads: Vec<Thread> = locations
        .par_iter()
        .with_max_len(1)
        .map(|&(id, container, process)| (container, process, archive.play(id)))
        .collect();
    let message = TrackKey {
        container: ContainerId::ROOT,
        type_id: catalog.named_type("Message", Kind::Link, TypeId::ROOT),
    };
    let value = catalog.names.intern(b"message");
    let (links, collectives) = rayon::join(
        || messages::links(definitions, &threads, message, value, &mut problems),
        || messages::collectives(definitions, &threads, &ranks),
    );
    let mut tables = Tables { links, collectives, ..Tables::default() };
    for (container, _, played) in &mut threads {
        let (container, Played { mut states, further, mut events, variables, span, problems: found, .. }) =
            (*container, std::mem::take(played));
        (states.key, events.key) =
            (catalog.track(container, "Call", Kind::State), catalog.track(container, "Record", Kind::Event));
        tables.states.extend((states.len() > 0).then_some(states));
        for (lane, states) in (2..).zip(further) {
            tables.states.push(States {
                key: catalog.track(container, &format!("Call {lane}"), Kind::State),
                ..states
            });
        }
        tables.events.extend((events.len() > 0).then_some(events));
        for (member, mut steps) in variables {
            steps.key = catalog.track(
                container,
                &definitions.text(definitions.metric_names.get(&member).copied().unwrap_or(u64::MAX)),
                Kind::Variable,
            );
            tables.variables.push(steps);
        }
        span.into_iter().for_each(|span| catalog.widen(container, span));
        problems.merge(found);
    }
    catalog.settle_spans();
    Ok(Run { origin: definitions.origin, ..Run::new("otf2", catalog, tables, problems) })
}

impl Archive {
    fn play(&self, location: u64) -> Played {
        let (mut local, path) =
            (Local::default(), |extension| self.folder.join(format!("{location}.{extension}")));
        // A location need not have definitions of its own.
        let mut problems = read_records(&path("def"), self.chunk_sizes[1], false, |code, _, fields| {
            local.take(code, fields)
        })
        .unwrap_or_default();
        let mut player = Player::new(self, local);
        match read_records(&path("evt"), self.chunk_sizes[0], true, |code, tick, fields| {
            player.take(code, tick, fields)
        }) {
            Ok(found) => problems.merge(found),
            Err(error) => problems.note(UNREADABLE_FILE, Place::file(&path("evt")), || error.to_string()),
        }
        let mut played = player.finish();
        problems.merge(std::mem::take(&mut played.problems).in_file(&path("evt")));
        Played { problems, ..played }
    }
}

/// Adds the system tree, the processes and the locations. Returns each location's id, container and process.
fn add_containers(
    catalog: &mut Catalog,
    definitions: &Definitions,
    ranks: &HashMap<u64, u32>,
) -> Vec<(u64, ContainerId, u64)> {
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
        catalog[container].rank = ranks.get(&id).copied();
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
        (id, container, location.parent)
    };
    definitions.locations.iter().map(add).collect()
}

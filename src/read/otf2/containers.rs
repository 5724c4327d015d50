//! The system tree, the processes and the locations, as containers.

use foldhash::HashMap;

use super::definitions::Definitions;
use super::{Archive, Thread};
use crate::model::{Catalog, ContainerId, Place, ProblemKind, Problems};
use crate::read::limits::DEEPEST_TREE;

const DEEP_TREE: &ProblemKind = &ProblemKind { name: "too-deep", action: "put the node at the top" };

/// By their ids in the archive.
type Containers = HashMap<u64, ContainerId>;

pub(super) fn add_containers(
    catalog: &mut Catalog,
    archive: &Archive,
    problems: &mut Problems,
) -> Vec<Thread> {
    catalog.forget_span();
    let nodes = add_system_tree(catalog, &archive.definitions, problems);
    let processes = add_processes(catalog, archive, &nodes);
    add_locations(catalog, &archive.definitions, &processes)
}

fn known_or_root(known: &Containers, id: u64) -> ContainerId {
    known.get(&id).copied().unwrap_or(ContainerId::ROOT)
}

fn add_system_tree(catalog: &mut Catalog, definitions: &Definitions, problems: &mut Problems) -> Containers {
    /// A process and a location lie below a node.
    const DEEPEST_NODE: usize = DEEPEST_TREE - 2;
    let mut nodes = Containers::default();
    for (&id, (node, class)) in &definitions.system_tree {
        let mut parent = known_or_root(&nodes, node.parent);
        if catalog.lineage(parent).count() >= DEEPEST_NODE {
            problems.note(DEEP_TREE, Place::End, || "containers would be nested over 1,000 deep".into());
            parent = ContainerId::ROOT;
        }
        let container =
            catalog.add_typed_child(parent, &definitions.text(*class), &definitions.text(node.name));
        catalog[container].host = Some(catalog[container].name);
        nodes.insert(id, container);
    }
    nodes
}

fn add_processes(
    catalog: &mut Catalog,
    Archive { definitions, ranks, .. }: &Archive,
    nodes: &Containers,
) -> Containers {
    let mut processes = Containers::default();
    for (&id, process) in &definitions.processes {
        let node = known_or_root(nodes, process.parent);
        let container = catalog.add_typed_child(node, "Process", &definitions.text(process.name));
        // A GPU's context is a part of the process that made it, and has its clock.
        let creator = definitions.creators.get(&id);
        if let Some(&creator) = creator.and_then(|creator| processes.get(creator)) {
            catalog[container].host = catalog[creator].host;
        }
        catalog[container].rank = ranks.get(&id).or_else(|| ranks.get(creator?)).copied();
        processes.insert(id, container);
    }
    processes
}

fn add_locations(catalog: &mut Catalog, definitions: &Definitions, processes: &Containers) -> Vec<Thread> {
    let mut counts = HashMap::<u64, u32>::default();
    let mut threads = Vec::new();
    for (&id, location) in &definitions.locations {
        let process = known_or_root(processes, location.parent);
        let container = catalog.add_typed_child(process, "Thread", &definitions.text(location.name));
        let earlier = counts.entry(location.parent).or_default();
        catalog[container].thread = Some(*earlier);
        *earlier += 1;
        threads.push(Thread { location: id, container, process: location.parent });
    }
    threads
}

//! Tells whether two runs hold the same.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::model::{AnomalyTable, ContainerId, ContainerPaths, Run, TrackKey};

/// A hash of all entities that ignores their order, their aliases and the keys of links.
pub(super) fn fingerprint(run: &Run, anomalies: &AnomalyTable) -> u64 {
    let (hasher, catalog, tables, paths) =
        (FixedState::with_seed(0), &run.catalog, &run.tables, ContainerPaths::new(&run.catalog));
    let containers =
        Vec::from_iter(catalog.container_ids().map(|id| {
            hasher.hash_one((paths.of(id), catalog[id].start.to_bits(), catalog[id].end.to_bits()))
        }));
    let (name, container) = (|name| &catalog.names[name], |id: ContainerId| containers[id.index()]);
    let row = |key: TrackKey, value: &[u8], numbers: [u64; 4]| {
        hasher.hash_one((container(key.container), name(catalog[key.type_id].name), value, numbers))
    };
    let states = tables.states.iter().flat_map(|own| {
        (0..own.len()).map(move |at| {
            row(
                own.key,
                name(own.value[at]),
                [own.start[at].to_bits(), own.end[at].to_bits(), own.depth[at].into(), 0],
            )
        })
    });
    let events = tables.events.iter().flat_map(|own| {
        (0..own.len()).map(move |at| row(own.key, name(own.value[at]), [own.time[at].to_bits(), 0, 0, 1]))
    });
    let steps = tables.variables.iter().flat_map(|own| {
        (0..own.len()).map(move |at| {
            row(own.key, b"", [own.start[at], own.end[at], own.value[at], 2.0].map(f64::to_bits))
        })
    });
    let links = tables.links.iter().flat_map(|own| {
        own.iter().map(move |link| {
            row(
                own.key,
                name(link.value),
                [link.start.to_bits(), link.end.to_bits(), container(link.from), container(link.to)],
            )
        })
    });
    let stored = anomalies.blocks.iter().flatten().map(|own| {
        hasher.hash_one((
            container(own.container),
            name(anomalies.tree[own.path].name),
            own.start.to_bits(),
            own.severity.to_bits(),
        ))
    });
    containers
        .iter()
        .copied()
        .chain(states)
        .chain(events)
        .chain(steps)
        .chain(links)
        .chain(stored.filter(|_| !run.has_all_calls()))
        .fold(hasher.hash_one(run.time_unit().name()), u64::wrapping_add)
}

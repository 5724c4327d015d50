//! Turns the vertices of a graph into calls, and its edges into messages.

use super::graph::{Graph, Role, Vertex};
use crate::model::{
    Catalog, ContainerId, Kind, Link, Links, MpiFunction, NameId, Pattern, Run, States, Tables, TimeUnit,
    TrackKey, TypeId,
};

/// Of a call, in ticks.
const LENGTH: f64 = 0.5;

/// The state that a vertex has become.
#[derive(Clone, Copy)]
struct Call {
    container: ContainerId,
    row: usize,
    name: NameId,
    start: f64,
    role: Role,
}

pub(super) fn into_run(Graph { mut catalog, vertices, edges, problems, .. }: Graph) -> Run {
    let mut tables = Tables::default();
    let calls = add_calls(&vertices, &mut catalog, &mut tables);
    add_edges(&edges, &calls, &mut catalog, &mut tables);
    catalog.time_unit = TimeUnit::Logical;
    Run::new("graphml", catalog, tables, problems)
}

/// Returns the call of each vertex that has a rank.
fn add_calls(vertices: &[Vertex], catalog: &mut Catalog, tables: &mut Tables) -> Vec<Option<Call>> {
    let mut order = Vec::from_iter((0..vertices.len()).filter(|&vertex| vertices[vertex].rank.is_some()));
    order.sort_by(|&a, &b| {
        vertices[a].rank.cmp(&vertices[b].rank).then(vertices[a].time.total_cmp(&vertices[b].time))
    });
    let rank_type = catalog.container_type("Rank", TypeId::ROOT);
    let type_id = catalog.named_type("Call", Kind::State, rank_type);
    let unnamed = catalog.names.intern(b"MPI_Unknown");
    let has_locations = vertices.iter().any(|vertex| vertex.location.is_known());
    let mut calls = vec![None; vertices.len()];
    for chain in order.chunk_by(|&a, &b| vertices[a].rank == vertices[b].rank) {
        let container = add_container(&vertices[chain[0]], rank_type, catalog);
        let mut states = States { key: TrackKey { container, type_id }, ..States::default() };
        for &index in chain {
            let vertex = &vertices[index];
            let name = vertex.name.or(vertex.stand_in).unwrap_or(unnamed);
            let start = states.start.last().map_or(vertex.time, |before| vertex.time.max(before + 1.0));
            let row = states.push(start, start + LENGTH, name, 0);
            states.location.extend(has_locations.then_some(vertex.location));
            calls[index] = Some(Call { container, row, name, start, role: vertex.role });
        }
        catalog[ContainerId::ROOT].end = catalog[ContainerId::ROOT].end.max(states.end[states.len() - 1]);
        tables.states.push(states);
    }
    catalog.fit_to(&tables.states);
    calls
}

fn add_container(first: &Vertex, rank_type: TypeId, catalog: &mut Catalog) -> ContainerId {
    let rank = first.owner.or(first.rank);
    let thread = first.thread.filter(|&thread| thread > 0);
    let suffix = thread.map_or(String::new(), |thread| format!("-thread-{thread}"));
    let name = format!("rank-{}{suffix}", rank.unwrap_or(0));
    let container = catalog.add_child(ContainerId::ROOT, rank_type, &name);
    catalog[container].rank = rank;
    catalog[container].thread = thread;
    container
}

fn add_edges(edges: &[(u32, u32)], calls: &[Option<Call>], catalog: &mut Catalog, tables: &mut Tables) {
    let (key, value) = catalog.message_track();
    let mut links = Links::new(key);
    let mut has_step = vec![false; calls.len()];
    for &(source_index, target_index) in edges {
        let Some(source) = calls[source_index as usize] else { continue };
        let Some(target) = calls[target_index as usize] else { continue };
        let (from, to) = (source.container, target.container);
        let leads_to_next = from == to && target.row == source.row + 1;
        // A second edge to the next vertex of a rank is a message to itself.
        let is_step = leads_to_next && !std::mem::replace(&mut has_step[source_index as usize], true);
        if !is_step && (source.role, target.role) == (Role::Send, Role::Receive) {
            let link = Link { start: source.start, end: target.start + LENGTH, value, from, to, bytes: None };
            links.push(&link, links.len().to_string().as_bytes());
        } else if from != to {
            // In the newer form, the edges of a reduction end at its root, and those of a broadcast start there.
            match MpiFunction::named(&catalog.names[source.name]).and_then(|function| function.pattern) {
                Some(Pattern::AllToOne) => tables.roots.push((to, target.start)),
                Some(Pattern::OneToAll) => tables.roots.push((from, source.start)),
                _ => {}
            }
        }
    }
    tables.roots.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    tables.links.extend((links.len() > 0).then_some(links));
}

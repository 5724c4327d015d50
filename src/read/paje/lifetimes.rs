//! Decides when each container starts and ends, and which rank it belongs to.

use super::decoded::Times;
use super::lanes::Lane;
use super::link_blocks::LinkBlocks;
use super::problems::{EARLY_DESTROY, ENDS_EARLY, OLD_FIELD_NAMES, pj_dump_refuses};
use super::registry::Registry;
use super::{Options, Rules};
use crate::model::{Catalog, ContainerId, Place, Problems};

/// When a container's own events happen.
#[derive(Clone, Copy)]
struct Activity {
    earliest: f64,
    latest: f64,
    /// The line and the time of the last one in the file.
    last: (u64, f64),
}

pub(super) fn settle<'a>(
    registry: &mut Registry,
    lanes: impl Iterator<Item = &'a Lane>,
    links: &LinkBlocks,
    times: Times,
    options: &Options,
    problems: &mut Problems,
) {
    let idle = Activity { earliest: f64::INFINITY, latest: f64::NEG_INFINITY, last: (0, f64::NEG_INFINITY) };
    let mut activities = vec![idle; registry.lives.len()];
    let mut see = |container: ContainerId, earliest: f64, latest: f64, last: (u64, f64)| {
        let activity = &mut activities[container.index()];
        activity.earliest = activity.earliest.min(earliest);
        activity.latest = activity.latest.max(latest);
        activity.last = if last.0 > activity.last.0 { last } else { activity.last };
    };
    let mut stopped = vec![false; registry.lives.len()];
    for lane in lanes {
        stopped[lane.key.container.index()] |= lane.stopped;
        if let Some(last) = lane.last {
            see(lane.key.container, lane.earliest, lane.latest, (last.line.into(), last.time));
        }
    }
    for (key, last) in &links.last {
        see(key.container, last.time, last.time, (last.line, last.time));
    }

    let faithful = options.rules == Rules::Faithful;
    let mut ends = Vec::with_capacity(activities.len());
    for (id, activity) in registry.catalog.container_ids().zip(&activities) {
        ends.push(registry.lives[id.index()].destroyed.map(|end| {
            // pj_dump looks only at the container that is named, and at its last line.
            let early = if faithful {
                activity.latest > end.time
            } else {
                !end.inherited && activity.last.1 > end.time
            };
            if early {
                problems.note(EARLY_DESTROY, Place::Line(end.line), || {
                    let name = registry.container_name(id);
                    format!(
                        "{name} is destroyed at time {}, but has an event at {}",
                        end.time, activity.latest
                    )
                });
            }
            if early { activity.latest } else { end.time }
        }));
    }

    let trace_end = end_of_trace(times, options, problems);
    let catalog = &mut registry.catalog;
    for (container, end) in catalog.containers.iter_mut().zip(ends) {
        container.end = end.unwrap_or(trace_end);
    }
    if let Some(stop) = options.stop_at {
        for id in catalog.preorder() {
            stopped[id.index()] |= catalog[id].parent.is_some_and(|parent| stopped[parent.index()]);
            if stopped[id.index()] {
                catalog[id].end = catalog[id].end.min(stop);
            }
        }
    }
    if faithful {
        enclose(catalog, &activities, times);
    }
    assign_ranks(catalog);
}

fn end_of_trace(times: Times, options: &Options, problems: &mut Problems) -> f64 {
    let latest = if times.latest.is_finite() { times.latest } else { 0.0 };
    let pj_dump_gives_up = problems.first(|kind| kind != OLD_FIELD_NAMES && pj_dump_refuses(kind)).is_some();
    match (options.stop_at, times.last) {
        (Some(stop), _) => stop,
        _ if options.rules == Rules::Faithful || pj_dump_gives_up => latest,
        (None, Some(last)) => {
            if last < latest {
                problems.note(ENDS_EARLY, Place::End, || {
                    format!("the last line is at time {last}, before {latest}")
                });
            }
            last
        }
        (None, None) => -1.0,
    }
}

/// Widens each container to hold its events and its children.
fn enclose(catalog: &mut Catalog, activities: &[Activity], times: Times) {
    let root = &mut catalog[ContainerId::ROOT];
    if times.earliest.is_finite() {
        (root.start, root.end) = (times.earliest, times.latest);
    }
    for id in catalog.preorder().into_iter().rev() {
        let container = &mut catalog[id];
        container.start = container.start.min(activities[id.index()].earliest);
        container.end = container.end.max(container.start);
        let (start, end) = (container.start, container.end);
        if let Some(parent) = container.parent {
            let parent = &mut catalog[parent];
            (parent.start, parent.end) = (parent.start.min(start), parent.end.max(end));
        }
    }
}

pub(super) fn assign_ranks(catalog: &mut Catalog) {
    for id in catalog.preorder() {
        let parent = &catalog[catalog[id].parent.unwrap_or(id)];
        let (name, type_name) =
            (catalog.names.text(catalog[id].name), &catalog.names[catalog[catalog[id].type_id].name]);
        let is_host =
            ["host", "node", "machine"].iter().any(|host| type_name.eq_ignore_ascii_case(host.as_bytes()));
        let host = is_host.then_some(catalog[id].name).or(parent.host);
        let (rank, thread) = (rank_in(&name).or(parent.rank), thread_in(&name).or(parent.thread));
        (catalog[id].rank, catalog[id].thread, catalog[id].host) = (rank, thread, host);
    }
}

fn thread_in(name: &str) -> Option<u32> {
    name.to_ascii_lowercase().rsplit_once("thread")?.1.trim_start_matches(['-', '_', ' ', '#']).parse().ok()
}

/// Paje has no notion of rank, but tracers name containers `rank-3`, `MPI Rank 3` or `P#3`.
fn rank_in(name: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    let rest = ["rank", "mpi rank", "p#"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    let mut numbers =
        rest.trim_start_matches(['-', '_', ' ', '#']).split(|letter: char| !letter.is_ascii_digit());
    numbers.next()?.parse().ok()
}

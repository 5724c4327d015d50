//! The communication matrix, with neighbouring ranks joined where there are too many to draw.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::{Asked, Params, optional, params};
use crate::analysis::contents::messages::{Traffic, traffic};
use crate::error::Result;
use crate::model::{ContainerId, ContainerPaths};
use crate::view::Subject;
use crate::view::report::Store;

const SIDE: usize = 128;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "matrix").then(|| asked.of_run(matrix))
}

/// `senders` and `receivers` are the first of each that is shown, and `size` is how many are.
fn matrix(Subject { run, .. }: &Subject, params: &Params) -> Result<Value> {
    let (pairs, owners, paths) = (traffic(run), run.catalog.owners(), ContainerPaths::new(&run.catalog));
    let key = |container: ContainerId| (run.catalog[container].rank, owners[container.index()]);
    let mut members = Vec::from_iter(pairs.iter().flat_map(|&((from, to), _)| [key(from), key(to)]));
    members.sort_unstable();
    members.dedup();
    let size = optional(params, "size")?.unwrap_or(members.len()).clamp(1, members.len().max(1));
    let [senders, receivers] =
        [optional(params, "senders")?, optional(params, "receivers")?].map(|first: Option<usize>| {
            let first = first.unwrap_or(0).min(members.len());
            first..(first + size).min(members.len())
        });
    let group = size.div_ceil(SIDE);
    let mut cells: HashMap<(usize, usize), Traffic> = HashMap::default();
    for ((from, to), traffic) in pairs {
        let [from, to] =
            [from, to].map(|container| members.partition_point(|&member| member < key(container)));
        if senders.contains(&from) && receivers.contains(&to) {
            cells
                .entry(((from - senders.start) / group, (to - receivers.start) / group))
                .or_default()
                .add(traffic);
        }
    }
    let mut cells = Vec::from_iter(
        cells
            .into_iter()
            .map(|((from, to), traffic)| (from, to, traffic.count, traffic.bytes, traffic.one_sided)),
    );
    cells.sort_unstable();
    let axis = |range: std::ops::Range<usize>| {
        let describe = |group: &[(Option<u32>, ContainerId)]| {
            let ((rank, first), (_, last)) = (group[0], group[group.len() - 1]);
            json!({"first": paths.of(first), "last": paths.of(last), "rank": rank, "container": first.0})
        };
        Value::from_iter(members[range].chunks(group).map(describe))
    };
    Ok(json!({"group": group, "senders": axis(senders), "receivers": axis(receivers), "cells": cells}))
}

pub(super) fn store(store: &mut Store) {
    let group = store.keep("matrix", params([]))["group"].as_u64().unwrap_or(1);
    if group > 1 {
        store.note(format!("The communication matrix joins {group} ranks in each row and column."));
    }
}

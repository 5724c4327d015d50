//! All the ways to one function, as a graph of functions.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;

use super::report::{Describer, FunctionAnomalies};
use crate::model::{NameId, PathId};

/// The calls that lead to a function's anomalies.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CallGraph {
    /// The function.
    pub function: String,
    /// The calls on its paths, the most severe first.
    pub calls: Vec<GraphCall>,
}

/// One function calling another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GraphCall {
    /// The calling function.
    pub caller: String,
    /// The called one.
    pub callee: String,
    /// How many of the anomalies have this call on their path.
    pub count: u64,
    /// Their summed exclusive time.
    pub severity: f64,
}

pub(crate) fn call_graph(describer: &Describer, function: &FunctionAnomalies) -> CallGraph {
    let (tree, names) = (&describer.detection.table.tree, &describer.run.catalog.names);
    let mut below = vec![(0, 0.0); tree.len()];
    function
        .call_paths
        .iter()
        .for_each(|path| below[path.path.index()] = (path.sums.count, path.sums.severity));
    let mut children = vec![Vec::new(); tree.len()];
    for path in (1..tree.len() as u32).rev().map(PathId) {
        let ((count, severity), caller) = (below[path.index()], tree[path].caller.index());
        if count > 0 {
            below[caller] = (below[caller].0 + count, below[caller].1 + severity);
            children[caller].push(path);
        }
    }
    // Recursion repeats a call on one path, and only its outermost instance counts.
    let mut calls: IndexMap<(NameId, NameId), (u64, f64)> = IndexMap::new();
    let mut open: HashMap<(NameId, NameId), PathId> = HashMap::default();
    let mut stack =
        Vec::from_iter(children[0].iter().flat_map(|top| &children[top.index()]).map(|&path| (path, true)));
    while let Some((path, is_entered)) = stack.pop() {
        let call = (tree[tree[path].caller].name, tree[path].name);
        if !is_entered {
            open.remove(&call);
            continue;
        }
        if *open.entry(call).or_insert(path) == path {
            let sum = calls.entry(call).or_default();
            *sum = (sum.0 + below[path.index()].0, sum.1 + below[path.index()].1);
            stack.push((path, false));
        }
        stack.extend(children[path.index()].iter().map(|&child| (child, true)));
    }
    calls.sort_by(|_, a, _, b| b.1.total_cmp(&a.1));
    let describe = |((caller, callee), (count, severity))| GraphCall {
        caller: names.text(caller).into(),
        callee: names.text(callee).into(),
        count,
        severity,
    };
    CallGraph { function: function.name.clone(), calls: calls.into_iter().map(describe).collect() }
}

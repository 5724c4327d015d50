//! The communication matrix, with neighbouring ranks joined where there are too many to draw.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::{Asked, Params, optional, params};
use crate::analysis::contents::messages::{Traffic, traffic};
use crate::error::Result;
use crate::model::{ContainerId, ContainerPaths, Links, Run};
use crate::view::Subject;
use crate::view::report::Store;

/// The most rows and columns of one picture.
const SIDE: usize = 128;
const LISTED_PAIRS: usize = 100;
/// The share of a report that the zoomed pictures may take.
const ZOOMED_SHARE: f64 = 0.03;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "matrix").then(|| asked.of_run(matrix))
}

/// `senders` and `receivers` are the first of each that is shown, and `size` is how many are.
fn matrix(Subject { run, .. }: &Subject, params: &Params) -> Result<Value> {
    let matrix = Matrix::of(run);
    let all = matrix.members.len();
    let window = Window {
        senders: optional(params, "senders")?.unwrap_or(0).min(all),
        receivers: optional(params, "receivers")?.unwrap_or(0).min(all),
        size: optional(params, "size")?.unwrap_or(all).clamp(1, all.max(1)),
    };
    Ok(if window == matrix.whole() { matrix.overview() } else { matrix.picture(window, &matrix.pairs) })
}

/// Keeps the whole, and as many of the pictures one click below it as fit, the busiest first.
pub(super) fn store(store: &mut Store, subject: &Subject) {
    if store.keep("matrix", params([]))["group"] == 1 {
        return;
    }
    let matrix = Matrix::of(&subject.run);
    let whole = matrix.whole();
    let parts = matrix.parts(whole.zoomed_size());
    store.allow(ZOOMED_SHARE);
    let kept = parts.iter().take_while(|(window, pairs)| {
        let Window { senders, receivers, size } = window;
        let asked = params([("senders", senders), ("receivers", receivers), ("size", size)]);
        store.keep_made("matrix", asked, &matrix.picture(*window, pairs))
    });
    if kept.count() < parts.len() || whole.zoomed_size() > SIDE {
        store.note(format!(
            "The communication matrix joins {} ranks in each row and column, and cannot show every single pair.",
            whole.group()
        ));
    }
}

/// How many links start the state that they lead to, as the launch of a kernel does.
pub(super) fn flows(run: &Run) -> usize {
    run.tables.links.iter().filter(|links| links.starts_state).map(Links::len).sum()
}

/// A square part of the matrix, from its first sender and receiver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Window {
    senders: usize,
    receivers: usize,
    size: usize,
}

impl Window {
    /// How many members share a row or a column.
    fn group(self) -> usize {
        self.size.div_ceil(SIDE)
    }

    /// The size of the window that a click leads to. It holds whole groups, so that no cell lies in two.
    fn zoomed_size(self) -> usize {
        (SIDE / self.group()).max(1) * self.group()
    }
}

/// A rank with all its threads, or a container that belongs to no rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    rank: Option<u32>,
    container: ContainerId,
}

/// Its ends are indices of members.
#[derive(Clone, Copy)]
struct Pair {
    from: usize,
    to: usize,
    traffic: Traffic,
}

struct Matrix<'a> {
    run: &'a Run,
    paths: ContainerPaths<'a>,
    /// Those that send or receive, in order.
    members: Vec<Member>,
    pairs: Vec<Pair>,
}

impl<'a> Matrix<'a> {
    fn of(run: &'a Run) -> Self {
        let (of_containers, owners) = (traffic(run), run.catalog.owners());
        let member = |id: ContainerId| Member { rank: run.catalog[id].rank, container: owners[id.index()] };
        let mut members =
            Vec::from_iter(of_containers.iter().flat_map(|&((from, to), _)| [member(from), member(to)]));
        members.sort_unstable();
        members.dedup();
        let index = |id| members.partition_point(|&other| other < member(id));
        let pair = |((from, to), traffic)| Pair { from: index(from), to: index(to), traffic };
        let pairs = summed(of_containers.into_iter().map(pair));
        Self { run, paths: ContainerPaths::new(&run.catalog), members, pairs }
    }

    fn whole(&self) -> Window {
        Window { senders: 0, receivers: 0, size: self.members.len().max(1) }
    }

    /// The picture of the whole, and what holds for all of its parts.
    fn overview(&self) -> Value {
        let mut total = Traffic::default();
        self.pairs.iter().for_each(|pair| total.add(pair.traffic));
        let mut answer = self.picture(self.whole(), &self.pairs);
        answer["members"] = Value::from_iter(self.members.iter().map(|member| member.container.0));
        answer["total"] = json!(total);
        answer["flows"] = flows(self.run).into();
        answer["pairs"] = self.pairs.len().into();
        answer["silent_ranks"] = self.silent_ranks().into();
        answer["busiest"] = json!({
            "messages": self.busiest(|traffic| (traffic.count, traffic.bytes)),
            "bytes": self.busiest(|traffic| (traffic.bytes, traffic.count)),
        });
        answer
    }

    /// How many ranks neither send nor receive.
    fn silent_ranks(&self) -> usize {
        let catalog = &self.run.catalog;
        let chosen = catalog.container_ids().filter(|&id| self.run.is_chosen(id));
        let mut ranks = HashSet::from_iter(chosen.filter_map(|id| catalog[id].rank));
        for rank in self.members.iter().filter_map(|member| member.rank) {
            ranks.remove(&rank);
        }
        ranks.len()
    }

    fn busiest<Amount: Ord>(&self, amount: impl Fn(Traffic) -> Amount) -> Value {
        let mut pairs = Vec::from_iter(&self.pairs);
        let order = |pair: &&Pair| (Reverse(amount(pair.traffic)), pair.from, pair.to);
        if pairs.len() > LISTED_PAIRS {
            pairs.select_nth_unstable_by_key(LISTED_PAIRS, order);
            pairs.truncate(LISTED_PAIRS);
        }
        pairs.sort_unstable_by_key(order);
        let end = |index: usize| self.describe(&self.members[index..=index]);
        let describe = |pair: &Pair| json!({"sender": end(pair.from), "receiver": end(pair.to), "traffic": pair.traffic});
        Value::from_iter(pairs.into_iter().map(describe))
    }

    /// The windows of one size that hold any pair, with their pairs, the busiest first.
    fn parts(&self, size: usize) -> Vec<(Window, Vec<Pair>)> {
        let mut parts: HashMap<Window, Vec<Pair>> = HashMap::default();
        for &pair in &self.pairs {
            let window = Window { senders: pair.from / size * size, receivers: pair.to / size * size, size };
            parts.entry(window).or_default().push(pair);
        }
        let mut parts = Vec::from_iter(parts);
        parts.sort_by_cached_key(|(window, pairs)| {
            (Reverse(pairs.iter().map(|pair| (pair.traffic.count, pair.traffic.bytes)).max()), *window)
        });
        parts
    }

    /// Of `pairs`, it shows those in the window.
    fn picture(&self, window: Window, pairs: &[Pair]) -> Value {
        let group = window.group();
        let [senders, receivers] = [window.senders, window.receivers]
            .map(|first| first..(first + window.size).min(self.members.len()));
        let inside = pairs.iter().filter(|pair| senders.contains(&pair.from) && receivers.contains(&pair.to));
        let joined = summed(inside.map(|&Pair { from, to, traffic }| Pair {
            from: (from - senders.start) / group,
            to: (to - receivers.start) / group,
            traffic,
        }));
        let cell = |&Pair { from, to, traffic }: &Pair| {
            json!([from, to, traffic.count, traffic.bytes, traffic.one_sided])
        };
        let axis = |range: Range<usize>| {
            Value::from_iter(self.members[range].chunks(group).map(|own| self.describe(own)))
        };
        json!({
            "group": group,
            "zoomed_size": window.zoomed_size(),
            "senders": axis(senders),
            "receivers": axis(receivers),
            "cells": Value::from_iter(joined.iter().map(cell)),
        })
    }

    fn describe(&self, group: &[Member]) -> Value {
        let (first, last) = (group[0], group[group.len() - 1]);
        json!({
            "first": self.paths.of(first.container),
            "last": self.paths.of(last.container),
            "rank": first.rank,
            "container": first.container.0,
        })
    }
}

/// Adds up the pairs that have the same ends, and orders them by their ends.
fn summed(pairs: impl Iterator<Item = Pair>) -> Vec<Pair> {
    let mut sums: HashMap<(usize, usize), Traffic> = HashMap::default();
    pairs.for_each(|pair| sums.entry((pair.from, pair.to)).or_default().add(pair.traffic));
    let mut pairs = Vec::from_iter(sums.into_iter().map(|((from, to), traffic)| Pair { from, to, traffic }));
    pairs.sort_unstable_by_key(|pair| (pair.from, pair.to));
    pairs
}

//! Who waits for whom: a graph whose nodes need all of their successors, or any.

use indexmap::IndexSet;
use petgraph::Direction::Incoming;
use petgraph::Graph;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::NodeIndex;

use super::needs::{Needs, Party};
use super::scene::{Scene, Stand};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Rank(u32),
    /// An index of the waiters.
    Waiter(usize),
    Party(Party),
}

impl Node {
    pub fn waiter(self) -> Option<usize> {
        if let Self::Waiter(index) = self { Some(index) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Open,
    Shut,
    All,
    Any,
}

pub(super) struct WaitGraph {
    nodes: IndexSet<Node>,
    graph: Graph<Gate, ()>,
    is_stuck: Vec<bool>,
}

impl WaitGraph {
    pub fn of(scene: &Scene, needs: &Needs) -> Self {
        let mut all = Self { nodes: IndexSet::new(), graph: Graph::new(), is_stuck: Vec::new() };
        for (&rank, own) in &scene.ranks {
            let is_shut = match own.stand {
                Stand::Unknown => false,
                Stand::Dead | Stand::Finalized => true,
                Stand::Away | Stand::Waiting => scene.is_overdue(own),
            };
            all.define(Node::Rank(rank), if is_shut { Gate::Shut } else { Gate::Open }, []);
        }
        for (&party, ranks) in &needs.parties {
            let has_ended =
                |rank: &u32| scene.ranks.get(rank).is_some_and(|own| own.stand == Stand::Finalized);
            let is_any = party.is_any();
            // A wildcard does not miss those that have ended while it has others to hope for.
            let skips_ended = is_any && ranks.iter().filter(|rank| !has_ended(rank)).count() > 1;
            let ranks = ranks.iter().filter(|rank| !skips_ended || !has_ended(rank));
            all.define(
                Node::Party(party),
                if is_any { Gate::Any } else { Gate::All },
                ranks.map(|&rank| Node::Rank(rank)),
            );
        }
        let mut first = 0;
        for threads in needs.waiters.chunk_by(|a, b| a.rank == b.rank) {
            let indices = first..first + threads.len();
            first = indices.end;
            for (index, waiter) in indices.clone().zip(threads).filter(|(_, waiter)| waiter.is_held) {
                let gate = if waiter.needs_all { Gate::All } else { Gate::Any };
                all.define(
                    Node::Waiter(index),
                    gate,
                    waiter.needs.iter().map(|need| Node::Party(need.party)),
                );
            }
            if scene.ranks[&threads[0].rank].stand == Stand::Waiting && threads.iter().all(|own| own.is_held)
            {
                all.define(Node::Rank(threads[0].rank), Gate::Any, indices.map(Node::Waiter));
            }
        }
        all.is_stuck = all.stuck_unless(|_| false);
        all
    }

    /// A node of which nothing is known may go on.
    fn index(&mut self, node: Node) -> NodeIndex {
        let (index, is_new) = self.nodes.insert_full(node);
        if is_new { self.graph.add_node(Gate::Open) } else { NodeIndex::new(index) }
    }

    fn define(&mut self, node: Node, gate: Gate, successors: impl IntoIterator<Item = Node>) {
        let own = self.index(node);
        self.graph[own] = gate;
        for successor in successors {
            let successor = self.index(successor);
            self.graph.add_edge(own, successor, ());
        }
    }

    /// For each node, whether it stays stuck though all that can go on does, and those that are `freed`.
    pub fn stuck_unless(&self, is_freed: impl Fn(Node) -> bool) -> Vec<bool> {
        let lacks = |node: NodeIndex| match self.graph[node] {
            _ if is_freed(self.nodes[node.index()]) => 0,
            Gate::Open => 0,
            Gate::Shut | Gate::Any => 1,
            Gate::All => self.graph.neighbors(node).count(),
        };
        let mut lacking = Vec::from_iter(self.graph.node_indices().map(lacks));
        let mut free = Vec::from_iter(self.graph.node_indices().filter(|node| lacking[node.index()] == 0));
        while let Some(node) = free.pop() {
            for waiting in self.graph.neighbors_directed(node, Incoming) {
                if lacking[waiting.index()] == 1 {
                    free.push(waiting);
                }
                lacking[waiting.index()] = lacking[waiting.index()].saturating_sub(1);
            }
        }
        lacking.into_iter().map(|count| count > 0).collect()
    }

    pub fn stuck_waiters(&self) -> impl Iterator<Item = usize> {
        let stuck = self.nodes.iter().zip(&self.is_stuck).filter(|&(_, &is_stuck)| is_stuck);
        stuck.filter_map(|(node, _)| node.waiter())
    }

    pub fn knots(&self) -> Vec<Vec<Node>> {
        self.knots_among(&self.is_stuck)
    }

    /// The groups of stuck nodes that somebody waits for, and that wait for nobody outside.
    pub fn knots_among(&self, is_stuck: &[bool]) -> Vec<Vec<Node>> {
        let stuck = self.graph.filter_map(|node, _| is_stuck[node.index()].then_some(node), |_, _| Some(()));
        let (groups, mut group_of) = (kosaraju_scc(&stuck), vec![0; stuck.node_count()]);
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|node| group_of[node.index()] = number);
        }
        // Only waiters lead to parties, and only parties to ranks.
        let is_awaited = |&node: &NodeIndex| {
            stuck
                .neighbors_directed(node, Incoming)
                .any(|party| stuck.neighbors_directed(party, Incoming).next().is_some())
        };
        let is_knot = |(number, group): &(usize, &Vec<NodeIndex>)| {
            group.iter().flat_map(|&node| stuck.neighbors(node)).all(|next| group_of[next.index()] == *number)
                && group.iter().any(is_awaited)
        };
        let knots = groups.iter().enumerate().filter(is_knot);
        knots.map(|(_, group)| group.iter().map(|&node| self.nodes[stuck[node].index()]).collect()).collect()
    }
}

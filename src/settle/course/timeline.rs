//! Stacks over time, in a form in which one thread's can be laid over another's.

use crate::model::{NameId, States};

/// One call, with the calls around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Node(u32);

impl Node {
    /// Outside all calls.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Default)]
struct Entry {
    parent: Node,
    name: NameId,
    /// The length of its stack.
    height: usize,
}

pub(super) struct Tree(Vec<Entry>);

impl Default for Tree {
    fn default() -> Self {
        Self(vec![Entry::default()])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub start: f64,
    pub end: f64,
    pub node: Node,
}

/// The innermost call from each time on, in order of time.
#[derive(Clone)]
pub(super) struct Timeline(Vec<(f64, Node)>);

impl Default for Timeline {
    fn default() -> Self {
        Self(vec![(f64::NEG_INFINITY, Node::ROOT)])
    }
}

impl Tree {
    /// A call that lies too deep counts as its caller's sibling: each change of stacks costs as much as they are deep.
    pub fn add(&mut self, parent: Node, name: NameId) -> Node {
        const DEEPEST: usize = 256;
        let parent = if self.entry(parent).height < DEEPEST { parent } else { self.parent(parent) };
        self.0.push(Entry { parent, name, height: self.entry(parent).height + 1 });
        Node(self.0.len() as u32 - 1)
    }

    fn entry(&self, node: Node) -> Entry {
        self.0[node.0 as usize]
    }

    pub fn parent(&self, node: Node) -> Node {
        self.entry(node).parent
    }

    pub fn name(&self, node: Node) -> Option<NameId> {
        (node != Node::ROOT).then(|| self.entry(node).name)
    }

    pub fn encloses(&self, outer: Node, inner: Node) -> bool {
        let levels = self.entry(inner).height.saturating_sub(self.entry(outer).height);
        (0..levels).fold(inner, |node, _| self.parent(node)) == outer
    }

    /// The time within a track's states. Its outermost states count as called by what `beneath` does as they begin.
    pub fn graft(
        &mut self,
        states: &States,
        keeps: impl Fn(usize) -> bool,
        beneath: &Timeline,
    ) -> Vec<Piece> {
        let (mut pieces, mut open, mut now) = (Vec::new(), Vec::<(usize, Node)>::new(), f64::NEG_INFINITY);
        for row in (0..states.len()).filter(|&row| keeps(row)).map(Some).chain([None]) {
            let depth = row.map_or(0, |row| states.depth[row]);
            while let Some((ended, node)) = open.pop_if(|(outer, _)| states.depth[*outer] >= depth) {
                pieces.push(Piece { start: now, end: states.end[ended], node });
                now = states.end[ended];
            }
            let Some(row) = row else { break };
            let (start, caller) = (states.start[row], open.last().map(|&(_, node)| node));
            pieces.extend(caller.map(|node| Piece { start: now, end: start, node }));
            now = start;
            open.push((row, self.add(caller.unwrap_or_else(|| beneath.at(start)), states.function(row))));
        }
        pieces.retain(|piece| piece.start < piece.end);
        pieces
    }

    /// A call that is left and entered again becomes two states.
    pub fn play(&self, timeline: &Timeline) -> States {
        let (mut states, mut open, mut entered) =
            (States::default(), Vec::<(Node, usize)>::new(), Vec::new());
        for &(time, node) in &timeline.0 {
            let mut common = node;
            let is_open = |node: Node| open.get(self.entry(node).height - 1).is_some_and(|own| own.0 == node);
            while common != Node::ROOT && !is_open(common) {
                entered.push(common);
                common = self.parent(common);
            }
            open.drain(self.entry(common).height..).for_each(|(_, row)| states.end[row] = time);
            for node in entered.drain(..).rev() {
                open.push((node, states.push(time, time, self.entry(node).name, open.len() as u32)));
            }
        }
        states
    }
}

impl Timeline {
    pub fn at(&self, time: f64) -> Node {
        self.0[self.0.partition_point(|&(since, _)| since <= time).saturating_sub(1)].1
    }

    /// The stretches without a change, from the one that reaches up to a time back to the first.
    pub fn back_from(&self, time: f64) -> impl Iterator<Item = Piece> {
        (0..self.0.partition_point(|&(since, _)| since < time).max(1)).rev().map(|index| {
            let (start, node) = self.0[index];
            Piece { start, end: self.0.get(index + 1).map_or(f64::INFINITY, |&(since, _)| since), node }
        })
    }

    /// With pieces laid over it. They come in order, and do not overlap.
    pub fn beneath(&self, pieces: impl IntoIterator<Item = Piece>) -> Self {
        let (mut all, mut next) = (Vec::with_capacity(self.0.len()), 0);
        let mut pieces = pieces.into_iter().peekable();
        while let Some(piece) = pieces.next() {
            let before = self.0[next..].iter().take_while(|&&(since, _)| since < piece.start);
            all.extend(before.chain([&(piece.start, piece.node)]));
            next += self.0[next..].iter().take_while(|&&(since, _)| since <= piece.end).count();
            if pieces.peek().is_none_or(|following| following.start > piece.end) {
                all.push((piece.end, self.0[next - 1].1));
            }
        }
        all.extend(&self.0[next..]);
        Self(all)
    }
}

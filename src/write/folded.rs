//! Folded stacks, for flame graph tools: a line for each stack, with its microseconds over all threads.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::{NameId, Names, Run, States, ThreadState, TimeUnit};

/// Each line repeats all callers, so the size of the file grows with the square of this.
const MOST_FRAMES: u32 = 5000;
const ROOT: usize = 0;

/// The stacks as they are printed: those that differ only in lines are one.
pub(crate) struct Folded<'a> {
    run: &'a Run,
    /// What frames are called in the file.
    labels: Names,
    label_of: HashMap<NameId, NameId>,
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    depth: u32,
    own_time: f64,
    /// By their labels.
    callees: BTreeMap<NameId, usize>,
}

impl<'a> Folded<'a> {
    fn new(run: &'a Run) -> Self {
        Self { run, labels: Names::default(), label_of: HashMap::default(), nodes: vec![Node::default()] }
    }

    pub fn of_samples(run: &'a Run) -> Self {
        let (mut folded, stacks) = (Self::new(run), &run.catalog.stacks);
        let unknown = folded.labels.intern(b"[unknown]");
        let mut node_of = vec![ROOT];
        for frame in stacks.ids().map(|id| stacks[id]) {
            node_of.push(folded.call(node_of[frame.caller.index()], frame.function));
        }
        node_of[0] = folded.callee(ROOT, unknown);
        for sample in &run.tables.samples {
            let mut node = node_of[sample.stack.index()];
            if let Some(mark) = mark_of(sample.state) {
                let label = folded.labels.intern(mark.as_bytes());
                node = folded.callee(node, label);
            }
            folded.nodes[node].own_time += sample.weight;
        }
        folded
    }

    pub fn of_states(run: &'a Run) -> Self {
        let (mut folded, tracks) = (Self::new(run), &run.tables.states);
        let type_name = |states: &States| run.catalog[states.key.type_id].name;
        // States of different types may cover the same time, so each type gets a tower of its own.
        let has_towers = !tracks.iter().map(type_name).all_equal();
        for states in tracks {
            let mut open = vec![if has_towers { folded.call(ROOT, type_name(states)) } else { ROOT }];
            for (row, own_time) in states.exclusive().into_iter().enumerate() {
                open.truncate(states.depth[row] as usize + 1);
                let node = folded.call(open[open.len() - 1], states.value[row]);
                folded.nodes[node].own_time += own_time;
                open.push(node);
            }
        }
        folded
    }

    fn call(&mut self, caller: usize, function: NameId) -> usize {
        if self.nodes[caller].depth >= MOST_FRAMES {
            return caller;
        }
        let spell = || self.labels.intern(label(&self.run.catalog.names.text(function)).as_bytes());
        let label = *self.label_of.entry(function).or_insert_with(spell);
        self.callee(caller, label)
    }

    fn callee(&mut self, caller: usize, label: NameId) -> usize {
        let (next, depth) = (self.nodes.len(), self.nodes[caller].depth + 1);
        let node = *self.nodes[caller].callees.entry(label).or_insert(next);
        if node == next {
            self.nodes.push(Node { depth, ..Node::default() });
        }
        node
    }

    fn microseconds(&self, node: &Node) -> u64 {
        (node.own_time * self.run.time_unit().size_in(TimeUnit::Microseconds)).round() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.iter().all(|node| self.microseconds(node) == 0)
    }

    /// In order of names, each stack before those that it calls.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let callees = |node: &'_ Node, caller_length: usize| {
            let sorted = node.callees.iter().sorted_by_key(|&(&label, _)| &self.labels[label]);
            Vec::from_iter(sorted.rev().map(|(&label, &node)| (label, node, caller_length)))
        };
        let (mut line, mut pending) = (Vec::new(), callees(&self.nodes[ROOT], 0));
        while let Some((label, node, caller_length)) = pending.pop() {
            line.truncate(caller_length);
            line.extend(&self.labels[label]);
            if let count @ 1.. = self.microseconds(&self.nodes[node]) {
                crate::interrupt::check()?;
                out.write_all(&line)?;
                writeln!(out, " {count}")?;
            }
            line.push(b';');
            pending.extend(callees(&self.nodes[node], line.len()));
        }
        Ok(())
    }
}

/// A last frame for the time in which the function did not run its own code.
fn mark_of(state: ThreadState) -> Option<&'static str> {
    match state {
        ThreadState::Running => None,
        ThreadState::Kernel => Some("[kernel]"),
        ThreadState::Blocked => Some("[blocked]"),
        ThreadState::Queued => Some("[queued]"),
        ThreadState::Idle => Some("[idle]"),
    }
}

/// The format has no escapes. Tools take a last word that is a number for a second count, and `# ` for a comment.
fn label(name: &str) -> String {
    let name = name.replace(';', ":");
    let words = name.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let mut label = words.filter(|word| !word.is_empty()).join(" ");
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if let Some(at) = label.rfind(' ').filter(|&at| is_number(&label[at + 1..])) {
        label.replace_range(at..=at, "_");
    }
    if label.starts_with("# ") {
        label.replace_range(1..2, "_");
    }
    if label.is_empty() { "[unnamed]".into() } else { label }
}

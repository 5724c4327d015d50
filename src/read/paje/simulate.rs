//! Plays a track's changes into its rows.

use std::mem::{replace, take};

use super::decode::Change;
use super::lanes::{Context, Refusal};
use super::layout::Op;
use super::problems::{ADD_BEFORE_SET, POP_WITHOUT_STATE};
use crate::model::{Events, FieldColumn, Kind, Problems, States, Tables, TrackKey, Variables, select};

const DEEPEST_CALL: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Changes {
    pub list: Vec<Change>,
    /// For a variable, the operand of each change.
    pub numbers: Vec<f64>,
    pub fields: FieldColumn,
}

impl Changes {
    /// Makes room for what the whole input will probably bring, to avoid copying. Room that is
    /// never used is never touched, and so costs no memory.
    #[cold]
    pub fn grow(&mut self, growth: f64) {
        let length = self.list.len();
        let expected = (length as f64 * growth * 1.125) as usize;
        self.list.reserve_exact(expected.saturating_sub(length).max(length / 2).max(4));
    }

    fn select(&self, rows: &[usize]) -> Self {
        let numbers = if self.numbers.is_empty() { Vec::new() } else { select(&self.numbers, rows) };
        Self { list: select(&self.list, rows), numbers, fields: self.fields.select(rows) }
    }

    /// Changes of one instant keep their order.
    pub fn sort(&mut self) {
        let mut order: Vec<usize> = (0..self.list.len()).collect();
        order.sort_by(|&a, &b| self.list[a].time.partial_cmp(&self.list[b].time).expect("times are finite"));
        *self = self.select(&order);
    }

    pub fn split_off(&mut self, at: usize) -> Self {
        let rest = self.select(&Vec::from_iter(at..self.list.len()));
        self.list.truncate(at);
        rest
    }
}

pub(super) enum Simulation {
    /// With the rows of the open states, outermost first.
    States(States, Vec<usize>),
    Events(Events),
    /// The last step is open.
    Variables(Variables),
    /// Links are matched elsewhere.
    Nothing,
}

impl Simulation {
    pub fn new(key: TrackKey, kind: Kind) -> Self {
        match kind {
            Kind::State => Self::States(States { key, ..States::default() }, Vec::new()),
            Kind::Event => Self::Events(Events { key, ..Events::default() }),
            Kind::Variable => Self::Variables(Variables { key, ..Variables::default() }),
            Kind::Link | Kind::Container => Self::Nothing,
        }
    }

    pub fn run(&mut self, changes: &Changes, context: &Context, problems: &mut Problems) -> Result<(), Refusal> {
        match self {
            Self::States(states, stack) => play_states(states, stack, changes, context, problems)?,
            Self::Events(events) => play_events(events, changes),
            Self::Variables(steps) => play_variable(steps, changes, context, problems),
            Self::Nothing => {}
        }
        Ok(())
    }

    /// Hands over the rows that are complete.
    pub fn take_finished(&mut self, tables: &mut Tables) {
        match self {
            Self::States(states, stack) if states.len() > stack.len() => {
                let finished: Vec<usize> = (0..states.len()).filter(|row| stack.binary_search(row).is_err()).collect();
                let all = replace(states, states.select(stack));
                tables.states.push(all.select(&finished));
                *stack = (0..stack.len()).collect();
            }
            Self::Events(events) if events.len() > 0 => {
                tables.events.push(replace(events, Events { key: events.key, ..Events::default() }));
            }
            Self::Variables(steps) if steps.len() > 1 => {
                let open = steps.len() - 1;
                let all = replace(steps, steps.select(&[open]));
                tables.variables.push(all.select(&Vec::from_iter(0..open)));
            }
            _ => {}
        }
    }

    /// Ends what is open, and hands over all rows.
    pub fn finish(mut self, time: f64, tables: &mut Tables) {
        match &mut self {
            Self::States(states, stack) if states.len() > 0 => {
                stack.iter().for_each(|&row| states.end[row] = time);
                tables.states.push(take(states));
            }
            Self::Variables(steps) if steps.len() > 0 => {
                *steps.end.last_mut().expect("there are steps") = time;
                tables.variables.push(take(steps));
            }
            _ => self.take_finished(tables),
        }
    }
}

fn play_states(
    states: &mut States,
    stack: &mut Vec<usize>,
    changes: &Changes,
    Context { registry, options }: &Context,
    problems: &mut Problems,
) -> Result<(), Refusal> {
    // Half of the changes are pops, or nearly none; room that is never used costs nothing.
    states.reserve(changes.list.len());
    for (index, &change) in changes.list.iter().enumerate() {
        let time = change.time;
        let end = |states: &mut States, row: usize| {
            states.end[row] = time;
            states.fields.copy(row, &changes.fields, index);
        };
        let value = match change.op() {
            Op::Pop => {
                let Some(row) = stack.pop() else {
                    problems.note(POP_WITHOUT_STATE, change.place(), || {
                        format!("{} has no state to pop at time {time}", registry.track_name(states.key))
                    });
                    continue;
                };
                end(states, row);
                // With pj_dump's `-i`, the parent goes on as a new row.
                let Some(parent) = stack.pop_if(|_| options.flatten) else { continue };
                states.value[parent]
            }
            Op::Push => {
                if let Some(&parent) = stack.last().filter(|_| options.flatten) {
                    end(states, parent);
                }
                if stack.len() >= DEEPEST_CALL {
                    let track = registry.track_name(states.key);
                    let cause = format!("{track} is nested over {DEEPEST_CALL} deep, the limit; are pops missing?");
                    return Err((change.place(), cause));
                }
                change.value()
            }
            op => {
                stack.drain(..).for_each(|row| states.end[row] = time);
                if op == Op::Reset {
                    continue;
                }
                change.value()
            }
        };
        let row = states.push(time, time, value, stack.len() as u32);
        states.fields.copy(row, &changes.fields, index);
        stack.push(row);
    }
    states.fields.sort();
    Ok(())
}

fn play_events(events: &mut Events, changes: &Changes) {
    for (index, change) in changes.list.iter().enumerate() {
        events.fields.copy(events.len(), &changes.fields, index);
        events.time.push(change.time);
        events.value.push(change.value());
    }
}

fn play_variable(steps: &mut Variables, changes: &Changes, context: &Context, problems: &mut Problems) {
    for (index, (change, &operand)) in changes.list.iter().zip(&changes.numbers).enumerate() {
        let before = steps.value.last().copied();
        if before.is_none() && change.op() != Op::Assign {
            problems.note(ADD_BEFORE_SET, change.place(), || {
                format!("the variable {} is changed before it is set", context.registry.track_name(steps.key))
            });
        }
        let value = match change.op() {
            Op::Add => before.unwrap_or(0.0) + operand,
            Op::Subtract => before.unwrap_or(0.0) - operand,
            _ => operand,
        };
        if let Some(row) = steps.len().checked_sub(1) {
            steps.end[row] = change.time;
            // The changes of one instant make one step.
            if steps.start[row] == change.time {
                steps.value[row] = value;
                continue;
            }
        }
        steps.fields.copy(steps.len(), &changes.fields, index);
        steps.start.push(change.time);
        steps.end.push(change.time);
        steps.value.push(value);
    }
}

//! Plays a track's changes into its rows.

use std::mem::{replace, take};

use super::decoded::{Change, place_of};
use super::lanes::{Context, Refusal};
use super::layout::Op;
use super::problems::{ADD_BEFORE_SET, POP_WITHOUT_STATE};
use crate::model::{Events, FieldColumn, Kind, Problems, States, Tables, TrackKey, Variables, select};
use crate::read::limits::DEEPEST_CALL;

#[derive(Default)]
pub(super) struct Changes {
    pub list: Vec<Change>,
    /// For a variable, the operand of each change.
    pub numbers: Vec<f64>,
    pub fields: FieldColumn,
}

impl Changes {
    fn select(&self, rows: &[usize]) -> Self {
        let numbers = if self.numbers.is_empty() { Vec::new() } else { select(&self.numbers, rows) };
        Self { list: select(&self.list, rows), numbers, fields: self.fields.select(rows) }
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.numbers.clear();
        self.fields.clear();
    }

    /// Changes of one instant keep their order.
    pub fn sort(&mut self) {
        let mut order: Vec<usize> = (0..self.list.len()).collect();
        order.sort_by(|&a, &b| self.list[a].time.partial_cmp(&self.list[b].time).expect("times are finite"));
        *self = self.select(&order);
    }

    pub fn split_off(&mut self, at: usize) -> Self {
        let fields = if self.fields.is_empty() {
            FieldColumn::default()
        } else {
            self.fields.select(&Vec::from_iter(at..self.list.len()))
        };
        Self {
            list: self.list.split_off(at),
            numbers: self.numbers.split_off(at.min(self.numbers.len())),
            fields,
        }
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

    pub fn run(
        &mut self,
        changes: &Changes,
        growth: f64,
        context: &Context,
        problems: &mut Problems,
    ) -> Result<(), Refusal> {
        match self {
            Self::States(states, stack) => {
                let opened = changes
                    .list
                    .iter()
                    .filter(|change| matches!(change.code.op(), Op::Push | Op::Set))
                    .count();
                states.reserve(room_for(opened, states.len(), states.start.capacity(), growth));
                play_states(states, stack, changes, context, problems)?;
            }
            Self::Events(events) => play_events(events, changes),
            Self::Variables(steps) => play_variable(steps, changes, context, problems),
            Self::Nothing => {}
        }
        Ok(())
    }

    /// Keeps only the open rows, and returns the track as it was.
    pub fn forget_finished(&mut self) -> Self {
        let open = match self {
            Self::States(states, stack) => Self::States(states.select(stack), (0..stack.len()).collect()),
            Self::Events(events) => Self::Events(Events { key: events.key, ..Events::default() }),
            Self::Variables(steps) => Self::Variables(steps.select(steps.len().checked_sub(1).as_slice())),
            Self::Nothing => Self::Nothing,
        };
        replace(self, open)
    }

    /// Hands over the rows that are complete, and with them the states that are open.
    pub fn take_finished(&mut self, tables: &mut Tables) {
        if let Self::States(states, open) = self {
            return tables.states.extend((states.len() > open.len()).then(|| states.take_batch(open)));
        }
        match self.forget_finished() {
            Self::Events(events) if events.len() > 0 => tables.events.push(events),
            Self::Variables(mut steps) if steps.len() > 1 => {
                let open = steps.len() - 1;
                [&mut steps.start, &mut steps.end, &mut steps.value]
                    .into_iter()
                    .for_each(|column| column.truncate(open));
                tables.variables.push(steps);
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

/// How much to reserve for `more` items. Fresh memory costs more than all the parsing, so a
/// column grows to its expected final size at once, and hardly beyond.
fn room_for(more: usize, length: usize, capacity: usize, growth: f64) -> usize {
    if length + more <= capacity {
        return 0;
    }
    let expected = ((length + more) as f64 * growth * 1.02) as usize;
    expected.max(length + more + length / 2) - length
}

fn play_states(
    states: &mut States,
    stack: &mut Vec<usize>,
    changes: &Changes,
    Context { registry, options }: &Context,
    problems: &mut Problems,
) -> Result<(), Refusal> {
    for (index, &change) in changes.list.iter().enumerate() {
        let time = change.time;
        let end = |states: &mut States, row: usize| {
            states.end[row] = time;
            states.fields.copy(row, &changes.fields, index);
        };
        let value = match change.code.op() {
            Op::Pop => {
                let Some(row) = stack.pop() else {
                    problems.note(POP_WITHOUT_STATE, place_of(change.line), || {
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
                    let cause =
                        format!("{track} is nested over {DEEPEST_CALL} deep, the limit; are pops missing?");
                    return Err((place_of(change.line), cause));
                }
                change.code.value()
            }
            op => {
                stack.drain(..).for_each(|row| states.end[row] = time);
                if op == Op::Reset {
                    continue;
                }
                change.code.value()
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
        events.value.push(change.code.value());
    }
}

fn play_variable(steps: &mut Variables, changes: &Changes, context: &Context, problems: &mut Problems) {
    for (index, (change, &operand)) in changes.list.iter().zip(&changes.numbers).enumerate() {
        let before = steps.value.last().copied();
        if before.is_none() && change.code.op() != Op::Assign {
            problems.note(ADD_BEFORE_SET, place_of(change.line), || {
                format!("the variable {} is changed before it is set", context.registry.track_name(steps.key))
            });
        }
        let value = match change.code.op() {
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
